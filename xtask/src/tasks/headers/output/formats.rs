//! Findings as text, GitHub annotations, JSON and SARIF.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::base::annotation::{Annotation, Level};
use crate::base::paths;
use crate::diagnose::removed_names::{HEADERS_REACH, LOGS_REACH};
use crate::exec::Executor;
use crate::report::{ERRORS_BEFORE_VERDICT, Event, inert_json, workflow_command};
use crate::tasks::headers::checked::Located;
use crate::tasks::headers::rules::finding::HeaderRule;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Github,
    Json,
    Sarif,
}

pub fn show(exec: &Executor, format: Format, findings: &[Located], files: usize) {
    let annotations = || findings.iter().map(Located::annotation);
    let document = |value: Value| exec.report.document(inert_json(&format!("{value:#}\n")));
    match format {
        Format::Text => {
            let line = |Annotation { level, file, line, message }| {
                // A line feed in a name must not pass for the start of another finding.
                format!("{file}:{line}: {}: {message}", level.word()).replace('\n', "\\n") + "\n"
            };
            exec.report
                .result(&annotations().map(line).collect::<String>(), &as_json(findings, files));
            annotations().for_each(|annotation| exec.report.emit(&Event::Annotation(&annotation)));
        }
        Format::Github => {
            let commands: String = annotations().map(|it| workflow_command(&it) + "\n").collect();
            let errors = annotations().filter(|it| it.level == Level::Error).count();
            let verdict = (errors > ERRORS_BEFORE_VERDICT)
                .then(|| format!("::error::check headers found {errors} errors\n"));
            exec.report.document(verdict.unwrap_or_default() + &commands);
        }
        Format::Json => document(as_json(findings, files)),
        Format::Sarif => document(as_sarif(findings)),
    }
}

fn as_json(findings: &[Located], files: usize) -> Value {
    let entry = |Located { file, line, finding, .. }: &Located| {
        json!({
            "file": file,
            "line": line,
            "rule": finding.rule.id(),
            "level": finding.level,
            "message": finding.message,
            "cure": finding.cure,
            "releases": finding.releases,
            "fixable": finding.has_safe_fix(),
            "has_unsafe_fix": finding.fix.is_some() && !finding.has_safe_fix(),
        })
    };
    json!({
        "version": 1,
        "files": files,
        "table_reaches": {"headers": HEADERS_REACH.to_string(), "change_logs": LOGS_REACH.to_string()},
        "findings": findings.iter().map(entry).collect::<Vec<_>>(),
    })
}

fn as_sarif(findings: &[Located]) -> Value {
    let rules = HeaderRule::ALL
        .map(|rule| json!({"id": rule.id(), "shortDescription": {"text": rule.summary()}}));
    let here = paths::absolute(".");
    // Code scanning takes a relative path from the top of the repository.
    let top = paths::top_of_checkout(&here).unwrap_or(&here);
    let result = |located: &Located| {
        let place = json!({
            "artifactLocation": {"uri": uri(located.path.strip_prefix(top).unwrap_or(located.path))},
            "region": {"startLine": located.line},
        });
        // Square brackets and braces are SARIF's own markup.
        let text = [("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")]
            .iter()
            .fold(located.annotation().message, |text, (sign, escaped)| {
                text.replace(sign, escaped)
            });
        json!({
            "ruleId": located.finding.rule.id(),
            "level": located.finding.level,
            "message": {"text": text},
            "locations": [{"physicalLocation": place}],
        })
    };
    let driver =
        json!({"name": "rocm-xtask", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": findings.iter().map(result).collect::<Vec<_>>()}],
    })
}

fn uri(file: &Path) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    let scheme = if file.is_absolute() { "file://" } else { "" };
    scheme.to_owned() + &file.as_os_str().as_bytes().iter().copied().map(encode).collect::<String>()
}
