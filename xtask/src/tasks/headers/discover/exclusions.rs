//! The patterns of an ignore file of git's, or of the `exclude` setting, which is written in the same way.

use std::path::Path;

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::files;

pub struct Exclusions(Gitignore);

impl Exclusions {
    pub fn new(root: &Path, patterns: &[String]) -> Result<Exclusions> {
        let mut builder = GitignoreBuilder::new(root);
        for pattern in patterns {
            // The crate reads braces as alternatives, which git does not.
            let pattern = ["{", "}"].iter().fold(pattern.clone(), |pattern, brace| {
                let escaped = format!("\\{brace}");
                pattern.replace(&escaped, brace).replace(brace, &escaped)
            });
            // To git, a malformed pattern is no error and matches nothing.
            let _ = builder.add_line(None, &pattern);
        }
        Ok(Exclusions(builder.build()?))
    }

    /// `None` if there is no such file.
    pub fn in_file(root: &Path, file: &Path) -> Result<Option<Exclusions>> {
        let Some(text) = files::read_text(file)? else { return Ok(None) };
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::to_owned);
        Exclusions::new(root, &Vec::from_iter(lines)).map(Some)
    }

    /// Whether the last pattern that matches excludes `path`, or `None` if none matches.
    pub fn verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let found = self.0.matched(path, is_dir);
        (!found.is_none()).then(|| found.is_ignore())
    }

    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        self.0.matched(path, is_dir).is_ignore()
    }

    /// Tells whether `path` is excluded or lies in an excluded directory, from which no `!` brings it back.
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let mut below_root = path.ancestors().take_while(|part| *part != self.0.path());
        !self.0.is_empty() && below_root.any(|part| self.matches(part, is_dir || part != path))
    }
}
