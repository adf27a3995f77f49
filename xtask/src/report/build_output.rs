//! Picking the warnings and errors out of what CMake and a build tool print.

use memchr::memmem;

use crate::base::text::without_colour;

/// A job's output is shown whole if it has one of these.
const SIGNS: [&str; 9] =
    ["warning:", "error:", "remark:", "Warning", "WARNING", "Error", "ERROR", "FAILED:", ": *** "];
/// At most this many bytes wait for a sign.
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

/// The output of one job, from the line that announces it to the next such line.
#[derive(Default)]
pub struct JobOutput {
    held: Vec<u8>,
    has_sign: bool,
    is_before_command: bool,
}

impl JobOutput {
    /// Returns what is to be shown now.
    pub fn read(&mut self, line: &[u8]) -> Vec<u8> {
        // Ninja repeats a failed command, which can fill the screen.
        if self.is_before_command {
            self.is_before_command = !line.ends_with(b"\n");
            return Vec::new();
        }
        self.is_before_command = line.starts_with(b"FAILED: ") && line.ends_with(b"\n");
        self.has_sign |= SIGNS.iter().any(|sign| memmem::find(line, sign.as_bytes()).is_some());
        if self.held.len() > MOST_HELD {
            self.held.clear();
        }
        self.held.extend(line);
        if self.has_sign { std::mem::take(&mut self.held) } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_job_is_shown_whole_exactly_if_it_warns_or_fails() {
        const LINES: &[&str] = &[
            "In file included from a.h:1:\n",
            "a.cc:1:2: warning: é\n",
            "[not a counter] chatter\n",
        ];
        check(texts(LINES, 5), |text| {
            let mut job = JobOutput::default();
            let lines = || text.split_inclusive('\n').map(str::as_bytes);
            assert!(lines().all(|line| JobLine::parse(line).is_none()));
            let shown: Vec<u8> = lines().flat_map(|line| job.read(line)).collect();
            assert_eq!(shown, if text.contains(LINES[1]) { text.as_bytes() } else { b"" });
        });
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
