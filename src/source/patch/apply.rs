//! Finds each hunk's place in a text and makes its changes.

use anyhow::{Context, Result, bail, ensure};

use super::{Hunk, Mark};

/// Applies hunks, in any order, to a text. Added lines take the text's line ends.
pub(super) fn hunks(text: &str, hunks: &[Hunk]) -> Result<String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut removed = vec![false; lines.len()];
    let mut added_before = vec![Vec::new(); lines.len() + 1];
    let mut search = Search::default();
    for (number, hunk) in (1..).zip(hunks) {
        let place = search.place(hunk, &lines);
        let mut at = place.with_context(|| format!("hunk {number}"))?;
        for (mark, line) in &hunk.lines {
            if *mark == Mark::Added {
                added_before[at].push(line.as_str());
                continue;
            }
            if *mark == Mark::Removed {
                ensure!(!removed[at], "hunk {number} overlaps an earlier one");
                removed[at] = true;
            }
            at += 1;
        }
    }

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut patched = String::with_capacity(text.len());
    for (at, added) in added_before.iter().enumerate() {
        let kept = lines.get(at).filter(|_| !removed[at]);
        for line in added.iter().chain(kept) {
            patched.extend([line, newline]);
        }
    }
    Ok(patched)
}

/// What the hunks placed so far say about the next one.
#[derive(Default)]
struct Search {
    /// How far the last hunk lay from its stated place.
    drift: isize,
    /// The index after the last hunk's first line.
    passed: usize,
}

impl Search {
    /// The index of the hunk's first old line.
    fn place(&mut self, hunk: &Hunk, lines: &[&str]) -> Result<usize> {
        let old: Vec<&str> = hunk.old_lines().collect();
        let stated = hunk.starts.map(|(old_start, _)| old_start);
        if old.is_empty() {
            // Without old lines, the header names the line after which the new ones go.
            let after = stated.or(lines.is_empty().then_some(0));
            let after = after.context("it has neither context nor a line number")?;
            return Ok(after.saturating_add_signed(self.drift).min(lines.len()));
        }

        let mut places = matches(lines, &old, |a, b| a == b);
        if places.is_empty() {
            places = matches(lines, &old, |a, b| {
                a.split_whitespace().eq(b.split_whitespace())
            });
        }
        if places.iter().any(|&at| at >= self.passed) && stated.is_none() {
            places.retain(|&at| at >= self.passed);
        }
        let place = match (places.as_slice(), stated) {
            ([], _) => bail!("its lines are not in the file: `{}`", missing(lines, &old)),
            (&[only], None) => only,
            (_, None) => bail!("it fits in several places and has no line number"),
            (_, Some(line)) => {
                let index = line.saturating_sub(1).min(lines.len());
                let expected = index.saturating_add_signed(self.drift);
                places.sort_by_key(|at| at.abs_diff(expected));
                self.drift = places[0].cast_signed() - index.cast_signed();
                places[0]
            }
        };
        self.passed = place + 1;
        Ok(place)
    }
}

fn matches(lines: &[&str], old: &[&str], same: fn(&str, &str) -> bool) -> Vec<usize> {
    let fits = |window: &[&str]| window.iter().zip(old).all(|(a, b)| same(a, b));
    let windows = lines.windows(old.len()).enumerate();
    windows.filter(|(_, w)| fits(w)).map(|(at, _)| at).collect()
}

/// The line to quote when a hunk does not fit: one that is nowhere in the file, or else the first.
fn missing<'h>(lines: &[&str], old: &[&'h str]) -> &'h str {
    let is_absent = |line: &&&str| lines.iter().all(|other| other.trim() != line.trim());
    old.iter().find(is_absent).unwrap_or(&old[0]).trim()
}
