//! Lays out structs, unions and classes.

use std::rc::Rc;

use super::{Lowerer, children, fields};
use crate::ir::{Field, Name, Record, Type};
use crate::lang::c::scope::Layout;
use crate::lang::c::tree::Node;

/// Places members one after the other, or all at 0 in a union.
struct Placer {
    is_union: bool,
    packed: bool,
    /// In bits. `None` once a member's size is unknown.
    end: Option<u64>,
    align: u64,
}

impl Placer {
    /// The offset in bytes of the next member.
    fn place(&mut self, size: Option<u64>, align: u64, bits: Option<u64>) -> Option<u64> {
        let align = if self.packed { 1 } else { align.max(1) };
        self.align = self.align.max(align);
        let width = bits.or(size.and_then(|size| size.checked_mul(8)));
        let start = if self.is_union { Some(0) } else { self.end }.and_then(|free| match bits {
            Some(bits) if self.packed || free % (8 * align) + bits <= 8 * align => Some(free),
            _ => free.checked_next_multiple_of(8 * align),
        });
        let end = start
            .zip(width)
            .and_then(|(start, width)| start.checked_add(width));
        self.end = self.end.zip(end).map(|(before, end)| before.max(end));
        start.map(|start| start / 8)
    }
}

impl Lowerer<'_> {
    pub(super) fn record(&mut self, name: Name, node: Node) -> Option<Record> {
        let members = node.child_by_field_name("body")?;
        let is_union = node.kind() == "union_specifier";
        let mut placer = Placer {
            is_union,
            packed: self.packed,
            end: Some(0),
            align: 1,
        };
        let mut record = Record {
            name,
            ..Record::default()
        };
        let clauses = children(node).filter(|child| child.kind() == "base_class_clause");
        for base in clauses
            .flat_map(children)
            .filter(|base| base.kind() != "access_specifier")
        {
            let ty = self.type_of(base);
            if let Type::Record(base) = &ty {
                record.bases.push(base.name.clone());
            }
            self.embed(&ty, &mut placer, &mut record);
        }
        for member in children(members) {
            if member.has_error() {
                placer.end = None;
            }
            if member.kind() != "field_declaration" || self.has_word(member, "static") {
                self.declaration(member);
                continue;
            }
            let base = self.specifier(member);
            let declarators = fields(member, "declarator");
            let is_anonymous = matches!(&base, Type::Record(inner) if inner.name.starts_with('<'));
            if declarators.is_empty() && is_anonymous {
                self.embed(&base, &mut placer, &mut record);
            }
            for declarator in declarators {
                let (name, ty) = self.declarator(Some(declarator), base.clone());
                let clause = declarator
                    .next_named_sibling()
                    .filter(|it| it.kind() == "bitfield_clause");
                let bits = clause.and_then(|clause| self.constant(clause.named_child(0)?));
                let bits = bits
                    .and_then(|bits| u8::try_from(bits).ok())
                    .filter(|bits| (1..=64).contains(bits));
                let ty = self.held_by_value(ty);
                let size = if matches!(ty, Type::Array(_, None))
                    && self.text(declarator).contains("[ ]")
                {
                    Some(0)
                } else {
                    ty.size()
                };
                let offset = placer.place(size, self.alignment(&ty), bits.map(u64::from));
                let name = name.map_or("", |name| self.text(name)).into();
                record.fields.push(Field {
                    name,
                    ty,
                    offset,
                    bits,
                });
            }
        }
        record.size = placer
            .end
            .and_then(|bits| bits.div_ceil(8).checked_next_multiple_of(placer.align));
        record.align = placer.align;
        Some(record)
    }

    /// Completes a member's type without following pointers, which may lead back to its record.
    fn held_by_value(&self, ty: Type) -> Type {
        match &ty {
            Type::Array(element, count) => {
                Type::Array(self.held_by_value(Type::clone(element)).into(), *count)
            }
            Type::Record(_) => self.scope.complete(&ty),
            _ => ty,
        }
    }

    /// Adds the fields and members of a base class or an anonymous member.
    fn embed(&mut self, ty: &Type, placer: &mut Placer, record: &mut Record) {
        let layout = match ty {
            Type::Record(inner) => self.scope.layout(inner),
            _ => None,
        };
        let fits = |it: &Rc<Layout>| {
            self.scope
                .may_embed(record.fields.len() + it.record.fields.len())
        };
        let Some(layout) = layout.filter(fits) else {
            placer.end = None;
            return;
        };
        let start = placer.place(layout.record.size, layout.record.align, None);
        record
            .fields
            .extend(layout.record.fields.iter().map(|field| {
                Field {
                    offset: start
                        .zip(field.offset)
                        .and_then(|(start, offset)| start.checked_add(offset)),
                    ..field.clone()
                }
            }));
        for (name, binding) in &layout.members {
            self.scopes[0]
                .entry(name.clone())
                .or_insert_with(|| binding.clone());
        }
    }

    pub(super) fn alignment(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(element, _) => self.alignment(element),
            Type::Record(record) => self.scope.layout(record).map_or(8, |it| it.record.align),
            Type::Sequence { .. } => 8,
            scalar => scalar.size().unwrap_or(8),
        }
    }
}
