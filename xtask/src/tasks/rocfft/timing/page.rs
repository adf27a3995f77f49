//! The results as one HTML page.

use maud::{Markup, html};

use super::comparison::{Comparison, Finding};
use super::plot;
use super::results::{Results, change, details, tally, title};
use super::verdict::Verdict;
use crate::base::format::count;

const STYLE: &str = "\
svg text { fill: currentColor; font-size: 13px; }
svg .grid { stroke: #8884; }
.slower { color: #e5484d; } .faster { color: #2da44e; } .undecided { color: #c69500; } .same { color: #888; }
circle { fill: currentColor; } circle.same { opacity: .45; }
td:nth-child(-n+2) { white-space: nowrap; }
td svg { display: block; }
code { font-size: .85em; }
";

pub fn render(results: &Results) -> String {
    let body = html! {
        @for line in results.headlines() { p { b { (line) } } }
        p { (results.circumstances()) }
        @for comparison in &results.comparisons { (section(comparison)) }
    };
    crate::report::page::render("The speed of rocFFT", STYLE, body)
}

fn section(comparison: &Comparison) -> Markup {
    let notable = comparison.notable();
    html! {
        h2 {
            (title(comparison))
            small { (comparison.new.commit) " against " (comparison.base.commit) }
        }
        p { (tally(comparison)) }
        (plot::change_against_size(comparison))
        @if !notable.is_empty() { (table(&notable, true)) }
        @for verdict in [Verdict::Skipped, Verdict::Same] {
            @let folded = Vec::from_iter(comparison.with(verdict).filter(|it| !it.is_unfinished()));
            @if !folded.is_empty() {
                details {
                    summary { (verdict.word()) ": " (count(folded.len(), "problem")) }
                    (table(&folded, false))
                }
            }
        }
    }
}

fn table(findings: &[&Finding], has_distributions: bool) -> Markup {
    let class = |finding: &Finding| match finding.verdict {
        _ if finding.is_regression => "bad",
        Verdict::Faster => "good",
        Verdict::Undecided | Verdict::Failed => "doubtful",
        _ => "neutral",
    };
    html! {
        table {
            tr {
                th { "Verdict" }
                th { "Change" small { "With its 95% interval" } }
                th { "Problem" }
                @if has_distributions {
                    th { "Samples" small { "Bar: the middle half. Line: 90%. Ticks: each run." } }
                }
            }
            @for finding in findings {
                tr {
                    td class=(class(finding)) { (finding.verdict.word()) }
                    td { (change(finding)) }
                    td {
                        code { (finding.token) }
                        small { (details(finding)) }
                        @for how in &finding.stumbles { small { "Failed once: " (how) } }
                    }
                    @if has_distributions { td { (plot::distributions(finding)) } }
                }
            }
        }
    }
}
