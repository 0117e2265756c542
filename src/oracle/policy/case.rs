//! Judges a version by a detector's reports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::{Alert, Policy, Report, Request, UnderPolicy};
use crate::engine::crossing::{self, Known};
use crate::engine::{Session, UNKNOWN_ENDING, unread};
use crate::finding::{Finding, Gap, Location, Scan};
use crate::oracle::Judgement;
use crate::oracle::calibrated::Query;
use crate::source::{Change, Language, Region, Snapshot};
use crate::suite::Verdict;

pub(super) struct Case<'c, 'e> {
    oracle: &'c UnderPolicy,
    session: &'c mut Session<'e>,
    /// If there are any, only these rules count.
    rules: BTreeSet<&'c str>,
    /// The task's own query, all of whose findings count.
    pub own_query: Option<&'c Path>,
    /// What `fewer` compares with, in place of the baseline.
    pub before: Option<&'c Change>,
    pub fix: Option<&'c str>,
}

/// The first way of an alert that has a step at a wanted place.
fn crossed(alert: &Alert, is_wanted: impl Fn(&Location) -> bool) -> Option<Finding> {
    alert.ways.iter().find_map(|way| {
        Some(Finding {
            crossing: Some(crossing::direct(way, &is_wanted)?),
            ..way.clone()
        })
    })
}

/// The first way of an alert that passes through the region between two steps.
fn passing(alert: &Alert, change: &Change, report: &Report) -> Result<Option<Finding>> {
    let functions = report.functions.as_deref().unwrap_or_default();
    for way in &alert.ways {
        if let crossing @ Some(_) = crossing::by_names(way, change, functions)? {
            return Ok(Some(Finding {
                crossing,
                ..way.clone()
            }));
        }
    }
    Ok(None)
}

impl<'c, 'e> Case<'c, 'e> {
    pub fn new(
        oracle: &'c UnderPolicy,
        session: &'c mut Session<'e>,
        query: Option<&'c Query>,
    ) -> Self {
        let targets = query.into_iter().flat_map(|it| &it.targets);
        Self {
            oracle,
            session,
            rules: targets.map(|it| &*it.rule).collect(),
            own_query: None,
            before: None,
            fix: None,
        }
    }

    fn is_relevant(&self, rule: &str, cwes: &[u32]) -> bool {
        let (asked, rules) = (self.session.question.cwes, self.session.rules);
        let related = |own: &u32| asked.iter().any(|it| rules.counts_for(*it, *own));
        match self.rules.is_empty() {
            true => {
                self.own_query.is_some()
                    || asked.is_empty()
                    || cwes.is_empty()
                    || cwes.iter().any(related)
            }
            false => self.rules.contains(rule),
        }
    }

    fn alerts<'r>(&self, report: &'r Report) -> Vec<&'r Alert> {
        let is_relevant = |it: &&Alert| self.is_relevant(&it.ways[0].rule, &it.cwes);
        report.alerts.iter().filter(is_relevant).collect()
    }

    /// `None` if the snapshot has none of the files.
    fn with_request<R>(
        &mut self,
        (snapshot, region): (&Snapshot, Option<&Region>),
        (files, language): (&[&str], Language),
        work: impl FnOnce(&mut Session, &Request) -> Result<R>,
    ) -> Result<Option<R>> {
        let files = Vec::from_iter(files.iter().copied().filter(|it| snapshot.contains(it)));
        let request = Request {
            snapshot,
            files: &files,
            region,
            language,
            query: self.own_query,
            fix: self.fix,
        };
        (!files.is_empty())
            .then(|| work(self.session, &request))
            .transpose()
    }

    fn scan(
        &mut self,
        code: (&Snapshot, Option<&Region>),
        part: (&[&str], Language),
    ) -> Result<Arc<Report>> {
        let UnderPolicy {
            name,
            detector,
            scans,
            ..
        } = self.oracle;
        let report = self.with_request(code, part, |session, request| {
            let key = detector.key(session, request)?;
            scans.get_or_scan(key, name, || detector.scan(session, request))
        });
        Ok(report?.unwrap_or_default())
    }

    /// Tells the detector of the scans that a verdict may need.
    pub fn expect(&mut self, change: &Change, policy: Policy) -> Result<()> {
        let detector = &self.oracle.detector;
        let expect = |session: &mut Session, request: &Request| detector.expect(session, request);
        let is_whole = |file: &&str| {
            let source = change.snapshot.read(file).ok().flatten();
            source.is_some_and(|it| change.region.lines(file) == [it.all_lines()])
        };
        for (language, files) in self.sort(change, &mut Vec::new()) {
            self.with_request(
                (&change.snapshot, Some(&change.region)),
                (&files, language),
                expect,
            )?;
            let may_compare = match policy {
                Policy::File => false,
                Policy::New | Policy::Fewer => true,
                Policy::Region | Policy::Calibrated => !files.iter().all(is_whole),
            };
            if let Some(baseline) = change.baseline.as_ref().filter(|_| may_compare) {
                self.with_request((&baseline.snapshot, None), (&files, language), expect)?;
            }
        }
        Ok(())
    }

    /// What to say of the findings in the region that count for other weaknesses alone.
    fn dropped(&self, report: &Report, region: &Region) -> BTreeSet<String> {
        let is_dropped = |it: &&Alert| {
            self.rules.is_empty()
                && !self.is_relevant(&it.ways[0].rule, &it.cwes)
                && crossed(it, |at| region.touches(at)).is_some()
        };
        let label = |it: &Alert| format!("{} is CWE-{}", it.ways[0].rule, it.cwes[0]);
        report.alerts.iter().filter(is_dropped).map(label).collect()
    }

    /// The files of a region by their language. A language that the tool cannot read is a gap, unless
    /// it is not what the task asks about.
    fn sort<'r>(
        &self,
        change: &'r Change,
        gaps: &mut Vec<Gap>,
    ) -> BTreeMap<Language, Vec<&'r str>> {
        let (detector, question) = (&self.oracle.detector, self.session.question);
        let mut groups: BTreeMap<Language, Vec<&str>> = BTreeMap::new();
        for file in change.region.files() {
            let named = question.language_of(file);
            let mut refuse = |why: &str| gaps.push(unread(file, change.region.lines(file), why));
            match named.map(|it| detector.language_of(&change.snapshot, file, it)) {
                Some(own) if detector.reads(own) => groups.entry(own).or_default().push(file),
                Some(own) if question.is_foreign(own) => {}
                Some(own) => refuse(&format!("{} does not read {own}", detector.name())),
                None => refuse(UNKNOWN_ENDING),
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
        let (name, declared) = (self.oracle.detector.name(), self.oracle.detector.cwes());
        let has_rule = report.rules.as_ref().map_or(
            !self.rules.is_empty() || self.is_relevant("", declared),
            |all| all.iter().any(|(id, cwes)| self.is_relevant(id, cwes)),
        );
        let cwes: Vec<String> = self
            .session
            .question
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
        let (mut answers, mut dropped) = (Vec::new(), BTreeSet::new());
        let before = self
            .before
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
            let report = self.scan((&change.snapshot, Some(&change.region)), (&files, language))?;
            answers.extend(report.answers.clone());
            dropped.extend(self.dropped(&report, &change.region));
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
                for (total, report) in totals.iter_mut().zip([
                    report.clone(),
                    self.scan((before, None), (&files, language))?,
                ]) {
                    *total += report.count.unwrap_or(self.alerts(&report).len());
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
                .or(self.session.question.cwes.first().copied())
                .unwrap_or_default();
        }
        // An oracle's own verdict stands, unless it is `safe` about a part of the region.
        let gravest = answers
            .into_iter()
            .min_by_key(|it| (it.verdict == Verdict::Safe, it.verdict));
        if let Some(answer) = gravest.filter(|it| it.verdict != Verdict::Safe || gaps.is_empty()) {
            return Ok(answer);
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
        if judgement.verdict != Verdict::Vulnerable && !dropped.is_empty() {
            let labels = Vec::from_iter(dropped).join(", ");
            judgement.reason +=
                &format!(" (findings in the region were dropped for their labels: {labels})");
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
        let in_region = |at: &Location| change.region.touches(at);
        let (mut alerts, mut findings) = (self.alerts(report), Vec::new());
        // Findings in the region are the likelier to be the new ones.
        alerts.sort_by_key(|it| crossed(it, in_region).is_some());
        for alert in alerts {
            let found = match policy {
                Policy::File => crossed(alert, |it| files.contains(&&*it.file)),
                Policy::Fewer => crossed(alert, |_| true),
                Policy::New => None,
                Policy::Region | Policy::Calibrated => match crossed(alert, in_region) {
                    None => passing(alert, change, report)?,
                    found => found,
                },
            };
            findings.push(found.unwrap_or_else(|| alert.ways[0].clone()));
        }
        // The baseline costs a scan, so it is asked only if it can change the verdict.
        let is_open = !findings.is_empty()
            && findings.iter().all(|it| it.crossing.is_none())
            && policy != Policy::File;
        let Some(baseline) = change.baseline.as_ref().filter(|_| is_open) else {
            return Ok(findings);
        };
        let old = self.scan((&baseline.snapshot, None), (files, language))?;
        let before = Scan {
            findings: Vec::from_iter(self.alerts(&old).iter().map(|it| it.ways[0].clone())),
            gaps: old.gaps.clone(),
            ..Scan::default()
        };
        let (known, mut is_unsure) = (
            Known::new(&before, baseline, language, &Default::default())?,
            false,
        );
        crossing::mark_new(&mut findings, &change.snapshot, |suspect| {
            // A baseline that the tool could not read lacks every finding.
            let may_be = policy == Policy::New && known.has_fewer(suspect) && !known.lacks(suspect);
            is_unsure |= may_be;
            let is_own = crossing::direct(suspect.finding, in_region).is_some();
            Ok(known.lacks(suspect) || may_be && is_own)
        })?;
        let blind = old
            .gaps
            .iter()
            .min_by_key(|it| !baseline.region.touches(&it.location));
        gaps.extend(blind.filter(|_| is_unsure).map(|gap| {
            let reason = format!("the baseline was not analysed: {}", gap.reason);
            unread(files[0], change.region.lines(files[0]), reason)
        }));
        Ok(findings)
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
                .filter(|it| it.counts())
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
