//! Source text and where it comes from: files, snapshots of a project, patches and regions.

mod file;
mod folder;
mod git;
mod path;
mod snapshot;

pub(crate) use file::{LineRange, SourceFile, decode, read_text};
pub(crate) use git::WorkTree;
pub(crate) use path::tree_path;
pub(crate) use snapshot::Snapshot;

/// A hash that is the same on every thread and in every run of one build.
fn key_of(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
