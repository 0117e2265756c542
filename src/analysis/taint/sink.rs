//! Which values of a call reach a sink, by its flow or else by their text.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashSet;

use super::Tracker;
use super::call::Site;
use super::search::Certainty;
use super::value::{HOLE, Id, Parts, Shape, VISITING, parts};
use crate::analysis::naming;
use crate::ir::Span;
use crate::rules::{Meaning, Sink, SinkKind, Threat};
use crate::source::compiled;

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

fn is_joined_path(skeleton: &str) -> bool {
    skeleton.contains("\u{1}/\u{1}") && !skeleton.contains([' ', ':'])
}

impl Tracker<'_> {
    pub(super) fn sink(&mut self, sink: &Sink, site: &Site) {
        let mut is_set = |operand| {
            let given = self.operands(std::slice::from_ref(operand), site);
            (given.iter()).any(|it| self.values.truth(*it) != Some(false))
        };
        if sink.when.as_ref().is_some_and(|it| !is_set(it))
            || sink.unless.as_ref().is_some_and(is_set)
            || !sink.is_open(site.setup)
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
        if let Some(label) = &sink.label {
            operands.retain(|it| self.values[*it].label.ends_with(label));
        }
        if sink.operators {
            operands = self.operators_in(operands, site.span);
        }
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

    /// What in some filters may be a record with operators, and the code of a `$where`.
    fn operators_in(&mut self, filters: Vec<Id>, span: Span) -> Vec<Id> {
        let (mut pending, mut found, mut seen) = (filters, Vec::new(), FxHashSet::default());
        while let Some(value) = pending.pop().filter(|_| self.spend(VISITING).is_some()) {
            // A filter with a `where` is that of a mapper for SQL.
            if !seen.insert(value) || self.entry(value, "where", span).is_some() {
                continue;
            }
            let [literal, code] = ["$eq", "$where"].map(|key| self.entry(value, key, span));
            found.extend(code);
            pending.extend(
                self.stored(value)
                    .into_iter()
                    .filter(|it| Some(*it) != literal),
            );
            let origins = self.values.walk(value, |shape| match shape {
                Shape::Concat(_) | Shape::Derived(_) => Parts::new(),
                other => parts(other),
            });
            let is_open =
                |it: &Id| matches!(self.values[*it].shape, Shape::Source(_) | Shape::Decoded(_));
            found.extend(origins.iter().any(is_open).then_some(value));
        }
        found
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
            _ => is_short_flag(*word) || matches!(text(*word), Some("-Command" | "-lc" | "-ec")),
        };
        let is_shell = |word| text(word).is_none_or(|it| self.lexicon[Meaning::Shell].has(it));
        let flag = words.iter().position(is_flag);
        let flag = flag.filter(|at| *at > 0 && is_shell(words[at - 1]));
        let mut script = flag.map_or(&[][..], |at| &words[at + 1..]);
        // After its script, a POSIX shell takes only the values of `$0`, `$1` and so on.
        if flag.is_some_and(|at| {
            text(words[at]).is_some_and(|it| it.starts_with('-') && it.ends_with('c'))
        }) {
            script = &script[..script.len().min(1)];
        }
        for word in script {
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

    /// A string that looks like a query, a command or markup is handed to an unknown function, or
    /// anything to one that is given as a sink.
    pub(super) fn guess_sinks(&mut self, site: &Site) {
        let mut args = site.all_args();
        args.retain(|arg| self.values[*arg].tainted);
        if args.is_empty() || self.lexicon.says(&site.label, Meaning::Shows) {
            return;
        }
        if self.sinks.iter().any(|it| it == site.name()) {
            for (kind, _) in self
                .kinds
                .all()
                .filter(|(kind, _)| self.asked.has(*kind))
                .collect::<Vec<_>>()
            {
                args.iter()
                    .for_each(|arg| self.check(*arg, kind, Certainty::Modelled, site));
            }
        }
        for arg in args {
            let Some(text) = self.values[arg].skeleton.clone() else {
                continue;
            };
            self.spend(100 + text.len());
            let kind = match () {
                _ if SQL.is_match(&text) => SinkKind::SQL,
                _ if MARKUP.is_match(&text) => SinkKind::HTML,
                _ if self.lexicon.says(site.name(), Meaning::Runs) && text.contains(' ')
                    || COMMAND.is_match(&text) =>
                {
                    SinkKind::SHELL
                }
                _ if self.is_fragment
                    && is_joined_path(&text)
                    && naming::role(self.lexicon, site.name()).is_none() =>
                {
                    SinkKind::PATH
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
                self.check(*arg, SinkKind::SHELL, Certainty::Guessed, site);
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
            // A request that is ready to be sent will be.
            if !self.helpers.contains(&function.name) && !function.traits.is_private {
                self.carry(&site);
            }
            let text = self.values.skeleton(value);
            if MARKUP.is_match(text) {
                self.check(value, SinkKind::HTML, Certainty::Guessed, &site);
            } else if SQL.is_match(text) {
                self.check(value, SinkKind::SQL, Certainty::Guessed, &site);
            } else if self.is_fragment
                && self.lexicon.says(&function.name, Meaning::Path)
                && is_joined_path(text)
            {
                self.check(value, SinkKind::PATH, Certainty::Guessed, &site);
            }
        }
    }
}
