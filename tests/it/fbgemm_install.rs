use std::path::Path;

use serde_json::Value;

use crate::support::{FBGEMM, Mirror, Run, Sandbox};

const SITE: &str = "venv/lib/python3.12/site-packages";

fn installed(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!("cd {SITE} && ls -Ad fbgemm*-info .xtask* 2>/dev/null || true"))
}

#[test]
fn the_real_wheel_that_fits_the_real_torch_runs_and_a_real_mismatch_is_refused() {
    let sandbox = Sandbox::fbgemm();
    let old =
        sandbox.wheel(".", "fbgemm_gpu_genai_nightly", "2025.1.1", &[("fbgemm_gpu/stale.py", "")]);
    sandbox.sh(&format!("uv pip install -q {old}"));
    // The checkout's own fbgemm_gpu/ is in the current directory, and must not be what is verified.
    let run = sandbox
        .bash("cd repo/fbgemm_gpu && PYTHONPATH=. $XTASK install fbgemm pip release")
        .succeeds();
    run.says("asynchronous_complete_cumsum on the CPU").says(&format!("{FBGEMM} (default/cpu)"));
    let working = format!("fbgemm_gpu_cpu-{FBGEMM}.dist-info");
    assert_eq!(installed(&sandbox), working);
    assert!(
        !sandbox.has(&format!("{SITE}/fbgemm_gpu/stale.py"))
            && !sandbox.has(&format!("{SITE}/torch"))
    );

    sandbox
        .xtask("install fbgemm pip 1.9.0")
        .refuses("FBGEMM 1.9.0 needs torch 2.14, and torch 2.13");
    sandbox.sh("venv/bin/python -m pip download -q --no-deps fbgemm-gpu-cpu==1.9.0");
    sandbox
        .bash("$XTASK install fbgemm wheel fbgemm_gpu_cpu-1.9.0*.whl")
        .refuses("needs torch 2.14")
        .says("install fbgemm pip release");
    let forced = sandbox.xtask("install fbgemm pip 1.5.0 --allow-mismatch").exits(1);
    forced.says("undefined symbol").says("built for another torch").says("bringing back");
    assert_eq!(installed(&sandbox), working);
    sandbox.xtask("test fbgemm --source repo").succeeds().says("2 passed");
}

#[test]
fn a_source_build_gets_its_options_and_installs_exactly_the_new_wheel() {
    let (sandbox, _slurm) = Sandbox::fbgemm().with_slurm("");
    sandbox
        .write("repo/fbgemm_gpu/dist/fbgemm_gpu-9999-py3-none-any.whl", "old")
        .write("repo/fbgemm_gpu/fbgemm_gpu/docs/target.a.json.py", "{}");

    sandbox.append(
        "repo/fbgemm_gpu/CMakeLists.txt",
        "add_custom_target(jobs ALL sh ${CMAKE_SOURCE_DIR}/jobs.sh)\n",
    );
    sandbox.write(
        "repo/fbgemm_gpu/jobs.sh",
        "for pid in $PPID $(cut -d' ' -f4 /proc/$PPID/stat); \
        do tr '\\0' ' ' < /proc/$pid/cmdline; done; echo",
    );
    let got_jobs = |run: &Run| {
        run.stderr.lines().any(|line| {
            line.contains("ninja")
                && line.replace("-j ", "-j").contains("-j5")
                && !line.starts_with('$')
        })
    };
    let built = sandbox.xtask("build fbgemm --source repo --slurm").succeeds();
    let built = built.says("other machines").never_says("compiled here").stdout;
    assert!(
        built.contains("/dist/fbgemm_gpu_nightly_cpu-") && Path::new(built.trim()).is_file(),
        "{built}"
    );
    assert_eq!(installed(&sandbox), "");
    let first = sandbox
        .bash("cd repo && $XTASK install fbgemm wheel -j 5 --test")
        .succeeds()
        .says("sha256")
        .says("2 passed");
    assert!(got_jobs(&first) && first.stderr.contains("100% hits"), "{}", first.stderr);

    // The first build had the newest scikit-build, which is another program than this one.
    sandbox.write("repo/fbgemm_gpu/requirements.txt", "scikit-build<1");
    let wrong = sandbox
        .xtask("install fbgemm wheel --source repo -j 5 --cmake-options -DFIRST_OFFSET=7")
        .exits(1);
    let wrong = wrong.says("gave [7, 1, 3, 6]");
    assert!(got_jobs(&wrong), "{}", wrong.stderr);
    sandbox.xtask("test fbgemm --source repo").succeeds();

    sandbox.replace("repo/fbgemm_gpu/ops.cpp", "jagged_2d_to_dense", "renamed");
    sandbox
        .xtask("install fbgemm wheel --source repo")
        .exits(1)
        .says("exports fbgemm_gpu::jagged_2d_to_dense");
}

#[test]
fn wheels_that_cannot_work_are_refused_before_anything_changes() {
    let sandbox = Sandbox::fbgemm();
    let wheel =
        |name, version, variant| sandbox.fbgemm_wheel("wheels", name, version, variant, "# intact");
    let good = wheel("fbgemm_gpu_cpu", FBGEMM, "cpu");
    sandbox.sh(&format!(
        "cp {good} fbgemm_gpu-1.8.0-cp310-cp310-linux_x86_64.whl; \
        head -c 300 {good} > cut-1-py3-none-any.whl"
    ));
    let other = sandbox.wheel("wheels", "other", "1", &[("other.py", "")]);
    for (arguments, cause) in [
        (
            format!("wheel {}", wheel("fbgemm_gpu", "1.8.0+cu129", "cuda")),
            "is a cuda build, and torch 2.13",
        ),
        (format!("wheel {good} --target rocm"), "default/rocm was asked for"),
        (format!("wheel {other}"), "is not FBGEMM"),
        ("wheel fbgemm_gpu-1.8.0-cp310-cp310-linux_x86_64.whl".into(), "Python 3.12"),
        ("wheel cut-1-py3-none-any.whl".into(), "is damaged"),
        ("wheel --source repo --target genai".into(), "needs a torch for cuda"),
        ("wheel --source repo --target genai/cpu".into(), "no GenAI build for the CPU"),
        ("wheel --source repo --target hstu/rocm".into(), "HSTU only for CUDA"),
        ("wheel --source repo --target gneai/rocm".into(), "did you mean genai?"),
        ("wheel --source wheels".into(), "not in an FBGEMM checkout"),
        ("pip release --variant rocm/7.0".into(), "built for the CPU only"),
        ("pip relaese".into(), "did you mean release?"),
    ] {
        sandbox.xtask(&format!("install fbgemm {arguments}")).refuses(cause);
    }
    sandbox
        .bash("VIRTUAL_ENV= $XTASK install fbgemm pip release")
        .refuses("no environment is active");
    assert_eq!(installed(&sandbox), "");
}

#[test]
fn a_killed_install_is_undone_by_the_next_command_and_a_missing_library_is_explained() {
    let sandbox = Sandbox::fbgemm();
    sandbox.xtask("install fbgemm pip release").succeeds();
    let stalls = sandbox.fbgemm_wheel(
        ".",
        "fbgemm_gpu_nightly",
        "2026.1.1",
        "cpu",
        "import time; open('importing', 'w'); time.sleep(600)",
    );
    for (signal, says) in
        [(libc::SIGKILL, "an earlier install was cut short"), (libc::SIGINT, "2 passed")]
    {
        let install = sandbox.start(&format!("install fbgemm wheel {stalls}"));
        sandbox.wait_for("importing", &install);
        install.signal_group(signal);
        install.wait().says("the import decides");
        sandbox
            .bash("rm importing; $XTASK test fbgemm --source repo")
            .succeeds()
            .says(says)
            .says(FBGEMM);
    }
    let lacks = sandbox.fbgemm_wheel(
        ".",
        "fbgemm_gpu_cpu",
        "1.8.1",
        "cpu",
        "import ctypes; ctypes.CDLL('libnvidia-none.so.1')",
    );
    sandbox
        .xtask(&format!("install fbgemm wheel {lacks}"))
        .exits(1)
        .says("libnvidia-none.so.1 comes with NVIDIA's driver");
}

#[test]
fn pips_own_settings_reach_uv_and_only_passing_trouble_is_retried() {
    for absent in ["nothing", "uv"] {
        let sandbox = Sandbox::fbgemm()
            .without(&[absent])
            .with("UV_HTTP_RETRIES", "0")
            .with("PIP_RETRIES", "0");
        let mirror = Mirror::serve(sandbox.path("simple"));
        sandbox
            .write("pip.conf", format!("[global]\r\nindex_url = http://{}/\r\n", mirror.address));
        let install = || {
            sandbox.bash(
                "unset PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX; \
                PIP_CONFIG_FILE=$PWD/pip.conf $XTASK install fbgemm pip release",
            )
        };
        assert_ne!(install().says("may have no such wheel").never_says("trying again").code, 0);
        assert!(mirror.requests.lock().unwrap()[0].starts_with("GET /fbgemm-gpu-cpu/"));
        sandbox.write("simple/down", "");
        assert_ne!(install().says("try 3 of 4").code, 0);
    }
}

#[test]
fn gpu_builds_are_told_what_upstream_tells_them() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo").with_amd_layout();
    sandbox.script("../bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.86'");
    let plan = |platform: &str, arguments: &str| {
        let torch = sandbox.torch_wheel(".", "2.13.0", platform);
        sandbox.sh(&format!(
            "rm -rf venv; uv venv -q venv; uv pip install -q --no-cache --python venv {torch}"
        ));
        sandbox
            .xtask(&format!("install fbgemm wheel --env venv --source repo --dry-run {arguments}"))
            .succeeds()
    };
    let rocm =
        plan("hip = '5.2.21153'", "--gpu-targets 'GFX90A;gfx942' --cmake-options \"-DX='a b'\"");
    rocm.prints("--build-variant=rocm")
        .prints("-DAMDGPU_TARGETS=gfx90a;gfx942")
        .prints("PYTORCH_ROCM_ARCH='gfx90a;gfx942'")
        .prints("'-DX=a b'");
    plan("cuda = '12.9'", "--target hstu")
        .prints("--build-target=hstu")
        .prints("-DTORCH_CUDA_ARCH_LIST=9.0a;10.0a;12.0a")
        .prints("-std=c++20");
}

#[test]
fn a_strict_setup_py_understands_all_that_a_gpu_build_is_told() {
    let sandbox = Sandbox::python().with_fixture("fbgemm", "repo").with_amd_layout();
    let sandbox = sandbox.with("NVML_LIB_PATH", "/stubs/libnvidia-ml.so");
    sandbox
        .script("../bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.86'")
        .write("repo/fbgemm_gpu/setup.py", include_str!("../fixtures/fbgemm_options_setup.py"))
        .write("repo/fbgemm_gpu/requirements.txt", "setuptools>=70.1");
    let triton = sandbox.wheel(".", "triton", "1", &[("triton.py", "")]);
    let told = |platform: &str, arguments: &str| -> Value {
        let torch = sandbox.torch_wheel(".", "2.13.0", platform);
        sandbox.sh(&format!(
            "rm -rf venv; uv venv -q venv; uv pip install -q --no-cache --python venv {torch} {triton}
            touch venv/lib/libnccl.so.2"
        ));
        // The wheel is made, with the tags that were asked for, and has no library in it.
        sandbox
            .xtask(&format!("install fbgemm wheel --env venv --source repo {arguments}"))
            .exits(1)
            .says("-none-manylinux_2_28_")
            .says("no library of the build exports");
        serde_json::from_str(&sandbox.read("repo/fbgemm_gpu/told.json")).unwrap()
    };

    let rocm =
        told("hip = '5.2.21153'", "--gpu-targets 'GFX90A;gfx942' --cmake-options \"-DX='a b'\"");
    assert_eq!([&rocm["build_target"], &rocm["build_variant"]], ["default", "rocm"]);
    assert_eq!([&rocm["AMDGPU_TARGETS"], &rocm["PYTORCH_ROCM_ARCH"]], ["gfx90a;gfx942"; 2]);
    assert_eq!([&rocm["package_channel"], &rocm["X"]], ["nightly", "a b"]);
    assert!(Path::new(rocm["HIP_ROOT_DIR"].as_str().unwrap()).is_dir());

    let cuda = told("cuda = '12.9'", "--target genai --channel release --gpu-targets 8.0,9.0a");
    assert_eq!([&cuda["build_target"], &cuda["build_variant"]], ["genai", "cuda"]);
    assert_eq!([&cuda["package_channel"], &cuda["TORCH_CUDA_ARCH_LIST"]], ["release", "8.0;9.0a"]);
    assert_eq!(cuda["nvml_lib_path"], "/stubs/libnvidia-ml.so");
    assert!(Path::new(cuda["nccl_lib_path"].as_str().unwrap()).is_file());
    assert!(rocm["debug"] == 1 && cuda["debug"].is_null());
}
