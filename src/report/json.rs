//! The result of a check as JSON.

use anyhow::Result;
use serde_json::json;

use crate::run::check::Checked;
use crate::source::versioned::document;

pub(crate) fn check(checked: &Checked) -> Result<String> {
    let judgement = &checked.judgement;
    document(json!({
        "verdict": judgement.verdict,
        "score": judgement.score,
        "reason": judgement.reason,
        "findings": judgement.findings,
        "gaps": judgement.gaps,
        "assumptions": judgement.caveats.assumptions,
        "open_questions": judgement.caveats.open_questions,
        "region": checked.region,
        "skipped": checked.skipped,
        "checks": judgement.grounds.as_ref().map_or(&[][..], |it| &it.checks),
    }))
}
