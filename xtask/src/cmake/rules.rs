//! Reading the rules that CMake has generated: their flags, their files and their GPU targets.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;
use crate::base::text::unique;
use crate::rocm::gpu::{GpuTarget, GpuTargets};

/// These flags of the compiler take whole targets, with their features.
const COMPILER_FLAGS: [&str; 3] = ["--offload-arch=", "--amdgpu-target=", "--cuda-gpu-arch="];
/// These flags of assemblers, linkers and projects' own kernel drivers may name only the processor.
const OTHER_FLAGS: [&str; 3] = ["mcpu=", "--arch=", "--arch "];

/// The text of a build directory's rules.
pub struct Rules(String);

impl Rules {
    pub fn of(build_dir: &Path) -> Result<Rules> {
        let texts = rule_files(build_dir)?.into_iter().map(files::read_or_empty);
        Ok(Rules(texts.collect::<Result<Vec<_>>>()?.join("\n")))
    }

    /// Whether a rule names this path from the `top` of the tree, or for a directory something in it. A comment, a
    /// part of another path or a target that is only called like the directory does not count.
    pub fn name(&self, top: &Path, name: &Path, is_dir: bool) -> bool {
        let is_in_path = |c: char| c.is_alphanumeric() || "_-.$/".contains(c);
        let (top, name) = (format!("{}/", top.display()), name.to_string_lossy());
        self.0.match_indices(&*name).any(|(at, _)| {
            let (before, after) = (&self.0[..at], &self.0[at + name.len()..]);
            let line = before.rsplit('\n').next().unwrap_or(before);
            let (is_absolute, ends) = (line.ends_with(&top), !after.starts_with(is_in_path));
            let is_meant =
                if is_dir { after.starts_with('/') || (is_absolute && ends) } else { ends };
            is_meant && !line.starts_with('#') && (is_absolute || !line.ends_with(is_in_path))
        })
    }

    pub fn lines_with(&self, text: &str) -> impl Iterator<Item = &str> {
        self.0
            .lines()
            .filter(move |line| memchr::memmem::find(line.as_bytes(), text.as_bytes()).is_some())
    }

    /// The split ignores quoting, so a path with a space in it is not among the words.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split([' ', '\n', '\t', '"', '=', ','])
    }
}

/// The GPU targets that the rules build for.
pub struct NamedInRules {
    pub whole: Vec<GpuTarget>,
    /// The processors that only the flags of other tools name.
    pub processors: Vec<GpuTarget>,
}

impl NamedInRules {
    pub fn of(build_dir: &Path) -> Result<NamedInRules> {
        let rules = Rules::of(build_dir)?;
        // FindHIP keeps each compile's flags in a script of its own, which the rule only names.
        let is_script = |word: &&str| {
            word.starts_with('/') && word.contains("_generated_") && word.ends_with(".cmake")
        };
        let scripts = unique(rules.words().filter(is_script)).into_iter().map(files::read_or_empty);
        let rules = scripts.collect::<Result<String>>()? + &rules.0;
        let whole = GpuTargets(unique(targets_after(&COMPILER_FLAGS, &rules)));
        let mut processors = unique(targets_after(&OTHER_FLAGS, &rules));
        processors.retain(|processor| !whole.has_processor_of(processor));
        Ok(NamedInRules { whole: whole.0, processors })
    }

    pub fn all(&self) -> impl Iterator<Item = &GpuTarget> {
        self.whole.iter().chain(&self.processors)
    }
}

fn rule_files(build_dir: &Path) -> Result<Vec<PathBuf>> {
    let ninja = build_dir.join("build.ninja");
    if ninja.exists() {
        return Ok(vec![ninja]);
    }
    let dirs = files::read_or_empty(build_dir.join("CMakeFiles/TargetDirectories.txt"))?;
    let in_dir =
        |dir| ["flags.make", "build.make", "link.txt"].map(|name| Path::new(dir).join(name));
    Ok(dirs.lines().flat_map(in_dir).collect())
}

fn targets_after(flags: &[&str], rules: &str) -> Vec<GpuTarget> {
    let values = flags.iter().flat_map(|flag| {
        memchr::memmem::find_iter(rules.as_bytes(), flag).map(|at| &rules[at + flag.len()..])
    });
    let is_in_list = |c: char| c.is_ascii_alphanumeric() || ":+-,".contains(c);
    let lists = values
        .filter_map(|value| value.trim_start_matches(['"', '\'']).split(|c| !is_in_list(c)).next());
    unique(lists.flat_map(|list| list.split(',')))
        .into_iter()
        .filter_map(|name| name.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::text::join;

    #[test]
    fn a_target_counts_exactly_where_a_flag_names_it() {
        const WORDS: &[&str] = &[
            " --offload-arch=gfx90a:xnack+ ",
            " \"--amdgpu-target=gfx906,gfx908\"\n",
            " -DHAS_gfx942 gfx1030.o ",
            " --offload-arch=native ",
            "é",
        ];
        check(texts(WORDS, 5), |rules| {
            let expected = [("gfx906 gfx908", WORDS[1]), ("gfx90a:xnack+", WORDS[0])];
            let expected = expected.iter().filter(|(_, word)| rules.contains(word));
            let mut found = targets_after(&COMPILER_FLAGS, &rules);
            found.sort();
            assert_eq!(join(found, " "), join(expected.map(|(names, _)| names), " "));
        });
    }
}
