//! Obligations: what a fix makes true where the vulnerable code does harm.
//!
//! A version of a function is observed as [`Behaviour`]: a list of events whose subjects and operands
//! have names that hold for every version. [`derive`] compares the references' behaviours, and
//! [`assess`] holds a candidate's against the result.

mod assess;
mod behaviour;
mod binding;
mod derive;
mod event;
mod flow;
mod formula;
mod listing;
mod names;
mod operand;

use serde::{Deserialize, Serialize};

pub use super::execute::Observer;
pub use assess::{Breach, Standing, assess};
pub use behaviour::Behaviour;
pub use derive::{Reference, derive};
use event::Pattern;
use formula::Condition;

/// What the fix did. It says how much a breach means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    /// It keeps an access inside its buffer.
    Bound,
    /// It tests something before an operation of the region.
    #[default]
    Guard,
    /// It tests something before control leaves the region.
    Exit,
    /// It allocates or declares more.
    Size,
    /// It declares a wider integer.
    Width,
    /// It passes another argument.
    Argument,
    /// It leaves another value behind.
    Value,
    /// It does something more.
    Action,
    /// It no longer does something.
    Removal,
    /// It does two things in the other order.
    Order,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Each event that matches `at` is a hazard. It is at fault unless `requires`, `after`, `before`
/// and `through` hold there. Without any, it always is, unless `at_least` asks for such events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Obligation {
    #[serde(default)]
    pub kind: FixKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: String,
    pub at: Pattern,
    /// The hazard lies after the region.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later: bool,
    /// Only an event at which all of these hold is meant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Vec<Condition>,
    /// Any one of them will do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: Vec<Condition>,
    /// Conditions are decided as if no integer could wrap, because the patched version needs that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignores_wraps: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<Pattern>,
    /// Only an event into which this value goes is meant, here and in `after`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: Option<String>,
    /// The data gets there only as the result of such a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub through: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least: usize,
    /// The operands of hazards that the patched version has at fault too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub except: Vec<String>,
    /// How many others it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerates: usize,
    /// A breach only moves the score.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advisory: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub vulnerable: Flaw,
}

/// How the vulnerable version breaks an obligation. The more a breach resembles it, the more it weighs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flaw {
    /// The operands of its hazards.
    #[serde(skip_serializing_if = "is_default")]
    pub operands: Vec<String>,
    /// The region's tests on the way to the first of them.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Vec<Condition>,
    /// By how much it misses the first bound of `requires`, if it comes close.
    #[serde(skip_serializing_if = "is_default")]
    pub misses_by: Option<u32>,
}

impl Obligation {
    fn new(kind: FixKind, function: &str, at: Pattern) -> Obligation {
        Obligation {
            kind,
            function: function.to_owned(),
            at,
            later: false,
            when: Vec::new(),
            requires: Vec::new(),
            ignores_wraps: false,
            after: None,
            before: None,
            data: None,
            through: None,
            at_least: 0,
            except: Vec::new(),
            tolerates: 0,
            advisory: false,
            vulnerable: Flaw::default(),
        }
    }

    pub fn is_at_exit(&self) -> bool {
        self.at.verb == event::Verb::Reach
    }

    /// Whether it only asks that its events are there.
    fn is_a_wish(&self) -> bool {
        self.at_least > 0 && self.needs().is_empty()
    }

    /// What must hold at a hazard, in words.
    fn needs(&self) -> Vec<String> {
        let data = self.data.as_deref().unwrap_or_default();
        let on = if data.is_empty() {
            String::new()
        } else {
            format!(" on `{data}`")
        };
        [
            self.requires.first().map(Condition::to_string),
            self.after.as_ref().map(|it| format!("`{it}`{on} first")),
            self.before
                .as_ref()
                .map(|it| format!("that it comes before `{it}`")),
            self.through
                .as_ref()
                .map(|it| format!("that `{data}` passes through `{it}`")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Why an edited obligation makes no sense, if it does not.
    pub fn defect(&self) -> Option<String> {
        if self.through.is_some() && self.data.is_none() {
            return Some("`through` needs `data`".to_owned());
        }
        let mut terms = self
            .requires
            .iter()
            .chain(&self.when)
            .flat_map(Condition::terms);
        let foreign = terms.find(|it| operand::is_operand(it) && !self.at.verb.has_operand(it))?;
        Some(format!("`{}` has no operand `{foreign}`", self.at))
    }
}

impl std::fmt::Display for Obligation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (at, place) = (&self.at, if self.later { " after the region" } else { "" });
        let needs = self.needs();
        match (self.at_least, self.tolerates) {
            _ if !needs.is_empty() => write!(out, "`{at}`{place} requires {}", needs.join(" and ")),
            (1, _) => write!(out, "`{at}` is needed"),
            (times @ 2.., _) => write!(out, "`{at}` is needed {times} times"),
            (_, 0) if self.except.is_empty() => write!(out, "`{at}`{place} is ruled out"),
            _ => write!(out, "`{at}`{place} is ruled out where the fix dropped it"),
        }
    }
}
