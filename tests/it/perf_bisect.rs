use crate::perf_compare::{calls, edit, problems, results, scale, timed, token};
use crate::rocfft::commit;
use crate::support::{Run, Sandbox};

fn bisect(rocfft: &Sandbox, arguments: &str) -> Run {
    rocfft
        .xtask(&format!("perf-bisect rocfft --repo repo {arguments} {}", problems(&[64, 81, 128])))
}

fn hash(rocfft: &Sandbox, tag: &str) -> String {
    rocfft.sh(&format!("git -C repo rev-parse {tag}"))
}

fn verdict_on(rocfft: &Sandbox, tag: &str) -> String {
    format!("first slow commit: {} {tag}", hash(rocfft, tag))
}

/// Changes the code, and not the time of a problem that is measured.
fn harmless(rocfft: &Sandbox, project: &str, tag: &str) {
    let length = 1000 + tag.bytes().map(u64::from).sum::<u64>();
    commit(edit(rocfft, project, &scale(length, 2.0)), tag);
}

fn broken(rocfft: &Sandbox, tag: &str) {
    commit(edit(rocfft, "repo", "not C++"), tag);
    rocfft.replace("repo/library/speed.cpp", "not C++", "");
}

#[test]
fn it_names_the_first_slow_commit_past_those_that_do_not_build() {
    let rocfft = timed("repo");
    harmless(&rocfft, "repo", "a");
    commit(edit(&rocfft, "repo", &scale(64, 1.08)), "guilty");
    harmless(&rocfft, "repo", "b");
    broken(&rocfft, "middle");
    harmless(&rocfft, "repo", "c");
    commit(edit(&rocfft, "repo", &scale(81, 1.5)), "worse");
    harmless(&rocfft, "repo", "d");
    harmless(&rocfft, "repo", "last");
    rocfft.write("repo/notes.txt", "mine");
    let checkout = rocfft.sh("find repo -printf '%p %T@\\n' | sort");
    let run = rocfft
        .bash(&format!(
            "cd repo; $XTASK perf-bisect rocfft --repo . base last --out ../out {}",
            problems(&[64, 81, 128])
        ))
        .succeeds()
        .says("does not build, so it is passed over")
        .says(&format!("does not explain all of 1 problem: {}", token(81)));
    assert_eq!(run.stdout.lines().last().unwrap(), verdict_on(&rocfft, "guilty"));
    assert_eq!(rocfft.sh("find repo -printf '%p %T@\\n' | sort"), checkout);
    assert_eq!(calls(&rocfft).iter().filter(|call| call.contains("--length 128")).count(), 4);

    let found = results(&rocfft);
    let step = &found["comparisons"][1];
    assert_eq!(found["bisection"]["commit"], hash(&rocfft, "guilty"));
    assert_eq!(step["base"]["commit"], hash(&rocfft, "a"));
    assert!((step["problems"][0]["change"]["percent"].as_f64().unwrap() - 8.0).abs() < 1.5);

    bisect(&rocfft, "guilty last").succeeds().prints(&verdict_on(&rocfft, "worse"));
    bisect(&rocfft, "worse last").exits(1).says("last is not slower than worse");
    bisect(&rocfft, "last base").refuses("give the older commit first");
    bisect(&rocfft, "middle last").exits(1).says("both ends must build");
}

#[test]
fn where_it_cannot_tell_it_gives_the_range_and_the_reason() {
    let rocfft = timed("repo");
    broken(&rocfft, "broken");
    commit(edit(&rocfft, "repo", &scale(64, 1.2)), "slow");
    let range = format!("is in {}..{}", hash(&rocfft, "base"), hash(&rocfft, "slow"));
    bisect(&rocfft, "base slow")
        .exits(1)
        .prints(&format!("{range}: {:.12} does not build", hash(&rocfft, "broken")));

    // A release branch has a gain that its trunk never had.
    harmless(&rocfft, "repo", "trunk");
    rocfft.sh("git -C repo checkout -q -b release slow");
    commit(edit(&rocfft, "repo", &scale(64, 1.0)), "mended");
    bisect(&rocfft, "mended trunk").exits(1).prints("where the two branches part, is slow already");
}

#[test]
fn a_commit_that_cannot_run_one_problem_or_cannot_start_is_not_taken_for_fast() {
    let rocfft = timed("repo");
    commit(edit(&rocfft, "repo", &scale(64, 1.3)), "guilty");
    let crash = "if (length == 64) abort();";
    commit(edit(&rocfft, "repo", crash), "crash");
    let at_load = "static int loaded = (abort(), 1);";
    rocfft.replace("repo/library/speed.cpp", crash, "").append("repo/library/speed.cpp", at_load);
    commit(&rocfft, "dead");
    rocfft.replace("repo/library/speed.cpp", at_load, "");
    commit(edit(&rocfft, "repo", &(scale(81, 1.3) + &scale(128, 1.3))), "worse");
    let run = bisect(&rocfft, "base worse").succeeds().prints(&verdict_on(&rocfft, "guilty"));
    run.says("cannot run all the problems, so it is passed over");
    let line = format!("perf-compare rocfft --repo repo base dead {}", problems(&[64]));
    rocfft.xtask(&line).exits(1).says("dead newly fails on 1 problem");
}

#[test]
fn one_problems_small_change_does_not_lower_the_threshold_of_another() {
    let rocfft = timed("repo");
    commit(edit(&rocfft, "repo", &scale(64, 1.16)), "small");
    commit(edit(&rocfft, "repo", &(scale(64, 2.0) + &scale(81, 1.24))), "guilty");
    bisect(&rocfft, "base guilty --threshold 20").succeeds().prints(&verdict_on(&rocfft, "guilty"));
}

#[test]
fn a_merge_is_one_commit_and_the_working_tree_is_the_last() {
    let rocfft = timed("repo");
    rocfft.sh("git -C repo checkout -q -b side");
    commit(edit(&rocfft, "repo", "if (length == 81) abort();"), "crash");
    rocfft.sh(
        "cd repo; git checkout -q develop; git merge -q --no-ff -m merged side; git tag merged",
    );
    harmless(&rocfft, "repo", "last");
    bisect(&rocfft, "base last").succeeds().prints(&verdict_on(&rocfft, "merged"));
    edit(&rocfft, "repo", &scale(64, 1.2));
    bisect(&rocfft, "merged .worktree").succeeds().prints("first slow commit: worktree-");
    bisect(&rocfft, ".worktree last").refuses("comes after every commit");
}

#[test]
fn in_the_monorepo_only_commits_that_touch_rocfft_are_built() {
    let project = "repo/projects/rocfft";
    let rocfft = timed(project);
    let elsewhere = |tag: &str| commit(rocfft.write("repo/projects/other/file", tag), tag);
    ["a", "b", "c"].into_iter().for_each(elsewhere);
    commit(edit(&rocfft, project, &scale(64, 1.2)), "guilty");
    ["d", "e", "f", "g", "last"].into_iter().for_each(elsewhere);
    let line = format!("$XTASK perf-bisect rocfft --repo {project} base last {}", problems(&[64]));
    let run = rocfft.bash(&line).succeeds().prints(&verdict_on(&rocfft, "guilty"));
    assert_eq!(run.stderr.matches("==> build ").count(), 3);
}
