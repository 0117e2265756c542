//! The order in which blocks run, and their loops.

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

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
        let mut graph = DiGraph::<(), ()>::with_capacity(blocks.len(), 2 * blocks.len());
        for _ in blocks {
            graph.add_node(());
        }
        for (from, block) in blocks.iter().enumerate() {
            for to in block.end.successors() {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
        let walk = DfsPostOrder::new(&graph, NodeIndex::new(0));
        let mut order: Vec<BlockId> = walk.iter(&graph).map(NodeIndex::index).collect();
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
                for before in graph.neighbors_directed(NodeIndex::new(block), Incoming) {
                    let before = before.index();
                    let later = (rank[head]..usize::MAX).contains(&rank[before]);
                    if later && body.insert(before) && before != head {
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
