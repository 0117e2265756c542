//! Preprocessing tokens of C and C++.

use std::ops::Range;

use crate::ir::{FileId, Name, Span};

/// The most tokens of a file, as it is written and as it is expanded.
pub const MAX_TOKENS: usize = 4_000_000;

/// Stands for a `noreturn` attribute in expanded code.
pub const NO_RETURN: &str = "_Noreturn";
/// Stands for a `packed` attribute in expanded code.
pub const PACKED: &str = "__packed__";
/// Stands for `typeof(...)` and `decltype(...)`.
pub const INFERRED: &str = "__inferred";
/// `case 1 ... 5:` becomes `case __range(1, 5):`.
pub const CASE_RANGE: &str = "__range";
/// A constructor's `: member(value)` is parsed as the statement `__initialise(member, value)`.
pub const INITIALISE: &str = "__initialise";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    Str,
    Char,
    Punct,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Name,
    pub span: Span,
    pub kind: TokenKind,
    pub starts_line: bool,
    pub after_space: bool,
    /// A macro's name inside its own expansion, which is never expanded again.
    pub frozen: bool,
}

impl Token {
    #[inline(always)]
    pub fn is(&self, text: &str) -> bool {
        self.text.as_bytes() == text.as_bytes()
    }

    pub fn is_word(&self) -> bool {
        self.kind == TokenKind::Word
    }

    /// A word that is not a keyword.
    pub fn is_name(&self) -> bool {
        self.is_word() && word_class(&self.text).is_none()
    }

    /// A name in capitals, as macros have.
    pub fn is_shouted(&self) -> bool {
        self.is_word() && self.text.len() > 1 && !self.text.bytes().any(|b| b.is_ascii_lowercase())
    }

    /// Another token at the same place.
    pub fn with(&self, kind: TokenKind, text: &str) -> Token {
        Token {
            text: text.into(),
            kind,
            ..self.clone()
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WordClass {
    Type,
    Tag,
    Specifier,
    Control,
    Operator,
}

/// The class of a keyword. C++ keywords that C code uses as names are left out.
pub fn word_class(word: &str) -> Option<WordClass> {
    Some(match word {
        "void" | "char" | "short" | "int" | "long" | "float" | "double" | "signed" | "unsigned"
        | "bool" | "auto" => WordClass::Type,
        "struct" | "union" | "enum" => WordClass::Tag,
        "const" | "static" | "extern" | "inline" | "typedef" | "constexpr" | "virtual"
        | "explicit" | "friend" | "mutable" | "typename" => WordClass::Specifier,
        "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "default" | "return"
        | "goto" | "break" | "continue" => WordClass::Control,
        "sizeof" | "decltype" | "noexcept" | "alignof" | "static_assert" | "throw" => {
            WordClass::Operator
        }
        _ => return None,
    })
}

/// The index of the bracket that closes the one at `open`, or the last index if none does.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    let opener = tokens[open].text.as_bytes()[0];
    let closer = if opener == b'(' {
        b')'
    } else {
        opener.wrapping_add(2)
    };
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(open) {
        if token.kind != TokenKind::Punct {
            continue;
        }
        match token.text.as_bytes() {
            [byte] if *byte == opener => depth += 1,
            [byte] if *byte == closer => depth -= 1,
            b">>" if opener == b'<' => depth -= 2,
            b";" if opener == b'<' => return index.saturating_sub(1).max(open),
            _ => {}
        }
        if depth <= 0 {
            return index;
        }
    }
    tokens.len() - 1
}

const PUNCTUATORS: [&str; 26] = [
    "<<=", ">>=", "...", "->*", "<=>", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&",
    "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "::",
];

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

/// Finds the tokens of a text without copying them.
pub struct Scanner<'t> {
    text: &'t str,
    at: usize,
}

pub struct Scanned {
    pub kind: TokenKind,
    pub bytes: Range<usize>,
    pub starts_line: bool,
    pub after_space: bool,
}

impl Scanned {
    pub fn token(self, text: &str, file: FileId) -> Token {
        let Range { start, end } = self.bytes;
        Token {
            text: text[start..end].into(),
            span: Span {
                file,
                start: start as u32,
                end: end as u32,
            },
            kind: self.kind,
            starts_line: self.starts_line,
            after_space: self.after_space,
            frozen: false,
        }
    }
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t str) -> Self {
        Self::resuming(text, 0)
    }

    /// `at` is where a token ends.
    pub fn resuming(text: &'t str, at: usize) -> Self {
        Scanner { text, at }
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// For a compiler, a lone carriage return ends a line too.
    fn is_in_line(&self, at: usize) -> bool {
        !matches!(self.text.as_bytes().get(at), None | Some(b'\n' | b'\r'))
    }

    /// The length of the line splice at `at`, if one stands there.
    fn splice(&self, at: usize) -> Option<usize> {
        match (self.byte(at), self.byte(at + 1), self.byte(at + 2)) {
            (b'\\', b'\r', b'\n') => Some(3),
            (b'\\', b'\n' | b'\r', _) => Some(2),
            _ => None,
        }
    }

    /// Passes spaces and comments, and says whether a line ended among them.
    fn skip_blanks(&mut self) -> bool {
        let mut new_line = self.at == 0;
        while self.at < self.text.len() {
            match (self.byte(self.at), self.byte(self.at + 1)) {
                (b'\n' | b'\r', _) => {
                    new_line = true;
                    self.at += 1;
                }
                (0..=b' ', _) => self.at += 1,
                (b'/', b'/') => {
                    while self.is_in_line(self.at) {
                        self.at += self.splice(self.at).unwrap_or(1);
                    }
                }
                (b'/', b'*') => match self.text[self.at + 2..].find("*/") {
                    Some(length) => self.at += length + 4,
                    // Left as tokens, so that the parser reports what the comment would hide.
                    None => break,
                },
                _ => match self.splice(self.at) {
                    Some(length) => self.at += length,
                    None => break,
                },
            }
        }
        new_line
    }

    /// Passes a quoted literal. One that is never closed is a lone quote.
    fn quoted(&mut self) -> TokenKind {
        let quote = self.byte(self.at);
        let mut end = self.at + 1;
        while self.is_in_line(end) {
            match self.byte(end) {
                b'\\' => end += self.splice(end).unwrap_or(2),
                byte if byte == quote => {
                    self.at = end + 1;
                    return if quote == b'"' {
                        TokenKind::Str
                    } else {
                        TokenKind::Char
                    };
                }
                _ => end += 1,
            }
        }
        self.at += 1;
        TokenKind::Punct
    }

    fn raw_string(&mut self) -> Option<TokenKind> {
        let rest = &self.text[self.at + 1..];
        let open = rest.bytes().take(17).position(|byte| byte == b'(')?;
        let end = rest.find(&format!("){}\"", &rest[..open]))?;
        self.at += end + open + 3;
        Some(TokenKind::Str)
    }

    fn number(&mut self) -> TokenKind {
        loop {
            let (byte, next) = (self.byte(self.at), self.byte(self.at + 1));
            self.at += match byte {
                b'e' | b'E' | b'p' | b'P' if matches!(next, b'+' | b'-') => 2,
                b'\'' if next.is_ascii_hexdigit() => 2,
                _ if byte == b'.' || is_word_byte(byte) => 1,
                _ => return TokenKind::Number,
            };
        }
    }

    fn word(&mut self) -> TokenKind {
        let start = self.at;
        while is_word_byte(self.byte(self.at)) {
            self.at += 1;
        }
        match (self.byte(self.at), &self.text[start..self.at]) {
            (b'"' | b'\'', "L" | "u" | "U" | "u8") => self.quoted(),
            (b'"', "R" | "LR" | "u8R") => self.raw_string().unwrap_or(TokenKind::Word),
            _ => TokenKind::Word,
        }
    }
}

impl Iterator for Scanner<'_> {
    type Item = Scanned;

    fn next(&mut self) -> Option<Scanned> {
        let before = self.at;
        let starts_line = self.skip_blanks();
        let start = self.at;
        let rest = self
            .text
            .as_bytes()
            .get(start..)
            .filter(|rest| !rest.is_empty())?;
        let kind = match rest[0] {
            b'0'..=b'9' => self.number(),
            b'.' if self.byte(start + 1).is_ascii_digit() => self.number(),
            b'"' | b'\'' => self.quoted(),
            byte if is_word_byte(byte) => self.word(),
            _ if !b"<>.-+=&|#:".contains(&self.byte(start + 1)) => {
                self.at += 1;
                TokenKind::Punct
            }
            _ => {
                let long = PUNCTUATORS.iter().find(|symbol| {
                    symbol.as_bytes()[0] == rest[0] && rest.starts_with(symbol.as_bytes())
                });
                self.at += long.map_or(1, |symbol| symbol.len());
                TokenKind::Punct
            }
        };
        Some(Scanned {
            kind,
            bytes: start..self.at,
            starts_line,
            after_space: start > before,
        })
    }
}

/// It stops after one token more than [`MAX_TOKENS`].
pub fn lex(text: &str, file: FileId) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(MAX_TOKENS.min(text.len() / 4));
    let found = Scanner::new(text).take(MAX_TOKENS + 1);
    tokens.extend(found.map(|it| it.token(text, file)));
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(source: &str) -> Vec<String> {
        lex(source, FileId::MAIN)
            .iter()
            .map(|token| token.text.to_string())
            .collect()
    }

    #[test]
    fn comments_and_splices_vanish() {
        assert_eq!(
            texts("a /* b */ c // d \\\n e\nf \\\r\n g"),
            ["a", "c", "f", "g"]
        );
    }

    #[test]
    fn literals_stay_whole() {
        assert_eq!(
            texts(r#"1e+5 1'000 L"a\"b" '\'' R"x(a)")x" p->q"#),
            [
                "1e+5",
                "1'000",
                r#"L"a\"b""#,
                r"'\''",
                r#"R"x(a)")x""#,
                "p",
                "->",
                "q"
            ]
        );
    }

    #[test]
    fn an_unclosed_comment_hides_nothing() {
        assert_eq!(texts("a /* b"), ["a", "/", "*", "b"]);
    }
}
