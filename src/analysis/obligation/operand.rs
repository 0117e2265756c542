//! The terms that name the operands of an event, and values without a name.

use crate::ir::Name;

/// The name of a value that cannot be told by its origin, such as the counter of a loop in the region.
pub const LOCAL: &str = "$local";
pub const ADDRESS: &str = "$address";
pub const OFFSET: &str = "$offset";
pub const BYTES: &str = "$bytes";
pub const END: &str = "$end";
pub const SIZE: &str = "$size";
pub const LEAST: &str = "$least";
pub const MOST: &str = "$most";
pub const VALUE: &str = "$value";

/// The name of an argument, by its position from 0.
pub fn argument(position: usize) -> Name {
    format!("${}", position + 1).into()
}

/// The name of a named argument.
pub fn keyword(name: &str) -> Name {
    format!("$.{}", name.replace(|it: char| !it.is_alphanumeric(), "_")).into()
}

pub fn is_argument(term: &str) -> bool {
    term.strip_prefix('$')
        .is_some_and(|it| it.starts_with('.') || it.parse::<u16>().is_ok())
}

/// Whether a term names an operand of the event, and not a value of the function.
pub fn is_operand(term: &str) -> bool {
    [ADDRESS, OFFSET, BYTES, END, SIZE, LEAST, MOST, VALUE].contains(&term) || is_argument(term)
}
