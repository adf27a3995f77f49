//! The range of ROCm releases to check, and sets of them.

use anyhow::Result;

use crate::base::text::{join, unique};
use crate::diagnose::header_moves::{Header, Series};

pub const DEFAULT_OLDEST: Series = Series(5, 7);

/// Each major release is listed with its minor ones.
const KNOWN: &[(u32, &[u32])] = &[
    (4, &[0, 1, 2, 3, 5]),
    (5, &[0, 1, 2, 3, 4, 5, 6, 7]),
    (6, &[0, 1, 2, 3, 4]),
    (7, &[0, 1, 2, 9, 10, 11, 12, 13, 14]),
    (10, &[0, 1]),
];

/// A guard such as `> 50600` tells a series' first release from its later ones, so both are tried.
#[derive(Clone, Copy)]
pub struct RocmRelease {
    pub series: Series,
    pub patch: u32,
}

impl RocmRelease {
    /// Gives the value of a version macro, and `None` for any other name.
    pub fn value_of(self, name: &str) -> Option<i64> {
        let [major, minor, patch] = [self.series.0, self.series.1, self.patch].map(i64::from);
        // ROCm 10.0 has HIP 7.15, and 10.1 has 7.16.
        let (hip_major, hip_minor) = if major == 10 { (7, 15 + minor) } else { (major, minor) };
        // HIP's third number counts builds, and is never 0.
        let build = match self.series {
            Series(5, 7) => 31921,
            Series(6, 0) => 32830,
            Series(6, 1) => 40091,
            _ => 50000,
        };
        // The libraries' major versions rose in step, and from 6.0 to 7.2 their minor ones are ROCm's.
        let rises = [Series(5, 6), Series(6, 0), Series(7, 0)];
        let blas = rises.iter().filter(|rise| **rise <= self.series).count() as i64;
        let (prim, library_minor) = match major {
            ..6 => (2, 13),
            6 => (3, minor),
            _ => (4, hip_minor.min(2)),
        };
        let cub = if major < 10 { (prim, library_minor) } else { (5, minor) };
        Some(match name {
            "ROCM_VERSION" => major * 10000 + minor * 100 + patch,
            "ROCM_VERSION_MAJOR" => major,
            "ROCM_VERSION_MINOR" => minor,
            "ROCM_VERSION_PATCH" => patch,
            "HIP_VERSION" if self.series > Series(4, 2) => {
                hip_major * 10_000_000 + hip_minor * 100_000 + build
            }
            "HIP_VERSION" | "TORCH_HIP_VERSION" => hip_major * 100 + hip_minor,
            "HIP_VERSION_MAJOR" => hip_major,
            "HIP_VERSION_MINOR" => hip_minor,
            "hipblasVersionMajor" => blas,
            "ROCBLAS_VERSION_MAJOR" => blas + 2,
            "hipblasVersionMinor" | "ROCBLAS_VERSION_MINOR" if major >= 6 => library_minor,
            "ROCPRIM_VERSION_MAJOR" | "ROCSPARSE_VERSION_MAJOR" => prim,
            "ROCPRIM_VERSION" => prim * 100_000 + library_minor * 100,
            "HIPCUB_VERSION_MAJOR" => cub.0,
            "HIPCUB_VERSION" => cub.0 * 100_000 + cub.1 * 100,
            _ => return None,
        })
    }
}

pub fn is_version_macro(name: &str) -> bool {
    RocmRelease { series: Series(7, 0), patch: 0 }.value_of(name).is_some()
}

/// It has one bit for each release of a range.
pub type RocmSet = u128;

pub struct RocmRange {
    releases: Vec<RocmRelease>,
    is_open_ended: bool,
}

impl RocmRange {
    pub fn new(oldest: Series, newest: Option<Series>) -> Result<RocmRange> {
        if let Some(newest) = newest.filter(|newest| *newest < oldest) {
            refuse!(
                "the range from ROCm {oldest} to {newest} is empty";
                "give --min-rocm a release no newer than --max-rocm"
            );
        }
        let known = KNOWN
            .iter()
            .flat_map(|(major, minors)| minors.iter().map(|minor| Series(*major, *minor)));
        let inside =
            known.filter(|series| *series > oldest && newest.is_none_or(|newest| *series < newest));
        let all = unique([oldest].into_iter().chain(inside).chain(newest));
        let releases = all
            .into_iter()
            .flat_map(|series| [0, 1].map(|patch| RocmRelease { series, patch }))
            .collect();
        Ok(RocmRange { releases, is_open_ended: newest.is_none() })
    }

    pub fn all(&self) -> RocmSet {
        (1 << self.releases.len()) - 1
    }

    /// Yields the releases of `set`, each with the number of its bit.
    pub fn members(&self, set: RocmSet) -> impl Iterator<Item = (usize, RocmRelease)> {
        self.releases.iter().copied().enumerate().filter(move |(bit, _)| set >> bit & 1 == 1)
    }

    fn those(&self, is_member: impl Fn(Series) -> bool) -> RocmSet {
        let members = self.members(self.all()).filter(|(_, release)| is_member(release.series));
        members.map(|(bit, _)| 1 << bit).sum()
    }

    pub fn since(&self, first: Series) -> RocmSet {
        self.those(|series| series >= first)
    }

    pub fn starts_at_or_after(&self, series: Series) -> bool {
        self.since(series) == self.all()
    }

    pub fn lacking(&self, header: Header) -> RocmSet {
        self.those(|series| !header.exists_in(series))
    }

    pub fn series_in(&self, set: RocmSet) -> Vec<String> {
        unique(self.members(set).map(|(_, release)| release.series.to_string()))
    }

    /// Puts a set into words, such as `5.4 to 5.6` or `6.0 and later`.
    pub fn describe(&self, set: RocmSet) -> String {
        let bits: Vec<usize> = self.members(set).map(|(bit, _)| bit).collect();
        let span = |run: &[usize]| {
            let (first, last) = (self.releases[run[0]], self.releases[run[run.len() - 1]]);
            let start = if first.patch == 0 {
                first.series.to_string()
            } else {
                format!("{}.1", first.series)
            };
            if self.is_open_ended && run.ends_with(&[self.releases.len() - 1]) {
                format!("{start} and later")
            } else if first.series == last.series {
                start
            } else {
                format!("{start} to {}", last.series)
            }
        };
        join(bits.chunk_by(|bit, next| bit + 1 == *next).map(span), ", ")
    }
}
