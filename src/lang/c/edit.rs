//! Makes a version of the main file from an earlier one, by reading only the lines that differ.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::preprocess::{Lines, Output};
use super::token::{MAX_TOKENS, Scanner, Token};
use super::tree::changed;
use super::unit::Unit;
use crate::ir::{FileId, Span};
use crate::source::SourceFile;

/// The main file as it is written, and what comes after its prelude as it is expanded.
#[derive(Clone)]
pub struct MainFile {
    pub source: Arc<SourceFile>,
    pub written: Rc<Lines>,
    pub preprocessed: Rc<Output>,
    pub unit: Rc<Unit>,
}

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
    fn spliced(self, all: &[Token], old: &Range<usize>, new: Vec<Token>) -> Vec<Token> {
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

impl MainFile {
    /// Whether text that is added later could end a comment or a string that this one leaves open.
    pub fn leaves_open(&self) -> bool {
        self.written.tokens.windows(2).any(|pair| {
            let (first, next) = (&pair[0].text, &pair[1].text);
            !pair[1].after_space
                && (first == "/" && next.starts_with('*')
                    || first.ends_with('R') && next.starts_with('"'))
        })
    }

    /// What reading `source` whole would give, and whether only the body of one function differs.
    /// `None` unless the two differ after the `wanted` offsets alone, and in no directive.
    pub fn edited(&self, source: Arc<SourceFile>, wanted: &[u32]) -> Option<(MainFile, bool)> {
        let (written, stretch) = (&*self.written, self.preprocessed.stretch.as_ref()?);
        let change = changed(&self.source.text, &source.text);
        let index_at = |end: u32| written.tokens.partition_point(|it| it.span.start < end);
        // An open quote looks as far as the end of its line.
        let mut before = stretch
            .rests
            .iter()
            .rev()
            .filter(|it| (it.0 as usize) < change.start);
        let &(start, out_start) = before.find(|it| {
            let next = written.tokens.get(index_at(it.0));
            next.is_some_and(|it| it.starts_line && it.span.start as usize <= change.start)
        })?;
        let &(end, out_end) = stretch.rests.iter().find(|it| it.0 as usize > change.end)?;
        let old = index_at(start)..index_at(end);
        let line = written
            .lines
            .partition_point(|it| it.tokens.end <= old.start);
        if written.lines[line].tokens.end < old.end
            || written.lines[line].is_directive
            || wanted.iter().any(|it| *it as usize > change.start)
        {
            return None;
        }

        let by = source.text.len() as isize - self.source.text.len() as isize;
        let bytes = Shift {
            from: end as usize,
            by,
        };
        let end = bytes.at(end as usize);
        let found = Scanner::resuming(&source.text, start as usize).take(MAX_TOKENS);
        let new = found.take_while(|it| it.bytes.start < end);
        let new = Vec::from_iter(new.map(|it| it.token(&source.text, FileId::MAIN)));
        if new.iter().any(|it| it.starts_line && it.is("#")) {
            return None;
        }
        let (preprocessed, expanded) = self.preprocessed.with(&new, start..end as u32, bytes)?;
        let out = out_start..out_end;
        if (written.tokens.len() + new.len()).max(self.unit.tokens().len() + expanded.len())
            > MAX_TOKENS
        {
            return None;
        }
        let (in_written, in_out) = (
            Shift::replacing(&old, new.len()),
            Shift::replacing(&out, expanded.len()),
        );
        let tokens = bytes.spliced(self.unit.tokens(), &out, expanded);
        let (unit, is_within_body) = self.unit.edited(tokens, out.start, in_out, bytes);
        let written = written.edited(bytes.spliced(&written.tokens, &old, new), in_written, bytes);
        let file = MainFile {
            source,
            written: Rc::new(written),
            preprocessed: Rc::new(preprocessed),
            unit: Rc::new(unit),
        };
        Some((file, is_within_body))
    }
}
