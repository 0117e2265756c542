//! Abstract values. Each records what it was made from, so that a check of one value also holds
//! for all that is made from it, before or after. That is always older, so no walk meets a cycle.

use std::cell::OnceCell;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::lineage::{safety_of, terms};
pub use super::map::Id;
use super::pattern::Pattern;
use super::safe::{Facts, Safe};
use super::table::Table;
use crate::analysis::Budget;
use crate::ir::{FileId, Function, Name, Span};
use crate::rules::{Natures, Setup, Threat};

/// The parts of a value, of which there are seldom many.
pub type Parts = SmallVec<[Id; 4]>;

#[derive(Clone, Debug)]
pub enum Shape {
    /// Trusted, and otherwise not known.
    Unknown,
    Int(i128),
    Text(Rc<str>),
    Source(Threat),
    Derived(Vec<Id>),
    /// A part of a value, with its key.
    Member(Id, Name),
    /// Escaping and checks of its source no longer hold.
    Decoded(Id),
    Cleaned(Id, Safe),
    /// A path without `..`.
    Canonical(Id),
    /// The host of an address.
    Host(Id),
    /// The numeric addresses that a host stands for.
    Resolved(Id),
    Concat(Vec<Id>),
    /// One of these, each with what was known of it on its branch.
    Merge(Vec<(Id, Safe)>),
    /// Its entries are in the state.
    Object,
    /// With the frames around it, outermost first.
    Closure(Rc<Function>, Rc<[u32]>),
    Pattern(Rc<Pattern>),
    Matcher(Id, Id),
    /// Where a text or a collection holds a part.
    Position(Id, Id),
}

/// The place of a value that no code makes, such as a constant or a join of paths.
pub const NOWHERE: Span = Span {
    file: FileId::MAIN,
    start: 0,
    end: 0,
};
/// Stands in a skeleton for text that is not known.
pub const HOLE: char = '\u{1}';
/// The key of an element that may be any.
pub const ANY: &str = "<any>";
const MAX_SKELETON: usize = 4000;
/// The steps that it takes to make a value, and to visit one in a walk.
const MAKING: usize = 20;
pub const VISITING: usize = 6;

/// A step that untrusted data takes.
#[derive(Clone, Debug)]
pub enum Passage {
    StoredIn(Span),
    PassedTo(Name),
    ReturnedBy(Name),
    Added,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub shape: Shape,
    pub label: Name,
    pub span: Span,
    pub tainted: bool,
    /// A bit for the threat of each source whose data it holds.
    pub threats: u8,
    /// It holds data of a [`Shape::Resolved`].
    pub is_resolved: bool,
    /// What it is safe for without any check.
    pub safe: Safe,
    /// The settings that it was made with.
    pub setup: Setup,
    /// What it is for the misuses, and the call that made it so, or else [`NOWHERE`].
    pub natures: Natures,
    pub origin: Span,
    /// It is a module or a class that is not seen, or a member of one.
    pub is_static: bool,
    /// It is a path in which a part that starts at the root replaces those before it.
    pub restarts: bool,
    /// The values that it may be and that have had entries, in order.
    holders: Option<Rc<[Id]>>,
    /// The latest of [`Values::choices`] that has it as an option.
    chosen: Option<u32>,
    /// The constant parts of a string.
    pub skeleton: Option<Rc<str>>,
    /// The answers of [`Values::quote_after`].
    quotes: [[OnceCell<Option<u8>>; 5]; 2],
    /// What is known if it is false, and if it is true.
    pub when: Option<[Facts; 2]>,
    pub notes: Vec<(Span, Passage)>,
    /// Where it was read after `span`.
    pub readings: Vec<Span>,
}

impl Value {
    pub fn holders(&self) -> &[Id] {
        self.holders.as_deref().unwrap_or_default()
    }

    pub fn may_hold(&self) -> bool {
        self.holders.is_some()
    }
}

pub struct Values {
    all: Vec<Value>,
    /// For an option of a merge: that merge, and the previous entry for the same option.
    choices: Vec<(Id, Option<u32>)>,
    ints: Table<i128, Id>,
    texts: Table<Rc<str>, Id>,
    /// So many are kept for good. Those of them that have been changed since are here as they were.
    kept: usize,
    originals: FxHashMap<Id, Value>,
    /// The natures that parts share with their wholes.
    pub shared_natures: Natures,
    pub budget: Budget,
}

impl Index<Id> for Values {
    type Output = Value;

    fn index(&self, id: Id) -> &Value {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<Id> for Values {
    fn index_mut(&mut self, id: Id) -> &mut Value {
        let value = &mut self.all[id.0 as usize];
        if (id.0 as usize) < self.kept {
            self.originals.entry(id).or_insert_with(|| value.clone());
        }
        value
    }
}

impl Values {
    pub fn new(budget: Budget, shared_natures: Natures) -> Self {
        let (all, choices, ints, texts, kept, originals) = Default::default();
        Values {
            all,
            choices,
            ints,
            texts,
            kept,
            originals,
            shared_natures,
            budget,
        }
    }

    /// Keeps all that there are for good.
    pub fn keep(&mut self) {
        (self.kept, self.originals) = (self.all.len(), FxHashMap::default());
        self.ints.keep(|_| true);
        self.texts.keep(|_| true);
    }

    /// Goes back to those that were kept.
    pub fn rewind(&mut self) {
        self.all.truncate(self.kept);
        let kept = self.choices.partition_point(|it| it.0 < self.next());
        self.choices.truncate(kept);
        for (id, original) in std::mem::take(&mut self.originals) {
            self.all[id.0 as usize] = original;
        }
        self.ints.rewind();
        self.texts.rewind();
    }

    /// All values so far are less than this one, and no later one is.
    pub fn next(&self) -> Id {
        Id(self.all.len() as u32)
    }

    pub fn is_latest(&self, id: Id) -> bool {
        id.0 as usize + 1 == self.all.len()
    }

    pub fn add(&mut self, shape: Shape, span: Span) -> Id {
        let parts = parts(&shape);
        let threats = match shape {
            Shape::Source(threat) => 1 << threat as u8,
            _ => parts.iter().fold(0, |all, part| all | self[*part].threats),
        };
        let skeleton = self.skeleton_of(&shape, threats != 0);
        let is_new_text = matches!(shape, Shape::Text(_) | Shape::Concat(_));
        let text = (skeleton.as_ref()).map_or(0, |it| it.len() * usize::from(is_new_text));
        self.budget.spend(MAKING + 2 * parts.len() + text / 32);
        self.budget
            .hold(2 * size_of::<Value>() + 8 * parts.len() + text);
        let each = terms(&shape).into_iter();
        let shared = each.fold(Safe::ALL, |all, (id, given)| all & (given | self[id].safe));
        let holders = match shape {
            Shape::Merge(_) => self.choose(&parts),
            _ => None,
        };
        let kept = match shape {
            Shape::Derived(_) => 0,
            Shape::Member(..) => self.shared_natures,
            _ => Natures::MAX,
        };
        let origins = parts
            .iter()
            .map(|it| &self[*it])
            .filter(|it| it.natures & kept != 0);
        self.all.push(Value {
            natures: parts.iter().fold(0, |all, it| all | self[*it].natures) & kept,
            origin: origins
                .map(|it| it.origin)
                .find(|it| *it != NOWHERE)
                .unwrap_or(NOWHERE),
            label: Name::default(),
            span,
            tainted: threats != 0,
            threats,
            is_resolved: matches!(shape, Shape::Resolved(_))
                || parts.iter().any(|it| self[*it].is_resolved),
            setup: 0,
            is_static: false,
            restarts: false,
            safe: safety_of(&shape, shared),
            holders,
            chosen: None,
            shape,
            skeleton,
            quotes: Default::default(),
            when: None,
            notes: Vec::new(),
            readings: Vec::new(),
        });
        Id(self.all.len() as u32 - 1)
    }

    /// Notes that the next value is one of these, and gives its holders.
    fn choose(&mut self, options: &[Id]) -> Option<Rc<[Id]>> {
        let mut all = Vec::new();
        for &option in options {
            all.extend(self[option].holders());
            if !self.is_constant(option) && !matches!(self[option].shape, Shape::Object) {
                self.choices.push((self.next(), self[option].chosen));
                self[option].chosen = Some(self.choices.len() as u32 - 1);
            }
        }
        self.budget.spend(all.len());
        self.budget.hold(24 * options.len());
        all.sort();
        all.dedup();
        let mut known = options.iter().filter_map(|it| self[*it].holders.clone());
        known.find(|it| it.len() == all.len()).or_else(|| {
            self.budget.hold(size_of_val(&all[..]));
            (!all.is_empty()).then(|| all.into())
        })
    }

    /// Lets a value have entries. They also show through the choices that have been made of it.
    pub fn make_holder(&mut self, holder: Id) {
        let mut pending = vec![holder];
        while let Some(id) = pending.pop() {
            let known = self[id].holders();
            let Err(at) = known.binary_search(&holder) else {
                continue;
            };
            let all = [&known[..at], &[holder], &known[at..]].concat();
            self.budget.hold(16 + size_of_val(&all[..]));
            if !self.budget.spend(MAKING + all.len() / 4) {
                return;
            }
            self[id].holders = Some(all.into());
            let entry = |at: Option<u32>| at.map(|at| self.choices[at as usize]);
            let choices = std::iter::successors(entry(self[id].chosen), |it| entry(it.1));
            pending.extend(choices.map(|it| it.0));
        }
    }

    fn skeleton_of(&self, shape: &Shape, is_tainted: bool) -> Option<Rc<str>> {
        match shape {
            Shape::Text(text) => Some(text.clone()),
            Shape::Concat(parts) if self.skeleton(parts[0]).len() == MAX_SKELETON => {
                self[parts[0]].skeleton.clone()
            }
            Shape::Concat(parts) => {
                let mut all = String::new();
                for part in parts.iter().map(|part| self.skeleton(*part)) {
                    all += &part[..part.floor_char_boundary(MAX_SKELETON - all.len())];
                }
                Some(all.into())
            }
            Shape::Merge(options) => (options.iter().map(|(id, _)| &self[*id]))
                .filter(|option| option.tainted == is_tainted)
                .filter_map(|option| option.skeleton.clone())
                .max_by_key(|text| text.len()),
            Shape::Canonical(inner) | Shape::Cleaned(inner, _) => self[*inner].skeleton.clone(),
            _ => None,
        }
    }

    pub fn labelled(&mut self, shape: Shape, label: impl Into<Name>, span: Span) -> Id {
        let id = self.add(shape, span);
        self[id].label = label.into();
        self.budget.hold(self[id].label.len());
        id
    }

    pub fn read_again(&mut self, id: Id, span: Span) {
        let value = &self[id];
        if value.tainted && value.readings.len() < 256 && !value.readings.contains(&span) {
            self.budget.hold(2 * size_of::<Span>());
            self[id].readings.push(span);
        }
    }

    pub fn int(&mut self, value: i128) -> Id {
        self.ints.get(&value).copied().unwrap_or_else(|| {
            let id = self.add(Shape::Int(value), NOWHERE);
            self.ints.insert(value, id);
            id
        })
    }

    /// The value of a text, if there is one yet.
    pub fn known_text(&self, text: &str) -> Option<Id> {
        self.budget.spend(2 + text.len() / 32);
        self.texts.get(text).copied()
    }

    pub fn text(&mut self, text: &str) -> Id {
        self.known_text(text).unwrap_or_else(|| {
            let text = Rc::<str>::from(text);
            let id = self.add(Shape::Text(text.clone()), NOWHERE);
            self.texts.insert(text, id);
            id
        })
    }

    /// A boolean that is not known.
    pub fn test(&mut self, if_false: Facts, if_true: Facts, span: Span) -> Id {
        let id = self.unknown(span);
        self[id].when = Some([if_false, if_true]);
        id
    }

    pub fn concat(&mut self, mut parts: Vec<Id>, span: Span) -> Id {
        parts.retain(|part| self.as_text(*part) != Some(""));
        let length: usize = parts.iter().map(|part| self.skeleton(*part).len()).sum();
        let texts = (length <= MAX_SKELETON).then(|| parts.iter().map(|part| self.as_key(*part)));
        match (texts.and_then(Option::<Vec<Name>>::from_iter), &parts[..]) {
            (Some(texts), _) => self.text(&texts.concat()),
            (None, [only]) => *only,
            (None, _) => self.add(Shape::Concat(parts), span),
        }
    }

    pub fn derived(&mut self, mut from: Vec<Id>, span: Span) -> Id {
        from.retain(|part| self[*part].tainted);
        match from.is_empty() {
            true => self.unknown(span),
            false => self.add(Shape::Derived(from), span),
        }
    }

    pub fn unknown(&mut self, span: Span) -> Id {
        self.add(Shape::Unknown, span)
    }

    pub fn is_constant(&self, id: Id) -> bool {
        matches!(self[id].shape, Shape::Int(_) | Shape::Text(_))
    }

    /// A constant becomes that or any other trusted value, so that it decides no test.
    pub fn loosened(&mut self, id: Id, span: Span) -> Id {
        if !self.is_constant(id) {
            return id;
        }
        let options = [id, self.unknown(span)].map(|it| (it, Safe::NONE));
        self.labelled(Shape::Merge(options.into()), self[id].label.clone(), span)
    }

    /// A value that keeps what is known of it, where these facts no longer hold.
    pub fn settled(&mut self, id: Id, facts: &Facts) -> Id {
        match self.safety(id, facts) {
            safe if safe == self[id].safe => id,
            safe => self.add(Shape::Cleaned(id, safe), NOWHERE),
        }
    }

    pub fn skeleton(&self, id: Id) -> &str {
        self[id].skeleton.as_deref().unwrap_or("\u{1}")
    }

    /// The quote that is open after a value's text, if this one is before it. In markup, quotes
    /// count only within a tag, and `<` stands for the rest of the tag.
    pub fn quote_after(&self, id: Id, open: Option<u8>, is_markup: bool) -> Option<u8> {
        let text = self.skeleton(id).as_bytes();
        // Known or not, it costs the same.
        self.budget.spend(1 + text.len() / 256);
        let step = |open, (at, &next): (usize, &u8)| match (open, next, is_markup) {
            (None, b'\'' | b'"' | b'`', false) | (Some(b'<'), b'\'' | b'"', true) => Some(next),
            (None, b'<', true) if text.get(at + 1).is_some_and(u8::is_ascii_alphabetic) => {
                Some(next)
            }
            (Some(b'<'), b'>', true) => None,
            (Some(quote), ..) if quote == next => is_markup.then_some(b'<'),
            _ => open,
        };
        let place = b"'\"`<".iter().position(|it| Some(*it) == open);
        let known = &self[id].quotes[usize::from(is_markup)][place.unwrap_or(4)];
        *known.get_or_init(|| text.iter().enumerate().fold(open, step))
    }

    pub fn as_text(&self, id: Id) -> Option<&str> {
        if let Shape::Text(text) = &self[id].shape {
            self.budget.spend(text.len() / 32);
            Some(text)
        } else {
            None
        }
    }

    /// The constant texts that a value may be.
    pub fn texts_among(&self, id: Id) -> Vec<&str> {
        match &self[id].shape {
            Shape::Merge(options) => options.iter().filter_map(|it| self.as_text(it.0)).collect(),
            _ => self.as_text(id).into_iter().collect(),
        }
    }

    pub fn as_int(&self, id: Id) -> Option<i128> {
        match self[id].shape {
            Shape::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_key(&self, id: Id) -> Option<Name> {
        self.as_text(id)
            .map(Name::from)
            .or_else(|| Some(self.as_int(id)?.to_string().into()))
    }

    pub fn truth(&self, id: Id) -> Option<bool> {
        match &self[id].shape {
            Shape::Int(value) => Some(*value != 0),
            Shape::Text(text) if &**text != "0" => Some(!text.is_empty()),
            Shape::Closure(..) | Shape::Pattern(_) => Some(true),
            _ => None,
        }
    }
}

/// The values whose data a value holds.
pub fn parts(shape: &Shape) -> Parts {
    match shape {
        Shape::Derived(parts) | Shape::Concat(parts) => parts[..].into(),
        Shape::Member(inner, _)
        | Shape::Decoded(inner)
        | Shape::Cleaned(inner, _)
        | Shape::Canonical(inner)
        | Shape::Host(inner)
        | Shape::Resolved(inner)
        | Shape::Matcher(_, inner) => smallvec![*inner],
        Shape::Merge(values) => values.iter().map(|(value, _)| *value).collect(),
        _ => Parts::new(),
    }
}
