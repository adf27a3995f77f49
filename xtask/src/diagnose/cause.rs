//! Which lines of a failed command's output are its cause.

const LONGEST_CMAKE_MESSAGE: usize = 16;
const LONGEST_JOB_OUTPUT: usize = 4;

/// Output that has none of these texts holds no cause.
pub const NEEDLES: &[&str] =
    &["rror", "ERROR", "fatal", "undefined reference", ": cannot find ", "FAILED: ", ": *** "];

/// A later line replaces the cause only if it is surer.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum CauseStrength {
    #[default]
    None,
    /// The build may outlive a helper program's complaint, such as git's in an unpacked archive.
    Complaint,
    Certain,
}

#[derive(Default)]
pub struct Cause {
    /// CMake's message that introduces a failed test build. The cause itself is in that build's output.
    preamble: Vec<String>,
    lines: Vec<String>,
    strength: CauseStrength,
    is_in_cmake_message: bool,
    is_in_failed_ninja_job: bool,
    /// The error is in an installed header, and one of its notes may still name the user's line.
    awaits_users_line: bool,
}

impl Cause {
    /// `earlier` gives the output before `line`. `is_known` says that there is a cure for `line`.
    pub fn read(&mut self, line: &str, is_known: bool, earlier: impl FnOnce() -> String) {
        self.is_in_cmake_message &= line.is_empty() || line.starts_with(' ');
        let line = line.trim();
        if self.is_in_cmake_message {
            return self.continue_cmake_message(line);
        }
        if self.awaits_users_line {
            return self.look_for_users_line(line);
        }
        if self.strength == CauseStrength::Certain {
            return;
        }
        if self.is_in_failed_ninja_job && (starts_a_job(line) || line.starts_with("ninja: ")) {
            self.set_certain(last_lines_of_job(&earlier()));
        } else if reports_another_failure(line) {
            self.set_certain([last_lines_of_job(&earlier()), vec![line.to_owned()]].concat());
        } else if is_tools_error(line) || (is_complaint(line) && is_known) {
            self.is_in_cmake_message = line.starts_with("CMake Error");
            self.awaits_users_line = is_in_installed_header(line);
            let before = if self.awaits_users_line {
                users_line_before(&earlier())
            } else if self.is_in_cmake_message && line.contains("FindPkgConfig") {
                // Only this line names the module.
                earlier().lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned)
            } else {
                None
            };
            self.set_certain(before.into_iter().chain([line.to_owned()]).collect());
        } else if line.starts_with("FAILED: ") {
            self.is_in_failed_ninja_job = true;
        } else if is_complaint(line) && self.strength < CauseStrength::Complaint {
            (self.lines, self.strength) = (vec![line.to_owned()], CauseStrength::Complaint);
        }
    }

    fn set_certain(&mut self, lines: Vec<String>) {
        (self.lines, self.strength) = (lines, CauseStrength::Certain);
    }

    /// A note about an instantiation or a conflict says more than the include before the error, and replaces that.
    fn look_for_users_line(&mut self, line: &str) {
        let is_users_note = line.contains(": note: ") && !is_in_installed_header(line);
        if is_users_note {
            self.lines.drain(..self.lines.len() - 1);
            self.lines.push(line.to_owned());
        }
        let has_ended = is_tools_error(line) || line.contains(": warning: ") || starts_a_job(line);
        self.awaits_users_line = !is_users_note && !has_ended && !line.ends_with(" generated.");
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
            || self.awaits_users_line
            || (self.is_in_failed_ninja_job && self.strength < CauseStrength::Certain)
    }

    pub fn lines(&self) -> Vec<String> {
        let indent = if self.preamble.is_empty() { "" } else { "    " };
        let lines = self.lines.iter().map(|line| format!("{indent}{line}"));
        self.preamble.iter().cloned().chain(lines).collect()
    }
}

/// Recognises an error from a compiler, a linker or CMake.
pub fn is_tools_error(line: &str) -> bool {
    let marks = [
        ": error: ",
        ": fatal error: ",
        "undefined reference to",
        ": cannot find -l",
        ": error while loading",
    ];
    line.starts_with("CMake Error")
        || line.starts_with("LLVM ERROR")
        || marks.iter().any(|mark| line.contains(mark))
}

fn is_complaint(line: &str) -> bool {
    ["error: ", "fatal: ", "ERROR: "].iter().any(|start| line.starts_with(start))
}

/// Make and a compiler driver only report that another program failed, and the reason is in the lines before.
fn reports_another_failure(line: &str) -> bool {
    let is_make = line.split_once(": *** ").is_some_and(|(program, _)| program.contains("make"));
    let signs = [" command failed", "ld returned", "unable to execute command"];
    is_make || (line.contains("error: ") && signs.iter().any(|sign| line.contains(sign)))
}

/// Whether the place that `line` starts with is in a header of ROCm's or of the system's.
fn is_in_installed_header(line: &str) -> bool {
    let file = line.split(':').next().unwrap_or_default();
    let dirs = ["/usr/include/", "/include/hip/", "/include/c++/", "/lib/clang/"];
    let is_in_rocm = file.starts_with("/opt/rocm") || file.contains("/_rocm_sdk_");
    dirs.iter().any(|dir| file.contains(dir)) || (is_in_rocm && file.contains("/include/"))
}

/// Finds the user's place among the includes and instantiations that a compiler lists just before an error.
fn users_line_before(output: &str) -> Option<String> {
    let is_context = |line: &&str| {
        let signs = ["In file included from ", " from ", ": In ", " | "];
        signs.iter().any(|sign| line.contains(sign))
    };
    let is_users = |line: &&str| {
        let place = line.trim_start_matches("In file included ").trim_start_matches("from ");
        let is_place = place
            .split(':')
            .nth(1)
            .is_some_and(|at| at.trim_end_matches(',').parse::<u32>().is_ok());
        is_place && !is_in_installed_header(place)
    };
    output.lines().rev().take_while(is_context).map(str::trim).find(is_users).map(str::to_owned)
}

/// Recognises `[ 40%] Building` and `[4/10] Building`.
fn starts_a_job(line: &str) -> bool {
    let counter = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    counter.is_some_and(|(counter, _)| counter.trim().starts_with(|c: char| c.is_ascii_digit()))
}

fn last_lines_of_job(output: &str) -> Vec<String> {
    let lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let mut job: Vec<&str> = lines.take_while(|line| !starts_a_job(line)).collect();
    job.reverse();
    let last_few = job.len().saturating_sub(LONGEST_JOB_OUTPUT);
    let start = job.iter().rposition(|line| is_complaint(line)).unwrap_or(last_few);
    let shown = job[start..].iter().take(LONGEST_JOB_OUTPUT);
    shown.map(|line| line.chars().take(400).collect()).collect()
}
