//! `build rocfft`, in place of rocFFT's `install.sh` and `rmake.py`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::library::{self, CLIENTS_DIR, ROCFFT};
use crate::base::paths;
use crate::base::text::{join, list_items};
use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions};
use crate::exec::Executor;
use crate::library::{
    BuildContext, BuildDir, CompilerRule, Fit, Inherit, Recipe, TreeFlags, Unnamed, WantedTargets,
    WorkingTree, choose_compiler, for_sanitizer, refuse_certain,
};
use crate::tasks::variables::RUN_TIME_VARIABLES;
use crate::testing::gpus::{GpuNeed, GpuWaiver};
use crate::testing::gtest;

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
#[derive(clap::Args)]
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
    /// The tests to run, as GoogleTest takes them
    #[arg(
        long,
        value_name = "FILTER",
        default_value = "-*multi_gpu*",
        allow_hyphen_values = true,
        requires = "test"
    )]
    test_filter: String,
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
    let (plan, _lock) = WorkingTree::enter(exec, || plan(exec, flags, &source))?;
    plan.build(exec)?;
    if flags.test {
        exec.step("test", || test(exec, flags, &plan.tree.dir.join(CLIENTS_DIR)))?;
    }
    Ok(())
}

fn plan(exec: &Executor, flags: &Flags, source: &Path) -> Result<WorkingTree> {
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
    let dir = BuildDir { is_debug: shared.debug, inherits: Inherit::Nothing };
    let context = BuildContext::resolve(exec, shared, source, dir)?;
    let rocm = context.rocm();

    let mut options = context.options().clone();
    let targets =
        WantedTargets::choose(exec, named.as_ref(), options.users(), rocm, Unnamed::ProjectsList)?;
    if flags.test {
        let cure = "run them where there is one; --clients only builds them";
        GpuNeed { count: 1, built_for: &targets.list, cure }.check(
            exec,
            Some(rocm),
            flags.waiver,
        )?;
    }
    // rocFFT's toolchain file is not used: it only names the compiler, and fails on a ROCm that has no amdclang++.
    let hip = choose_compiler(&mut options, rocm.clone(), CompilerRule::Environment)?;
    library::define(&mut options, &targets.list, flags.clients.then_some("ON"));
    define_switches(exec, &mut options, flags, source)?;
    if flags.test && !options.is_on("BUILD_CLIENTS_TESTS") {
        refuse!("--test needs the tests, which --cmake-options turns off"; "leave BUILD_CLIENTS_TESTS out there");
    }
    refuse_certain(library::lacks_of_clients(source, &options, rocm)?)?;
    let prefix =
        shared.prefix.as_ref().map_or(context.dir().join("rocfft-install"), paths::absolute);
    define_packaging(options.path("CMAKE_INSTALL_PREFIX", &prefix), flags, &rocm.root);
    let fit = if flags.address_sanitizer { Fit::Exact } else { Fit::EveryMode };
    let recipe = Recipe {
        options,
        hip,
        targets: library::target_check(&targets.list, fit),
        hooks: library::hooks(source)?,
        variables: RUN_TIME_VARIABLES,
        needs_ninja: false,
        job_limit: None,
        installs: shared.builds_all(),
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
    options.switch("BUILD_FILE_REORG_BACKWARD_COMPATIBILITY", false);
    for (flag, option, value) in [
        ("--clients", "BUILD_CLIENTS_SAMPLES", given(flags.clients, "ON")),
        ("--test", "BUILD_CLIENTS_TESTS", given(flags.test, "ON")),
        ("--clients", "BUILD_CLIENTS_TESTS", given(flags.clients, "ON")),
        ("--static", "BUILD_SHARED_LIBS", given(flags.static_library, "OFF")),
        ("--tuner", "ROCFFT_BUILD_OFFLINE_TUNER", given(flags.tuner, "ON")),
        ("--address-sanitizer", "BUILD_ADDRESS_SANITIZER", given(flags.address_sanitizer, "ON")),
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
    options.switch("CPACK_SET_DESTDIR", false).path("CPACK_PACKAGING_INSTALL_PREFIX", packaged_for);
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

fn test(exec: &Executor, flags: &Flags, clients: &Path) -> Result<()> {
    let (program, filter) = (clients.join("rocfft-test"), &flags.test_filter);
    gtest::require_built(exec, &program, "see what CMake printed about BUILD_CLIENTS_TESTS")?;
    let mut command = cmd!("{program} --gtest_filter={filter}");
    command.current_dir(clients).envs(flags.address_sanitizer.then_some(("HSA_XNACK", "1")));
    gtest::run(exec, vec![command], "correct --test-filter")
}
