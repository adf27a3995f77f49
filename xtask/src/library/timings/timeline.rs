//! A build as a page, and as a trace for Perfetto.

use std::collections::HashSet;

use serde_json::json;

use super::Profile;
use super::log::Edge;
use crate::base::format::duration;
use crate::report::markup::escape;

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

/// It has no script: zooming is a radio button, and searching is the browser's own.
pub fn page(title: &str, profile: &Profile) -> String {
    let (rows, span) = (rows(&profile.edges), profile.span() as f64);
    let on_chain: HashSet<usize> = profile.chain.iter().copied().collect();
    let bar = |(index, (edge, row)): (usize, (&Edge, &usize))| {
        let class = if on_chain.contains(&index) { " class=\"chain\"" } else { "" };
        let (left, width) =
            (100.0 * edge.start as f64 / span, 100.0 * edge.milliseconds() as f64 / span);
        format!(
            "<div{class} style=\"left:{left:.4}%;width:{width:.4}%;top:{}px\" title=\"{}, {}\">{}</div>\n",
            (row + 1) * ROW_HEIGHT,
            escape(edge.name()),
            duration(edge.seconds()),
            escape(&edge.short_name())
        )
    };
    let ticks: String = (0..10)
        .map(|tenth| {
            format!(
                "<span style=\"left:{}%\">{}</span>",
                tenth * 10,
                duration(span * f64::from(tenth) / 10_000.0)
            )
        })
        .collect();
    let bars: String = profile.edges.iter().zip(&rows).enumerate().map(bar).collect();
    let height = (rows.iter().max().unwrap_or(&0) + 2) * ROW_HEIGHT;
    let zoom_rules = ZOOMS
        .map(|zoom| format!("#zoom{zoom}:checked ~ #view #bars {{ width: {zoom}00%; }}\n"))
        .concat();
    let zoom_buttons = ZOOMS.map(zoom_button).concat();

    let facts: String = profile
        .facts
        .iter()
        .map(|(label, value)| format!("<tr><th>{label}</th><td>{}</td></tr>", escape(value)))
        .collect();
    let chain = table(profile.chain.iter().map(|index| &profile.edges[*index]));
    let slowest = table(profile.slowest().into_iter().take(TABLE_ROWS));
    let body = format!(
        "<style>\n{STYLE}{zoom_rules}</style>\n<table>{facts}</table>\n<h2>Timeline</h2>\n\
         <p>One row for each job, and one bar for each of {}. <mark>The longest chain</mark> is marked.</p>\n\
         <div>Zoom {zoom_buttons}\
         <div id=\"view\"><div id=\"bars\" style=\"height:{height}px\">{ticks}\n{bars}</div></div></div>\n\
         <h2>The longest chain</h2>\n{chain}<h2>The slowest commands</h2>\n{slowest}",
        crate::base::format::count(profile.edges.len(), "command")
    );
    crate::report::page::render(title, &body)
}

fn zoom_button(zoom: usize) -> String {
    let checked = if zoom == 1 { " checked" } else { "" };
    format!(
        "<input type=\"radio\" name=\"zoom\" id=\"zoom{zoom}\"{checked}>\
         <label for=\"zoom{zoom}\">{zoom}&times;</label>"
    )
}

fn table<'a>(edges: impl Iterator<Item = &'a Edge>) -> String {
    let row = |edge: &Edge| {
        format!(
            "<tr><td>{}</td><td>{}</td><td>{}</td></tr>\n",
            duration(edge.seconds()),
            duration(edge.start as f64 / 1000.0),
            escape(edge.name())
        )
    };
    format!(
        "<table><tr><th>Took</th><th>From</th><th>Output</th></tr>\n{}</table>\n",
        edges.map(row).collect::<String>()
    )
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
