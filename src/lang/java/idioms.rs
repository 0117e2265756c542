//! The parts of the standard library whose meaning depends on the overload, which flows cannot tell.

use super::names::simple;
use crate::ir::{Expr, ExprKind, Span, Type};
use crate::lang::script::{field, global, string};

/// Their constructors take a capacity or something to copy.
const COLLECTIONS: [&str; 13] = [
    "ArrayList",
    "LinkedList",
    "Vector",
    "ArrayDeque",
    "CopyOnWriteArrayList",
    "HashSet",
    "LinkedHashSet",
    "TreeSet",
    "HashMap",
    "LinkedHashMap",
    "TreeMap",
    "Hashtable",
    "ConcurrentHashMap",
];

fn global_name(value: &Expr) -> Option<&str> {
    match &value.kind {
        ExprKind::Global(label) => Some(simple(label)),
        _ => None,
    }
}

fn has_type(value: &Expr, ending: &str) -> bool {
    matches!(&value.ty, Type::Record(class) if class.name.ends_with(ending))
}

fn is_array(value: &Expr, text: &str) -> bool {
    matches!(value.ty, Type::Array(..))
        || matches!(value.kind, ExprKind::Collection(_))
        || text.contains(".toArray(")
}

pub fn member(owner: Expr, name: &str, span: Span) -> Expr {
    match (global_name(&owner), name) {
        (Some("File"), "separator" | "separatorChar") => string("/", span),
        _ => field(owner, name, span),
    }
}

/// Drops a constructor's capacity. Gives the collection that it copies, which stands for the copy.
pub fn copied(class: &str, args: &mut Vec<Expr>) -> Option<Expr> {
    let is_collection = COLLECTIONS.contains(&simple(class));
    if is_collection || matches!(simple(class), "StringBuilder" | "StringBuffer") {
        args.retain(|it| it.ty.int().is_none());
    }
    args.first().filter(|_| is_collection).cloned()
}

/// What `owner.name(args)` calls. `texts` are the source of the owner and of the first argument.
pub fn method(owner: Expr, name: &str, args: &mut Vec<Expr>, texts: [&str; 2], span: Span) -> Expr {
    let [written, first] = texts;
    let is_runtime = || has_type(&owner, "Runtime") || written.ends_with("getRuntime()");
    let starts_with = |ending| args.first().is_some_and(|it| has_type(it, ending));
    match (global_name(&owner), name) {
        (Some("String"), "format") if starts_with("Locale") || first.contains("Locale.") => {
            args.remove(0);
        }
        (Some("Files"), "copy") if starts_with("Stream") || first.contains("Stream(") => {
            return global("<save>", span);
        }
        (_, "exec") if is_runtime() && !args.first().is_some_and(|it| is_array(it, first)) => {
            return global("<exec>", span);
        }
        _ => {}
    }
    field(owner, name, span)
}
