//! The operations that build and change strings.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::Tracker;
use super::call::Site;
use super::pattern::{Alphabet, Pattern};
use super::safe::{Safe, learn};
use super::value::{Id, Shape};
use crate::ir::{BinaryOp, Span};
use crate::rules::{Flow, Op, SinkKind};

/// `%s`, `%(name)s` and `%1$s`.
static PERCENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%(?:\((?<name>\w+)\)|(?<position>\d+)\$)?[-+ #0-9.*]*[lh]*(?<letter>[a-zA-Z%])")
        .expect("it is valid")
});
/// `{}`, `{0}` and `{name.part:d}`.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{|\}\}|\{(?<name>\w*)[^{}:]*(?::[^{}]*?(?<letter>[a-z]?))?\}")
        .expect("it is valid")
});

impl Tracker<'_> {
    pub(super) fn on_text(
        &mut self,
        op: Op,
        operands: &[Id],
        flow: &Flow,
        site: &Site,
    ) -> Option<Id> {
        let span = site.span;
        Some(match (op, operands) {
            (Op::Printf, [a, b]) if self.values.as_int(*a).is_some() => {
                self.binary(BinaryOp::Rem, *a, *b, span)
            }
            (Op::JoinPath, [a, b])
                if self.values.as_int(*a).or(self.values.as_int(*b)).is_some() =>
            {
                self.binary(BinaryOp::Div, *a, *b, span)
            }
            (Op::Printf, [format, values @ ..]) => self.format(&PERCENT, *format, values, site),
            (Op::Format, [format, values @ ..]) => self.format(&BRACES, *format, values, site),
            (Op::Concat, _) => self.joined(None, operands, span),
            (Op::Join, [separator, list]) => {
                let parts = self.elements(*list, span);
                self.joined(Some(*separator), &parts, span)
            }
            (Op::Join, [separator, parts @ ..]) => self.joined(Some(*separator), parts, span),
            (Op::Split, [text, separator, limit @ ..]) => {
                let is_whole = limit
                    .iter()
                    .all(|it| self.values.as_int(*it).is_some_and(|it| it < 0));
                let single = self
                    .values
                    .as_text(*separator)
                    .filter(|it| it.len() == 1 && is_whole);
                let lacks = single
                    .filter(|_| site.keywords.is_empty())
                    .map(|it| Alphabet::of(it).complement().safety());
                let parts = self.passed_on(&[Some(*text)], span);
                // One part may still be `..`, so this is not yet a defence for a path.
                self.cleaned(
                    parts,
                    lacks
                        .filter(|it| {
                            *it != Safe::NONE && !self.kinds.completed(*it).has(SinkKind::PATH)
                        })
                        .unwrap_or_default(),
                    span,
                )
            }
            (Op::JoinPath, _) => self.path_of(operands, flow, span),
            (Op::Canonical, [_, ..]) => {
                let path = self.path_of(operands, flow, span);
                self.values.add(Shape::Canonical(path), span)
            }
            (Op::Relative, [path, ..]) => {
                let path = self.data(*path);
                let rootless = self
                    .values
                    .fact(path, self.kinds.not_starting(|it| it == '/'));
                learn(&mut self.state.facts, &rootless);
                self.values.add(Shape::Canonical(path), span)
            }
            (Op::Trim, [text, signs @ ..]) => {
                let signs = signs.first().and_then(|it| self.values.as_text(*it));
                let safe = (self.kinds).not_starting(|it| signs.unwrap_or_default().contains(it));
                self.cleaned(*text, safe, span)
            }
            (Op::Decode, [value, ..]) => {
                let data = self.data(*value);
                self.values.add(Shape::Decoded(data), span)
            }
            (Op::CharAt, [text, position])
                if self.values[*text].tainted && self.values.as_int(*position).is_some() =>
            {
                self.element(*text, Some(*position), span)
            }
            (Op::CharAt, [text, position]) => {
                let position = self.values.as_int(*position)?.try_into().ok()?;
                let character = self.values.as_text(*text)?.chars().nth(position)?;
                self.values.text(&character.to_string())
            }
            (Op::Pattern, [source, flags @ ..]) => {
                let flags = flags.first().and_then(|it| self.values.as_text(*it));
                let pattern = self.pattern(*source, flags.unwrap_or_default())?;
                self.values.add(Shape::Pattern(pattern), span)
            }
            (Op::Matcher, [pattern, text, ..]) => {
                self.values.add(Shape::Matcher(*pattern, *text), span)
            }
            (Op::Replace | Op::ReplacePattern, [matcher, new])
                if let Shape::Matcher(pattern, text) = self.values[*matcher].shape =>
            {
                self.replace(Op::ReplacePattern, [text, pattern, *new], site)
            }
            (Op::Replace | Op::ReplacePattern, [text, old, new, ..]) => {
                self.replace(op, [*text, *old, *new], site)
            }
            _ => return None,
        })
    }

    fn path_of(&mut self, parts: &[Id], flow: &Flow, span: Span) -> Id {
        let slash = self.values.text("/");
        let path = self.joined(Some(slash), parts, span);
        if flow.restarts && parts.len() > 1 && !self.values.is_constant(path) {
            self.values[path].restarts = true;
        }
        path
    }

    fn joined(&mut self, separator: Option<Id>, values: &[Id], span: Span) -> Id {
        let parts = values
            .iter()
            .enumerate()
            .flat_map(|(at, value)| [separator.filter(|_| at > 0), Some(self.data(*value))]);
        let parts = parts.flatten().collect();
        self.values.concat(parts, span)
    }

    fn format(&mut self, placeholder: &Regex, format: Id, values: &[Id], site: &Site) -> Id {
        let span = site.span;
        let format = self.data(format);
        let text = self.values[format].skeleton.clone();
        let Some(text) = text.filter(|text| placeholder.is_match(text)) else {
            let named = Vec::from_iter(site.keywords.iter().map(|(_, value)| *value));
            return self.joined(None, &[&[format], values, &named].concat(), span);
        };
        self.spend(text.len());
        let keeps_lists = self.semantics.format_keeps_lists && site.receiver.is_some();
        let spread = matches!(values, [only] if self.is_object(*only) && !keeps_lists);
        let positional = if spread {
            self.elements(values[0], span)
        } else {
            values.to_vec()
        };
        let (mut parts, mut end, mut next) = (Vec::new(), 0, 0);
        for found in placeholder.captures_iter(&text) {
            if self.spend(50 + values.len()).is_none() {
                break;
            }
            let whole = found.get_match();
            let group = |name: &str| found.name(name).map_or("", |it| it.as_str());
            parts.push(self.values.text(&text[end..whole.start()]));
            end = whole.end();
            if matches!(whole.as_str(), "%%" | "%n" | "{{" | "}}") {
                continue;
            }
            let number = |name| group(name).parse::<usize>().ok();
            let position = number("position").map(|at| at.saturating_sub(1));
            let value = match (group("name"), number("name").or(position)) {
                (_, Some(position)) => positional.get(position).copied(),
                ("", None) => {
                    next += 1;
                    positional.get(next - 1).or(positional.last()).copied()
                }
                (name, None) => {
                    let named = site.keywords.iter().find(|(key, _)| key == name);
                    let key = Some(self.values.text(name));
                    let keyed = || Some(self.element(*site.all_args().last()?, key, span));
                    named.map(|(_, value)| *value).or_else(keyed)
                }
            };
            let is_number = group("letter").contains(|it| "difuxXgeot".contains(it));
            let value = value.filter(|_| !is_number).map(|value| self.data(value));
            // SQLite's formats escape their values. Go's `%q` does not, for SQL.
            let escapes = match (group("letter"), self.semantics.formats_escape) {
                ("Q", true) => Safe::of(SinkKind::SQL),
                ("q", true) => Safe::of(SinkKind::SINGLE_QUOTE_ESCAPED),
                _ => Safe::NONE,
            };
            let value = value.map(|value| self.cleaned(value, escapes, span));
            parts.push(value.unwrap_or_else(|| self.values.unknown(span)));
        }
        parts.push(self.values.text(&text[end..]));
        parts.extend(self.values[format].tainted.then_some(format));
        self.values.concat(parts, span)
    }

    pub(super) fn pattern(&self, value: Id, flags: &str) -> Option<Rc<Pattern>> {
        // Parsing one takes about a microsecond for a byte.
        let length = self.values.as_text(value).map_or(0, str::len);
        self.values.budget.spend(100 * length).then_some(())?;
        match &self.values[value].shape {
            Shape::Pattern(pattern) => Some(pattern.clone()),
            Shape::Text(source) if self.semantics.delimits_patterns => {
                Pattern::parse_delimited(source).map(Rc::new)
            }
            Shape::Text(source) => Pattern::parse(source, flags).map(Rc::new),
            _ => None,
        }
    }

    /// What a text is safe for once each of some characters has become `new`.
    fn after_replacing(&self, old: Alphabet, new: Id) -> Safe {
        let Some(text) = self.values.as_text(new) else {
            return Safe::NONE;
        };
        // In a pattern's replacement a backslash is doubled, and a group stands for the character.
        let is_prefixed = matches!(
            text.strip_prefix('\\')
                .map(|it| it.trim_start_matches('\\')),
            Some("$&" | "$0" | "$1" | "1")
        );
        let plain = text.replace("\\\\", "\\");
        let becomes = |sign: char, wanted: &str| {
            old.has(sign) && (plain == wanted || is_prefixed && wanted == format!("\\{sign}"))
        };
        let escaped = self.kinds.given(|protection| {
            let mut escapes = protection.escapes.iter();
            escapes.any(|(sign, all)| all.iter().any(|it| becomes(*sign, it)))
        });
        let is_gone = |sign: char| match sign {
            // These mean something only to a shell, which a backslash stops.
            '$' | '`' | ';' | '|' | '&' if becomes(sign, &format!("\\{sign}")) => true,
            _ => old.has(sign) && !text.contains(sign) && !is_prefixed,
        };
        escaped | Safe::lacking(|sign| is_gone(sign.into()))
    }

    fn replace(&mut self, op: Op, [text, old, new]: [Id; 3], site: &Site) -> Id {
        let span = site.span;
        let (text, inserted) = (self.data(text), self.data(new));
        if op == Op::Replace
            && let Some((text, old)) = self.values.as_text(text).zip(self.values.as_text(old))
            && let Some((before, after)) = text.split_once(old)
        {
            let [before, after] =
                [before.to_owned(), after.to_owned()].map(|part| self.values.text(&part));
            return self.values.concat(vec![before, inserted, after], span);
        }

        let replaces_all = !self.semantics.replaces_first || site.name().ends_with("All");
        let is_pattern = op != Op::Replace || matches!(self.values[old].shape, Shape::Pattern(_));
        if is_pattern {
            self.event("<match>", Some(old), &[text], span, None);
        }
        let pattern = is_pattern.then(|| self.pattern(old, "")).flatten();
        let mut safe = Safe::NONE;
        let removed = match &pattern {
            Some(pattern) => {
                // Once a path is canonical, `..` can only stand at its start.
                if pattern.finds_dots && self.values.is_canonical(text) {
                    safe = self.kinds.without("..");
                } else if self.values.as_text(inserted) == Some("") {
                    safe = pattern.if_trimmed(self.kinds);
                }
                Some(pattern.singles()).filter(|_| replaces_all || pattern.is_global)
            }
            None => {
                let olds = match self.is_object(old) {
                    true => self.elements(old, span),
                    false => vec![old],
                };
                let texts = Vec::from_iter(olds.iter().filter_map(|it| self.values.as_text(*it)));
                if texts.contains(&"..") && replaces_all {
                    safe = self.kinds.without("..");
                }
                let singles = String::from_iter(texts.into_iter().filter(|it| it.len() == 1));
                replaces_all.then(|| Alphabet::of(&singles))
            }
        };
        if let Some(removed) = removed {
            safe = self
                .kinds
                .completed(safe | self.after_replacing(removed, inserted));
        }
        let is_deletion = self.values[text].skeleton.is_none() && removed.is_some();
        let is_harmless = removed.is_some_and(|it| it.is_within("_-. ,"));
        let kept = match safe {
            Safe::NONE if is_harmless => self.values.add(Shape::Cleaned(text, safe), span),
            Safe::NONE => text,
            // It is another text, and no check of it need hold for the first.
            _ if is_deletion && !is_harmless => {
                let other = self.values.derived(vec![text, text], span);
                self.values.add(Shape::Cleaned(other, safe), span)
            }
            _ => self.values.add(Shape::Cleaned(text, safe), span),
        };
        match self.values[inserted].tainted {
            true => self.values.concat(vec![kept, inserted], span),
            false if kept == text => self.values.derived(vec![text], span),
            false => kept,
        }
    }
}
