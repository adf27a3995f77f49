//! Putting a question to a Python: it calls one function of a script, and answers in JSON.

use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::base::failure::{Failure, FailureKind};
use crate::base::text::without_colour;
use crate::exec::Executor;

const ANSWERER: &str = include_str!("answer.py");
const ANSWER_MARK: &str = "xtask-answer:";
const ERROR_LINES_KEPT: usize = 6;

pub const HELPER: PythonScript = PythonScript(include_str!("helper.py"));

/// Holds the source of a Python module whose functions take strings.
#[derive(Clone, Copy)]
pub struct PythonScript(pub &'static str);

/// What came of a call that Python was able to start.
pub enum Reply<T> {
    Returned(T),
    /// The function raised an exception or crashed Python, so the thing that it examined is broken.
    Raised(Failure),
}

impl<T> Reply<T> {
    pub fn or_fail(self, explain: impl FnOnce(Failure) -> anyhow::Error) -> Result<T> {
        match self {
            Reply::Returned(value) => Ok(value),
            Reply::Raised(failure) => Err(explain(failure)),
        }
    }
}

/// `answer.py` prints this as JSON.
#[derive(Deserialize)]
enum PrintedReply<T> {
    Returned(T),
    Raised(String),
}

impl PythonScript {
    /// `question` is a function's name, followed by its arguments.
    pub fn ask<T: DeserializeOwned>(
        self,
        exec: &Executor,
        mut python: Command,
        question: &[&str],
    ) -> Result<Reply<T>> {
        // -I keeps the current directory and PYTHONPATH from shadowing what is installed.
        let answer =
            exec.probe(python.args(["-I", "-B", "-c", ANSWERER, self.0]).args(question))?;
        let said = answer.stdout.lines().rev().find_map(|line| line.strip_prefix(ANSWER_MARK));
        let problem = match said.map(serde_json::from_str).transpose()? {
            Some(PrintedReply::Returned(value)) if answer.status.success() => {
                return Ok(Reply::Returned(value));
            }
            Some(PrintedReply::Raised(problem)) => problem,
            _ => format!("{} crashed ({})", python.get_program().display(), answer.status),
        };
        let lines: Vec<&str> =
            answer.stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        let last_lines = &lines[lines.len().saturating_sub(ERROR_LINES_KEPT)..];
        let details = last_lines.iter().map(|line| without_colour(line));
        Ok(Reply::Raised(Failure::new(FailureKind::Failed, problem).details(details)))
    }
}
