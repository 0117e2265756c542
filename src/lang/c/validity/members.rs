//! Members after `.`, `->` and `::`.

use super::bytes;
use super::walk::Walk;
use crate::ir::{Name, RecordType, Type};
use crate::lang::c::token::Scanner;
use crate::lang::c::tree::Node;
use crate::lang::defect::{Certainty, Flaw};

/// The innermost name of `a::template b<c>`.
fn plain_name(mut node: Node) -> Node {
    while let Some(inner) = node.child_by_field_name("name").or(node
        .named_child(0)
        .filter(|_| node.kind() == "dependent_name"))
    {
        node = inner;
    }
    node
}

impl<'w> Walk<'w> {
    /// `args` are given if the member is called.
    pub(super) fn member(&mut self, node: Node<'w>, args: Option<&[Node<'w>]>) {
        let part = |name| node.child_by_field_name(name);
        let (Some(object), Some(operator), Some(field)) =
            (part("argument"), part("operator"), part("field"))
        else {
            return;
        };
        self.visit(object);
        let (name, operator) = (plain_name(field), self.text(operator));
        if self.typed.is_none()
            || node.has_error()
            || name.kind() != "field_identifier"
            || operator.ends_with('*')
        {
            return;
        }
        let (ty, is_arrow) = (self.type_of(object), operator == "->");
        let owner = if is_arrow {
            ty.target().unwrap_or(ty)
        } else {
            ty
        };
        // A smart pointer or an iterator has the type of a pointer here.
        let is_plain = !self.file.cpp
            || self.text(object) == "this"
            || self
                .local(self.text(object))
                .is_some_and(|it| it.levels > 0);
        let fault = match owner {
            Type::Pointer(_) | Type::Array(..) if is_plain && !is_arrow => {
                "is a pointer, so it needs `->`"
            }
            Type::Pointer(_) if is_plain => "points at a pointer, which has no members",
            Type::Int(_) | Type::Float { .. } | Type::Void if is_plain || !is_arrow => {
                "is not a struct, so it has no members"
            }
            Type::Record(record) if is_arrow && !ty.is_pointer() => {
                match self.lacks_arrow(record) {
                    true => "is not a pointer, so it needs `.`",
                    false => return self.member_of_unknown(name),
                }
            }
            Type::Record(record) if self.file.cpp => {
                return self.class_member(&record.name, name, args);
            }
            Type::Record(record) => return self.struct_member(record, name, args),
            _ => return self.member_of_unknown(name),
        };
        let object = self.quote(object);
        self.report(Flaw::Type, &object, node, format!("`{object}` {fault}"));
    }

    fn lacks_arrow(&self, record: &RecordType) -> bool {
        let class = self.file.class(&record.name);
        self.file.project.main.layout(record).is_some()
            && (!self.file.cpp || !class.has("operator") && !class.is_open && !class.is_generic)
    }

    fn struct_member(&mut self, record: &RecordType, name: Node<'w>, args: Option<&[Node<'w>]>) {
        let (project, text) = (self.file.project, self.text(name));
        let Some(layout) = project.main.layout(record) else {
            return self.needs_body(&record.name, name);
        };
        if let Some(field) = layout.record.fields.iter().find(|field| field.name == text) {
            return args
                .into_iter()
                .for_each(|args| self.pointer_call(&field.ty, name, args));
        }
        let Some(body) = project.main.body(&record.name) else {
            return;
        };
        let definition = body.parsed.tree.node(body.node);
        // The text has the arms of `#if` too. A definition of the main file is remembered from
        // another version, so its place is looked up anew.
        let mut places: Vec<_> = project
            .main
            .unit
            .declaring(&record.name)
            .map(|it| it.span())
            .collect();
        places.extend(
            Some(body.parsed.span(definition)).filter(|it| it.file != crate::ir::FileId::MAIN),
        );
        let is_skipped = || {
            let arms = project.preprocessed.skipped.iter();
            arms.flat_map(|arm| self.file.written_in(*arm).windows(2))
                .any(|it| it[1].is(text) && !it[0].is("->") && !it[0].is("."))
        };
        let is_conditional = record.name.starts_with('<') && is_skipped()
            || places.into_iter().any(|place| {
                let source = project.files.source(place.file);
                let written = source.text.get(bytes(place)).unwrap_or_default();
                let has = |word: &str| Scanner::new(written).any(|it| written[it.bytes] == *word);
                has("#") && (has(text) || has("include"))
            });
        let is_nested = body
            .parsed
            .text(definition)
            .split([' ', '\n'])
            .any(|word| word == text);
        let may_exist = if is_nested {
            definition.has_error()
        } else {
            is_conditional
        };
        if !may_exist {
            self.no_member(&record.name, name);
        }
    }

    /// Reports a struct that is used as if its members were known.
    pub(super) fn needs_body(&mut self, tag: &str, at: Node) {
        let is_tag = self
            .item
            .tokens()
            .windows(2)
            .any(|it| it[0].is("struct") && it[1].is(tag));
        if self.typed.is_some()
            && is_tag
            && self.local(tag).is_none()
            && self.file.is_never_defined(tag, self.item)
        {
            self.report(
                Flaw::Undeclared,
                tag,
                at,
                format!("`struct {tag}` is not defined"),
            );
        }
    }

    fn no_member(&mut self, owner: &str, name: Node) {
        let text = self.text(name);
        let message = match owner.starts_with('<') {
            true => format!("the struct has no member `{text}`"),
            false => format!("`{owner}` has no member `{text}`"),
        };
        self.report(Flaw::Member, text, name, message);
    }

    fn class_member(&mut self, owner: &Name, name: Node<'w>, args: Option<&[Node<'w>]>) {
        let class = self.file.class(owner);
        if class.has(self.text(name)) {
            args.inspect(|args| self.method_call(owner, name, args.len()));
        } else if class.is_open || class.is_generic || args.is_some() && self.lacks_methods(owner) {
            self.member_of_unknown(name);
        } else {
            self.no_member(owner, name);
        }
    }

    /// Whether a record is a struct of C. Types are resolved without namespaces, so if a method
    /// of one is called, a class that wraps it under the same name may be meant.
    fn lacks_methods(&self, record: &str) -> bool {
        let mut items = self.file.project.main.unit.declaring(record);
        items.all(|item| item.get().holes.is_empty())
    }

    /// A member of a type that is not known must at least be named somewhere.
    fn member_of_unknown(&mut self, name: Node) {
        let (file, text) = (self.file, self.text(name));
        let is_unheard_of = file.cpp
            && !file.system.members.has(text)
            && !file.is_mentioned(text, self.item)
            && file.surroundings().missed == 0
            && !file.lacks_headers()
            && !file.is_fragment();
        if is_unheard_of {
            let certainty = if file.may_come_from_includer(text) {
                Certainty::Doubtful
            } else {
                Certainty::Likely
            };
            self.report_as(
                certainty,
                Flaw::Member,
                text,
                name,
                format!("no type has a member `{text}`"),
            );
        }
    }

    /// `scope::name`.
    pub(super) fn qualified(&mut self, node: Node<'w>) {
        let name = plain_name(node);
        let is_standard = self
            .text(node)
            .trim_start_matches([':', ' '])
            .starts_with("std ");
        if self.typed.is_none() || is_standard || !name.kind().ends_with("identifier") {
            return;
        }
        let (file, text) = (self.file, self.text(name));
        let mut last = node;
        while let Some(inner) = last
            .child_by_field_name("name")
            .filter(|it| it.kind() == node.kind())
        {
            last = inner;
        }
        if let Some(scope) = last.child_by_field_name("scope") {
            let owner = Name::from(self.text(plain_name(scope)));
            let is_hidden =
                self.local(&owner).is_some() || self.item.get().template.contains(&owner);
            let class = file.class(&owner);
            if is_hidden {
                return;
            }
            if !class.is_open && !class.is_generic && !class.has(text) {
                return self.no_member(&owner, name);
            }
        }
        if !file.system.declared.has(text)
            && file.project.main.unit.declaring(text).next().is_none()
        {
            self.member_of_unknown(name);
        }
    }
}
