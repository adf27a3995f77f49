//! Which torch and FBGEMM each cell would install, found out before the first one starts.

use std::fmt::Display;

use anyhow::Result;

use super::cell::{Cell, Pair};
use super::options::Options;
use super::state::Matrix;
use crate::base::text::unique;
use crate::exec::Executor;
use crate::python::conda::Conda;
use crate::tasks::fbgemm::environment::{TorchInstaller, conda_torch};
use crate::tasks::fbgemm::fit::{fbgemm_for, torch_for, versions_fit};
use crate::tasks::fbgemm::{Channel, Index, Release};

/// Each older series costs conda a solve.
const SERIES_TRIED: usize = 4;

/// The index answered, and lacks what a cell needs.
#[derive(Clone)]
pub struct Unavailable {
    pub reason: String,
}

impl Unavailable {
    fn new(lacking: impl Display, cell: &Cell) -> Unavailable {
        let Cell { python, variant } = cell;
        Unavailable { reason: format!("there is no {lacking} for Python {python} and {variant}") }
    }
}

/// What can be refused with no network.
pub fn check_request(matrix: &Matrix, options: &Options) -> Result<()> {
    if !options.allow_mismatch
        && let (Some(fbgemm), Some(torch)) = (&matrix.fbgemm.version, &matrix.torch.version)
        && versions_fit(fbgemm, torch) == Some(false)
        && let Some(needed) = torch_for(fbgemm)
    {
        refuse!(
            "FBGEMM {fbgemm} needs torch {needed}, not {torch}";
            "leave one of the versions out to get the one that fits, or add --allow-mismatch"
        );
    }
    matrix.cells.iter().try_for_each(|cell| match matrix.installer {
        TorchInstaller::Conda => conda_torch(&matrix.torch, &cell.variant).map(drop),
        TorchInstaller::Pip => options.index().torch(&matrix.torch, &cell.variant).map(drop),
    })
}

/// The newest of both if they fit; else an older torch, if its version was left open; else an older
/// FBGEMM. The outer error is an index that did not answer.
pub fn choose(
    exec: &Executor,
    matrix: &Matrix,
    options: &Options,
    cell: &Cell,
) -> Result<Result<Pair, Unavailable>> {
    let wanted = options.index().fbgemm(&matrix.fbgemm, &cell.variant);
    let torches = Torches { exec, matrix, index: options.index(), cell };
    // Both questions go over the network, so they are asked at once.
    let (fbgemms, torch) = std::thread::scope(|scope| {
        let fbgemms = std::thread::Builder::new()
            .spawn_scoped(scope, || wanted.available(exec, &cell.python))?;
        let torch = torches.newest(&matrix.torch);
        anyhow::Ok((fbgemms.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), torch))
    })?;
    let (fbgemms, torch) = (fbgemms?, torch?);
    let Some(newest) = fbgemms.first() else { return Ok(Err(Unavailable::new(&wanted, cell))) };
    let Some(torch) = torch else {
        return Ok(Err(Unavailable::new(format!("torch {}", matrix.torch), cell)));
    };

    if options.allow_mismatch || fits(newest, &torch) {
        return Ok(Ok(Pair { torch, fbgemm: newest.clone() }));
    }
    let is_torch_open = matrix.torch.version.is_none() && matrix.torch.channel != Channel::Nightly;
    if is_torch_open && let Some(pair) = torches.older_for(&fbgemms)? {
        return Ok(Ok(pair));
    }
    Ok(match fbgemms.iter().find(|fbgemm| fits(fbgemm, &torch)) {
        Some(older) => Ok(Pair { torch, fbgemm: older.clone() }),
        // For a version that the table does not know, the import decides.
        None if torch_for(newest).is_none() => Ok(Pair { torch, fbgemm: newest.clone() }),
        None => Err(Unavailable::new(format!("{wanted} that fits torch {torch}"), cell)),
    })
}

/// Where one cell's torch would come from.
struct Torches<'a> {
    exec: &'a Executor,
    matrix: &'a Matrix,
    index: &'a Index,
    cell: &'a Cell,
}

impl Torches<'_> {
    fn newest(&self, release: &Release) -> Result<Option<String>> {
        let Cell { python, variant } = self.cell;
        match self.matrix.installer {
            TorchInstaller::Pip => {
                let versions = self.index.torch(release, variant)?.available(self.exec, python)?;
                Ok(versions.into_iter().next())
            }
            TorchInstaller::Conda => {
                let mut specs = vec![format!("python={python}")];
                specs.extend(conda_torch(release, variant)?);
                Conda::require()?.solve(self.exec, &specs, "pytorch")
            }
        }
    }

    /// The newest of `fbgemms` for which there is a torch of the series that it needs.
    fn older_for(&self, fbgemms: &[String]) -> Result<Option<Pair>> {
        let needed = unique(fbgemms.iter().filter_map(|fbgemm| torch_for(fbgemm)));
        for series in needed.into_iter().take(SERIES_TRIED) {
            let release = Release { version: Some(series.to_owned()), ..self.matrix.torch.clone() };
            if let Some(torch) = self.newest(&release)?
                && let Some(fbgemm) =
                    fbgemms.iter().find(|fbgemm| torch_for(fbgemm) == Some(series))
            {
                return Ok(Some(Pair { torch, fbgemm: fbgemm.clone() }));
            }
        }
        Ok(None)
    }
}

/// Where the table cannot tell, a nightly fits, and so does the series that follows from torch's.
fn fits(fbgemm: &str, torch: &str) -> bool {
    versions_fit(fbgemm, torch)
        .unwrap_or_else(|| is_nightly(fbgemm) || is_in_series(fbgemm, fbgemm_for(torch)))
}

/// A nightly's version is its date.
fn is_nightly(version: &str) -> bool {
    version.split('.').next().is_some_and(|year| year.len() == 4)
}

fn is_in_series(version: &str, series: Option<String>) -> bool {
    series.is_some_and(|series| version.starts_with(&format!("{series}.")))
}
