//! `--explain`: why steps were not reused, with a line for each cause and not for each step.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::format::count;
use crate::base::paths;
use crate::base::text::join;
use crate::cmake::Originals;
use crate::reuse::launcher::Cause;
use crate::reuse::launcher::journal::{ActionJournal, JournalLine, Reuse};

const NAMES_SHOWN: usize = 4;

/// The causes that affect just the same steps share a line. Those that affect the most come first.
pub fn lines(journal: &ActionJournal, source: &Path, originals: &Originals) -> Vec<String> {
    let name_of = |file: &Path| {
        let file = paths::absolute(file);
        let real = originals.of_file(&file);
        real.strip_prefix(source).unwrap_or(real).display().to_string()
    };
    let mut steps_by_cause = BTreeMap::<String, BTreeSet<usize>>::new();
    for (at, line) in journal.lines.iter().enumerate() {
        let describe = |cause: &Cause| match cause {
            Cause::File(file, how) => format!("{} {how}", name_of(file)),
            Cause::Other(words) => words.clone(),
        };
        let causes = match &line.reuse {
            Reuse::Reused | Reuse::Uncounted => Vec::new(),
            Reuse::NotUnderstood(reason) => vec![format!("it is never reused, because {reason}")],
            Reuse::Made if line.causes.is_empty() => vec!["it failed".to_owned()],
            Reuse::Made => line.causes.iter().map(describe).collect(),
        };
        causes
            .into_iter()
            .for_each(|cause| _ = steps_by_cause.entry(cause).or_default().insert(at));
    }
    let mut groups = BTreeMap::<BTreeSet<usize>, Vec<String>>::new();
    steps_by_cause
        .into_iter()
        .for_each(|(cause, steps)| groups.entry(steps).or_default().push(cause));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by(|one, other| (other.0.len(), &one.1).cmp(&(one.0.len(), &other.1)));

    let step_name = |line: &JournalLine| match &line.source {
        Some(file) => paths::name_of(originals.of_file(file)),
        None => crate::reuse::summary::label(line.phase).to_owned(),
    };
    let describe = |(steps, causes): (BTreeSet<usize>, Vec<String>)| {
        let names = BTreeSet::from_iter(steps.iter().map(|at| step_name(&journal.lines[*at])));
        format!(
            "{}, for {}: {}",
            a_few(causes),
            count(steps.len(), "step"),
            a_few(Vec::from_iter(names))
        )
    };
    groups.into_iter().map(describe).collect()
}

fn a_few(names: Vec<String>) -> String {
    let more = names.len().saturating_sub(NAMES_SHOWN);
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    join(names.into_iter().take(NAMES_SHOWN), ", ") + &rest
}
