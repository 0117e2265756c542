//! Calls that the code does not write out: of the function that a library is given, and of the
//! methods behind an operator or a member.

use std::rc::Rc;

use super::Tracker;
use super::call::Site;
use super::safe::{Facts, Safe, learn};
use super::value::{Id, Shape};
use crate::ir::{ExprKind, Function, Name, Span};
use crate::rules::Op;

impl Tracker<'_> {
    /// Whether the operation itself calls the function among its operands.
    pub(super) fn takes_function(op: Op) -> bool {
        use Op::*;
        matches!(op, Map | Filter | Find | Any | All | None | Each)
    }

    /// The operations that call a function with each element of a collection.
    pub(super) fn on_elements(&mut self, op: Op, operands: &[Id], site: &Site) -> Option<Id> {
        let (&[collection, function, ..], true) = (operands, Self::takes_function(op)) else {
            return None;
        };
        let span = site.span;
        let is_code = matches!(self.values[function].shape, Shape::Closure(..))
            || self.values[function].is_static && !self.values[function].tainted
            || self
                .own_method(function, &self.semantics.call_methods, 1)
                .is_some();
        if !is_code || self.is_loading {
            let data = self.passed_on(&[Some(collection), Some(function)], span);
            self.call_back(site, &[], data);
            return Some(data);
        }
        let element = self.element(collection, None, span);
        // An untrusted collection may have untrusted keys as well.
        let key = self.passed_on(
            &[Some(collection).filter(|it| self.values[*it].tainted)],
            span,
        );
        let args = match &self.values[function].shape {
            Shape::Closure(..) if op == Op::Each => vec![element, key],
            _ => vec![element],
        };
        let before = self.state.clone();
        let result = self.value_call(function, Site::plain(Name::default(), None, args, span));
        let Some(result) = result else {
            self.state = before;
            return Some(self.values.unknown(span));
        };
        let shown = self.state.facts.clone();
        let [fails, passes] = self.outcomes(result).map(|mut facts| {
            learn(&mut facts, &shown);
            facts
        });
        let setups = self.state.setups.clone();
        self.state = self.join(vec![before, self.state.clone()])?;
        Some(match op {
            Op::Each => {
                let of_all = self.of_all(element, &shown);
                learn(&mut self.state.facts, &of_all);
                self.state.setups = setups;
                self.values.unknown(span)
            }
            Op::Map | Op::Filter => {
                let kept = match op {
                    Op::Map => self.values.settled(result, &shown),
                    _ => self.values.settled(element, &passes),
                };
                let (list, any) = (self.new_object("", span), self.values.unknown(span));
                self.put(list, Some(any), kept);
                list
            }
            _ => {
                let [no, yes] = match op {
                    Op::All => [self.of_one(element, fails), self.of_all(element, &passes)],
                    Op::None => [
                        self.of_one(element, passes.clone()),
                        self.of_all(element, &fails),
                    ],
                    _ => [
                        self.of_all(element, &fails),
                        self.of_one(element, passes.clone()),
                    ],
                };
                let test = self.values.test(no, yes, span);
                if op != Op::Find {
                    return Some(test);
                }
                let safe = self.values.safety(element, &passes);
                let found = self.values.add(Shape::Cleaned(element, safe), span);
                self.values[found].when = self.values[test].when.clone();
                found
            }
        })
    }

    /// What is known if these facts hold for every element.
    fn of_all(&self, element: Id, facts: &Facts) -> Facts {
        let mut all = facts.clone();
        if let Some((whole, safe)) = self.values.whole_of(element).zip(facts.get(element)) {
            learn(&mut all, &self.values.fact(whole, *safe));
        }
        all
    }

    /// What is known if they hold for one, which says nothing of the others.
    fn of_one(&self, element: Id, mut facts: Facts) -> Facts {
        for (id, _) in self.values.fact(element, Safe::ALL).entries() {
            facts.remove(id, 0);
        }
        facts
    }

    /// A library's sink that is handed to unseen code gets the rest of that call's data.
    pub(super) fn call_passed_sinks(&mut self, site: &Site) {
        let (args, written) = (site.all_args(), site.call.map_or(&[][..], |it| &it.args));
        for (at, (&function, expr)) in args.iter().zip(written).enumerate() {
            let value = &self.values[function];
            let is_named = value.is_static && matches!(expr.root().kind, ExprKind::Global(_));
            let flow = is_named.then(|| self.flows.call(self.language, &value.label));
            if let Some((flow, false)) = flow.flatten().filter(|it| !it.0.sinks.is_empty()) {
                let label = value.label.clone();
                let mut data = Vec::from_iter(args[at + 1..].iter().map(|it| Some(*it)));
                if data.is_empty() {
                    data.push(site.receiver);
                }
                let data = self.passed_on(&data, site.span);
                self.apply(flow, &Site::plain(label, None, vec![data], site.span));
            }
        }
    }

    /// The first of some methods that the project gives the class of an object.
    pub(super) fn own_method(
        &self,
        object: Id,
        names: &[Name],
        arity: usize,
    ) -> Option<Rc<Function>> {
        let object = &self.values[object];
        if names.is_empty() || object.label.is_empty() || object.is_static || object.tainted {
            return None;
        }
        let file = self.frames.last()?.function.span.file;
        (names.iter()).find_map(|name| self.project.method(file, &object.label, name, arity))
    }

    pub(super) fn call_unwritten(
        &mut self,
        method: &Rc<Function>,
        object: Id,
        args: Vec<Id>,
        span: Span,
    ) -> Option<Id> {
        let before = self.state.clone();
        let site = Site::plain(method.name.clone(), Some(object), args, span);
        let result = self.project_call(method, &[], &site);
        if result.is_none() {
            self.state = before;
        }
        result
    }

    /// What a getter gives, or the method that stands for all missing members.
    pub(super) fn computed_member(&mut self, object: Id, name: &Name, span: Span) -> Option<Id> {
        if let Some(method) = self.own_method(object, std::slice::from_ref(name), 0) {
            let is_getter = self
                .marks(&method.traits.marks)
                .iter()
                .any(|it| it.op == Some(Op::Get));
            return is_getter.then(|| self.call_unwritten(&method, object, Vec::new(), span))?;
        }
        let method = self.own_method(object, self.semantics.member_method.as_slice(), 1)?;
        // Only of an object that was seen to be made is it known which members it lacks.
        let is_open = self
            .frames
            .iter()
            .any(|it| Rc::ptr_eq(&it.function, &method));
        let name = self.values.text(name);
        (self.is_object(object) && !is_open)
            .then(|| self.call_unwritten(&method, object, vec![name], span))?
    }
}
