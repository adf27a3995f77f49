//! What a library tells the build layer about itself: how to recognise its source, and which variables are its own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::cmake::{CmakeCode, check_path};

#[derive(PartialEq)]
pub struct Library {
    pub name: &'static str,
    /// The name in its `project()`, in lower case.
    pub project: &'static str,
    pub in_monorepo: &'static str,
}

/// The environment variables that are a library's own. Each field holds glob patterns with spaces between them.
#[derive(Clone, Copy, Default)]
pub struct LibraryVariables {
    /// The library reads these only when it runs, so a kept tree survives a change to them.
    pub at_run_time: &'static str,
    /// These are exceptions to `at_run_time`, since `find_package` reads them without naming them.
    pub package_places: &'static str,
    /// These may name an input of the build, which a clean build must not delete.
    pub naming_inputs: &'static str,
}

impl Library {
    /// This stands for whatever has a `CMakeLists.txt`.
    pub const ANY: Library =
        Library { name: "a CMake project", project: "project", in_monorepo: "" };

    /// Returns the library's top directory, given that or the monorepo's. `source` defaults to the current directory.
    pub fn checkout(&self, source: Option<&Path>) -> Result<PathBuf> {
        let Library { name, project, .. } = self;
        let dir = paths::resolve(&paths::absolute(source.unwrap_or(Path::new("."))));
        if !dir.is_dir() {
            refuse!("{} is not a directory", dir.display(); "give --source the top of {name}'s checkout");
        }
        match self.find_in(&dir)? {
            Some(root) => check_path("the checkout", &root).map(|()| root),
            None if *self == Library::ANY => {
                refuse!("{} has no CMakeLists.txt with a project()", dir.display(); "run this at the top of the project, or name that with --source DIR")
            }
            None => refuse!(
                "{} is not {name}: it has no CMakeLists.txt with project({project})", dir.display();
                "run this at the top of {name}'s checkout, or name one with --source DIR"
            ),
        }
    }

    pub fn find_in(&self, dir: &Path) -> Result<Option<PathBuf>> {
        for root in [dir.to_owned(), dir.join(self.in_monorepo)] {
            let code = CmakeCode::read(&root, &["CMakeLists.txt"])?;
            let name = if *self == Library::ANY { &[][..] } else { &[self.project] };
            if code.has_call("project", name) {
                return Ok(Some(root));
            }
        }
        Ok(None)
    }
}
