//! Abstract values. Each records what it was made from, so that a check of one value also holds
//! for all that is made from it, before or after.

use std::ops::{BitAnd, BitOr, Index, IndexMut};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::pattern::Pattern;
use crate::ir::{Function, Name, Span};
use crate::rules::{Kind, Threat};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

/// The kinds of sink that a value cannot harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Safe(u16);

impl Safe {
    pub const NONE: Safe = Safe(0);
    pub const ALL: Safe = Safe(u16::MAX);

    pub fn of(kinds: &[Kind]) -> Safe {
        kinds.iter().fold(Safe::NONE, |all, kind| {
            all | if *kind == Kind::All {
                Safe::ALL
            } else {
                Safe(1 << *kind as u16)
            }
        })
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }
}

impl BitOr for Safe {
    type Output = Safe;

    fn bitor(self, other: Safe) -> Safe {
        Safe(self.0 | other.0)
    }
}

impl BitAnd for Safe {
    type Output = Safe;

    fn bitand(self, other: Safe) -> Safe {
        Safe(self.0 & other.0)
    }
}

/// What checks have shown of values.
pub type Facts = FxHashMap<Id, Safe>;

/// What an object holds at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// In order. A list's keys are its positions.
    pub keyed: Vec<(Name, Id)>,
    /// Those whose keys are not known.
    pub rest: Vec<Id>,
    /// The keys that are untrusted.
    pub keys: Vec<Id>,
}

impl Entries {
    pub fn all(&self) -> impl Iterator<Item = Id> + '_ {
        self.keyed
            .iter()
            .map(|(_, value)| *value)
            .chain(self.rest.iter().copied())
    }

    pub fn get(&self, key: &str) -> Option<Id> {
        self.keyed
            .iter()
            .find(|(known, _)| known == key)
            .map(|(_, value)| *value)
    }
}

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

/// Stands in a skeleton for text that is not known.
pub const HOLE: char = '\u{1}';
/// The key of an element that may be any.
pub const ANY: &str = "<any>";
const MAX_SKELETON: usize = 4000;

#[derive(Clone, Debug)]
pub struct Value {
    pub shape: Shape,
    pub label: Name,
    pub span: Span,
    pub tainted: bool,
    /// The constant parts of a string.
    pub skeleton: Option<Rc<str>>,
    /// What is known if it is false, and if it is true.
    pub when: Option<Rc<[Facts; 2]>>,
    /// Where it was stored or passed, and as what.
    pub notes: Vec<(Span, String)>,
    /// Where it was read after `span`.
    pub readings: Vec<Span>,
}

#[derive(Default)]
pub struct Values {
    all: Vec<Value>,
    constants: FxHashMap<Result<i128, Rc<str>>, Id>,
}

impl Index<Id> for Values {
    type Output = Value;

    fn index(&self, id: Id) -> &Value {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<Id> for Values {
    fn index_mut(&mut self, id: Id) -> &mut Value {
        &mut self.all[id.0 as usize]
    }
}

impl Values {
    pub fn add(&mut self, shape: Shape, span: Span) -> Id {
        let tainted = matches!(shape, Shape::Source(_))
            || parts(&shape).iter().any(|part| self[*part].tainted);
        let skeleton = match &shape {
            Shape::Text(text) => Some(text.clone()),
            Shape::Concat(parts) => Some(
                parts
                    .iter()
                    .flat_map(|part| self.skeleton(*part).chars())
                    .take(MAX_SKELETON)
                    .collect::<String>()
                    .into(),
            ),
            Shape::Merge(values) => values
                .iter()
                .filter_map(|(value, _)| {
                    self[*value]
                        .skeleton
                        .clone()
                        .filter(|_| self[*value].tainted == tainted)
                })
                .max_by_key(|text| text.len()),
            Shape::Canonical(inner) | Shape::Cleaned(inner, _) => self[*inner].skeleton.clone(),
            _ => None,
        };
        self.all.push(Value {
            shape,
            label: Name::default(),
            span,
            tainted,
            skeleton,
            when: None,
            notes: Vec::new(),
            readings: Vec::new(),
        });
        Id(self.all.len() as u32 - 1)
    }

    pub fn labelled(&mut self, shape: Shape, label: impl Into<Name>, span: Span) -> Id {
        let id = self.add(shape, span);
        self[id].label = label.into();
        id
    }

    pub fn read_again(&mut self, id: Id, span: Span) {
        let value = &mut self[id];
        if value.tainted && value.readings.len() < 256 && !value.readings.contains(&span) {
            value.readings.push(span);
        }
    }

    fn constant(&mut self, key: Result<i128, Rc<str>>) -> Id {
        if let Some(known) = self.constants.get(&key) {
            return *known;
        }
        let id = self.add(
            key.clone().map_or_else(Shape::Text, Shape::Int),
            Span::default(),
        );
        self.constants.insert(key, id);
        id
    }

    pub fn int(&mut self, value: i128) -> Id {
        self.constant(Ok(value))
    }

    pub fn text(&mut self, text: &str) -> Id {
        self.constant(Err(text.into()))
    }

    /// A boolean that is not known.
    pub fn test(&mut self, if_false: Facts, if_true: Facts, span: Span) -> Id {
        let id = self.add(Shape::Unknown, span);
        self[id].when = Some(Rc::new([if_false, if_true]));
        id
    }

    pub fn concat(&mut self, mut parts: Vec<Id>, span: Span) -> Id {
        parts.retain(|part| self.as_text(*part) != Some(""));
        let texts: Option<String> = parts
            .iter()
            .map(|part| self.as_key(*part))
            .collect::<Option<Vec<Name>>>()
            .map(|all| all.concat());
        match (texts.filter(|text| text.len() <= MAX_SKELETON), &parts[..]) {
            (Some(text), _) => self.text(&text),
            (None, [only]) => *only,
            (None, _) => self.add(Shape::Concat(parts), span),
        }
    }

    pub fn derived(&mut self, mut from: Vec<Id>, span: Span) -> Id {
        from.retain(|part| self[*part].tainted);
        self.add(
            if from.is_empty() {
                Shape::Unknown
            } else {
                Shape::Derived(from)
            },
            span,
        )
    }

    pub fn skeleton(&self, id: Id) -> &str {
        self[id].skeleton.as_deref().unwrap_or("\u{1}")
    }

    pub fn as_text(&self, id: Id) -> Option<&str> {
        if let Shape::Text(text) = &self[id].shape {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_int(&self, id: Id) -> Option<i128> {
        if let Shape::Int(value) = self[id].shape {
            Some(value)
        } else {
            None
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

    /// What a value is safe for, whatever stands around it.
    pub fn safety(&self, id: Id, facts: &Facts, known: &mut Facts) -> Safe {
        if !self[id].tainted {
            return Safe::ALL;
        }
        if let Some(safe) = known.get(&id) {
            return *safe;
        }
        let mut of = |part: Id| self.safety(part, facts, known);
        let own = match &self[id].shape {
            Shape::Source(_) => Safe::NONE,
            Shape::Cleaned(inner, safe) => *safe | of(*inner),
            Shape::Decoded(inner) => {
                if of(*inner) == Safe::ALL {
                    Safe::ALL
                } else {
                    Safe::NONE
                }
            }
            Shape::Merge(values) => values
                .iter()
                .fold(Safe::ALL, |all, (value, safe)| all & (*safe | of(*value))),
            other => parts(other)
                .into_iter()
                .fold(Safe::ALL, |all, part| all & of(part)),
        };
        let safe = own | facts.get(&id).copied().unwrap_or_default();
        known.insert(id, safe);
        safe
    }

    /// A check of a whole string or path is also one of what it is put together from.
    pub fn fact(&self, id: Id, safe: Safe) -> Facts {
        let (mut facts, mut pending) = (Facts::default(), vec![id]);
        while let Some(next) = pending.pop() {
            if safe != Safe::NONE && self[next].tainted && facts.insert(next, safe).is_none() {
                match &self[next].shape {
                    Shape::Merge(options) => {
                        let mut tainted: Vec<Id> = options
                            .iter()
                            .map(|(option, _)| *option)
                            .filter(|option| self[*option].tainted)
                            .collect();
                        tainted.dedup();
                        pending.extend(if let [only] = tainted[..] {
                            Some(only)
                        } else {
                            None
                        });
                    }
                    Shape::Derived(from) if from.len() == 1 && safe != Safe::ALL => {
                        pending.extend(from)
                    }
                    shape @ (Shape::Concat(_) | Shape::Canonical(_) | Shape::Cleaned(..)) => {
                        pending.extend(parts(shape))
                    }
                    _ => {}
                }
            }
        }
        facts
    }

    /// The text or collection of which a value stands for any element.
    pub fn whole_of(&self, element: Id) -> Option<Id> {
        match &self[element].shape {
            Shape::Member(whole, key) if key == ANY => Some(*whole),
            _ => None,
        }
    }

    /// Whether a path is known to hold no `..`.
    pub fn is_canonical(&self, id: Id) -> bool {
        match &self[id].shape {
            Shape::Canonical(_) => true,
            Shape::Source(_) | Shape::Member(..) | Shape::Decoded(_) => false,
            Shape::Concat(parts) => self[parts[0]].tainted && self.is_canonical(parts[0]),
            other => parts(other)
                .into_iter()
                .find(|part| self[*part].tainted)
                .is_some_and(|part| self.is_canonical(part)),
        }
    }
}

/// The values whose data a value holds.
pub fn parts(shape: &Shape) -> Vec<Id> {
    match shape {
        Shape::Derived(parts) | Shape::Concat(parts) => parts.clone(),
        Shape::Member(inner, _)
        | Shape::Decoded(inner)
        | Shape::Cleaned(inner, _)
        | Shape::Canonical(inner)
        | Shape::Matcher(_, inner) => vec![*inner],
        Shape::Merge(values) => values.iter().map(|(value, _)| *value).collect(),
        _ => Vec::new(),
    }
}

pub fn learn(facts: &mut Facts, more: &Facts) {
    for (id, safe) in more {
        let known = facts.entry(*id).or_default();
        *known = *known | *safe;
    }
}

pub fn common(one: &Facts, other: &Facts) -> Facts {
    one.iter()
        .filter_map(|(id, safe)| Some((*id, *safe & *other.get(id)?)))
        .collect()
}
