//! `perf-bisect rocfft`: the first commit that is slow.

use anyhow::Result;

use super::comparison::{Comparison, ProblemResult, Side};
use super::history::History;
use super::options::{SharedOptions, one_commit};
use super::results::{Culprit, signed, tally};
use super::search::Search;
use super::session::TimingSession;
use super::symptom::{Speed, Symptom};
use crate::base::format::count;
use crate::base::text::join;
use crate::exec::Executor;
use crate::tasks::rocfft::commits::CommitBuild;

const EXAMPLES: &str = "\
Examples:
  cargo xtask perf-bisect rocfft rocm-6.1.2 develop --repo ~/rocFFT
  cargo xtask perf-bisect rocfft HEAD~40 HEAD --repo . --problem complex_forward_len_4096_single_op_batch_100";

/// Find the commit that made rocFFT slower
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// An older commit that is fast
    fast: String,
    /// A newer one that is slow, or .worktree for the files in --repo as they are
    slow: String,
    #[command(flatten)]
    shared: SharedOptions,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let names = [one_commit(&options.fast, "FAST")?, one_commit(&options.slow, "SLOW")?];
    let (mut session, ends) = TimingSession::open(exec, "perf-bisect", &options.shared, &names)?;
    let history = History::between(exec, &session.builder.repository, &ends[0], &ends[1])?;
    let builds = session.build(exec, &ends)?;
    if exec.is_dry_run() {
        let commits = count(history.commits.len() - 1, "commit");
        exec.report.note(format!("not yet known: which of {commits} is the first slow one"));
        return Ok(());
    }
    let [Some(fast), Some(slow)] = &builds[..] else {
        fail!("both ends must build"; "name a commit beside the one that failed, or give it --cmake-options");
    };
    let jobs = session.jobs(1);
    let mut comparisons = vec![session.compare(exec, [fast, slow], &jobs)?];
    let culprit = match Symptom::of(&comparisons[0]) {
        None => Culprit::None { reason: why_no_symptom(&comparisons[0]) },
        Some(symptom) => {
            let search = Search::new(history.commits.len());
            let bounds = [fast.clone(), slow.clone()];
            let mut bisection = Bisection {
                session: &mut session,
                history: &history,
                base: fast,
                symptom,
                search,
                bounds,
            };
            bisection.halve(exec)?;
            let step = bisection.compare(exec, bisection.bounds.clone().each_ref())?;
            let culprit = bisection.culprit(exec, &step)?;
            if let Some(rest) = unexplained(&comparisons[0], &step) {
                exec.report.warn(&rest);
                bisection.session.remarks.push(rest);
            }
            if bisection.bounds.iter().map(|build| &build.id).ne([&fast.id, &slow.id]) {
                comparisons.push(step);
            }
            culprit
        }
    };
    match session.conclude(exec, comparisons, Some(culprit))?.bisection {
        Some(Culprit::Range { .. }) => fail!("the first slow commit cannot be told"),
        Some(Culprit::None { reason }) => {
            fail!("{reason}"; "name the problems that you saw slow down, with --suite or --problem")
        }
        _ => Ok(()),
    }
}

struct Bisection<'a, 'b> {
    session: &'a mut TimingSession<'b>,
    history: &'a History,
    /// Every commit is timed against this one.
    base: &'a CommitBuild,
    symptom: Symptom,
    search: Search,
    /// The builds of the last commit known to be fast and of the first known to be slow.
    bounds: [CommitBuild; 2],
}

impl Bisection<'_, '_> {
    fn compare(&mut self, exec: &Executor, builds: [&CommitBuild; 2]) -> Result<Comparison> {
        let steps = self.history.commits.len().ilog2() as usize + 1;
        self.session.compare(exec, builds, &self.symptom.jobs(steps))
    }

    fn halve(&mut self, exec: &Executor) -> Result<()> {
        while let Some(at) = self.search.next() {
            let commit = &self.history.commits[at];
            let left = self.search.between().len() + 1;
            let steps = count(left.next_power_of_two().ilog2() as usize, "step");
            let (left, problems) =
                (count(left, "commit"), count(self.symptom.problems.len(), "problem"));
            exec.report.note(format!("{left} left, about {steps}, with {problems}"));
            let said = match self.classify(exec, at)? {
                Speed::Fast => "is fast".to_owned(),
                Speed::Slow => "is slow".to_owned(),
                Speed::Unknown(why) => {
                    self.search.skipped.push((at, why));
                    format!("{why}, so it is passed over")
                }
            };
            exec.report.note(format!("{} {said}", commit.name));
        }
        Ok(())
    }

    /// Moves one of the search's ends to the commit, unless its speed is unknown.
    fn classify(&mut self, exec: &Executor, at: usize) -> Result<Speed> {
        let Some(build) = self.session.build(exec, &self.history.commits[at..=at])?.pop().flatten()
        else {
            return Ok(Speed::Unknown("does not build"));
        };
        let speed = if build.has_code_of(&self.bounds[0]) {
            Speed::Fast
        } else if build.has_code_of(&self.bounds[1]) {
            Speed::Slow
        } else {
            let comparison = self.compare(exec, [self.base, &build])?;
            exec.report.note(tally(&comparison));
            self.symptom.classify(&comparison)
        };
        match speed {
            Speed::Fast => (self.search.fast, self.bounds[0]) = (at, build),
            Speed::Slow => (self.search.slow, self.bounds[1]) = (at, build),
            Speed::Unknown(_) => {}
        }
        Ok(speed)
    }

    /// `step` compares the two ends that are left.
    fn culprit(&self, exec: &Executor, step: &Comparison) -> Result<Culprit> {
        let (History { commits, .. }, at) = (self.history, self.search.slow);
        let skipped = self.search.skipped_between();
        let skipped = join(skipped.map(|(at, why)| format!("{} {why}", commits[*at].name)), ", ");
        let mut fast = step.base.clone();
        let reason = if self.symptom.shown_in(step).is_empty() {
            fast = Side::of(self.base);
            format!(
                "{} is slow, but not clearly slower than {}, so the time may have grown bit by bit",
                step.new.name, step.base.name
            )
        } else if !skipped.is_empty() {
            skipped
        } else if let Some(doubt) = self.history.doubt_about(at) {
            doubt
        } else {
            let subject = self.session.builder.repository.subject(exec, &commits[at])?;
            return Ok(Culprit::Found { commit: commits[at].id(), subject });
        };
        Ok(Culprit::Range { fast, slow: step.new.clone(), reason })
    }
}

fn why_no_symptom(ends: &Comparison) -> String {
    let (fast, slow) = (&ends.base.name, &ends.new.name);
    if ends.identical {
        format!("{fast} and {slow} have identical code")
    } else if let Some(why) = ends.why_inconclusive() {
        why
    } else {
        format!("{slow} is not slower than {fast} on any problem")
    }
}

/// Describes the regressions that the culprit does not explain, for which later commits may be at fault.
fn unexplained(ends: &Comparison, step: &Comparison) -> Option<String> {
    let is_explained = |whole: &&ProblemResult| {
        let part = step.regressions().find(|part| part.problem == whole.problem);
        let left = |part: &ProblemResult| {
            100.0 * (whole.percent() - part.percent()) / (100.0 + part.percent())
        };
        part.is_some_and(|part| left(part) <= ends.threshold_percent.max(whole.percent() / 4.0))
    };
    let rest: Vec<&ProblemResult> =
        ends.regressions().filter(|whole| !is_explained(whole)).collect();
    // A step with no regression is already reported as a range.
    step.regressions().next()?;
    let first = rest.first()?;
    let whole = first
        .change
        .map_or("fails".to_owned(), |change| format!("is at {}", signed(change.percent)));
    Some(format!(
        "this step does not explain all of {}: {} {whole} in {}; bisect again from {}",
        count(rest.len(), "problem"),
        first.token,
        ends.new.name,
        step.new.name
    ))
}
