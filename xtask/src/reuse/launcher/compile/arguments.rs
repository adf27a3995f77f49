//! A compiler's command line, taken apart once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::reuse::launcher::call::ProgramCall;

const SOURCE_SUFFIXES: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "cu", "hip", "s"];
/// The word after one of these options is never the source, whatever its suffix.
const TAKE_A_FILE: [&str; 5] = ["-include", "-imacros", "-Xclang", "-D", "--include"];

#[derive(Clone)]
pub struct Arguments {
    pub compiler: PathBuf,
    /// Every argument but the source, the output and those that ask for a depfile.
    pub options: Vec<String>,
    pub source: String,
    /// How many options stand before the source, since `-x` applies only to what follows it.
    source_at: usize,
    pub output: String,
    pub depfile: Option<Depfile>,
    /// The options of the launcher's own, which no key holds.
    pub unkeyed: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Depfile {
    pub path: String,
    /// The targets are escaped for Make.
    targets: Vec<String>,
    has_phony_targets: bool,
}

impl Arguments {
    /// The words of one of the user's `launchers` stay as they are, at the start of the options.
    pub fn parse(call: &ProgramCall, launchers: &[Vec<String>]) -> Result<Arguments> {
        let (mut sources, mut output) = (Vec::new(), None);
        let (mut depfile, mut wants_depfile) = (Depfile::default(), false);
        let mut words = with_response_files(call)?.into_iter();
        let mut options = Vec::from_iter(words.by_ref().take(call.launcher_length(launchers)));
        while let Some(word) = words.next() {
            let mut value = || match &word[3..] {
                "" => words.next().with_context(|| format!("{word} has no value")),
                joined => Ok(joined.to_owned()),
            };
            match word.as_str() {
                "-MD" | "-MMD" => wants_depfile = true,
                "-MP" => depfile.has_phony_targets = true,
                _ if word.starts_with("-MF") => depfile.path = value()?,
                _ if word.starts_with("-MT") => depfile.targets.push(value()?),
                _ if word.starts_with("-MQ") => depfile.targets.push(for_make(&value()?)),
                _ if word.starts_with("-M") => bail!("the compile has the option {word}"),
                "-o" => output = words.next(),
                _ if TAKE_A_FILE.contains(&word.as_str()) => {
                    options.extend([word].into_iter().chain(words.next()));
                }
                _ if is_source(&word) => sources.push((options.len(), word)),
                _ => options.push(word),
            }
        }
        let output = output.filter(|file| file != "-").context("the compile names no output")?;
        ensure!(sources.len() == 1, "the compile has {} sources of a known kind", sources.len());
        let (source_at, source) = sources.remove(0);
        ensure!(
            wants_depfile != depfile.path.is_empty(),
            "the compile has only one of -MD and -MF"
        );
        if depfile.targets.is_empty() {
            depfile.targets.push(for_make(&output));
        }
        let (compiler, depfile) = (call.program.clone(), wants_depfile.then_some(depfile));
        Ok(Arguments { compiler, options, source, source_at, output, depfile, unkeyed: Vec::new() })
    }

    pub fn has(&self, start: &str) -> bool {
        self.options.iter().any(|option| option.starts_with(start))
    }

    pub fn suffix(&self) -> &str {
        self.source.rsplit('.').next().unwrap_or_default()
    }

    /// The same compile for a new file in `dir` that holds `text`.
    pub fn for_sample(&self, dir: &Path, text: &str) -> Result<Arguments> {
        let [source, output] = [&format!("sample.{}", self.suffix()), "sample.out"]
            .map(|name| dir.join(name).to_string_lossy().into_owned());
        std::fs::write(&source, text).with_context(|| format!("cannot write {source}"))?;
        Ok(Arguments { source, output, ..self.clone() })
    }

    /// The options, with `source` in its place.
    pub fn around<'a>(&'a self, source: &'a str) -> impl Iterator<Item = &'a str> {
        let (before, after) = self.options.split_at(self.source_at);
        before.iter().map(String::as_str).chain([source]).chain(after.iter().map(String::as_str))
    }

    /// The compile without its depfile options, since the launcher writes that file itself.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.compiler);
        command.args(self.around(&self.source)).args(["-o", &self.output]).args(&self.unkeyed);
        command
    }
}

impl Depfile {
    /// The depfile that clang writes would lack the headers that only device code includes.
    pub fn text(&self, inputs: &[PathBuf]) -> String {
        let inputs: Vec<String> =
            inputs.iter().map(|file| for_make(&file.to_string_lossy())).collect();
        let mut text = format!("{}: {}\n", self.targets.join(" "), inputs.join(" \\\n  "));
        if self.has_phony_targets {
            text.extend(inputs.iter().skip(1).map(|input| format!("{input}:\n")));
        }
        text
    }
}

fn for_make(path: &str) -> String {
    path.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}

pub fn is_source(word: &str) -> bool {
    let suffix = word.rsplit_once('.').map_or("", |(_, suffix)| suffix);
    !word.starts_with('-') && SOURCE_SUFFIXES.contains(&suffix.to_lowercase().as_str())
}

fn with_response_files(call: &ProgramCall) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for word in call.words()? {
        let Some(file) = word.strip_prefix('@') else {
            words.push(word.to_owned());
            continue;
        };
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
        // `shlex` reads these characters as a shell does, and a compiler reads them otherwise.
        let inner = if text.contains(['#', '\\', '@']) { None } else { shlex::split(&text) };
        words.extend(inner.with_context(|| format!("the response file {file} is not plain"))?);
    }
    Ok(words)
}

/// The last word that looks like a source, for a compile that may not be understood.
pub fn likely_source(words: &[OsString]) -> Option<&str> {
    let is_output = |at: usize| at > 0 && words[at - 1] == "-o";
    let inputs = words.iter().enumerate().filter(|(at, _)| !is_output(*at));
    inputs.filter_map(|(_, word)| word.to_str()).rfind(|word| is_source(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn the_source_and_the_outputs_are_found_among_any_options_in_any_spelling() {
        const OPTIONS: &[&str] =
            &["-x hip ", "-include b.cc ", "-DNAME=c.cc ", "-Xclang d.c ", "-O2 "];
        const SPELLINGS: [&str; 2] = ["-MD -MF a.d -MT a$.o", "-MMD -MFa.d -MTa$.o"];
        check((texts(OPTIONS, 4), proptest::sample::select(&SPELLINGS)), |(options, depfile)| {
            let line = format!("{options}{depfile} -o a.s -c a.cc {options}");
            let arguments = line.split_whitespace().map(Into::into).collect();
            let parsed =
                Arguments::parse(&ProgramCall { program: "cc".into(), arguments }, &[]).unwrap();
            let kept: Vec<&str> = parsed.around(&parsed.source).collect();
            assert_eq!(kept.join(" "), format!("{options}-c a.cc {options}").trim_end());
            assert_eq!(parsed.output, "a.s");
            let depfile = parsed.depfile.unwrap();
            assert_eq!(depfile.path, "a.d");
            assert_eq!(depfile.text(&["/a b#$.h".into()]), "a$.o: /a\\ b\\#$$.h\n");
        });
    }
}
