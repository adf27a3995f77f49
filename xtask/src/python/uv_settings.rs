//! What the user told uv in `uv.toml`, which a variable of ours would outrank.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Value;

use crate::base::text::join;
use crate::base::variables::variable;
use crate::base::{dirs, files};

/// These settings say how uv connects and where it keeps things. Each has an equivalent variable.
const CARRIED_OVER: &[(&str, &str)] = &[
    ("allow-insecure-host", "UV_INSECURE_HOST"),
    ("cache-dir", "UV_CACHE_DIR"),
    ("concurrent-downloads", "UV_CONCURRENT_DOWNLOADS"),
    ("http-proxy", "HTTP_PROXY"),
    ("https-proxy", "HTTPS_PROXY"),
    ("keyring-provider", "UV_KEYRING_PROVIDER"),
    ("link-mode", "UV_LINK_MODE"),
    ("native-tls", "UV_NATIVE_TLS"),
    ("no-cache", "UV_NO_CACHE"),
    ("offline", "UV_OFFLINE"),
    ("system-certs", "UV_SYSTEM_CERTS"),
];

#[derive(Default)]
pub struct UvSettings {
    pub default_index: Option<String>,
    /// uv asks these before its default index.
    pub extra_indexes: Vec<String>,
    pub has_index_strategy: bool,
    /// These variables stand in for the files when uv runs with `--no-config`.
    pub carried_over: BTreeMap<&'static str, String>,
}

/// The top of the file and its `[pip]` table have the same keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    index: Vec<NamedIndex>,
    index_url: Option<String>,
    extra_index_url: Vec<String>,
    index_strategy: Option<IgnoredAny>,
    pip: Option<Box<Table>>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedIndex {
    url: String,
    default: bool,
    explicit: bool,
}

impl UvSettings {
    pub fn read() -> Result<UvSettings> {
        let default_index = variable("UV_DEFAULT_INDEX").or(variable("UV_INDEX_URL"));
        let mut settings = UvSettings { default_index, ..UvSettings::default() };
        for file in config_files() {
            match toml::from_str(&files::read_text(&file)?.unwrap_or_default()) {
                Ok(table) => settings.add(table),
                Err(error) => fail!(
                    "uv's settings in {} are not valid: {}", file.display(), error.message();
                    "correct that file"
                ),
            }
        }
        Ok(settings)
    }

    /// Tables that were added earlier outrank this one.
    fn add(&mut self, table: Table) {
        if let Some(pip) = table.pip {
            self.add(*pip);
        }
        let extras = table.index.iter().filter(|index| !index.default && !index.explicit);
        self.extra_indexes
            .extend(extras.map(|index| index.url.clone()).chain(table.extra_index_url));
        let named = table.index.into_iter().find(|index| index.default).map(|index| index.url);
        self.default_index = self.default_index.take().or(named).or(table.index_url);
        self.has_index_strategy |= table.index_strategy.is_some();
        for (setting, name) in CARRIED_OVER {
            if let (Some(value), None) = (table.others.get(*setting), variable(name)) {
                self.carried_over.entry(name).or_insert_with(|| as_variable(value));
            }
        }
    }
}

fn as_variable(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Boolean(is_on) => is_on.to_string(),
        Value::Array(items) => join(items.iter().map(as_variable), " "),
        _ => String::new(),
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

/// pip and uv both read a switch this way.
pub fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}
