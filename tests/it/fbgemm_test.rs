use serde_json::{Value, json};

use crate::support::{Run, Sandbox};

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
        print(s.get('failures'), s.get('errors'), s.find('testcase').get('classname'))";
    assert_eq!(sandbox.sh(&format!("python3 -c \"{read}\"")), "1 2 fbgemm.test.a<&>_test");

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
    sandbox
        .xtask("test fbgemm --source repo cut_test.py")
        .exits(1)
        .prints("stopped after 1 passed");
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
            .xtask("test fbgemm --env venv --source repo --dry-run --allow-missing-gpus")
            .succeeds()
            .prints("FBGEMM_TEST_WITH_ROCM=1")
            .prints("uvm_test.py");
        assert_eq!(run.stdout.contains("HSA_XNACK=1"), is_set);
    }
}

/// Each test notes its name in `ran`, and fails while `break-<name>` exists or once for `flake-<name>`.
fn with_tests(variant: &str, platform: &str) -> Sandbox {
    let sandbox = Sandbox::pretending_fbgemm(variant, platform);
    let note = format!(
        "import os, unittest\ndef note(name):\n    os.chdir('{}')\n    print(name, file=open('ran', 'a'))\n    \
         assert not os.path.exists('flake-' + name) or os.remove('flake-' + name)\n    \
         assert not os.path.exists('break-' + name)\n",
        sandbox.work.display()
    );
    for (file, names) in [
        ("a/x_test.py", ["ant", "bee"]),
        ("b/x_test.py", ["cat", "dog"]),
        ("b/y_test.py", ["elk", "fox"]),
    ] {
        let tests = names.map(|name| format!("    def test_{name}(self): note('{name}')\n"));
        sandbox.write(
            &format!("{TESTS}/{file}"),
            format!("{note}class Zoo(unittest.TestCase):\n{}", tests.concat()),
        );
    }
    sandbox
}

fn test(sandbox: &Sandbox, arguments: &str) -> Run {
    sandbox.write("ran", "").xtask(&format!("test fbgemm --source repo {arguments}"))
}

fn ran(sandbox: &Sandbox) -> String {
    sandbox.sh("xargs <ran")
}

/// Each case's name with its elements' tags and texts, and the suite's properties.
fn junit(sandbox: &Sandbox) -> Value {
    let read = "import json, xml.etree.ElementTree as t; s = t.parse('junit.xml'); \
        print(json.dumps({**{c.get('name'): [[e.tag, e.get('message') + (e.text or '')] for e in c] for c in s.iter('testcase')}, \
        **{p.get('name'): p.get('value') for p in s.iter('property')}}))";
    serde_json::from_str(&sandbox.sh(&format!("python3 -c \"{read}\""))).unwrap()
}

#[test]
fn only_a_test_that_passes_on_a_retry_is_flaky_and_junit_has_every_try() {
    let sandbox = with_tests("cpu", "");
    sandbox.append(
        &format!("{TESTS}/a/x_test.py"),
        "    def test_sub(self):\n        for n in range(60):\n            with self.subTest(n=n): assert n < 1, f'<{n}>'\n    \
         @unittest.skip('no <GPU>')\n    def test_skip(self): pass\n    \
         def test_hides(self):\n        if os.path.exists(__file__ + '.ran'): self.skipTest('later')\n        \
         open(__file__ + '.ran', 'w'); assert 0\n",
    );
    sandbox.sh("touch flake-ant; cd repo; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a");
    let run = test(&sandbox, "a --junit junit.xml").exits(1);
    run.says("2 failed, 1 passed, 1 flaky, 1 skipped")
        .prints("FAILED test/a/x_test.py::Zoo::test_sub");
    let cases = junit(&sandbox);
    let tags = |name: &str| {
        cases[name].as_array().unwrap().iter().map(|each| each[0].clone()).collect::<Value>()
    };
    assert_eq!((tags("test_ant"), tags("test_bee")), (json!(["flakyFailure"]), json!([])));
    assert_eq!(
        tags("test_sub"),
        json!(["failure", "rerunFailure", "rerunFailure", "rerunFailure"])
    );
    assert_eq!(tags("test_hides"), json!(["failure"]));
    let failure = cases["test_sub"][0][1].as_str().unwrap();
    assert!(failure.contains("<1>") && failure.contains("<59>"), "{failure}");
    assert_eq!(cases["test_skip"], json!([["skipped", "Skipped: no <GPU>"]]));
    assert_eq!([&cases["FBGEMM"], &cases["torch"]], ["1.8.0", "2.13.0"]);
    assert_eq!(cases["commit"], sandbox.sh("git -C repo rev-parse HEAD")[..12]);
    assert_eq!(cases["host"], sandbox.sh("uname -n"));
    assert!(cases["date"].as_str().unwrap() <= sandbox.sh("date -u +%FT%TZ").as_str());

    sandbox.write("flake-cat", "");
    test(&sandbox, "b")
        .succeeds()
        .says("test/b/x_test.py::Zoo::test_cat is flaky")
        .says("0 skipped");
    assert_eq!(ran(&sandbox), "cat dog cat elk fox");
    sandbox.write("flake-cat", "");
    test(&sandbox, "b/x_test.py --fail-on-flaky").exits(1).says("1 test passed only on a retry");
}

#[test]
fn what_never_ran_or_fails_only_in_company_is_no_pass() {
    let sandbox = with_tests("cpu", "");
    let with = |code: &str| {
        sandbox.write(&format!("{TESTS}/z_test.py"), format!("import os, pytest, unittest\n{code}"))
    };
    let leak = "class S(unittest.TestCase):\n leak = False\n def test_a(self): S.leak = True\n \
        def test_b(self): pass\n @classmethod\n def tearDownClass(cls): assert not S.leak";
    test(with(leak), "z_test.py").exits(1).never_says("flaky");
    let skips = "class S(unittest.TestCase):\n def test_a(self):\n  with self.subTest(n=1): self.skipTest('no GPU')";
    test(with(skips), "z_test.py").exits(1).says("no test ran");
    test(with("def test_a(): assert 0"), "z_test.py -- --setup-only").exits(1).says("no test ran");
    test(with("def test_a(): pytest.exit('enough', 5)\ndef test_b(): assert 0"), "a z_test.py")
        .exits(1)
        .says("CRASHED");

    // A failure outlives its test's name, and a file that -x cut short is forgotten once it passes.
    test(with("def test_a(): assert 0"), "a z_test.py").exits(1);
    test(
        with("def test_renamed(): assert 0\ndef test_b(): pass"),
        "a z_test.py --last-failed -- -x",
    )
    .exits(1)
    .says("test_renamed");
    test(with("def test_b(): pass"), "a z_test.py --last-failed -- -x").succeeds();
    test(&sandbox, "a z_test.py --last-failed -- -x").succeeds().says("none of these tests failed");
}

#[test]
fn tests_are_chosen_by_path_name_keyword_shard_and_last_failure() {
    let sandbox = with_tests("cpu", "");
    for (arguments, expected) in [
        ("b/x_test.py::Zoo::test_dog repo/fbgemm_gpu/test/a/", "dog ant bee"),
        ("a/x_test.py::Zoo::test_bee test/a", "ant bee"),
        ("-k 'bee or cat'", "bee cat"),
        ("--shard 1/2", "ant bee elk fox"),
        ("-- b/y_test.py --deselect b/y_test.py::Zoo::test_elk --rootdir=.", "fox"),
    ] {
        test(&sandbox, arguments).succeeds();
        assert_eq!(ran(&sandbox), expected, "{arguments}");
    }
    test(&sandbox, "-k bee").succeeds().never_says("y_test.py");
    test(&sandbox, "-k yak").exits(1).says("no test ran");
    test(&sandbox, "a/x_test.py::Zoo::test_yak").exits(1).says("not found");
    test(&sandbox, "a -- --no-such-option").exits(1).says("unrecognized arguments");
    test(&sandbox, "c").refuses("no test file c");
    test(&sandbox, "--shard 4/4").refuses("is empty");

    // The two x_test.py cannot be imported by one process.
    let listed = test(&sandbox, "--list -k 'not elk'").succeeds().stdout;
    let names = [
        "a/x_test.py::Zoo::test_ant",
        "a/x_test.py::Zoo::test_bee",
        "b/x_test.py::Zoo::test_cat",
        "b/x_test.py::Zoo::test_dog",
        "b/y_test.py::Zoo::test_fox",
    ];
    assert_eq!(
        (listed, ran(&sandbox)),
        (names.map(|name| format!("test/{name}\n")).concat(), String::new())
    );

    sandbox.sh("touch break-bee break-fox");
    test(&sandbox, "").exits(1);
    sandbox.sh("rm break-*");
    test(&sandbox, "-k 'ant or fox'").succeeds();
    test(&sandbox, "--last-failed").succeeds();
    assert_eq!(ran(&sandbox), "bee");
    test(&sandbox, "a --lf").succeeds().says("so all of them run");

    sandbox.write(&format!("{TESTS}/b/z_test.py"), "import missing");
    test(&sandbox, "b --list").exits(1).says("cannot list the tests of test/b/z_test.py");
    test(&sandbox, "b -k cat").exits(1).says("z_test.py");
}

#[test]
fn a_gpu_build_needs_a_gpu_and_a_pass_without_one_says_so() {
    let sandbox = with_tests("rocm", "hip = '7.1.25424'");
    test(&sandbox, "a --require-gpu").succeeds().says("Stand-in GPU");
    let sandbox = sandbox.with("CUDA_VISIBLE_DEVICES", "");
    for asker in ["ENFORCE_ROCM_DEVICE=1", "ENFORCE_CUDA_DEVICE=1"] {
        let line = format!(">ran; {asker} $XTASK test fbgemm --source repo");
        sandbox.bash(&line).exits(2).says("asks for a GPU, and there is none");
        assert_eq!(ran(&sandbox), "");
    }
    sandbox
        .bash("$XTASK install fbgemm wheel wheels/fbgemm*.whl --source repo --test")
        .exits(2)
        .says("CUDA_VISIBLE_DEVICES is \"\"")
        .never_says("fetch FBGEMM");
    let sandbox = sandbox.with("ENFORCE_CUDA_DEVICE", "0");
    test(&sandbox, "a").exits(2).says("build need a GPU").never_says("test requirements");
    sandbox.xtask("install fbgemm pip release --allow-missing-gpus").refuses("--test");
    test(&sandbox, "a --junit junit.xml --allow-missing-gpus")
        .succeeds()
        .says("2 passed, 0 skipped, with no GPU");
    assert_eq!(junit(&sandbox)["GPU"], "none");
    test(&with_tests("cpu", ""), "--require-gpu").exits(2).says("build uses none");
}

#[test]
fn install_takes_the_options_of_test() {
    let sandbox = with_tests("cpu", "");
    let install =
        |more: &str| sandbox.bash(&format!("$XTASK install fbgemm wheel --source repo {more}"));
    install("--test wheels/fbgemm*.whl b -k 'not cat' --junit junit.xml --test-jobs 1 -- -x")
        .succeeds();
    assert_eq!(
        (ran(&sandbox), &junit(&sandbox)["test_fox"]),
        ("dog elk fox".to_owned(), &json!([]))
    );
    install("--test typo_test.py").refuses("typo_test.py").never_says("build wheel");
    install("wheels/fbgemm*.whl -k cat").refuses("--test");
    install("wheels/fbgemm*.whl --channel test").refuses("--channel cannot be used");
    install("--jobs 2 --dry-run -- wheels/fbgemm*.whl").succeeds().prints("any.whl --no-deps");
}
