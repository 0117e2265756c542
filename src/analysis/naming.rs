//! What programmers' names for things usually mean. A name only ever suggests a role: which length
//! belongs to a buffer, or that a function with no body at hand allocates.

/// The words of an identifier, in lower case: `nbItems_len2` has `nb`, `items` and `len`.
pub fn words(name: &str) -> Vec<String> {
    let name = name.rsplit("::").next().unwrap_or(name);
    let (mut words, mut previous) = (vec![String::new()], '_');
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        let ends_capitals =
            previous.is_uppercase() && letters.peek().is_some_and(|next| next.is_lowercase());
        if !letter.is_alphabetic()
            || letter.is_uppercase() && (previous.is_lowercase() || ends_capitals)
        {
            words.push(String::new());
        }
        if let (Some(word), true) = (words.last_mut(), letter.is_alphabetic()) {
            word.extend(letter.to_lowercase());
        }
        previous = letter;
    }
    words.retain(|word| !word.is_empty());
    words
}

const LENGTH_ENDINGS: [&str; 7] = ["len", "length", "size", "siz", "count", "bytes", "capacity"];
const LENGTH_WORDS: [&str; 14] = [
    "n",
    "nb",
    "nr",
    "num",
    "number",
    "cnt",
    "sz",
    "cb",
    "cap",
    "allocated",
    "used",
    "remaining",
    "remain",
    "avail",
];
const BUFFER_WORDS: [&str; 20] = [
    "buf", "buff", "buffer", "data", "datum", "ptr", "p", "str", "s", "bytes", "base", "array",
    "items", "elements", "entries", "text", "mem", "payload", "start", "val",
];
/// Words that say nothing of which buffer is meant.
const FILLERS: [&str; 8] = ["m", "sz", "psz", "lp", "of", "the", "total", "max"];

fn is_length_word(word: &str) -> bool {
    LENGTH_WORDS.contains(&word) || LENGTH_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

pub fn is_length(name: &str) -> bool {
    words(name).iter().any(|word| is_length_word(word))
}

/// Whether a name says that a length counts elements, not bytes.
pub fn is_count(name: &str) -> bool {
    !words(name)
        .iter()
        .any(|word| word.ends_with("size") || word.ends_with("bytes") || word == "cb")
}

pub fn is_maximum(name: &str) -> bool {
    has_word(name, |word| word.starts_with("max"))
}

pub fn counts_bits(name: &str) -> bool {
    has_word(name, |word| {
        word.ends_with("bits") || matches!(word, "n" | "number" | "width")
    })
}

pub fn is_end(name: &str) -> bool {
    words(name).iter().any(|word| {
        word.starts_with("end") && !word.starts_with("endian")
            || word.ends_with("end")
            || word == "limit"
    })
}

pub fn is_cursor(name: &str) -> bool {
    has_word(name, |word| {
        matches!(
            word,
            "cur" | "curr" | "current" | "cursor" | "pos" | "next" | "it"
        )
    })
}

/// Whether a name is that of a buffer's end, as `data_end` is for `data`, and `end` for `ptr`.
pub fn ends(buffer: &str, end: &str) -> bool {
    let rest: Vec<String> = words(end)
        .into_iter()
        .filter(|word| !is_end(word) && !FILLERS.contains(&word.as_str()))
        .collect();
    let is_cursor = is_plain_buffer(buffer) || is_cursor(buffer);
    is_end(end)
        && !is_end(buffer)
        && if rest.is_empty() {
            is_cursor
        } else {
            rest.iter().all(|word| words(buffer).contains(word))
        }
}

/// How well the name of a length fits that of a buffer: 2 if it names the buffer, as `key_len` does
/// for `key`; 1 if it names no buffer at all, as `len`; else 0.
pub fn length_fit(buffer: &str, length: &str) -> u8 {
    let length = words(length);
    if !length.iter().any(|word| is_length_word(word)) {
        return 0;
    }
    let singular = |word: &str| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() > 1)
            .unwrap_or(word)
            .to_owned()
    };
    let subject = |word: &String| {
        let stem = LENGTH_ENDINGS
            .iter()
            .find_map(|ending| word.strip_suffix(ending))
            .unwrap_or(word);
        (!stem.is_empty() && !LENGTH_WORDS.contains(&stem) && !FILLERS.contains(&stem))
            .then(|| singular(stem))
    };
    let subjects: Vec<String> = length.iter().filter_map(subject).collect();
    let buffer: Vec<String> = words(buffer)
        .iter()
        .filter(|word| !FILLERS.contains(&word.as_str()))
        .map(|word| singular(word))
        .collect();
    let is_plain = |word: &String| BUFFER_WORDS.iter().any(|plain| singular(plain) == *word);
    let specific: Vec<&String> = buffer.iter().filter(|word| !is_plain(word)).collect();
    let same = |a: &String, b: &String| {
        a == b
            || a.len().min(b.len()) >= 3 && (a.starts_with(b.as_str()) || b.starts_with(a.as_str()))
    };
    let named = |word: &String| subjects.iter().any(|subject| same(subject, word));
    match subjects.first() {
        None => 1,
        Some(first)
            if buffer.iter().any(|word| same(first, word))
                && specific.iter().all(|word| named(word)) =>
        {
            2
        }
        Some(_) if specific.is_empty() && subjects.iter().all(is_plain) => 1,
        Some(_) => 0,
    }
}

/// Whether a name says no more than "the buffer".
pub fn is_plain_buffer(name: &str) -> bool {
    words(name)
        .iter()
        .all(|word| BUFFER_WORDS.contains(&word.as_str()) || word.len() == 1)
}

fn has_word(name: &str, test: impl Fn(&str) -> bool) -> bool {
    words(name).iter().any(|word| test(word))
}

pub fn allocates(name: &str) -> bool {
    has_word(name, |word| {
        (word.ends_with("alloc") || word == "allocate") && !word.starts_with("de")
            || word == "mallocz"
    })
}

pub fn zeroes(name: &str) -> bool {
    has_word(name, |word| {
        word.ends_with("calloc") || matches!(word, "zero" | "zalloc" | "mallocz")
    })
}

pub fn reallocates(name: &str) -> bool {
    has_word(name, |word| word.contains("realloc") || word == "resize")
}

pub fn frees(name: &str) -> bool {
    has_word(name, |word| {
        word.ends_with("free") || word.starts_with("dealloc")
    })
}

/// Whether a function's name says that its object is of no use afterwards.
pub fn ends_use(name: &str) -> bool {
    tears_down(name)
        || has_word(name, |word| {
            matches!(word, "drop" | "dtor" | "unref" | "discard")
        })
}

/// Whether a function's name says that it takes something apart.
pub fn tears_down(name: &str) -> bool {
    const WORDS: [&str; 17] = [
        "destroy",
        "release",
        "relinquish",
        "delete",
        "del",
        "close",
        "cleanup",
        "clean",
        "clear",
        "reset",
        "fini",
        "finish",
        "exit",
        "deinit",
        "dispose",
        "term",
        "end",
    ];
    name.contains('~') || frees(name) || has_word(name, |word| WORDS.contains(&word))
}

/// What a function's name says of a number that it takes from a stream.
#[derive(Debug, PartialEq)]
pub struct Reader {
    pub signed: bool,
    pub bits: Option<u32>,
}

pub fn reader(name: &str) -> Option<Reader> {
    let words = words(name);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let digits = name
        .rsplit(|it: char| !it.is_ascii_digit())
        .find(|it| !it.is_empty());
    let bits = digits
        .and_then(|it| it.parse().ok())
        .filter(|bits| [1, 8, 16, 24, 30, 32, 64].contains(bits));
    let bits = bits
        .or(has(&["byte"]).then_some(8))
        .or(has(&["short"]).then_some(16));
    let is_number = bits.is_some()
        || has(&["bits", "sbits", "golomb", "varint"])
        || has(&["read"]) && has(&["int", "uint", "long"]);
    let reads = has(&["read", "get"])
        && is_number
        && !has(&["left", "count", "per", "available", "size", "offset"]);
    reads.then(|| Reader {
        signed: has(&["s", "se", "sbits", "signed", "sint", "si"]),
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

pub fn role(name: &str) -> Option<Role> {
    let words = words(name);
    let has = |stems: &[&str]| {
        words
            .iter()
            .any(|word| stems.iter().any(|stem| word.starts_with(stem)))
    };
    match () {
        _ if has(&["unescape", "unquote", "unsafe", "invalid", "mark"]) => None,
        _ if has(&["is", "allowed"]) && has(&["valid", "safe", "allowed", "legal", "trusted"]) => {
            Some(Role::Test)
        }
        _ if has(&[
            "escape", "saniti", "purif", "antixss", "xss", "secure", "safe",
        ]) || words.last().is_some_and(|it| it == "quote" || it == "esc")
            || has(&["strip"]) && has(&["tags", "html"]) =>
        {
            Some(Role::Sanitiser)
        }
        _ if has(&["validate"])
            || has(&["check", "ensure", "assert", "verify"])
                && has(&["path", "name", "inject", "input", "valid"]) =>
        {
            Some(Role::Validator)
        }
        _ => None,
    }
}

/// Whether a label is that of a logger or an error, which only show their text.
pub fn only_shows(label: &str) -> bool {
    const WORDS: [&str; 12] = [
        "assert",
        "log",
        "logger",
        "logging",
        "debug",
        "info",
        "warn",
        "warning",
        "error",
        "exception",
        "print",
        "trace",
    ];
    has_word(label, |word| WORDS.contains(&word))
}

pub fn runs_command(name: &str) -> bool {
    const WORDS: [&str; 14] = [
        "run", "exec", "execute", "ssh", "cmd", "command", "shell", "system", "popen", "spawn",
        "cli", "sudo", "bash", "output",
    ];
    has_word(name, |word| WORDS.contains(&word))
}

pub fn gives_path(name: &str) -> bool {
    has_word(name, |word| word.contains("path") || word.contains("file"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_at_case_digits_and_underscores() {
        assert_eq!(
            words("Owner::nbHTTPItems_len2"),
            ["nb", "http", "items", "len"]
        );
    }

    #[test]
    fn a_reader_is_known_by_its_name() {
        assert_eq!(
            reader("stream2_get_be16"),
            Some(Reader {
                signed: false,
                bits: Some(16)
            })
        );
        assert_eq!(
            reader("readSignedInt"),
            Some(Reader {
                signed: true,
                bits: None
            })
        );
        assert_eq!(reader("get_bits_left"), None);
    }

    #[test]
    fn a_length_fits_the_buffer_that_it_names() {
        for (buffer, length) in [
            ("key", "keylen"),
            ("points", "number_points"),
            ("m_rows", "m_rowCount"),
            ("body", "body_chunk_len"),
        ] {
            assert_eq!(length_fit(buffer, length), 2, "{buffer} {length}");
        }
        for (buffer, length) in [("data", "size"), ("key", "n"), ("ptr", "buf_len")] {
            assert_eq!(length_fit(buffer, length), 1, "{buffer} {length}");
        }
        for (buffer, length) in [
            ("key", "value_len"),
            ("data", "flags"),
            ("row_names", "row_count"),
        ] {
            assert_eq!(length_fit(buffer, length), 0, "{buffer} {length}");
        }
    }
}
