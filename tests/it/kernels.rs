//! `kernels list` and `kernels diff`, on what the real compiler makes.

use serde_json::json;

use crate::support::Sandbox;

const GPUS: &str = "--offload-arch=gfx90a --offload-arch=gfx1030";

pub fn sample() -> Sandbox {
    Sandbox::new().with_amd_layout().with_fixture("kernels", ".")
}

/// The command that compiles the sample with these options too.
pub fn compile(options: &str) -> String {
    let launching = "-Xclang -include -Xclang launch.h";
    format!(
        "echo 'struct dim3 {{ int x, y, z; }}; extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);' >launch.h
        $ROCM_PATH/bin/amdclang++ -x hip -nogpuinc -nogpulib -O2 -fPIC {launching} {options} sample.hip"
    )
}

/// In `new.o` the kernel `tight` spills.
fn old_and_new() -> Sandbox {
    let sandbox = sample();
    sandbox.sh(&compile(&format!("{GPUS} -c -o old.o")));
    sandbox.sh(&compile(&format!("{GPUS} -DPRESSURE=100 -c -o new.o")));
    sandbox
}

#[test]
fn each_kind_of_file_gives_the_same_list_with_no_rocm() {
    let sandbox = old_and_new();
    sandbox.sh(&compile(&format!("{GPUS} --offload-device-only -c -o bundle.hsaco")));
    sandbox.sh(
        "mkdir -p tree/CMakeFiles; g++ -shared old.o -o tree/lib.so.1; ln -s lib.so.1 tree/lib.so; cp new.o tree/CMakeFiles
        echo 'int plain;' | gcc -x c -c - -o plain.o; ar rc both.a plain.o old.o; $XTASK kernels list old.o --json >saved.json
        python3 -m json.tool saved.json | sed 's/$/\\r/' | iconv -t UTF-16 >windows.json
        python3 -c \"import sqlite3; db = sqlite3.connect('rocfft_kernel_cache.db'); db.execute('create table cache_v1 (kernel_name, code)')
db.execute('insert into cache_v1 values (0, ?)', [open('bundle.hsaco', 'rb').read()]); db.commit()\"
        g++ -shared plain.o -o librocfft.so",
    );
    let list =
        |path: &str| sandbox.sh(&format!("ROCM_PATH= PATH=/none $XTASK kernels list {path}"));
    let expected = list("old.o");
    assert!(
        expected.ends_with("4 kernels and 2 functions over 2 GPUs; 0 with spills"),
        "{expected}"
    );
    for path in [
        "bundle.hsaco",
        "tree",
        "tree/lib.so",
        "both.a",
        "saved.json",
        "windows.json",
        "rocfft_kernel_cache.db",
        "librocfft.so",
    ] {
        assert_eq!(list(path), expected, "{path}");
    }
    let chosen = list("old.o --gpu-targets MI250X --filter 'TIGHT ( *'");
    assert!(
        chosen.lines().count() == 3
            && chosen.contains("gfx90a")
            && chosen.contains("tight(float*)"),
        "{chosen}"
    );
}

#[test]
#[ignore = "needs a clang that compresses; scripts/test-current.sh runs it"]
fn compressed_bundles_of_either_driver_give_the_same_list() {
    let sandbox = old_and_new();
    // The new driver of release 21 hands the option to the host's linker.
    let new_driver = (sandbox.clang_release() >= 22).then_some("--offload-new-driver");
    for driver in ["--no-offload-new-driver"].into_iter().chain(new_driver) {
        sandbox.sh(&compile(&format!("{GPUS} {driver} -c -o plain.o")));
        for version in [2, 3] {
            let packing = compile(&format!("{GPUS} {driver} --offload-compress -c -o packed.o"));
            sandbox.sh(&format!("export COMPRESSED_BUNDLE_FORMAT_VERSION={version}; {packing}; grep -q CCOB packed.o"));
            assert_eq!(
                sandbox.sh("$XTASK kernels list packed.o"),
                sandbox.sh("$XTASK kernels list plain.o")
            );
        }
    }
}

#[test]
fn a_kernel_that_spills_fails_unless_the_team_allows_it() {
    let sandbox = old_and_new();
    let run = sandbox
        .xtask("kernels diff old.o new.o")
        .exits(1)
        .prints("VGPR spills 0 -> ")
        .says("2 kernels got worse");
    assert!(
        run.stdout.starts_with("worse") && run.stdout.ends_with("2 worse, 4 same\n"),
        "{}",
        run.stdout
    );
    run.never_says("caller");
    sandbox.xtask("kernels diff new.o old.o").succeeds().prints("0 worse, 2 better");
    for (settings, code, tally) in [
        ("spills = 1000", 1, "2 worse"),
        ("spills = 1000\nscratch = 9000\noccupancy = 9", 0, "0 worse, 2 allowed"),
        ("exceptions = ['Tight']", 0, "0 worse, 2 allowed"),
        ("exceptions = ['gfx90a: tight(*)']", 1, "1 worse, 1 allowed"),
        ("exceptions = ['spills=1: tight']", 1, "2 worse"),
    ] {
        sandbox.write("xtask.toml", format!("[kernels]\n{settings}\n"));
        sandbox
            .xtask("kernels diff old.o new.o")
            .exits(code)
            .prints(tally)
            .never_says("matches no kernel");
    }
    sandbox.write("xtask.toml", "[kernels]\nexceptions = ['tigh']\n");
    sandbox.xtask("kernels diff old.o new.o").exits(1).says("matches no kernel: tigh");
    for (settings, problem) in [
        ("spill = 1", "did you mean spills?"),
        ("scratch = -1", "no whole number"),
        ("exceptions = ['lds=1: a']", "none of"),
    ] {
        sandbox.write("xtask.toml", format!("[kernels]\n{settings}\n"));
        sandbox.xtask("kernels diff old.o new.o").refuses(problem).says("xtask.toml:2");
    }
}

#[test]
fn nothing_to_compare_is_never_a_pass() {
    let sandbox = old_and_new();
    sandbox.sh(&compile("--offload-arch=gfx908 -c -o other.o"));
    sandbox.sh(&compile("--offload-arch=gfx90a -fgpu-rdc -c -o unlinked.o"));
    sandbox.sh("mkdir empty; head -c 9000 new.o >cut.o; mkfifo pipe; echo '{\"format\": 2, \"kernels\": 1}' >next.json");
    sandbox
        .xtask("kernels diff old.o other.o")
        .exits(1)
        .prints("3 new, 6 gone")
        .says("no kernel for the same GPU in common");
    sandbox.sh(&compile("--offload-arch=gfx90a:xnack- --offload-arch=gfx1030 -c -o features.o"));
    sandbox.xtask("kernels diff old.o features.o").exits(1).says("in common for gfx90a:xnack-");
    for (words, problem) in [
        ("empty", "has no machine code for a GPU"),
        ("unlinked.o", "with -fgpu-rdc only what is linked"),
        ("cut.o", "cut short"),
        ("sample.hip", "of no kind that holds GPU code"),
        ("pipe", "no plain file"),
        ("missing", "No such file"),
        ("next.json", "has format 2"),
        ("new.o --filter nowhere", "matches --filter"),
        ("new.o --gpu-targets gfx942", "choose among gfx1030, gfx90a"),
    ] {
        sandbox.xtask(&format!("kernels diff old.o {words}")).refuses(problem);
    }
}

#[test]
fn rccls_functions_get_the_figures_that_its_driver_saved() {
    let sandbox = sample();
    for (tree, spills) in [("old", 0), ("new", 7)] {
        let saved = json!({"mangled_name": "_Z6helperi", "vgpr_count": 72, "agpr_count": 8, "vgpr_spill_count": spills, "private_segment_fixed_size": 0});
        sandbox.write(
            &format!("{tree}/CMakeFiles/gfx90a.dir/helper.cpp.resources.json"),
            saved.to_string(),
        );
        sandbox.sh(&format!("cp sample.co {tree}/CMakeFiles/gfx90a.dir/helper.cpp.o; cp sample.co {tree}/librccl.so; touch {tree}/CMakeCache.txt"));
    }
    for paths in ["old new", "old/librccl.so new/librccl.so"] {
        sandbox
            .xtask(&format!("kernels diff {paths}"))
            .exits(1)
            .prints("gfx90a  helper(int)\n         VGPR spills 0 -> 7\n");
    }
    sandbox.sh("$XTASK kernels list old --json >new/saved.json");
    sandbox.xtask("kernels diff new/saved.json new").exits(1).prints("VGPR spills 0 -> 7");
    sandbox
        .xtask("kernels diff sample.co new")
        .exits(1)
        .says("only one of the two has the figures");
    sandbox.xtask("kernels list new --filter helper").succeeds().prints("gfx90a  64     8");
}

#[test]
fn the_reports_hold_the_changes_and_names_stay_text() {
    let sandbox = old_and_new();
    let hostile = "</script><b>|x";
    sandbox.sh(&format!("for o in old new; do $XTASK kernels list $o.o --json | sed 's,_Z6callerPi,{hostile},' >$o.json; done"));
    sandbox.bash("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=job.md $XTASK kernels diff old.json new.json --out report").exits(1);
    let markdown = sandbox.read("report/kernels-diff.md");
    assert!(
        markdown.contains("| worse | gfx90a | tight")
            && sandbox.read("job.md").contains(markdown.trim())
    );
    let saved: serde_json::Value =
        serde_json::from_str(&sandbox.read("report/kernels-diff.json")).unwrap();
    assert_eq!(
        (
            &saved["format"],
            &saved["counts"]["worse"],
            &saved["differences"][0]["before"]["vgpr_spills"]
        ),
        (&json!(1), &json!(2), &json!(0))
    );

    let seen = sandbox.in_browser(
        "report/kernels-diff.html",
        "(() => {
            const column = (at) => [...document.querySelectorAll('tbody tr')].map((row) => row.cells[at].textContent);
            const [changed, field] = [column(0), document.querySelector('#search')];
            document.querySelector('#all').click();
            document.querySelectorAll('th')[2].click();
            const first = column(2)[0];
            field.value = 'GFX1030 help';
            field.dispatchEvent(new Event('input'));
            return [changed, first, column(2), document.querySelector('canvas').toDataURL().length > 5000];
        })()",
    );
    assert_eq!(seen, json!([["worse", "worse"], hostile, ["helper(int)"], true]));
    sandbox
        .xtask("kernels diff report/kernels-diff.json new.o --out report")
        .refuses("stands where a report goes");
}
