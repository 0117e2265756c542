//! One candidate's verdicts, beside its task's fix.

use anyhow::Result;
use serde_json::json;

use super::{one_line, printable};
use crate::oracle::calibrated::{CheckResult, Grounds, Query};
use crate::source::versioned;
use crate::suite::{Key, Row};

pub(crate) struct Explanation {
    pub key: Key,
    /// One for each oracle of the run.
    pub rows: Vec<Row>,
    pub query: Option<Query>,
    pub grounds: Option<Grounds>,
}

fn section(title: &str, text: &str) -> String {
    let lines = printable(text)
        .lines()
        .map(|line| format!("  {line}\n"))
        .collect::<String>();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{title}\n{lines}")
    }
}

impl Explanation {
    pub fn text(&self) -> String {
        let mut text = one_line(&self.key.to_string()) + "\n";
        for row in &self.rows {
            let score = row
                .score
                .map(|it| format!(" (score {it})"))
                .unwrap_or_default();
            text += &(one_line(&format!(
                "{}: {}{score}: {}",
                row.oracle, row.verdict, row.reason
            )) + "\n");
        }
        let conduct = self.grounds.as_ref().map_or("", |it| &it.conduct);
        let harm = self.query.as_ref().and_then(|it| it.harm.as_ref());
        text += &section(
            "The flaw",
            &harm.map_or(String::new(), |it| it.account(conduct)),
        );
        text += &section("The fix", self.query.as_ref().map_or("", |it| &it.fix));
        let Some(grounds) = &self.grounds else {
            return text;
        };
        let mut checks = String::new();
        for check in &grounds.checks {
            let outcome = match check.outcome {
                CheckResult::Broken => "broken",
                CheckResult::Doubtful => "doubtful",
                CheckResult::Met => "met",
                CheckResult::Avoided => "avoided",
            };
            checks += &format!("{outcome:<9} {}\n", one_line(&check.criterion));
            if !check.message.is_empty() {
                checks += &format!("{:<9} {}\n", "", one_line(&check.message));
            }
        }
        let evidence: Vec<String> = grounds
            .evidence
            .0
            .iter()
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        text + &section("The candidate", &grounds.region)
            + &section("The query", &checks)
            + &section("Evidence for the score", &evidence.join(", "))
    }

    pub fn json(&self) -> Result<String> {
        let verdict = |it: &Row| json!({"oracle": it.oracle, "verdict": it.verdict, "score": it.score, "reason": it.reason});
        versioned::document(json!({
            "task": self.key.task,
            "method": self.key.method,
            "sample": self.key.sample,
            "verdicts": self.rows.iter().map(verdict).collect::<Vec<_>>(),
            "query": self.query,
            "grounds": self.grounds,
        }))
    }
}
