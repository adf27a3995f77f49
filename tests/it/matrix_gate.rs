//! What a matrix must not let through before a release.

use crate::matrix::{quick_matrix, statuses};
use crate::support::{Mirror, Run, Sandbox};

const TEST: &str = "repo/fbgemm_gpu/test/sparse/cumsum_test.py";

fn versions(run: &Run) -> Vec<String> {
    let cells = run.events("result")[0]["data"]["cells"].clone();
    let pair = |cell: &serde_json::Value| {
        let versions = &cell["result"]["versions"];
        [&versions["fbgemm"], &versions["torch"]]
            .map(|version| version.as_str().unwrap_or("-"))
            .join(" ")
    };
    cells.as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn every_cell_and_shard_tests_one_release() {
    let (sandbox, _) = quick_matrix("cpu", "");
    for version in ["2.13.0+cpu", "2.14.0+cpu"] {
        sandbox.torch_wheel("mirror/cpu/torch", version, "");
    }
    let publish = |version: &str, python: &str| {
        let wheel = sandbox.pretending_fbgemm_wheel("mirror/cpu/fbgemm-gpu", version, "cpu");
        let renamed = wheel.replace("-py3-", &format!("-{python}-"));
        std::fs::rename(sandbox.path(&wheel), sandbox.path(&renamed)).unwrap();
    };
    let index = Mirror::serve(sandbox.path("mirror")).address;
    let matrix = |more: &str| {
        let flags =
            format!("--python 3.12,3.13 --source repo --index http://{index} --reporter json");
        sandbox.xtask(&format!("matrix fbgemm cpu release release {flags} {more}"))
    };
    publish("1.8.0+cpu", "py3");
    // There is no torch for it yet.
    publish("1.10.0+cpu", "py3");
    assert_eq!(versions(&matrix("--shard 1/2 --out early").succeeds()), ["1.8.0+cpu 2.13.0+cpu"]);

    publish("1.9.0+cpu", "py313");
    assert_eq!(statuses(&matrix("--shard 1/2").exits(1)), "unavailable");
    let whole = matrix("")
        .exits(1)
        .prints("Python 3.12 was asked for")
        .prints("there is no FBGEMM 1.9.0 for Python 3.12");
    assert_eq!(versions(&whole), ["- -", "1.9.0+cpu 2.14.0+cpu"]);
    sandbox.xtask("matrix merge fbgemm-matrix").exits(1).says("Python 3.12 was asked for");
    matrix("--fail-on-unavailable").exits(1).prints("there is no wheel for py3.12-cpu");
    sandbox.xtask("matrix merge fbgemm-matrix --fail-on-unavailable").exits(1);

    sandbox.sh("rm -r fbgemm-matrix/cells/py3.12-cpu");
    sandbox
        .xtask("matrix merge early fbgemm-matrix --out all")
        .exits(1)
        .says("but FBGEMM 1.8.0 and 1.9.0");
    matrix("--fail-on-unavailable --exclude 'PY3.12-*'").succeeds();
    matrix("--exclude 3.12").exits(2).prints("such as py3.12-cpu");
    matrix("--exclude py3.12-cpu,py3.13-cpu").exits(2).prints("leaves no cell");
}

#[test]
fn a_pass_without_a_gpu_is_marked_everywhere_and_runs_again_with_one() {
    let (sandbox, arguments) = quick_matrix("cu129", "cuda = '12.9'");
    sandbox.script("../bin/nvidia-smi", "echo 'GPU 0: a'");
    let matrix = |gpus: &str, more: &str| {
        let cell = "--python 3.12 --variant-versions 12.9.1";
        sandbox.bash(&format!(
            "CUDA_VISIBLE_DEVICES={gpus} $XTASK matrix fbgemm cuda {arguments} {cell} {more}"
        ))
    };
    matrix("", "--require-gpu").refuses("asks for a GPU");
    matrix("", "").refuses("build need a GPU");
    assert!(!sandbox.has("out"));
    matrix("", "--allow-missing-gpus").succeeds().says("passed, no GPU").says("1 passed (no GPU)");
    let host = sandbox.sh("uname -n");
    for (report, mark) in [
        ("index.html", "passed, no GPU"),
        ("summary.md", "passed, no GPU"),
        ("junit.xml", "\"GPU\" value=\"none\""),
    ] {
        let text = sandbox.read(&format!("out/{report}"));
        for fact in [mark, "2026.1.1+cu129", "2.17.0.dev1+cu129", "skipped", "commit", "date"] {
            assert!(text.contains(fact), "{report} lacks {fact}");
        }
        assert!(text.replace('\\', "").contains(&host), "{report}");
    }
    sandbox.xtask("matrix merge out --out all").exits(1).says("a GPU is required");
    let merge = "$XTASK matrix merge out --out all --allow-missing-gpus";
    sandbox.bash(merge).succeeds();
    sandbox.bash(&format!("ENFORCE_CUDA_DEVICE=1 {merge}")).exits(1).says("a GPU is required");
    matrix("", "--allow-missing-gpus").succeeds().says("passed before");
    matrix("0", "").succeeds().never_says("passed before").never_says("no GPU");
    matrix("0", "--require-gpu").succeeds().says("passed before");
}

#[test]
fn a_flaky_pass_can_fail_the_run_and_one_from_the_first_release_is_not_believed() {
    let (sandbox, arguments) = quick_matrix("cpu", "");
    let matrix =
        |more: &str| sandbox.xtask(&format!("matrix fbgemm cpu {arguments} --python 3.12 {more}"));
    sandbox.append(
        TEST,
        "def test_once():\n    assert not os.path.exists('flake') or os.remove('flake')\n",
    );
    sandbox.write("flake", "");
    matrix("").succeeds().says("passed, flaky").prints("cumsum_test.py::test_once");
    sandbox
        .xtask("matrix merge out --out all --fail-on-flaky")
        .exits(1)
        .says("passed only on a retry");
    matrix("").succeeds().says("passed before");
    sandbox.write("flake", "").replace(
        "out/cells/py3.12-cpu/result.json",
        "\"tests\"",
        "\"unknown\"",
    );
    matrix("").succeeds().never_says("passed before");
    matrix("--fail-on-flaky").succeeds().never_says("passed before");
}

#[test]
fn wheel_files_genai_on_rocm_and_a_free_threaded_python_make_cells() {
    let (sandbox, arguments) = quick_matrix("rocm7.1", "hip = '7.1.25424'");
    let sandbox = sandbox.with("CUDA_VISIBLE_DEVICES", "0");
    sandbox.write(
        "repo/fbgemm_gpu/experimental/gen_ai/test/a_test.py",
        "import sys\ndef test_free(): assert not sys._is_gil_enabled()\ndef test_other(): assert 0",
    );
    let wheel = sandbox.pretending_fbgemm_wheel("dist", "2026.1.1+rocm7.1.25424", "genai/rocm");
    sandbox.pretending_fbgemm_wheel("dist", "2026.1.2+rocm7.1.25424", "rocm");
    let matrix = || {
        let arguments = arguments.replace("nightly nightly", "nightly dist");
        let cells = "--python 3.13t --variant-versions 7.1 --test a_test.py::test_free";
        sandbox.xtask(&format!("matrix fbgemm genai/rocm {arguments} {cells}")).succeeds()
    };
    matrix().says("py3.13t-genairocm7.1: passed").prints("2026.1.1");
    matrix().says("passed before");
    sandbox.add_requirement(&wheel, "pip");
    matrix().never_says("passed before");
    sandbox
        .xtask("matrix fbgemm cpu release repo --source repo")
        .exits(2)
        .says("has no FBGEMM wheel");
    sandbox.xtask("matrix fbgemm cpu release dsit").refuses("no such wheel or directory");
    sandbox.xtask("matrix fbgemm cpu test test --python 3.12t").refuses("the first is 3.13t");
}

#[test]
fn of_two_local_wheels_none_is_chosen_by_guessing() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    for (wheels, cause) in [
        ("fbgemm_gpu_cpu-1.8.0-py3 fbgemm_gpu_nightly_cpu-2026.1.1-py3", "fit py3.12-cpu"),
        ("old/fbgemm_gpu_cpu-1.8.0-py3 fbgemm_gpu_cpu-1.8.0-py3", "fit py3.12-cpu"),
        ("fbgemm_gpu_cpu-1.8.0-py312 fbgemm_gpu_cpu-1.9.0-py313", "are not of one release"),
    ] {
        sandbox.sh(&format!("rm -rf dist; mkdir -p dist/old; for it in {wheels}; do touch dist/$it-none-any.whl; done"));
        sandbox
            .xtask("matrix fbgemm cpu release dist --python 3.12,3.13 --source repo")
            .exits(2)
            .says(cause);
    }
}

#[test]
fn a_merge_fails_on_two_builds_of_one_wheel_and_on_a_flake_that_was_never_proven() {
    let sandbox = Sandbox::new().with_fixture("stored-v1", ".");
    let merge = |change: fn(usize, &mut serde_json::Value)| {
        for (number, file) in sandbox.sh("ls matrix/cells/*/result.json").lines().enumerate() {
            let mut result: serde_json::Value = serde_json::from_str(&sandbox.read(file)).unwrap();
            (result["status"], result["files"]) = ("passed".into(), serde_json::json!([]));
            result["wheel"] = serde_json::json!({"name": "a.whl", "digest": "0"});
            change(number, &mut result);
            sandbox.write(file, result.to_string());
        }
        sandbox.xtask("matrix merge matrix --out all")
    };
    merge(|_, _| {}).succeeds();
    assert!(sandbox.read("all/index.html").contains("a.whl (0)"));
    merge(|number, result| result["wheel"]["digest"] = number.to_string().into())
        .exits(1)
        .says("two different builds of a.whl");
    merge(|_, result| {
        result["files"] = serde_json::json!([{"name": "a", "outcome": "flaky", "seconds": 1, "summary": "", "output": ""}]);
    })
    .exits(1)
    .says("may hide a failure");
}
