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
    cut_short: CutShort,
}

/// What must hold of whatever a killed or failed run leaves behind.
enum CutShort {
    /// `check` passes whenever this does, which says that the result would be taken for finished.
    WholeIf(&'static str),
    /// For a command that marks nothing as finished: this passes at any moment.
    Always(&'static str),
}

impl Scenario {
    fn line(&self) -> String {
        format!("{} --reporter json", self.arguments)
    }

    fn nothing_half_made(&self) -> String {
        match self.cut_short {
            CutShort::WholeIf(looks_finished) => {
                format!("if {looks_finished}; then {}; fi", self.check)
            }
            CutShort::Always(invariant) => invariant.to_owned(),
        }
    }

    /// Shows that the check can fail: each of `damages` is done to a finished result, and undone.
    fn notices(&self, dir: &str, damages: &[&str]) {
        let sandbox = &self.sandbox;
        sandbox.sh(&format!("rm -rf ../undamaged; cp -a {dir} ../undamaged"));
        for damage in damages {
            sandbox.sh(&self.nothing_half_made());
            sandbox.sh(damage);
            assert_ne!(sandbox.bash(&self.nothing_half_made()).code, 0, "{damage}");
            sandbox.sh(&format!("rm -rf {dir}; cp -a ../undamaged {dir}"));
        }
    }

    fn survives_kills_and_a_concurrent_run(&self) {
        let Scenario { sandbox, reset, check, .. } = self;
        let steps = sandbox.xtask(&self.line()).succeeds().events("step_started");
        let names = steps.iter().map(|step| format!(r#""step_started","name":{}"#, step["name"]));
        for (index, started) in names.enumerate() {
            sandbox.sh(reset);
            let running = sandbox.start(&self.line());
            // The kill comes once the step has done something, or has ended without a word.
            let is_under_way = || {
                running
                    .output_so_far()
                    .split_once(&started)
                    .is_some_and(|(_, since)| since.lines().count() > 2 + index % 3)
            };
            wait_until(&started, || running.has_ended() || is_under_way());
            running.signal_group(libc::SIGKILL);
            running.wait();
            sandbox.sh(&self.nothing_half_made());
            sandbox.xtask(&self.line()).succeeds();
            sandbox.sh(check);
        }
        sandbox.sh(reset);
        for run in [(); 2].map(|()| sandbox.start(&self.line())) {
            run.wait().succeeds();
        }
        sandbox.sh(check);
    }

    /// `sizes` are too small for the run; the disk then grows.
    fn survives_a_full_disk(self, dir: &str, sizes: &[&str]) {
        let nothing_half_made = self.nothing_half_made();
        let Scenario { sandbox, arguments, reset, check, .. } = self;
        sandbox.sh(reset);
        let sandbox = sandbox.with_small_disk(dir, "4g");
        for size in sizes {
            let attempt = format!(
                "{reset}
                 used=$(df -k --output=used {dir} | tail -1)
                 mount --options-mode ignore -o remount,size=$((used + {size}))k {dir}
                 if $XTASK {arguments}; then echo 'it fitted'; exit 1; fi
                 {nothing_half_made}
                 mount --options-mode ignore -o remount,size=4g {dir}
                 $XTASK {arguments}
                 {check}"
            );
            sandbox.write("../attempt.sh", attempt);
            sandbox.bash("on_small_disk '. ../attempt.sh'").succeeds().never_says("panicked");
        }
    }
}

#[test]
fn build_rccl() {
    let scenario = Scenario {
        sandbox: Sandbox::rccl().with_two_gpus("gfx90a"),
        arguments: "build rccl --incremental --prefix build/prefix -pr".to_owned(),
        reset: "rm -rf build/*",
        check: "grep -q amdhsa--gfx90a build/prefix/lib/librccl.so
            readelf -d build/prefix/lib/librccl.so
            tar -tzf build/release/*.tar.gz",
        // The next run keeps the tree on the manifest's word.
        cut_short: CutShort::Always(
            r#"tree=build/release
            if grep -qs '"doubt": null' $tree/xtask-manifest.json && test ! -e $tree/xtask-dirty; then
                grep -q '^cmake_check_build_system:' $tree/Makefile
                find $tree -type f \( -path '*.dir/*.o' -o -name 'librccl.so*' \) \
                    -not -path '*/_CPack_Packages/*' | xargs -r objdump -h >/dev/null
            fi"#,
        ),
    };
    scenario.survives_kills_and_a_concurrent_run();
    let damages = [
        "truncate -s 100 build/release/Makefile",
        "truncate -s 100 $(find build/release -path '*.dir/*.o' | head -1)",
    ];
    scenario.notices("build", &damages);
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
        cut_short: CutShort::WholeIf("test -e disk/two/lib/librocfft.so"),
    };
    scenario.survives_kills_and_a_concurrent_run();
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
        // The next run keeps LLVM's cache on the manifest's word, and removes git's locks only if marked.
        cut_short: CutShort::Always(
            r#"tree=disk/work/llvm.build
            if grep -qs '"doubt": null' $tree/xtask-manifest.json && test ! -e $tree/xtask-dirty; then
                grep -q '^CMAKE_ROOT:' $tree/CMakeCache.txt
                grep -q '^default all' $tree/build.ninja
            fi
            test -e suite/.git/xtask-updating || test -z "$(find suite/.git -name '*.lock')""#,
        ),
    };
    scenario.survives_kills_and_a_concurrent_run();
    scenario.notices("disk", &["truncate -s 100 disk/work/llvm.build/build.ninja"]);
    scenario.notices("suite", &["touch suite/.git/index.lock"]);
    scenario.survives_a_full_disk("disk", &["4", "400"]);
}

#[test]
fn env_create() {
    let scenario = Scenario {
        sandbox: Sandbox::python(),
        arguments: "env create disk/env --compiler none".to_owned(),
        reset: "rm -rf disk/env",
        check: "disk/env/bin/python -m pip --version",
        cut_short: CutShort::WholeIf("grep -qs '\"finished\": true' disk/env/xtask-env.json"),
    };
    scenario.survives_kills_and_a_concurrent_run();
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
        check: "test \"$(cd disk/env/lib/*/site-packages; ls -d fbgemm*-info)\" = fbgemm_gpu-1.8.1.dist-info
            disk/env/bin/python -c 'import fbgemm_gpu, expecttest, pytest'",
        cut_short: CutShort::WholeIf("(cd disk/env; test ! -e xtask-install.json && cd lib/*/site-packages \
             && test ! -e .xtask-swap && ls -d fbgemm_gpu-1.8.1.dist-info pytest-*-info)"),
    };
    // What a full disk can leave of a test requirement, depending on which file uv reaches first.
    scenario.sandbox.sh(scenario.reset);
    scenario.sandbox.sh("cd disk/env/lib/*/site-packages; mkdir pluggy-1.6.0.dist-info");
    scenario.sandbox.xtask(&scenario.arguments).succeeds().says("the half-made pluggy");
    scenario.sandbox.sh(scenario.check);

    scenario.sandbox.sh(scenario.reset);
    scenario.survives_kills_and_a_concurrent_run();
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
        cut_short: CutShort::WholeIf("grep -qs '\"status\": \"passed\"' out/cells/*/result.json"),
    };
    scenario.survives_kills_and_a_concurrent_run();
    scenario.survives_a_full_disk("out", &["4", "5000"]);
}

#[test]
fn check_headers() {
    let scenario = Scenario {
        sandbox: Sandbox::new(),
        arguments: "check headers --fix disk".to_owned(),
        reset: "mkdir -p disk; for name in $(seq 200); do (echo '#include <rccl.h>'; seq 3000) > disk/$name.c; done",
        check: "test $(cat disk/*.c | wc -l) = 600200; test $(grep -l rccl/rccl.h disk/*.c | wc -l) = 200",
        // Each file is the old one or the fixed one, and never part of either.
        cut_short: CutShort::Always("test $(cat disk/*.c | wc -l) = 600200"),
    };
    // The command has no steps, so it is killed among its writes.
    let Scenario { sandbox, reset, .. } = &scenario;
    sandbox.sh(reset);
    let running = sandbox.start(&scenario.arguments);
    running.wait_until_it_says("fixed 1 finding");
    running.signal(libc::SIGKILL);
    running.wait();
    assert_eq!(sandbox.sh("cat disk/*.c | wc -l"), "600200");
    scenario.survives_kills_and_a_concurrent_run();
    scenario.notices("disk", &["truncate -s 100 disk/7.c"]);
    scenario.survives_a_full_disk("disk", &["4"]);
}
