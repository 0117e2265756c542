//! The idioms of the standard library that one flow cannot express. Each is lowered to what it
//! is short for, and flows give the meaning of those parts.

use tree_sitter::Node;

use super::Go;
use crate::ir::{Expr, ExprKind, Span};
use crate::lang::script::{field, global, string, unknown};

/// The label of the package `text/template`.
pub const TEXT_TEMPLATE: &str = "text.template";

/// Functions and methods whose first two results both hold data, where others end with an error.
const PAIRS: [&str; 7] = [
    "Cut",
    "FormFile",
    "SplitHostPort",
    "BasicAuth",
    "ReadMessage",
    "ParseMediaType",
    "NextReader",
];

/// The name of a package's function. A fragment has no imports, so it is a field there.
fn label(target: &Expr) -> Option<String> {
    match &target.kind {
        ExprKind::Global(label) => Some(label.to_string()),
        ExprKind::Field(owner, member) => match &owner.kind {
            ExprKind::Global(package) => Some(format!("{package}.{}", member.field().name)),
            _ => None,
        },
        _ => None,
    }
}

impl Go<'_> {
    pub(super) fn library_call(&mut self, target: Expr, args: Vec<Expr>, span: Span) -> Expr {
        match (label(&target).as_deref().unwrap_or_default(), &args[..]) {
            // Only the writer's type tells a response from a buffer or a log.
            (name @ ("fmt.Fprint" | "fmt.Fprintf" | "fmt.Fprintln"), [writer, rest @ ..]) => {
                let text = self
                    .cx
                    .builtin(&name.replace(".F", ".S"), rest.to_vec(), span);
                self.write(writer.clone(), text, span)
            }
            ("io.WriteString" | "io.Copy" | "io.CopyN" | "io.CopyBuffer", [writer, data, ..]) => {
                self.write(writer.clone(), data.clone(), span)
            }
            ("filepath.Join" | "path.Join", _) => {
                let joined = self.cx.call(target, args, Vec::new(), span);
                self.cx.builtin("filepath.Clean", vec![joined], span)
            }
            ("strings.ContainsAny", [text, set]) if let ExprKind::Str(set) = &set.kind => {
                let class = string(&format!("[{}]", regex::escape(set)), span);
                self.cx
                    .builtin("regexp.MatchString", vec![class, text.clone()], span)
            }
            (_, [writer, _, ..]) if self.renders_text(&target) => {
                let writer = writer.clone();
                let text = self.cx.call(target, args, Vec::new(), span);
                self.write(writer, text, span)
            }
            _ => self.cx.call(target, args, Vec::new(), span),
        }
    }

    fn write(&mut self, writer: Expr, data: Expr, span: Span) -> Expr {
        let method = field(writer, "Write", span);
        self.cx.call(method, vec![data], Vec::new(), span)
    }

    fn renders_text(&self, target: &Expr) -> bool {
        matches!(&target.kind, ExprKind::Field(_, method)
            if matches!(method.field().name.as_str(), "Execute" | "ExecuteTemplate"))
            && self.cx.imports.values().any(|label| label == TEXT_TEMPLATE)
    }

    /// The results of a call, if more than the first hold data.
    pub(super) fn library_results(
        &mut self,
        call: Node,
        value: &Expr,
        count: usize,
    ) -> Option<Vec<Expr>> {
        let (function, span) = (call.child_by_field_name("function")?, value.span);
        if matches!(self.cx.text(function), "filepath.Split" | "path.Split") {
            let parts = ["filepath.Dir", "filepath.Base"].map(|part| {
                self.cx
                    .call(global(part, span), vec![value.clone()], Vec::new(), span)
            });
            return Some(parts.into());
        }
        (count == 3 && PAIRS.contains(&self.part(function, "field"))).then(|| {
            // Two values of their own, so that a check of one says nothing about the other.
            let mut part = || self.cx.builtin("<part>", vec![value.clone()], span);
            vec![part(), part(), unknown(span)]
        })
    }
}
