//! Objects that are used or released after their life has ended.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Checker;
use super::evidence::Evidence;
use super::witness::Report;
use crate::analysis::linear::{Atom, Linear, Sym};
use crate::analysis::naming;
use crate::analysis::prove::Path;
use crate::analysis::trace::{
    Choices, Hazard, HazardKind, NodeId, NodeKind, Reading, Slot, Source, Storage, SymbolKind,
};
use crate::ir::Type;
use crate::rules::confidence;

/// The released objects that a pointer may point into, each with the choices by which it does.
pub type Aliases = Rc<[(Sym, Vec<Choices>)]>;

/// A path on which an object has been released.
struct Released {
    object: Sym,
    path: Path,
    at: NodeId,
    /// It happened in an earlier round of a loop.
    earlier_round: bool,
}

impl Checker<'_> {
    fn release_flag(&mut self, object: Sym, at: NodeId) -> Linear {
        let reading = Reading::new(
            Slot::Released(object),
            Type::BOOL,
            self.trace()[object].span,
        );
        self.prover.trace.read(&reading, at).sum
    }

    fn released_aliases(&mut self, hazard: &Hazard, pointer: Sym) -> Aliases {
        let (is_callees, trace) = (self.is_callees(hazard), &mut *self.prover.trace);
        let find = || {
            let mut objects = trace.released.clone();
            objects.retain(|it| !is_callees || self.released_by_caller.contains(it));
            let ways = objects
                .into_iter()
                .map(|object| (object, trace.ways_to_alias(pointer, object)));
            ways.filter(|(_, ways)| !ways.is_empty()).collect()
        };
        let known = self.aliases.entry((pointer, is_callees));
        known.or_insert_with(find).clone()
    }

    /// Looks for a path to `at` on which a pointer's object has been released.
    fn released_at(
        &mut self,
        hazard: &Hazard,
        pointer: &Linear,
        at: NodeId,
        given: &[Atom],
    ) -> Option<Released> {
        let base = self.trace().base(pointer)?;
        for (object, ways) in self.released_aliases(hazard, base).iter() {
            let object = *object;
            for choices in ways {
                let flag = self.release_flag(object, at);
                let facts = [&[Atom::not_zero(flag), Atom::not_zero(base.into())], given].concat();
                let Some(path) = self.prover.possible(at, &facts, choices) else {
                    continue;
                };
                let is_release = |id: &NodeId| matches!(self.trace().nodes[*id].kind, NodeKind::Store(Slot::Released(it), _) if it == object);
                let release = self.trace().walk(at, &path.choices).find(is_release);
                if let Some(at) = release {
                    return Some(Released {
                        object,
                        path,
                        at,
                        earlier_round: false,
                    });
                }
            }
        }
        None
    }

    /// Also looks at the round before, for a pointer that a loop carries over.
    fn dangling(&mut self, hazard: &Hazard, pointer: &Linear) -> Option<Released> {
        let base = self.trace().base(pointer)?;
        if self.is_callees(hazard) && self.released_by_caller.is_empty() {
            return None;
        }
        let is_at_stake = self.reach.releases || self.concerns(hazard, &base.into());
        if self.trace().released.is_empty() || !is_at_stake {
            return None;
        }
        if let Some(found) = self.released_at(hazard, pointer, hazard.at, &[]) {
            return Some(found);
        }
        let heads = self
            .trace()
            .walk(hazard.at, &[])
            .filter_map(|id| Some((id, self.trace().loop_at(id)?.backs.clone())));
        let (head, backs) = heads
            .into_iter()
            .find(|(_, backs)| backs.iter().any(|back| *back >= hazard.at))?;
        // A test between the head and the use may be what keeps the next round away from it.
        let is_steady = |it: Sym| self.trace()[it].born < head || it == base;
        let tests = self
            .trace()
            .facts_above(hazard.at)
            .take_while(|id| *id > head)
            .filter_map(|id| self.trace().nodes[id].atom());
        let is_unconditional = tests
            .filter(|atom| !atom.sum.symbols().all(is_steady))
            .count()
            <= 1;
        for back in backs.into_iter().filter(|_| is_unconditional) {
            let carried = match self.trace()[base].kind {
                // A field may be changed through another pointer, as when a list is emptied.
                SymbolKind::Loop(at, _) if at == head && self.trace()[base].field().is_none() => {
                    self.prover.trace.reread(base, back)?.sum
                }
                // What memory held before the loop may have been replaced by a callee since.
                _ if self.trace()[base].born < head
                    && !matches!(self.trace()[base].kind, SymbolKind::Cell) =>
                {
                    base.into()
                }
                _ => continue,
            };
            if let Some(found) = self
                .released_at(hazard, &carried, back, &[])
                .filter(|found| found.at > head)
            {
                return Some(Released {
                    earlier_round: true,
                    ..found
                });
            }
        }
        None
    }

    /// A callee may release only when a count or a kind says so, which its caller knows more of. And
    /// a function that is only named like a releaser may just clear out what another then releases.
    fn is_doubtful(&self, hazard: &Hazard, release: NodeId) -> bool {
        let trace = self.trace();
        let node = &trace.nodes[release];
        let is_other =
            || self.quote(node.span).split('(').next() != self.quote(hazard.span).split('(').next();
        if matches!(hazard.kind, HazardKind::Release(_))
            && trace.guessed_releases.contains(&node.span)
            && is_other()
        {
            return true;
        }
        // A block that a callee may grow is not to be relied on.
        if trace
            .symbols
            .iter()
            .any(|it| it.span == node.span && it.object().is_some())
        {
            return false;
        }
        let is_shared = |frame: u32| trace.calls_to(hazard.frame).any(|(it, _)| it == frame);
        let own = trace.calls_to(node.frame).filter(|(it, _)| !is_shared(*it));
        let Some((callee, _)) = own.last().filter(|(it, _)| {
            !self.in_focus(node.span)
                || self.in_focus(trace.frames[*it as usize].caller.unwrap_or_default().1)
        }) else {
            return false;
        };
        let start = trace.frames[callee as usize].nodes.start;
        let tests = trace.facts_above(release).take_while(|id| *id >= start);
        tests.filter_map(|id| trace.nodes[id].atom()).any(|atom| {
            atom.sum.symbols().any(|it| {
                !trace[it].is_pointer() && !matches!(trace[it].kind, SymbolKind::Result(_))
            })
        })
    }

    fn report_released(
        &mut self,
        hazard: &Hazard,
        pointer: &Linear,
        released: Released,
        rule: &'static str,
        message: String,
        confidence: f64,
    ) {
        let is_moved = self.trace()[released.object]
            .field()
            .is_some_and(|(field, _)| field.in_sequence());
        let note = match (is_moved, released.earlier_round) {
            (true, _) => "this may move the elements elsewhere",
            (_, true) => "it is released here, and the loop goes on",
            _ => "it is released here",
        };
        let evidence = match () {
            _ if self.is_doubtful(hazard, released.at) => Evidence {
                needs_caller: false,
                ..Evidence::latent(confidence::PERHAPS_RULED_OUT)
            },
            _ if is_moved || released.earlier_round => {
                Evidence::firm(confidence.min(confidence::PERHAPS_DEAD))
            }
            _ => Evidence::firm(confidence),
        };
        let causes = vec![self.cause(released.at, note.into())];
        let value = self
            .trace()
            .base(pointer)
            .map(Linear::from)
            .unwrap_or_default();
        self.report(
            hazard,
            Report {
                rule,
                message,
                evidence,
                path: &released.path,
                value: &value,
                causes,
            },
        );
    }

    pub(super) fn use_after_release(
        &mut self,
        hazard: &Hazard,
        pointer: &Linear,
        deed: &str,
        confidence: f64,
    ) {
        if let Some(released) = self.dangling(hazard, pointer) {
            let message = format!(
                "{} {deed} after it was released",
                self.spell_pointer(pointer)
            );
            self.report_released(
                hazard,
                pointer,
                released,
                "use-after-free",
                message,
                confidence,
            );
        }
        for root in self.prover.trace.roots(pointer).iter() {
            let Some((object, Storage::Stack(frame))) = root
                .symbol
                .and_then(|it| Some((it, self.trace()[it].object()?.storage.clone())))
            else {
                continue;
            };
            let has_ended = self.trace().frames[frame as usize].nodes.end <= hazard.at
                && !self.trace()[object].name.is_empty()
                && !self.is_stand_in(object);
            let is_value = self.trace().frames[frame as usize]
                .function
                .signature
                .returns
                .is_aggregate();
            if has_ended
                && !is_value
                && let Some(path) = self.prover.possible(hazard.at, &[], &root.choices)
            {
                let message = format!(
                    "{} {deed} after its function has returned",
                    self.spell(object)
                );
                self.report_stack_address(hazard, object, &path, message, confidence::USED_DEAD);
            }
        }
    }

    pub(super) fn release(&mut self, hazard: &Hazard, pointer: &Linear) {
        if let Some(released) = self.dangling(hazard, pointer) {
            let message = format!("{} is released twice", self.spell_pointer(pointer));
            return self.report_released(
                hazard,
                pointer,
                released,
                "double-free",
                message,
                confidence::USED_DEAD,
            );
        }
        for root in self.prover.trace.roots(pointer).iter() {
            let Some((symbol, object)) = root
                .symbol
                .and_then(|it| Some((it, self.trace()[it].object()?.clone())))
            else {
                continue;
            };
            if self.trace().guessed_releases.contains(&hazard.span) {
                continue;
            }
            let offset = pointer - &symbol.into();
            let (facts, fault) = match object.storage {
                Storage::Heap if object.size.is_none() => continue,
                Storage::Heap => (
                    vec![
                        Atom::not_negative(&offset + -1),
                        Atom::not_zero(symbol.into()),
                    ],
                    "a pointer into the middle of",
                ),
                Storage::Member(_, Some(field)) if field.field().offset == Some(0) => continue,
                _ => (Vec::new(), "memory that was not allocated,"),
            };
            let is_lost = self
                .prover
                .trace
                .ingredients(pointer.symbols(), &root.choices)
                .iter()
                .any(|it| self.trace()[*it].source == Source::Unsure);
            if let Some(path) = self
                .prover
                .possible(hazard.at, &facts, &root.choices)
                .filter(|_| !is_lost)
            {
                let message = format!("this releases {fault} {}", self.spell(symbol));
                let causes =
                    vec![self.origin(symbol, format!("{} is made here", self.spell(symbol)))];
                let evidence = Evidence::firm(match root.choices.is_empty() {
                    true => confidence::PLAIN_FAULT,
                    false => confidence::SOMETIMES_INVALID_FREE,
                });
                return self.report(
                    hazard,
                    Report {
                        rule: "invalid-free",
                        message,
                        evidence,
                        path: &path,
                        value: pointer,
                        causes,
                    },
                );
            }
        }
    }

    fn report_stack_address(
        &mut self,
        hazard: &Hazard,
        object: Sym,
        path: &Path,
        message: String,
        confidence: f64,
    ) {
        let causes = vec![self.origin(
            object,
            format!("{} lives until its function returns", self.spell(object)),
        )];
        let evidence = Evidence::firm(confidence);
        self.report(
            hazard,
            Report {
                rule: "stack-address-escape",
                message,
                evidence,
                path,
                value: &object.into(),
                causes,
            },
        );
    }

    pub(super) fn escape(&mut self, hazard: &Hazard, pointer: &Linear, into: Option<&Reading>) {
        if into.is_none() {
            self.use_after_release(hazard, pointer, "is returned", confidence::RETURNED_DEAD);
        }
        let pointer = self.trace().outermost(pointer);
        for root in self.prover.trace.roots(&pointer).iter() {
            let Some(object) = root.symbol.and_then(|it| self.on_own_stack(it)) else {
                continue;
            };
            let path = self.prover.possible(hazard.at, &[], &root.choices);
            let Some(path) =
                path.filter(|_| root.symbol != Some(object) || !self.is_stand_in(object))
            else {
                continue;
            };
            let name = self.spell(object);
            let Some(place) = into else {
                return self.report_stack_address(
                    hazard,
                    object,
                    &path,
                    format!("the address of {name} is returned"),
                    confidence::PLAIN_FAULT,
                );
            };
            let exits: Vec<NodeId> = self.trace().exits.iter().map(|(exit, ..)| *exit).collect();
            if exits.into_iter().all(|exit| {
                !self.trace().reaches(hazard.at, exit)
                    || self.prover.trace.read(place, exit).sum == pointer
            }) {
                return self.report_stack_address(
                    hazard,
                    object,
                    &path,
                    format!("the address of {name} stays behind when the function returns"),
                    confidence::LEFT_ON_STACK,
                );
            }
        }
    }

    /// The local variable that an address lies in, or whose elements it points at.
    fn on_own_stack(&self, root: Sym) -> Option<Sym> {
        let owner = self.trace()[root]
            .field()
            .filter(|(field, _)| field.in_sequence())
            .and_then(|(_, owner)| self.trace().base(owner));
        owner.or(Some(root)).filter(|it| {
            self.trace()[*it]
                .object()
                .is_some_and(|it| matches!(it.storage, Storage::Stack(0)))
        })
    }

    /// A function that is not there to tear down leaves a released pointer where its caller can see it.
    pub(super) fn dangling_fields(&mut self, exit: &Hazard) {
        let trace = self.trace();
        if trace.released.is_empty()
            || trace.frames[0].function.name == "main"
            || naming::tears_down(self.lexicon, &trace.frames[0].function.name)
        {
            return;
        }
        let read = trace
            .released
            .iter()
            .filter(|it| trace[**it].field().is_some())
            .filter_map(|it| Some(Reading::clone(trace[*it].reading.as_ref()?)));
        let stored = self.hazards.iter().filter_map(|hazard| match &hazard.kind {
            HazardKind::Escape { into, .. } => into.clone(),
            _ => None,
        });
        let mut seen = FxHashSet::default();
        let places: Vec<Reading> = read
            .chain(stored)
            .filter(|place| seen.insert(place.slot.clone()))
            .filter(|place| {
                !place
                    .field
                    .as_ref()
                    .is_some_and(|(field, _)| field.in_sequence())
            })
            .collect();
        self.trace()
            .budget
            .spend(self.hazards.len() + 8 * places.len());
        for place in places {
            let Slot::Cell { address, .. } = &place.slot else {
                continue;
            };
            let Some(owner) = self.trace().base(&self.trace().outermost(address)) else {
                continue;
            };
            let is_callers = matches!(self.trace()[owner].kind, SymbolKind::Param(at) if !self.trace().frames[0].function.signature.params[at].ty.is_aggregate())
                || self.trace()[owner]
                    .object()
                    .is_some_and(|it| matches!(it.storage, Storage::Global));
            if !is_callers {
                continue;
            }
            let pointer = self.prover.trace.read(&place, exit.at).sum;
            let owner_lives = [Atom::zero(self.release_flag(owner, exit.at))];
            if let Some(released) = self.released_at(exit, &pointer, exit.at, &owner_lives) {
                let message = format!(
                    "{} still points at released memory when the function returns",
                    self.quote(place.span)
                );
                return self.report_released(
                    exit,
                    &pointer,
                    released,
                    "dangling-pointer",
                    message,
                    confidence::LEFT_DEAD,
                );
            }
        }
    }
}
