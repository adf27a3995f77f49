//! Working through a list on a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Builder;

/// `work` is skipped if the system has no thread to spare, so the run must be able to do without it.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    let _ = Builder::new().spawn(work);
}

/// Results come in the order of `items`. `work` also gets its worker's number, from 0.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    workers: usize,
    work: impl Fn(usize, &T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = |worker| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices
            .map_while(|index| Some((index, work(worker, items.get(index)?))))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..workers.min(items.len()))
            // Under a limit on processes, fewer workers do it all.
            .map_while(|worker| Builder::new().spawn_scoped(scope, move || drain(worker)).ok())
            .collect();
        let mut results = drain(0);
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
