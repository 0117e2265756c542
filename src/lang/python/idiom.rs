//! Checks that Python spells in several steps, each lowered to one test of the value it protects.

use tree_sitter::Node;

use super::call::arguments;
use super::expression::negated;
use super::{Python, last_part, unwrapped};
use crate::ir::{BlockId, Expr, ExprKind, Span, Terminator, Type};
use crate::lang::script::{Lower, number, string};
use crate::lang::syntax::children;

/// `any` and `all` over a longer literal are not written out.
const MAX_UNROLLED: usize = 32;

/// They raise an error for any text but a number or an identifier.
const PARSERS: [&str; 4] = ["int", "float", "UUID", "IPv4Address"];

impl Python<'_> {
    /// `all(c.isalnum() for c in name)` and `any(bad in name for bad in ("..", "/"))`. The test is
    /// made of each constant, or else of the whole, so that it is seen to protect `name`.
    pub(super) fn quantifier(&mut self, function: Node, given: &[Node]) -> Option<Expr> {
        let word = self.cx.text(function);
        let (&[generator], "any" | "all") = (given, word) else {
            return None;
        };
        let [test, clause] = children(generator).try_into().ok()?;
        let variable = clause.child_by_field_name("left")?;
        if clause.kind() != "for_in_clause" || variable.kind() != "identifier" {
            return None;
        }
        let over = self.expression(clause.child_by_field_name("right")?);
        let span = over.span;
        let mut values: Vec<Expr> = match &over.kind {
            ExprKind::Str(text) => text
                .chars()
                .map(|it| string(&it.to_string(), span))
                .collect(),
            ExprKind::Collection(entries) => entries
                .iter()
                .map(|(key, value)| key.as_ref().unwrap_or(value).clone())
                .collect(),
            _ => Vec::new(),
        };
        if values.is_empty() || values.len() > MAX_UNROLLED || !self.substitutes.is_empty() {
            values = vec![over];
        }
        let (is_all, [decided]) = (word == "all", self.blocks());
        for value in values {
            let [next] = self.blocks();
            let (yes, no) = if is_all {
                (next, decided)
            } else {
                (decided, next)
            };
            self.substitutes.push((self.cx.text(variable), value));
            self.condition(test, yes, no);
            self.substitutes.pop();
            self.cx.code().enter(next);
        }
        Some(self.outcome(is_all, decided, span))
    }

    /// A boolean that is `value` here, and its opposite for what jumps to `other`.
    fn outcome(&mut self, value: bool, other: BlockId, span: Span) -> Expr {
        let (result, [after]) = (self.cx.code().temporary(Type::Unknown, span), self.blocks());
        self.cx
            .assign(result.clone(), number(value.into(), span), span);
        self.cx.code().jump(after);
        self.cx.code().enter(other);
        self.cx
            .assign(result.clone(), number((!value).into(), span), span);
        self.cx.code().fall_into(after);
        result
    }

    /// `isinstance(value, int)`
    pub(super) fn type_test(&mut self, function: Node, given: &[Node], span: Span) -> Option<Expr> {
        let (&[value, types], "isinstance") = (given, self.cx.text(function)) else {
            return None;
        };
        let types = match types.kind() {
            "tuple" => children(types),
            _ => vec![types],
        };
        let test = match types[..] {
            [only] if self.cx.text(only) == "str" => "<is-text>",
            _ if types.iter().all(|it| self.declared_type(*it) == Type::INT) => "<is-number>",
            _ => return None,
        };
        let value = self.expression(value);
        Some(self.cx.builtin(test, vec![value], span))
    }

    /// What follows `int(text)` or `path.relative_to(base)` runs only if that did not raise.
    pub(super) fn raise_unless_valid(&mut self, target: &Expr, args: &[Expr], span: Span) {
        let ([value], name) = (args, &target.kind) else {
            return;
        };
        let (test, args) = match name {
            ExprKind::Field(path, method) if &*method.field().name == "relative_to" => {
                ("<inside>", vec![(**path).clone(), value.clone()])
            }
            ExprKind::Field(_, method) if PARSERS.contains(&&*method.field().name) => {
                ("<is-number>", vec![value.clone()])
            }
            ExprKind::Global(label) if PARSERS.contains(&last_part(label)) => {
                ("<is-number>", vec![value.clone()])
            }
            _ => return,
        };
        let (test, [valid, invalid]) = (self.cx.builtin(test, args, span), self.blocks());
        self.cx.code().end(Terminator::Branch(test, valid, invalid));
        self.cx.code().enter(invalid);
        self.cx.throw();
        self.cx.code().enter(valid);
    }

    /// A comparison that asks whether a path is in a folder, or has some component.
    pub(super) fn path_test(
        &mut self,
        left: Node,
        symbol: &str,
        right: Node,
        span: Span,
    ) -> Option<Expr> {
        let (left, right) = (unwrapped(left), unwrapped(right));
        let (test, operands) = match symbol {
            "==" | "!=" => self
                .common_root(left, right)
                .or_else(|| self.common_root(right, left))?,
            "in" | "not in" => match self.member(right)? {
                (path, "parents") => ("<inside>", [path, left]),
                (path, "parts" | "split") if self.cx.text(left).contains("..") => {
                    ("<in>", [path, left])
                }
                _ => return None,
            },
            _ => return None,
        };
        let args = operands.map(|operand| self.expression(operand));
        let test = self.cx.builtin(test, args.into(), span);
        Some(match symbol {
            "==" | "in" => test,
            _ => negated(test),
        })
    }

    /// `commonpath([base, path])` or `path.parent`, where it is compared with `base`.
    fn common_root<'t>(
        &self,
        root: Node<'t>,
        base: Node<'t>,
    ) -> Option<(&'static str, [Node<'t>; 2])> {
        let function = root.child_by_field_name("function");
        let test = match last_part(self.cx.text(function.unwrap_or(root))) {
            "commonpath" => "<inside>",
            "commonprefix" => "<starts-with>",
            "parent" => return Some(("<inside>", [self.member(root)?.0, base])),
            _ => return None,
        };
        let [one, other] = children(*arguments(root).first()?).try_into().ok()?;
        let is_base = |node| self.cx.text(base).contains(self.cx.text(node));
        match (is_base(one), is_base(other)) {
            (true, false) => Some((test, [other, one])),
            (false, true) => Some((test, [one, other])),
            _ => None,
        }
    }

    /// The owner and the name of an attribute, or of a method that is called.
    fn member<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, &str)> {
        let node = node.child_by_field_name("function").unwrap_or(node);
        let name = self.cx.text(node.child_by_field_name("attribute")?);
        Some((node.child_by_field_name("object")?, name))
    }
}
