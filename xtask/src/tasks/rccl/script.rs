//! What a checkout's own `install.sh` declares. It is read, and never run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::base::files;

/// What the script of mid 2026 declares. It is assumed for a checkout that has no script.
const ASSUMED: &str = "\
--longoptions address-sanitizer,amdgpu_targets,cmake-options,debug,debug-fast,dependencies,device-linker,\
disable-roctx,disable-sym-kernels,disable-warp-speed,dump-asm,enable-code-coverage,enable_backtrace,\
enable-mpi-tests,fast,force-reduce-pipeline,generate-sym-kernels,help,install,jobs,kernel-resource-use,\
local_gpu_only,log-trace,ninja,no_clean,no-device-linker,openmp-test-enable,package_build,prefix,quiet-warnings,\
rm-legacy-include-dir,rocshmem,roctx-enable,run_tests_all,run_tests_quick,static,tests_build,time-trace,verbose
warp_speed_enabled=true
build_rocshmem_support=false
rocshmem_mono_hash=0e2998b11f99e8302c72f1ac2ce9f2b8c1816587
-DBUILD_ADDRESS_SANITIZER=ON -DBUILD_BFD=ON -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTS=ON -DDUMP_ASM=ON -DROCTX=OFF
-DENABLE_CODE_COVERAGE=ON -DENABLE_DEVICE_LINKER=OFF -DENABLE_MPI_TESTS=ON -DENABLE_ROCSHMEM=ON -DTRACE=ON
-DENABLE_ROCSHMEM=OFF -DENABLE_WARP_SPEED=ON -DFORCE_REDUCE_PIPELINING=ON -DGENERATE_SYM_KERNELS=OFF
-DINSTALL_DEPENDENCIES=ON -DOPENMP_TESTS_ENABLED=ON -DQUIET_WARNINGS=ON -DREPORT_KERNEL_RESOURCE_USE=ON
-DCMAKE_BUILD_SUBTYPE=DebugFast -DCMAKE_EXE_LINKER_FLAGS= -DONLY_FUNCS=";

pub struct InstallScript {
    text: String,
    /// The long options that it gives to getopt.
    pub flags: Vec<String>,
    /// The first value of each shell variable.
    defaults: BTreeMap<String, String>,
    /// Each `-DNAME=VALUE` that it can pass to CMake.
    definitions: BTreeSet<(String, String)>,
    /// The macros that `--npkit-enable` defines, in scripts that list them.
    pub npkit_macros: Vec<String>,
}

impl InstallScript {
    pub fn of(checkout: &Path) -> Result<InstallScript> {
        let text = files::read_text(checkout.join("install.sh"))?;
        let own = InstallScript::read(&text.unwrap_or_default());
        Ok(if own.flags.is_empty() { InstallScript::assumed(&own.text) } else { own })
    }

    /// A variable that `own_text` sets, such as the pin of rocSHMEM, wins over the assumed one.
    pub fn assumed(own_text: &str) -> InstallScript {
        InstallScript::read(&format!("{own_text}\n{ASSUMED}"))
    }

    fn read(text: &str) -> InstallScript {
        // The help text names options that the script itself never passes.
        let is_code = |line: &&str| !line.starts_with('#') && !line.starts_with("echo ");
        let lines: Vec<&str> = text.lines().map(str::trim).filter(is_code).collect();
        let words = lines.iter().flat_map(|line| line.split([' ', '\t', '"', '\'', '\\']));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();

        let listed = words.windows(2).find(|pair| pair[0] == "--longoptions");
        let flags = listed.into_iter().flat_map(|pair| pair[1].split(','));
        let definitions = words.iter().filter_map(|word| word.strip_prefix("-D")?.split_once('='));
        let is_macro = |word: &&&str| word.starts_with("-DENABLE_NPKIT") && !word.contains('=');
        // In reverse, so that the first assignment wins.
        let assignments = lines.iter().rev().filter_map(|line| {
            let (name, value) = line.split([' ', '\t', ';']).next()?.split_once('=')?;
            Some((name.to_owned(), value.trim_matches(['"', '\'']).to_owned()))
        });
        InstallScript {
            text: text.to_owned(),
            flags: flags.map(|flag| flag.trim_end_matches(':').to_owned()).collect(),
            defaults: assignments.collect(),
            definitions: definitions
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            npkit_macros: words.iter().filter(is_macro).map(|word| word.to_string()).collect(),
        }
    }

    pub fn default_of(&self, variable: &str) -> Option<&str> {
        self.defaults.get(variable).map(String::as_str)
    }

    /// The values that it can give to a CMake option.
    pub fn values_of<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.definitions
            .iter()
            .filter(move |(name, _)| name == option)
            .map(|(_, value)| value.as_str())
    }

    pub fn defines(&self, option: &str) -> bool {
        self.values_of(option).next().is_some()
    }

    pub fn can_switch(&self, option: &str, on: bool) -> bool {
        self.values_of(option).any(|value| value == if on { "ON" } else { "OFF" })
    }

    pub fn says(&self, words: &str) -> bool {
        self.text.contains(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn only_code_declares_anything_whatever_the_line_ends() {
        const LINES: &[&str] = &[
            "  o=\"$o -DROCTX=ON\"\r\n",
            "\techo \"  -DROCTX=OFF turns it off\"\n",
            "# -DROCTX=OFF\n",
            "fast=true # usually\n",
            "  -f) fast=false; shift ;;\n",
            "x=$(getopt --options f --longoptions fast,jobs: -- \"$@\")\r\n",
            "é=\\\n",
        ];
        check(texts(LINES, 6), |text| {
            let script = InstallScript::read(&text);
            assert_eq!(script.can_switch("ROCTX", true), text.contains(LINES[0]));
            assert!(!script.can_switch("ROCTX", false));
            assert_eq!(script.default_of("fast"), text.contains(LINES[3]).then_some("true"));
            assert_eq!(script.flags == ["fast", "jobs"], text.contains(LINES[5]));
        });
    }
}
