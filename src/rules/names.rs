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

/// A list of words. A `*` at either end of one stands for any text, and `!` makes an exception.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct Words {
    whole: FxHashSet<String>,
    /// By their first letter.
    prefixes: FxHashMap<Option<char>, Vec<String>>,
    suffixes: Vec<String>,
    infixes: Vec<String>,
    exceptions: Option<Box<Words>>,
}

impl From<String> for Words {
    fn from(list: String) -> Self {
        let mut words = Self::default();
        words.add(&list);
        words
    }
}

impl Words {
    pub(super) fn add(&mut self, list: &str) {
        for word in list.split_whitespace() {
            let core = word.trim_matches('*').to_owned();
            match (word.starts_with('*'), word.ends_with('*')) {
                _ if let Some(exception) = word.strip_prefix('!') => {
                    self.whole.remove(exception);
                    self.exceptions.get_or_insert_default().add(exception);
                }
                (false, false) => drop(self.whole.insert(core)),
                (false, true) => (self.prefixes.entry(core.chars().next()).or_default()).push(core),
                (true, false) => self.suffixes.push(core),
                (true, true) => self.infixes.push(core),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_empty()
            && self.prefixes.is_empty()
            && self.suffixes.is_empty()
            && self.infixes.is_empty()
    }

    pub fn has(&self, word: &str) -> bool {
        let fits = || {
            let prefixes = self.prefixes.get(&word.chars().next());
            prefixes.is_some_and(|all| all.iter().any(|it| word.starts_with(it)))
                || self.suffixes.iter().any(|it| word.ends_with(it))
                || self.infixes.iter().any(|it| word.contains(it))
        };
        self.whole.contains(word) || fits() && !self.exceptions.iter().any(|it| it.has(word))
    }

    /// What a word says besides being one of these: `key` for `keylen`.
    pub fn stem<'w>(&self, word: &'w str) -> Option<&'w str> {
        let stem = self.suffixes.iter().find_map(|it| word.strip_suffix(it));
        Some(stem.unwrap_or(word)).filter(|it| !it.is_empty() && !self.whole.contains(*it))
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
