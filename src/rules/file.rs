//! The layout of one rule file.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use toml::Spanned;

use super::Semantics;
use super::flow::Flow;
use super::kind::{Kind, Protection};
use super::lexicon::{Meaning, Topic};
use super::misuse::{Misuse, Nature};
use super::model::{Header, Model};
use super::names::NamesEntry;
use super::rule::{Family, RuleEntry};
use super::setting::Setting;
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
    /// The languages of the file's flows, settings and misuses.
    pub languages: Vec<Language>,
    pub flow: Vec<Spanned<Flow>>,
    pub setting: Vec<Spanned<Setting>>,
    pub nature: Vec<Spanned<Nature>>,
    pub misuse: Vec<Spanned<Misuse>>,
    pub kind: Vec<Spanned<Kind>>,
    pub protection: Vec<Spanned<Protection>>,
    pub semantics: BTreeMap<Language, Semantics>,
    pub lexicon: BTreeMap<Meaning, Spanned<String>>,
    pub topic: Vec<Spanned<Topic>>,
}

impl RuleFile {
    pub fn parse(source: &SourceFile) -> Result<Self> {
        toml::from_str(&source.text).map_err(|error| {
            let place = source.place(error.span().unwrap_or_default());
            anyhow!("{place}: {}", error.message())
        })
    }
}
