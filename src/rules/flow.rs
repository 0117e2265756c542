//! What a library's functions and values mean for the flow of untrusted data.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::source::Language;

/// Where untrusted data comes from. docs/taint.md says what each covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Threat {
    Remote,
    Stored,
    Parameters,
    Local,
    Unseen,
}

impl Threat {
    pub const ALL: [Self; 5] = {
        use Threat::*;
        [Remote, Stored, Parameters, Local, Unseen]
    };
}

/// What data can harm, and so what a sanitiser makes it safe for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SinkKind {
    Path,
    Shell,
    Html,
    Sql,
    /// Only for sanitisers: safe between the quotes of an SQL string.
    SqlQuoted,
    Code,
    Deserialise,
    Redirect,
    Request,
    /// Only for sanitisers: safe for everything, as a number is.
    All,
}

impl SinkKind {
    /// The id of the rule for a sink of this kind.
    pub fn rule(self) -> &'static str {
        match self {
            SinkKind::Path => "path-traversal",
            SinkKind::Shell => "command-injection",
            SinkKind::Html => "cross-site-scripting",
            SinkKind::Code => "code-injection",
            SinkKind::Deserialise => "unsafe-deserialisation",
            SinkKind::Redirect => "open-redirect",
            SinkKind::Request => "request-forgery",
            SinkKind::Sql | SinkKind::SqlQuoted | SinkKind::All => "sql-injection",
        }
    }
}

/// A part of a call.
#[derive(Clone, Debug, PartialEq, Deserialize)]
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
}

/// An operation that the analysis knows the meaning of. docs/flows.md gives the operands of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    Same,
    Pass,
    Decode,
    Concat,
    Printf,
    Format,
    Join,
    JoinPath,
    Canonical,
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
    Equals,
    Compare,
    CompareStart,
    Contains,
    IndexOf,
    StartsWith,
    Inside,
    Search,
    Match,
    FullMatch,
    Valid,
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
    pub source: Option<Threat>,
    pub sinks: Vec<Sink>,
    /// With the operation `valid`, what a value that passes is safe for. Else, what the result is.
    pub cleans: Vec<SinkKind>,
    pub op: Option<Op>,
    /// The operands of `op`. Without one, the parts whose data reach the result.
    pub of: Option<Vec<Operand>>,
    /// The part that receives the result, instead of the call's value.
    pub into: Option<Operand>,
    /// The label of the result.
    pub gives: Option<String>,
    /// The labels of the parameters of a function among the arguments.
    pub callback: Vec<String>,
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

/// How a flow is named.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Call,
    Value,
    Mark,
    Type,
}

#[derive(Default)]
pub struct Flows {
    all: Vec<(Vec<Language>, Flow)>,
    /// By the last part of a name: the whole name, how it is used, and its flow.
    by_last_part: FxHashMap<String, Vec<(String, Use, usize)>>,
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Flows {
    pub fn add(&mut self, flow: Flow, languages: &[Language]) -> anyhow::Result<()> {
        anyhow::ensure!(
            !languages.is_empty(),
            "a file with flows needs `languages` at its top"
        );
        let harmless = |sink: &Sink| matches!(sink.kind, SinkKind::All | SinkKind::SqlQuoted);
        anyhow::ensure!(
            !flow.sinks.iter().any(harmless),
            "`all` and `sql-quoted` are no kinds of sink"
        );
        let named = [
            (&flow.calls, Use::Call),
            (&flow.values, Use::Value),
            (&flow.marks, Use::Mark),
            (&flow.supplied, Use::Type),
        ];
        anyhow::ensure!(
            named.iter().any(|(names, _)| !names.is_empty()),
            "a flow needs `calls`, `values`, `marks` or `supplied`"
        );
        for (names, used) in named {
            for name in names {
                self.by_last_part
                    .entry(last_part(name).into())
                    .or_default()
                    .push((name.clone(), used, self.all.len()));
            }
        }
        self.all.push((languages.to_vec(), flow));
        Ok(())
    }

    /// Whether a method of this name does one of these operations, on some class.
    pub fn may_do(&self, language: Language, method: &str, ops: &[Op]) -> bool {
        let mut named = self.by_last_part.get(method).into_iter().flatten();
        named.any(|(.., at)| {
            let (languages, flow) = &self.all[*at];
            languages.contains(&language) && flow.op.is_some_and(|op| ops.contains(&op))
        })
    }

    pub fn all(&self) -> impl Iterator<Item = (&[Language], &Flow)> {
        self.all
            .iter()
            .map(|(languages, flow)| (&languages[..], flow))
    }

    /// The flow with the longest name that ends the label, and whether that name is a `*.name`.
    fn find(&self, language: Language, label: &str, used: Use) -> Option<(&Flow, bool)> {
        let fits = |name: &str| match name.strip_prefix('*') {
            Some(method) => label.ends_with(method),
            None => label.strip_suffix(name).is_some_and(|rest| {
                rest.is_empty()
                    || (name.contains('.') || matches!(used, Use::Mark | Use::Type))
                        && rest.ends_with('.')
            }),
        };
        let candidates = self.by_last_part.get(last_part(label))?.iter();
        let fitting = candidates.filter(|(name, how, at)| {
            *how == used && self.all[*at].0.contains(&language) && fits(name)
        });
        let (name, _, at) =
            fitting.max_by_key(|(name, ..)| (!name.starts_with('*'), name.len()))?;
        Some((&self.all[*at].1, name.starts_with('*')))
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
        self.find(language, class, Use::Type).is_some()
    }

    pub fn mark(&self, language: Language, name: &str) -> Option<&Flow> {
        self.find(language, name, Use::Mark).map(|(flow, _)| flow)
    }
}
