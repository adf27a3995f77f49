//! `build rocfft`, in place of rocFFT's `install.sh` and `rmake.py`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::library::{self, ROCFFT};
use super::test_binary::{SANITIZER, TestBinary, USUAL_FILTER, require_gpu};
use crate::base::paths;
use crate::base::text::{join, list_items};
use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions};
use crate::exec::Executor;
use crate::library::{
    BuildContext, BuildDir, CompilerRule, Fit, Inherit, Recipe, TestCommand, TreeFlags, Unnamed,
    WantedTargets, WorkingTree, choose_compiler, for_sanitizer, refuse_certain,
};
use crate::rocm::gpu::TARGET_VARIABLES;
use crate::tasks::variables::RUN_TIME_VARIABLES;
use crate::testing::gpus::GpuWaiver;
use crate::testing::gtest::{TestFilter, TestFlags};

const EXAMPLES: &str = "\
Examples:
  cargo xtask build rocfft --gpu-targets gfx942 --ninja
  cargo xtask build rocfft --incremental --test --test-filter 'pow2_1D*'
  cargo xtask build rocfft --source ~/rocm-libraries --clients --prefix ~/rocfft --package";

const CMAKE_FILES: &[&str] = &[
    "CMakeLists.txt",
    "cmake/*.cmake",
    "clients/CMakeLists.txt",
    "clients/*/CMakeLists.txt",
    "library/CMakeLists.txt",
    "library/src/**/CMakeLists.txt",
    "library/src/**/*.cmake",
];
const PATTERNS: &[&str] = &["none", "pow2", "pow3", "pow5", "pow7", "2D", "large", "small", "all"];
const PRECISIONS: &[&str] = &["single", "double", "sp", "dp", "all"];

/// Build, install, package and test rocFFT's working tree
#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("prefix", |prefix| prefix.help("Install here [default: rocfft-install in the build directory]")))]
pub struct Flags {
    #[command(flatten)]
    tree: TreeFlags,
    /// Also build the benchmarks, the samples and the tests
    #[arg(long)]
    clients: bool,
    /// Build the tests, and run them
    #[arg(long, conflicts_with_all = ["target", "configure_only"])]
    test: bool,
    /// The tests to run, as `test rocfft --filter` takes them [default: GTEST_FILTER, else -*multi_gpu*]
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true, requires = "test")]
    test_filter: Option<TestFilter>,
    #[command(flatten)]
    waiver: GpuWaiver,
    /// Make packages after building
    #[arg(long, conflicts_with_all = ["target", "configure_only"])]
    package: bool,
    /// Make them for ROCm's root and not /opt/rocm, with ROCM_RPATH as the run path
    #[arg(long)]
    relocatable: bool,
    /// Make a static library
    #[arg(long = "static")]
    static_library: bool,
    /// Build the offline tuner
    #[arg(long)]
    tuner: bool,
    /// Instrument with AddressSanitizer
    #[arg(long)]
    address_sanitizer: bool,
    /// Install no headers at their places from before ROCm 5.2 [default]
    #[arg(long)]
    rm_legacy_include_dir: bool,
    /// Sizes to generate kernels for: none, pow2, pow3, pow5, pow7, 2D, large, small or all
    #[arg(long, value_name = "LIST", value_parser = |typed: &str| words(typed, PATTERNS))]
    gen_pattern: Option<String>,
    /// Precisions to generate kernels for: single, double or all
    #[arg(long, value_name = "LIST", value_parser = |typed: &str| words(typed, PRECISIONS))]
    gen_precision: Option<String>,
    /// How many files the small kernels are spread over
    #[arg(long, value_name = "N")]
    gen_group_num: Option<u32>,
    /// More small sizes to generate kernels for
    #[arg(long, value_name = "LIST", value_parser = sizes)]
    manual_small: Option<String>,
    /// More large sizes to generate kernels for
    #[arg(long, value_name = "LIST", value_parser = sizes)]
    manual_large: Option<String>,
    /// The solution maps to build into the library
    #[arg(long, value_name = "DIR")]
    solmap_folder: Option<PathBuf>,
    /// The build is for `test rocfft`.
    #[arg(skip)]
    is_for_test_command: bool,
}

impl Flags {
    pub(super) fn for_test_command(tree: TreeFlags) -> Flags {
        Flags { tree, test: true, is_for_test_command: true, ..Flags::default() }
    }
}

/// Checks a typed list against the `known` words, and spells it as rocFFT's kernel generator expects.
fn words(typed: &str, known: &[&str]) -> Result<String, String> {
    let spell = |item: &str| {
        let word = known.iter().find(|word| word.eq_ignore_ascii_case(item));
        word.ok_or_else(|| format!("{item:?} is none of {}", known.join(", ")))
    };
    list_items(typed).map(spell).collect::<Result<Vec<_>, _>>().map(|words| join(words, ","))
}

fn sizes(typed: &str) -> Result<String, String> {
    let size = |item: &str| {
        item.parse::<u32>().map_err(|_| format!("{item:?} is no size; write them as in 56,336"))
    };
    list_items(typed).map(size).collect::<Result<Vec<_>, _>>().map(|sizes| join(sizes, ","))
}

pub fn run(flags: &Flags, exec: &Executor) -> Result<()> {
    let source = ROCFFT.checkout(flags.tree.source.as_deref())?;
    let testing = TestFlags { filter: flags.test_filter.clone(), ..TestFlags::default() };
    let testing = flags.test.then(|| testing.resolved(exec, USUAL_FILTER)).transpose()?;
    let tests_to_run = flags.test.then_some(flags.waiver);
    let (plan, _lock) = WorkingTree::enter(exec, || plan(exec, flags, &source, tests_to_run))?;
    plan.build(exec)?;
    let Some(testing) = &testing else { return Ok(()) };
    let is_sanitized = plan.tree.options.is_on(SANITIZER);
    TestBinary { source: &source, build_dir: &plan.tree.dir, is_sanitized }.run(
        exec,
        testing,
        flags.tree.build.verbose,
    )
}

/// With `tests_to_run`, the machine must have their GPU.
pub(super) fn plan(
    exec: &Executor,
    flags: &Flags,
    source: &Path,
    tests_to_run: Option<GpuWaiver>,
) -> Result<WorkingTree> {
    let shared = &flags.tree;
    if let Some(folder) = flags.solmap_folder.as_ref().map(paths::absolute) {
        if !folder.is_dir() {
            refuse!("{} is not a directory", folder.display(); "correct --solmap-folder");
        }
        exec.protect(&folder);
    }
    let mut named = shared.gpu_targets.clone().filter(|named| !named.is_empty());
    if flags.address_sanitizer {
        // rocFFT adds `xnack+` only to its own list.
        named = named.as_ref().map(for_sanitizer).transpose()?;
    }
    let inherits = if flags.is_for_test_command { TestCommand::INHERITS } else { Inherit::Nothing };
    let dir = BuildDir { is_debug: shared.debug, inherits };
    let context = BuildContext::resolve(exec, shared, source, dir)?;
    let rocm = context.rocm();

    let mut options = context.options().clone();
    let targets =
        WantedTargets::choose(exec, named.as_ref(), options.users(), rocm, Unnamed::ProjectsList)?;
    let fit = if flags.address_sanitizer { Fit::Exact } else { Fit::EveryMode };
    let target_check = library::target_check(&targets.list, fit);
    if let Some(waiver) = tests_to_run {
        let built_for = target_check
            .asked_or(TARGET_VARIABLES.into_iter().find_map(|name| options.value(name)));
        require_gpu(exec, Some(rocm), &built_for, waiver)?;
    }
    // rocFFT's toolchain file is not used: it only names the compiler, and fails on a ROCm that has no amdclang++.
    let hip = choose_compiler(&mut options, rocm.clone(), CompilerRule::Environment)?;
    library::define(&mut options, &targets.list, flags.clients.then_some("ON"));
    define_switches(exec, &mut options, flags, source)?;
    if flags.test && !options.is_on("BUILD_CLIENTS_TESTS") {
        refuse!("--cmake-options turns off the tests that are to run"; "leave BUILD_CLIENTS_TESTS out there");
    }
    refuse_certain(library::lacks_of_clients(source, &options, rocm)?)?;
    match &shared.prefix {
        Some(prefix) => options.path("CMAKE_INSTALL_PREFIX", &paths::absolute(prefix)),
        None => options.default_value(
            "CMAKE_INSTALL_PREFIX",
            context.dir().join("rocfft-install").to_string_lossy(),
        ),
    };
    define_packaging(&mut options, flags, &rocm.root);
    let recipe = Recipe {
        options,
        hip,
        targets: target_check,
        hooks: library::hooks(source)?,
        variables: RUN_TIME_VARIABLES,
        needs_ninja: false,
        job_limit: None,
        installs: shared.builds_all() && !flags.is_for_test_command,
        packages: flags.package,
    };
    WorkingTree::new(exec, &context, recipe)
}

fn define_switches(
    exec: &Executor,
    options: &mut CmakeOptions,
    flags: &Flags,
    source: &Path,
) -> Result<()> {
    let code = CmakeCode::read(source, CMAKE_FILES)?;
    let given = |flag: bool, value: &str| flag.then(|| value.to_owned());
    let solmap = flags.solmap_folder.as_ref().map(|dir| paths::absolute(dir).display().to_string());
    // rocFFT renamed this option in 2024, and its script kept the old name.
    let [new_name, old_name] = ["ROCFFT_SOLUTION_MAP_DIR", "SOLUTION_MAP_DATABASE_FOLDER"];
    let solmap_option = if code.mentions(new_name) { new_name } else { old_name };
    options.default_value("BUILD_FILE_REORG_BACKWARD_COMPATIBILITY", "OFF");
    for (flag, option, value) in [
        ("--clients", "BUILD_CLIENTS_SAMPLES", given(flags.clients, "ON")),
        ("--test", "BUILD_CLIENTS_TESTS", given(flags.test, "ON")),
        ("--clients", "BUILD_CLIENTS_TESTS", given(flags.clients, "ON")),
        ("--static", "BUILD_SHARED_LIBS", given(flags.static_library, "OFF")),
        ("--tuner", "ROCFFT_BUILD_OFFLINE_TUNER", given(flags.tuner, "ON")),
        ("--address-sanitizer", SANITIZER, given(flags.address_sanitizer, "ON")),
        ("--gen-pattern", "GENERATOR_PATTERN", flags.gen_pattern.clone()),
        ("--gen-precision", "GENERATOR_PRECISION", flags.gen_precision.clone()),
        ("--manual-small", "GENERATOR_MANUAL_SMALL_SIZE", flags.manual_small.clone()),
        ("--manual-large", "GENERATOR_MANUAL_LARGE_SIZE", flags.manual_large.clone()),
        ("--solmap-folder", solmap_option, solmap),
    ] {
        match value {
            // CMake itself reads this one.
            Some(value) if option == "BUILD_SHARED_LIBS" || code.mentions(option) => {
                options.demanded(option, value, flag);
            }
            Some(_) => flags.tree.refuse_unknown(exec, flag)?,
            None => {}
        }
    }
    if let Some(groups) = flags.gen_group_num {
        options.asked("GENERATOR_GROUP_NUM", groups.to_string(), "--gen-group-num");
    }
    Ok(())
}

fn define_packaging(options: &mut CmakeOptions, flags: &Flags, rocm: &Path) {
    let packaged_for = if flags.relocatable { rocm } else { Path::new("/opt/rocm") };
    options
        .default_value("CPACK_SET_DESTDIR", "OFF")
        .default_value("CPACK_PACKAGING_INSTALL_PREFIX", packaged_for.to_string_lossy());
    if flags.relocatable {
        let run_path = variable("ROCM_RPATH").unwrap_or("/opt/rocm/lib:/opt/rocm/lib64".to_owned());
        options
            .text(
                "CMAKE_SHARED_LINKER_FLAGS",
                format!("-Wl,--enable-new-dtags -Wl,--rpath,{run_path}"),
            )
            .switch("ROCM_DISABLE_LDCONFIG", true);
    }
}
