//! The copies that a build's rules have hipify make, and the files that they are made from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Rules;
use crate::base::paths;

const HIPIFY: &str = "hipify-perl";

/// The original of each copy.
#[derive(Default)]
pub struct Originals(pub BTreeMap<PathBuf, PathBuf>);

impl Originals {
    pub fn of(build_dir: &Path) -> Result<Originals> {
        let rules = Rules::of(build_dir)?;
        let pairs = rules.lines_with(HIPIFY).filter_map(copy_and_original);
        let is_from_outside = |(copy, original): &(PathBuf, PathBuf)| {
            copy.starts_with(build_dir)
                && original.is_absolute()
                && !original.starts_with(build_dir)
        };
        Ok(Originals(pairs.filter(is_from_outside).collect()))
    }

    /// Any other file is its own original.
    pub fn of_file<'a>(&'a self, file: &'a Path) -> &'a Path {
        self.0.get(file).map_or(file, PathBuf::as_path)
    }

    /// The checkout's directory for each directory of copies.
    pub fn of_dirs(&self) -> BTreeMap<&Path, &Path> {
        let mut dirs = BTreeMap::new();
        for (copy, original) in &self.0 {
            for (copied, real) in copy.ancestors().zip(original.ancestors()).skip(1) {
                dirs.insert(copied, real);
                if copied.file_name() != real.file_name() {
                    break;
                }
            }
        }
        dirs
    }
}

fn copy_and_original(command: &str) -> Option<(PathBuf, PathBuf)> {
    let words = shlex::split(command)?;
    // A rule may have a stray `$` before the program, which Make and Ninja both drop.
    let mut calls = words.split(|word| word == "&&" || word == "$");
    let call =
        calls.find(|words| words.first().is_some_and(|program| program.ends_with(HIPIFY)))?;
    let (mut words, mut copy, mut original) = (call[1..].iter(), None, None);
    while let Some(word) = words.next() {
        match word.as_str() {
            "-o" | ">" => copy = words.next().map(String::as_str),
            _ if word.starts_with('-') => copy = word.strip_prefix("-o=").or(copy),
            _ => original = Some(word),
        }
    }
    let clean =
        |path: &str| Some(Path::new(path)).filter(|it| it.is_absolute()).map(paths::absolute);
    clean(copy?).zip(clean(original?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::text::quote;

    #[test]
    fn both_files_are_found_under_any_name_and_in_any_form_of_the_call() {
        let forms = proptest::sample::select(&["-o ", "-o=", "> "]);
        check((texts(&["a", " ", "'", "é", "&&", "-o"], 5), forms), |(name, form)| {
            let [copy, original] = ["/b/c", "/s/o"].map(|start| format!("{start}{name}"));
            let call =
                format!("/x/{HIPIFY} -quiet-warnings {} {form}{}", quote(&original), quote(&copy));
            for line in
                [format!("\t{call}"), format!("  COMMAND = cd /b && {call} && sed -i s/a/b/ /b/c")]
            {
                assert_eq!(
                    copy_and_original(&line),
                    Some((copy.clone().into(), original.clone().into()))
                );
            }
        });
    }
}
