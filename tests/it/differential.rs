//! Random edits and orders of commits, each compared with a build from nothing. `SEED=N` tries others.

use crate::support::words::{Edit, IN_CHECKOUT, IN_STEPS, OUTSIDE, WordsProject};

const STEPS: usize = 10;

fn random(salt: u64) -> fastrand::Rng {
    let seed: u64 = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    fastrand::Rng::with_seed(seed * 100 + salt)
}

/// Half of the steps edit only a unit, after which most of a tree is kept.
fn some_edits(random: &mut fastrand::Rng, kinds: &[Edit]) -> Vec<Edit> {
    let kinds = if random.bool() { &kinds[..3] } else { kinds };
    (0..random.usize(1..=2)).map(|_| *random.choice(kinds).unwrap()).collect()
}

/// `flags` are the tool's, and `options` say the same to CMake.
fn working_tree_follows(
    project: &WordsProject,
    kinds: &[Edit],
    flags: &str,
    options: &str,
    salt: u64,
) {
    let mut random = random(salt);
    let (mut commits, mut story) = (vec![project.commit()], Vec::new());
    for _ in 0..STEPS {
        if random.u8(..5) == 0 {
            commits.push(project.commit());
            let commit = random.choice(&commits).unwrap();
            project.sandbox.sh(&format!("git -C repo checkout -q {commit}"));
            story.push("check out another commit".to_owned());
        } else {
            for edit in some_edits(&mut random, kinds) {
                project.edit(edit);
                story.push(format!("{edit:?}"));
            }
        }
        let mode =
            *random.choice(&["--incremental", "--incremental", "--incremental", ""]).unwrap();
        story.push(format!("build {mode}"));
        let run = project.run(&format!("$XTASK build rccl --source repo {flags} {mode}"));
        assert_eq!(
            project.words_in("repo/build/release/librccl.so"),
            project.built_from_nothing(options),
            "{story:#?}\n{}",
            run.output()
        );
    }
}

#[test]
fn a_working_tree_built_with_make_holds_what_a_build_from_nothing_does() {
    working_tree_follows(&WordsProject::new("rccl"), &[IN_CHECKOUT, OUTSIDE].concat(), "", "", 1);
}

#[test]
fn a_working_tree_built_with_ninja_holds_what_a_build_from_nothing_does() {
    working_tree_follows(
        &WordsProject::new("rccl"),
        &[IN_CHECKOUT, OUTSIDE].concat(),
        "--ninja",
        "",
        2,
    );
}

#[test]
fn a_reused_gpu_link_holds_what_a_new_one_does() {
    let (flags, options) = ("--ninja --no-device-linker", "-DENABLE_DEVICE_LINKER=OFF");
    working_tree_follows(&WordsProject::with_steps(), IN_STEPS, flags, options, 4);
}

#[test]
fn reused_kernels_of_a_driver_hold_what_new_ones_do() {
    working_tree_follows(&WordsProject::with_steps(), IN_STEPS, "", "", 5);
}

#[test]
fn commits_built_in_any_order_hold_what_builds_from_nothing_do() {
    let (project, mut random) = (WordsProject::new("rocfft"), random(3));
    let mut commits = Vec::new();
    for _ in 0..STEPS {
        let kinds = [&[Edit::Word("aot", "library/src/aot.cpp")], IN_CHECKOUT].concat();
        let edits = some_edits(&mut random, &kinds);
        edits.iter().for_each(|edit| project.edit(*edit));
        commits.push((project.commit(), edits, project.built_from_nothing("")));
    }
    let story = format!("{commits:#?}");
    random.shuffle(&mut commits[STEPS / 2..]);
    for (commit, _, expected) in commits {
        let run = project.run(&format!(
            "$XTASK perf-build rocfft {commit} --repo repo --dest built \
             --cmake-options '-DBUILD_CLIENTS_BENCH=OFF -DCMAKE_TOOLCHAIN_FILE=toolchain-linux.cmake'"
        ));
        assert_eq!(
            project.words_in("built/lib/librocfft.so"),
            expected,
            "{story}\n{}",
            run.output()
        );
    }
}
