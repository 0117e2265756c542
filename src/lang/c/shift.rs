//! Moves positions past an edit.

use std::ops::Range;

use super::token::Token;
use crate::ir::{FileId, Span};

/// How a change moves what comes after it.
#[derive(Clone, Copy)]
pub struct Shift {
    /// The first position that moves.
    pub from: usize,
    pub by: isize,
}

impl Shift {
    /// That of putting `length` items in the place of some.
    pub fn replacing(old: &Range<usize>, length: usize) -> Self {
        Shift {
            from: old.end,
            by: length as isize - old.len() as isize,
        }
    }

    pub fn at(self, position: usize) -> usize {
        position.wrapping_add_signed(if position >= self.from { self.by } else { 0 })
    }

    pub fn range(self, range: &Range<usize>) -> Range<usize> {
        self.at(range.start)..self.at(range.end)
    }

    pub fn span(self, span: Span) -> Span {
        let Range { start, end } = self.range(&(span.start as usize..span.end as usize));
        match span.file {
            FileId::MAIN => Span {
                start: start as u32,
                end: end as u32,
                ..span
            },
            _ => span,
        }
    }

    /// The tokens with `new` ones in the place of some. It moves bytes.
    pub fn spliced(self, all: &[Token], old: &Range<usize>, new: Vec<Token>) -> Vec<Token> {
        let mut tokens = Vec::with_capacity(all.len() + new.len());
        tokens.extend_from_slice(&all[..old.start]);
        tokens.extend(new);
        tokens.extend(all[old.end..].iter().map(|it| Token {
            span: self.span(it.span),
            ..it.clone()
        }));
        tokens
    }
}
