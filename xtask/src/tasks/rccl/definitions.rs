//! What the flags mean in one checkout, as the definitions that its own script would give CMake.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::checkout::{RcclCheckout, TOOLCHAIN_FILE};
use super::flags::Flags;
use super::switches::{LEGACY_HEADERS, NPKIT, ROCSHMEM, ROCSHMEM_GIN, Switch};
use crate::base::variables::variable;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;

/// Options that some scripts pass with no flag, each with the shell variable that holds its default.
const DEFAULTS: [(&str, &str); 6] = [
    (LEGACY_HEADERS, "build_freorg_bkwdcomp"),
    ("BUILD_TESTS", "build_tests"),
    ("ENABLE_MSCCL_KERNEL", "msccl_kernel_enabled"),
    (ROCSHMEM, "build_rocshmem_support"),
    (ROCSHMEM_GIN, "build_rocshmem_gin"),
    ("ENABLE_WARP_SPEED", "warp_speed_enabled"),
];

pub fn define(
    exec: &Executor,
    flags: &Flags,
    checkout: &RcclCheckout,
    dir: &Path,
    options: &mut CmakeOptions,
) -> Result<()> {
    let script = &checkout.script;
    if checkout.has_toolchain_file() {
        options.raw(format!("--toolchain={TOOLCHAIN_FILE}"));
    }
    for option in ["NPKIT_FLAGS", "ONLY_FUNCS"].into_iter().filter(|name| script.defines(name)) {
        options.default_value(option, "");
    }
    if script.defines("CMAKE_EXE_LINKER_FLAGS") {
        options.default_value("CMAKE_EXE_LINKER_FLAGS", rpath_flags(dir));
    }
    let mut checked = CheckedOptions { exec, flags, checkout, options };
    for (option, SwitchValue { is_on, flag }) in switch_values(flags, checkout) {
        if let Some(flag) = flag {
            checked.switch(option, is_on, flag)?;
        } else if script.can_switch(option, is_on) {
            checked.options.default_value(option, if is_on { "ON" } else { "OFF" });
        }
    }
    if flags.debug_fast {
        // Without this option it is still a debug build, only a slower one.
        checked.ask("CMAKE_BUILD_SUBTYPE", "DebugFast", "--debug-fast");
    }
    if let Some(functions) =
        variable("ONLY_FUNCS").filter(|_| flags.tree.copies_options_of.is_none())
    {
        checked.ask("ONLY_FUNCS", functions.trim(), "ONLY_FUNCS");
    }
    Ok(())
}

/// Takes a definition only if the checkout has its option.
struct CheckedOptions<'a> {
    exec: &'a Executor,
    flags: &'a Flags,
    checkout: &'a RcclCheckout,
    options: &'a mut CmakeOptions,
}

impl CheckedOptions<'_> {
    fn switch(&mut self, option: &str, is_on: bool, flag: &Switch) -> Result<()> {
        let RcclCheckout { script, code, .. } = self.checkout;
        // If the script can only pass the opposite value, it gets this one by leaving the option at its default.
        let is_default = !script.can_switch(option, is_on)
            && script.can_switch(option, !is_on)
            && code.default_of(option) != Some(!is_on);
        let (option, value) = match option {
            "BUILD_SHARED_LIBS" if script.defines("BUILD_STATIC") => ("BUILD_STATIC", "ON".into()),
            NPKIT if script.defines("NPKIT_FLAGS") => {
                ("NPKIT_FLAGS", script.npkit_macros.join(" "))
            }
            _ if is_default => return Ok(()),
            _ => (option, if is_on { "ON" } else { "OFF" }.to_owned()),
        };
        let asker = format!("--{}", flag.long);
        if flag.adds_something() {
            return self.demand(option, &value, &asker);
        }
        self.ask(option, &value, &asker);
        Ok(())
    }

    fn has(&self, option: &str) -> bool {
        self.checkout.script.defines(option) || self.checkout.code.mentions(option)
    }

    fn demand(&mut self, option: &str, value: &str, flag: &str) -> Result<()> {
        if !self.has(option) {
            return self.flags.tree.refuse_unknown(self.exec, flag);
        }
        self.options.demanded(option, value, flag);
        Ok(())
    }

    fn ask(&mut self, option: &str, value: &str, asker: &str) {
        if self.has(option) {
            self.options.asked(option, value, asker);
        } else {
            self.exec
                .report
                .warn(format!("{asker} has no effect: this checkout has no such option"));
        }
    }
}

struct SwitchValue {
    is_on: bool,
    /// The flag that asked for this value, or `None` for a default of the script's.
    flag: Option<&'static Switch>,
}

fn switch_values(flags: &Flags, checkout: &RcclCheckout) -> BTreeMap<&'static str, SwitchValue> {
    let script = &checkout.script;
    let mut switch_values = BTreeMap::new();
    for (option, variable) in DEFAULTS {
        if let Some(default) = script.default_of(variable) {
            switch_values.insert(option, SwitchValue { is_on: default == "true", flag: None });
        }
    }
    for switch in &flags.switches.0 {
        for &(option, is_on) in switch.sets {
            // What --fast leaves out differs by era: it is whatever the script can leave out.
            if switch.long != "fast" || script.can_switch(option, is_on) {
                switch_values.insert(option, SwitchValue { is_on, flag: Some(switch) });
            }
        }
    }
    switch_values
}

/// Packaging resolves the test binaries' dependencies through this run path. The quotes are part of the value.
fn rpath_flags(dir: &Path) -> String {
    match dir.to_string_lossy() {
        dir if dir.contains(',') => format!("-Xlinker -rpath -Xlinker \"{dir}\""),
        dir => format!("\"-Wl,-rpath,{dir}\""),
    }
}
