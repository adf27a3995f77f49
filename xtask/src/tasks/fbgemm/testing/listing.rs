//! Finding tests without running them. Importing torch takes seconds, so one process looks at many files.

use std::time::Duration;

use anyhow::Result;

use super::pytest::{Pytest, Session};
use super::selection::TestFile;
use crate::base::text::unique;
use crate::exec::{Executor, Watch};

pub struct Collector<'a> {
    pub exec: &'a Executor,
    pub pytest: &'a Pytest<'a>,
    pub time_limit: Duration,
}

/// A file's tests are `None` if they could not be collected, as when two files clash in one process.
type Collected<'f> = (&'f TestFile, Option<Vec<String>>);

impl Collector<'_> {
    /// Drops the files in which the user's filter is known to leave no test.
    pub fn narrow(&self, files: &[TestFile]) -> Result<Vec<TestFile>> {
        let may_match = |(file, names): (&TestFile, Option<Vec<String>>)| {
            names.is_none_or(|names| !names.is_empty()).then(|| file.clone())
        };
        Ok(self.together(files)?.into_iter().filter_map(may_match).collect())
    }

    /// Names every test in the form that `test fbgemm` takes.
    pub fn names(&self, files: &[TestFile]) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for (file, names) in self.together(files)? {
            let names = names.map_or_else(|| self.alone(file), Ok)?;
            all.extend(names.iter().map(|name| format!("{}::{name}", file.name)));
        }
        Ok(all)
    }

    fn together<'f>(&self, files: &'f [TestFile]) -> Result<Vec<Collected<'f>>> {
        let mut found = Vec::new();
        for dir in unique(files.iter().map(|file| &file.dir)) {
            let group: Vec<&TestFile> = files.iter().filter(|file| file.dir == *dir).collect();
            let session = self.collect(&group)?;
            // pytest exits with 2 for an error in some file, and with 5 if no test matches.
            let has_ended = session.planned.is_some()
                && matches!(session.process.status.code(), Some(0 | 2 | 5));
            found.extend(group.into_iter().map(|file| {
                let is_known = has_ended
                    && session.with_tests.contains(&file.path)
                    && !session.with_errors.contains(&file.path);
                (file, is_known.then(|| selected(&session, file)))
            }));
        }
        Ok(found)
    }

    fn alone(&self, file: &TestFile) -> Result<Vec<String>> {
        let session = self.collect(&[file])?;
        if session.planned.is_none() || !matches!(session.process.status.code(), Some(0 | 5)) {
            fail!(
                "pytest cannot list the tests of {}:\n{}", file.name, session.process.summary.tail();
                "correct that, or name the other files"
            );
        }
        Ok(selected(&session, file))
    }

    fn collect(&self, files: &[&TestFile]) -> Result<Session> {
        let unseen = self.pytest.new_name("log");
        let watch = Watch {
            time_limit: Some(self.time_limit),
            divert_to: Some(&unseen),
            ..Watch::default()
        };
        self.pytest.collect(self.exec, files, watch)
    }
}

fn selected(session: &Session, file: &TestFile) -> Vec<String> {
    let in_file = session.selected.iter().filter(|(path, _)| *path == file.path);
    let names = in_file.map(|(_, name)| name.clone());
    names.filter(|name| file.only.is_empty() || file.only.contains(name)).collect()
}
