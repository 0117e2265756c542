//! What an execution notes only when versions of a function are to be compared.

use rustc_hash::FxHashMap;

use super::{NodeId, Reading};
use crate::analysis::linear::{Linear, Sym};
use crate::ir::{FieldRef, Name, Span};

#[derive(Clone, Debug)]
pub struct CallMade {
    pub callee: Name,
    /// It has no model of a library.
    pub is_own: bool,
    pub args: Vec<Linear>,
    /// The names of the last arguments.
    pub keywords: Vec<Name>,
    /// The last node before the callee runs.
    pub at: NodeId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct StoreMade {
    pub place: Reading,
    pub value: Linear,
    pub at: NodeId,
    pub span: Span,
}

/// How a value that the trace cannot compute was made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Call(Name, Vec<Linear>),
    /// The place of an element, by its collection and its key.
    Element(Linear, Linear),
    Collection(Vec<Linear>),
    /// A constant that is no integer, as it is written.
    Text(Name),
    /// An unknown offset or size.
    Layout(Name),
}

/// Calls, stores and departures are those of the function itself, and not of inlined callees.
#[derive(Clone, Default)]
pub struct Log {
    /// A floating-point number was given up, which an observer would have followed.
    pub is_inexact: std::cell::Cell<bool>,
    pub calls: Vec<CallMade>,
    pub stores: Vec<StoreMade>,
    /// Where control leaves the focus, and the statement that it goes to.
    pub departures: Vec<(NodeId, Span)>,
    pub origins: FxHashMap<Sym, Origin>,
    /// For a record inside another, by its address and its type: its field and the other's address.
    /// The outermost one at an address is also listed without its type.
    pub nested: FxHashMap<(Linear, Name), (FieldRef, Linear)>,
}
