//! A repository: its settings, its files, and the findings in one of them.

mod compile_commands;
pub mod config;
mod generated;
mod own;
mod signs;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::compile_commands::{CommandMacros, name_and_value};
use self::config::HeaderConfig;
use self::own::OwnCode;
use crate::base::annotation::Level;
use crate::base::paths;
use crate::base::settings::{self, SettingsFile, Trust};
use crate::exec::Executor;
use crate::tasks::headers::discover;
use crate::tasks::headers::discover::exclusions::Exclusions;
use crate::tasks::headers::language::Language;
use crate::tasks::headers::lines::LineCounter;
use crate::tasks::headers::preprocessor::branches::{Defines, TooDeepAt};
use crate::tasks::headers::preprocessor::condition;
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::releases::{DEFAULT_OLDEST, RocmRange};
use crate::tasks::headers::rules::finding::HeaderFinding;
use crate::tasks::headers::rules::search_path::IncludePath;
use crate::tasks::headers::rules::source_file::{BuildFacts, OwnHeader, Platform, SourceFile};
use crate::tasks::headers::rules::{self, build_files};

/// Finds the nearest directory that has settings for this check, or a `.git`.
pub fn root_of(dir: &Path, reads_xtask_toml: bool) -> Option<&Path> {
    // A settings file that cannot be read counts, so that it is refused and not passed over.
    let speaks_of_headers = |file: &Path| {
        paths::is_present(file) && !SettingsFile::read(file).is_ok_and(|it| it.headers.is_empty())
    };
    let has_settings = |dir: &Path| {
        paths::is_present(&dir.join(config::FILE))
            || (reads_xtask_toml && speaks_of_headers(&dir.join(settings::FILE)))
    };
    dir.ancestors().find(|dir| paths::is_top_of_checkout(dir) || has_settings(dir))
}

/// Names a path from the current directory, if it is below that.
pub fn shown(path: &Path) -> String {
    let short = path.strip_prefix(paths::absolute(".")).unwrap_or(path);
    if short.as_os_str().is_empty() { ".".to_owned() } else { short.display().to_string() }
}

pub struct Project {
    root: PathBuf,
    config: HeaderConfig,
    pub range: RocmRange,
    excluded: Exclusions,
    search_path: IncludePath,
    macros: CommandMacros,
    pub own: OwnCode,
}

impl Project {
    /// `flags` win over the project's settings, or add to them. Their paths are absolute.
    pub fn open(
        exec: &Executor,
        root: &Path,
        flags: &HeaderConfig,
        trust: Trust,
    ) -> Result<Project> {
        let mut config = HeaderConfig::read(root)?;
        let shared = root.join(settings::FILE);
        if trust != Trust::None && paths::is_present(&shared) {
            let keys = config.add_shared(&shared, trust)?;
            if !keys.is_empty() {
                exec.report.note(format!("{} sets {}", shown(&shared), keys.join(", ")));
            }
        }
        config.oldest = flags.oldest.or(config.oldest);
        config.newest = flags.newest.or(config.newest);
        config.defines.extend_from_slice(&flags.defines);
        let default_oldest =
            config.newest.map_or(DEFAULT_OLDEST, |newest| newest.min(DEFAULT_OLDEST));
        let mut search_path = IncludePath::default();
        for dir in config.include_dirs.iter().chain(&flags.include_dirs) {
            let dir = paths::absolute_from(root, dir);
            search_path.add(&dir, dir.starts_with(root));
        }
        let mut macros = CommandMacros::default();
        if let Some(path) = flags.compile_commands.as_ref().or(config.compile_commands.as_ref()) {
            let path = paths::absolute_from(root, path);
            match compile_commands::read(&path, root, &mut search_path)? {
                Some(read) => macros = read,
                None if flags.compile_commands.is_some() => {
                    return Err(compile_commands::missing(&path));
                }
                // A fresh clone has no build tree, and its hook must still run.
                None => exec
                    .report
                    .warn(format!("going on without {}, which is not there", shown(&path))),
            }
        }
        Ok(Project {
            root: root.to_owned(),
            range: RocmRange::new(config.oldest.unwrap_or(default_oldest), config.newest)?,
            excluded: Exclusions::new(root, &config.exclude)?,
            search_path,
            macros,
            own: OwnCode::under(root),
            config,
        })
    }

    /// Lists the files to check for a path that the user named. A named file counts even if git ignores it.
    pub fn files_at(&self, exec: &Executor, path: &Path) -> Result<Vec<PathBuf>> {
        let is_dir = path.is_dir();
        let why_not = if self.excluded.covers(path, is_dir) {
            "the project's settings exclude it"
        } else if is_dir {
            let listing = discover::list(exec, path, &self.excluded)?;
            if let Some(error) = listing.unreadable.into_iter().next() {
                return Err(error);
            } else if !listing.files.is_empty() {
                if path == self.root && self.config.exclude.is_empty() {
                    self.own.know_all_files(&listing.files)?;
                }
                return Ok(listing.files);
            }
            "it has no source or build file that counts"
        } else if !path.is_file() {
            "it is no regular file"
        } else if Language::of(path).is_none() {
            "its name is not that of a C, C++, CUDA, HIP, CMake or Make file, nor setup.py"
        } else {
            return Ok(vec![path.to_owned()]);
        };
        exec.report.note(format!("{} was not checked: {why_not}", shown(path)));
        Ok(Vec::new())
    }

    pub fn findings_in(
        &self,
        exec: &Executor,
        path: &Path,
        source: &[u8],
    ) -> Result<Vec<HeaderFinding>> {
        let mut findings = match Language::of(path) {
            Some(Language::Cpp) | None => self.findings_in_source(exec, path, source)?,
            Some(language) => build_files::check(source, language, &self.range),
        };
        findings.retain(|finding| !self.config.off.contains(&finding.rule));
        for finding in &mut findings {
            if self.config.warn.contains(&finding.rule) {
                finding.level = Level::Warning;
            }
        }
        Ok(findings)
    }

    fn platform_of(&self, file: &Path) -> Option<Platform> {
        let inner = file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy().to_lowercase();
        let mut dirs = file.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.root));
        if inner.split(['/', '.', '_', '-']).any(|part| part == "hip") {
            Some(Platform::Hip)
        } else if dirs.any(|dir| dir.ends_with("cuda") && dir.with_file_name("hip").is_dir()) {
            Some(Platform::Cuda)
        } else {
            None
        }
    }

    fn findings_in_source(
        &self,
        exec: &Executor,
        path: &Path,
        source: &[u8],
    ) -> Result<Vec<HeaderFinding>> {
        let mut defines: Defines = self.macros.of(path);
        defines.extend(self.config.defines.iter().map(|define| name_and_value(define)));
        let own_header = |include: &Include| {
            if self.config.own_headers.iter().any(|own| Path::new(own).ends_with(include.name)) {
                return Ok(OwnHeader::Found);
            }
            self.own.header(exec, path, include.name, &self.search_path.own)
        };
        let build = BuildFacts {
            range: &self.range,
            is_oldest_stated: self.config.oldest.is_some(),
            defines: &defines,
            search_path: &self.search_path,
            own_header: &own_header,
            declares: &|name| self.own.declares(exec, name),
            build_files_show: &|sign| Ok(self.own.signs(exec)?.has(sign)),
            platform: self.platform_of(path),
        };
        let file = SourceFile::read(source, &build).map_err(|TooDeepAt(offset)| {
            let line = LineCounter::new(source).line_at(offset);
            refusal!(
                "{}:{line}: conditions are nested more than {} deep", shown(path), condition::DEEPEST;
                "simplify them, or exclude the file in {}", config::FILE
            )
        })?;
        rules::check(&file)
    }
}
