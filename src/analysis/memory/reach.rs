//! What the focus can affect. Outside the focus, nothing else is put to the prover.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::linear::{Linear, Sym};
use crate::analysis::trace::{Hazard, NodeId, NodeKind, Slot, SymbolKind, Trace};
use crate::ir::Span;

/// The focus may hold what a check around it does on failure, so this many of those count too.
const ENCLOSING_TESTS: usize = 2;

pub struct Reach {
    /// For each frame: it was entered from the focus.
    frames: Vec<bool>,
    /// For each node: it is a write in the focus, or uses one.
    dirty: Vec<bool>,
    /// Symbols that the focus tests or releases.
    handled: FxHashSet<Sym>,
    known: FxHashMap<Sym, bool>,
    /// Whether the focus releases anything.
    pub releases: bool,
}

impl Reach {
    pub fn of(trace: &Trace, focus: &[Span]) -> Reach {
        let in_focus = |span: Span| span.touches(focus);
        let entered = |frame: usize| trace.calls_to(frame as u32).any(|(_, call)| in_focus(call));
        let frames: Vec<bool> = (0..trace.frames.len()).map(entered).collect();
        let (mut dirty, mut handled) =
            (Vec::with_capacity(trace.nodes.len()), FxHashSet::default());
        let mut first: Option<NodeId> = None;
        trace
            .budget
            .spend(trace.nodes.len() * (2 + focus.len() / 8));
        for (id, node) in trace.nodes.iter().enumerate() {
            let inside = id > 0 && (frames[node.frame as usize] || in_focus(node.span));
            first = first.or(inside.then_some(id));
            match &node.kind {
                NodeKind::Test(atom) if inside => handled.extend(atom.sum.symbols()),
                NodeKind::Store(Slot::Released(object), _) if inside => _ = handled.insert(*object),
                NodeKind::Fill(fill) if inside => handled.extend(
                    trace
                        .base(&fill.address)
                        .filter(|it| trace[*it].object().is_some()),
                ),
                _ => {}
            }
            let writes = matches!(node.kind, NodeKind::Store(..) | NodeKind::Fill(_));
            dirty.push(writes && (inside || node.uses.iter().any(|used| dirty[*used])));
        }
        let before = trace.nodes.iter().rposition(|node| {
            node.frame == 0
                && focus
                    .first()
                    .is_some_and(|part| node.span.end <= part.start)
        });
        for start in [first, before].into_iter().flatten() {
            let around = trace
                .facts_above(start)
                .filter_map(|id| trace.nodes[id].atom())
                .take(ENCLOSING_TESTS);
            handled.extend(around.flat_map(|atom| atom.sum.symbols()));
        }
        let releases = trace.nodes.iter().zip(&dirty).any(|(node, dirty)| {
            *dirty && matches!(node.kind, NodeKind::Store(Slot::Released(_), _))
        });
        Reach {
            releases,
            frames,
            dirty,
            handled,
            known: FxHashMap::default(),
        }
    }

    pub fn holds(&self, hazard: &Hazard, focus: &[Span]) -> bool {
        self.frames[hazard.frame as usize] || hazard.span.touches(focus)
    }

    pub fn feeds(&self, hazard: &Hazard) -> bool {
        hazard.uses.iter().any(|used| self.dirty[*used])
    }

    pub fn affects(&mut self, trace: &mut Trace, sum: &Linear) -> bool {
        sum.symbols()
            .any(|symbol| self.affects_symbol(trace, symbol))
    }

    fn affects_symbol(&mut self, trace: &mut Trace, symbol: Sym) -> bool {
        if let Some(known) = self.known.get(&symbol) {
            return *known;
        }
        let Some(_level) = trace.budget.descend() else {
            return true;
        };
        self.known.insert(symbol, false);
        let is_affected = self.handled.contains(&symbol)
            || match trace[symbol].kind.clone() {
                SymbolKind::Computed { operands, .. } => {
                    operands.iter().any(|operand| self.affects(trace, operand))
                }
                SymbolKind::Object(object) => {
                    object.size.is_some_and(|size| self.affects(trace, &size))
                }
                _ => trace.values_of(symbol).iter().any(|value| {
                    value.from.is_some_and(|from| self.dirty[from])
                        || self.affects(trace, &value.sum)
                }),
            };
        self.known.insert(symbol, is_affected);
        is_affected
    }
}
