//! Lost results, runs without tests, signals, passwords and odd input.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::rccl::checkout_that_runs;
use crate::support::{PROJECT, Running, Sandbox, is_running, wait_until};

const LOG: &str = "build/xtask-release.log";
/// A script that starts these tests in the background, or under nohup, makes their children ignore these.
const HEED_SIGNALS: &str = "--default-signal=INT,HUP";
const INSTALL_TESTS: &str =
    "mkdir -p build/release/test; cp tests.sh build/release/test/rccl-UnitTests";
const OLD_INCLUDE: &str = "#include <hipblas.h>\n";

fn with_stored_shard() -> Sandbox {
    Sandbox::new().with_fixture("stored-v1/matrix", "shard")
}

#[test]
fn a_result_that_cannot_be_written_fails_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", "int a;\n");
    for line in [
        "--help",
        "--version",
        "completions bash",
        "check headers --format sarif",
        "check headers --reporter json",
        "check headers --format json --reporter github",
        "cache --reporter json",
        "matrix fbgemm cpu test test --list",
    ] {
        for stdout in ["> /dev/full", ">&-", "1< /dev/null"] {
            let run = sandbox.bash(&format!("$XTASK {line} {stdout}"));
            run.exits(1).says("cannot write the result to stdout");
        }
    }
    sandbox.bash("$XTASK check headers >&- 2> /dev/full").succeeds();
}

#[test]
fn a_reader_that_leaves_or_dawdles_changes_no_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", OLD_INCLUDE.repeat(3000));
    sandbox.bash("$XTASK check headers | head -1").exits(1).never_says("cannot write");
    let without_blocking = "python3 -c 'import os, sys; os.set_blocking(1, False); \
        os.execv(sys.argv[1], sys.argv[1:])'";
    let line = format!("{without_blocking} $XTASK check headers | (sleep 0.3; wc -l)");
    assert_eq!(sandbox.bash(&line).exits(1).stdout.trim(), "3000");
}

#[test]
fn a_lost_timeline_or_job_summary_fails_a_build_that_still_finishes() {
    let rccl = checkout_that_runs("touch made");
    rccl.bash("GITHUB_STEP_SUMMARY=/dev/full $XTASK build rccl --reporter github")
        .exits(1)
        .says("cannot write the job summary");
    rccl.write("times/build.html/in-the-way", "");
    let run = rccl.xtask("build rccl --ninja --timings=times --reporter json").exits(1);
    assert_eq!(run.events("finished")[0]["exit_code"], 1);
    run.prints("no timings: cannot write");
}

#[test]
fn a_merge_is_refused_before_it_writes_and_fails_after() {
    let sandbox = with_stored_shard();
    sandbox.sh("cp -r shard newer; echo '{\"format\": 99}' > newer/cells/py3.12-cpu/result.json");
    sandbox.xtask("matrix merge newer --out all").refuses("format 99");
    assert!(!sandbox.has("all/matrix.json"));
    sandbox.write("all/cells", "").xtask("matrix merge shard --out all").exits(1).says("cannot");
    assert!(sandbox.has("all/matrix.json"));
}

#[test]
fn a_matrix_replaces_none_of_the_users_files() {
    for file in
        ["index.html", "cells/py3.12-cpu/log.txt", "envs/py3.12-cpu/a", "runs/1-of-1/log.txt"]
    {
        let (sandbox, file) = (with_stored_shard(), format!("mine/{file}"));
        sandbox.write("mine/cells/biology.txt", "").write(&file, "mine");
        sandbox.xtask("matrix merge shard --out mine").refuses("is not this tool's");
        assert_eq!(sandbox.read(&file), "mine");
    }
    let sandbox = with_stored_shard();
    sandbox.write("all/cells/biology.txt", "").write("notes.md", "mine");
    for _ in 0..2 {
        sandbox
            .xtask("matrix merge shard --out all")
            .says("all/index.html")
            .never_says("not this tool's");
        sandbox.write("all/matrix.json", "{\"form");
    }
    sandbox.sh("ln -sf ../notes.md all/summary.md");
    sandbox.xtask("matrix merge shard --out all").refuses("summary.md is not this tool's");
}

#[test]
fn a_googletest_program_passes_only_if_a_test_did() {
    let rccl = checkout_that_runs(INSTALL_TESTS);
    let run = |variables: &str, script: &str| {
        rccl.script("tests.sh", script)
            .bash(&format!("{variables} $XTASK build rccl --run_tests_all --allow-missing-gpus"))
    };
    let start = "echo '[==========] Running 2 tests from 1 test suite.'";
    let summary = |ran: usize, passed: usize| {
        format!(
            "printf '\\033[0;32m[==========] \\033[m{ran} tests from 1 test suite ran.\\n'
             echo '[  PASSED  ] {passed} tests.'; seq 20000"
        )
    };
    run("", &format!("{start}; {}", summary(10, 10))).succeeds();
    run("", &summary(0, 0)).exits(1).says("no test ran");
    run("", &format!("{start}; {}", summary(2, 0))).exits(1).says("no test ran");
    run("", &format!("{}; echo ' 1 FAILED TEST'", summary(2, 1))).exits(1).says("a test failed");
    run("", &format!("{start}; seq 20000")).exits(1).says("before its summary");
    run("", "echo Suite. # InitGoogleTest").exits(1).says("no test ran");
    run("GTEST_REPEAT=0", "true").exits(1).says("unset GTEST_REPEAT");
    run("", "true").succeeds().says("only its status was checked");
}

#[test]
fn ctrl_c_stops_the_calling_script() {
    let rccl = checkout_that_runs("echo $$ > new; mv new pid; exec sleep 600");
    let script = "$XTASK build rccl; touch went-on";
    let running = Running::start(rccl.command("env").args([HEED_SIGNALS, "bash", "-c", script]));
    rccl.wait_for("pid", &running);
    running.signal_group(libc::SIGINT);
    running.wait().exits(-libc::SIGINT).says("interrupted by SIGINT");
    assert!(!rccl.has("went-on") && !is_running(&rccl.read("pid")));
}

#[test]
fn the_perflib_shim_lets_the_tool_clean_up_after_ctrl_c() {
    let sandbox = Sandbox::new();
    sandbox.script("tool", "trap '' INT; touch started; sleep 1; touch cleaned-up");
    let mut python = sandbox.command("env");
    python
        .args([HEED_SIGNALS, "python3"])
        .args(["-Bc", "import perflib_build; perflib_build.build_rocfft('main')"]);
    python.env("PYTHONPATH", format!("{PROJECT}/scripts")).env("XTASK", "./tool");
    let running = Running::start(&mut python);
    sandbox.wait_for("started", &running);
    running.signal_group(libc::SIGINT);
    running.wait().exits(-libc::SIGINT);
    assert!(sandbox.has("cleaned-up"));
}

#[test]
fn a_signal_ends_a_run_whose_reader_has_stalled() {
    for (reporter, signal) in [("terminal", libc::SIGTERM), ("json", libc::SIGHUP)] {
        // More than one pipe holds, and less than two.
        let rccl = checkout_that_runs("seq 20000; echo $$ > new; mv new pid; exec sleep 600");
        let script =
            format!("mkfifo pipe; exec $XTASK build rccl --reporter {reporter} 1<> pipe 2>&1");
        let running =
            Running::start(rccl.command("env").args([HEED_SIGNALS, "bash", "-c", &script]));
        rccl.wait_for("pid", &running);
        running.signal(signal);
        wait_until("its end", || running.has_ended());
        running.wait().exits(-signal);
        assert!(!is_running(&rccl.read("pid")) && rccl.read(LOG).contains("interrupted by SIG"));
    }
}

#[test]
fn a_child_that_talks_while_it_cleans_up_gets_to_finish() {
    for stderr in ["2> /dev/null", "2<> pipe"] {
        // Make keeps a recipe's output in a file, so the child is a test program. It writes more than
        // two pipes hold, and only after its parent has died.
        let rccl = checkout_that_runs(INSTALL_TESTS);
        let talker = format!(
            "cd '{}'; (trap 'trap \"\" TERM; sleep 0.5; seq -f %0999g 600 && : > cleaned-up; exit 1' TERM
             : > started; for _ in $(seq 6000); do sleep 0.1; done) & wait",
            rccl.work.display()
        );
        rccl.script("tests.sh", &talker);
        let script = format!(
            "mkfifo pipe; exec $XTASK build rccl --run_tests_all --allow-missing-gpus {stderr}"
        );
        let running = Running::start(rccl.command("bash").args(["-c", &script]));
        rccl.wait_for("started", &running);
        running.signal(libc::SIGTERM);
        running.wait().exits(-libc::SIGTERM);
        assert!(rccl.has("cleaned-up"), "{stderr}");
    }
}

#[test]
fn no_password_reaches_any_output_log_or_record() {
    let rccl = checkout_that_runs(
        "printf 'a.c:1:1: error: redis:/'; sleep 0.2; printf '/me:s3cret'; sleep 0.2; echo @host
         printf 'b.c:1:1: error: %1970s https://me:s3cret-and-more@host\\n'
         printf '%65520s https://me:s3cret@host\\n'; exit 1",
    )
    .with("GITHUB_STEP_SUMMARY", "summary.md");
    let option = r#""-DU=GIT+SSH://me:s3cret'!@@@/%\"s3cret@mirror.invalid/a""#;
    let option = shlex::try_quote(option).unwrap();
    for reporter in ["terminal", "github", "buildbot", "json"] {
        let line = format!("build rccl --ninja --reporter {reporter} --cmake-options {option}");
        rccl.xtask(&format!("{line} --dry-run")).succeeds().prints("@mirror").never_says("s3cret");
        let run = rccl.xtask(&line).exits(1).never_says("s3cret");
        if line.contains("json") {
            run.prints("****@host")
        } else {
            run.says("****@host")
        };
        rccl.bash(&format!("grep s3cret {LOG} build/release/xtask*.json")).exits(1);
    }
    assert!(!rccl.read("summary.md").contains("s3cret"));
    rccl.xtask("--color ftp://me:s3cret@host doctor").exits(2).never_says("s3cret");
    rccl.xtask("build rccl --source https://me:s3cret@host/a").refuses("****@host/a");
}

#[test]
fn a_hidden_password_still_counts_as_an_option() {
    let rccl = checkout_that_runs("true");
    let build = |password: &str| {
        let option = format!("--cmake-options -DU=https://me:{password}@host");
        rccl.xtask(&format!("build rccl --incremental {option}")).succeeds()
    };
    build("s3cret");
    build("s3cret").never_says("Configuring done");
    build("other").says("Configuring done");
}

#[test]
fn the_patch_applies_for_any_file_name_and_content() {
    let names: &[&[u8]] = &[
        b"caf\xe9",
        b"caf\xe8",
        "é".as_bytes(),
        b"a b",
        b" a",
        b"a\tb",
        b"a\"b",
        b"a\\b",
        b"a\nb",
        b"a\rb",
        b"\x1b\xc3\xa9",
        b"-a",
        b"a'b",
        b"d \xff/a b",
    ];
    let endings: &[&[u8]] =
        &[b"\n", b"", b"\r\nint a;\r\n", b"\rint a;\r", b"\n\0\xff\n-- a\n\\ b"];
    for apply in ["git apply", "patch -p1"] {
        let sandbox = Sandbox::new();
        for (name, ending) in names.iter().zip(endings.iter().cycle()) {
            let file = sandbox.work.join(OsStr::from_bytes(&[name, &b".cpp"[..]].concat()));
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, [OLD_INCLUDE.trim_end().as_bytes(), ending].concat()).unwrap();
        }
        sandbox.sh("cp -r . ../fixed; cd ../fixed; $XTASK check headers --fix");
        sandbox.bash("$XTASK check headers --diff > ../patch").exits(1);
        sandbox.sh(&format!("{apply} < ../patch; diff -r . ../fixed"));
    }
}

#[test]
fn the_patch_names_a_links_target_and_a_file_outside_the_current_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.cpp", OLD_INCLUDE).sh("git init -q; mkdir sub; ln -s src/a.cpp link.cpp");
    for line in
        ["$XTASK check headers --diff link.cpp src", "cd sub; $XTASK check headers --diff ../src"]
    {
        sandbox
            .write("../patch", sandbox.bash(line).exits(1).stdout)
            .sh("git apply --check ../patch");
    }
    sandbox.sh("printf '#include <hipblas.h>' > $'\\xe9.cpp'");
    sandbox.xtask("check headers --format sarif").exits(1).prints("\"%E9.cpp\"");
}

#[test]
fn the_findings_of_a_long_line_grow_only_with_their_number() {
    let sandbox = Sandbox::new();
    for separator in [":", ",", ""] {
        let paths = vec!["${ROCM_PATH}/hip/include"; 2000].join(separator);
        let run =
            sandbox.write("a.cmake", format!("set(X {paths})")).xtask("check headers").succeeds();
        assert_eq!(run.stdout.lines().count(), 2000);
        assert!(run.stdout.lines().all(|line| line.len() < 1000));
    }
}
