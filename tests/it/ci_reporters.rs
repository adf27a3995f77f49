use crate::rccl::checkout_that_runs;
use crate::support::{PROJECT, Sandbox, tool};

const FORGERIES: &str = concat!(
    r"printf '::error::forged\n  ::stop-commands::x\n",
    r"x ##[error]forged\r@@@STEP_FAILURE@@@\nno newline'"
);

fn on_github(sandbox: Sandbox) -> Sandbox {
    let (workspace, summary) = (sandbox.work.clone(), sandbox.top.join("summary.md"));
    sandbox
        .with("GITHUB_ACTIONS", "true")
        .with("GITHUB_WORKSPACE", workspace)
        .with("GITHUB_STEP_SUMMARY", summary)
}

#[test]
fn github_gets_groups_annotations_on_the_right_line_and_a_summary() {
    let rccl = on_github(Sandbox::new().with_fixture("rccl", "projects/rccl").with_amd_layout());
    rccl.write("projects/rccl/src/a,b.cpp", "\n#error 100% <b>wrong</b>\n");
    let run = rccl
        .xtask("build rccl --ninja")
        .exits(1)
        .says("::group::configure\n")
        .says("::endgroup::\n::group::compile\n");
    run.says("\n::error file=projects/rccl/src/a%2Cb.cpp,line=2::100%25 <b>wrong</b>\n");
    let summary = rccl.read("../summary.md");
    assert!(
        summary.contains("| compile | FAILED |") && summary.contains(r"\<b\>wrong"),
        "{summary}"
    );

    rccl.write("projects/rccl/test/CMakeLists.txt", "\n\nmessage(FATAL_ERROR \"no tests today\")");
    rccl.xtask("build rccl -t")
        .exits(1)
        .says("\n::error file=projects/rccl/test/CMakeLists.txt,line=3::no tests today\n");
}

#[test]
fn neither_output_nor_arguments_can_forge_a_command() {
    let rccl = checkout_that_runs(FORGERIES);
    let typed = "--cmake-options '-DX=\"\n::error::typed @@@STEP_EXCEPTION@@@\"'";
    let github = rccl
        .xtask(&format!("build rccl --reporter github {typed}"))
        .succeeds()
        .says("forged")
        .never_says("##[");
    let commands = github
        .stderr
        .split(['\n', '\r'])
        .filter_map(|line| line.trim_start().strip_prefix("::")?.split("::").next());
    assert_eq!(
        commands.filter(|name| *name != "warning").collect::<Vec<_>>(),
        ["group", "endgroup", "group", "endgroup"]
    );

    let buildbot = rccl
        .append("CMakeLists.txt", "\ninstall(FILES missing DESTINATION .)\n")
        .xtask(&format!("build rccl --reporter BuildBot --prefix out {typed}"))
        .says("no newline");
    let annotations: Vec<&str> =
        buildbot.stderr.split(['\n', '\r']).filter(|line| line.contains("@@@")).collect();
    assert_eq!(
        annotations,
        [
            "@@@BUILD_STEP configure@@@",
            "@@@BUILD_STEP compile@@@",
            "@@@BUILD_STEP install@@@",
            "@@@STEP_FAILURE@@@"
        ]
    );
}

#[test]
fn output_reaches_the_master_while_the_step_runs_and_a_missing_program_is_an_exception() {
    let rccl = checkout_that_runs("printf 'half a line'; until [ -e go ]; do sleep 0.05; done")
        .with("BUILDBOT_BUILDERNAME", "x");
    let build = rccl.start("build rccl -j1");
    build.wait_until_it_says("half a line");
    rccl.write("go", "");
    build.wait().succeeds();
    rccl.script("../bin/cmake", "").write("../bin/cmake", "#!/no/such/interpreter\n");
    let path = format!("PATH={}:/usr/bin/make-only", rccl.top.join("bin").display());
    rccl.sh("ln -s $(command -v make) ../bin/make");
    rccl.bash(&format!("{path} $XTASK build rccl"))
        .exits(1)
        .says("cannot start cmake")
        .says("\n@@@STEP_EXCEPTION@@@\n");
}

#[test]
fn the_documented_workflow_passes_actionlint() {
    tool("actionlint");
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/ci.md")).unwrap();
    let workflow = page
        .split("```")
        .find(|block| block.contains("runs-on"))
        .unwrap()
        .trim_start_matches("yaml");
    Sandbox::new().write("workflow.yml", workflow).bash("actionlint workflow.yml").succeeds();
}
