//! What starting jobs on this machine and on a cluster have in common.

use super::cell::{CellResult, Status};
use super::job::Job;
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::tasks::fbgemm::Index;

pub struct Dispatch<'a> {
    pub index: &'a Index,
    pub at_once: Option<usize>,
    pub fail_fast: bool,
}

/// Returns the result that an ended job left, or else stores and returns `fallback`.
pub fn result_or(exec: &Executor, job: &Job, fallback: CellResult) -> CellResult {
    let out = job.out();
    let result = match out.result(&job.cell) {
        Ok(Some(left)) if left.inputs == job.inputs => left,
        Ok(_) => {
            if let Err(error) = fallback.store(exec, &out.result_file(&job.cell)) {
                exec.report.lose(&error);
            }
            fallback
        }
        // The file may hold a pass, so it stays for the next run to read.
        Err(error) => job.result(Status::Failed).because(format!("{error:#}")),
    };
    exec.report.note(format!("{}: {}{}", job.cell.name(), result.word(), result.time()));
    result
}
