//! `doctor`: what this machine has, and what each command still needs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::conda::{self, Conda};
use crate::exec::Executor;
use crate::gpu::LocalGpus;
use crate::host::{self, install_command};
use crate::paths::{self, variable};
use crate::python::fit::{Package, torch_for};
use crate::python::{Environment, active_prefix};
use crate::rocm::Rocm;
use crate::text::{join, size, table};
use crate::version::Version;

/// Variables that change which GPUs are seen, or what they are called.
const GPU_VARIABLES: [&str; 4] = [
    "HSA_OVERRIDE_GFX_VERSION",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];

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
struct Item {
    name: &'static str,
    ok: bool,
    detail: String,
    /// How to get it, when it is missing.
    cure: Option<String>,
}

impl Item {
    fn found(name: &'static str, detail: impl Into<String>) -> Item {
        Item { name, ok: true, detail: detail.into(), cure: None }
    }

    fn missing(
        name: &'static str,
        detail: impl Into<String>,
        cure: impl Into<Option<String>>,
    ) -> Item {
        Item { name, ok: false, detail: detail.into(), cure: cure.into() }
    }

    fn of_error(name: &'static str, error: &anyhow::Error) -> Item {
        let problem = crate::report::Problem::from(error);
        Item::missing(name, problem.message, problem.help.into_iter().next())
    }
}

/// Each command with its needs. A need is met by any one of its items.
const NEEDS: &[(&str, &[&[&str]])] = &[
    ("build rccl", &[&["ROCm"], &["HIP compiler"], &["CMake"], &["Make", "Ninja"]]),
    (
        "perf-build rocfft",
        &[&["ROCm"], &["HIP compiler"], &["CMake"], &["Ninja", "Make"], &["git"]],
    ),
    ("env, matrix fbgemm", &[&["conda"]]),
    ("matrix fbgemm --slurm", &[&["conda"], &["Slurm"]]),
    ("install fbgemm", &[&["torch"]]),
    ("test fbgemm", &[&["torch"], &["FBGEMM"]]),
    ("ci hip-tpl", &[&["C++ compiler"], &["CMake"], &["Ninja"], &["git"], &["GPUs"]]),
    ("check headers", &[]),
];

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let environment = (options.env.is_some() || active_prefix().is_some())
        .then(|| Environment::choose(exec, options.env.as_deref()));
    let environment = match environment {
        Some(Err(error)) if options.env.is_some() => return Err(error),
        other => other,
    };
    let rocm = Rocm::require(exec);
    let parts: [&(dyn Fn() -> Vec<Item> + Sync); 4] = [
        &|| rocm_items(exec, &rocm),
        &|| tool_items(exec),
        &|| python_items(exec, environment.as_ref()),
        &capacity_items,
    ];
    let items: Vec<Item> =
        crate::parallel::map(&parts, parts.len(), |_, part| part()).into_iter().flatten().collect();

    let is_ok = |name: &&str| items.iter().any(|item| item.name == *name && item.ok);
    let lacks = |needs: &[&[&'static str]]| {
        needs
            .iter()
            .filter(|choices| !choices.iter().any(is_ok))
            .map(|choices| choices[0])
            .collect::<Vec<_>>()
    };
    let commands: Vec<_> = NEEDS
        .iter()
        .map(|(command, needs)| json!({"command": command, "needs": lacks(needs)}))
        .collect();
    let data = json!({"version": 1, "items": items, "commands": commands});
    if options.json {
        exec.report.document(crate::report::inert_json(&format!("{data:#}\n")));
        return Ok(());
    }
    let rows = |item: &Item| {
        let row = vec![
            if item.ok { "ok" } else { "--" }.to_owned(),
            item.name.to_owned(),
            item.detail.clone(),
        ];
        [row]
            .into_iter()
            .chain(
                item.cure
                    .iter()
                    .map(|cure| vec![String::new(), String::new(), format!("help: {cure}")]),
            )
            .collect::<Vec<_>>()
    };
    let readiness = NEEDS.iter().map(|(command, needs)| match lacks(needs) {
        lacking if lacking.is_empty() => vec![command.to_string(), "ready".to_owned()],
        lacking => vec![command.to_string(), format!("needs {}", join(lacking, ", "))],
    });
    exec.report.result(
        &format!(
            "{}\n{}",
            table(&items.iter().flat_map(rows).collect::<Vec<_>>()),
            table(&readiness.collect::<Vec<_>>())
        ),
        &data,
    );
    Ok(())
}

fn rocm_items(exec: &Executor, rocm: &Result<Rocm>) -> Vec<Item> {
    let mut items = match rocm {
        Err(error) => vec![Item::of_error("ROCm", error)],
        Ok(rocm) => vec![
            Item::found("ROCm", format!("{} (from {})", rocm.root.display(), rocm.origin)),
            rocm.version().map_or(
                Item::missing("ROCm version", "no file under the root gives it", None),
                |(version, from)| Item::found("ROCm version", format!("{version} (from {from})")),
            ),
            match rocm.compilers() {
                Ok(compilers) => {
                    program(exec, "HIP compiler", Some(compilers.cxx), || install_command("hipcc"))
                }
                Err(error) => Item::of_error("HIP compiler", &error),
            },
        ],
    };
    let gpus = LocalGpus::detect(exec, rocm.as_ref().ok());
    let set = GPU_VARIABLES
        .iter()
        .filter_map(|name| Some(format!("; {name}={} is set", variable(name)?)))
        .collect::<String>();
    let counted = gpus.targets().0.into_iter().map(|target| {
        format!("{} x {target}", gpus.devices.iter().filter(|device| **device == target).count())
    });
    items.push(match (gpus.devices.is_empty(), gpus.is_blocked) {
        (true, _) => Item::missing("GPUs", format!("none: {}{set}", gpus.absence), None),
        (false, true) => Item::missing(
            "GPUs",
            format!("{}, but {}{set}", join(counted, ", "), gpus.absence),
            None,
        ),
        (false, false) => {
            Item::found("GPUs", format!("{} (from {}){set}", join(counted, ", "), gpus.origin))
        }
    });
    items
}

fn program(
    exec: &Executor,
    name: &'static str,
    path: Option<PathBuf>,
    cure: impl FnOnce() -> String,
) -> Item {
    let Some(path) = path else { return Item::missing(name, "not found", cure()) };
    match host::version_line(exec, &path) {
        Some(line) => {
            let version = line
                .split_whitespace()
                .rev()
                .find_map(|word| Version::find(word).filter(|version| version.parts().len() > 1));
            Item::found(
                name,
                format!(
                    "{} {}",
                    path.display(),
                    version.map(|version| version.to_string()).unwrap_or_default()
                ),
            )
        }
        None => Item::missing(name, format!("{} does not run", path.display()), cure()),
    }
}

fn tool_items(exec: &Executor) -> Vec<Item> {
    let tools: [(&str, &[&str]); 7] = [
        ("C++ compiler", &["c++", "g++", "clang++"]),
        ("CMake", &["cmake", "cmake3"]),
        ("Ninja", &["ninja"]),
        ("Make", &["make"]),
        ("compiler cache", &["ccache", "sccache"]),
        ("git", &["git"]),
        ("Slurm", &["scancel"]),
    ];
    let item = |(name, programs): (_, &[&str])| match name {
        // Slurm's programs look for a controller before they print their version.
        "Slurm" => host::require("sbatch").map_or_else(
            |_| Item::missing(name, "not found", install_command("sbatch")),
            |path| Item::found(name, path.display().to_string()),
        ),
        _ => program(exec, name, programs.iter().find_map(|program| host::find(program)), || {
            install_command(programs[0])
        }),
    };
    let mut items: Vec<Item> = tools.into_iter().map(item).collect();
    items.push(program(exec, "conda", Conda::find().map(|conda| conda.program), || {
        conda::HOW_TO_GET.to_owned()
    }));
    items.push(program(exec, "uv", host::find("uv"), || {
        "pip is used instead; `pip install uv` is faster".to_owned()
    }));
    items
}

fn python_items(exec: &Executor, environment: Option<&Result<Environment>>) -> Vec<Item> {
    let no_torch = |why: String| {
        vec![Item::missing(
            "torch",
            why,
            "`cargo xtask env create NAME --torch release`, then --env NAME".to_owned(),
        )]
    };
    let environment = match environment {
        None => return no_torch("no environment is active".to_owned()),
        Some(Err(error)) => return vec![Item::of_error("torch", error)],
        Some(Ok(environment)) => environment,
    };
    let python = match environment.describe(exec) {
        Ok(python) => python,
        Err(error) => return vec![Item::of_error("torch", &error)],
    };
    let place = format!("Python {} in {}", python.version, environment.prefix.display());
    let Some(torch) = &python.torch else { return no_torch(format!("not installed for {place}")) };
    let owners: Vec<Package> = environment
        .ask(exec, &["owners", &python.site.to_string_lossy()])
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default();
    let broken = |problem: String| {
        Item::missing("FBGEMM", problem, "cargo xtask install fbgemm pip release".to_owned())
    };
    let fbgemm = match &owners[..] {
        [] => broken("not installed".to_owned()),
        [package] => package
            .variant_mismatch(torch)
            .or(package.version_mismatch(torch))
            .map(broken)
            .unwrap_or_else(|| {
                let fit = if torch_for(&package.version).is_some() {
                    "fits this torch"
                } else {
                    "only an import can tell whether it fits this torch"
                };
                Item::found("FBGEMM", format!("{} {}; {fit}", package.name, package.version))
            }),
        several => broken(format!(
            "{} overwrite each other's files",
            join(several.iter().map(|package| &package.name), " and ")
        )),
    };
    vec![
        Item::found("torch", format!("{} for {}; {place}", torch.version, torch.platform())),
        fbgemm,
    ]
}

fn capacity_items() -> Vec<Item> {
    let amount = |bytes: Option<u64>| bytes.map_or("an unknown amount".to_owned(), size);
    vec![
        Item::found("cores", host::usable_cores().to_string()),
        Item::found("memory", format!("{} available", amount(host::available_memory()))),
        Item::found(
            "disk",
            format!(
                "{} free here, {} for the cache",
                amount(host::free_space(Path::new("."))),
                amount(host::free_space(&paths::cache_dir()))
            ),
        ),
    ]
}
