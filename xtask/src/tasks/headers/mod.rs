//! `check headers`: includes and names that break on some ROCm of a range, found with no ROCm installed.

mod checked;
mod discover;
mod language;
mod lines;
mod output;
mod preprocessor;
mod project;
mod releases;
mod rules;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use self::checked::{CheckedFile, Located, check, fix_file};
use self::language::Language;
use self::output::formats::{self, Format};
use self::project::config::{self, HeaderConfig};
use self::project::{Project, root_of, shown};
use self::rules::prefilter;
use crate::base::failure::{Failure, FailureKind, is_interruption};
use crate::base::limits::Limit;
use crate::base::settings::Trust;
use crate::base::{parallel, paths, text};
use crate::diagnose::header_moves::Series;
use crate::exec::Executor;
use crate::host;

const AFTER_HELP: &str = "\
[headers] in xtask.toml, or a file called .rocm-headers, can set min-rocm, max-rocm, exclude,
include-dirs, defines, own-headers and compile-commands, and turn rules off or down with off and warn.
A comment with `rocm-headers: ignore` in it silences its line.

Examples:
  cargo xtask check headers
  cargo xtask check headers --min-rocm 5.6 --max-rocm 6.4 --diff src
  cargo xtask check headers --format sarif > headers.sarif";

/// Find includes and names that break on some ROCm release of a range; needs no ROCm
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Files and directories
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make the changes that are right for the whole range, and report what is left
    #[arg(long)]
    fix: bool,
    /// Print what --fix would change, and change nothing
    #[arg(long, conflicts_with = "format")]
    diff: bool,
    /// With --fix or --diff, also make the changes that other projects made, which may not fit yours
    #[arg(long)]
    unsafe_fixes: bool,
    /// A directory that the build searches: yours, or one such as /opt/rocm/include/hipblas
    #[arg(long, short = 'I', value_name = "DIR")]
    include_dir: Vec<PathBuf>,
    /// A macro that the build defines
    #[arg(long, short = 'D', value_parser = config::define, value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Take both from this compile_commands.json, or from the one in this directory
    #[arg(long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// The oldest release to support [default: 5.7]
    #[arg(long, value_parser = config::release, value_name = "X.Y")]
    min_rocm: Option<Series>,
    /// The newest release to support [default: no limit]
    #[arg(long, value_parser = config::release, value_name = "X.Y")]
    max_rocm: Option<Series>,
    /// How to print the findings
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub fn run(options: &Options, exec: &Executor, trust: Trust) -> Result<()> {
    if options.unsafe_fixes && !options.fix && !options.diff {
        refuse!("--unsafe-fixes does nothing alone"; "add --diff to see the changes, or --fix to make them");
    }
    let mut projects = gather(options, exec, trust)?;
    let files: usize = projects.iter().map(|(_, files)| files.len()).sum();
    // Every file is read before the first is written, so a refusal changes nothing.
    let mut candidates = Vec::new();
    for (index, (project, files)) in projects.iter_mut().enumerate() {
        let read = read_candidates(exec, project, std::mem::take(files))?;
        candidates.extend(read.into_iter().map(|(path, source)| (index, path, source)));
    }
    let checked = parallel::map(&candidates, host::usable_cores(), |_, (index, path, source)| {
        check(exec, &projects[*index].0, path, source.clone())
    });
    let mut checked =
        checked.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    checked.sort_by(|first, second| first.shown.cmp(&second.shown));

    if options.fix && !options.diff {
        checked = fix_all(exec, checked, options.unsafe_fixes)?;
    }
    let findings: Vec<Located> = checked.iter().flat_map(CheckedFile::located).collect();
    if options.diff {
        output::diff::show(exec, &checked, &findings, options.unsafe_fixes);
    } else {
        formats::show(exec, options.format, &findings, files);
    }
    output::conclude(exec, &findings, files)
}

/// Returns the files that still have findings.
fn fix_all<'a>(
    exec: &Executor,
    files: Vec<CheckedFile<'a>>,
    with_unsafe: bool,
) -> Result<Vec<CheckedFile<'a>>> {
    let mut left = Vec::new();
    for file in files {
        match fix_file(exec, file, with_unsafe) {
            Ok(file) => left.extend(file),
            Err(error) if is_interruption(&error) => return Err(error),
            // Earlier files may have been written, so the error must not pass for a refusal.
            Err(error) => {
                return Err(Failure::new(FailureKind::Failed, format!("{error:#}")).into());
            }
        }
    }
    Ok(left)
}

/// Finds the files to check, and groups them by their project.
fn gather(
    options: &Options,
    exec: &Executor,
    trust: Trust,
) -> Result<Vec<(Project, Vec<PathBuf>)>> {
    let mut by_root: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    let here = paths::absolute(".");
    // Outside a repository, the search for the project's own headers must not walk all of home or of `/`.
    let may_be_a_project = here.parent().is_some() && here != paths::home();
    for typed in &options.paths {
        let path = paths::absolute(typed);
        if !path.exists() {
            refuse!(
                "{} does not exist", typed.display();
                "give files or directories, or nothing for the current directory"
            );
        }
        let dir = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let fallback = if may_be_a_project && path.starts_with(&here) { &here } else { dir };
        let root = root_of(dir, trust != Trust::None).unwrap_or(fallback);
        by_root.entry(root.to_owned()).or_default().push(path);
    }

    let flags = HeaderConfig {
        oldest: options.min_rocm,
        newest: options.max_rocm,
        include_dirs: options.include_dir.iter().map(paths::absolute).collect(),
        defines: options.define.clone(),
        compile_commands: options.compile_commands.as_ref().map(paths::absolute),
        ..HeaderConfig::default()
    };
    let mut projects = Vec::new();
    for (root, named) in by_root {
        let project = Project::open(exec, &root, &flags, trust)?;
        let mut files = Vec::new();
        for path in &named {
            files.extend(project.files_at(exec, path)?);
        }
        if named.len() > 1 {
            files = text::unique(files);
        }
        projects.push((project, files));
    }
    Ok(projects)
}

/// Reads every file, and returns the few that may have a finding, with their contents.
fn read_candidates(
    exec: &Executor,
    project: &mut Project,
    files: Vec<PathBuf>,
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let sources = parallel::map(&files, host::usable_cores(), |_, path| {
        let source =
            Limit::Source.read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if source.starts_with(b"\xff\xfe") || source.starts_with(b"\xfe\xff") {
            exec.report.warn(format!(
                "{} was not checked: it is UTF-16, which no HIP compiler reads",
                shown(path)
            ));
        }
        let is_candidate = Language::of(path) != Some(Language::Cpp)
            || prefilter::may_have_findings(&source, &project.range);
        anyhow::Ok(is_candidate.then_some(source))
    });
    let mut candidates = Vec::new();
    for (path, source) in files.into_iter().zip(sources) {
        match source? {
            Some(source) => candidates.push((path, source)),
            None => project.own.note_irrelevant(path),
        }
    }
    Ok(candidates)
}
