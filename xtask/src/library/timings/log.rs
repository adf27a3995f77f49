//! Reading `.ninja_log`.

use std::collections::{BTreeMap, HashSet};

/// A line of the log. The file's time is left out, since CMake has Ninja rewrite it.
#[derive(PartialEq, Eq, Hash)]
pub struct LogLine<'a> {
    start: u64,
    end: u64,
    output: &'a str,
    command_hash: &'a str,
}

/// One command that Ninja ran. Times are milliseconds from Ninja's start.
pub struct Edge {
    pub start: u64,
    pub end: u64,
    pub outputs: Vec<String>,
}

impl Edge {
    pub fn milliseconds(&self) -> u64 {
        self.end - self.start
    }

    pub fn seconds(&self) -> f64 {
        self.milliseconds() as f64 / 1000.0
    }

    pub fn name(&self) -> &str {
        &self.outputs[0]
    }

    /// Shortens `dir/kernel.cpp.o` to `kernel.cpp`.
    pub fn short_name(&self) -> String {
        self.name().rsplit('/').next().unwrap_or_default().trim_end_matches(".o").to_owned()
    }

    /// CMake's bookkeeping, such as checking its globs, runs even when there is nothing to do.
    pub fn is_work(&self) -> bool {
        !self.name().ends_with("cmake.verify_globs")
            && !self.name().ends_with(".util")
            && self.name() != "build.ninja"
    }
}

pub fn entries(log: &str) -> impl Iterator<Item = LogLine<'_>> {
    log.lines().filter_map(|line| {
        let [start, end, _, output, command_hash] = line.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        // Ninja's times have 32 bits. A longer one is damage, and would overflow a sum.
        let time = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let (start, end) = (time(start)?, time(end)?);
        (start <= end).then_some(LogLine { start, end, output, command_hash })
    })
}

/// Returns the new commands in order of starting. Ninja sometimes compacts its log, so new lines are recognised by
/// their content.
pub fn new_edges(log: &str, earlier: &HashSet<LogLine>) -> Vec<Edge> {
    let mut outputs: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for entry in entries(log).filter(|entry| !earlier.contains(entry)) {
        let command = (entry.start, entry.end, entry.command_hash);
        outputs.entry(command).or_default().push(entry.output.to_owned());
    }
    outputs.into_iter().map(|((start, end, _), outputs)| Edge { start, end, outputs }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn only_whole_new_lines_count_and_an_edge_counts_once() {
        const LINES: &[&str] = &[
            "# ninja log v5\n",
            "0\t9\t1\told.o\ta\n",
            "0\t9\t2\told.o\ta\n",
            "3\t5\t1\ta b.h\tb\n3\t5\t1\t/a b.h\tb\n",
            "9\t2\t1\tx\tc\n",
            "7\t8\n",
        ];
        let earlier = entries(LINES[1]).collect();
        check(texts(LINES, 6), |log| {
            let names: Vec<String> =
                new_edges(&log, &earlier).iter().map(Edge::short_name).collect();
            assert_eq!(names.concat(), if log.contains("a b.h") { "a b.h" } else { "" });
        });
    }
}
