//! What a regular expression admits, and what a set of characters is harmless for.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::backtracking;
use super::safe::Safe;
use crate::rules::Kinds;

/// A set of ASCII characters. No other character means anything to a sink.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alphabet(u128);

impl Alphabet {
    pub fn of(text: &str) -> Alphabet {
        Alphabet(
            text.bytes()
                .filter(u8::is_ascii)
                .fold(0, |all, byte| all | 1 << byte),
        )
    }

    pub fn has(self, character: char) -> bool {
        character.is_ascii() && self.0 & 1 << character as u32 != 0
    }

    pub fn is_within(self, characters: &str) -> bool {
        self.0 != 0 && self.0 & !Alphabet::of(characters).0 == 0
    }

    pub fn meets(self, other: Alphabet) -> bool {
        self.0 & other.0 != 0
    }

    pub fn complement(self) -> Alphabet {
        Alphabet(!self.0)
    }

    pub fn union(self, other: Alphabet) -> Alphabet {
        Alphabet(self.0 | other.0)
    }

    /// What a string of these characters is safe for.
    pub fn safety(self) -> Safe {
        Safe::lacking(|sign| self.0 & 1 << sign == 0)
    }
}

#[derive(Debug, Default)]
pub struct Pattern {
    /// The characters that a match can hold.
    alphabet: Alphabet,
    starts: bool,
    ends: bool,
    /// The characters of which any one is a match by itself.
    singles: Alphabet,
    /// Those of which it matches a whole run at the start of a text.
    leading: Alphabet,
    /// It is written to find `..`.
    pub finds_dots: bool,
    /// It replaces every match, not the first alone.
    pub is_global: bool,
    /// `None` if that cannot be told.
    pub is_exponential: Option<bool>,
}

impl Pattern {
    /// `None` for syntax that is not understood, such as a look-around.
    pub fn parse(source: &str, flags: &str) -> Option<Pattern> {
        let source = source
            .replace("\\Z", "\\z")
            .replace("\\h", " ")
            .replace("\\<", "<")
            .replace("\\>", ">")
            .replace("\\0", "\\x00");
        let mut parser = ParserBuilder::new();
        parser
            .case_insensitive(flags.contains('i'))
            .multi_line(flags.contains('m'))
            .ignore_whitespace(flags.contains('x'));
        let parse = |source: &str| parser.build().parse(source).ok();
        let is_exponential = backtracking::is_exponential(&source, parse);
        let Some(hir) = parse(&source) else {
            // It protects from nothing, and may still take long.
            return (is_exponential != Some(false)).then(|| Pattern {
                alphabet: Alphabet::default().complement(),
                is_exponential,
                ..Pattern::default()
            });
        };
        Some(Pattern {
            alphabet: alphabet(&hir),
            starts: hir.properties().look_set_prefix().contains(Look::Start),
            ends: hir.properties().look_set_suffix().contains(Look::End),
            singles: singles(&hir),
            leading: leading(&hir),
            finds_dots: ["\\.\\.", "\\.{2", "[.][.]", "(\\.|%2e"]
                .iter()
                .any(|dots| source.contains(dots)),
            is_global: flags.contains('g'),
            is_exponential,
        })
    }

    /// PHP's `/source/flags`.
    pub fn parse_delimited(written: &str) -> Option<Pattern> {
        let open = written.chars().next()?;
        let close = "([{<".find(open).map_or(open, |at| char::from(b")]}>"[at]));
        let (source, flags) = written[open.len_utf8()..].rsplit_once(close)?;
        Pattern::parse(source, flags)
    }

    /// What a text is safe for if it matches. A function may itself anchor either end.
    pub fn if_matched(&self, from_start: bool, to_end: bool) -> Safe {
        if (self.starts || from_start) && (self.ends || to_end) {
            self.alphabet.safety()
        } else {
            Safe::NONE
        }
    }

    /// What a text is safe for if no part of it matches.
    pub fn if_absent(&self, kinds: &Kinds) -> Safe {
        let dots = self.finds_dots.then(|| kinds.without(".."));
        self.singles.complement().safety() | dots.unwrap_or_default()
    }

    /// What a text is safe for once a match is cut from its start.
    pub fn if_trimmed(&self, kinds: &Kinds) -> Safe {
        kinds.not_starting(|it| self.leading.has(it))
    }

    pub fn singles(&self) -> Alphabet {
        self.singles
    }
}

pub(super) fn alphabet(hir: &Hir) -> Alphabet {
    match hir.kind() {
        HirKind::Literal(literal) => Alphabet::of(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let ascii = class
                .iter()
                .flat_map(|range| range.start() as u32..=(range.end() as u32).min(127));
            Alphabet(ascii.fold(0, |all, code| all | 1 << code))
        }
        HirKind::Class(Class::Bytes(_)) => Alphabet::default().complement(),
        other => other
            .subs()
            .iter()
            .map(alphabet)
            .fold(Alphabet::default(), Alphabet::union),
    }
}

fn singles(hir: &Hir) -> Alphabet {
    match hir.kind() {
        HirKind::Literal(literal) if literal.0.len() == 1 => alphabet(hir),
        HirKind::Class(_) => alphabet(hir),
        HirKind::Repetition(repetition) if repetition.min <= 1 => singles(&repetition.sub),
        HirKind::Capture(group) => singles(&group.sub),
        HirKind::Alternation(options) => options
            .iter()
            .map(singles)
            .fold(Alphabet::default(), Alphabet::union),
        _ => Alphabet::default(),
    }
}

fn leading(hir: &Hir) -> Alphabet {
    match hir.kind() {
        HirKind::Concat(parts) => match &parts[..] {
            [start, run]
                if *start.kind() == HirKind::Look(Look::Start)
                    && run.properties().maximum_len().is_none() =>
            {
                singles(run)
            }
            _ => Alphabet::default(),
        },
        HirKind::Capture(_) | HirKind::Alternation(_) => {
            let options = hir.kind().subs().iter().map(leading);
            options.fold(Alphabet::default(), Alphabet::union)
        }
        _ => Alphabet::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(source: &str, flags: &str) -> Safe {
        Pattern::parse(source, flags)
            .unwrap()
            .if_matched(false, false)
    }

    fn lacks(safe: Safe, characters: &str) -> bool {
        safe.covers(Alphabet::of(characters).complement().safety())
    }

    #[test]
    fn only_a_pattern_anchored_at_both_ends_of_every_option_protects() {
        assert!(lacks(admits(r"^(\d+|all)$", ""), "' (;"));
        for (source, flags) in [
            (r"^\d+", ""),
            (r"^\d+|all$", ""),
            (r"^\d+$", "m"),
            (r"^.+$", ""),
        ] {
            assert!(!lacks(admits(source, flags), ";"), "{source}");
        }
    }

    #[test]
    fn a_match_lacks_only_the_characters_that_are_left_out() {
        let safe = admits(r"^[\w./-]+$", "");
        assert!(lacks(safe, ";|<") && !lacks(safe, "/") && !lacks(safe, "."));
    }

    #[test]
    fn a_search_for_bad_characters_protects_where_it_finds_none() {
        let others = Pattern::parse_delimited("#[^a-z0-9]+#i").unwrap();
        assert!(lacks(others.if_absent(&Kinds::default()), ";|&"));
        let tag = Pattern::parse("<script>", "").unwrap();
        assert!(!lacks(tag.if_absent(&Kinds::default()), "<"));
    }
}
