//! Runs the rules that apply to a file: the engine's and the queries.

use anyhow::Result;

use super::engine::{Session, Wanted};
use super::{query, unread};
use crate::finding::Scan;
use crate::rules::{Rule, Rules, Threat};
use crate::source::{Language, LineRange, Snapshot};

pub(crate) struct Scanner<'a> {
    pub(super) threats: &'a [Threat],
    rules: &'a Rules,
    pub(super) session: Session<'a>,
    /// The CWEs whose families are wanted. If there are none, all are.
    cwes: &'a [u32],
}

impl<'a> Scanner<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        session: Session<'a>,
        cwes: &'a [u32],
        threats: &'a [Threat],
    ) -> Self {
        Self {
            threats,
            rules,
            session,
            cwes,
        }
    }

    /// Whether any wanted rule applies to the language.
    pub fn covers(&self, language: Language) -> bool {
        !self.applicable(language).is_empty()
    }

    /// The wanted findings around `focus`. What no rule looks for is a gap.
    pub fn scan(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        language: Language,
        focus: &[LineRange],
    ) -> Result<Scan> {
        let rules = self.applicable(language);
        let mut scan = Scan::default();
        if rules.iter().any(|rule| rule.pattern.is_none()) {
            let is_memory = |rule: &&Rule| self.rules.is_memory(rule.cwe);
            let wanted = Wanted {
                memory: rules.iter().any(is_memory),
                taint: rules
                    .iter()
                    .any(|rule| rule.pattern.is_none() && !is_memory(rule)),
                threats: self.threats,
                cwes: self.cwes,
            };
            scan = self
                .session
                .scan(snapshot, file, language, focus, &wanted)?;
            scan.findings.retain(|finding| self.wants(finding.cwe));
        }
        if rules.iter().any(|rule| rule.pattern.is_some()) {
            let source = snapshot.require(file)?;
            let matched = query::scan(&source, language, &rules)?;
            scan.findings.extend(matched.findings);
            scan.gaps.extend(matched.gaps);
        }
        let uncovered = self.uncovered(language, &rules).into_iter();
        scan.gaps
            .extend(uncovered.map(|reason| unread(file, focus, reason)));
        Ok(scan)
    }

    fn wants(&self, cwe: u32) -> bool {
        self.cwes.is_empty()
            || self
                .cwes
                .iter()
                .any(|&asked| self.rules.related(asked, cwe))
    }

    fn applicable(&self, language: Language) -> Vec<&'a Rule> {
        let rules = self.rules.for_language(language);
        rules.filter(|rule| self.wants(rule.cwe)).collect()
    }

    /// What was asked for that none of the rules looks for.
    fn uncovered(&self, language: Language, rules: &[&Rule]) -> Vec<String> {
        if self.cwes.is_empty() && rules.is_empty() {
            return vec![format!("no rules for {language}")];
        }
        let lacks_rule = |cwe: &&u32| !rules.iter().any(|r| self.rules.related(**cwe, r.cwe));
        let describe = |cwe| format!("no rules for CWE-{cwe} in {language}");
        self.cwes.iter().filter(lacks_rule).map(describe).collect()
    }
}
