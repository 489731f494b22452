//! Spreads many small, like pieces of work over the cores.

use std::num::NonZero;
use std::thread;

use super::threads;

/// `work` on each item, in order. A thread is started only for a share of `least_share` or more.
pub fn spread<T: Sync, R: Send>(items: &[T], least_share: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    if items.len() < 2 * least_share {
        return map(items);
    }
    let count = thread::available_parallelism().map_or(1, NonZero::get).min(items.len() / least_share);
    let shares = items.chunks(items.len().div_ceil(count));
    threads::at_once(shares, count, map).into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_worked_on_once_and_keeps_its_place() {
        for count in 0..40 {
            let items: Vec<usize> = (0..count).collect();
            assert_eq!(super::spread(&items, 3, |item| *item), items);
        }
    }
}
