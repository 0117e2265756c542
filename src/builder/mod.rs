//! Makes tasks: from fixing commits, and from other tasks.

pub(crate) mod mutate;
pub(crate) mod task;
