//! What is asked of an environment's Python and of conda, and what happens when they cannot tell.

use std::env::consts::ARCH;

use crate::support::{Run, Sandbox};

const SITE: &str = "venv/lib/python*/site-packages";

/// An active virtualenv with a stand-in torch and no pip. All wheels are in `wheels`.
fn machine() -> Sandbox {
    let sandbox = Sandbox::python();
    let [wheels, venv, config, cache] =
        ["wheels", "venv", "config", "uv"].map(|dir| sandbox.path(dir));
    let sandbox = sandbox
        .with("UV_FIND_LINKS", wheels)
        .with("UV_OFFLINE", "1")
        .with("UV_CACHE_DIR", cache)
        .with("XDG_CONFIG_HOME", config)
        .with("VIRTUAL_ENV", venv);
    sandbox.torch_wheel("wheels", "2.13.0", "");
    sandbox.sh("uv venv -q venv; uv pip install -q --no-index torch");
    sandbox
}

/// Makes every copy of `packaging` fail to import, the one that ensurepip brings too.
fn remove_packaging(sandbox: &Sandbox) {
    sandbox.sh(&format!("cd {SITE}; echo 'raise ImportError' | tee packaging.py > pip.py"));
}

fn install_fbgemm_needing(sandbox: &Sandbox, needs: &[&str]) -> Run {
    let wheel = sandbox.pretending_fbgemm_wheel(".", "1.8.0", "cpu");
    needs.iter().for_each(|requirement| sandbox.add_requirement(&wheel, requirement));
    sandbox.xtask(&format!("install fbgemm wheel {wheel}")).succeeds()
}

/// What uv would be told, with these as the user's files.
fn told_to_uv(sandbox: &Sandbox, pip_conf: &str, uv_toml: &str) -> Run {
    sandbox.write("venv/pip.conf", pip_conf).write("config/uv/uv.toml", uv_toml);
    dry_install(sandbox)
}

fn dry_install(sandbox: &Sandbox) -> Run {
    sandbox.bash(
        "unset ${!PIP_*} ${!UV_*}; XDG_CONFIG_DIRS=$PWD/none $XTASK install fbgemm pip release --dry-run",
    )
}

#[test]
fn requirements_are_judged_by_version_and_marker_with_or_without_packaging() {
    let needs =
        ["numpy>=2", "absent; sys_platform == 'win32'", "absent; extra=='docs'", "torch>=9"];
    for has_packaging in [true, false] {
        let sandbox = machine();
        for version in ["1.26", "2.1"] {
            sandbox.wheel("wheels", "numpy", version, &[("numpy.py", "")]);
        }
        sandbox.sh("uv pip install -q --no-index numpy==1.26");
        if !has_packaging {
            remove_packaging(&sandbox);
        }
        let first = install_fbgemm_needing(&sandbox, &needs);
        assert_eq!(first.output().contains("absent"), !has_packaging);
        assert_eq!(sandbox.sh(&format!("cd {SITE}; ls -d numpy-*")), "numpy-2.1.dist-info");

        let second = install_fbgemm_needing(&sandbox, &needs);
        assert_eq!(second.output().contains("numpy>=2"), !has_packaging);
    }
}

#[test]
fn tags_must_fit_python_machine_and_glibc() {
    let sandbox = machine();
    let wheel = sandbox.pretending_fbgemm_wheel(".", "1.8.0", "cpu");
    let own = sandbox.sh("venv/bin/python -c 'import sys; print(f\"cp3{sys.version_info[1]}\")'");
    let install = |tags: &str, flags: &str| {
        let renamed = format!("fbgemm_gpu-1.8.0-{tags}.whl");
        sandbox.bash(&format!(
            "cp {wheel} tagged; mv tagged {renamed}; $XTASK install fbgemm wheel {renamed} {flags}"
        ))
    };
    for tags in [
        format!("{own}-{own}-manylinux_2_28_{ARCH}"),
        "py3-none-any".to_owned(),
        format!("cp39-abi3-linux_{ARCH}"),
        format!("{own}-{own}-manylinux_2_99_{ARCH}.manylinux2014_{ARCH}"),
    ] {
        install(&tags, "--dry-run").succeeds();
    }
    for (tags, cause) in [
        (format!("cp37-cp37-linux_{ARCH}"), "the environment has Python"),
        (format!("{own}-{own}t-linux_{ARCH}"), "the environment has Python"),
        (format!("py3-abi3-linux_{ARCH}"), "the environment has Python"),
        (format!("{own}-{own}-manylinux_2_99_{ARCH}"), "with glibc"),
        (format!("{own}-{own}-linux_s390x"), "with glibc"),
        (format!("{own}-{own}-any"), "it is for any"),
        ("x".to_owned(), "not of the form"),
    ] {
        install(&tags, "--dry-run").refuses(cause);
    }

    remove_packaging(&sandbox);
    let left_to_uv = install(&format!("cp37-cp37m-linux_{ARCH}"), "--allow-mismatch");
    assert_ne!(left_to_uv.says("uv exited with status").code, 0);
}

#[test]
fn a_version_is_the_same_however_it_is_spelled() {
    let sandbox = machine();
    let wheel = sandbox.pretending_fbgemm_wheel(".", "2026.1.5", "cpu");
    sandbox.sh(&format!("uv pip install -q --no-index {wheel}"));
    let sandbox = sandbox.with_fixture("fbgemm", "repo");
    let test_with = |version: &str| {
        sandbox.sh(&format!(
            "cd {SITE}; printf '\\n__version__ = \"{version}\"' >> fbgemm_gpu/__init__.py"
        ));
        sandbox.xtask("test fbgemm --source repo --dry-run")
    };
    test_with("2026.01.05").succeeds();
    test_with("2026.01.06").exits(1).says("Python imports 2026.01.06");
}

#[test]
fn only_a_private_default_index_in_uvs_own_file_outranks_pips() {
    const DEFAULT: &str = "UV_DEFAULT_INDEX=file:///private";
    const EXTRA: &str = "UV_EXTRA_INDEX_URL=file:///extra";
    const STRATEGY: &str = "UV_INDEX_STRATEGY=";
    let sandbox = machine();
    let pip_conf = "[global]\nindex-url = file:///private\nextra-index-url = file:///extra\n";
    for (uv_toml, expected) in [
        ("# No index here.", &[DEFAULT, EXTRA, STRATEGY][..]),
        ("index-strategy = 'first-index'", &[DEFAULT, EXTRA]),
        ("[[index]]\nname = 'a'\nurl = 'file:///a'\nexplicit = true", &[DEFAULT, EXTRA, STRATEGY]),
        ("[[index]]\nurl = 'file:///a'", &[DEFAULT, EXTRA, STRATEGY]),
        ("index-url = 'https://pypi.org/simple'", &[DEFAULT, EXTRA, STRATEGY]),
        ("[[index]]\nurl = 'file:///a'\ndefault = true", &[EXTRA, STRATEGY]),
        ("[pip]\nindex-url = 'file:///a'", &[EXTRA, STRATEGY]),
    ] {
        let told = told_to_uv(&sandbox, pip_conf, uv_toml).succeeds().output();
        let found: Vec<_> =
            [DEFAULT, EXTRA, STRATEGY].into_iter().filter(|word| told.contains(word)).collect();
        assert_eq!(found, expected, "{uv_toml}");
    }
    told_to_uv(&sandbox, pip_conf, "[[index]]\nurl = 'https://pypi.org/simple'")
        .prints("UV_INDEX=file:///private");
    told_to_uv(&sandbox, pip_conf, "index-url = ").exits(1).says("uv.toml are not valid");
}

#[test]
fn pips_files_are_read_as_pip_reads_them() {
    let sandbox = machine();
    let noisy = "\u{feff}[global]\r\n# a = b\rIndex_URL: file:///a?c=%d\n\n  ; c\nfind-links =\n  file:///x\n\n\
                 \tfile:///y\n[list]\ntimeout = 1\n";
    told_to_uv(&sandbox, noisy, "# empty")
        .prints("file:///a?c=%d")
        .prints("file:///x,file:///y")
        .never_says("UV_HTTP_TIMEOUT=1 ");
    let inherited = "[DEFAULT]\nindex-url = file:///shared\n[install] ; for all\ntimeout = 6.5\n";
    told_to_uv(&sandbox, inherited, "# empty")
        .prints("INDEX=file:///shared")
        .prints("UV_HTTP_TIMEOUT=7");
    told_to_uv(&sandbox, "index-url = file:///a", "# empty")
        .exits(1)
        .says("pip's settings are not valid");
}

#[test]
fn a_file_that_cannot_be_read_is_not_an_empty_one() {
    let sandbox = machine().with_fixture("fbgemm", "repo");
    for file in ["venv/pip.conf", "config/uv/uv.toml", "venv/conda-meta/state"] {
        sandbox.sh(&format!("mkdir -p {file}"));
        let run = sandbox.bash(
            "unset PIP_CONFIG_FILE; VIRTUAL_ENV= $XTASK install fbgemm pip release --env \
            venv --dry-run",
        );
        assert_ne!(run.says("cannot read").says(file).code, 0);
        sandbox.sh(&format!("rmdir {file}"));
    }
    sandbox.write("venv/conda-meta/state", r#"{"env_vars": {"ROCM_PA"#);
    sandbox
        .bash("VIRTUAL_ENV= $XTASK install fbgemm pip release --env venv")
        .refuses("state is damaged");

    sandbox.sh("cd repo/fbgemm_gpu; rm requirements.txt; mkdir requirements.txt");
    sandbox.xtask("test fbgemm --source repo").says("cannot read").says("requirements.txt");
}

#[test]
fn a_conda_that_fails_does_not_mean_that_there_is_no_environment() {
    let sandbox = Sandbox::python();
    sandbox.script("../bin/conda", "exit 3").write("../envs/build/conda-meta/history", "");
    let sandbox = sandbox.with("CONDA_EXE", "");
    sandbox.xtask("env remove build").refuses("cannot say where its environments are");
    assert!(sandbox.has("../envs/build"));
    sandbox
        .xtask("env list")
        .succeeds()
        .says("the list may lack some")
        .never_says("no environment yet");
}

#[test]
fn doctor_tells_an_unreadable_fbgemm_from_a_missing_one() {
    let sandbox = machine();
    install_fbgemm_needing(&sandbox, &[]);
    sandbox.sh(&format!("cd {SITE}; echo broken > fbgemm_gpu/docs/target.default.json.py"));
    sandbox.xtask("doctor").prints("JSONDecodeError");
}

#[test]
fn a_matrix_does_not_take_unreadable_tests_for_unchanged_ones() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    std::fs::create_dir(sandbox.path("index")).unwrap();
    let index = sandbox.path("index");
    let matrix = format!(
        "matrix fbgemm cpu release/2.13.0 release/1.8.0 --source repo --python 3.12 --index file://{} --dry-run",
        index.display()
    );
    sandbox.write("repo/.git", "no repository");
    sandbox.xtask(&matrix).says("every file there counts as test data");
    sandbox.sh("ln -s data.json repo/fbgemm_gpu/test/data.json");
    sandbox.xtask(&matrix).says("cannot read").says("data.json");
}
