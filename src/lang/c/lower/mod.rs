//! Lowers C and C++ syntax to the IR, resolving names and types on the way.

mod call;
mod declaration;
mod expression;
mod library;
mod missed;
mod operator;
mod record;
mod statement;
mod types;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::parse::{self, Parsed};
use super::scope::{Binding, Bindings, Body, Declared, Layout, Scope, named};
use super::unit::ItemRef;
use crate::ir::{BlockId, Builder, Expr, Function, Name, Param, RecordType, Signature, Span, Type};
use crate::lang::c::token::{NO_RETURN, PACKED};
use crate::lang::c::tree::Node;

/// A node may be lowered more than once, and so exponentially often. This many times on average is the limit.
const TURNS_A_NODE: usize = 16;

/// A lowered function beside its syntax.
pub struct Typed {
    pub function: Rc<Function>,
    pub parsed: Rc<Parsed>,
    /// What each expression and each declared name became, by the id of its node.
    pub values: FxHashMap<usize, Expr>,
}

/// The function that an item defines.
pub fn function(scope: &Scope, item: ItemRef) -> Option<Rc<Function>> {
    Some(typed(scope, item, false)?.function)
}

pub fn typed(scope: &Scope, item: ItemRef, with_values: bool) -> Option<Typed> {
    let parsed = Rc::new(parse::function(item, &scope.unit, &scope.memo.trees)?);
    let root = parsed.tree.root_node();
    let definition = root
        .named_child(0)
        .filter(|node| node.kind() == "function_definition")?;
    let mut lowerer = Lowerer::for_function(scope, &parsed, item, None);
    let signature = Rc::new(lowerer.head(definition, item)?);
    let span = item.span();
    lowerer.values = with_values.then(FxHashMap::default);
    let declarator = definition.child_by_field_name("declarator");
    lowerer.enter_function(&signature, declarator, span);
    lowerer.code_of_parameters(declarator?);
    lowerer.statement(definition.child_by_field_name("body")?);
    // An unbalanced brace ends the function early, or runs it into the next one.
    for rest in children(root).skip(1) {
        lowerer.opaque(rest);
    }
    Some(Typed {
        values: lowerer.values.unwrap_or_default(),
        function: Rc::new(lowerer.code.finish(item.name(), signature, span)),
        parsed,
    })
}

/// What runs of an item that defines no function, as if it were one. `None` if nothing does.
pub fn initialisers(scope: &Scope, item: ItemRef) -> Option<Rc<Function>> {
    let parsed = parse::initialisers(item)?;
    let (root, mut lowerer) = (
        parsed.tree.root_node(),
        Lowerer::for_function(scope, &parsed, item, None),
    );
    match root
        .named_child(0)
        .and_then(|it| it.child_by_field_name("body"))
    {
        Some(body) if item.get().head.is_some() && !root.has_error() => lowerer.statement(body),
        _ if item.get().head.is_some() => drop(lowerer.opaque(root)),
        _ if missed::acts(root) => lowerer.all_in(root),
        _ => return None,
    }
    Some(Rc::new(lowerer.code.finish(
        item.name(),
        Rc::default(),
        item.span(),
    )))
}

pub fn signature(scope: &Scope, item: ItemRef, receiver: Option<&RecordType>) -> Option<Signature> {
    let parsed = item.parsed()?;
    let definition = parsed.tree.root_node().named_child(0)?;
    Lowerer::for_function(scope, &parsed, item, receiver).head(definition, item)
}

/// What an item that is not a function declares.
pub fn declarations(scope: &Scope, item: ItemRef) -> Option<Declared> {
    let parsed = item.parsed()?;
    let mut lowerer = Lowerer::new(scope, &parsed);
    lowerer.file_level = true;
    lowerer.template = item.get().template.clone();
    lowerer.packed = item.outer_tokens().any(|token| token.is(PACKED));
    for node in children(parsed.tree.root_node()) {
        lowerer.declaration(node);
    }
    Some(Declared {
        bindings: lowerer.scopes.swap_remove(0),
        bodies: lowerer.bodies,
    })
}

/// Whether an item that is not a function is a well-formed declaration.
pub fn is_declaration(item: ItemRef) -> bool {
    item.parsed().is_some_and(|parsed| {
        let root = parsed.tree.root_node();
        // `NAME(arguments);` is a macro from an absent header.
        let is_macro = item.tokens()[0].is_shouted() && item.get().body.is_none();
        !root.has_error()
            && (is_macro || children(root).all(|node| !node.kind().ends_with("_statement")))
    })
}

pub fn layout(scope: &Scope, ty: &RecordType, body: &Body) -> Option<Layout> {
    let mut lowerer = Lowerer::new(scope, &body.parsed);
    lowerer.file_level = true;
    lowerer.packed = body.packed;
    lowerer.bind_template(&body.template, &ty.arguments);
    let record = lowerer.record(ty.name.clone(), body.parsed.tree.node(body.node))?;
    Some(Layout {
        record: Rc::new(record),
        members: lowerer.scopes.swap_remove(0),
    })
}

pub fn children<'t>(node: Node<'t>) -> impl Iterator<Item = Node<'t>> {
    node.named_children()
}

pub fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name).collect()
}

/// The `case` labels of a `switch`, as they are met.
#[derive(Default)]
struct Cases {
    ranges: Vec<(Expr, Option<Expr>, BlockId)>,
    default: Option<BlockId>,
}

struct Lowerer<'l> {
    scope: &'l Scope,
    parsed: &'l Rc<Parsed>,
    code: Builder,
    /// Innermost last.
    scopes: Vec<Bindings>,
    /// The class whose members are in scope.
    owner: Option<RecordType>,
    returns: Type,
    /// Declarations bind globals and run no code.
    file_level: bool,
    template: Vec<Name>,
    packed: bool,
    bodies: Vec<(Name, Body)>,
    breaks: Vec<BlockId>,
    continues: Vec<BlockId>,
    switches: Vec<Cases>,
    progress: missed::Progress,
    /// How many more expressions and types may be lowered. The rest are opaque.
    turns: usize,
    /// See [`Typed::values`].
    values: Option<FxHashMap<usize, Expr>>,
}

impl<'l> Lowerer<'l> {
    fn new(scope: &'l Scope, parsed: &'l Rc<Parsed>) -> Self {
        Lowerer {
            scope,
            parsed,
            code: Builder::new(),
            scopes: vec![Bindings::default()],
            owner: None,
            returns: Type::Unknown,
            file_level: false,
            template: Vec::new(),
            packed: false,
            bodies: Vec::new(),
            breaks: Vec::new(),
            continues: Vec::new(),
            switches: Vec::new(),
            progress: missed::Progress::default(),
            turns: TURNS_A_NODE * parsed.tree.root_node().descendant_count(),
            values: None,
        }
    }

    fn for_function(
        scope: &'l Scope,
        parsed: &'l Rc<Parsed>,
        item: ItemRef,
        receiver: Option<&RecordType>,
    ) -> Self {
        let mut lowerer = Lowerer::new(scope, parsed);
        let receiver = receiver.filter(|ty| Some(&ty.name) == item.get().owner.as_ref());
        lowerer.bind_template(
            &item.get().template,
            receiver.map_or(&[], |ty| &ty.arguments),
        );
        lowerer.owner = receiver
            .cloned()
            .or_else(|| item.get().owner.clone().map(named));
        lowerer
    }

    fn bind_template(&mut self, params: &[Name], arguments: &[Type]) {
        for (position, name) in params.iter().enumerate() {
            let argument = arguments.get(position).cloned().unwrap_or_default();
            self.bind(name, types::template_binding(argument));
        }
    }

    fn head(&mut self, definition: Node, item: ItemRef) -> Option<Signature> {
        let base = self.specifier(definition);
        let (_, ty) = self.declarator(definition.child_by_field_name("declarator"), base);
        let Type::Function(signature) = ty else {
            return None;
        };
        let mut signature = Rc::unwrap_or_clone(signature);
        // In an old-style definition, the parameters' types follow the list of their names.
        for declaration in children(definition).filter(|node| node.kind() == "declaration") {
            let base = self.specifier(declaration);
            for declarator in fields(declaration, "declarator") {
                let (name, ty) = self.declarator(Some(declarator), base.clone());
                let name = name.map_or("", |name| self.text(name));
                if let Some(param) = signature.params.iter_mut().find(|param| param.name == name) {
                    param.ty = self.scope.complete(&ty.decayed());
                }
            }
        }
        if let Some(owner) = self.owner.clone().filter(|_| self.scope.is_method(item)) {
            let ty = self.scope.complete(&Type::Record(Rc::new(owner)).pointer());
            let after = &item.tokens()[item.get().head.as_ref()?.params.end..];
            let read_only = after.get(1).is_some_and(|token| token.is("const"));
            signature.params.insert(
                0,
                Param {
                    name: "this".into(),
                    ty,
                    read_only,
                },
            );
        }
        let head = &item.tokens()[..item.get().body.unwrap_or(item.tokens().len())];
        signature.never_returns = head
            .iter()
            .any(|token| token.is(NO_RETURN) || token.is("noreturn"));
        Some(signature)
    }

    /// Makes the first variables the parameters.
    fn enter_function(&mut self, signature: &Signature, declarator: Option<Node>, whole: Span) {
        self.returns = signature.returns.clone();
        let mut names = Vec::new();
        declarator.inspect(|node| self.identifiers(*node, &mut names));
        for param in &signature.params {
            let written = names.iter().find(|node| self.text(**node) == param.name);
            let span = written.map_or(
                Span {
                    end: whole.start + 1,
                    ..whole
                },
                |node| self.span(*node),
            );
            let id = self.code.var(param.name.clone(), param.ty.clone(), span);
            self.bind(&param.name, Binding::Local(id));
        }
    }

    fn text(&self, node: Node) -> &'l str {
        self.parsed.text(node)
    }

    fn span(&self, node: Node) -> Span {
        self.parsed.span(node)
    }

    fn note(&mut self, node: Node, value: &Expr) {
        if let Some(values) = &mut self.values {
            values.insert(node.id(), value.clone());
        }
    }

    fn bind(&mut self, name: &str, binding: Binding) {
        if let Some(innermost) = self.scopes.last_mut() {
            innermost.insert(name.into(), binding);
        }
    }

    fn local(&self, key: &str) -> Option<&Binding> {
        self.scopes.iter().rev().find_map(|scope| scope.get(key))
    }

    /// What a name stands for, fields of `this` aside.
    fn lookup(&self, name: &str) -> Option<Binding> {
        let member = || {
            self.scope
                .layout(self.owner.as_ref()?)?
                .members
                .get(name)
                .cloned()
        };
        self.local(name)
            .cloned()
            .or_else(member)
            .or_else(|| self.scope.binding(name, name))
    }

    fn in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Bindings::default());
        let result = lower(self);
        self.scopes.pop();
        result
    }

    fn identifiers<'t>(&self, node: Node<'t>, found: &mut Vec<Node<'t>>) {
        found.extend((node.kind() == "identifier").then_some(node));
        children(node).for_each(|child| self.identifiers(child, found));
    }

    /// Forgets the values of the local variables that are named within a node.
    fn forget_locals(&mut self, node: Node, span: Span) {
        let mut names = Vec::new();
        self.identifiers(node, &mut names);
        for name in names {
            if let Some(Binding::Local(id)) = self.local(self.text(name)) {
                let place = self.code.use_of(*id, span);
                let value = Expr::unknown(place.ty.clone(), span);
                self.code
                    .push(crate::ir::StmtKind::Assign(place, value), span);
            }
        }
    }

    /// Records code that cannot be lowered. It may do anything to the variables that it names.
    fn opaque(&mut self, node: Node) -> Expr {
        let span = self.span(node);
        self.code.opaque.push(span);
        self.forget_locals(node, span);
        Expr::unknown(Type::Unknown, span)
    }
}
