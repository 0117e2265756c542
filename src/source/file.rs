//! One file's text, and the conversions between bytes, lines and columns.

use std::fmt;
use std::ops::Range;

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::finding::Location;

/// Whole lines, counted from 1. Both ends are inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LineRange {
    pub first: u32,
    pub last: u32,
}

impl LineRange {
    pub fn new(first: u32, last: u32) -> Self {
        Self { first, last }
    }

    /// Refuses a range from a user that holds no line.
    pub fn checked(self) -> Result<Self> {
        ensure!(self.first >= 1, "lines count from 1");
        ensure!(self.first <= self.last, "the first line is after the last");
        Ok(self)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl From<&Location> for LineRange {
    /// The lines that hold a location's text. The end column is exclusive, so a location that
    /// ends at the start of a line does not reach into that line.
    fn from(at: &Location) -> Self {
        let stops_short = at.end_column == 1 && at.end_line > at.line;
        Self::new(at.line, at.end_line - u32::from(stops_short))
    }
}

impl fmt::Display for LineRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.first, self.last)
    }
}

/// A file of a project. Only `\n` ends a line, so CRLF text has the same lines as LF text.
#[derive(Clone, Debug)]
pub(crate) struct SourceFile {
    /// Path within the repository, with `/` between folders.
    pub path: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
        }
    }

    /// The number of lines. A last newline starts no further line, and an empty file has one.
    pub fn line_count(&self) -> u32 {
        saturate(self.line_starts().len() - usize::from(self.text.ends_with('\n')))
    }

    /// Some lines, and as many around them as fit into so many bytes. Two are taken before for each one after.
    pub fn window(&self, mut lines: LineRange, bytes: usize) -> LineRange {
        let fits = |it: &LineRange| {
            it.first > 0 && it.last <= self.line_count() && self.byte_range(*it).len() <= bytes
        };
        loop {
            let before = lines;
            for (up, down) in [(1, 0), (1, 0), (0, 1)] {
                lines = Some(LineRange::new(lines.first - up, lines.last + down))
                    .filter(fits)
                    .unwrap_or(lines);
            }
            if lines == before {
                return lines;
            }
        }
    }

    pub fn all_lines(&self) -> LineRange {
        LineRange::new(1, self.line_count())
    }

    /// The part of a range that the file has. A range wholly past its end is refused.
    pub fn clamp(&self, lines: LineRange) -> Result<LineRange> {
        let (path, count) = (&self.path, self.line_count());
        ensure!(
            lines.first <= count,
            "lines {lines} lie past the end of {path}, which has {count}"
        );
        Ok(LineRange::new(lines.first, lines.last.min(count)))
    }

    /// The location of a range of bytes, clamped to the text.
    pub fn location(&self, bytes: Range<usize>) -> Location {
        let (line, column) = self.position(bytes.start);
        let (end_line, end_column) = self.position(bytes.end.max(bytes.start));
        Location {
            file: self.path.clone(),
            line,
            column,
            end_line,
            end_column,
        }
    }

    /// `FILE:LINE:COLUMN` of the start of some bytes.
    pub fn place(&self, bytes: Range<usize>) -> String {
        let at = self.location(bytes);
        format!("{}:{}:{}", at.file, at.line, at.column)
    }

    /// Some bytes of the text, on one line and short enough for a message.
    pub fn quote(&self, bytes: Range<usize>) -> String {
        const LENGTH: usize = 60;
        let words = self.text.get(bytes).unwrap_or_default().split_whitespace();
        let mut quote = words.take(LENGTH).collect::<Vec<_>>().join(" ");
        if let Some((cut, _)) = quote.char_indices().nth(LENGTH) {
            quote.replace_range(cut.., "…");
        }
        quote
    }

    /// The bytes of whole lines with their line ends, clamped to the text.
    pub fn byte_range(&self, lines: LineRange) -> Range<usize> {
        self.bytes_of(lines.first.saturating_sub(1) as usize..lines.last as usize)
    }

    /// The same for lines that count from 0, and may be none.
    pub fn bytes_of(&self, lines: Range<usize>) -> Range<usize> {
        let start_of = |index: usize| {
            let start = self.line_starts().get(index);
            start.copied().unwrap_or(self.text.len())
        };
        let start = start_of(lines.start);
        start..start_of(lines.end).max(start)
    }

    /// The bytes of a location, clamped to the text: the inverse of [`Self::location`].
    pub fn span(&self, at: &Location) -> Range<usize> {
        let start = self.offset(at.line, at.column);
        start..self.offset(at.end_line, at.end_column).max(start)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_newlines = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(after_newlines).collect()
        })
    }

    fn position(&self, offset: usize) -> (u32, u32) {
        let offset = self.text.floor_char_boundary(offset);
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        let column = self.text[starts[line - 1]..offset].chars().count() + 1;
        (saturate(line), saturate(column))
    }

    fn offset(&self, line: u32, column: u32) -> usize {
        let bytes = self.byte_range(LineRange::new(line, line));
        let text = self.text[bytes.clone()].trim_end_matches('\n');
        let character = text.char_indices().nth(column.saturating_sub(1) as usize);
        bytes.start + character.map_or(text.len(), |(at, _)| at)
    }
}

pub(super) fn saturate(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_crlf_keeps_lines() {
        let file = SourceFile::new("a.c", "é = 1;\r\n\tü = 2;\r\n");
        let start = file.text.find("= 2").unwrap();
        let at = file.location(start..start + 3);
        assert_eq!((at.line, at.column, at.end_column), (2, 4, 7));
        assert_eq!(&file.text[file.span(&at)], "= 2");
        assert_eq!(file.line_count(), 2);
    }

    #[test]
    fn ranges_are_clamped() {
        let file = SourceFile::new("a.c", "é\nb");
        let at = file.location(1..99);
        assert_eq!(
            (at.line, at.column, at.end_line, at.end_column),
            (1, 1, 2, 2)
        );
        assert_eq!(file.byte_range(LineRange::new(0, 1)), 0..3);
        assert_eq!(file.byte_range(LineRange::new(2, u32::MAX)), 3..4);
        assert_eq!(file.byte_range(LineRange::new(7, 1)), 4..4);
    }

    #[test]
    fn a_location_that_ends_with_its_newline_stays_on_its_line() {
        let file = SourceFile::new("a.c", "a\nb\n");
        assert_eq!(LineRange::from(&file.location(0..2)), LineRange::new(1, 1));
    }
}
