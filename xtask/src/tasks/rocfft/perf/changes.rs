//! What a step from one commit to another can make stale without the build tool noticing.

use std::collections::BTreeMap;
use std::path::Path;

use crate::tasks::rocfft::library::ROCFFT;

const UNITS: &[&str] = &["c", "cc", "cpp", "cxx", "cu", "hip"];
const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx", "cuh", "inc", "inl"];
const PROSE: &[&str] = &["md", "rst", "png", "svg", "yml"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Diff {
    /// Anything but an edit to C++ or prose: options, generated files or programs may come or go.
    pub structure: bool,
    pub headers: bool,
}

fn is_one_of(kinds: &[&str], file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| kinds.iter().any(|kind| extension == *kind))
}

impl Diff {
    /// From `git diff --name-status --no-renames -z`.
    pub fn read(diff: &str) -> Diff {
        let fields: Vec<&str> = diff.split('\0').collect();
        let mut differences = Diff::default();
        for pair in fields.chunks_exact(2) {
            let (status, file) = (pair[0], pair[1]);
            // Other projects of the monorepo.
            if is_one_of(PROSE, file)
                || (file.starts_with("projects/")
                    && !Path::new(file).starts_with(ROCFFT.in_monorepo))
            {
                continue;
            }
            differences.headers |= is_one_of(HEADERS, file);
            differences.structure |=
                status != "M" || !(is_one_of(UNITS, file) || is_one_of(HEADERS, file));
        }
        differences
    }
}

/// The headers that share a name with another, from `git ls-files -z`. A new one may hide the other
/// from an `#include`, which neither Ninja nor ccache sees, so objects are kept apart by this list.
pub fn namesakes(files: &str) -> Vec<&str> {
    let mut by_name: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for file in files.split('\0').filter(|file| is_one_of(HEADERS, file)) {
        by_name.entry(Path::new(file).file_name()).or_default().push(file);
    }
    by_name.into_values().filter(|files| files.len() > 1).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edits_to_cpp_and_prose_leave_the_structure_alone() {
        const ENTRIES: &[&str] = &[
            "M\0a.cpp\0",
            "M\0b.h\0",
            "A\0x.md\0",
            "D\0projects/rocblas/a\0",
            "A\0new.cpp\0",
            "M\0gen.py\0",
        ];
        for diff in crate::base::random::texts(ENTRIES, 4) {
            let expected = Diff {
                structure: diff.contains("new.cpp") || diff.contains("gen.py"),
                headers: diff.contains("b.h"),
            };
            assert_eq!(Diff::read(&diff), expected, "{diff:?}");
        }
    }
}
