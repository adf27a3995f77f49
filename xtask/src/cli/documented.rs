//! Every command line in the README and the docs must parse.

use std::path::Path;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::Cli;
use super::words::read_words;
use crate::base::{files, scratch};

/// The command lines in code blocks and between backticks, each as its words from `xtask` on.
fn command_lines_in(page: &str) -> Vec<Vec<String>> {
    let page = page.replace("\\\n", " ");
    let pieces = page.split("```").enumerate().flat_map(|(number, part)| match number % 2 {
        0 => part.split('`').skip(1).step_by(2).collect::<Vec<_>>(),
        _ => part.lines().collect(),
    });
    let words = |piece: &str| {
        let at = piece
            .match_indices("xtask ")
            .map(|(at, _)| at)
            .find(|at| *at == 0 || piece[..*at].ends_with([' ', '(', '\'']))?;
        let (before, line) = piece.split_at(at);
        // A shell comment, a Cargo alias and a usage pattern are not command lines.
        if before.contains('#') || line.starts_with("xtask =") || line.starts_with("xtask <") {
            return None;
        }
        let end = [" #", " > ", "' }", ")"].iter().filter_map(|mark| line.find(mark)).min();
        Some(shlex::split(&line[..end.unwrap_or(line.len())]).expect(piece))
    };
    pieces.filter_map(words).collect()
}

fn parses(words: &[String]) -> bool {
    let wheels = scratch::tree(&[("fbgemm_gpu_cpu-1.8.0-cp312-cp312-linux_x86_64.whl", "")]);
    let filled_in = words.iter().map(|word| match word.as_str() {
        "SHELL" => "bash".to_owned(),
        "$SHARD" | "$CI_NODE_INDEX/$CI_NODE_TOTAL" => "1/2".to_owned(),
        "fbgemm_gpu/dist" => wheels.path().display().to_string(),
        _ => word.clone(),
    });
    let complaint = read_words(&mut Cli::command(), filled_in.skip(1).map(Into::into).collect())
        .err()
        .map(|error| error.kind());
    matches!(complaint, None | Some(ErrorKind::DisplayHelp | ErrorKind::DisplayVersion))
}

#[test]
fn every_command_line_in_the_docs_parses() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = ["*.md", "docs/*.md"].map(|pattern| files::matching(top, pattern)).concat();
    let lines: Vec<_> =
        pages.iter().flat_map(|page| command_lines_in(&files::read_best_effort(page))).collect();
    // tests/it/quick/settings.rs runs the documented alias.
    let wrong = lines.iter().filter(|words| words[1] != "quick" && !parses(words));
    assert_eq!(wrong.map(|words| words.join(" ")).collect::<Vec<_>>(), [""; 0]);
    assert!(lines.len() > 50, "{lines:#?}");
}

#[test]
fn a_wrong_line_is_noticed_wherever_it_stands() {
    let page = "Run `cargo xtask biuld`.\n```sh\nA=1 xtask build rccl \\\n --nnja # why\nxtask doctor\n```";
    let parsed: Vec<bool> = command_lines_in(page).iter().map(|words| parses(words)).collect();
    assert_eq!(parsed, [false, false, true]);
}
