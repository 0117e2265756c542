//! Holds a suspect to the three tests of an introducing commit.

use anyhow::Result;
use serde::Serialize;

use super::Lead;
use super::probe::{Probe, Standing};
use crate::context::gather;
use crate::finding::FROM_CALLER;
use crate::rules::Rules;
use crate::source::Region;
use crate::trace::{Act, Past};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Yes,
    No,
    Unknown,
}

#[derive(Serialize)]
pub(crate) struct Test {
    pub answer: Answer,
    pub evidence: String,
}

impl Answer {
    fn because(self, evidence: impl Into<String>) -> Test {
        Test {
            answer: self,
            evidence: evidence.into(),
        }
    }
}

/// Whether the flaw is absent before it. `probe` is given if the lead is one of the query's code.
pub(super) fn absent_before(lead: &Lead, probe: Option<&Probe>) -> Test {
    let stop = lead.main();
    let probe = probe.filter(|it| it.knows_harm());
    let before = probe
        .zip(stop.previous.as_ref())
        .map(|(probe, it)| probe.standing(it));
    match (before.as_deref(), stop.act) {
        (Some(Standing::Harmed(harm, _)), _) => {
            Answer::No.because(format!("its parent has the harm: {harm}"))
        }
        (Some(Standing::Guarded(reason)), _) => {
            Answer::Yes.because(format!("its parent meets the query: {reason}"))
        }
        (_, Act::Undoes) => Answer::Yes.because("its parent has the code that the fix restores"),
        (_, Act::Adds) => Answer::Yes.because("its parent has no such line"),
        (_, Act::Imports) => {
            Answer::Unknown.because("the code may be older than this repository's record of it")
        }
        (_, Act::Moves | Act::Reformats) => Answer::No.because("its parent has the same code"),
        (Some(Standing::Silent(reason)), _) => Answer::Unknown.because(format!(
            "the rules see no harm in its parent, but nothing is shown to prevent it: {reason}"
        )),
        (Some(Standing::Unknown(reason)), _) => Answer::Unknown.because(format!(
            "its parent has a similar line, and the query cannot tell: {reason}"
        )),
        (None, _) => {
            Answer::Unknown.because("its parent has a similar line, and no query knows the harm")
        }
    }
}

/// Whether it is more than a move or an import.
pub(super) fn substantive(lead: &Lead) -> Test {
    let stop = lead.main();
    let source = stop.previous.as_ref().map_or("", |it| &it.file);
    match stop.act {
        Act::Adds => Answer::Yes.because("it writes the line"),
        Act::Edits | Act::Undoes => {
            Answer::Yes.because("it changes the line's tokens or their grouping")
        }
        Act::Regroups => Answer::Yes.because("it changes how the line is grouped or nested"),
        Act::Exposes => Answer::Yes.because("it changes what the query finds"),
        Act::Imports => Answer::No.because("it starts the history, or adds many files at once"),
        Act::Moves => Answer::No.because(format!("it moves or copies the line from {source}")),
        Act::Reformats => Answer::No.because("it changes only layout or comments"),
    }
}

/// Whether the harm can be reached at that commit.
pub(super) fn reachable(
    lead: &Lead,
    probe: Option<&Probe>,
    past: &Past,
    rules: &Rules,
) -> Result<Test> {
    let edition = &lead.main().edition;
    let Some(probe) = probe else {
        return Ok(Answer::Unknown.because("no query applies"));
    };
    let standing = probe.standing(edition);
    let (harm, judgement) = match &*standing {
        Standing::Harmed(harm, judgement) if probe.knows_harm() => (harm, judgement),
        Standing::Harmed(lack, _) => {
            return Ok(Answer::Unknown.because(format!(
                "no harm is known, but it differs from the fix: {lack}"
            )));
        }
        Standing::Guarded(reason) if probe.knows_harm() => {
            return Ok(Answer::No.because(format!("it meets the query: {reason}")));
        }
        Standing::Guarded(reason) | Standing::Silent(reason) | Standing::Unknown(reason) => {
            return Ok(Answer::Unknown.because(format!("the query cannot tell: {reason}")));
        }
    };
    let flow = judgement
        .findings
        .iter()
        .find(|it| it.counts() && !probe.query.harm.iter().all(|it| it.payload.is_empty()));
    let source = flow.and_then(|it| it.witness.first());
    if let Some(source) = source.filter(|it| !it.message.ends_with(FROM_CALLER)) {
        return Ok(Answer::Yes.because(format!("{harm}; {}", source.message)));
    }
    let region = Region::of(&edition.file, probe.lines_in(edition)?);
    let context = gather(
        &past.snapshot(&edition.commit)?,
        &region,
        |_| Some(probe.language),
        &judgement.findings,
        rules,
    );
    let callers = context.way_in;
    Ok(match callers.is_empty() {
        true => Answer::Unknown.because(format!(
            "{harm}; but no chain of callers from an entry point stands out"
        )),
        false => Answer::Yes.because(format!("{harm}. {}", callers.join(" "))),
    })
}
