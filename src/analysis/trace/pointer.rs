//! Follows a pointer back through joins and loops to the objects that it may point into.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{NodeId, Storage, SymbolKind, Trace};
use crate::analysis::linear::{Linear, Sym};

/// The branch by which each of some joins is reached.
pub type Choices = Vec<(NodeId, usize)>;

/// Where a pointer comes from, on the paths that make these choices.
#[derive(Clone, Debug)]
pub struct Root {
    /// `None` for a constant, such as null.
    pub symbol: Option<Sym>,
    pub choices: Choices,
    /// The last write on the way back.
    pub from: Option<NodeId>,
}

const MAX_ROOTS: usize = 12;
const MAX_WAYS: usize = 8;

impl Trace {
    /// The pointer to which the rest of a sum is an offset.
    pub fn base(&self, address: &Linear) -> Option<Sym> {
        let units = || {
            address
                .terms
                .iter()
                .filter(|(_, factor)| *factor == 1)
                .map(|(symbol, _)| *symbol)
        };
        let untyped = || units().find(|symbol| self[*symbol].low == -super::HUGE);
        units()
            .find(|symbol| self[*symbol].is_pointer())
            .or_else(untyped)
    }

    /// An address inside a member array, as an address in the object around that array.
    pub fn in_outer_object(&self, address: &Linear) -> Option<Linear> {
        let base = self.base(address)?;
        match &self[base].object()?.storage {
            Storage::Member(start, _) => Some(address.replace(base, start)),
            _ => None,
        }
    }

    pub fn outermost(&self, address: &Linear) -> Linear {
        std::iter::successors(Some(address.clone()), |inner| self.in_outer_object(inner))
            .last()
            .unwrap_or_default()
    }

    pub fn roots(&mut self, address: &Linear) -> Rc<[Root]> {
        match self.base(address) {
            Some(base) => self.roots_of(base),
            None if address.terms.is_empty() => Rc::new([Root {
                symbol: None,
                choices: Vec::new(),
                from: None,
            }]),
            None => Rc::new([]),
        }
    }

    /// The choices by which a merging pointer is, or points into, `target`.
    fn ways_to(
        &self,
        symbol: Sym,
        target: Sym,
        choices: &mut Choices,
        dead: &mut FxHashSet<Sym>,
        ways: &mut Vec<Choices>,
    ) {
        let Some(_level) = self.budget.descend() else {
            return;
        };
        let before = ways.len();
        match &self[symbol].kind {
            _ if symbol == target => {
                self.keep(size_of_val(&choices[..]));
                ways.push(choices.clone())
            }
            SymbolKind::Merge(join, values) if symbol > target && !dead.contains(&symbol) => {
                self.budget.spend(3 * values.len());
                for (branch, value) in values.iter().enumerate() {
                    if let Some(base) = self.base(&value.sum).filter(|_| ways.len() < MAX_WAYS) {
                        choices.push((*join, branch));
                        self.ways_to(base, target, choices, dead, ways);
                        choices.pop();
                    }
                }
                dead.extend((ways.len() == before).then_some(symbol));
            }
            _ => {}
        }
    }

    /// Sets of choices by which two pointers point into the same block.
    pub fn ways_to_alias(&mut self, one: Sym, other: Sym) -> Vec<Choices> {
        let mut ways = Vec::new();
        self.ways_to(
            one.max(other),
            one.min(other),
            &mut Vec::new(),
            &mut FxHashSet::default(),
            &mut ways,
        );
        if !ways.is_empty() {
            return ways;
        }
        let (mine, theirs) = (self.roots_of(one), self.roots_of(other));
        self.budget.spend(4 + mine.len() * theirs.len());
        let is_block = |root: &&Root| {
            root.symbol.is_some_and(|it| {
                self[it]
                    .object()
                    .is_none_or(|it| matches!(it.storage, Storage::Heap))
            })
        };
        for (a, b) in mine
            .iter()
            .filter(is_block)
            .flat_map(|a| theirs.iter().map(move |b| (a, b)))
        {
            let agree = a.choices.iter().all(|(join, branch)| {
                b.choices
                    .iter()
                    .all(|other| other.0 != *join || other.1 == *branch)
            });
            ways.extend(
                (a.symbol == b.symbol && agree).then(|| [&a.choices[..], &b.choices].concat()),
            );
        }
        ways
    }

    /// The only object that a pointer may point into, null aside.
    pub fn only_root(&mut self, address: &Linear) -> Option<Sym> {
        let roots = self.roots(address);
        let mut symbols = roots.iter().filter_map(|root| root.symbol);
        symbols
            .next()
            .filter(|first| symbols.all(|other| other == *first))
    }

    fn roots_of(&mut self, symbol: Sym) -> Rc<[Root]> {
        if let Some(known) = self.roots.get(&symbol) {
            return known.clone();
        }
        let itself = Root {
            symbol: Some(symbol),
            choices: Vec::new(),
            from: None,
        };
        let Some(_level) = self.budget.descend() else {
            return Rc::new([itself]);
        };
        let roots = match self[symbol].kind.clone() {
            SymbolKind::Result(Some(into)) if !self[symbol].maybe_null => {
                self.roots(&into).to_vec()
            }
            SymbolKind::Result(Some(into)) => self
                .roots(&into)
                .iter()
                .filter(|root| root.symbol.is_some())
                .cloned()
                .collect(),
            SymbolKind::Loop(_, first) if self.stays_in_object(symbol, &first.sum) => self
                .roots(&first.sum)
                .iter()
                .filter(|root| root.symbol.is_some())
                .cloned()
                .collect(),
            SymbolKind::Merge(join, values) => {
                let mut all: Vec<Root> = Vec::new();
                for (branch, value) in values.iter().enumerate() {
                    for root in self.roots(&value.sum).iter() {
                        let choices = std::iter::once((join, branch))
                            .chain(root.choices.iter().copied())
                            .collect();
                        all.push(Root {
                            symbol: root.symbol,
                            choices,
                            from: root.from.or(value.from),
                        });
                    }
                }
                match all.first() {
                    Some(first)
                        if first.symbol.is_some()
                            && all.iter().all(|root| root.symbol == first.symbol) =>
                    {
                        vec![Root {
                            symbol: first.symbol,
                            ..itself.clone()
                        }]
                    }
                    _ => all,
                }
            }
            _ => Vec::new(),
        };
        let roots: Rc<[Root]> = if roots.is_empty() || roots.len() > MAX_ROOTS {
            Rc::new([itself])
        } else {
            roots.into()
        };
        let choices: usize = roots.iter().map(|root| root.choices.len()).sum();
        self.keep(roots.len() * size_of::<Root>() + choices * size_of::<(NodeId, usize)>());
        self.roots.insert(symbol, roots.clone());
        roots
    }

    /// Whether a loop only moves a pointer about within the object where it started.
    fn stays_in_object(&mut self, cursor: Sym, first: &Linear) -> bool {
        let start = self.only_root(first);
        let mut pending: Vec<Linear> = self
            .values_of(cursor)
            .into_iter()
            .skip(1)
            .map(|value| value.sum)
            .collect();
        let mut seen = vec![cursor];
        while let Some(next) = pending.pop() {
            let Some(base) = self.base(&next) else {
                return false;
            };
            if seen.contains(&base) || Some(base) == start {
                continue;
            }
            seen.push(base);
            match self[base].kind.clone() {
                SymbolKind::Result(Some(into)) => pending.push(into),
                SymbolKind::Merge(..) | SymbolKind::Loop(..) if seen.len() < 64 => {
                    pending.extend(self.values_of(base).into_iter().map(|it| it.sum))
                }
                _ => return false,
            }
        }
        true
    }
}
