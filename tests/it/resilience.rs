//! Each command is killed at each step, run on a full disk, and run twice at once. Afterwards the next
//! run must succeed and leave the right result.

use crate::support::{Sandbox, wait_until};
use crate::{hip_tpl, matrix, rocfft};

struct Scenario {
    sandbox: Sandbox,
    arguments: String,
    /// Makes the next run do its work again.
    reset: &'static str,
    /// Succeeds only on a whole and right result.
    check: &'static str,
    /// Succeeds when what is there would be taken for finished.
    looks_finished: &'static str,
}

impl Scenario {
    fn line(&self) -> String {
        format!("{} --reporter json", self.arguments)
    }

    fn survives_kills_and_a_twin(&self) -> &Scenario {
        let Scenario { sandbox, reset, check, looks_finished, .. } = self;
        let steps = sandbox.xtask(&self.line()).succeeds().events("step_started");
        let names = steps.iter().map(|step| format!(r#""step_started","name":{}"#, step["name"]));
        for (index, started) in names.enumerate() {
            sandbox.sh(reset);
            let running = sandbox.start(&self.line());
            // Once the step has done something, or has ended without a word.
            let is_under_way = || {
                running
                    .output_so_far()
                    .split_once(&started)
                    .is_some_and(|(_, since)| since.lines().count() > 2 + index % 3)
            };
            wait_until(&started, || running.has_ended() || is_under_way());
            running.signal_group(libc::SIGKILL);
            running.wait();
            sandbox.sh(&format!("if {looks_finished}; then {check}; fi"));
            sandbox.xtask(&self.line()).succeeds();
            sandbox.sh(check);
        }
        sandbox.sh(reset);
        for twin in [(); 2].map(|()| sandbox.start(&self.line())) {
            twin.wait().succeeds();
        }
        sandbox.sh(check);
        self
    }

    /// `sizes` are too small for the run; the disk then grows.
    fn survives_a_full_disk(self, dir: &str, sizes: &[&str]) {
        let Scenario { sandbox, arguments, reset, check, looks_finished } = self;
        sandbox.sh(reset);
        let sandbox = sandbox.with_small_disk(dir, "4g");
        for size in sizes {
            sandbox.write("../attempt.sh", format!(
                "{reset}\nmount --options-mode ignore -o remount,size=$(($(df -k --output=used {dir} | tail -1) + {size}))k {dir}\n\
                 if $XTASK {arguments}; then echo 'it fitted'; exit 1; fi\nif {looks_finished}; then {check}; fi\n\
                 mount --options-mode ignore -o remount,size=4g {dir}\n$XTASK {arguments}\n{check}"
            ));
            sandbox.bash("on_small_disk '. ../attempt.sh'").succeeds().never_says("panicked");
        }
    }
}

#[test]
fn build_rccl() {
    let scenario = Scenario {
        sandbox: Sandbox::rccl().with_amd_layout(),
        arguments: "build rccl --incremental --prefix build/prefix -pr".to_owned(),
        reset: "rm -rf build/*",
        check: "grep -q amdhsa--gfx90a build/prefix/lib/librccl.so; readelf -d build/prefix/lib/librccl.so; tar -tzf build/release/*.tar.gz",
        looks_finished: "false",
    };
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("build", &["4", "60", "330"]);
}

#[test]
fn perf_build_rocfft() {
    let sandbox = rocfft::history();
    rocfft::commit(sandbox.replace("repo/library/plan.cpp", "plan one", "plan two"), "two");
    let scenario = Scenario {
        sandbox: {
            let cache = sandbox.path("disk/cache");
            sandbox.with("XDG_CACHE_HOME", cache)
        },
        arguments: "perf-build rocfft two --repo repo --dest disk/two".to_owned(),
        reset: "rm -rf disk/*",
        check: "disk/two/rocfft-bench | grep 'plan two'",
        looks_finished: "test -e disk/two/lib/librocfft.so",
    };
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("disk", &["4", "60", "160", "400"]);
}

#[test]
fn ci_hip_tpl() {
    let scenario = Scenario {
        sandbox: hip_tpl::machine(),
        arguments: format!(
            "{} --incremental --workdir disk/work --test-suite-build-dir ../disk/suite",
            hip_tpl::ARGUMENTS
        ),
        reset: "rm -rf disk/work",
        check: "grep -rq 'Test Passed' disk/suite --include=LastTest.log",
        looks_finished: "false",
    };
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("disk", &["4", "400"]);
}

#[test]
fn env_create() {
    let scenario = Scenario {
        sandbox: Sandbox::python(),
        arguments: "env create disk/env --compiler none".to_owned(),
        reset: "rm -rf disk/env",
        check: "disk/env/bin/python -m pip --version",
        looks_finished: "grep -qs '\"finished\": true' disk/env/xtask-env.json",
    };
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("disk", &["4", "20000"]);
}

#[test]
fn install_and_test_fbgemm() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    sandbox
        .write("repo/fbgemm_gpu/requirements.txt", "")
        .write("repo/fbgemm_gpu/test/sparse/cumsum_test.py", "def test_it(): pass");
    sandbox.torch_wheel("old", "2.13.0", "");
    sandbox.pretending_fbgemm_wheel("old", "1.8.0", "cpu");
    let new = sandbox.pretending_fbgemm_wheel("new", "1.8.1", "cpu");
    let scenario = Scenario {
        sandbox,
        arguments: format!("install fbgemm wheel {new} --env disk/env --source repo --test"),
        reset: "rm -rf disk/env; uv venv -q disk/env; uv pip install -q --python disk/env old/*",
        check: "test \"$(cd disk/env/lib/*/site-packages; ls -d fbgemm*-info)\" = fbgemm_gpu-1.8.1.dist-info; disk/env/bin/python -c 'import fbgemm_gpu, expecttest, pytest'",
        looks_finished: "(cd disk/env; test ! -e xtask-install.json && cd lib/*/site-packages && test ! -e .xtask-swap && ls -d fbgemm_gpu-1.8.1.dist-info pytest-*-info)",
    };
    // What a full disk can leave of a test requirement, depending on which file uv reaches first.
    scenario.sandbox.sh(scenario.reset);
    scenario.sandbox.sh("cd disk/env/lib/*/site-packages; mkdir pluggy-1.6.0.dist-info");
    scenario.sandbox.xtask(&scenario.arguments).succeeds().says("the half-made pluggy");
    scenario.sandbox.sh(scenario.check);

    scenario.sandbox.sh(scenario.reset);
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("disk", &["4", "200"]);
}

#[test]
fn matrix_fbgemm() {
    let (sandbox, arguments) = matrix::quick_matrix("cpu", "");
    let scenario = Scenario {
        sandbox,
        arguments: format!("matrix fbgemm cpu {arguments} --python 3.12"),
        reset: "rm -rf out/* ran-*",
        check: "test -e ran-3.12; grep '\"status\": \"passed\"' out/cells/*/result.json",
        looks_finished: "grep -qs '\"status\": \"passed\"' out/cells/*/result.json",
    };
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("out", &["4", "5000"]);
}

#[test]
fn check_headers() {
    let scenario = Scenario {
        sandbox: Sandbox::new(),
        arguments: "check headers --fix disk".to_owned(),
        reset: "mkdir -p disk; for name in $(seq 200); do (echo '#include <rccl.h>'; seq 3000) > disk/$name.c; done",
        check: "test $(cat disk/*.c | wc -l) = 600200; test $(grep -l rccl/rccl.h disk/*.c | wc -l) = 200",
        looks_finished: "false",
    };
    // It has no steps, so it is killed among its writes.
    let Scenario { sandbox, reset, .. } = &scenario;
    sandbox.sh(reset);
    let running = sandbox.start(&scenario.arguments);
    running.wait_until_it_says("fixed 1 include");
    running.signal(libc::SIGKILL);
    running.wait();
    assert_eq!(sandbox.sh("cat disk/*.c | wc -l"), "600200");
    scenario.survives_kills_and_a_twin();
    scenario.survives_a_full_disk("disk", &["4"]);
}
