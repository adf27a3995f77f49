//! Each failure is produced for real, and must show both the tool's own error and the cure.

use crate::rccl::checkout_that_runs;
use crate::support::{Run, Sandbox};

const SOURCE: &str = "src/all_reduce.cpp";

#[track_caller]
pub fn explains(rccl: &Sandbox, line: &str, error: &str, cure: &str) -> Run {
    let run = rccl.bash(line);
    assert_ne!(run.code, 0);
    let ending =
        run.stderr.rsplit_once("==> summary").unwrap_or_else(|| panic!("{}", run.output())).1;
    let (problem, help) =
        ending.split_once("\nhelp: ").unwrap_or_else(|| panic!("no hint in:\n{}", run.output()));
    assert!(problem.contains(error) && help.contains(cure), "{ending}");
    run
}

/// Also runs the commands that the cure offers, after which `line` must succeed.
#[track_caller]
pub fn cures(rccl: &Sandbox, line: &str, error: &str, cure: &str) {
    let commands = explains(rccl, line, error, cure).commands_offered();
    rccl.bash(&format!("{}; {line}", commands.join("; "))).succeeds();
}

fn rccl() -> Sandbox {
    Sandbox::rccl().with_amd_layout()
}

#[test]
fn a_compiler_that_runs_out_of_memory_or_is_killed() {
    let rccl = checkout_that_runs("ulimit -v 100000; c++ -fsyntax-only huge.cpp");
    rccl.write(
        "huge.cpp",
        "#define TWICE(x) x x\n".to_owned() + &"TWICE(".repeat(40) + ";" + &")".repeat(40),
    );
    explains(&rccl, "$XTASK build rccl -j2", "memory", "lower -j");
    // As the kernel does it.
    rccl.script(
        "work.sh",
        "cd $(dirname $0); c++ -wrapper timeout,--signal=KILL,0.3 -fsyntax-only huge.cpp",
    );
    explains(&rccl, "$XTASK build rccl -j2", "Killed", "lower -j");
}

#[test]
fn a_link_that_runs_out_of_memory_at_one_job_is_offered_only_what_is_left() {
    let rccl = rccl();
    rccl.script("hungry/ld", "kill -9 $$").append(
        "CMakeLists.txt",
        "target_link_options(rccl PRIVATE --ld-path=${CMAKE_SOURCE_DIR}/hungry/ld)",
    );
    explains(&rccl, "$XTASK build rccl -j1", "Killed", "command with more memory or swap");
    explains(
        &rccl,
        "$XTASK build rccl -j1 --amdgpu_targets gfx90a,gfx906",
        "Killed",
        "command with fewer GPU targets, or more",
    );
}

#[test]
fn a_full_disk() {
    let rccl = rccl().with_small_disk("build", "2m");
    rccl.append(SOURCE, "char ballast[4000000] = {1};");
    explains(
        &rccl,
        "on_small_disk '$XTASK build rccl --no-compiler-cache'",
        "No space left on device",
        "the disk is full",
    );
}

#[test]
fn a_moved_header() {
    let rccl = rccl();
    rccl.write(SOURCE, "#include <hipblas.h>\n");
    explains(&rccl, "$XTASK build rccl", "'hipblas.h' file not found", "package is libhipblas-dev");
    rccl.write("../rocm/.info/version", "5.2.3").xtask("build rccl").never_says("--fix");
    rccl.write("../rocm/include/hipblas/hipblas.h", "");
    cures(
        &rccl,
        "$XTASK build rccl",
        "'hipblas.h' file not found",
        "hipblas/hipblas.h; `xtask check headers --fix`",
    );
}

#[test]
fn a_version_header_that_is_missing_or_at_its_other_path() {
    let rccl = checkout_that_runs(
        "echo '#include <rocm-core/rocm_version.h>' | cc -nostdinc -I$ROCM_PATH/include -E -",
    )
    .with_amd_layout();
    cures(&rccl, "$XTASK build rccl", "No such file", "which AMD's rocm-core has");
    assert!(rccl.read("../rocm/include/rocm-core/rocm_version.h").contains("VERSION_MINOR 2\n"));
    rccl.sh("cd ../rocm/include; mv rocm-core/rocm_version.h .");
    cures(&rccl, "$XTASK build rccl", "No such file", "include/rocm_version.h");
}

#[test]
fn a_gcc_without_its_cxx_library_shows_the_linkers_line_and_not_where_cmake_went() {
    let rccl = rccl();
    rccl.sh("gcc=$(dirname $(gcc -print-file-name=crtbegin.o)); bare=usr/lib/gcc/$(gcc -dumpmachine)/99; \
        mkdir -p $bare; ln -s $gcc/crt*.o $gcc/libgcc* $bare");
    let line = "CXXFLAGS=--gcc-toolchain=$PWD/usr $XTASK build rccl";
    let run = explains(&rccl, line, "output:\n      /usr/bin/", "install libstdc++-");
    let ending = run.stderr.rsplit_once("==> summary").unwrap().1;
    assert!(ending.contains("cannot find -lstdc++") && !ending.contains("Change Dir"), "{ending}");
}

#[test]
#[ignore = "needs CMake 4; scripts/test-current.sh runs it"]
fn cmake_4_and_an_old_helper_project() {
    let rccl = checkout_that_runs("true");
    rccl.write(
        "helper/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.1)\nproject(helper NONE)\n",
    )
    .append(
        "CMakeLists.txt",
        "execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_SOURCE_DIR}/helper -B helper \
            COMMAND_ERROR_IS_FATAL ANY)",
    );
    cures(
        &rccl,
        "$XTASK build rccl",
        "Compatibility with CMake < 3.5",
        "CMAKE_POLICY_VERSION_MINIMUM",
    );
}

#[test]
fn an_archive_or_a_clone_without_its_submodule() {
    let rccl = checkout_that_runs("true").with("GIT_ALLOW_PROTOCOL", "file");
    rccl.write("../extra/CMakeLists.txt", "")
        .append("CMakeLists.txt", "add_subdirectory(ext-src/extra)");
    rccl.sh("for dir in ../extra .; do git -C $dir init -q
             [ $dir != . ] || git submodule -q add $(realpath ../extra) ext-src/extra
             git -C $dir add .; git -C $dir commit -qm first; done
             git clone -q . ../clone; mkdir ../archive; git archive HEAD | tar -xC ../archive");
    cures(&rccl, "$XTASK build rccl --source ../clone", "ext-src/extra", "submodule update --init");
    explains(
        &rccl,
        "$XTASK build rccl --source ../archive",
        "ext-src/extra",
        "git clone --recurse-submodules",
    );
    rccl.bash("git clone -q --recurse-submodules . ../whole; $XTASK build rccl --source ../whole")
        .succeeds();
}

#[test]
fn a_failed_download() {
    for (name, source, error, cure) in [
        ("googletest", "GIT_REPOSITORY /no/googletest.git", "googletest", "install GoogleTest"),
        (
            "sqlite_local",
            "URL file:///no/sqlite.zip",
            "sqlite.zip",
            "-DSQLITE_USE_SYSTEM_PACKAGE=ON",
        ),
        ("other", "GIT_REPOSITORY /no/other.git", "/no/other.git", "a download failed"),
    ] {
        let rccl = checkout_that_runs("true");
        rccl.append(
            "CMakeLists.txt",
            &format!(
                "include(FetchContent)\nFetchContent_Declare({name} \
            {source})\nFetchContent_MakeAvailable({name})"
            ),
        );
        explains(&rccl, "$XTASK build rccl", error, cure);
        explains(&rccl, "$XTASK build rccl --ninja", error, cure);
    }
}

#[test]
fn no_hipify_perl_where_that_could_not_be_known_beforehand() {
    let rccl = checkout_that_runs("true").without(&["hipify-perl"]);
    let lists = "find_program(hipify-perl_executable hipify-perl NO_CMAKE_SYSTEM_PATH)\nadd_custom_target(hipify ALL \
        ${hipify-perl_executable})";
    rccl.write("deep/CMakeLists.txt", lists).append("CMakeLists.txt", "add_subdirectory(deep)");
    for generator in ["", "--ninja"] {
        explains(
            &rccl,
            &format!("$XTASK build rccl {generator}"),
            "hipify-perl_executable-NOTFOUND:",
            "install hipify-perl",
        );
    }
}

#[test]
fn an_error_stays_whole_while_another_job_writes() {
    let rccl = checkout_that_runs("./noisy a warning");
    rccl.append(
        "CMakeLists.txt",
        "add_custom_target(b ALL ./noisy b error WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    );
    // They take turns, a piece at a time.
    let noisy = r#"for piece in $1.cc :3: '7: ' $2 ': no ' 'such name\n'; do
        printf "$piece" >&2; echo >> $1
        until [ "$(cat a b 2>/dev/null | wc -l)" -ge $((2 * $(wc -l < $1))) ]; do sleep 0.01; done
    done; [ $1 = a ]"#;
    let run = rccl.script("noisy", noisy).xtask("build rccl -j2").exits(2);
    assert!(
        run.stderr
            .rsplit_once("==> summary")
            .unwrap()
            .1
            .contains("\n  b.cc:3:7: error: no such name\n"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_gpu_that_the_compiler_does_not_know_or_the_checkout_drops() {
    let rccl = rccl();
    explains(
        &rccl,
        "$XTASK build rccl --amdgpu_targets gfx1499",
        "gfx1499",
        "does not know the GPU target gfx1499",
    );
    for generator in ["", "--ninja"] {
        let run = rccl.xtask(&format!(
            "build rccl {generator} --amdgpu_targets gfx90a,gfx942 --cmake-options \
            -DUNSUPPORTED_GPUS=gfx942"
        ));
        run.exits(1).says("dropped the GPU target gfx942,");
    }
}

#[test]
fn a_missing_device_library_or_package_or_an_old_cmake() {
    let rccl = rccl();
    explains(
        &rccl,
        "CXXFLAGS=--rocm-device-lib-path=/none $XTASK build rccl",
        "cannot find ROCm device library",
        "rocm-device-libs",
    );
    rccl.append("CMakeLists.txt", "find_package(rocnothing REQUIRED)");
    explains(&rccl, "$XTASK build rccl", "Findrocnothing.cmake", "the package that has rocnothing");
    rccl.replace("CMakeLists.txt", "VERSION 3.16", "VERSION 99.1");
    explains(&rccl, "$XTASK build rccl", "or higher is required", "'cmake>=99.1'");
}

#[test]
fn a_misspelt_option_gets_the_nearest_one() {
    rccl()
        .xtask("build rccl --cmake-options -DDUMP_AMS=ON")
        .exits(1)
        .says("never read the option DUMP_AMS; did you mean DUMP_ASM?");
}

/// The message is the runtime's, from a stand-in: there is no such device here.
#[test]
fn no_permission_on_the_gpu() {
    let rccl = checkout_that_runs("true");
    rccl.script(
        "build/release/test/rccl-UnitTests",
        "echo 'Unable to open /dev/kfd read-write: Permission denied'; exit 1",
    );
    explains(
        &rccl,
        "$XTASK build rccl -r --no_clean --allow-missing-gpus",
        "/dev/kfd read-write",
        "usermod",
    );
}
