//! The results as one HTML page.

use maud::{Markup, html};

use super::comparison::{Comparison, ProblemResult};
use super::plot;
use super::results::{TimingResults, change, details, tally, title};
use super::verdict::SpeedVerdict;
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

pub fn render(results: &TimingResults) -> String {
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
        @for verdict in [SpeedVerdict::Skipped, SpeedVerdict::Same] {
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

fn table(problems: &[&ProblemResult], has_distributions: bool) -> Markup {
    let class = |result: &ProblemResult| match result.verdict {
        _ if result.is_regression => "bad",
        SpeedVerdict::Faster => "good",
        SpeedVerdict::Undecided | SpeedVerdict::Failed => "doubtful",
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
            @for result in problems {
                tr {
                    td class=(class(result)) { (result.verdict.word()) }
                    td { (change(result)) }
                    td {
                        code { (result.token) }
                        small { (details(result)) }
                        @for how in &result.transient_failures { small { "Failed once: " (how) } }
                    }
                    @if has_distributions { td { (plot::distributions(result)) } }
                }
            }
        }
    }
}
