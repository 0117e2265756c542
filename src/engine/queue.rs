//! Shares the functions of one heavy file among threads. The results do not depend on how many.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::analysis::{Budget, Cost};

/// Another thread must read the file and its headers anew. After this many steps that is worth it.
const HEAVY: u64 = 100_000_000;

/// Numbered pieces of work, of which each has a [budget](Budget::for_function) of its own.
pub(super) struct Queue<R> {
    length: usize,
    next: AtomicUsize,
    /// What the scan has left for all of them.
    steps: u64,
    /// What the finished ones have used, without what they share. It is at most what they will be charged.
    used: AtomicU64,
    done: Mutex<BTreeMap<usize, (R, Cost)>>,
}

impl<R> Queue<R> {
    pub fn new(length: usize, scan: &Budget) -> Self {
        Self {
            length,
            next: AtomicUsize::new(0),
            steps: scan.steps_left(),
            used: AtomicU64::new(0),
            done: Mutex::default(),
        }
    }

    /// Does the next piece. Whether there was one that the scan may still be able to pay for.
    pub fn advance(&self, work: impl FnOnce(usize, &Budget) -> R) -> bool {
        if self.used.load(Relaxed) >= self.steps {
            return false;
        }
        let number = self.next.fetch_add(1, Relaxed);
        if number >= self.length {
            return false;
        }
        let budget = Budget::for_function();
        let (result, cost) = (work(number, &budget), budget.cost());
        self.used.fetch_add(cost.own, Relaxed);
        let mut done = self.done.lock().expect("nothing panics with the lock");
        done.insert(number, (result, cost));
        true
    }

    /// Whether the work so far was heavy, and some is left for another thread.
    pub fn wants_help(&self) -> bool {
        self.used.load(Relaxed) >= HEAVY && self.next.load(Relaxed) + 1 < self.length
    }

    /// Charges the pieces in order. Those that come after the scan's budget is spent are `None`.
    pub fn settle(self, scan: &Budget) -> impl Iterator<Item = Option<R>> {
        let mut done = self
            .done
            .into_inner()
            .expect("nothing panics with the lock");
        (0..self.length).map(move |number| {
            let (result, cost) = done.remove(&number).filter(|_| !scan.is_spent())?;
            scan.charge(&cost);
            Some(result)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paid(threads: usize) -> Vec<Option<usize>> {
        let scan = Budget::for_scan();
        let queue = Queue::new(500, &scan);
        let work = |number: usize, budget: &Budget| {
            budget.spend(number % 7 * 20_000_000);
            budget.spend_once(number as u64 % 3, 50_000_000);
            number
        };
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| while queue.advance(work) {});
            }
        });
        queue.settle(&scan).collect()
    }

    #[test]
    fn the_budget_ends_at_the_same_piece_on_any_number_of_threads() {
        let alone = paid(1);
        assert_eq!((alone[9], alone[499]), (Some(9), None));
        assert_eq!(paid(4), alone);
    }
}
