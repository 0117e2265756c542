//! The names that a language and its system libraries provide.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::source::Language;

/// A `[[names]]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NamesEntry {
    languages: Vec<Language>,
    /// Separated by white space. A `*` at the end stands for any ending.
    #[serde(default)]
    declared: String,
    /// Likewise, the members of the library's types.
    #[serde(default)]
    members: String,
    /// Base types from which a class inherits no variable.
    #[serde(default)]
    fieldless: String,
    /// The headers that the names come from.
    #[serde(default)]
    headers: String,
    /// Whether the names exist only if one of the `headers` is included.
    #[serde(default)]
    need_include: bool,
}

#[derive(Default)]
pub struct Words {
    whole: FxHashSet<String>,
    /// By their first letter.
    prefixes: FxHashMap<Option<char>, Vec<String>>,
}

impl Words {
    fn add(&mut self, list: &str) {
        for word in list.split_whitespace() {
            match word.strip_suffix('*') {
                Some(prefix) => self
                    .prefixes
                    .entry(prefix.chars().next())
                    .or_default()
                    .push(prefix.to_owned()),
                None => drop(self.whole.insert(word.to_owned())),
            }
        }
    }

    pub fn has(&self, word: &str) -> bool {
        let mut prefixes = self
            .prefixes
            .get(&word.chars().next())
            .into_iter()
            .flatten();
        self.whole.contains(word) || prefixes.any(|it| word.starts_with(it))
    }
}

/// What one language provides.
#[derive(Default)]
pub struct Provided {
    pub declared: Words,
    pub members: Words,
    pub fieldless: Words,
    /// The headers whose names are all listed.
    pub headers: Words,
    /// Names with the headers of which one must be included.
    pub on_request: Vec<(Words, Vec<String>)>,
}

#[derive(Default)]
pub struct SystemNames {
    by_language: FxHashMap<Language, Provided>,
    nothing: Provided,
}

impl SystemNames {
    pub(super) fn add(&mut self, entry: &NamesEntry) {
        for language in &entry.languages {
            let provided = self.by_language.entry(*language).or_default();
            provided.members.add(&entry.members);
            provided.fieldless.add(&entry.fieldless);
            provided.headers.add(&entry.headers);
            provided.declared.add(&entry.declared);
            if entry.need_include {
                let mut names = Words::default();
                names.add(&entry.declared);
                let headers = entry.headers.split_whitespace().map(str::to_owned);
                provided.on_request.push((names, headers.collect()));
            }
        }
    }

    pub fn of(&self, language: Language) -> &Provided {
        self.by_language.get(&language).unwrap_or(&self.nothing)
    }
}
