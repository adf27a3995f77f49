//! The directories that a project's build searches for headers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::paths;
use crate::diagnose::header_moves::Header;
use crate::tasks::headers::releases::{Range, Set};

#[derive(Default)]
pub struct SearchPath {
    /// Those that hold the project's own headers.
    pub own: BTreeSet<PathBuf>,
    /// `hipblas` for any `.../include/hipblas`, through which `<hipblas.h>` is still found.
    components: BTreeSet<String>,
}

impl SearchPath {
    pub fn add(&mut self, dir: &Path, is_own: bool) {
        if dir.parent().is_some_and(|parent| parent.ends_with("include")) {
            self.components.insert(paths::name_of(dir));
        }
        if is_own {
            self.own.insert(dir.to_owned());
        }
    }

    /// The releases on which no directory leads to `header`, included as `name`.
    pub fn lacking(&self, name: &str, header: Header, range: &Range) -> Set {
        let others = self
            .components
            .iter()
            .filter_map(|component| Header::named(&format!("{component}/{name}")));
        others.fold(range.lacking(header), |lacking, other| lacking & range.lacking(other))
    }
}
