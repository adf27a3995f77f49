//! Running rocFFT's benchmark programs, old and new, and reading their output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::problem::Problem;
use super::statistics::median;
use super::verdict::SAMPLES;
use crate::base::failure::is_interruption;
use crate::base::format::duration;
use crate::exec::{Executor, Watch};

const TOKEN: &str = "Token: ";
const SKIPPED: &str = "SKIPPED";
const TIMES: &str = "Execution gpu time:";

/// With a shared cache one commit could run another's kernels. Logging would be timed too.
const OWN_CACHE: (&str, &str) = ("ROCFFT_RTC_CACHE_PATH", ":memory:");
const DISTURBING: [&str; 2] = ["ROCFFT_RTC_SYS_CACHE_PATH", "ROCFFT_LAYER"];

#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    /// The GPUs, with the one to time first.
    pub visible: &'a str,
    pub time_limit: Duration,
}

pub struct BenchProgram {
    path: PathBuf,
    /// `--token` came with ROCm 5.2.
    takes_token: bool,
    /// Before half precision came there was only `--double`.
    takes_precision: bool,
    /// This is set if even `--help` fails, as when the library crashes on loading.
    why_it_cannot_start: Option<String>,
}

pub enum BenchOutcome {
    /// A list of times for each library, and the problem's whole token if the program printed it.
    Timed {
        times: Vec<Vec<f64>>,
        token: Option<String>,
    },
    TooLarge,
    /// The program is too old for the problem.
    Unknown,
    Failed(String),
    Hung(String),
}

impl BenchProgram {
    pub fn at(exec: &Executor, path: PathBuf) -> Result<BenchProgram> {
        let (help, why_it_cannot_start) = match exec.read(cmd!("{path} --help")) {
            Err(error) if !is_interruption(&error) => (String::new(), Some(format!("{error:#}"))),
            help => (help?, None),
        };
        Ok(BenchProgram {
            takes_token: help.contains("--token"),
            takes_precision: help.contains("--precision"),
            why_it_cannot_start,
            path,
        })
    }

    /// Returns `None` if the program is too old for the problem.
    fn problem_arguments(&self, problem: &Problem) -> Option<Vec<String>> {
        // A program without `--precision` would read `half` in a token as single precision.
        if problem.precision == "half" && !self.takes_precision {
            return None;
        }
        if !problem.layout.is_empty() {
            return self.takes_token.then(|| vec!["--token".to_owned(), problem.to_string()]);
        }
        let lengths = crate::base::text::join(&problem.lengths, " ");
        let kind = match (problem.is_real, problem.is_forward) {
            (false, true) => "-t 0",
            (false, false) => "-t 1",
            (true, true) => "-t 2 --itype 2 --otype 3",
            (true, false) => "-t 3 --itype 3 --otype 2",
        };
        let precision = match problem.precision {
            name if self.takes_precision => format!("--precision {name}"),
            "double" => "--double".to_owned(),
            _ => String::new(),
        };
        let placement = if problem.is_in_place { "" } else { "-o" };
        let line =
            format!("--length {lengths} -b {} {kind} {precision} {placement}", problem.batch);
        Some(line.split_whitespace().map(str::to_owned).collect())
    }

    fn command(&self, problem: &Problem, libraries: &[PathBuf], visible: &str) -> Option<Command> {
        let (path, arguments) = (&self.path, self.problem_arguments(problem)?);
        let samples = SAMPLES.to_string();
        let mut command = cmd!("{path} {arguments...} -N {samples}");
        command.env("HIP_VISIBLE_DEVICES", visible);
        for library in libraries {
            command.arg("--lib").arg(library);
        }
        command.env(OWN_CACHE.0, OWN_CACHE.1);
        for name in DISTURBING {
            command.env_remove(name);
        }
        Some(command)
    }

    /// `libraries` are for `dyna-rocfft-bench`, since `rocfft-bench` is linked to its own.
    pub fn time(
        &self,
        exec: &Executor,
        problem: &Problem,
        libraries: &[PathBuf],
        under: Conditions,
    ) -> Result<BenchOutcome> {
        if let Some(why) = &self.why_it_cannot_start {
            return Ok(BenchOutcome::Failed(why.clone()));
        }
        let Some(command) = self.command(problem, libraries, under.visible) else {
            return Ok(BenchOutcome::Unknown);
        };
        let watch = Watch {
            time_limit: Some(under.time_limit),
            divert_to: Some(Path::new("/dev/null")),
            marks: &[TOKEN, SKIPPED],
            ..Watch::default()
        };
        let ended = match exec.attempt(command, watch) {
            Err(error) if !is_interruption(&error) => {
                return Ok(BenchOutcome::Failed(format!("{error:#}")));
            }
            ended => ended?,
        };
        let (marks, tail) = (&ended.summary.marks, ended.summary.tail());
        let last_line =
            tail.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("nothing");
        if ended.timed_out {
            let limit = duration(under.time_limit.as_secs_f64());
            return Ok(BenchOutcome::Hung(format!("it ran past the limit of {limit}")));
        } else if !ended.succeeded() {
            let how = ended.describe();
            return Ok(BenchOutcome::Failed(format!("{how}; it said: {last_line:.200}")));
        } else if marks.first(SKIPPED).is_some() {
            return Ok(BenchOutcome::TooLarge);
        }
        let printed =
            marks.first(TOKEN).and_then(|line| line[TOKEN.len()..].parse::<Problem>().ok());
        if printed.as_ref().is_some_and(|printed| !printed.has_shape_of(problem)) {
            return Ok(BenchOutcome::Unknown);
        }
        let token = if problem.layout.is_empty() { printed.map(|it| it.to_string()) } else { None };
        Ok(match times_in(&tail).filter(|times| times.len() == libraries.len().max(1)) {
            Some(times) => BenchOutcome::Timed { times, token },
            // Newer programs exit with status 0 after most of HIP's errors.
            None => BenchOutcome::Failed(format!(
                "it exited with status 0 and no usable times; it said: {last_line:.200}"
            )),
        })
    }
}

/// Returns `None` if a line of times is damaged, or if its times are too short to measure.
fn times_in(output: &str) -> Option<Vec<Vec<f64>>> {
    let parse = |line: &str| {
        let words = line.trim_end().strip_suffix(" ms")?.split_whitespace();
        let times: Vec<f64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        (times.iter().all(|time| time.is_finite() && *time >= 0.0) && median(&times) > 0.0)
            .then_some(times)
    };
    output.lines().filter_map(|line| line.strip_prefix(TIMES)).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn each_library_has_a_line_of_times() {
        let output = "Token: x\n\nExecution gpu time: 0.5 9.6e-05 2 ms\r\n\nExecution gpu time: 1 ms\nExecution gflops: 7";
        assert_eq!(times_in(output), Some(vec![vec![0.5, 9.6e-5, 2.0], vec![1.0]]));
    }

    #[test]
    fn whatever_is_read_as_times_can_be_divided_by() {
        const PIECES: &[&str] = &[" 1.5", " 0", " -1", " nan", " inf", " ms", " ms\n", "e9", "é"];
        let mut read = 0;
        check(texts(PIECES, 4), |end| {
            for times in times_in(&format!("{TIMES}{end}")).unwrap_or_default() {
                read += 1;
                assert!(median(&times).ln().is_finite());
            }
        });
        assert!(read > 20);
    }

    #[test]
    fn each_age_of_program_is_told_in_its_own_words() {
        let told = |takes_token, takes_precision, token: &str| {
            let program = BenchProgram {
                path: PathBuf::new(),
                takes_token,
                takes_precision,
                why_it_cannot_start: None,
            };
            program.problem_arguments(&token.parse().unwrap()).map(|words| words.join(" "))
        };
        let (double, half) =
            ("real_inverse_len_8_6_double_op_batch_3", "complex_forward_len_8_half_ip_batch_1");
        let strided = "complex_forward_len_8_single_ip_batch_1_istride_2_CI";
        assert_eq!(
            told(false, false, double).unwrap(),
            "--length 8 6 -b 3 -t 3 --itype 3 --otype 2 --double -o"
        );
        assert_eq!(told(true, true, half).unwrap(), "--length 8 -b 1 -t 0 --precision half");
        assert_eq!(told(true, false, strided).unwrap(), format!("--token {strided}"));
        assert_eq!((told(true, false, half), told(false, false, strided)), (None, None));
    }
}
