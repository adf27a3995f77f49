//! Watching CMake and the build tool at work, to learn what they read.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::gather::Findings;
use super::names::{self, key};
use super::outside::Outside;
use super::place::Place;
use super::record::{Opened, Proof, modified};
use super::revision;
use super::sources::Sources;
use super::trace::Trace;
use crate::base::files;
use crate::base::fingerprint::fingerprint;
use crate::cmake::compiler_cache::CacheKeys;
use crate::cmake::rules::Rules;
use crate::cmake::{file_api, inputs};
use crate::exec::{Executor, Ours};
use crate::host;

const TRACE: &str = "xtask-trace.json";

/// `cmake` gets the arguments to add, if it `can_trace`. The proof is not yet saved.
pub fn watch_cmake<T>(
    exec: &Executor,
    place: &Place,
    can_trace: bool,
    cmake: impl FnOnce(Vec<String>) -> Result<T>,
) -> Result<(T, Proof)> {
    let Place { source, dir, .. } = place;
    let trace_file = dir.join(TRACE);
    let arguments = if can_trace { Trace::arguments(&trace_file) } else { Vec::new() };
    if exec.is_dry_run() {
        return Ok((cmake(arguments)?, Proof::default()));
    }
    // Before CMake runs, so that an edit made meanwhile counts as a change next time.
    let sources = Sources::survey(source, &place.outputs);
    let commit = revision::commit(exec, source)?;
    let users_notes: Vec<PathBuf> =
        files::entries(dir)?.into_iter().filter(|entry| !entry.is_dir()).collect();
    exec.write(&trace_file, "")?;
    let started = exec.next_tick(dir)?;

    let dirs: Vec<PathBuf> = sources.dirs().map(|path| source.join(path)).collect();
    let (result, opened) = host::opened_during(&dirs, || cmake(arguments));
    let trace = Trace::read(&files::read_or_empty(&trace_file)?, &[source, dir]);
    exec.discard(&trace_file, Ours::Named)?;
    let result = result?;

    let is_traced = trace.is_some();
    let trace = trace.unwrap_or_default();
    let (rules, cmake_files) = (Rules::of(dir)?, file_api::cmake_files(source, dir)?);
    let findings = Findings {
        place,
        sources: &sources,
        trace: &trace,
        cmake_files: &cmake_files,
        flags: &rules.flags(),
        started,
    };
    let in_sources = |paths: Vec<&PathBuf>| -> BTreeSet<String> {
        paths
            .into_iter()
            .filter(|path| path.starts_with(source))
            .map(|path| key(source, path))
            .collect()
    };
    // A file system that does not report CMake's reading of this file reports nothing.
    let opened_by_cmake = opened.filter(|opened| opened.contains(&source.join("CMakeLists.txt")));
    let named_in_rules =
        in_sources(trace.run_by_build.iter().filter(|path| path.is_file()).collect());
    let mut proof = Proof {
        outside: Outside::of(exec, findings.outside_inputs()?, place.outputs.clone())?,
        environment: inputs::whole_environment(),
        settings: fingerprint(inputs::result_values()),
        commit,
        is_dirty: trace.asks_if_dirty.then(|| revision::is_dirty(exec, source)).transpose()?,
        named: is_traced.then(|| in_sources(trace.files.iter().chain(&cmake_files).collect())),
        sought: in_sources(trace.sought.iter().collect()),
        named_in_rules: Opened(opened_by_cmake.is_some().then_some(named_in_rules)),
        opened_by_cmake: as_recorded(place, opened_by_cmake),
        sources,
        ..Proof::default()
    };
    list_generated(dir, dir, &users_notes, &mut proof)?;
    // Another checkout must come to the same key.
    let outputs: BTreeSet<String> =
        trace.outputs.iter().map(|path| key(dir, path.as_ref())).collect();
    let future_files = if is_traced { fingerprint(outputs) } else { rules.fingerprint() };
    let names = proof.sources.layout().chain(proof.projects_files()).chain(proof.outside.headers());
    let wrappers: Vec<&str> = proof.outside.wrappers().collect();
    proof.keys = CacheKeys {
        layout: Some(fingerprint(names.chain([future_files.as_str()]))),
        wrappers: (!wrappers.is_empty()).then(|| fingerprint(wrappers)),
    };
    Ok((result, proof))
}

fn list_generated(
    top: &Path,
    dir: &Path,
    users_notes: &[PathBuf],
    proof: &mut Proof,
) -> Result<()> {
    for entry in files::entries(dir)? {
        let path = key(top, &entry);
        let is_users = users_notes.contains(&entry) && !names::is_bookkeeping(&path);
        if is_users || names::is_ours(&path) || names::is_download(&path) {
            continue;
        }
        if entry.is_dir() && !entry.is_symlink() {
            proof.generated_dirs.insert(path);
            list_generated(top, &entry, users_notes, proof)?;
        } else {
            proof.generated.insert(path);
        }
    }
    Ok(())
}

fn as_recorded(place: &Place, opened: Option<HashSet<PathBuf>>) -> Opened {
    let name = |path: &PathBuf| {
        let root = if path.starts_with(&place.dir) { "".as_ref() } else { place.source.as_path() };
        names::behind_bytecode(&key(root, path))
    };
    Opened(opened.map(|paths| paths.iter().map(name).collect()))
}

/// Runs `build`, and saves what it opened. Also says whether the build has rewritten one of its own inputs.
pub fn watch_build(
    exec: &Executor,
    place: &Place,
    proof: &mut Proof,
    build: impl FnOnce() -> Result<()>,
) -> Result<bool> {
    let Place { source, dir, .. } = place;
    let is_settled = |file: &PathBuf| modified(file) <= proof.rested_at;
    // With no outputs yet, the build tool waits for whatever writes its inputs.
    let inputs = proof.projects_files().filter(|path| proof.has_outputs && names::may_be_cpp(path));
    let settled: Vec<PathBuf> = inputs.map(|path| dir.join(path)).filter(is_settled).collect();

    // A build with nothing to do opens nothing new, and a watch takes a moment to end.
    let mut dirs = BTreeSet::new();
    if !proof.is_built {
        dirs.extend(proof.sources.dirs().map(|path| source.join(path)));
        dirs.extend(proof.projects_files().map(|path| dir.join(names::parent_of(path))));
    }
    let last_rest = proof.rested_at;
    proof.wake(exec, dir)?;
    let (built, opened) = match proof.is_built {
        true => (build(), Some(HashSet::new())),
        false => host::opened_during(&Vec::from_iter(dirs), build),
    };
    if !proof.is_built || built.is_err() {
        proof.opened_by_build.add(as_recorded(place, opened));
        (proof.is_built, proof.has_outputs) = (built.is_ok(), true);
        // A full disk that has failed the build fails this too, and the next run then trusts less.
        if let Err(error) = proof.save(exec, dir) {
            return built.and(Err(error));
        }
    }
    let rested = proof.rest(exec, dir);
    built.and(rested)?;
    Ok(settled.iter().any(|file| modified(file) > last_rest))
}
