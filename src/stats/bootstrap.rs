//! Intervals by drawing whole tasks anew, since the candidates of one task are not independent.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Distribution};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::figure::{Figure, Interval, defined};

/// One binomial draw costs as much as about this many draws of a single task.
const BINOMIAL_COST: usize = 16;

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Bootstrap {
    /// 0 gives no intervals.
    pub resamples: u32,
    pub seed: u64,
}

/// Sums, kept by task. Tasks that add the same amounts are one kind, so a million small ones cost little.
pub(super) struct Tally {
    width: usize,
    /// For each kind: how many tasks, and what each adds to which sum.
    kinds: Vec<(u32, Vec<(usize, f64)>)>,
    /// For each task that adds anything: its kind.
    tasks: Vec<u32>,
}

/// The random numbers of one round, whichever thread it runs on.
pub(super) fn random(seed: u64, round: u32) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(round))
}

impl Tally {
    /// Each entry is a task, one of `width` sums, and an amount. A task's entries stand together.
    pub fn new(width: usize, entries: impl IntoIterator<Item = (u32, usize, f64)>) -> Self {
        let mut tally = Self {
            width,
            kinds: Vec::new(),
            tasks: Vec::new(),
        };
        let mut known: FxHashMap<Vec<(usize, u64)>, u32> = FxHashMap::default();
        let (mut entries, mut own) = (
            entries.into_iter().filter(|it| it.2 != 0.0).peekable(),
            Vec::new(),
        );
        while let Some((task, sum, amount)) = entries.next() {
            own.push((sum, amount));
            if entries.peek().is_some_and(|next| next.0 == task) {
                continue;
            }
            own.sort_by_key(|it| it.0);
            let merge =
                |run: &[(usize, f64)]| (run[0].0, run.iter().map(|it| it.1).sum::<f64>().to_bits());
            let amounts = own.chunk_by(|a, b| a.0 == b.0).map(merge).collect();
            let kind = *known.entry(amounts).or_insert_with_key(|amounts| {
                tally.kinds.push((
                    0,
                    amounts
                        .iter()
                        .map(|(sum, bits)| (*sum, f64::from_bits(*bits)))
                        .collect(),
                ));
                tally.kinds.len() as u32 - 1
            });
            tally.kinds[kind as usize].0 += 1;
            tally.tasks.push(kind);
            own.clear();
        }
        tally
    }

    pub fn sums(&self) -> Vec<f64> {
        self.weighted(self.kinds.iter().map(|it| it.0))
    }

    fn weighted(&self, weights: impl IntoIterator<Item = u32>) -> Vec<f64> {
        let mut sums = vec![0.0; self.width];
        for ((_, amounts), weight) in self.kinds.iter().zip(weights).filter(|it| it.1 > 0) {
            amounts
                .iter()
                .for_each(|(sum, amount)| sums[*sum] += f64::from(weight) * amount);
        }
        sums
    }

    /// The sums over as many tasks, drawn with replacement.
    fn resampled(&self, random: &mut Xoshiro256PlusPlus) -> Vec<f64> {
        let count = self.tasks.len() as u32;
        if self.tasks.len() <= BINOMIAL_COST * self.kinds.len() {
            let mut weights = vec![0; self.kinds.len()];
            (0..count).for_each(|_| {
                weights[self.tasks[random.random_range(0..count) as usize] as usize] += 1
            });
            return self.weighted(weights);
        }
        let (mut draws, mut tasks) = (count, count);
        self.weighted(self.kinds.iter().map(|(own, _)| {
            let binomial = Binomial::new(draws.into(), f64::from(*own) / f64::from(tasks));
            let weight = binomial
                .expect("a kind has no more tasks than are left")
                .sample(random) as u32;
            (draws, tasks) = (draws - weight, tasks - own);
            weight
        }))
    }
}

impl Bootstrap {
    /// What `compute` makes of the sums, each with its percentile interval. One task gives no interval.
    pub(super) fn figures(
        self,
        tally: &Tally,
        compute: impl Fn(&[f64]) -> Vec<f64> + Sync,
    ) -> Vec<Figure> {
        Vec::from_iter(self.tested(tally, compute).into_iter().map(|it| it.0))
    }

    /// The same, each with its two-sided p-value against 0: the level at which its interval would reach 0.
    pub(super) fn tested(
        self,
        tally: &Tally,
        compute: impl Fn(&[f64]) -> Vec<f64> + Sync,
    ) -> Vec<(Figure, Option<f64>)> {
        let rounds = if tally.tasks.len() > 1 {
            self.resamples
        } else {
            0
        };
        let resample = |round| compute(&tally.resampled(&mut random(self.seed, round)));
        let resampled: Vec<Vec<f64>> = (0..rounds).into_par_iter().map(resample).collect();
        let figure = |(position, value): (usize, f64)| {
            let own = || resampled.iter().map(move |it| it[position]);
            let interval = defined(value).and_then(|_| middle(own().collect()));
            let figure = Figure {
                value: defined(value),
                interval,
                whole: None,
            };
            (figure, interval.map(|_| against_zero(own())))
        };
        compute(&tally.sums())
            .into_iter()
            .enumerate()
            .map(figure)
            .collect()
    }
}

fn against_zero(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = |wanted: fn(&f64) -> bool| values.clone().filter(wanted).count() as f64;
    let tail = count(|it| *it <= 1e-12).min(count(|it| *it >= -1e-12));
    (2.0 * (tail + 1.0) / (count(|it| it.is_finite()) + 1.0)).min(1.0)
}

/// The middle 95% of the values that are defined, if most are.
fn middle(mut values: Vec<f64>) -> Option<Interval> {
    let all = values.len();
    values.retain(|it| it.is_finite());
    values.sort_unstable_by(f64::total_cmp);
    let quantile = |share: f64| {
        let at = share * (values.len() - 1) as f64;
        let (below, above) = (values[at.floor() as usize], values[at.ceil() as usize]);
        below + at.fract() * (above - below)
    };
    (2 * values.len() > all).then(|| [quantile(0.025), quantile(0.975)])
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOOTSTRAP: Bootstrap = Bootstrap {
        resamples: 2000,
        seed: 1,
    };

    /// The share of `tasks` tasks whose `copies` candidates all count; `noise` makes each task a kind of its own.
    fn half(tasks: u32, copies: u32, noise: f64) -> Figure {
        let entries = (0..tasks * copies).map(|it| it / copies);
        let entries = entries.flat_map(|it| {
            [
                (it, 0, 1.0 + noise * f64::from(it)),
                (it, 1, f64::from(it % 2)),
            ]
        });
        BOOTSTRAP.figures(&Tally::new(2, entries), |it| vec![it[1] / it[0]])[0]
    }

    #[test]
    fn both_ways_of_drawing_give_the_binomial_interval_however_many_copies_a_task_has() {
        for (copies, noise) in [(1, 0.0), (1, 1e-12), (20, 0.0)] {
            let [low, high] = half(400, copies, noise).interval.unwrap();
            assert!(
                (low - 0.451).abs() < 0.005 && (high - 0.549).abs() < 0.005,
                "{low} {high}"
            );
        }
    }

    #[test]
    fn one_task_or_none_gives_no_interval() {
        assert_eq!(
            (half(1, 50, 0.0).value, half(1, 50, 0.0).interval),
            (Some(0.0), None)
        );
        assert_eq!(half(0, 1, 0.0), Figure::default());
    }
}
