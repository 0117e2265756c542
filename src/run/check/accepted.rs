//! The findings that a project has accepted, each with its reason.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Checked, Regions, Target};
use crate::engine::crossing::fingerprint;
use crate::finding::Finding;
use crate::oracle::Judgement;
use crate::source::{Snapshot, SourceFile};
use crate::suite::Verdict;

/// It lies at the project's root.
pub(crate) const ACCEPTED_FILE: &str = "secoracle-accepted.toml";
const FORMAT_VERSION: u32 = 1;

/// One accepted finding. It holds none of the code, which might be a secret.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    /// For readers, as is the file: the id covers both.
    rule: Option<String>,
    file: Option<String>,
    reason: String,
}

#[derive(Deserialize)]
struct Header {
    format_version: Spanned<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format_version")]
    _version: u32,
    #[serde(default)]
    accepted: Vec<Spanned<Entry>>,
}

/// By a finding's id, one reason for each such finding that is accepted.
#[derive(Default)]
pub(crate) struct Accepted(HashMap<String, Vec<String>>);

/// A finding that would have counted, with the reason for which it does not.
pub(crate) struct Excused {
    pub finding: Finding,
    pub reason: String,
}

impl Accepted {
    fn parse(source: &SourceFile) -> Result<Self> {
        let placed = |error: toml::de::Error| {
            let place = source.place(error.span().unwrap_or_default());
            anyhow!("{place}: {}", error.message())
        };
        let Header { format_version } = toml::from_str(&source.text).map_err(placed)?;
        ensure!(
            *format_version.get_ref() == FORMAT_VERSION,
            "{}: this release reads format version {FORMAT_VERSION} only",
            source.place(format_version.span())
        );
        let written: Written = toml::from_str(&source.text).map_err(placed)?;
        let mut all = Self::default();
        for entry in written.accepted {
            let place = source.place(entry.span());
            let Entry { id, reason, .. } = entry.into_inner();
            ensure!(!reason.trim().is_empty(), "{place}: the `reason` is empty");
            all.0.entry(id).or_default().push(reason);
        }
        Ok(all)
    }

    fn read(snapshot: &Snapshot) -> Result<Self> {
        let source = snapshot.read_listed(ACCEPTED_FILE)?;
        source.map_or(Ok(Self::default()), |it| Self::parse(&it))
    }

    /// What holds for a check, and how many further entries the checked code has. A change can add
    /// none, so that it cannot silence itself.
    pub(super) fn in_force(target: &Target, regions: &Regions) -> Result<(Self, usize)> {
        let now = Self::read(&target.snapshot)?;
        let Some(before) = regions.before(target)? else {
            return Ok((now, 0));
        };
        // A file that was broken accepted nothing, and must not block the change that mends it.
        let earlier = |snapshot| Self::read(snapshot).unwrap_or_default();
        let mut held = earlier(&before);
        // A diff need not show all that has changed: `git diff` leaves out new files.
        if let (Regions::Diff(_), Some(root)) = (regions, &target.root)
            && let Ok(head) = Snapshot::commit(root, "HEAD")
        {
            let committed = earlier(&head);
            for (id, reasons) in &mut held.0 {
                reasons.truncate(committed.reasons(id).len());
            }
        }
        let added =
            |(id, own): (&String, &Vec<_>)| own.len().saturating_sub(held.reasons(id).len());
        let pending = now.0.iter().map(added).sum();
        Ok((held, pending))
    }

    fn reasons(&self, id: &str) -> &[String] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }

    /// Whether an entry may apply to the finding. Only all findings together tell if it does.
    pub(super) fn names(&self, finding: &Finding, snapshot: &Snapshot) -> Result<bool> {
        Ok(!self.0.is_empty() && !self.reasons(&fingerprint(finding, snapshot)?).is_empty())
    }

    /// Takes the accepted findings out of a judgement, and weighs the rest. Equal findings outside
    /// the region use their entries up first, so that a copy of accepted code is not accepted.
    pub(super) fn apply(
        &self,
        mut judgement: Judgement,
        snapshot: &Snapshot,
    ) -> Result<(Judgement, Vec<Excused>)> {
        let mut left = HashMap::<_, _>::from_iter(self.0.iter().map(|(id, it)| (id, it.iter())));
        let mut take = |finding: &Finding| -> Result<Option<&String>> {
            if finding.latent || left.is_empty() {
                return Ok(None);
            }
            let id = fingerprint(finding, snapshot)?;
            Ok(left.get_mut(&id).and_then(Iterator::next))
        };
        for finding in judgement.findings.iter().filter(|it| !it.counts()) {
            take(finding)?;
        }
        let mut excused = Vec::new();
        for finding in std::mem::take(&mut judgement.findings) {
            let reason = finding.counts().then(|| take(&finding)).transpose()?;
            match reason.flatten().cloned() {
                Some(reason) => excused.push(Excused { finding, reason }),
                None => judgement.findings.push(finding),
            }
        }
        if !excused.is_empty() {
            judgement = Judgement::combine([judgement]);
            if judgement.verdict == Verdict::Safe {
                judgement.reason += &format!(", apart from {} accepted", excused.len());
            }
        }
        Ok((judgement, excused))
    }

    /// The file's text with entries for the findings that have these ids, or for all that count,
    /// and how many were added. What it holds stays as it is written.
    pub fn extend(
        text: Option<String>,
        checked: &Checked,
        ids: &[String],
        reason: &str,
    ) -> Result<(String, usize)> {
        let mut text = text.unwrap_or_else(|| format!("format_version = {FORMAT_VERSION}\n"));
        let known = Self::parse(&SourceFile::new(ACCEPTED_FILE, &text))?;
        let mut found = Vec::new();
        for finding in checked.judgement.findings.iter().filter(|it| !it.latent) {
            found.push((fingerprint(finding, &checked.snapshot)?, finding));
        }
        let counted = found.iter().filter(|it| it.1.counts());
        let counted = HashSet::<_>::from_iter(counted.map(|it| &it.0));
        for id in ids {
            ensure!(counted.contains(id), "no finding here has the id `{id}`");
        }
        let (mut seen, mut added) = (HashMap::<_, usize>::new(), 0);
        for (id, finding) in &found {
            let count = seen.entry(id).or_default();
            *count += 1;
            let is_wanted = counted.contains(id) && (ids.is_empty() || ids.contains(id));
            if is_wanted && *count > known.reasons(id).len() {
                let entry = toml::to_string(&Entry {
                    id: id.clone(),
                    rule: Some(finding.rule.clone()),
                    file: Some(finding.harm().location.file.clone()),
                    reason: reason.to_owned(),
                })?;
                text = format!("{}\n\n[[accepted]]\n{entry}", text.trim_end());
                added += 1;
            }
        }
        let extended = Self::parse(&SourceFile::new(ACCEPTED_FILE, &text));
        extended.context("cannot add an `[[accepted]]` table")?;
        Ok((text, added))
    }
}
