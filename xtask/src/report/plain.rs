//! Events as lines of text: what the log holds, and what every renderer for people starts from.

use std::borrow::Cow;

use super::event::{ErrorReport, Event, FileAction, StepOutcome, Summary};
use super::redact;
use crate::base::format::{duration, table};
use crate::base::text::{printable, quote};

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const CYAN: &str = "1;36";

fn paint(colour: bool, code: &str, text: &str) -> String {
    let text = printable(text);
    if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
}

fn labelled(colour: bool, code: &str, label: &str, message: &str) -> String {
    format!("{} {}", paint(colour, code, label), printable(message))
}

/// Results go to stdout, progress to stderr. The plan is a dry run's result.
pub fn is_result(event: &Event) -> bool {
    matches!(
        event,
        Event::Result { .. }
            | Event::Document { .. }
            | Event::Command { dry_run: true, .. }
            | Event::Change { dry_run: true, .. }
    )
}

pub fn text<'a>(event: &Event<'a>, colour: bool) -> Cow<'a, [u8]> {
    match *event {
        Event::Output { text, .. } | Event::Document { text } => text.into(),
        _ => redact(describe(event, colour).as_bytes()).into_owned().into(),
    }
}

fn describe(event: &Event, colour: bool) -> String {
    let line = match *event {
        Event::Result { text, .. } => return printable(text),
        Event::StepStarted { name, .. } => paint(colour, BOLD, &format!("==> {name}")),
        Event::Command { line, dry_run: true, .. } => printable(line),
        Event::Command { line, .. } => paint(colour, DIM, &format!("$ {line}")),
        Event::Change { action: FileAction::Delete | FileAction::Discard, path, dry_run: true } => {
            printable(&format!("rm -rf {}", quote(path)))
        }
        Event::Change { action: FileAction::CreateDir, path, dry_run: true } => {
            printable(&format!("mkdir -p {}", quote(path)))
        }
        Event::Change { action, path, dry_run: true } => format!("# {} {path:?}", action.verb()),
        Event::Change { action: FileAction::Delete, path, .. } => {
            paint(colour, DIM, &format!("$ rm -rf {}", quote(path)))
        }
        Event::Note { message } => labelled(colour, CYAN, "note:", message),
        Event::Warning { message } => warning(message, colour),
        Event::Error(problem) => error(problem, colour),
        Event::Finished(summary) => return closing(summary, colour),
        Event::Output { .. }
        | Event::Document { .. }
        | Event::StepFinished { .. }
        | Event::Change { .. }
        | Event::Annotation(_) => return String::new(),
    };
    line + "\n"
}

fn warning(message: &str, colour: bool) -> String {
    labelled(colour, YELLOW, "warning:", message)
}

fn error(problem: &ErrorReport, colour: bool) -> String {
    let mut lines = vec![labelled(colour, RED, "error:", &problem.message)];
    lines.extend(problem.details.iter().map(|line| format!("  {}", printable(line))));
    lines.extend(problem.help.iter().map(|cure| labelled(colour, CYAN, "help:", cure)));
    lines.join("\n")
}

fn closing(summary: &Summary, colour: bool) -> String {
    let mut lines = Vec::new();
    let has_worked = !summary.steps.is_empty() || !summary.facts.is_empty();
    if has_worked && summary.dry_run {
        lines.push("dry run: nothing was changed".to_owned());
    } else if has_worked {
        lines.push(paint(colour, BOLD, "==> summary"));
        let steps = summary.steps.iter().map(|step| {
            let code = if step.outcome == StepOutcome::Passed { GREEN } else { RED };
            vec![
                paint(colour, code, step.outcome.word()),
                printable(&step.name),
                duration(step.seconds),
            ]
        });
        let facts = summary
            .facts
            .iter()
            .map(|fact| vec![printable(&fact.label) + ":", printable(&fact.value)]);
        let tables = table(&steps.collect::<Vec<_>>()) + &table(&facts.collect::<Vec<_>>());
        lines.extend(tables.lines().map(|line| format!("  {line}")));
        lines.extend(summary.warnings.iter().map(|message| warning(message, colour)));
        if summary.error.is_none() {
            let done = paint(colour, GREEN, "done");
            lines.push(format!("{done} in {}", duration(summary.seconds)));
        }
    }
    if let Some(problem) = &summary.error {
        lines.push(error(problem, colour));
        lines.extend(summary.log.iter().map(|log| format!(" log: {}", printable(log))));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
