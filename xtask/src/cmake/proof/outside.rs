//! What a build took from outside its source tree, each with the state that it had.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names;
use super::sources::Sources;
use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::host;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// It need not be there.
    File(PathBuf),
    /// All that a directory holds.
    Tree(PathBuf),
    /// The headers under a directory.
    Headers(PathBuf),
    /// The same, for the system's and ROCm's, which are too many to look at one by one.
    SystemHeaders(PathBuf),
    /// What the PATH gives for a name.
    Program(String),
    /// A command that hands the work on, with the compiler behind it.
    Wrapper(Vec<String>),
    Variable(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outside {
    inputs: Vec<(Input, String)>,
    /// Directories that are no part of any input that holds them.
    apart: Vec<PathBuf>,
}

impl Outside {
    pub fn of(exec: &Executor, inputs: BTreeSet<Input>, apart: Vec<PathBuf>) -> Result<Outside> {
        let with_state = |input: Input| input.state(exec, &apart).map(|state| (input, state));
        Ok(Outside { inputs: inputs.into_iter().map(with_state).collect::<Result<_>>()?, apart })
    }

    /// The first input that is no longer as it was.
    pub fn changed(&self, exec: &Executor) -> Result<Option<&Input>> {
        for (input, state) in &self.inputs {
            if input.state(exec, &self.apart)? != *state {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }

    /// Without the files in `dir`, for a caller that knows those in another way.
    pub fn except_in(mut self, dir: &Path) -> Outside {
        self.inputs.retain(|(input, _)| match input {
            Input::File(path) | Input::Tree(path) | Input::Headers(path) => !path.starts_with(dir),
            _ => true,
        });
        self.apart.retain(|apart| !apart.starts_with(dir));
        self
    }

    /// The states of the compilers that a compiler cache cannot see behind their wrappers.
    pub fn wrappers(&self) -> impl Iterator<Item = &str> {
        let wrappers = self.inputs.iter().filter(|(input, _)| matches!(input, Input::Wrapper(_)));
        wrappers.map(|(_, state)| state.as_str())
    }

    pub fn headers(&self) -> impl Iterator<Item = &str> {
        let is_headers =
            |input: &Input| matches!(input, Input::Headers(_) | Input::SystemHeaders(_));
        self.inputs
            .iter()
            .filter(move |(input, _)| is_headers(input))
            .map(|(_, state)| state.as_str())
    }
}

impl Input {
    fn state(&self, exec: &Executor, apart: &[PathBuf]) -> Result<String> {
        let under = |dir: &Path, counts: fn(&str) -> bool| {
            let found = Sources::survey(dir, apart);
            let files = found.files().filter(|path| !names::is_litter(path) && counts(path));
            fingerprint(files.map(|path| format!("{path} {}", file_state(&dir.join(path)))))
        };
        Ok(match self {
            Input::File(path) => fingerprint([file_state(path)]),
            Input::Tree(dir) => under(dir, |_| true),
            Input::Headers(dir) => under(dir, names::may_be_header),
            Input::SystemHeaders(dir) => {
                let mut stamps = Vec::new();
                add_system_stamps(dir, dir, &mut stamps);
                fingerprint(stamps)
            }
            Input::Program(name) => fingerprint(host::find(name).as_deref().map(file_state)),
            Input::Wrapper(words) => behind_wrapper(exec, words)?,
            Input::Variable(name) => fingerprint(variable(name)),
        })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Input::File(path) => write!(f, "{}", path.display()),
            Input::Tree(dir) => write!(f, "a file in {}", dir.display()),
            Input::Headers(dir) | Input::SystemHeaders(dir) => {
                write!(f, "a header in {}", dir.display())
            }
            Input::Program(name) => write!(f, "the program {name}"),
            Input::Wrapper(words) => write!(f, "the compiler behind {}", words.join(" ")),
            Input::Variable(name) => write!(f, "the variable {name}"),
        }
    }
}

/// The same in every container of one image.
fn file_state(path: &Path) -> String {
    match path.canonicalize() {
        Ok(real) if real.is_dir() => real.display().to_string(),
        Ok(real) => format!("{} {}", real.display(), files::stamp(&real)),
        Err(error) => error.kind().to_string(),
    }
}

/// A package manager replaces a file by renaming, which shows in its directory's time. The files at the top
/// and HIP's own, which people do patch in place, count one by one.
fn add_system_stamps(top: &Path, dir: &Path, stamps: &mut Vec<String>) {
    let counts_files = dir == top || dir.starts_with(top.join("hip"));
    let mut found = vec![files::stamp(dir)];
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir())
            || (dir == top && entry.file_name() == "hip")
        {
            add_system_stamps(top, &entry.path(), &mut found);
        } else if counts_files {
            found.push(files::stamp(&entry.path()));
        }
    }
    found.sort();
    stamps.append(&mut found);
}

/// `-###` makes gcc and clang name the programs and flags that they would really use.
fn behind_wrapper(exec: &Executor, words: &[String]) -> Result<String> {
    let Some((program, arguments)) = words.split_first() else { return Ok(String::new()) };
    let Some(program) = host::find(program) else { return Ok(String::new()) };
    let said = exec
        .probe(cmd!("{program} {arguments...} '-###' -E -x c /dev/null").current_dir("/"))?
        .stderr;
    let named =
        said.split(['"', ' ', '\n', '=']).filter(|word| word.starts_with('/')).map(PathBuf::from);
    let given = words.iter().filter_map(|word| host::find(word));
    let programs = named.chain(given).filter(|path| paths::is_executable(path));
    Ok(fingerprint(programs.map(|path| file_state(&path)).chain([said.clone()])))
}

/// Whether another program may do this one's work: it is a script, or a link to a launcher.
pub fn hands_on(program: &Path) -> bool {
    let mut start = [0; 4];
    let is_compiled =
        std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let real_name = paths::name_of(&paths::resolve(program));
    !is_compiled
        || start != *b"\x7fELF"
        || ["ccache", "sccache", "distcc", "icecc"].contains(&real_name.as_str())
}
