//! A scratch directory to run `xtask` in, and what a run printed.

mod browser;
mod python;
mod redis;
mod rocm;
mod run;
mod slurm;
pub mod snapshot;
pub mod words;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use self::python::{FBGEMM, Mirror, TORCH};
pub use self::redis::Redis;
pub use self::run::{Run, Running};

pub const XTASK: &str = env!("CARGO_BIN_EXE_xtask");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// Variables that would let the caller's surroundings into a test.
const SCRUBBED: &[&str] = &[
    "ROCM_",
    "HIP_",
    "HSA_",
    "ROCR_",
    "CCACHE_",
    "SCCACHE_",
    "CMAKE_",
    "XTASK",
    "GITHUB_",
    "BUILDBOT_",
    "SLURM_",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "NO_COLOR",
    "CXX",
    "CC",
    "CPATH",
    "CFLAGS",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "DESTDIR",
    "ONLY_FUNCS",
    "MAKEFLAGS",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "CUDA_",
    "UT_",
];

pub struct Sandbox {
    _dir: tempfile::TempDir,
    /// Holds `work`, and beside it the caches and stand-ins.
    pub top: PathBuf,
    /// The current directory of every command.
    pub work: PathBuf,
    variables: Vec<(String, String)>,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox::named("work")
    }

    pub fn named(name: &str) -> Sandbox {
        Sandbox::under(&std::env::temp_dir(), name)
    }

    pub fn under(parent: &Path, name: &str) -> Sandbox {
        let dir = tempfile::Builder::new().prefix("xtask").tempdir_in(parent).unwrap();
        let top = dir.path().canonicalize().unwrap();
        let work = top.join(name);
        fs::create_dir_all(&work).unwrap();
        fs::create_dir(top.join("bin")).unwrap();
        let path = format!("{}:{}", top.join("bin").display(), std::env::var("PATH").unwrap());
        let mut sandbox = Sandbox { _dir: dir, top: top.clone(), work, variables: Vec::new() };
        for (name, dir) in
            [("XDG_CACHE_HOME", "cache"), ("XDG_STATE_HOME", "state"), ("CCACHE_DIR", "ccache")]
        {
            sandbox = sandbox.with(name, top.join(dir));
        }
        for role in ["AUTHOR", "COMMITTER"] {
            sandbox = sandbox
                .with(&format!("GIT_{role}_NAME"), "test")
                .with(&format!("GIT_{role}_EMAIL"), "test@localhost");
        }
        sandbox
            .with("PATH", path)
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_SYSTEM", format!("{PROJECT}/tests/fixtures/gitconfig"))
    }

    /// Sets an environment variable.
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Sandbox {
        self.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    pub fn with_fixture(self, fixture: &str, at: &str) -> Sandbox {
        let to = self.path(at);
        fs::create_dir_all(&to).unwrap();
        let from = format!("{PROJECT}/tests/fixtures/{fixture}/.");
        assert!(Command::new("cp").arg("-R").arg(from).arg(to).status().unwrap().success());
        self
    }

    /// Takes programs off the PATH.
    pub fn without(self, programs: &[&str]) -> Sandbox {
        let path = &self.variables.iter().rfind(|(name, _)| name == "PATH").unwrap().1;
        let rest = self.top.join(format!("without-{}", programs.join("-")));
        fs::create_dir(&rest).unwrap();
        let entries =
            std::env::split_paths(path).filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
        for entry in
            entries.filter(|entry| !programs.iter().any(|program| entry.file_name() == *program))
        {
            let _ = symlink(entry.path(), rest.join(entry.file_name()));
        }
        self.with("PATH", rest)
    }

    /// Adds the command `on_small_disk LINE`, which runs a line with a new file system at `dir`.
    pub fn with_small_disk(self, dir: &str, size: &str) -> Sandbox {
        let mount = format!("mount -t tmpfs -o size={size} disk {dir}");
        self.script(
            "../bin/on_small_disk",
            &format!(
                "mkdir -p {dir}; exec unshare --map-root-user --mount bash -ec \"{mount}; $1\""
            ),
        );
        self
    }

    /// Adds the commands `as_root` and `as_nobody`, and the executable as `xtask`, where every user can reach it.
    pub fn with_other_users(self) -> Sandbox {
        tool("setpriv");
        let root = r#"[ "$(id -u)" = 0 ] && exec "$@"; exec sudo --preserve-env env -u SUDO_UID PATH="$PATH" "$@""#;
        let nobody = format!(
            "exec as_root setpriv --reuid=65534 --regid=65534 --clear-groups \
            env -u XDG_CACHE_HOME -u XDG_STATE_HOME -u CCACHE_DIR HOME={}/home \"$@\"",
            self.top.display()
        );
        self.script("../bin/as_root", root).script("../bin/as_nobody", &nobody);
        self.sh("chmod 755 ..; mkdir -m 777 ../home; cp \"$XTASK\" ../bin/xtask");
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.work.join(path)
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(
            &fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}")),
        )
        .into_owned()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Sandbox {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
        self
    }

    pub fn append(&self, path: &str, text: &str) -> &Sandbox {
        self.write(path, self.read(path) + text)
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Sandbox {
        assert!(self.read(path).contains(old), "{path} lacks {old:?}");
        self.write(path, self.read(path).replace(old, new))
    }

    /// Writes a shell script; `../bin` is first on the PATH.
    pub fn script(&self, path: &str, body: &str) -> &Sandbox {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        // Were it open here, another test's fork would inherit it, and it could not be run meanwhile.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
        let status = Command::new("sh").args(["-c", write]).arg(self.path(path)).arg(body).status();
        assert!(status.unwrap().success());
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| SCRUBBED.iter().any(|start| name.starts_with(start)))
        {
            command.env_remove(name);
        }
        // By this the tool would take itself to have been started by `cargo xtask`.
        command.env_remove("CARGO_PKG_NAME");
        command.current_dir(&self.work).envs(self.variables.iter().cloned()).env("XTASK", XTASK);
        command
    }

    pub fn xtask(&self, line: &str) -> Run {
        self.start(line).wait()
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(XTASK).args(shlex::split(line).unwrap()))
    }

    /// Runs a line of bash, in which `$XTASK` is the executable.
    pub fn bash(&self, line: &str) -> Run {
        Running::start(self.command("bash").args(["-eo", "pipefail", "-c", line])).wait()
    }

    /// The trimmed output of a line of bash that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.bash(line).succeeds().stdout.trim().to_owned()
    }

    /// Every file with its size and time, to show that nothing changed.
    pub fn snapshot(&self) -> String {
        self.sh("find .. -printf '%p %s %T@\\n' | sort")
    }

    /// Waits for `maker` to make a file.
    #[track_caller]
    pub fn wait_for(&self, path: &str, maker: &Running) {
        wait_until(path, || maker.has_ended() || self.has(path));
        assert!(self.has(path), "it ended without making {path}:\n{}", maker.output_so_far());
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(600), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|dir| dir.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs {name}; scripts/test.sh installs it"))
}
