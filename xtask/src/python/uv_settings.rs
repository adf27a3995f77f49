//! What the user told uv in `uv.toml`, which a variable of ours would outrank.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::variables::variable;
use crate::base::{dirs, files};

#[derive(Default)]
pub struct UvSettings {
    pub has_default_index: bool,
    pub has_extra_index: bool,
    pub has_index_strategy: bool,
}

/// The top of the file, or its `[pip]` table.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    index: Vec<NamedIndex>,
    index_url: Option<IgnoredAny>,
    extra_index_url: Vec<IgnoredAny>,
    index_strategy: Option<IgnoredAny>,
    pip: Option<Box<Table>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedIndex {
    default: bool,
    /// It serves only the packages that a project pins to it.
    explicit: bool,
}

impl UvSettings {
    pub fn read() -> Result<UvSettings> {
        let mut settings = UvSettings::default();
        for file in config_files() {
            match toml::from_str(&files::read_or_empty(&file)?) {
                Ok(table) => settings.add(&table),
                Err(error) => fail!(
                    "uv's settings in {} are not valid: {}", file.display(), error.message();
                    "correct that file"
                ),
            }
        }
        Ok(settings)
    }

    fn add(&mut self, table: &Table) {
        self.has_default_index |=
            table.index_url.is_some() || table.index.iter().any(|index| index.default);
        self.has_extra_index |= !table.extra_index_url.is_empty()
            || table.index.iter().any(|index| !index.default && !index.explicit);
        self.has_index_strategy |= table.index_strategy.is_some();
        if let Some(pip) = &table.pip {
            self.add(pip);
        }
    }
}

fn config_files() -> Vec<PathBuf> {
    if let Some(chosen) = variable("UV_CONFIG_FILE") {
        return vec![chosen.into()];
    }
    if variable("UV_NO_CONFIG").is_some_and(|value| is_true(&value)) {
        return Vec::new();
    }
    vec![dirs::config_home().join("uv/uv.toml"), "/etc/uv/uv.toml".into()]
}

/// As pip and uv both read a switch.
pub fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}
