//! `--with`: telling prefixes from checkouts, and planning the builds that must come first.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::flags::Flags;
use super::plan::{Request, Supplied};
use super::row::Row;
use super::rows::ROWS;
use crate::base::paths;
use crate::cmake::{Cache, CmakeCode, UserOptions, check_path};
use crate::exec::Executor;
use crate::library::{BuildContext, BuildFlags, Dependencies, TreeFlags, WorkingTree, packages_in};
use crate::reuse::manifest::{Dependency, Manifest};
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};
use crate::tasks::rccl::{self, RCCL};

/// One directory that `--with` names.
#[derive(Clone)]
struct Named {
    path: PathBuf,
    /// The names of its CMake packages.
    packages: Vec<String>,
    /// A prefix has none.
    checkout: Option<Checkout>,
}

#[derive(Clone)]
struct Checkout {
    source: PathBuf,
    dir: PathBuf,
    /// RCCL has none.
    row: Option<&'static Row>,
}

pub fn request<'a>(row: &'a Row, flags: &'a Flags, source: &'a Path) -> Result<Request<'a>> {
    Ok(Request { row, flags, source, dependencys_gpus: chosen_gpus(&flags.setting.with)? })
}

/// The GPUs that were named for the last build of one of these checkouts.
fn chosen_gpus(with: &[PathBuf]) -> Result<Option<GpuTargets>> {
    for typed in with {
        let Some(checkout) = Named::open(typed)?.checkout else { continue };
        let options = UserOptions(Manifest::of(&checkout.dir)?.unwrap_or_default().options);
        let list = TARGET_VARIABLES.into_iter().find_map(|name| options.value(name));
        if list.is_some() {
            return Ok(Some(GpuTargets::in_definition(list)).filter(|gpus| !gpus.is_empty()));
        }
    }
    Ok(None)
}

/// The packages that a checkout with no row looks for, apart from those of its clients.
fn sought_packages(source: &Path) -> Result<Vec<String>> {
    let files = ["CMakeLists.txt", "cmake/*.cmake", "library/CMakeLists.txt", "src/CMakeLists.txt"];
    let code = CmakeCode::read(source, &files)?;
    let calls = code.calls("find_package", &[]);
    Ok(calls.iter().filter_map(|words| Some(words.first()?.to_lowercase())).collect())
}

fn project_name(source: &Path) -> Result<Option<String>> {
    let code = CmakeCode::read(source, &["CMakeLists.txt"])?;
    Ok(code
        .calls("project", &[])
        .first()
        .and_then(|words| words.first())
        .map(|name| name.to_lowercase()))
}

impl Named {
    fn open(typed: &Path) -> Result<Named> {
        let path = paths::resolve(&paths::absolute(typed));
        check_path("the dependency", &path)?;
        let cache = Cache::of(&path)?;
        let home = cache.value("CMAKE_HOME_DIRECTORY").map(PathBuf::from);
        let made_in = cache.value("CMAKE_CACHEFILE_DIR").map(|dir| paths::resolve(dir.as_ref()));
        let (source, dir) = match home {
            _ if path.join("CMakeLists.txt").is_file() => {
                (path.clone(), path.join("build/release"))
            }
            Some(source) if made_in.is_some_and(|dir| dir != path) => {
                refuse!("{} was copied or moved, and is a tree of {}", path.display(), source.display(); "give --with its checkout")
            }
            Some(source) => (source, path.clone()),
            None => return Named::prefix(path),
        };
        let Some(project) = project_name(&source)? else {
            refuse!("{} has no CMakeLists.txt with a project()", source.display(); "give --with the top of a checkout");
        };
        let row = ROWS.iter().find(|row| row.library.project == project || row.is_any_project());
        let checkout = Checkout { source, dir, row: row.filter(|_| project != RCCL.project) };
        Ok(Named { path, packages: vec![project], checkout: Some(checkout) })
    }

    fn prefix(path: PathBuf) -> Result<Named> {
        let packages: Vec<String> = packages_in(&path).into_iter().map(|(name, _)| name).collect();
        if packages.is_empty() {
            let problem = if path.is_dir() {
                "has neither a CMakeLists.txt nor a package under lib/cmake"
            } else {
                "is not a directory"
            };
            refuse!("{} {problem}", path.display(); "give --with a library's checkout, its build tree, or the prefix that it was installed to");
        } else if packages.iter().any(|name| name == "hip") {
            refuse!("{} is a whole ROCm", path.display(); "name it in ROCM_PATH, and not in --with");
        }
        Ok(Named { path, packages, checkout: None })
    }

    fn has_one_of(&self, packages: &[String]) -> bool {
        self.packages.iter().any(|name| packages.contains(name))
    }
}

/// Plans a build of the checkout at `source` with the options of the tree that `tree` says to copy. The libraries
/// that it was built with are taken as they are.
pub fn plan_like(exec: &Executor, tree: TreeFlags, source: &Path) -> Result<WorkingTree> {
    let Some(checkout) = Named::open(source)?.checkout else {
        refuse!("{} has no CMakeLists.txt", source.display(); "choose a commit that has this project");
    };
    let Some(row) = checkout.row else { return rccl::plan_dependency(exec, tree, source) };
    let model = tree.copies_options_of.as_deref().map(Manifest::of).transpose()?.flatten();
    let taken = model.unwrap_or_default().dependencies;
    let packages = taken.iter().flat_map(|one| one.packages.clone()).collect();
    let supplied = Supplied { dependencies: Dependencies { trees: Vec::new(), taken }, packages };
    let flags = &Flags { tree, keeps_options: true, ..Flags::default() };
    Request { row, flags, source, dependencys_gpus: None }.plan(exec, None, |_, _| Ok(supplied))
}

/// Adds to `named` what the last build in `dir` had, unless another of the same library is named now.
fn with_remembered(mut named: Vec<Named>, dir: &Path) -> Result<Vec<Named>> {
    let earlier = Manifest::of(dir)?.unwrap_or_default().dependencies;
    for Dependency { named: path, packages, .. } in earlier.iter().filter(|it| it.is_direct) {
        if !named.iter().any(|now| now.has_one_of(packages)) {
            named.push(Named::open(path).with_context(|| {
                format!("the last build in {} had --with {}", dir.display(), path.display())
            })?);
        }
    }
    Ok(named)
}

struct Planner<'a> {
    exec: &'a Executor,
    /// The flags that each dependency's build gets.
    build: BuildFlags,
    gpus: &'a GpuTargets,
    trees: Vec<WorkingTree>,
    /// The checkouts that wait for the one being planned.
    waiting: Vec<PathBuf>,
}

pub fn supply(
    exec: &Executor,
    request: &Request,
    context: &BuildContext,
    gpus: &GpuTargets,
) -> Result<Supplied> {
    let Request { flags, source, .. } = *request;
    let mut named =
        flags.setting.with.iter().map(|typed| Named::open(typed)).collect::<Result<Vec<_>>>()?;
    if flags.keeps_options {
        named = with_remembered(named, context.dir())?;
    }
    if let Some(inside) = named.iter().find(|it| it.path.starts_with(paths::resolve(context.dir())))
    {
        refuse!("--with {} is in the directory that this build empties", inside.path.display(); "keep it somewhere else");
    }
    let rocm = context
        .options()
        .given()
        .value("ROCM_PATH")
        .map(|root| UserOptions(vec![format!("-DROCM_PATH={root}")]));
    let build = BuildFlags {
        cmake_options: Vec::from_iter(rocm),
        timings: None,
        ..flags.tree.build.clone()
    };
    let mut planner =
        Planner { exec, build, gpus, trees: Vec::new(), waiting: vec![source.to_owned()] };
    let mut supplied = planner.supply(&named)?;
    supplied.dependencies.trees = planner.trees;
    Ok(supplied)
}

impl Planner<'_> {
    fn supply(&mut self, named: &[Named]) -> Result<Supplied> {
        let (mut all, mut further) = (Vec::new(), Vec::new());
        for one in named {
            let prefix = match &one.checkout {
                Some(checkout) => {
                    let tree = self.plan(one, checkout, named)?;
                    further.extend(tree.tree.toolchain.dependencies.clone());
                    tree.stage()
                }
                None => one.path.clone(),
            };
            all.push(Dependency {
                named: one.path.clone(),
                packages: one.packages.clone(),
                prefix,
                is_direct: true,
                may_be_unused: false,
            });
        }
        all.extend(further.into_iter().map(|it| Dependency {
            is_direct: false,
            may_be_unused: true,
            ..it
        }));
        let mut taken: Vec<Dependency> = Vec::new();
        for one in all {
            let is_rival = |earlier: &&Dependency| {
                earlier.packages.iter().any(|name| one.packages.contains(name))
            };
            if let Some(same) = taken.iter_mut().find(|earlier| earlier.prefix == one.prefix) {
                same.may_be_unused |= one.may_be_unused;
            } else if let Some(rival) = taken.iter().find(is_rival) {
                refuse!("{} and {} have the same library", rival.named.display(), one.named.display(); "build everything --with one of the two");
            } else {
                taken.push(one);
            }
        }
        let packages = taken.iter().flat_map(|one| one.packages.clone()).collect();
        Ok(Supplied { dependencies: Dependencies { trees: Vec::new(), taken }, packages })
    }

    /// A checkout is built with those of its `siblings` that it needs itself.
    fn plan(
        &mut self,
        one: &Named,
        Checkout { source, dir, row }: &Checkout,
        siblings: &[Named],
    ) -> Result<&WorkingTree> {
        if self.waiting.contains(source) {
            refuse!("{} would have to be built with itself", source.display(); "give --with only the libraries that it needs");
        }
        if let Some(at) = self.trees.iter().position(|planned| planned.tree.dir == *dir) {
            return Ok(&self.trees[at]);
        }
        let (exec, tree) = (self.exec, self.tree_flags(dir)?);
        let failed = || format!("cannot build --with {}", one.path.display());
        let earlier = Manifest::of(dir)?.unwrap_or_default();
        let mut planned = match row {
            None => rccl::plan_dependency(exec, tree, source).with_context(failed)?,
            Some(row) => {
                let mut wanted =
                    Vec::from_iter(earlier.dependencies.iter().flat_map(|it| it.packages.clone()));
                let needs = row.needs.iter().filter(|need| !need.is_for_clients);
                wanted.extend(needs.map(|need| need.package.to_owned()));
                if row.is_any_project() {
                    wanted.extend(sought_packages(source)?);
                }
                let is_needed = |it: &&Named| it.path != one.path && it.has_one_of(&wanted);
                let own =
                    with_remembered(siblings.iter().filter(is_needed).cloned().collect(), dir)?;
                self.waiting.push(source.clone());
                let mut supplied = self.supply(&own)?;
                for dependency in &mut supplied.dependencies.taken {
                    // A `find_package` may stand under an option that is off.
                    dependency.may_be_unused |= row.is_any_project();
                }
                self.waiting.pop();
                let flags = &Flags { tree, keeps_options: true, ..Flags::default() };
                Request { row, flags, source, dependencys_gpus: None }
                    .plan(exec, None, |_, _| Ok(supplied))
                    .with_context(failed)?
            }
        };
        planned.tree.name = match row {
            Some(row) if row.is_any_project() => paths::name_of(source),
            _ => row.map_or(RCCL.name, |row| row.library.name).to_owned(),
        };
        // This run's `--no-compiler-cache` is not one of the options that the dependency keeps.
        planned.tree.toolchain.shuns_cache = earlier.shuns_cache;
        self.trees.push(planned);
        Ok(&self.trees[self.trees.len() - 1])
    }

    /// A tree that has code for our GPUs keeps its own list, and so need not be built again.
    fn tree_flags(&self, dir: &Path) -> Result<TreeFlags> {
        let Some(choice) = TreeFlags::choosing(dir) else {
            refuse!("{} is no tree that this tool builds in", dir.display(); "give --with its checkout, or a prefix that it was installed to");
        };
        let cache = Cache::of(dir)?;
        let built_for = GpuTargets::in_definition(
            TARGET_VARIABLES.into_iter().find_map(|name| cache.value(name)),
        );
        let is_covered = self.gpus.0.iter().all(|gpu| {
            gpu.modes().iter().all(|mode| built_for.0.iter().any(|built| built.runs_on(mode)))
        });
        let gpu_targets = (!is_covered).then(|| self.gpus.clone().into());
        Ok(TreeFlags { gpu_targets, incremental: true, build: self.build.clone(), ..choice })
    }
}
