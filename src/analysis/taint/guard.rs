//! What a test shows of a value, on the branch where it passes and on that where it fails.

use super::Tracker;
use super::pattern::Alphabet;
use super::safe::{Facts, Safe, learn};
use super::value::{Id, Parts, Shape, parts};
use crate::ir::{BinaryOp, Span};
use crate::rules::{Op, SinkKind};

impl Tracker<'_> {
    pub(super) fn compare(&mut self, op: BinaryOp, left: Id, right: Id, span: Span) -> Id {
        use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
        if let (Some(a), Some(b), Eq | Ne) =
            (self.values.as_text(left), self.values.as_text(right), op)
        {
            return self.values.int(((a == b) == (op == Eq)).into());
        }
        if self.values.as_int(left).is_some() && self.values.as_int(right).is_none() {
            let mirrored = [(Lt, Gt), (Gt, Lt), (Le, Ge), (Ge, Le)]
                .into_iter()
                .find(|(from, _)| *from == op);
            return self.compare(mirrored.map_or(op, |(_, to)| to), right, left, span);
        }
        let number = self.values.as_int(right);
        let [unequal, equal] = match (self.values[left].shape.clone(), op, number) {
            // One character of a text says little of it: dots may stand elsewhere.
            (_, Eq | Ne, _)
                if let Some(character) = self.values.whole_of(left).and(self.character(right)) =>
            {
                let safe = Alphabet::of(&format!("{character}.")).safety();
                [Facts::default(), self.values.fact(left, safe)]
            }
            (Shape::Position(whole, part), Eq | Ne, Some(0)) => {
                let [mut absent, mut present] = self.containment(whole, part);
                if !self.semantics.absent_is_zero {
                    (absent, present) = Default::default();
                }
                learn(&mut absent, &self.starts_with(whole, part));
                [present, absent]
            }
            (Shape::Position(whole, part), _, Some(number)) => {
                let [absent, present] = self.containment(whole, part);
                let holds = |position| op.apply(position, number) == Some(1);
                return match (holds(-1), holds(1 << 20)) {
                    (true, false) => self.values.test(present, absent, span),
                    (false, true) => self.values.test(absent, present, span),
                    _ => self.values.unknown(span),
                };
            }
            (_, Gt, Some(0)) | (_, Ge, Some(1)) => {
                let [no, yes] = self.values[left].when.clone().unwrap_or_default();
                return self.values.test(no, yes, span);
            }
            (_, Eq | Ne, Some(number)) => {
                let [no, yes] = self.values[left].when.clone().unwrap_or_default();
                let (other, mut equal) = if number == 0 { (yes, no) } else { (no, yes) };
                learn(&mut equal, &self.values.fact(left, Safe::ALL));
                [other, equal]
            }
            (_, Eq | Ne, None) => {
                let equal = (self.if_equal(left, right)).or_else(|| self.if_equal(right, left));
                [Facts::default(), equal.unwrap_or_default()]
            }
            _ => Default::default(),
        };
        if op == Ne {
            self.values.test(equal, unequal, span)
        } else {
            self.values.test(unequal, equal, span)
        }
    }

    fn character(&self, value: Id) -> Option<char> {
        match &self.values[value].shape {
            Shape::Text(text) => text.parse().ok(),
            Shape::Int(code) => {
                (u8::try_from(*code).ok().filter(u8::is_ascii_graphic)).map(char::from)
            }
            _ => None,
        }
    }

    fn if_equal(&self, value: Id, other: Id) -> Option<Facts> {
        let is_trusted = self.values.safety(other, &self.state.facts) == Safe::ALL;
        let mut facts = self.values.fact(value, Safe::ALL);
        match &self.values[value].shape {
            Shape::Member(whole, key) if key == "0" => {
                learn(&mut facts, &self.starts_with(*whole, other))
            }
            // The common prefix of a canonical path and its root, or the folder of such a path.
            Shape::Derived(from) => {
                let joined = |shape: &Shape| match shape {
                    Shape::Concat(_) => parts(shape),
                    _ => Parts::new(),
                };
                for part in from.iter().flat_map(|it| self.values.walk(*it, joined)) {
                    if self.values.is_canonical(part) {
                        learn(
                            &mut facts,
                            &self.values.fact(part, Safe::of(&[SinkKind::Path])),
                        );
                    }
                }
            }
            _ => {}
        }
        // A path that its canonical form equals holds no `..`.
        if matches!(self.values[other].shape, Shape::Canonical(inner) if inner == value) {
            return Some(self.values.fact(other, Safe::of(&[SinkKind::Path])));
        }
        (is_trusted && !facts.is_empty()).then_some(facts)
    }

    /// What is known if `whole` lacks `part`, and if it holds it.
    fn containment(&mut self, whole: Id, part: Id) -> [Facts; 2] {
        let data = self.data(whole);
        if !self.values[data].tainted
            || self.is_object(whole) && !self.values[whole].tainted && self.values[part].tainted
        {
            return [Facts::default(), self.values.fact(part, Safe::ALL)];
        }
        let absent = match self.values.as_text(part) {
            Some(dots) if dots.contains("..") => Safe::of(&[SinkKind::Path]),
            Some(single) if single.len() == 1 => Alphabet::of(single).complement().safety(),
            _ => Safe::NONE,
        };
        // The root of a path is among its parents.
        let is_parent = self.values.is_canonical(whole) && self.values.as_text(part).is_none();
        let present = is_parent.then(|| self.starts_with(whole, part));
        [self.values.fact(whole, absent), present.unwrap_or_default()]
    }

    pub(super) fn contains(&mut self, whole: Id, part: Id, span: Span) -> Id {
        let [mut absent, present] = self.containment(whole, part);
        if self.values[whole].tainted && self.values.as_key(part).is_some() {
            absent.insert(self.element(whole, Some(part), span), Safe::ALL);
        }
        self.values.test(absent, present, span)
    }

    /// What is known of a value that starts with a prefix.
    pub(super) fn starts_with(&self, value: Id, prefix: Id) -> Facts {
        let text = self.values.skeleton(prefix);
        let mut kinds = Vec::new();
        if self.is_made_from(prefix, value) {
            return Facts::default();
        }
        if self.values.is_canonical(value) && text != "/" && !text.starts_with("..") {
            kinds.push(SinkKind::Path);
        }
        if text == "/" || super::sink::fixes_host(text) {
            kinds.extend([SinkKind::Redirect, SinkKind::Request]);
        }
        self.values.fact(value, Safe::of(&kinds))
    }

    /// Whether a prefix comes from the very path that it is to confine, as that path's folder does.
    fn is_made_from(&self, prefix: Id, path: Id) -> bool {
        let forms = self.values.walk(path, |shape| match shape {
            Shape::Canonical(_) | Shape::Cleaned(..) => parts(shape),
            _ => Parts::new(),
        });
        let oldest = forms.iter().min();
        let origins = self.values.walk(prefix, parts);
        oldest.is_some_and(|path| origins.contains(path))
    }

    pub(super) fn matches(&mut self, op: Op, operands: &[Id], span: Span) -> Option<Id> {
        let (pattern, text) = match (operands, &self.values[*operands.first()?].shape) {
            (_, Shape::Matcher(pattern, text)) => (*pattern, *text),
            ([pattern, text, ..], _) => (*pattern, *text),
            _ => return None,
        };
        let (mut absent, mut matched) = (Safe::NONE, Safe::NONE);
        if let Some(pattern) = self.pattern(pattern, "") {
            if op == Op::Search || pattern.finds_dots {
                absent = pattern.if_absent();
            }
            matched = pattern.if_matched(op != Op::Search, op == Op::FullMatch);
        }
        // The result may be a match, whose groups hold parts of the text.
        let result = self.values.derived(vec![text], span);
        self.values[result].when = Some([absent, matched].map(|safe| self.values.fact(text, safe)));
        Some(result)
    }
}
