//! Decides whether untrusted data harms a sink, by what stands around it there.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Tracker;
use super::call::Site;
use super::safe::{Safe, Trust};
use super::value::{HOLE, Id, Shape, VISITING, parts};
use crate::analysis::naming;
use crate::ir::Span;
use crate::rules::{Meaning, Sink, SinkKind, Threat};

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

static SQL: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?is)^[\s(]*(select\s.*\bfrom\b|insert\s+(or\s+\w+\s+|ignore\s+)?into\b|replace\s+into\b|update\s.*\bset\b|delete\s+from\b|(drop|create|alter)\s+table\b)",
    )
});
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?i)</\w+>|<(a|b|br|div|h\d|img|input|li|option|p|script|span|td|tr)\b[^<]*>")
});
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"^[a-z/][a-z0-9_./-]+( [a-z0-9_-]+)* --?[a-zA-Z]"));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?i)^(location: *)?((\w+:|\x01)?//[^/]+/|/[^/\\]|\x01.*/|[\w.-]+/)|[?#]")
});

/// Whether nothing after this start of an address can change its host.
pub fn fixes_host(prefix: &str) -> bool {
    HOST.is_match(prefix)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Modelled,
    /// It names the program, and no shell reads it.
    Program,
    /// It is an address in a page, which is harmless once its start is fixed.
    Address,
    /// The callee is not known, and the sink is inferred from the text and the callee's name.
    Guessed,
}

/// The search for untrusted data in one value.
struct Search<'s> {
    tracker: &'s Tracker<'s>,
    kind: SinkKind,
    certainty: Certainty,
    seen: FxHashSet<(Id, [bool; 3], usize)>,
    trust: Trust,
    known: FxHashMap<Id, Safe>,
    /// Only trails that the focus has a part in are wanted.
    is_near: bool,
    /// So many values of the current trail meet the focus.
    meetings: usize,
    /// Sources with the values from them to the sink. Unless `is_near`, the strongest alone.
    found: Vec<(Threat, Vec<Id>)>,
}

/// So many trails to one sink are tried for one that crosses the focus.
const NEAR_TRAILS: usize = 16;

fn is_joined_path(skeleton: &str) -> bool {
    skeleton.contains("\u{1}/\u{1}") && !skeleton.contains([' ', ':'])
}

fn is_quoted(prefix: &str) -> bool {
    let open = prefix.chars().fold(None, |open, next| match (open, next) {
        (None, '\'' | '"') => Some(next),
        (Some(quote), _) if quote == next => None,
        _ => open,
    });
    open.is_some()
}

impl Search<'_> {
    fn is_harmless(&self, safe: Safe, prefix: &str) -> bool {
        safe.has(if self.certainty == Certainty::Address {
            SinkKind::Redirect
        } else {
            self.kind
        }) || self.kind == SinkKind::Sql && safe.has(SinkKind::SqlQuoted) && is_quoted(prefix)
    }

    /// `is_built` if the value is only a part of what reaches the sink.
    fn visit(
        &mut self,
        id: Id,
        prefix: &str,
        is_built: bool,
        is_decoded: bool,
        trail: &mut Vec<Id>,
    ) {
        let (values, facts) = (&self.tracker.values, &self.tracker.state.facts);
        let Some(_level) = values.budget.descend().filter(|_| values[id].tainted) else {
            return;
        };
        values.budget.spend(6 * VISITING + prefix.len() / 2);
        let safe = values
            .safety_with(id, facts, &mut self.known)
            .granting(self.trust);
        let is_address = matches!(self.kind, SinkKind::Redirect | SinkKind::Request)
            || self.certainty == Certainty::Address;
        if safe == Safe::ALL
            || !is_decoded && self.is_harmless(safe, prefix)
            || is_address && fixes_host(prefix)
        {
            return;
        }
        let meets = usize::from(self.is_near && self.tracker.meets_focus(id));
        let is_wanted = !self.is_near || self.meetings + meets > 0;
        let is_quoted = self.kind == SinkKind::Sql && is_quoted(prefix);
        let way = [is_quoted, prefix.is_empty(), is_decoded];
        // A source that the focus reads meets it on every trail, so those with more meetings differ.
        if !self.seen.insert((id, way, self.meetings.min(3))) {
            return;
        }
        trail.push(id);
        self.meetings += meets;
        match &values[id].shape {
            Shape::Source(threat) if is_wanted && self.counts(*threat, prefix, is_built) => {
                self.found
                    .retain(|(best, _)| self.is_near || best <= threat);
                if self.found.len() < if self.is_near { NEAR_TRAILS } else { 1 } {
                    let trail = trail.iter().rev().copied().collect();
                    self.found.push((*threat, trail));
                }
            }
            // A rooted path that is made canonical has lost every `..`.
            Shape::Canonical(inner)
                if self.kind == SinkKind::Path
                    && !prefix.is_empty()
                    && values.skeleton(*inner).starts_with('/') => {}
            Shape::Concat(parts) => {
                let mut prefix = prefix.to_owned();
                for part in parts {
                    self.visit(
                        *part,
                        &prefix,
                        is_built || parts.len() > 1,
                        is_decoded,
                        trail,
                    );
                    prefix.push_str(values.skeleton(*part));
                    if !values.budget.spend(values.skeleton(*part).len()) {
                        break;
                    }
                }
            }
            Shape::Merge(options) => {
                for (option, safe) in options {
                    let safe = safe.granting(self.trust);
                    if safe != Safe::ALL && (is_decoded || !self.is_harmless(safe, prefix)) {
                        self.visit(*option, prefix, is_built, is_decoded, trail);
                    }
                }
            }
            other => parts(other).into_iter().for_each(|part| {
                self.visit(
                    part,
                    prefix,
                    is_built,
                    is_decoded || matches!(other, Shape::Decoded(_)) && !is_address,
                    trail,
                )
            }),
        }
        self.meetings -= meets;
        trail.pop();
    }

    /// A function that is handed a whole path, query or address does with it what it was asked to.
    /// And an application's own rows are trusted to name its own files and tables.
    fn counts(&self, threat: Threat, prefix: &str, is_built: bool) -> bool {
        match (threat, self.kind) {
            (Threat::Parameters | Threat::Stored, _) if self.certainty == Certainty::Program => {
                false
            }
            (Threat::Unseen, kind) => {
                matches!(
                    kind,
                    SinkKind::Sql | SinkKind::Shell | SinkKind::Html | SinkKind::Code
                ) && is_built
                    && self.certainty != Certainty::Program
            }
            (Threat::Parameters, SinkKind::Path) => !prefix.is_empty(),
            (Threat::Parameters, SinkKind::Sql | SinkKind::Redirect | SinkKind::Request) => {
                is_built && !prefix.is_empty()
            }
            (Threat::Stored, kind) => {
                matches!(
                    kind,
                    SinkKind::Html | SinkKind::Shell | SinkKind::Code | SinkKind::Deserialise
                ) || kind == SinkKind::Sql && is_quoted(prefix)
            }
            _ => true,
        }
    }
}

impl Tracker<'_> {
    pub(super) fn sink(&mut self, sink: &Sink, site: &Site) {
        let mut is_set = |operand| {
            self.operands(std::slice::from_ref(operand), site)
                .iter()
                .any(|it| self.values.truth(*it) != Some(false))
        };
        if sink.when.as_ref().is_some_and(|it| !is_set(it))
            || sink.unless.as_ref().is_some_and(is_set)
        {
            return;
        }
        let mut operands = self.operands(&sink.of, site);
        let is_rows = |it: Id| match &self.values[it].shape {
            Shape::Derived(from) if let [only] = from[..] => {
                matches!(self.values[only].shape, Shape::Source(Threat::Stored))
            }
            shape => matches!(shape, Shape::Source(Threat::Stored)),
        };
        operands.retain(|it| !sink.text || !self.is_object(*it) && !is_rows(*it));
        let certainty = if sink.url {
            Certainty::Address
        } else {
            Certainty::Modelled
        };
        if !sink.list {
            return operands
                .into_iter()
                .for_each(|value| self.check(value, sink.kind, certainty, site));
        }
        // The words of one list do not follow those of another that may stand in its place.
        let is_choice = |it: &Id| !self.values[*it].tainted && self.objects(*it).len() > 1;
        let Some(at) = operands.iter().position(is_choice) else {
            return self.command_line(&operands, sink.kind, site);
        };
        for list in self.objects(operands[at]) {
            operands[at] = list;
            self.command_line(&operands, sink.kind, site);
        }
    }

    /// A program and its arguments, given as words and lists of words.
    fn command_line(&mut self, operands: &[Id], kind: SinkKind, site: &Site) {
        let mut words = Vec::new();
        for &operand in operands {
            match self.is_object(operand) {
                true => words.extend(self.elements(operand, site.span)),
                false => words.push(operand),
            }
        }
        let is_flag = |word: &Id| match &self.values[*word].shape {
            Shape::Merge(options) => options.iter().any(|(option, _)| {
                matches!(self.values.as_text(*option), Some("-c" | "/c" | "/C"))
            }),
            _ => matches!(
                self.values.as_text(*word),
                Some("-c" | "/c" | "/C" | "-Command")
            ),
        };
        let is_shell = |word: &Id| {
            self.values
                .as_text(*word)
                .is_none_or(|it| self.lexicon[Meaning::Shell].has(it))
        };
        let script = words
            .iter()
            .position(is_flag)
            .filter(|at| *at > 0 && is_shell(&words[at - 1]))
            .map_or(&[][..], |at| &words[at + 1..]);
        script
            .iter()
            .for_each(|word| self.check(*word, kind, Certainty::Modelled, site));
        // A line that is split into words has its program at its start.
        if let Some(program) = words.first().filter(|first| {
            !self
                .values
                .skeleton(**first)
                .split(HOLE)
                .next()
                .is_some_and(|start| start.contains(' '))
        }) {
            self.check(*program, kind, Certainty::Program, site);
        }
    }

    /// A string that looks like a query, a command or markup is handed to an unknown function.
    pub(super) fn guess_sinks(&mut self, site: &Site) {
        if self.lexicon.says(&site.label, Meaning::Shows) {
            return;
        }
        for arg in site
            .all_args()
            .into_iter()
            .filter(|arg| self.values[*arg].tainted)
            .collect::<Vec<_>>()
        {
            let Some(text) = self.values[arg].skeleton.clone() else {
                continue;
            };
            self.spend(100 + text.len());
            let kind = match () {
                _ if SQL.is_match(&text) => SinkKind::Sql,
                _ if MARKUP.is_match(&text) => SinkKind::Html,
                _ if self.lexicon.says(site.name(), Meaning::Runs) && text.contains(' ')
                    || COMMAND.is_match(&text) =>
                {
                    SinkKind::Shell
                }
                _ if self.is_fragment
                    && is_joined_path(&text)
                    && naming::role(self.lexicon, site.name()).is_none() =>
                {
                    SinkKind::Path
                }
                _ => continue,
            };
            self.check(arg, kind, Certainty::Guessed, site);
        }
    }

    /// An unknown function that seems to run commands is handed what the code itself calls one.
    pub(super) fn guess_command(&mut self, site: &Site) {
        if self.lexicon.says(site.name(), Meaning::Runs)
            && self
                .lexicon
                .says(&self.project.quote(site.span), Meaning::Command)
        {
            for arg in site
                .args
                .iter()
                .filter(|it| !self.is_object(**it))
                .collect::<Vec<_>>()
            {
                self.check(*arg, SinkKind::Shell, Certainty::Guessed, site);
            }
        }
    }

    /// What a function that nothing here calls gives back: a handler's response, or markup.
    pub(super) fn returned(&mut self, value: Id, span: Span) {
        let function = self.frame().function.clone();
        // A body may come with its status.
        let status = self
            .entry(value, "1", span)
            .and_then(|second| self.values.as_int(second));
        let value = status
            .and_then(|_| self.entry(value, "0", span))
            .unwrap_or(value);
        let site = Site::plain("return".into(), None, vec![value], span);
        let flows = function
            .traits
            .marks
            .iter()
            .filter_map(|mark| self.flows.mark(self.language, mark));
        let sinks: Vec<&Sink> = flows.flat_map(|flow| &flow.sinks).collect();
        // A record or a list is sent as JSON.
        if !self.is_object(value) {
            sinks.into_iter().for_each(|sink| self.sink(sink, &site));
        }
        if self.frames.len() == 1 && self.values[value].tainted {
            let text = self.values.skeleton(value);
            if MARKUP.is_match(text) {
                self.check(value, SinkKind::Html, Certainty::Guessed, &site);
            } else if SQL.is_match(text) {
                self.check(value, SinkKind::Sql, Certainty::Guessed, &site);
            } else if self.is_fragment
                && self.lexicon.says(&function.name, Meaning::Path)
                && is_joined_path(text)
            {
                self.check(value, SinkKind::Path, Certainty::Guessed, &site);
            }
        }
    }

    pub(super) fn check(&mut self, value: Id, kind: SinkKind, certainty: Certainty, site: &Site) {
        if self.is_loading || kind == SinkKind::Html && self.state.is_plain_response {
            return;
        }
        if !self.holds_taint(value) {
            return;
        }
        let value = self.data(value);
        let search = |tracker: &Self, trust, is_near| {
            let mut search = Search {
                tracker,
                kind,
                certainty,
                trust,
                is_near,
                meetings: 0,
                seen: FxHashSet::default(),
                known: FxHashMap::default(),
                found: Vec::new(),
            };
            search.visit(value, "", false, false, &mut Vec::new());
            search.found.retain(|_| !tracker.values.budget.is_spent());
            search.found
        };
        // The strongest trail may pass the focus by, while another leads through it.
        let mut is_harmed = false;
        for is_near in [false, true] {
            for (threat, trail) in search(self, Trust::Hoped, is_near) {
                self.report(threat, &trail, kind, certainty, site);
                is_harmed = true;
            }
            if !is_harmed {
                break;
            } else if self.crosses_at(kind, site.span) {
                return;
            }
        }
        // What is found once a name is no longer believed rests on that name.
        let levels = [(Trust::Hoped, Trust::Named), (Trust::Named, Trust::Shown)];
        let has_vouchers = self.has_vouchers;
        for (trust, less) in levels.into_iter().filter(|_| has_vouchers) {
            for is_near in [false, true] {
                for (_, trail) in search(self, less, is_near) {
                    let is_vouched = trail.iter().any(|id| self.vouchers.get(id).is_some());
                    if (is_vouched || !is_harmed)
                        && self.rest_on_name(trust, &trail, kind, site.span).is_some()
                    {
                        return;
                    }
                }
            }
        }
    }
}
