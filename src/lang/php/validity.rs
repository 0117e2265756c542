//! What PHP refuses when it compiles a file. Names are resolved only at run time.

use rustc_hash::FxHashSet;

use crate::lang::script::Review;
use crate::lang::syntax::{children, descendants};

/// Functions, methods and classes that are defined twice without a condition.
pub(super) fn definitions(review: &mut Review) {
    let lists =
        descendants(review.root).filter(|it| matches!(it.kind(), "program" | "declaration_list"));
    for list in lists {
        let mut seen = FxHashSet::default();
        for item in children(list) {
            match (item.kind(), item.child_by_field_name("name")) {
                ("namespace_definition", _) => seen.clear(),
                (
                    kind @ ("function_definition" | "method_declaration" | "class_declaration"),
                    Some(name),
                ) if !seen.insert((kind, review.text(name).to_lowercase())) => {
                    review.redeclared(name)
                }
                _ => {}
            }
        }
    }
}
