//! Annotations, and what several of them mean together for a handler of requests.

use tree_sitter::Node;

use super::names::simple;
use super::{Java, child, children};
use crate::ir::{Name, Type};

/// Marks a handler whose result a browser takes for a page.
const PAGE: &str = "<page>";

/// How the types start that Spring supplies to a handler, with and without their packages.
const SUPPLIED: [&str; 14] = [
    "java",
    "jakarta.",
    "org.springframework.",
    "Http",
    "Servlet",
    "WebRequest",
    "Model",
    "BindingResult",
    "Errors",
    "RedirectAttributes",
    "Principal",
    "Authentication",
    "Locale",
    "Pageable",
];

fn annotations(node: Node) -> Vec<Node> {
    let mut all = child(node, "modifiers").map(children).unwrap_or_default();
    all.retain(|it| it.kind().ends_with("annotation"));
    all
}

impl<'s> Java<'s> {
    fn simple_name(&self, annotation: Node) -> &'s str {
        simple(self.part(annotation, "name").unwrap_or_default())
    }

    pub(super) fn marks(&self, node: Node) -> Vec<Name> {
        let names = annotations(node).into_iter();
        names
            .filter_map(|it| self.part(it, "name"))
            .map(|name| self.cx.imports.get(name).cloned().unwrap_or(name.into()))
            .collect()
    }

    pub(super) fn is_marked(&self, node: Node, names: &[&str]) -> bool {
        let mut all = annotations(node).into_iter();
        all.any(|it| names.contains(&self.simple_name(it)))
    }

    /// The text of `@Produces(..)` or of `produces = ..`.
    pub(super) fn produces(&self, node: Node) -> Option<&'s str> {
        annotations(node).into_iter().find_map(|annotation| {
            let arguments = annotation.child_by_field_name("arguments")?;
            if self.simple_name(annotation) == "Produces" {
                return Some(self.cx.text(arguments));
            }
            let mut pairs = children(arguments).into_iter();
            let pair = pairs.find(|pair| self.part(*pair, "key") == Some("produces"))?;
            self.part(pair, "value")
        })
    }

    pub(super) fn method_marks(&self, method: Node) -> Vec<Name> {
        let mut marks = self.marks(method);
        marks.extend(self.returns_page(method).then(|| PAGE.into()));
        marks
    }

    /// Spring serves text as HTML unless told otherwise, and objects as JSON.
    fn returns_page(&self, method: Node) -> bool {
        let Some(owner) = self.owners.last() else {
            return false;
        };
        let produces = self.produces(method).or(owner.produces);
        let is_html = produces.map(|it| it.to_ascii_lowercase().contains("html"));
        if self.is_marked(method, &["GET", "POST", "PUT", "DELETE", "PATCH"]) {
            return is_html == Some(true);
        }
        let is_body = match self.part(method, "type") {
            Some("ResponseEntity<String>") => true,
            Some("String") => owner.returns_bodies || self.is_marked(method, &["ResponseBody"]),
            _ => false,
        };
        is_body && is_html != Some(false) && self.is_mapped(method)
    }

    fn is_mapped(&self, method: Node) -> bool {
        let mut all = annotations(method).into_iter();
        all.any(|it| self.simple_name(it).ends_with("Mapping"))
    }

    /// Spring fills an object from the request unless it is the framework's own, or marked otherwise.
    pub(super) fn parameter_marks(&self, method: Node, parameter: Node) -> Vec<Name> {
        let mut marks = self.marks(parameter);
        if let Type::Record(class) = self.declared_type(parameter, parameter)
            && self.is_mapped(method)
            && marks.iter().all(|it| simple(it).starts_with("Valid"))
            && !SUPPLIED.iter().any(|it| class.name.starts_with(it))
        {
            marks.push("ModelAttribute".into());
        }
        marks
    }
}
