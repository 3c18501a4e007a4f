//! Spreads rocbuild's own work, such as hashing and compressing, over a few cores.

use std::{
    panic::resume_unwind,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// More would mostly wait for the disk, and a login node's cores are shared.
const MOST: usize = 8;

pub fn count() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MOST.min(*CORES)
}

/// Calls `work` for the items side by side, and returns the results in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            results.push((index, work(item)));
        }
    };
    let mut results = thread::scope(|scope| {
        // This thread works too, so a limit on the number of threads costs only time.
        let helpers: Vec<_> = (1..items.len())
            .take_while(|number| *number < count())
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, take_items).ok())
            .collect();
        let mut results = take_items();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_are_in_the_order_of_the_items() {
        for length in [0, 1, 2, 5000] {
            let items = Vec::from_iter(0..length);
            let doubled = super::map(&items, |item| {
                std::thread::yield_now();
                item * 2
            });
            assert_eq!(doubled, Vec::from_iter((0..length).map(|item| item * 2)));
        }
    }
}
