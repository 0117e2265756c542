//! Walks one function's syntax tree with its scopes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::Local;
use super::statements::Flow;
use super::{Inspector, Names, Role, bytes};
use crate::ir::{Span, Type};
use crate::lang::c::lower::{Typed, children};
use crate::lang::c::parse::Parsed;
use crate::lang::c::token::{INITIALISE, Token, WordClass, closing, word_class};
use crate::lang::c::tree::Node;
use crate::lang::c::unit::ItemRef;
use crate::lang::defect::{Certainty, Defect, Flaw};

pub struct Walk<'w> {
    pub file: &'w Inspector<'w>,
    pub item: ItemRef<'w>,
    pub parsed: &'w Parsed,
    /// Without it, only names are collected.
    pub typed: Option<&'w Typed>,
    /// Innermost last.
    pub scopes: Vec<FxHashMap<&'w str, Local>>,
    pub flow: Flow<'w>,
    /// The names that no scope of the function declares.
    outside: Vec<(&'w str, Role, Span)>,
    defects: Vec<Defect>,
}

impl<'w> Walk<'w> {
    pub fn new(
        file: &'w Inspector<'w>,
        item: ItemRef<'w>,
        parsed: &'w Parsed,
        typed: Option<&'w Typed>,
    ) -> Self {
        let mut walk = Walk {
            file,
            item,
            parsed,
            typed,
            scopes: Vec::new(),
            flow: Flow::default(),
            outside: Vec::new(),
            defects: Vec::new(),
        };
        for (position, node) in children(parsed.tree.root_node()).enumerate() {
            match node.kind() {
                "function_definition" if position == 0 => walk.function(node),
                _ => walk.syntax_error(node, ""),
            }
        }
        walk
    }

    pub fn outside_names(self) -> Names {
        self.outside
            .into_iter()
            .map(|(name, ..)| name.into())
            .collect()
    }

    pub fn defects(mut self) -> Vec<Defect> {
        let (file, unit) = (self.file, &self.file.project.main.unit);
        // What we cannot see may open scopes, loops and labels.
        let is_macro = |(name, ..): &(&str, Role, Span)| unit.declaring(name).next().is_none();
        let is_plain = !self.parsed.tree.root_node().has_error()
            && !self.outside.iter().any(is_macro)
            && !file.has_directive(self.item.span())
            && self.item.tokens().len() == file.written_in(self.item.span()).len();
        for defect in self.defects.iter_mut().filter(|_| !is_plain) {
            defect.certainty = defect.certainty.min(Certainty::Likely);
        }
        let mut seen = FxHashSet::default();
        for (name, role, at) in self.outside {
            if seen.insert((name, file.in_focus(at))) {
                self.defects
                    .extend(file.unresolved(name, role, at, self.item));
            }
        }
        self.defects
    }

    pub fn text(&self, node: Node) -> &'w str {
        self.parsed.text(node)
    }

    /// A node as it is written in the source.
    pub fn quote(&self, node: Node) -> String {
        self.file.source.quote(bytes(self.parsed.span(node)))
    }

    pub fn type_of(&self, node: Node) -> &'w Type {
        const UNKNOWN: &Type = &Type::Unknown;
        let value = self.typed.and_then(|typed| typed.values.get(&node.id()));
        value.map_or(UNKNOWN, |value| &value.ty)
    }

    pub fn report(&mut self, flaw: Flaw, subject: &str, node: Node, message: String) {
        self.report_as(Certainty::Likely, flaw, subject, node, message);
    }

    pub fn report_as(
        &mut self,
        certainty: Certainty,
        flaw: Flaw,
        subject: &str,
        node: Node,
        message: String,
    ) {
        let at = bytes(self.parsed.span(node));
        self.defects
            .push(Defect::new(flaw, subject, at, message).with(certainty));
    }

    pub fn syntax_error(&mut self, node: Node, cause: &str) {
        if self.typed.is_some() {
            self.defects
                .push(self.file.syntax_error(self.parsed.span(node), cause));
        }
    }

    pub fn in_scope(&mut self, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(FxHashMap::default());
        walk(self);
        self.scopes.pop();
    }

    pub fn local(&self, name: &str) -> Option<&Local> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub fn all(&mut self, node: Node<'w>) {
        children(node).for_each(|child| self.visit(child));
    }

    pub fn field(&mut self, node: Node<'w>, name: &str) {
        node.child_by_field_name(name)
            .inspect(|child| self.visit(*child));
    }

    /// Whether a node comes from the body of a macro. If that does not parse, the fault is likely
    /// in our grammar or our configuration.
    fn is_from_macro(&self, node: Node) -> bool {
        let (span, state) = (self.parsed.span(node), &self.file.project.main.unit.state);
        let written = self.file.written_in(span);
        written.len() > 1
            && state.defines(&written[0].text)
            && closing(written, 1) + 1 == written.len()
            && written[1].is("(")
    }

    /// Whether a node is one word of a pair such as `count SOME_SUFFIX`, which an absent header
    /// would make right.
    fn is_beside_absent_macro(&self, node: Node) -> bool {
        let (span, tokens) = (self.parsed.span(node), self.item.tokens());
        let is_absent = |word: &Token| {
            word.is_shouted()
                && word.is_name()
                && self
                    .file
                    .project
                    .main
                    .unit
                    .declaring(&word.text)
                    .next()
                    .is_none()
        };
        let is_pair = |pair: &[Token]| {
            pair.iter().any(|it| it.span == span)
                && !pair[1].starts_line
                && pair[0].is_name()
                && is_absent(&pair[1])
        };
        tokens.windows(2).any(is_pair) && self.file.lacks_any_header()
    }

    /// Reports the children that the parser could not read or had to invent.
    pub fn damage(&mut self, node: Node<'w>) {
        if !node.has_error() {
            return;
        }
        for child in node.children() {
            if child.is_missing() {
                self.syntax_error(node, &format!(": `{}` is missing", child.kind()));
            } else if child.is_error() {
                if !self.is_from_macro(child) && !self.is_beside_absent_macro(child) {
                    self.syntax_error(child, "");
                }
                self.declare_words(child);
            }
        }
    }

    pub fn visit(&mut self, node: Node<'w>) {
        if node.is_error() || node.is_missing() {
            return;
        }
        self.damage(node);
        if !self.statement(node) && !self.declaration(node) {
            self.expression(node);
        }
    }

    fn expression(&mut self, node: Node<'w>) {
        match node.kind() {
            "identifier" => self.name(node, Role::Value),
            "type_identifier" => self.name(node, Role::Type),
            "true" | "false" | "null" => self.literal_word(node),
            "call_expression" => self.call(node),
            "field_expression" => self.member(node, None),
            "qualified_identifier" => self.qualified(node),
            "lambda_expression" => self.function(node),
            "offsetof_expression" => self.field(node, "type"),
            "initializer_pair" => self.field(node, "value"),
            "attribute_specifier" | "attribute_declaration" | "gnu_asm_expression" => {}
            _ => {
                self.all(node);
                self.operands(node);
            }
        }
    }

    /// The grammar takes these words for keywords, but in C a header has to define them.
    fn literal_word(&mut self, node: Node<'w>) {
        let word = self.text(node);
        let is_name = matches!(word, "TRUE" | "FALSE") || word == "nullptr" && !self.file.cpp;
        if is_name && self.local(word).is_none() {
            self.outside
                .push((word, Role::Type, self.parsed.span(node)));
        }
    }

    pub fn name(&mut self, node: Node<'w>, role: Role) {
        let name = self.text(node);
        if self.is_keyword(node) || name == INITIALISE || self.file.system.declared.has(name) {
            return;
        }
        if self.local(name).is_none() {
            self.outside.push((name, role, self.parsed.span(node)));
        }
    }

    /// Reports a keyword that the grammar took for a name, because nothing else fitted.
    pub fn is_keyword(&mut self, node: Node) -> bool {
        let name = self.text(node);
        let class = word_class(name);
        if class == Some(WordClass::Control) {
            let message = match name {
                "else" => "an `else` has no `if`".to_owned(),
                _ => format!("syntax error: `{name}` cannot stand here"),
            };
            self.report(Flaw::Misplaced, name, node, message);
        }
        class.is_some()
    }
}
