//! Which files can be checked, by their names.

use std::path::Path;

/// `.pre-commit-hooks.yaml` repeats this list, so change the two together.
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "cu", "cuh", "hip", "inc",
    "inl", "ipp", "tpp", "tcc", "cppm",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Cmake,
    Make,
    SetupPy,
}

impl Language {
    /// A template such as `config.h.in` counts as what it becomes.
    pub fn of(file: &Path) -> Option<Language> {
        let name = file.file_name()?.to_string_lossy().to_ascii_lowercase();
        let name = name.strip_suffix(".in").unwrap_or(&name);
        match name.rsplit_once('.').unwrap_or((name, "")) {
            ("cmakelists", "txt") | (_, "cmake") => Some(Language::Cmake),
            (_, extension) if SOURCE_EXTENSIONS.contains(&extension) => Some(Language::Cpp),
            ("makefile" | "gnumakefile", _) | (_, "mk" | "make") => Some(Language::Make),
            ("setup", "py") => Some(Language::SetupPy),
            _ => None,
        }
    }
}
