//! The calls and assignments that set an object up, so that it is harmless or harmful.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use smol_str::SmolStr;

use super::flow::Operand;
use super::label::{Labels, Use};
use super::misuse::Natures;
use super::names::Words;
use crate::source::Language;

/// The settings that an object has, a bit for each name.
pub type Setup = u64;

/// What a value may be like, besides having a certain text or label.
#[derive(Clone)]
pub enum Quality {
    True,
    False,
    /// It is code that resolves a host's name.
    Resolves,
    /// It is code that tests whether an address is public.
    Screens,
    /// It is a function that always gives an error.
    Refuses,
    HasMethod(SmolStr),
    /// It has such a method, which can turn something down.
    ChecksIn(SmolStr),
    /// It is a function, or has methods, that give true whatever they are asked.
    Accepts,
    /// It is a function that names this member.
    Names(SmolStr),
    /// It is false on every path.
    Empty,
    /// It is anything but a constant that is false.
    Given,
    /// It is neither a constant nor a collection that the code makes.
    Unknown,
    /// It is a text that is not empty, or a list of constants.
    Literal,
    /// It is untrusted data, and nothing has made it harmless.
    Untrusted,
    /// The same, from a request.
    Remote,
    /// It is a regular expression that can take exponential time, or with `None` one of which that cannot be told.
    Exponential(Option<bool>),
    /// Anything, if the rule's weakness is asked about.
    Asked,
    /// The bit is set once the natures are known.
    Nature(SmolStr, Natures),
    Matches(Expression),
}

/// A regular expression, which is compiled when it is first needed.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(String, OnceLock<Option<Regex>>);

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        regex_syntax::parse(&text).map_err(|cause| cause.to_string())?;
        Ok(Self(text, OnceLock::new()))
    }
}

impl Expression {
    pub fn is_match(&self, text: &str) -> bool {
        let compiled = self.1.get_or_init(|| Regex::new(&self.0).ok());
        compiled.as_ref().is_some_and(|it| it.is_match(text))
    }
}

/// A value fits if it has one of the words or qualities.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Likeness {
    pub words: Words,
    pub qualities: Vec<Quality>,
}

impl TryFrom<String> for Likeness {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut likeness = Likeness::default();
        for word in text.split_whitespace() {
            likeness.qualities.push(match word {
                "<true>" => Quality::True,
                "<false>" => Quality::False,
                "<resolves>" => Quality::Resolves,
                "<screens>" => Quality::Screens,
                "<refuses>" => Quality::Refuses,
                "<accepts>" => Quality::Accepts,
                "<empty>" => Quality::Empty,
                "<given>" => Quality::Given,
                "<unknown>" => Quality::Unknown,
                "<literal>" => Quality::Literal,
                "<untrusted>" => Quality::Untrusted,
                "<remote>" => Quality::Remote,
                "<exponential>" => Quality::Exponential(Some(true)),
                "<intricate>" => Quality::Exponential(None),
                "<asked>" => Quality::Asked,
                _ if let Some(name) = word.strip_prefix('#') => Quality::Nature(name.into(), 0),
                _ if let Some(name) = word.strip_prefix("->") => Quality::Names(name.into()),
                _ if let Some(source) = word.strip_prefix('~') => {
                    Quality::Matches(source.to_owned().try_into()?)
                }
                _ if let Some(name) = word.strip_suffix("()") => Quality::HasMethod(name.into()),
                _ if let Some(name) = word.strip_suffix("(?)") => Quality::ChecksIn(name.into()),
                _ if word.starts_with('<') => return Err(format!("`{word}` is no known quality")),
                _ => {
                    likeness.words.add(word);
                    continue;
                }
            });
        }
        Ok(likeness)
    }
}

/// A `[[setting]]` table. docs/flows.md says what each key means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    name: SmolStr,
    calls: Vec<String>,
    values: Vec<String>,
    pub when: BTreeMap<Operand, Likeness>,
    pub is: BTreeMap<Operand, Likeness>,
    pub undoes: bool,
    pub everywhere: bool,
    #[serde(skip)]
    pub bit: Setup,
    #[serde(skip)]
    languages: Vec<Language>,
}

#[derive(Default)]
pub struct Settings {
    names: Vec<SmolStr>,
    all: Vec<Setting>,
    labels: Labels,
}

impl Settings {
    pub(super) fn add(&mut self, mut setting: Setting, languages: &[Language]) -> Result<()> {
        ensure!(
            !languages.is_empty(),
            "a file with settings needs `languages` at its top"
        );
        ensure!(
            !setting.name.is_empty() && setting.calls.len() + setting.values.len() > 0,
            "a setting needs a `name`, and `calls` or `values`"
        );
        if !self.names.contains(&setting.name) {
            let most = Setup::BITS as usize;
            ensure!(
                self.names.len() < most,
                "settings have {most} names at most"
            );
            self.names.push(setting.name.clone());
        }
        setting.bit = self.named(std::slice::from_ref(&setting.name))?;
        setting.languages = languages.to_vec();
        self.labels.add(&setting.calls, Use::Call, self.all.len());
        self.labels.add(&setting.values, Use::Value, self.all.len());
        self.all.push(setting);
        Ok(())
    }

    pub(super) fn named(&self, names: &[SmolStr]) -> Result<Setup> {
        names.iter().try_fold(0, |all, name| {
            let place = self.names.iter().position(|it| it == name);
            Ok(all | 1 << place.with_context(|| format!("no setting has the name `{name}`"))?)
        })
    }

    /// Those for any of the labels, in the order in which they are written.
    pub fn of(&self, language: Language, labels: &[SmolStr], used: Use) -> Vec<&Setting> {
        let fitting = labels.iter().flat_map(|it| self.labels.fitting(it, used));
        let tables = fitting.map(|(_, table)| table);
        let mut tables =
            Vec::from_iter(tables.filter(|it| self.all[*it].languages.contains(&language)));
        tables.sort_unstable();
        tables.dedup();
        tables.into_iter().map(|it| &self.all[it]).collect()
    }

    /// Whether a method of this name sets up the object of some class.
    pub fn may_set(&self, language: Language, method: &str) -> bool {
        let mut tables = self.labels.ending_in(method);
        tables.any(|it| self.all[it].languages.contains(&language))
    }
}
