//! `matrix merge`: the results of several shards as one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cell::{Cell, CellResult};
use super::gate::Gate;
use super::results::MatrixReport;
use super::state::{Matrix, OutDir};
use crate::base::failure::no_longer_a_refusal;
use crate::base::text::unique;
use crate::base::{files, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

/// Merge the --out directories of shards into one report; a missing shard fails it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask matrix merge shard-* --out all --junit all.xml")]
pub struct Options {
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// Where the merged results go
    #[arg(long, default_value = super::DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// Also write the JUnit XML here
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let out = OutDir::open(&options.out)?;
    let junit = exec.claim_report(options.junit.as_deref())?;
    let shards: Vec<OutDir> =
        options.shards.iter().map(|dir| OutDir(paths::resolve(&paths::absolute(dir)))).collect();
    let matrix = common_matrix(&shards)?;

    let _lock = exec.lock(&out.lock_file())?;
    // All is read before anything is written, so that a refusal changes nothing.
    let latest: Vec<_> =
        matrix.cells.iter().map(|cell| latest_result(&shards, cell)).collect::<Result<_>>()?;
    let write = || {
        matrix.store(exec, &out.matrix_file())?;
        let mut cells = Vec::new();
        for (cell, (shard, result)) in matrix.cells.iter().zip(latest) {
            if shard.0 != out.0 {
                mirror(exec, &out, &shard.log(cell), &out.log(cell))?;
                mirror(exec, &out, &shard.result_file(cell), &out.result_file(cell))?;
            }
            cells.push((cell.clone(), result));
        }
        MatrixReport { matrix: &matrix, out: &out, cells }.conclude(
            exec,
            options.gate,
            junit.as_deref(),
        )
    };
    write().map_err(no_longer_a_refusal)
}

fn common_matrix(shards: &[OutDir]) -> Result<Matrix> {
    let load = |shard: &OutDir| match Matrix::load(&shard.matrix_file())? {
        Some(matrix) => Ok(matrix),
        None => refuse!(
            "{} has no matrix.json", shard.0.display();
            "name the --out directories of `matrix fbgemm`"
        ),
    };
    let mut matrix = load(&shards[0])?;
    for shard in &shards[1..] {
        let other = load(shard)?;
        // One shard may spell out a list that another took as the default.
        matrix.named = unique([&matrix.named[..], &other.named].concat());
        if (Matrix { named: matrix.named.clone(), ..other }) != matrix {
            refuse!(
                "{} and {} are not shards of one matrix", shards[0].0.display(), shard.0.display();
                "run every shard with the same arguments but for --shard and --out"
            );
        }
    }
    Ok(matrix)
}

/// Also returns the shard that has the result. If none has one, a shard that started the cell is preferred.
fn latest_result<'a>(shards: &'a [OutDir], cell: &Cell) -> Result<(&'a OutDir, CellResult)> {
    let mut found = Vec::new();
    for shard in shards {
        found.extend(shard.result(cell)?.map(|result| (shard, result)));
    }
    if let Some(latest) = found.into_iter().max_by_key(|(_, result)| result.ended) {
        return Ok(latest);
    }
    let started = shards.iter().find(|shard| shard.log(cell).exists()).unwrap_or(&shards[0]);
    Ok((started, started.missing_result(cell)))
}

/// Copies `from` to `to`, or deletes `to` if there is no `from`.
fn mirror(exec: &Executor, out: &OutDir, from: &Path, to: &Path) -> Result<()> {
    match from.metadata() {
        Ok(_) => exec.copy(from, to),
        Err(error) if files::is_absence(&error) => exec.discard(to, Ours::Listed(&out.0)),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", from.display())),
    }
}
