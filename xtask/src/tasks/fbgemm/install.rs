//! `install fbgemm`: check, install, verify, and put the old one back if that fails.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::build::{BuildOptions, SourceBuild};
use super::checkout::Checkout;
use super::environment::{IndexOption, require_finished};
use super::index::{Index, Requirement};
use super::swap::Swap;
use super::testing::{self, TestRun};
use super::verify::{Verified, verify};
use super::words::{Build, Channel, Release, Variant};
use crate::exec::{Executor, Lock};
use crate::failure::{Failure, Kind, no_longer_a_refusal};
use crate::paths;
use crate::python::fit::{Package, fbgemm_for, tag_mismatch, torch_for, versions_fit};
use crate::python::{Description, Environment, Installer, Torch};
use crate::text::quote;

const EXAMPLES: &str = "\
Examples:
  cargo xtask install fbgemm pip release --env build       the release that fits the installed torch
  cargo xtask install fbgemm pip nightly --variant rocm/7.0 --test
  cargo xtask install fbgemm wheel dist/fbgemm_gpu_cpu-1.8.0-cp312-cp312-manylinux_2_28_x86_64.whl
  cargo xtask install fbgemm wheel --source ~/FBGEMM --target genai/cuda -j 16";

/// Install FBGEMM, and prove that it works with the environment's torch
#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Command {
    /// Install a wheel file, or build one from source and install that
    #[command(after_help = EXAMPLES)]
    Wheel {
        /// [default: build one]
        wheel: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        building: BuildOptions,
    },
    /// Install a published wheel
    #[command(after_help = EXAMPLES)]
    Pip {
        /// nightly, test, release, test/1.3.0 or 1.3.0
        #[arg(value_name = "CHANNEL[/VERSION]")]
        release: Release,
        /// cpu, cuda/12.9.1, rocm/7.0 or genai/12.9.1 [default: that of the installed torch]
        #[arg(long)]
        variant: Option<Variant>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Places {
    /// A conda environment's name, or the path of one or of a virtualenv [default: the active one]
    #[arg(long, value_name = "NAME|PATH")]
    pub env: Option<String>,
    /// The FBGEMM checkout [default: the current one, else ~/FBGEMM]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    places: Places,
    #[command(flatten)]
    wheels: IndexOption,
    /// Run the checkout's tests afterwards
    #[arg(long)]
    test: bool,
    /// Install a wheel that does not seem to fit torch, and let the import decide
    #[arg(long, visible_alias = "force")]
    allow_mismatch: bool,
}

/// An environment that has torch.
pub struct Site {
    pub environment: Environment,
    pub python: Description,
    pub torch: Torch,
}

/// What a package must be before it may replace the installed one.
#[derive(Clone, Copy)]
pub struct Expected {
    pub build: Option<Build>,
    pub allow_mismatch: bool,
    /// It was compiled against this very torch, whatever its version says.
    pub is_built_here: bool,
}

pub fn run(command: &Command, exec: &Executor) -> Result<()> {
    let (Command::Wheel { common, .. } | Command::Pip { common, .. }) = command;
    let needs_source = common.test || matches!(command, Command::Wheel { wheel: None, .. });
    let checkout =
        needs_source.then(|| Checkout::open(common.places.source.as_deref())).transpose()?;
    let (site, _lock) = Site::open(exec, Environment::choose(exec, common.places.env.as_deref())?)?;
    paths::require_writable_dir(
        &site.python.site,
        "the environment",
        "use an environment that this user owns",
    )?;
    Installer::find(&site.environment)?;
    let expecting = |build| {
        let for_tests = checkout.as_ref().filter(|_| common.test).zip(build);
        for_tests.map(|(checkout, build)| checkout.tests(build)).transpose()?;
        anyhow::Ok(Expected { build, allow_mismatch: common.allow_mismatch, is_built_here: false })
    };

    let verified = match (command, &checkout) {
        (Command::Pip { release, variant, .. }, _) => {
            let variant = variant.clone().unwrap_or_else(|| Variant::of_torch(&site.torch));
            let expected = expecting(Some(variant.build()))?;
            let wanted = site.choose_published(
                &common.wheels.index,
                release,
                &variant,
                common.allow_mismatch,
            )?;
            exec.log_as("install");
            site.install_published(exec, &wanted, expected)?
        }
        (Command::Wheel { wheel: None, building, .. }, Some(checkout)) => {
            let source = SourceBuild::resolve(exec, building, &site, checkout)?;
            let expected = Expected { is_built_here: true, ..expecting(Some(source.build))? };
            let _lock = exec.lock(&paths::lock_file_for(&checkout.root))?;
            exec.log_as("install");
            let Some(wheel) = source.run(exec, &common.wheels.index)? else { return Ok(()) };
            site.check_wheel(exec, &wheel, expected).map_err(no_longer_a_refusal)?;
            site.install(exec, None, vec![wheel.into()], expected)?
        }
        (Command::Wheel { wheel, building, .. }, _) => {
            let wheel = paths::absolute(wheel.clone().unwrap_or_default());
            let expected = expecting(building.target)?;
            site.check_wheel(exec, &wheel, expected)?;
            exec.log_as("install");
            site.install(exec, None, vec![wheel.into()], expected)?
        }
    };
    match (verified, &checkout) {
        (Some(verified), Some(checkout)) if common.test => {
            let files = checkout.tests(verified.build).map_err(no_longer_a_refusal)?;
            let results =
                TestRun { site: &site, checkout, verified: &verified, limits: Default::default() }
                    .run(exec, &files)?;
            testing::conclude(exec, &results, None)
        }
        _ => Ok(()),
    }
}

impl Site {
    /// Also takes the environment's lock, and undoes an install that was killed.
    pub fn open(exec: &Executor, environment: Environment) -> Result<(Site, Lock)> {
        let lock = exec.lock(&paths::lock_file_for(&environment.prefix))?;
        require_finished(&environment.prefix)?;
        let python = environment.describe(exec)?;
        let Some(torch) = python.torch.clone() else {
            refuse!("{} has no torch, and FBGEMM does not bring one", environment.prefix.display(); "install it, or use `cargo xtask env create NAME --torch release`");
        };
        let site = Site { environment, python, torch };
        if site.swap(exec).is_pending() {
            exec.report
                .note("an earlier install was cut short; bringing back the FBGEMM from before it");
            site.swap(exec).restore()?;
        }
        Ok((site, lock))
    }

    pub(super) fn swap<'a>(&'a self, exec: &'a Executor) -> Swap<'a> {
        Swap { exec, environment: &self.environment, site: &self.python.site }
    }

    /// Installs from the user's own index, and never replaces torch.
    pub(super) fn install_beside_torch(
        &self,
        exec: &Executor,
        requirements: Option<PathBuf>,
        names: &[&str],
    ) -> Result<()> {
        let file = requirements
            .into_iter()
            .flat_map(|file| ["--requirement".into(), file.into_os_string()]);
        let installer = Installer::find(&self.environment)?;
        let keep_torch =
            installer.leaving_alone(exec, "torch", self.python.distributions.get("torch"))?;
        let arguments: Vec<OsString> =
            file.chain(names.iter().map(OsString::from)).chain(keep_torch).collect();
        installer.install(exec, None, &arguments)
    }

    fn choose_published(
        &self,
        index: &Index,
        release: &Release,
        variant: &Variant,
        allow_mismatch: bool,
    ) -> Result<Requirement> {
        let torch = &self.torch;
        let mut release = release.clone();
        if release.version.is_none() && release.channel != Channel::Nightly {
            release.version = fbgemm_for(&torch.version);
        }
        let major = variant.version.as_ref().map(|version| version.series().0);
        let problem = match &release.version {
            _ if allow_mismatch => None,
            _ if !torch.can_load(&variant.build().variant.to_string(), major) => Some(format!(
                "FBGEMM for {variant} cannot load into torch {}, which is built for {}",
                torch.version,
                torch.platform()
            )),
            Some(version) if versions_fit(version, &torch.version) == Some(false) => Some(format!(
                "FBGEMM {version} needs torch {}, and torch {} is installed",
                torch_for(version).unwrap_or_default(),
                torch.version
            )),
            _ => None,
        };
        problem.map_or_else(
            || Ok(index.fbgemm(&release, variant)),
            |problem| Err(self.mismatch(&problem)),
        )
    }

    fn mismatch(&self, problem: &str) -> anyhow::Error {
        refusal!(
            "{problem}";
            "`cargo xtask install fbgemm pip release --env {}` takes the FBGEMM that fits; --allow-mismatch installs this one anyway",
            quote(&self.environment.prefix)
        )
    }

    fn check_wheel(&self, exec: &Executor, wheel: &Path, expected: Expected) -> Result<()> {
        if !wheel.is_file() {
            refuse!("{} is not a file", wheel.display(); "give the path of a .whl file, or none to build one");
        }
        if let Some(problem) = tag_mismatch(&paths::name_of(wheel), &self.python) {
            refuse!("{} does not fit: {problem}", paths::name_of(wheel); "take the wheel for this Python, or build one with `cargo xtask install fbgemm wheel`");
        }
        let package: Package = self.environment.ask(exec, &["wheel", &wheel.to_string_lossy()])?
            .map_err(|damage| refusal!("{} is damaged: {damage}", wheel.display(); "download or build it again"))?;
        if !package.files.iter().any(|file| file.starts_with("fbgemm_gpu/")) {
            refuse!("{} is not FBGEMM: it has no fbgemm_gpu/", wheel.display(); "install it with pip");
        }
        self.check_package(exec, &package, expected)?;
        exec.report.fact("wheel", wheel.display());
        exec.report.fact("sha256", package.sha256.unwrap_or_default());
        Ok(())
    }

    fn check_package(&self, exec: &Executor, package: &Package, expected: Expected) -> Result<()> {
        let build = format!("{}/{}", package.target(), package.variant());
        if let Some(wanted) = expected.build.filter(|wanted| wanted.to_string() != build) {
            refuse!("{} {} is a {build} build, and {wanted} was asked for", package.name, package.version; "check --target, --variant and --index");
        }
        let versions = package.version_mismatch(&self.torch).filter(|_| !expected.is_built_here);
        match package.variant_mismatch(&self.torch).or(versions) {
            Some(problem) if expected.allow_mismatch => exec.report.warn(problem),
            Some(problem) => return Err(self.mismatch(&problem)),
            None if torch_for(&package.version).is_none() && !expected.is_built_here => {
                exec.report.warn(format!(
                    "it is not known which torch FBGEMM {} needs; the import decides",
                    package.version
                ));
            }
            None => {}
        }
        Ok(())
    }

    pub fn install_published(
        &self,
        exec: &Executor,
        wanted: &Requirement,
        expected: Expected,
    ) -> Result<Option<Verified>> {
        self.install(
            exec,
            wanted.url.as_deref(),
            wanted.arguments().into_iter().map(OsString::from).collect(),
            expected,
        )
    }

    /// `None` in a dry run.
    fn install(
        &self,
        exec: &Executor,
        index: Option<&str>,
        mut arguments: Vec<OsString>,
        expected: Expected,
    ) -> Result<Option<Verified>> {
        let swap = self.swap(exec);
        arguments.extend(["--no-deps".into(), "--target".into(), swap.stage().into()]);
        let staged = exec.step("fetch FBGEMM", || {
            swap.restore()?;
            Installer::find(&self.environment)?
                .install(exec, index, &arguments)
                .map_err(|error| self.explain_absence(error))?;
            exec.observe("the package that arrives", || {
                let Some(package) = swap.owners(&swap.stage())?.pop() else {
                    fail!("the installer reported success, and no fbgemm_gpu arrived")
                };
                self.check_package(exec, &package, expected).map(|()| package)
            })
        });
        let installed = staged.and_then(|package| {
            package.map(|package| self.put_in_place(exec, &swap, &package)).transpose()
        });
        match &installed {
            Ok(None) => {}
            Ok(Some(_)) => swap.keep_new()?,
            Err(_) => {
                if swap.is_pending() {
                    exec.report.note("bringing back what was installed before");
                }
                exec.despite_interruption(|| swap.restore())?;
            }
        }
        installed
    }

    fn put_in_place(&self, exec: &Executor, swap: &Swap, package: &Package) -> Result<Verified> {
        exec.step("install FBGEMM", || {
            let is_lacking = |requirement: &&str| {
                let name = requirement
                    .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
                    .next()
                    .unwrap_or_default();
                !requirement.contains("extra ==")
                    && !self
                        .python
                        .distributions
                        .contains_key(&name.to_lowercase().replace(['_', '.'], "-"))
            };
            let lacking: Vec<&str> =
                package.requires.iter().map(String::as_str).filter(is_lacking).collect();
            if !lacking.is_empty() {
                self.install_beside_torch(exec, None, &lacking)?;
            }
            swap.exchange()
        })?;
        exec.step("verify FBGEMM", || verify(exec, &self.environment, package, &self.torch))
    }

    fn explain_absence(&self, mut error: anyhow::Error) -> anyhow::Error {
        let is_network = error.is::<crate::network::Unreachable>();
        if let Some(failure) = error
            .downcast_mut::<Failure>()
            .filter(|failure| matches!(failure.kind, Kind::Tool(_)) && !is_network)
        {
            failure.help.push(format!(
                "the index may have no such wheel for Python {} and torch {}; try another channel or --index, or build one with `cargo xtask install fbgemm wheel`",
                self.python.version.without_patch(), self.torch.version
            ));
        }
        error
    }
}
