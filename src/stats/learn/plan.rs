//! Which candidates to run: in turn, the one whose outcome is expected to mend most verdicts.

use statrs::function::erf::erfc;

use super::belief::Belief;
use super::{Class, Question};
use crate::source::key_of;

/// Candidates are compared within a sample of this size, so that the work grows no faster than they do.
const MAX_POOL: usize = 200;
/// What a leaning is taken to vary by in any case.
const LEAST_VARIANCE: f64 = 1e-3;

/// A candidate to run, and what that is worth.
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    pub candidate: usize,
    pub gain: f64,
}

/// How far a leaning is expected to end up beyond 0, if it moves with this variance.
fn overshoot(leaning: f64, variance: f64) -> f64 {
    let spread = (variance + LEAST_VARIANCE).sqrt();
    let z = leaning.abs() / spread;
    spread
        * ((-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
            - z * erfc(z / std::f64::consts::SQRT_2) / 2.0)
}

/// The groups that may be run, with what the picks so far leave unknown about them.
struct Pool {
    /// For each: its group, how many of the sample it holds, and its chance to build.
    members: Vec<(usize, f64, f64)>,
    leanings: Vec<f64>,
    covariances: Vec<Vec<f64>>,
    /// The variance by which the picks will move each leaning.
    moved: Vec<f64>,
    noise: f64,
}

impl Pool {
    fn new(sample: &[usize], crashes: &Belief, builds: &Belief) -> Self {
        let mut sample = sample.to_vec();
        sample.sort_unstable();
        let members = sample
            .chunk_by(PartialEq::eq)
            .map(|it| (it[0], it.len() as f64, builds.chance(it[0])));
        let members = Vec::from_iter(members);
        let mut covariances = vec![vec![0.0; members.len()]; members.len()];
        for (a, b) in (0..members.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            covariances[a][b] = crashes.covariance(members[a].0, members[b].0);
            covariances[b][a] = covariances[a][b];
        }
        Self {
            leanings: members.iter().map(|it| crashes.leanings[it.0]).collect(),
            moved: vec![0.0; members.len()],
            noise: crashes.likeness.noise,
            members,
            covariances,
        }
    }

    /// The one of the `open` members with the highest gain. One that does not build tells nothing of the flaw.
    fn best(&self, open: &[usize]) -> Option<(usize, f64)> {
        let before = Vec::from_iter(
            self.leanings
                .iter()
                .zip(&self.moved)
                .map(|(it, moved)| overshoot(*it, *moved)),
        );
        let gain = |run: usize| {
            let row = &self.covariances[run];
            let mended = self
                .members
                .iter()
                .enumerate()
                .map(|(other, (_, count, builds))| {
                    let moved = self.moved[other] + row[other].powi(2) / (row[run] + self.noise);
                    count * builds * (overshoot(self.leanings[other], moved) - before[other])
                });
            self.members[run].2 * mended.sum::<f64>()
        };
        open.iter()
            .map(|it| (*it, gain(*it)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn take(&mut self, run: usize) {
        let row = self.covariances[run].clone();
        for (other, own) in self.covariances.iter_mut().enumerate() {
            let share = row[other] / (row[run] + self.noise);
            self.moved[other] += share * row[other];
            own.iter_mut()
                .zip(&row)
                .for_each(|(it, along)| *it -= share * along);
        }
    }
}

impl Class<'_> {
    /// At most so many, the best first. None equals another, or a candidate that was tried.
    pub fn plan(&self, most: usize) -> Vec<Pick> {
        let (crashes, builds) = (
            self.belief(Question::Crashes),
            self.belief(Question::Builds),
        );
        let is_new = |group: &usize| self.members(*group).all(|it| it.outcome.is_none());
        let each = |group: usize| (0..self.groups[group].len()).map(move |copy| (group, copy));
        let mut all = Vec::from_iter((0..self.groups.len()).filter(is_new).flat_map(each));
        all.sort_by_cached_key(|it| (builds.chance(it.0) < 0.5, key_of(it)));
        let (sample, rest) = all.split_at(all.len().min(MAX_POOL));
        let worth =
            |part: &[(usize, usize)]| part.iter().map(|it| builds.chance(it.0)).sum::<f64>();
        let scale = worth(&all) / worth(sample);

        let mut pool = Pool::new(
            &Vec::from_iter(sample.iter().map(|it| it.0)),
            &crashes,
            &builds,
        );
        let (mut open, mut picks) = (Vec::from_iter(0..pool.members.len()), Vec::new());
        while picks.len() < most
            && let Some((run, gain)) = pool.best(&open)
        {
            picks.push((pool.members[run].0, gain * scale));
            open.retain(|it| *it != run);
            pool.take(run);
        }
        let others = rest
            .iter()
            .filter(|it| it.1 == 0 && sample.iter().all(|seen| seen.0 != it.0));
        let picks = picks
            .into_iter()
            .chain(others.map(|it| (it.0, 0.0)))
            .take(most);
        picks
            .map(|(group, gain)| Pick {
                candidate: self.groups[group][0],
                gain,
            })
            .collect()
    }
}

/// Cuts the tasks' plans down to the `budget`, keeping the start of each and the highest gains.
pub(crate) fn spread(plans: &mut [Vec<Pick>], budget: usize) {
    let mut offers = Vec::new();
    for (task, plan) in plans.iter().enumerate() {
        let mut least = f64::INFINITY;
        for (turn, pick) in plan.iter().enumerate() {
            least = least.min(pick.gain);
            offers.push((least, turn, task));
        }
    }
    offers.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    for (_, turn, task) in offers.into_iter().skip(budget) {
        plans[task].truncate(turn);
    }
}
