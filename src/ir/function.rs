//! Functions as blocks of statements.

use std::rc::Rc;

use super::{Cfg, Expr, ExprKind, Name, Span, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub u32);

pub type BlockId = usize;

#[derive(Clone, Debug)]
pub struct Var {
    /// Empty for a temporary.
    pub name: Name,
    pub ty: Type,
    pub span: Span,
    /// It lives in memory, because it is an aggregate or its address is taken.
    pub in_memory: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: Name,
    pub ty: Type,
    /// What it points at cannot be changed through it.
    pub read_only: bool,
}

/// A method's first parameter is its receiver.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    pub params: Vec<Param>,
    pub returns: Type,
    pub never_returns: bool,
}

/// What a call names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    /// `Owner::name` for a method. For an indirect call, the variable or field that is called.
    pub name: Name,
    pub arity: usize,
    pub indirect: bool,
    /// For the front end: the unit from which the name is looked up.
    pub unit: u32,
    /// For the front end: which of several overloads fits the arguments.
    pub overload: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub result: VarId,
    pub callee: Callee,
    /// `None` if no declaration was found. The callee may then be a macro.
    pub signature: Option<Rc<Signature>>,
    pub args: Vec<Expr>,
    /// What is called, where only its value can tell. A `Field` is a method of its owner.
    pub target: Option<Expr>,
    /// The names of the last arguments.
    pub keywords: Vec<Name>,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// The variable comes into being without a value.
    Declare(VarId),
    Assign(Expr, Expr),
    Call(Call),
    /// A value that is computed and dropped.
    Eval(Expr),
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(BlockId),
    /// To the first block if the condition is not zero, else to the second.
    Branch(Expr, BlockId, BlockId),
    Return(Option<Expr>, Span),
    /// Execution leaves by an exception or does not go on.
    #[default]
    Stop,
}

impl Terminator {
    /// That of its test or its `return`.
    pub fn span(&self) -> Option<Span> {
        match self {
            Terminator::Branch(condition, ..) => Some(condition.span),
            Terminator::Return(_, span) => Some(*span),
            Terminator::Jump(_) | Terminator::Stop => None,
        }
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        let (first, second) = match self {
            Terminator::Jump(to) => (Some(*to), None),
            Terminator::Branch(_, yes, no) => (Some(*yes), Some(*no)),
            Terminator::Return(..) | Terminator::Stop => (None, None),
        };
        first.into_iter().chain(second)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub stmts: Vec<Stmt>,
    pub end: Terminator,
}

/// What a declaration says of a function besides its signature.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// The class of a method.
    pub owner: Option<Name>,
    /// The first parameter is the object that the method runs on.
    pub has_receiver: bool,
    /// Code outside its file or class cannot call it.
    pub is_private: bool,
    /// The last parameter collects all further arguments.
    pub is_variadic: bool,
    /// The positions of the parameters that stand for the caller's variables.
    pub by_reference: Vec<usize>,
    /// Decorators and annotations, by their dotted names.
    pub marks: Vec<Name>,
    /// The annotations of parameters, with their positions.
    pub param_marks: Vec<(usize, Name)>,
}

#[derive(Debug, Default)]
pub struct Class {
    pub name: Name,
    pub bases: Vec<Name>,
    /// The declared types of fields.
    pub fields: Vec<(Name, Type)>,
    pub is_enum: bool,
}

/// A file of a language without headers.
#[derive(Debug)]
pub struct Module {
    /// The statements outside all functions, and the initialisers of fields.
    pub top: Rc<Function>,
    /// Its named functions and its methods. A constructor is named [`CONSTRUCTOR`].
    pub functions: Vec<Rc<Function>>,
    pub classes: Vec<Rc<Class>>,
    /// It is a bare function or method, or loose statements, and not a whole file.
    pub is_fragment: bool,
    /// The variables and fields that a pointer, a reference or a framework may set, by their names.
    pub exposed: Vec<Name>,
}

pub const CONSTRUCTOR: &str = "<new>";
/// The name of [`Module::top`].
pub const TOP: &str = "<top>";

/// Block 0 is the entry. The first variables are the parameters, in order.
#[derive(Debug)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub signature: Rc<Signature>,
    pub vars: Vec<Var>,
    pub blocks: Vec<Block>,
    pub cfg: Cfg,
    /// Code that could not be lowered.
    pub opaque: Vec<Span>,
    /// All of it is opaque, because of its loops.
    pub is_tangled: bool,
    /// Lambdas and other functions written inside this one.
    pub nested: Vec<Rc<Function>>,
    pub traits: Traits,
}

impl Module {
    /// Its functions, its top-level code, and all the closures in them.
    pub fn all_functions(&self) -> Vec<Rc<Function>> {
        let outermost = self.functions.iter().chain([&self.top]);
        outermost.flat_map(Function::with_nested).collect()
    }
}

impl Function {
    /// A constructor is called by the name of its class.
    pub fn called_name(&self) -> &Name {
        let class = self.traits.owner.as_ref();
        class
            .filter(|_| self.name == CONSTRUCTOR)
            .unwrap_or(&self.name)
    }

    /// It and the closures within it, at any depth.
    pub fn with_nested(self: &Rc<Self>) -> Vec<Rc<Function>> {
        let (mut all, mut pending) = (Vec::new(), vec![self]);
        while let Some(function) = pending.pop() {
            all.push(function.clone());
            pending.extend(function.nested.iter().rev());
        }
        all
    }

    /// Its opaque code, each part with the reason.
    pub fn unread(&self, quote: impl Fn(Span) -> String) -> impl Iterator<Item = (Span, String)> {
        self.opaque
            .iter()
            .map(move |&span| match self.is_tangled && span == self.span {
                true => (
                    span,
                    format!("the loops of `{}` are too tangled to follow", self.name),
                ),
                false => (span, format!("`{}` cannot be parsed", quote(span))),
            })
    }

    /// The names of the functions and methods that it calls, in a language without headers.
    pub fn called(&self) -> impl Iterator<Item = &Name> {
        let stmts = self.blocks.iter().flat_map(|block| &block.stmts);
        stmts.filter_map(|stmt| match &stmt.kind {
            StmtKind::Call(call) => match &call.target.as_ref()?.kind {
                ExprKind::Global(name) => Some(name),
                ExprKind::Field(_, method) => Some(&method.field().name),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn var(&self, id: VarId) -> &Var {
        &self.vars[id.0 as usize]
    }
}
