use serde_json::{Value, json};

use crate::support::{Mirror, Run, Sandbox, TORCH, wait_until};

const TEST: &str = "repo/fbgemm_gpu/test/sparse/cumsum_test.py";

/// Cells with stand-in wheels, which take seconds. A cell's test notes its GPU, waits while
/// `hold-<Python>` exists, and fails while `break-<Python>` does.
pub fn quick_matrix(label: &str, platform: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    let test = format!(
        "import os, sys, time\ndef test_it():\n    os.chdir('{}')\n    name = '3.%d' % sys.version_info[1]\n    \
         open('ran-' + name, 'a').write(os.environ['CUDA_VISIBLE_DEVICES'] + ' ')\n    \
         while os.path.exists('hold-' + name): time.sleep(0.05)\n    \
         assert not os.path.exists('break-' + name), '<script>document.title = 1</script>'\n",
        sandbox.work.display()
    );
    sandbox
        .write("repo/fbgemm_gpu/requirements.txt", "")
        .write("repo/fbgemm_gpu/test/uvm/uvm_test.py", "")
        .write(TEST, test);
    sandbox.torch_wheel(
        &format!("mirror/nightly/{label}/torch"),
        &format!("2.17.0.dev1+{label}"),
        platform,
    );
    publish(&sandbox, label, "2026.1.1");
    let index = format!("http://me:s3cret@{}", Mirror::serve(sandbox.path("mirror")).address);
    (sandbox, format!("nightly nightly --source repo --out out --python 3.12,3.13 --index {index}"))
}

fn publish(sandbox: &Sandbox, label: &str, version: &str) {
    let variant = if label == "cpu" { "cpu" } else { "cuda" };
    sandbox.pretending_fbgemm_wheel(
        &format!("mirror/nightly/{label}/fbgemm-gpu"),
        &format!("{version}+{label}"),
        variant,
    );
}

pub fn statuses(run: &Run) -> String {
    let cells = run.events("result")[0]["data"]["cells"].clone();
    cells
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| cell["result"]["status"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn list_gives_the_scripts_cells_with_no_tool_and_no_checkout() {
    let sandbox = Sandbox::new();
    let list = |arguments: &str| {
        let listed: Value = serde_json::from_str(
            &sandbox
                .sh(&format!("PATH= GITHUB_ACTIONS=true $XTASK matrix fbgemm {arguments} --list")),
        )
        .unwrap();
        listed["include"].as_array().unwrap().clone()
    };
    assert_eq!(
        ["cpu", "cuda", "genai", "rocm"]
            .map(|variant| list(&format!("{variant} nightly nightly")).len()),
        [5, 25, 20, 10]
    );
    let first = json!({
        "name": "py3.10-cuda12.6.3",
        "python": "3.10",
        "variant": "cuda",
        "variant_version": "12.6.3",
        "shard": "1/25",
    });
    assert_eq!(list("CUDA test test")[0], first);
    let mut shards: Vec<Value> =
        (1..=4).flat_map(|shard| list(&format!("rocm test test --shard {shard}/4"))).collect();
    shards.sort_by_key(|cell| cell["name"].to_string());
    assert_eq!(shards, list("rocm test test --python '3.10, 3.11;3.12 3.13,3.14,3.10'"));
    sandbox.xtask("matrix fbgemm cpu test/2.8.0 test/1.8.0").refuses("needs torch 2.13");
    sandbox.xtask("matrix fbgemm cpu test test --shard 0/2").refuses("from 1");
    sandbox.xtask("matrix fbgemm gpu test test").refuses("did you mean");
}

#[test]
fn the_default_lists_are_those_of_the_checkouts_script() {
    let sandbox = Sandbox::new().with_fixture("fbgemm", ".");
    let script = "local python_versions=(\r\n  3.13\r\n  # 3.9\r\n)\nif [ \"$v\" == \"cuda\" ]; then\n\
        local variant_versions=( 12.6.3 14.0.0 )\nelif [ \"$v\" == \"rocm\" ]; then\nlocal variant_versions=(8.0)";
    sandbox.write(".github/scripts/fbgemm_gpu_integration.bash", script);
    let cells = |variant: &str| {
        sandbox.sh(&format!(
            "$XTASK matrix fbgemm {variant} nightly nightly --list | grep -o 'py3[^\"]*' | xargs"
        ))
    };
    assert_eq!(cells("cuda"), "py3.13-cuda12.6.3 py3.13-cuda14.0.0");
    assert_eq!(cells("rocm"), "py3.13-rocm8.0");
}

#[test]
fn a_real_cell_picks_a_pair_that_fits_and_runs_it() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    let flags = "--python 3.12 --installer conda --source repo --reporter json";
    let run = sandbox.xtask(&format!("matrix fbgemm cpu {TORCH} release {flags}")).succeeds();
    let result = &run.events("result")[0]["data"]["cells"][0]["result"];
    assert_eq!(
        (&result["versions"]["fbgemm"], &result["files"][0]["summary"]),
        (&json!("1.8.0"), &json!("2 passed"))
    );
    assert!(
        !sandbox.has("fbgemm-matrix/envs/py3.12-cpu")
            && !sandbox.read("fbgemm-matrix/cells/py3.12-cpu/log.txt").contains("gxx_")
    );
}

#[test]
fn a_run_keeps_going_resumes_and_notices_new_inputs() {
    let (sandbox, arguments) = quick_matrix("cpu", "");
    let matrix = |more: &str| {
        sandbox.xtask(&format!("matrix fbgemm cpu {arguments} --reporter json {more}"))
    };
    sandbox.write("break-3.12", "");
    assert_eq!(statuses(&matrix("--fail-fast").exits(1)), "failed not_run");
    assert_eq!(statuses(&matrix("--junit j.xml").exits(1).prints("activate")), "failed passed");
    assert_eq!(sandbox.sh("ls out/envs"), "py3.12-cpu");
    assert!(
        sandbox.read("j.xml").contains("failures=\"1\"")
            && sandbox.read("out/summary.md").contains("| 3.12 | FAILED")
    );
    assert_eq!(sandbox.sh("grep -rl s3cret out --exclude-dir=envs || true"), "");

    let shown = "[document.title, \
                 [...document.querySelector('table').querySelectorAll('td')].map(cell => cell.innerText), \
                 [...document.links].map(link => link.getAttribute('href')), \
                 document.body.textContent, performance.getEntriesByType('resource').length]";
    let page = sandbox.in_browser("out/index.html", shown);
    assert_eq!((&page[0], &page[4]), (&json!("FBGEMM nightly on torch nightly, cpu"), &json!(0)));
    assert!(
        page[1][0].as_str().unwrap().starts_with("FAILED")
            && page[1][1].as_str().unwrap().contains("torch 2.17.0.dev1+cpu")
    );
    assert!(
        sandbox.has(&format!("out/{}", page[2][1].as_str().unwrap()))
            && page[3].as_str().unwrap().contains("<script>document.title")
    );

    let runs = || sandbox.read("ran-3.13").split_whitespace().count();
    sandbox.sh("rm break-3.12");
    matrix("").succeeds();
    assert_eq!((runs(), sandbox.sh("ls out/envs")), (1, String::new()));
    sandbox.append(TEST, "# changed\n");
    matrix("--python 3.13").succeeds();
    publish(&sandbox, "cpu", "2026.1.2");
    matrix("--python 3.13").succeeds();
    assert_eq!(runs(), 3);
}

#[test]
fn cells_without_wheels_are_unavailable_a_broken_index_is_not_and_gpus_are_not_shared() {
    let (sandbox, arguments) = quick_matrix("cu129", "cuda = '12.9'");
    let sandbox = sandbox.with("CUDA_VISIBLE_DEVICES", "4,7").with("PIP_RETRIES", "0");
    let line = |more: &str| format!("matrix fbgemm cuda {arguments} --reporter json {more}");
    assert_eq!(
        statuses(
            &sandbox
                .xtask(&line("--variant-versions 12.6.3"))
                .exits(1)
                .prints("nothing was tested")
        ),
        "unavailable unavailable"
    );
    sandbox
        .write("mirror/down", "")
        .xtask(&line("--variant-versions 12.9.1"))
        .exits(2)
        .prints("cannot ask the index");

    sandbox.sh("rm mirror/down; touch hold-3.12 hold-3.13");
    let running = sandbox.start(&line("--variant-versions 12.6.3,12.9.1 -j 8"));
    ["ran-3.12", "ran-3.13"].iter().for_each(|file| sandbox.wait_for(file, &running));
    sandbox.sh("rm hold-*");
    assert_eq!(
        statuses(&running.wait().exits(1).prints("cuda/12.6.3 was asked for")),
        "unavailable passed unavailable passed"
    );
    // Nobody has named the versions of upstream's list.
    sandbox.xtask(&line("")).succeeds();
    assert_eq!(sandbox.sh("cat ran-* | xargs -n1 | sort | xargs"), "4 7");
}

#[test]
fn what_cannot_be_asked_or_read_is_not_taken_for_absent() {
    let (sandbox, arguments) = quick_matrix("cu129", "cuda = '12.9'");
    let line = format!("matrix fbgemm cuda {arguments} --variant-versions 12.9.1 -j 2");
    sandbox.script("../bin/nvidia-smi", "echo 'Failed to initialize NVML'; exit 18");
    let sandbox = sandbox.without(&["squeue"]);
    sandbox
        .xtask(&format!("{line} --dry-run"))
        .succeeds()
        .says("one cell runs at a time")
        .never_says("no GPU was found");

    let submitted = "out/runs/1-of-1/submitted.json";
    sandbox.sh(&format!("mkdir -p {submitted}; touch out/runs/1-of-1/.lock"));
    sandbox.xtask(&line).exits(1).says("cannot read").says(submitted);
    sandbox.sh(&format!("rmdir {submitted}"));
    sandbox.write(submitted, r#"{"format": 1, "job": "7"}"#).write("hold-3.12", "");

    let sandbox = sandbox.with("CUDA_VISIBLE_DEVICES", "0");
    let running = sandbox.start(&format!("{line} --python 3.12"));
    sandbox.wait_for("ran-3.12", &running);
    sandbox.sh("mkdir out/cells/py3.12-cuda12.9.1/result.json; rm hold-3.12");
    running.wait().exits(1).says("job 7 may still be running").prints("FAILED: cannot read");
}

#[test]
fn the_stored_cells_of_an_earlier_release_merge_into_junit_with_totals() {
    let sandbox = Sandbox::new().with_fixture("stored-v1", ".");
    sandbox.xtask("matrix merge matrix --out all").exits(1);
    let read = "import xml.etree.ElementTree as t; r = t.parse('all/junit.xml').getroot(); \
        print(len(r), int(r.get('tests')) == len(r.findall('*/testcase')), \
        int(r.get('failures')) == len(r.findall('*/*/failure[@type]')) > 0)";
    assert_eq!(sandbox.sh(&format!("python3 -c \"{read}\"")), "3 True True");
}

#[test]
fn a_merge_stops_at_what_it_cannot_read_or_delete() {
    let sandbox = Sandbox::new().with_fixture("stored-v1", ".");
    let cell = sandbox.sh("cd matrix; ls -d cells/* | head -1");
    let merge = || sandbox.xtask("matrix merge matrix --out all");

    sandbox.write(&format!("all/{cell}/log.txt"), "kept").sh("cp matrix/matrix.json all");
    sandbox.sh(&format!("ln -sfn log.txt matrix/{cell}/log.txt"));
    merge().exits(1).says("cannot read").says("log.txt");
    assert_eq!(sandbox.read(&format!("all/{cell}/log.txt")), "kept");

    sandbox.sh(&format!("cd matrix/{cell}; rm log.txt result.json; mkdir result.json"));
    merge().exits(2).says("cannot read").says("result.json");

    sandbox.sh(&format!("rmdir matrix/{cell}/result.json; rm -r all/cells; ln -s cells all/cells"));
    merge().exits(1).says("cannot delete");
}

#[test]
fn a_killed_run_resumes_and_shards_merge_only_when_all_are_there() {
    let (sandbox, arguments) = quick_matrix("cpu", "");
    let line = format!("matrix fbgemm cpu {arguments} --reporter json");
    let running = sandbox.write("hold-3.13", "").start(&line);
    sandbox.wait_for("ran-3.13", &running);
    running.signal_group(libc::SIGKILL);
    running.wait();
    assert_eq!(
        statuses(&sandbox.xtask("matrix merge out --out half --reporter json").exits(1)),
        "passed killed"
    );

    sandbox.sh("rm hold-3.13");
    assert_eq!(
        statuses(&sandbox.xtask(&format!("{line} --shard 2/2 --out second")).succeeds()),
        "passed"
    );
    sandbox.xtask("matrix merge second --out half").exits(1).says("not run");
    sandbox.xtask("matrix merge out second --out all").succeeds();
    assert!(sandbox.has("all/cells/py3.13-cpu/log.txt") && sandbox.has("all/index.html"));
    assert_eq!(statuses(&sandbox.xtask(&line).succeeds()), "passed passed");
    assert_eq!(sandbox.read("ran-3.12"), "-1 ");
    sandbox
        .replace("second/matrix.json", "nightly", "test")
        .xtask("matrix merge out second")
        .refuses("not shards of one matrix");
}

#[test]
fn slurm_runs_one_array_and_cancelled_timed_out_and_interrupted_cells_resume() {
    let (sandbox, arguments) = quick_matrix("cpu", "");
    let (sandbox, _slurm) = sandbox.with_slurm("");
    let line = format!(
        "matrix fbgemm cpu {arguments} --out 'my 100%a' --reporter json --slurm --sbatch '--comment \"two words\"'"
    );
    let start_holding = || {
        sandbox.sh("rm -f ran-*; touch hold-3.12 hold-3.13");
        let running = sandbox.start(&line);
        ["ran-3.12", "ran-3.13"].iter().for_each(|file| sandbox.wait_for(file, &running));
        (running, sandbox.sh("squeue -h -t running -o %F | sort -u"))
    };

    let (running, job) = start_holding();
    assert_eq!(sandbox.sh(&format!("squeue -h -j {job}_0 -o %k")), "two words");
    sandbox.sh(&format!("scancel {job}_0; scontrol update JobId={job}_1 EndTime=now+5"));
    assert_eq!(statuses(&running.wait().exits(1)), "cancelled timed_out");

    let (running, _) = start_holding();
    running.signal_group(libc::SIGINT);
    assert_eq!(statuses(&running.wait().exits(-libc::SIGINT)), "cancelled cancelled");
    wait_until("the array to end", || sandbox.sh("squeue -h").is_empty());

    // The array outlives a killed run, and the next run takes its results.
    let (running, job) = start_holding();
    running.signal_group(libc::SIGKILL);
    running.wait();
    sandbox.sh(&format!("scancel --full --signal KILL {job}_0; rm hold-3.13"));
    wait_until("the first task to end", || {
        !sandbox.sh("squeue -h -o %i").contains(&format!("{job}_0"))
    });
    sandbox.sh("rm hold-3.12");
    assert_eq!(statuses(&sandbox.xtask(&line).succeeds().prints("--array=0-0")), "passed passed");
    assert_eq!(sandbox.read("ran-3.13"), "-1 ");
}
