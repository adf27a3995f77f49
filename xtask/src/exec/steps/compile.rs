//! A compile through ccache, in a form that other checkouts can reuse.

use std::io::Write;
use std::path::{Component, Path};
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result};

use super::call::{self, Call, value_of};
use super::journal::{self, Phase, Reuse};
use super::key::Key;
use super::settings::Settings;
use super::store::{self, Step};
use super::{debug_dir, relative};
use crate::base::files;
use crate::base::fingerprint::fingerprint;

/// The directories in which RCCL and rocFFT have their kernels' sources.
const KERNEL_DIRS: [&str; 2] = ["device", "gensrc"];
/// With these an object names its directory, where ccache does not know of it.
const COVERAGE: [&str; 4] =
    ["--coverage", "-fcoverage-mapping", "-fprofile-arcs", "-ftest-coverage"];
/// As ccache logs them.
pub const CCACHE_HITS: [&str; 2] = ["direct_cache_hit", "preprocessed_cache_hit"];

pub fn for_cmake(settings: &Settings, call: Call) -> Result<ExitStatus> {
    let source = Path::new(call.arguments.last().map_or("".as_ref(), |word| word.as_os_str()));
    let inner = source.strip_prefix(settings.base.as_deref().unwrap_or(settings.build_dir()));
    let is_kernel_dir = |dir: Component| KERNEL_DIRS.iter().any(|name| dir.as_os_str() == *name);
    let is_kernel = inner.is_ok_and(|inner| inner.components().any(is_kernel_dir));
    compile(settings, &call, is_kernel)
}

pub fn for_kernel_driver(settings: &Settings, call: Call) -> Result<ExitStatus> {
    let words = call.words().unwrap_or_default();
    if value_of(&words, "-x") == Some("assembler") {
        let (status, _) = store::reuse(settings, &call, || assembler_step(&call, &words))?;
        journal::add(&settings.dir, Phase::Kernels, Reuse::Uncounted);
        Ok(status)
    } else if words.contains(&"-c") || words.contains(&"-S") {
        compile(settings, &call, true)
    } else {
        call.take_over()
    }
}

/// ccache would key on the input's name, which is new each time.
fn assembler_step(call: &Call, words: &[&str]) -> Option<Step> {
    let [options @ .., "-c", "-o", output, input] = words else { return None };
    let text = std::fs::read(input).ok()?;
    let has = |directive: &&str| memchr::memmem::find(&text, directive.as_bytes()).is_some();
    let is_plain =
        |word: &&str| !word.starts_with("-g") && !word.starts_with("-M") && !word.contains('/');
    if [".include", ".incbin"].iter().any(has) || !options.iter().all(is_plain) {
        return None;
    }
    let mut key = Key::new("assembler");
    key.installed(&call.program).text(options.join("\n")).text(&text);
    Some(Step { key, outputs: vec![output.into()] })
}

fn compile(settings: &Settings, call: &Call, is_kernel: bool) -> Result<ExitStatus> {
    let Some(words) = call.words() else {
        let arguments = [vec![call.program.clone().into()], call.arguments.clone()].concat();
        return Call { program: "ccache".into(), arguments }.take_over();
    };
    let has_coverage = words.iter().any(|word| COVERAGE.contains(word));
    let base = if has_coverage { None } else { settings.base.as_deref() };
    let compile = Compile { settings, call, words: &words, base };

    let output = value_of(&words, "-o").map(Path::new);
    let debug_flag = base.and(output).and(debug_dir::flag(call, &words, settings));
    let (mut done, mut reuse) = compile.through_ccache(debug_flag.as_deref())?;
    if let (Some(_), Some(output), true) = (debug_flag, output, done.status.success()) {
        if words.contains(&"-S") {
            debug_dir::fill_in_text(output, settings.build_dir())?;
        } else if !debug_dir::fill_in(output, settings.build_dir())? {
            (done, reuse) = compile.through_ccache(None)?;
        }
    }
    if base.is_some() {
        let dir = std::env::current_dir().context("cannot read the current directory")?;
        done.stderr = relative::in_diagnostics(&done.stderr, &dir);
        if let Some(file) = value_of(&words, "-MF")
            && let Ok(text) = std::fs::read_to_string(file)
            && done.status.success()
        {
            std::fs::write(file, relative::in_dependencies(&text, &dir))
                .with_context(|| format!("cannot write {file}"))?;
        }
    }
    call::pass_on(&done.stdout, &done.stderr)?;
    let is_kernel = is_kernel && !words.contains(&"--offload-host-only");
    journal::add(&settings.dir, if is_kernel { Phase::Kernels } else { Phase::HostCode }, reuse);
    Ok(done.status)
}

struct Compile<'a> {
    settings: &'a Settings,
    call: &'a Call,
    words: &'a [&'a str],
    base: Option<&'a Path>,
}

impl Compile<'_> {
    fn through_ccache(&self, debug_flag: Option<&str>) -> Result<(Output, Reuse)> {
        let mut ccache = Command::new("ccache");
        ccache.arg(&self.call.program).args(self.unit_id());
        for word in self.words {
            match word.strip_prefix("--include=") {
                // ccache knows only this spelling to hold a path.
                Some(file) => ccache.args(["-include", file]),
                None => ccache.arg(word),
            };
        }
        ccache.args(debug_flag).env("CCACHE_BASEDIR", self.base.unwrap_or("".as_ref()));
        self.name_unseen_inputs(&mut ccache);
        // CMake leaves these empty once it has identified a compiler, and ccache tells empty from unset.
        for name in ["LANG", "LC_ALL", "LC_MESSAGES"] {
            if std::env::var_os(name).is_some_and(|value| value.is_empty()) {
                ccache.env_remove(name);
            }
        }

        let scratch = self.settings.scratch_dir().context("cannot make a temporary directory")?;
        let log_file = scratch.path().join("log");
        let done = call::capture(ccache.env("CCACHE_STATSLOG", &log_file))?;
        let log = files::glance(log_file);
        if let Some(wider_log) = std::env::var_os("CCACHE_STATSLOG") {
            let file = std::fs::File::options().create(true).append(true).open(wider_log);
            let _ = file.and_then(|mut file| file.write_all(log.as_bytes()));
        }
        let is_hit = log.lines().any(|line| CCACHE_HITS.contains(&line));
        Ok((done, if is_hit { Reuse::Reused } else { Reuse::Made }))
    }

    /// clang names symbols after a source's whole path. A file that another checkout compiled would so change its
    /// GPU code at its first edit here, and cost a GPU link.
    fn unit_id(&self) -> Option<String> {
        let has = |start: &str| self.words.iter().any(|word| word.starts_with(start));
        let is_one_side = has("--offload-host-only") || has("--offload-device-only");
        let is_users = has("-cuid") || has("-fuse-cuid");
        if !self.call.is_hip_compile() || !has("-fgpu-rdc") || is_one_side || is_users {
            return None;
        }
        // No two units of a build have the same object.
        let object = std::path::absolute(value_of(self.words, "-o")?).ok()?;
        let inner = object.strip_prefix(self.base?).ok()?;
        Some(format!("-cuid={}", fingerprint([inner.as_os_str().as_encoded_bytes()])))
    }

    /// Bitcode that clang links in is no header, so ccache would miss its edits.
    fn name_unseen_inputs(&self, ccache: &mut Command) {
        let is_bitcode = |word: &&str| word.ends_with(".bc") && Path::new(word).is_file();
        let output = value_of(self.words, "-o");
        let values = self.words.iter().filter_map(|word| word.rsplit('=').next());
        let inputs: Vec<&str> =
            values.filter(is_bitcode).filter(|file| Some(*file) != output).collect();
        if inputs.is_empty() {
            return;
        }
        let users = std::env::var("CCACHE_EXTRAFILES").ok();
        match std::env::join_paths(inputs) {
            Ok(mut list) => {
                list.extend(users.map(|users| std::ffi::OsString::from(format!(":{users}"))));
                ccache.env("CCACHE_EXTRAFILES", list)
            }
            Err(_) => ccache.env("CCACHE_DISABLE", "1"),
        };
    }
}
