//! The one way to get a tree ready to compile: keep what may be kept, run CMake, and check what it did.

use anyhow::Result;

use crate::base::files;
use crate::base::text::{nearest, quote};
use crate::cmake::{Cache, Generator, Originals};
use crate::exec::Executor;
use crate::library::flags::UNUSED_FLAG_CURE;
use crate::library::{BuildTree, Keep, TargetCheck, dependency};

impl BuildTree {
    pub fn configure(
        &self,
        exec: &Executor,
        keep: Keep,
        targets: Option<&TargetCheck>,
    ) -> Result<()> {
        let unused = self.keep_and_run_cmake(exec, keep)?;
        if exec.is_dry_run() {
            return Ok(());
        }
        self.originals.replace(Originals::of(&self.dir)?);
        self.check_unused(exec, &unused)?;
        self.check_toolchain(exec)?;
        let manifest = &self.tracked.borrow().manifest;
        dependency::check::packages(&self.dir, manifest)?;
        dependency::check::headers(&self.dir, manifest)?;
        targets.map_or(Ok(()), |targets| targets.run(exec, &self.dir, self.toolchain.hip.as_ref()))
    }

    /// Make has nothing to do for a name that is only a file's or a directory's, and succeeds. Ninja checks by itself.
    pub fn require_targets(&self, exec: &Executor, names: &[String]) -> Result<()> {
        if names.is_empty() || exec.is_dry_run() || self.generator == Generator::Ninja {
            return Ok(());
        }
        let makefile = files::read_or_empty(self.dir.join("Makefile"))?;
        let known = || makefile.lines().filter_map(|line| line.strip_prefix(".PHONY : "));
        match names.iter().find(|name| !known().any(|known| known == *name)) {
            Some(name) => fail!(
                "this build has no target {name}";
                "did you mean {}? `make -C {} help` lists them", nearest(name, known()), quote(&self.dir)
            ),
            None => Ok(()),
        }
    }

    /// CMake adds the target `name` only to a project that makes this `call`.
    pub fn require_step(&self, exec: &Executor, name: &str, call: &str) -> Result<()> {
        let (rules, start) = match self.generator {
            Generator::Ninja => ("build.ninja", format!("build {name}:")),
            Generator::Make => ("Makefile", format!("{name}:")),
        };
        let rules = files::read_or_empty(self.dir.join(rules))?;
        if !exec.is_dry_run() && !rules.lines().any(|line| line.starts_with(&start)) {
            fail!("{} has nothing to {name}", self.source.display(); "add {call} to its CMake code, or build it without that step");
        }
        Ok(())
    }

    /// CMake's own warning is easy to miss, so a renamed option goes unnoticed. The tool's defaults are not reported.
    fn check_unused(&self, exec: &Executor, unused: &[String]) -> Result<()> {
        let cache = Cache::of(&self.dir)?;
        for name in unused {
            let problem = format!("this checkout never read the option {name}");
            let (problem, is_missed) = if self.options.users().value(name).is_some() {
                let known = cache.lines().map(|(name, _)| name);
                let nearest =
                    nearest(name, known.filter(|known| !unused.iter().any(|name| name == known)));
                if strsim::osa_distance(&name.to_lowercase(), &nearest.to_lowercase()) <= 2 {
                    // CMake's own names differ little, as CMAKE_C_FLAGS and CMAKE_CXX_FLAGS do.
                    (format!("{problem}; did you mean {nearest}?"), !name.starts_with("CMAKE_"))
                } else {
                    let dir = quote(&self.dir);
                    (format!("{problem}; `cmake -LH -N {dir}` lists its options"), false)
                }
            } else if let Some(asker) = self.options.asker_of(name) {
                (format!("{asker} has no effect: {problem}"), self.options.is_demanded(name))
            } else {
                continue;
            };
            if is_missed && self.options.must_be_read {
                fail!("{problem}"; "{UNUSED_FLAG_CURE}");
            }
            exec.report.warn(problem);
        }
        Ok(())
    }
}
