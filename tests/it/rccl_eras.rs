//! Each flag means what the checkout's own `install.sh` makes of it.
//!
//! `install-sh-eras.jsonl` has a line for each release with what its files declare, followed by a line
//! for each command line with what its real script then gave CMake and Make.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Sandbox;

const NPKIT_MACROS: &str = "-DENABLE_NPKIT -DENABLE_NPKIT_EVENT_NET_SEND_ENTRY";

/// A checkout whose script declares these things, and fails if it is run.
fn declaring(flags: &str, defaults: &str, defines: &str, options: &str) -> Sandbox {
    let rccl = Sandbox::new().with_amd_layout();
    let defaults = defaults.replace(' ', "\n");
    let script = format!(
        "exit 1\n{defaults}\ngetopt --longoptions {flags} --\ncmake {defines}\nevents=\"{NPKIT_MACROS}\""
    );
    let options = options
        .split_whitespace()
        .map(|option| format!("option({})\n", option.replace('=', " \"\" ")));
    let head = "cmake_minimum_required(VERSION 3.16)\nproject(rccl NONE)\n";
    rccl.script("install.sh", &script)
        .write("CMakeLists.txt", head.to_owned() + &options.collect::<String>())
        .script("tools/time-trace/rccl-TimeTrace.sh", "true")
        .script("../rocm/bin/hcc", "true")
        .set_gpus(&["gfx90a"; 2]);
    rccl
}

fn recorded() -> Vec<Value> {
    let lines = include_str!("../fixtures/install-sh-eras.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text<'a>(line: &'a Value, key: &str) -> &'a str {
    line[key].as_str().unwrap()
}

fn release(name: &str) -> Sandbox {
    let era = recorded().into_iter().find(|line| line["release"] == name).unwrap();
    let [flags, defaults, defines, options] =
        ["flags", "defaults", "defines", "options"].map(|key| text(&era, key));
    let rccl = declaring(flags, defaults, defines, options);
    if let Some(compiler) = era["toolchain"].as_str() {
        rccl.write(
            "toolchain-linux.cmake",
            format!("set(CMAKE_CXX_COMPILER $ENV{{ROCM_PATH}}/bin/{compiler})"),
        );
    }
    rccl
}

/// A later word takes the place of an earlier one for the same option.
fn by_option<'a>(words: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, &'a str> {
    words.map(|word| word.split_once('=').unwrap_or((word, ""))).collect()
}

/// Returns CMake's options, and the targets that are built after the default one.
fn plan(rccl: &Sandbox, typed: &str) -> (String, String) {
    let run =
        rccl.xtask(&format!("build rccl --dry-run --reporter json --no-compiler-cache {typed}"));
    let run = run.succeeds().never_says("no effect");
    let commands = run.events("command");
    let words = |command: &Value| -> Vec<String> {
        serde_json::from_value(command["argv"].clone()).unwrap()
    };
    let cmake = words(&commands[0]);
    let options =
        cmake[1..cmake.len() - 4].iter().filter(|word| !crate::quick::rccl_parity::is_added(word));
    let options = options.map(String::as_str).collect::<Vec<_>>().join(" ");
    let targets = commands[1..].iter().filter_map(|command| words(command).pop());
    let targets: Vec<String> =
        targets.filter(|target| target == "install" || target == "package").collect();
    let rocm = rccl.top.join("rocm");
    (
        options.replace(rocm.to_str().unwrap(), "ROCM").replace(NPKIT_MACROS, "MACROS"),
        targets.join(" "),
    )
}

#[test]
fn every_recorded_command_line_does_what_that_releases_script_did() {
    let lines = recorded();
    let eras: Vec<_> = lines.chunk_by(|_, next| next["release"].is_null()).collect();
    assert_eq!(eras.len(), 7);
    for era in eras {
        let name = text(&era[0], "release");
        let rccl = release(name);
        for run in &era[1..] {
            let typed = text(run, "typed");
            let (options, targets) = plan(&rccl, typed);
            let expected = [text(&era[0], "always"), text(run, "changes")]
                .into_iter()
                .flat_map(str::split_whitespace);
            assert_eq!(by_option(options.split(' ')), by_option(expected), "{name}: {typed}");
            assert_eq!(targets, text(run, "then"), "{name}: {typed}");
        }
    }
}

#[test]
fn a_flag_that_the_checkout_cannot_honour_is_refused_and_one_that_only_its_script_lacks_works() {
    let rccl = release("rocm-6.2.2");
    for flag in ["--dump-asm", "--rocshmem", "--device-linker"] {
        rccl.xtask(&format!("build rccl {flag}")).refuses(&format!("{flag} has no effect"));
    }
    for flag in ["--debug-fast", "--disable-mscclpp", "--no-device-linker"] {
        rccl.xtask(&format!("build rccl --dry-run {flag}"))
            .succeeds()
            .says(&format!("warning: {flag} has no effect"));
    }
    assert!(plan(&rccl, "--log-trace").0.contains("-DTRACE=ON"));
    assert!(!plan(&rccl, "--disable-roctx --disable_backtrace").0.contains("=OFF"));
    // The script declares it, and the CMake files never read it.
    let rccl = declaring("debug-fast", "", "-DCMAKE_BUILD_SUBTYPE=DebugFast", "");
    rccl.xtask("build rccl --debug-fast")
        .succeeds()
        .says("--debug-fast has no effect: this checkout never read");
}

/// The scripts of 2026 could only be read, so no run of them is recorded.
#[test]
fn the_scripts_of_2026_have_other_defaults_and_more_flags() {
    let january = declaring(
        "fast,enable-mscclpp,npkit-enable,generate-sym-kernels,rocshmem",
        "msccl_kernel_enabled=false",
        "-DENABLE_MSCCL_KERNEL=OFF -DCOLLTRACE=OFF -DENABLE_MSCCLPP=ON -DENABLE_NPKIT=ON -DGENERATE_SYM_KERNELS=ON \
         -DENABLE_ROCSHMEM=ON",
        "ENABLE_MSCCL_KERNEL=OFF",
    );
    let autumn = declaring(
        "all_unrolls,disable-kernarg-preload,enable-full-coverage,rocshmem,rocshmem-gin,sqtt-enable",
        "build_rocshmem_support=false build_rocshmem_gin=false rocshmem_mono_hash=723d405c",
        "-DBUILD_ALL_UNROLLS=ON -DDISABLE_KERNARG_PRELOAD=ON -DENABLE_CODE_COVERAGE=ON -DENABLE_FULL_COVERAGE=ON \
         -DSQTT_ENABLED=ON -DENABLE_ROCSHMEM=ON -DENABLE_ROCSHMEM=OFF \
         -DENABLE_ROCSHMEM_GIN=ON -DENABLE_ROCSHMEM_GIN=OFF",
        "",
    );
    autumn.append(
        "install.sh",
        "test -f projects/rocshmem/CMakeLists.txt\necho 'code coverage requires --debug'",
    );
    autumn.write("projects/rocshmem/CMakeLists.txt", "").sh("git init -q");
    for (rccl, typed, expected) in [
        (&january, "", "-DENABLE_MSCCL_KERNEL=OFF"),
        (&january, "-f --enable-msccl-kernel", "-DCOLLTRACE=OFF -DENABLE_MSCCL_KERNEL=ON"),
        (&january, "--enable-msccl-kernel -f", "-DCOLLTRACE=OFF -DENABLE_MSCCL_KERNEL=OFF"),
        (
            &january,
            "--npkit --gen --enable-ms",
            "-DENABLE_MSCCLPP=ON -DENABLE_NPKIT=ON -DGENERATE_SYM_KERNELS=ON",
        ),
        (&january, "--rocshmem", "-DENABLE_ROCSHMEM=ON"),
        (
            &autumn,
            "--all --disable-k --sq",
            "-DBUILD_ALL_UNROLLS=ON -DDISABLE_KERNARG_PRELOAD=ON -DSQTT_ENABLED=ON",
        ),
        (
            &autumn,
            "--debug --enable-full-coverage",
            "-DENABLE_CODE_COVERAGE=ON -DENABLE_FULL_COVERAGE=ON",
        ),
        (
            &autumn,
            "--rocshmem-gin",
            "-DENABLE_ROCSHMEM=OFF -DENABLE_ROCSHMEM_GIN=ON /work/projects/rocshmem",
        ),
    ] {
        let options = plan(rccl, typed).0;
        expected
            .split(' ')
            .for_each(|option| assert!(options.contains(option), "{typed}: {options}"));
    }
    autumn.xtask("build rccl -c").refuses("add --debug");
    autumn.xtask("build rccl --rocshmem --rocshmem-gin").refuses("one of the two");
    autumn.xtask("build rccl --rocshmem-gin --no-device-linker").refuses("needs the device linker");
    autumn.xtask("build rccl --debug --enable-rccl-ep-tests").refuses("add --enable-mpi-tests");
}

#[test]
fn a_checkout_without_a_script_takes_the_abbreviations_of_the_assumed_one() {
    let rccl = Sandbox::rccl();
    for (typed, meant) in [
        ("--s", "--static"),
        ("--dump", "--dump-asm"),
        ("--enable-m --debug", "--enable-mpi-tests --debug"),
        ("--rocs", "--rocshmem"),
        ("--h", "--help"),
    ] {
        let output = |flags| rccl.xtask(&format!("build rccl --dry-run -j3 {flags}")).output();
        assert_eq!(output(typed), output(meant));
    }
}

#[test]
fn only_the_checkouts_own_flags_can_be_abbreviated() {
    let rccl = declaring("install,jobs:", "", "", "");
    assert_eq!(plan(&rccl, "--in --j=2").1, "install");
    for flag in ["--incr", "--dump", "--dry"] {
        rccl.xtask(&format!("build rccl {flag}")).refuses(&format!("unexpected argument '{flag}'"));
    }
    rccl.xtask("build rccl --in --source nowhere").refuses("nowhere is not a directory");
    rccl.xtask("build rocfft --incr").refuses("--incremental");
}

#[test]
fn an_unknown_flag_gets_no_look_alike() {
    let rccl = declaring("brand-new", "", "", "");
    let refusal = |flag: &str| {
        rccl.xtask(&format!("build rccl {flag}")).refuses("--cmake-options -DNAME=VALUE")
    };
    refusal("--enable-colltrace").never_says("--disable-colltrace");
    refusal("--amdgpu-targets gfx90a").says("it is spelt --amdgpu_targets");
    refusal("--brand").says("this checkout's install.sh has it");
    refusal("--disable-ms").says("--disable-msccl-kernel, --disable-mscclpp");
}
