//! What a name means where it stands. Lowering opens the scopes and declares in them, and so finds
//! the variables. What a compiler would refuse is noted on the way, for the validity gate.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

use super::{Context, global};
use crate::ir::{Expr, ExprKind, Name, Param, Span, Type, VarId};
use crate::lang::defect::Flaw;

/// What a declaration allows beside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// Any other.
    Loose,
    /// Others of this kind.
    Hoisted,
    /// No other in its scope.
    Unique,
    /// The same, and it has to be used.
    Needed,
    /// No other in any scope around it, up to its class.
    Exclusive,
}

/// Lowering makes variables that the code does not declare, and none for such things as types.
#[derive(Default)]
struct Meaning {
    variable: Option<VarId>,
    /// Where the name stands in its declaration.
    declared: Option<usize>,
}

#[derive(Default)]
pub(super) struct Scope {
    names: FxHashMap<Name, Meaning>,
    is_class: bool,
}

/// A function's labels by where they stand. One without a binding is a use.
pub(super) type Labels = BTreeMap<usize, (Name, Option<Binding>)>;

struct Declaration {
    name: Name,
    binding: Binding,
    is_used: bool,
    is_local: bool,
}

/// What lowering has found out about the names of a file. Offsets are those of its tree.
#[derive(Default)]
pub(super) struct Bindings {
    declarations: BTreeMap<usize, Declaration>,
    /// The names that have been met, each with whether nothing in the file declares it.
    met: FxHashMap<usize, bool>,
    defects: Vec<(Flaw, Range<usize>, String)>,
    /// Code that was not lowered, and may declare names.
    pub unread: FxHashSet<Range<usize>>,
}

pub(super) fn redeclaration(name: &str) -> String {
    format!("`{name}` is declared twice in one scope")
}

pub(super) fn is_name(node: Node) -> bool {
    matches!(
        node.kind(),
        "identifier" | "type_identifier" | "package_identifier"
    )
}

/// Whether a name in this field of its parent is looked up in the scopes.
pub(super) fn is_use(field: Option<&str>) -> bool {
    !matches!(field, Some("name" | "field" | "attribute"))
}

impl Bindings {
    pub fn is_free(&self, name: Node) -> bool {
        is_name(name) && self.met.get(&name.start_byte()) == Some(&true)
    }

    /// The names that are declared inside any function.
    pub fn locals(&self) -> FxHashSet<&str> {
        let locals = self.declarations.values().filter(|it| it.is_local);
        locals.map(|it| it.name.as_str()).collect()
    }

    /// A fragment may lack the code that uses a variable.
    pub fn defects(&self, is_fragment: bool) -> Vec<(Flaw, Range<usize>, String)> {
        let unused = (self.declarations.iter())
            .filter(|(_, it)| it.binding == Binding::Needed && !it.is_used && !is_fragment)
            .map(|(&at, Declaration { name, .. })| {
                let message = format!("`{name}` is declared and not used");
                (Flaw::Unused, at..at + name.len(), message)
            });
        self.defects.iter().cloned().chain(unused).collect()
    }
}

impl Context<'_> {
    /// The innermost first.
    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        let frames = self.frames.iter().rev();
        frames.flat_map(|frame| frame.scopes.iter().rev())
    }

    fn innermost(&mut self) -> &mut Scope {
        (self.frame().scopes.last_mut()).expect("a function has a scope")
    }

    /// Takes the innermost scope for the body of a class.
    pub fn enter_class(&mut self) {
        self.innermost().is_class = true;
    }

    /// A new variable in the innermost scope.
    pub fn declare(&mut self, name: &str, ty: Type, span: Span) -> Expr {
        let id = self.code().var(name.into(), ty, span);
        self.innermost()
            .names
            .entry(name.into())
            .or_default()
            .variable = Some(id);
        self.code().use_of(id, span)
    }

    /// Whether the innermost scope has a variable of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.scopes()
            .next()
            .is_some_and(|it| it.variable(name).is_some())
    }

    /// The function's own variable of this name. It is made, for the whole function, if there is none.
    pub fn local(&mut self, name: &str, span: Span) -> Expr {
        let frame = self.frame();
        let known = frame.scopes.iter().rev().find_map(|it| it.variable(name));
        let id = known.unwrap_or_else(|| frame.code.var(name.into(), Type::Unknown, span));
        let meaning = frame.scopes[0].names.entry(name.into()).or_default();
        meaning.variable.get_or_insert(id);
        frame.code.use_of(id, span)
    }

    /// Declares the next parameter. All come before any other variable or temporary.
    pub fn parameter(&mut self, name: &str, ty: Type, span: Span) -> Expr {
        self.frame().params.push(Param {
            name: name.into(),
            ty: ty.clone(),
            read_only: false,
        });
        self.declare(name, ty, span)
    }

    /// A variable of this function, or of one around a closure.
    pub fn variable(&self, name: &str, span: Span) -> Option<Expr> {
        for (levels, frame) in self.frames.iter().rev().enumerate() {
            if let Some(id) = frame.scopes.iter().rev().find_map(|it| it.variable(name)) {
                let own = frame.code.use_of(id, span);
                let inner = self.frames.iter().rev().take(levels);
                inner.for_each(|inner| inner.captures.set(true));
                return Some(if levels == 0 {
                    own
                } else {
                    Expr {
                        kind: ExprKind::Outer(levels as u32, id),
                        ..own
                    }
                });
            }
            if !frame.is_closure {
                break;
            }
        }
        None
    }

    /// A variable, or else what an import stands for, or else the global of this name.
    pub fn name(&self, name: &str, span: Span) -> Expr {
        self.variable(name, span)
            .unwrap_or_else(|| global(self.imports.get(name).map_or(name, |label| label), span))
    }

    /// Notes that the code declares a name in the innermost scope. Code may be lowered twice.
    pub fn bind(&mut self, node: Node, binding: Binding) {
        use Binding::{Exclusive, Hoisted, Loose};
        let (name, at) = (self.text(node), node.start_byte());
        let reach = self
            .scopes()
            .enumerate()
            .take_while(|(depth, scope)| match binding {
                Exclusive => !scope.is_class,
                _ => *depth == 0,
            });
        let is_rival = |other: &usize| {
            let pair = (binding, self.bindings.declarations[other].binding);
            *other != at && !matches!(pair, (Loose, _) | (_, Loose) | (Hoisted, Hoisted))
        };
        let rival = reach.filter_map(|(_, it)| it.declared(name)).find(is_rival);
        let declaration = Declaration {
            name: name.into(),
            binding,
            is_used: false,
            is_local: !self.is_top(),
        };
        self.bindings.declarations.entry(at).or_insert(declaration);
        self.bindings.met.insert(at, false);
        if let Some(rival) = rival {
            let later = at.max(rival);
            self.refuse(
                Flaw::Redeclared,
                later..later + name.len(),
                redeclaration(name),
            );
            [at, rival].into_iter().for_each(|it| self.note_use(it));
        }
        let declared = &mut self
            .innermost()
            .names
            .entry(name.into())
            .or_default()
            .declared;
        if declared.is_none() || binding != Loose {
            *declared = Some(at);
        }
    }

    fn note_use(&mut self, declared: usize) {
        (self.bindings.declarations.entry(declared)).and_modify(|it| it.is_used = true);
    }

    /// Looks a name up, unless it has been met. Lowering does so for every name that it reads or
    /// passes over.
    pub fn resolve(&mut self, node: Node, is_read: bool) {
        let (name, at) = (self.text(node), node.start_byte());
        if is_name(node) && !self.bindings.met.contains_key(&at) {
            let declared = self.scopes().find_map(|it| it.declared(name));
            self.bindings.met.insert(at, declared.is_none());
            declared
                .filter(|_| is_read)
                .inspect(|it| self.note_use(*it));
        }
    }

    /// Looks up the names in something that is not lowered, such as a type, before they are hidden.
    pub fn resolve_all(&mut self, node: Node) {
        let mut names = vec![node];
        self.passed_over(node, &[], &mut names);
        names.into_iter().for_each(|it| self.resolve(it, true));
    }

    /// Notes what is certain to stop the code from building.
    pub fn refuse(&mut self, flaw: Flaw, bytes: Range<usize>, message: String) {
        self.bindings.defects.push((flaw, bytes, message));
    }

    /// Notes a statement that lacks what must be around it. A fragment may have been cut out of that.
    pub fn misplace(&mut self, statement: Node, message: &str) {
        if !self.syntax.is_fragment {
            self.refuse(Flaw::Misplaced, statement.byte_range(), message.to_owned());
        }
    }

    /// Notes the definition of a label, or without a binding its use.
    pub fn note_label(&mut self, node: Node, binding: Option<Binding>) {
        let name = self.text(node).into();
        self.frame()
            .labels
            .insert(node.start_byte(), (name, binding));
    }

    /// Once all of a function has been lowered.
    pub(super) fn check_labels(&mut self, labels: &Labels) {
        let met = FxHashSet::from_iter(labels.values().map(|(name, it)| (name, it.is_some())));
        let mut defined = FxHashSet::default();
        for (&at, (name, binding)) in labels {
            let is_alone = !met.contains(&(name, binding.is_none()));
            let (flaw, fault) = match binding {
                Some(_) if !defined.insert(name) => (Flaw::Label, "is defined twice"),
                Some(Binding::Needed) if is_alone => (Flaw::Unused, "is not used"),
                None if is_alone && !self.syntax.is_fragment => (Flaw::Label, "is not defined"),
                _ => continue,
            };
            self.refuse(
                flaw,
                at..at + name.len(),
                format!("the label `{name}` {fault}"),
            );
        }
    }
}

impl Scope {
    fn variable(&self, name: &str) -> Option<VarId> {
        self.names.get(name)?.variable
    }

    fn declared(&self, name: &str) -> Option<usize> {
        self.names.get(name)?.declared
    }
}
