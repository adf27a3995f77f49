//! Which lines of a failed command's output are its cause.

const LONGEST_CMAKE_MESSAGE: usize = 16;
const LONGEST_JOB_OUTPUT: usize = 4;

/// Output with none of these in it has no cause in it.
pub const SIGNS: &[&str] =
    &["rror", "ERROR", "fatal", "undefined reference", ": cannot find ", "FAILED: ", ": *** "];

/// A later line replaces the cause only if it is surer.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Certainty {
    #[default]
    None,
    /// A helper's complaint that the build may outlive, such as git's in an archive.
    Complaint,
    Certain,
}

#[derive(Default)]
pub struct Cause {
    /// CMake's words before it quotes a test build, in which the cause then is.
    preamble: Vec<String>,
    lines: Vec<String>,
    certainty: Certainty,
    is_in_cmake_message: bool,
    is_in_failed_ninja_job: bool,
}

impl Cause {
    /// `earlier` gives the output before `line`. `is_known` says that there is a cure for `line`.
    pub fn read(&mut self, line: &str, is_known: bool, earlier: impl FnOnce() -> String) {
        self.is_in_cmake_message &= line.is_empty() || line.starts_with(' ');
        let line = line.trim();
        if self.is_in_cmake_message {
            return self.continue_cmake_message(line);
        }
        if self.certainty == Certainty::Certain {
            return;
        }
        if self.is_in_failed_ninja_job && (starts_a_job(line) || line.starts_with("ninja: ")) {
            self.settle(last_words_of_job(&earlier()));
        } else if reports_another_failure(line) {
            self.settle([last_words_of_job(&earlier()), vec![line.to_owned()]].concat());
        } else if is_tools_error(line) || (is_complaint(line) && is_known) {
            self.settle(vec![line.to_owned()]);
            self.is_in_cmake_message = line.starts_with("CMake Error");
        } else if line.starts_with("FAILED: ") {
            self.is_in_failed_ninja_job = true;
        } else if is_complaint(line) && self.certainty < Certainty::Complaint {
            (self.lines, self.certainty) = (vec![line.to_owned()], Certainty::Complaint);
        }
    }

    fn settle(&mut self, lines: Vec<String>) {
        (self.lines, self.certainty) = (lines, Certainty::Certain);
    }

    fn continue_cmake_message(&mut self, line: &str) {
        if line.starts_with("Change Dir:") {
            *self = Cause { preamble: std::mem::take(&mut self.lines), ..Cause::default() };
        } else if !line.is_empty() && self.lines.len() < LONGEST_CMAKE_MESSAGE {
            self.lines.push(format!("  {line}"));
        }
    }

    pub fn is_mid_message(&self) -> bool {
        self.is_in_cmake_message
            || (self.is_in_failed_ninja_job && self.certainty < Certainty::Certain)
    }

    pub fn lines(&self) -> Vec<String> {
        let indent = if self.preamble.is_empty() { "" } else { "    " };
        let lines = self.lines.iter().map(|line| format!("{indent}{line}"));
        self.preamble.iter().cloned().chain(lines).collect()
    }
}

/// From a compiler, a linker or CMake.
pub fn is_tools_error(line: &str) -> bool {
    let marks = [": error: ", ": fatal error: ", "undefined reference to", ": cannot find -l"];
    line.starts_with("CMake Error")
        || line.starts_with("LLVM ERROR")
        || marks.iter().any(|mark| line.contains(mark))
}

fn is_complaint(line: &str) -> bool {
    ["error: ", "fatal: ", "ERROR: "].iter().any(|start| line.starts_with(start))
}

/// Make, or a compiler that ran the linker: the reason is in the lines before.
fn reports_another_failure(line: &str) -> bool {
    let is_make = line.split_once(": *** ").is_some_and(|(program, _)| program.contains("make"));
    is_make || line.contains("linker command failed") || line.contains("ld returned")
}

/// `[ 40%] Building` or `[4/10] Building`.
fn starts_a_job(line: &str) -> bool {
    let counter = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    counter.is_some_and(|(counter, _)| counter.trim().starts_with(|c: char| c.is_ascii_digit()))
}

fn last_words_of_job(output: &str) -> Vec<String> {
    let lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let mut job: Vec<&str> = lines.take_while(|line| !starts_a_job(line)).collect();
    job.reverse();
    let last_few = job.len().saturating_sub(LONGEST_JOB_OUTPUT);
    let start = job.iter().rposition(|line| is_complaint(line)).unwrap_or(last_few);
    let shown = job[start..].iter().take(LONGEST_JOB_OUTPUT);
    shown.map(|line| line.chars().take(400).collect()).collect()
}
