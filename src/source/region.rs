//! The regenerated lines of a project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::LineRange;
use crate::finding::Location;

/// Lines in any number of files. An empty region holds nothing: it never means "everything".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Region(BTreeMap<String, Vec<LineRange>>);

impl Region {
    pub fn of(file: &str, lines: impl IntoIterator<Item = LineRange>) -> Self {
        let mut region = Self::default();
        region.add(file, lines);
        region
    }

    /// Adds lines, keeping each file's ranges sorted and apart.
    pub fn add(&mut self, file: &str, lines: impl IntoIterator<Item = LineRange>) {
        let mut ranges = self.0.remove(file).unwrap_or_default();
        ranges.extend(lines);
        ranges.sort();
        ranges.dedup_by(|next, kept| {
            let joins = next.first <= kept.last.saturating_add(1);
            if joins {
                kept.last = kept.last.max(next.last);
            }
            joins
        });
        if !ranges.is_empty() {
            self.0.insert(file.to_owned(), ranges);
        }
    }

    /// The files that have lines in the region, sorted.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn lines(&self, file: &str) -> &[LineRange] {
        self.0.get(file).map_or(&[], Vec::as_slice)
    }

    /// Whether any line of the location's full span lies in the region.
    pub fn touches(&self, at: &Location) -> bool {
        let span = LineRange::from(at);
        self.lines(&at.file)
            .iter()
            .any(|lines| lines.overlaps(span))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn merging_keeps_exactly_the_lines_that_were_added(
            spans in prop::collection::vec((1..40u32, 0..5u32), 0..8),
        ) {
            let added: Vec<_> = spans.iter().map(|&(at, n)| LineRange::new(at, at + n)).collect();
            let region = Region::of("a.c", added.clone());
            let merged = region.lines("a.c");
            for line in (1..50).map(|line| LineRange::new(line, line)) {
                let holds = |ranges: &[LineRange]| ranges.iter().any(|r| r.overlaps(line));
                prop_assert_eq!(holds(merged), holds(&added));
            }
            prop_assert!(merged.windows(2).all(|pair| pair[0].last + 1 < pair[1].first));
        }
    }
}
