//! The commits between two, as a bisection walks them.

use anyhow::Result;

use crate::base::text::quote;
use crate::exec::Executor;
use crate::host::git::{Commit, SourceRepository};
use crate::tasks::rocfft::library::ROCFFT;

pub struct History {
    /// The commits from the fast end to the slow one, following first parents.
    pub commits: Vec<Commit>,
    /// Whether the second commit is where the two branches part, and so no descendant of the first.
    has_fork: bool,
    /// Whether the last commit is one of the monorepo that does not touch rocFFT.
    ends_elsewhere: bool,
}

impl History {
    pub fn between(
        exec: &Executor,
        repository: &SourceRepository,
        fast: &Commit,
        slow: &Commit,
    ) -> Result<History> {
        let mut history =
            History { commits: vec![fast.clone()], has_fork: false, ends_elsewhere: false };
        if fast.is_working_tree() {
            refuse!("the working tree comes after every commit"; "give the older commit first, and {} as SLOW", fast.name);
        }
        // A dry run has fetched nothing.
        if [fast, slow].iter().any(|commit| !commit.is_known()) {
            history.commits.push(slow.clone());
            return Ok(history);
        }
        let tip = repository.committed(slow);
        let range = format!("{}..{tip}", fast.hash);
        let mut hashes = repository.first_parents(exec, &range, &[])?;
        let has_only_edits = slow.is_working_tree() && tip == fast.hash;
        if hashes.is_empty() && !has_only_edits {
            refuse!(
                "{} has nothing that {} lacks", slow.name, fast.name;
                "give the older commit first; this finds slowdowns, and not what made a commit faster"
            );
        }
        if let Some(oldest) = hashes.first() {
            let Some(parent) = repository.object(exec, &format!("{oldest}^"))? else {
                refuse!(
                    "the history of {} does not reach back to {}", slow.name, fast.name;
                    "in a shallow clone, run `git -C {} fetch --unshallow`", quote(repository.local_checkout().unwrap_or(".".as_ref()))
                );
            };
            history.has_fork = parent != fast.hash;
            if history.has_fork {
                history.commits.push(Commit::of_hash(&parent));
            }
        }
        if repository.object(exec, &format!("{tip}:{}", ROCFFT.in_monorepo))?.is_some() {
            hashes =
                repository.first_parents(exec, &range, &[&format!(":/{}", ROCFFT.in_monorepo)])?;
            history.ends_elsewhere = !slow.is_working_tree() && hashes.last() != Some(&slow.hash);
        }
        history.commits.extend(
            hashes.iter().filter(|hash| **hash != slow.hash).map(|hash| Commit::of_hash(hash)),
        );
        history.commits.push(slow.clone());
        Ok(history)
    }

    /// Why the commit at `at` need not be at fault, although the one before it is fast and it is slow.
    pub fn doubt_about(&self, at: usize) -> Option<String> {
        let (before, commit) = (&self.commits[at - 1].name, &self.commits[at].name);
        if self.has_fork && at == 1 {
            Some(format!(
                "{commit}, where the two branches part, is slow already, so {before} has a gain of its own branch"
            ))
        } else if self.ends_elsewhere && at == self.commits.len() - 1 {
            Some(format!(
                "no commit there touches {}, so the cause is elsewhere in the monorepo",
                ROCFFT.in_monorepo
            ))
        } else {
            None
        }
    }
}
