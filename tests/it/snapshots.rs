//! Whole outputs of each command's `--help`, `--dry-run` and main refusals, kept in `tests/snapshots`.
//!
//! After a change that is meant, run the tests with `UPDATE_SNAPSHOTS=1` and read the diff.

use crate::support::{PROJECT, Sandbox, XTASK};
use crate::{hip_tpl, rocfft, surface};

/// Stand-ins that are only ever asked for their version, so that no snapshot depends on the machine.
fn with_fixed_tools(sandbox: Sandbox) -> Sandbox {
    sandbox.sh("rm -rf ../rocm");
    sandbox
        .write("../rocm/.info/version", "6.4.1\n")
        .write("../rocm/amdgcn/bitcode/ocml.bc", "")
        .script("../bin/ccache", "echo ccache version 4.11")
        .script("../bin/sccache", "true")
        .script("../bin/c++", "echo g++ 12")
        .script("../bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.86'");
    for program in [
        "../rocm/bin/amdclang++",
        "../rocm/bin/amdclang",
        "../rocm/bin/hipcc",
        "../bin/ninja",
        "../bin/uv",
    ] {
        sandbox.script(program, "true");
    }
    sandbox.set_gpus(&["gfx90a:xnack-"]);
    let rocm = sandbox.top.join("rocm");
    let path = format!("{}:/usr/bin:/bin", sandbox.top.join("bin").display());
    let home = sandbox.top.join("home");
    sandbox
        .with("ROCM_PATH", rocm)
        .with("PATH", path)
        .with("HOME", home)
        .with("BUILD_PARALLELISM", "")
}

fn without_what_varies(sandbox: &Sandbox, output: &str) -> String {
    let output = output
        .replace(XTASK, "XTASK")
        .replace(sandbox.top.to_str().unwrap(), "TOP")
        .replace(std::env::consts::ARCH, "ARCH");
    let is_hash =
        |word: &str| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let pieces = output.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    pieces
        .map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            if is_hash(word) { piece.replace(word, "HASH") } else { piece.to_owned() }
        })
        .collect()
}

fn transcript(sandbox: &Sandbox, lines: &[&str]) -> String {
    let run = |line: &&str| {
        // The machine's own settings for pip and uv would be printed with the commands.
        let unset = "unset $(compgen -e | grep -E '^(PIP_|UV_|SSL_|REQUESTS_|CURL_|CONDA|MAMBA)'); \
            export PIP_CONFIG_FILE=/dev/null SSL_CERT_FILE=/dev/null";
        let run =
            sandbox.bash(&format!("{unset}; $XTASK {line} 2>&1 | sed 's/logs.[0-9-]*/logs.ID-/'"));
        format!(
            "$ xtask {line}\n{}[exit {}]\n\n",
            without_what_varies(sandbox, &run.stdout),
            run.code
        )
    };
    lines.iter().map(run).collect()
}

#[track_caller]
fn matches_snapshot(name: &str, actual: &str) {
    let file = format!("{PROJECT}/tests/snapshots/{name}.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&file, actual).unwrap();
    }
    Sandbox::new()
        .with("SNAPSHOT", file)
        .write("actual", actual)
        .sh("diff -u \"$SNAPSHOT\" actual");
}

#[test]
fn help() {
    let pages = surface::commands(&Sandbox::new(), "").into_iter();
    matches_snapshot(
        "help",
        &pages
            .map(|(command, help)| format!("$ xtask {command} --help\n{help}\n"))
            .collect::<String>(),
    );
}

#[test]
fn build_rccl() {
    let rccl = with_fixed_tools(Sandbox::rccl());
    rccl.write("build/release/old", "");
    let lines = [
        "build rccl --dry-run -j3",
        "build rccl --dry-run -j3 --debug-fast --ninja -l -tr --prefix out -p --time-trace",
        "build rccl --dry-run -j3 --incremental --gpu-targets gfx942,gfx1499 --no-compiler-cache --cmake-options \
         '-DA=1 -DB=\"x y\"'",
        "build rccl --dry-run -j3 --no_clean --static --verbose",
        "build rccl --enable-mpi-tests",
        "build rccl --incremental --no_clean",
        "build rccl --amdgpu_targets gfx90a,gfx90a:xnack+",
        "build rccl --source src",
        "build rccl --cmake-options '-C none.cmake' -j3",
        "build rccl --prefix CMakeLists.txt/sub -j3",
        "build rccl --enable-colltrace",
    ];
    matches_snapshot("build-rccl", &transcript(&rccl, &lines));
}

#[test]
fn build_rocfft() {
    let lines = [
        "build rocfft --dry-run -j3",
        "build rocfft --dry-run -j3 --debug --clients --test --package --relocatable --prefix out --gpu-targets gfx942",
        "build rocfft --dry-run -j3 --static --tuner --address-sanitizer --ninja --verbose --build-dir elsewhere \
         --gen-pattern 'POW2, 2d' --gen-precision Single --manual-small '56 336' --manual-large 100 --solmap-folder .",
        "build rocfft --source library",
    ];
    matches_snapshot(
        "build-rocfft",
        &transcript(&with_fixed_tools(Sandbox::new().with_fixture("rocfft", ".")), &lines),
    );
}

#[test]
fn perf_build_rocfft() {
    let rocfft = Sandbox::new().with_fixture("rocfft", "repo");
    rocfft.sh("git init -q -b develop repo");
    rocfft::commit(&rocfft, "one");
    let lines = [
        "perf-build rocfft one --repo repo --dry-run -j3",
        "perf-build rocfft one --repo repo --dry-run -j3 --dest out --gpu-targets gfx942 --no-compiler-cache \
         --cmake-options -DBUILD_CLIENTS_RIDER=OFF",
        "perf-build rocfft none --repo repo -j3",
        "perf-build rocfft one --repo nowhere -j3",
        "perf-build rocfft one develop --repo repo --dest out -j3",
        "perf-build rocfft one --repo repo --gpu-targets ''",
        "perf-build rocfft one --repo repo --cmake-options -DCMAKE_INSTALL_PREFIX=/x",
        "cache prune --dry-run",
    ];
    matches_snapshot("perf-build-rocfft", &transcript(&with_fixed_tools(rocfft), &lines));
}

#[test]
fn ci_hip_tpl() {
    let lines = [
        "--dry-run",
        "--dry-run --incremental --amdgpu-arch GFX942,native -j0",
        "--workdir suite",
        "--amdgpu-arch mi300",
        "--cachefile none.cmake",
    ];
    let lines = lines.map(|line| format!("{} {line}", hip_tpl::ARGUMENTS));
    let said =
        transcript(&with_fixed_tools(hip_tpl::machine()), &lines.each_ref().map(String::as_str));
    // The first step describes the machine.
    let lines = said
        .split_inclusive('\n')
        .filter(|line| !(line.starts_with("note: ") && line.matches(": ").count() > 1));
    matches_snapshot("ci-hip-tpl", &lines.collect::<String>());
}

#[test]
fn check_headers() {
    let project = Sandbox::new();
    project.write("a.cc", "#include <rccl.h>\n#ifdef __HIP_PLATFORM_HCC__\n#endif\n");
    project.write("CMakeLists.txt", "include_directories(${ROCM_PATH}/hip/include)\n");
    let lines = [
        "check headers",
        "check headers --fix --dry-run",
        "check headers --diff --min-rocm 5.0",
        "check headers --min-rocm six",
        "check headers none.cc",
    ];
    matches_snapshot("check-headers", &transcript(&project, &lines));
}

#[test]
fn fbgemm() {
    let machine =
        with_fixed_tools(Sandbox::new().with_fixture("fbgemm", "repo")).with("XTASK_INDEX", "pypi");
    machine.script("../bin/micromamba", "echo '{\"envs\": [], \"envs directories\": [\"/envs\"]}'");
    for (name, platform) in [("cpu", ""), ("rocm", "hip = '6.4.1'"), ("cuda", "cuda = '12.9'")] {
        machine.write("version.py", format!("__version__ = '2.13.0'\n{platform}\n"));
        machine.sh(&format!(
            "python3 -m venv --without-pip {name}; cd {name}/lib/*/site-packages; mkdir torch; \
            cp $OLDPWD/version.py torch"
        ));
    }
    let lines = [
        "env create ./made --dry-run --python 3.12 --compiler gcc --variant cuda/12.9.1",
        "env create ./made --dry-run --python 3.12 --compiler none --torch release/2.13 --installer conda",
        "env create ./made --compiler gxx",
        "install fbgemm pip release --env cpu --dry-run",
        "install fbgemm wheel --env cpu --source repo --dry-run -j3 --channel release --cmake-options -DA=1",
        "install fbgemm wheel --env rocm --source repo --dry-run -j3 --gpu-targets gfx942",
        "install fbgemm wheel --env cuda --source repo --dry-run -j3 --target genai --gpu-targets 8.0,9.0a",
        "install fbgemm wheel --env cpu --source repo --gpu-targets gfx942",
        "install fbgemm wheel --env rocm --source repo --dry-run -j3 --cmake-options -DAMDGPU_TARGETS=gfx1100",
        "install fbgemm wheel --env rocm --source repo --gpu-targets 8.0",
        "install fbgemm wheel --env cpu --source repo --cmake-options -GNinja",
        "install fbgemm pip 1.3.0 --env cpu",
        "test fbgemm --env cpu --source repo",
        "matrix fbgemm cuda test/2.8.0 test/1.3.0 --list",
        "matrix fbgemm cpu release/2.8.0 release/1.8.0 --source repo --dry-run",
        "matrix merge nowhere",
    ];
    let python = machine.sh("cpu/bin/python -c 'import sys; print(sys.version_info[1])'");
    let said = transcript(&machine, &lines);
    let said = said
        .replace(&format!("python3.{python}/"), "python3.X/")
        .replace(&format!("py3{python} "), "py3X ");
    matches_snapshot("fbgemm", &said);
}
