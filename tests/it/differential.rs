//! Random edits and orders of commits, each compared with a build from nothing. `SEEDS='1 2'` tries others.

use crate::support::words::{
    Edit, IN_CHECKOUT, IN_SHARED_HEADERS, IN_STEPS, OUTSIDE, WordsProject,
};

const ROUNDS: usize = 10;
const RDC: [&str; 2] = ["--ninja --no-device-linker", "-DENABLE_DEVICE_LINKER=OFF"];

/// `salt` gives each test other edits.
fn for_each_seed(salt: u64, test: impl Fn(fastrand::Rng)) {
    for seed in std::env::var("SEEDS").unwrap_or("0".to_owned()).split_whitespace() {
        println!("seed {seed}");
        test(fastrand::Rng::with_seed(seed.parse::<u64>().unwrap() * 100 + salt));
    }
}

/// Half of the rounds edit only a unit, after which most of a tree is kept.
fn some_edits(random: &mut fastrand::Rng, kinds: &[Edit]) -> Vec<Edit> {
    let kinds = if random.bool() { &kinds[..3] } else { kinds };
    (0..random.usize(1..=2)).map(|_| *random.choice(kinds).unwrap()).collect()
}

/// `flags` are the tool's, and `options` say the same to CMake.
fn working_tree_follows(
    project: WordsProject,
    kinds: &[Edit],
    [flags, options]: [&str; 2],
    mut random: fastrand::Rng,
) {
    let (mut commits, mut story) = (vec![project.commit()], Vec::new());
    for _ in 0..ROUNDS {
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

fn all_edits() -> Vec<Edit> {
    [IN_CHECKOUT, OUTSIDE].concat()
}

#[test]
fn a_working_tree_built_with_make_holds_what_a_build_from_nothing_does() {
    for_each_seed(1, |random| {
        working_tree_follows(WordsProject::new("rccl"), &all_edits(), ["", ""], random)
    });
}

#[test]
fn a_working_tree_built_with_ninja_holds_what_a_build_from_nothing_does() {
    for_each_seed(2, |random| {
        working_tree_follows(WordsProject::new("rccl"), &all_edits(), ["--ninja", ""], random)
    });
}

#[test]
fn a_reused_gpu_link_holds_what_a_new_one_does() {
    for_each_seed(4, |random| {
        working_tree_follows(WordsProject::with_steps(), IN_STEPS, RDC, random)
    });
}

#[test]
fn embedded_kernels_of_a_driver_hold_what_new_ones_do() {
    for_each_seed(5, |random| {
        working_tree_follows(WordsProject::with_steps(), IN_STEPS, ["", ""], random)
    });
}

#[test]
fn kernels_that_share_their_headers_hold_what_new_ones_do() {
    let project = || WordsProject::with_steps().with_shared_headers();
    for_each_seed(9, |mut random| {
        let shape = *random.choice(&[RDC, ["--ninja", ""]]).unwrap();
        let shape = [&format!("{} --precompile-headers", shape[0]), shape[1]];
        working_tree_follows(project(), IN_SHARED_HEADERS, shape, random)
    });
}

#[test]
fn commits_built_in_any_order_hold_what_builds_from_nothing_do() {
    for_each_seed(3, |random| commits_follow(WordsProject::new("rocfft"), random));
}

#[test]
#[ignore = "needs clang's new offload driver; scripts/test-current.sh runs it"]
fn under_the_new_driver_each_shape_of_rccl_holds_what_a_build_from_nothing_does() {
    let project = || WordsProject::with_steps().with_new_offload_driver();
    for_each_seed(6, |random| working_tree_follows(project(), IN_STEPS, RDC, random));
    for_each_seed(7, |random| working_tree_follows(project(), IN_STEPS, ["", ""], random));
}

#[test]
#[ignore = "needs clang's new offload driver; scripts/test-current.sh runs it"]
fn under_the_new_driver_commits_hold_what_builds_from_nothing_do() {
    for_each_seed(8, |random| {
        commits_follow(WordsProject::new("rocfft").with_new_offload_driver(), random)
    });
}

fn commits_follow(project: WordsProject, mut random: fastrand::Rng) {
    let mut commits = Vec::new();
    for _ in 0..ROUNDS {
        let kinds = [&[Edit::Word("aot", "library/src/aot.cpp")], IN_CHECKOUT].concat();
        let edits = some_edits(&mut random, &kinds);
        edits.iter().for_each(|edit| project.edit(*edit));
        commits.push((project.commit(), edits, project.built_from_nothing("")));
    }
    let story = format!("{commits:#?}");
    random.shuffle(&mut commits[ROUNDS / 2..]);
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
