//! Which torch and FBGEMM each cell would install, found out before the first one starts.

use anyhow::Result;

use super::cell::{Cell, Pair};
use super::state::Matrix;
use crate::exec::Executor;
use crate::python::conda::Conda;
use crate::tasks::fbgemm::environment::{TorchInstaller, conda_torch};
use crate::tasks::fbgemm::fit::{fbgemm_for, torch_for, versions_fit};
use crate::tasks::fbgemm::{Channel, Index, Release};

/// Each older series costs conda a solve.
const SERIES_TRIED: usize = 4;

/// What can be refused with no network.
pub fn check_request(matrix: &Matrix, index: &Index, allow_mismatch: bool) -> Result<()> {
    if let (Some(fbgemm), Some(torch)) = (&matrix.fbgemm.version, &matrix.torch.version)
        && let Some(needed) = torch_for(fbgemm)
            .filter(|_| !allow_mismatch && versions_fit(fbgemm, torch) == Some(false))
    {
        refuse!("FBGEMM {fbgemm} needs torch {needed}, not {torch}"; "leave one of the versions out to get the one that fits, or add --allow-mismatch");
    }
    matrix.cells.iter().try_for_each(|cell| match matrix.installer {
        TorchInstaller::Conda => conda_torch(&matrix.torch, &cell.variant).map(drop),
        TorchInstaller::Pip => index.torch(&matrix.torch, &cell.variant).map(drop),
    })
}

/// The inner error says why the cell is unavailable.
pub fn resolve(
    exec: &Executor,
    matrix: &Matrix,
    index: &Index,
    cell: &Cell,
    allow_mismatch: bool,
) -> Result<Result<Pair, String>> {
    let wanted = index.fbgemm(&matrix.fbgemm, &cell.variant);
    let is_torch_open = matrix.torch.version.is_none() && matrix.torch.channel != Channel::Nightly;
    let newest_torch = |release: &Release| match matrix.installer {
        TorchInstaller::Pip => Ok(index
            .torch(release, &cell.variant)?
            .available(exec, &cell.python)?
            .into_iter()
            .next()),
        TorchInstaller::Conda => {
            let specs =
                [vec![format!("python={}", cell.python)], conda_torch(release, &cell.variant)?]
                    .concat();
            Conda::require()?.solve(exec, &specs, "pytorch")
        }
    };
    let (fbgemms, torch) = std::thread::scope(|scope| {
        let fbgemms = scope.spawn(|| wanted.available(exec, &cell.python));
        let torch: Result<Option<String>> = newest_torch(&matrix.torch);
        (fbgemms.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), torch)
    });
    let (fbgemms, torch) = (fbgemms?, torch?);
    let lacking = |what: String| {
        Ok(Err(format!("there is no {what} for Python {} and {}", cell.python, cell.variant)))
    };
    let Some(newest) = fbgemms.first() else { return lacking(wanted.to_string()) };
    let Some(torch) = torch else { return lacking(format!("torch {}", matrix.torch)) };

    let fits = |fbgemm: &&String| {
        versions_fit(fbgemm, &torch)
            .unwrap_or_else(|| is_nightly(fbgemm) || is_in_series(fbgemm, fbgemm_for(&torch)))
    };
    if allow_mismatch || fits(&newest) {
        return Ok(Ok(Pair { torch, fbgemm: newest.clone() }));
    }
    if is_torch_open {
        for series in
            crate::base::text::unique(fbgemms.iter().filter_map(|fbgemm| torch_for(fbgemm)))
                .into_iter()
                .take(SERIES_TRIED)
        {
            let older = newest_torch(&Release {
                version: Some(series.to_owned()),
                ..matrix.torch.clone()
            })?;
            if let Some((torch, fbgemm)) =
                older.zip(fbgemms.iter().find(|fbgemm| torch_for(fbgemm) == Some(series)))
            {
                return Ok(Ok(Pair { torch, fbgemm: fbgemm.clone() }));
            }
        }
    }
    // For a version that the table does not know, the import decides.
    match fbgemms.iter().find(fits).or(torch_for(newest).is_none().then_some(newest)) {
        Some(fbgemm) => Ok(Ok(Pair { fbgemm: fbgemm.clone(), torch })),
        None => lacking(format!("{wanted} that fits torch {torch}")),
    }
}

/// A nightly's version is its date.
fn is_nightly(version: &str) -> bool {
    version.split('.').next().is_some_and(|year| year.len() == 4)
}

fn is_in_series(version: &str, series: Option<String>) -> bool {
    series.is_some_and(|series| version.starts_with(&format!("{series}.")))
}
