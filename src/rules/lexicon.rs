//! What the words in programmers' names usually mean.

use anyhow::{Result, ensure};
use serde::Deserialize;
use smol_str::{SmolStr, StrExt};

use super::names::Words;
use super::{Kinds, Safe};

/// A key of the `[lexicon]` table. docs/rules.md says what follows from each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    Buffer,
    Cursor,
    Start,
    End,
    Length,
    Extent,
    ByteCount,
    BitCount,
    Sharers,
    Maximum,
    Filler,
    Allocates,
    Reallocates,
    Zeroes,
    Context,
    Frees,
    FreesArgument,
    TearsDown,
    Discards,
    Asserts,
    Reads,
    Gets,
    Integer,
    Byte,
    Short,
    Bits,
    Signed,
    Position,
    Sanitises,
    Quotes,
    Strips,
    Markup,
    Asks,
    Harmless,
    Validates,
    Checks,
    Input,
    Exposes,
    Shows,
    Runs,
    Command,
    Routes,
    Request,
    Path,
    // From here on, a whole name has the meaning, and not one of its words.
    LeastOfTwo,
    MostOfTwo,
    AllocatesElements,
    Array,
    Memory,
    Error,
    Translates,
    Shell,
    Samples,
}

/// A `[[topic]]` table: the words by which the name of a sanitiser or a check names kinds of sink.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    words: Vec<SmolStr>,
    kinds: Vec<SmolStr>,
    #[serde(skip)]
    safe: Safe,
}

#[derive(Clone, Default)]
pub struct Lexicon {
    /// By their meanings. The built-in rules give each one some.
    lists: Vec<Words>,
    topics: Vec<Topic>,
}

impl std::ops::Index<Meaning> for Lexicon {
    type Output = Words;

    fn index(&self, meaning: Meaning) -> &Words {
        &self.lists[meaning as usize]
    }
}

/// The words of an identifier, in lower case: `nbItems_len2` has `nb`, `items` and `len`.
pub fn words(name: &str) -> impl Iterator<Item = SmolStr> {
    let mut rest = name.rsplit("::").next().unwrap_or(name);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|it: char| !it.is_alphabetic());
        let mut letters = rest.char_indices();
        let (_, mut previous) = letters.next()?;
        let end = letters.find(|&(at, letter)| {
            let before = std::mem::replace(&mut previous, letter);
            let starts_word = || rest[at + letter.len_utf8()..].starts_with(char::is_lowercase);
            !letter.is_alphabetic()
                || letter.is_uppercase()
                    && (before.is_lowercase() || before.is_uppercase() && starts_word())
        });
        let word;
        (word, rest) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
        Some(word.to_lowercase_smolstr())
    })
}

impl Lexicon {
    pub(super) fn add(&mut self, meaning: Meaning, list: &str) -> Result<()> {
        for pattern in list.split_whitespace() {
            let core = pattern.trim_start_matches('!').trim_matches('*');
            ensure!(
                !core.is_empty() && !core.contains(['*', '!', ',']),
                "`{pattern}` is none of `word`, `word*`, `*word` and `*word*`, with or without `!`"
            );
            ensure!(
                meaning > Meaning::Path || words(core).eq([core]),
                "`{pattern}` can never match: a word has only letters, in lower case"
            );
        }
        let count = self.lists.len().max(meaning as usize + 1);
        self.lists.resize_with(count, Words::default);
        self.lists[meaning as usize].add(list);
        Ok(())
    }

    pub(super) fn add_topic(&mut self, mut topic: Topic, kinds: &Kinds) -> Result<()> {
        topic.safe = kinds.safe_for(&topic.kinds)?;
        ensure!(topic.safe != Safe::ALL, "no name speaks for `all`");
        self.topics.push(topic);
        Ok(())
    }

    /// Whether a word of a name has a meaning.
    pub fn says(&self, name: &str, meaning: Meaning) -> bool {
        words(name).any(|word| self[meaning].has(&word))
    }

    /// Whether the last word of a name has a meaning.
    pub fn ends_in(&self, name: &str, meaning: Meaning) -> bool {
        words(name).last().is_some_and(|it| self[meaning].has(&it))
    }

    /// The kinds that the words of a name speak of.
    pub fn named_kinds(&self, name: &str) -> Safe {
        let is_named = |it: &&Topic| words(name).any(|word| it.words.contains(&word));
        let named = self.topics.iter().filter(is_named);
        named.map(|topic| topic.safe).collect()
    }
}

#[test]
fn names_split_at_case_digits_and_underscores() {
    assert!(words("Owner::nbHTTPItems_len2").eq(["nb", "http", "items", "len"]));
}
