//! How alike two candidates of one task are.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::source::key_of;

/// A way to look at a candidate.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aspect {
    Tokens,
    /// Three tokens in a row.
    Phrases,
    /// What its region does, whatever the spelling.
    Steps,
    /// The steps that test something.
    Tests,
    /// Two words in a row within a step.
    StepPhrases,
    /// Its static verdict, and how it stands to each criterion of the query.
    Standing,
    /// The steps of its findings.
    Paths,
    /// What its calibrated score rests on.
    Evidence,
}

/// The traits of a candidate, by aspect.
#[derive(Clone, Default, Hash)]
pub(crate) struct Portrait([Vec<u64>; 8]);

impl Portrait {
    pub fn add(&mut self, aspect: Aspect, traits: impl IntoIterator<Item = impl Hash>) {
        let all = &mut self.0[aspect as usize];
        all.extend(traits.into_iter().map(key_of));
        all.sort_unstable();
        all.dedup();
    }
}

/// Which traits count most.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stress {
    None,
    Rare,
    /// Those that part the task's candidates evenly.
    Divisive,
}

impl Stress {
    /// The square of the weight of a trait that so many of all have.
    fn square(self, some: f64, all: f64) -> f64 {
        match self {
            Self::None => 1.0,
            Self::Rare => ((all + 1.0) / some).ln().powi(2),
            Self::Divisive => (some - 0.8) * (all - some + 0.2),
        }
    }
}

/// A weighted sum of cosines, each raised to a power. The fourth power rewards only a close match.
pub(super) struct Recipe {
    /// Each with the weights of its cosine and of the cosine's fourth power.
    pub views: &'static [(Aspect, Stress, [f64; 2])],
    /// The weight of what all candidates of a task share.
    pub common: f64,
    /// That of what no other candidate tells.
    pub noise: f64,
    /// What all weights are scaled to add up to.
    pub variance: f64,
}

/// One aspect of all candidates.
struct View {
    weights: [f64; 2],
    /// By the number of a trait.
    squares: Vec<f64>,
    /// For each candidate: the numbers of its traits in order, and their length as a vector.
    traits: Vec<(Vec<u32>, f64)>,
}

impl View {
    /// Each portrait comes with the number of candidates that it counts as.
    fn new(
        portraits: &[(&Portrait, f64)],
        (aspect, stress, weights): (Aspect, Stress, [f64; 2]),
    ) -> Self {
        let (mut numbers, mut counts) = (FxHashMap::default(), Vec::new());
        let mut numbered = |(portrait, count): &(&Portrait, f64)| {
            let mut own = Vec::from_iter(portrait.0[aspect as usize].iter().map(|it| {
                let number = *numbers.entry(*it).or_insert(counts.len());
                counts.resize(numbers.len(), 0.0);
                counts[number] += count;
                number as u32
            }));
            own.sort_unstable();
            own
        };
        let traits = Vec::from_iter(portraits.iter().map(&mut numbered));
        let all = portraits.iter().map(|it| it.1).sum::<f64>().max(1.0);
        let squares = Vec::from_iter(
            counts
                .iter()
                .map(|it: &f64| stress.square(it.max(1.0), all)),
        );
        let measured = |own: Vec<u32>| {
            let length = own
                .iter()
                .map(|it| squares[*it as usize])
                .sum::<f64>()
                .sqrt();
            (own, length)
        };
        Self {
            weights,
            traits: traits.into_iter().map(measured).collect(),
            squares,
        }
    }

    /// Two that have no traits are alike.
    fn cosine(&self, first: usize, second: usize) -> f64 {
        let ((a, length_a), (b, length_b)) = (&self.traits[first], &self.traits[second]);
        if a.is_empty() || b.is_empty() {
            return f64::from(a.len() == b.len());
        }
        let (mut i, mut j, mut shared) = (0, 0, 0.0);
        while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
            if x == y {
                shared += self.squares[*x as usize];
            }
            (i, j) = (i + usize::from(x <= y), j + usize::from(y <= x));
        }
        shared / (length_a * length_b)
    }
}

/// The covariance of the outcomes of a task's candidates.
pub(super) struct Likeness {
    views: Vec<View>,
    common: f64,
    scale: f64,
    pub noise: f64,
}

impl Likeness {
    /// An aspect that no candidate has is left out, such as the steps in a run of `native` alone.
    pub fn new(portraits: &[(&Portrait, f64)], recipe: &Recipe) -> Self {
        let mut views = Vec::from_iter(recipe.views.iter().map(|it| View::new(portraits, *it)));
        views.retain(|it| !it.squares.is_empty());
        let weights: f64 = views.iter().flat_map(|it| it.weights).sum();
        let scale = recipe.variance / (weights + recipe.common + recipe.noise);
        Self {
            views,
            common: recipe.common,
            scale,
            noise: recipe.noise * scale,
        }
    }

    /// From 0 to 1, without what all candidates share.
    pub fn degree(&self, first: usize, second: usize) -> f64 {
        let [pair, whole] =
            [second, first].map(|it| self.between(first, it) - self.scale * self.common);
        pair / whole.max(f64::EPSILON)
    }

    pub fn between(&self, first: usize, second: usize) -> f64 {
        let of = |view: &View| {
            let cosine = view.cosine(first, second);
            view.weights[0] * cosine + view.weights[1] * cosine.powi(4)
        };
        self.scale * (self.common + self.views.iter().map(of).sum::<f64>())
    }
}
