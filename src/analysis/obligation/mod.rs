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
mod harm;
mod listing;
mod names;
mod stored;
mod term;
mod trigger;

use serde::{Deserialize, Serialize};

pub use super::execute::Observer;
pub use assess::{Breach, Standing, assess, unknown_name};
pub use behaviour::Behaviour;
pub use derive::{Reference, derive};
pub use event::Pattern;
pub use formula::Condition;
use formula::shown;
pub use harm::{Clue, Harmful, Tie, harm_of, plain_name};
use term::{Term, in_words};
pub use trigger::{arrives, trigger_of};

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

/// One thing that an obligation asks of its hazards.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// One of these holds there.
    OneOf(Vec<Condition>),
    /// Such an event has happened on a path there.
    After(Pattern),
    /// None has.
    Before(Pattern),
    /// The obligation's data gets there only as the result of such a call.
    Through(Pattern),
    /// There are so many of them.
    AtLeast(usize),
    /// There is none.
    Absent,
}

/// Each event that matches `at` is a hazard, and is at fault unless all `needs` hold there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "stored::Stored", into = "stored::Stored")]
pub struct Obligation {
    pub kind: FixKind,
    pub function: String,
    pub at: Pattern,
    /// The hazard lies after the region.
    pub later: bool,
    /// Only an event at which all of these hold is meant.
    pub when: Vec<Condition>,
    /// Only an event into which this value goes is meant, here and in [`Need::After`].
    pub data: Option<String>,
    pub needs: Vec<Need>,
    /// Conditions are decided as if no integer could wrap, because the patched version needs that.
    pub ignores_wraps: bool,
    /// The operands of hazards that the patched version has at fault too.
    pub except: Vec<String>,
    /// How many others it has.
    pub tolerates: usize,
    /// A breach alone decides nothing.
    pub advisory: bool,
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
    fn new(kind: FixKind, function: &str, at: Pattern, needs: Vec<Need>) -> Obligation {
        Obligation {
            kind,
            function: function.to_owned(),
            at,
            later: false,
            when: Vec::new(),
            data: None,
            needs,
            ignores_wraps: false,
            except: Vec::new(),
            tolerates: 0,
            advisory: false,
            vulnerable: Flaw::default(),
        }
    }

    pub fn is_at_exit(&self) -> bool {
        self.at.verb == event::Verb::Reach
    }

    /// The conditions of which one must hold at a hazard, if it has any.
    fn requires(&self) -> &[Condition] {
        let conditions = self.needs.iter().find_map(|need| match need {
            Need::OneOf(conditions) => Some(&conditions[..]),
            _ => None,
        });
        conditions.unwrap_or_default()
    }

    /// How many hazards there must be.
    fn at_least(&self) -> usize {
        let times = self.needs.iter().find_map(|need| match need {
            Need::AtLeast(times) => Some(*times),
            _ => None,
        });
        times.unwrap_or(0)
    }

    /// Whether it only asks that its events are there.
    fn is_a_wish(&self) -> bool {
        matches!(self.needs[..], [Need::AtLeast(_)])
    }

    /// What a need asks of a hazard, in the words of a reason or in the notation of a file.
    fn demand(&self, need: &Need, in_reason: bool) -> Option<String> {
        let event = |it: &Pattern| {
            if in_reason {
                format!("{it:#}")
            } else {
                format!("`{it}`")
            }
        };
        let data = self.data.as_deref().map(|it| {
            if in_reason {
                in_words(it)
            } else {
                it.to_owned()
            }
        });
        Some(match (need, data) {
            (Need::OneOf(any), _) if in_reason => format!("{:#}", any.first()?),
            (Need::OneOf(any), _) => any.first()?.to_string(),
            (Need::After(it), Some(data)) => format!("{} on `{data}` first", event(it)),
            (Need::After(it), None) => format!("{} first", event(it)),
            (Need::Before(it), _) => format!("that it comes before {}", event(it)),
            (Need::Through(it), data) => format!("that `{}` passes through {}", data?, event(it)),
            (Need::AtLeast(_) | Need::Absent, _) => return None,
        })
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.requires()
            .iter()
            .chain(&self.when)
            .flat_map(Condition::terms)
    }

    /// Why an edited obligation makes no sense, if it does not.
    pub fn defect(&self) -> Option<String> {
        if self.data.is_none() && self.needs.iter().any(|it| matches!(it, Need::Through(_))) {
            return Some("`through` needs `data`".to_owned());
        }
        let is_foreign =
            |it: &&Term| matches!(it, Term::Operand(it) if !self.at.verb.has_operand(it));
        let foreign = self.terms().find(is_foreign)?;
        Some(format!("`{}` has no operand `{foreign}`", self.at))
    }
}

/// `{}` gives the notation of a query file, and `{:#}` words for a reason.
impl std::fmt::Display for Obligation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let at = match out.alternate() {
            true => shown(&self.at, out),
            false => format!("`{}`", self.at),
        };
        let place = if self.later { " after the region" } else { "" };
        let needs = Vec::from_iter(
            self.needs
                .iter()
                .filter_map(|it| self.demand(it, out.alternate())),
        );
        match (self.at_least(), self.tolerates) {
            _ if !needs.is_empty() => write!(out, "{at}{place} requires {}", needs.join(" and ")),
            (1, _) => write!(out, "{at} is needed"),
            (times @ 2.., _) => write!(out, "{at} is needed {times} times"),
            (_, 0) if self.except.is_empty() => write!(out, "{at}{place} is ruled out"),
            _ => write!(out, "{at}{place} is ruled out where the fix dropped it"),
        }
    }
}
