//! Looks names up in a unit, parsing each declaration when it is first needed.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::items::qualified;
use super::lower;
use super::parse::{Parsed, Trees};
use super::unit::{ItemRef, Unit};
use crate::ir::{IntType, Name, Record, RecordType, Signature, Type, VarId};

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Binding {
    Local(VarId),
    Global(Name, Type),
    Constant(i128, IntType),
    /// A pointer that always points at this string.
    Text(Rc<str>),
    Type(Type),
}

pub type Bindings = FxHashMap<Name, Binding>;

/// The key of a struct, union or enum tag among [`Bindings`].
pub fn tag(name: &str) -> Name {
    smol_str::format_smolstr!("tag {name}")
}

/// Where a record's definition can be read.
#[derive(Clone)]
pub struct Body {
    pub parsed: Rc<Parsed>,
    pub node: usize,
    pub template: Vec<Name>,
    pub packed: bool,
}

#[derive(Default)]
pub struct Declared {
    pub bindings: Bindings,
    pub bodies: Vec<(Name, Body)>,
}

#[derive(Default)]
pub struct Layout {
    pub record: Rc<Record>,
    /// Member types, constants and template arguments.
    pub members: Bindings,
}

/// What has been worked out about a unit. It holds no place in the source, so it serves every
/// candidate that leaves the unit's declarations as they are.
#[derive(Default)]
pub struct Memo {
    /// `None` while an entry is being worked out, which ends cycles.
    declared: RefCell<FxHashMap<u32, Option<Rc<Declared>>>>,
    layouts: RefCell<FxHashMap<Name, Option<Rc<Layout>>>>,
    signatures: RefCell<FxHashMap<(u32, Name), Rc<Signature>>>,
    pub trees: Trees,
    /// Records that no lookup by name finds: anonymous and local ones.
    unnamed: RefCell<FxHashMap<Name, Body>>,
    /// How many expressions and types are being lowered, each for the sake of the one before.
    levels: Cell<usize>,
    /// Some type or constant is unknown because of a limit.
    pub is_past_limits: Cell<bool>,
}

/// One of [`Memo::levels`], until it is dropped.
pub struct Level<'m>(&'m Memo);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.levels.update(|levels| levels - 1);
    }
}

pub struct Scope {
    pub unit: Rc<Unit>,
    pub memo: Rc<Memo>,
    /// Goes into [`crate::ir::Callee::unit`].
    pub id: u32,
}

/// Base classes are followed this far.
const MAX_ANCESTORS: usize = 16;

/// A declaration may need another, and that a third. A single tree is less deep than this.
const MAX_LEVELS: usize = 5_000;
/// Each `typedef` can double the parts of a type. It may have this many.
const MAX_TYPE_PARTS: usize = 2_000;
/// Each base class can double the fields of a record. With those of its bases, it may have this many.
const MAX_FIELDS: usize = 4_000;

impl Scope {
    pub fn may_embed(&self, fields: usize) -> bool {
        self.memo
            .is_past_limits
            .update(|it| it || fields > MAX_FIELDS);
        fields <= MAX_FIELDS
    }

    /// `None` if the chain of declarations is too long.
    pub fn descend(&self) -> Option<Level<'_>> {
        if self.memo.levels.get() >= MAX_LEVELS {
            self.memo.is_past_limits.set(true);
            return None;
        }
        self.memo.levels.update(|levels| levels + 1);
        Some(Level(&self.memo))
    }

    /// The type, unless it is too large to be given a name.
    pub fn bounded(&self, ty: Type) -> Type {
        let mut pending = vec![&ty];
        for _ in 0..MAX_TYPE_PARTS {
            match pending.pop() {
                Some(
                    Type::Pointer(part)
                    | Type::Reference(part)
                    | Type::Array(part, _)
                    | Type::Sequence { element: part, .. },
                ) => pending.push(part),
                Some(Type::Record(record)) => pending.extend(&record.arguments),
                Some(Type::Function(it)) => {
                    pending.extend(it.params.iter().map(|it| &it.ty).chain([&it.returns]))
                }
                Some(_) => {}
                None => return ty,
            }
        }
        self.memo.is_past_limits.set(true);
        Type::Unknown
    }

    fn declared(&self, item: ItemRef) -> Option<Rc<Declared>> {
        if let Some(known) = self.memo.declared.borrow().get(&item.id()) {
            return known.clone();
        }
        self.memo.declared.borrow_mut().insert(item.id(), None);
        let declared = lower::declarations(self, item).map(Rc::new);
        self.memo
            .declared
            .borrow_mut()
            .insert(item.id(), declared.clone());
        declared
    }

    fn declarations<'s>(&'s self, name: &'s str) -> impl Iterator<Item = Rc<Declared>> + 's {
        let items = self
            .unit
            .declaring(name)
            .filter(|item| item.get().head.is_none());
        items.filter_map(|item| self.declared(item))
    }

    /// What `key`, which is `name` or its [`tag`], stands for at file level.
    pub fn binding(&self, name: &str, key: &str) -> Option<Binding> {
        let mut found = None;
        for declared in self.declarations(name) {
            match declared.bindings.get(key) {
                // A later declaration may give the array its length.
                Some(open @ Binding::Global(_, Type::Array(_, None))) => found = Some(open.clone()),
                Some(binding) => return Some(binding.clone()),
                None => {}
            }
        }
        found
    }

    pub fn add_unnamed(&self, name: Name, body: Body) {
        self.memo.unnamed.borrow_mut().insert(name, body);
    }

    /// The definition of a record.
    pub fn body(&self, record: &str) -> Option<Body> {
        let unnamed = self.memo.unnamed.borrow().get(record).cloned();
        unnamed.or_else(|| {
            self.declarations(record).find_map(|declared| {
                let mut bodies = declared.bodies.iter();
                bodies
                    .find(|(name, _)| name == record)
                    .map(|(_, body)| body.clone())
            })
        })
    }

    pub fn layout(&self, ty: &RecordType) -> Option<Rc<Layout>> {
        let key = instance_key(ty);
        if let Some(known) = self.memo.layouts.borrow().get(&key) {
            return known.clone();
        }
        self.memo.layouts.borrow_mut().insert(key.clone(), None);
        let body = self.body(&ty.name);
        // A template that instantiates itself with ever longer arguments ends here.
        let layout = body
            .filter(|_| key.len() < 2000)
            .and_then(|body| lower::layout(self, ty, &body))
            .map(Rc::new);
        self.memo.layouts.borrow_mut().insert(key, layout.clone());
        layout
    }

    /// The type with the sizes of its records filled in, as far as one pointer leads.
    pub fn complete(&self, ty: &Type) -> Type {
        match ty {
            Type::Pointer(to) | Type::Reference(to)
                if matches!(
                    **to,
                    Type::Record(_) | Type::Array(..) | Type::Sequence { .. }
                ) =>
            {
                let to = Rc::new(self.complete(to));
                if matches!(ty, Type::Pointer(_)) {
                    Type::Pointer(to)
                } else {
                    Type::Reference(to)
                }
            }
            Type::Array(element, count) => Type::Array(Rc::new(self.complete(element)), *count),
            Type::Sequence {
                element,
                terminated,
            } => Type::Sequence {
                element: Rc::new(self.complete(element)),
                terminated: *terminated,
            },
            Type::Record(record) if record.size.is_none() => {
                let size = self.layout(record).and_then(|layout| layout.record.size);
                Type::Record(Rc::new(RecordType {
                    size,
                    ..RecordType::clone(record)
                }))
            }
            _ => ty.clone(),
        }
    }

    /// The declarations of a function or `Owner::method` that take `arity` arguments.
    pub fn overloads<'s>(
        &'s self,
        name: &'s str,
        arity: usize,
    ) -> impl Iterator<Item = ItemRef<'s>> {
        self.unit.declaring(name).filter(move |item| {
            item.get()
                .head
                .as_ref()
                .is_some_and(|head| !self.unit.cpp || head.arity.contains(&arity))
        })
    }

    /// Tells overloads apart. It is the same for a declaration and its definition, in any unit.
    pub fn overload_key(&self, item: ItemRef) -> u64 {
        let signature = self.signature(item, None);
        let params = signature.params.iter().filter(|it| it.name != "this");
        let outline = |ty: &Type| match ty {
            Type::Record(record) => FxBuildHasher.hash_one(&record.name),
            _ => FxBuildHasher.hash_one((std::mem::discriminant(ty), ty.int())),
        };
        let layers = params.flat_map(|it| std::iter::successors(Some(&it.ty), |ty| ty.target()));
        FxBuildHasher.hash_one(Vec::from_iter(layers.map(outline))) | 1
    }

    /// The class that gives `ty` this method: itself or an ancestor.
    pub fn method_owner(&self, ty: &RecordType, method: &str) -> Option<Name> {
        let mut classes = vec![ty.name.clone()];
        for next in 0..MAX_ANCESTORS {
            let class = classes.get(next)?.clone();
            if self
                .unit
                .declaring(&qualified(&class, method))
                .next()
                .is_some()
            {
                return Some(class);
            }
            let layout = self.layout(&named(class));
            classes.extend(
                layout
                    .iter()
                    .flat_map(|layout| layout.record.bases.iter().cloned()),
            );
        }
        None
    }

    /// Whether a function takes a receiver.
    pub fn is_method(&self, item: ItemRef) -> bool {
        let (Some(owner), Some(head)) = (&item.get().owner, &item.get().head) else {
            return false;
        };
        let key = qualified(owner, &head.name);
        let is_static = self
            .unit
            .declaring(&key)
            .any(|other| other.is_marked("static"));
        // An unknown qualifier is taken for a class whose header is absent, unless the function
        // is also declared without it, as one in a namespace is.
        let in_namespace = !self.unit.is_type(owner)
            && self
                .unit
                .declaring(&head.name)
                .any(|other| other.get().owner.is_none());
        !is_static && !in_namespace
    }

    /// A function's signature, for a method with the template arguments of `receiver`.
    pub fn signature(&self, item: ItemRef, receiver: Option<&RecordType>) -> Rc<Signature> {
        let key = (item.id(), receiver.map(instance_key).unwrap_or_default());
        if let Some(known) = self.memo.signatures.borrow().get(&key) {
            return known.clone();
        }
        let signature = Rc::new(lower::signature(self, item, receiver).unwrap_or_default());
        self.memo
            .signatures
            .borrow_mut()
            .insert(key, signature.clone());
        signature
    }
}

pub fn named(name: Name) -> RecordType {
    RecordType {
        name,
        arguments: Vec::new(),
        size: None,
    }
}

fn instance_key(ty: &RecordType) -> Name {
    if ty.arguments.is_empty() {
        return ty.name.clone();
    }
    smol_str::format_smolstr!("{}{:?}", ty.name, ty.arguments)
}
