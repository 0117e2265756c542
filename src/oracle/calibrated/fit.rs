//! Fits the weights of evidence to known outcomes, and scores each group by the others alone.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

use super::{Calibrated, Evidence, Grounds, Weights};
use crate::suite::{Key, Row, Suite, Verdict};

pub(crate) struct Fitted {
    /// From all the examples.
    pub weights: Weights,
    /// The calibrated oracle's rows, each judged by weights that never saw its group.
    pub held_out: Vec<Row>,
    pub examples: usize,
    pub groups: usize,
}

/// The task tag `tag` names a candidate's group.
pub(crate) fn fit(
    suite: &Suite,
    tag: &str,
    mut rows: Vec<Row>,
    grounds: &[(Key, Grounds)],
    truth: &[Row],
) -> Result<Fitted> {
    rows.retain(|it| it.oracle == Calibrated::NAME);
    let tasks: HashMap<&str, _> = suite
        .entries
        .iter()
        .map(|it| (&*it.task.id, &it.task.tags))
        .collect();
    let evidence: HashMap<&Key, &Evidence> = grounds
        .iter()
        .map(|(key, it)| (key, &it.evidence))
        .collect();
    let truth: HashMap<&Key, Verdict> = truth.iter().map(|it| (&it.key, it.verdict)).collect();
    let mut decided = Vec::new();
    for (position, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, it)| it.verdict.is_decided())
    {
        let group = tasks.get(&*row.key.task).and_then(|tags| tags.get(tag));
        let group = group.with_context(|| {
            format!(
                "the suite has no task `{}` with the tag `{tag}`; give every task that tag, or name another with --hold-out",
                row.key.task
            )
        })?;
        let evidence = *evidence
            .get(&row.key)
            .with_context(|| format!("the run has no grounds for {}", row.key))?;
        let outcome = truth
            .get(&row.key)
            .filter(|it| it.is_decided())
            .map(|it| *it == Verdict::Vulnerable);
        decided.push((position, group, evidence, outcome));
    }
    let examples = |without: Option<&String>| -> Vec<(&Evidence, bool)> {
        let others = decided.iter().filter(|it| Some(it.1) != without);
        others.filter_map(|it| Some((it.2, it.3?))).collect()
    };
    let groups: BTreeSet<&String> = decided.iter().map(|it| it.1).collect();
    ensure!(
        !examples(None).is_empty(),
        "no candidate is decided by both `calibrated` and the truth"
    );
    ensure!(
        groups.len() > 1,
        "all tasks have the same `{tag}`, so none can be held out"
    );
    for group in &groups {
        let weights = Weights::fit(&examples(Some(group)));
        for (position, _, evidence, _) in decided.iter().filter(|it| it.1 == *group) {
            let row = &mut rows[*position];
            match weights.choice(evidence) {
                Some(true) => row.verdict = Verdict::Vulnerable,
                Some(false) => row.verdict = Verdict::Safe,
                None => {}
            }
            row.score = Some(weights.score(evidence, row.verdict == Verdict::Vulnerable));
        }
    }
    let all = examples(None);
    Ok(Fitted {
        weights: Weights::fit(&all),
        held_out: rows,
        examples: all.len(),
        groups: groups.len(),
    })
}
