//! A `compile_commands.json` for the real sources, where clangd looks for one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::Copies;
use crate::base::{files, paths};
use crate::cmake::{CompileCommand, Originals};
use crate::exec::Executor;
use crate::reuse::launcher::is_source;
use crate::reuse::scripts::is_launcher_script;

const FILE: &str = CompileCommand::FILE;
/// This directory of a tree holds the commands, and the headers that give CUDA's names their meaning.
const EDITOR_DIR: &str = "xtask-editor";
const NAMES_HEADER: &str = "xtask_cuda_names.h";
/// clangd keeps its index beside the commands.
const IGNORED: &str = "/.cache/\n/.gitignore\n/compile_commands.json\n";

/// Does no work for a tree whose commands are current, unless it `has_new_copies`.
pub fn write_compile_commands(
    exec: &Executor,
    source: &Path,
    dir: &Path,
    originals: &Originals,
    has_new_copies: bool,
) -> Result<()> {
    let (cmakes, editor_dir) = (dir.join(FILE), dir.join(EDITOR_DIR));
    let [made, written] = [&cmakes, &editor_dir.join(FILE)]
        .map(|file| file.metadata().and_then(|it| it.modified()).ok());
    if made.is_none() {
        return Ok(());
    }
    if has_new_copies || written < made {
        let commands = CompileCommand::all_in(dir)?;
        write_cuda_names(exec, dir, &editor_dir, originals)?;
        let dirs = originals.of_dirs();
        let sources = commands.iter().map(|command| (originals.of_file(&command.file), command));
        // clangd would take a header for plain C or C++, so each gets the command of a hipified source.
        let is_copied_cxx =
            |it: &&CompileCommand| originals.0.contains_key(&it.file) && !is_c(&it.file);
        let is_header = |file: &&PathBuf| !file.to_str().is_some_and(is_source);
        let typical = commands.iter().find(is_copied_cxx);
        let headers = originals
            .0
            .values()
            .filter(is_header)
            .filter_map(|file| Some((file.as_path(), typical?)));
        let commands = sources.chain(headers).map(|(file, command)| {
            json!({"directory": command.directory, "file": file, "arguments": command.for_real_source(file, &dirs, &editor_dir)})
        });
        exec.write(&editor_dir.join(FILE), serde_json::to_string(&Vec::from_iter(commands))?)?;
    }
    link_from_checkout(exec, source, &editor_dir.join(FILE))
}

fn write_cuda_names(
    exec: &Executor,
    dir: &Path,
    editor_dir: &Path,
    originals: &Originals,
) -> Result<()> {
    if originals.0.is_empty() {
        return Ok(());
    }
    let names = Copies::of(dir)?.cuda_names();
    let stand_in = |real: &String| {
        if real.is_empty() { String::new() } else { format!("#include <{real}>\n") }
    };
    let headers = names.headers.iter().map(|(name, real)| (name.as_str(), stand_in(real)));
    for (name, text) in headers.chain([(NAMES_HEADER, names.definitions())]) {
        // An editor would parse everything again after a needless write.
        if files::read(editor_dir.join(name))?.as_ref() != Some(&text) {
            exec.write(&editor_dir.join(name), text)?;
        }
    }
    Ok(())
}

fn is_c(file: &Path) -> bool {
    file.extension() == Some("c".as_ref())
}

impl CompileCommand {
    /// `dirs` has the checkout's directory for each directory of copies.
    fn for_real_source(
        &self,
        file: &Path,
        dirs: &BTreeMap<&Path, &Path>,
        editor_dir: &Path,
    ) -> Vec<String> {
        let (mut words, mut searched_last) = (Vec::new(), Vec::new());
        for word in shlex::split(&self.command)
            .unwrap_or_default()
            .into_iter()
            .skip_while(|word| is_launcher_script(word))
        {
            let (flag, path) = word.split_at(if word.starts_with("-I") { 2 } else { 0 });
            if self.file == Path::new(&word) {
                words.push(file.display().to_string());
            } else if let Some(real) = dirs.get(Path::new(path)) {
                words.push(format!("{flag}{}", real.display()));
                // Generated headers may lie among the copies.
                searched_last.push(format!("-I{path}"));
            } else if !word.starts_with("-parallel-jobs=") {
                // Only AMD's clang knows that option, and clangd is seldom AMD's.
                words.push(word);
            }
        }
        let at = words.len().min(1);
        let is_hipcc =
            words.first().is_some_and(|program| paths::name_of(program.as_ref()) == "hipcc");
        if is_hipcc && !is_c(file) {
            // hipcc implies these, and clangd does not run it. A later `-x` still wins.
            words.splice(at..at, ["--driver-mode=g++", "-xhip"].map(str::to_owned));
        }
        if file != self.file || !searched_last.is_empty() {
            let dir = editor_dir.display();
            words.splice(
                at..at,
                [format!("-I{dir}"), "-include".to_owned(), format!("{dir}/{NAMES_HEADER}")],
            );
        }
        [words, searched_last].concat()
    }
}

/// clangd looks in the `build` of each directory above a source. The link leads to the tree that was built last.
fn link_from_checkout(exec: &Executor, source: &Path, commands: &Path) -> Result<()> {
    let (link, ignore_file) = (source.join("build").join(FILE), source.join("build/.gitignore"));
    let target = link.read_link().ok();
    let is_ours = target.as_ref().is_some_and(|to| to.ends_with(Path::new(EDITOR_DIR).join(FILE)));
    let is_users = paths::is_present(&link) && !is_ours;
    if target.as_deref() == Some(commands)
        || is_users
        || !paths::is_writable_dir(&source.join("build"))
    {
        return Ok(());
    }
    if !paths::is_present(&ignore_file) {
        exec.write(&ignore_file, IGNORED)?;
    }
    exec.link(commands, &link)
}
