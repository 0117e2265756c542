//! The symbolic execution of a function, kept as a graph that can be questioned afterwards.
//!
//! All paths are in one acyclic graph: they part at assumptions and meet at joins, and a loop's
//! body appears once, for an arbitrary round. No state is stored. The value of a variable or of
//! memory at any node is found by walking back from that node.

mod hazard;
mod log;
mod memory;
mod pointer;
mod recall;
mod slot;
mod symbol;
mod unwritten;
mod writes;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use hazard::{Access, Hazard, HazardKind};
pub use log::{CallMade, Log, Origin, StoreMade};
pub use pointer::{Choices, Root};
pub use slot::{Fill, LoopWrites, Reading, Slot, Value, field_tag};
pub use symbol::{ADDRESSES, HUGE, Object, Source, Storage, Symbol, SymbolKind};

use super::Budget;
use super::linear::{Atom, Linear, Sign, Sym};
use crate::ir::{Function, IntType, Span};
use recall::Recall;
use slot::Mask;
use writes::Writes;

/// Nodes are numbered in the order in which they were made, so each comes after all it follows.
pub type NodeId = usize;

/// The writes whose values something uses.
pub type Uses = SmallVec<[NodeId; 3]>;

/// The ends of the paths that meet at a join.
pub type Branches = SmallVec<[NodeId; 2]>;

pub const ENTRY: NodeId = 0;

/// A join remembers this many of the symbols that its branches test.
const MENTIONS: usize = 96;

/// An integer that did not fit its type. The first branch of its join is the one where it fits.
#[derive(Clone, Debug)]
pub struct Wrap {
    pub sum: Linear,
    pub ty: IntType,
    /// Whether a branch follows where it is too small, and then one where it is too large.
    pub under: bool,
    pub over: bool,
    /// It comes from a conversion, not from arithmetic.
    pub converts: bool,
}

#[derive(Debug)]
pub struct Join {
    pub branches: Branches,
    /// Every path from its dominator arrives here, so that it rules nothing out.
    pub complete: bool,
    pub mentions: SmallVec<[Sym; 4]>,
    pub wrap: Option<Wrap>,
    /// The share of its dominator's paths that arrive here.
    share: f64,
    mask: Mask,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub writes: Rc<LoopWrites>,
    /// The nodes from which a new round starts.
    pub backs: Vec<NodeId>,
    pub symbols: Vec<Sym>,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Entry,
    /// A condition in the source holds.
    Test(Atom),
    /// Something holds by a model or by the meaning of an operator.
    Assume(Atom),
    Store(Slot, Linear),
    Fill(Rc<Fill>),
    /// A call may have set any field with one of these tags.
    Sets(Arc<BTreeSet<u64>>),
    Join(Rc<Join>),
    Loop(Box<Loop>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    /// Its immediate dominator.
    pub up: NodeId,
    /// The nearest dominator that is a test, an assumption or a join.
    pub fact_up: NodeId,
    pub span: Span,
    pub frame: u32,
    pub uses: Uses,
}

impl Node {
    pub fn atom(&self) -> Option<&Atom> {
        match &self.kind {
            NodeKind::Test(atom) | NodeKind::Assume(atom) => Some(atom),
            _ => None,
        }
    }

    pub fn join(&self) -> Option<&Join> {
        match &self.kind {
            NodeKind::Join(join) => Some(join),
            _ => None,
        }
    }
}

/// The function itself is frame 0. Each inlined call has one more.
#[derive(Clone)]
pub struct Frame {
    pub function: Rc<Function>,
    /// The calling frame and the call.
    pub caller: Option<(u32, Span)>,
    /// The nodes made while it ran.
    pub nodes: std::ops::Range<NodeId>,
}

#[derive(Clone)]
pub struct Trace {
    /// Once it is spent, walks end early, and what they give means nothing.
    pub budget: Budget,
    pub nodes: Vec<Node>,
    pub symbols: Vec<Symbol>,
    pub frames: Vec<Frame>,
    pub hazards: Vec<Hazard>,
    /// The values of the function's parameters.
    pub params: Vec<Sym>,
    /// Where the function returns, and with what.
    pub exits: Vec<(NodeId, Option<Linear>, Span)>,
    /// The symbols that are released somewhere.
    pub released: Vec<Sym>,
    /// The releases that only a function's name suggests, of a pointer that has a type of its own.
    pub guessed_releases: Vec<Span>,
    /// Buffers that a call has given together with their lengths.
    pub lengths: FxHashMap<Sym, Sym>,
    /// Some statement in the focus was executed.
    pub reached_focus: bool,
    /// The tests that find a symbol to be zero.
    pub zero_tests: FxHashMap<Sym, Vec<NodeId>>,
    pub log: Log,
    /// For each node, its immediate dominator, a farther one, and its depth. With these, any dominator
    /// is reached in a logarithmic number of steps.
    ladder: Vec<[u32; 3]>,
    /// For each node, the latest join that has it in a branch, and the share of the paths from that
    /// join's dominator that reach it.
    shares: Vec<(NodeId, f64)>,
    writes: Writes,
    values: Recall,
    roots: FxHashMap<Sym, Rc<[Root]>>,
}

impl Index<Sym> for Trace {
    type Output = Symbol;

    fn index(&self, symbol: Sym) -> &Symbol {
        &self.symbols[symbol.0 as usize]
    }
}

impl IndexMut<Sym> for Trace {
    fn index_mut(&mut self, symbol: Sym) -> &mut Symbol {
        &mut self.symbols[symbol.0 as usize]
    }
}

impl Trace {
    pub fn new(span: Span, budget: Budget) -> Trace {
        let entry = Node {
            kind: NodeKind::Entry,
            up: ENTRY,
            fact_up: ENTRY,
            span,
            frame: 0,
            uses: Uses::new(),
        };
        Trace {
            budget,
            nodes: vec![entry],
            symbols: Vec::new(),
            frames: Vec::new(),
            hazards: Vec::new(),
            params: Vec::new(),
            exits: Vec::new(),
            released: Vec::new(),
            guessed_releases: Vec::new(),
            lengths: FxHashMap::default(),
            reached_focus: false,
            zero_tests: FxHashMap::default(),
            log: Log::default(),
            ladder: vec![[0; 3]],
            shares: Vec::new(),
            writes: Writes::default(),
            values: Recall::default(),
            roots: FxHashMap::default(),
        }
    }

    /// Counts the making and the memory of something that lasts as long as the trace.
    pub fn keep(&self, bytes: usize) {
        self.budget.spend(bytes / 16);
        self.budget.hold(bytes);
    }

    pub fn add_symbol(&mut self, symbol: Symbol) -> Sym {
        let values = match &symbol.kind {
            SymbolKind::Merge(_, values) => values.len(),
            _ => 0,
        };
        self.keep(size_of::<Symbol>() + values * size_of::<Value>());
        self.symbols.push(symbol);
        Sym(self.symbols.len() as u32 - 1)
    }

    pub fn add_node(
        &mut self,
        up: NodeId,
        kind: NodeKind,
        span: Span,
        frame: u32,
        uses: Uses,
    ) -> NodeId {
        if let NodeKind::Test(Atom {
            sum,
            sign: Sign::Zero,
        }) = &kind
            && let ([(symbol, _)], 0) = (&sum.terms[..], sum.constant)
        {
            self.zero_tests
                .entry(*symbol)
                .or_default()
                .push(self.nodes.len());
        }
        let parts = match &kind {
            NodeKind::Join(join) => join.branches.len() + join.mentions.len(),
            NodeKind::Loop(it) => it.writes.vars.len() + it.writes.tags.len(),
            _ => 0,
        };
        self.keep(size_of::<Node>() + (parts + uses.len()) * size_of::<NodeId>());
        self.list_writes(&kind);
        let [_, far, depth] = self.ladder[up];
        let [_, farther, far_depth] = self.ladder[far as usize];
        let is_even = depth - far_depth == far_depth - self.ladder[farther as usize][2];
        self.ladder.push([
            up as u32,
            if is_even { farther } else { up as u32 },
            depth + 1,
        ]);
        self.nodes.push(Node {
            kind,
            up,
            fact_up: self.nearest_fact(up),
            span,
            frame,
            uses,
        });
        self.nodes.len() - 1
    }

    /// The node itself if it is a test, an assumption or a join, else the nearest such dominator.
    pub fn nearest_fact(&self, id: NodeId) -> NodeId {
        let node = &self.nodes[id];
        if node.atom().is_some() || node.join().is_some() {
            id
        } else {
            node.fact_up
        }
    }

    /// The tests, assumptions and joins that dominate `id`, from `id` back.
    pub fn facts_above(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        let facts = std::iter::successors(Some(self.nearest_fact(id)), |id| {
            Some(self.nodes[*id].fact_up)
        });
        facts.take_while(|id| *id != ENTRY && self.budget.spend(1))
    }

    /// The node at which these branches meet.
    pub fn join(
        &mut self,
        mut branches: Branches,
        span: Span,
        frame: u32,
        wrap: Option<Wrap>,
    ) -> NodeId {
        if !branches.is_sorted_by(|a, b| a < b) {
            let mut seen = FxHashSet::default();
            branches.retain(|branch| seen.insert(*branch));
        }
        if let [only] = branches[..] {
            return only;
        }
        let dominator = branches
            .iter()
            .copied()
            .reduce(|a, b| self.common_dominator(a, b))
            .unwrap_or(ENTRY);
        let (mut share, mut mask) = (0.0, Mask::default());
        let mut mentions = SmallVec::<[Sym; 128]>::new();
        let (mut fresh, mut visited) = (SmallVec::<[NodeId; 32]>::new(), 1);
        let join = self.nodes.len();
        self.shares.resize(join, (ENTRY, 0.0));
        self.shares[dominator] = (join, 1.0);
        for &branch in &branches {
            let above = std::iter::successors(Some(branch), |id| Some(self.nodes[*id].up));
            fresh.extend(above.take_while(|id| self.shares[*id].0 != join));
            while let Some(id) = fresh.pop() {
                let node = &self.nodes[id];
                mask |= self.mask_of(node);
                mentions.extend(node.atom().iter().flat_map(|atom| atom.sum.symbols()));
                mentions.extend_from_slice(node.join().map_or(&[], |join| &join.mentions));
                let factor = node
                    .join()
                    .map_or(if node.atom().is_some() { 0.5 } else { 1.0 }, |join| {
                        join.share
                    });
                self.shares[id] = (join, self.shares[node.up].1 * factor);
                visited += 1;
            }
            share += self.shares[branch].1;
        }
        self.budget.spend(4 * visited + mentions.len());
        mentions.sort_unstable();
        mentions.dedup();
        let mentions = SmallVec::from_slice(&mentions[..mentions.len().min(MENTIONS)]);
        let complete = wrap.is_some() || share == 1.0;
        let join = Join {
            branches,
            complete,
            mentions,
            wrap,
            share: if complete { 1.0 } else { share },
            mask,
        };
        self.add_node(
            dominator,
            NodeKind::Join(Rc::new(join)),
            span,
            frame,
            Uses::new(),
        )
    }

    /// The earliest dominator of a node that does not come before `floor`, or the node itself.
    fn highest(&self, mut id: NodeId, floor: NodeId) -> NodeId {
        let mut steps = 1;
        while let [up, far, depth] = self.ladder[id]
            && depth > 0
            && up as NodeId >= floor
        {
            id = if far as NodeId >= floor { far } else { up } as NodeId;
            steps += 1;
        }
        self.budget.spend(steps);
        id
    }

    fn common_dominator(&self, mut a: NodeId, mut b: NodeId) -> NodeId {
        while a != b {
            let earlier = a.min(b);
            (a, b) = (earlier, self.nodes[self.highest(a.max(b), earlier + 1)].up);
        }
        a
    }

    pub fn dominates(&self, above: NodeId, below: NodeId) -> bool {
        self.highest(below, above) == above
    }

    /// Whether some path leads from one node to another within one round of any loop.
    pub fn reaches(&self, from: NodeId, to: NodeId) -> bool {
        let (mut pending, mut seen) = (
            SmallVec::<[NodeId; 8]>::from_elem(to, 1),
            FxHashSet::default(),
        );
        while let Some(id) = pending.pop().filter(|_| self.budget.spend(1)) {
            let id = self.highest(id, from);
            match self.nodes[id].join() {
                _ if id == from => return true,
                Some(join) if id > from && seen.insert(id) => {
                    pending.extend(join.branches.iter().copied().filter(|it| *it >= from))
                }
                _ => {}
            }
        }
        false
    }

    /// The nodes from `from` back to the entry: into the chosen branches, and past other joins.
    pub fn walk<'w>(
        &'w self,
        from: NodeId,
        choices: &'w [(NodeId, usize)],
    ) -> impl Iterator<Item = NodeId> + 'w {
        let before = |id: &NodeId| {
            let chosen = choices
                .iter()
                .find(|(join, _)| join == id)
                .zip(self.nodes[*id].join());
            Some(chosen.map_or(self.nodes[*id].up, |((_, branch), join)| {
                join.branches[*branch]
            }))
        };
        std::iter::successors(Some(from), before)
            .take_while(|id| *id != ENTRY && self.budget.spend(1 + choices.len() / 16))
    }

    /// The choices that make a path to `to` pass through `through`, which must reach it.
    pub fn choices_through(&self, through: NodeId, mut to: NodeId) -> Choices {
        let mut choices = Choices::new();
        while to > through && self.budget.spend(1) {
            let node = &self.nodes[to];
            let branches = node
                .join()
                .filter(|_| node.up < through)
                .map_or(&[][..], |join| &join.branches);
            let branch = branches.iter().position(|end| self.reaches(through, *end));
            choices.extend(branch.map(|branch| (to, branch)));
            to = branch.map_or(node.up, |branch| branches[branch]);
        }
        choices
    }

    /// The values that a merging symbol or a loop's symbol can take with these choices.
    pub fn values_with(&mut self, symbol: Sym, choices: &[(NodeId, usize)]) -> Vec<Value> {
        if let SymbolKind::Merge(join, values) = &self[symbol].kind
            && let Some((_, branch)) = choices.iter().find(|(chosen, _)| chosen == join)
        {
            return vec![values[*branch].clone()];
        }
        self.values_of(symbol)
    }

    pub fn loop_at(&self, head: NodeId) -> Option<&Loop> {
        match &self.nodes[head].kind {
            NodeKind::Loop(it) => Some(it),
            _ => None,
        }
    }

    /// The least and the greatest value of a sum, by the ranges of its symbols alone.
    pub fn range(&self, sum: &Linear) -> (i128, i128) {
        sum.terms.iter().fold(
            (sum.constant, sum.constant),
            |(low, high), (symbol, factor)| {
                let [a, b] = [self[*symbol].low, self[*symbol].high]
                    .map(|end| end.saturating_mul((*factor).into()));
                (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
            },
        )
    }

    pub fn decide(&self, atom: &Atom) -> Option<bool> {
        atom.decided_by(self.range(&atom.sum))
    }

    pub fn is_tainted(&self, sum: &Linear) -> bool {
        sum.symbols().any(|symbol| self[symbol].tainted)
    }

    /// Every symbol that goes into these, themselves included, nearest first. A pointer's offset
    /// is followed, and where the pointer was read from is not.
    pub fn ingredients(
        &mut self,
        of: impl IntoIterator<Item = Sym>,
        choices: &[(NodeId, usize)],
    ) -> Vec<Sym> {
        const MOST: usize = 200;
        let mut all: Vec<Sym> = Vec::new();
        let add = |all: &mut Vec<Sym>, symbol: Sym| {
            all.extend((!all.contains(&symbol)).then_some(symbol))
        };
        of.into_iter().for_each(|symbol| add(&mut all, symbol));
        let mut next = 0;
        while next < all.len().min(MOST) && self.budget.spend(8 + all.len() / 8) {
            let mut parts: Vec<Linear> = self
                .values_with(all[next], choices)
                .into_iter()
                .map(|value| value.sum)
                .collect();
            if let SymbolKind::Computed { operands, .. } = &self[all[next]].kind {
                parts.extend(operands.iter().cloned());
            }
            parts
                .iter()
                .flat_map(Linear::symbols)
                .for_each(|symbol| add(&mut all, symbol));
            next += 1;
        }
        all
    }

    /// The calls through which a frame was entered, innermost first.
    pub fn calls_to(&self, frame: u32) -> impl Iterator<Item = (u32, Span)> {
        let callers = std::iter::successors(Some(frame), |frame| {
            Some(self.frames[*frame as usize].caller?.0)
        });
        callers.filter_map(|it| Some((it, self.frames[it as usize].caller?.1)))
    }

    /// Code in a callee counts where the function itself makes the call.
    pub fn own_span(&self, frame: u32, span: Span) -> Span {
        self.calls_to(frame).last().map_or(span, |(_, call)| call)
    }
}
