//! Which line of an original each line of its copy comes from.

use std::path::Path;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::base::files;

pub struct Alignment {
    pub copy: Vec<String>,
    pub original: Vec<String>,
    /// For each line of the copy, the index of a line of the original.
    pub origins: Vec<usize>,
}

impl Alignment {
    pub fn of_files(copy: &Path, original: &Path) -> Alignment {
        Alignment::of(&files::read_best_effort(copy), &files::read_best_effort(original))
    }

    pub fn of(copy: &str, original: &str) -> Alignment {
        let [copy, original] =
            [copy, original].map(|text| Vec::from_iter(text.lines().map(str::to_owned)));
        let mut origins = Vec::new();
        for change in capture_diff_slices(Algorithm::Myers, &original, &copy) {
            let (tag, old, new) = change.as_tag_tuple();
            if tag == DiffTag::Equal || old.len() == new.len() {
                origins.extend(old);
                continue;
            }
            // Where lines were both changed and added or dropped, each goes to the likest one within reach.
            let reach = old.len().abs_diff(new.len());
            for (offset, line) in copy[new].iter().enumerate() {
                let near = old.clone().skip(offset.saturating_sub(reach)).take(2 * reach + 1);
                let likest = near.min_by_key(|at| strsim::levenshtein(line, &original[*at]));
                origins.push(likest.unwrap_or(old.start.min(original.len().saturating_sub(1))));
            }
        }
        Alignment { copy, original, origins }
    }

    /// Lines count from 1, as a compiler's do.
    pub fn line(&self, line: usize) -> Option<usize> {
        Some(self.origins.get(line.checked_sub(1)?)? + 1)
    }

    /// A name before the column may have changed its length. If one after it has too, the column is a guess.
    pub fn column(&self, line: usize, column: usize) -> Option<usize> {
        let original = self.original.get(self.line(line)? - 1)?.as_bytes();
        let (before, after) =
            self.copy[line - 1].as_bytes().split_at_checked(column.checked_sub(1)?)?;
        let has_moved = !original.starts_with(before) && original.ends_with(after);
        Some(if has_moved { original.len() - after.len() + 1 } else { column })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::base::property::check;

    #[test]
    fn each_line_is_traced_through_renames_and_insertions() {
        check(vec((proptest::bool::ANY, proptest::bool::ANY), 1..12), |edits| {
            let (mut original, mut copy, mut places) = (String::new(), String::new(), Vec::new());
            for (at, (is_renamed, follows_insertion)) in edits.into_iter().enumerate() {
                let rest = format!("(argument_{at}{at}{at});\r\n");
                original += &format!("cudaFree{rest}");
                copy += if follows_insertion { "#include \"hip/hip_runtime.h\"\n" } else { "" };
                copy += &format!("{}Free{rest}", if is_renamed { "hip" } else { "cuda" });
                places.push((copy.lines().count(), if is_renamed { 9 } else { 10 }));
            }
            let alignment = Alignment::of(&copy, &original);
            for (at, (line, column)) in places.into_iter().enumerate() {
                assert_eq!(
                    (alignment.line(line), alignment.column(line, column)),
                    (Some(at + 1), Some(10))
                );
            }
        });
    }
}
