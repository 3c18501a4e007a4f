//! Spreads rocbuild's own work, such as hashing and compressing, over a few cores.

use std::{
    panic::resume_unwind,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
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
    let helpers = count().min(items.len()).saturating_sub(1);
    gather(helpers, || {}, take_items)
}

/// Like `map`, for work whose second stage mostly waits for the disk. That stage has threads of its
/// own, so that no core is idle while there are items to start.
pub fn map_in_stages<T: Sync, M: Send, R: Send>(
    items: &[T],
    first: impl Fn(&T) -> M + Sync,
    second: impl Fn(&T, M) -> R + Sync,
) -> Vec<R> {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    let next = || receiver.lock().ok()?.recv().ok();
    let start_items = move || {
        let indices = Vec::from_iter(0..items.len());
        map(&indices, |&index| {
            // The receiver outlives the sender, so this cannot fail.
            let _ = sender.send((index, first(&items[index])));
        });
    };
    let finish_items = || {
        let started = std::iter::from_fn(next);
        let finished = started.map(|(index, it): (usize, M)| (index, second(&items[index], it)));
        finished.collect()
    };
    gather(count().min(items.len()), start_items, finish_items)
}

/// Runs `work` on some helper threads, and after `first` on this thread too, so that a limit on the
/// number of threads costs only time. Returns the results in the order of their indices.
fn gather<R: Send>(
    helpers: usize,
    first: impl FnOnce(),
    work: impl Fn() -> Vec<(usize, R)> + Sync,
) -> Vec<R> {
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, &work).ok())
            .collect();
        first();
        let mut results = work();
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

    #[test]
    fn first_stages_go_on_while_second_stages_wait() {
        let items = Vec::from_iter(0..100);
        let all_started = std::sync::OnceLock::new();
        let first = |item: &usize| {
            if Some(item) == items.last() {
                all_started.set(()).unwrap();
            }
            item * 2
        };
        let tripled = super::map_in_stages(&items, first, |item, doubled| {
            all_started.wait();
            item + doubled
        });
        assert_eq!(tripled, Vec::from_iter(items.iter().map(|item| item * 3)));
    }
}
