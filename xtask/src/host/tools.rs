//! Finding programs, and saying how to get the missing ones on this distribution.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::os_release;
use crate::base::paths;
use crate::base::text::list_items;
use crate::exec::Executor;

pub fn find(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(paths::absolute(program)).filter(|path| paths::is_executable(path));
    }
    let dirs = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&dirs)
        .map(|dir| dir.join(program))
        .find(|path| paths::is_executable(path))
        .map(paths::absolute)
}

/// The first of `programs` that is on the PATH.
pub fn find_any(programs: &[&'static str]) -> Option<&'static str> {
    programs.iter().copied().find(|program| find(program).is_some())
}

pub fn require(program: &str) -> Result<PathBuf> {
    find(program)
        .ok_or_else(|| refusal!("{program} is not on the PATH"; "{}", install_command(program)))
}

pub fn require_all(programs: &[&str]) -> Result<()> {
    programs.iter().try_for_each(|program| require(program).map(drop))
}

/// The first line that `program --version` prints; `None` if it does not run.
pub fn version_line(exec: &Executor, program: &Path) -> Result<Option<String>> {
    let Some(said) = exec.try_read(cmd!("{program} --version"))? else { return Ok(None) };
    Ok(said.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned))
}

/// Package names for apt, dnf, zypper and pacman, where they differ from the program's.
const PACKAGES: &[(&str, [&str; 4])] = &[
    ("ninja", ["ninja-build", "ninja-build", "ninja", "ninja"]),
    ("c++", ["g++", "gcc-c++", "gcc-c++", "gcc"]),
    (
        "hipcc",
        [
            "hipcc rocm-cmake",
            "hipcc rocm-hip-devel rocm-cmake",
            "hipcc rocm-hip-devel rocm-cmake",
            "rocm-hip-sdk",
        ],
    ),
    ("sbatch", ["slurm-client", "slurm", "slurm", "slurm-llnl"]),
    ("salloc", ["slurm-client", "slurm", "slurm", "slurm-llnl"]),
    ("srun", ["slurm-client", "slurm", "slurm", "slurm-llnl"]),
    ("squeue", ["slurm-client", "slurm", "slurm", "slurm-llnl"]),
    ("scancel", ["slurm-client", "slurm", "slurm", "slurm-llnl"]),
];

const INSTALLERS: [(&[&str], &str); 4] = [
    (&["debian", "ubuntu"], "sudo apt-get install"),
    (&["fedora", "rhel", "centos"], "sudo dnf install"),
    (&["suse", "opensuse", "sles"], "sudo zypper install"),
    (&["arch"], "sudo pacman -S"),
];

pub fn install_command(program: &str) -> String {
    let names = ["ID", "ID_LIKE"].map(os_release);
    let families: Vec<&str> = names.iter().flatten().flat_map(|names| list_items(names)).collect();
    install_command_on(&families, program)
}

/// `families` names the distribution and those that it is like.
fn install_command_on(families: &[&str], program: &str) -> String {
    let Some(column) =
        INSTALLERS.iter().position(|(ids, _)| ids.iter().any(|id| families.contains(id)))
    else {
        return format!("install {program} with this system's package manager");
    };
    let packages = PACKAGES
        .iter()
        .find(|(name, _)| *name == program)
        .map_or(program, |(_, names)| names[column]);
    format!("{} {packages}", INSTALLERS[column].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cure_fits_the_distribution() {
        assert_eq!(
            install_command_on(&["pop", "ubuntu", "debian"], "ninja"),
            "sudo apt-get install ninja-build"
        );
        assert_eq!(install_command_on(&["rocky", "rhel", "centos"], "git"), "sudo dnf install git");
        assert_eq!(install_command_on(&["arch"], "ninja"), "sudo pacman -S ninja");
        assert!(install_command_on(&["nixos"], "ninja").contains("package manager"));
    }
}
