//! The code that bears on the security of a change, in VulContextBench's form.

mod below;
mod callers;
mod file;
mod fit;
mod gather;
mod index;
mod links;
pub(crate) mod score;
mod slice;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub(crate) use gather::gather;

/// A longer definition is too coarse to be worth reading on a guess.
const SHORT_LINES: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// It introduces the weakness.
    Core,
    /// It makes it harmful.
    Sink,
    /// It leads there from an entry point.
    Reachability,
    /// It defines what the changed code relies on.
    Dependency,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Core, Self::Sink, Self::Reachability, Self::Dependency];

    pub fn name(self) -> &'static str {
        ["core", "sink", "reachability", "dependency"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Block {
    pub file: String,
    /// The first and the last.
    pub lines: [u32; 2],
    pub role: Role,
    pub reason: String,
    /// The line that it is here for.
    #[serde(skip)]
    focus: u32,
}

#[derive(Debug, Serialize)]
pub(crate) struct Context {
    /// The most relevant first.
    pub blocks: Vec<Block>,
    /// Those that were considered: the same, and those that a budget left out.
    pub viewed: Vec<Block>,
    /// A sentence for each caller, if a chain of them surely leads from an entry point to the change.
    pub way_in: Vec<String>,
}

impl Context {
    /// Keeps whole blocks in order while they fit. A core block that does not fit is cut down around the change.
    pub fn limit(&mut self, budget: u32) {
        let mut taken: HashSet<(String, u32)> = HashSet::new();
        self.blocks.retain_mut(|block| {
            let (left, [first, last]) = (budget - taken.len() as u32, block.lines);
            let size = (first..=last)
                .filter(|it| !taken.contains(&(block.file.clone(), *it)))
                .count() as u32;
            if size > left {
                if block.role != Role::Core || left == 0 {
                    return false;
                }
                let start = block
                    .focus
                    .saturating_sub(left / 3)
                    .clamp(first, last + 1 - left);
                block.lines = [start, start + left - 1];
                block.reason = format!(
                    "{}, and is cut to the budget.",
                    block.reason.trim_end_matches('.')
                );
            }
            taken.extend((block.lines[0]..=block.lines[1]).map(|it| (block.file.clone(), it)));
            true
        });
    }
}
