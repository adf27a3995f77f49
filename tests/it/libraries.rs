//! The libraries that are rows, `--with`, and any other CMake project.

use crate::deletion::refuses_untouched;
use crate::support::{Run, Sandbox};

const BUILD: &str = "build hiprand --gpu-targets mi250x --with ../rocrand";

/// hipRAND is the current directory, and rocRAND lies beside it.
fn checkouts() -> Sandbox {
    let sandbox = Sandbox::named("my work")
        .with_fixture("layered/hiprand", ".")
        .with_fixture("layered/rocrand", "../rocrand");
    let notes = sandbox.top.clone();
    sandbox.with_two_gpus("gfx90a").with("NCCL_NOTES", notes)
}

/// ROCm then has a rocRAND of its own, which says "rocm".
fn with_rival_in_rocm() -> Sandbox {
    let sandbox = checkouts();
    sandbox
        .sh("cp -r ../rocrand ../amds; sed -i s/-0/-rocm/ ../amds/rocrand.cpp ../amds/include/*/*");
    sandbox.xtask("build --source ../amds --gpu-targets gfx90a --prefix ../rocm").succeeds();
    sandbox
}

fn words(sandbox: &Sandbox) -> String {
    sandbox.sh("LD_LIBRARY_PATH=$ROCM_PATH/lib build/release/say")
}

#[test]
fn an_edit_to_a_dependency_arrives_in_one_command_and_rocm_is_not_touched() {
    let sandbox = with_rival_in_rocm();
    sandbox.xtask("build").succeeds().never_says("uncached");
    assert_eq!(words(&sandbox), "header-rocm library-rocm plain");
    let rocm = || sandbox.sh("find ../rocm -printf '%p %C@\\n'");
    sandbox.xtask("build --source ../rocrand --gpu-targets gfx906 --target rocrand -DWORD=kept -DCMAKE_INSTALL_PREFIX=../../../rocm").succeeds();
    let before = rocm();

    sandbox.write("../rocrand/include/rocrand/old.h", "");
    sandbox.xtask(BUILD).succeeds().says("stage rocRAND");
    assert_eq!(words(&sandbox), "header-0 library-0 kept");
    assert_eq!(
        sandbox.device_code("../rocrand/build/xtask-release-stage/lib/librocrand.so"),
        ["gfx90a"]
    );
    let again = format!("{BUILD} --incremental");
    sandbox.xtask(&again).succeeds().never_says("Configuring done").never_says("Building CXX");

    sandbox.sh("cd ../rocrand; rm include/*/old.h; sed -i s/-0/-1/ rocrand.cpp include/*/*");
    sandbox.xtask(&again).succeeds();
    assert_eq!(words(&sandbox), "header-1 library-1 kept");
    assert!(!sandbox.has("../rocrand/build/xtask-release-stage/include/rocrand/old.h"));
    sandbox.replace("../rocrand/rocrand.cpp", "-1", "-2");
    sandbox.xtask("test --filter scan -- --verbose").succeeds().says("header-1 library-2 kept");
    assert_eq!(rocm(), before);

    sandbox.sh("rm -r ../rocrand/build/xtask-release-stage");
    sandbox.xtask("test --no-build").says("would not load").exits(1);
    sandbox.xtask("build --incremental").succeeds();
    assert_eq!(words(&sandbox), "header-rocm library-rocm plain");
}

#[test]
fn a_build_that_takes_rocms_library_after_all_fails() {
    let sandbox = with_rival_in_rocm();
    sandbox.xtask("build --source ../rocrand --gpu-targets gfx90a --prefix ../mine").succeeds();
    let plain = sandbox.read("CMakeLists.txt");
    for (old, new, cause) in [
        (
            "find_package(rocrand",
            "unset(rocrand_DIR)\nfind_package(rocrand",
            "rocrand-config.cmake, and not what --with",
        ),
        (
            "include_directories(SYSTEM",
            "include_directories(",
            "rocm/include/rocrand/rocrand.h, and not the header",
        ),
        (
            "option(",
            "add_link_options(LINKER:--enable-new-dtags)\noption(",
            "would not load the library of --with",
        ),
        ("option(", "return()\noption(", "has no effect"),
    ] {
        sandbox.write("CMakeLists.txt", plain.replace(old, new));
        sandbox
            .bash("LD_LIBRARY_PATH=$ROCM_PATH/lib $XTASK build --with ../mine --no-compiler-cache")
            .exits(1)
            .says(cause);
    }
    sandbox.write("CMakeLists.txt", plain);
    for _ in 0..2 {
        sandbox.xtask("build --with ../mine --prefix ../mine").succeeds();
        assert_eq!(words(&sandbox), "header-0 library-0 plain");
    }
}

#[test]
fn a_project_gets_its_dependencies_own_dependencies() {
    let sandbox = with_rival_in_rocm();
    sandbox.write(
        "../app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\nfind_package(hiprand REQUIRED)
        add_executable(say say.cpp)\ntarget_link_libraries(say hiprand)",
    );
    let build = |with: &str| {
        sandbox.sh(&format!("cp say.cpp ../app; cd ../app; $XTASK build project --gpu-targets gfx90a {with} >&2; LD_LIBRARY_PATH=$ROCM_PATH/lib build/release/say"))
    };
    assert_eq!(build("--with '../my work' --with ../rocrand"), "header-0 library-0 plain");
    sandbox.replace("../rocrand/rocrand.cpp", "-0", "-1");
    assert_eq!(build("--with '../my work/build/release'"), "header-0 library-1 plain");
}

/// Writes a project that installs a header and a package. Its file `found` names the `needed` package that it got.
fn write_package(sandbox: &Sandbox, name: &str, needed: &str) {
    let code = format!(
        "cmake_minimum_required(VERSION 3.16)\nproject({name} NONE)\nfind_package({needed} QUIET)
        file(WRITE ${{CMAKE_BINARY_DIR}}/found \"${{{needed}_DIR}} ${{GPU_TARGETS}}\")
        install(FILES api.h DESTINATION include/{name}-api)
        install(FILES api.h DESTINATION lib/cmake/{name} RENAME {name}-config.cmake)"
    );
    sandbox.write(&format!("../{name}/CMakeLists.txt"), code);
    sandbox.write(&format!("../{name}/api.h"), "");
}

#[test]
fn checkouts_with_no_row_get_each_other_and_lend_their_gpus() {
    let sandbox = Sandbox::new();
    for (name, needed) in [("blas", "nothing"), ("solver", "blas"), ("app", "solver")] {
        write_package(&sandbox, name, needed);
    }
    let build = |flags: &str| sandbox.xtask(&format!("build project --source ../app {flags}"));
    sandbox.xtask("build project --source ../blas --gpu-targets gfx908").succeeds();
    build("--with ../solver --with ../blas --no-compiler-cache").succeeds();
    let found = sandbox.read("../solver/build/release/found");
    assert!(found.ends_with("blas/build/xtask-release-stage/lib/cmake/blas gfx908"), "{found}");
    assert!(!sandbox.read("../blas/build/release/xtask-manifest.json").contains("shuns_cache"));

    sandbox.sh("cp -a ../blas ../copy");
    build("--with ../copy/build/release").refuses("was copied or moved");
    sandbox.sh("mv ../blas ../moved; rm -r ../moved/build");
    build("--with ../solver").refuses("had --with");
    build("--with ../solver --with ../moved").succeeds();

    build("--package").exits(1).says("has nothing to package").never_says("==> compile");
    sandbox.write(
        "../moved/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(blas NONE)",
    );
    build("--with ../moved --ninja").exits(1).says("has nothing to install");
}

#[test]
fn hipcc_builds_a_plain_project_for_the_named_gpus() {
    let sandbox = project("project(wave CXX)");
    sandbox.sh("mv wave.hip wave.cpp; sed -i s/wave.hip/wave.cpp/ CMakeLists.txt");
    for gpu in ["gfx90a", "gfx908"] {
        sandbox
            .bash(&format!("CXX=hipcc $XTASK build project --incremental --gpu-targets {gpu}"))
            .succeeds();
        assert_eq!(sandbox.device_code("build/release/libwave.so"), [gpu]);
    }
}

#[test]
fn ctest_runs_exactly_the_chosen_tests() {
    let sandbox = checkouts();
    let test = |variables: &str, flags: &str| -> Run {
        sandbox.bash(&format!("{variables} $XTASK test hiprand {flags}"))
    };
    let ran = || sandbox.sh("touch ../ran; LC_ALL=C sort ../ran | xargs; rm ../ran");
    assert_eq!(
        test("", "--with ../rocrand --list").succeeds().stdout,
        "copy\ncopy-back\nscan\nsort\n"
    );
    for (flags, expected) in [
        ("--label Quick", "copy scan"),
        ("--filter copy-back", "copy-back"),
        ("--filter=-copy --shard 2/2", "sort"),
    ] {
        test("GTEST_FILTER=none", &format!("--no-build {flags}")).succeeds();
        assert_eq!(ran(), expected, "{flags}");
    }
    test("NCCL_scan=false NCCL_sort='sleep 60'", "--timeout 5 --junit ../junit.xml")
        .exits(1)
        .prints("FAILED scan")
        .prints("TIMED OUT sort");
    assert!(sandbox.read("../junit.xml").contains(r#"<testsuites tests="4""#));
    ran();
    test("", "--no-build --last-failed").succeeds();
    assert_eq!(ran(), "scan sort");
    test("", "--no-build --label full").exits(1).says("labels are: hip, quick");
    test("", "--no-build --filter nothing").exits(1).says("no test ran");
    test("", "--no-build -- --tests-regex scan").exits(1).says("3 tests never started");
    test("", "-- -R scan").refuses("use --filter");
}

fn project(code: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.21)\n{code}\nadd_library(wave SHARED wave.hip)"),
    );
    sandbox.write("wave.hip", "#include \"word.h\"\n__attribute__((device)) char word[] = WORD;");
    sandbox.write("word.h", "#ifdef __HIP_DEVICE_COMPILE__\n#define WORD \"device-0\"\n#else\n#define WORD \"the-host\"\n#endif");
    sandbox
}

fn is_checked_and_reused(sandbox: &Sandbox) {
    let (build, library) = ("build project --gpu-targets mi100,gfx90a", "build/release/libwave.so");
    sandbox.xtask(build).succeeds().says("hits (0 of 1)");
    assert_eq!(sandbox.device_code(library), ["gfx908", "gfx90a"]);
    sandbox.xtask(build).succeeds().says("hits (1 of 1)");
    sandbox
        .replace("word.h", "device-0", "device-1")
        .xtask(&format!("{build} --incremental"))
        .succeeds();
    assert!(sandbox.read(library).contains("device-1"));
    sandbox.replace(
        "CMakeLists.txt",
        "\nadd_library",
        "\nset(CMAKE_HIP_ARCHITECTURES gfx906)\nadd_library",
    );
    sandbox.replace(
        "CMakeLists.txt",
        "3.21)",
        "3.21)\nset(GPU_TARGETS gfx906 CACHE STRING \"\" FORCE)",
    );
    sandbox.xtask(build).exits(1).says("dropped the GPU target");
}

#[test]
#[ignore = "Debian 12's CMake cannot find its HIP for that language; scripts/test-current.sh runs this"]
fn a_project_in_cmakes_hip_language_is_checked_and_reused() {
    is_checked_and_reused(&project("project(wave CXX HIP)"));
}

#[test]
fn a_project_on_hips_package_is_checked_and_reused() {
    is_checked_and_reused(&project(
        "project(wave CXX)\nfind_package(hip REQUIRED)\nlink_libraries(hip::device)\nset_source_files_properties(wave.hip PROPERTIES LANGUAGE CXX)",
    ));
}

#[test]
fn a_preset_has_its_own_tree_and_overrides_the_tools_defaults() {
    let sandbox = Sandbox::new().with_two_gpus("gfx90a");
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(words NONE)\nenable_testing()\nadd_test(NAME \"reads .bin files\" COMMAND true)
        add_test(NAME \"reads nothing\" COMMAND false)
        add_custom_target(say ALL VERBATIM COMMAND sh -c \"echo ${CMAKE_BUILD_TYPE} ${WORD} $SAID > said\")",
    );
    let preset = r#"{"version": 3, "configurePresets": [{"name": "ci", "binaryDir": "${sourceDir}/out", "generator": "Ninja",
        "cacheVariables": {"CMAKE_BUILD_TYPE": "MinSizeRel", "WORD": "old"}, "environment": {"SAID": "aloud"}}]}"#;
    sandbox.write("CMakePresets.json", preset).xtask("build project --preset ci").succeeds();
    assert_eq!(sandbox.read("build/preset-ci/said"), "MinSizeRel old aloud\n");
    sandbox
        .replace("CMakePresets.json", "old", "new")
        .bash("$XTASK test project --preset ci --filter 'reads .bin files'")
        .succeeds()
        .says("1 passed");
    assert_eq!(sandbox.read("build/preset-ci/said"), "MinSizeRel new aloud\n");
    assert!(!sandbox.has("out"));
    refuses_untouched(&sandbox, "$XTASK build project --preset cj", "cmake --list-presets");
}

mod quick {
    use super::*;

    #[test]
    fn a_mistake_is_refused_before_anything_changes() {
        let sandbox = checkouts();
        sandbox.sh("cp -r ../rocrand ../second; mkdir -p ../rocm/lib/cmake/hip; touch ../rocm/lib/cmake/hip/hip-config.cmake");
        for (flags, cause) in [
            ("", "librocrand-dev, and AMD's package is rocrand-dev; or add --with"),
            ("--with ../nowhere", "is not a directory"),
            ("--with ../rocrand/include", "neither a CMakeLists.txt nor"),
            ("--with ../rocm", "ROCM_PATH"),
            ("--with .", "built with itself"),
            ("--with ../rocrand --with ../second", "have the same library"),
            ("--with ../rocrand --build-samples", "--build-samples has no effect"),
            ("--with ../rocrand --gpu-targets mi300z", "such as mi300"),
        ] {
            refuses_untouched(&sandbox, &format!("$XTASK build {flags}"), cause);
        }
        sandbox.write("xtask.toml", "[defaults]\n\"build hiprand\" = \"--with ../rocrand\"");
        sandbox.xtask("build").refuses("cannot be a default");
    }

    #[test]
    fn a_project_loses_no_tree_that_the_tool_did_not_make() {
        let sandbox = Sandbox::new();
        refuses_untouched(&sandbox, "$XTASK build project", "has no CMakeLists.txt");
        sandbox.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(mine NONE)");
        sandbox.sh("cmake -B build/release; mkdir build/debug; touch build/debug/notes");
        for flags in ["", "--incremental", "--debug"] {
            refuses_untouched(
                &sandbox,
                &format!("$XTASK build project {flags}"),
                "did not make it",
            );
        }
        sandbox.xtask("build").exits(2).says("project");
    }

    #[test]
    fn a_checkout_gives_the_name_and_gpus_go_by_any_of_theirs() {
        let rccl = Sandbox::rccl().with_two_gpus("gfx90a:xnack-");
        rccl.xtask("--color never build --reporter terminal --target rccl --dry-run --gpu-targets native,gfx94X-dcgpu")
            .succeeds()
            .prints("GPU_TARGETS=gfx942;gfx90a'");
        rccl.xtask("build --dry-run rocfft").refuses("is not rocFFT");
        rccl.xtask("build --help").succeeds().prints("hipsparse");
        rccl.set_gpus(&[]).xtask("build --gpu-targets native").refuses("no local GPU");
    }
}
