//! The headers and names that a project has itself. They are only looked for once a finding needs them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::generated::generated_files;
use super::signs::BuildSigns;
use crate::base::limits::Limit;
use crate::base::{parallel, paths};
use crate::diagnose::header_moves::{Header, MOVES};
use crate::exec::Executor;
use crate::host;
use crate::tasks::headers::discover::{self, exclusions::Exclusions};
use crate::tasks::headers::language::Language;
use crate::tasks::headers::preprocessor::scanner;
use crate::tasks::headers::rules::source_file::OwnHeader;
use crate::tasks::headers::rules::{build_files, declarations, prefilter};

/// Projects keep their headers in these directories, beside or above a source file.
const HEADER_DIRS: [&str; 3] = ["", "include", "inc"];

#[derive(Default)]
pub struct OwnCode {
    root: PathBuf,
    /// Excluded files are listed too, since a checked file can include them.
    files: Lazy<Vec<PathBuf>>,
    headers: Lazy<Headers>,
    names: Lazy<BTreeSet<String>>,
    signs: Lazy<BuildSigns>,
    /// These sources were read and have no name of the tables, so they need not be read again.
    irrelevant: HashSet<OsString>,
}

/// Only headers that share a name with one in the table are kept.
#[derive(Default)]
struct Headers {
    present: Vec<PathBuf>,
    /// Each comes with the directory of the build file that generates it.
    generated: Vec<(PathBuf, PathBuf)>,
}

/// Unlike a `OnceLock`, it lets the first search fail.
#[derive(Default)]
struct Lazy<T>(Mutex<Option<Arc<T>>>);

impl<T> Lazy<T> {
    fn get(&self, find: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match &*known {
            Some(known) => known.clone(),
            None => known.insert(Arc::new(find()?)).clone(),
        })
    }
}

impl OwnCode {
    pub fn under(root: &Path) -> OwnCode {
        OwnCode { root: root.to_owned(), ..OwnCode::default() }
    }

    /// Takes a list that the caller already has, which saves a second listing.
    pub fn know_all_files(&self, files: &[PathBuf]) -> Result<()> {
        self.files.get(|| Ok(files.to_vec())).map(drop)
    }

    pub fn note_irrelevant(&mut self, source: PathBuf) {
        self.irrelevant.insert(source.into_os_string());
    }

    /// `searched` are the build's own include directories.
    pub fn header(
        &self,
        exec: &Executor,
        including: &Path,
        name: &str,
        searched: &BTreeSet<PathBuf>,
    ) -> Result<OwnHeader> {
        let above = including.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.root));
        let near = above.flat_map(|dir| HEADER_DIRS.map(|below| dir.join(below)));
        // A wrapper that includes its own name means the header that it wraps.
        let mut candidates = near.chain(searched.iter().cloned()).map(|dir| dir.join(name));
        let is_there = |header: &Path| {
            header.is_file() || header.with_file_name(paths::name_of(header) + ".in").is_file()
        };
        if candidates.any(|header| header != including && is_there(&header)) {
            return Ok(OwnHeader::Found);
        }
        let headers = self.headers.get(|| self.find_headers(exec))?;
        // A library's headers are installed side by side, so they find each other.
        let is_sibling =
            is_same_component(&paths::name_of(&without_template_suffix(including)), name);
        let is_present =
            headers.present.iter().any(|file| file.ends_with(name) && file != including);
        if is_present && self.signs(exec)?.is_in_library_of(including, name) {
            return Ok(OwnHeader::Found);
        }
        let mut own = if is_present { OwnHeader::Elsewhere } else { OwnHeader::Absent };
        for (file, made_in) in headers.generated.iter().filter(|(file, _)| file.ends_with(name)) {
            let is_at_top = HEADER_DIRS.iter().any(|dir| *file == Path::new(dir).join(name));
            if is_sibling || (is_at_top && including.starts_with(made_in)) {
                return Ok(OwnHeader::Found);
            }
            own = OwnHeader::Elsewhere;
        }
        Ok(own)
    }

    pub fn signs(&self, exec: &Executor) -> Result<Arc<BuildSigns>> {
        self.signs.get(|| {
            let mut signs = BuildSigns::default();
            for file in self.files(exec)?.iter() {
                if let Some(language) = Language::of(file).filter(|it| *it != Language::Cpp) {
                    let code = build_files::without_comments(&read(exec, file), language);
                    signs.add(file, &String::from_utf8_lossy(&code));
                }
            }
            Ok(signs)
        })
    }

    pub fn declares(&self, exec: &Executor, name: &str) -> Result<bool> {
        let find = || {
            let files = self.files(exec)?;
            let unread: Vec<&PathBuf> =
                files.iter().filter(|file| !self.irrelevant.contains(file.as_os_str())).collect();
            let names = parallel::map(&unread, host::usable_cores(), |_, file| {
                let source = read(exec, file);
                match Language::of(file) {
                    Some(Language::Cpp) if prefilter::has_listed_names(&source) => {
                        declarations::own_names(&scanner::scan(&source).1).into_iter().collect()
                    }
                    Some(Language::Cpp) | None => Vec::new(),
                    Some(language) => build_files::kept_macros(&source, language),
                }
            });
            // A library's namespace is the project's if it has `rocprim/rocprim.hpp` or the like.
            let umbrellas = files
                .iter()
                .filter(|file| file.file_stem() == file.parent().and_then(Path::file_name));
            let namespaces = umbrellas
                .filter_map(|file| Some(paths::name_of(file).strip_suffix(".hpp")?.to_owned()));
            Ok(names.into_iter().flatten().chain(namespaces).collect())
        };
        Ok(self.names.get(find)?.contains(name))
    }

    fn files(&self, exec: &Executor) -> Result<Arc<Vec<PathBuf>>> {
        self.files.get(|| {
            let listing = discover::list(exec, &self.root, &Exclusions::new(&self.root, &[])?)?;
            for error in listing.unreadable {
                warn_unreadable(exec, &format!("{error:#}"));
            }
            Ok(listing.files)
        })
    }

    fn find_headers(&self, exec: &Executor) -> Result<Headers> {
        let names = MOVES.iter().flat_map(|moved| [moved.old, moved.new]);
        let names: BTreeSet<_> = names.filter_map(|name| Path::new(name).file_name()).collect();
        let is_listed = |file: &PathBuf| {
            file.file_name().is_some_and(|name| names.contains(name))
                || file.to_string_lossy().contains("_detail/")
        };
        let files = self.files(exec)?;
        let present =
            files.iter().map(|file| without_template_suffix(file)).filter(is_listed).collect();
        let mut generated = Vec::new();
        for script in files.iter() {
            let Some(language @ (Language::Cmake | Language::Make)) = Language::of(script) else {
                continue;
            };
            let made =
                generated_files(&read(exec, script), language).into_iter().map(PathBuf::from);
            generated.extend(made.filter(is_listed).map(|file| (file, script.with_file_name(""))));
        }
        Ok(Headers { present, generated })
    }
}

fn is_same_component(first: &str, second: &str) -> bool {
    let component = |name| Header::named(name).map(|header| header.moved.component);
    component(first).is_some() && component(first) == component(second)
}

fn read(exec: &Executor, file: &Path) -> Vec<u8> {
    Limit::Source.read(file).unwrap_or_else(|error| {
        warn_unreadable(exec, &format!("cannot read {}: {error}", file.display()));
        Vec::new()
    })
}

/// An unreadable file is only a warning here, since it is no part of what was to be checked.
fn warn_unreadable(exec: &Executor, why: &str) {
    exec.report.warn(format!("the project's own headers may be overlooked: {why}"));
}

fn without_template_suffix(file: &Path) -> PathBuf {
    if file.extension() == Some("in".as_ref()) { file.with_extension("") } else { file.to_owned() }
}
