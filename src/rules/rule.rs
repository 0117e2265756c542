//! One rule, and one family of CWEs.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tree_sitter::Query;

use crate::source::Language;

/// Gives the grammar that a query is compiled for.
pub(super) type Grammars = fn(Language) -> tree_sitter::Language;

/// CWEs that stand in for each other when a task names one of them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Family {
    pub id: String,
    pub title: String,
    pub cwes: Vec<u32>,
    /// Other tools' findings of these count for the family too.
    #[serde(default)]
    pub narrower: Vec<u32>,
    /// Where it is defined, as `FILE:LINE:COLUMN`.
    #[serde(skip)]
    pub origin: String,
}

/// How much harm a true finding does. How likely it is to be true is its confidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// A `[[rule]]` table as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleEntry {
    id: String,
    cwe: u32,
    title: String,
    description: String,
    languages: Vec<Language>,
    severity: Severity,
    query: Option<String>,
    message: Option<String>,
    confidence: Option<f64>,
}

pub(crate) struct Rule {
    pub id: String,
    pub cwe: u32,
    pub title: String,
    pub description: String,
    pub languages: Vec<Language>,
    pub severity: Severity,
    /// `None` for a rule that the engine implements.
    pub pattern: Option<Pattern>,
    /// Some `[[misuse]]` names it.
    pub has_misuses: bool,
    pub(super) is_built_in: bool,
    pub(super) replaces_built_in: bool,
    /// Where it is defined, as `FILE:LINE:COLUMN`.
    pub origin: String,
}

/// A rule's tree-sitter query.
pub(crate) struct Pattern {
    pub source: String,
    /// `{name}` stands for the text of the capture `@name`.
    pub message: String,
    pub confidence: f64,
    compiled: Vec<(Language, Query)>,
}

impl Rule {
    pub(super) fn new(entry: RuleEntry, origin: String, grammars: Grammars) -> Result<Self> {
        let pattern = entry
            .validate()
            .and_then(|()| entry.pattern(grammars))
            .with_context(|| format!("{origin}: rule `{}`", entry.id))?;
        Ok(Self {
            id: entry.id,
            cwe: entry.cwe,
            title: entry.title,
            description: entry.description.trim().to_owned(),
            languages: entry.languages,
            severity: entry.severity,
            pattern,
            has_misuses: false,
            is_built_in: false,
            replaces_built_in: false,
            origin,
        })
    }
}

impl RuleEntry {
    fn validate(&self) -> Result<()> {
        let is_id_character = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        ensure!(
            !self.id.is_empty() && self.id.chars().all(is_id_character),
            "an `id` has only letters, digits and `-_./`"
        );
        ensure!(!self.languages.is_empty(), "`languages` is empty");
        ensure!(
            self.query.is_some() || (self.message.is_none() && self.confidence.is_none()),
            "`message` and `confidence` need a `query`"
        );
        ensure!(
            self.confidence.is_none_or(|c| (0.0..=1.0).contains(&c)),
            "`confidence` lies between 0 and 1"
        );
        Ok(())
    }

    fn pattern(&self, grammars: Grammars) -> Result<Option<Pattern>> {
        let Some(source) = &self.query else {
            return Ok(None);
        };
        let compile = |&language| Ok((language, compile(source, language, grammars)?));
        Ok(Some(Pattern {
            source: source.clone(),
            message: self.message.as_ref().unwrap_or(&self.title).clone(),
            confidence: self.confidence.unwrap_or(super::confidence::QUERY_RULE),
            compiled: self.languages.iter().map(compile).collect::<Result<_>>()?,
        }))
    }
}

impl Pattern {
    pub fn query(&self, language: Language) -> Option<&Query> {
        let compiled = self.compiled.iter().find(|(of, _)| *of == language);
        compiled.map(|(_, query)| query)
    }
}

fn compile(source: &str, language: Language, grammars: Grammars) -> Result<Query> {
    let query = Query::new(&grammars(language), source)
        .map_err(|error| anyhow!("the `query` is not valid for {language}: {error}"))?;
    for index in 0..query.pattern_count() {
        // tree-sitter passes over a predicate that it does not know, and so matches too much.
        if let Some(predicate) = query.general_predicates(index).first() {
            bail!(
                "the `query` has an unknown predicate `#{}`",
                predicate.operator
            );
        }
        let captures = query.capture_quantifiers(index);
        ensure!(
            captures
                .iter()
                .any(|c| *c != tree_sitter::CaptureQuantifier::Zero),
            "pattern {} of the `query` captures nothing; mark the faulty node with `@harm`",
            index + 1
        );
    }
    Ok(query)
}
