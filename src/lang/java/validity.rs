//! What Java's compiler refuses: variables that are undeclared or declared twice, and classes of
//! the JDK that are not imported.

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

use super::child;
use crate::lang::script::validity::{Checks, Review};
use crate::lang::script::{Syntax, children, fields};
use crate::lang::syntax::descendants;

pub const CHECKS: Checks = Checks {
    text: |_| (),
    scopes,
    functions: &[
        "method_declaration",
        "constructor_declaration",
        "lambda_expression",
    ],
    loops: &[
        "for_statement",
        "enhanced_for_statement",
        "while_statement",
        "do_statement",
    ],
    switches: &["switch_expression"],
};

/// The variables of a block or the fields of a class, each with whether it may be declared again.
#[derive(Default)]
struct Scope<'r> {
    names: FxHashMap<&'r str, bool>,
    is_class: bool,
    /// A class that may inherit fields.
    inherits: bool,
}

struct Walk<'w, 'r> {
    review: &'w mut Review<'r>,
    scopes: Vec<Scope<'r>>,
    /// The names that no scope declares, each with whether it may be inherited.
    outside: Vec<(Node<'r>, bool)>,
}

fn scopes(review: &mut Review) {
    let root = review.root;
    let (scopes, outside) = Default::default();
    let mut walk = Walk {
        review,
        scopes,
        outside,
    };
    walk.in_scope(Scope::default(), |it| it.all(root));
    let Walk { outside, .. } = walk;
    if !review.checks_names() {
        return;
    }
    let imports = children(root)
        .into_iter()
        .filter(|it| it.kind() == "import_declaration");
    let imports: Vec<String> = imports
        .map(|it| {
            review
                .text(it)
                .trim_end_matches(';')
                .split_whitespace()
                .skip(1)
                .collect()
        })
        .collect();
    let imported = FxHashSet::from_iter(imports.iter().filter_map(|it| it.rsplit('.').next()));
    let has_statics = imports
        .iter()
        .any(|it| it.starts_with("static") && it.ends_with('*'));
    let declarations = descendants(root)
        .filter(|it| it.kind().ends_with("_declaration") || it.kind() == "enum_constant");
    let types: FxHashSet<&str> = declarations
        .filter_map(|it| Some(review.text(it.child_by_field_name("name")?)))
        .collect();
    let (mut undeclared, mut inheritance) = (Vec::new(), None);
    for (node, may_be_inherited) in outside {
        let name = review.text(node);
        let is_variable = name.starts_with(char::is_lowercase) && node.kind() == "identifier";
        let is_missing = match review
            .system
            .on_request
            .iter()
            .find(|(names, _)| names.has(name))
        {
            _ if imported.contains(name) => false,
            // Another library's `*` may bring a class of the same name.
            Some((_, packages)) if !types.contains(name) => {
                let may_bring = |it: &String| {
                    it.strip_suffix(".*").is_some_and(|it| {
                        !it.starts_with("java.") || packages.iter().any(|own| own == it)
                    })
                };
                let file = format!("{name}.java");
                !imports.iter().any(may_bring)
                    && !review
                        .paths()
                        .iter()
                        .any(|it| it.rsplit('/').next() == Some(&file))
            }
            _ if !is_variable || has_statics => false,
            _ if may_be_inherited => {
                if inheritance.is_none() {
                    inheritance = Some(inherited_words(review));
                }
                let mut words = inheritance.iter().flatten();
                words.any(|words| !words.contains(name))
            }
            _ => true,
        };
        undeclared.extend(is_missing.then_some(node));
    }
    review.undeclared(&undeclared);
}

/// The simple names of the types that the classes of a file extend or implement.
fn parents(syntax: &Syntax) -> Vec<String> {
    let (root, text) = (syntax.tree.root_node(), &syntax.text);
    let is_anonymous =
        |it: &Node| it.kind() == "object_creation_expression" && child(*it, "class_body").is_some();
    let mut names = Vec::new();
    for node in descendants(root) {
        let types = match node.kind() {
            "superclass" => children(node),
            "super_interfaces" | "extends_interfaces" => {
                children(node).into_iter().flat_map(children).collect()
            }
            _ if is_anonymous(&node) => fields(node, "type"),
            _ => continue,
        };
        let plain = types
            .into_iter()
            .filter_map(|it| text[it.byte_range()].split('<').next()?.rsplit('.').next());
        names.extend(plain.map(|it| it.trim().to_owned()));
    }
    names
}

/// The words in the ancestors of the file's classes. `None` if one is not in the project.
fn inherited_words(review: &Review) -> Option<FxHashSet<String>> {
    let mut words = FxHashSet::default();
    let paths = review.paths();
    let (mut pending, mut seen) = (parents(review.syntax), FxHashSet::default());
    while let Some(class) = pending.pop() {
        if review.system.fieldless.has(&class) || !seen.insert(class.clone()) {
            continue;
        }
        let file = format!("{class}.java");
        let homes: Vec<_> = paths
            .iter()
            .filter(|it| it.rsplit('/').next() == Some(&file))
            .collect();
        if homes.is_empty() {
            return None;
        }
        for path in homes {
            let home = review.file(path)?;
            let is_other = |it: char| !it.is_alphanumeric() && it != '_';
            words.extend(home.source.text.split(is_other).map(str::to_owned));
            pending.extend(home.syntax().iter().flat_map(|it| parents(it)));
        }
    }
    Some(words)
}

impl<'r> Walk<'_, 'r> {
    fn in_scope(&mut self, scope: Scope<'r>, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(scope);
        walk(self);
        self.scopes.pop();
    }

    fn all(&mut self, node: Node<'r>) {
        children(node)
            .into_iter()
            .for_each(|child| self.visit(child));
    }

    /// A local may hide a field, but no other local.
    fn declare(&mut self, name: Node<'r>) {
        let text = self.review.text(name);
        let mut blocks = self.scopes.iter().rev().take_while(|scope| !scope.is_class);
        if text != "_" && blocks.any(|scope| scope.names.get(text) == Some(&false)) {
            self.review.redeclared(name);
        }
        if let Some(scope) = self.scopes.last_mut().filter(|scope| !scope.is_class) {
            scope.names.insert(text, false);
        }
    }

    /// How far a pattern's variable reaches depends on the flow, so it gets its whole method.
    fn declare_pattern(&mut self, name: Node<'r>) {
        let blocks = self
            .scopes
            .iter_mut()
            .rev()
            .take_while(|scope| !scope.is_class);
        if let Some(scope) = blocks.last() {
            scope.names.entry(self.review.text(name)).or_insert(true);
        }
    }

    fn refer(&mut self, name: Node<'r>) {
        let text = self.review.text(name);
        if !self
            .scopes
            .iter()
            .any(|scope| scope.names.contains_key(text))
        {
            self.outside
                .push((name, self.scopes.iter().any(|scope| scope.inherits)));
        }
    }

    fn visit(&mut self, node: Node<'r>) {
        let part = |name| node.child_by_field_name(name);
        let name = part("name");
        let others = || children(node).into_iter().filter(|it| Some(*it) != name);
        match node.kind() {
            "identifier" | "type_identifier" => self.refer(node),
            "package_declaration"
            | "import_declaration"
            | "module_declaration"
            | "modifiers"
            | "annotation"
            | "marker_annotation"
            | "break_statement"
            | "continue_statement"
            | "scoped_identifier"
            | "scoped_type_identifier"
            | "method_reference" => {}
            "labeled_statement" => children(node)
                .into_iter()
                .skip(1)
                .for_each(|it| self.visit(it)),
            "switch_label" => children(node)
                .into_iter()
                .filter(|it| it.kind() != "identifier")
                .for_each(|it| self.visit(it)),
            "field_access" => self.field_access(node),
            "variable_declarator" | "formal_parameter" | "catch_formal_parameter" | "resource" => {
                name.inspect(|it| self.declare(*it));
                others().for_each(|it| self.visit(it));
            }
            "enhanced_for_statement" => self.in_scope(Scope::default(), |it| {
                [part("type"), part("value")]
                    .into_iter()
                    .flatten()
                    .for_each(|part| it.visit(part));
                name.inspect(|name| it.declare(*name));
                part("body").inspect(|body| it.visit(*body));
            }),
            "instanceof_expression" => {
                name.inspect(|it| self.declare_pattern(*it));
                others().for_each(|it| self.visit(it));
            }
            "type_pattern" | "record_pattern_component" => child(node, "identifier")
                .into_iter()
                .for_each(|it| self.declare_pattern(it)),
            "lambda_expression" => self.in_scope(Scope::default(), |it| {
                match part("parameters") {
                    Some(list) if list.kind() == "formal_parameters" => it.visit(list),
                    list => list
                        .into_iter()
                        .flat_map(descendants)
                        .filter(|it| it.kind() == "identifier")
                        .for_each(|name| it.declare(name)),
                }
                part("body").inspect(|body| it.visit(*body));
            }),
            "try_with_resources_statement" => {
                let (own, handlers): (Vec<_>, Vec<_>) =
                    others().partition(|it| !it.kind().ends_with("_clause"));
                self.in_scope(Scope::default(), |it| {
                    own.into_iter().for_each(|part| it.visit(part))
                });
                handlers.into_iter().for_each(|it| self.visit(it));
            }
            "class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration"
            | "annotation_type_declaration" => self.class(node, part("body")),
            "class_body" => self.class(node, Some(node)),
            "block"
            | "constructor_body"
            | "for_statement"
            | "catch_clause"
            | "switch_block"
            | "method_declaration"
            | "constructor_declaration" => {
                self.in_scope(Scope::default(), |it| {
                    others().for_each(|part| it.visit(part))
                });
            }
            _ => others().for_each(|it| self.visit(it)),
        }
    }

    /// In `a.b.C`, `a` is a package.
    fn field_access(&mut self, mut node: Node<'r>) {
        let mut names_class = false;
        while let Some(object) = node
            .child_by_field_name("object")
            .filter(|_| node.kind() == "field_access")
        {
            names_class |= fields(node, "field")
                .iter()
                .any(|it| self.review.text(*it).starts_with(char::is_uppercase));
            node = object;
        }
        if !(names_class
            && node.kind() == "identifier"
            && self.review.text(node).starts_with(char::is_lowercase))
        {
            self.visit(node);
        }
    }

    /// `head` is the body itself for an anonymous class.
    fn class(&mut self, head: Node<'r>, body: Option<Node<'r>>) {
        let mut members = body.map(children).unwrap_or_default();
        members.extend(
            body.and_then(|it| child(it, "enum_body_declarations"))
                .map(children)
                .unwrap_or_default(),
        );
        let components = head
            .child_by_field_name("parameters")
            .map(children)
            .unwrap_or_default();
        let declarators = members.iter().flat_map(|it| fields(*it, "declarator"));
        let constants = members
            .iter()
            .filter(|it| it.kind() == "enum_constant")
            .copied();
        let names: Vec<Node> = declarators
            .chain(constants)
            .chain(components)
            .filter_map(|it| it.child_by_field_name("name"))
            .collect();
        self.review.duplicates(names.iter().copied());
        let scope = Scope {
            names: names
                .iter()
                .map(|it| (self.review.text(*it), true))
                .collect(),
            is_class: true,
            inherits: Some(head) == body
                || ["superclass", "super_interfaces", "extends_interfaces"]
                    .iter()
                    .any(|it| child(head, it).is_some()),
        };
        self.in_scope(scope, |it| body.into_iter().for_each(|body| it.all(body)));
    }
}
