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
    known: &'s mut FxHashMap<Id, Safe>,
    /// Only trails that the focus has a part in are wanted.
    is_near: bool,
    /// The values from the sink to the current one, and in an address the text before that.
    trail: Vec<Id>,
    prefix: String,
    /// Sources with the values from them to the sink. Unless `is_near`, the strongest alone.
    found: Vec<(Threat, Vec<Id>)>,
}

/// Where a value stands in what reaches the sink.
#[derive(Clone, Copy, Default)]
struct Standing {
    follows_text: bool,
    /// The quote of SQL that is open there.
    quote: Option<u8>,
    /// It is only a part of it.
    is_built: bool,
    is_decoded: bool,
    /// So many values of the trail meet the focus.
    meetings: usize,
}

/// So many trails to one sink are tried for one that crosses the focus.
const NEAR_TRAILS: usize = 16;

fn is_joined_path(skeleton: &str) -> bool {
    skeleton.contains("\u{1}/\u{1}") && !skeleton.contains([' ', ':'])
}

impl Search<'_> {
    fn is_harmless(&self, safe: Safe, at: Standing) -> bool {
        let kind = match self.certainty {
            Certainty::Address => SinkKind::Redirect,
            _ => self.kind,
        };
        let is_escaped = safe.has(kind) || safe.has(SinkKind::SqlQuoted) && at.quote.is_some();
        safe == Safe::ALL || is_escaped && !at.is_decoded
    }

    fn visit(&mut self, id: Id, mut at: Standing) {
        let (values, facts) = (&self.tracker.values, &self.tracker.state.facts);
        let Some(_level) = values.budget.descend().filter(|_| values[id].tainted) else {
            return;
        };
        let is_address = matches!(self.kind, SinkKind::Redirect | SinkKind::Request)
            || self.certainty == Certainty::Address;
        let start = self.prefix.len();
        (values.budget).spend(3 * VISITING + start / 2);
        let safe = values.safety_with(id, facts, self.known);
        if self.is_harmless(safe.granting(self.trust), at) || is_address && fixes_host(&self.prefix)
        {
            return;
        }
        let way = [at.quote.is_some(), at.follows_text, at.is_decoded];
        // A source that the focus reads meets it on every trail, so those with more meetings differ.
        if !self.seen.insert((id, way, at.meetings.min(3))) {
            return;
        }
        self.trail.push(id);
        at.meetings += usize::from(self.is_near && self.tracker.meets_focus(id));
        let is_wanted = !self.is_near || at.meetings > 0;
        match &values[id].shape {
            Shape::Source(threat) if is_wanted && self.counts(*threat, at) => {
                (self.found).retain(|(best, _)| self.is_near || best <= threat);
                if self.found.len() < if self.is_near { NEAR_TRAILS } else { 1 } {
                    let trail = self.trail.iter().rev().copied().collect();
                    self.found.push((*threat, trail));
                }
            }
            // A rooted path that is made canonical has lost every `..`.
            Shape::Canonical(inner)
                if self.kind == SinkKind::Path
                    && at.follows_text
                    && values.skeleton(*inner).starts_with('/') => {}
            Shape::Concat(parts) => {
                at.is_built |= parts.len() > 1;
                // What follows the last untrusted part is no prefix of any.
                let last = parts.iter().rposition(|it| values[*it].tainted);
                for part in &parts[..last.unwrap_or(0)] {
                    self.visit(*part, at);
                    if self.kind == SinkKind::Sql {
                        at.quote = values.quote_after(*part, at.quote);
                    }
                    let text = values.skeleton(*part);
                    at.follows_text |= !text.is_empty();
                    if is_address && values.budget.spend(text.len() / 8) {
                        self.prefix.push_str(text);
                    }
                }
                self.visit(parts[last.unwrap_or(0)], at);
                self.prefix.truncate(start);
            }
            Shape::Merge(options) => {
                for (option, safe) in options {
                    if !self.is_harmless(safe.granting(self.trust), at) {
                        self.visit(*option, at);
                    }
                }
            }
            other => {
                at.is_decoded |= matches!(other, Shape::Decoded(_)) && !is_address;
                parts(other).into_iter().for_each(|it| self.visit(it, at));
            }
        }
        self.trail.pop();
    }

    /// A function that is handed a whole path, query or address does with it what it was asked to.
    /// And an application's own rows are trusted to name its own files and tables.
    fn counts(&self, threat: Threat, at: Standing) -> bool {
        use SinkKind::*;
        let is_program = self.certainty == Certainty::Program;
        match (threat, self.kind) {
            (Threat::Parameters | Threat::Stored | Threat::Unseen, _) if is_program => false,
            (Threat::Unseen, kind) => matches!(kind, Sql | Shell | Html | Code) && at.is_built,
            (Threat::Parameters, Path) => at.follows_text,
            (Threat::Parameters, Sql | Redirect | Request) => at.is_built && at.follows_text,
            (Threat::Stored, Html | Shell | Code | Deserialise) => true,
            (Threat::Stored, _) => at.quote.is_some(),
            _ => true,
        }
    }
}

impl Tracker<'_> {
    pub(super) fn sink(&mut self, sink: &Sink, site: &Site) {
        let mut is_set = |operand| {
            let given = self.operands(std::slice::from_ref(operand), site);
            (given.iter()).any(|it| self.values.truth(*it) != Some(false))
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
        let certainty = match sink.url {
            true => Certainty::Address,
            false => Certainty::Modelled,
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
        let text = |word: Id| self.values.as_text(word);
        let is_short_flag = |word| matches!(text(word), Some("-c" | "/c" | "/C"));
        let is_flag = |word: &Id| match &self.values[*word].shape {
            Shape::Merge(options) => options.iter().any(|(option, _)| is_short_flag(*option)),
            _ => is_short_flag(*word) || text(*word) == Some("-Command"),
        };
        let is_shell = |word| text(word).is_none_or(|it| self.lexicon[Meaning::Shell].has(it));
        let flag = words.iter().position(is_flag);
        let flag = flag.filter(|at| *at > 0 && is_shell(words[at - 1]));
        for word in flag.map_or(&[][..], |at| &words[at + 1..]) {
            self.check(*word, kind, Certainty::Modelled, site);
        }
        // A line that is split into words has its program at its start.
        if let Some(&program) = words.first()
            && let Some(start) = self.values.skeleton(program).split(HOLE).next()
            && !start.contains(' ')
        {
            self.check(program, kind, Certainty::Program, site);
        }
    }

    /// A string that looks like a query, a command or markup is handed to an unknown function.
    pub(super) fn guess_sinks(&mut self, site: &Site) {
        let mut args = site.all_args();
        args.retain(|arg| self.values[*arg].tainted);
        if args.is_empty() || self.lexicon.says(&site.label, Meaning::Shows) {
            return;
        }
        for arg in args {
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
            && (self.lexicon).says(&self.project.quote(site.span), Meaning::Command)
        {
            for arg in Vec::from_iter(site.args.iter().filter(|it| !self.is_object(**it))) {
                self.check(*arg, SinkKind::Shell, Certainty::Guessed, site);
            }
        }
    }

    /// What a function that nothing here calls gives back: a handler's response, or markup.
    pub(super) fn returned(&mut self, value: Id, span: Span) {
        let function = self.frame().function.clone();
        // A body may come with its status.
        let second = self.entry(value, "1", span);
        let status = second.and_then(|it| self.values.as_int(it));
        let body = status.and_then(|_| self.entry(value, "0", span));
        let value = body.unwrap_or(value);
        let site = Site::plain("return".into(), None, vec![value], span);
        let flows = self.marks(&function.traits.marks).into_iter();
        let sinks = flows.flat_map(|flow| &flow.sinks);
        // A record or a list is sent as JSON.
        if !self.is_object(value) {
            sinks.for_each(|sink| self.sink(sink, &site));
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
        if self.is_loading
            || kind == SinkKind::Html && self.state.is_plain_response
            || !self.holds_taint(value)
        {
            return;
        }

        let value = self.data(value);
        let mut known = FxHashMap::default();
        let mut search = |tracker: &Self, trust, is_near| {
            let mut search = Search {
                tracker,
                kind,
                certainty,
                trust,
                is_near,
                trail: Vec::new(),
                prefix: String::new(),
                seen: FxHashSet::default(),
                known: &mut known,
                found: Vec::new(),
            };
            search.visit(value, Standing::default());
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
