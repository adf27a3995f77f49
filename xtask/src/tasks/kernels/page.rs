//! A comparison as one HTML page. Its script draws the plot and the table, since there may be 70,000 rows.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::html;
use serde_json::json;

use super::inventory::HEADINGS;
use super::reports::Diff;
use crate::report::markup::printable;

const STYLE: &str = "\
canvas { display: block; margin: .6rem 0; max-width: 100%; }
th { cursor: pointer; } th[aria-sort=ascending]::after { content: ' ▲'; } th[aria-sort=descending]::after { content: ' ▼'; }
td { white-space: nowrap; } td:nth-child(3) { min-width: 18rem; white-space: normal; font: .85em monospace; }
td:nth-child(3) div { max-height: 4.2em; overflow-y: auto; }
td.differs { font-weight: bold; } input[type=search] { width: 22rem; } label { margin-right: 1rem; }
";

pub fn render(diff: &Diff) -> Result<String> {
    let body = html! {
        p { b { (diff.tally()) } }
        @for typed in &diff.unused_exceptions { p.doubtful { "This exception matches nothing: " (typed) } }
        p {
            label { "Search " input #search type="search" placeholder="a name or a GPU"; }
            label { input #all type="checkbox"; " Also the same, new and gone" }
            label { "Plot " select #figure { @for heading in HEADINGS { option { (heading) } } } }
        }
        canvas #plot width="560" height="360" role="img" aria-label="A figure before, against the same one after" {}
        p #shown {}
        table {
            thead { tr { @for heading in ["Verdict", "GPU", "Kernel"].into_iter().chain(HEADINGS) { th { (heading) } } } }
            tbody #rows {}
        }
    };
    // A name is saved once for all its GPUs.
    let (mut names, mut numbers) = (Vec::new(), BTreeMap::new());
    let mut rows = Vec::new();
    for pair in &diff.pairs {
        let name = *numbers.entry(pair.name).or_insert_with(|| {
            names.push(printable(pair.name));
            names.len() - 1
        });
        let [before, after] =
            [pair.before, pair.after].map(|side| side.unwrap_or_default().values());
        rows.push((pair.verdict, pair.gpu, name, before, after));
    }
    // Without this character no text can end the script.
    let data =
        serde_json::to_string(&json!({"names": names, "rows": rows}))?.replace('<', "\\u003c");
    let frame = crate::report::page::render(
        &format!("Kernels of {} against {}", diff.new, diff.old),
        STYLE,
        body,
    );
    let script = include_str!("page.js");
    Ok(format!(
        "{frame}<script id=\"data\" type=\"application/json\">{data}</script>\n<script>\n{script}</script>\n"
    ))
}
