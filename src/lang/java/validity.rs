//! The names from outside a file that Java's compiler refuses: variables that nothing declares,
//! and classes of the JDK that are not imported.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::child;
use super::classes::BASES;
use crate::lang::defect::Flaw;
use crate::lang::script::{Review, Syntax};
use crate::lang::syntax::{ancestors, children, descendants, fields};

/// Whether the names in a node are packages, labels or others that no scope holds.
fn has_other_names(review: &Review, node: Node) -> bool {
    match node.kind() {
        "package_declaration"
        | "import_declaration"
        | "module_declaration"
        | "annotation_type_declaration"
        | "modifiers"
        | "annotation"
        | "marker_annotation"
        | "break_statement"
        | "continue_statement"
        | "scoped_identifier"
        | "scoped_type_identifier"
        | "method_reference" => true,
        // Its patterns are not lowered.
        "assert_statement" => review.text(node).contains("instanceof"),
        kind => BASES.contains(&kind),
    }
}

/// Whether a name that could be a variable's is a label, a constant of an enum, or a package as in `a.b.C`.
fn is_no_variable(review: &Review, name: Node) -> bool {
    let is_label = |it: Node| matches!(it.kind(), "labeled_statement" | "switch_label");
    let chain = ancestors(name).take_while(|it| it.kind() == "field_access");
    let mut members = chain.flat_map(|it| fields(it, "field"));
    name.parent().is_some_and(is_label)
        || members.any(|it| review.text(it).starts_with(char::is_uppercase))
}

fn may_be_inherited(name: Node) -> bool {
    ancestors(name).any(|it| match it.kind() {
        "class_body" => it
            .parent()
            .is_some_and(|it| !it.kind().ends_with("_declaration")),
        kind => {
            kind.ends_with("_declaration") && BASES.iter().any(|kind| child(it, kind).is_some())
        }
    })
}

pub(super) fn names(review: &mut Review) {
    let root = review.root;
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
    for node in review.free(|it| has_other_names(review, it)) {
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
            _ if !is_variable || has_statics || is_no_variable(review, node) => false,
            _ if may_be_inherited(node) => {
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
    let (classes, others): (Vec<_>, Vec<_>) =
        (undeclared.into_iter()).partition(|it| review.text(*it).starts_with(char::is_uppercase));
    review.undeclared_as(Flaw::Import, &classes);
    review.undeclared(&others);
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
