//! What a test of the patched version says about an event, in terms that other versions have too.

use super::Deriver;
use crate::analysis::linear::{Atom, Linear, Sign, Sym};
use crate::analysis::obligation::event::Verb;
use crate::analysis::obligation::formula::{Comparison, Sum};
use crate::analysis::obligation::names::exact_value;
use crate::analysis::obligation::term::{Operand, Term};
use crate::analysis::trace::{NodeId, Origin, SymbolKind, Trace};
use crate::ir::Type;
use crate::rules::Meaning;

/// `sum` with a multiple of `value` replaced by that of `name`, for each symbol that this cancels.
fn rewritten(sum: &Linear, value: &Linear) -> Vec<(Linear, i64)> {
    let mut all = Vec::new();
    for (symbol, times) in &value.terms {
        let factor = sum.coefficient(*symbol) / times;
        if factor != 0
            && factor * times == sum.coefficient(*symbol)
            && all.iter().all(|(_, it)| *it != factor)
        {
            all.push((sum.plus_scaled(value, -factor), factor));
        }
    }
    all
}

impl Deriver<'_> {
    /// A test's sum as it is unless something wraps.
    pub(super) fn unwrapped(&self, sum: &Linear) -> Linear {
        let trace = &self.patched.behaviour.trace;
        let exact = |it: Sym| {
            let _level = trace.budget.descend()?;
            Some((it, self.unwrapped(exact_value(trace, it)?)))
        };
        sum.symbols()
            .filter_map(exact)
            .fold(sum.clone(), |sum, (symbol, value)| {
                sum.replace(symbol, &value)
            })
    }

    pub(super) fn finding_of(&self, test: NodeId) -> Option<Atom> {
        let atom = self.patched.behaviour.trace.nodes[test].atom()?;
        Some(Atom {
            sum: self.unwrapped(&atom.sum),
            sign: atom.sign,
        })
    }

    /// The bounds of an access that a test may be there for.
    pub(super) fn extents(&mut self, atom: &Atom, event: usize) -> Vec<Comparison> {
        let is_related = self.is_related(atom, event);
        let patched = &*self.patched.behaviour;
        let it = &patched.events[event];
        let has_size = it.operand(&Operand::Size).is_some();
        let root = it
            .operand(&Operand::Address)
            .and_then(|address| patched.trace.base(address));
        let element = root.and_then(|root| {
            patched.trace[root]
                .target
                .as_ref()
                .filter(|it| **it != Type::Void)?
                .size()
        });
        // A test that asks for just the elements that the access needs is there for it.
        let needed = it
            .operand(&Operand::End)
            .and_then(Linear::as_constant)
            .zip(element)
            .map(|(end, size)| end / i128::from(size.max(1)));
        let is_snug = atom.sum.terms.len() == 1
            && !it.is_inner()
            && needed.is_some_and(|it| it > 1 && it == -atom.sum.constant);
        let mut facts = Vec::new();
        facts.extend(
            (has_size && is_related)
                .then(|| Comparison::at_most(&Sum::of(Operand::End), &Sum::of(Operand::Size))),
        );
        for (limit, times) in atom.sum.terms.clone() {
            let patched = &mut *self.patched.behaviour;
            let name = patched.names.sum(&patched.trace, &limit.into());
            let is_end = self.patched.behaviour.trace[limit].is_pointer();
            let is_length = || {
                let patched = &self.patched.behaviour;
                patched
                    .lexicon
                    .says(&patched.trace[limit].name, Meaning::Length)
                    || name.to_string().contains("strlen(")
            };
            let is_limit = (times == 1 || atom.sign != Sign::NotNegative && times == -1)
                && !name.terms.contains_key(&Term::Local);
            if is_limit && !has_size && is_end && is_related {
                facts.push(Comparison::at_most(
                    &Sum::of(Operand::Address).plus(&Sum::of(Operand::Bytes), 1),
                    &name,
                ));
            } else if is_limit
                && !has_size
                && !is_end
                && (is_related || is_snug || element == Some(1) && is_length())
            {
                facts.push(Comparison::at_most(&Sum::of(Operand::End), &name));
                facts.extend(
                    element.filter(|it| *it > 1).map(|it| {
                        Comparison::at_most(&Sum::of(Operand::End), &name.times(it as i64))
                    }),
                );
            }
        }
        let earlier = facts.iter().map(|fact| {
            let terms = fact
                .sum
                .terms
                .iter()
                .map(|(term, times)| (term.earlier(), *times));
            Comparison::new(
                Sum {
                    terms: terms.collect(),
                    ..fact.sum
                },
                fact.sign,
            )
        });
        facts.extend(earlier.filter(|it| !facts.contains(it)).collect::<Vec<_>>());
        facts.extend(
            is_related.then(|| Comparison::at_most(&Sum::default(), &Sum::of(Operand::Offset))),
        );
        facts
    }

    /// Whether a test speaks of something that goes into an event.
    pub(super) fn is_related(&mut self, atom: &Atom, event: usize) -> bool {
        let patched = &mut *self.patched.behaviour;
        let mut tested: Vec<Sym> = atom.sum.symbols().collect();
        for symbol in atom.sum.symbols() {
            match (
                &patched.trace[symbol].kind,
                patched.trace.log.origins.get(&symbol),
            ) {
                (SymbolKind::StrLen(address), _) => tested.extend(address.symbols()),
                (SymbolKind::Computed { operands, .. }, _)
                | (_, Some(Origin::Call(_, operands))) => {
                    tested.extend(operands.iter().flat_map(Linear::symbols));
                }
                _ => {}
            }
        }
        let it = &patched.events[event];
        // A field is at risk from its pointer, and not from a call that is given that pointer.
        if it.is_field {
            return it
                .operand(&Operand::Address)
                .is_some_and(|address| atom.sum.symbols().any(|it| address.mentions(it)));
        }
        // One field of an element often says what its others mean, as the tag of a union does.
        let owner = |trace: &Trace, symbol: Sym| {
            let owner = trace.base(trace[symbol].field()?.1)?;
            let is_context = matches!(trace[owner].kind, SymbolKind::Param(_) | SymbolKind::Cell);
            (!is_context).then_some(owner)
        };
        let tags = atom
            .sum
            .variable_part()
            .as_symbol()
            .filter(|_| atom.sign == Sign::Zero);
        let tagged = tags
            .filter(|_| !it.later)
            .and_then(|it| owner(&patched.trace, it));
        let parts = patched.ingredients(event, None);
        parts.iter().any(|it| {
            tested.contains(it) || tagged.is_some() && owner(&patched.trace, *it) == tagged
        })
    }

    /// The ways to say at an event what a test found: by the event's operands, as the test does, and
    /// by the variables that hold its values.
    pub(super) fn forms(&mut self, atom: &Atom, event: usize) -> Vec<Comparison> {
        let patched = &mut *self.patched.behaviour;
        let (at, mut operands) = (
            patched.events[event].at,
            patched.events[event].operands.clone(),
        );
        operands.retain(|(name, _)| {
            ![Operand::Size, Operand::Offset].contains(name)
                || patched.events[event].pattern.verb == Verb::Allocate
        });
        operands.retain(|_| !patched.events[event].is_field);
        let mut variables = Vec::new();
        let stores = patched.trace.log.stores.iter().filter(|it| {
            it.at <= at
                && (it.value.as_symbol().is_none()
                    || patched.names.variables.is_live(&it.place.slot))
                && it.value.symbols().any(|it| atom.sum.mentions(it))
        });
        for store in stores.cloned().collect::<Vec<_>>() {
            if let Some(name) = patched.names.place(&patched.trace, &store.place)
                && !variables
                    .iter()
                    .any(|(known, value)| (known, value) == (&name, &store.value))
            {
                variables.push((name, store.value.clone()));
            }
        }
        let mut forms = Vec::new();
        for (is_operand, (name, value)) in operands
            .into_iter()
            .map(|(name, value)| (true, (Term::from(name), value)))
            .chain(
                variables
                    .into_iter()
                    .map(|(name, value)| (false, (name.into(), value))),
            )
        {
            let trace = &self.patched.behaviour.trace;
            let mut values = vec![self.unwrapped(&value)];
            for symbol in value.symbols() {
                if let SymbolKind::Merge(_, branches) = &trace[symbol].kind {
                    values.extend(
                        branches
                            .iter()
                            .take(4)
                            .map(|it| value.replace(symbol, &it.sum)),
                    );
                }
            }
            for (rest, times) in values
                .iter()
                .flat_map(|it| rewritten(&atom.sum, it))
                .collect::<Vec<_>>()
            {
                if rest.terms.len() < atom.sum.terms.len() {
                    forms.push((
                        !is_operand,
                        self.as_seen_at(event, &rest)
                            .plus(&Sum::of(name.clone()), times),
                    ));
                }
            }
        }
        let patched = &mut *self.patched.behaviour;
        forms.push((false, patched.names.sum(&patched.trace, &atom.sum)));
        forms.push((true, self.as_seen_at(event, &atom.sum)));
        forms.sort_by_key(|(is_late, _)| *is_late);
        let mut all: Vec<Comparison> = Vec::new();
        for form in forms
            .into_iter()
            .map(|(_, sum)| Comparison::new(sum, atom.sign))
        {
            all.extend((!all.contains(&form)).then_some(form));
        }
        all
    }
}
