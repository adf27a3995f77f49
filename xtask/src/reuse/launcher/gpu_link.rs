//! Reusing the GPU code that a `-fgpu-rdc` link generates.
//!
//! clang takes each object apart, runs `lld` once for each GPU, and bundles the results. An edit to host code leaves
//! `lld`'s inputs as they were. Under either offload driver, clang looks for its tools in `COMPILER_PATH` first.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, bail, ensure};

use super::action::{self, KeyedAction};
use super::call::{ProgramCall, cannot_start, value_of};
use super::journal::Phase;
use super::key::Key;
use super::settings::{GPU_LINK_DIR, LauncherSettings};
use super::{debug_dir, programs, slots};
use crate::base::paths;

const SEARCH_PATH: &str = "COMPILER_PATH";

/// Parts of the options with which `lld` writes more than its output.
const WRITES_MORE: [&str; 11] = [
    "-Map",
    "cache-dir",
    "dependency-file",
    "dwo",
    "emit-",
    "obj-path",
    "remarks-filename",
    "reproduce",
    "save-temps",
    "stats-file",
    "time-trace",
];
/// Prefixes of the options with which `lld` reads files that the command does not name.
const READS_MORE: [&str; 5] = ["-l", "--library", "-T", "--script", "@"];

pub fn run_link(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let _slot = slots::for_link(settings);
    let dirs = [settings.dir.join(GPU_LINK_DIR)].into_iter().chain(dirs_in(SEARCH_PATH));
    let dirs = std::env::join_paths(dirs).ok();
    let status = call.command().envs(dirs.map(|dirs| (SEARCH_PATH, dirs))).status();
    status.with_context(|| cannot_start(&call.program))
}

pub fn run_part(settings: &LauncherSettings, mut call: ProgramCall) -> Result<ExitStatus> {
    let is_linker = call.program.to_string_lossy().ends_with("lld");
    call.program = real_tool(settings, &call.program)?;
    let words = call.words().unwrap_or_default();
    if !is_linker {
        let result = action::reuse(settings, &call, bundler_action(settings, &call))?;
        let result = result.without_temporaries(&call).uncounted();
        return result.conclude(settings, Phase::GpuLink, None);
    }
    // The host's link may use `ld.lld` too.
    if !words.iter().any(|word| *word == "elf64_amdgpu" || word.contains("mcpu=gfx")) {
        return call.exec();
    }
    let result =
        action::reuse(settings, &call, link_action(settings, &call))?.without_temporaries(&call);
    if result.output.status.success()
        && let Some(output) = value_of(&words, "-o")
    {
        debug_dir::fill_in(output.as_ref(), settings.build_dir())?;
    }
    result.conclude(settings, Phase::GpuLink, None)
}

fn dirs_in(variable: &str) -> Vec<PathBuf> {
    let dirs = std::env::var_os(variable).unwrap_or_default();
    std::env::split_paths(&dirs).filter(|dir| !dir.as_os_str().is_empty()).collect()
}

/// Finds the program that clang, this process's parent, would have run without our directory.
fn real_tool(settings: &LauncherSettings, name: &Path) -> Result<PathBuf> {
    let clang = std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id()))
        .context("cannot tell which clang runs this link")?;
    let beside = Vec::from_iter(clang.parent().map(Path::to_owned));
    let mut dirs = [dirs_in(SEARCH_PATH), beside, dirs_in("PATH")].concat();
    dirs.retain(|dir| !dir.starts_with(&settings.dir));
    let found = dirs.into_iter().map(|dir| dir.join(name)).find(|path| paths::is_executable(path));
    found.with_context(|| format!("{} is not beside {}", name.display(), clang.display()))
}

fn link_action<'a>(settings: &'a LauncherSettings, call: &ProgramCall) -> Result<KeyedAction<'a>> {
    let mut key = Key::new(settings, "lld");
    programs::add(settings, &mut key, &call.program)?;
    key.variables(programs::is_read_by_tools);
    let mut outputs = Vec::new();
    let mut words = call.words()?.into_iter();
    while let Some(word) = words.next() {
        let is_option = word.starts_with(['-', '@']);
        if word == "-o" {
            outputs.extend(words.next().map(PathBuf::from));
        } else if !is_option && Path::new(word).is_file() {
            add_input(&mut key, word)?;
        } else if READS_MORE.iter().any(|start| word.starts_with(start))
            || WRITES_MORE.iter().any(|part| word.contains(part))
        {
            bail!("the GPU link has the option {word}");
        } else {
            key.text(word).files_among(word.rsplit('=').next())?;
        }
    }
    ensure!(outputs.len() == 1, "the GPU link has {} outputs", outputs.len());
    Ok(KeyedAction { key, outputs })
}

/// Only an input's bytes count, since clang gives its temporary files new names each time.
fn add_input(key: &mut Key, file: &str) -> Result<()> {
    let mut start = Vec::new();
    std::fs::File::open(file)?.take(7).read_to_end(&mut start)?;
    // A thin archive holds only its members' names.
    ensure!(start != b"!<thin>", "the GPU link reads the thin archive {file}");
    key.file(file).map(drop)
}

fn bundler_action<'a>(
    settings: &'a LauncherSettings,
    call: &ProgramCall,
) -> Result<KeyedAction<'a>> {
    let mut key = Key::new(settings, "bundler");
    programs::add(settings, &mut key, &call.program)?;
    key.variables(programs::is_read_by_tools);
    let mut outputs = Vec::new();
    for word in call.words()? {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        ensure!(option.starts_with('-'), "the bundler has the argument {word}");
        key.text(option);
        // Before clang 15 the options were `-inputs` and `-outputs`, and took lists.
        let files: Vec<&str> =
            if option.ends_with('s') { value.split(',').collect() } else { vec![value] };
        match option.trim_start_matches('-') {
            "input" | "inputs" => {
                for file in files {
                    if file == "/dev/null" {
                        key.text("");
                    } else {
                        add_input(&mut key, file)?;
                    }
                }
            }
            "output" | "outputs" => outputs.extend(files.iter().map(PathBuf::from)),
            _ => _ = key.text(value),
        }
    }
    ensure!(!outputs.is_empty(), "the bundler has no output");
    Ok(KeyedAction { key, outputs })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_known_by_its_inputs_bytes_and_its_options() {
        let files = [("a", "one"), ("b", "one"), ("c", "two"), ("thin", "!<thin>\n")];
        let dir = crate::base::scratch::tree(&files);
        let settings = LauncherSettings::for_test(dir.path());
        let action = |line: &str| {
            let line = line.replace('%', &dir.path().display().to_string());
            let arguments = line.split(' ').map(Into::into).collect();
            link_action(&settings, &ProgramCall { program: "/bin/sh".into(), arguments })
        };
        let of = |line: &str| action(line).map(|action| action.key.digest()).ok();
        let first = of("-plugin-opt=O3 -o x %/a %/c").unwrap();
        assert_eq!(of("-plugin-opt=O3 -o y %/b %/c").unwrap(), first);
        for other in ["-plugin-opt=O2 -o x %/a %/c", "-plugin-opt=O3 -o x %/c %/a", "-o x %/a %/c"]
        {
            assert_ne!(of(other).unwrap(), first, "{other}");
        }
        let with_profile = || of("--lto-sample-profile=%/b -o x %/a").unwrap();
        let before = with_profile();
        std::fs::write(dir.path().join("b"), "three").unwrap();
        assert_ne!(with_profile(), before);
        for unknown in ["-lm", "@%/a", "--save-temps", "%/thin"] {
            assert_eq!(of(&format!("-o x %/a {unknown}")), None, "{unknown}");
        }
        let dumping = action("-o x %/a -plugin-opt=-dump=%/new").unwrap();
        assert!(dumping.key.is_still_true());
        std::fs::write(dir.path().join("new"), "").unwrap();
        assert!(!dumping.key.is_still_true());
    }
}
