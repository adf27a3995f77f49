//! Checking that the GPU targets asked for have reached the compiler.

use super::{BuildTree, Generator};
use crate::gpu::GpuTargets;
use crate::paths::text_of;

impl BuildTree {
    /// The targets that no generated rule names. ROCm's libraries drop those that the compiler
    /// rejects, and carry on.
    pub fn dropped_targets(&self, requested: &GpuTargets) -> GpuTargets {
        let files = match self.generator {
            Generator::Ninja => vec![self.dir.join("build.ninja")],
            Generator::Make => {
                let dirs = text_of(self.dir.join("CMakeFiles/TargetDirectories.txt"));
                ["flags.make", "build.make"]
                    .iter()
                    .flat_map(|name| dirs.lines().map(move |dir| format!("{dir}/{name}").into()))
                    .collect()
            }
        };
        let mut dropped = requested.0.clone();
        for file in files {
            if dropped.is_empty() {
                break;
            }
            let rules = std::fs::read(file).unwrap_or_default();
            let names = |processor: &str| {
                let flags =
                    ["arch=", "target=", "mcpu=", "arch "].map(|flag| format!("{flag}{processor}"));
                flags.iter().any(|flag| memchr::memmem::find(&rules, flag.as_bytes()).is_some())
            };
            dropped.retain(|target| !names(target.processor()));
        }
        GpuTargets(dropped)
    }
}
