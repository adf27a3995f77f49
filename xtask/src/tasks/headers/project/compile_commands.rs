//! The include directories and macros that `compile_commands.json` gives.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::base::limits::Limit;
use crate::base::{files, paths};
use crate::tasks::headers::preprocessor::branches::Defines;
use crate::tasks::headers::releases::is_version_macro;
use crate::tasks::headers::rules::platform_macros::PLATFORMS;
use crate::tasks::headers::rules::search_path::IncludePath;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const CURE: &str =
    "configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and name the file that it writes";

#[derive(Deserialize)]
struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// A macro counts for a file if every command that compiles it has it, with one value.
#[derive(Default)]
pub struct CommandMacros {
    by_file: HashMap<PathBuf, Arc<Defines>>,
    /// A file with no command of its own, such as a header, gets the macros that all commands share.
    shared: Option<Defines>,
    /// Most files have the same macros as many others, so each set is held once.
    distinct: HashSet<Arc<Defines>>,
}

impl CommandMacros {
    pub fn of(&self, file: &Path) -> Defines {
        let own =
            if self.by_file.is_empty() { None } else { self.by_file.get(&paths::resolve(file)) };
        own.map(Arc::as_ref).or(self.shared.as_ref()).cloned().unwrap_or_default()
    }

    fn add(&mut self, file: PathBuf, mut defines: Defines) {
        let shared = self.shared.get_or_insert_with(|| defines.clone());
        shared.retain(|name, value| defines.get(name) == Some(value));
        if let Some(earlier) = self.by_file.get(&file) {
            defines.retain(|name, value| earlier.get(name) == Some(value));
        }
        let defines = self.distinct.get(&defines).cloned().unwrap_or_else(|| Arc::new(defines));
        self.distinct.insert(Arc::clone(&defines));
        self.by_file.insert(file, defines);
    }
}

/// Returns `None` if there is no such file. A directory stands for the `compile_commands.json` in it.
pub fn read(
    path: &Path,
    root: &Path,
    search_path: &mut IncludePath,
) -> Result<Option<CommandMacros>> {
    let file = if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
    let opened = match Limit::Stream.open(&file) {
        Err(error) if files::is_absence(&error) => return Ok(None),
        opened => opened.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let mut reader = BufReader::new(opened);
    if reader.fill_buf().is_ok_and(|start| start.starts_with(BYTE_ORDER_MARK)) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    let tree = file.parent().unwrap_or(root);
    let own_dirs = [root, tree, &paths::resolve(root)];
    let mut macros = CommandMacros::default();
    let add = |CompileCommand { directory, file: source, command, arguments }| {
        let Some(words) = arguments.or_else(|| shlex::split(&command?)) else {
            return Err(format!("it has no usable command for {}", source.display()));
        };
        let directory = paths::absolute_from(tree, &directory);
        let (dirs, defines) = flags_in(&words);
        for dir in dirs {
            let dir = paths::absolute_from(&directory, dir.as_ref());
            // A directory outside the project holds this machine's ROCm, which is only one release of the range.
            search_path.add(&dir, own_dirs.iter().any(|own| dir.starts_with(own)));
        }
        macros.add(paths::resolve(&paths::absolute_from(&directory, &source)), defines);
        Ok(())
    };
    let mut json = serde_json::Deserializer::from_reader(reader);
    json.deserialize_seq(EachCommand(add)).and_then(|()| json.end()).map_err(
        |error| refusal!("{} is no list of compile commands: {error}", file.display(); "{CURE}"),
    )?;
    Ok(Some(macros))
}

/// Hands over each command as it is parsed, since the whole list can take gigabytes.
struct EachCommand<F>(F);

impl<'de, F: FnMut(CompileCommand) -> Result<(), String>> Visitor<'de> for EachCommand<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut commands: A) -> Result<(), A::Error> {
        while let Some(command) = commands.next_element()? {
            self.0(command).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

pub fn missing(path: &Path) -> anyhow::Error {
    refusal!("there are no compile commands at {}", path.display(); "{CURE}")
}

pub fn name_and_value(define: &str) -> (String, String) {
    let (name, value) = define.split_once('=').unwrap_or((define, "1"));
    (name.to_owned(), value.to_owned())
}

fn flags_in(words: &[String]) -> (Vec<&str>, Defines) {
    let (mut dirs, mut defines) = (Vec::new(), Defines::new());
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let flags = ["-I", "-isystem", "-iquote", "-idirafter", "-D", "-U"];
        let Some(flag) = flags.into_iter().find(|flag| word.starts_with(flag)) else { continue };
        let value =
            if word == flag { words.next().unwrap_or_default() } else { &word[flag.len()..] };
        match flag {
            "-D" => defines.extend([name_and_value(value)]),
            "-U" => defines.retain(|name, _| name != value),
            _ => dirs.push(value),
        }
    }
    // Version and platform macros came from the one ROCm that the build was configured with.
    defines.retain(|name, _| {
        !is_version_macro(name) && PLATFORMS.iter().all(|platform| platform.old_macro != name)
    });
    (dirs, defines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn the_last_word_on_a_macro_counts_however_the_flags_are_spaced() {
        const PIECES: &[&str] =
            &["-DA ", "-D A=2 ", "-UA ", "-U A ", "-I -DA ", "-DROCM_VERSION=1 ", "a.c "];
        check(texts(PIECES, 5), |line| {
            let words = shlex::split(&line).unwrap();
            let (dirs, defines) = flags_in(&words);
            let rest =
                line.replace("-I -DA ", "").replace("-DROCM_VERSION=1 ", "").replace("a.c ", "");
            let expected =
                [("-DA ", "1"), ("A=2 ", "2")].into_iter().find(|(end, _)| rest.ends_with(end));
            let values: String = defines.into_values().collect();
            assert_eq!(values, expected.map_or("", |it| it.1));
            assert_eq!(dirs.len(), line.matches("-I").count());
        });
    }
}
