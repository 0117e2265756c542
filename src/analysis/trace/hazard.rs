//! The operations that can go wrong, as they were met during execution.

use super::NodeId;
use crate::analysis::linear::Linear;
use crate::ir::{Name, Span};

#[derive(Clone, Debug)]
pub struct Access {
    pub address: Linear,
    pub bytes: Linear,
    pub write: bool,
    /// The function that makes the access, if the code does not make it itself.
    pub call: Option<Name>,
    /// The size of the element is not known, and counts as one byte.
    pub nominal: bool,
    /// The callee stops at a terminator, and may touch fewer bytes.
    pub at_most: bool,
}

#[derive(Clone, Debug)]
pub enum HazardKind {
    Access(Access),
    /// A function reads up to a terminator, or else up to this many bytes.
    StringRead {
        address: Linear,
        limit: Option<Linear>,
        call: Name,
    },
    /// A value that may be undefined decides something.
    Use(Linear),
    /// A pointer is handed to a function.
    Pass(Linear, Name),
    Release(Linear),
    /// A pointer outlives the function: it is returned, or stored outside the stack.
    Escape {
        pointer: Linear,
        into: Option<super::Reading>,
    },
    /// The function returns.
    Exit,
    Divide(Linear),
    Allocate(Linear),
    Copy {
        to: Linear,
        from: Linear,
        bytes: Linear,
        call: Name,
    },
}

#[derive(Clone, Debug)]
pub struct Hazard {
    pub kind: HazardKind,
    pub at: NodeId,
    pub span: Span,
    pub frame: u32,
    /// The writes whose values it uses.
    pub uses: super::Uses,
}
