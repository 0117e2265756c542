//! The front end.

use crate::ir::{FileId, Module};
use crate::source::SourceFile;

/// `None` if the parser gives up.
pub fn lower(_source: &SourceFile, _file: FileId) -> Option<Module> {
    None
}
