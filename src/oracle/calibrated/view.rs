//! One version as a query sees it: its native findings, and what its functions do.

use anyhow::{Result, bail};

use super::query::Mark;
use crate::analysis::obligation::Behaviour;
use crate::finding::{Finding, Gap};
use crate::oracle::native::Examiner;
use crate::oracle::{Judgement, counts, harm};
use crate::source::{Change, Language};
use crate::suite::Verdict;

pub(super) struct View {
    pub native: Judgement,
    pub functions: Vec<Behaviour>,
    /// What could not be observed.
    pub gaps: Vec<Gap>,
}

impl View {
    pub fn of(
        examiner: &mut Examiner,
        change: &Change,
        main: &str,
        language: Option<Language>,
    ) -> Result<Self> {
        let native = examiner.judge_task(change, main, language);
        if native.verdict == Verdict::Error {
            bail!("{}", native.reason);
        }
        let mut view = View {
            native,
            functions: Vec::new(),
            gaps: Vec::new(),
        };
        for file in change.region.files() {
            let own = if file == main {
                language
            } else {
                Language::from_path(file)
            };
            if let Some(own) = own.filter(|own| language.is_none_or(|task| own.mixes_with(task))) {
                let observed = examiner.observe(change, file, own)?;
                view.functions.extend(observed.functions);
                view.gaps.extend(observed.gaps);
            }
        }
        view.note_unfinished();
        Ok(view)
    }

    /// Makes a gap of each function whose budget has run out so far.
    pub fn note_unfinished(&mut self) {
        self.gaps
            .extend(self.functions.iter().filter_map(Behaviour::unfinished));
    }

    /// The findings that count, each with its mark.
    pub fn marks(&self, change: &Change) -> Result<Vec<(Mark, &Finding)>> {
        let mut marks = Vec::new();
        for finding in self.native.findings.iter().filter(|it| counts(it)) {
            let harm = &harm(finding).location;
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
