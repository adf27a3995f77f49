use crate::support::{PROJECT, Run, Sandbox};

const PLAN: &str = "repo/library/plan.cpp";

/// A rocFFT-shaped repository whose first commit is tagged `one`.
pub fn history() -> Sandbox {
    let rocfft = Sandbox::new().with_fixture("rocfft", "repo").with_amd_layout();
    rocfft.set_gpus(&["gfx90a:sramecc+:xnack-"]).sh("git init -q -b develop repo");
    commit(&rocfft, "one");
    rocfft
}

pub fn commit(rocfft: &Sandbox, tag: &str) {
    rocfft.sh(&format!("cd repo && git add -A && git commit -qm {tag} && git tag {tag}"));
}

fn build(rocfft: &Sandbox, arguments: &str) -> Run {
    rocfft.xtask(&format!("perf-build rocfft --repo repo {arguments}"))
}

fn bench(rocfft: &Sandbox, name: &str) -> String {
    rocfft.sh(&format!("'build-{name}/rocfft-bench'"))
}

#[test]
fn each_destination_stands_alone_and_says_what_made_it() {
    let rocfft = history();
    commit(rocfft.replace(PLAN, "plan one", "plan two"), "two");
    let checkout = rocfft.sh("find repo -type f -printf '%p %T@\\n' | sort");
    rocfft.set_gpus(&["gfx1030", "gfx90a:xnack-", "gfx1030"]);
    let run = build(&rocfft, "one two")
        .succeeds()
        .says("-DSINGLELIB=ON")
        .says("-DROCFFT_CALLBACKS_ENABLED=OFF")
        .says("amdclang++");
    assert_eq!(run.compiles(), 3 + 1);
    assert_eq!(rocfft.sh("find repo -type f -printf '%p %T@\\n' | sort"), checkout);
    assert_eq!(rocfft.device_code("build-one/lib/librocfft.so"), ["gfx1030", "gfx90a"]);
    assert_eq!(
        rocfft.read("build-two/share/version.txt").trim(),
        rocfft.sh("git -C repo rev-parse two")
    );

    rocfft.xtask("cache").succeeds().prints("rocFFT from");
    rocfft.xtask("cache prune --older-than 1").succeeds().prints("freed 0 KiB");
    let old_bucket = "../cache/rocm-xtask/rocfft-destinations";
    let old_record = include_str!("../fixtures/stored-0.2/destinations.json");
    rocfft.write(&format!("{old_bucket}/a.json"), old_record);
    rocfft.xtask("cache prune").succeeds();
    assert!(!rocfft.has(old_bucket));
    assert_eq!(rocfft.sh("find ../cache -name '*.so*'"), "");
    let said = rocfft
        .sh("mv build-one moved; export LD_LIBRARY_PATH=$PWD/build-two/lib; moved/rocfft-bench; \
        moved/bin/rocfft-bench");
    assert_eq!(said.matches("plan one").count(), 2, "{said}");

    let record: serde_json::Value =
        serde_json::from_str(&rocfft.read("build-two/xtask-build.json")).unwrap();
    assert_eq!(
        (&record["format"], &record["rocm_version"], &record["targets"][0]),
        (&1.into(), &"5.2.3".into(), &"gfx1030".into())
    );
    assert_eq!(record["commit"], rocfft.sh("git -C repo rev-parse two"));
    assert!(record["compiler_version"].as_str().unwrap().starts_with("Clang "));
}

#[test]
fn nothing_is_compiled_twice_and_a_destination_with_the_same_bytes_is_left_alone() {
    let rocfft = history();
    build(&rocfft, "one").succeeds();
    let files = || rocfft.sh("find build-one -type f -not -name '*.json' -printf '%i %T@\\n'");
    let before = files();
    assert_eq!(build(&rocfft, "one").succeeds().prints("up to date").compiles(), 0);
    assert_eq!(files(), before);
    assert_eq!(build(&rocfft, "develop").succeeds().says("100% hits").compiles(), 0);
    assert!(bench(&rocfft, "develop").contains("plan one"));
    rocfft
        .write("build-develop/lib/librocfft.so.0", "damaged")
        .write("build-develop/lib/mine", "results");
    build(&rocfft, "develop").succeeds().says("100% hits").never_says("up to date");
    assert!(bench(&rocfft, "develop").contains("plan one"));
    build(&rocfft, "develop --cmake-options -DFAST_MATH=ON").succeeds();
    assert!(bench(&rocfft, "develop").contains("fast math 1"));
    assert_eq!(rocfft.read("build-develop/lib/mine"), "results");
}

fn history_that_leaves_things_behind(rocfft: &Sandbox) {
    // A current clang names a symbol after the whole command line, with macros that the file never uses.
    rocfft.append(
        "repo/library/CMakeLists.txt",
        "foreach(file ${sources})\nget_filename_component(name ${file} \
        NAME)\nset_property(SOURCE ${file} PROPERTY COMPILE_OPTIONS -cuid=${name})\nendforeach()\n",
    );
    rocfft.sh("git -C repo tag -d one");
    commit(rocfft, "one");
    rocfft.write("repo/library/extra.cpp", "int extra() { return 1; }").replace(
        "repo/CMakeLists.txt",
        "speed\" OFF",
        "speed\" ON",
    );
    rocfft.append(
        "repo/clients/CMakeLists.txt",
        "add_executable(gone bench.cpp)\ntarget_link_libraries(gone \
        rocfft)\ninstall(TARGETS gone)\n",
    );
    commit(rocfft, "two");
    build(rocfft, "two one").succeeds();
    assert!(bench(rocfft, "two").contains("fast math 1") && rocfft.has("build-two/gone"));
    rocfft.sh("mv build-one reused; rm -rf ../cache ../ccache");
    build(rocfft, "one").succeeds();
    rocfft.sh("diff -r --exclude xtask-build.json reused build-one");
}

#[test]
fn going_back_gives_the_bytes_of_a_clean_build_with_ninja() {
    history_that_leaves_things_behind(&history());
}

#[test]
fn going_back_gives_the_bytes_of_a_clean_build_with_make_and_no_ccache() {
    history_that_leaves_things_behind(&history().without(&["ninja", "ccache", "sccache"]));
}

#[test]
fn headers_that_the_build_tool_cannot_see_still_take_effect() {
    let rocfft = history();
    rocfft.write("repo/library/include/device.h", "__device__ char note[] = \"device one\";");
    commit(
        rocfft.append(
            "repo/library/kernel.cpp",
            "#ifdef __HIP_DEVICE_COMPILE__\n#include <device.h>\n#endif\n",
        ),
        "two",
    );
    commit(rocfft.replace("repo/library/include/device.h", "one", "three"), "three");
    commit(rocfft.write("repo/library/override/radix.h", "#define RADIX 7"), "four");
    build(&rocfft, "two three four").succeeds();
    assert!(rocfft.read("build-three/lib/librocfft.so").contains("device three"));
    assert!(bench(&rocfft, "four").contains("radix 7"));
}

#[test]
fn a_remote_is_fetched_once_and_a_moved_branch_builds_its_new_commit() {
    let rocfft = history();
    let remote = |arguments: &str| {
        rocfft.xtask(&format!(
            "perf-build rocfft --repo file://{} {arguments}",
            rocfft.path("repo").display()
        ))
    };
    let branch = "users/o'neil/$(touch${IFS}pwned);x";
    rocfft.command("git").args(["-C", "repo", "branch", branch]).status().unwrap();
    let run = remote(&format!("develop HEAD \"{branch}\"")).succeeds();
    assert_eq!(run.stderr.matches(" fetch --quiet").count(), 1);
    assert!(rocfft.has(&format!("build-{branch}/rocfft-bench")) && !rocfft.has("pwned"));

    commit(rocfft.replace(PLAN, "plan one", "plan two"), "two");
    remote("develop nonesuch one..nor-this").exits(2).says("\"nonesuch\" or \"nor-this\"");
    assert!(bench(&rocfft, "develop").contains("plan one"));
    remote("develop one..two").succeeds();
    assert!(bench(&rocfft, "develop").contains("plan two"));
    let hash = rocfft.sh("git -C repo rev-parse two");
    assert!(bench(&rocfft, &hash[..12]).contains("plan two"));
    remote(&hash).succeeds().never_says("fetch");

    rocfft.sh("git clone -q repo fork && cd fork && sed -i 's/plan two/plan fork/' library/plan.cpp && git commit \
        -qam fork");
    assert_eq!(rocfft.xtask("perf-build rocfft develop --repo fork").succeeds().compiles(), 1);
    assert!(bench(&rocfft, "develop").contains("plan fork"));
}

#[test]
fn a_failing_commit_stops_nothing_and_leaves_no_library() {
    let rocfft = history();
    build(&rocfft, "develop").succeeds();
    commit(rocfft.write("build-develop/results.dat", "mine").append(PLAN, "broken"), "two");
    build(&rocfft, "develop one")
        .exits(1)
        .says("1 of 2 commits did not build: develop")
        .says("unknown type name 'broken'");
    assert_eq!(rocfft.sh("ls -A build-develop"), "results.dat");
    assert!(bench(&rocfft, "one").contains("plan one"));
}

#[test]
fn old_option_names_hipcc_the_monorepo_and_submodules_work() {
    let rocfft = history();
    rocfft.sh("rm ../rocm/bin/amdclang*; cd repo
        sed -i 's/\\bGPU_TARGETS/AMDGPU_TARGETS/; s/CLIENTS_BENCH/CLIENTS_RIDER/; s/rocfft-bench/rocfft-rider/' \
            CMakeLists.txt clients/CMakeLists.txt
        mv library/include ../headers; (cd ../headers; git init -q; git add .; git commit -qm radix)
        mkdir -p projects/rocfft; mv CMakeLists.txt library clients projects/rocfft
        git -c protocol.file.allow=always submodule --quiet add ../headers projects/rocfft/library/include");
    commit(&rocfft, "old");
    build(&rocfft, "old --gpu-targets GFX906")
        .succeeds()
        .says("bin/hipcc")
        .never_says("never read");
    assert_eq!(rocfft.device_code("build-old/lib/librocfft.so"), ["gfx906"]);
    assert!(bench(&rocfft, "old").contains("radix 2"));
}

#[test]
fn a_commit_that_drops_the_gpu_target_fails_before_it_compiles() {
    let rocfft = history();
    commit(
        rocfft.replace(
            "repo/CMakeLists.txt",
            "list(TRANSFORM",
            "set(GPU_TARGETS gfx803)\nlist(TRANSFORM",
        ),
        "two",
    );
    build(&rocfft, "two").exits(1).says("dropped the GPU target gfx90a").never_says("Building");
}

#[test]
fn edits_in_the_cached_tree_are_neither_built_nor_lost() {
    let rocfft = history();
    commit(rocfft.write("repo/README.md", ""), "two");
    build(&rocfft, "one").succeeds();
    rocfft.sh("echo '// mine' >> $(echo ../cache/rocm-xtask/rocfft/*/source/library/plan.cpp)");
    build(&rocfft, "two").refuses("reset --hard");
    rocfft.sh("grep -q mine ../cache/rocm-xtask/rocfft/*/source/library/plan.cpp");
}

#[test]
fn two_runs_and_a_prune_at_once_corrupt_nothing() {
    let rocfft = history();
    let hold = format!("until [ -e {}/go ]; do sleep 0.05; done", rocfft.work.display());
    rocfft.write("repo/hold.sh", hold).append(
        "repo/CMakeLists.txt",
        "add_custom_target(hold ALL sh ${CMAKE_SOURCE_DIR}/hold.sh)\n",
    );
    commit(rocfft.replace(PLAN, "plan one", "plan two"), "two");
    let runs = ["one two", "two one"]
        .map(|names| rocfft.start(&format!("perf-build rocfft --repo repo {names}")));
    crate::support::wait_until("a build to start", || {
        runs.iter().any(|run| run.output_so_far().contains("==> build"))
    });
    rocfft.xtask("cache prune").succeeds().says("a run is using it");
    rocfft.write("go", "");
    for run in runs {
        run.wait().succeeds();
    }
    assert!(
        bench(&rocfft, "one").contains("plan one") && bench(&rocfft, "two").contains("plan two")
    );
}

#[test]
fn the_documented_bisect_recipe_finds_the_commit_and_skips_a_broken_one() {
    let rocfft = history();
    commit(rocfft.append(PLAN, "broken"), "two");
    commit(rocfft.replace(PLAN, "broken", ""), "three");
    commit(rocfft.replace(PLAN, "plan one", "slow"), "four");
    commit(rocfft.write("repo/README.md", ""), "five");
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/perf-build-rocfft.md")).unwrap();
    let recipe = page
        .split("```")
        .find(|block| block.contains("git bisect run"))
        .unwrap()
        .trim_start_matches("sh");
    rocfft
        .script("../bin/xtask", "exec \"$XTASK\" \"$@\"")
        .script("../bin/your-check", "\"$1\" | grep -q plan");
    let run =
        rocfft.bash(&format!("cd repo\n{}", recipe.replace("BAD", "five").replace("GOOD", "one")));
    run.succeeds()
        .prints(&format!("{} is the first bad commit", rocfft.sh("git -C repo rev-parse four")));
}

#[test]
fn the_python_shim_builds_as_rocfft_perf_calls_it() {
    let rocfft = history()
        .with("PYTHONPATH", format!("{PROJECT}/scripts"))
        .with("PYTHONDONTWRITEBYTECODE", "1");
    let call = |commit| {
        format!(
            "python3 -c 'import pathlib, perflib_build as b; b.build_rocfft(\"{commit}\", \
             dest=pathlib.Path(\"build-x\"), repo=\"repo\")'"
        )
    };
    rocfft.bash(&format!("mkdir -p build-x/lib; {}", call("one"))).succeeds();
    assert!(bench(&rocfft, "x").contains("plan one"));
    rocfft.bash(&call("typo")).exits(1).says("CalledProcessError");
}

mod quick {
    use super::*;

    #[test]
    fn mistakes_are_refused_before_the_first_build() {
        let rocfft = history();
        commit(rocfft.write("repo/README.md", ""), "two");
        build(&rocfft, "one two --dest out").refuses("--dest is for one commit");
        build(&rocfft, "one typo").refuses("\"typo\"");
        build(&rocfft, "two..one").refuses("is empty");
        build(&rocfft, "one --gpu-targets ''").refuses("--gpu-targets");
        build(&rocfft, "one --dest ../rocm").refuses("belongs to ROCm");
        build(&rocfft, "one --repo nowhere").refuses("not a git repository");
        build(rocfft.append(PLAN, "// edited"), "HEAD").refuses("dirty");
        build(rocfft.set_gpus(&[]), "one").refuses("--gpu-targets");
        let before = rocfft.snapshot();
        build(&rocfft, "one --gpu-targets gfx90a --dry-run").succeeds().prints("ninja -j");
        assert_eq!((rocfft.snapshot(), rocfft.sh("ls")), (before, "repo".to_owned()));
    }
}
