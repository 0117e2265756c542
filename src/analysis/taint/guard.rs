//! What a test shows of a value, on the branch where it passes and on that where it fails.

use super::Tracker;
use super::pattern::Alphabet;
use super::safe::{Facts, Safe, learn};
use super::value::{HOLE, Id, Parts, Shape, parts};
use crate::ir::{BinaryOp, Span};
use crate::rules::{Op, SinkKind, Threat};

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
        for (one, other) in [(left, right), (right, left)] {
            if self.values.truth(other) == Some(true) {
                self.inspect(one);
            }
        }
        let [unequal, equal] = match (self.values[left].shape.clone(), op, number) {
            // One character of a text says little of it: dots may stand elsewhere.
            (_, Eq | Ne, _)
                if let Some(character) = self.values.whole_of(left).and(self.character(right)) =>
            {
                let same = Alphabet::of(&format!("{character}."));
                let other = Alphabet::of(&character.to_string()).complement();
                [other, same].map(|it| self.values.fact(left, it.safety()))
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
                [self.if_unequal(left, right), equal.unwrap_or_default()]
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

    /// A text does not start with a prefix if one of its characters differs from that prefix's.
    fn if_unequal(&self, value: Id, other: Id) -> Facts {
        let Shape::Member(whole, key) = &self.values[value].shape else {
            return Facts::default();
        };
        let Some((at, character)) = key.parse::<usize>().ok().zip(self.character(other)) else {
            return Facts::default();
        };
        let differs = |prefix: &String| prefix.chars().nth(at) == Some(character);
        (self.values).fact(
            *whole,
            self.kinds.given(|it| it.never_starts.iter().any(differs)),
        )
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
                            &self.values.fact(part, Safe::of(SinkKind::PATH)),
                        );
                    }
                }
            }
            _ => {}
        }
        // A path that its canonical form equals holds no `..`.
        if matches!(self.values[other].shape, Shape::Canonical(inner) if inner == value) {
            return Some(self.values.fact(other, Safe::of(SinkKind::PATH)));
        }
        // A canonical path that is the folder itself has not left it.
        if !is_trusted && self.values.is_canonical(value) && self.may_confine(other, value) {
            return Some(self.values.fact(value, Safe::of(SinkKind::PATH)));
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
        let lacking = |text: &str| {
            let own = match text {
                single if single.len() == 1 => Alphabet::of(single).complement().safety(),
                _ => Safe::NONE,
            };
            own | self.kinds.without(text)
        };
        // A loop or a callback looks for each element of a list in turn.
        let absent = self
            .values
            .texts_among(part)
            .into_iter()
            .map(lacking)
            .collect();
        // The root of a path is among its parents.
        let is_parent = self.values.is_canonical(whole) && self.values.as_text(part).is_none();
        let present = is_parent.then(|| self.starts_with(whole, part));
        [self.values.fact(whole, absent), present.unwrap_or_default()]
    }

    pub(super) fn contains(&mut self, whole: Id, part: Id, span: Span) -> Id {
        self.inspect(part);
        self.event("<contains>", Some(whole), &[part], span, None);
        let [mut absent, present] = self.containment(whole, part);
        if self.values[whole].tainted && self.values.as_key(part).is_some() {
            absent.insert(self.element(whole, Some(part), span), Safe::ALL);
        }
        self.values.test(absent, present, span)
    }

    /// What is known of a value that starts with a prefix, or with one of a list of them.
    pub(super) fn starts_with(&self, value: Id, prefix: Id) -> Facts {
        if !self.may_confine(prefix, value) {
            return Facts::default();
        }
        let given = |prefix: Id| {
            let text = self.values.skeleton(prefix);
            let mut safe = self.kinds.given(|it| it.starts.iter().any(|it| it == text));
            if self.values.is_canonical(value) && text != "/" && !text.starts_with("..") {
                safe = safe | Safe::of(SinkKind::PATH);
            }
            match text {
                "/" => safe | Safe::of(SinkKind::REQUEST),
                _ if super::search::fixes_host(text) => safe | Safe::KNOWN_HOST,
                _ => safe,
            }
        };
        let each = self.choices(prefix).into_iter().map(given);
        (self.values).fact(value, each.reduce(|a, b| a & b).unwrap_or_default())
    }

    /// The elements of a list, the options of a choice, or else the value itself.
    fn choices(&self, value: Id) -> Vec<Id> {
        match &self.values[value].shape {
            Shape::Object => self.stored(value),
            Shape::Merge(options) if !self.values[value].tainted => {
                let texts = options.iter().map(|it| it.0);
                let texts = Vec::from_iter(texts.filter(|it| self.values[*it].skeleton.is_some()));
                if texts.is_empty() { vec![value] } else { texts }
            }
            _ => vec![value],
        }
    }

    pub(super) fn test_start(&mut self, value: Id, prefix: Id, span: Span) -> Id {
        self.inspect(value);
        let texts = self.choices(prefix).into_iter();
        let texts = Vec::from_iter(texts.filter_map(|it| self.values.as_text(it)));
        let other =
            (self.kinds).given(|it| it.never_starts.iter().any(|it| texts.contains(&&**it)));
        let (no, yes) = (
            self.values.fact(value, other),
            self.starts_with(value, prefix),
        );
        self.values.test(no, yes, span)
    }

    /// A host that ends in a dot and a trusted name lies within that domain.
    pub(super) fn test_end(&mut self, value: Id, suffix: Id, span: Span) -> Id {
        self.event("<contains>", Some(value), &[suffix], span, None);
        let is_domain = |it: &Id| {
            let text = self.values.skeleton(*it);
            !self.values[*it].tainted
                && (text.strip_prefix('.')).is_some_and(|it| it.contains(['.', HOLE]))
        };
        let mut inside = Facts::default();
        if self.choices(suffix).iter().all(is_domain) {
            for (part, _) in self.values.fact(value, Safe::KNOWN_HOST).entries() {
                if let Shape::Host(address) = self.values[part].shape {
                    inside = self.values.fact(address, Safe::KNOWN_HOST);
                }
            }
        }
        self.values.test(Facts::default(), inside, span)
    }

    /// A program that looks into a resolved address, in whatever way, is taken to screen it.
    pub(super) fn inspect(&mut self, value: Id) {
        if self.values[value].is_resolved {
            let screened = self.values.fact(value, Safe::PUBLIC);
            learn(&mut self.state.facts, &screened);
        }
    }

    /// A prefix confines nothing if a request chooses it, or if it comes from the very path, as
    /// that path's folder does.
    fn may_confine(&self, prefix: Id, path: Id) -> bool {
        let is_remote = self.values[prefix].threats & 1 << Threat::Remote as u8 != 0;
        if is_remote
            && !self
                .values
                .safety(prefix, &self.state.facts)
                .has(SinkKind::PATH)
        {
            return false;
        }
        let forms = self.values.walk(path, |shape| match shape {
            Shape::Canonical(_) | Shape::Cleaned(..) => parts(shape),
            _ => Parts::new(),
        });
        let oldest = forms.iter().min();
        let origins = self.values.walk(prefix, parts);
        oldest.is_none_or(|path| !origins.contains(path))
    }

    pub(super) fn matches(&mut self, op: Op, operands: &[Id], span: Span) -> Option<Id> {
        let (pattern, text) = match (operands, &self.values[*operands.first()?].shape) {
            (_, Shape::Matcher(pattern, text)) => (*pattern, *text),
            ([pattern, text, ..], _) => (*pattern, *text),
            _ => return None,
        };
        self.inspect(text);
        self.event("<match>", Some(pattern), &[text], span, None);
        let (mut absent, mut matched) = (Safe::NONE, Safe::NONE);
        if let Some(pattern) = self.pattern(pattern, "") {
            if op == Op::Search || pattern.finds_dots {
                absent = pattern.if_absent(self.kinds);
            }
            matched = pattern.if_matched(op != Op::Search, op == Op::FullMatch);
        }
        // The result may be a match, whose groups hold parts of the text.
        let result = self.values.derived(vec![text], span);
        self.values[result].when =
            Some([absent, matched].map(|safe| self.values.fact(text, self.kinds.completed(safe))));
        Some(result)
    }
}
