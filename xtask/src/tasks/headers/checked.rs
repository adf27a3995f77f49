//! One file with its findings, and fixing it.

use std::path::Path;

use anyhow::Result;

use super::lines::LineCounter;
use super::project::{Project, shown};
use super::rules::finding::{Finding, Fix};
use super::rules::fix;
use crate::base::annotation::Annotation;
use crate::base::format::count;
use crate::exec::Executor;

/// A file with findings.
pub struct Checked<'a> {
    project: &'a Project,
    pub path: &'a Path,
    /// From the current directory, where it is below that.
    pub shown: String,
    pub source: Vec<u8>,
    findings: Vec<Finding>,
}

impl Checked<'_> {
    fn fixable(&self, with_unsafe: bool) -> impl Iterator<Item = &Fix> {
        let fixes = self.findings.iter().filter_map(|finding| finding.fix.as_ref());
        fixes.filter(move |fix| fix.is_safe || with_unsafe)
    }

    /// `None` if there is nothing to fix.
    pub fn fixed(&self, with_unsafe: bool) -> Option<Vec<u8>> {
        let edits: Vec<_> = self.fixable(with_unsafe).flat_map(|fix| &fix.edits).collect();
        (!edits.is_empty()).then(|| fix::apply(&self.source, edits))
    }

    pub fn located(&self) -> impl Iterator<Item = Located<'_>> {
        let mut lines = LineCounter::new(&self.source);
        self.findings.iter().map(move |finding| Located {
            file: &self.shown,
            path: self.path,
            line: lines.line_at(finding.offset),
            finding,
        })
    }
}

pub fn check<'a>(
    exec: &Executor,
    project: &'a Project,
    path: &'a Path,
    source: Vec<u8>,
) -> Result<Option<Checked<'a>>> {
    let findings = project.findings_in(exec, path, &source)?;
    Ok((!findings.is_empty()).then(|| Checked {
        project,
        path,
        shown: shown(path),
        source,
        findings,
    }))
}

/// Returns what is still wrong with the file.
pub fn mend<'a>(
    exec: &Executor,
    file: Checked<'a>,
    with_unsafe: bool,
) -> Result<Option<Checked<'a>>> {
    let Some(fixed) = file.fixed(with_unsafe) else { return Ok(Some(file)) };
    exec.write_users_file(file.path, &fixed)?;
    if exec.is_dry_run() {
        return Ok(Some(file));
    }
    exec.report.note(format!(
        "fixed {} in {}",
        count(file.fixable(with_unsafe).count(), "finding"),
        file.shown
    ));
    check(exec, file.project, file.path, fixed)
}

pub struct Located<'a> {
    pub file: &'a str,
    pub path: &'a Path,
    pub line: usize,
    pub finding: &'a Finding,
}

impl Located<'_> {
    pub fn annotation(&self) -> Annotation {
        let Finding { level, message, cure, .. } = self.finding;
        Annotation {
            level: *level,
            file: self.file.to_owned(),
            line: self.line,
            message: format!("{message}; {cure}"),
        }
    }
}
