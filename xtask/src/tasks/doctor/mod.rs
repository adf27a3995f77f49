//! `doctor`: what this machine has, and what each command still needs.

mod python;
mod rocm;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::base::dirs;
use crate::base::format::{size, table};
use crate::base::text::join;
use crate::base::version::Version;
use crate::exec::Executor;
use crate::host::{self, install_command};
use crate::python::conda::{self, Conda};
use crate::python::{Environment, active_prefix};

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
    /// The RCCL checkout in the current directory needs it.
    #[serde(skip)]
    is_for_checkout: bool,
}

impl Item {
    fn found(name: &'static str, detail: impl Into<String>) -> Item {
        Item { name, ok: true, detail: detail.into(), cure: None, is_for_checkout: false }
    }

    fn missing(
        name: &'static str,
        detail: impl Into<String>,
        cure: impl Into<Option<String>>,
    ) -> Item {
        Item {
            name,
            ok: false,
            detail: detail.into(),
            cure: cure.into().as_deref().map(crate::base::invocation::as_called),
            is_for_checkout: false,
        }
    }

    fn of_error(name: &'static str, error: &anyhow::Error) -> Item {
        let problem = crate::report::ErrorReport::from(error);
        let cause = problem.details.into_iter().next();
        Item::missing(
            name,
            join([problem.message].into_iter().chain(cause), ": "),
            problem.help.into_iter().next(),
        )
    }
}

/// Each command with its needs. A need is met by any one of its items.
const NEEDS: &[(&str, &[&[&str]])] = &[
    (
        "build rccl",
        &[&["ROCm"], &["HIP compiler"], &["HIP build", "RCCL build"], &["CMake"], &["Make"]],
    ),
    (
        "build rccl --ninja",
        &[&["ROCm"], &["HIP compiler"], &["HIP build", "RCCL build"], &["CMake"], &["Ninja"]],
    ),
    ("build rocfft", &[&["ROCm"], &["HIP compiler"], &["HIP build"], &["CMake"], &["Make"]]),
    (
        "perf-build rocfft",
        &[&["ROCm"], &["HIP compiler"], &["HIP build"], &["CMake"], &["Ninja", "Make"], &["git"]],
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
    let parts: [&(dyn Fn() -> Vec<Item> + Sync); 4] = [
        &|| rocm::items(exec),
        &|| tool_items(exec),
        &|| python::items(exec, environment.as_ref()),
        &capacity_items,
    ];
    let items: Vec<Item> = crate::base::parallel::map(&parts, parts.len(), |_, part| part())
        .into_iter()
        .flatten()
        .collect();

    exec.check_interruption()?;

    let is_ok = |name: &&str| items.iter().any(|item| item.name == *name && item.ok);
    let of_checkout =
        || items.iter().filter(|item| item.is_for_checkout && !item.ok).map(|item| item.name);
    let lacks = |command: &str, needs: &[&[&'static str]]| {
        let unmet = needs.iter().filter(|choices| !choices.iter().any(is_ok));
        let mut lacking: Vec<&str> = unmet.map(|choices| choices[0]).collect();
        if command.starts_with("build rccl") {
            lacking.extend(of_checkout());
        }
        lacking
    };
    let commands: Vec<_> = NEEDS
        .iter()
        .map(|(command, needs)| json!({"command": command, "needs": lacks(command, needs)}))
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
    let readiness = NEEDS.iter().map(|(command, needs)| match lacks(command, needs) {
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

fn program(
    exec: &Executor,
    name: &'static str,
    path: Option<PathBuf>,
    cure: impl FnOnce() -> String,
) -> Item {
    let Some(path) = path else { return Item::missing(name, "not found", cure()) };
    match host::version_line(exec, &path) {
        Err(error) => Item::of_error(name, &error),
        Ok(Some(line)) => {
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
        Ok(None) => Item::missing(name, format!("{} does not run", path.display()), cure()),
    }
}

fn tool_items(exec: &Executor) -> Vec<Item> {
    let tools: [(&str, &[&str]); 6] = [
        ("C++ compiler", &["c++", "g++", "clang++"]),
        ("CMake", &["cmake", "cmake3"]),
        ("Ninja", &["ninja"]),
        ("Make", &["make"]),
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
    items.push(program(exec, "compiler cache", host::find("ccache"), || {
        format!(
            "builds reuse their results without it; to share them with a team: {}",
            install_command("ccache")
        )
    }));
    items.push(program(exec, "uv", host::find("uv"), || {
        "pip is used instead; `pip install uv` is faster".to_owned()
    }));
    items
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
                amount(host::free_space(&dirs::cache_dir()))
            ),
        ),
    ]
}
