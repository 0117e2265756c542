//! SARIF 2.1.0.

use anyhow::Result;
use serde_json::{Value, json};

use super::explain;
use crate::finding::{Finding, Gap, Location, Step};
use crate::oracle::calibrated::OBLIGATION;
use crate::rules::{Rule, Rules, Severity};
use crate::run::check::Checked;
use crate::suite::Verdict;

pub(crate) fn check(checked: &Checked, rules: &Rules) -> Result<String> {
    let judgement = &checked.judgement;
    let results: Vec<_> = judgement
        .findings
        .iter()
        .map(|f| result(f, rules))
        .collect();
    let mut notifications: Vec<_> = judgement.gaps.iter().map(notification).collect();
    let failed = judgement.verdict == Verdict::Error;
    if failed {
        notifications.push(json!({ "level": "error", "message": message(&judgement.reason) }));
    }
    let obligations = judgement.grounds.as_ref().map(|_| {
        json!({
            "id": OBLIGATION,
            "shortDescription": { "text": "The code lacks what the fix ensures" },
            "defaultConfiguration": { "level": "error" },
        })
    });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": env!("CARGO_PKG_NAME"),
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.all().map(descriptor).chain(obligations).collect::<Vec<_>>(),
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
                "skipped": checked.skipped,
            },
        }],
    });
    Ok(serde_json::to_string_pretty(&log)? + "\n")
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": { "text": rule.title },
        "fullDescription": { "text": rule.description },
        "defaultConfiguration": { "level": level(rule.severity) },
        "properties": { "tags": ["security", format!("external/cwe/cwe-{}", rule.cwe)] },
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

/// In a message, `[text](target)` is a link, which quoted code must not form.
fn message(text: &str) -> Value {
    json!({ "text": text.replace("](", "] (") })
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
