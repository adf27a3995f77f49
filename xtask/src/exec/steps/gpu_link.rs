//! Reusing the GPU code that a `-fgpu-rdc` link generates.
//!
//! clang takes each object apart with its bundler, runs `lld` once for each GPU, and bundles the results. It looks
//! for both programs in a `-B` directory first. An edit to host code leaves `lld`'s inputs as they were.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::call::{Call, value_of};
use super::debug_dir;
use super::journal::{self, Phase, Reuse};
use super::key::Key;
use super::settings::{GPU_LINK_DIR, Settings};
use super::store::{self, Step};
use crate::base::paths;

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
/// Starts of those with which it reads files that the command does not name.
const READS_MORE: [&str; 5] = ["-l", "--library", "-T", "--script", "@"];

pub fn start_link(settings: &Settings, mut call: Call) -> Result<ExitStatus> {
    let mut ours = OsString::from("-B");
    ours.push(settings.dir.join(GPU_LINK_DIR));
    // Last, so that a directory of the user's comes first.
    call.arguments.push(ours);
    call.take_over()
}

pub fn run_part(settings: &Settings, mut call: Call) -> Result<ExitStatus> {
    let is_linker = call.program == Path::new("lld");
    call.program = as_clang_would_find(&call.program)?;
    let step = || if is_linker { link_step(&call) } else { bundler_step(&call) };
    let (status, reuse) = store::reuse(settings, &call, step)?;
    if is_linker
        && status.success()
        && let Some(output) = value_of(&call.words().unwrap_or_default(), "-o")
    {
        debug_dir::fill_in(output.as_ref(), settings.build_dir())?;
    }
    journal::add(&settings.dir, Phase::GpuLink, if is_linker { reuse } else { Reuse::Uncounted });
    Ok(status)
}

/// Had it not been told of our directory. clang is this process's parent.
fn as_clang_would_find(name: &Path) -> Result<PathBuf> {
    let clang = std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id()))
        .context("cannot tell which clang runs this link")?;
    let listed_in = |variable| {
        std::env::split_paths(&std::env::var_os(variable).unwrap_or_default())
            .filter(|dir| !dir.as_os_str().is_empty())
            .collect::<Vec<_>>()
    };
    let beside = Vec::from_iter(clang.parent().map(Path::to_owned));
    let dirs = [listed_in("COMPILER_PATH"), beside, listed_in("PATH")].concat();
    let found = dirs.into_iter().map(|dir| dir.join(name)).find(|path| paths::is_executable(path));
    found.with_context(|| format!("{} is not beside {}", name.display(), clang.display()))
}

fn link_step(call: &Call) -> Option<Step> {
    let mut key = Key::new("lld");
    key.installed(&call.program).variables(&["LLD_", "SOURCE_DATE_EPOCH"]);
    let mut outputs = Vec::new();
    let mut words = call.words()?.into_iter();
    while let Some(word) = words.next() {
        let is_option = word.starts_with(['-', '@']);
        if word == "-o" {
            outputs.push(PathBuf::from(words.next()?));
        } else if !is_option && Path::new(word).is_file() {
            // clang gives these new names each time.
            key.file(word)?;
        } else if READS_MORE.iter().any(|start| word.starts_with(start))
            || WRITES_MORE.iter().any(|part| word.contains(part))
        {
            return None;
        } else {
            key.text(word);
            let value = word.rsplit('=').next()?;
            // A path that is no file now may be one that it writes.
            if Path::new(value).is_file() || (value.contains('/') && !word.starts_with("-L")) {
                key.file(value)?;
            }
        }
    }
    (outputs.len() == 1).then_some(Step { key, outputs })
}

fn bundler_step(call: &Call) -> Option<Step> {
    let mut key = Key::new("bundler");
    key.installed(&call.program).variables(&["OFFLOAD_BUNDLER_", "COMPRESSED_BUNDLE_"]);
    let mut outputs = Vec::new();
    for word in call.words()? {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        key.text(option);
        // Before clang 15 each took a list.
        let files: Vec<&str> =
            if option.ends_with('s') { value.split(',').collect() } else { vec![value] };
        match option.strip_prefix('-')?.trim_start_matches('-') {
            "input" | "inputs" => files.iter().try_for_each(|file| key.file(file).map(drop))?,
            "output" | "outputs" => outputs.extend(files.iter().map(PathBuf::from)),
            _ => _ = key.text(value),
        }
    }
    // A thin archive holds only its members' names.
    let reads_archive = call.arguments.iter().any(|word| word == "-type=a");
    (!outputs.is_empty() && !reads_archive).then_some(Step { key, outputs })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(line: &str) -> Option<String> {
        let arguments = line.split(' ').map(OsString::from).collect();
        link_step(&Call { program: "/bin/sh".into(), arguments }).map(|step| step.key.digest())
    }

    #[test]
    fn a_link_is_known_by_its_inputs_bytes_and_its_options() {
        let dir = crate::base::scratch::tree(&[("a", "one"), ("b", "one"), ("c", "two")]);
        let of = |line: &str| digest(&line.replace('%', &dir.path().display().to_string()));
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
        for unknown in ["-lm", "@%/a", "--save-temps", "-plugin-opt=-dump=%/new", "%/missing"] {
            assert_eq!(of(&format!("-o x %/a {unknown}")), None, "{unknown}");
        }
    }
}
