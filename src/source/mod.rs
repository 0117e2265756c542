//! Source text and where it comes from: files, snapshots of a project, patches and regions.

mod alignment;
mod change;
mod digest;
mod embedded;
mod file;
mod folder;
mod git;
mod history;
mod json;
mod language;
mod patch;
mod path;
mod printable;
mod region;
mod shebang;
mod snapshot;
mod text;
mod unread;
pub(crate) mod versioned;

pub(crate) use alignment::Alignment;
pub(crate) use change::{Baseline, Change};
pub(crate) use digest::{BUILD, Digest};
pub(crate) use embedded::{Container, Omission};
pub(crate) use file::{LineRange, SourceFile};
pub(crate) use git::{Revision, Submodules, WorkTree, base_commit, origin};
pub(crate) use history::{Edition, renames};
pub(crate) use json::{standard_json, unite};
pub(crate) use language::Language;
pub(crate) use patch::Patch;
pub(crate) use path::{any_path, is_test, tree_path};
pub(crate) use printable::{one_line, printable};
pub(crate) use region::Region;
pub(crate) use shebang::{lacks_ending, script_language};
pub(crate) use snapshot::Snapshot;
pub(crate) use text::{
    MAX_CODE, MAX_TEXT, STANDARD_INPUT, TextLine, decode, each_line, ensure_fits,
    is_minified_or_binary, make_folder, read_code, read_stream, read_text, read_within, text_lines,
    write, write_files,
};
pub(crate) use unread::Unread;

/// A hash that is the same on every thread and in every run of one build.
pub(crate) fn key_of(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Settings that make a property test quick and the same in every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// FNV-1a. Queries hold such digests, so no release may change it.
pub(crate) fn stable_digest(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |sum, byte| {
        (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

/// A pattern that stands in this crate's code, and so is known to be valid.
pub(crate) fn compiled(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("it is valid")
}
