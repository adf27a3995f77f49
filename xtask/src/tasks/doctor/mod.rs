//! `doctor`: what this machine has, and what each command still needs.

mod python;
mod rocm;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::base::format::{size, table};
use crate::base::invocation::as_called;
use crate::base::text::join;
use crate::base::version::Version;
use crate::base::{dirs, parallel};
use crate::exec::Executor;
use crate::host::{self, install_command};
use crate::python::conda::{self, Conda};
use crate::python::{Environment, active_prefix};
use crate::report::{ErrorReport, inert_json};
use crate::rocm::Rocm;
use crate::tasks::libraries::ROWS;

/// Show what this machine has, and what each command still needs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask doctor\n  cargo xtask doctor --env build --json")]
pub struct Options {
    /// The Python environment to look in [default: the active one]
    #[arg(long, value_name = "NAME|PATH")]
    env: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Capability {
    name: &'static str,
    ok: bool,
    detail: String,
    cure: Option<String>,
    /// The commands that have these words need it here, beyond their `NEEDS`.
    #[serde(skip)]
    needed_by: Option<&'static str>,
}

impl Capability {
    fn found(name: &'static str, detail: impl Into<String>) -> Capability {
        Capability { name, ok: true, detail: detail.into(), cure: None, needed_by: None }
    }

    fn missing(name: &'static str, detail: impl Into<String>, cure: Option<&str>) -> Capability {
        Capability { ok: false, cure: cure.map(as_called), ..Capability::found(name, detail) }
    }

    fn of_error(name: &'static str, error: &anyhow::Error) -> Capability {
        let ErrorReport { message, details, help, .. } = error.into();
        let said = join(details.iter().map(|line| line.trim()), " ");
        let detail = if said.is_empty() { message } else { format!("{message}: {said}") };
        Capability::missing(name, detail, help.first().map(String::as_str))
    }
}

/// Each command has a list of needs, and a need is met by any one of the items between its bars.
const NEEDS: &[(&str, &str)] = &[
    ("build rccl", "ROCm, HIP compiler, HIP build|RCCL build, CMake, Make"),
    ("build rccl --ninja", "ROCm, HIP compiler, HIP build|RCCL build, CMake, Ninja"),
    ("build rocfft --clients", "ROCm, HIP compiler, HIP build, CMake, Make, hipRAND"),
    ("test rccl", "ROCm, HIP compiler, HIP build|RCCL build, CMake, Make, GPUs"),
    ("test rocfft", "ROCm, HIP compiler, HIP build, CMake, Make, hipRAND, GPUs"),
    ("perf-build rocfft", "ROCm, HIP compiler, HIP build, CMake, Ninja|Make, git, hipRAND"),
    ("perf-compare rocfft", "ROCm, HIP compiler, HIP build, CMake, Ninja|Make, git, hipRAND, GPUs"),
    ("env, matrix fbgemm", "conda"),
    ("matrix fbgemm --slurm", "conda, Slurm"),
    ("install fbgemm", "torch"),
    ("test fbgemm", "torch, FBGEMM"),
    ("ci hip-tpl", "C++ compiler, CMake, Ninja, git, GPUs"),
    ("check headers", ""),
];

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    // A broken environment is an error only if the user named it.
    let environment = match &options.env {
        Some(name) => Some(Ok(Environment::choose(exec, Some(name))?)),
        None => active_prefix().map(|_| Environment::choose(exec, None)),
    };
    let parts: [&(dyn Fn() -> Vec<Capability> + Sync); 4] = [
        &|| rocm::items(exec),
        &|| tool_items(exec),
        &|| python::items(exec, environment.as_ref()),
        &capacity_items,
    ];
    let parts = parallel::map(&parts, parts.len(), |_, part| part());
    let items: Vec<Capability> = parts.into_iter().flatten().collect();
    exec.check_interruption()?;

    let (mut commands, mut readiness) = (Vec::new(), Vec::new());
    let own = NEEDS
        .iter()
        .map(|(command, needs)| (command.to_string(), unmet_needs(command, needs, &items)));
    let mut all = Vec::from_iter(own.chain(needs_of_rows(exec, &items)?));
    all.sort_by_key(|(command, _)| !command.starts_with("build "));
    for (command, lacking) in all {
        commands.push(json!({"command": command, "needs": lacking}));
        let state = match lacking[..] {
            [] => "ready".to_owned(),
            _ => format!("needs {}", lacking.join(", ")),
        };
        readiness.push(vec![command, state]);
    }
    let data = json!({"version": 1, "items": items, "commands": commands});
    if options.json {
        exec.report.document(inert_json(&format!("{data:#}\n")));
        return Ok(());
    }
    let mut rows = Vec::new();
    for Capability { name, ok, detail, cure, .. } in items {
        rows.push(vec![if ok { "ok" } else { "--" }.to_owned(), name.to_owned(), detail]);
        rows.extend(cure.map(|cure| vec![String::new(), String::new(), format!("help: {cure}")]));
    }
    exec.report.result(&format!("{}\n{}", table(&rows), table(&readiness)), &data);
    Ok(())
}

/// Each library's `build`, with what it lacks of the tools and of the other libraries.
fn needs_of_rows(
    exec: &Executor,
    items: &[Capability],
) -> Result<Vec<(String, Vec<&'static str>)>> {
    let rocm = Rocm::find_if_usable(exec)?;
    let of_row = ROWS.iter().map(|row| {
        let packages =
            row.needs.iter().filter(|need| !need.is_for_clients).map(|need| need.package);
        let lacking =
            packages.filter(|name| !rocm.as_ref().is_some_and(|rocm| rocm.sees_package(name)));
        let tools = unmet_needs("", "ROCm, HIP compiler, HIP build, CMake, Make", items);
        (format!("build {}", row.library.project), tools.into_iter().chain(lacking).collect())
    });
    Ok(of_row.collect())
}

fn unmet_needs(command: &str, needs: &'static str, items: &[Capability]) -> Vec<&'static str> {
    let is_ok = |name: &str| items.iter().any(|item| item.name == name && item.ok);
    let unmet = needs.split_terminator(", ").filter(|choices| !choices.split('|').any(is_ok));
    let is_its = |item: &&Capability| item.needed_by.is_some_and(|it| command.contains(it));
    let own = items.iter().filter(|item| !item.ok).filter(is_its).map(|item| item.name);
    unmet.filter_map(|choices| choices.split('|').next()).chain(own).collect()
}

fn program(exec: &Executor, name: &'static str, path: Option<PathBuf>, cure: &str) -> Capability {
    let Some(path) = path else { return Capability::missing(name, "not found", Some(cure)) };
    match exec.read(cmd!("{path} --version")) {
        Ok(said) => {
            let line = said.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
            let mut numbers = line.split_whitespace().filter_map(Version::find);
            let version = numbers.rfind(|version| version.parts().len() > 1);
            Capability::found(name, format!("{} {}", path.display(), join(version, "")))
        }
        Err(error) => {
            let broken = Capability::of_error(
                name,
                &error.context(format!("{} does not run", path.display())),
            );
            Capability { cure: broken.cure.or(Some(cure.to_owned())), ..broken }
        }
    }
}

fn tool_items(exec: &Executor) -> Vec<Capability> {
    let tool = |name, programs: &[&str]| {
        let path = programs.iter().find_map(|program| host::find(program));
        program(exec, name, path, &install_command(programs[0]))
    };
    let for_ccache = format!(
        "builds reuse their results without it; to share them with a team: {}",
        install_command("ccache")
    );
    vec![
        tool("C++ compiler", &["c++", "g++", "clang++"]),
        tool("CMake", &["cmake", "cmake3"]),
        tool("Ninja", &["ninja"]),
        tool("Make", &["make"]),
        tool("git", &["git"]),
        // Slurm's programs look for a controller before they print their version, so none is run.
        match host::require("sbatch") {
            Ok(path) => Capability::found("Slurm", path.display().to_string()),
            Err(_) => Capability::missing("Slurm", "not found", Some(&install_command("sbatch"))),
        },
        program(exec, "conda", Conda::find().map(|conda| conda.program), conda::HOW_TO_GET),
        program(exec, "compiler cache", host::find("ccache"), &for_ccache),
        program(exec, "uv", host::find("uv"), "pip is used instead; `pip install uv` is faster"),
    ]
}

fn capacity_items() -> Vec<Capability> {
    let amount = |bytes: Option<u64>| bytes.map_or("an unknown amount".to_owned(), size);
    let here = amount(host::free_space(Path::new(".")));
    let cache = amount(host::free_space(&dirs::cache_dir()));
    vec![
        Capability::found("cores", host::usable_cores().to_string()),
        Capability::found("memory", format!("{} available", amount(host::available_memory()))),
        Capability::found("disk", format!("{here} free here, {cache} for the cache")),
    ]
}
