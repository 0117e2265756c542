//! Divides a file's tokens into directives and the code between them.

use std::ops::Range;

use crate::ir::Span;
use crate::lang::c::shift::Shift;
use crate::lang::c::token::{MAX_TOKENS, Token};

pub struct Line {
    /// For a directive, its tokens from the `#` on. Else a run of code.
    pub tokens: Range<usize>,
    pub is_directive: bool,
    /// For `#if`, `#elif` and `#else`: the line that ends the arm.
    pub arm_end: Option<usize>,
}

pub struct Lines {
    pub tokens: Vec<Token>,
    pub lines: Vec<Line>,
    /// Conditional directives that have no partner.
    pub unmatched: Vec<Span>,
}

impl Lines {
    pub fn new(tokens: Vec<Token>) -> Lines {
        let starts_directive = |token: &Token| token.starts_line && token.is("#");
        let mut lines: Vec<Line> = Vec::new();
        let (mut open, mut unmatched) = (Vec::<usize>::new(), Vec::new());
        let mut start = 0;
        while start < tokens.len() {
            let is_directive = starts_directive(&tokens[start]);
            let ends = |token: &Token| token.starts_line && (is_directive || token.is("#"));
            let length = tokens[start + 1..].iter().position(ends);
            let end = length.map_or(tokens.len(), |length| start + 1 + length);
            let word = tokens[start..end].get(1).filter(|_| is_directive);
            let word = word.map_or("", |token| token.text.as_str());
            let continues = word.starts_with("elif") || word == "else";
            if continues || word == "endif" {
                match open.pop() {
                    Some(arm) => lines[arm].arm_end = Some(lines.len()),
                    None => unmatched.push(tokens[start].span),
                }
            }
            if continues || matches!(word, "if" | "ifdef" | "ifndef") {
                open.push(lines.len());
            }
            lines.push(Line {
                tokens: start..end,
                is_directive,
                arm_end: None,
            });
            start = end;
        }
        unmatched.extend(open.iter().map(|arm| tokens[lines[*arm].tokens.start].span));
        Lines {
            tokens,
            lines,
            unmatched,
        }
    }

    /// The same directives among other tokens.
    pub fn edited(&self, tokens: Vec<Token>, positions: Shift, bytes: Shift) -> Lines {
        let moved = |line: &Line| Line {
            tokens: positions.range(&line.tokens),
            ..*line
        };
        Lines {
            tokens,
            lines: self.lines.iter().map(moved).collect(),
            unmatched: self.unmatched.iter().map(|it| bytes.span(*it)).collect(),
        }
    }

    /// Whether the file has too many tokens to be read to its end.
    pub fn is_cut(&self) -> bool {
        self.tokens.len() > MAX_TOKENS
    }

    pub fn tokens_of(&self, line: usize) -> &[Token] {
        &self.tokens[self.lines[line].tokens.clone()]
    }

    /// The tokens of each, from its `#` on.
    pub fn directives(&self) -> impl Iterator<Item = &[Token]> {
        let directives = self.lines.iter().filter(|it| it.is_directive);
        directives.map(|it| &self.tokens[it.tokens.clone()])
    }

    /// A directive's name and the tokens after it.
    pub fn directive(&self, line: usize) -> Option<(&str, &[Token])> {
        match self.tokens_of(line) {
            [_, name, rest @ ..] if self.lines[line].is_directive => Some((&name.text, rest)),
            _ => None,
        }
    }

    pub fn span_of(&self, line: usize) -> Span {
        let tokens = self.tokens_of(line);
        tokens[0].span.to(tokens[tokens.len() - 1].span)
    }
}
