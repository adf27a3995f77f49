//! What the user sees: the findings or a diff, and the closing summary.

pub mod diff;
pub mod formats;

use anyhow::Result;

use crate::base::annotation::Level;
use crate::base::format::count;
use crate::base::text;
use crate::diagnose::removed_names::{HEADERS_REACH, LOGS_REACH};
use crate::exec::Executor;
use crate::tasks::headers::checked::Located;
use crate::tasks::headers::rules::finding::HeaderFinding;
use crate::tasks::headers::rules::suppressions::SUPPRESSION;

pub fn conclude(exec: &Executor, findings: &[Located], files: usize) -> Result<()> {
    let number = |is_counted: fn(&HeaderFinding) -> bool| {
        findings.iter().filter(|located| is_counted(located.finding)).count()
    };
    let errors = number(|finding| finding.level == Level::Error);
    let (safe, any) =
        (number(HeaderFinding::has_safe_fix), number(|finding| finding.fix.is_some()));
    let tally = format!(
        "{} and {} in {}",
        count(errors, "error"),
        count(findings.len() - errors, "warning"),
        count(files, "file")
    );
    exec.report.note(format!(
        "the table follows ROCm's headers up to {HEADERS_REACH}, and its release notes up to {LOGS_REACH}"
    ));
    let mut offers = Vec::new();
    if safe > 0 {
        offers.push(format!("--fix mends {safe} of them"));
    }
    if any > safe {
        offers.push(format!("--diff --unsafe-fixes shows likely changes for {}", any - safe));
    }
    if errors > 0 && safe == 0 {
        offers.push(format!("a comment with `{SUPPRESSION}` silences a line"));
    }
    if errors > 0 {
        fail!("{tally}"; "{}", text::join(offers, "; "));
    }
    exec.report.note(text::join(std::iter::once(tally).chain(offers), "; "));
    Ok(())
}
