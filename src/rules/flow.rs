//! What a library's functions and values mean for the flow of untrusted data.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::kind::{Kinds, lacking};
use super::label::{Fit, Labels, Use};
use super::safe::{Safe, SinkKind};
use super::setting::{Settings, Setup};
use crate::source::Language;

/// Where untrusted data comes from. docs/taint.md says what each covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Threat {
    Remote,
    Stored,
    Parameters,
    Local,
    Input,
    Unseen,
}

impl Threat {
    pub const ALL: [Self; 6] = {
        use Threat::*;
        [Remote, Stored, Parameters, Local, Input, Unseen]
    };
}

/// A part of a call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Operand {
    /// `this`
    Receiver,
    /// `arg0`, `arg1`, ...
    Arg(usize),
    /// `arg1..`: this argument and all later ones.
    From(usize),
    /// `last`
    Last,
    /// `name=`: a named argument, or that key of a collection among the arguments.
    Keyword(String),
}

impl TryFrom<String> for Operand {
    type Error = String;

    fn try_from(text: String) -> Result<Operand, String> {
        let position = |digits: &str| digits.strip_prefix("arg")?.parse().ok();
        let operand = match text.as_str() {
            "this" => Some(Operand::Receiver),
            "last" => Some(Operand::Last),
            _ if text.ends_with('=') => Some(Operand::Keyword(text.trim_end_matches('=').into())),
            _ if text.ends_with("..") => position(text.trim_end_matches('.')).map(Operand::From),
            _ => position(&text).map(Operand::Arg),
        };
        operand.ok_or(format!(
            "`{text}` is none of `this`, `argN`, `argN..`, `last` and `name=`"
        ))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sink {
    #[serde(rename = "kind")]
    kind_name: SmolStr,
    #[serde(skip)]
    pub kind: SinkKind,
    pub of: Vec<Operand>,
    /// It is a sink only if this is given and is not false.
    pub when: Option<Operand>,
    /// It is no sink if this is given and is not false.
    pub unless: Option<Operand>,
    /// It takes a program and its arguments, as a list or one by one, and runs no shell.
    #[serde(default)]
    pub list: bool,
    /// It takes an address, which runs as a script unless its start is fixed.
    #[serde(default)]
    pub url: bool,
    /// It is a sink for text alone. A record or a list is data or options to it.
    #[serde(default)]
    pub text: bool,
    /// It reads operators from a record, so it is a sink for data that need not be text.
    #[serde(default)]
    pub operators: bool,
    /// It is a sink only for a value whose label ends so.
    pub label: Option<String>,
    /// It is a sink only with one of the first settings, and with none of the second.
    #[serde(default)]
    opened_by: Vec<SmolStr>,
    #[serde(default)]
    closed_by: Vec<SmolStr>,
    #[serde(skip)]
    setups: [Setup; 2],
}

impl Sink {
    pub fn is_open(&self, setup: Setup) -> bool {
        let [opens, closes] = self.setups;
        (opens == 0 || setup & opens != 0) && setup & closes == 0
    }
}

/// An operation that the analysis knows the meaning of. docs/flows.md gives the operands of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    Same,
    Alike,
    Trim,
    Pass,
    Make,
    Contents,
    Resource,
    Load,
    Decode,
    Concat,
    Printf,
    Format,
    Join,
    Split,
    JoinPath,
    Canonical,
    Relative,
    Replace,
    ReplacePattern,
    Pattern,
    Matcher,
    CharAt,
    List,
    Append,
    Extend,
    Get,
    Put,
    Remove,
    Define,
    Call,
    Map,
    Filter,
    Find,
    Any,
    All,
    None,
    Each,
    Equals,
    Compare,
    CompareStart,
    Contains,
    IndexOf,
    StartsWith,
    EndsWith,
    Inside,
    Search,
    Match,
    FullMatch,
    Valid,
    Invalid,
    Require,
    Vouch,
    Host,
    Resolve,
    Address,
    Inspect,
    Empty,
    ContentType,
    Header,
    Exit,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    /// The library, for the table of coverage.
    pub library: String,
    /// Functions and methods, by the end of their label. `*.name` is a method of anything.
    pub calls: Vec<String>,
    /// Values that are read or assigned, by the end of their label.
    pub values: Vec<String>,
    /// Decorators and annotations: of a function that handles requests, or of a parameter.
    pub marks: Vec<String>,
    /// The types of parameters that are tools, and no data that a caller chooses.
    pub supplied: Vec<String>,
    /// The labels of values that have its `sinks` in any callee without a body or a flow.
    pub carriers: Vec<String>,
    pub source: Option<Threat>,
    pub sinks: Vec<Sink>,
    /// With the operation `valid`, what a value that passes is safe for. Else, what the result is.
    #[serde(rename = "cleans")]
    cleans_names: Vec<SmolStr>,
    /// Likewise, the characters that it cannot hold.
    removes: String,
    #[serde(skip)]
    pub cleans: Safe,
    pub op: Option<Op>,
    /// The operands of `op`. Without one, the parts whose data reach the result.
    pub of: Option<Vec<Operand>>,
    /// The part that receives the result, instead of the call's value.
    pub into: Option<Operand>,
    /// A global that receives the result as well.
    pub leaves: Option<String>,
    /// The label of the result.
    pub gives: Option<String>,
    /// The labels of the parameters of a function among the arguments.
    pub callback: Vec<String>,
    /// A part of the path that starts at the root replaces those before it.
    pub restarts: bool,
    /// What has this mark or base class is held to the types that it declares.
    pub converts: bool,
    /// The call may set any variable of its caller.
    pub sets_variables: bool,
}

impl Flow {
    /// Whether nothing reaches its result.
    pub fn is_trusted(&self) -> bool {
        self.of.as_ref().is_some_and(Vec::is_empty)
    }
}

#[derive(Default)]
pub struct Flows {
    all: Vec<(Vec<Language>, Flow)>,
    labels: Labels,
}

impl Flows {
    pub(super) fn add(
        &mut self,
        mut flow: Flow,
        languages: &[Language],
        kinds: &Kinds,
        settings: &Settings,
    ) -> Result<()> {
        ensure!(
            !languages.is_empty(),
            "a file with flows needs `languages` at its top"
        );
        for sink in &mut flow.sinks {
            sink.kind = kinds.sink_kind(&sink.kind_name)?;
            sink.setups = [
                settings.named(&sink.opened_by)?,
                settings.named(&sink.closed_by)?,
            ];
        }
        flow.cleans =
            kinds.completed(kinds.safe_for(&flow.cleans_names)? | lacking(&flow.removes)?);
        let named = [
            (&flow.calls, Use::Call),
            (&flow.values, Use::Value),
            (&flow.marks, Use::Mark),
            (&flow.supplied, Use::Supplied),
            (&flow.carriers, Use::Carrier),
        ];
        ensure!(
            named.iter().any(|(names, _)| !names.is_empty()),
            "a flow needs `calls`, `values`, `marks`, `supplied` or `carriers`"
        );
        for (names, used) in named {
            self.labels.add(names, used, self.all.len());
        }
        self.all.push((languages.to_vec(), flow));
        Ok(())
    }

    /// Whether a member of this name has a wanted flow, in some class.
    pub fn may_be(
        &self,
        language: Language,
        member: &str,
        is_wanted: impl Fn(&Flow) -> bool,
    ) -> bool {
        let mut named = self.labels.ending_in(member).map(|at| &self.all[at]);
        named.any(|(languages, flow)| languages.contains(&language) && is_wanted(flow))
    }

    pub fn all(&self) -> impl Iterator<Item = (&[Language], &Flow)> {
        self.all
            .iter()
            .map(|(languages, flow)| (&languages[..], flow))
    }

    /// The flow with the longest name that ends the label, and whether that name is a `*.name`.
    fn find(&self, language: Language, label: &str, used: Use) -> Option<(&Flow, bool)> {
        let fitting = self.labels.fitting(label, used);
        let own = fitting.filter(|(_, at)| self.all[*at].0.contains(&language));
        let ((fit, _), at) = own.max()?;
        Some((&self.all[at].1, fit == Fit::Member))
    }

    pub fn call(&self, language: Language, label: &str) -> Option<(&Flow, bool)> {
        self.find(language, label, Use::Call)
    }

    pub fn sets_variables(&self, language: Language, label: &str) -> bool {
        self.call(language, label)
            .is_some_and(|(flow, _)| flow.sets_variables)
    }

    pub fn value(&self, language: Language, label: &str) -> Option<&Flow> {
        self.find(language, label, Use::Value).map(|(flow, _)| flow)
    }

    pub fn is_supplied(&self, language: Language, class: &str) -> bool {
        self.find(language, class, Use::Supplied).is_some()
    }

    pub fn carrier(&self, language: Language, label: &str) -> Option<&Flow> {
        self.find(language, label, Use::Carrier)
            .map(|(flow, _)| flow)
    }

    pub fn mark(&self, language: Language, name: &str) -> Option<&Flow> {
        self.find(language, name, Use::Mark).map(|(flow, _)| flow)
    }
}
