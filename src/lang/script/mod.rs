//! What the front ends for PHP, Python, Go, JavaScript and Java share.

mod binder;
mod context;
mod control;
mod file;
mod markdown;
mod progress;
mod project;
mod validity;

use super::Frontend;
use crate::source::SourceFile;
pub use binder::Binding;
pub use context::{
    Context, binary, collection, concat, field, first, global, index, named_type, number, string,
    unknown,
};
pub use control::{Case, Logic, Lower};
pub use file::{Syntax, Unit, is_not_source, is_vendored, named_definitions};
pub use project::{Project, Projects};
pub use validity::Review;

/// The builtin that gives some key of a collection.
pub const KEY: &str = "<key>";

/// A front end that parses and lowers a whole file at once.
pub(crate) trait ScriptFrontend: Frontend {
    /// Parses a file or a fragment. `None` if the parser gives up.
    fn syntax(&self, source: &SourceFile) -> Option<Syntax>;

    fn lower<'s>(&self, source: &'s SourceFile, cx: Context<'s>) -> Unit;

    /// Adds the defects that any tree shows, also one with errors.
    fn check_text(&self, _review: &mut Review) {}

    /// Adds those of a tree without errors that lowering does not note, such as the names that
    /// neither the file nor anything around it declares.
    fn check_names(&self, review: &mut Review);

    /// Whether a file holds no code to check.
    fn is_markup(&self, _source: &SourceFile) -> bool {
        false
    }
}
