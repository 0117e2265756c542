//! Applies a flow at a call.

use super::Tracker;
use super::call::Site;
use super::safe::{Facts, Safe, Trust, learn};
use super::search::Certainty;
use super::state::Slot;
use super::value::{Id, Passage, Shape};
use crate::analysis::naming::Role;
use crate::ir::{BinaryOp, ExprKind, Span};
use crate::rules::{Flow, Op, Operand, SinkKind, Threat};

impl Tracker<'_> {
    /// The shape of a flow's result, if it is a source under the threat model.
    pub(super) fn source(&self, flow: &Flow) -> Option<Shape> {
        match flow.source? {
            threat if self.threats.contains(&threat) => Some(Shape::Source(threat)),
            Threat::Local if self.minded != Safe::NONE => Some(Shape::Source(Threat::Input)),
            _ => None,
        }
    }

    pub(super) fn cleaned(&mut self, value: Id, safe: Safe, span: Span) -> Id {
        match safe {
            Safe::NONE => value,
            Safe::ALL => self.as_number(value),
            // A fresh source is born so.
            safe if matches!(self.values[value].shape, Shape::Source(_))
                && self.values.is_latest(value)
                && self.values[value].label.is_empty() =>
            {
                self.values[value].safe = safe;
                value
            }
            _ if self.values.is_constant(value) => value,
            safe => {
                let data = self.data(value);
                self.values.add(Shape::Cleaned(data, safe), span)
            }
        }
    }

    pub(super) fn operands(&mut self, operands: &[Operand], site: &Site) -> Vec<Id> {
        let mut found = Vec::new();
        for operand in operands {
            match operand {
                Operand::Receiver => found.extend(site.receiver),
                Operand::Arg(position) => found.extend(site.args.get(*position)),
                Operand::From(position) => found.extend(site.args.iter().skip(*position)),
                Operand::Last => found.extend(site.args.last()),
                Operand::Keyword(name) => {
                    let (first, rest) = name.split_once('.').unwrap_or((name, ""));
                    let named = site
                        .keywords
                        .iter()
                        .find(|(key, _)| key == first)
                        .map(|it| it.1);
                    let named = named.and_then(|it| match rest {
                        "" => Some(it),
                        key => self.entry(it, key, site.span),
                    });
                    let keyed = || {
                        let within = |start: &Id| {
                            name.split('.')
                                .try_fold(*start, |it, key| self.entry(it, key, site.span))
                        };
                        site.args.iter().find_map(within)
                    };
                    found.extend(named.or_else(keyed));
                }
            }
        }
        found
    }

    /// `None` if the call does not return.
    pub(super) fn apply(&mut self, flow: &Flow, site: &Site) -> Option<Id> {
        let span = site.span;
        let operands = match (&flow.of, flow.op) {
            (Some(of), _) => self.operands(of, site),
            (None, None | Some(Op::Pass | Op::Decode | Op::Make)) => self.given(site),
            (None, Some(_)) => site.all_args().to_vec(),
        };
        let is_plain = self.state.is_plain_response;
        // A response that is made with its type is judged by that type.
        if matches!(flow.op, Some(Op::ContentType)) {
            self.operation(Op::ContentType, &operands, flow, site);
        }
        // What a sink is given for one call stays neither with its object nor with its result.
        let is_lasting = flow.sinks.is_empty() || flow.op == Some(Op::Make);
        let setup = self.set_up(site, flow.sinks.is_empty());
        if !flow.sinks.is_empty() {
            let setup = setup | self.everywhere();
            let site = Site {
                setup,
                ..site.clone()
            };
            flow.sinks.iter().for_each(|sink| self.sink(sink, &site));
        }
        if flow.op == Some(Op::Exit) {
            self.is_end_certain = true;
            return None;
        }
        let key = (site.label.clone(), site.receiver, site.all_args());
        let op = flow.op.unwrap_or(Op::Pass);
        let is_pure = matches!(
            op,
            Op::Pass | Op::Alike | Op::Decode | Op::Canonical | Op::JoinPath | Op::Host
        );
        let is_repeatable = (is_pure || flow.source.is_some())
            && setup == 0
            && (key.1.iter().chain(&key.2)).all(|it| self.objects(*it).is_empty());
        let known = is_repeatable.then(|| self.results.get(&key)).flatten();
        let first = self.values.next();
        let mut result = match (known, self.source(flow)) {
            (Some(&known), _) => {
                self.values.read_again(known, span);
                known
            }
            (None, source) => {
                let made = match source {
                    Some(source) => self.values.add(source, span),
                    None if flow.source.is_some() => self.values.unknown(span),
                    None => self.operation(op, &operands, flow, site),
                };
                let made = match op {
                    Op::Valid | Op::Invalid | Op::Vouch | Op::Address => made,
                    _ => self.cleaned(made, flow.cleans, span),
                };
                self.label_result(made, flow, site)
            }
        };
        if is_repeatable {
            self.values.budget.hold(128 + 4 * key.2.len());
            self.results.insert(key, result);
        }
        if is_lasting && result >= first && !self.values.is_constant(result) {
            self.values[result].setup |= setup;
        }
        if site.call.is_some() {
            self.examine_call(site, result, first);
        }
        if let Some(name) = &flow.leaves {
            let (slot, left) = (
                Slot::Global(self.values.text(name)),
                self.passed_on(&[Some(result)], span),
            );
            if self.values[left].tainted {
                self.values[left].label = name.into();
                self.state.slots.insert(slot, left);
            }
        }
        let called = match Self::takes_function(op) {
            true => Vec::new(),
            false => self.call_back(site, &flow.callback, result),
        };
        if flow.op.is_none()
            && flow.source.is_none()
            && flow.cleans == Safe::NONE
            && called.iter().any(|it| self.values[*it].tainted)
        {
            result = self.values.derived([&called[..], &[result]].concat(), span);
        }
        if !flow.sinks.is_empty() && flow.op == Some(Op::ContentType) {
            self.state.is_plain_response = is_plain;
        }
        let Some(into) = &flow.into else {
            return Some(result);
        };
        self.write_into(into, result, site);
        // In C such a function gives its buffer back, and elsewhere a count or an error.
        let gives_buffer =
            site.call.is_some_and(|call| call.target.is_none()) || *into == Operand::Receiver;
        Some(if gives_buffer {
            result
        } else {
            self.values.unknown(span)
        })
    }

    fn label_result(&mut self, value: Id, flow: &Flow, site: &Site) -> Id {
        let is_constant = self.values.is_constant(value);
        match &flow.gives {
            Some(label) if is_constant => {
                let shape = self.values[value].shape.clone();
                return self.values.labelled(shape, label, site.span);
            }
            Some(label) => self.values[value].label = label.into(),
            None if !is_constant && self.values[value].label.is_empty() => {
                self.values[value].label = self.result_label(site)
            }
            None => {}
        }
        value
    }

    pub(super) fn write_into(&mut self, operand: &Operand, value: Id, site: &Site) {
        let Some(call) = site.call else { return };
        let receiver = match call.target.as_ref().map(|it| &it.kind) {
            Some(ExprKind::Field(owner, _)) => Some(&**owner),
            _ => None,
        };
        let places = match operand {
            Operand::Receiver => receiver.into_iter().collect(),
            Operand::Arg(position) => call.args.get(*position).into_iter().collect(),
            Operand::From(position) => call.args.iter().skip(*position).collect(),
            Operand::Last | Operand::Keyword(_) => call.args.last().into_iter().collect::<Vec<_>>(),
        };
        places
            .into_iter()
            .for_each(|place| self.assign(place, value, site.span));
    }

    fn operation(&mut self, op: Op, operands: &[Id], flow: &Flow, site: &Site) -> Id {
        let done = self
            .on_collections(op, operands, site)
            .or_else(|| self.on_text(op, operands, flow, site))
            .or_else(|| self.on_elements(op, operands, site))
            .or_else(|| self.on_addresses(op, operands, flow, site.span))
            .or_else(|| self.on_program(op, operands, flow, site));
        done.unwrap_or_else(|| {
            let data = operands.iter().map(|operand| self.data(*operand)).collect();
            self.values.derived(data, site.span)
        })
    }

    fn on_collections(&mut self, op: Op, operands: &[Id], site: &Site) -> Option<Id> {
        let span = site.span;
        Some(match (op, operands) {
            (Op::List, _) => {
                let list = self.new_object("", span);
                for operand in operands {
                    match self.is_object(*operand) && operands.len() == 1 {
                        true => self.extend(list, *operand),
                        // A lone number is a capacity.
                        false if self.values.as_int(*operand).is_some() && operands.len() == 1 => {}
                        false => self.put(list, None, *operand),
                    }
                }
                list
            }
            (Op::Append | Op::Extend, [collection, values @ ..]) => {
                for value in values {
                    self.note(*value, span, Passage::Added);
                    if op == Op::Append {
                        self.put(*collection, None, *value)
                    } else {
                        self.extend(*collection, *value)
                    }
                }
                *collection
            }
            (Op::Get, [collection, rest @ ..]) => {
                let found = self.element(*collection, rest.first().copied(), span);
                let default = rest.get(1).filter(|it| self.values[**it].tainted);
                self.one_of(&[found, *default.unwrap_or(&found)], span)?
            }
            (Op::Put, [collection, key, value, ..]) => {
                self.put(*collection, Some(*key), *value);
                *collection
            }
            (Op::Remove, [collection, rest @ ..]) => {
                let found = self.element(*collection, rest.first().copied(), span);
                rest.first().inspect(|key| self.remove(*collection, **key));
                found
            }
            _ => return None,
        })
    }

    /// The tests, and the operations on hosts. A member that is read may be one as well.
    pub(super) fn on_addresses(
        &mut self,
        op: Op,
        operands: &[Id],
        flow: &Flow,
        span: Span,
    ) -> Option<Id> {
        let (value, none) = (*operands.first()?, Facts::default());
        Some(match op {
            Op::Valid => self
                .values
                .test(none, self.values.fact(value, flow.cleans), span),
            Op::Invalid => self
                .values
                .test(self.values.fact(value, flow.cleans), none, span),
            Op::Host if self.values[value].tainted => self.values.add(Shape::Host(value), span),
            Op::Resolve if self.values[value].tainted => {
                let result = self.values.add(Shape::Resolved(value), span);
                // A name that does not resolve leads nowhere.
                self.values[result].when = Some([self.values.fact(result, Safe::PUBLIC), none]);
                result
            }
            Op::Address if self.values[value].tainted => {
                let text = self.values.add(Shape::Cleaned(value, flow.cleans), span);
                let result = self.values.add(Shape::Resolved(text), span);
                self.values[result].when = Some([none, self.values.fact(value, flow.cleans)]);
                result
            }
            Op::Inspect => {
                self.inspect(value);
                return None;
            }
            _ => return None,
        })
    }

    fn on_program(&mut self, op: Op, operands: &[Id], flow: &Flow, site: &Site) -> Option<Id> {
        let span = site.span;
        Some(match (op, operands) {
            (Op::Same, [value, ..]) => *value,
            (Op::Alike, [value, ..]) => {
                let data = self.data(*value);
                self.values.add(Shape::Cleaned(data, Safe::NONE), span)
            }
            (Op::Contents, _) => {
                let paths = Vec::from_iter(operands.iter().map(|it| Some(*it)));
                let (mut asked, mut others) = (false, Safe::NONE);
                for (id, kind) in self.kinds.all() {
                    match kind.contents && self.asked.has(id) {
                        true => asked = true,
                        false => others = others | Safe::of(id),
                    }
                }
                let path = self.passed_on(if asked { &paths } else { &[] }, span);
                // No check of the name says anything of what the file holds.
                let contents = self.values.add(Shape::Decoded(path), span);
                self.values.add(Shape::Cleaned(contents, others), span)
            }
            (Op::Resource, [name, ..]) => self
                .resource(*name, span)
                .unwrap_or_else(|| self.values.unknown(span)),
            (Op::Load, [collection, resource, ..]) => {
                self.load_settings(*collection, *resource, span)?
            }
            (Op::Vouch, [value, ..]) => {
                let result = self.passed_on(&[Some(*value)], span);
                let safe = flow.cleans.resting_on(Trust::Named);
                self.believe(Role::Validator, safe, result, vec![*value], site)
            }
            (Op::Require, [test, ..]) => {
                let [_, passed] = self.outcomes(*test);
                learn(&mut self.state.facts, &passed);
                self.values.unknown(span)
            }
            (Op::EndsWith, [value, suffix, ..]) => self.test_end(*value, *suffix, span),
            (Op::Define, [name, value, ..]) => {
                let name = self.values.text(&self.values.as_key(*name)?);
                self.state.slots.insert(Slot::Global(name), *value);
                *value
            }
            (Op::Call, [function, args @ ..]) => {
                let label = self.values.as_key(*function).unwrap_or_default();
                self.value_call(*function, Site::plain(label, None, args.to_vec(), span))?
            }
            (Op::Equals, [left, right, ..]) => self.binary(BinaryOp::Eq, *left, *right, span),
            (Op::Compare, [left, right, ..]) => self.binary(BinaryOp::Ne, *left, *right, span),
            (Op::CompareStart, [value, prefix, ..]) => {
                self.values
                    .test(self.starts_with(*value, *prefix), Facts::default(), span)
            }
            (Op::Contains, [whole, part, ..]) => self.contains(*whole, *part, span),
            (Op::IndexOf, [whole, part, ..]) => {
                self.values.add(Shape::Position(*whole, *part), span)
            }
            (Op::StartsWith, [value, dots, ..])
                if self.values.skeleton(*dots).starts_with("..")
                    && self.values.is_canonical(*value) =>
            {
                let inside = self.values.fact(*value, Safe::of(SinkKind::PATH));
                self.values.test(inside, Facts::default(), span)
            }
            (Op::StartsWith | Op::Inside, [value, prefix, ..]) => {
                self.test_start(*value, *prefix, span)
            }
            (Op::Search | Op::Match | Op::FullMatch, _) => self.matches(op, operands, span)?,
            (Op::Empty, [value, ..]) => match self.values.truth(*value) {
                Some(truth) => self.values.int((!truth).into()),
                None => {
                    let [mut if_empty, otherwise] = self.outcomes(*value);
                    learn(&mut if_empty, &self.values.fact(*value, Safe::ALL));
                    self.values.test(otherwise, if_empty, span)
                }
            },
            (Op::ContentType, _) => {
                if let Some(ty) = operands.first() {
                    self.set_content_type(*ty);
                }
                site.receiver
                    .filter(|_| flow.sinks.is_empty())
                    .unwrap_or_else(|| self.values.unknown(span))
            }
            (Op::Header, [first, rest @ ..]) => {
                self.header(*first, rest.first().copied(), site);
                site.receiver.unwrap_or_else(|| self.values.unknown(span))
            }
            _ => return None,
        })
    }

    fn set_content_type(&mut self, ty: Id) {
        let value = &self.values[ty];
        let name = value.skeleton.as_deref().unwrap_or(&value.label);
        let name = name.to_lowercase();
        let is_constant = self.values.as_text(ty).is_some();
        // A type that is looked up belongs to a file that is served as what it is.
        let is_rendered =
            name.contains("html") || is_constant && (name.contains("xml") || name.contains("svg"));
        self.state.is_plain_response = !is_rendered && self.values.as_int(ty).is_none();
    }

    fn header(&mut self, first: Id, value: Option<Id>, site: &Site) {
        // A key is a text, and has no entries of its own.
        for (name, value) in self.entries(first).map_or(Vec::new(), |it| it.pairs()) {
            self.header(name, Some(value), site);
        }
        let line = self.values.skeleton(first).to_lowercase();
        let value = value.filter(|_| !line.contains(':')).unwrap_or(first);
        if line.starts_with("content-type") {
            self.set_content_type(value);
        } else if line.starts_with("content-disposition") {
            self.state.is_plain_response |= !self.values.skeleton(value).contains("inline");
        } else if line.starts_with("location") {
            self.check(value, SinkKind::REDIRECT, Certainty::Modelled, site);
        }
    }
}
