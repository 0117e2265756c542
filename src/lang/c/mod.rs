//! The front end for C and C++.
//!
//! A file is lexed and preprocessed here, cut into items, and only then given to tree-sitter, one
//! item at a time and when that item is needed.

mod dialect;
mod edit;
mod files;
mod frontend;
mod head;
mod items;
mod literal;
mod lower;
mod outline;
mod parse;
mod preprocess;
mod project;
mod scope;
mod shift;
mod tidy;
mod token;
mod tree;
mod unit;
mod validity;
mod workspace;

pub use dialect::dialect;
pub use frontend::CFrontend;
pub use project::{Code, Project};
pub use workspace::Workspace;
