//! Code that lies inside a document, and the way from its places back to the document's.

mod notebook;
mod page;

use std::ops::Range;

use super::{Language, LineRange, SourceFile, Unread, is_minified_or_binary};
use crate::finding::{Gap, Location};

/// A kind of document that holds code.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Container {
    Notebook,
    Page,
}

/// Text, with the place in the document of each stretch of it.
#[derive(Clone, Default)]
struct Excerpt {
    text: String,
    /// Bytes of the text and bytes of the document. Where they are equally many, they match one for one.
    pieces: Vec<(Range<usize>, Range<usize>)>,
}

impl Excerpt {
    fn new(text: &str, origin: Range<usize>) -> Self {
        let mut excerpt = Self::default();
        excerpt.push(text, origin);
        excerpt
    }

    fn push(&mut self, text: &str, origin: Range<usize>) {
        let start = self.text.len();
        self.text += text;
        if !text.is_empty() {
            self.pieces.push((start..self.text.len(), origin));
        }
    }

    /// Adds some bytes of another.
    fn copy(&mut self, other: &Self, bytes: Range<usize>) {
        let first = other.pieces.partition_point(|it| it.0.end <= bytes.start);
        let pieces = other.pieces[first..].iter();
        for (own, _) in pieces.take_while(|it| it.0.start < bytes.end) {
            let shared = own.start.max(bytes.start)..own.end.min(bytes.end);
            self.push(&other.text[shared.clone()], other.origin(shared));
        }
    }

    fn origin(&self, bytes: Range<usize>) -> Range<usize> {
        let of_byte = |at: usize| match self.pieces.partition_point(|it| it.0.start <= at) {
            0 => 0..0,
            after => match &self.pieces[after - 1] {
                (own, origin) if own.len() == origin.len() && own.contains(&at) => {
                    let start = origin.start + at - own.start;
                    start..start + 1
                }
                (_, origin) => origin.clone(),
            },
        };
        let last = bytes.end.saturating_sub(1).max(bytes.start);
        of_byte(bytes.start).start..of_byte(last).end
    }

    fn whole(&self) -> Range<usize> {
        self.origin(0..self.text.len())
    }
}

/// Why some of a document's code is left out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Omission {
    /// It is no valid code of the document's language.
    Broken,
    /// It is in another language, or minified.
    Foreign(Unread),
}

/// Code that is left out.
#[derive(Clone)]
pub(crate) struct Omitted {
    pub why: Omission,
    pub gap: Gap,
    pub text: String,
}

/// The code of one document, as one program.
pub(crate) struct Embedded<'d> {
    document: &'d SourceFile,
    /// Whether a text is valid by itself. A part that is not could swallow the parts after it.
    parses: &'d dyn Fn(&str) -> bool,
    code: Excerpt,
    pub omissions: Vec<Omitted>,
}

impl Container {
    pub fn of(path: &str) -> Option<Self> {
        match &*path.rsplit_once('.')?.1.to_ascii_lowercase() {
            "ipynb" => Some(Self::Notebook),
            "html" | "htm" => Some(Self::Page),
            _ => None,
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Notebook => Language::Python,
            Self::Page => Language::JavaScript,
        }
    }

    pub fn open<'d>(
        self,
        document: &'d SourceFile,
        parses: &'d dyn Fn(&str) -> bool,
    ) -> Embedded<'d> {
        let mut embedded = Embedded {
            document,
            parses,
            code: Excerpt::default(),
            omissions: Vec::new(),
        };
        match self {
            Self::Notebook => notebook::read(&mut embedded),
            Self::Page => page::read(&mut embedded),
        }
        embedded
    }
}

impl Embedded<'_> {
    /// Adds a cell or a script, and an `end` that keeps it apart from the next.
    fn add(&mut self, part: &Excerpt, end: &str) {
        if part.text.trim().is_empty() {
            return;
        }
        if is_minified_or_binary(&part.text) {
            let reason = "this code is minified or binary";
            self.omit(Omission::Foreign(Unread::Program), part, reason);
        } else if (self.parses)(&part.text) {
            self.code.copy(part, 0..part.text.len());
            self.code.push(end, part.whole().end..part.whole().end);
        } else {
            self.omit(Omission::Broken, part, "this code does not parse");
        }
    }

    fn omit(&mut self, why: Omission, part: &Excerpt, reason: impl Into<String>) {
        let (location, reason) = (self.document.location(part.whole()), reason.into());
        let (gap, text) = (Gap { location, reason }, part.text.clone());
        self.omissions.push(Omitted { why, gap, text });
    }

    /// The code under the document's name.
    pub fn code(&self) -> SourceFile {
        SourceFile::new(&self.document.path, &self.code.text)
    }

    /// The lines of the [code](Self::code) that come from some lines of the document.
    pub fn lines_from(&self, code: &SourceFile, lines: &[LineRange]) -> Vec<LineRange> {
        let wanted = Vec::from_iter(lines.iter().map(|it| self.document.byte_range(*it)));
        let is_wanted = |line: &LineRange| {
            let own = self.code.origin(code.byte_range(*line));
            (wanted.iter()).any(|it| it.start < own.end && own.start < it.end)
        };
        let all = (1..=code.line_count()).map(|it| LineRange::new(it, it));
        all.filter(is_wanted).collect()
    }

    /// Where a place of the [code](Self::code) lies in the document.
    pub fn locate(&self, code: &SourceFile, at: &Location) -> Location {
        self.document.location(self.code.origin(code.span(at)))
    }
}
