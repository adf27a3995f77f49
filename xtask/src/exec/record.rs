//! Versioned JSON files: everything that the tool stores goes through here.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::exec::Executor;

pub trait Record: Serialize + DeserializeOwned {
    const FORMAT: u64;

    /// `None` when the file is missing or damaged, which means that the work is not done.
    fn load(path: &Path) -> Result<Option<Self>> {
        let Ok(value) = serde_json::from_str::<Value>(&crate::base::files::text_of(path)) else {
            return Ok(None);
        };
        match value["format"].as_u64() {
            Some(format) if format > Self::FORMAT => refuse!(
                "{} has format {format}, and this release reads up to {}", path.display(), Self::FORMAT;
                "upgrade rocm-xtask, or delete that file"
            ),
            Some(_) => Ok(serde_json::from_value(value).ok()),
            None => Ok(None),
        }
    }

    fn store(&self, exec: &Executor, path: &Path) -> Result<()> {
        let mut value = serde_json::to_value(self)?;
        value["format"] = Self::FORMAT.into();
        exec.write(path, format!("{value:#}\n"))
    }
}
