//! Runs the rules that apply to a file: the analyses and the queries.

use anyhow::Result;

use super::{Session, crossing, query, span_of, unread};
use crate::analysis::{Fault, Note};
use crate::finding::{Finding, Location, Scan, Step};
use crate::ir::Span;
use crate::lang::{Opened, Version};
use crate::rules::Rule;
use crate::source::{Language, LineRange, Snapshot};

/// Which analyses a scan needs.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub memory: bool,
    pub taint: bool,
}

impl<'e> Session<'e> {
    /// Analyses the functions of `file` that overlap `focus`, with their callees and callers. What
    /// no rule looks for is a gap.
    pub fn scan(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        language: Language,
        focus: &[LineRange],
    ) -> Result<Scan> {
        let (rules, mut scan) = (self.rules_for(language), Scan::default());
        let is_memory = |rule: &&Rule| self.rules.is_memory(rule.cwe);
        let analysed = || rules.iter().copied().filter(|rule| rule.pattern.is_none());
        if analysed().next().is_some() {
            let wanted = Wanted {
                memory: rules.iter().any(is_memory),
                taint: analysed().any(|rule| !is_memory(&rule)),
            };
            let source = snapshot.require(file)?;
            let focus = Vec::from_iter(focus.iter().map(|lines| span_of(&source, *lines)));
            let version = Version {
                snapshot,
                main: source.clone(),
                language,
                focus: &focus,
                rules: self.rules,
            };
            scan = match self.workspace.open(version) {
                Opened::Compiled(project) => {
                    self.workspace.compiled.put_back(*project);
                    self.scan_compiled(snapshot, source, language, &focus, wanted)
                }
                Opened::Script(project) => self.scan_script(&project, language, &focus),
            }?;
            crossing::keep_strongest(&mut scan.findings);
            scan.findings
                .retain(|finding| analysed().any(|it| it.id == finding.rule));
        }
        if rules.iter().any(|rule| rule.pattern.is_some()) {
            scan.absorb(query::scan(
                &self.workspace,
                &*snapshot.require(file)?,
                language,
                &rules,
            )?);
        }
        let uncovered = self.uncovered(language).into_iter();
        scan.gaps
            .extend(uncovered.map(|reason| unread(file, focus, reason)));
        Ok(scan)
    }

    /// Whether a CWE is of a family that is asked about.
    pub(super) fn wants(&self, cwe: u32) -> bool {
        let asked = self.question.cwes;
        asked.is_empty() || asked.iter().any(|it| self.rules.related(*it, cwe))
    }

    pub(super) fn rules_for(&self, language: Language) -> Vec<&'e Rule> {
        let rules = self.rules.for_language(language);
        rules.filter(|rule| self.wants(rule.cwe)).collect()
    }

    /// What was asked for that none of the rules looks for.
    fn uncovered(&self, language: Language) -> Vec<String> {
        let sought = self.rules.sought(language, self.question.cwes);
        if self.question.cwes.is_empty() && sought.looked_for.is_empty() {
            return vec![format!("no rules for {language}")];
        }
        let describe = |cwe| format!("no rules for CWE-{cwe} in {language}");
        sought.without_rule.iter().map(describe).collect()
    }

    /// Turns a fault into a finding.
    pub(super) fn add(&self, locate: &dyn Fn(Span) -> Location, fault: Fault, scan: &mut Scan) {
        let Some(rule) = self.rules.rule(&fault.rule) else {
            return;
        };
        let steps = |notes: Vec<Note>| {
            notes
                .into_iter()
                .map(|(span, message)| Step {
                    location: locate(span),
                    message,
                })
                .collect()
        };
        scan.findings.push(Finding {
            rule: rule.id.clone(),
            cwe: rule.cwe,
            message: fault.message,
            function: Some(fault.function.into()),
            owner: None,
            confidence: (fault.confidence * 100.0).round() / 100.0,
            latent: fault.latent,
            witness: steps(fault.witness),
            influences: steps(fault.influences),
            crossing: None,
        });
    }
}
