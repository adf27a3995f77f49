use crate::support::Sandbox;

const TESTS: &str = "repo/fbgemm_gpu/test";

#[test]
fn every_file_gets_its_own_verdict_and_none_stops_the_rest() {
    let sandbox = Sandbox::fbgemm();
    sandbox.xtask("test fbgemm --source repo").refuses("has no FBGEMM");
    sandbox.xtask("install fbgemm pip release").succeeds();
    let cases = [
        ("a<&>", "print('\\x00</failure>]]>'); assert 0", "failed"),
        ("crash", "os.abort()", "crashed"),
        ("exit", "os._exit(0)", "crashed"),
        ("flaky", "assert os.path.exists('tried') or open('tried', 'w').close()", "flaky"),
        ("pass", "assert os.environ['FBGEMM_TBE_ENSEMBLE_ROWWISE_ADAGRAD'] == '1'", "passed"),
        ("skip", "pytest.skip()", "skipped"),
    ];
    for (name, body, _) in cases {
        sandbox.write(
            &format!("{TESTS}/{name}_test.py"),
            format!("import os, pytest\ndef test_it():\n    {body}\n"),
        );
    }
    let run = sandbox
        .xtask("test fbgemm --source repo -j 3 --junit out/junit.xml --reporter json")
        .exits(1);
    let files = &run.events("result")[0]["data"]["files"];
    let outcomes: Vec<_> =
        files.as_array().unwrap().iter().map(|file| file["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, [&cases.map(|case| case.2)[..], &["passed"]].concat());
    let read = "import xml.etree.ElementTree as t; s = t.parse('out/junit.xml').find('testsuite'); \
        print(s.get('failures'), s.get('errors'), s[0].get('name'))";
    assert_eq!(sandbox.sh(&format!("python3 -c \"{read}\"")), "1 2 test/a<&>_test.py");

    sandbox.write(
        &format!("{TESTS}/hang_test.py"),
        "import time\ndef test_it():\n    time.sleep(600)\n",
    );
    sandbox.xtask("test fbgemm --source repo hang_test.py --timeout 1s").exits(1).says("TIMED OUT");
    sandbox.xtask("test fbgemm --source repo skip_test.py").exits(1).says("no test ran");
    let first = "import os, pytest\ndef test_first():\n    ";
    let last = "\ndef test_last():\n    assert 0\n";
    let stops = "pass\ndef test_stop():\n    pytest.exit('enough', 0)";
    sandbox.write(&format!("{TESTS}/cut_test.py"), [first, stops, last].concat());
    sandbox.xtask("test fbgemm --source repo cut_test.py").exits(1).says("stopped after 1 passed");
    let flakes = "assert os.path.exists('once') or open('once', 'w').close()";
    sandbox.write(&format!("{TESTS}/cut_test.py"), [first, flakes, last].concat());
    sandbox.bash("PYTEST_ADDOPTS=-x $XTASK test fbgemm --source repo cut_test.py").exits(1);
    sandbox.xtask("test fbgemm --source repo typo_test.py").refuses("typo_test.py");
    sandbox
        .bash(&format!("rm -r {TESTS}/*; $XTASK test fbgemm --source repo"))
        .refuses("has no *_test.py");
}

#[test]
fn xnack_is_set_only_from_rocm_5_7() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    let fbgemm = sandbox.pretending_fbgemm_wheel(".", "1.8.0", "rocm");
    for (hip, is_set) in [("5.6.1", false), ("5.7.0", true), ("10.1.0", true)] {
        let torch = sandbox.torch_wheel(".", "2.13.0", &format!("hip = '{hip}'"));
        sandbox.sh(&format!(
            "rm -rf venv; uv venv -q venv; \
            uv pip install -q --no-cache --python venv {torch} {fbgemm}"
        ));
        let run = sandbox
            .xtask("test fbgemm --env venv --source repo --dry-run")
            .succeeds()
            .says("FBGEMM_TEST_WITH_ROCM=1")
            .says("uvm_test.py");
        assert_eq!(run.stdout.contains("HSA_XNACK=1"), is_set);
    }
}
