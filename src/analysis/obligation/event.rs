//! What a function does, in words that hold for every version of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::term::{LOCAL, Operand, in_words, key};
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

const VERBS: [(Verb, &str, &str); 12] = [
    (Verb::Access, "access", "an access to"),
    (Verb::Scan, "scan", "a scan of"),
    (Verb::Zero, "zero", "a clearing of"),
    (Verb::Allocate, "allocate", "an allocation of"),
    (Verb::Release, "release", "a release of"),
    (Verb::Call, "call", "a call of"),
    (Verb::Set, "set", "a store to"),
    (Verb::Divide, "divide", "a division by"),
    (Verb::Wrap, "wrap", "a wrap of"),
    (Verb::Reach, "reach", "going on to"),
    (Verb::Return, "return", "a return of"),
    (Verb::Declare, "declare", "a declaration of"),
];

impl Verb {
    pub fn has_operand(self, name: &Operand) -> bool {
        match name {
            Operand::Size if self == Verb::Allocate => true,
            Operand::Address | Operand::Offset | Operand::Bytes | Operand::End | Operand::Size => {
                matches!(self, Verb::Access | Verb::Scan)
            }
            Operand::Least | Operand::Most => self == Verb::Declare,
            Operand::Argument(_) | Operand::Keyword(_) => self == Verb::Call,
            Operand::Value => matches!(self, Verb::Set | Verb::Divide | Verb::Wrap | Verb::Return),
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
        if out.alternate() {
            let subject = in_words(&self.subject);
            return match (VERBS[self.verb as usize].2, &*subject) {
                (words, "") => out.write_str(words.rsplit_once(' ').map_or(words, |it| it.0)),
                (words, _) => write!(out, "{words} `{subject}`"),
            };
        }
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
        match VERBS.iter().find(|(_, known, _)| *known == word) {
            Some((verb, ..)) => Ok(Pattern {
                verb: *verb,
                subject: subject.trim().into(),
            }),
            None => Err(format!(
                "`{word}` is none of {}",
                VERBS.map(|it| it.1).join(", ")
            )),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub pattern: Pattern,
    /// The keys of all the names of its subject.
    pub subjects: Vec<Name>,
    pub operands: Vec<(Operand, Linear)>,
    /// Its operands as text, which tells it from others of its pattern.
    pub detail: String,
    pub at: NodeId,
    /// The call in which it happens.
    pub frame: u32,
    /// Within the function itself: for an event in a callee, the call.
    pub span: Span,
    /// It lies after the region.
    pub later: bool,
    pub writes: bool,
    /// It is an access to a field through a pointer to its record.
    pub is_field: bool,
    /// It is a call that only reports something.
    pub is_message: bool,
}

impl Event {
    pub fn with(mut self, name: Operand, value: &Linear) -> Event {
        self.operands.push((name, value.clone()));
        self
    }

    /// Whether it lies in a callee.
    pub fn is_inner(&self) -> bool {
        self.frame != 0
    }

    /// Whether nothing but its verb says what it is.
    pub fn is_anonymous(&self) -> bool {
        self.pattern.subject == LOCAL
    }

    pub fn operand(&self, name: &Operand) -> Option<&Linear> {
        self.operands
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }
}
