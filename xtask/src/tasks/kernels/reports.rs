//! A list or a comparison as text, Markdown and JSON.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::comparison::{Pair, Verdict};
use super::inventory::{Figures, HEADINGS, Inventory, Kind};
use crate::base::format::{count, table};
use crate::base::text::join;
use crate::report::markup::{escape_markdown, markdown_table};

const DIFF_FORMAT: u64 = 1;
/// A terminal and a job summary get the worst of the changes, and `--out` has them all.
const CHANGES_SHOWN: usize = 100;
/// GitHub drops a job summary of more than 1 MiB.
const LONGEST_NAME_IN_MARKDOWN: usize = 500;

fn cells(figures: &Figures) -> impl Iterator<Item = String> {
    HEADINGS.into_iter().zip(figures.values()).map(|(heading, value)| match value {
        Some(bytes) if heading == "scratch" && figures.dynamic_stack => format!("{bytes}+"),
        Some(value) => value.to_string(),
        None => "-".to_owned(),
    })
}

/// The name goes after the table's last column, since padding to the longest name would take gigabytes.
fn with_names(rows: &[Vec<String>], names: &[&str]) -> String {
    let marked = Vec::from_iter(rows.iter().map(|row| [&row[..], &["|".to_owned()]].concat()));
    let laid_out = table(&marked);
    let lines = laid_out
        .lines()
        .zip(names)
        .map(|(line, name)| format!("{}{name}\n", line.trim_end_matches('|')));
    lines.collect()
}

pub fn listing(inventory: &Inventory) -> String {
    let all = inventory
        .codes()
        .map(|(kernel, code)| (kernel.name.as_str(), code.gpu.as_str(), code.figures));
    let mut rows = vec![Vec::from_iter(["GPU"].into_iter().chain(HEADINGS).map(str::to_owned))];
    let mut names = vec!["name"];
    for (name, gpu, figures) in all.collect::<BTreeSet<_>>() {
        rows.push(
            [gpu.replace(char::is_control, " ")].into_iter().chain(cells(&figures)).collect(),
        );
        names.push(name);
    }
    let of_kind = |kind| inventory.codes().filter(|(kernel, _)| kernel.kind == kind).count();
    let gpus = inventory.codes().map(|(_, code)| &code.gpu).collect::<BTreeSet<_>>().len();
    let spilling = inventory.codes().filter(|(_, code)| code.figures.spills()).count();
    let (kernels, functions) =
        (count(of_kind(Kind::Kernel), "kernel"), count(of_kind(Kind::Function), "function"));
    format!(
        "{}{kernels} and {functions} over {}; {spilling} with spills\n",
        with_names(&rows, &names),
        count(gpus, "GPU")
    )
}

pub struct Diff<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub pairs: Vec<Pair<'a>>,
    pub unused_exceptions: Vec<String>,
}

/// Each figure that differs, as in `scratch 0 -> 64`.
fn changes(pair: &Pair) -> String {
    let (before, after) = (pair.before.unwrap_or_default(), pair.after.unwrap_or_default());
    let all = HEADINGS.into_iter().zip(cells(&before).zip(cells(&after)));
    let differing = all.filter(|(_, (from, to))| from != to && from != "-" && to != "-");
    join(differing.map(|(heading, (from, to))| format!("{heading} {from} -> {to}")), ", ")
}

impl Diff<'_> {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.pairs.iter().filter(|pair| pair.verdict == verdict).count()
    }

    pub fn tally(&self) -> String {
        use Verdict::*;
        let new_spills = self
            .pairs
            .iter()
            .filter(|it| it.verdict == New && it.after.is_some_and(|it| it.spills()))
            .count();
        let each = [Worse, Allowed, Better, Changed, Same, New, Gone].map(|verdict| {
            match self.count(verdict) {
                0 if verdict != Worse => String::new(),
                number if verdict == New && new_spills > 0 => {
                    format!("{number} new ({new_spills} with spills)")
                }
                number => format!("{number} {}", verdict.word()),
            }
        });
        join(each.iter().filter(|words| !words.is_empty()), ", ")
    }

    /// The changes that are shown, and a sentence on the rest.
    fn shown(&self) -> (&[Pair<'_>], String) {
        let all = self.pairs.partition_point(|pair| pair.verdict < Verdict::New);
        let rest = all.saturating_sub(CHANGES_SHOWN);
        let more = if rest > 0 {
            format!("{rest} more changed; --out has them all\n")
        } else {
            String::new()
        };
        (&self.pairs[..all - rest], more)
    }

    pub fn text(&self) -> String {
        let (shown, more) = self.shown();
        let each = shown.iter().map(|pair| {
            format!(
                "{:<7}  {}  {}\n         {}\n",
                pair.verdict.word(),
                pair.gpu,
                pair.name,
                changes(pair)
            )
        });
        format!("{}{more}{}\n", each.collect::<String>(), self.tally())
    }

    pub fn markdown(&self) -> String {
        let (shown, more) = self.shown();
        let mut rows = vec![["Verdict", "GPU", "Kernel", "Change"].map(str::to_owned).to_vec()];
        for pair in shown {
            let name = pair.name.chars().take(LONGEST_NAME_IN_MARKDOWN).collect();
            rows.push(vec![pair.verdict.word(), pair.gpu.to_owned(), name, changes(pair)]);
        }
        let (old, new) = (escape_markdown(self.old), escape_markdown(self.new));
        let changed = if shown.is_empty() { String::new() } else { markdown_table(&rows) };
        let unused = self
            .unused_exceptions
            .iter()
            .map(|it| format!("\nThis exception matches nothing: {}\n", escape_markdown(it)));
        format!(
            "### Kernels of {new} against {old}\n\n**{}**\n\n{changed}\n{more}{}",
            self.tally(),
            unused.collect::<String>()
        )
    }

    pub fn counts(&self) -> Value {
        use Verdict::*;
        Value::from_iter(
            [Worse, Allowed, Better, Changed, Same, New, Gone]
                .map(|verdict| (verdict.word(), self.count(verdict))),
        )
    }

    pub fn json(&self) -> Result<String> {
        let differences =
            &self.pairs[..self.pairs.partition_point(|pair| pair.verdict < Verdict::Same)];
        let whole = json!({
            "format": DIFF_FORMAT,
            "old": self.old,
            "new": self.new,
            "counts": self.counts(),
            "unused_exceptions": self.unused_exceptions,
            "differences": differences,
        });
        Ok(serde_json::to_string(&whole)? + "\n")
    }
}
