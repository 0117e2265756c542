//! What the front ends for PHP, Python, Go, JavaScript and Java share.

mod context;
mod control;
mod file;
mod markdown;
mod progress;
mod project;
pub mod validity;

use super::Frontend;
use crate::ir::Module;
use crate::source::SourceFile;
pub use context::{
    Context, binary, children, collection, concat, field, fields, first, global, index, named_type,
    number, string, unknown,
};
pub use control::{Case, Logic, Lower};
pub use file::{Syntax, is_not_source, is_vendored, named_definitions};
pub use project::{Project, Projects};

/// The builtin that gives some key of a collection.
pub const KEY: &str = "<key>";

/// A front end that parses and lowers a whole file at once.
pub(crate) trait ScriptFrontend: Frontend {
    /// Parses a file or a fragment. `None` if the parser gives up.
    fn syntax(&self, source: &SourceFile) -> Option<Syntax>;

    fn lower<'s>(&self, source: &'s SourceFile, cx: Context<'s>) -> Module;

    fn checks(&self) -> &'static validity::Checks;

    /// Whether a file holds no code to check.
    fn is_markup(&self, _source: &SourceFile) -> bool {
        false
    }
}
