//! An FBGEMM checkout, and which of its tests apply to a build.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{BuildKind, BuildVariant, ReleaseSpec, Target};
use crate::base::fingerprint::stored_fingerprint;
use crate::base::text::unique;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::host::git::git;
use crate::python::required_name;

pub const TEST_TOOLS: &[&str] = &["pytest", "expecttest"];

pub struct FbgemmCheckout {
    pub root: PathBuf,
}

impl FbgemmCheckout {
    /// Opens `source`, or else the checkout around the current directory, or else `~/FBGEMM`.
    pub fn open(source: Option<&Path>) -> Result<FbgemmCheckout> {
        let start = paths::resolve(&paths::absolute(source.unwrap_or(Path::new("."))));
        let is_root = |dir: &Path| {
            ["setup.py", "test"].iter().any(|sign| dir.join("fbgemm_gpu").join(sign).exists())
        };
        // A mistyped --source must not fall back on the checkout around it.
        let mut candidates: Vec<PathBuf> = if start.is_dir() {
            start.ancestors().map(Path::to_owned).collect()
        } else {
            Vec::new()
        };
        if source.is_none() {
            candidates.push(paths::home().join("FBGEMM"));
        }
        let Some(root) = candidates.iter().find(|dir| is_root(dir)) else {
            refuse!(
                "{} is not in an FBGEMM checkout", start.display();
                "name one with --source DIR; it has fbgemm_gpu/setup.py"
            );
        };
        Ok(FbgemmCheckout { root: paths::resolve(root) })
    }

    pub fn package_dir(&self) -> PathBuf {
        self.root.join("fbgemm_gpu")
    }

    pub fn requirements(&self) -> Option<PathBuf> {
        Some(self.package_dir().join("requirements.txt")).filter(|file| file.is_file())
    }

    /// The lines of its requirements, without comments and options.
    pub fn requirement_lines(&self) -> Result<Vec<String>> {
        let text =
            files::read_text(self.package_dir().join("requirements.txt"))?.unwrap_or_default();
        let lines = text.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
        Ok(lines
            .filter(|line| line.starts_with(char::is_alphanumeric))
            .map(str::to_owned)
            .collect())
    }

    /// Names the packages that its requirements and its tests take from an index.
    pub fn required_names(&self) -> Result<Vec<String>> {
        let lines = self.requirement_lines()?;
        let by_name = lines.iter().map(String::as_str).filter(|line| !line.contains('@'));
        Ok(by_name.chain(TEST_TOOLS.iter().copied()).map(required_name).collect())
    }

    /// The tests that upstream runs for `build`, their helpers, and the package that they import.
    pub fn python_files_of_tests(&self, build: BuildKind) -> Vec<PathBuf> {
        let dirs = self.test_dirs(build).into_iter().chain([self.package_dir().join("fbgemm_gpu")]);
        let mut found: Vec<_> = dirs.flat_map(|dir| files::matching(&dir, "**/*.py")).collect();
        found.retain(|file| {
            file.is_file() && !ignored(build).iter().any(|name| file.ends_with(name))
        });
        found
    }

    pub fn test_dirs(&self, build: BuildKind) -> Vec<PathBuf> {
        let dirs: &[&str] = match (build.target, build.variant) {
            (Target::Default, _) => &["test"],
            (Target::Genai, BuildVariant::Cuda) => {
                &["experimental/gen_ai/test", "experimental/example/test", "experimental/gemm/test"]
            }
            (Target::Genai, _) => &["experimental/gen_ai/test"],
            (Target::Hstu, _) => &["experimental/hstu/test"],
        };
        dirs.iter().map(|dir| self.package_dir().join(dir)).collect()
    }

    /// Lists every `*_test.py` that upstream runs for `build`, and refuses if there is none.
    pub fn tests(&self, build: BuildKind) -> Result<Vec<PathBuf>> {
        let dirs = self.test_dirs(build);
        let mut files = Vec::new();
        for dir in &dirs {
            let ignored: Vec<PathBuf> = ignored(build).iter().map(|name| dir.join(name)).collect();
            let found = files::matching(dir, "**/*_test.py").into_iter();
            files.extend(found.filter(|path| path.is_file() && !ignored.contains(path)));
        }
        if files.is_empty() {
            refuse!(
                "{} has no *_test.py for {build}", dirs[0].display();
                "give --source a checkout of the same release"
            );
        }
        Ok(files)
    }

    /// The fingerprint changes with the tests and their data, and not with what running them leaves behind.
    /// `selectors` name the tests that run, and `selected` their files.
    pub fn fingerprint_tests(
        &self,
        exec: &Executor,
        build: BuildKind,
        selectors: &[PathBuf],
        selected: Vec<PathBuf>,
    ) -> Result<String> {
        let requirements = self.requirements();
        let chosen = stored_fingerprint(selectors.iter().chain(&requirements).map(|file| {
            file.strip_prefix(&self.root).unwrap_or(file).as_os_str().as_encoded_bytes()
        }));
        let mut files: Vec<PathBuf> = selected.into_iter().chain(requirements).collect();
        for dir in self.test_dirs(build) {
            files.extend(test_inputs(exec, &dir)?);
        }
        let mut contents = Vec::new();
        for file in unique(files) {
            contents.push(contents_of(&file)?);
        }
        contents.push(chosen.into_bytes());
        Ok(stored_fingerprint(contents))
    }

    /// Reads the Triton release that upstream builds with.
    pub fn triton_pin(&self) -> Result<Option<ReleaseSpec>> {
        let script = files::read_text(self.root.join(".github/scripts/utils_triton.bash"))?
            .unwrap_or_default();
        Ok(script.lines().find_map(|line| {
            line.trim().strip_prefix("local triton_version=")?.trim_matches('"').parse().ok()
        }))
    }
}

/// Lists the files in a test directory that git tracks, and its other Python and JSON files.
fn test_inputs(exec: &Executor, dir: &Path) -> Result<Vec<PathBuf>> {
    let is_left_by_a_run = |file: &PathBuf| {
        let mut parts = file.strip_prefix(dir).unwrap_or(file).iter();
        parts.any(|part| part.as_encoded_bytes().starts_with(b".") || part == "__pycache__")
    };
    let mut present = files::files_under(dir)?;
    present.retain(|file| !is_left_by_a_run(file));

    let mut inputs = Vec::new();
    if dir.is_dir() && paths::top_of_checkout(dir).is_some() {
        let listed = exec.read(git(dir, ["ls-files", "-z"]));
        exec.check_interruption()?;
        match listed {
            Ok(tracked) => inputs.extend(tracked.split_terminator('\0').map(|file| dir.join(file))),
            Err(error) => {
                let dir = dir.display();
                exec.report.warn(format!(
                    "git cannot list {dir} ({error}), so every file there counts as test data"
                ));
                return Ok(present);
            }
        }
    }
    present
        .retain(|file| file.extension().is_some_and(|ending| ending == "py" || ending == "json"));
    inputs.extend(present);
    Ok(inputs)
}

/// git also lists deleted files and submodules, which have no contents.
fn contents_of(file: &Path) -> Result<Vec<u8>> {
    match std::fs::read(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok(Vec::new())
        }
        read => read.with_context(|| format!("cannot read {}", file.display())),
    }
}

fn ignored(build: BuildKind) -> Vec<&'static str> {
    const ON_ANY_GPU: &[&str] = &[
        "moe/layers_test.py",
        "attention/blackwell_fmha_test.py",
        "attention/blackwell_attention_splitk_test.py",
    ];
    const ON_ROCM: &[&str] = &[
        "batched_unary_embeddings_test.py",
        "sll/triton_sll_test.py",
        "gather_scatter/gather_scatter_test.py",
    ];
    let mut names = match build.variant {
        BuildVariant::Cpu | BuildVariant::Docs => vec!["uvm/copy_test.py", "uvm/uvm_test.py"],
        BuildVariant::Cuda => ON_ANY_GPU.to_vec(),
        BuildVariant::Rocm => [ON_ANY_GPU, ON_ROCM].concat(),
    };
    if build.target == Target::Hstu {
        names.push("tma_error_test.py");
    }
    names
}
