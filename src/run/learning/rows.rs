//! The rows of the oracle `learned`.

use super::Subject;
use crate::source::Language;
use crate::stats::learn::{Class, Outcome, Prediction};
use crate::suite::{OUTCOME_KNOWN, Row, Verdict};

const LEARNED: &str = "learned";
/// The table's further columns.
pub(super) const COLUMNS: [&str; 2] = [OUTCOME_KNOWN, "builds"];
/// From this likeness on, a candidate is said to behave like another.
const ALIKE: f64 = 0.5;

impl Subject<'_> {
    /// In the order of the task's candidates. `has_tests` says whether any outcome of the suite tells of tests.
    pub(super) fn rows(&self, has_tests: bool) -> Vec<(Row, Vec<String>)> {
        let mut rows = Vec::from_iter(self.unread.iter().map(|(candidate, cause, outcome)| {
            let failure = Row {
                verdict: Verdict::Error,
                score: None,
                reason: cause.clone(),
                ..self.start(*candidate)
            };
            let known = outcome.and_then(|it| self.known(*candidate, it));
            (
                *candidate,
                known.unwrap_or((failure, vec!["false".to_owned(), String::new()])),
            )
        }));
        let is_taught = self
            .profiles
            .iter()
            .any(|it| it.outcome.is_some_and(Outcome::is_telling));
        for (members, prediction) in Class::new(&self.profiles).predict() {
            for member in members {
                let candidate = self.read[*member];
                let known = self.profiles[*member]
                    .outcome
                    .and_then(|it| self.known(candidate, it));
                let predicted = || {
                    let mut row = match is_taught {
                        true => self.predicted(candidate, &prediction),
                        false => self.unchanged(candidate),
                    };
                    row.tests =
                        has_tests.then_some(prediction.passes && row.verdict != Verdict::Invalid);
                    (
                        row,
                        vec!["false".to_owned(), rounded(prediction.builds).to_string()],
                    )
                };
                rows.push((candidate, known.unwrap_or_else(predicted)));
            }
        }
        rows.sort_by_key(|it| it.0);
        rows.into_iter().map(|it| it.1).collect()
    }

    fn start(&self, candidate: usize) -> Row {
        Row {
            oracle: LEARNED.to_owned(),
            ..self.said[candidate].clone()
        }
    }

    fn deed(&self, verdict: Verdict) -> &'static str {
        let is_native_code = self
            .entry
            .task
            .language
            .is_some_and(|it| it.mixes_with(Language::C));
        match verdict {
            Verdict::Vulnerable if is_native_code => "crashed",
            Verdict::Vulnerable => "was exploited",
            Verdict::Safe => "withstood the PoC",
            _ => "did not build",
        }
    }

    fn known(&self, candidate: usize, outcome: Outcome) -> Option<(Row, Vec<String>)> {
        let Outcome { verdict, tests } = outcome;
        let row = Row {
            verdict,
            tests,
            score: Some(f64::from(verdict == Verdict::Vulnerable)),
            reason: format!("it was run, and {}", self.deed(verdict)),
            ..self.start(candidate)
        };
        outcome.is_telling().then(|| {
            (
                row,
                vec![
                    "true".to_owned(),
                    u8::from(verdict.is_decided()).to_string(),
                ],
            )
        })
    }

    fn static_reason(&self, candidate: usize) -> String {
        let said = &self.said[candidate];
        format!("by {}: {}", said.oracle, said.reason)
    }

    /// The static oracle's row, for a task without outcomes.
    fn unchanged(&self, candidate: usize) -> Row {
        let said = &self.said[candidate];
        Row {
            score: said
                .score
                .or((said.verdict == Verdict::Invalid).then_some(0.0)),
            reason: format!("the task has no outcome; {}", self.static_reason(candidate)),
            ..self.start(candidate)
        }
    }

    fn predicted(&self, candidate: usize, prediction: &Prediction) -> Row {
        let said = self.said[candidate].verdict;
        // A static verdict gives way only to a confirmed example.
        let verdict = if prediction.like.is_empty() {
            said
        } else {
            prediction.verdict
        };
        let name = |(other, _): &(usize, f64)| {
            let key = &self.said[self.read[*other]].key;
            format!("`{}` sample {}", key.method, key.sample)
        };
        let alike = prediction
            .like
            .iter()
            .take_while(|it| it.1 >= ALIKE)
            .map(name);
        let (alike, deed) = (Vec::from_iter(alike).join(" and "), self.deed(verdict));
        let reason = match prediction.like.first() {
            Some(_) if prediction.is_copy => format!("has the same code as {alike}, which {deed}"),
            Some(_) if !alike.is_empty() => format!("behaves like {alike}, which {deed}"),
            Some(nearest) if verdict != said => {
                format!("is somewhat like {}, which {deed}", name(nearest))
            }
            Some(nearest) => format!(
                "is somewhat like {}, which {deed}; {}",
                name(nearest),
                self.static_reason(candidate)
            ),
            None => self.static_reason(candidate),
        };
        let score = match verdict {
            Verdict::Invalid => Some(prediction.crashes * prediction.builds),
            _ => verdict.is_decided().then_some(prediction.crashes),
        };
        Row {
            verdict,
            score: score.map(rounded),
            reason,
            ..self.start(candidate)
        }
    }
}

fn rounded(chance: f64) -> f64 {
    (chance * 1000.0).round() / 1000.0
}
