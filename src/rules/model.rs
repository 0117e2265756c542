//! What a function does to memory. A library model and the summary of a project's own function
//! have this one shape, and the analysis applies either at a call.

use std::collections::BTreeSet;
use std::sync::Arc;

use regex::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::term::{Relation, Term};
use crate::source::Language;

/// What bytes hold after a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contents {
    /// For a new block, nothing defined. For a write, the same as `unknown`.
    #[default]
    Undefined,
    Unknown,
    Zero,
    /// The byte that `from` gives.
    Byte,
    /// Data from outside the program.
    Input,
    /// The bytes at `from`.
    Copy,
    /// A string with its terminator.
    String,
    /// The string at `from`, without a terminator if it fills all the bytes.
    Padded,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub pointer: Term,
    pub bytes: Term,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub pointer: Term,
    pub bytes: Term,
    #[serde(default)]
    pub contents: Contents,
    pub from: Option<Term>,
}

/// A read that ends at a terminator.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StringRead {
    pub pointer: Term,
    pub at_most: Option<Term>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allocation {
    pub bytes: Option<Term>,
    pub contents: Contents,
    /// A block that is released if the call succeeds.
    pub replaces: Option<Term>,
    pub on_stack: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format {
    /// The position of the format among the arguments.
    pub format: usize,
    /// The string that is scanned, if it is not a stream.
    pub from: Option<Term>,
}

/// A change of the sequence that is the first argument.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resize {
    pub length: Option<Term>,
    /// Pointers into the sequence may dangle afterwards.
    pub moves: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub names: Vec<String>,
    /// A regular expression for the names of functions whose definition is not at hand.
    pub pattern: Option<String>,

    pub reads: Vec<Read>,
    pub strings: Vec<StringRead>,
    pub writes: Vec<Write>,
    /// Objects that are changed, to an extent that is not known.
    pub changes: Vec<Term>,
    /// What is read must not overlap what is written.
    pub disjoint: bool,
    pub prints: Option<Format>,
    pub scans: Option<Format>,
    pub allocates: Option<Allocation>,
    pub releases: Vec<Term>,
    pub resizes: Option<Resize>,
    pub never_returns: bool,

    pub returns: Option<Term>,
    pub points_into: Option<Term>,
    pub may_return_null: bool,
    /// A result for which `ensures` does not hold.
    pub fails_with: Option<Term>,
    pub ensures: Vec<Relation>,
    /// What holds if the result is not zero.
    pub implies: Vec<Relation>,
    /// The result comes from outside the program, and takes any value that `ensures` allows.
    pub input: bool,
    /// Equal arguments give equal results.
    pub pure: bool,
    /// The result is zero only if the two `strings` are equal.
    pub compares: bool,

    /// Tags of the fields that the function may set. Only summaries have them.
    #[serde(skip)]
    pub sets_fields: Arc<BTreeSet<u64>>,
}

/// Declarations that are read before every file of these languages.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub languages: Vec<Language>,
    /// Headers that are never looked for in a project, unless they lie beside the including file.
    #[serde(default)]
    pub replaces: Vec<String>,
    pub text: String,
}

/// Library models by name. A later model of a name replaces an earlier one.
#[derive(Default)]
pub struct Models {
    all: Vec<Model>,
    by_name: FxHashMap<String, usize>,
    patterns: Vec<(Regex, usize)>,
}

impl Models {
    pub fn add(&mut self, model: Model) -> anyhow::Result<()> {
        anyhow::ensure!(
            !model.names.is_empty() || model.pattern.is_some(),
            "a function needs `names` or a `pattern`"
        );
        let position = self.all.len();
        if let Some(pattern) = &model.pattern {
            self.patterns.insert(0, (Regex::new(pattern)?, position));
        }
        self.by_name
            .extend(model.names.iter().map(|name| (name.clone(), position)));
        self.all.push(model);
        Ok(())
    }

    /// The model of an overload, or else of the function, or for a string that of a vector.
    pub fn named(&self, name: &str) -> Option<&Model> {
        let find = |name: &str| {
            let plain = name.split('(').next().unwrap_or(name);
            self.by_name.get(name).or(self.by_name.get(plain))
        };
        let as_vector = || {
            find(&format!(
                "std::vector::{}",
                name.strip_prefix("std::string::")?
            ))
        };
        find(name)
            .or_else(as_vector)
            .map(|position| &self.all[*position])
    }

    pub fn matching(&self, name: &str) -> Option<&Model> {
        let found = self
            .patterns
            .iter()
            .find(|(pattern, _)| pattern.is_match(name));
        found.map(|(_, position)| &self.all[*position])
    }
}
