//! Tries a query on mutants of the references that it came from.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::builder::mutate::{Recipe, Subject};
use crate::engine::Engine;
use crate::oracle::calibrated::{Calibrated, Query};
use crate::source::Change;
use crate::suite::Site;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Robustness {
    /// Each mutant of a task is two: one of each reference.
    pub mutants: usize,
    /// How many get the verdict of their reference.
    pub kept: usize,
    /// What happened to each of the others.
    pub lost: Vec<String>,
}

impl Robustness {
    pub(super) fn of(
        oracle: &Calibrated,
        engine: &Engine,
        query: &Query,
        site: &Site,
        mutants: u32,
    ) -> Result<Robustness> {
        let (task, mut robustness) = (site.task, Robustness::default());
        let (Ok(references), Some(language), 1..) =
            (site.usable_references()?, task.language, mutants)
        else {
            return Ok(robustness);
        };
        let judge = |pair: &[Change]| {
            let mut session = engine.session(task.question());
            let mut judge = oracle.applying(Arc::new(query.clone()), references.to_vec());
            Vec::from_iter(pair.iter().map(|it| judge(&mut session, it)))
        };
        let originals = judge(&references);
        let Ok(subject) = Subject::new(&references, &task.file, language) else {
            return Ok(robustness);
        };
        for mutant in subject.mutants(&Recipe::usual(mutants)) {
            for ((name, original), new) in ["vulnerable", "patched"]
                .into_iter()
                .zip(&originals)
                .zip(judge(&mutant.changes()))
            {
                robustness.mutants += 1;
                match new.verdict == original.verdict {
                    true => robustness.kept += 1,
                    false => robustness.lost.push(format!(
                        "the {name} version is {} after {}: {}",
                        new.verdict,
                        mutant.steps.join(", "),
                        new.reason
                    )),
                }
            }
        }
        Ok(robustness)
    }
}
