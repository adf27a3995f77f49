//! The flags of every era of `install.sh` that turn a CMake option on or off.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

pub struct Switch {
    pub long: &'static str,
    /// The CMake options that the flag sets, each with its value.
    pub sets: &'static [(&'static str, bool)],
    help: &'static str,
}

pub const SANITIZER: &str = "BUILD_ADDRESS_SANITIZER";
pub const COVERAGE: &str = "ENABLE_CODE_COVERAGE";
pub const DEVICE_LINKER: &str = "ENABLE_DEVICE_LINKER";
pub const MPI_TESTS: &str = "ENABLE_MPI_TESTS";
pub const NPKIT: &str = "ENABLE_NPKIT";
pub const ROCSHMEM: &str = "ENABLE_ROCSHMEM";
pub const ROCSHMEM_GIN: &str = "ENABLE_ROCSHMEM_GIN";
pub const LEGACY_HEADERS: &str = "BUILD_FILE_REORG_BACKWARD_COMPATIBILITY";

const SHORT_FLAGS: [(&str, char); 5] = [
    ("dependencies", 'd'),
    ("enable-code-coverage", 'c'),
    ("fast", 'f'),
    ("quiet-warnings", 'q'),
    ("static", 's'),
];

const ON: bool = true;
const OFF: bool = false;

const fn switch(
    long: &'static str,
    sets: &'static [(&'static str, bool)],
    help: &'static str,
) -> Switch {
    Switch { long, sets, help }
}

pub const SWITCHES: &[Switch] = &[
    switch(
        "address-sanitizer",
        &[(SANITIZER, ON)],
        "Instrument with AddressSanitizer; tests then run with HSA_XNACK=1",
    ),
    switch(
        "all_unrolls",
        &[("BUILD_ALL_UNROLLS", ON)],
        "Generate the kernels for every unroll factor",
    ),
    switch(
        "build_allreduce_only",
        &[("BUILD_ALLREDUCE_ONLY", ON)],
        "Generate only the kernel that sums floats",
    ),
    switch(
        "dependencies",
        &[("INSTALL_DEPENDENCIES", ON)],
        "Let CMake fetch and build what RCCL depends on",
    ),
    switch("device-linker", &[(DEVICE_LINKER, ON)], "Link device code with the device linker"),
    switch("no-device-linker", &[(DEVICE_LINKER, OFF)], "Link device code with -fgpu-rdc"),
    switch("enable_backtrace", &[("BUILD_BFD", ON)], "Print backtraces through BFD"),
    switch("disable_backtrace", &[("BUILD_BFD", OFF)], "Do not print backtraces through BFD"),
    switch("disable-colltrace", &[("COLLTRACE", OFF)], "Leave out the tracing of collectives"),
    switch(
        "disable-kernarg-preload",
        &[("DISABLE_KERNARG_PRELOAD", ON)],
        "Do not preload kernel arguments into registers",
    ),
    switch("enable-msccl-kernel", &[("ENABLE_MSCCL_KERNEL", ON)], "Keep the MSCCL kernels"),
    switch("disable-msccl-kernel", &[("ENABLE_MSCCL_KERNEL", OFF)], "Leave out the MSCCL kernels"),
    switch("enable-mscclpp", &[("ENABLE_MSCCLPP", ON)], "Keep MSCCL++"),
    switch("enable-mscclpp-clip", &[("ENABLE_MSCCLPP_CLIP", ON)], "Clip MSCCL++'s 16-bit sums"),
    switch("disable-mscclpp", &[("ENABLE_MSCCLPP", OFF)], "Leave out MSCCL++"),
    switch("roctx-enable", &[("ROCTX", ON)], "Keep ROCTX markers"),
    switch("disable-roctx", &[("ROCTX", OFF)], "Leave out ROCTX markers"),
    switch(
        "generate-sym-kernels",
        &[("GENERATE_SYM_KERNELS", ON)],
        "Keep the symmetric-memory kernels",
    ),
    switch(
        "disable-sym-kernels",
        &[("GENERATE_SYM_KERNELS", OFF)],
        "Leave out the symmetric-memory kernels",
    ),
    switch(
        "disable-warp-speed",
        &[("ENABLE_WARP_SPEED", OFF)],
        "Do not ask for the WARP_SPEED kernels",
    ),
    switch("dump-asm", &[("DUMP_ASM", ON)], "Write the device code's assembly beside the library"),
    switch("enable-code-coverage", &[(COVERAGE, ON)], "Instrument for coverage"),
    switch(
        "enable-device-coverage",
        &[(COVERAGE, ON), ("ENABLE_DEVICE_COVERAGE", ON)],
        "The draft name of --enable-full-coverage",
    ),
    switch(
        "enable-full-coverage",
        &[(COVERAGE, ON), ("ENABLE_FULL_COVERAGE", ON)],
        "Instrument device code for coverage too",
    ),
    switch(
        "enable-mpi-tests",
        &[(MPI_TESTS, ON)],
        "Also build the tests that use MPI; needs --debug",
    ),
    switch(
        "enable-rccl-ep-tests",
        &[("ENABLE_RCCL_EP_TESTS", ON)],
        "Also build the RCCL EP tests; needs --enable-mpi-tests",
    ),
    switch(
        "enable-tdm-prim-ll128",
        &[("ENABLE_TDM_PRIM_LL128", ON)],
        "Use TDM in the LL128 protocol",
    ),
    switch("enable-tdm-simple", &[("ENABLE_TDM_SIMPLE", ON)], "Use TDM in the simple protocol"),
    switch(
        "fast",
        &[("BUILD_BFD", OFF), ("COLLTRACE", OFF), ("ENABLE_MSCCL_KERNEL", OFF)],
        "As --local_gpu_only, and without what the checkout's script then leaves out",
    ),
    switch("force-reduce-pipeline", &[("FORCE_REDUCE_PIPELINING", ON)], "Pipeline every reduction"),
    switch(
        "kernel-resource-use",
        &[("REPORT_KERNEL_RESOURCE_USE", ON)],
        "Report each kernel's registers, scratch and spills when linking",
    ),
    switch("log-trace", &[("TRACE", ON)], "Compile in what NCCL_DEBUG=TRACE prints"),
    switch("npkit-enable", &[(NPKIT, ON)], "Compile in the NPKit profiler's events"),
    switch("nvtx-enable", &[("NVTX", ON)], "Keep NVTX markers"),
    switch("openmp-test-enable", &[("OPENMP_TESTS_ENABLED", ON)], "Use OpenMP in the unit tests"),
    switch("quiet-warnings", &[("QUIET_WARNINGS", ON)], "Silence most compiler warnings"),
    switch(
        "rm-legacy-include-dir",
        &[(LEGACY_HEADERS, OFF)],
        "Install no headers at their places from before ROCm 5.2",
    ),
    switch(
        "rocshmem",
        &[(ROCSHMEM, ON)],
        "Build with rocSHMEM: from ROCSHMEM_INSTALL_DIR, or from the monorepo",
    ),
    switch(
        "rocshmem-gin",
        &[(ROCSHMEM_GIN, ON)],
        "Use rocSHMEM only for networking that the GPU starts",
    ),
    switch("sqtt-enable", &[("SQTT_ENABLED", ON)], "Compile in thread-trace markers"),
    switch("static", &[("BUILD_SHARED_LIBS", OFF)], "Make a static library"),
];

impl Switch {
    /// Whether a build without the flag's effect lacks something that the user asked for.
    pub fn adds_something(&self) -> bool {
        // These turn an option on, but only to leave something out, or to qualify a part that may not be built.
        const MODEST: [&str; 4] =
            ["dependencies", "disable-kernarg-preload", "openmp-test-enable", "quiet-warnings"];
        let turns_on = self.sets.iter().any(|(_, is_on)| *is_on);
        self.long == "static" || (turns_on && !MODEST.contains(&self.long))
    }
}

/// The switches that were given, in the order typed. As in the scripts, the later one wins.
#[derive(Default)]
pub struct Switches(pub Vec<&'static Switch>);

impl Switches {
    pub fn has(&self, long: &str) -> bool {
        self.0.iter().any(|switch| switch.long == long)
    }

    /// The value that the last flag to set a CMake option gives it.
    pub fn value(&self, option: &str) -> Option<bool> {
        let mut settings = self.0.iter().flat_map(|switch| switch.sets);
        settings.rfind(|(name, _)| *name == option).map(|(_, on)| *on)
    }

    pub fn turn_on(&self, option: &str) -> bool {
        self.value(option) == Some(true)
    }
}

impl Args for Switches {
    fn augment_args(command: Command) -> Command {
        command.args(SWITCHES.iter().map(|Switch { long, help, .. }| {
            let short = SHORT_FLAGS.iter().find(|(name, _)| name == long).map(|(_, short)| *short);
            Arg::new(long).long(long).short(short).help(help).action(ArgAction::SetTrue)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Switches::augment_args(command)
    }
}

impl FromArgMatches for Switches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given =
            |switch: &&Switch| matches.value_source(switch.long) == Some(ValueSource::CommandLine);
        let mut given: Vec<_> = SWITCHES.iter().filter(is_given).collect();
        given.sort_by_key(|switch| matches.index_of(switch.long));
        Ok(Switches(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Switches::from_arg_matches(matches)?;
        Ok(())
    }
}
