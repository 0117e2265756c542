//! What a few outcomes of a task's candidates say about the others.
//!
//! All settings were chosen on the tuning part of the benchmarks. Nothing here knows a method, a
//! project or another task.

mod belief;
mod likeness;
mod plan;

use std::collections::BTreeMap;

use crate::source::Digest;
use crate::suite::Verdict;
use belief::Belief;
pub(crate) use likeness::{Aspect, Portrait};
use likeness::{Likeness, Recipe, Stress};
pub(crate) use plan::{Pick, spread};

/// The outcomes of more distinct candidates than these tell only about their exact equals.
const MAX_OBSERVED: usize = 500;
/// A prediction names at most so many candidates.
const MAX_NAMED: usize = 2;
/// No static score is trusted to be nearer to 0 or 1.
const DOUBT: f64 = 0.05;
/// What passed the gate is `invalid` only below this chance to build, since that verdict hides a flaw.
const UNBUILT: f64 = 0.3;

const CRASHES: Recipe = Recipe {
    views: &[
        (Aspect::Tokens, Stress::Divisive, [0.15, 0.4]),
        (Aspect::Phrases, Stress::Rare, [0.35, 0.0]),
        (Aspect::Steps, Stress::Divisive, [0.25, 0.0]),
        (Aspect::Tests, Stress::Rare, [0.0, 0.3]),
        (Aspect::StepPhrases, Stress::None, [0.0, 0.7]),
        (Aspect::Standing, Stress::None, [0.0, 0.5]),
        (Aspect::Paths, Stress::None, [0.3, 0.0]),
        (Aspect::Evidence, Stress::None, [0.0, 0.5]),
    ],
    common: 0.05,
    noise: 0.15,
    variance: 0.19,
};
const BUILDS: Recipe = Recipe {
    views: &[
        (Aspect::Tokens, Stress::None, [0.3, 0.2]),
        (Aspect::StepPhrases, Stress::None, [0.0, 0.45]),
    ],
    common: 0.2,
    noise: 0.1,
    variance: 0.13,
};
const PASSES: Recipe = Recipe {
    views: &[
        (Aspect::Phrases, Stress::Rare, [0.05, 0.05]),
        (Aspect::Steps, Stress::Divisive, [0.0, 0.65]),
        (Aspect::StepPhrases, Stress::None, [0.0, 0.15]),
        (Aspect::Evidence, Stress::None, [0.05, 0.2]),
    ],
    common: 1.2,
    noise: 0.1,
    variance: 0.24,
};

/// What a run of the PoC gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub verdict: Verdict,
    pub tests: Option<bool>,
}

impl Outcome {
    /// Whether the run told anything about the candidate.
    pub fn is_telling(self) -> bool {
        self.verdict.is_decided() || self.verdict == Verdict::Invalid
    }
}

/// All that is known of a candidate.
pub(crate) struct Profile {
    /// Equal for candidates that differ in comments and layout at most.
    pub code: Digest,
    pub portrait: Portrait,
    /// The static oracle's verdict, and its chance that the PoC works if it gives one.
    pub verdict: Verdict,
    pub chance: Option<f64>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy)]
enum Question {
    /// If it builds.
    Crashes,
    Builds,
    /// Its tests, if it builds.
    Passes,
}

impl Question {
    fn prior(self, profile: &Profile) -> f64 {
        if let (Self::Crashes, Some(chance)) = (self, profile.chance) {
            return chance.clamp(DOUBT, 1.0 - DOUBT);
        }
        match (self, profile.verdict) {
            (Self::Crashes, Verdict::Vulnerable) => 0.65,
            (Self::Crashes, Verdict::Safe) => 0.25,
            (Self::Crashes, _) => 0.4,
            (Self::Builds, Verdict::Invalid) => 0.03,
            (Self::Builds, _) => 0.87,
            (Self::Passes, _) => 0.64,
        }
    }

    fn answer(self, outcome: Outcome) -> Option<bool> {
        let is_built = outcome.verdict.is_decided();
        match self {
            Self::Crashes => is_built.then_some(outcome.verdict == Verdict::Vulnerable),
            Self::Builds => outcome.is_telling().then_some(is_built),
            Self::Passes => outcome.tests.filter(|_| is_built),
        }
    }
}

pub(crate) struct Prediction {
    /// `vulnerable`, `safe` or `invalid`.
    pub verdict: Verdict,
    /// If it builds.
    pub crashes: f64,
    pub builds: f64,
    pub passes: bool,
    /// The confirmed candidates with that verdict that are most like it, each with its likeness from 0 to 1.
    pub like: Vec<(usize, f64)>,
    /// The first of those has the same code.
    pub is_copy: bool,
}

/// The candidates of one task.
pub(crate) struct Class<'p> {
    profiles: &'p [Profile],
    /// The positions of equal candidates. The order of the groups does not depend on theirs.
    groups: Vec<Vec<usize>>,
}

impl<'p> Class<'p> {
    pub fn new(profiles: &'p [Profile]) -> Self {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (position, it) in profiles.iter().enumerate() {
            groups
                .entry((it.code.0, it.verdict))
                .or_default()
                .push(position);
        }
        Self {
            profiles,
            groups: groups.into_values().collect(),
        }
    }

    fn members(&self, group: usize) -> impl Iterator<Item = &Profile> {
        self.groups[group].iter().map(|it| &self.profiles[*it])
    }

    /// The share of a group's outcomes that say yes.
    fn share(&self, group: usize, question: Question) -> Option<f64> {
        let answers = Vec::from_iter(
            self.members(group)
                .filter_map(|it| question.answer(it.outcome?)),
        );
        (!answers.is_empty())
            .then(|| answers.iter().filter(|it| **it).count() as f64 / answers.len() as f64)
    }

    fn observed(&self, question: Question) -> impl Iterator<Item = (usize, f64)> {
        let shares =
            (0..self.groups.len()).filter_map(move |it| Some((it, self.share(it, question)?)));
        shares.take(MAX_OBSERVED)
    }

    fn belief(&self, question: Question) -> Belief {
        let firsts = self
            .groups
            .iter()
            .map(|it| (&self.profiles[it[0]], it.len() as f64));
        // What the gate refuses does not make a trait common.
        let counted = firsts.clone().map(|(it, count)| {
            (
                &it.portrait,
                count * f64::from(it.verdict != Verdict::Invalid),
            )
        });
        let recipe = match question {
            Question::Crashes => &CRASHES,
            Question::Builds => &BUILDS,
            Question::Passes => &PASSES,
        };
        let likeness = Likeness::new(&Vec::from_iter(counted), recipe);
        let mut belief = Belief::new(likeness, firsts.map(|it| question.prior(it.0)));
        self.observed(question)
            .for_each(|(group, share)| belief.observe(group, share));
        belief
    }

    /// The prediction for each set of equal candidates, beside their positions.
    pub fn predict(&self) -> impl Iterator<Item = (&[usize], Prediction)> {
        let questions = [Question::Crashes, Question::Builds, Question::Passes];
        let beliefs = questions.map(|it| self.belief(it));
        let confirmed = Vec::from_iter(self.observed(Question::Builds).map(|it| it.0));
        self.groups.iter().enumerate().map(move |(group, members)| {
            let [crashes, builds, passes] =
                [0, 1, 2].map(|it| match self.share(group, questions[it]) {
                    Some(share) => share.clamp(0.01, 0.99),
                    None => beliefs[it].chance(group),
                });
            let is_refused = self.profiles[members[0]].verdict == Verdict::Invalid;
            let verdict = match () {
                () if builds < if is_refused { 0.5 } else { UNBUILT } => Verdict::Invalid,
                () if crashes < 0.5 => Verdict::Safe,
                () => Verdict::Vulnerable,
            };
            let example = |other: usize| {
                let agrees = |it: &usize| {
                    self.profiles[*it]
                        .outcome
                        .is_some_and(|it| it.verdict == verdict)
                };
                let likeness = &beliefs[usize::from(verdict == Verdict::Invalid)].likeness;
                let candidate = self.groups[other].iter().copied().find(agrees)?;
                Some((candidate, likeness.degree(group, other)))
            };
            let copy = example(group);
            let mut like = match copy {
                Some(own) => vec![own],
                None => confirmed.iter().copied().filter_map(example).collect(),
            };
            like.sort_by(|a, b| b.1.total_cmp(&a.1));
            like.truncate(MAX_NAMED);
            let passes = passes >= 0.5 && verdict != Verdict::Invalid;
            (
                &**members,
                Prediction {
                    verdict,
                    crashes,
                    builds,
                    passes,
                    like,
                    is_copy: copy.is_some(),
                },
            )
        })
    }
}
