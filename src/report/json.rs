//! The result of a check as JSON.

use anyhow::Result;
use serde_json::{Value, json};

use crate::engine::crossing::fingerprint;
use crate::finding::Finding;
use crate::run::check::{Checked, Excused};
use crate::source::versioned::document;

pub(crate) fn check(checked: &Checked) -> Result<String> {
    let judgement = &checked.judgement;
    let with_id = |finding: &Finding| -> Result<Value> {
        let mut value = json!(Finding {
            owner: None,
            ..finding.clone()
        });
        value["id"] = json!(fingerprint(finding, &checked.snapshot)?);
        Ok(value)
    };
    let excused = |it: &Excused| Ok(json!({"finding": with_id(&it.finding)?, "reason": it.reason}));
    document(json!({
        "verdict": judgement.verdict,
        "score": judgement.score,
        "reason": judgement.reason,
        "findings": judgement.findings.iter().map(with_id).collect::<Result<Vec<_>>>()?,
        "accepted": checked.accepted.iter().map(excused).collect::<Result<Vec<_>>>()?,
        "gaps": judgement.gaps,
        "assumptions": judgement.caveats.assumptions,
        "open_questions": judgement.caveats.open_questions,
        "looked_for": checked.looked_for,
        "region": checked.region,
        "skipped": checked.skipped,
        "other_languages": checked.other_languages,
        "checks": judgement.grounds.as_ref().map_or(&[][..], |it| &it.checks),
    }))
}
