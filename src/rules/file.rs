//! The layout of one rule file.

use std::ops::Range;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use toml::Spanned;

use super::flow::{Flow, Topic};
use super::model::{Header, Model};
use super::names::NamesEntry;
use super::rule::{Family, RuleEntry};
use crate::source::{Language, SourceFile};

/// The tables that a rule file may hold.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RuleFile {
    pub family: Vec<Spanned<Family>>,
    pub rule: Vec<Spanned<RuleEntry>>,
    pub function: Vec<Spanned<Model>>,
    pub header: Vec<Header>,
    pub names: Vec<NamesEntry>,
    /// The languages of the file's flows.
    pub languages: Vec<Language>,
    pub flow: Vec<Spanned<Flow>>,
    pub topic: Vec<Spanned<Topic>>,
}

impl RuleFile {
    pub fn parse(source: &SourceFile) -> Result<Self> {
        toml::from_str(&source.text).map_err(|error| {
            let place = place(source, error.span().unwrap_or_default());
            anyhow!("{place}: {}", error.message())
        })
    }
}

/// `FILE:LINE:COLUMN` of a span.
pub(super) fn place(source: &SourceFile, span: Range<usize>) -> String {
    source.place(span)
}
