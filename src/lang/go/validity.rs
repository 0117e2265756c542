//! What Go's compiler refuses of the names from outside a file: unused imports, and names that
//! neither they nor the package declare.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::declaration::{package_name, package_names};
use crate::lang::defect::{Certainty, Flaw};
use crate::lang::index::folder;
use crate::lang::script::Review;
use crate::lang::syntax::{children, descendants, field};

/// Each name goes with whether a `.` follows it.
pub(super) fn names(review: &mut Review) {
    if review.syntax.is_fragment {
        return;
    }
    let mut outside = Vec::new();
    for name in review.free(|it| it.kind() == "package_clause") {
        let parent = name.parent().unwrap_or(name);
        // A plain key may be a field's name.
        let is_key = parent.kind() == "literal_element"
            && parent.parent().and_then(|it| field(it, "key")) == Some(parent);
        if !is_key && review.text(name) != "_" {
            outside.push((
                name,
                matches!(parent.kind(), "qualified_type" | "selector_expression"),
            ));
        }
    }
    let is_open = imports(review, &mut outside);
    outside.retain(|(it, _)| !review.system.declared.has(review.text(*it)));
    if review.checks_names() && !is_open && !outside.is_empty() {
        not_in_package(review, outside);
    }
}

/// Reports unused imports, and takes the uses of the others out of `outside`. Tells whether an
/// import may declare names that its path does not show.
fn imports<'r>(review: &mut Review<'r>, outside: &mut Vec<(Node<'r>, bool)>) -> bool {
    let declarations = children(review.root)
        .into_iter()
        .filter(|it| it.kind() == "import_declaration");
    let (mut is_open, mut guessed) = (false, Vec::new());
    let mut seen = FxHashSet::default();
    let mut unbound = FxHashSet::from_iter(outside.iter().map(|(it, _)| review.text(*it)));
    for import in declarations
        .flat_map(descendants)
        .filter(|it| it.kind() == "import_spec")
    {
        let alias = import.child_by_field_name("name").map(|it| review.text(it));
        let path = import
            .child_by_field_name("path")
            .map_or("", |it| review.text(it))
            .trim_matches(['"', '`']);
        let name = alias.unwrap_or(package_name(path));
        let is_sure = alias.is_some() || review.system.headers.has(path);
        let is_used = unbound.remove(name);
        is_open |= name == ".";
        if matches!(name, "_" | "." | "C") {
            continue;
        } else if is_sure && !seen.insert(name) {
            review.redeclared(import);
        } else if !is_used && is_sure {
            review.report(
                Certainty::Certain,
                Flaw::Import,
                import,
                format!("`{path}` is imported and not used"),
            );
        } else if !is_used {
            guessed.push((import, path));
        }
    }
    outside.retain(|(it, _)| unbound.contains(review.text(*it)));
    let is_qualifier =
        |(it, qualifies): &(Node, bool)| *qualifies && !review.system.headers.has(review.text(*it));
    if !guessed.is_empty() && outside.iter().any(is_qualifier) {
        outside.retain(|it| !is_qualifier(it));
        return is_open;
    }
    for (import, path) in guessed {
        review.report(
            Certainty::Likely,
            Flaw::Import,
            import,
            format!("`{path}` is imported and not used"),
        );
    }
    is_open
}

/// Reports the names that no other file of the package declares either.
fn not_in_package<'r>(review: &mut Review<'r>, mut outside: Vec<(Node<'r>, bool)>) {
    let (main, paths) = (&review.source.path, review.paths());
    if paths.len() <= 1 {
        // The rest of the package is absent. It would hardly declare a local's or a package's name.
        let locals = review.locals();
        outside.retain(|(it, qualifies)| {
            locals.contains(review.text(*it))
                || *qualifies && review.system.headers.has(review.text(*it))
        });
    }
    for path in paths
        .iter()
        .filter(|it| it.ends_with(".go") && *it != main && folder(it) == folder(main))
    {
        let Some(other) = review.file(path) else {
            return;
        };
        if outside
            .iter()
            .any(|(it, _)| other.source.text.contains(review.text(*it)))
            && let Some(other) = other.syntax()
        {
            let names: FxHashSet<&str> = package_names(other.tree.root_node())
                .iter()
                .map(|it| &other.text[it.byte_range()])
                .collect();
            outside.retain(|(it, _)| !names.contains(review.text(*it)));
        }
    }
    let is_package =
        |(it, qualifies): &(Node, bool)| *qualifies && !review.locals().contains(review.text(*it));
    let (packages, others): (Vec<_>, Vec<_>) = outside.into_iter().partition(is_package);
    for (flaw, names) in [(Flaw::Import, packages), (Flaw::Undeclared, others)] {
        review.undeclared_as(flaw, &Vec::from_iter(names.iter().map(|it| it.0)));
    }
}
