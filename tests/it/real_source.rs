//! Messages and editors see the checkout's own files, and a hipified copy is no place for an edit.

use crate::deletion::refuses_untouched;
use crate::support::{Sandbox, tool};

const COPY: &str = "build/release/hipify/init.cc";
/// hipify adds a line to a source that has a kernel, and renames the types.
const KERNEL: &str = "__global__ void kernel() { (void)threadIdx.x; }\n";

fn checkout() -> Sandbox {
    tool("hipify-perl");
    let rccl = Sandbox::named("my work").with_fixture("rccl-steps", ".").with_amd_layout();
    rccl.replace("src/CMakeLists.txt", "-nogpuinc ", "");
    rccl
}

#[test]
fn errors_warnings_and_annotations_name_the_real_line() {
    for flags in ["--ninja", "--no-compiler-cache"] {
        let rccl = checkout();
        rccl.write("src/own.h", format!("{KERNEL}#warning odd\n"));
        rccl.write("src/init.cc", "#include \"own.h\"\n__global__ void more() { (void)blockIdx.x; }\ncudaError_t broken = nothing;\n");
        let line = format!("GITHUB_WORKSPACE=$PWD $XTASK build rccl {flags} --reporter github");
        let run = rccl.bash(&line).says("::error file=src/init.cc,line=3::");
        assert_ne!(run.code, 0);
        assert_eq!(rccl.read(COPY).lines().nth(3), Some("hipError_t broken = nothing;"));
        run.says("work/src/init.cc:3:22: error: ")
            .says("work/src/own.h:2:2: warning: odd")
            .says("work/src/init.cc:1:\n");
        assert!(!rccl.read("build/xtask-release.log").contains("hipify/init.cc:4"));
    }
}

#[test]
fn an_edit_to_a_copy_reaches_no_build() {
    let rccl = checkout();
    rccl.append("src/init.cc", "mistake\n");
    rccl.xtask("build rccl --ninja").exits(1);
    rccl.replace(COPY, "mistake", "");
    for mode in ["", "--incremental", "--no_clean"] {
        refuses_untouched(
            &rccl,
            &format!("$XTASK build rccl --ninja {mode}"),
            "work/src/init.cc, or drop it",
        );
    }
    rccl.replace("src/init.cc", "mistake", "const char* mended = \"word-real\";");
    rccl.append(COPY, "const char* mended = \"word-copy\";");
    rccl.xtask("build rccl --no_clean").succeeds().says("is made again from");
    let library = rccl.read("build/release/librccl.so");
    assert!(library.contains("word-real") && !library.contains("word-copy"));

    // A build by hand makes a copy anew, which is no edit.
    rccl.replace("src/init.cc", "word-real", "word-later").sh("ninja -C build/release");
    rccl.xtask("build rccl --no_clean").succeeds();
    let cure = rccl.append(COPY, "\n").xtask("build rccl").exits(2).commands_offered();
    rccl.sh(&format!("{}; $XTASK build rccl --no_clean", cure[0]));

    // No build of the tool's has seen these copies.
    rccl.xtask("build rccl --ninja --configure-only").succeeds();
    rccl.sh("ninja -C build/release");
    rccl.replace(COPY, "word-later", "word-copy").xtask("build rccl --no_clean").succeeds();
    assert!(!rccl.read("build/release/librccl.so").contains("word-copy"));
}

#[test]
#[ignore = "Debian 12's clangd is older than its HIP; scripts/test-current.sh runs this"]
fn clangd_understands_the_real_sources_and_git_sees_nothing() {
    tool("clangd");
    let rccl = checkout();
    rccl.write(
        "src/own.h",
        format!("#include <cuda_runtime.h>\ntemplate <class T> cudaError_t status();\n{KERNEL}"),
    );
    rccl.append(
        "src/init.cc",
        "#include \"own.h\"\nbool is_fine() { return cudaDeviceSynchronize() == cudaSuccess; }\n",
    );
    rccl.sh("rm .gitignore; git init -q; git add .; git commit -qm all");
    rccl.xtask("build rccl --no-device-linker --build-dir ../out").succeeds();
    assert_eq!(rccl.sh("git status --porcelain"), "");
    assert!(!rccl.read("build/compile_commands.json").contains("xtask-steps"));
    let check = |file: &str| rccl.bash(&format!("clangd --check={file} --check-lines=1"));
    for file in ["src/init.cc", "src/own.h", "tools/plain.cpp"] {
        check(file).succeeds().says("Compile command from CDB");
    }
    // The copy of the header has no such mistake.
    rccl.append("src/own.h", "mistake");
    check("src/init.cc").says("mistake").says("E[");
}

#[test]
fn the_commands_follow_the_last_build_and_spare_a_file_of_the_users() {
    let rccl = Sandbox::rccl();
    let commands = || rccl.read("build/compile_commands.json");
    rccl.xtask("build rccl --configure-only").succeeds();
    assert!(commands().contains("src/all_reduce.cpp") && commands().contains("-O3"));
    rccl.xtask("build rccl --configure-only --debug").succeeds();
    assert!(!commands().contains("-O3"));
    rccl.sh("rm build/compile_commands.json; echo mine > build/compile_commands.json");
    rccl.xtask("build rccl --configure-only").succeeds();
    assert_eq!(commands(), "mine\n");
}
