//! GitHub Actions: a group for each step, annotations, and a job summary.

use std::io::Write;
use std::path::Path;

use super::ci::{CiLog, inert};
use super::event::Summary;
use super::{ErrorReport, Event, Renderer, stream};
use crate::base::annotation::{Annotation, Level};
use crate::base::format::duration;
use crate::base::paths;
use crate::base::text::join;
use crate::base::variables::variable;
use crate::report::markup::{escape_markdown, markdown_table};

/// GitHub shows ten error annotations of a step.
pub const ERRORS_BEFORE_VERDICT: usize = 9;

#[derive(Default)]
pub struct Github {
    log: CiLog,
    errors_shown: usize,
}

impl Renderer for Github {
    fn render(&mut self, event: &Event) {
        match *event {
            Event::StepStarted { name, .. } => {
                self.log.command(&format!("::group::{}", data(name)))
            }
            Event::StepFinished { .. } => self.log.command("::endgroup::"),
            Event::Warning { message } => {
                self.log.command(&format!("::warning::{}", data(message)))
            }
            // The log has these too, and the last place is kept for the verdict.
            Event::Error(_) if self.errors_shown == ERRORS_BEFORE_VERDICT => self.log.show(event),
            Event::Error(problem) => self.error(problem),
            Event::Annotation(annotation) => self.annotate(annotation),
            // A diff must arrive unchanged; `patch` and `git apply` pass over the two extra lines.
            Event::Document { text } if text.starts_with(b"--- ") => {
                let token = crate::base::fingerprint::fingerprint([text]);
                let (stop, resume) =
                    (format!("::stop-commands::{token}\n"), format!("::{token}::\n"));
                let fenced = [stop.as_bytes(), text, resume.as_bytes()].concat();
                self.log.show(&Event::Document { text: &fenced });
            }
            Event::Finished(summary) => {
                self.log.show(event);
                summary.error.iter().for_each(|problem| self.error(problem));
                if let Err(error) = append_job_summary(summary) {
                    stream::lose(format!("cannot write the job summary: {error}"));
                }
            }
            _ => self.log.show(event),
        }
    }
}

impl Github {
    fn annotate(&mut self, annotation: &Annotation) {
        if annotation.level == Level::Error {
            if self.errors_shown == ERRORS_BEFORE_VERDICT {
                return;
            }
            self.errors_shown += 1;
        }
        self.log.command(&workflow_command(annotation));
    }

    fn error(&mut self, problem: &ErrorReport) {
        self.errors_shown += 1;
        self.log.command(&format!("::error::{}", data(&problem.lines().join("\n"))));
    }
}

fn data(text: &str) -> String {
    inert(text).replace('%', "%25").replace('\n', "%0A")
}

pub fn workflow_command(Annotation { level, file, line, message }: &Annotation) -> String {
    // GitHub places an annotation only if its path starts at the top of the repository.
    let workspace =
        variable("GITHUB_WORKSPACE").map_or_else(|| paths::absolute("."), paths::absolute);
    let file = paths::absolute(file);
    let inside = |top: &Path| Some(file.strip_prefix(top).ok()?.to_owned());
    let file =
        inside(&workspace).or_else(|| inside(&paths::resolve(&workspace))).unwrap_or(file.clone());
    let file = data(&file.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
    format!("::{} file={file},line={line}::{}", level.word(), data(message))
}

#[allow(clippy::disallowed_methods)]
fn append_job_summary(summary: &Summary) -> std::io::Result<()> {
    let has_news =
        !summary.steps.is_empty() || summary.error.is_some() || !summary.markdown.is_empty();
    if !has_news || summary.dry_run {
        return Ok(());
    }
    let Some(file) = variable("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let word = if summary.exit_code == 0 { "passed" } else { "failed" };
    let heading = format!("### xtask {word} in {}", duration(summary.seconds));
    let mut parts = vec![heading, summary.markdown.clone()];
    if !summary.steps.is_empty() {
        let mut rows = vec![["Step", "Result", "Time"].map(str::to_owned).to_vec()];
        rows.extend(summary.steps.iter().map(|step| {
            vec![step.name.clone(), step.outcome.word().to_owned(), duration(step.seconds)]
        }));
        parts.push(markdown_table(&rows));
    }
    let facts = summary.facts.iter().map(|fact| format!("{}: {}", fact.label, fact.value));
    let warnings = summary.warnings.iter().map(|warning| format!("warning: {warning}"));
    let errors = summary.error.iter().flat_map(ErrorReport::lines);
    let lines = facts.chain(warnings).chain(errors);
    parts.push(join(lines.map(|line| format!("- {}", escape_markdown(line.trim()))), "\n"));
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(file)?
        .write_all(format!("{}\n\n", parts.join("\n\n")).as_bytes())
}
