//! SARIF 2.1.0.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::{Value, json};

use super::explain;
use crate::engine::crossing::fingerprint;
use crate::finding::{Finding, Gap, Location, Step};
use crate::oracle::calibrated::OBLIGATION;
use crate::rules::{Rules, Severity};
use crate::run::check::Checked;
use crate::sarif::escape;
use crate::suite::Verdict;

/// GitHub shows suppressed results like others, so accepted findings are left out unless `all` are wanted.
pub(crate) fn check(checked: &Checked, rules: &Rules, all: bool) -> Result<String> {
    let judgement = &checked.judgement;
    let open = judgement.findings.iter().map(|it| (it, None));
    let accepted = checked.accepted.iter().filter(|_| all);
    let (mut results, mut seen, mut others) = (Vec::new(), HashMap::new(), BTreeMap::new());
    for (finding, reason) in open.chain(accepted.map(|it| (&it.finding, Some(&it.reason)))) {
        let id = fingerprint(finding, &checked.snapshot)?;
        let count = seen.entry(id.clone()).or_insert(0);
        *count += 1;
        let mut result = result(finding, rules);
        // GitHub reads no other key.
        result["partialFingerprints"] =
            json!({ "primaryLocationLineHash": format!("{id}:{count}") });
        result["properties"]["id"] = json!(id);
        if let Some(reason) = reason {
            result["suppressions"] =
                json!([{ "kind": "external", "status": "accepted", "justification": reason }]);
        }
        results.push(result);
        if rules.rule(&finding.rule).is_none() {
            others.insert(&*finding.rule, Some(finding.cwe));
        }
    }
    if judgement.grounds.is_some() {
        others.entry(OBLIGATION).or_default();
    }
    let mut notifications: Vec<_> = judgement.gaps.iter().map(notification).collect();
    let failed = judgement.verdict == Verdict::Error;
    if failed {
        notifications.push(json!({ "level": "error", "message": message(&judgement.reason) }));
    }
    let own = rules.all().map(|it| {
        descriptor(
            &it.id,
            Some(it.cwe),
            &it.title,
            &it.description,
            it.severity,
        )
    });
    let others = others.into_iter().map(|(id, cwe)| {
        let title = match id {
            OBLIGATION => "The code lacks what the fix ensures".to_owned(),
            _ => format!("Another analyser's rule {id}"),
        };
        descriptor(id, cwe, &title, &title, Severity::High)
    });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": env!("CARGO_PKG_NAME"),
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": own.chain(others).collect::<Vec<_>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": !failed,
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
            "properties": {
                "verdict": judgement.verdict,
                "reason": judgement.reason,
                "looked_for": checked.looked_for,
                "skipped": checked.skipped,
                "other_languages": checked.other_languages,
            },
        }],
    });
    Ok(serde_json::to_string_pretty(&log)? + "\n")
}

fn descriptor(id: &str, cwe: Option<u32>, title: &str, text: &str, severity: Severity) -> Value {
    let cwe = cwe.filter(|it| *it > 0);
    let link = cwe.map(|it| format!("\n\nSee https://cwe.mitre.org/data/definitions/{it}.html"));
    let tag = cwe.map(|it| format!("external/cwe/cwe-{it}"));
    // GitHub's bands start at 0.1, 4, 7 and over 9.
    let score = match severity {
        Severity::Low => "2.0",
        Severity::Medium => "5.5",
        Severity::High => "8.0",
        Severity::Critical => "9.5",
    };
    json!({
        "id": id,
        "shortDescription": message(title),
        "fullDescription": message(text),
        "help": message(&format!("{text}{}", link.unwrap_or_default())),
        "defaultConfiguration": { "level": level(severity) },
        "properties": {
            "tags": Vec::from_iter(["security"].into_iter().chain(tag.as_deref())),
            "security-severity": score,
        },
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Low | Severity::Medium => "warning",
        Severity::High | Severity::Critical => "error",
    }
}

fn result(finding: &Finding, rules: &Rules) -> Value {
    let level = match rules.rule(&finding.rule) {
        Some(rule) if finding.counts() => level(rule.severity),
        None if finding.counts() => "error",
        _ => "note",
    };
    let mut place = location(&finding.harm().location);
    if let Some(name) = &finding.function {
        place["logicalLocations"] = json!([{ "name": name, "kind": "function" }]);
    }
    let flow = finding
        .witness
        .iter()
        .map(|s| json!({ "location": step(s) }));
    let related = finding.crossing.iter().map(|crossing| {
        let text = format!("{}: {}", explain(crossing.kind), crossing.step.message);
        described(&crossing.step.location, &text)
    });
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": message(&finding.message),
        "locations": [place],
        "codeFlows": [{ "threadFlows": [{ "locations": flow.collect::<Vec<_>>() }] }],
        "relatedLocations": related.collect::<Vec<_>>(),
        "properties": {
            "cwe": finding.cwe,
            "confidence": finding.confidence,
            "latent": finding.latent,
            "crossing": finding.crossing.as_ref().map(|crossing| crossing.kind),
        },
    })
}

fn notification(gap: &Gap) -> Value {
    json!({
        "level": "warning",
        "message": message(&format!("not analysed: {}", gap.reason)),
        "locations": [location(&gap.location)],
    })
}

fn step(step: &Step) -> Value {
    described(&step.location, &step.message)
}

fn described(at: &Location, text: &str) -> Value {
    let mut place = location(at);
    place["message"] = message(text);
    place
}

fn location(at: &Location) -> Value {
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri(&at.file), "uriBaseId": "%SRCROOT%" },
        "region": {
            "startLine": at.line,
            "startColumn": at.column,
            "endLine": at.end_line,
            "endColumn": at.end_column,
        },
    }})
}

fn message(text: &str) -> Value {
    json!({ "text": escape(text) })
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.bytes().map(encode).collect()
}
