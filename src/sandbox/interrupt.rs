//! Removes every cell when the process is told to stop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// As a shell reports Ctrl-C.
const INTERRUPTED: i32 = 130;

type Removals = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

fn removals() -> MutexGuard<'static, Removals> {
    static REMOVALS: Mutex<Removals> = Mutex::new(BTreeMap::new());
    REMOVALS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every cell, and ends the process.
pub(crate) fn exit(code: i32) -> ! {
    // The lock is never given back, so no thread makes a cell or reports a removed one.
    let mut all = removals();
    std::mem::take(&mut *all)
        .into_values()
        .for_each(|remove| remove());
    std::process::exit(code)
}

/// Runs its removal once: when it is dropped, or when the process is interrupted.
pub(crate) struct Removal(u64);

impl Removal {
    pub fn new(remove: impl FnOnce() + Send + 'static) -> Self {
        static HANDLER: Once = Once::new();
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // A program that embeds this one may have a handler of its own.
        HANDLER.call_once(|| _ = ctrlc::set_handler(|| exit(INTERRUPTED)));
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        removals().insert(number, Box::new(remove));
        Self(number)
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        let remove = removals().remove(&self.0);
        remove.into_iter().for_each(|remove| remove());
    }
}
