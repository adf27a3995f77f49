//! What `test fbgemm` installs, and what it does where no index can be reached.

use std::net::TcpListener;

use crate::support::{Mirror, Sandbox};

const LIST: &str = "test fbgemm --source repo --list";

/// The tests import `used` and `spare`, and only a build needs `builder`. All wheels are in `wheels`.
fn machine() -> Sandbox {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "");
    sandbox.write("repo/fbgemm_gpu/requirements.txt", "builder\nused\r\nspare==1 # old\n");
    sandbox.write("repo/fbgemm_gpu/test/a_test.py", "import used\nfrom spare import x\n");
    for (name, version) in [("used", "1"), ("spare", "1"), ("spare", "2"), ("expecttest", "1")] {
        sandbox.wheel("wheels", name, version, &[(&format!("{name}.py"), "")]);
    }
    sandbox.pretending_pytest_wheel("wheels", "");
    let cache = sandbox.path("uv");
    sandbox.with("UV_CACHE_DIR", cache)
}

fn with_local_wheels(sandbox: Sandbox) -> Sandbox {
    let wheels = sandbox.path("wheels");
    sandbox.with("UV_FIND_LINKS", wheels).with("UV_OFFLINE", "1")
}

#[test]
fn only_what_the_tests_import_is_installed_and_nothing_is_downgraded() {
    let sandbox = with_local_wheels(machine());
    sandbox.sh("uv pip install -q spare==2");
    let doctor = || sandbox.sh("cd repo; $XTASK doctor");
    assert!(doctor().contains("missing: used, ") && doctor().contains("needs test packages"));
    sandbox.xtask("test fbgemm --source repo").succeeds().never_says("builder");
    assert!(sandbox.sh("uv pip freeze").contains("spare==2\n"));
    assert!(!doctor().contains("needs test packages"));

    sandbox.write("repo/fbgemm_gpu/test/uvm/uvm_test.py", "import builder");
    sandbox.xtask("test fbgemm --source repo uvm/uvm_test.py").exits(1).says("need builder");

    sandbox.wheel_needing("wheels", "greedy", "spare<2", &[]);
    sandbox.write("repo/fbgemm_gpu/requirements.txt", "greedy");
    sandbox.write("repo/fbgemm_gpu/test/a_test.py", "import greedy");
    sandbox.xtask(LIST).exits(1).says("spare");
    assert!(sandbox.sh("uv pip freeze").contains("spare==2\n"));
}

#[test]
fn an_index_that_is_down_or_silent_ends_the_run_with_all_that_is_missing() {
    let sandbox = machine();
    let down = Mirror::serve(sandbox.write("mirror/down", "").path("mirror"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, said) in [
        (down.address.clone(), "503"),
        (silent.local_addr().unwrap().to_string(), "no answer within 20 seconds"),
    ] {
        let run = sandbox.bash(&format!("UV_DEFAULT_INDEX=http://{address} $XTASK {LIST}"));
        let run = run.exits(1).says("need used, spare==1, ").says("expecttest").says(said);
        run.says("login node").never_says("builder");
    }
    let sandbox =
        sandbox.without(&["uv"]).with("PIP_INDEX_URL", format!("http://{}", down.address));
    sandbox.sh("venv/bin/python -m ensurepip");
    sandbox.xtask(LIST).exits(1).says("need used, spare==1, ").says("503").says("login node");
    sandbox.sh("PIP_FIND_LINKS=$PWD/wheels $XTASK test fbgemm --source repo");
    let asked = down.requests.lock().unwrap().len();
    sandbox
        .sh(&format!("UV_DEFAULT_INDEX=http://{} $XTASK test fbgemm --source repo", down.address));
    assert_eq!(down.requests.lock().unwrap().len(), asked);
}
