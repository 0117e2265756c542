//! The order in which blocks run, and their loops.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Block, BlockId};

/// A block counts once for each loop around it, so tangled jumps need quadratic room.
const MAX_LOOPED_BLOCKS: usize = 4_000_000;

#[derive(Debug, Default)]
pub struct Cfg {
    /// The reachable blocks in reverse postorder: only a loop's back edge points to an earlier one.
    pub order: Vec<BlockId>,
    /// The blocks of each loop, by the block that its back edges enter.
    pub loops: FxHashMap<BlockId, Vec<BlockId>>,
    rank: Vec<usize>,
}

impl Cfg {
    /// `None` if the loops are too tangled.
    pub fn of(blocks: &[Block]) -> Option<Cfg> {
        let (mut order, mut entries) = (Vec::new(), vec![SmallVec::<[_; 2]>::new(); blocks.len()]);
        let mut seen = vec![false; blocks.len()];
        // A block comes back once all that it leads to are done.
        let mut pending = vec![(0, false)];
        while let Some((block, is_done)) = pending.pop() {
            if is_done {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block], true) {
                pending.push((block, true));
                for to in blocks[block].end.successors().rev() {
                    entries[to].push(block);
                    pending.push((to, false));
                }
            }
        }
        order.reverse();
        let mut rank = vec![usize::MAX; blocks.len()];
        for (position, block) in order.iter().enumerate() {
            rank[*block] = position;
        }
        let (mut loops, mut room) = (FxHashMap::default(), MAX_LOOPED_BLOCKS);
        for &head in &order {
            // Walking back from the head through later blocks finds all that can return to it.
            let mut body = FxHashSet::default();
            let mut pending = vec![head];
            while let Some(block) = pending.pop() {
                for &before in &entries[block] {
                    if rank[before] >= rank[head] && body.insert(before) && before != head {
                        pending.push(before);
                    }
                }
            }
            room = room.checked_sub(body.len())?;
            if !body.is_empty() {
                body.insert(head);
                let mut body: Vec<BlockId> = body.into_iter().collect();
                body.sort_unstable_by_key(|block| rank[*block]);
                loops.insert(head, body);
            }
        }
        Some(Cfg { order, loops, rank })
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.rank[to] <= self.rank[from]
    }
}
