//! Code in the corners of the syntax: the initialiser of a static variable or of a member, a default
//! argument, a capture, a method of a local class. Whatever can act and has not been lowered with the
//! declaration or the expression that it stands in is lowered right after that.

use std::mem::{replace, take};
use std::rc::Rc;

use super::{Lowerer, children};
use crate::ir::{Name, Param, RecordType, Signature, Type};
use crate::lang::c::scope::{Binding, Bindings, tag};
use crate::lang::c::tree::Node;

/// What has been lowered of the declaration or the expression under way.
#[derive(Default)]
pub(super) struct Progress {
    /// How many of them are open.
    depth: usize,
    /// The first and last bytes of the expressions.
    lowered: Vec<(usize, usize)>,
    /// The ids of the nodes that never run.
    idle: Vec<usize>,
}

impl Progress {
    /// `lowered` must be sorted.
    fn has_begun(&self, node: Node) -> bool {
        let from = self
            .lowered
            .partition_point(|(start, _)| *start < node.start_byte());
        let mut inside = self.lowered[from..]
            .iter()
            .take_while(|(start, _)| *start < node.end_byte());
        inside.any(|(_, end)| *end <= node.end_byte())
    }
}

/// Whether the compiler alone looks at what a node holds.
fn is_unevaluated(kind: &str) -> bool {
    matches!(
        kind,
        "sizeof_expression"
            | "alignof_expression"
            | "offsetof_expression"
            | "enumerator_list"
            | "bitfield_clause"
            | "template_argument_list"
            | "static_assert_declaration"
            | "concept_definition"
            | "requires_clause"
            | "requires_expression"
            | "noexcept"
    )
}

/// Whether running something in a node can call, read or write.
pub(super) fn acts(node: Node) -> bool {
    match node.kind() {
        kind if is_unevaluated(kind) => false,
        "call_expression"
        | "subscript_expression"
        | "field_expression"
        | "assignment_expression"
        | "update_expression"
        | "new_expression"
        | "delete_expression"
        | "compound_statement" => true,
        "pointer_expression"
            if node
                .children()
                .next()
                .is_some_and(|sign| sign.kind() == "*") =>
        {
            true
        }
        _ => children(node).any(acts),
    }
}

impl Lowerer<'_> {
    /// Lowers a declaration or an expression. If it is the outermost, what was missed in it follows.
    pub(super) fn wholly<T>(&mut self, node: Node, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.progress.depth += 1;
        let result = lower(self);
        if self.progress.depth == 1 && !self.file_level {
            self.progress.lowered.sort_unstable();
            let (progress, values) = (take(&mut self.progress), self.values.take());
            self.missed(node, &progress);
            self.values = values;
        } else {
            self.progress.depth -= 1;
        }
        result
    }

    /// Lowers a statement, which may stand in an expression.
    pub(super) fn afresh(&mut self, lower: impl FnOnce(&mut Self)) {
        let around = take(&mut self.progress);
        lower(self);
        self.progress = around;
    }

    /// Lowers something that does not run where it is now looked at.
    pub(super) fn uncounted<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let inside = Progress {
            depth: 1,
            ..Progress::default()
        };
        let around = replace(&mut self.progress, inside);
        let result = lower(self);
        self.progress = around;
        result
    }

    pub(super) fn count_as_lowered(&mut self, node: Node) {
        self.progress
            .lowered
            .push((node.start_byte(), node.end_byte()));
    }

    pub(super) fn count_as_idle(&mut self, node: Node) {
        self.progress.idle.push(node.id());
    }

    /// Lowers all that acts in a node of which nothing has been lowered.
    pub(super) fn all_in(&mut self, node: Node) {
        self.missed(node, &Progress::default());
    }

    fn missed(&mut self, node: Node, progress: &Progress) {
        match node.kind() {
            _ if node.named_child_count() == 0 || progress.idle.contains(&node.id()) => {}
            // The first has been lowered with its expression, and the second is a gap already.
            "compound_statement" | "ERROR" => {}
            kind if is_unevaluated(kind) => {}
            "function_definition" => self.method(node),
            "class_specifier" | "struct_specifier" | "union_specifier" => self.members(node),
            kind if kind.ends_with("_expression") && !progress.has_begun(node) => {
                if acts(node) {
                    self.discard(node);
                }
            }
            _ => children(node).for_each(|child| self.missed(child, progress)),
        }
    }

    fn members(&mut self, class: Node) {
        let members = class
            .child_by_field_name("body")
            .into_iter()
            .flat_map(children);
        let members: Vec<Node> = members.filter(|member| acts(*member)).collect();
        let Some(Type::Record(ty)) = members.first().map(|_| self.type_of(class)) else {
            return;
        };
        let around = self.owner.replace(RecordType::clone(&ty));
        for member in members {
            match member.kind() {
                "field_declaration" => {
                    let this = Vec::from_iter(self.this_parameter());
                    self.nested("<initialiser>".into(), member, this, None, |it| {
                        it.all_in(member)
                    });
                }
                _ => self.all_in(member),
            }
        }
        self.owner = around;
    }

    fn this_parameter(&self) -> Option<Param> {
        Some(Param {
            name: "this".into(),
            ty: self
                .scope
                .complete(&Type::Record(Rc::new(self.owner.clone()?)).pointer()),
            read_only: false,
        })
    }

    /// A function that is defined inside a function or a declaration.
    fn method(&mut self, definition: Node) {
        let declarator = definition.child_by_field_name("declarator");
        let (name, ty) = self.declarator(declarator, Type::Unknown);
        let mut params = Vec::from_iter(self.this_parameter());
        if let Type::Function(signature) = ty {
            params.extend(signature.params.iter().cloned());
        }
        let name = name.map_or("<method>", |name| self.text(name));
        self.nested(name.into(), definition, params, declarator, |it| {
            for part in children(definition) {
                match part.kind() {
                    "compound_statement" | "try_statement" => it.statement(part),
                    _ => it.all_in(part),
                }
            }
        });
    }

    /// The default arguments and the sizes of arrays among a function's parameters.
    pub(super) fn code_of_parameters(&mut self, declarator: Node) {
        if acts(declarator) {
            self.nested("<initialiser>".into(), declarator, Vec::new(), None, |it| {
                it.all_in(declarator)
            });
        }
    }

    /// Makes a function of its own of a node. To that, the variables around it look like globals.
    pub(super) fn nested(
        &mut self,
        name: Name,
        node: Node,
        params: Vec<Param>,
        declarator: Option<Node>,
        lower: impl FnOnce(&mut Lowerer),
    ) {
        let span = self.span(node);
        let words = self.text(node).split_whitespace().chain(["this"]);
        let mut captured = Bindings::default();
        for name in words.flat_map(|word| [word.into(), tag(word)]) {
            let binding = match self.local(&name) {
                Some(Binding::Local(id)) => Binding::Global(
                    format!("{name}@{}", id.0).into(),
                    self.code.use_of(*id, span).ty,
                ),
                Some(other) => other.clone(),
                None => continue,
            };
            captured.insert(name, binding);
        }
        let mut inner = Lowerer::new(self.scope, self.parsed);
        (inner.scopes, inner.owner, inner.turns) = (vec![captured], self.owner.clone(), self.turns);
        let signature = Rc::new(Signature {
            params,
            ..Signature::default()
        });
        inner.enter_function(&signature, declarator, span);
        lower(&mut inner);
        self.turns = inner.turns;
        let function = inner.code.finish(name, signature, span);
        self.code.nested.push(Rc::new(function));
    }
}
