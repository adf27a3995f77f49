//! Putting a package into an environment that has torch: check, swap, verify, and undo on failure.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::FbgemmCheckout;
use super::environment::require_finished;
use super::fit::{Package, fbgemm_for, torch_for, versions_fit};
use super::index::{Index, Requirement};
use super::swap::Swap;
use super::verify::{Verified, verify};
use super::{BuildKind, Channel, ReleaseSpec, Torch, Variant, python_and_torch};
use crate::base::failure::{Failure, FailureKind};
use crate::base::text::quote;
use crate::base::{bucket, paths};
use crate::exec::{Executor, Lock};
use crate::python::{Environment, Installer, Mend, PythonInfo, required_name};

/// A site is an environment that has torch.
pub struct Site {
    pub environment: Environment,
    pub python: PythonInfo,
    pub torch: Torch,
}

/// A package must meet this before it may replace the installed one.
#[derive(Clone, Copy)]
pub struct Expected {
    pub build: Option<BuildKind>,
    pub allow_mismatch: bool,
    /// The package was compiled against the installed torch, whatever its version says.
    pub is_built_here: bool,
}

impl Site {
    /// Takes the environment's lock, and mends an install that was cut short. The mend may fetch the
    /// requirements of `checkout`, since the caller is going to install them.
    pub fn open(
        exec: &Executor,
        environment: Environment,
        checkout: Option<&FbgemmCheckout>,
    ) -> Result<(Site, Lock)> {
        let lock = exec.lock(&bucket::lock_file_for(&environment.prefix))?;
        require_finished(&environment.prefix)?;
        let (python, Some(torch)) = python_and_torch(exec, &environment)? else {
            refuse!(
                "{} has no torch, and FBGEMM does not bring one", environment.prefix.display();
                "install it, or use `cargo xtask env create NAME --torch release`"
            );
        };
        let mut site = Site { environment, python, torch };
        if site.swap(exec).is_pending() {
            exec.report
                .note("an earlier install was cut short; bringing back the FBGEMM from before it");
            site.swap(exec).restore()?;
        }
        let wanted = match checkout {
            Some(checkout) => checkout.required_names()?,
            None => Vec::new(),
        };
        let Site { environment, python, .. } = &site;
        if (Mend { exec, environment, python, wanted: &wanted, protected: "torch" }).run()? {
            site.python = environment.describe(exec, "torch")?;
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
        let mut arguments: Vec<OsString> = Vec::new();
        if let Some(file) = requirements {
            arguments.extend(["--requirement".into(), file.into()]);
        }
        arguments.extend(names.iter().map(OsString::from));
        let installer = Installer::find(&self.environment)?;
        let torch = self.python.distributions.get("torch");
        arguments.extend(installer.leaving_alone(exec, "torch", torch)?);
        installer.install(exec, None, &arguments)
    }

    pub(super) fn choose_published(
        &self,
        exec: &Executor,
        index: &Index,
        release: &ReleaseSpec,
        variant: &Variant,
        expected: Expected,
    ) -> Result<Requirement> {
        let torch = &self.torch;
        let mut release = release.clone();
        if release.version.is_none() && release.channel != Channel::Nightly {
            release.version = fbgemm_for(&torch.version);
        }
        if !expected.allow_mismatch && !variant.loads_into(torch) {
            return Err(self.mismatch(&format!(
                "FBGEMM for {variant} cannot load into torch {}, which is built for {}",
                torch.version,
                torch.platform()
            )));
        }
        if !expected.allow_mismatch
            && let Some(version) = &release.version
            && versions_fit(version, &torch.version) == Some(false)
        {
            return Err(self.mismatch(&format!(
                "FBGEMM {version} needs torch {}, and torch {} is installed",
                torch_for(version).unwrap_or_default(),
                torch.version
            )));
        }
        // A few ROCm indexes are named by patch level, as `rocm6.2.4` is, and the others by series.
        let wanted = index.fbgemm(&release, variant);
        let by_series = index.fbgemm(&release, &variant.without_patch());
        if wanted.url != by_series.url
            && wanted.available(exec, &self.python.python_version())?.is_empty()
        {
            return Ok(by_series);
        }
        Ok(wanted)
    }

    fn mismatch(&self, problem: &str) -> anyhow::Error {
        refusal!(
            "{problem}";
            "`cargo xtask install fbgemm pip release --env {}` takes the FBGEMM that fits; \
             --allow-mismatch installs this one anyway",
            quote(&self.environment.prefix)
        )
    }

    pub(super) fn check_wheel(
        &self,
        exec: &Executor,
        wheel: &Path,
        expected: Expected,
    ) -> Result<Package> {
        if !wheel.is_file() {
            refuse!("{} is not a file", wheel.display(); "give the path of a .whl file, or none to build one");
        }
        let name = paths::name_of(wheel);
        if let Some(problem) = self.environment.tag_mismatch(exec, &self.python, &name)? {
            refuse!(
                "{name} does not fit: {problem}";
                "take the wheel for this Python, or build one with `cargo xtask install fbgemm wheel`"
            );
        }
        let damaged = |damage: Failure| {
            let wheel = wheel.display();
            refusal!("{wheel} is damaged: {damage}"; "download or build it again")
        };
        let sha256 = self.environment.check_wheel(exec, wheel)?.or_fail(damaged)?;
        let package = Package::in_wheel(exec, &self.environment, wheel)?.or_fail(damaged)?;
        if !package.files.iter().any(|file| file.starts_with("fbgemm_gpu/")) {
            refuse!("{} is not FBGEMM: it has no fbgemm_gpu/", wheel.display(); "install it with pip");
        }
        self.check_package(exec, &package, expected)?;
        exec.report.fact("wheel", wheel.display());
        exec.report.fact("sha256", sha256);
        Ok(package)
    }

    fn check_package(&self, exec: &Executor, package: &Package, expected: Expected) -> Result<()> {
        let build = package.build_name();
        if let Some(wanted) = expected.build.filter(|wanted| wanted.to_string() != build) {
            refuse!(
                "{} {} is a {build} build, and {wanted} was asked for", package.name, package.version;
                "check --target, --variant and --index"
            );
        }
        let versions =
            if expected.is_built_here { None } else { package.version_mismatch(&self.torch) };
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
        let arguments = wanted.arguments().into_iter().map(OsString::from).collect();
        self.install(exec, wanted.url.as_deref(), arguments, expected)
    }

    /// Returns `None` in a dry run.
    pub(super) fn install(
        &self,
        exec: &Executor,
        index: Option<&str>,
        arguments: Vec<OsString>,
        expected: Expected,
    ) -> Result<Option<Verified>> {
        let swap = self.swap(exec);
        let staged = exec.step("fetch FBGEMM", || {
            swap.restore()?;
            Installer::find(&self.environment)?
                .stage(exec, index, arguments, &swap.stage())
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
            // torch is never replaced, and its fit has been checked already.
            let mut needs: Vec<&str> = package.requires.iter().map(String::as_str).collect();
            needs.retain(|requirement| required_name(requirement) != "torch");
            let unmet = self.environment.unmet_requirements(exec, &needs)?;
            if !unmet.is_empty() {
                let unmet: Vec<&str> = unmet.iter().map(String::as_str).collect();
                self.install_beside_torch(exec, None, &unmet)?;
            }
            swap.exchange()
        })?;
        exec.step("verify FBGEMM", || verify(exec, &self.environment, package, &self.torch))
    }

    fn explain_absence(&self, mut error: anyhow::Error) -> anyhow::Error {
        let is_network = error.is::<crate::exec::network::Unreachable>();
        if let Some(failure) = error.downcast_mut::<Failure>()
            && matches!(failure.kind, FailureKind::Tool(_))
            && !is_network
        {
            failure.help.push(format!(
                "the index may have no such wheel for Python {} and torch {}; \
                 try another channel or --index, or build one with `cargo xtask install fbgemm wheel`",
                self.python.version.without_patch(), self.torch.version
            ));
        }
        error
    }
}
