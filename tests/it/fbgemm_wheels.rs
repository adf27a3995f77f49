//! Today's wheels, toolkits and installers, and what the loader says of them.

use serde_json::json;

use crate::support::{Mirror, Run, Sandbox};

fn install_torch(sandbox: &Sandbox, version: &str, platform: &str) {
    let torch = sandbox.torch_wheel("torches", version, platform);
    sandbox.sh(&format!("uv pip install -q --no-cache --reinstall {torch}"));
}

#[test]
fn the_index_follows_torchs_label_and_fbgemms_label_follows_hip() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "");
    let index = Mirror::serve(sandbox.path("mirror")).address;
    for (torch, hip, dir, fbgemm) in [
        ("2.10.0+rocm7.1", "7.1.25424", "rocm7.1", "1.5.0+rocm7.1.25424"),
        ("2.14.0+rocm10.0.0", "7.15.26301", "rocm10.0", "1.9.0+rocm7.15.26301"),
        ("2.6.0+rocm6.2.4", "6.2.41134", "rocm6.2.4", "1.1.0+rocm6.2.4"),
        ("2.8.0+rocm7.0.2.git245bf6ed", "7.0.51831", "rocm7.0", "1.3.0+rocm7.0"),
    ] {
        install_torch(&sandbox, torch, &format!("hip = '{hip}'"));
        sandbox.pretending_fbgemm_wheel(&format!("mirror/{dir}/fbgemm-gpu"), fbgemm, "rocm");
        let line = format!("install fbgemm pip {} --index http://{index}", &fbgemm[..5]);
        sandbox.xtask(&line).succeeds().says(&format!("{fbgemm} (default/rocm)"));
    }
}

#[test]
fn genai_1_2_names_its_target_as_its_variant() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "").with("CUDA_VISIBLE_DEVICES", "");
    install_torch(&sandbox, "2.7.0", "cuda = '12.6'");
    let code = [("fbgemm_gpu/__init__.py", "__variant__, __version__ = 'genai', '1.2.0'")];
    let wheel = sandbox.wheel(".", "fbgemm_gpu_genai", "1.2.0", &code);
    sandbox.xtask(&format!("install fbgemm wheel {wheel}")).succeeds().says("1.2.0 (genai/cuda)");
}

#[test]
fn an_import_that_goes_on_after_the_loader_failed_shows_the_loaders_words() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "");
    let failure_of = |declaration: &str, call: &str, libraries: &str| -> Run {
        sandbox.write("a.cpp", format!("{declaration}\nvoid use() {{ {call}; }}"));
        sandbox.sh(&format!(
            "mkdir -p lib/fbgemm_gpu; c++ -shared -fPIC -o libgone.so -x c++ /dev/null
            c++ -shared -fPIC -Wl,-z,now,--no-as-needed a.cpp -o lib/fbgemm_gpu/a.so -L. {libraries}"
        ));
        let library = sandbox.path("lib/fbgemm_gpu/a.so");
        let code = format!(
            "import ctypes\n__version__ = '1.8.0'\ntry: ctypes.CDLL('{}')\nexcept Exception as error: print(error)",
            library.display()
        );
        let wheel = sandbox.fbgemm_wheel(".", "fbgemm_gpu", "1.8.0", "cpu", &code);
        sandbox.xtask(&format!("install fbgemm wheel {wheel}")).exits(1)
    };
    failure_of("", "", "-lgone").says("libgone.so: cannot open shared object file");
    failure_of("namespace tbb { void spawn(int); }", "tbb::spawn(1)", "")
        .says("tbb::spawn(int) belongs to TBB");
    failure_of("namespace std { void newer(); }", "std::newer()", "")
        .says("std::newer() belongs to libstdc++");
    failure_of("namespace c10 { void check(); }", "c10::check()", "")
        .says("c10::check() belongs to torch")
        .never_says("install FBGEMM 1.8");
}

#[test]
fn a_toolkit_must_fit_torch_and_the_users_gpu_list_counts() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "").with_amd_layout();
    sandbox.script("../bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.86'");
    let build = |before: &str, more: &str| {
        sandbox.bash(&format!("{before} $XTASK build fbgemm --source repo --dry-run {more}"))
    };
    install_torch(&sandbox, "2.13.0+cu130", "cuda = '13.0'");
    build("", "").refuses("nvcc is from CUDA 12.9, and torch 2.13.0+cu130 was built with 13.0");
    install_torch(&sandbox, "2.13.0+rocm99.0", "hip = '99.0.1'");
    build("", "").refuses("was built with 99.0");

    let anyway = "--allow-mismatch";
    build("PYTORCH_ROCM_ARCH='GFX942, gfx1100'", anyway)
        .succeeds()
        .prints("PYTORCH_ROCM_ARCH='gfx942;gfx1100'");
    build("PYTORCH_ROCM_ARCH=gfx942", &format!("{anyway} --gpu-targets gfx90a"))
        .succeeds()
        .prints("PYTORCH_ROCM_ARCH=gfx90a ");
    build("PYTORCH_ROCM_ARCH=sm_90", anyway).refuses("PYTORCH_ROCM_ARCH: ");
    sandbox.write("repo/fbgemm_gpu/setup.py", "parser.add_argument('--package_variant')");
    build("", anyway).refuses("before FBGEMM 1.3");
}

#[test]
fn the_named_index_wins_and_a_private_one_is_never_dropped() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "");
    let server = Mirror::serve(sandbox.path("mirror")).address;
    let config = sandbox.path("config");
    let sandbox = sandbox.with("XDG_CONFIG_HOME", config).with("UV_NO_CACHE", "1");
    sandbox.pretending_fbgemm_wheel("mirror/named/cpu/fbgemm-gpu", "1.8.0+cpu", "cpu");
    sandbox.pretending_fbgemm_wheel("mirror/other/fbgemm-gpu", "1.8.1+cpu", "cpu");
    let wheel = sandbox.pretending_fbgemm_wheel(".", "1.8.0", "cpu");
    sandbox.add_requirement(&wheel, "secret");
    sandbox.wheel("mirror/private/secret", "secret", "1", &[("secret.py", "")]);
    let install = |more: &str| {
        sandbox
            .bash(&format!(
                "unset ${{!PIP_*}} UV_INDEX_URL UV_DEFAULT_INDEX; $XTASK install fbgemm {more}"
            ))
            .succeeds()
    };
    let url = |name: &str| format!("http://{server}/{name}");
    let other = url("other");
    sandbox.write(
        "venv/pip.conf",
        format!("[global]\nindex-url = {}\nextra-index-url = {}", url("none"), url("private")),
    );
    for uv_toml in [
        format!("link-mode = 'copy'\n[[index]]\nurl = '{other}'"),
        format!("link-mode = 'copy'\n[[index]]\nurl = '{other}'\ndefault = true"),
        format!("[pip]\nlink-mode = 'copy'\nindex-url = '{other}'\nextra-index-url = ['{other}']"),
    ] {
        sandbox.write("config/uv/uv.toml", uv_toml);
        install(&format!("pip release --index {}", url("named")))
            .says("1.8.0+cpu (default/cpu)")
            .says("UV_LINK_MODE=copy");
        install(&format!("wheel {wheel}"));
        sandbox.sh("venv/bin/python -c 'import secret'; uv pip uninstall -q secret");
    }

    sandbox.write("venv/pip.conf", format!("[global]\nextra-index-url = {other}"));
    sandbox.sh("venv/bin/python -m ensurepip");
    let line = format!("install fbgemm pip release --index {}", url("named"));
    sandbox.without(&["uv"]).xtask(&line).succeeds().says("1.8.0+cpu (default/cpu)");
}

#[test]
fn the_users_library_path_is_extended() {
    let sandbox = Sandbox::pretending_fbgemm("cpu", "").with("LD_LIBRARY_PATH", "/users");
    let check =
        "import os\ndef test_it(): assert os.environ['LD_LIBRARY_PATH'] == '/stored:/users'";
    sandbox
        .write("repo/fbgemm_gpu/test/a_test.py", check)
        .write("venv/conda-meta/state", r#"{"env_vars": {"LD_LIBRARY_PATH": "/stored"}}"#);
    sandbox.bash("VIRTUAL_ENV= $XTASK test fbgemm --env venv --source repo").succeeds();
}

#[test]
fn rocm_is_found_beside_another_core_and_no_installer_is_invented() {
    let sandbox = Sandbox::python();
    sandbox
        .write("rocm/core-7.14/.info/version", "7.14.0")
        .write("rocm/core-10.0/.info/version", "10.0.0");
    let create = |more: &str| {
        sandbox.bash(&format!("ROCM_PATH=$PWD/rocm $XTASK env create ./env --dry-run {more}"))
    };
    create("--variant rocm/7.14").succeeds();
    create("--variant rocm/7.13").refuses("ROCm 7.13 is not installed");
    create("--variant rocm/7.13 --install-rocm").refuses("and none for 7.13");
}

#[test]
fn condas_cuda_torch_solves_where_there_is_no_driver() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
    // A channel in which, as in conda-forge, torch needs the driver's virtual package.
    let packages: serde_json::Map<_, _> = [
        ("python", "3.12.1", vec![]),
        ("pip", "25.0", vec![]),
        ("cuda-version", "12.9", vec![]),
        ("pytorch", "2.13.0", vec!["__cuda"]),
        ("pytorch-gpu", "2.13.0", vec!["pytorch"]),
    ]
    .into_iter()
    .map(|(name, version, depends)| {
        let record = json!({"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends});
        (format!("{name}-{version}-0.tar.bz2"), record)
    })
    .collect();
    sandbox.write(
        "channels/conda-forge/noarch/repodata.json",
        json!({"packages": packages}).to_string(),
    );
    let channels = format!("file://{}", sandbox.path("channels").display());
    let sandbox =
        sandbox.with("CONDA_CHANNEL_ALIAS", &channels).with("MAMBA_CHANNEL_ALIAS", &channels);
    // micromamba would keep this channel's index in the place of the real conda-forge's.
    let packages = sandbox.path("packages");
    let sandbox = sandbox.with("CONDA_PKGS_DIRS", packages);
    sandbox.pretending_fbgemm_wheel("dist", "2026.1.1", "cuda");
    let cell = "--python 3.12 --variant-versions 12.9 --installer conda --source repo --dry-run";
    sandbox
        .xtask(&format!("matrix fbgemm cuda release dist {cell} --allow-missing-gpus"))
        .succeeds()
        .prints("matrix cell");
}
