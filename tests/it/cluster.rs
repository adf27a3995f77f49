//! Compiles on other machines: the nodes of a real Slurm, and behind a prefix command.

use crate::rocfft;
use crate::steps::{DRIVER, KERNEL_EDIT, LIBRARY, RDC, build, fact};
use crate::support::words::WordsProject;
use crate::support::{Run, Running, Sandbox, wait_until};

const BUILD: &str = "$XTASK build rccl --source repo --reporter json --no-device-linker";

/// A compiler that runs this never answers, and ends with the test at the latest.
const STUCK: &str = "touch $top/stuck; while [ -e $top/stuck ]; do sleep 0.1; done; exit 1";

fn with_slurm(settings: &str) -> (WordsProject, impl Sized + use<>) {
    let WordsProject { sandbox, name } = WordsProject::with_steps();
    let (sandbox, slurm) = sandbox.with_slurm(settings);
    (WordsProject { sandbox, name }, slurm)
}

/// The compiler first runs `line`, if its node matches the pattern `nodes` and it gets these `arguments`.
fn on_nodes(sandbox: &Sandbox, nodes: &str, arguments: &str, line: &str) {
    let clang = sandbox.sh("readlink ../rocm/bin/amdclang++; rm ../rocm/bin/amdclang++");
    let top = sandbox.work.display();
    sandbox.script(
        "../rocm/bin/amdclang++",
        &format!("top={top}\ncase \"$SLURMD_NODENAME $*\" in {nodes}' '*{arguments}*) {line};; esac\nexec {clang} \"$@\""),
    );
}

fn elsewhere(run: &Run) -> String {
    let said = fact(run, "other machines").unwrap_or_default();
    said.split_once("CPU, ").map_or("", |(_, compiles)| compiles).to_owned()
}

fn wait_until_empty(sandbox: &Sandbox, queue: &str) {
    wait_until(queue, || sandbox.sh(queue).is_empty());
}

#[test]
fn misses_run_as_steps_and_give_the_library_of_a_local_build() {
    let (project, _slurm) = with_slurm("");
    let sandbox = &project.sandbox;
    for (shape, compiles) in [(RDC, "4 compiles"), (DRIVER, "5 compiles")] {
        project.run(&format!("CCACHE_READONLY=1 $XTASK build rccl --source repo {shape}"));
        sandbox.sh(&format!("cp {LIBRARY} local.so"));
        let run =
            build(&project, &format!("{shape} --slurm")).prints("2 compiles at once on 2 nodes");
        assert_eq!((elsewhere(&run).as_str(), fact(&run, "compiled here")), (compiles, None));
        sandbox.sh(&format!("cmp {LIBRARY} local.so"));
        wait_until_empty(sandbox, "squeue -h");
    }
    // The second run keeps the tree, although it has another job.
    for _ in 0..2 {
        project.edit(KERNEL_EDIT);
        let run = build(&project, "--slurm --sbatch '-N 1 --time 10' --incremental")
            .prints("1 compile at once");
        // The second compile is that of the object which embeds the kernels.
        assert_eq!(elsewhere(&run), "2 compiles");
        run.never_says("starting from an empty");
    }
    let inside = project.run(&format!("salloc -n2 {BUILD} --slurm --no-compiler-cache"));
    assert_eq!(elsewhere(&inside), "4 compiles");
    sandbox.bash(&format!("{BUILD} --slurm --dry-run")).succeeds().prints("salloc");
    sandbox
        .bash(&format!("SLURM_JOB_ID=9999 {BUILD} --slurm"))
        .exits(2)
        .prints("no running job 9999");
    let refused = sandbox.bash(&format!("{BUILD} --slurm --sbatch '-p none'"));
    assert!(refused.output().to_lowercase().contains("invalid partition"), "{}", refused.output());
    assert!(sandbox.has(LIBRARY));
}

#[test]
fn all_commits_of_perf_build_share_one_allocation() {
    let (rocfft, _slurm) = rocfft::history().with_slurm("");
    rocfft::commit(rocfft.replace("repo/library/plan.cpp", "plan one", "plan two"), "two");
    let run = rocfft.xtask("perf-build rocfft --repo repo one two --slurm").succeeds();
    let run = run.never_says("compiled here");
    assert_eq!(run.stderr.matches("other machines").count(), 2, "{}", run.output());
    assert_eq!(rocfft.sh("squeue -h -t all | wc -l"), "1");
    for commit in ["one", "two"] {
        let said = rocfft.sh(&format!("build-{commit}/rocfft-bench"));
        assert!(said.contains(&format!("plan {commit}")), "{said}");
    }
}

#[test]
fn links_stay_as_few_as_fit_this_machine() {
    let sandbox = Sandbox::new().with_amd_layout();
    sandbox.write("repo/main.cpp", "int main() {}\n").write(
        "repo/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(many CXX)\nset(GPU_TARGETS gfx90a CACHE STRING \"\")\n\
         foreach(name a b c d)\nadd_executable(${name} main.cpp)\nendforeach()\n",
    );
    let linking = sandbox.path("linking").display().to_string();
    sandbox
        .script("alone", &format!("mkdir {linking} && sleep 1 && rmdir {linking} && exec \"$@\""));
    sandbox.sh("core=$(taskset -cp $$ | grep -o '[0-9]*$')
        taskset -c $core $XTASK build project --source repo -j 8 --compile-prefix env \
        -DCMAKE_CXX_LINKER_LAUNCHER=$PWD/alone");
    assert!(sandbox.has("repo/build/release/d"));
}

#[test]
fn a_node_with_another_compiler_or_without_the_checkout_is_named_before_the_build() {
    let (project, _slurm) = with_slurm("");
    let sandbox = &project.sandbox;
    on_nodes(sandbox, "two", "--version", "echo another");
    sandbox
        .bash(&format!("{BUILD} --slurm"))
        .exits(2)
        .prints("amdclang++ is missing or is another on two");
    assert!(!sandbox.has("repo/build"));
    wait_until_empty(sandbox, "squeue -h");

    sandbox.script("blind", "exec unshare --map-root-user --mount sh -c 'mount -t tmpfs none repo && exec \"$0\"' \"$1\"");
    sandbox.bash(&format!("{BUILD} -j2 --compile-prefix ./blind")).exits(2).prints("the checkout");
    sandbox
        .bash(&format!("{BUILD} -j2 --compile-prefix true"))
        .exits(2)
        .prints("nothing came back");
    sandbox.bash(&format!("{BUILD} -j2 --compile-prefix ' '")).exits(2).prints("is empty");
}

#[test]
fn a_lost_node_costs_a_retry() {
    let (project, _slurm) = with_slurm("");
    let sandbox = &project.sandbox;
    // The first node waits, so that the second is sure to get a compile.
    let waiting = "until [ -e $top/stuck ]; do sleep 0.1; done";
    let either = format!("if [ $SLURMD_NODENAME = one ]; then {waiting}; else {STUCK}; fi");
    on_nodes(sandbox, "???", "hipify/*.cc", &either);
    let running =
        Running::start(sandbox.command("sh").args(["-c", &format!("exec {BUILD} --slurm")]));
    sandbox.wait_for("stuck", &running);
    sandbox.sh("scontrol update nodename=two state=down reason=lost");
    let run = running.wait().succeeds();
    assert!(elsewhere(&run).ends_with("tried again"), "{}", run.output());
    assert!(project.words_in(LIBRARY).contains("reduce-0"));
}

#[test]
fn a_build_with_more_compiles_than_steps_finishes_here() {
    let (project, _slurm) = with_slurm("MaxStepCount=3\n");
    let run = build(&project, &format!("{RDC} --slurm"));
    assert!(fact(&run, "compiled here").unwrap().contains("Step limit"), "{}", run.output());
    assert!(project.words_in(LIBRARY).contains("reduce-0"));
}

#[test]
fn an_interrupted_or_killed_build_leaves_no_step_and_no_allocation() {
    let (project, _slurm) = with_slurm("");
    let sandbox = &project.sandbox;
    on_nodes(sandbox, "???", ".cc", STUCK);
    let stop = |variables: &str, send: fn(&Running)| {
        let line = format!(
            "SCANCEL_PARTITION=another {variables} exec {BUILD} --slurm --no-compiler-cache"
        );
        sandbox.sh("rm -f stuck");
        let running = Running::start(sandbox.command("sh").args(["-c", &line]));
        sandbox.wait_for("stuck", &running);
        send(&running);
        running.wait();
    };
    stop("", |build| build.signal_group(libc::SIGINT));
    wait_until_empty(sandbox, "squeue -h");

    let job = sandbox.sh("salloc -n2 --no-shell 2>&1 | sed -n 's/.*Granted job allocation //p'");
    stop(&format!("SLURM_JOB_ID={job}"), |build| build.signal(libc::SIGINT));
    wait_until_empty(sandbox, "squeue -h -s");
    assert_eq!(sandbox.sh(&format!("squeue -h -o %T; scancel {job}")), "RUNNING");
    wait_until_empty(sandbox, "squeue -h");

    stop("", |build| build.signal(libc::SIGKILL));
    wait_until_empty(sandbox, "squeue -h");
    stop("", |build| build.signal_group(libc::SIGKILL));
    wait_until_empty(sandbox, "squeue -h");
}

#[test]
fn a_prefix_command_needs_only_to_pass_on_input_and_output() {
    let project = WordsProject::with_steps();
    let sandbox = &project.sandbox;
    // Like ssh it greets, starts elsewhere with other variables, and joins its arguments for a shell.
    sandbox.script("far", "echo welcome; cd /; exec env -i PATH=\"$PATH\" sh -c \"$*\"");
    let line = format!("{BUILD} -j3 --compile-prefix ./far");
    assert_eq!(elsewhere(&project.run(&line)), "4 compiles");
    assert_eq!(elsewhere(&project.run(&line)), "");

    sandbox.append("repo/src/device/reduce.cc", "int wrong = undeclared;\n");
    sandbox.bash(&line).exits(2).prints("undeclared identifier");
}
