//! Wheels on disk, in place of an index's. Their names say which cells they are for.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cell::Cell;
use crate::base::version::Version;
use crate::base::{files, paths};
use crate::tasks::fbgemm::Variant;
use crate::tasks::fbgemm::fit::{Package, public};

/// Up to this release, ROCm and its HIP have the same version.
const LAST_IN_STEP: (u32, u32) = (7, 2);

pub struct WheelFile {
    pub path: PathBuf,
    pub package: Package,
    interpreters: String,
    abis: String,
    platforms: String,
}

impl WheelFile {
    /// `path` is a wheel, or a directory with some at any depth.
    pub fn all_in(path: &Path) -> Result<Vec<WheelFile>> {
        let path = paths::absolute(path);
        let mut found = if path.is_dir() { files::files_under(&path)? } else { vec![path.clone()] };
        // A build that was killed leaves its wheel in `.xtask-new`.
        found.retain(|file| !file.iter().any(|part| part == ".xtask-new"));
        let wheels: Vec<WheelFile> = found.into_iter().filter_map(WheelFile::named).collect();
        if wheels.is_empty() {
            refuse!(
                "{} has no FBGEMM wheel", path.display();
                "make one with `cargo xtask build fbgemm`, or give a channel such as release"
            );
        }
        Ok(wheels)
    }

    fn named(path: PathBuf) -> Option<WheelFile> {
        let file = paths::name_of(&path);
        let parts: Vec<&str> = file.strip_suffix(".whl")?.split('-').collect();
        let [name, version, .., interpreters, abis, platforms] = parts[..] else { return None };
        name.to_lowercase().starts_with("fbgemm_gpu").then(|| WheelFile {
            package: Package::named(name, version),
            interpreters: interpreters.to_owned(),
            abis: abis.to_owned(),
            platforms: platforms.to_owned(),
            path,
        })
    }

    /// Returns each cell's wheel. A wrong guess would pass a release that was never tested, so none is
    /// made.
    pub fn for_each<'a>(
        files: &'a [WheelFile],
        cells: &[Cell],
    ) -> Result<Vec<Option<&'a WheelFile>>> {
        const CURE: &str = "remove the one that is not to be tested, or name a wheel or a directory that has only the others";
        let mut chosen = Vec::new();
        for cell in cells {
            let mut fitting: Vec<&WheelFile> =
                files.iter().filter(|file| file.is_for(cell)).collect();
            // A wheel with a label was made for this very variant, so it beats the same version without
            // one.
            if let Some(labelled) =
                fitting.iter().copied().find(|file| !file.package.label().is_empty())
            {
                fitting.retain(|file| file.package.version != public(&labelled.package.version));
            }
            if let [one, other, ..] = fitting[..] {
                refuse!("both {} and {} fit {}", one.path.display(), other.path.display(), cell.name(); "{CURE}");
            }
            chosen.push(fitting.pop());
        }
        let all: Vec<_> = chosen.iter().flatten().collect();
        let differ = |pair: &&[&&WheelFile]| {
            public(&pair[0].package.version) != public(&pair[1].package.version)
        };
        if let Some([one, other]) = all.windows(2).find(differ) {
            refuse!("{} and {} are not of one release", one.path.display(), other.path.display(); "{CURE}");
        }
        Ok(chosen)
    }

    fn is_for(&self, cell: &Cell) -> bool {
        cell.python.takes(&self.interpreters, &self.abis)
            && self
                .platforms
                .split('.')
                .any(|platform| platform == "any" || platform.ends_with(ARCH))
            && self.package.build_name() == cell.variant.build().to_string()
            && label_allows(self.package.label(), &cell.variant)
    }
}

/// A wheel that was built outside PyTorch's release jobs has no label, and is tried on every version.
fn label_allows(label: &str, variant: &Variant) -> bool {
    let hip = label.strip_prefix("rocm").and_then(Version::find);
    match (hip, &variant.version) {
        (Some(hip), Some(rocm)) => {
            hip.series() == rocm.series() || hip.series().min(rocm.series()) > LAST_IN_STEP
        }
        _ => !label.starts_with("cu") || label == variant.label(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheels_name_says_which_cell_it_is_for() {
        for (name, variant, expected) in [
            ("fbgemm_gpu_nightly_cpu-2026.1.2-cp312-cp312", "cpu", true),
            ("fbgemm_gpu_nightly_cpu-2026.1.2-cp313-cp313", "cpu", false),
            ("fbgemm_gpu-1.8.0-cp312-cp312", "cpu", false),
            ("fbgemm_gpu-1.8.0-1-cp312-cp312", "cuda/13.0", true),
            ("fbgemm_gpu-1.8.0+cu129-cp312-cp312", "cuda/13.0", false),
            ("fbgemm_gpu_genai-1.8.0+cu129-cp312-cp312", "genai/12.9.1", true),
            ("fbgemm_gpu_genai-1.5.0+rocm7.1.25424-cp312-cp312", "genai/rocm/7.1", true),
            ("fbgemm_gpu-1.5.0+rocm7.1.25424-cp312-cp312", "rocm/7.0", false),
            ("fbgemm_gpu-1.9.0+rocm7.15.1-cp312-cp312", "rocm/10.0", true),
        ] {
            let wheel = WheelFile::named(format!("{name}-linux_{ARCH}.whl").into()).unwrap();
            let cell = Cell { python: "3.12".parse().unwrap(), variant: variant.parse().unwrap() };
            assert_eq!(wheel.is_for(&cell), expected, "{name} in {variant}");
        }
    }
}
