//! A build as a page, and as a trace for Perfetto.

use std::collections::HashSet;

use maud::{Markup, html};
use serde_json::json;

use super::Profile;
use super::log::Edge;
use crate::base::format::{count, duration};

const ROW_HEIGHT: usize = 24;
const TABLE_ROWS: usize = 25;
const ZOOMS: [usize; 4] = [1, 4, 16, 64];

const STYLE: &str = "\
#view { border: 1px solid #8886; margin-top: .6rem; overflow: auto; }
#bars { position: relative; }
#bars > * { box-sizing: border-box; font-size: 12px; overflow: hidden; position: absolute; \
    text-indent: 3px; white-space: nowrap; }
#bars > div { background: #4c8dff66; box-shadow: inset -1px 0 #2456b099; \
    height: 22px; line-height: 22px; min-width: 1px; }
#bars > .chain, mark { background: #f59e0bb0; color: inherit; }
#bars > span { border-left: 1px solid #8886; height: 100%; }
label { margin-right: .8rem; }
";

/// For each edge, the first row that is free when it starts.
fn rows(edges: &[Edge]) -> Vec<usize> {
    let mut free_from: Vec<u64> = Vec::new();
    let place = |edge: &Edge| {
        let row = free_from.iter().position(|time| *time <= edge.start).unwrap_or(free_from.len());
        free_from.resize(free_from.len().max(row + 1), 0);
        free_from[row] = edge.end;
        row
    };
    edges.iter().map(place).collect()
}

/// The page needs no script: radio buttons zoom it, and the browser searches it.
pub fn page(title: &str, profile: &Profile) -> String {
    let body = html! {
        table { @for (label, value) in &profile.facts { tr { th { (label) } td { (value) } } } }
        h2 { "Timeline" }
        p {
            "One row for each job, and one bar for each of " (count(profile.edges.len(), "command"))
            ". " mark { "The longest chain" } " is marked."
        }
        div {
            "Zoom "
            @for zoom in ZOOMS {
                input type="radio" name="zoom" id={ "zoom" (zoom) } checked[zoom == 1];
                label for={ "zoom" (zoom) } { (zoom) "×" }
            }
            div id="view" { (bars(profile)) }
        }
        h2 { "The longest chain" }
        (table(profile.chain.iter().map(|index| &profile.edges[*index])))
        h2 { "The slowest commands" }
        (table(profile.slowest().into_iter().take(TABLE_ROWS)))
    };
    let zoom_rules =
        ZOOMS.map(|zoom| format!("#zoom{zoom}:checked ~ #view #bars {{ width: {zoom}00%; }}\n"));
    crate::report::page::render(title, &format!("{STYLE}{}", zoom_rules.concat()), body)
}

fn bars(profile: &Profile) -> Markup {
    let (rows, span) = (rows(&profile.edges), profile.span() as f64);
    let on_chain: HashSet<usize> = profile.chain.iter().copied().collect();
    let height = (rows.iter().max().unwrap_or(&0) + 2) * ROW_HEIGHT;
    let share = |milliseconds: u64| format!("{:.4}%", 100.0 * milliseconds as f64 / span);
    html! {
        div id="bars" style={ "height:" (height) "px" } {
            @for tenth in 0..10 {
                span style={ "left:" (tenth * 10) "%" } { (duration(span * f64::from(tenth) / 10_000.0)) }
            }
            @for (index, edge) in profile.edges.iter().enumerate() {
                @let (left, width) = (share(edge.start), share(edge.milliseconds()));
                @let top = (rows[index] + 1) * ROW_HEIGHT;
                div class=[on_chain.contains(&index).then_some("chain")]
                    style=(format!("left:{left};width:{width};top:{top}px"))
                    title={ (edge.name()) ", " (duration(edge.seconds())) } { (edge.short_name()) }
            }
        }
    }
}

fn table<'a>(edges: impl Iterator<Item = &'a Edge>) -> Markup {
    html! {
        table {
            tr { th { "Took" } th { "From" } th { "Output" } }
            @for edge in edges {
                tr {
                    td { (duration(edge.seconds())) }
                    td { (duration(edge.start as f64 / 1000.0)) }
                    td { (edge.name()) }
                }
            }
        }
    }
}

/// Chrome's trace event format, in microseconds.
pub fn trace(profile: &Profile) -> String {
    let event = |(edge, row): (&Edge, usize)| {
        json!({
            "name": edge.name(),
            "cat": "build",
            "ph": "X",
            "ts": edge.start * 1000,
            "dur": edge.milliseconds() * 1000,
            "pid": 1,
            "tid": row + 1,
        })
    };
    let events: Vec<_> = profile.edges.iter().zip(rows(&profile.edges)).map(event).collect();
    json!({"traceEvents": events}).to_string()
}
