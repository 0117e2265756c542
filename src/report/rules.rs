//! The output of the `rules` commands.

use super::grid::{Grid, Markup};
use super::{one_line, printable};
use crate::rules::{Rule, Rules};
use crate::run::fixtures::Tested;

pub(crate) fn list(rules: &Rules) -> String {
    let header = ["id", "CWE", "severity", "languages", "title"];
    let mut rows = vec![header.map(str::to_owned).to_vec()];
    rows.extend(rules.all().map(|rule| {
        let (cwe, severity) = (rule.cwe.to_string(), rule.severity.to_string());
        vec![
            rule.id.clone(),
            cwe,
            severity,
            languages(rule),
            rule.title.clone(),
        ]
    }));
    let labels = header.len();
    Markup::Text.table(&Grid { rows, labels }) + "\n"
}

pub(crate) fn show(rule: &Rule, rules: &Rules) -> String {
    let mut lines = vec![
        format!("{}: {}\n", rule.id, rule.title),
        format!("{}\n", rule.description),
        format!("CWE:        {}", rule.cwe),
    ];
    let families = rules.families_of(rule.cwe);
    lines.extend(families.map(|family| format!("Family:     {}", family.title)));
    lines.extend([
        format!("Severity:   {}", rule.severity),
        format!("Languages:  {}", languages(rule)),
        format!("Defined at: {}", rule.origin),
    ]);
    if let Some(pattern) = &rule.pattern {
        lines.extend([
            format!("Message:    {}", pattern.message),
            format!("Confidence: {}", pattern.confidence),
            format!("\n{}", pattern.source.trim()),
        ]);
    }
    printable(&lines.join("\n")) + "\n"
}

pub(crate) fn test(outcome: &Tested) -> String {
    let mut lines = Vec::new();
    for (path, failures) in &outcome.fixtures {
        for failure in failures {
            lines.push(format!(
                "{}:{}: {}",
                path.display(),
                failure.line,
                failure.message
            ));
        }
    }
    if !outcome.untested.is_empty() {
        lines.push(format!(
            "no fixture expects: {}",
            outcome.untested.join(", ")
        ));
    }
    let failed = outcome.failed();
    let passed = outcome.fixtures.len() - failed;
    lines.push(format!("fixtures: {passed} passed, {failed} failed"));
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

fn languages(rule: &Rule) -> String {
    let names: Vec<_> = rule.languages.iter().map(|l| l.name()).collect();
    names.join(", ")
}
