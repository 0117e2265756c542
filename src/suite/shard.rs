//! Divides a suite among machines, by whole tasks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Suite;

const MAX_SHARDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read =
            |(index, count): (&str, &str)| index.trim().parse().ok().zip(count.trim().parse().ok());
        let (index, count) = text
            .split_once('/')
            .and_then(read)
            .context("expected I/N, such as 2/8")?;
        ensure!((1..=count).contains(&index), "shards count from 1 to N");
        ensure!(
            count <= MAX_SHARDS,
            "there can be at most {MAX_SHARDS} shards"
        );
        Ok(Self { index, count })
    }
}

impl Shard {
    /// The positions of its tasks, in order. The largest task goes first, each to the emptiest shard.
    fn positions(self, sizes: &[usize]) -> Vec<usize> {
        let mut order = Vec::from_iter(0..sizes.len());
        order.sort_by_key(|it| Reverse(sizes[*it]));
        let mut loads = BinaryHeap::from_iter((1..=self.count).map(|index| Reverse((0, index))));
        order.retain(|it| {
            let Reverse((load, index)) = &mut *loads.peek_mut().expect("there is a shard");
            *load += sizes[*it];
            *index == self.index
        });
        order.sort_unstable();
        order
    }
}

impl Suite {
    /// Leaves only a shard's tasks, and gives each one's former position and its id.
    pub fn keep_shard(&mut self, shard: Shard) -> Vec<(usize, String)> {
        let sizes = Vec::from_iter(self.entries.iter().map(|it| it.candidates.len()));
        let (positions, all) = (shard.positions(&sizes), std::mem::take(&mut self.entries));
        let kept = all
            .into_iter()
            .enumerate()
            .filter(|(at, _)| positions.binary_search(at).is_ok());
        self.entries = kept.map(|(_, entry)| entry).collect();
        positions
            .into_iter()
            .zip(self.entries.iter().map(|it| it.task.id.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn shards_hold_each_task_once_and_differ_by_one_task_at_most(sizes in prop::collection::vec(0..50usize, 0..40), count in 1..9usize) {
            let shards = Vec::from_iter((1..=count).map(|index| Shard { index, count }.positions(&sizes)));
            let mut all = shards.concat();
            all.sort_unstable();
            prop_assert_eq!(all, Vec::from_iter(0..sizes.len()));
            let loads = || shards.iter().map(|it| it.iter().map(|at| sizes[*at]).sum::<usize>());
            prop_assert!(loads().max().unwrap() - loads().min().unwrap() <= sizes.iter().copied().max().unwrap_or(0));
        }
    }
}
