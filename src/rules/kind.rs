//! The kinds of harm that untrusted data can do, and the defences against each.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use smol_str::SmolStr;

use super::flow::Threat;
use super::safe::{SIGNS, Safe, SinkKind};
use super::setting::{Settings, Setup};

/// When a parameter that holds all of what reaches a sink is untrusted.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Whole {
    #[default]
    Always,
    /// The kind's weakness is asked about.
    Asked,
    /// Likewise, and no other untrusted data reaches a sink of the kind.
    Alone,
}

/// When a program's own input counts, although `local` is no threat.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnInput {
    #[default]
    Never,
    /// Under the threat `input`.
    Run,
    /// Also when the kind's weakness is asked about.
    Asked,
}

/// A `[[kind]]` table. docs/flows.md says what each key means.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    name: SmolStr,
    pub rule: SmolStr,
    pub harm: String,
    #[serde(default)]
    pub payload: String,
    #[serde(default)]
    pub whole: Whole,
    /// If there are any, only data from these counts.
    #[serde(default)]
    pub threats: Vec<Threat>,
    #[serde(default)]
    pub input: OwnInput,
    #[serde(default)]
    pub stored: bool,
    #[serde(default)]
    pub address: bool,
    #[serde(default)]
    pub contents: bool,
    #[serde(default)]
    pub defences: Vec<Defence>,
}

/// One way to be harmless. All its keys must hold.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defence {
    #[serde(rename = "in")]
    quote: Option<SmolStr>,
    lacks: String,
    has: Vec<SmolStr>,
    pub after_text: bool,
    set: Vec<SmolStr>,
    /// What the keys come to, for the value and for the objects of the call.
    #[serde(skip)]
    pub needs: Safe,
    #[serde(skip)]
    pub setup: Setup,
}

/// A `[[protection]]` table: a part of a defence, and the operations on text that give it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protection {
    name: SmolStr,
    #[serde(default)]
    pub escapes: BTreeMap<char, Vec<String>>,
    #[serde(default)]
    pub starts: Vec<String>,
    #[serde(default)]
    pub never_starts: Vec<String>,
    #[serde(default)]
    pub never_holds: Vec<String>,
}

pub struct Kinds {
    names: Vec<SmolStr>,
    kinds: BTreeMap<SinkKind, Kind>,
    protections: BTreeMap<SinkKind, Protection>,
}

impl Default for Kinds {
    fn default() -> Self {
        Kinds {
            names: SinkKind::KNOWN.map(SmolStr::new_static).into(),
            kinds: BTreeMap::new(),
            protections: BTreeMap::new(),
        }
    }
}

impl std::ops::Index<SinkKind> for Kinds {
    type Output = Kind;

    fn index(&self, kind: SinkKind) -> &Kind {
        &self.kinds[&kind]
    }
}

/// What a text is safe for that has none of these characters.
pub(super) fn lacking(characters: &str) -> Result<Safe> {
    let signs = String::from_utf8_lossy(SIGNS);
    ensure!(
        characters.chars().all(|it| signs.contains(it)),
        "only these characters can be lacked or removed: {signs:?}"
    );
    Ok(Safe::lacking(|sign| characters.contains(char::from(sign))))
}

impl Kind {
    /// Whether it matters which quote is open.
    pub fn has_quotes(&self) -> bool {
        self.defences.iter().any(Defence::has_quote)
    }
}

impl Defence {
    pub fn has_quote(&self) -> bool {
        self.quote.is_some()
    }

    pub fn holds_in(&self, open: Option<u8>) -> bool {
        (self.quote.as_ref()).is_none_or(|quote| quote.bytes().next() == open)
    }
}

impl Kinds {
    fn find(&self, name: &str) -> Option<SinkKind> {
        let place = self.names.iter().position(|it| it == name)?;
        Some(SinkKind(place as u8))
    }

    fn define(&mut self, name: &SmolStr) -> Result<SinkKind> {
        let kind = self.find(name).unwrap_or(SinkKind(self.names.len() as u8));
        let is_taken = self.kinds.contains_key(&kind) || self.protections.contains_key(&kind);
        ensure!(
            !is_taken && name != "all",
            "the name `{name}` is already used"
        );
        let most = SinkKind::MOST;
        ensure!(
            usize::from(kind.0) < most,
            "there is no room for `{name}`: kinds and protections number {most} at most"
        );
        if usize::from(kind.0) == self.names.len() {
            self.names.push(name.clone());
        }
        Ok(kind)
    }

    pub(super) fn add_protection(&mut self, protection: Protection) -> Result<()> {
        let id = self.define(&protection.name)?;
        self.protections.insert(id, protection);
        Ok(())
    }

    pub(super) fn add(&mut self, mut kind: Kind, settings: &Settings) -> Result<()> {
        for defence in &mut kind.defences {
            let quote = defence.quote.as_deref().unwrap_or_default();
            ensure!(
                ["", "'", "\"", "`"].contains(&quote),
                "`in` is a quote or empty, and not `{quote}`"
            );
            defence.needs = self.safe_for(&defence.has)? | lacking(&defence.lacks)?;
            defence.setup = settings.named(&defence.set)?;
            ensure!(
                defence.needs != Safe::NONE || defence.setup != 0,
                "a defence needs `lacks`, `has` or `set`"
            );
        }
        let id = self.define(&kind.name)?;
        self.kinds.insert(id, kind);
        Ok(())
    }

    pub(super) fn sink_kind(&self, name: &str) -> Result<SinkKind> {
        let kind = self.find(name).filter(|it| self.kinds.contains_key(it));
        kind.with_context(|| {
            let known = Vec::from_iter(self.kinds.values().map(|it| it.name.as_str()));
            format!(
                "`{name}` is no kind of sink; there are {}",
                known.join(", ")
            )
        })
    }

    /// Of names of kinds and protections, or `all`.
    pub(super) fn safe_for(&self, names: &[SmolStr]) -> Result<Safe> {
        let one = |name: &SmolStr| match (name.as_str(), self.find(name)) {
            ("all", _) => Ok(Safe::ALL),
            (_, Some(kind)) => Ok(Safe::of(kind)),
            _ => self.sink_kind(name).map(Safe::of),
        };
        names.iter().map(one).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = (SinkKind, &Kind)> {
        self.kinds.iter().map(|(id, kind)| (*id, kind))
    }

    /// The protections that an operation gives.
    pub fn given(&self, gives: impl Fn(&Protection) -> bool) -> Safe {
        let given = self.protections.iter().filter(|(_, it)| gives(it));
        given.map(|(id, _)| Safe::of(*id)).collect()
    }

    /// The protections of a text that does not hold this one.
    pub fn without(&self, part: &str) -> Safe {
        self.given(|it| it.never_holds.iter().any(|it| it == part))
    }

    /// The protections of a text that starts with none of some characters.
    pub fn not_starting(&self, is_absent: impl Fn(char) -> bool + Copy) -> Safe {
        self.given(|it| it.never_starts.iter().any(|it| it.starts_with(is_absent)))
    }

    /// Adds the kinds that it is enough for, wherever the value stands.
    pub fn completed(&self, safe: Safe) -> Safe {
        let holds = |it: &Defence| {
            it.quote.is_none() && !it.after_text && it.setup == 0 && safe.covers(it.needs)
        };
        let closed = self.all().filter(|(_, it)| it.defences.iter().any(holds));
        safe | closed.map(|(id, _)| Safe::of(id)).collect()
    }
}
