//! Control flow, which is the same in every language once its parts have been picked out.

use std::rc::Rc;

use tree_sitter::Node;

use super::binder::is_name;
use super::context::{Context, Exits, Frame, binary, index, number, unknown};
use crate::ir::{
    BinaryOp, BlockId, Expr, ExprKind, FileId, Function, Span, Terminator, Traits, Type,
};

/// How a condition is made of other conditions.
pub enum Logic<'t> {
    And(Node<'t>, Node<'t>),
    Or(Node<'t>, Node<'t>),
    Not(Node<'t>),
    /// Parentheses.
    Same(Node<'t>),
    Plain,
}

impl<'t> Logic<'t> {
    /// `!`, `&&`, `||` and comparisons with a truth value, in the grammars of Go and Java.
    pub fn of_operator(node: Node<'t>) -> Option<Self> {
        let part = |name| node.child_by_field_name(name);
        let operator = part("operator")?.kind();
        if (node.kind(), operator) == ("unary_expression", "!") {
            return part("operand").map(Self::Not);
        }
        let (left, right) = (part("left")?, part("right")?);
        match (operator, right.kind()) {
            ("&&", _) => Some(Self::And(left, right)),
            ("||", _) => Some(Self::Or(left, right)),
            ("==", "true") | ("!=", "false") => Some(Self::Same(left)),
            ("==", "false") | ("!=", "true") => Some(Self::Not(left)),
            _ => None,
        }
    }
}

/// A `case`: what it matches, which is nothing for the default, and its statements.
pub struct Case<'t> {
    pub values: Vec<Node<'t>>,
    pub body: Vec<Node<'t>>,
    pub falls_through: bool,
}

/// A front end gives the first four methods, and calls the others.
pub trait Lower<'s>: Sized {
    /// The kinds of expression that do something, or hold code that does.
    const ACTIVE: &'static [&'static str];

    fn cx(&mut self) -> &mut Context<'s>;
    /// `None` for syntax that is not understood.
    fn lower_expression(&mut self, node: Node) -> Option<Expr>;
    fn lower_statement(&mut self, node: Node) -> Option<()>;
    fn logic<'t>(&mut self, node: Node<'t>) -> Logic<'t>;

    /// A malformed node may lead back to itself, and is then opaque.
    fn expression(&mut self, node: Node) -> Expr {
        let outer = self.cx().progress.open.replace(node.id());
        let value = self.whole(node, |it| {
            (outer != Some(node.id())).then(|| it.lower_expression(node))?
        });
        self.cx().progress.open = outer;
        value.unwrap_or_else(|| self.cx().opaque(node))
    }

    fn statement(&mut self, node: Node) {
        if self.whole(node, |it| it.lower_statement(node)).is_none() {
            self.cx().opaque(node);
        }
    }

    /// Lowers a node, and leaves nothing in it unread.
    fn whole<T>(&mut self, node: Node, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.cx().progress.start(node)?;
        let start = self.cx().code().current();
        let result = lower(self)?;
        self.remainder(node, start);
        Some(result)
    }

    /// Lowers what is active within a node and has been passed over, such as a decorator, a default
    /// or an argument that an idiom has no use for. It runs after the statements of `start`. The
    /// other names there are resolved. Only the main file can hold the region.
    fn remainder(&mut self, node: Node, start: BlockId) {
        let (mut rest, span) = (Vec::new(), self.cx().span(node));
        if span.file == FileId::MAIN {
            self.cx().passed_over(node, Self::ACTIVE, &mut rest);
            for name in rest.extract_if(.., |it| is_name(*it)).chain([node]) {
                self.cx().resolve(name, true);
            }
        }
        let end = self.cx().code().current();
        let back = (!rest.is_empty() && end != start).then(|| self.cx().code().detour(start, span));
        for part in rest {
            self.expression(part);
        }
        if let Some(back) = back {
            self.cx().code().fall_into(back);
            self.cx().code().enter(end);
        }
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.cx().frame().scopes.push(Default::default());
        let result = lower(self);
        self.cx().frame().scopes.pop();
        result
    }

    fn blocks<const N: usize>(&mut self) -> [BlockId; N] {
        [(); N].map(|()| self.cx().code().block())
    }

    fn condition(&mut self, node: Node, yes: BlockId, no: BlockId) {
        match self.logic(node) {
            Logic::Same(inner) => self.condition(inner, yes, no),
            Logic::Not(inner) => self.condition(inner, no, yes),
            Logic::And(first, second) => {
                let [next] = self.blocks();
                self.condition(first, next, no);
                self.cx().code().enter(next);
                self.condition(second, yes, no);
            }
            Logic::Or(first, second) => {
                let [next] = self.blocks();
                self.condition(first, yes, next);
                self.cx().code().enter(next);
                self.condition(second, yes, no);
            }
            Logic::Plain => {
                let value = self.expression(node);
                self.cx().code().end(Terminator::Branch(value, yes, no));
            }
        }
    }

    /// `if`, and the conditional operator if its arms give values.
    fn choose(
        &mut self,
        condition: Node,
        yes: impl FnOnce(&mut Self) -> Option<Expr>,
        no: impl FnOnce(&mut Self) -> Option<Expr>,
    ) -> Expr {
        let ([first, second, after], span) = (self.blocks(), self.cx().span(condition));
        let result = self.cx().code().temporary(Type::Unknown, span);
        self.condition(condition, first, second);
        let close = |it: &mut Self, value: Option<Expr>| {
            value.inspect(|value| it.cx().assign(result.clone(), value.clone(), value.span));
            it.cx().code().jump(after);
        };
        self.cx().code().enter(first);
        let value = yes(self);
        close(self, value);
        self.cx().code().enter(second);
        let value = no(self);
        close(self, value);
        self.cx().code().enter(after);
        result
    }

    /// A condition as the number 1 or 0.
    fn truth(&mut self, condition: Node) -> Expr {
        let span = self.cx().span(condition);
        self.choose(
            condition,
            |_| Some(number(1, span)),
            |_| Some(number(0, span)),
        )
    }

    /// `first && second`, or `first || second` and `first ?? second`, where the result is an operand.
    fn either(&mut self, is_and: bool, first: Node, second: Node) -> Expr {
        let value = self.expression(first);
        let (result, [rest, after]) = (self.cx().hold(value), self.blocks());
        let (yes, no) = if is_and { (rest, after) } else { (after, rest) };
        self.cx()
            .code()
            .end(Terminator::Branch(result.clone(), yes, no));
        self.cx().code().enter(rest);
        let value = self.expression(second);
        self.cx().assign(result.clone(), value.clone(), value.span);
        self.cx().code().fall_into(after);
        result
    }

    /// Any loop. `test` ends its block with a branch to the body or past the loop.
    fn repeat(
        &mut self,
        body_first: bool,
        test: impl FnOnce(&mut Self, BlockId, BlockId),
        body: impl FnOnce(&mut Self),
        step: impl FnOnce(&mut Self),
    ) {
        let ([head, start, next, after], label) = (self.blocks(), self.cx().label.take());
        self.cx().code().jump(if body_first { start } else { head });
        self.cx().code().enter(head);
        test(self, start, after);
        self.cx().code().enter(start);
        self.cx().frame().exits.push(Exits {
            label,
            after,
            next: Some(next),
        });
        body(self);
        self.cx().frame().exits.pop();
        self.cx().code().fall_into(next);
        step(self);
        self.cx().code().jump(head);
        self.cx().code().enter(after);
    }

    /// `while`, `do` and `for`. Without a condition it never ends by itself.
    fn while_loop(
        &mut self,
        body_first: bool,
        condition: Option<Node>,
        body: impl FnOnce(&mut Self),
        step: impl FnOnce(&mut Self),
    ) {
        let test = |it: &mut Self, start, after| match condition {
            Some(condition) => it.condition(condition, start, after),
            None => it.cx().code().jump(start),
        };
        self.repeat(body_first, test, body, step);
    }

    /// A loop over a collection. `body` gets a key and an element.
    fn for_each(&mut self, over: Expr, body: impl FnOnce(&mut Self, Expr, Expr)) {
        let (span, over) = (over.span, self.cx().hold(over));
        let test = |it: &mut Self, start, after| {
            it.cx()
                .code()
                .end(Terminator::Branch(unknown(span), start, after))
        };
        let round = |it: &mut Self| {
            let key = it.cx().builtin(super::KEY, vec![over.clone()], span);
            let element = it.cx().hold(index(over, unknown(span), span));
            body(it, key, element);
        };
        self.repeat(false, test, round, |_| ());
    }

    /// Without a subject, each value is a condition. `body` lowers one statement of a case.
    fn switch(
        &mut self,
        subject: Option<Expr>,
        cases: &[Case],
        mut body: impl FnMut(&mut Self, Node),
    ) {
        let (subject, label) = (
            subject.map(|subject| self.cx().hold(subject)),
            self.cx().label.take(),
        );
        let starts: Vec<BlockId> = cases.iter().map(|_| self.cx().code().block()).collect();
        let [after] = self.blocks();
        for (value, start) in cases
            .iter()
            .zip(&starts)
            .flat_map(|(case, start)| case.values.iter().map(move |value| (*value, *start)))
        {
            let [other] = self.blocks();
            match &subject {
                Some(subject) => {
                    let (label, span) = (self.expression(value), self.cx().span(value));
                    self.cx().code().end(Terminator::Branch(
                        binary(BinaryOp::Eq, subject.clone(), label, span),
                        start,
                        other,
                    ));
                }
                None => self.condition(value, start, other),
            }
            self.cx().code().enter(other);
        }
        let default = cases.iter().position(|case| case.values.is_empty());
        self.cx()
            .code()
            .jump(default.map_or(after, |default| starts[default]));
        self.cx().frame().exits.push(Exits {
            label,
            after,
            next: None,
        });
        for (position, case) in cases.iter().enumerate() {
            self.cx().code().enter(starts[position]);
            case.body
                .iter()
                .for_each(|statement| body(self, *statement));
            self.cx().code().jump(
                starts
                    .get(position + 1)
                    .copied()
                    .filter(|_| case.falls_through)
                    .unwrap_or(after),
            );
        }
        self.cx().frame().exits.pop();
        self.cx().code().enter(after);
    }

    /// A handler is entered from before the body, from its end, and from each `throw` and `return` in it.
    fn attempt<'t>(
        &mut self,
        span: Span,
        body: impl FnOnce(&mut Self),
        handlers: &[Node<'t>],
        mut handle: impl FnMut(&mut Self, Node<'t>),
    ) {
        if handlers.is_empty() {
            return body(self);
        }
        let [start, caught, after] = self.blocks();
        self.cx()
            .code()
            .end(Terminator::Branch(unknown(span), start, caught));
        self.cx().code().enter(start);
        self.cx().frame().handlers.push(caught);
        body(self);
        self.cx().frame().handlers.pop();
        self.cx()
            .code()
            .end(Terminator::Branch(unknown(span), after, caught));
        self.cx().code().enter(caught);
        for handler in handlers {
            let [this, other] = self.blocks();
            self.cx()
                .code()
                .end(Terminator::Branch(unknown(span), this, other));
            self.cx().code().enter(this);
            self.scoped(|it| handle(it, *handler));
            self.cx().code().jump(after);
            self.cx().code().enter(other);
        }
        self.cx().throw();
        self.cx().code().enter(after);
    }

    /// `last` is a `finally`. A copy of it is a handler, for a body that does not complete.
    fn finally<'t>(&mut self, span: Span, body: impl FnOnce(&mut Self), last: Option<Node<'t>>) {
        self.attempt(span, body, last.as_slice(), |it, copy| {
            it.statement(copy);
            it.cx().throw();
        });
        last.inspect(|last| self.statement(*last));
    }

    /// A named function or a method. `lower` declares its parameters and then lowers its body. A
    /// method of a local class that uses the variables around it is also a closure.
    fn function(
        &mut self,
        name: &str,
        returns: Type,
        traits: Traits,
        span: Span,
        lower: impl FnOnce(&mut Self),
    ) {
        let is_local = !self.cx().is_top();
        self.cx().frames.push(Frame::new(is_local));
        lower(self);
        let captures = self.cx().frame().captures.get();
        let function = self.cx().close_function(name, returns, traits, span);
        self.cx().functions.push(function.clone());
        if captures {
            let closure = self.nest(function);
            self.cx().hold(closure);
        }
    }

    /// A function that sees the variables around it.
    fn closure(
        &mut self,
        name: &str,
        traits: Traits,
        span: Span,
        lower: impl FnOnce(&mut Self),
    ) -> Expr {
        self.cx().frames.push(Frame::new(true));
        lower(self);
        let function = self.cx().close_function(name, Type::Unknown, traits, span);
        self.nest(function)
    }

    fn nest(&mut self, function: Rc<Function>) -> Expr {
        let (span, nested) = (function.span, &mut self.cx().code().nested);
        nested.push(function);
        Expr::new(ExprKind::Closure(nested.len() - 1), Type::Unknown, span)
    }
}
