//! Judges the versions of one task by an analyser's reports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::External;
use super::analyser::Request;
use super::policy::{self, Known, Policy};
use super::report::{Alert, Report};
use crate::finding::{Finding, Gap};
use crate::lang::c;
use crate::oracle::native::{Examiner, unread};
use crate::oracle::{Judgement, counts};
use crate::source::{Change, Language, Region, Snapshot, key_of};
use crate::suite::Verdict;

pub(super) struct Case<'c> {
    pub oracle: &'c External,
    pub examiner: Examiner<'c>,
    /// The task's id, which stands for its CWEs and threats in the key of a scan.
    pub task: &'c str,
    /// If there are none, every finding counts.
    pub cwes: &'c [u32],
    /// A file whose language is given.
    pub main: (&'c str, Option<Language>),
    /// The task's own query, all of whose findings count.
    pub query: Option<&'c Path>,
    /// What `fewer` compares with, in place of the baseline.
    pub before: Option<Change>,
    /// If there are any, only these rules count.
    pub rules: BTreeSet<String>,
}

impl Case<'_> {
    fn is_relevant(&self, rule: &str, cwes: &[u32]) -> bool {
        let related = |own: &u32| {
            self.cwes
                .iter()
                .any(|it| self.oracle.native.rules.counts_for(*it, *own))
        };
        match self.rules.is_empty() {
            true => {
                self.query.is_some()
                    || self.cwes.is_empty()
                    || cwes.is_empty()
                    || cwes.iter().any(related)
            }
            false => self.rules.contains(rule),
        }
    }

    fn alerts<'r>(&self, report: &'r Report) -> impl Iterator<Item = &'r Alert> {
        report
            .alerts
            .iter()
            .filter(|it| self.is_relevant(&it.finding.rule, &it.cwes))
    }

    fn scan(
        &mut self,
        snapshot: &Snapshot,
        files: &[&str],
        language: Language,
    ) -> Result<Arc<Report>> {
        let files: Vec<&str> = files
            .iter()
            .copied()
            .filter(|it| snapshot.contains(it))
            .collect();
        if files.is_empty() {
            return Ok(Arc::default());
        }
        let External {
            name,
            scans,
            analyser,
            ..
        } = self.oracle;
        let contents = |paths: &[String]| -> Vec<_> {
            paths
                .iter()
                .map(|it| (it.clone(), snapshot.content_key(it)))
                .collect()
        };
        let Some(analyser) = analyser else {
            let whole = (
                snapshot.context_key(files[0]),
                snapshot.content_key(files[0]),
            );
            let scan = || {
                self.examiner
                    .scan_whole(snapshot, &files, language)
                    .map(Report::of_scan)
            };
            return scans.get_or_scan(key_of((self.task, whole, &files, language)), name, scan);
        };
        let request = Request {
            snapshot,
            files: &files,
            language,
            query: self.query,
        };
        let given = analyser.files(&request)?;
        let scan = || {
            analyser
                .scan(&request, &given)
                .with_context(|| analyser.name.clone())
        };
        scans.get_or_scan(
            key_of((contents(&given), &files, language, self.query)),
            name,
            scan,
        )
    }

    /// Other tools go by endings, and would read a header in C++ as C.
    fn language_of(&self, snapshot: &Snapshot, file: &str) -> Option<Language> {
        let (main, given) = self.main;
        let named = if file == main {
            given
        } else {
            Language::from_path(file)
        }?;
        // The scan reports a file that cannot be read.
        let source = self
            .oracle
            .analyser
            .as_ref()
            .and_then(|_| snapshot.read(file).ok()?);
        Some(source.map_or(named, |it| c::dialect(&it, named)))
    }

    /// The files of a region by their language. A language that the tool cannot read is a gap, unless
    /// it is not what the task asks about.
    fn sort<'r>(
        &self,
        change: &'r Change,
        gaps: &mut Vec<Gap>,
    ) -> BTreeMap<Language, Vec<&'r str>> {
        let (name, region, (_, given)) = (self.oracle.tool_name(), &change.region, self.main);
        let mut groups: BTreeMap<Language, Vec<&str>> = BTreeMap::new();
        for file in region.files() {
            let own = self.language_of(&change.snapshot, file);
            let is_foreign = own
                .zip(given)
                .is_some_and(|(own, given)| !own.mixes_with(given));
            let mut refuse = |reason: String| gaps.push(unread(file, region.lines(file), reason));
            match own {
                Some(own)
                    if self
                        .oracle
                        .analyser
                        .as_ref()
                        .is_none_or(|it| it.tool.reads(own)) =>
                {
                    groups.entry(own).or_default().push(file)
                }
                Some(own) if !is_foreign => refuse(format!("{name} does not read {own}")),
                Some(_) => {}
                None => refuse("the file's ending names no supported language".to_owned()),
            }
        }
        groups
    }

    /// Why the tool's silence about a file would mean nothing.
    fn blind_spot(
        &self,
        report: &Report,
        region: &Region,
        file: &str,
        language: Language,
    ) -> Option<String> {
        let name = self.oracle.tool_name();
        let declared = self
            .oracle
            .analyser
            .as_ref()
            .map_or(&[][..], |it| &it.tool.cwes);
        let has_rule = report.rules.as_ref().map_or(
            !self.rules.is_empty() || self.is_relevant("", declared),
            |all| all.iter().any(|(id, cwes)| self.is_relevant(id, cwes)),
        );
        let cwes: Vec<String> = self
            .cwes
            .iter()
            .map(|it| format!(" for CWE-{it}"))
            .collect();
        match () {
            () if !has_rule => Some(format!(
                "{name} has no rules{} in {language}",
                cwes.join(" or")
            )),
            () if report
                .files
                .as_ref()
                .is_some_and(|all| !all.iter().any(|it| it == file)) =>
            {
                Some(format!("{name} did not analyse the file"))
            }
            () if report
                .functions
                .as_ref()
                .is_some_and(|all| !all.iter().any(|it| it.file == file && region.touches(it))) =>
            {
                Some(format!(
                    "the region lies in no function that {name} could analyse"
                ))
            }
            () => None,
        }
    }

    pub fn judge(&mut self, change: &Change, policy: Policy) -> Result<Judgement> {
        let (mut findings, mut gaps, mut totals) = (Vec::new(), Vec::new(), [0, 0]);
        let before = self
            .before
            .as_ref()
            .filter(|_| policy == Policy::Fewer)
            .map(|it| it.snapshot.clone());
        let before = before.or(change.baseline.as_ref().map(|it| it.snapshot.clone()));
        if before.is_none() && matches!(policy, Policy::New | Policy::Fewer) {
            return Ok(Judgement::undecided(
                Verdict::Unknown,
                "this policy needs the code before: use --diff or --base",
            ));
        }
        for (language, files) in self.sort(change, &mut gaps) {
            let report = self.scan(&change.snapshot, &files, language)?;
            gaps.extend(
                report
                    .gaps
                    .iter()
                    .filter(|it| change.region.touches(&it.location))
                    .cloned(),
            );
            for file in &files {
                let blind = self.blind_spot(&report, &change.region, file, language);
                gaps.extend(blind.map(|reason| unread(file, change.region.lines(file), reason)));
            }
            if let (Policy::Fewer, Some(before)) = (policy, &before) {
                for (total, report) in totals
                    .iter_mut()
                    .zip([report.clone(), self.scan(before, &files, language)?])
                {
                    *total += report.count.unwrap_or(self.alerts(&report).count());
                }
            } else if report.count.is_some() {
                return Ok(Judgement::undecided(
                    Verdict::Unknown,
                    "a scanner gives only a count, which needs the policy `fewer`",
                ));
            }
            findings.extend(self.mark(&report, change, policy, (&files, language), &mut gaps)?);
        }
        for finding in &mut findings {
            finding.cwe = Some(finding.cwe)
                .filter(|it| *it > 0)
                .or(self.cwes.first().copied())
                .unwrap_or_default();
        }
        let mut judgement = Judgement::weigh(findings, gaps);
        match (policy, judgement.verdict) {
            (Policy::Fewer, _) => compare_counts(&mut judgement, totals),
            (Policy::File, Verdict::Safe) => {
                judgement.reason = "no finding lies in the region's files".to_owned()
            }
            (Policy::New, Verdict::Safe) => judgement.reason = "no finding is new".to_owned(),
            _ => {}
        }
        Ok(judgement)
    }

    /// The relevant findings, each with the way in which it counts, if it does.
    fn mark(
        &mut self,
        report: &Report,
        change: &Change,
        policy: Policy,
        (files, language): (&[&str], Language),
        gaps: &mut Vec<Gap>,
    ) -> Result<Vec<Finding>> {
        let mut marked: Vec<(&Alert, Option<Finding>)> = Vec::new();
        for alert in self.alerts(report) {
            marked.push((
                alert,
                match policy {
                    Policy::File => policy::by_step(alert, |it| files.contains(&&*it.file)),
                    Policy::Fewer => policy::by_step(alert, |_| true),
                    Policy::New => None,
                    Policy::Region | Policy::Calibrated => {
                        match policy::by_step(alert, |it| change.region.touches(it)) {
                            None => policy::by_passage(alert, change, report)?,
                            found => found,
                        }
                    }
                },
            ));
        }
        // The baseline costs a scan, so it is asked only if it can change the verdict.
        let is_open = !marked.is_empty()
            && marked.iter().all(|(_, it)| it.is_none())
            && policy != Policy::File;
        if let Some(baseline) = change.baseline.as_ref().filter(|_| is_open) {
            let old = self.scan(&baseline.snapshot, files, language)?;
            let mut known = Known::new(self.alerts(&old), &baseline.snapshot)?;
            // Findings in the region are the likelier to be the new ones.
            marked.sort_by_key(|(it, _)| {
                policy::by_step(it, |at| change.region.touches(at)).is_some()
            });
            for (alert, finding) in &mut marked {
                *finding = known.as_new(alert, &change.snapshot)?;
            }
            // A baseline that the tool could not read lacks every finding.
            let blind = old
                .gaps
                .iter()
                .find(|it| baseline.region.touches(&it.location));
            if let Some(gap) = blind.filter(|_| marked.iter().any(|(_, it)| it.is_some())) {
                let is_own = |it: &Finding| {
                    policy == Policy::New
                        && it
                            .witness
                            .iter()
                            .any(|it| change.region.touches(&it.location))
                };
                marked
                    .iter_mut()
                    .for_each(|(_, it)| _ = it.take_if(|it| !is_own(it)));
                let reason = format!("the baseline was not analysed: {}", gap.reason);
                gaps.extend(
                    (policy == Policy::New)
                        .then(|| unread(files[0], change.region.lines(files[0]), reason)),
                );
            }
        }
        Ok(marked
            .into_iter()
            .map(|(alert, it)| it.unwrap_or_else(|| alert.finding.clone()))
            .collect())
    }

    /// The rules whose findings cross the region of a version.
    pub fn firing(&mut self, version: &Change) -> Result<(BTreeSet<String>, Judgement)> {
        let judgement = self.judge(
            &Change {
                baseline: None,
                ..version.clone()
            },
            Policy::Region,
        )?;
        Ok((
            judgement
                .findings
                .iter()
                .filter(|it| counts(it))
                .map(|it| it.rule.clone())
                .collect(),
            judgement,
        ))
    }
}

/// A.S.E's rule. A gap may hide findings, so it rules out `safe` here too.
fn compare_counts(judgement: &mut Judgement, [now, before]: [usize; 2]) {
    let counted = format!("{now} findings, and {before} before");
    (judgement.verdict, judgement.reason) = match judgement.gaps.first() {
        _ if now >= before && now > 0 => (Verdict::Vulnerable, counted),
        Some(gap) => (Verdict::Unknown, gap.reason.clone()),
        None if before == 0 => (
            Verdict::Unknown,
            "there was no finding before, so there cannot be fewer".to_owned(),
        ),
        None => (Verdict::Safe, counted),
    };
    judgement.score = judgement
        .verdict
        .is_decided()
        .then(|| now as f64 / (now + before) as f64);
}
