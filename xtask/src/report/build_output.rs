//! Picking the warnings and errors out of what CMake and a build tool print.

use std::collections::HashSet;

use memchr::memmem;

use crate::base::text::without_colour;

/// A job's output is shown whole if it has one of these.
const MARKERS: [&str; 9] =
    ["warning:", "error:", "remark:", "Warning", "WARNING", "Error", "ERROR", "FAILED:", ": *** "];
/// At most this many bytes wait for a marker.
const MOST_HELD: usize = 64 << 10;

/// The line with which a tool announces a job.
pub struct JobLine {
    /// How many are done, and of how many. Make counts in hundredths, and CMake not at all.
    pub count: Option<(usize, usize)>,
    pub activity: String,
}

impl JobLine {
    /// Reads Make's `[ 40%] Building`, Ninja's `[4/10] Building` or CMake's `-- Looking`.
    pub fn parse(line: &[u8]) -> Option<JobLine> {
        let line = line.strip_suffix(b"\n").filter(|line| matches!(line, [b'[' | b'-', ..]))?;
        let line = without_colour(&String::from_utf8_lossy(line));
        if let Some(activity) = line.strip_prefix("-- ") {
            return Some(JobLine { count: None, activity: activity.to_owned() });
        }
        let (counter, activity) = line.strip_prefix('[')?.split_once("] ")?;
        let (done, total) =
            counter.split_once('/').or(counter.strip_suffix('%').zip(Some("100")))?;
        let count = (done.trim().parse().ok()?, total.parse().ok()?);
        Some(JobLine { count: Some(count), activity: activity.to_owned() })
    }
}

/// Chooses what to show of the jobs' output, each of which runs from the line that announces it to the next such line.
#[derive(Default)]
pub struct JobOutput {
    job: Job,
    /// The digests of the warnings shown. A compiler repeats each for every GPU, and a header's for every source.
    warnings: HashSet<blake3::Hash>,
}

#[derive(Default)]
struct Job {
    held: Vec<u8>,
    has_marker: bool,
    is_before_command: bool,
    is_in_repeated_warning: bool,
}

impl JobOutput {
    pub fn start_job(&mut self) {
        self.job = Job::default();
    }

    /// Returns what is to be shown now.
    pub fn read(&mut self, line: &[u8]) -> Vec<u8> {
        let (job, has) =
            (&mut self.job, |text: &str| memmem::find(line, text.as_bytes()).is_some());
        // Ninja repeats a failed command, which can fill the screen.
        if job.is_before_command {
            job.is_before_command = !line.ends_with(b"\n");
            return Vec::new();
        }
        job.is_before_command = line.starts_with(b"FAILED: ") && line.ends_with(b"\n");
        if has(" generated when compiling for ") {
            return Vec::new();
        }
        if job.held.len() > MOST_HELD {
            job.held.clear();
        }
        job.held.extend(line);
        let is_quoted_code = has(" | ") && line.starts_with(b" ");
        if MARKERS.into_iter().any(has) && !is_quoted_code && !has("note: ") {
            job.has_marker = true;
            job.is_in_repeated_warning =
                has("warning: ") && !self.warnings.insert(blake3::hash(line));
        }
        // Whether a chain of includes is shown depends on the message that follows it.
        if !job.has_marker || has("In file included from ") {
            return Vec::new();
        }
        let held = std::mem::take(&mut job.held);
        if job.is_in_repeated_warning { Vec::new() } else { held }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_job_is_shown_whole_exactly_if_it_warns_or_fails() {
        const LINES: &[&str] =
            &["In function 'f':\n", "a.cc:1:2: error: é\n", "[not a counter] chatter\n"];
        check(texts(LINES, 5), |text| {
            let mut job = JobOutput::default();
            let lines = || text.split_inclusive('\n').map(str::as_bytes);
            assert!(lines().all(|line| JobLine::parse(line).is_none()));
            let shown: Vec<u8> = lines().flat_map(|line| job.read(line)).collect();
            assert_eq!(shown, if text.contains(LINES[1]) { text.as_bytes() } else { b"" });
        });
    }

    #[test]
    fn a_warning_is_shown_once_and_an_error_always() {
        let warning = "In file included from a.cc:1:\na.h:1:2: warning: odd\n  1 | \"error: \"\na.h:2:1: note: Error here\n";
        let error = "In file included from a.cc:2:\nb.h:1:2: error: no\n";
        let printed = format!(
            "{warning}1 warning generated when compiling for gfx942.\n{warning}{error}{error}"
        );
        let mut job = JobOutput::default();
        let shown = printed.split_inclusive('\n').flat_map(|line| job.read(line.as_bytes()));
        assert_eq!(String::from_utf8(shown.collect()).unwrap(), [warning, error, error].concat());
    }

    #[test]
    fn each_tool_announces_its_jobs() {
        for (line, count) in [
            ("[ 40%] \x1b[32mjob\x1b[0m\n", Some((40, 100))),
            ("[4/10] job\n", Some((4, 10))),
            ("-- job\n", None),
        ] {
            let job = JobLine::parse(line.as_bytes()).unwrap();
            assert_eq!((job.count, job.activity.as_str()), (count, "job"));
        }
    }
}
