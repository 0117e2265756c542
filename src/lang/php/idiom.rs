//! Built-in functions that a flow cannot describe: they are syntax, write to their arguments, or
//! mean something else with each flag.

use tree_sitter::Node;

use super::call::arguments;
use super::names::last_part;
use super::operator::not;
use super::{Php, without_parentheses};
use crate::ir::{BinaryOp, Expr, ExprKind, Span, Terminator, Type};
use crate::lang::script::{Lower, binary, collection, global, index, number, string, unknown};

impl Php<'_> {
    /// `None`, with nothing lowered, if it is an ordinary call.
    pub(super) fn idiom(&mut self, name: &str, args: &[Node], span: Span) -> Option<Expr> {
        Some(match (name, args) {
            ("exit" | "die", _) => self.exit(args.first().copied(), span),
            ("isset", [_, ..]) => self.isset(args, span),
            ("is_null", [_]) => not(self.isset(args, span), span),
            ("compact", _) => {
                let names = args.iter().map(|name| self.plain_string(*name));
                let names: Vec<String> = names.collect::<Option<_>>()?;
                let entries = names.iter().map(|name| {
                    let value = self.variable(&format!("${name}"), span);
                    (Some(string(name, span)), value)
                });
                collection(entries.collect(), span)
            }
            ("settype", &[place, kind]) => {
                let kind = self.plain_string(kind)?;
                if matches!(kind.as_str(), "string" | "array" | "object") {
                    return None;
                }
                self.assign_to(place, Expr::unknown(Type::INT, span), span);
                number(1, span)
            }
            ("strcmp" | "strcasecmp", &[left, right]) => {
                let (left, right) = (self.expression(left), self.expression(right));
                let [same, other, after] = self.blocks();
                let result = self.cx.code().temporary(Type::Unknown, span);
                let test = binary(BinaryOp::Eq, left, right, span);
                self.cx.code().end(Terminator::Branch(test, same, other));
                for (block, value) in [(same, number(0, span)), (other, number(1, span))] {
                    self.cx.code().enter(block);
                    self.cx.assign(result.clone(), value, span);
                    self.cx.code().jump(after);
                }
                self.cx.code().enter(after);
                result
            }
            ("strncmp" | "strncasecmp", &[text, prefix, _]) => {
                not(self.starts_with(text, prefix, span), span)
            }
            ("preg_match" | "preg_match_all", &[pattern, text, groups, ..]) => {
                let operands = vec![self.expression(pattern), self.expression(text)];
                let test = self.cx.builtin(name, operands.clone(), span);
                let found = self.cx.builtin("<groups>", operands, span);
                self.assign_to(groups, found, span);
                test
            }
            ("file_get_contents" | "fopen", &[path, ..])
                if self
                    .plain_string(path)
                    .is_some_and(|path| path == "php://input") =>
            {
                self.cx.builtin("<request-body>", Vec::new(), span)
            }
            ("curl_setopt", &[_, option, url]) if self.unaliased(option) == "CURLOPT_URL" => {
                let url = self.expression(url);
                self.cx.builtin("curl_init", vec![url], span)
            }
            ("proc_open", &[words, ..]) if words.kind() == "array_creation_expression" => {
                let words = self.expression(words);
                self.cx.builtin("<spawn>", vec![words], span)
            }
            ("printf", [_, ..]) => {
                let values = args.iter().map(|value| self.expression(*value)).collect();
                let text = self.cx.builtin("sprintf", values, span);
                self.cx.builtin("echo", vec![text], span)
            }
            ("filter_var", &[value, filter, ..]) => {
                let value = self.expression(value);
                self.filter(value, Some(filter), span)
            }
            ("filter_input", &[input, key, ref rest @ ..]) => {
                let input = last_part(self.cx.text(input)).strip_prefix("INPUT")?;
                let value = index(
                    global(&format!("${input}"), span),
                    self.expression(key),
                    span,
                );
                self.filter(value, rest.first().copied(), span)
            }
            ("array_map", &[function, array]) => {
                let (function, array) = (self.callable(function), self.expression(array));
                let element = index(array, unknown(span), span);
                let mapped = self.cx.call(function, vec![element], Vec::new(), span);
                self.array_of(mapped)
            }
            ("array_filter", &[array, test]) => self.array_filter(array, test, span),
            ("call_user_func", &[function, ref rest @ ..]) => {
                let function = self.named_callable(function)?;
                let values = rest.iter().map(|value| self.expression(*value)).collect();
                self.cx.call(function, values, Vec::new(), span)
            }
            _ => return None,
        })
    }

    /// `exit` prints its argument first.
    pub(super) fn exit(&mut self, message: Option<Node>, span: Span) -> Expr {
        if let Some(message) = message {
            self.echo(message);
        }
        self.cx.builtin("exit", Vec::new(), span)
    }

    /// An array of any length whose elements are like this one.
    pub(super) fn array_of(&mut self, element: Expr) -> Expr {
        let array = self.cx.hold(collection(Vec::new(), element.span));
        self.append(&array, element);
        array
    }

    fn array_filter(&mut self, array: Node, test: Node, span: Span) -> Expr {
        let (array, test) = (self.expression(array), self.callable(test));
        let kept = self.cx.hold(collection(Vec::new(), span));
        self.for_each(array, |it, _, element| {
            let passes = it.cx.call(test, vec![element.clone()], Vec::new(), span);
            let [keep, next] = it.blocks();
            it.cx.code().end(Terminator::Branch(passes, keep, next));
            it.cx.code().enter(keep);
            it.append(&kept, element);
            it.cx.code().fall_into(next);
        });
        kept
    }

    /// The filter becomes part of the label: `filter_var.FILTER_VALIDATE_INT`.
    fn filter(&mut self, value: Expr, filter: Option<Node>, span: Span) -> Expr {
        let label = match filter.map(|filter| self.expression(filter).kind) {
            Some(ExprKind::Global(filter)) => format!("filter_var.{filter}"),
            _ => "filter_var".into(),
        };
        self.cx.builtin(&label, vec![value], span)
    }

    fn isset(&mut self, places: &[Node], span: Span) -> Expr {
        let [unset, after] = self.blocks();
        let result = self.cx.code().temporary(Type::Unknown, span);
        for place in places {
            let (place, [probe, set]) = (self.expression(*place), self.blocks());
            // `<unset>` also holds for `''` and 0, which are set.
            self.cx
                .code()
                .end(Terminator::Branch(unknown(span), probe, set));
            self.cx.code().enter(probe);
            let test = self.cx.builtin("<unset>", vec![place.clone()], span);
            self.cx.code().end(Terminator::Branch(test, unset, set));
            self.cx.code().enter(set);
            // `isset($allowed[$key])` also shows that the key is on an allow-list.
            if let ExprKind::Index(array, key) = &place.kind
                && !matches!(key.kind, ExprKind::Str(_) | ExprKind::Int(_))
            {
                let operands = vec![Expr::clone(array), Expr::clone(key)];
                let test = self.cx.builtin("<in>", operands, span);
                let [listed, impossible] = self.blocks();
                self.cx
                    .code()
                    .end(Terminator::Branch(test, listed, impossible));
                self.cx.code().enter(listed);
            }
        }
        self.cx.assign(result.clone(), number(1, span), span);
        self.cx.code().jump(after);
        self.cx.code().enter(unset);
        self.cx.assign(result.clone(), number(0, span), span);
        self.cx.code().fall_into(after);
        result
    }

    fn starts_with(&mut self, text: Node, prefix: Node, span: Span) -> Expr {
        let operands = vec![self.expression(text), self.expression(prefix)];
        self.cx.builtin("str_starts_with", operands, span)
    }

    /// `strpos($text, $prefix) === 0`, `substr($text, 0, $length) === $prefix` and
    /// `basename($name) === $name`. The IR cannot tell the first from `=== false`.
    pub(super) fn compared_call(&mut self, call: Node, other: Node, span: Span) -> Option<Expr> {
        let call = without_parentheses(call);
        let name = self.called_function(call)?;
        let is_zero = |node| self.cx.text(node) == "0";
        let (text, prefix) = match (name.trim_start_matches("mb_"), &arguments(call)[..]) {
            ("strpos" | "stripos", &[text, prefix]) if is_zero(other) => (text, prefix),
            ("substr", &[text, start, _]) if is_zero(start) => (text, other),
            ("basename", &[path]) if self.cx.text(path) == self.cx.text(other) => {
                let path = self.expression(path);
                return Some(self.cx.builtin("<is-basename>", vec![path], span));
            }
            _ => return None,
        };
        Some(self.starts_with(text, prefix, span))
    }
}
