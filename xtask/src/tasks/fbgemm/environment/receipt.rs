//! The record, kept in an environment, of how this tool made it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::request::Request;
use crate::exec::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub request: Request,
    /// All that was asked of conda and pip, which also depends on variables such as GCC_VERSION.
    pub packages: Vec<String>,
    pub finished: bool,
}

impl Record for Receipt {
    const FORMAT: u64 = 1;
}

impl Receipt {
    pub fn file(prefix: &Path) -> PathBuf {
        prefix.join("xtask-env.json")
    }

    pub fn describe(&self) -> String {
        let Request { python, compiler, variant, torch, .. } = &self.request;
        let torch = torch.as_ref().map_or("no torch".to_owned(), |torch| format!("torch {torch}"));
        format!(
            "{}Python {python}, compiler {compiler}, {variant}, {torch}",
            if self.finished { "" } else { "unfinished: " }
        )
    }
}

pub fn is_ours(prefix: &Path) -> bool {
    Receipt::file(prefix).exists()
}

/// Refuses an environment whose creation was cut short.
pub fn require_finished(prefix: &Path) -> Result<()> {
    if Receipt::load(&Receipt::file(prefix))?.is_some_and(|receipt| !receipt.finished) {
        refuse!("the creation of {} did not finish", prefix.display(); "run the same `cargo xtask env create` again");
    }
    Ok(())
}
