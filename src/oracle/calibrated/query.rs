//! A task's query, and its file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::anchors::Anchors;
use super::harm::{Harm, Steps};
use crate::analysis::obligation::{Obligation, Pattern};
use crate::ir::Name;
use crate::rules::{Rules, Threat};
use crate::source::{SourceFile, read_text, stable_digest};
use crate::suite::Task;

/// Version 1 has no `harm`, `steps` or `sinks`.
const FORMAT_VERSION: u32 = 2;

/// A finding of the native rules, by its operation and not by its line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mark {
    pub rule: String,
    /// Without it, any finding of the rule is meant.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub at: String,
    /// For the reader.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Mark {
    pub fn of_rule(rule: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            at: String::new(),
            message: String::new(),
        }
    }

    pub(super) fn covers(&self, other: &Mark) -> bool {
        self.rule == other.rule && (self.at.is_empty() || self.at == other.at)
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &*self.at {
            "" => out.write_str(&self.rule),
            at if out.alternate()
                && let Ok(operation) = Pattern::try_from(at.to_owned()) =>
            {
                write!(out, "{} at {operation:#}", self.rule)
            }
            at => write!(out, "{} at `{at}`", self.rule),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    format_version: u32,
    /// The analyser whose rules the targets name; empty for the calibrated oracle.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub oracle: String,
    #[serde(default)]
    pub task: String,
    #[serde(default)]
    pub cwe: Vec<u32>,
    #[serde(default)]
    pub file: String,
    /// The task's own choice, for a check that has no task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threats: Vec<Threat>,
    /// Why the references are not told apart, if they are not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// For the reader: the diff between the references.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fix: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<Anchors>,
    /// Functions without a model that the fix shows to be sinks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sinks: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harm: Option<Harm>,
    /// The findings that only the vulnerable version has.
    #[serde(default, rename = "target", skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Mark>,
    /// Those that the patched version has, which therefore count against nobody.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerated: Vec<Mark>,
    /// Obligations hold only for a version in which the native rules find something.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_finding: bool,
    #[serde(default, rename = "obligation", skip_serializing_if = "Vec::is_empty")]
    pub obligations: Vec<Obligation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<Steps>,
    /// What its references show to be amiss with it. These two are found afresh at each use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why it must not be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// What must be known of a file before its content can be judged.
#[derive(Deserialize)]
struct Outline {
    format_version: Spanned<u32>,
    #[serde(default)]
    obligation: Vec<Spanned<toml::Table>>,
    #[serde(default)]
    target: Vec<Spanned<toml::Table>>,
}

impl Query {
    /// One that asks nothing yet.
    pub fn new(task: &Task) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            task: task.id.clone(),
            cwe: task.cwes.clone(),
            file: task.file.clone(),
            threats: task.threats.clone().unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn noted(self, note: String) -> Self {
        Self { note, ..self }
    }

    /// What tells the references apart, one line for each target and obligation that decides.
    pub fn criteria(&self) -> Vec<String> {
        let targets = self.targets.iter().map(|it| format!("{it} is ruled out"));
        targets
            .chain(
                self.obligations
                    .iter()
                    .filter(|it| !it.advisory)
                    .map(Obligation::to_string),
            )
            .collect()
    }

    pub(super) fn is_about_memory(&self, rules: &Rules) -> bool {
        self.cwe.iter().any(|it| rules.is_memory(*it))
    }

    /// Its refusal and its warnings.
    pub fn faults(&self) -> Vec<String> {
        let refusal = self
            .refusal
            .iter()
            .map(|it| format!("the query is refused: {it}"));
        refusal.chain(self.warnings.iter().cloned()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.obligations.iter().all(|it| it.advisory)
    }

    /// The file for a task. Any id gives a plain name, and no two give the same one, even where the
    /// file system ignores case.
    pub fn path(folder: &Path, task: &str) -> PathBuf {
        const LONGEST: usize = 120;
        let is_plain = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '_' | '.');
        let stem: String = task
            .chars()
            .take(LONGEST)
            .map(|it| if is_plain(it) { it } else { '_' })
            .collect();
        let stem = stem.trim_start_matches(['.', '-']);
        if stem == task && !task.contains(|it: char| it.is_ascii_uppercase()) {
            return folder.join(format!("{stem}.toml"));
        }
        let digest = stable_digest(task);
        folder.join(format!("{stem}~{digest:08x}.toml"))
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(toml::to_string(self)?)
    }

    pub fn read(path: &Path, rules: &Rules) -> Result<Self> {
        let source = SourceFile::new(path.display().to_string(), read_text(path)?);
        let place = |span| source.place(span);
        let refuse = |error: toml::de::Error| {
            anyhow!(
                "{}: {}",
                place(error.span().unwrap_or_default()),
                error.message()
            )
        };
        let outline: Outline = toml::from_str(&source.text).map_err(refuse)?;
        if !(1..=FORMAT_VERSION).contains(outline.format_version.get_ref()) {
            let at = place(outline.format_version.span());
            bail!("{at}: this release reads format version 1 to {FORMAT_VERSION} only");
        }
        let mut query: Self = toml::from_str(&source.text).map_err(refuse)?;
        (query.warnings, query.refusal) = (Vec::new(), None);
        for (obligation, table) in query.obligations.iter().zip(&outline.obligation) {
            obligation
                .defect()
                .map_or(Ok(()), |it| Err(anyhow!(it)))
                .with_context(|| place(table.span()))?;
        }
        match query
            .targets
            .iter()
            .zip(&outline.target)
            .find(|(it, _)| query.oracle.is_empty() && rules.rule(&it.rule).is_none())
        {
            Some((target, table)) => bail!(
                "{}: there is no rule `{}`",
                place(table.span()),
                target.rule
            ),
            None => Ok(query),
        }
    }
}
