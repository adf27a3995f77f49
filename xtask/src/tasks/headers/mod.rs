//! `check headers`: includes that break on some ROCm of a range, found with no ROCm installed.

mod branches;
mod cmake_files;
mod condition;
mod config;
mod finding;
mod fix;
mod ignore;
mod output;
mod platform_macros;
mod project;
mod releases;
mod scanner;
mod sources;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::finding::{Edit, Finding, LineCounter};
use self::output::{Format, Located};
use self::project::{Language, Project, language_of, root_of};
use crate::base::annotation::Level;
use crate::base::failure::{Failure, Kind};
use crate::base::format::count;
use crate::base::{parallel, paths};
use crate::diagnose::header_moves::Series;
use crate::exec::Executor;
use crate::host;

const AFTER_HELP: &str = "\
A file called .rocm-headers at the top of a repository can set min-rocm, max-rocm and exclude.
A comment with `rocm-headers: ignore` in it silences its line.

Examples:
  cargo xtask check headers
  cargo xtask check headers --min-rocm 5.6 --max-rocm 6.4 --diff src
  cargo xtask check headers --format sarif > headers.sarif";

/// Find includes that break on some ROCm release of a range; needs no ROCm
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Files and directories
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite the includes, and report what is left
    #[arg(long)]
    fix: bool,
    /// Print what --fix would change, and change nothing
    #[arg(long, conflicts_with = "format")]
    diff: bool,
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

/// A file with findings.
struct Checked<'a> {
    project: &'a Project,
    path: &'a Path,
    /// From the current directory, where it is below that.
    shown: String,
    source: Vec<u8>,
    findings: Vec<Finding>,
}

impl Checked<'_> {
    fn edits(&self) -> Vec<&Edit> {
        self.findings.iter().filter_map(|finding| finding.fix.as_ref()).collect()
    }

    fn located(&self) -> impl Iterator<Item = Located<'_>> {
        let mut lines = LineCounter::new(&self.source);
        self.findings.iter().map(move |finding| Located {
            file: &self.shown,
            line: lines.line_at(finding.offset),
            finding,
        })
    }
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let projects = gather(options)?;
    let files: Vec<(&Project, &Path)> = projects
        .iter()
        .flat_map(|(project, files)| files.iter().map(move |file| (project, file.as_path())))
        .collect();
    // Every file is read before the first is written, so a refusal changes nothing.
    let checked = parallel::map(&files, host::usable_cores(), |_, &(project, path)| {
        check(
            exec,
            project,
            path,
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
        )
    });
    let mut checked =
        checked.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    checked.sort_by(|first, second| first.shown.cmp(&second.shown));

    if options.fix && !options.diff {
        let mended: Result<Vec<_>> =
            checked.into_iter().filter_map(|file| mend(exec, file).transpose()).collect();
        // Not a refusal: earlier files may have been written.
        checked = mended.map_err(|error| Failure::new(Kind::Failed, format!("{error:#}")))?;
    }
    let findings: Vec<Located> = checked.iter().flat_map(Checked::located).collect();
    if options.diff {
        let changed = checked.iter().filter(|file| !file.edits().is_empty());
        exec.report.document(
            changed
                .flat_map(|file| fix::diff(&file.shown, &file.source, &file.edits()))
                .collect::<Vec<u8>>(),
        );
        for left in findings.iter().filter(|located| located.finding.fix.is_none()) {
            exec.report.note(format!(
                "not in the diff: {}:{}: {}",
                left.file, left.line, left.finding.message
            ));
        }
    } else {
        output::show(exec, options.format, &findings, files.len());
    }
    conclude(exec, &findings, files.len())
}

/// The files to check, by the project that they belong to.
fn gather(options: &Options) -> Result<Vec<(Project, Vec<PathBuf>)>> {
    let mut by_root: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    let here = paths::absolute(".");
    for typed in &options.paths {
        let path = paths::absolute(typed);
        if !path.exists() {
            refuse!("{} does not exist", typed.display(); "give files or directories, or nothing for the current directory");
        }
        let dir = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        // With no repository, looking for the project's own headers must not walk all of home.
        let root = root_of(dir).unwrap_or(
            if path.starts_with(&here) && here.parent().is_some() && here != paths::home() {
                &here
            } else {
                dir
            },
        );
        by_root.entry(root.to_owned()).or_default().push(path);
    }
    let expand = |(root, paths): (PathBuf, Vec<PathBuf>)| {
        let project = Project::open(&root, options.min_rocm, options.max_rocm)?;
        let mut files = Vec::new();
        for path in paths.iter().filter(|path| !project.excludes(path)) {
            if path.is_dir() {
                files.extend(project.files_in(path)?);
            } else if path.is_file() && path.file_name().and_then(language_of).is_some() {
                files.push(path.clone());
            }
        }
        Ok((project, if paths.len() > 1 { crate::base::text::unique(files) } else { files }))
    };
    by_root.into_iter().map(expand).collect()
}

fn check<'a>(
    exec: &Executor,
    project: &'a Project,
    path: &'a Path,
    source: Vec<u8>,
) -> Result<Option<Checked<'a>>> {
    let shown = || path.strip_prefix(paths::absolute(".")).unwrap_or(path).display().to_string();
    if source.starts_with(b"\xff\xfe") || source.starts_with(b"\xfe\xff") {
        exec.report.warn(format!(
            "{} was not checked: it is UTF-16, which no HIP compiler reads",
            shown()
        ));
    }
    let findings = match path.file_name().and_then(language_of) {
        Some(Language::Cmake) => cmake_files::check(&source, &project.range),
        _ if !sources::may_have_findings(&source, &project.range) => Vec::new(),
        _ => sources::check(&source, &project.range, &|name| project.own(path, name)).map_err(|offset| {
            refusal!(
                "{}:{}: conditions are nested more than {} deep", shown(), LineCounter::new(&source).line_at(offset), condition::DEEPEST;
                "simplify them, or exclude the file in {}", config::FILE
            )
        })?,
    };
    Ok((!findings.is_empty()).then(|| Checked { project, path, shown: shown(), source, findings }))
}

/// Returns what is still wrong with the file.
fn mend<'a>(exec: &Executor, file: Checked<'a>) -> Result<Option<Checked<'a>>> {
    let edits = file.edits();
    if edits.is_empty() {
        return Ok(Some(file));
    }
    let fixed = fix::apply(&file.source, 0..file.source.len(), &edits);
    exec.write(file.path, &fixed)?;
    if exec.is_dry_run() {
        return Ok(Some(file));
    }
    exec.report.note(format!("fixed {} in {}", count(edits.len(), "include"), file.shown));
    check(exec, file.project, file.path, fixed)
}

fn conclude(exec: &Executor, findings: &[Located], files: usize) -> Result<()> {
    let errors = findings.iter().filter(|located| located.finding.level == Level::Error).count();
    let tally = format!(
        "{} and {} in {}",
        count(errors, "error"),
        count(findings.len() - errors, "warning"),
        count(files, "file")
    );
    match findings.iter().filter(|located| located.finding.fix.is_some()).count() {
        _ if errors == 0 => exec.report.note(tally),
        0 => fail!("{tally}"; "a comment with `{}` silences a line", finding::SILENCER),
        fixable => fail!("{tally}"; "--fix mends {fixable} of them"),
    }
    Ok(())
}
