//! What a model is asked about a task, and the record of its answers.

mod journal;
mod prompt;
mod related;

pub(crate) use journal::{Journal, code_of};
pub(crate) use prompt::{Asker, tokens};
pub(crate) use related::Retrieval;
