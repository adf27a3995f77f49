//! Versioned JSON files: everything that the tool stores goes through here.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::{dirs, files};
use crate::exec::Executor;
use crate::report::redact_json;

/// `value` as a record would give it back, for comparing with one. A record holds no password.
pub fn as_stored<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    Ok(serde_json::from_str(&redact_json(&serde_json::to_string(value)?))?)
}

pub trait Record: Serialize + DeserializeOwned {
    const FORMAT: u64;

    /// Gives `None` when the file is missing or damaged, which means that the work is not done.
    /// A file that cannot be read may well record finished work, so that is an error.
    /// In the cache it is no error, because whatever is there can be made again.
    fn load(path: &Path) -> Result<Option<Self>> {
        match Self::read(path) {
            Err(_) if path.starts_with(dirs::cache_dir()) => Ok(None),
            loaded => loaded,
        }
    }

    fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = files::read(path)? else { return Ok(None) };
        let Ok(value) = serde_json::from_str::<Value>(&redact_json(&text)) else { return Ok(None) };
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
        exec.write(path, redact_json(&format!("{value:#}\n")))
    }
}

/// Loads a file of `tests/fixtures`, and checks that the record has all of its values but those of `retired_keys`.
#[cfg(test)]
#[track_caller]
pub fn assert_opens_whole<T: Record>(fixture: &str, retired_keys: &[&str]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture);
    let mut loaded = serde_json::to_value(T::load(&path).unwrap().expect(fixture)).unwrap();
    loaded["format"] = T::FORMAT.into();
    let stored: Value = serde_json::from_str(&files::read_best_effort(&path)).unwrap();
    for (key, value) in stored.as_object().unwrap() {
        assert!(retired_keys.contains(&key.as_str()) || loaded[key] == *value, "{key}: {loaded:#}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Done {}

    impl Record for Done {
        const FORMAT: u64 = 1;
    }

    #[test]
    fn an_unreadable_record_is_not_a_missing_one() {
        let dir = crate::base::scratch::tree(&[
            ("whole", r#"{"format": 1}"#),
            ("damaged", r#"{"form"#),
            ("unreadable/a-directory", ""),
        ]);
        let load = |name| Done::load(&dir.path().join(name));
        assert_eq!(load("whole").unwrap(), Some(Done {}));
        assert_eq!(load("missing").unwrap(), None);
        assert_eq!(load("damaged").unwrap(), None);
        assert!(load("unreadable").unwrap_err().to_string().contains("cannot read"));
    }
}
