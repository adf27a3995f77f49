//! Pairing the kernels of two builds, and judging what changed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::inventory::{Figures, Inventory, Kernel, Kind};
use super::rules::{Rules, Tolerances};

/// The order is that of the reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Worse,
    /// It is worse, but within the team's tolerances.
    Allowed,
    Better,
    /// Only its registers, LDS or size differ.
    Changed,
    New,
    Gone,
    Same,
}

impl Verdict {
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One kernel on one GPU.
#[derive(Serialize)]
pub struct Pair<'a> {
    pub verdict: Verdict,
    pub name: &'a str,
    pub kind: Kind,
    pub gpu: &'a str,
    pub before: Option<Figures>,
    pub after: Option<Figures>,
}

/// How much more there is of spills and scratch, and how much less occupancy. Only what both sides know counts.
fn losses(before: &Figures, after: &Figures) -> Tolerances {
    let more = |from: Option<u32>, to: Option<u32>| {
        from.zip(to).map_or(0, |(from, to)| u64::from(to.saturating_sub(from)))
    };
    let spills =
        more(before.vgpr_spills, after.vgpr_spills) + more(before.sgpr_spills, after.sgpr_spills);
    let has_become_unbounded = after.dynamic_stack && !before.dynamic_stack;
    let scratch = if has_become_unbounded { u64::MAX } else { more(before.scratch, after.scratch) };
    [spills, scratch, more(after.occupancy, before.occupancy)]
}

fn judge(before: &Figures, after: &Figures, tolerances: impl FnOnce() -> Tolerances) -> Verdict {
    let lost = losses(before, after);
    let differs =
        |(from, to): (Option<u32>, Option<u32>)| from.zip(to).is_some_and(|(from, to)| from != to);
    if lost != [0; 3] {
        let is_allowed = lost.into_iter().zip(tolerances()).all(|(lost, allowed)| lost <= allowed);
        if is_allowed { Verdict::Allowed } else { Verdict::Worse }
    } else if losses(after, before) != [0; 3] {
        Verdict::Better
    } else if before.values().into_iter().zip(after.values()).any(differs) {
        Verdict::Changed
    } else {
        Verdict::Same
    }
}

/// Several source files may each have a kernel of one name. The equal ones pair off, and the others pair from the
/// cheapest up, so that a new order of linking is no change.
fn pair_off(before: &[Figures], after: &[Figures]) -> BTreeSet<(Figures, Figures)> {
    let by_cost = |all: &[Figures]| {
        let mut sorted = all.to_vec();
        sorted.sort_by_key(|it| {
            (it.scratch, it.vgpr_spills, it.sgpr_spills, Reverse(it.occupancy), *it)
        });
        sorted
    };
    let (before, after) = (by_cost(before), by_cost(after));
    let mut unmatched = BTreeMap::<Figures, isize>::new();
    before.iter().for_each(|figures| *unmatched.entry(*figures).or_default() += 1);
    let known: BTreeSet<_> = before.iter().collect();
    after.iter().for_each(|figures| *unmatched.entry(*figures).or_default() -= 1);
    let mut left_over = |figures: &Figures, sign: isize| {
        let count = unmatched.get_mut(figures).filter(|count| count.signum() == sign);
        count.map(|count| *count -= sign).is_some()
    };
    let mut went = Vec::from_iter(before.iter().filter(|it| left_over(it, 1))).into_iter();
    let mut pairs = BTreeSet::new();
    for now in &after {
        // A further one is like an earlier one, or else is held against the dearest.
        let then = if left_over(now, -1) { went.next() } else { None };
        let then = then.or(known.get(now).copied()).or(before.last());
        pairs.extend(then.map(|then| (*then, *now)));
    }
    pairs
}

fn by_gpu(kernel: Option<&Kernel>) -> BTreeMap<&str, Vec<Figures>> {
    let mut codes = BTreeMap::<_, Vec<_>>::new();
    for code in kernel.iter().flat_map(|kernel| &kernel.codes) {
        codes.entry(code.gpu.as_str()).or_default().push(code.figures);
    }
    codes
}

/// Every kernel of either build, the worst first.
pub fn compare<'a>(old: &'a Inventory, new: &'a Inventory, rules: &Rules) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    let only_old = old.kernels.iter().filter(|(symbol, _)| !new.kernels.contains_key(*symbol));
    for (symbol, Kernel { name, kind, .. }) in new.kernels.iter().chain(only_old) {
        let [before, after] = [old, new].map(|inventory| by_gpu(inventory.kernels.get(symbol)));
        for gpu in before.keys().chain(after.keys()).copied().collect::<BTreeSet<_>>() {
            let mut add = |verdict, before, after| {
                pairs.push(Pair { verdict, name, kind: *kind, gpu, before, after })
            };
            match (before.get(gpu), after.get(gpu)) {
                (Some(before), Some(after)) => {
                    for (before, after) in pair_off(before, after) {
                        add(
                            judge(&before, &after, || rules.tolerances(name, gpu)),
                            Some(before),
                            Some(after),
                        );
                    }
                }
                (Some(before), None) => add(Verdict::Gone, before.first().copied(), None),
                (None, after) => add(
                    Verdict::New,
                    None,
                    after.and_then(|all| all.iter().max_by_key(|it| it.spills())).copied(),
                ),
            }
        }
    }
    pairs.sort_by_cached_key(|pair| {
        let (before, after) = (pair.before.unwrap_or_default(), pair.after.unwrap_or_default());
        let growth =
            i64::from(after.code_size.unwrap_or(0)) - i64::from(before.code_size.unwrap_or(0));
        (
            pair.verdict,
            Reverse((losses(&before, &after), losses(&after, &before), growth)),
            pair.name,
        )
    });
    pairs
}

impl Pair<'_> {
    /// How many sides have a figure by which it could be found worse, if both have the kernel.
    pub fn sides_with_figures(&self) -> Option<usize> {
        Some([self.before?, self.after?].iter().filter(|side| side.scratch.is_some()).count())
    }
}

/// Says what the comparison could not judge, although it should have.
pub fn blind_spot(pairs: &[Pair]) -> Option<String> {
    let judged = pairs.iter().filter(|pair| pair.sides_with_figures() == Some(2));
    let judged = &judged.map(|pair| pair.gpu).collect::<BTreeSet<_>>();
    let processor = |gpu: &str| gpu.split(':').next().map(str::to_owned);
    let with =
        |verdict| pairs.iter().filter(move |it| it.verdict == verdict && !judged.contains(it.gpu));
    let went: BTreeSet<_> = with(Verdict::Gone).map(|pair| processor(pair.gpu)).collect();
    if judged.is_empty() {
        Some("the two have no kernel for the same GPU in common".to_owned())
    } else if let Some(Pair { gpu, .. }) =
        with(Verdict::New).find(|it| went.contains(&processor(it.gpu)))
    {
        Some(format!("the two have no kernel in common for {gpu}"))
    } else {
        // Only the figures of RCCL's driver have spills for a function, and they are there for all or for none.
        let has_spills = |side: Option<Figures>| side.map(|figures| figures.vgpr_spills.is_some());
        let one_sided = pairs.iter().find(|it| {
            has_spills(it.before).zip(has_spills(it.after)).is_some_and(|(a, b)| a != b)
        })?;
        Some(format!(
            "only one of the two has the figures of {}, which are in its build tree",
            one_sided.name
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::base::property::check;

    #[test]
    fn among_kernels_of_one_name_none_gets_worse_unnoticed_and_their_order_is_no_change() {
        let figures = |scratch: &u32| Figures { scratch: Some(*scratch), ..Figures::default() };
        check((vec(0..3_u32, 1..5), 0..4_usize), |(scratches, at)| {
            let before = Vec::from_iter(scratches.iter().map(figures));
            let mut after = before.clone();
            after.reverse();
            let changes = |after: &[Figures]| {
                pair_off(&before, after)
                    .into_iter()
                    .filter(|(from, to)| from != to)
                    .collect::<Vec<_>>()
            };
            assert_eq!(changes(&after), []);
            let grown =
                Vec::from_iter(after.iter().map(|it| Figures { code_size: Some(4), ..*it }));
            assert!(changes(&grown).iter().all(|(from, to)| from.scratch == to.scratch));
            let at = at % after.len();
            let was = after[at];
            after[at] = figures(&(was.scratch.unwrap() + 1));
            assert_eq!(changes(&after), [(was, after[at])]);
        });
    }
}
