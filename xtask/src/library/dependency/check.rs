//! Checking that a build has taken its dependencies, and not the same libraries from elsewhere.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::prefix::{libraries_in, package_of, packages_in, stem_of, top_headers};
use crate::base::text::unique;
use crate::base::variables::variable;
use crate::base::{elf, files, paths};
use crate::cmake::{Cache, CompileCommand, Rules};
use crate::exec::Executor;
use crate::reuse::manifest::{Dependency, Manifest};

const PROGRAMS_AT_ONCE: usize = 200;

fn is_in_a_dependency(manifest: &Manifest, file: &Path) -> bool {
    let real = paths::resolve(file);
    let mut prefixes = manifest.dependencies.iter().map(|it| &it.prefix);
    prefixes.any(|prefix| file.starts_with(prefix) || real.starts_with(paths::resolve(prefix)))
}

/// After CMake has run: it has read their packages or links their libraries, and has read no rival.
pub fn packages(dir: &Path, manifest: &Manifest) -> Result<()> {
    for Dependency { named, prefix, may_be_unused, .. } in &manifest.dependencies {
        let (own, named) = (packages_in(prefix), named.display());
        let is_its_package = |file: &&PathBuf| {
            package_of(file).is_some_and(|name| own.iter().any(|(own, _)| *own == name))
        };
        let read: Vec<_> = manifest
            .read_by_cmake
            .iter()
            .filter(is_its_package)
            .filter(|file| file.is_file())
            .collect();
        if let Some(rival) = read
            .iter()
            .find(|file| !is_in_a_dependency(manifest, file) && !file.starts_with(&manifest.source))
        {
            fail!(
                "CMake took {}, and not what --with {named} has", rival.display();
                "check that its version is one that this checkout asks for, and drop any option that names the other"
            );
        }
        if !may_be_unused && read.is_empty() {
            let rules = Rules::of(dir)?;
            let is_linked = |library: &PathBuf| {
                let as_flag = format!("-l{}", stem_of(library).trim_start_matches("lib"));
                rules.lines_with(&library.to_string_lossy()).next().is_some()
                    || rules.words().any(|word| word == as_flag)
            };
            if !libraries_in(prefix).iter().any(is_linked) {
                fail!(
                    "--with {named} has no effect: this build looks for none of its packages, and links none of its libraries";
                    "leave it out, or turn on the part that needs it, such as --clients"
                );
            }
        }
    }
    Ok(())
}

/// After CMake has run: no compiler will find a header of theirs somewhere else first.
pub fn headers(dir: &Path, manifest: &Manifest) -> Result<()> {
    if manifest.dependencies.is_empty() {
        return Ok(());
    }
    let cpath = variable("CPATH").unwrap_or_default();
    let search_paths =
        unique(CompileCommand::all_in(dir)?.iter().map(|command| command.search_path(&cpath)));
    for Dependency { named, prefix, .. } in &manifest.dependencies {
        for header in top_headers(prefix, named != prefix)? {
            let found = search_paths.iter().filter_map(|dirs| {
                dirs.iter().map(|dir| dir.join(&header)).find(|file| file.exists())
            });
            let mut rivals = found
                .filter(|file| ![&manifest.source, dir].iter().any(|own| file.starts_with(own)));
            if let Some(rival) = rivals.find(|file| !is_in_a_dependency(manifest, file)) {
                fail!(
                    "a compile would read {}, and not the header of --with {}", rival.display(), named.display();
                    "take that directory out of CPATH, CXXFLAGS and the project's own -I flags"
                );
            }
        }
    }
    Ok(())
}

/// Asks the loader what each program and library of the tree gets, with the variables of this run.
pub fn loading(exec: &Executor, dir: &Path, manifest: &Manifest) -> Result<()> {
    if let Some(gone) = manifest.dependencies.iter().find(|it| !it.prefix.is_dir()) {
        fail!("{} is gone, so the programs would not load {}", gone.prefix.display(), gone.named.display(); "build again");
    }
    let libraries = manifest.dependencies.iter().flat_map(|it| libraries_in(&it.prefix));
    let stems: Vec<String> = libraries.map(|library| stem_of(&library)).collect();
    if stems.is_empty() {
        return Ok(());
    }
    let all = programs_in(dir)?;
    // A prefix may also hold an earlier install of what this tree builds.
    let is_own = |stem: &str| all.iter().any(|file| stem_of(file) == stem);
    for programs in all.chunks(PROGRAMS_AT_ONCE) {
        // With one more file than there are, ldd puts a heading over each, even a single one.
        let said = exec.probe(cmd!("ldd {programs...} /dev/null"))?.stdout;
        let mut program = "";
        for line in said.lines() {
            let Some((needed, found)) = line.trim().split_once(" => ") else {
                program = line.strip_suffix(':').unwrap_or(program);
                continue;
            };
            let found = found.rsplit_once(" (0x").map_or(found, |(path, _)| path);
            let (stem, path) = (stem_of(needed.as_ref()), Path::new(found));
            if !stems.contains(&stem) {
                continue;
            } else if is_own(&stem) {
                if !paths::resolve(path).starts_with(paths::resolve(dir)) {
                    fail!(
                        "{program} would not load the library that was just built: {needed} => {found}";
                        "install it somewhere else than in the prefix of --with"
                    );
                }
            } else if !is_in_a_dependency(manifest, path) {
                fail!(
                    "{program} would not load the library of --with: {needed} => {found}";
                    "take the other one out of LD_LIBRARY_PATH and of the linker's flags"
                );
            }
        }
    }
    Ok(())
}

/// An installed copy has lost its run path, and CMake's test programs never had one.
fn programs_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let installed = Cache::of(dir)?
        .value("CMAKE_INSTALL_PREFIX")
        .map(PathBuf::from)
        .filter(|it| it.starts_with(dir) && it != dir);
    let is_built = |file: &PathBuf| {
        let mut parts = file.strip_prefix(dir).unwrap_or(file).iter();
        !parts.any(|part| {
            ["CMakeFiles", "_CPack_Packages", "set-aside"].iter().any(|name| part == *name)
        }) && !installed.iter().any(|prefix| file.starts_with(prefix))
    };
    let is_program = |file: &PathBuf| {
        !file.is_symlink() && paths::is_executable(file) && elf::is_whole(file).unwrap_or(false)
    };
    Ok(files::files_under(dir)?.into_iter().filter(is_built).filter(is_program).collect())
}
