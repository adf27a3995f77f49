//! What the flags mean in one checkout, as definitions for CMake.

use std::path::Path;

use anyhow::Result;

use super::flags::Flags;
use super::row::{Row, SwitchValue};
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions};
use crate::exec::Executor;

pub const SANITIZER: &str = "BUILD_ADDRESS_SANITIZER";

pub struct Definitions<'a> {
    pub exec: &'a Executor,
    pub row: &'a Row,
    pub flags: &'a Flags,
    pub code: &'a CmakeCode,
    pub options: &'a mut CmakeOptions,
}

impl Definitions<'_> {
    pub fn define(&mut self, dir: &Path, rocm: &Path) -> Result<()> {
        let (row, flags) = (self.row, self.flags);
        if !row.is_any_project() {
            self.options.default_value("BUILD_FILE_REORG_BACKWARD_COMPATIBILITY", "OFF");
        }
        row.defaults.iter().for_each(|(name, value)| _ = self.options.default_value(name, *value));
        self.define_parts()?;
        if flags.static_library {
            self.options.demanded("BUILD_SHARED_LIBS", "OFF", "--static");
        }
        if flags.address_sanitizer {
            self.demand("--address-sanitizer", &[SANITIZER], "ON")?;
        }
        self.define_switches()?;
        match (&flags.tree.prefix, row.installs_in) {
            (Some(prefix), _) => {
                _ = self.options.path("CMAKE_INSTALL_PREFIX", &paths::absolute(prefix))
            }
            (None, Some(inner)) => {
                _ = self
                    .options
                    .default_value("CMAKE_INSTALL_PREFIX", dir.join(inner).to_string_lossy())
            }
            (None, None) => {}
        }
        self.define_packaging(rocm);
        Ok(())
    }

    fn known<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        names.iter().copied().find(|name| self.code.mentions(name))
    }

    /// The user's own value under one of the option's other names wins too.
    fn demand(&mut self, flag: &str, names: &[&str], value: &str) -> Result<()> {
        let Some(name) = self.known(names) else {
            return self.flags.tree.refuse_unknown(self.exec, flag);
        };
        let value = names
            .iter()
            .find_map(|name| self.options.users().value(name))
            .unwrap_or(value)
            .to_owned();
        self.options.demanded(name, value, flag);
        Ok(())
    }

    fn define_parts(&mut self) -> Result<()> {
        let (row, flags) = (self.row, self.flags);
        let parts = [
            ("--build-tests", flags.build_tests && !row.tests.is_empty(), row.tests),
            ("--build-benchmarks", flags.build_benchmarks, row.benchmarks),
            ("--build-samples", flags.build_samples, row.samples),
        ];
        if flags.clients && parts.iter().all(|(.., names)| self.known(names).is_none()) {
            flags.tree.refuse_unknown(self.exec, "--clients")?;
        }
        for (flag, is_given, names) in parts {
            if is_given {
                self.demand(flag, names, "ON")?;
            } else if flags.clients && self.known(names).is_some() {
                self.demand("--clients", names, "ON")?;
            }
        }
        match self.known(row.tests) {
            _ if !flags.test => {}
            // A project may always build its tests, or have a switch of its own.
            None if row.is_any_project() || row.tests.is_empty() => {}
            None => flags.tree.refuse_unknown(self.exec, "--test")?,
            Some(name) if self.options.demanded(name, "ON", "--test").is_on(name) => {}
            Some(name) => {
                refuse!("--cmake-options turns off the tests that are to run"; "leave {name} out there")
            }
        }
        Ok(())
    }

    fn define_switches(&mut self) -> Result<()> {
        for (switch, value) in &self.flags.switches {
            let flag = format!("--{}", switch.flag);
            match (switch.value, switch.options) {
                (_, []) => {}
                (SwitchValue::Hint, [option, ..]) => _ = self.options.asked(option, value, &flag),
                (SwitchValue::Directory, options) => {
                    let dir = paths::absolute(value);
                    if !dir.is_dir() {
                        refuse!("{} is not a directory", dir.display(); "correct {flag}");
                    }
                    self.exec.protect(&dir);
                    self.demand(&flag, options, &dir.to_string_lossy())?;
                }
                (_, options) => self.demand(&flag, options, value)?,
            }
        }
        Ok(())
    }

    fn define_packaging(&mut self, rocm: &Path) {
        let is_relocatable = self.flags.relocatable;
        if is_relocatable || !self.row.is_any_project() {
            let packaged_for = if is_relocatable { rocm } else { Path::new("/opt/rocm") };
            self.options
                .default_value("CPACK_SET_DESTDIR", "OFF")
                .default_value("CPACK_PACKAGING_INSTALL_PREFIX", packaged_for.to_string_lossy());
        }
        if is_relocatable {
            let run_path =
                variable("ROCM_RPATH").unwrap_or("/opt/rocm/lib:/opt/rocm/lib64".to_owned());
            self.options
                .text(
                    "CMAKE_SHARED_LINKER_FLAGS",
                    format!("-Wl,--enable-new-dtags -Wl,--rpath,{run_path}"),
                )
                .switch("ROCM_DISABLE_LDCONFIG", true);
        }
    }
}
