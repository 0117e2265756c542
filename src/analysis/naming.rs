//! What several words of a name, or of two names, mean together. A name only ever suggests a role:
//! which length belongs to a buffer, or that a function with no body at hand reads a number.

use crate::ir::Name;
use crate::rules::Meaning::*;
use crate::rules::{Lexicon, words};

/// Whether a name is that of a buffer's end, as `data_end` is for `data`, and `end` for `ptr`.
pub fn ends(lexicon: &Lexicon, buffer: &str, end: &str) -> bool {
    let is_subject = |word: &Name| !lexicon[End].has(word) && !lexicon[Filler].has(word);
    let mut subjects = words(end).filter(is_subject).peekable();
    lexicon.says(end, End)
        && !lexicon.says(buffer, End)
        && match subjects.peek() {
            None => is_plain_buffer(lexicon, buffer) || lexicon.says(buffer, Cursor),
            Some(_) => subjects.all(|subject| words(buffer).any(|word| word == subject)),
        }
}

/// How well the name of a length fits that of a buffer: 2 if it names the buffer, as `key_len` does
/// for `key`; 1 if it names no buffer at all, as `len`; else 0.
pub fn length_fit(lexicon: &Lexicon, buffer: &str, length: &str) -> u8 {
    let counts_sharers = lexicon.says(length, Sharers) && !lexicon.says(buffer, Sharers);
    if !lexicon.says(length, Length) || counts_sharers {
        return 0;
    }
    let subject = |word: &str| {
        let singular = word.strip_suffix('s').filter(|stem| stem.len() > 1);
        (!lexicon[Filler].has(word)).then(|| Name::new(singular.unwrap_or(word)))
    };
    let subjects = words(length).filter_map(|word| subject(lexicon[Length].stem(&word)?));
    let subjects = Vec::from_iter(subjects);
    let Some(first) = subjects.first() else {
        return 1;
    };
    let buffer = Vec::from_iter(words(buffer).filter_map(|word| subject(&word)));
    let is_plain = |it: &Name| lexicon[Buffer].has(it) || lexicon[Buffer].has(&format!("{it}s"));
    let same = |a: &str, b: &str| {
        a == b || a.len().min(b.len()) >= 3 && (a.starts_with(b) || b.starts_with(a))
    };
    let is_named = |word: &Name| subjects.iter().any(|it| same(it, word)) || is_plain(word);
    match buffer.iter().any(|word| same(first, word)) && buffer.iter().all(is_named) {
        true => 2,
        false => buffer.iter().chain(&subjects).all(is_plain).into(),
    }
}

/// Whether a name says no more than "the buffer".
pub fn is_plain_buffer(lexicon: &Lexicon, name: &str) -> bool {
    words(name).all(|word| lexicon[Buffer].has(&word) || word.len() == 1)
}

/// Whether a function's name says that it takes something apart.
pub fn tears_down(lexicon: &Lexicon, name: &str) -> bool {
    name.contains('~') || lexicon.says(name, Frees) || lexicon.says(name, TearsDown)
}

/// What a function's name says of a number that it takes from a stream.
pub struct Reader {
    pub signed: bool,
    pub bits: Option<u32>,
}

pub fn reader(lexicon: &Lexicon, name: &str) -> Option<Reader> {
    let says = |meaning| lexicon.says(name, meaning);
    if !words(name).any(|it| lexicon[Reads].has(&it) || lexicon[Gets].has(&it)) || says(Position) {
        return None;
    }
    let bits = (name.rsplit(|it: char| !it.is_ascii_digit()))
        .find(|it| !it.is_empty())
        .and_then(|it| it.parse().ok())
        .filter(|bits| [1, 8, 16, 24, 30, 32, 64].contains(bits))
        .or_else(|| says(Byte).then_some(8))
        .or_else(|| says(Short).then_some(16));
    (bits.is_some() || says(Bits) || says(Reads) && says(Integer)).then(|| Reader {
        signed: says(Signed),
        bits,
    })
}

/// What a function with no body at hand does to untrusted data.
#[derive(Debug, PartialEq)]
pub enum Role {
    Sanitiser,
    /// It is true for harmless data.
    Test,
    /// It returns only for harmless data.
    Validator,
}

pub fn role(lexicon: &Lexicon, name: &str) -> Option<Role> {
    let says = |meaning| lexicon.says(name, meaning);
    match () {
        _ if says(Exposes) => None,
        _ if says(Asks) && says(Harmless) => Some(Role::Test),
        _ if says(Sanitises) || lexicon.ends_in(name, Quotes) => Some(Role::Sanitiser),
        _ if says(Strips) && says(Markup) => Some(Role::Sanitiser),
        _ if says(Validates) || says(Checks) && says(Input) => Some(Role::Validator),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Rules;

    #[test]
    fn a_reader_is_known_by_its_name() {
        let rules = Rules::load(&[], crate::lang::grammar).unwrap();
        let read = |name| reader(rules.lexicon(), name).map(|it| (it.signed, it.bits));
        assert_eq!(read("stream2_get_be16"), Some((false, Some(16))));
        assert_eq!(read("readSignedInt"), Some((true, None)));
        assert_eq!(read("get_bits_left"), None);
    }

    #[test]
    fn a_length_fits_the_buffer_that_it_names() {
        let rules = Rules::load(&[], crate::lang::grammar).unwrap();
        for (buffer, length, fit) in [
            ("key", "keylen", 2),
            ("points", "number_points", 2),
            ("m_rows", "m_rowCount", 2),
            ("body", "body_chunk_len", 2),
            ("data", "size", 1),
            ("key", "n", 1),
            ("ptr", "buf_len", 1),
            ("key", "value_len", 0),
            ("data", "flags", 0),
            ("row_names", "row_count", 0),
        ] {
            let found = length_fit(rules.lexicon(), buffer, length);
            assert_eq!(found, fit, "{buffer} {length}");
        }
    }
}
