//! `matrix merge`: the results of several shards as one.

use std::path::PathBuf;

use anyhow::Result;

use super::cell::CellResult;
use super::results::Results;
use super::state::{Matrix, OutDir};
use crate::base::paths;
use crate::exec::Executor;
use crate::exec::record::Record;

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
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let out = super::open_out_dir(&options.out)?;
    let junit = options.junit.as_deref().map(paths::require_writable_file).transpose()?;
    let shards: Vec<OutDir> =
        options.shards.iter().map(|dir| OutDir(paths::resolve(&paths::absolute(dir)))).collect();
    let load = |shard: &OutDir| {
        Matrix::load(&shard.matrix_file())?.ok_or_else(|| refusal!("{} has no matrix.json", shard.0.display(); "name the --out directories of `matrix fbgemm`"))
    };
    let matrix = load(&shards[0])?;
    for shard in &shards[1..] {
        if load(shard)? != matrix {
            refuse!("{} and {} are not shards of one matrix", shards[0].0.display(), shard.0.display(); "run every shard with the same arguments but for --shard and --out");
        }
    }

    let _lock = exec.lock(&out.0.join(".lock"))?;
    matrix.store(exec, &out.matrix_file())?;
    let mut cells = Vec::new();
    for cell in &matrix.cells {
        let mut found: Vec<(&OutDir, CellResult)> = Vec::new();
        for shard in &shards {
            found.extend(shard.result(cell)?.map(|result| (shard, result)));
        }
        let started = || shards.iter().find(|shard| shard.log(cell).exists()).unwrap_or(&shards[0]);
        let latest = found.into_iter().max_by_key(|(_, result)| result.ended);
        let from = latest.as_ref().map_or_else(started, |(shard, _)| shard);
        if from.0 != out.0 {
            for (theirs, ours) in
                [(from.log(cell), out.log(cell)), (from.result_file(cell), out.result_file(cell))]
            {
                if theirs.exists() { exec.copy(&theirs, &ours) } else { exec.discard(&ours) }?;
            }
        }
        cells.push((
            cell.clone(),
            latest.map_or_else(|| from.missing_result(cell), |(_, result)| result),
        ));
    }
    Results { matrix: &matrix, out: &out, cells }.conclude(exec, junit.as_deref())
}
