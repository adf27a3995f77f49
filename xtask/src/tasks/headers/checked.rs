//! One file with its findings, and fixing it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lines::LineCounter;
use super::project::{Project, shown};
use super::rules::finding::{Fix, HeaderFinding};
use super::rules::fix;
use crate::base::annotation::Annotation;
use crate::base::format::count;
use crate::exec::Executor;

pub struct CheckedFile<'a> {
    project: &'a Project,
    pub path: PathBuf,
    /// This is the path as messages give it.
    pub shown: String,
    pub source: Vec<u8>,
    findings: Vec<HeaderFinding>,
}

impl CheckedFile<'_> {
    fn fixable(&self, with_unsafe: bool) -> impl Iterator<Item = &Fix> {
        self.findings.iter().filter_map(move |finding| finding.fix_to_make(with_unsafe))
    }

    /// Returns the new contents, if there is anything to fix.
    pub fn fixed(&self, with_unsafe: bool) -> Option<Vec<u8>> {
        self.fixable(with_unsafe).next()?;
        Some(fix::apply(&self.source, self.fixable(with_unsafe)))
    }

    pub fn located(&self) -> impl Iterator<Item = Located<'_>> {
        let mut lines = LineCounter::new(&self.source);
        self.findings.iter().map(move |finding| Located {
            file: &self.shown,
            path: &self.path,
            line: lines.line_at(finding.offset),
            finding,
        })
    }
}

pub fn check<'a>(
    exec: &Executor,
    project: &'a Project,
    path: &Path,
    source: Vec<u8>,
) -> Result<Option<CheckedFile<'a>>> {
    let findings = project.findings_in(exec, path, &source)?;
    if findings.is_empty() {
        return Ok(None);
    }
    Ok(Some(CheckedFile { project, path: path.into(), shown: shown(path), source, findings }))
}

/// Writes the fixes, and returns what is still wrong with the file.
pub fn fix_file<'a>(
    exec: &Executor,
    file: CheckedFile<'a>,
    with_unsafe: bool,
) -> Result<Option<CheckedFile<'a>>> {
    let Some(fixed) = file.fixed(with_unsafe) else { return Ok(Some(file)) };
    exec.write_users_file(&file.path, &fixed)?;
    if exec.is_dry_run() {
        return Ok(Some(file));
    }
    let findings = count(file.fixable(with_unsafe).count(), "finding");
    exec.report.note(format!("fixed {findings} in {}", file.shown));
    check(exec, file.project, &file.path, fixed)
}

pub struct Located<'a> {
    pub file: &'a str,
    pub path: &'a Path,
    pub line: usize,
    pub finding: &'a HeaderFinding,
}

impl Located<'_> {
    pub fn annotation(&self) -> Annotation {
        let HeaderFinding { level, message, cure, .. } = self.finding;
        let message = format!("{message}; {cure}");
        Annotation { level: *level, file: self.file.to_owned(), line: self.line, message }
    }
}
