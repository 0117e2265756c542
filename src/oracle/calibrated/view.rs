//! One version as a query sees it: its native findings, and what its functions do.

use std::collections::BTreeSet;

use anyhow::Result;

use super::query::Mark;
use crate::analysis::obligation::Behaviour;
use crate::engine::Session;
use crate::finding::{Finding, Gap};
use crate::ir::Name;
use crate::oracle::Judgement;
use crate::source::Change;

pub(super) struct View {
    pub native: Judgement,
    pub functions: Vec<Behaviour>,
    /// What could not be observed.
    pub gaps: Vec<Gap>,
}

impl View {
    pub fn of(session: &mut Session, change: &Change, sinks: &[Name]) -> Result<Self> {
        let native = Judgement::of(Ok(session.scan_region_with(change, sinks)?));
        let observed = session.observe(change)?;
        let mut view = View {
            native,
            functions: observed.functions,
            gaps: observed.gaps,
        };
        view.note_unfinished();
        Ok(view)
    }

    pub fn steps(&mut self) -> BTreeSet<String> {
        self.functions
            .iter_mut()
            .flat_map(Behaviour::steps)
            .collect()
    }

    /// Makes a gap of each function whose budget has run out so far.
    pub fn note_unfinished(&mut self) {
        self.gaps
            .extend(self.functions.iter().filter_map(Behaviour::unfinished));
    }

    /// The findings that count, each with its mark.
    pub fn marks(&self, change: &Change) -> Result<Vec<(Mark, &Finding)>> {
        let mut marks = Vec::new();
        for finding in self.native.findings.iter().filter(|it| it.counts()) {
            let harm = &finding.harm().location;
            let at = match self.functions.iter().find_map(|it| it.operation_at(harm)) {
                Some(operation) => operation.to_string(),
                None => change
                    .snapshot
                    .read(&harm.file)?
                    .map(|it| it.quote(it.span(harm)))
                    .unwrap_or_default(),
            };
            marks.push((
                Mark {
                    rule: finding.rule.clone(),
                    at,
                    message: finding.message.clone(),
                },
                finding,
            ));
        }
        Ok(marks)
    }

    /// The same, but for one finding for each of the tolerated marks.
    pub fn unexcused(&self, change: &Change, tolerated: &[Mark]) -> Result<Vec<(Mark, &Finding)>> {
        let (mut marks, mut left) = (self.marks(change)?, tolerated.to_vec());
        marks.retain(|(mark, _)| {
            left.iter()
                .position(|it| it.covers(mark))
                .map(|at| left.remove(at))
                .is_none()
        });
        Ok(marks)
    }
}
