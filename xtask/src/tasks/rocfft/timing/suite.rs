//! The problems to time: a suite of the checkout's, a file of tokens, single tokens, or our own few.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::problem::Problem;
use crate::base::failure::{Failure, FailureKind};
use crate::base::limits::Limit;
use crate::base::text::{join, list_items, nearest, quote};
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::host;
use crate::host::git::{Commit, SourceRepository};
use crate::tasks::rocfft::library::ROCFFT;

const READER: &str = include_str!("suite.py");
const SCRIPTS: &str = "scripts/perf";
const SUITES: &str = "suites.py";
const MOST_PROBLEMS: usize = 100_000;

/// The default suite has a size for each of rocFFT's main plans: one kernel, several, Bluestein's, 2D and 3D. The
/// batches bring each to some millions of elements, so that the launch does not dominate the time.
const OWN_SIZES: [(&str, u32); 8] = [
    ("64", 131_072),
    ("243", 32_768),
    ("4096", 2048),
    ("1048576", 8),
    ("8191", 512),
    ("256_256", 128),
    ("64_64_64", 32),
    ("200_200_200", 1),
];
const OWN_KINDS: [(&str, &str); 3] = [
    ("complex_forward", "single_op"),
    ("real_forward", "single_op"),
    ("complex_inverse", "double_ip"),
];

/// The problems that share one of `rocfft-perf`'s data files.
#[derive(Default)]
pub struct Group {
    pub meta: BTreeMap<String, String>,
    pub members: Vec<Problem>,
}

#[derive(Default)]
pub struct ProblemSuite {
    /// Each problem is listed once, however many groups have it.
    pub problems: Vec<Problem>,
    /// The groups are keyed by their tag.
    pub groups: BTreeMap<String, Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum SuiteReply {
    Problems(Vec<SuiteEntry>),
    Known(Vec<String>),
    Missing(String),
}

#[derive(Deserialize)]
struct SuiteEntry {
    token: String,
    tag: Option<String>,
    meta: BTreeMap<String, String>,
}

/// Where the suites that have a name come from.
pub struct SuiteSource<'a> {
    pub repository: &'a SourceRepository,
    /// The suites are read from this commit if the repository has no checkout.
    pub commit: &'a Commit,
}

impl ProblemSuite {
    pub fn gather(
        exec: &Executor,
        suites: &[String],
        tokens: &[String],
        source: &SuiteSource,
    ) -> Result<ProblemSuite> {
        let mut suite = ProblemSuite::default();
        for token in tokens.iter().flat_map(|typed| list_items(typed)) {
            suite.add_token(token, "--problem")?;
        }
        for typed in suites.iter().map(|typed| typed.trim()) {
            let path = paths::absolute(typed);
            match typed.rsplit_once(':') {
                _ if path.exists() && !path.is_dir() => suite.add_file(&path)?,
                Some((file, name)) => suite.add_named(exec, source, &python_file(file)?, name)?,
                None if typed.contains(['/', '.']) => {
                    refuse!("there is no file {}", path.display(); "give --suite a suite's name, or a file of tokens")
                }
                None => list_items(typed)
                    .try_for_each(|name| suite.add_named(exec, source, SUITES.as_ref(), name))?,
            }
        }
        if suites.is_empty() && tokens.is_empty() {
            for (lengths, batch) in OWN_SIZES {
                for (kind, form) in OWN_KINDS {
                    let token = format!("{kind}_len_{lengths}_{form}_batch_{batch}");
                    suite.add_token(&token, "the default suite")?;
                }
            }
        }
        if suite.problems.is_empty() && !exec.is_dry_run() {
            refuse!("there is no problem to time"; "give --problem a token, or --suite a suite that is not empty");
        }
        suite.problems = crate::base::text::unique(suite.problems);
        Ok(suite)
    }

    fn add(&mut self, listed: SuiteEntry, origin: &str) -> Result<()> {
        if self.problems.len() == MOST_PROBLEMS {
            refuse!("{origin}: there are more than {MOST_PROBLEMS} problems"; "divide them among several runs");
        }
        let problem: Problem = listed.token.parse().map_err(|mistake: String| {
            let (cause, cure) = mistake.rsplit_once("; ").unwrap_or((&mistake, ""));
            refusal!("{origin}: {:.200?} is not a problem: {cause}", listed.token; "{cure}")
        })?;
        let group = self.groups.entry(listed.tag.unwrap_or_else(|| problem.tag())).or_default();
        group.meta.extend(listed.meta);
        group.members.push(problem.clone());
        self.problems.push(problem);
        Ok(())
    }

    fn add_token(&mut self, token: &str, origin: &str) -> Result<()> {
        self.add(SuiteEntry { token: token.to_owned(), tag: None, meta: BTreeMap::new() }, origin)
    }

    fn add_file(&mut self, file: &Path) -> Result<()> {
        if file.extension().is_some_and(|extension| extension == "py") {
            refuse!("{} is a program, and may have many suites", file.display(); "name one, as in {}:NAME", quote(file));
        }
        let text = files::read_as_saved(file, Limit::Text)
            .with_context(|| format!("cannot read {}", file.display()))?;
        let before = self.problems.len();
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            for token in list_items(line.split('#').next().unwrap_or_default()) {
                self.add_token(token, &format!("{}:{}", file.display(), index + 1))?;
            }
        }
        if self.problems.len() == before {
            refuse!("{} has no problem in it", file.display(); "write one of rocFFT's tokens on each line");
        }
        Ok(())
    }

    fn add_named(
        &mut self,
        exec: &Executor,
        source: &SuiteSource,
        file: &Path,
        name: &str,
    ) -> Result<()> {
        let python = host::require("python3")?;
        let scratch = exec.scratch_dir(&[])?;
        let Some(scripts) = source.scripts(exec, scratch.path())? else { return Ok(()) };
        // A suite is a program of the checkout's, which a dry run must not run.
        if exec.is_dry_run() {
            exec.report.note(format!("not yet known: the problems of the suite {name}"));
            return Ok(());
        }
        let most = (MOST_PROBLEMS + 1).to_string();
        let mut reader = cmd!("{python} -B -c {READER} {scripts} {file} {name} {most}");
        let read = exec.read(reader.current_dir(scratch.path()));
        exec.check_interruption()?;
        let answer = read.map_err(|error| {
            let details = error.downcast_ref::<Failure>().map(|failure| failure.details.clone());
            Failure::new(FailureKind::Refused, format!("the suite {name} cannot be read: {error}"))
                .details(details.unwrap_or_default())
                .help("mend it, or give --suite a file of tokens")
        })?;
        // Only the last line is the answer, since a program that a suite starts may print too.
        match serde_json::from_str(answer.lines().last().unwrap_or_default())? {
            SuiteReply::Problems(all) => all
                .into_iter()
                .try_for_each(|listed| self.add(listed, &format!("the suite {name}"))),
            SuiteReply::Known(names) => refuse!(
                "{} has no suite called {name}, and there is no such file", file.display();
                "the nearest is {}; it has {}", nearest(name, names.iter().map(String::as_str)), join(&names, ", ")
            ),
            SuiteReply::Missing(module) => refuse!(
                "{} needs the Python module {module}", file.display();
                "install it for {}, or activate an environment that has it; rocFFT's suites need numpy and sympy",
                python.display()
            ),
        }
    }
}

/// As `rocfft-perf` does, this adds a missing `.py`.
fn python_file(typed: &str) -> Result<PathBuf> {
    let path = paths::absolute(typed);
    [path.clone(), path.with_extension("py")].into_iter().find(|file| file.is_file()).ok_or_else(|| {
        refusal!("there is no file {}", path.display(); "give --suite a NAME, a FILE of tokens, or FILE.py:NAME")
    })
}

impl SuiteSource<'_> {
    /// rocFFT's `scripts/perf`, or an archive of it in `scratch`. A dry run may not have fetched it.
    fn scripts(&self, exec: &Executor, scratch: &Path) -> Result<Option<PathBuf>> {
        let SuiteSource { repository, commit } = self;
        if let Some(top) = repository.checkout_top(exec)? {
            let in_monorepo = top.join(ROCFFT.in_monorepo);
            let dir = if in_monorepo.exists() { in_monorepo } else { top }.join(SCRIPTS);
            if dir.join(SUITES).exists() {
                return Ok(Some(dir));
            }
        }
        let hash = repository.committed(commit);
        for tree in
            [format!("{hash}:{}/{SCRIPTS}", ROCFFT.in_monorepo), format!("{hash}:{SCRIPTS}")]
        {
            if commit.is_known() && repository.object(exec, &format!("{tree}/{SUITES}"))?.is_some()
            {
                let archive = scratch.join("perf.zip");
                repository.archive(exec, &tree, &archive)?;
                return Ok(Some(archive));
            }
        }
        if exec.is_dry_run() && repository.local_checkout().is_none() {
            exec.report.note(format!("not yet known: the suites of {}", commit.name));
            return Ok(None);
        }
        refuse!("{} has no {SCRIPTS}/{SUITES}", commit.name; "give --suite a file of tokens")
    }
}
