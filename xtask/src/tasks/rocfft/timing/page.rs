//! The results as one HTML page.

use super::comparison::{Comparison, Finding};
use super::plot;
use super::results::{Results, change, details, tally, title};
use super::verdict::Verdict;
use crate::base::format::count;
use crate::report::markup::escape;

const STYLE: &str = "<style>
svg text { fill: currentColor; font-size: 13px; }
svg .grid { stroke: #8884; }
.slower { color: #e5484d; } .faster { color: #2da44e; } .undecided { color: #c69500; } .same { color: #888; }
circle { fill: currentColor; } circle.same { opacity: .45; }
td:nth-child(-n+2) { white-space: nowrap; }
td svg { display: block; }
code { font-size: .85em; }
</style>\n";

pub fn render(results: &Results) -> String {
    let mut body = STYLE.to_owned();
    body.extend(results.headlines().map(|line| format!("<p><b>{}</b></p>\n", escape(&line))));
    body += &format!("<p>{}</p>\n", escape(&results.circumstances()));
    body.extend(results.comparisons.iter().map(section));
    crate::report::page::render("The speed of rocFFT", &body)
}

fn section(comparison: &Comparison) -> String {
    let commits = format!("{} against {}", comparison.new.commit, comparison.base.commit);
    let mut html = format!(
        "<h2>{}<small>{}</small></h2>\n<p>{}</p>\n{}",
        escape(&title(comparison)),
        escape(&commits),
        escape(&tally(comparison)),
        plot::change_against_size(comparison)
    );
    let notable = comparison.notable();
    if !notable.is_empty() {
        html += &table(&notable, true);
    }
    for verdict in [Verdict::Skipped, Verdict::Same] {
        let quiet: Vec<&Finding> =
            comparison.with(verdict).filter(|it| !it.is_unfinished()).collect();
        if !quiet.is_empty() {
            let summary = format!("{}: {}", verdict.word(), count(quiet.len(), "problem"));
            html += &format!(
                "<details><summary>{summary}</summary>{}</details>\n",
                table(&quiet, false)
            );
        }
    }
    html
}

fn table(findings: &[&Finding], has_distributions: bool) -> String {
    let row = |finding: &&Finding| {
        let class = match finding.verdict {
            _ if finding.is_regression => "bad",
            Verdict::Faster => "good",
            Verdict::Undecided | Verdict::Failed => "doubtful",
            _ => "neutral",
        };
        let picture = if has_distributions {
            format!("<td>{}</td>", plot::distributions(finding))
        } else {
            String::new()
        };
        let stumbles = finding
            .stumbles
            .iter()
            .map(|how| format!("<small>Failed once: {}</small>", escape(how)));
        format!(
            "<tr><td class=\"{class}\">{}</td><td>{}</td><td><code>{}</code><small>{}</small>{}</td>{picture}</tr>\n",
            finding.verdict.word(),
            change(finding),
            escape(&finding.token),
            escape(&details(finding)),
            stumbles.collect::<String>()
        )
    };
    let last = "<th>Samples<small>Bar: the middle half. Line: 90%. Ticks: each run.</small></th>";
    format!(
        "<table>\n<tr><th>Verdict</th><th>Change<small>With its 95% interval</small></th><th>Problem</th>{}</tr>\n{}</table>\n",
        if has_distributions { last } else { "" },
        findings.iter().map(row).collect::<String>()
    )
}
