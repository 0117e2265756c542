//! Weaknesses that lie in how the program itself uses a library, whoever sends it data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use smol_str::SmolStr;

use super::flow::Operand;
use super::label::{Labels, Use};
use super::lexicon::words;
use super::names::Words;
use super::setting::{Expression, Likeness, Quality, Settings, Setup};
use crate::source::Language;

/// What a value is, a bit for each nature.
pub type Natures = u32;

/// A `[[nature]]` table. docs/misuses.md says what each key means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nature {
    name: SmolStr,
    names: Words,
    but: Words,
    text: Option<Expression>,
    through: Words,
    parts: bool,
    everywhere: bool,
}

/// A `[[misuse]]` table. Likewise.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Misuse {
    pub library: String,
    calls: Vec<String>,
    values: Vec<String>,
    marks: Vec<String>,
    makes: Option<SmolStr>,
    pub is: BTreeMap<Operand, Likeness>,
    pub unless: BTreeMap<Operand, Likeness>,
    closed_by: Vec<SmolStr>,
    pub beside: Option<Words>,
    pub without: Option<Words>,
    pub asked: bool,
    pub unsure: bool,
    pub rule: Option<SmolStr>,
    pub says: String,
    gives: Option<SmolStr>,
    pub into: Option<Operand>,
    /// What `gives` and `closed_by` come to.
    #[serde(skip)]
    pub given: Natures,
    #[serde(skip)]
    pub closing: Setup,
    #[serde(skip)]
    made: Natures,
    #[serde(skip)]
    pub languages: Vec<Language>,
}

#[derive(Default)]
pub struct Misuses {
    natures: Vec<Nature>,
    all: Vec<Misuse>,
    labels: Labels,
    /// The tables with `makes`.
    of_makers: Vec<usize>,
}

impl Misuses {
    pub(super) fn add_nature(&mut self, nature: Nature) -> Result<()> {
        let (name, most) = (&nature.name, Natures::BITS as usize);
        ensure!(
            !name.is_empty() && self.bit(name).is_err(),
            "a nature needs a `name` of its own"
        );
        ensure!(
            self.natures.len() < most,
            "there is no room for `{name}`: natures number {most} at most"
        );
        self.natures.push(nature);
        Ok(())
    }

    fn bit(&self, name: &str) -> Result<Natures> {
        let place = self.natures.iter().position(|it| it.name == name);
        Ok(1 << place.with_context(|| format!("no nature has the name `{name}`"))?)
    }

    pub(super) fn add(
        &mut self,
        mut misuse: Misuse,
        languages: &[Language],
        settings: &Settings,
    ) -> Result<()> {
        ensure!(
            !languages.is_empty(),
            "a file with misuses needs `languages` at its top"
        );
        let named = [
            (&misuse.calls, Use::Call),
            (&misuse.values, Use::Value),
            (&misuse.marks, Use::Mark),
        ];
        ensure!(
            named.iter().any(|it| !it.0.is_empty()) || misuse.makes.is_some(),
            "a misuse needs `calls`, `values`, `marks` or `makes`"
        );
        ensure!(
            misuse.rule.is_some() != misuse.gives.is_some()
                && misuse.rule.is_some() != misuse.says.is_empty(),
            "a misuse needs either `rule` and `says`, or `gives`"
        );
        for (names, used) in named {
            self.labels.add(names, used, self.all.len());
        }
        self.of_makers
            .extend(misuse.makes.is_some().then_some(self.all.len()));
        let bit = |name: &Option<SmolStr>| name.as_ref().map_or(Ok(0), |it| self.bit(it));
        (misuse.given, misuse.made) = (bit(&misuse.gives)?, bit(&misuse.makes)?);
        for likeness in misuse.is.values_mut().chain(misuse.unless.values_mut()) {
            for quality in &mut likeness.qualities {
                if let Quality::Nature(name, bit) = quality {
                    *bit = self.bit(name)?;
                }
            }
        }
        misuse.closing = settings.named(&misuse.closed_by)?;
        misuse.languages = languages.to_vec();
        self.all.push(misuse);
        Ok(())
    }

    pub fn all(&self) -> &[Misuse] {
        &self.all
    }

    fn picked(&self, language: Language, tables: impl Iterator<Item = usize>) -> Vec<&Misuse> {
        let mut tables =
            Vec::from_iter(tables.filter(|it| self.all[*it].languages.contains(&language)));
        tables.sort_unstable();
        tables.dedup();
        tables.into_iter().map(|it| &self.all[it]).collect()
    }

    /// Those for any of the labels, in the order in which they are written.
    pub fn of(&self, language: Language, labels: &[SmolStr], used: Use) -> Vec<&Misuse> {
        let fitting = labels.iter().flat_map(|it| self.labels.fitting(it, used));
        self.picked(language, fitting.map(|it| it.1))
    }

    /// Those for a call that gives these natures.
    pub fn of_maker(&self, language: Language, made: Natures) -> Vec<&Misuse> {
        self.picked(
            language,
            self.of_makers
                .iter()
                .copied()
                .filter(|it| self.all[*it].made & made != 0),
        )
    }

    fn such(&self, is_wanted: impl Fn(&Nature) -> bool) -> Natures {
        let wanted = (0..).zip(&self.natures).filter(|it| is_wanted(it.1));
        wanted.fold(0, |all, (at, _)| all | 1 << at)
    }

    /// What a name says of its value.
    pub fn of_name(&self, name: &str) -> Natures {
        let joined = Vec::from_iter(words(name)).join("_");
        let starts = joined.match_indices('_').map(|it| it.0 + 1);
        let endings = Vec::from_iter([0].into_iter().chain(starts).map(|at| &joined[at..]));
        let has = |list: &Words| endings.iter().any(|it| list.has(it));
        self.such(|it| has(&it.names) && !has(&it.but))
    }

    /// What a constant text is, by what it holds.
    pub fn of_text(&self, text: &str) -> Natures {
        self.such(|it| it.text.as_ref().is_some_and(|it| it.is_match(text)))
    }

    /// Those that a callee of this name hands from its operands to its result.
    pub fn through(&self, callee: &str) -> Natures {
        let all = Vec::from_iter(words(callee));
        self.such(|it| all.iter().any(|word| it.through.has(word)))
    }

    /// Those that a value's members and elements have too.
    pub fn of_parts(&self) -> Natures {
        self.such(|it| it.parts)
    }

    /// Those that every value has, once any has.
    pub fn everywhere(&self) -> Natures {
        self.such(|it| it.everywhere)
    }
}
