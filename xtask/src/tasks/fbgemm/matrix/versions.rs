//! The one FBGEMM release that a matrix tests, and each cell's wheel and torch, found out before the
//! first cell starts.

use std::path::PathBuf;

use anyhow::Result;

use super::cell::{Cell, Pair};
use super::options::{Options, Wheels};
use super::state::Matrix;
use super::torches::Torches;
use super::wheel_files::WheelFile;
use crate::base::parallel;
use crate::base::text::unique;
use crate::base::version::Version;
use crate::exec::Executor;
use crate::tasks::fbgemm::environment::{TorchInstaller, conda_torch};
use crate::tasks::fbgemm::fit::{public, torch_for, versions_fit};

const QUERIES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub enum Choice {
    /// `wheel` is FBGEMM's file, unless FBGEMM comes from the index.
    Available { versions: Pair, wheel: Option<PathBuf> },
    /// The index answered, and lacks what the cell needs.
    Unavailable { reason: String },
}

/// An offer is an FBGEMM that a cell could install.
struct Offer {
    version: String,
    wheel: Option<PathBuf>,
}

/// Makes the refusals that need no network.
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

/// Returns a choice for each of `own`, the cells of this shard, or fails if an index does not answer. The
/// release is chosen over all cells, so that shards agree on it.
pub fn choose(
    exec: &Executor,
    matrix: &Matrix,
    options: &Options,
    own: &[&Cell],
) -> Result<Vec<Choice>> {
    let files = match &options.fbgemm {
        Wheels::Files(path) => WheelFile::all_in(path)?,
        Wheels::Published(_) => Vec::new(),
    };
    let files: Vec<_> =
        matrix.cells.iter().zip(WheelFile::for_each(&files, &matrix.cells)?).collect();
    let torches = Torches::new(exec, matrix, options);
    let offers_for = |_worker, (cell, file): &(&Cell, Option<&WheelFile>)| {
        offers(exec, matrix, options, *file, cell)
    };
    let ask_torch = |_worker, cell: &&Cell| torches.newest(cell).map(drop);
    // The questions about torch and about FBGEMM both go over the network, so they are asked at once.
    let ask = |_worker, is_torch: &bool| -> Result<Vec<Vec<Offer>>> {
        if *is_torch {
            parallel::map(own, QUERIES_AT_ONCE, ask_torch).into_iter().collect::<Result<()>>()?;
            return Ok(Vec::new());
        }
        parallel::map(&files, QUERIES_AT_ONCE, offers_for).into_iter().collect()
    };
    let answers = parallel::map(&[false, true], 2, ask).into_iter().collect::<Result<Vec<_>>>()?;
    let offered: Vec<_> = matrix.cells.iter().zip(answers.into_iter().flatten()).collect();

    let release = release(&offered, &torches)?;
    let own: Vec<_> = offered.iter().filter(|(cell, _)| own.contains(cell)).collect();
    let pair = |_worker, (cell, offers): &&(&Cell, Vec<Offer>)| {
        let lacking = |what: String| {
            let Cell { python, variant } = cell;
            let reason = format!("there is no {what} for Python {python} and {variant}");
            Ok(Choice::Unavailable { reason })
        };
        let Some((release, is_guess)) = release else {
            return lacking(describe(matrix, options, cell));
        };
        let Some(offer) = offers.iter().find(|offer| public(&offer.version) == release) else {
            return lacking(format!("FBGEMM {release}"));
        };
        let torch =
            if is_guess { torches.newest(cell)? } else { torches.fitting(cell, release)? };
        let Some(torch) = torch else {
            return lacking(format!("torch {} that fits FBGEMM {release}", matrix.torch));
        };
        let versions = Pair { torch, fbgemm: offer.version.clone() };
        Ok(Choice::Available { versions, wheel: offer.wheel.clone() })
    };
    parallel::map(&own, QUERIES_AT_ONCE, pair).into_iter().collect()
}

fn describe(matrix: &Matrix, options: &Options, cell: &Cell) -> String {
    match &options.fbgemm {
        Wheels::Files(path) => format!("wheel in {}", path.display()),
        Wheels::Published(_) => options.index().fbgemm(&matrix.fbgemm, &cell.variant).to_string(),
    }
}

/// Of two offers of one release, the better comes first.
fn offers(
    exec: &Executor,
    matrix: &Matrix,
    options: &Options,
    file: Option<&WheelFile>,
    cell: &Cell,
) -> Result<Vec<Offer>> {
    if !matrix.has_wheel_files {
        let versions =
            options.index().fbgemm(&matrix.fbgemm, &cell.variant).available(exec, &cell.python)?;
        return Ok(versions.into_iter().map(|version| Offer { version, wheel: None }).collect());
    }
    let offer = |file: &WheelFile| Offer {
        version: file.package.version.clone(),
        wheel: Some(file.path.clone()),
    };
    Ok(file.into_iter().map(offer).collect())
}

/// Returns the newest release for which some cell has a wheel and a torch. Failing that it returns the
/// newest of all, with `true` if its torch is not known, so that the import has to decide.
fn release<'a>(
    offered: &'a [(&Cell, Vec<Offer>)],
    torches: &Torches,
) -> Result<Option<(&'a str, bool)>> {
    let all = offered.iter().flat_map(|(_, offers)| offers);
    let mut releases = unique(all.map(|offer| public(&offer.version)));
    releases.sort_by_key(|release| std::cmp::Reverse(order(release)));
    for release in &releases {
        for (cell, offers) in offered {
            if offers.iter().any(|offer| public(&offer.version) == *release)
                && torches.fitting(cell, release)?.is_some()
            {
                return Ok(Some((release, false)));
            }
        }
    }
    Ok(releases.first().map(|newest| (*newest, torch_for(newest).is_none())))
}

/// Orders versions as pip does, for the spellings that FBGEMM publishes.
fn order(version: &str) -> (Option<Version>, usize, Option<Version>) {
    let suffix = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let word = suffix.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let stage = ["dev", "a", "b", "rc", "", "post"].iter().position(|stage| *stage == word);
    (Version::find(version), stage.unwrap_or(0), Version::find(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_by_number_and_stage() {
        let rising = [
            "1.9.0.dev3",
            "1.9.0rc2",
            "1.9.0rc10",
            "1.9.0",
            "1.9.0.post1",
            "1.10.0",
            "2026.9.30",
            "2026.10.1",
        ];
        assert!(rising.windows(2).all(|pair| order(pair[0]) < order(pair[1])));
    }
}
