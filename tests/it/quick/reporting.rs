use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

const LOG: &str = "build/xtask-release.log";

#[test]
fn a_dry_run_changes_nothing_and_prints_a_script_that_does_the_work() {
    let rccl = Sandbox::named("it's here").with_fixture("rccl", ".");
    let before = rccl.write("build/release/old", "").snapshot();
    let run = rccl
        .xtask("build rccl --dry-run -ip --prefix out --cmake-options \"-DA='x; y'\"")
        .succeeds();
    assert_eq!(rccl.snapshot(), before);
    run.prints("rm -rf ").prints("'-DA=x; y'").prints("install)").prints("package)");

    let rccl = checkout_that_runs("touch made");
    let plan = rccl.xtask("build rccl --dry-run").succeeds().stdout;
    rccl.sh(&plan);
    assert!(rccl.has("made"));
}

#[test]
fn a_failure_names_the_first_real_error_and_the_log_and_keeps_the_tools_status() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.write("src/all_reduce.cpp", "\nint broken = nothing;\n");
    let run = rccl.xtask("build rccl").exits(2);
    let ending = run
        .stderr
        .rsplit_once("error: step \"compile\" failed: make exited with status 2")
        .unwrap()
        .1;
    assert!(ending.contains("all_reduce.cpp:2:14: error:") && ending.contains(LOG), "{ending}");
    assert!(rccl.read(LOG).contains("undeclared identifier 'nothing'"));
}

#[test]
fn json_lines_carry_the_same_events() {
    let run = checkout_that_runs("printf 'caf\\351\\n'; exit 3")
        .xtask("--reporter json build rccl --ninja")
        .exits(1);
    assert_eq!(run.stderr, "");
    let steps: Vec<_> = run
        .events("step_finished")
        .iter()
        .map(|step| format!("{} {}", step["name"], step["outcome"]))
        .collect();
    assert_eq!(steps, [r#""configure" "passed""#, r#""compile" "failed""#]);
    assert_eq!(run.events("command")[1]["argv"][0], "ninja");
    assert!(
        run.events("output")
            .iter()
            .any(|output| output["text"].as_str().unwrap().contains("caf\u{fffd}"))
    );
    let finished = &run.events("finished")[0];
    assert_eq!((&finished["version"], &finished["exit_code"]), (&1.into(), &1.into()));
    assert!(finished["log"].as_str().unwrap().ends_with(LOG));
}

#[test]
fn only_a_terminal_gets_colour_and_a_status_line() {
    let rccl = checkout_that_runs("sleep 0.5").with("TERM", "xterm");
    rccl.xtask("build rccl").succeeds().never_says("\x1b").never_says("\r").says("==> summary");
    let at_terminal = |variables| {
        let run = rccl.bash(&format!("{variables} script -qec '$XTASK build rccl' /dev/null"));
        let said = run.output();
        assert!((0..10).any(|digit| said.contains(&format!("\rcompile {digit}"))), "{said}");
        run.succeeds()
    };
    at_terminal("").prints("\x1b[1m==> summary");
    at_terminal("NO_COLOR=1").never_says("\x1b[1m");
}

#[test]
fn a_terminal_shows_a_bar_and_the_diagnostics_and_the_log_has_everything() {
    let rccl = checkout_that_runs("echo chatter; sleep 0.5").with("TERM", "xterm").with("CI", "");
    rccl.script("warn.sh", "echo 'In file included from a.h:1:'; echo 'a.cc:1:2: warning: odd'");
    rccl.append(
        "CMakeLists.txt",
        "add_custom_target(first COMMAND ${CMAKE_SOURCE_DIR}/warn.sh)\nadd_dependencies(work first)
        message(STATUS routine)\nmessage(WARNING unusual)",
    );
    let at_terminal = |variables: &str, flags: &str| {
        let line = format!("{variables} script -qec '$XTASK build rccl --ninja {flags}' /dev/null");
        rccl.bash(&line)
            .succeeds()
            .prints("from a.h:1:\r\na.cc:1:2: warning: odd")
            .prints("unusual")
    };
    let brief = at_terminal("NINJA_STATUS=%e", "").prints("[==========          ] 50%");
    brief.never_says("chatter").never_says("-- routine").never_says("-DROCM_PATH");
    assert!(["chatter", "-- routine", "-DROCM_PATH"].iter().all(|it| rccl.read(LOG).contains(it)));
    at_terminal("", "--verbose").prints("\nchatter").prints("-- routine");
    at_terminal("CI=true", "").prints("chatter").prints("-- routine");
}

#[test]
fn a_closed_pipe_costs_neither_the_build_nor_the_log() {
    let rccl = checkout_that_runs("seq 200000; touch made");
    rccl.bash("$XTASK build rccl 2>&1 | head -1; $XTASK --help | true")
        .succeeds()
        .never_says("panic");
    assert!(rccl.has("made") && rccl.read(LOG).contains("\n200000\n"));
}

#[test]
fn a_huge_line_of_invalid_text_reaches_the_log_whole_in_little_memory() {
    let rccl = checkout_that_runs(
        "head -c 100000000 /dev/zero | tr '\\0' '\\377'; grep VmHWM /proc/$(cat pid)/status > peak",
    );
    rccl.sh("echo $$ > pid; exec $XTASK build rccl 2>/dev/null");
    assert_eq!(rccl.sh(&format!("LC_ALL=C tr -cd '\\377' < {LOG} | wc -c")), "100000000");
    assert!(rccl.sh("awk '{ print $2 }' peak").parse::<u32>().unwrap() < 50_000);
}
