//! What the flags mean in one checkout, as the definitions that its own script would give CMake.

use std::collections::BTreeMap;
use std::path::Path;

use super::checkout::{Checkout, TOOLCHAIN_FILE};
use super::flags::ScriptFlags;
use super::switches::{LEGACY_HEADERS, NPKIT, ROCSHMEM, ROCSHMEM_GIN};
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

pub struct Definitions {
    pub options: CmakeOptions,
    /// For each option that the user asked for, the flag or variable that did.
    pub asked_by: BTreeMap<&'static str, String>,
}

impl Definitions {
    pub fn of(
        exec: &Executor,
        flags: &ScriptFlags,
        checkout: &Checkout,
        dir: &Path,
    ) -> Definitions {
        let script = &checkout.script;
        let mut all = Definitions { options: CmakeOptions::new(), asked_by: BTreeMap::new() };
        if checkout.has_toolchain_file() {
            all.options.raw(format!("--toolchain={TOOLCHAIN_FILE}"));
        }
        all.options.text("CMAKE_BUILD_TYPE", if flags.is_debug() { "Debug" } else { "Release" });
        for option in ["NPKIT_FLAGS", "ONLY_FUNCS"].into_iter().filter(|name| script.defines(name))
        {
            all.options.text(option, "");
        }
        if script.defines("CMAKE_EXE_LINKER_FLAGS") {
            all.options.text("CMAKE_EXE_LINKER_FLAGS", rpath_flags(dir));
        }
        for (option, Wish { is_on, flag }) in wishes(flags, checkout) {
            match flag {
                Some(flag) => all.switch(exec, checkout, option, is_on, format!("--{flag}")),
                None if script.can_switch(option, is_on) => drop(all.options.switch(option, is_on)),
                None => {}
            }
        }
        if flags.debug_fast {
            all.ask(exec, checkout, "CMAKE_BUILD_SUBTYPE", "DebugFast", "--debug-fast".to_owned());
        }
        if let Some(functions) = variable("ONLY_FUNCS") {
            all.ask(exec, checkout, "ONLY_FUNCS", functions.trim(), "ONLY_FUNCS".to_owned());
        }
        all
    }

    fn switch(
        &mut self,
        exec: &Executor,
        checkout: &Checkout,
        option: &'static str,
        is_on: bool,
        flag: String,
    ) {
        let script = &checkout.script;
        // A script that can only switch the other way gets this way by saying nothing.
        let is_default = !script.can_switch(option, is_on)
            && script.can_switch(option, !is_on)
            && checkout.default_of(option) != Some(!is_on);
        match option {
            "BUILD_SHARED_LIBS" if script.defines("BUILD_STATIC") => {
                self.ask(exec, checkout, "BUILD_STATIC", "ON", flag)
            }
            NPKIT if script.defines("NPKIT_FLAGS") => {
                self.ask(exec, checkout, "NPKIT_FLAGS", &script.npkit_macros.join(" "), flag)
            }
            _ if is_default => {}
            _ => self.ask(exec, checkout, option, if is_on { "ON" } else { "OFF" }, flag),
        }
    }

    fn ask(
        &mut self,
        exec: &Executor,
        checkout: &Checkout,
        option: &'static str,
        value: &str,
        asker: String,
    ) {
        if checkout.script.defines(option) || checkout.mentions(option) {
            self.options.text(option, value);
            self.asked_by.insert(option, asker);
        } else {
            exec.report.warn(format!("{asker} has no effect: this checkout has no such option"));
        }
    }
}

struct Wish {
    is_on: bool,
    /// Absent for a default.
    flag: Option<&'static str>,
}

fn wishes(flags: &ScriptFlags, checkout: &Checkout) -> BTreeMap<&'static str, Wish> {
    let script = &checkout.script;
    let mut wishes = BTreeMap::new();
    for (option, variable) in DEFAULTS {
        if let Some(default) = script.default_of(variable) {
            wishes.insert(option, Wish { is_on: default == "true", flag: None });
        }
    }
    for switch in &flags.switches.0 {
        for &(option, is_on) in switch.sets {
            // What --fast leaves out differs by era: it is whatever the script can leave out.
            if switch.long != "fast" || script.can_switch(option, is_on) {
                wishes.insert(option, Wish { is_on, flag: Some(switch.long) });
            }
        }
    }
    wishes
}

/// Packaging resolves the test binaries' dependencies through this. The quotes are part of the value.
fn rpath_flags(dir: &Path) -> String {
    match dir.to_string_lossy() {
        dir if dir.contains(',') => format!("-Xlinker -rpath -Xlinker \"{dir}\""),
        dir => format!("\"-Wl,-rpath,{dir}\""),
    }
}
