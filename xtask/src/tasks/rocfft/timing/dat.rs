//! The samples as `rocfft-perf run` writes them, so that its `post` and `html` still work.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::comparison::Comparison;
use super::problem::Problem;
use super::suite::ProblemSuite;
use crate::base::text::{join, unique};

pub const DIR: &str = "dat";

/// Each file's text, by its path: `dat/NAME/TAG.dat`.
pub fn files(comparisons: &[Comparison], suite: &ProblemSuite) -> BTreeMap<PathBuf, String> {
    let mut builds: BTreeMap<&str, BTreeMap<&Problem, (&str, Vec<f64>)>> = BTreeMap::new();
    for comparison in comparisons {
        for result in comparison.problems.iter().filter(|result| result.change.is_some()) {
            for (side, times) in
                [&comparison.base, &comparison.new].into_iter().zip(result.samples())
            {
                let row = builds.entry(&side.name).or_default().entry(&result.problem);
                row.or_insert((&result.whole_token, Vec::new())).1.extend(times);
            }
        }
    }
    let mut files = BTreeMap::new();
    for (name, timed) in &builds {
        for (tag, group) in &suite.groups {
            let rows = unique(&group.members).into_iter().filter_map(|problem| timed.get(problem));
            let rows: String = rows
                .map(|(token, times)| format!("{token}\t{}\t{}\n", times.len(), join(times, "\t")))
                .collect();
            if !rows.is_empty() {
                let meta = group.meta.iter().map(|(key, value)| heading(key, value));
                let path =
                    [DIR, &file_name(name), &format!("{}.dat", file_name(tag))].iter().collect();
                files.insert(path, heading("title", tag) + &join(meta, "") + &rows);
            }
        }
    }
    files
}

fn heading(key: &str, value: &str) -> String {
    format!("# {key}: {value}").replace(char::is_control, " ") + "\n"
}

/// Escapes a name so that it stays unique, is not hidden, and does not lead out of its directory.
fn file_name(name: &str) -> String {
    let escaped = name.replace('%', "%25").replace('/', "%2F");
    escaped.strip_prefix('.').map_or(escaped.clone(), |rest| format!("%2E{rest}"))
}
