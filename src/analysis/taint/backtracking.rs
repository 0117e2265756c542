//! Whether a backtracking matcher can take exponential time on a regular expression.
//!
//! It can if some loop of the expression reads one text in two ways, and the match can fail after it.

use regex_syntax::hir::{Hir, HirKind, Look};
use rustc_hash::FxHashSet;

use super::pattern::{Alphabet, alphabet};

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

pub(super) fn is_exponential(hir: &Hir) -> bool {
    let mut automaton = Automaton::default();
    let Some(whole) = automaton.part(hir) else {
        return false;
    };
    // A match that may end within the loop never comes back to try another way.
    let is_loop = |place: &usize| automaton.next[*place].iter().any(|it| it <= place);
    (0..automaton.reads.len())
        .filter(is_loop)
        .any(|it| automaton.has_two_loops(it, &whole.last))
}

#[cfg(test)]
mod tests {
    use super::super::pattern::Pattern;

    #[test]
    fn only_a_loop_with_two_readings_that_can_fail_is_exponential() {
        let is_slow =
            |source: &str| Pattern::parse(source, "").is_some_and(|it| it.is_exponential());
        for slow in [
            r"^(a+)+$",
            r"^(\w+\s?)*$",
            r"^(a|aa)+$",
            r"(.*,)*x",
            r"^(\d{1,3})+$",
            r"^(?=.*\d)(\w+-?)+$",
            r"^([a-z]+)*@x",
        ] {
            assert!(is_slow(slow), "{slow}");
        }
        for quick in [
            r"(a+)+",
            r"^(\w+\s)*\w+$",
            r"^([a-z]+\.)+[a-z]{2,}$",
            r"^([0-9a-f]{2})+$",
            r"^(\d{1,3}\.){3}\d+$",
            r"^(a++)+$",
            r#"^"(\\.|[^"\\])*"$"#,
        ] {
            assert!(!is_slow(quick), "{quick}");
        }
    }
}
