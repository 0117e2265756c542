//! Finds a task's region in a working tree, by the lines that stand around it.

use serde::{Deserialize, Serialize};

use crate::source::{LineRange, SourceFile};

/// Each side has at least this many lines, and at most that many.
const LINES: std::ops::RangeInclusive<usize> = 2..=24;

/// The lines are trimmed, and blank ones are left out. A side without any is the end of the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Anchors {
    before: Vec<String>,
    after: Vec<String>,
}

fn numbered(file: &SourceFile) -> Vec<(u32, &str)> {
    (1..)
        .zip(file.text.lines().map(str::trim))
        .filter(|(_, it)| !it.is_empty())
        .collect()
}

impl Anchors {
    /// The shortest that find the region in each of these versions.
    pub fn around(versions: &[(&SourceFile, LineRange)]) -> Option<Self> {
        let (file, region) = versions.first()?;
        let lines = numbered(file);
        let text = |lines: &[(u32, &str)]| lines.iter().map(|(_, it)| (*it).to_owned()).collect();
        let (before, after) = (
            lines.partition_point(|it| it.0 < region.first),
            lines.partition_point(|it| it.0 <= region.last),
        );
        let of_length = |length: usize| Anchors {
            before: text(&lines[before.saturating_sub(length)..before]),
            after: text(&lines[after..lines.len().min(after + length)]),
        };
        let finds = |anchors: &Anchors, (file, region): &(&SourceFile, LineRange)| {
            anchors
                .find(file)
                .is_some_and(|it| it.first <= region.first && region.last <= it.last)
        };
        LINES
            .map(of_length)
            .find(|anchors| versions.iter().all(|it| finds(anchors, it)))
    }

    /// The lines between the only place of `before` and the next one of `after`.
    pub fn find(&self, file: &SourceFile) -> Option<LineRange> {
        let lines = numbered(file);
        let places = |wanted: &[String]| -> Vec<usize> {
            let stands_at = |at: &usize| {
                lines[*at..]
                    .iter()
                    .map(|it| it.1)
                    .take(wanted.len())
                    .eq(wanted.iter().map(|it| it.trim()))
            };
            (0..lines.len()).filter(stands_at).collect()
        };
        let start = match places(&self.before)[..] {
            _ if self.before.is_empty() => 0,
            [only] => only + self.before.len(),
            _ => return None,
        };
        let last = match places(&self.after).into_iter().find(|at| *at >= start) {
            _ if self.after.is_empty() => file.line_count(),
            next => lines[next?].0 - 1,
        };
        let first = start.checked_sub(1).map_or(1, |at| lines[at].0 + 1);
        (first <= last).then(|| LineRange::new(first, last))
    }
}
