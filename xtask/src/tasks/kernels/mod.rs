//! `kernels list` and `kernels diff`: what each kernel costs, read from the code that was built.

mod against;
mod comparison;
mod demangling;
mod inventory;
mod page;
mod pattern;
mod read;
mod reports;
mod rules;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use self::against::BuiltTree;
use self::comparison::Verdict;
use self::inventory::Inventory;
use self::pattern::NamePattern;
use self::reports::Diff;
use self::rules::{Rules, is_wanted};
use crate::base::failure::no_longer_a_refusal;
use crate::base::format::count;
use crate::base::paths;
use crate::base::settings::Trust;
use crate::base::text::join;
use crate::exec::Executor;
use crate::library::BuildFlags;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuNames, GpuTargets};

const EXAMPLES: &str = "\
Examples:
  cargo xtask kernels list build/release --gpu-targets gfx942 --filter AllReduce
  cargo xtask kernels list build/release --json > baseline.json
  cargo xtask kernels diff baseline.json build/release --out kernel-report
  cargo xtask kernels diff --against origin/develop";

const REPORTS: [&str; 3] = ["kernels-diff.json", "kernels-diff.md", "kernels-diff.html"];

/// Show the registers, spills and occupancy of GPU kernels, with no GPU
#[derive(Subcommand)]
pub enum Command {
    List(ListOptions),
    Diff(Box<DiffOptions>),
}

/// List the kernels of a build
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ListOptions {
    /// A library, program, object, archive, code object, build tree or saved list
    path: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Print JSON, which `kernels diff` takes as a baseline
    #[arg(long)]
    json: bool,
}

/// Compare two builds, and fail if a kernel spills more, takes more scratch or loses occupancy
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffOptions {
    /// Whatever `kernels list` takes; with --against, your build tree [default: build/release]
    #[arg(required_unless_present = "against")]
    old: Option<PathBuf>,
    /// The build to judge
    #[arg(required_unless_present = "against", conflicts_with = "against")]
    new: Option<PathBuf>,
    /// Build this commit elsewhere, with your tree's options, and judge your tree against it
    #[arg(long, value_name = "COMMIT")]
    against: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// Write JSON, Markdown and a page here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Options of the build for --against")]
    build: BuildFlags,
}

#[derive(Args)]
struct Choice {
    /// Only the code for these GPUs
    #[arg(long, value_name = "LIST")]
    gpu_targets: Option<GpuNames>,
    /// Only the kernels with this text in their names; * stands for anything
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl Choice {
    fn gpus(&self, exec: &Executor) -> Result<GpuTargets> {
        match &self.gpu_targets {
            Some(names) if names.has_native => names.resolve(exec, &Rocm::require(exec)?),
            names => Ok(names.clone().unwrap_or_default().named),
        }
    }

    /// Refuses a choice that leaves nothing. A family may have GPUs that the build lacks, so that only warns.
    fn apply(&self, exec: &Executor, inventory: &mut Inventory, path: &Path) -> Result<()> {
        let (wanted, path) = (self.gpus(exec)?, path.display());
        let built: BTreeSet<_> = inventory.codes().map(|(_, code)| code.gpu.clone()).collect();
        let lacking = wanted.0.iter().filter(|gpu| !built.iter().any(|name| gpu.selects(name)));
        let lacking = Vec::from_iter(lacking);
        if !lacking.is_empty() && lacking.len() == wanted.0.len() {
            refuse!("{path} has no code for {}", join(lacking, ", "); "choose among {}", join(built, ", "));
        } else if !lacking.is_empty() {
            exec.report.warn(format!("{path} has no code for {}", join(lacking, ", ")));
        }
        let filter = self.filter.as_deref().map(NamePattern::anywhere).transpose()?;
        inventory.keep(
            |name| filter.as_ref().is_none_or(|it| it.matches(name)),
            |gpu| is_wanted(&wanted, gpu),
        );
        if inventory.kernels.is_empty() {
            refuse!("no kernel of {path} matches --filter"; "`cargo xtask kernels list` without it shows their names");
        }
        Ok(())
    }
}

pub fn run(command: &Command, exec: &Executor, trust: Trust) -> Result<()> {
    match command {
        Command::List(options) => list(options, exec),
        Command::Diff(options) => diff(options, exec, trust),
    }
}

fn list(ListOptions { path, choice, json }: &ListOptions, exec: &Executor) -> Result<()> {
    let mut inventory = read::inventory_of(path)?;
    choice.apply(exec, &mut inventory, path)?;
    if *json {
        exec.report.document(inventory.to_json()?);
    } else {
        let counts = json!({"names": inventory.kernels.len(), "codes": inventory.codes().count()});
        exec.report.result(&reports::listing(&inventory), &counts);
    }
    Ok(())
}

fn diff(options: &DiffOptions, exec: &Executor, trust: Trust) -> Result<()> {
    let DiffOptions { old, new, against, choice, .. } = options;
    let tree = against.as_ref().map(|_| BuiltTree::open(exec, old.as_deref())).transpose()?;
    let rules =
        Rules::of(&tree.as_ref().map_or(paths::absolute("."), |tree| tree.source.clone()), trust)?;
    let reports = claim_reports(exec, options)?;
    let new_path = tree.as_ref().map(|tree| tree.dir.clone()).or(new.clone()).unwrap_or_default();
    let mut new = read::inventory_of(&new_path)?;
    let unused_exceptions = Vec::from_iter(rules.unused(&new).map(str::to_owned));
    choice.apply(exec, &mut new, &new_path)?;

    let read_old = |path: &Path| {
        let mut old = read::inventory_of(path)?;
        choice.apply(exec, &mut old, path).map(|()| old)
    };
    let (old, names) = match (&tree, against) {
        (Some(tree), Some(commit)) => {
            let Some(other) = tree.build_other(exec, commit.trim(), &options.build)? else {
                return Ok(());
            };
            let inner = new_path.strip_prefix(&tree.source).unwrap_or(&new_path);
            (
                read_old(&other.dir).map_err(no_longer_a_refusal)?,
                [commit.trim().to_owned(), inner.display().to_string()],
            )
        }
        _ => {
            let old_path = old.clone().unwrap_or_default();
            (read_old(&old_path)?, [old_path, new_path].map(|path| path.display().to_string()))
        }
    };
    let pairs = comparison::compare(&old, &new, &rules);
    conclude(exec, &Diff { old: &names[0], new: &names[1], pairs, unused_exceptions }, &reports)
}

fn claim_reports(
    exec: &Executor,
    DiffOptions { out, old, new, .. }: &DiffOptions,
) -> Result<Vec<PathBuf>> {
    let files = Vec::from_iter(
        out.iter().flat_map(|dir| REPORTS.map(|name| paths::absolute(dir).join(name))),
    );
    let inputs =
        [old, new].map(|path| path.as_ref().map(|path| paths::resolve(&paths::absolute(path))));
    for file in &files {
        if file.is_symlink() || inputs.contains(&Some(paths::resolve(file))) {
            refuse!("{} is a link or an input, and stands where a report goes", file.display(); "give --out another directory");
        }
        exec.claim_report(Some(file))?;
    }
    Ok(files)
}

fn conclude(exec: &Executor, diff: &Diff, reports: &[PathBuf]) -> Result<()> {
    for typed in &diff.unused_exceptions {
        exec.report.warn(format!("this exception in xtask.toml matches no kernel: {typed}"));
    }
    let markdown = diff.markdown();
    exec.report.markdown(&markdown);
    exec.report.result(&diff.text(), &diff.counts());
    if let [json_file, markdown_file, page_file] = reports {
        exec.write(json_file, diff.json()?)?;
        exec.write(markdown_file, markdown)?;
        exec.write(page_file, page::render(diff)?)?;
        exec.report.fact("report", page_file.display());
    }
    let by_size = diff
        .pairs
        .iter()
        .filter(|pair| pair.sides_with_figures().is_some_and(|sides| sides < 2))
        .count();
    if by_size > 0 {
        let functions = count(by_size, "function");
        exec.report.note(format!("only the size is known of {functions}; their scratch counts in the kernels that call them directly"));
    }
    if let Some(problem) = comparison::blind_spot(&diff.pairs) {
        fail!(
            "they cannot be compared: {problem}";
            "build both for the same GPUs, and name the same kind of path for both; `cargo xtask kernels list` shows what each has"
        );
    }
    match diff.count(Verdict::Worse) {
        0 => Ok(()),
        worse => fail!(
            "{} got worse", count(worse, "kernel");
            "if that is meant, add a tolerance or an exception to [kernels] in xtask.toml"
        ),
    }
}
