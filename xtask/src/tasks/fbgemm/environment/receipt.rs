//! The record, kept in an environment, of how this tool made it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::spec::EnvironmentSpec;
use crate::exec::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub request: EnvironmentSpec,
    /// These packages were asked of conda and pip. They also depend on variables such as GCC_VERSION.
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

    pub fn of(prefix: &Path) -> Result<Option<Receipt>> {
        Ok(Receipt::load(&Receipt::file(prefix))?.map(Receipt::migrate))
    }

    /// Releases before 0.3 added the name of a ROCm index to torch's version.
    fn migrate(mut self) -> Receipt {
        let EnvironmentSpec { variant, torch, .. } = &self.request;
        if variant.backend.uses_rocm()
            && let Some(version) = torch.as_ref().and_then(|torch| torch.version.as_ref())
            && let Some(last) = self.packages.last_mut()
        {
            let pin = format!("torch=={version}");
            *last = last.replace(&format!("{pin}+{} ", variant.label()), &format!("{pin} "));
        }
        self
    }

    pub fn describe(&self) -> String {
        let EnvironmentSpec { python, compiler, variant, torch, .. } = &self.request;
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
    if Receipt::of(prefix)?.is_some_and(|receipt| !receipt.finished) {
        refuse!("the creation of {} did not finish", prefix.display(); "run the same `cargo xtask env create` again");
    }
    Ok(())
}

#[test]
fn an_old_receipt_loses_the_rocm_label_that_was_not_asked_for() {
    let old = r#"{"finished": true, "packages": ["torch==2.8.0+rocm7.0 from pytorch"], "request": {
        "python": "3.12", "compiler": "none", "installer": "pip",
        "variant": {"backend": "rocm", "version": "7.0"},
        "torch": {"channel": "release", "version": "2.8.0"}}}"#;
    let receipt = serde_json::from_str::<Receipt>(old).unwrap().migrate();
    assert_eq!(receipt.packages, ["torch==2.8.0 from pytorch"]);
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<Receipt>("stored-0.2/xtask-env.json", &[]);
}
