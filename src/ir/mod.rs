//! The representation that every front end lowers to and every analysis reads.
//!
//! Expressions are pure. Calls, assignments and short-circuit operators are statements and edges,
//! so an analysis never has to know an order of evaluation. Types are optional: a front end that
//! cannot tell says [`Type::Unknown`].

mod builder;
mod cfg;
mod expr;
mod function;
mod types;

use std::rc::Rc;

pub use builder::Builder;
pub use cfg::Cfg;
pub use expr::{BinaryOp, Expr, ExprKind};
pub use function::{
    Block, BlockId, CONSTRUCTOR, Call, Callee, Class, Function, Module, Param, Signature, Stmt,
    StmtKind, TOP, Terminator, Traits, Var, VarId,
};
pub use types::{Field, FieldRef, IntType, Record, RecordType, Type};

pub type Name = smol_str::SmolStr;

/// A file of a [`Program`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

impl FileId {
    /// The file that holds the region.
    pub const MAIN: FileId = FileId(0);
}

/// A range of bytes in a file. Code from a macro has the span of the macro's use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn overlaps(self, other: Span) -> bool {
        self.file == other.file && self.start < other.end && other.start < self.end
    }

    /// Whether it overlaps any of these.
    pub fn touches(self, others: &[Span]) -> bool {
        others.iter().any(|other| other.overlaps(self))
    }

    pub fn covers(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    /// The smallest span that covers both, or `self` if they lie in different files.
    pub fn to(self, other: Span) -> Span {
        if self.file != other.file {
            return self;
        }
        Span {
            file: self.file,
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

/// A function that has been found and not yet lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Equal for equal code, wherever in its file the code stands.
    pub digest: u64,
    /// Its length in tokens.
    pub weight: usize,
    /// Whether it lies in the main file, where the next candidate may change it.
    pub volatile: bool,
    /// For the front end: which unit, and which item that the unit sees.
    pub place: (u32, u32),
}

/// The rest of the project, loaded as an analysis asks for it. A front end that knows each call's
/// callee gives `find` and `lower`, and one that leaves that to values gives classes and modules.
pub trait Program {
    /// The source text of a span, shortened to fit in a message.
    fn quote(&self, span: Span) -> String;
    /// A function that is no method. Other files than `from` are searched only if `elsewhere`.
    fn function(
        &self,
        from: FileId,
        label: &str,
        arity: usize,
        elsewhere: bool,
    ) -> Option<Rc<Function>>;
    fn find(&self, _: &Callee) -> Option<Definition> {
        None
    }
    fn lower(&self, _: Definition) -> Option<Rc<Function>> {
        None
    }
    /// A class of the project, and then its ancestors.
    fn lineage(&self, _from: FileId, _label: &str) -> Vec<Rc<Class>> {
        Vec::new()
    }
    fn method(
        &self,
        _from: FileId,
        _class: &str,
        _name: &str,
        _arity: usize,
    ) -> Option<Rc<Function>> {
        None
    }
    /// The top-level code that may give a global its value.
    fn definer(&self, _from: FileId, _label: &str) -> Option<Rc<Function>> {
        None
    }
    fn module(&self, _: FileId) -> Option<Rc<Module>> {
        None
    }
    /// The text of the project's file whose path ends so.
    fn resource(&self, _name: &str) -> Option<String> {
        None
    }
    /// Whether another file seems to assign to a global of this one.
    fn is_set_elsewhere(&self, _home: FileId, _label: &str) -> bool {
        false
    }
}
