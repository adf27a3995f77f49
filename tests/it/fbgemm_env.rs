use crate::support::snapshot::{matches_snapshot, transcript, with_fixed_tools};
use crate::support::{Mirror, Sandbox, tool};

const BARE: &str = "--compiler none --python 3.12";

#[test]
fn a_build_environment_is_one_that_conda_activates_by_name() {
    let sandbox = Sandbox::python().with_amd_layout().with("CONDA", tool("conda"));
    let create = "env create build --python 3.12 --compiler GCC --variant rocm/5.2";
    let run = sandbox.xtask(&format!("{create} --reporter json")).succeeds();
    assert_eq!(run.events("command").len(), 1, "one solve");
    sandbox.write("main.cpp", "#include <iostream>\nint main() { std::cout << __GNUC__; }");
    let inside = sandbox.sh(r#"eval "$("$CONDA" shell.bash hook)"; conda activate build
        c++ main.cpp && ./a.out; echo " $BUILD_ROCM_VERSION""#);
    assert_eq!(inside, "11 5.2");

    sandbox.xtask(create).succeeds().says("already as requested").never_says("==> create");
    sandbox.xtask("env list").succeeds().prints("Python 3.12, compiler gcc, rocm/5.2, no torch");
    sandbox.xtask("env create build --python 3.11").refuses("--force");
    sandbox.bash("CONDA_PREFIX=$PWD/../envs/build $XTASK env remove build").refuses("active");
    sandbox.xtask("env remove build").succeeds();
    assert_eq!(sandbox.sh("ls -A ../envs | grep build || true"), "");
}

#[test]
fn conda_and_pip_will_do_when_there_is_nothing_faster() {
    tool("conda");
    let sandbox = Sandbox::python().without(&["micromamba", "mamba", "uv"]).with("MAMBA_EXE", "");
    sandbox.torch_wheel("mirror/test/cu129/torch", "2.8.0+cu129", "cuda = '12.9'");
    let index = format!("http://{}", Mirror::serve(sandbox.path("mirror")).address);
    let run = sandbox.xtask(&format!(
        "env create ./env {BARE} --variant genai/12.9.1 --torch test/2.8.0 --index {index}"
    ));
    run.succeeds()
        .says("conda install")
        .says("-m pip install")
        .says("2.8.0+cu129, for CUDA 12.9")
        .never_says("cuda-compiler");
    assert!(sandbox.read("env/conda-meta/state").contains(r#""BUILD_CUDA_VERSION":"12.9.1""#));
}

#[test]
fn an_unfinished_environment_is_made_again_and_credentials_are_never_written() {
    let sandbox = Sandbox::python().with("UV_HTTP_RETRIES", "0");
    sandbox.torch_wheel("mirror/cpu/torch", "2.13.0+cpu", "");
    let mirror = Mirror::serve(sandbox.path("mirror"));
    let create = format!(
        "env create ./env {BARE} --torch release --index http://me:s3cret@{}",
        mirror.address
    );
    let run =
        sandbox.write("mirror/down", "").xtask(&create).says("try 3 of 4").never_says("s3cret");
    assert_ne!(run.code, 0);
    sandbox.xtask("env list").succeeds().prints("unfinished");
    sandbox.xtask("install fbgemm pip release --env ./env").refuses("did not finish");

    sandbox.sh("rm mirror/down");
    sandbox.xtask(&create).succeeds().says("2.13.0+cpu").never_says("s3cret");
    assert!(
        mirror.requests.lock().unwrap().iter().any(|head| head.contains("bWU6czNjcmV0")),
        "the password reached the server"
    );
    let written = "../state ../cache env/xtask-env.json env/lib/python3.12/site-packages/torch*";
    assert_eq!(sandbox.sh(&format!("grep -rl s3cret {written} || true")), "");
    sandbox
        .xtask("env create x --index htp://me:x@h --torch https://me:s3cret@host")
        .exits(2)
        .never_says("s3cret");
}

#[test]
fn nothing_is_erased_or_guessed() {
    let sandbox = Sandbox::python().with_amd_layout();
    sandbox
        .write("thesis/chapter", "")
        .write("theirs/conda-meta/history", "")
        .write("base/conda-meta/history", "")
        .write("base/condabin/conda", "");
    for (arguments, cause) in [
        ("create ./thesis --force", "is no environment"),
        ("remove ./thesis", "is no environment"),
        ("create ./theirs", "--force"),
        ("create \"./it's\"", "without that character"),
        ("remove ./base", "conda installation"),
        ("create ./new --variant cdua/12.9.1", "did you mean cuda?"),
        ("create ./new --torch nighlty", "did you mean nightly?"),
        ("create ./new --compiler clnag", "did you mean clang?"),
        ("create ./new --python 3.1", "unquoted 3.10"),
        ("create ./new --variant rocm/7.0", "--install-rocm"),
        ("create ./new --torch nightly --installer conda", "--installer pip"),
    ] {
        sandbox.xtask(&format!("env {arguments}")).refuses(cause);
    }
    let run = sandbox
        .xtask("env create ./new --compiler clang --variant cuda/12.9.1 --dry-run")
        .succeeds();
    run.prints("cuda-version=12.9").prints("cudnn").prints("clangxx=16.0.6").prints("gxx_linux-");
    assert_eq!(
        sandbox.sh("find . -type f | sort | xargs"),
        "./base/conda-meta/history ./base/condabin/conda ./theirs/conda-meta/history ./thesis/chapter"
    );
    sandbox
        .without(&["micromamba", "mamba", "conda"])
        .with("MAMBA_EXE", "")
        .with("CONDA_EXE", "")
        .xtask("env create ./new")
        .refuses("install micromamba");
}

#[test]
fn dry_runs_and_refusals_match_their_snapshot() {
    let machine =
        with_fixed_tools(Sandbox::new().with_fixture("fbgemm", "repo")).with("XTASK_INDEX", "pypi");
    machine.script("../bin/micromamba", "echo '{\"envs\": [], \"envs directories\": [\"/envs\"]}'");
    for (name, platform) in [("cpu", ""), ("rocm", "hip = '6.4.1'"), ("cuda", "cuda = '12.9'")] {
        machine.write("version.py", format!("__version__ = '2.13.0'\n{platform}\n"));
        machine.sh(&format!(
            "python3 -m venv --without-pip {name}; cd {name}/lib/*/site-packages; mkdir torch; \
            cp $OLDPWD/version.py torch"
        ));
    }
    let lines = [
        "env create ./made --dry-run --python 3.12 --compiler gcc --variant cuda/12.9.1",
        "env create ./made --dry-run --python 3.12 --compiler none --torch release/2.13 --installer conda",
        "env create ./made --compiler gxx",
        "install fbgemm pip release --env cpu --dry-run",
        "install fbgemm wheel --env cpu --source repo --dry-run -j3 --channel release --cmake-options -DA=1",
        "install fbgemm wheel --env rocm --source repo --dry-run -j3 --gpu-targets gfx942",
        "install fbgemm wheel --env cuda --source repo --dry-run -j3 --target genai --gpu-targets 8.0,9.0a",
        "install fbgemm wheel --env cpu --source repo --gpu-targets gfx942",
        "install fbgemm wheel --env rocm --source repo --dry-run -j3 --cmake-options -DAMDGPU_TARGETS=gfx1100",
        "install fbgemm wheel --env rocm --source repo --gpu-targets 8.0",
        "install fbgemm wheel --env cpu --source repo --cmake-options -GNinja",
        "install fbgemm pip 1.3.0 --env cpu",
        "test fbgemm --env cpu --source repo",
        "matrix fbgemm cuda test/2.8.0 test/1.3.0 --list",
        "matrix fbgemm cpu release/2.8.0 release/1.8.0 --source repo --dry-run",
        "matrix merge nowhere",
    ];
    let python = machine.sh("cpu/bin/python -c 'import sys; print(sys.version_info[1])'");
    let said = transcript(&machine, &lines);
    let said = said
        .replace(&format!("python3.{python}/"), "python3.X/")
        .replace(&format!("py3{python} "), "py3X ");
    matches_snapshot("fbgemm", &said);
}
