//! The user's working tree as a commit, made without writing to their repository.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::base::paths;
use crate::exec::Executor;
use crate::host::git::{self, git};

/// The name of the working tree among commits. It cannot clash, since no ref starts with a dot.
pub const WORKING_TREE: &str = ".worktree";

/// The same files on the same commit must give the same hash.
const SIGNATURE: [(&str, &str); 6] = [
    ("GIT_AUTHOR_NAME", "xtask"),
    ("GIT_AUTHOR_EMAIL", "xtask@localhost"),
    ("GIT_AUTHOR_DATE", "2000-01-01T00:00:00Z"),
    ("GIT_COMMITTER_NAME", "xtask"),
    ("GIT_COMMITTER_EMAIL", "xtask@localhost"),
    ("GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"),
];

/// With these settings git writes only the index that it is given, and adds files outside a sparse checkout's cone.
const INDEX_SETTINGS: [&str; 4] = [
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
];

pub struct Snapshot {
    /// A bare repository that borrows the user's objects, and whose `HEAD` is the snapshot.
    store: tempfile::TempDir,
    pub parent: String,
    pub hash: String,
}

impl Snapshot {
    /// Takes every file that git tracks or would track in the checkout at `top`. An untracked directory is left
    /// out if it holds one of the files `build_signs`.
    pub fn take(exec: &Executor, top: Option<PathBuf>, build_signs: &[&str]) -> Result<Snapshot> {
        let Some(top) = top else {
            refuse!("{WORKING_TREE} needs a checkout, and --repo names none"; "give --repo the checkout that has your edits");
        };
        let Some(parent) = git::commit_of(exec, &top, "HEAD")? else {
            refuse!("{} has no commit yet", top.display(); "make a first commit");
        };
        refuse_edited_submodule(exec, &top)?;

        let theirs = |name| {
            let path = exec.read(git(&top, ["rev-parse", "--git-path", name]))?;
            anyhow::Ok(paths::absolute_from(&top, path.as_ref()))
        };
        let store = exec.scratch_dir(&[
            ("HEAD", "ref: refs/heads/snapshot\n"),
            ("objects/info/alternates", &format!("{}\n", theirs("objects")?.display())),
            ("refs/.keep", ""),
        ])?;
        let dir = store.path();
        for file in [theirs("index")?, theirs("shallow")?].iter().filter(|file| file.exists()) {
            // git needs the index's time to tell which files to read again.
            exec.read(cmd!("cp -p {file} {dir}"))?;
        }
        let in_store = |mut command: Command| {
            command.env("GIT_INDEX_FILE", dir.join("index")).envs(SIGNATURE);
            exec.read(command.env("GIT_OBJECT_DIRECTORY", dir.join("objects")))
        };
        let on_index = |words: &[&str]| {
            let mut command = git(&top, []);
            command.args(INDEX_SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(words);
            command
        };
        let assumed_unchanged = assumed_unchanged_files(exec, &top)?;
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            for some in assumed_unchanged.chunks(1000) {
                let mut unmark = on_index(&["update-index", flag, "--"]);
                unmark.args(some);
                in_store(unmark)?;
            }
        }
        let mut add = on_index(&["add", "--all", "--", "."]);
        add.args(exclusions(exec, &top, build_signs)?);
        in_store(add)?;
        let tree = in_store(on_index(&["write-tree"]))?;
        let hash = in_store(git(
            &top,
            ["commit-tree", "--no-gpg-sign", "-m", WORKING_TREE, "-p", &parent, &tree],
        ))?;
        exec.read(cmd!("git -c core.hooksPath=/dev/null --git-dir={dir} update-ref HEAD {hash}"))?;
        Ok(Snapshot { store, parent, hash })
    }

    /// The snapshot can be fetched from here once its parent has been fetched.
    pub fn address(&self) -> &Path {
        self.store.path()
    }
}

fn refuse_edited_submodule(exec: &Executor, top: &Path) -> Result<()> {
    if !top.join(".gitmodules").exists() {
        return Ok(());
    }
    let apart_from_edits = git::edited_files(exec, top, &["--ignore-submodules=dirty"])?;
    let all = git::edited_files(exec, top, &["--ignore-submodules=untracked"])?;
    if let Some(submodule) = all.iter().find(|path| !apart_from_edits.contains(path)) {
        refuse!("{WORKING_TREE} cannot take the edits in the submodule {submodule}"; "commit or stash them there");
    }
    Ok(())
}

/// Lists the existing files that are marked `assume-unchanged` or `skip-worktree`.
fn assumed_unchanged_files(exec: &Executor, top: &Path) -> Result<Vec<String>> {
    let listed = exec.read(git(top, ["ls-files", "-v", "-z"]))?;
    let entries = listed.split_terminator('\0').filter_map(|entry| entry.split_once(' '));
    let marked =
        entries.filter(|(tag, path)| ["h", "s", "S"].contains(tag) && top.join(path).exists());
    Ok(marked.map(|(_, path)| path.to_owned()).collect())
}

/// Pathspecs that leave out untracked builds and repositories.
fn exclusions(exec: &Executor, top: &Path, build_signs: &[&str]) -> Result<Vec<String>> {
    let untracked = exec.read(git(top, ["ls-files", "--others", "--exclude-standard", "-z"]))?;
    let dirs = untracked.split_terminator('\0').filter_map(|path| {
        let (dir, name) = path.rsplit_once('/')?;
        let is_build =
            build_signs.contains(&name) && !top.join(dir).join("CMakeLists.txt").exists();
        (is_build || name.is_empty()).then_some(dir)
    });
    Ok(dirs.map(|dir| format!(":(exclude,literal){dir}")).collect())
}
