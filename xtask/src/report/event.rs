//! What a run can tell. Serialised as they are, these are the JSON reporter's stable format.

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::base::annotation::Annotation;
use crate::base::failure::Failure;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    StepStarted {
        name: &'a str,
        halts: bool,
    },
    StepFinished {
        name: &'a str,
        outcome: StepOutcome,
        seconds: f64,
    },
    Command {
        line: &'a str,
        argv: &'a [String],
        dry_run: bool,
        #[serde(skip)]
        shown: Shown,
    },
    Change {
        action: FileAction,
        path: &'a str,
        dry_run: bool,
    },
    /// A child's output, which has already been through a `Redactor`.
    Output {
        #[serde(serialize_with = "lossy")]
        text: &'a [u8],
        #[serde(skip)]
        shown: Shown,
    },
    Note {
        message: &'a str,
    },
    Warning {
        message: &'a str,
    },
    Error(&'a ErrorReport),
    Annotation(&'a Annotation),
    /// What the command was asked for, as text for people and as data.
    Result {
        text: &'a str,
        data: &'a Value,
    },
    /// A result for another program, which must arrive byte for byte.
    Document {
        #[serde(serialize_with = "lossy")]
        text: &'a [u8],
    },
    Finished(&'a Summary),
}

/// How much of a command and its output a person at a terminal sees. The log and CI get all of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shown {
    #[default]
    All,
    /// The warnings and errors of a build.
    Diagnostics,
    Nothing,
}

fn lossy<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Passed,
    Failed,
    /// The step could not do its work at all, as when a program is missing.
    Broken,
    Interrupted,
}

impl StepOutcome {
    pub fn word(self) -> &'static str {
        match self {
            StepOutcome::Passed => "ok",
            StepOutcome::Failed | StepOutcome::Broken => "FAILED",
            StepOutcome::Interrupted => "stopped",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Create,
    CreateDir,
    Write,
    Delete,
    /// Deletion of the tool's own scratch files.
    Discard,
}

impl FileAction {
    pub fn verb(self) -> &'static str {
        match self {
            FileAction::Create | FileAction::CreateDir => "create",
            FileAction::Write => "write",
            FileAction::Delete | FileAction::Discard => "delete",
        }
    }
}

#[derive(Serialize)]
pub struct ErrorReport {
    pub message: String,
    pub details: Vec<String>,
    pub help: Vec<String>,
}

impl ErrorReport {
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.message.clone()];
        lines.extend(self.details.iter().cloned());
        lines.extend(self.help.iter().map(|cure| format!("help: {cure}")));
        lines
    }
}

impl From<&anyhow::Error> for ErrorReport {
    fn from(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        let (details, help) = match error.downcast_ref::<Failure>() {
            Some(failure) => (failure.details.clone(), failure.help.clone()),
            None => (
                Vec::new(),
                crate::diagnose::for_line(&message, &Default::default()).into_iter().collect(),
            ),
        };
        let help = help.iter().map(|cure| crate::base::invocation::as_called(cure)).collect();
        ErrorReport { message, details, help }
    }
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub exit_code: u8,
    pub dry_run: bool,
    pub seconds: f64,
    pub steps: Vec<StepTime>,
    pub facts: Vec<Fact>,
    pub warnings: Vec<String>,
    pub error: Option<ErrorReport>,
    pub log: Option<String>,
    #[serde(skip)]
    pub markdown: String,
}

#[derive(Serialize)]
pub struct StepTime {
    pub name: String,
    pub outcome: StepOutcome,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Fact {
    pub label: String,
    pub value: String,
}
