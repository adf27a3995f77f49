//! Reading what an installer wrote down about one package.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    pub name: String,
    pub version: String,
    /// An installer fetched it by name and finished, so the index has the same package.
    pub is_from_index: bool,
    pub is_finished: bool,
}

impl Distribution {
    pub fn pin(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }
}

/// A file that the directory lacks is `None`.
pub struct DistInfo {
    pub dir: PathBuf,
    pub installer: Option<String>,
    pub record: Option<String>,
    metadata: Option<String>,
    direct_url: Option<String>,
    entry_points: Option<String>,
}

pub struct RecordedFile<'a> {
    pub path: &'a str,
    pub size: Option<u64>,
}

impl DistInfo {
    pub fn read(dir: &Path) -> Result<DistInfo> {
        let text = |name| files::read(dir.join(name));
        Ok(DistInfo {
            dir: dir.to_owned(),
            installer: text("INSTALLER")?.map(|name| name.trim().to_owned()),
            record: text("RECORD")?,
            metadata: text("METADATA")?,
            direct_url: text("direct_url.json")?,
            entry_points: text("entry_points.txt")?,
        })
    }

    /// Returns `None` if neither the directory's name nor METADATA names the package.
    pub fn distribution(&self) -> Option<Distribution> {
        // The directory's name is never truncated, but pip overwrites its start in a stash.
        let stem = self.dir.file_stem()?.to_str()?;
        let (name, version) = stem.rsplit_once('-')?;
        let name = if name.starts_with('~') { self.fields("Name").next()? } else { name };
        let is_finished = self.is_finished();
        name.starts_with(char::is_alphanumeric).then(|| Distribution {
            name: normalised(name),
            version: version.to_owned(),
            is_from_index: is_finished && self.direct_url.is_none(),
            is_finished,
        })
    }

    fn fields<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.metadata.as_deref().unwrap_or_default().lines();
        lines.take_while(|line| !line.is_empty()).filter_map(move |line| {
            let (key, value) = line.split_once(':')?;
            (key.eq_ignore_ascii_case(name) && !value.trim().is_empty()).then_some(value.trim())
        })
    }

    pub fn is_editable(&self) -> bool {
        let origin = self.direct_url.as_deref().unwrap_or_default();
        serde_json::from_str::<serde_json::Value>(origin)
            .is_ok_and(|origin| origin["dir_info"]["editable"] == true)
    }

    pub fn has_metadata(&self) -> bool {
        ["Name", "Version"].iter().all(|name| self.fields(name).next().is_some())
    }

    /// Names the packages that it depends on, except those of extras.
    pub fn requires(&self) -> impl Iterator<Item = String> {
        self.fields("Requires-Dist").filter(|line| !line.contains("extra ==")).map(required_name)
    }

    /// The last thing that pip and uv do is to write RECORD again, with INSTALLER in it.
    pub fn is_finished(&self) -> bool {
        let lists_installer =
            self.record.as_ref().is_some_and(|record| record.contains(".dist-info/INSTALLER,"));
        self.installer.is_some() && lists_installer && !self.has_truncated_record()
    }

    pub fn has_truncated_record(&self) -> bool {
        self.record.as_ref().is_some_and(|record| {
            let last_line = record.trim_end().lines().next_back().unwrap_or_default();
            !record.contains(".dist-info/RECORD,") || last_line.matches(',').count() < 2
        })
    }

    /// Follows RECORD's order. Bytecode is left out, since it comes and goes.
    pub fn files(&self) -> impl Iterator<Item = RecordedFile<'_>> {
        self.record.as_deref().unwrap_or_default().lines().filter_map(|line| {
            let mut fields = line.rsplitn(3, ',');
            let (size, path) = (fields.next()?, fields.nth(1)?.trim_matches('"'));
            (!path.ends_with(".pyc")).then(|| RecordedFile { path, size: size.parse().ok() })
        })
    }

    /// Names the programs that an installer makes for the package in `bin`.
    pub fn commands(&self) -> Vec<String> {
        let mut section = "";
        let mut names = Vec::new();
        let entry_points = self.entry_points.as_deref().unwrap_or_default();
        for line in entry_points.lines().map(str::trim) {
            if line.starts_with('[') {
                section = line;
            } else if ["[console_scripts]", "[gui_scripts]"].contains(&section) {
                names.extend(line.split_once('=').map(|(name, _)| name.trim().to_owned()));
            }
        }
        names
    }
}

pub fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Returns `numpy` for a requirement such as `NumPy>=2`.
pub fn required_name(requirement: &str) -> String {
    let mut words = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    normalised(words.next().unwrap_or_default())
}
