//! Whether a backtracking matcher can take exponential time on a regular expression.
//!
//! It can if some loop of the expression reads one text in two ways, and the match can fail after it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use regex_syntax::hir::{Hir, HirKind, Look};
use rustc_hash::FxHashSet;

use super::pattern::{Alphabet, alphabet};
use crate::source::compiled;

/// Without one, no loop has two ways.
static REPEATED_GROUP: LazyLock<Regex> = LazyLock::new(|| compiled(r"\)\s*[*+{]"));
static LOOK_AROUND: LazyLock<Regex> = LazyLock::new(|| compiled(r"\(\?<?[=!](\\.|[^()\\])*\)"));
/// What the plain syntax lacks, and the escapes and classes within which it means nothing.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?<reference>\\[1-9]|\\k<\w+>|\(\?P=\w+\))|\\[pP]\{\w*\}|\\.|\[(\\.|[^\]\\])*\]|\(\?>|(?<possessive>[*+?}]\+)",
    )
});

/// A repetition with a higher limit counts as endless.
const MANY: u32 = 20;
/// Larger expressions are not judged.
const MAX_PLACES: usize = 200;

/// The places where a character is read, and the ways between them. A way that exists twice is listed twice.
#[derive(Default)]
struct Automaton {
    reads: Vec<Alphabet>,
    next: Vec<Vec<usize>>,
}

/// Where a part of the expression starts and ends reading.
#[derive(Default)]
struct Part {
    first: Vec<usize>,
    last: Vec<usize>,
    must_read: bool,
}

impl Automaton {
    fn place(&mut self, reads: Alphabet) -> Option<Part> {
        let place = Some(self.reads.len()).filter(|it| *it < MAX_PLACES)?;
        self.reads.push(reads);
        self.next.push(Vec::new());
        Some(Part {
            first: vec![place],
            last: vec![place],
            must_read: true,
        })
    }

    fn link(&mut self, from: &Part, to: &Part) {
        from.last
            .iter()
            .for_each(|it| self.next[*it].extend(&to.first));
    }

    fn then(&mut self, mut before: Part, mut after: Part) -> Part {
        self.link(&before, &after);
        if !before.must_read {
            before.first.extend(&after.first);
        }
        if !after.must_read {
            after.last.extend(&before.last);
        }
        Part {
            first: before.first,
            last: after.last,
            must_read: before.must_read || after.must_read,
        }
    }

    fn part(&mut self, hir: &Hir) -> Option<Part> {
        let mut whole = Part::default();
        match hir.kind() {
            HirKind::Class(_) => return self.place(alphabet(hir)),
            // No text gets past the end.
            HirKind::Look(Look::End | Look::EndLF | Look::EndCRLF) => {
                return self.place(Alphabet::default());
            }
            HirKind::Literal(literal) => {
                for character in String::from_utf8_lossy(&literal.0).chars() {
                    let next = self.place(Alphabet::of(&character.to_string()))?;
                    whole = self.then(whole, next);
                }
            }
            HirKind::Alternation(options) => {
                whole.must_read = true;
                for option in options {
                    let part = self.part(option)?;
                    whole.first.extend(part.first);
                    whole.last.extend(part.last);
                    whole.must_read &= part.must_read;
                }
            }
            HirKind::Repetition(repetition) => {
                // A few copies behave as any number does.
                let spare = repetition
                    .max
                    .map(|it| it - repetition.min)
                    .filter(|it| *it < MANY);
                let (needed, copies) = match (repetition.min.min(2), spare) {
                    (needed, Some(spare)) => (needed, needed + spare.min(1)),
                    (needed, None) => (needed, needed.max(1)),
                };
                for copy in 1..=copies {
                    let mut part = self.part(&repetition.sub)?;
                    if copy == copies && spare.is_none() {
                        self.link(&part, &part);
                    }
                    part.must_read &= copy <= needed;
                    whole = self.then(whole, part);
                }
            }
            other => {
                for sub in other.subs() {
                    let next = self.part(sub)?;
                    whole = self.then(whole, next);
                }
            }
        }
        Some(whole)
    }

    /// Whether two different ways that read the same text lead from a place back to it, past none of the `ends`.
    fn has_two_loops(&self, start: usize, ends: &[usize]) -> bool {
        let (mut pending, mut seen) = (vec![(start, start, false)], FxHashSet::default());
        while let Some((one, other, have_parted)) = pending.pop() {
            for (way, a) in self.next[one].iter().enumerate() {
                for (other_way, b) in self.next[other].iter().enumerate() {
                    let state = (*a, *b, have_parted || way != other_way);
                    if !self.reads[*a].meets(self.reads[*b]) || ends.contains(a) || ends.contains(b)
                    {
                        continue;
                    } else if state == (start, start, true) {
                        return true;
                    }
                    pending.extend(seen.insert(state).then_some(state));
                }
            }
        }
        false
    }
}

/// `None` if the expression is too large.
fn has_slow_loop(hir: &Hir) -> Option<bool> {
    let mut automaton = Automaton::default();
    let whole = automaton.part(hir)?;
    // A match that may end within the loop never comes back to try another way.
    let is_loop = |place: &usize| automaton.next[*place].iter().any(|it| it <= place);
    let mut loops = (0..automaton.reads.len()).filter(is_loop);
    Some(loops.any(|it| automaton.has_two_loops(it, &whole.last)))
}

/// `None` if that cannot be told. `parse` reads the plain syntax, with the expression's flags.
pub(super) fn is_exponential(source: &str, parse: impl Fn(&str) -> Option<Hir>) -> Option<bool> {
    if !REPEATED_GROUP.is_match(source) {
        return Some(false);
    }
    let mut is_exact = true;
    // What takes the place of a part has every way to match that the part has.
    let source = LOOK_AROUND.replace_all(source, "");
    let plain = PIECE.replace_all(&source, |piece: &Captures| {
        let wider = match &piece[0] {
            _ if piece.name("reference").is_some() => r"(?s:.*)",
            _ if piece.name("possessive").is_some() => &piece[0][..1],
            "(?>" => "(?:",
            other => return other.to_owned(),
        };
        is_exact = false;
        wider.to_owned()
    });
    has_slow_loop(&parse(&plain)?).filter(|is_slow| is_exact || !is_slow)
}

#[cfg(test)]
mod tests {
    use super::super::pattern::Pattern;

    #[test]
    fn only_a_loop_with_two_readings_that_can_fail_is_exponential() {
        let is_slow =
            |source: &str| Pattern::parse(source, "").map_or(Some(false), |it| it.is_exponential);
        for slow in [
            r"^(a+)+$",
            r"^(\w+\s?)*$",
            r"^(a|aa)+$",
            r"(.*,)*x",
            r"^(\d{1,3})+$",
            r"^(?=.*\d)(\w+-?)+$",
            r"^([a-z]+)*@x",
        ] {
            assert_eq!(is_slow(slow), Some(true), "{slow}");
        }
        for quick in [
            r"(a+)+",
            r"^(\w+\s)*\w+$",
            r"^([a-z]+\.)+[a-z]{2,}$",
            r"^([0-9a-f]{2})+$",
            r"^(\d{1,3}\.){3}\d+$",
            r"^(\w++\s)+$",
            r"^(\w+)\s+\1$",
            r"^(\w+,)+\1$",
            r#"^"(\\.|[^"\\])*"$"#,
        ] {
            assert_eq!(is_slow(quick), Some(false), "{quick}");
        }
        let long = format!("^(a+)+{}$", "b".repeat(300));
        for open in [r"^(\w+\s?)+\1$", r"^(a++)+$", r"^(?=(a+)+$)", &long] {
            assert_eq!(is_slow(open), None, "{open}");
        }
    }
}
