//! Which nodes may write each slot, so that a read passes over all others at once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{ENTRY, NodeId, NodeKind, Slot, Trace};
use crate::analysis::linear::Sym;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Var(u32, u32),
    Released(Sym),
    /// Any memory that has this base.
    Object(Option<Sym>),
    /// Any field with this tag, by a call or a loop.
    Tag(u64),
}

#[derive(Clone, Default)]
pub struct Writes {
    /// The position of each one's list.
    targets: FxHashMap<Target, usize>,
    lists: Vec<List>,
    /// The calls and loops that set fields. They have many tags, of which few are ever read.
    setters: Vec<u32>,
}

#[derive(Clone, Default)]
struct List {
    /// In order.
    nodes: SmallVec<[u32; 4]>,
    /// For a tag: how many setters have been looked at.
    seen: usize,
}

/// The lists that concern one slot.
pub type Writers = [Option<usize>; 2];

impl Writes {
    fn list(&mut self, target: Target) -> usize {
        *self.targets.entry(target).or_insert_with(|| {
            self.lists.push(List::default());
            self.lists.len() - 1
        })
    }

    fn add(&mut self, target: Target, node: NodeId) {
        let list = self.list(target);
        self.lists[list].nodes.push(node as u32);
    }

    /// The last of the nodes up to `at`, on whichever path it lies.
    pub fn latest(&self, writers: Writers, at: NodeId) -> NodeId {
        let last = |list: usize| {
            let nodes = &self.lists[list].nodes[..];
            let earlier = match nodes.last() {
                Some(last) if *last as NodeId <= at => nodes,
                _ => &nodes[..nodes.partition_point(|it| *it as NodeId <= at)],
            };
            earlier.last().map_or(ENTRY, |it| *it as NodeId)
        };
        let [own, tagged] = writers.map(|it| it.map_or(ENTRY, last));
        own.max(tagged)
    }
}

impl Trace {
    fn target(&self, slot: &Slot) -> Target {
        match slot {
            Slot::Var(frame, var) => Target::Var(*frame, *var),
            Slot::Released(object) => Target::Released(*object),
            Slot::Cell { address, .. } | Slot::StrLen(address) => {
                Target::Object(self.base(address))
            }
        }
    }

    /// Notes what the next node writes.
    pub(super) fn list_writes(&mut self, kind: &NodeKind) {
        let id = self.nodes.len();
        match kind {
            NodeKind::Store(slot, _) => self.writes.add(self.target(slot), id),
            NodeKind::Fill(fill) => self
                .writes
                .add(Target::Object(self.base(&fill.address)), id),
            NodeKind::Sets(_) => self.writes.setters.push(id as u32),
            NodeKind::Loop(it) => {
                let (all, frame) = (&it.writes, it.writes.frame);
                let vars = all.vars.iter().map(|var| Target::Var(frame, *var));
                let objects = all.objects.union(&all.elements);
                for target in vars.chain(objects.map(|it| Target::Object(Some(*it)))) {
                    self.writes.add(target, id);
                }
                self.writes.setters.push(id as u32);
            }
            NodeKind::Entry | NodeKind::Test(_) | NodeKind::Assume(_) | NodeKind::Join(_) => {}
        }
    }

    pub(super) fn writers(&mut self, slot: &Slot) -> Writers {
        let own = self.writes.targets.get(&self.target(slot)).copied();
        let Slot::Cell { tag: tag @ 1.., .. } = slot else {
            return [own, None];
        };
        let position = self.writes.list(Target::Tag(*tag));
        let (list, setters) = (&mut self.writes.lists[position], &self.writes.setters);
        let sets = |id: &&u32| match &self.nodes[**id as usize].kind {
            NodeKind::Sets(tags) => tags.contains(tag),
            NodeKind::Loop(it) => it.writes.tags.contains(tag),
            _ => false,
        };
        self.budget.spend(setters.len() - list.seen);
        list.nodes
            .extend(setters[list.seen..].iter().filter(sets).copied());
        list.seen = setters.len();
        [own, Some(position)]
    }
}
