//! What a function does, in words that hold for every version of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::formula::key;
use super::operand::{ADDRESS, BYTES, END, LEAST, LOCAL, MOST, OFFSET, SIZE, VALUE, is_argument};
use crate::analysis::linear::Linear;
use crate::analysis::trace::NodeId;
use crate::ir::{Name, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// Reads or writes a buffer.
    Access,
    /// Reads a buffer up to its terminator.
    Scan,
    /// Clears a buffer, or ends it with a terminator.
    Zero,
    /// Allocates a block, or declares an array.
    Allocate,
    Release,
    Call,
    Set,
    Divide,
    /// Computes an integer that may not fit its type.
    Wrap,
    /// Goes on to a statement outside the region.
    Reach,
    Return,
    /// Declares an integer.
    Declare,
}

const VERBS: [(Verb, &str); 12] = [
    (Verb::Access, "access"),
    (Verb::Scan, "scan"),
    (Verb::Zero, "zero"),
    (Verb::Allocate, "allocate"),
    (Verb::Release, "release"),
    (Verb::Call, "call"),
    (Verb::Set, "set"),
    (Verb::Divide, "divide"),
    (Verb::Wrap, "wrap"),
    (Verb::Reach, "reach"),
    (Verb::Return, "return"),
    (Verb::Declare, "declare"),
];

impl Verb {
    pub fn has_operand(self, name: &str) -> bool {
        match self {
            Verb::Access | Verb::Scan => [ADDRESS, OFFSET, BYTES, END, SIZE].contains(&name),
            Verb::Allocate => name == SIZE,
            Verb::Declare => [LEAST, MOST].contains(&name),
            Verb::Call => is_argument(name),
            Verb::Set | Verb::Divide | Verb::Wrap | Verb::Return => name == VALUE,
            Verb::Zero | Verb::Release | Verb::Reach => false,
        }
    }

    pub fn is_exit(self) -> bool {
        matches!(self, Verb::Reach | Verb::Return)
    }
}

/// A verb and its subject, such as `call memcpy`. Without a subject it stands for any.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    pub(super) verb: Verb,
    pub(super) subject: Name,
}

impl Pattern {
    pub(super) fn matches(&self, event: &Event) -> bool {
        self.verb == event.pattern.verb && {
            let wanted = key(&self.subject);
            wanted.is_empty() || event.subjects.contains(&wanted)
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let word = VERBS[self.verb as usize].1;
        out.write_str(format!("{word} {}", self.subject).trim_end())
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.to_string()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        let (word, subject) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        match VERBS.iter().find(|(_, known)| *known == word) {
            Some((verb, _)) => Ok(Pattern {
                verb: *verb,
                subject: subject.trim().into(),
            }),
            None => Err(format!(
                "`{word}` is none of {}",
                VERBS.map(|(_, it)| it).join(", ")
            )),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub pattern: Pattern,
    /// The keys of all the names of its subject.
    pub subjects: Vec<Name>,
    pub operands: Vec<(Name, Linear)>,
    /// Its operands as text, which tells it from others of its pattern.
    pub detail: String,
    pub at: NodeId,
    /// Within the function itself: for an event in a callee, the call.
    pub span: Span,
    /// It lies after the region.
    pub later: bool,
    pub writes: bool,
    /// It lies in a callee.
    pub is_inner: bool,
    /// It is an access to a field through a pointer to its record.
    pub is_field: bool,
    /// It is a call that only reports something.
    pub is_message: bool,
}

impl Event {
    pub fn with(mut self, name: &str, value: &Linear) -> Event {
        self.operands.push((name.into(), value.clone()));
        self
    }

    /// Whether nothing but its verb says what it is.
    pub fn is_anonymous(&self) -> bool {
        self.pattern.subject == LOCAL
    }

    pub fn operand(&self, name: &str) -> Option<&Linear> {
        self.operands
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }
}
