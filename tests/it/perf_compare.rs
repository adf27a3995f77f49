use serde_json::Value;

use crate::rocfft::commit;
use crate::support::{Run, Sandbox, tool};

const SPEED: &str = "library/speed.cpp";
const EDIT_HERE: &str = "// The tests edit here.";

pub fn token(length: u64) -> String {
    format!("complex_forward_len_{length}_single_ip_batch_1")
}

pub fn problems(lengths: &[u64]) -> String {
    lengths.iter().map(|length| format!(" --problem {}", token(*length))).collect()
}

/// A repository with rocFFT in `project`, whose first commit is tagged `base`.
pub fn timed(project: &str) -> Sandbox {
    let rocfft = Sandbox::new().with_fixture("rocfft-timed", project).with_amd_layout();
    rocfft.set_gpus(&["gfx90a:xnack-"]).sh("git init -q -b develop repo");
    commit(&rocfft, "base");
    let calls = rocfft.path("../calls");
    rocfft.with("BENCH_CALLS", calls)
}

/// Adds a statement to the library, before those that were added earlier.
pub fn edit<'a>(rocfft: &'a Sandbox, project: &str, statement: &str) -> &'a Sandbox {
    rocfft.replace(&format!("{project}/{SPEED}"), EDIT_HERE, &format!("{EDIT_HERE}\n{statement}"))
}

pub fn scale(length: u64, factor: f64) -> String {
    format!("if (length == {length}) return 0.01 * length * {factor};")
}

/// The benchmark programs' command lines since the last call.
pub fn calls(rocfft: &Sandbox) -> Vec<String> {
    rocfft.sh("touch ../calls; cat ../calls; rm ../calls").lines().map(str::to_owned).collect()
}

pub fn results(rocfft: &Sandbox) -> Value {
    serde_json::from_str(&rocfft.read("out/results.json")).unwrap()
}

fn compare(rocfft: &Sandbox, arguments: &str) -> Run {
    rocfft.xtask(&format!("perf-compare rocfft --repo repo {arguments}"))
}

fn each<'a>(results: &'a Value, key: &str) -> Vec<&'a Value> {
    results["comparisons"][0]["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| &problem[key])
        .collect()
}

const CHECK_WITH_SCIPY: &str = "
import json, numpy
from scipy import stats
for problem in json.load(open('out/results.json'))['comparisons'][0]['problems']:
    runs = problem['runs'][4:] or problem['runs']
    changes = numpy.log([numpy.median(run['new']) / numpy.median(run['base']) for run in runs])
    cut = len(runs) // 5
    limits = [cut / len(runs)] * 2
    value = stats.trim_mean(changes, 0.2)
    t = abs(value) / (stats.mstats.trimmed_stde(changes, limits) if cut else stats.sem(changes))
    plain = stats.ttest_1samp(changes, 0).confidence_interval()
    interval = stats.mstats.trimmed_mean_ci(changes, limits) if cut else plain
    theirs = [*100 * numpy.expm1([value, *interval]), 2 * stats.t.sf(t, len(runs) - 2 * cut - 1)]
    ours = problem['change']
    numpy.testing.assert_allclose([ours['percent'], *ours['interval_percent'], ours['p_value']], theirs, rtol=1e-5)
    print(len(runs))
";

#[test]
fn a_slowdown_fails_the_run_and_every_report_tells_of_it() {
    tool("uv");
    let rocfft = timed("repo").with("GITHUB_ACTIONS", "true").with("GITHUB_STEP_SUMMARY", "job.md");
    commit(edit(&rocfft, "repo", &(scale(64, 1.1) + &scale(81, 0.8) + &scale(100, 1.015))), "new");
    let checkout = rocfft.sh("find repo -type f -printf '%p %T@\\n' | sort");
    let run = compare(&rocfft, &format!("base new --out out {}", problems(&[64, 81, 100, 128])))
        .exits(1)
        .says("new is slower on 1 problem")
        .prints("4 problems: 1 slower, 1 faster, 2 same; geometric mean -2.")
        .says(" left");
    assert!(run.stdout.contains(&token(64)) && !run.stdout.contains(&format!("  {}", token(128))));
    assert_eq!(rocfft.sh("find repo -type f -printf '%p %T@\\n' | sort"), checkout);

    let found = results(&rocfft);
    assert_eq!(found["format"], 1);
    assert_eq!(each(&found, "verdict"), ["slower", "faster", "same", "same"]);
    assert!((each(&found, "change")[0]["percent"].as_f64().unwrap() - 10.0).abs() < 1.5);
    rocfft.write("check.py", CHECK_WITH_SCIPY);
    assert_eq!(
        rocfft.sh("uv run --quiet --no-project --with scipy python check.py | xargs"),
        "6 6 4 4"
    );

    // Each round takes every open problem, and the libraries take turns at being first.
    let calls = calls(&rocfft);
    let libraries =
        |call: &str| call.split(" --lib ").skip(1).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(calls.len(), 4 * 4 + 2 * 6);
    assert!(
        calls.iter().all(|call| call.contains("dyna-rocfft-bench"))
            && calls[3].contains("--length 128")
    );
    assert_eq!(libraries(&calls[0]), libraries(&calls[4]).into_iter().rev().collect::<Vec<_>>());

    let data = rocfft.read("out/dat/new/problems_1D_single_forward_complex_in-place.dat");
    assert!(
        data.starts_with("# title: problems_1D")
            && data.contains(&format!("\n{}_istride_1_CI\t100\t0.", token(64)))
    );
    assert!(rocfft.read("out/summary.md").contains("| slower | +"));
    assert!(rocfft.read("job.md").contains(&rocfft.read("out/summary.md")));

    // The next run measures afresh, compiles nothing, and replaces only its own files.
    rocfft.write("out/dat/new/notes.txt", "mine");
    compare(&rocfft, &format!("base new --out out --threshold 25% {}", problems(&[64])))
        .succeeds()
        .says("100% hits")
        .never_says("going on");
    assert!(rocfft.has("out/dat/new/notes.txt"));
}

#[test]
fn only_a_failure_that_the_base_lacks_fails_the_run() {
    let rocfft = timed("repo");
    commit(edit(&rocfft, "repo", "if (length == 2 || length == 3) abort();"), "old");
    let mishaps = "if (length == 3) return 0.03; if (length == 4) abort(); if (length == 5) return -1; \
        if (length == 6) return 0; if (length == 7) pause(); \
        if (length == 8 && unlink(\"once\") == 0) abort();";
    commit(edit(&rocfft, "repo", mishaps).write("once", ""), "new");
    compare(
        &rocfft,
        &format!(
            "old new --out out --timeout 8 {}",
            problems(&[1, 2, 3, 4, 5, 6, 7, 8, 2_000_000_000])
        ),
    )
    .exits(1)
    .says("new newly fails on 4 problems")
    .prints("only in new: rocfft-bench was killed by SIGABRT")
    .prints("status 0 and no usable times")
    .prints("ran past the limit of 8.0s")
    .prints("1 had a run that failed and then passed");
    let found = results(&rocfft);
    let verdicts =
        ["same", "failed", "failed", "failed", "failed", "failed", "failed", "same", "skipped"];
    assert_eq!(each(&found, "verdict"), verdicts);
    assert_eq!(
        each(&found, "is_regression"),
        [false, false, false, true, true, true, true, false, false]
    );

    compare(&rocfft, &format!("old new {}", problems(&[1, 2, 3])))
        .exits(1)
        .says("new is not cleared on 2 problems (2 failed)");
    compare(&rocfft, &format!("old new {}", problems(&[1, 2_000_000_000])))
        .exits(1)
        .says("(1 skipped)");
    compare(&rocfft, &format!("old new --allow-inconclusive {}", problems(&[1, 2, 3])))
        .succeeds()
        .prints("in both")
        .prints("only in old");
    for length in [2, 2_000_000_000] {
        compare(&rocfft, &format!("old new {}", problems(&[length])))
            .exits(1)
            .says("nothing was measured of new");
    }
}

#[test]
fn a_gpu_that_gives_out_or_only_gives_noise_is_no_pass() {
    let rocfft = timed("repo");
    let fills_up = "struct stat calls; stat(getenv(\"BENCH_CALLS\"), &calls); \
        long most; FILE* full = fopen(\"full-at\", \"r\"); \
        if (full && fscanf(full, \"%ld\", &most) && !fclose(full) && calls.st_size > most) return 0;";
    rocfft.replace(
        &format!("repo/{SPEED}"),
        "#include <unistd.h>",
        "#include <stdio.h>\n#include <sys/stat.h>",
    );
    rocfft.replace(&format!("repo/{SPEED}"), "  // The", &format!("{fills_up}\n  // The"));
    commit(&rocfft, "old");
    let noisy = "if (length == 7) return 0.07 * (calls.st_size * 7919 % 101 < 50 ? 0.5 : 2.2);";
    commit(edit(&rocfft, "repo", &(scale(64, 2.0) + noisy)), "new");
    let line = format!("$XTASK perf-compare rocfft --repo repo old new {}", problems(&[64, 81]));
    rocfft.bash(&line).exits(1);
    let screening: usize = calls(&rocfft)[..9].iter().map(|call| call.len() + 1).sum();
    rocfft
        .write("full-at", screening.to_string())
        .bash(&line)
        .exits(1)
        .says("the timing of new broke off");
    rocfft.sh("rm full-at");
    // Samples that were taken with another variable or threshold are not used.
    for other in [format!("ROCFFT_TUNING=1 {line}"), format!("{line} --threshold 4")] {
        rocfft.bash(&other).exits(1).never_says("going on");
    }
    // Another question about the same builds leaves those samples alone.
    compare(&rocfft, &format!("old new {}", problems(&[7]))).exits(1).says("reached a verdict");
    compare(&rocfft, &format!("old new {}", problems(&[7, 100]))).exits(1).says("(1 undecided)");
    rocfft.bash(&line).exits(1).says("going on from 9 runs").says("new is slower on 1 problem");
}

#[test]
fn the_chosen_gpu_comes_first_and_what_dyna_would_ignore_is_timed_apart() {
    let rocfft = timed("repo");
    commit(edit(rocfft.set_gpus(&["gfx90a"; 3]), "repo", &scale(1, 2.0)), "new");
    let scaled = format!("{}_istride_1_CI_scale", token(8));
    compare(&rocfft, &format!("base new --device 1 --problem {scaled}")).succeeds();
    let calls = calls(&rocfft);
    assert!(calls[0].starts_with("HIP_VISIBLE_DEVICES=1,0,2 ") && !calls.concat().contains("dyna"));
}

#[test]
fn old_programs_take_turns_and_are_not_asked_what_they_would_get_wrong() {
    let rocfft = timed("repo");
    rocfft.replace("repo/clients/bench.cpp", "KNOWS_PRECISION 1", "KNOWS_PRECISION 0");
    rocfft.sh("sed -i '/dyna/d; s/rocfft-bench/rocfft-rider/' repo/CMakeLists.txt");
    commit(&rocfft, "old");
    rocfft.sh("git -C repo checkout -q base .");
    commit(edit(&rocfft, "repo", &scale(64, 1.2)), "new");
    let tokens = "REAL_inverse_len_64_8_double_op_batch_2,complex_forward_len_9_half_ip_batch_1";
    compare(&rocfft, &format!("old new --dest builds --problem {tokens}"))
        .exits(1)
        .says("take turns")
        .prints("1 slower, 1 skipped");
    let calls = calls(&rocfft);
    let doubles = calls.iter().filter(|call| call.contains("--length 64 8"));
    let order: String =
        doubles.map(|call| if call.contains("build-old") { 'A' } else { 'B' }).collect();
    assert!(order.starts_with("ABBAABBA"), "{order}");
    assert!(calls[0].contains("--double") && calls[1].contains("--precision double"));
}

#[test]
fn the_working_tree_counts_identical_code_is_not_timed_and_a_broken_commit_fails() {
    let rocfft = timed("repo");
    commit(rocfft.write("repo/README", "words"), "words");
    compare(&rocfft, "base words").succeeds().prints("identical code, so nothing was timed");
    assert_eq!(calls(&rocfft), [""; 0]);
    commit(edit(&rocfft, "repo", "not C++"), "broken");
    rocfft.replace(&format!("repo/{SPEED}"), "not C++", &scale(4096, 0.5));
    compare(&rocfft, "base broken .worktree --out out")
        .exits(1)
        .says("broken did not build")
        .prints("3 faster, 21 same");
    assert!(rocfft.has("out/dat/%2Eworktree"));
    for report in ["results.json", "summary.md", "index.html"] {
        assert!(rocfft.read(&format!("out/{report}")).contains("broken did not build"));
    }
    // No earlier verdict is left to pass for this run's.
    compare(&rocfft, "broken base --out out").exits(1);
    assert_eq!(rocfft.sh("find out -type f"), "");
}

#[test]
fn an_interrupted_run_goes_on_and_no_other_builds_meanwhile() {
    let rocfft = timed("repo");
    let wait = "if (length == 9 && unlink(\"hold\") == 0) pause();";
    commit(edit(&rocfft, "repo", wait).write("hold", ""), "new");
    commit(rocfft.write("repo/README", "words"), "later");
    let line = format!("perf-compare rocfft --repo repo base new {}", problems(&[7, 8, 9]));
    let timing = rocfft.start(&line);
    crate::support::wait_until("the third problem", || !rocfft.has("hold") || timing.has_ended());
    let building = rocfft.start("perf-build rocfft --repo repo later");
    building.wait_until_it_says("waiting for another run");
    timing.signal(libc::SIGTERM);
    assert_ne!(timing.wait().code, 0);
    building.wait().succeeds();
    calls(&rocfft);
    rocfft.xtask(&line).succeeds().says("going on from 2 runs");
    assert_eq!(calls(&rocfft).len(), 3 * 4 - 2);
}

#[test]
fn suites_come_from_the_checkout_a_commit_or_a_file() {
    let rocfft = timed("repo/projects/rocfft");
    commit(edit(&rocfft, "repo/projects/rocfft", &scale(1, 2.0)), "new");
    compare(&rocfft, "base new --suite Small --out out").succeeds().prints("2 problems: 2 same");
    let strided = "--token real_inverse_len_81_single_op_batch_1_istride_2_HI_ostride_R_idist_0_odist_0_ioffset";
    assert!(calls(&rocfft)[1].contains(strided));
    assert!(
        rocfft.read("out/dat/base/lines.dat").starts_with("# title: lines\n# caption: Two lines\n")
    );
    assert!(rocfft.has("out/dat/base/%2E.%2Fagain.dat"));
    assert_eq!(rocfft.sh("git -C repo status --porcelain --ignored"), "");
    rocfft
        .bash("$XTASK perf-compare rocfft --repo file://$PWD/repo base new --suite small")
        .succeeds()
        .prints("2 same");

    let text = format!(
        "\u{feff}# Mine\r\n\r\n {} # why\r\n{},{}",
        token(5).to_uppercase(),
        token(6),
        token(5)
    );
    rocfft.write("mine.txt", &text);
    rocfft.write("utf16.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    rocfft.write("own.py", "from suites import *\ndef own(): return [Problem([7], 'own')]");
    compare(&rocfft, "base new --suite mine.txt --suite utf16.txt --suite own.py:own")
        .succeeds()
        .says("3 problems");
}

#[test]
fn a_mistake_is_refused_before_anything_is_built() {
    let rocfft = timed("repo");
    commit(edit(&rocfft, "repo", &scale(1, 2.0)), "new");
    rocfft.write("bad.txt", format!("{}\nlen_64\n", token(1))).write("empty.txt", "# none\n");
    rocfft.write("many.txt", (token(1) + "\n").repeat(100_001)).sh("truncate -s 17M huge.txt");
    rocfft.write(
        "endless.py",
        "from suites import *\ndef all():\n    while True: yield Problem([7], 'a')",
    );
    rocfft.write("mine/index.html", "mine").write("theirs/dat/new/a.dat", "theirs");
    rocfft
        .write("needy.py", "import no_such_module")
        .write("wrong.py", "def wrong(): return 1 / 0");
    for (arguments, cause) in [
        ("base base", "only one commit"),
        ("new develop", "are one commit"),
        ("base..new new", "BASE must be one commit"),
        ("base nwe", "no commit called"),
        ("base new --suite smal", "the nearest is small"),
        ("base new --suite bad.txt", "bad.txt:2"),
        ("base new --suite empty.txt", "has no problem"),
        ("base new --suite many.txt", "more than 100000 problems"),
        ("base new --suite endless.py:all", "more than 100000 problems"),
        ("base new --suite huge.txt", "larger than 16 MiB"),
        ("base new --suite gone.txt", "there is no file"),
        ("base new --suite needy.py:x", "needs the Python module no_such_module"),
        ("base new --suite wrong.py:wrong", "ZeroDivisionError"),
        ("base new --problem 4096", "in place of complex or real"),
        ("base new --problem ''", "no problem to time"),
        ("base new --threshold 0", "from 0.1 to 1000"),
        ("base new --device 1", "there is no device 1"),
        ("base new --gpu-targets gfx1030", "does not run on this GPU"),
        ("base new --out mine", "index.html is not this tool's"),
        ("base new --out theirs", "a.dat is not this tool's"),
    ] {
        compare(&rocfft, arguments).refuses(cause);
    }
    rocfft
        .bash("HIP_VISIBLE_DEVICES= $XTASK perf-compare rocfft --repo repo base new")
        .refuses("HIP sees 0 GPUs");
    let before = rocfft.snapshot();
    compare(&rocfft, "base new --suite wrong.py:wrong --out out --dry-run")
        .succeeds()
        .says("not yet known: the problems of the suite wrong");
    assert_eq!(rocfft.snapshot(), before);
    compare(rocfft.set_gpus(&[]), "base new --gpu-targets gfx90a").refuses("timing needs a GPU");
    assert_eq!(rocfft.sh("find .. -name CMakeCache.txt"), "");
}

#[test]
fn the_page_shows_a_thousand_problems_in_a_browser_and_keeps_text_as_text() {
    let rocfft = timed("repo");
    let slower = "if (length % 100 == 0) return 0.01 * length * (1.06 + length / 4000.0);";
    edit(&rocfft, "repo", &format!("{slower} {} if (length == 77) abort();", scale(512, 0.85)));
    commit(&rocfft, "new");
    rocfft.sh("git -C repo tag '<b>new</b>'");
    compare(&rocfft, "base '<b>new</b>' --suite thousand --out out")
        .exits(1)
        .prints("10 slower, 1 faster, 988 same");
    let seen = rocfft.in_browser(
        "out/index.html",
        "[...['circle', 'circle.slower', 'td svg', 'h2 b', '[src], link'].map(it => document.querySelectorAll(it).length), \
         [...document.querySelectorAll('circle')].every(it => it.cy.baseVal.value > 10 && it.cy.baseVal.value < 300), \
         document.documentElement.scrollWidth <= innerWidth]",
    );
    assert_eq!(seen, serde_json::json!([999, 10, 11, 0, 0, true, true]));
}
