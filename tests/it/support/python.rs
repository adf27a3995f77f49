//! Real Python environments, wheels made on the spot, and an index on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::{PROJECT, Sandbox, tool};

/// A pair that is known to work.
pub const TORCH: &str = "2.13";
pub const FBGEMM: &str = "1.8.0";

const KEPT: &str = env!("CARGO_TARGET_TMPDIR");

/// A conda environment with the real torch, which the tool makes once and keeps between runs.
pub fn torch_environment() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(KEPT).join("torch");
        let sandbox = Sandbox::python().with("XDG_CACHE_HOME", KEPT).with("PREFIX", &prefix);
        sandbox.sh(&format!(
            "$XTASK env create \"$PREFIX\" --python 3.12 --compiler none --torch {TORCH} \
            --installer conda"
        ));
        prefix
    })
}

impl Sandbox {
    /// Shares the installers' caches, and never uses the product's default index.
    pub fn python() -> Sandbox {
        tool("uv");
        let sandbox = Sandbox::new()
            .with("UV_CACHE_DIR", format!("{KEPT}/uv"))
            .with("PIP_CACHE_DIR", format!("{KEPT}/pip"));
        let envs = sandbox.top.join("envs");
        let sandbox = sandbox.with("CONDA_ENVS_PATH", envs).with("CONDA_REGISTER_ENVS", "false");
        sandbox
            .with("XTASK_INDEX", "pypi")
            .with("XTASK_RETRY_SECONDS", "0.01")
            .with("NO_PROXY", "127.0.0.1")
    }

    /// An FBGEMM-shaped checkout in `repo`, and an active virtualenv that sees the real torch.
    pub fn fbgemm() -> Sandbox {
        let sandbox =
            Sandbox::python().with_fixture("fbgemm", "repo").with("BASE", torch_environment());
        sandbox.sh("\"$BASE/bin/python\" -m venv --system-site-packages venv");
        let venv = sandbox.path("venv");
        sandbox.with("VIRTUAL_ENV", venv)
    }

    /// Writes a wheel with a right RECORD into `dir`, and returns its path.
    pub fn wheel(&self, dir: &str, name: &str, version: &str, files: &[(&str, &str)]) -> String {
        let mut command = self.command("python3");
        command.arg(format!("{PROJECT}/tests/fixtures/make_wheel.py")).args([dir, name, version]);
        super::Running::start(command.args(files.iter().flat_map(|(path, text)| [path, text])))
            .wait()
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    }

    /// A wheel of version 1 that depends on the package `needs`.
    pub fn wheel_needing(&self, dir: &str, name: &str, needs: &str, files: &[(&str, &str)]) {
        self.add_requirement(&self.wheel(dir, name, "1", files), needs);
    }

    /// Adds a `Requires-Dist` line to a wheel.
    pub fn add_requirement(&self, wheel: &str, needs: &str) {
        let add_line = "import sys, zipfile
wheel, needs = sys.argv[1:]
with zipfile.ZipFile(wheel) as old:
    files = {path: old.read(path).decode() for path in old.namelist()}
metadata, record = (next(path for path in files if path.endswith(end)) for end in ('/METADATA', '/RECORD'))
files[metadata] += f'Requires-Dist: {needs}\\n'
files[record] = ''.join(f'{path},,\\n' for path in files)
with zipfile.ZipFile(wheel, 'w') as new:
    for path, text in files.items():
        new.writestr(path, text)";
        super::Running::start(self.command("python3").args(["-c", add_line, wheel, needs]))
            .wait()
            .succeeds();
    }

    /// A pytest for a machine with no index. Every file passes, if `code` runs.
    pub fn pretending_pytest_wheel(&self, dir: &str, code: &str) -> String {
        let main = format!(
            r#"{code}
import sys
events = next(word for word in sys.argv if word.startswith('--xtask-events=')).partition('=')[2]
with open(events, 'w') as file:
    print('{{"finished": {{"name": "test", "outcome": "passed", "seconds": 0}}}}', file=file)
    print('{{"ended": {{"selected": 1}}}}', file=file)"#
        );
        self.wheel(dir, "pytest", "1", &[("pytest.py", &main)])
    }

    /// The checkout in `repo`, with no tests, and an active virtualenv with stand-ins for torch and FBGEMM.
    pub fn pretending_fbgemm(variant: &str, platform: &str) -> Sandbox {
        let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
        let torch = sandbox.torch_wheel("wheels", "2.13.0", platform);
        let fbgemm = sandbox.pretending_fbgemm_wheel("wheels", "1.8.0", variant);
        sandbox.write("repo/fbgemm_gpu/requirements.txt", "").sh(&format!(
            "rm -r repo/fbgemm_gpu/test/*; uv venv -q venv; uv pip install -q --no-cache --python venv {torch} {fbgemm}"
        ));
        let venv = sandbox.path("venv");
        sandbox.with("VIRTUAL_ENV", venv)
    }

    /// A stand-in for a torch that this machine cannot run. It sees a GPU unless they are all hidden.
    pub fn torch_wheel(&self, dir: &str, version: &str, platform: &str) -> String {
        let facts = format!("__version__ = '{version}'\ncuda = hip = None\n{platform}\n");
        let code = "import os\nfrom .version import __version__\nclass cuda:\n    \
            is_available = lambda: os.environ.get('CUDA_VISIBLE_DEVICES') != ''\n    \
            get_device_name = lambda number: 'Stand-in GPU'";
        self.wheel(
            dir,
            "torch",
            version,
            &[
                ("torch/__init__.py", code),
                ("torch/distributed.py", ""),
                ("torch/version.py", &facts),
            ],
        )
    }

    /// An FBGEMM that passes verification on the stand-in torch. `build` is `[TARGET/]VARIANT`.
    pub fn pretending_fbgemm_wheel(&self, dir: &str, version: &str, build: &str) -> String {
        let (target, variant) = build.split_once('/').unwrap_or(("default", build));
        let modules = "'config docs quantize tbe tbe.cache tbe.ssd tbe.utils experimental.gen_ai \
            split_embedding_codegen_lookup_invokers'.split()";
        let code = format!(
            "import sys, torch, unittest.mock as mock\n\
             __version__, __target__, __variant__ = '{version}', '{target}', '{variant}'\n\
             sys.modules.update({{'fbgemm_gpu.' + name: torch for name in {modules}}})\n\
             torch.ones = torch.bfloat16 = torch.tensor = torch.ops = mock.Mock()\n\
             torch.ops.fbgemm.asynchronous_complete_cumsum().tolist.return_value = [0, 1, 3, 6]"
        );
        let name = if target == "default" {
            "fbgemm_gpu".to_owned()
        } else {
            format!("fbgemm_gpu_{target}")
        };
        self.fbgemm_wheel(dir, &name, version, build, &code)
    }

    /// An FBGEMM that says what it is, and runs `code` on import.
    pub fn fbgemm_wheel(
        &self,
        dir: &str,
        name: &str,
        version: &str,
        build: &str,
        code: &str,
    ) -> String {
        let (target, variant) = build.split_once('/').unwrap_or(("default", build));
        let built_as =
            format!(r#"{{"version": "{version}", "target": "{target}", "variant": "{variant}"}}"#);
        self.wheel(
            dir,
            name,
            version,
            &[
                ("fbgemm_gpu/__init__.py", code),
                ("fbgemm_gpu/docs/target.default.json.py", &built_as),
            ],
        )
    }
}

/// Serves a directory as a package index.
pub struct Mirror {
    pub address: String,
    /// Each request's head.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    /// Answers 503 for as long as a file called `down` is in `root`.
    pub fn serve(root: PathBuf) -> Mirror {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Mirror {
            address: listener.local_addr().unwrap().to_string(),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&mirror.requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let path = root.join(target[1..].replace("%2B", "+"));
                requests.lock().unwrap().push(head.join("\n"));
                let link = |entry: std::fs::DirEntry| {
                    format!("<a href=\"{0}\">{0}</a>", entry.file_name().display())
                };
                let listing = || {
                    path.read_dir()
                        .map(|entries| entries.flatten().map(link).collect::<String>().into_bytes())
                };
                let (status, body) = match std::fs::read(&path).or_else(|_| listing()) {
                    _ if root.join("down").exists() => ("503 Service Unavailable", Vec::new()),
                    Ok(body) => ("200 OK", body),
                    Err(_) => ("404 Not Found", Vec::new()),
                };
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status}\r\nContent-Type: text/html\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                if head[0].starts_with("GET") {
                    let _ = stream.write_all(&body);
                }
            }
        });
        mirror
    }
}
