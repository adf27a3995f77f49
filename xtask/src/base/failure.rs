//! The typed error under `anyhow`: what went wrong, the cure, and the exit code.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A test failed or a check found something.
    Failed,
    /// Nothing was changed.
    Refused,
    /// A tool failed with this status.
    Tool(u8),
    /// This process received the signal.
    Interrupted(i32),
}

impl FailureKind {
    pub fn exit_code(self) -> u8 {
        match self {
            FailureKind::Failed => 1,
            FailureKind::Refused => 2,
            FailureKind::Tool(code) => code,
            FailureKind::Interrupted(signal) => 128 + signal as u8,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The failing tool's own words.
    pub details: Vec<String>,
    pub help: Vec<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Failure { kind, message: message.into(), details: Vec::new(), help: Vec::new() }
    }

    pub fn help(mut self, cure: impl Into<String>) -> Self {
        self.help.push(cure.into());
        self
    }

    pub fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(lines);
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub fn kind_of(error: &anyhow::Error) -> Option<FailureKind> {
    error.downcast_ref::<Failure>().map(|failure| failure.kind)
}

/// A loop that keeps going after a failure must still stop for an interruption.
pub fn is_interruption(error: &anyhow::Error) -> bool {
    matches!(kind_of(error), Some(FailureKind::Interrupted(_)))
}

/// Exit code 2 promises that nothing was changed, which later in a run is no longer so.
pub fn no_longer_a_refusal(mut error: anyhow::Error) -> anyhow::Error {
    if let Some(failure) =
        error.downcast_mut::<Failure>().filter(|failure| failure.kind == FailureKind::Refused)
    {
        failure.kind = FailureKind::Failed;
    }
    error
}

/// An error with exit code 2. Both arguments are format strings: the cause, then the cure.
macro_rules! refusal {
    ($($cause:expr),+; $($cure:expr),+ $(,)?) => {
        anyhow::Error::from(
            $crate::base::failure::Failure::new($crate::base::failure::FailureKind::Refused, format!($($cause),+))
                .help(format!($($cure),+)),
        )
    };
}

/// Returns a `refusal!`.
macro_rules! refuse {
    ($($words:tt)+) => { return Err(refusal!($($words)+)) };
}

/// Returns an error with exit code 1: the cause, then the cure if one is known.
macro_rules! fail {
    ($($cause:expr),+ $(; $($cure:expr),+)? $(,)?) => {
        return Err($crate::base::failure::Failure::new($crate::base::failure::FailureKind::Failed, format!($($cause),+))
            $(.help(format!($($cure),+)))?
            .into())
    };
}
