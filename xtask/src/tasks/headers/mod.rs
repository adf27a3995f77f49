//! `check headers`: includes that break on some ROCm of a range, found with no ROCm installed.

mod branches;
mod checkout;
mod cmake_files;
mod condition;
mod config;
mod diff;
mod finding;
mod fix;
mod language;
mod listing;
mod output;
mod patterns;
mod platform_macros;
mod project;
mod quick_look;
mod releases;
mod scanner;
mod sources;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::branches::TooDeepAt;
use self::finding::{Edit, Finding, LineCounter};
use self::language::Language;
use self::output::{Format, Located};
use self::project::{Project, root_of};
use self::sources::SourceFile;
use crate::base::annotation::Level;
use crate::base::failure::{Failure, Kind, is_interruption};
use crate::base::format::count;
use crate::base::{parallel, paths, text};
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

    fn fixed(&self) -> Vec<u8> {
        fix::apply(&self.source, &self.edits())
    }

    fn located(&self) -> impl Iterator<Item = Located<'_>> {
        let mut lines = LineCounter::new(&self.source);
        self.findings.iter().map(move |finding| Located {
            file: &self.shown,
            path: self.path,
            line: lines.line_at(finding.offset),
            finding,
        })
    }
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let projects = gather(options, exec)?;
    let files: Vec<(&Project, &Path)> = projects
        .iter()
        .flat_map(|(project, files)| files.iter().map(move |file| (project, file.as_path())))
        .collect();
    // Every file is read before the first is written, so a refusal changes nothing.
    let checked = parallel::map(&files, host::usable_cores(), |_, &(project, path)| {
        let source =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        check(exec, project, path, source)
    });
    let mut checked =
        checked.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    checked.sort_by(|first, second| first.shown.cmp(&second.shown));

    if options.fix && !options.diff {
        let mended: Result<Vec<_>> =
            checked.into_iter().filter_map(|file| mend(exec, file).transpose()).collect();
        // Not a refusal: earlier files may have been written.
        checked = mended.map_err(|error| {
            if is_interruption(&error) {
                error
            } else {
                Failure::new(Kind::Failed, format!("{error:#}")).into()
            }
        })?;
    }
    let findings: Vec<Located> = checked.iter().flat_map(Checked::located).collect();
    if options.diff {
        show_diff(exec, &checked, &findings);
    } else {
        output::show(exec, options.format, &findings, files.len());
    }
    conclude(exec, &findings, files.len())
}

fn show_diff(exec: &Executor, checked: &[Checked], findings: &[Located]) {
    let here = paths::absolute(".");
    let mut patch = Vec::new();
    let mut patched = BTreeSet::new();
    for file in checked.iter().filter(|file| !file.edits().is_empty()) {
        // Neither git nor patch goes through a link, or out of the directory that it runs in.
        let real = paths::resolve(file.path);
        let top = if real.starts_with(&here) { here.clone() } else { top_for(&real) };
        if top != here {
            exec.report
                .warn(format!("apply the diff of the files under {0} in {0}", top.display()));
        }
        if patched.insert(real.clone()) {
            let name = real.strip_prefix(&top).unwrap_or(&real);
            patch.extend(diff::unified(name, &file.source, &file.fixed()));
        }
    }
    exec.report.document(patch);
    for Located { file, line, finding, .. } in findings {
        if finding.fix.is_none() {
            exec.report.note(format!("not in the diff: {file}:{line}: {}", finding.message));
        }
    }
}

/// The directory that a diff names a file from, when that is not below the current one.
fn top_for(file: &Path) -> PathBuf {
    let dir = file.parent().unwrap_or(file);
    root_of(dir).unwrap_or(dir).to_owned()
}

/// The files to check, by the project that they belong to.
fn gather(options: &Options, exec: &Executor) -> Result<Vec<(Project, Vec<PathBuf>)>> {
    let mut by_root: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    let here = paths::absolute(".");
    // With no repository, looking for the project's own headers must not walk all of home.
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
        let root = root_of(dir).unwrap_or(fallback);
        by_root.entry(root.to_owned()).or_default().push(path);
    }

    let mut projects = Vec::new();
    for (root, named) in by_root {
        let project = Project::open(&root, options.min_rocm, options.max_rocm)?;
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
    let findings = if Language::of(path) == Some(Language::Cmake) {
        cmake_files::check(&source, &project.range)
    } else if quick_look::may_have_findings(&source, &project.range) {
        let file = SourceFile::read(&source, &project.range).map_err(|TooDeepAt(offset)| {
            let line = LineCounter::new(&source).line_at(offset);
            refusal!(
                "{}:{line}: conditions are nested more than {} deep", shown(), condition::DEEPEST;
                "simplify them, or exclude the file in {}", config::FILE
            )
        })?;
        file.check(&|name| project.own_header(exec, path, name))?
    } else {
        Vec::new()
    };
    Ok((!findings.is_empty()).then(|| Checked { project, path, shown: shown(), source, findings }))
}

/// Returns what is still wrong with the file.
fn mend<'a>(exec: &Executor, file: Checked<'a>) -> Result<Option<Checked<'a>>> {
    let edits = file.edits();
    if edits.is_empty() {
        return Ok(Some(file));
    }
    let fixed = file.fixed();
    exec.write_users_file(file.path, &fixed)?;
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
    if errors == 0 {
        exec.report.note(tally);
        return Ok(());
    }
    match findings.iter().filter(|located| located.finding.fix.is_some()).count() {
        0 => fail!("{tally}"; "a comment with `{}` silences a line", finding::SILENCER),
        fixable => fail!("{tally}"; "--fix mends {fixable} of them"),
    }
}
