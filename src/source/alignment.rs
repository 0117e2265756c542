//! How the lines of two texts correspond.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::LineRange;
use super::file::saturate;

/// A line diff from an old text to a new one. Line ends make no difference.
pub(crate) struct Alignment {
    steps: Vec<DiffOp>,
    new_lines: usize,
}

impl Alignment {
    pub fn new(old: &str, new: &str) -> Self {
        let old: Vec<_> = old.lines().collect();
        let new: Vec<_> = new.lines().collect();
        Self {
            steps: capture_diff_slices(Algorithm::Myers, &old, &new),
            new_lines: new.len(),
        }
    }

    /// The new lines that were added or replaced, and the two lines around each pure deletion.
    pub fn changed(&self) -> Vec<LineRange> {
        let changes = self.steps.iter().filter(|s| s.tag() != DiffTag::Equal);
        changes.filter_map(|s| self.lines(s.new_range())).collect()
    }

    /// Each run of changes, as the indices of its old lines and of its new ones.
    pub fn hunks(&self) -> impl Iterator<Item = [Range<usize>; 2]> {
        let changes = self.steps.iter().filter(|s| s.tag() != DiffTag::Equal);
        changes.map(|it| [it.old_range(), it.new_range()])
    }

    /// The new lines that stand where the old `lines` stood.
    pub fn carry(&self, lines: LineRange) -> Vec<LineRange> {
        let carried = self.counterparts(lines);
        carried.filter_map(|range| self.lines(range)).collect()
    }

    /// The same without the seams, unless there is nothing else.
    pub fn carry_closely(&self, lines: LineRange) -> Vec<LineRange> {
        let real = self.counterparts(lines).filter(|it| !it.is_empty());
        let real = Vec::from_iter(real.filter_map(|range| self.lines(range)));
        if real.is_empty() {
            self.carry(lines)
        } else {
            real
        }
    }

    /// Whether the old `lines` are all gone, with nothing added anywhere.
    pub fn only_deletes(&self, lines: LineRange) -> bool {
        let adds = |step: &DiffOp| matches!(step.tag(), DiffTag::Insert | DiffTag::Replace);
        !self.steps.iter().any(adds) && self.counterparts(lines).all(|range| range.is_empty())
    }

    fn counterparts(&self, lines: LineRange) -> impl Iterator<Item = Range<usize>> {
        let (start, end) = (lines.first.saturating_sub(1) as usize, lines.last as usize);
        self.steps.iter().filter_map(move |step| {
            let (tag, old, new) = step.as_tag_tuple();
            let shift = |index: usize| index - old.start + new.start;
            (old.start < end && start < old.end).then(|| match tag {
                DiffTag::Equal => shift(start.max(old.start))..shift(end.min(old.end)),
                _ => new.clone(),
            })
        })
    }

    /// Indices as lines. An empty range is a seam, and stands for the lines on both sides.
    fn lines(&self, indices: Range<usize>) -> Option<LineRange> {
        let (first, last) = if indices.is_empty() {
            (indices.start.max(1), self.new_lines.min(indices.start + 1))
        } else {
            (indices.start + 1, indices.end)
        };
        (first <= last).then(|| LineRange::new(saturate(first), saturate(last)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::{Region, seeded};

    #[test]
    fn a_pure_deletion_marks_its_seam() {
        let seam = |new| Alignment::new("a\nb\nc\n", new).changed();
        assert_eq!(seam("a\nc\n"), [LineRange::new(1, 2)]);
        assert_eq!(seam("b\nc\n"), [LineRange::new(1, 1)]);
        assert_eq!(seam("a\nb\n"), [LineRange::new(2, 2)]);
        assert_eq!(seam(""), []);
    }

    #[test]
    fn line_ends_are_no_change() {
        assert_eq!(Alignment::new("a\nb\n", "a\r\nb").changed(), []);
    }

    proptest! {
        #![proptest_config(seeded())]

        /// Every line is unique, so there is one right answer for each.
        #[test]
        fn a_region_follows_its_lines(
            edits in prop::collection::vec((any::<bool>(), 0..3usize), 12),
            first in 1..=8u32,
            length in 0..5u32,
        ) {
            let old: String = (1..=12).map(|line| format!("{line}\n")).collect();
            let mut new = Vec::new();
            for (line, (kept, added)) in (1..).zip(edits) {
                new.extend(kept.then(|| line.to_string()));
                new.extend((0..added).map(|n| format!("added {line}.{n}")));
            }
            let alignment = Alignment::new(&old, &new.join("\n"));
            let region = LineRange::new(first, first + length);
            let carried = Region::of("", alignment.carry(region));
            let changed = Region::of("", alignment.changed());

            for (number, text) in (1..).zip(&new) {
                let line = LineRange::new(number, number);
                let holds = |region: &Region| region.lines("").iter().any(|r| r.overlaps(line));
                match text.parse::<u32>() {
                    Err(_) => prop_assert!(holds(&changed)),
                    Ok(was) if region.overlaps(LineRange::new(was, was)) => {
                        prop_assert!(holds(&carried));
                    }
                    Ok(_) => prop_assert!(!holds(&carried) || holds(&changed)),
                }
            }
        }
    }
}
