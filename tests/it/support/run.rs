use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// A command in a process group of its own, which ends with it.
pub struct Running {
    child: Child,
    streams: [File; 2],
    is_reaped: bool,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [stdout, stderr] = [0, 1].map(|at| streams[at].try_clone().unwrap());
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0);
        // Another test's fork may briefly hold open a script that was just written.
        let mut child = command.spawn();
        while child
            .as_ref()
            .is_err_and(|error| error.kind() == std::io::ErrorKind::ExecutableFileBusy)
        {
            child = command.spawn();
        }
        Running { child: child.unwrap(), streams, is_reaped: false }
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(self.child.id() as i32, signal) };
    }

    /// As a terminal does on Ctrl-C, or a CI system on a time-out.
    pub fn signal_group(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(-(self.child.id() as i32), signal) };
    }

    pub fn has_ended(&self) -> bool {
        !super::is_running(&self.child.id().to_string())
    }

    pub fn output_so_far(&self) -> String {
        let read =
            |file: &File| std::fs::read(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap();
        String::from_utf8_lossy(&self.streams.each_ref().map(read).concat()).into_owned()
    }

    pub fn wait_until_it_says(&self, words: &str) {
        super::wait_until(words, || {
            let has_ended = self.has_ended();
            let said = self.output_so_far();
            assert!(
                !has_ended || said.contains(words),
                "it ended without saying {words:?}:\n{said}"
            );
            said.contains(words)
        });
    }

    pub fn wait(mut self) -> Run {
        let status = self.child.wait().unwrap();
        self.is_reaped = true;
        let [stdout, stderr] = self.streams.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Run { code: status.code().unwrap_or_else(|| -status.signal().unwrap()), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.is_reaped {
            self.signal_group(libc::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

pub struct Run {
    /// Negative for death by a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.code, code, "{}", self.output());
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        self.exits(0)
    }

    #[track_caller]
    pub fn refuses(self, words: &str) -> Run {
        self.exits(2).says(words).never_says("==> summary")
    }

    /// Checks stderr, which has progress, notes and errors.
    #[track_caller]
    pub fn says(self, words: &str) -> Run {
        assert!(self.stderr.contains(words), "stderr lacks {words:?}:\n{}", self.output());
        self
    }

    /// Checks stdout, which has results.
    #[track_caller]
    pub fn prints(self, words: &str) -> Run {
        assert!(self.stdout.contains(words), "stdout lacks {words:?}:\n{}", self.output());
        self
    }

    /// Checks both streams.
    #[track_caller]
    pub fn never_says(self, words: &str) -> Run {
        assert!(!self.output().contains(words), "found {words:?} in:\n{}", self.output());
        self
    }

    /// How many compiles really ran, by the summary.
    pub fn compiles(&self) -> usize {
        let misses = |rest: &str| {
            let (hits, all) = rest.split_once(')').unwrap().0.split_once(" of ").unwrap();
            all.parse::<usize>().unwrap() - hits.parse::<usize>().unwrap()
        };
        self.stderr.split("% hits (").skip(1).map(misses).sum()
    }

    /// What the `help:` lines have in backticks.
    pub fn commands_offered(&self) -> Vec<String> {
        let cures = self.stderr.lines().filter(|line| line.starts_with("help: "));
        let commands = cures.flat_map(|cure| cure.split('`').skip(1).step_by(2));
        commands
            .map(|command| {
                command
                    .strip_prefix("xtask ")
                    .map_or(command.to_owned(), |rest| format!("$XTASK {rest}"))
            })
            .collect()
    }

    /// The lines of `--reporter json` that are of one kind.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }
}
