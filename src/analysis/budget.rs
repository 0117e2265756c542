//! The one budget of a scan. It counts steps and bytes, never time, so that a verdict is the same
//! on every machine.

use std::cell::Cell;

/// A step is the least work that is counted: one node of a walk, or one entry that is copied or
/// compared. It takes some tens of nanoseconds.
const SCAN_STEPS: u64 = 1_000_000_000;
/// One function may take only this much, so that it leaves room for the others.
const FUNCTION_STEPS: u64 = 200_000_000;
/// What the analysis of one function may keep. It is all released before the next.
const FUNCTION_BYTES: u64 = 384 << 20;

/// The work and memory that a scan, or one function of it, has used and may use.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    steps: Cell<u64>,
    bytes: Cell<u64>,
}

impl Budget {
    fn new(limit: u64) -> Self {
        Self {
            limit,
            steps: Cell::new(0),
            bytes: Cell::new(0),
        }
    }

    /// For all the work on one version of one file.
    pub fn for_scan() -> Self {
        Self::new(SCAN_STEPS)
    }

    /// Lends a part to the work on one function, and charges what that has used.
    pub fn with_part<R>(&self, work: impl FnOnce(&Budget) -> R) -> R {
        let part = Self::new(if self.is_spent() { 0 } else { FUNCTION_STEPS });
        let result = work(&part);
        self.steps
            .set(self.steps.get() + part.steps.get().min(part.limit));
        result
    }

    /// Counts work. Whether it may go on.
    pub fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get() + steps as u64);
        !self.is_spent()
    }

    /// Counts memory that is kept until the function is done. Whether the work may go on.
    pub fn hold(&self, bytes: usize) -> bool {
        self.bytes.set(self.bytes.get() + bytes as u64);
        !self.is_spent()
    }

    /// Once this holds it stays so. What was concluded since then must not make code safe.
    pub fn is_spent(&self) -> bool {
        self.steps.get() >= self.limit || self.bytes.get() > FUNCTION_BYTES
    }

    /// The reason of the gap in a function whose analysis it has cut short.
    pub fn reason(function: &str) -> String {
        format!("the analysis of `{function}` ran out of its budget")
    }
}
