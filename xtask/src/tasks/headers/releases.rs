//! The range of ROCm releases to check, and sets of them.

use anyhow::Result;

use crate::base::text::{join, unique};
use crate::diagnose::header_moves::{Header, Series};

pub const DEFAULT_OLDEST: Series = Series(5, 7);

/// Each major release with its minors.
const KNOWN: &[(u32, &[u32])] = &[
    (4, &[0, 1, 2, 3, 5]),
    (5, &[0, 1, 2, 3, 4, 5, 6, 7]),
    (6, &[0, 1, 2, 3, 4]),
    (7, &[0, 1, 2, 9, 10, 11, 12, 13, 14, 15]),
    (10, &[0, 1]),
];

/// A guard such as `> 50600` tells a series' first release from its later ones, so both are tried.
#[derive(Clone, Copy)]
pub struct Release {
    pub series: Series,
    pub patch: u32,
}

impl Release {
    /// The value of a version macro; `None` for any other name.
    pub fn value_of(self, name: &str) -> Option<i64> {
        let [major, minor, patch] = [self.series.0, self.series.1, self.patch].map(i64::from);
        // HIP's third number counts builds, and is never 0.
        let build = match self.series {
            Series(5, 7) => 31921,
            Series(6, 0) => 32830,
            Series(6, 1) => 40091,
            _ => 50000,
        };
        Some(match name {
            "ROCM_VERSION" => major * 10000 + minor * 100 + patch,
            "HIP_VERSION" if self.series > Series(4, 2) => {
                major * 10_000_000 + minor * 100_000 + build
            }
            "HIP_VERSION" | "TORCH_HIP_VERSION" => major * 100 + minor,
            "ROCM_VERSION_MAJOR" | "HIP_VERSION_MAJOR" => major,
            "ROCM_VERSION_MINOR" | "HIP_VERSION_MINOR" => minor,
            "ROCM_VERSION_PATCH" => patch,
            _ => return None,
        })
    }
}

/// One bit for each release of a range.
pub type Set = u128;

pub struct Range {
    pub releases: Vec<Release>,
    is_open_ended: bool,
}

impl Range {
    pub fn new(oldest: Series, newest: Option<Series>) -> Result<Range> {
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
            .flat_map(|series| [0, 1].map(|patch| Release { series, patch }))
            .collect();
        Ok(Range { releases, is_open_ended: newest.is_none() })
    }

    pub fn all(&self) -> Set {
        (1 << self.releases.len()) - 1
    }

    pub fn those(&self, is_member: impl Fn(Series) -> bool) -> Set {
        self.releases
            .iter()
            .enumerate()
            .filter(|(_, release)| is_member(release.series))
            .map(|(bit, _)| 1 << bit)
            .sum()
    }

    pub fn lacking(&self, header: Header) -> Set {
        self.those(|series| !header.exists_in(series))
    }

    pub fn series_in(&self, set: Set) -> Vec<String> {
        let members = self.releases.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
        unique(members.map(|(_, release)| release.series.to_string()))
    }

    /// `5.4 to 5.6`, `6.0 and later`.
    pub fn describe(&self, set: Set) -> String {
        let bits: Vec<usize> = (0..self.releases.len()).filter(|bit| set >> bit & 1 == 1).collect();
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
