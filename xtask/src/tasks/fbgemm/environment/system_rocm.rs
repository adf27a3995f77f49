//! ROCm is not a conda package: it is found on the machine, or installed there when asked for.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::bucket::Bucket;
use crate::base::files;
use crate::base::version::Version;
use crate::exec::{Executor, Ours, network};
use crate::host;
use crate::python::{Environment, Installer};
use crate::rocm::Rocm;

const EXTRA_PACKAGES: &[&str] =
    &["hipify-clang", "miopen-hip", "miopen-hip-dev", "libdw-dev", "roctracer-dev", "amd-smi-lib"];

/// Looks at the `current` ROCm first, and then at those that are installed side by side.
pub fn root_of_series(wanted: &Version, current: Option<Rocm>) -> Result<Option<PathBuf>> {
    let beside_current = current.as_ref().and_then(|rocm| rocm.root.parent());
    let side_by_side = ["rocm-[0-9]*", "rocm/core-[0-9]*"]
        .into_iter()
        .flat_map(|pattern| files::matching("/opt".as_ref(), pattern))
        .chain(beside_current.into_iter().flat_map(|dir| files::matching(dir, "core-[0-9]*")))
        .map(|root| Rocm::at(root, "/opt"))
        .collect::<Result<Vec<_>>>()?;
    let is_wanted = |rocm: &Rocm| {
        rocm.version().is_some_and(|(version, _)| version.series() == wanted.series())
    };
    Ok(current.into_iter().chain(side_by_side).find(is_wanted).map(|rocm| rocm.root))
}

pub struct Installation {
    url: String,
    sudo: Option<&'static str>,
}

impl Installation {
    pub fn plan(version: &Version) -> Result<Installation> {
        if !matches!(version.series(), (5, 3..=7) | (6, 0..=4) | (7, 0..=2)) {
            refuse!(
                "--install-rocm knows AMD's installer for ROCm 5.3 to 7.2, and none for {version}";
                "install it as AMD describes at https://rocm.docs.amd.com, and set ROCM_PATH"
            );
        }
        let Some(codename) = host::os_release("UBUNTU_CODENAME") else {
            refuse!(
                "--install-rocm works on Ubuntu only";
                "install ROCm {version} as AMD describes at https://rocm.docs.amd.com"
            );
        };
        let sudo = if rustix::process::geteuid().is_root() { None } else { Some("sudo") };
        for program in ["curl", "apt-get"].into_iter().chain(sudo) {
            host::require(program)?;
        }
        Ok(Installation { url: installer_url(&codename, version), sudo })
    }

    pub fn run(&self, exec: &Executor) -> Result<PathBuf> {
        let url = &self.url;
        let package = Bucket::Downloads.dir().join("amdgpu-install.deb");
        let as_root = |words: &[&str]| {
            let env = ["env", "DEBIAN_FRONTEND=noninteractive"];
            let words = [self.sudo.as_slice(), &env, words].concat();
            let (program, rest) = (words[0], &words[1..]);
            network::run(exec, &mut cmd!("{program} {rest...}"))
        };
        let apt_install =
            |names: &[&str]| as_root(&[&["apt-get", "install", "--yes"], names].concat());
        // The file is deleted first, since curl would write through a link.
        exec.discard(&package, Ours::Cached)?;
        let mut download = cmd!(
            "curl --fail --silent --show-error --location --create-dirs --output {package} {url}"
        );
        network::run(exec, &mut download)?;
        as_root(&["apt-get", "update"])?;
        apt_install(&[&package.to_string_lossy()])?;
        as_root(&["amdgpu-install", "-y", "--usecase=hiplibsdk,rocm,rocmdevtools", "--no-dkms"])?;
        apt_install(EXTRA_PACKAGES)?;
        exec.discard(&package, Ours::Cached)?;
        Ok("/opt/rocm".into())
    }
}

/// Installs the Python binding of `amd-smi`, where the ROCm ships one.
pub fn install_smi_binding(exec: &Executor, environment: &Environment, root: &Path) -> Result<()> {
    let shipped = root.join("share/amd_smi");
    // The binding is built from a copy, since building writes into the source, which belongs to root.
    let copy = environment.prefix.join("share/amd_smi");
    if !shipped.is_dir() {
        return Ok(());
    }
    for file in files::files_under(&shipped)? {
        exec.copy(&file, &copy.join(file.strip_prefix(&shipped)?))?;
    }
    Installer::find(environment)?.install(exec, None, &[copy])
}

fn installer_url(codename: &str, version: &Version) -> String {
    let ((major, minor), patch) = (version.series(), version.parts().get(2).copied().unwrap_or(0));
    // From 7.0, the package's own version has the patch number too, unless that is 0.
    let named = if major >= 7 && patch > 0 { version.clone() } else { version.without_patch() };
    let directory = if patch > 0 { version.clone() } else { version.without_patch() };
    let package = format!("amdgpu-install_{named}.{major}{minor:02}{patch:02}-1_all.deb");
    format!("https://repo.radeon.com/amdgpu-install/{directory}/ubuntu/{codename}/{package}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installer_is_named_as_amd_names_it() {
        let url = |version: &str| installer_url("jammy", &version.parse().unwrap());
        assert!(url("7.0").ends_with("/7.0/ubuntu/jammy/amdgpu-install_7.0.70000-1_all.deb"));
        assert!(url("6.2.4").ends_with("/6.2.4/ubuntu/jammy/amdgpu-install_6.2.60204-1_all.deb"));
        assert!(url("7.0.1").ends_with("/7.0.1/ubuntu/jammy/amdgpu-install_7.0.1.70001-1_all.deb"));
    }
}
