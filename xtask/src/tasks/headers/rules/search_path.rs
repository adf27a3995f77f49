//! The directories that a project's build searches for headers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::paths;
use crate::diagnose::header_moves::Header;
use crate::tasks::headers::releases::{RocmRange, RocmSet};

#[derive(Default)]
pub struct IncludePath {
    /// These directories hold the project's own headers.
    pub own: BTreeSet<PathBuf>,
    /// Any `.../include/hipblas` adds `hipblas`, and through it `<hipblas.h>` is still found.
    components: BTreeSet<String>,
}

impl IncludePath {
    pub fn add(&mut self, dir: &Path, is_own: bool) {
        if dir.parent().is_some_and(|parent| parent.ends_with("include")) {
            self.components.insert(paths::name_of(dir));
        }
        if is_own {
            self.own.insert(dir.to_owned());
        }
    }

    /// Returns the releases on which no directory leads to `header`, included as `name`.
    pub fn lacking(&self, name: &str, header: Header, range: &RocmRange) -> RocmSet {
        let below = |component| Header::named(&format!("{component}/{name}"));
        let others = self.components.iter().filter_map(below);
        others.fold(range.lacking(header), |lacking, other| lacking & range.lacking(other))
    }
}
