//! The one budget of a scan. It counts steps, bytes and levels of recursion, never time, so that a
//! verdict is the same on every machine.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A step is the least work that is counted: one node of a walk, or one entry that is copied or
/// compared. It takes about ten nanoseconds.
const SCAN_STEPS: u64 = 3_000_000_000;
/// One function may take only this much, so that it leaves room for the others.
const FUNCTION_STEPS: u64 = 500_000_000;
/// What the analysis of one function may keep. It is all released before the next.
const FUNCTION_BYTES: usize = 384 << 20;
/// How deep the walks of one function may recurse. A worker thread's stack holds that much.
const MAX_LEVELS: usize = 20_000;

/// The work and memory that a scan, or one function of it, has used and may use.
#[derive(Clone, Debug)]
pub struct Budget {
    meter: Rc<Meter>,
    /// The bytes that are left.
    room: Cell<usize>,
}

#[derive(Clone, Debug, Default)]
struct Meter {
    limit: u64,
    steps: Cell<u64>,
    /// The steps of work whose result is cached, by its key.
    shared: RefCell<FxHashMap<u64, u64>>,
    /// Their sum, which is a part of `steps`.
    shared_steps: Cell<u64>,
    levels: Cell<usize>,
}

/// What the work on a function has used.
#[derive(Debug)]
pub struct Cost {
    /// The steps that no other function can share.
    pub own: u64,
    shared: FxHashMap<u64, u64>,
}

/// One level of a recursion, until it is dropped.
pub struct Level(Rc<Meter>);

impl Drop for Level {
    fn drop(&mut self) {
        self.0.levels.update(|levels| levels - 1);
    }
}

impl Budget {
    fn new(limit: u64) -> Self {
        Self {
            meter: Rc::new(Meter {
                limit,
                ..Meter::default()
            }),
            room: Cell::new(FUNCTION_BYTES),
        }
    }

    /// For all the work on one version of one file.
    pub fn for_scan() -> Self {
        Self::new(SCAN_STEPS)
    }

    /// For the work on one function. Its scan is to be [charged](Self::charge) with the [cost](Self::cost).
    pub fn for_function() -> Self {
        Self::new(FUNCTION_STEPS)
    }

    /// Lends a part to the work on one function, and charges what that has used.
    pub fn with_part<R>(&self, work: impl FnOnce(&Budget) -> R) -> R {
        let part = Self::new(if self.is_spent() { 0 } else { FUNCTION_STEPS });
        let result = work(&part);
        self.charge(&part.cost());
        result
    }

    /// The same steps, for work that releases its memory when it is done. It may keep a `share`th
    /// of what a function may.
    pub fn with_own_memory(&self, share: usize) -> Self {
        Self {
            meter: self.meter.clone(),
            room: Cell::new(FUNCTION_BYTES / share),
        }
    }

    /// What it has used so far, in a budget that goes on by itself.
    pub fn snapshot(&self) -> Self {
        Self {
            meter: Rc::new(Meter::clone(&self.meter)),
            room: self.room.clone(),
        }
    }

    /// Like [`Self::with_own_memory`], for work that goes on from where a snapshot was taken.
    pub fn resuming(&self, snapshot: &Budget) -> Self {
        self.charge(&snapshot.cost());
        Self {
            meter: self.meter.clone(),
            room: snapshot.room.clone(),
        }
    }

    pub fn is_unused(&self) -> bool {
        self.meter.steps.get() == 0
    }

    /// Counts work. Whether it may go on.
    #[inline]
    pub fn spend(&self, steps: usize) -> bool {
        self.meter.steps.update(|used| used + steps as u64);
        !self.is_spent()
    }

    /// Counts memory that is kept until the function is done. Whether the work may go on.
    pub fn hold(&self, bytes: usize) -> bool {
        match self.room.get().checked_sub(bytes) {
            Some(room) => self.room.set(room),
            None => self.give_up(),
        }
        !self.is_spent()
    }

    /// Counts a level of a recursion. `None` if the work may not go on.
    pub fn descend(&self) -> Option<Level> {
        if self.meter.levels.get() >= MAX_LEVELS {
            self.give_up();
        }
        self.spend(1).then(|| {
            self.meter.levels.update(|levels| levels + 1);
            Level(self.meter.clone())
        })
    }

    fn give_up(&self) {
        self.meter.steps.update(|used| used.max(self.meter.limit));
    }

    /// Does work whose result will be cached. Gives the steps that it took, without those of other such work.
    pub fn share<R>(&self, key: u64, work: impl FnOnce() -> R) -> (R, u64) {
        let before = self.own_steps();
        let result = work();
        let steps = self.own_steps() - before;
        if !self.is_spent() {
            self.meter.steps.update(|used| used - steps);
            self.spend_once(key, steps);
        }
        (result, steps)
    }

    /// Counts cached work as if it were done now, so that no verdict depends on what ran before.
    /// Whether it had not been counted yet.
    pub fn spend_once(&self, key: u64, steps: u64) -> bool {
        let is_new = self.meter.shared.borrow_mut().insert(key, steps).is_none();
        if is_new {
            self.meter.steps.update(|used| used + steps);
            self.meter.shared_steps.update(|used| used + steps);
        }
        is_new
    }

    fn own_steps(&self) -> u64 {
        self.meter.steps.get() - self.meter.shared_steps.get()
    }

    /// Work that was cut short costs its whole limit, since where it stopped can depend on a cache.
    pub fn cost(&self) -> Cost {
        match self.is_spent() {
            true => Cost {
                own: self.meter.limit,
                shared: FxHashMap::default(),
            },
            false => Cost {
                own: self.own_steps(),
                shared: self.meter.shared.take(),
            },
        }
    }

    pub fn charge(&self, cost: &Cost) {
        self.meter.steps.update(|used| used + cost.own);
        for (key, steps) in &cost.shared {
            self.spend_once(*key, *steps);
        }
    }

    pub fn steps_left(&self) -> u64 {
        self.meter.limit.saturating_sub(self.meter.steps.get())
    }

    /// Whether only a fifth is left.
    pub fn is_low(&self) -> bool {
        self.steps_left() <= self.meter.limit / 5
    }

    /// Once this holds it stays so. What was concluded since then must not make code safe.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.meter.steps.get() >= self.meter.limit
    }

    /// The reason of the gap in a function whose analysis it has cut short.
    pub fn reason(function: &str) -> String {
        format!("the analysis of `{function}` ran out of its budget")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_work_costs_what_fresh_work_does() {
        let (cold, warm) = (Budget::for_function(), Budget::for_function());
        let (inner, outer) = cold.share(1, || {
            cold.spend(5);
            cold.share(2, || cold.spend(7)).1
        });
        assert_eq!((outer, inner), (5, 7));
        for (key, steps) in [(1, outer), (2, inner), (2, inner)] {
            warm.spend_once(key, steps);
        }
        assert_eq!(cold.steps_left(), warm.steps_left());
    }

    #[test]
    fn a_scan_pays_once_for_what_its_functions_share() {
        let scan = Budget::for_scan();
        for _ in 0..3 {
            scan.with_part(|part| part.spend(1) && part.spend_once(9, 100));
        }
        assert_eq!(scan.steps_left(), SCAN_STEPS - 103);
    }

    #[test]
    fn memory_or_depth_alone_spends_it() {
        let wide = Budget::for_function();
        assert!(!wide.with_own_memory(2).hold(FUNCTION_BYTES));
        assert!(wide.is_spent());

        let deep = Budget::for_function();
        let levels: Vec<Level> = std::iter::from_fn(|| deep.descend()).collect();
        assert_eq!(levels.len(), MAX_LEVELS);
        drop(levels);
        assert!(deep.is_spent());
    }

    #[test]
    fn a_spent_scan_lends_nothing() {
        let scan = Budget::for_scan();
        while !scan.is_spent() {
            scan.with_part(|part| part.hold(usize::MAX));
        }
        assert!(scan.with_part(Budget::is_spent));
    }
}
