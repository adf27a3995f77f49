//! Reading what an installer wrote down about one package.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    pub name: String,
    pub version: String,
    /// An installer finished it, and took it by name. Only then is the index's copy the same one.
    pub is_from_index: bool,
    /// pip or uv reached its last step.
    pub is_finished: bool,
}

impl Distribution {
    pub fn pin(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }
}

/// A `*.dist-info` directory. A file that it lacks is `None`.
pub struct DistInfo {
    pub dir: PathBuf,
    pub installer: Option<String>,
    pub record: Option<String>,
    metadata: Option<String>,
    direct_url: Option<String>,
    entry_points: Option<String>,
}

/// A line of RECORD.
pub struct Listed<'a> {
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

    /// `None` if nothing is left to name it.
    pub fn distribution(&self) -> Option<Distribution> {
        // The directory's name is never cut short, but pip overwrites its start in a stash.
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

    /// The names of the packages that it needs, extras apart.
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

    /// In RECORD's order. Bytecode is left out, since it comes and goes.
    pub fn files(&self) -> impl Iterator<Item = Listed<'_>> {
        self.record.as_deref().unwrap_or_default().lines().filter_map(|line| {
            let mut fields = line.rsplitn(3, ',');
            let (size, path) = (fields.next()?, fields.nth(1)?.trim_matches('"'));
            (!path.ends_with(".pyc")).then(|| Listed { path, size: size.parse().ok() })
        })
    }

    /// The programs that an installer makes for it in `bin`.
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

/// The package that a requirement such as `NumPy>=2` is about.
pub fn required_name(requirement: &str) -> String {
    let mut words = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    normalised(words.next().unwrap_or_default())
}
