//! What the front ends for PHP, Python, Go, JavaScript and Java share.

mod context;
mod control;
mod markdown;
mod progress;
mod project;
pub mod validity;

pub(super) use super::parser::parse;
pub use context::{
    Context, binary, children, collection, concat, field, fields, first, global, index, named_type,
    number, string, unknown,
};
pub use control::{Case, Logic, Lower};
pub use project::{Index, Project, is_not_source, is_vendored, refusal};

/// The builtin that gives some key of a collection.
pub const KEY: &str = "<key>";
