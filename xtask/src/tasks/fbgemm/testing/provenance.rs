//! What was tested, where and when. Every report has it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::failure::is_interruption;
use crate::base::format;
use crate::exec::Executor;
use crate::host::git;
use crate::tasks::fbgemm::verify::Verified;
use crate::tasks::fbgemm::{FbgemmCheckout, Site};

#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    /// This is the commit of the checkout with the tests, if git knows it.
    pub commit: Option<String>,
    pub has_changes: bool,
    pub host: String,
    pub date: String,
    pub installed: Option<Installed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Installed {
    pub fbgemm: String,
    pub build: String,
    pub torch: String,
    pub python: String,
    pub gpu: Option<String>,
    /// FBGEMM is built for a GPU, and torch saw none.
    pub lacks_gpu: bool,
}

impl Installed {
    pub fn new(site: &Site, verified: &Verified) -> Installed {
        Installed {
            fbgemm: verified.version.clone(),
            build: verified.build.to_string(),
            torch: verified.torch.clone(),
            python: site.python.python_version().to_string(),
            gpu: verified.gpu.clone(),
            lacks_gpu: verified.lacks_gpu(),
        }
    }
}

impl Provenance {
    pub fn now(exec: &Executor, checkout: &FbgemmCheckout) -> Result<Provenance> {
        let (commit, has_changes) = match commit_of(exec, checkout) {
            Ok(known) => known,
            Err(error) if is_interruption(&error) => return Err(error),
            Err(error) => {
                exec.report.warn(format!("the checkout's commit is not known: {error}"));
                (None, false)
            }
        };
        let (host, date) = (crate::host::name(), format::date_now());
        Ok(Provenance { commit, has_changes, host, date, installed: None })
    }

    pub fn lacks_gpu(&self) -> bool {
        self.installed.as_ref().is_some_and(|installed| installed.lacks_gpu)
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let Some(Installed { fbgemm, torch, python, gpu, lacks_gpu, .. }) =
            self.installed.clone()
        {
            facts.extend([("FBGEMM", fbgemm), ("torch", torch), ("Python", python)]);
            facts.extend(gpu.or(lacks_gpu.then(|| "none".to_owned())).map(|gpu| ("GPU", gpu)));
        }
        let commit = match (&self.commit, self.has_changes) {
            (Some(commit), true) => format!("{commit:.12} with changes"),
            (Some(commit), false) => format!("{commit:.12}"),
            (None, _) => "unknown".to_owned(),
        };
        facts.extend([
            ("commit", commit),
            ("host", self.host.clone()),
            ("date", self.date.clone()),
        ]);
        facts
    }
}

fn commit_of(exec: &Executor, checkout: &FbgemmCheckout) -> Result<(Option<String>, bool)> {
    let Some(commit) =
        git::ask_own(exec, &checkout.root, ["rev-parse", "--quiet", "--verify", "HEAD"])?
    else {
        return Ok((None, false));
    };
    let edited = git::edited_files(exec, &checkout.root, &["--ignore-submodules"])?;
    Ok((Some(commit), !edited.is_empty()))
}
