//! What the front ends of the languages without headers share: functions under way, and ways to make IR.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::binder::{Bindings, Labels, Scope};
use super::progress::Progress;
use super::{Syntax, Unit};
use crate::ir::{
    BinaryOp, BlockId, Builder, Call, Callee, Class, Expr, ExprKind, FieldRef, FileId, Function,
    IntType, Module, Name, Param, RecordType, Signature, Span, StmtKind, Terminator, Traits, Type,
};
use crate::lang::syntax::{children, errors};

/// So many pointers and references to variables are followed in one function.
const MAX_ALIASES: usize = 16;

pub fn first(node: Node) -> Option<Node> {
    children(node).first().copied()
}

/// A declared class or library type. Values of that type are labelled with its name.
pub fn named_type(name: &str) -> Type {
    Type::Record(Rc::new(RecordType {
        name: name.into(),
        arguments: Vec::new(),
        size: None,
    }))
}

/// Where `break` and `continue` lead.
pub(super) struct Exits {
    pub label: Option<Name>,
    pub after: BlockId,
    /// `None` for a `switch` or a block.
    pub next: Option<BlockId>,
}

/// A function that is being lowered.
pub(super) struct Frame {
    pub code: Builder,
    pub scopes: Vec<Scope>,
    pub labels: Labels,
    pub exits: Vec<Exits>,
    /// Where a `throw` leads.
    pub handlers: Vec<BlockId>,
    pub params: Vec<Param>,
    /// It sees the variables of the frame below it.
    pub is_closure: bool,
    /// It has named one of them.
    pub captures: Cell<bool>,
    /// Pairs of variables of which one may point at the other.
    aliases: Vec<[Expr; 2]>,
}

impl Frame {
    pub(super) fn new(is_closure: bool) -> Frame {
        Frame {
            code: Builder::new(),
            scopes: vec![Scope::default()],
            labels: Labels::new(),
            exits: Vec::new(),
            handlers: Vec::new(),
            params: Vec::new(),
            is_closure,
            captures: Cell::new(false),
            aliases: Vec::new(),
        }
    }
}

pub struct Context<'s> {
    pub syntax: &'s Syntax,
    file: FileId,
    pub(super) frames: Vec<Frame>,
    /// What imported names stand for: dotted labels.
    pub imports: FxHashMap<Name, Name>,
    pub functions: Vec<Rc<Function>>,
    pub classes: Vec<Rc<Class>>,
    /// The label for the next loop or `switch`.
    pub label: Option<Name>,
    /// For [`Module::exposed`].
    pub exposed: Vec<Name>,
    pub progress: Progress,
    pub(super) bindings: Bindings,
}

impl<'s> Context<'s> {
    pub(super) fn new(syntax: &'s Syntax, file: FileId) -> Self {
        let (imports, functions, classes) = Default::default();
        Context {
            syntax,
            file,
            frames: vec![Frame::new(false)],
            imports,
            functions,
            classes,
            label: None,
            exposed: Vec::new(),
            progress: Progress::new(syntax.text.len()),
            bindings: Bindings::default(),
        }
    }

    /// Whether a character stands just before some code.
    pub fn follows(&self, span: Span, sign: char) -> bool {
        let before = self
            .syntax
            .text
            .get(..span.start as usize + self.syntax.shift);
        before.is_some_and(|it| it.ends_with(sign))
    }

    pub fn root(&self) -> Node<'s> {
        self.syntax.tree.root_node()
    }

    pub fn finish(mut self, is_fragment: bool) -> Unit {
        let span = self.span(self.root());
        for error in errors(self.root()) {
            let span = self.span(error);
            let end = span.end.max(span.start + 1);
            self.frames[0].code.opaque.push(Span { end, ..span });
        }
        let top = self.frames.swap_remove(0);
        self.check_labels(&top.labels);
        let module = Module {
            top: Rc::new(top.code.finish(crate::ir::TOP.into(), Rc::default(), span)),
            functions: self.functions,
            classes: self.classes,
            is_fragment,
            exposed: self.exposed,
        };
        Unit::new(module, self.bindings)
    }

    pub fn text(&self, node: Node) -> &'s str {
        self.syntax.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn span(&self, node: Node) -> Span {
        let [start, end] = [node.start_byte(), node.end_byte()]
            .map(|at| at.saturating_sub(self.syntax.shift) as u32);
        Span {
            file: self.file,
            start,
            end,
        }
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub fn code(&mut self) -> &mut Builder {
        &mut self.frame().code
    }

    /// Whether the code that is being lowered lies outside all functions.
    pub fn is_top(&self) -> bool {
        self.frames.len() == 1
    }

    /// Records code that cannot be lowered. In the region, it makes the verdict `unknown`.
    pub fn opaque(&mut self, node: Node) -> Expr {
        let span = self.span(node);
        self.progress.start(node);
        if self.bindings.unread.insert(node.byte_range()) {
            self.resolve_all(node);
        }
        self.code().opaque.push(span);
        Expr::unknown(Type::Unknown, span)
    }

    pub fn assign(&mut self, place: Expr, value: Expr, span: Span) {
        let is_place = |it: &Expr| match (&it.kind, &place.kind) {
            (ExprKind::Var(one), ExprKind::Var(other)) => one == other,
            (ExprKind::Global(one), ExprKind::Global(other)) => one == other,
            _ => false,
        };
        let pairs = self.frame().aliases.iter();
        let others = pairs.filter_map(|it| Some(it[1 - it.iter().position(is_place)?].clone()));
        let others = Vec::from_iter(others);
        self.store(place.clone(), value, span);
        for other in others {
            let [shared, after] = [(); 2].map(|()| self.code().block());
            self.code()
                .end(Terminator::Branch(unknown(span), shared, after));
            self.code().enter(shared);
            self.store(other, place.clone(), span);
            self.code().fall_into(after);
        }
    }

    /// From here on, what is assigned to one of two variables may show in the other.
    pub fn alias(&mut self, pair: [Expr; 2]) {
        let aliases = &mut self.frame().aliases;
        let is_variable = |it: &Expr| matches!(it.kind, ExprKind::Var(_) | ExprKind::Global(_));
        if pair.iter().all(is_variable) && aliases.len() < MAX_ALIASES {
            aliases.push(pair);
        }
    }

    fn store(&mut self, place: Expr, value: Expr, span: Span) {
        let kind = if place.is_place() {
            StmtKind::Assign(place, value)
        } else {
            StmtKind::Eval(value)
        };
        self.code().push(kind, span);
    }

    /// A temporary that holds the value as it is now.
    pub fn hold(&mut self, value: Expr) -> Expr {
        let span = value.span;
        let temporary = self.code().temporary(value.ty.clone(), span);
        self.assign(temporary.clone(), value, span);
        temporary
    }

    /// `target` is a [`field`] for a method. A class is called like a function to make an object.
    /// `keywords` name the last arguments.
    pub fn call(&mut self, target: Expr, args: Vec<Expr>, keywords: Vec<Name>, span: Span) -> Expr {
        let value = self.code().temporary(Type::Unknown, span);
        if let ExprKind::Var(result) = value.kind {
            let callee = Callee {
                overload: None,
                name: Name::default(),
                arity: args.len(),
                indirect: true,
                unit: self.file.0,
            };
            let call = Call {
                result,
                callee,
                signature: None,
                args,
                target: Some(target),
                keywords,
            };
            self.code().push(StmtKind::Call(call), span);
        }
        value
    }

    /// A construct that works like a function, such as `echo` or `in`. A flow gives its meaning.
    pub fn builtin(&mut self, name: &str, args: Vec<Expr>, span: Span) -> Expr {
        self.call(global(name, span), args, Vec::new(), span)
    }

    /// Within a `try`, what led up to it may have thrown instead.
    pub fn return_value(&mut self, value: Option<Expr>, span: Span) {
        if let Some(handler) = self.frame().handlers.last().copied() {
            let code = self.code();
            let leave = code.block();
            code.end(Terminator::Branch(unknown(span), leave, handler));
            code.enter(leave);
        }
        self.code().end(Terminator::Return(value, span));
    }

    pub fn throw(&mut self) {
        let handler = self.frame().handlers.last().copied();
        self.code()
            .end(handler.map_or(Terminator::Stop, Terminator::Jump));
    }

    /// `break` or `continue`: of the statement with this label, or else `levels` out, from 1.
    pub fn leave(&mut self, node: Node, is_continue: bool, label: Option<&str>, levels: usize) {
        let exits = self.frame().exits.iter().rev();
        let mut targets = exits
            .filter(|it| label.is_none() || it.label.as_deref() == label)
            .filter_map(|it| if is_continue { it.next } else { Some(it.after) })
            .peekable();
        let is_stray = label.is_none() && targets.peek().is_none();
        let target = targets.nth(levels.saturating_sub(1));
        if is_stray {
            let word = node.kind().trim_end_matches("_statement");
            self.misplace(node, &format!("`{word}` stands outside a loop"));
        }
        self.code()
            .end(target.map_or(Terminator::Stop, Terminator::Jump));
    }

    pub(super) fn close_function(
        &mut self,
        name: &str,
        returns: Type,
        traits: Traits,
        span: Span,
    ) -> Rc<Function> {
        self.progress.note_function(span);
        let frame = self.frames.pop().unwrap_or_else(|| Frame::new(false));
        self.check_labels(&frame.labels);
        let signature = Rc::new(Signature {
            params: frame.params,
            returns,
            never_returns: false,
        });
        Rc::new(Function {
            traits,
            ..frame.code.finish(name.into(), signature, span)
        })
    }
}

/// A name outside all functions, or a dotted label such as `os.path`.
pub fn global(label: &str, span: Span) -> Expr {
    Expr::new(ExprKind::Global(label.into()), Type::Unknown, span)
}

pub fn string(text: &str, span: Span) -> Expr {
    Expr::new(ExprKind::Str(text.into()), Type::Unknown, span)
}

/// Also `true` as 1, and `false` and null as 0.
pub fn number(value: i128, span: Span) -> Expr {
    Expr::int(value, IntType::LONG, span)
}

pub fn unknown(span: Span) -> Expr {
    Expr::unknown(Type::Unknown, span)
}

pub fn field(owner: Expr, name: &str, span: Span) -> Expr {
    Expr::new(
        ExprKind::Field(Rc::new(owner), FieldRef::unresolved(name.into())),
        Type::Unknown,
        span,
    )
}

pub fn index(owner: Expr, key: Expr, span: Span) -> Expr {
    Expr::new(
        ExprKind::Index(Rc::new(owner), Rc::new(key)),
        Type::Unknown,
        span,
    )
}

pub fn collection(entries: Vec<(Option<Expr>, Expr)>, span: Span) -> Expr {
    Expr::new(ExprKind::Collection(entries.into()), Type::Unknown, span)
}

/// `Add` joins strings unless both sides are numbers. Every other operator gives a number.
pub fn binary(op: BinaryOp, left: Expr, right: Expr, span: Span) -> Expr {
    Expr::new(
        ExprKind::Binary(op, Rc::new(left), Rc::new(right)),
        Type::Unknown,
        span,
    )
}

/// A string made of parts, as an interpolated one is. Many parts make a wide tree, not a deep one.
pub fn concat(mut parts: Vec<Expr>, span: Span) -> Expr {
    const WIDTH: usize = 64;
    let joined = |parts: &[Expr]| {
        let add = |all, part: &Expr| binary(BinaryOp::Add, all, part.clone(), span);
        parts.iter().fold(string("", span), add)
    };
    while parts.len() > WIDTH {
        parts = parts.chunks(WIDTH).map(joined).collect();
    }
    joined(&parts)
}
