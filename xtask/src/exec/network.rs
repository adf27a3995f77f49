//! Trying again after the failures that waiting can cure.

use std::time::Duration;

use anyhow::Result;

use crate::base::failure::{Failure, is_interruption};
use crate::base::variables::variable;
use crate::exec::Executor;

const TRIES: u32 = 4;

const TRANSIENT_ERRORS: &[&str] = &[
    "connection refused",
    "connection reset",
    "connection aborted",
    "connection broken",
    "connection closed",
    "connection failed",
    "connectionerror",
    "timed out",
    "timeout was reached",
    "name resolution",
    "could not resolve",
    "couldn't resolve",
    "could not connect",
    "couldn't connect",
    "failed to connect",
    "dns error",
    "error sending request",
    "network is unreachable",
    "incompleteread",
    "early eof",
    "remotedisconnected",
    "too many requests",
    "server error",
    "bad gateway",
    "service unavailable",
    "error responses",
    "download error",
    "returned error: 5",
];

/// Whether a tool's output tells of a transient network failure, and not of a wrong request.
pub fn is_transient(output: &str) -> bool {
    let output = output.to_lowercase();
    let is_untrusted =
        ["certificate verif", "certificate_verify", "ssl certificate", "peer certificate"]
            .iter()
            .any(|sign| output.contains(sign));
    !is_untrusted && TRANSIENT_ERRORS.iter().any(|sign| output.contains(sign))
}

/// Marks an error as worth another try.
#[derive(Debug)]
pub struct Unreachable;

impl std::fmt::Display for Unreachable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the network failed")
    }
}

impl std::error::Error for Unreachable {}

pub fn classify(failure: Failure, output: &str) -> anyhow::Error {
    let error = anyhow::Error::from(failure);
    if is_transient(output) { error.context(Unreachable) } else { error }
}

/// Repeats `attempt` with growing pauses for as long as it fails with `Unreachable`.
pub fn retrying<T>(exec: &Executor, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let first_pause = variable("XTASK_RETRY_SECONDS")
        .and_then(|text| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok());
    let mut pause = first_pause.unwrap_or(Duration::from_secs(2)).min(Duration::from_secs(3600));
    for tried in 1..TRIES {
        match attempt() {
            Err(error) if error.is::<Unreachable>() && !is_interruption(&error) => {
                exec.report.note(format!(
                    "the network failed on try {tried} of {TRIES}; trying again in {pause:?}"
                ));
                exec.sleep(pause)?;
                pause *= 2;
            }
            result => return result,
        }
    }
    attempt()
}

/// Runs a command that uses the network.
pub fn run(exec: &Executor, command: &mut std::process::Command) -> Result<()> {
    retrying(exec, || {
        let ended = exec.attempt(&mut *command, Default::default())?;
        if ended.succeeded() {
            Ok(())
        } else {
            Err(classify(ended.failure(), &ended.summary.tail()))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untrusted_server_is_permanent_but_a_package_of_certificates_is_no_sign_of_one() {
        assert!(is_transient("+ ca-certificates 2026\nDownload error (28) Timeout was reached"));
        assert!(!is_transient("error sending request: invalid peer certificate: UnknownIssuer"));
    }
}
