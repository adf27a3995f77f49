//! Asking git which files a checkout has.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use crate::exec::Executor;
use crate::host::git::git;

/// A downloaded checkout's configuration can name any program as its file system monitor.
const NO_MONITOR: [&str; 2] = ["-c", "core.fsmonitor=false"];
/// Git's index has this in place of a file mode.
const SUBMODULE_MODE: &[u8] = b"160000 ";

/// This is what git tracks under a directory, and what is untracked there and not ignored.
#[derive(Default)]
pub struct GitFiles {
    /// A tracked file may have been deleted, or may be a link.
    pub files: Vec<PathBuf>,
    /// Git does not look into these submodules and nested repositories.
    pub repositories: Vec<PathBuf>,
    /// Git only warns of what it cannot read, and lists the rest.
    pub warnings: Vec<String>,
}

impl GitFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.repositories.is_empty()
    }
}

pub fn contents(exec: &Executor, dir: &Path) -> Result<GitFiles> {
    let mut list = git(dir, NO_MONITOR);
    list.args(["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"]);
    let (records, warnings) = read_bytes(exec, list)?;
    let mut contents = GitFiles { warnings, ..GitFiles::default() };
    for record in records.split(|byte| *byte == 0) {
        // A record is `? NAME` if it is untracked, and otherwise `TAG MODE HASH STAGE<tab>NAME`.
        let (name, is_repository) = match record {
            [] => continue,
            [b'?', b' ', name @ ..] => (name, name.ends_with(b"/")),
            _ => match memchr::memchr(b'\t', record) {
                Some(tab) => (
                    &record[tab + 1..],
                    record.get(2..).is_some_and(|rest| rest.starts_with(SUBMODULE_MODE)),
                ),
                None => bail!("git printed {:?}", String::from_utf8_lossy(record)),
            },
        };
        let path = dir.join(OsStr::from_bytes(name));
        if path == dir {
            bail!("it is a submodule that git has not checked out");
        } else if is_repository {
            contents.repositories.push(path);
        } else {
            contents.files.push(path);
        }
    }
    Ok(contents)
}

/// Tells whether an ignore pattern matches `dir` or a directory above it.
pub fn ignores(exec: &Executor, dir: &Path) -> Result<bool> {
    let (Some(parent), Some(name)) = (dir.parent(), dir.file_name()) else { return Ok(false) };
    let mut check = git(parent, NO_MONITOR);
    check.args(["check-ignore", "--quiet", "--no-index"]);
    // The `./` keeps git from reading a leading `:` or `-` as its own syntax.
    check.arg(Path::new(".").join(name)).env_remove("GIT_LITERAL_PATHSPECS");
    Ok(exec.ask(check)?.is_some())
}

/// Finds `core.excludesFile`, or its default. Only git itself reads the checkout's own configuration.
pub fn excludes_file(exec: &Executor, top: &Path) -> Result<Option<PathBuf>> {
    let configured = exec.try_read(git(top, ["config", "--path", "core.excludesFile"]))?;
    Ok(configured.map(|file| top.join(file)).or_else(ignore::gitignore::gitconfig_excludes_path))
}

/// Returns stdout and the lines of stderr. `Executor::read` would mangle names that are not UTF-8.
fn read_bytes(exec: &Executor, mut command: Command) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut reader, writer) = std::io::pipe()?;
    command.stdout(writer);
    let reading = std::thread::Builder::new().spawn(move || {
        let mut output = Vec::new();
        reader.read_to_end(&mut output).map(|_| output)
    })?;
    // This drops the command and with it our end of the pipe, which lets the reading finish.
    let answer = exec.probe(command)?;
    if !answer.status.success() {
        match answer.stderr.lines().next() {
            Some(reason) => bail!("{reason}"),
            None => bail!("git ended with {}", answer.status),
        }
    }
    let output = reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok((output, answer.stderr.lines().map(str::to_owned).collect()))
}
