//! A source file as its definitions and its tokens.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::finding::Location;
use crate::lang::syntax::{Definition, Form, Token, is_import, line_start, mentions, words};
use crate::lang::{Feature, frontend, has};
use crate::source::{Language, LineRange, SourceFile};

pub(super) struct File {
    pub source: Arc<SourceFile>,
    pub language: Language,
    definitions: Vec<Definition>,
    /// Where its tokens are, so that comments are passed over.
    tokens: Vec<Range<usize>>,
}

/// A definition, with its file.
#[derive(Clone)]
pub(super) struct Item {
    pub file: Rc<File>,
    position: usize,
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.file, &other.file) && self.position == other.position
    }
}

impl Eq for Item {}

impl Hash for Item {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Rc::as_ptr(&self.file), self.position).hash(state);
    }
}

pub(super) fn is_name(token: &str) -> bool {
    words(token).next().is_some_and(|it| it.0 == token)
}

impl Item {
    pub fn definition(&self) -> &Definition {
        &self.file.definitions[self.position]
    }

    pub fn text(&self) -> &str {
        &self.file.source.text[self.definition().bytes.clone()]
    }

    pub fn lines(&self) -> LineRange {
        LineRange::from(&self.file.source.location(self.definition().bytes.clone()))
    }

    pub fn length(&self) -> u32 {
        self.lines().last - self.lines().first + 1
    }

    pub fn name(&self) -> Option<&str> {
        self.definition().names.first().map(String::as_str)
    }

    pub fn tokens(&self) -> Vec<Token<'_>> {
        self.file.tokens(self.definition().bytes.clone()).collect()
    }

    pub fn holds(&self, at: &Location) -> bool {
        self.file.source.path == at.file && self.lines().overlaps(at.into())
    }

    /// Whether it only declares a name that is defined elsewhere, or passes it on.
    pub fn is_mention(&self) -> bool {
        let (Definition { form, names, .. }, text) = (self.definition(), self.text());
        let first = words(text).next().map_or("", |it| it.0);
        let is_declaration = || text.ends_with(';') && !text.contains(['{', '=']);
        match form {
            Form::Function | Form::Class | Form::Macro => false,
            Form::Data if names.is_empty() || text.contains("require(") => true,
            Form::Data => first == "extern",
            _ if has(self.file.language, Feature::Preprocessor) => is_declaration(),
            _ => {
                is_import(first)
                    || (["module", "exports", "export"].contains(&first) && !text.contains('('))
            }
        }
    }

    pub fn class(&self) -> Option<Item> {
        let holds = |it: &Definition| it.form == Form::Class && it.holds(&self.definition().bytes);
        let position = self.file.definitions[..self.position]
            .iter()
            .rposition(holds)?;
        Some(Item {
            file: self.file.clone(),
            position,
        })
    }

    /// The names in the head of its class: its own, and those of what it extends.
    pub fn kin(&self) -> Vec<&str> {
        let Some(class) = self.class() else {
            return Vec::from_iter(self.named_owner());
        };
        let head = self
            .file
            .tokens(class.definition().bytes.clone())
            .map(|it| it.0);
        let head = head
            .skip_while(|it| Some(*it) != class.name())
            .take_while(|it| !["{", ":"].contains(it));
        head.filter(|it| it.starts_with(char::is_uppercase))
            .collect()
    }

    /// For a method that stands outside its class: Go's receiver, or C++'s `Owner::`.
    fn named_owner(&self) -> Option<&str> {
        let (text, name) = (self.text(), self.name()?);
        let before = match text.strip_prefix("func (") {
            Some(rest) => rest.split([')', '[']).next()?,
            None => text
                .split('(')
                .next()?
                .trim_end()
                .strip_suffix(name)?
                .strip_suffix("::")?,
        };
        Some(words(before).last()?.0)
    }

    pub fn is_method(&self) -> bool {
        self.definition().form != Form::Class
            && (self.class().is_some() || self.named_owner().is_some())
    }

    /// The name of its class, or else of its file.
    pub fn owner(&self) -> &str {
        let class = self.class().map(|it| &self.file.definitions[it.position]);
        let name = class.and_then(|it| it.names.first());
        name.map(String::as_str)
            .or(self.named_owner())
            .unwrap_or(self.file.stem())
    }

    /// Whether only its own file can use it.
    pub fn is_private(&self) -> bool {
        let (head, path) = (
            self.text().split(['(', '=']).next().unwrap_or_default(),
            &self.file.source.path,
        );
        let is_unit = has(self.file.language, Feature::Preprocessor)
            && path
                .rsplit('.')
                .next()
                .is_some_and(|it| it.starts_with('c'));
        mentions(head, "private")
            || (is_unit && (mentions(head, "static") || self.definition().form == Form::Macro))
    }
}

impl File {
    pub fn new(source: Arc<SourceFile>, language: Language) -> Self {
        let all = frontend(language).tokens(&source).into_iter();
        let written = all.filter(|(text, at)| {
            *text != "$" && source.text.get(*at..at + text.len()) == Some(text)
        });
        Self {
            tokens: written.map(|(text, at)| at..at + text.len()).collect(),
            definitions: frontend(language).outline(&source),
            source,
            language,
        }
    }

    /// Its name, without folders and ending.
    pub fn stem(&self) -> &str {
        let name = self.source.path.rsplit('/').next().unwrap_or_default();
        name.split('.').next().unwrap_or_default()
    }

    /// The name of the folder that it lies in, which often is its package's.
    pub fn folder(&self) -> &str {
        self.source.path.rsplit('/').nth(1).unwrap_or_default()
    }

    /// Those that some bytes touch, without comments.
    pub fn tokens(&self, bytes: Range<usize>) -> impl DoubleEndedIterator<Item = Token<'_>> {
        let first = self.tokens.partition_point(|it| it.end <= bytes.start);
        let end = self.tokens.partition_point(|it| it.start < bytes.end);
        let touched = self.tokens[first..end.max(first)].iter();
        touched.map(|it| (&self.source.text[it.clone()], it.start))
    }

    /// The tokens before an offset, the nearest first.
    pub fn before(&self, at: usize) -> impl Iterator<Item = &str> {
        self.tokens(0..at).rev().map(|it| it.0)
    }

    /// The tokens after the one at an offset.
    pub fn after(&self, at: usize) -> impl Iterator<Item = Token<'_>> {
        self.tokens(at..usize::MAX).skip(1)
    }

    /// The text of the first of them.
    pub fn next(&self, at: usize) -> &str {
        self.after(at).next().map_or("", |it| it.0)
    }

    /// Whether the name at an offset is called there.
    pub fn is_call(&self, at: usize) -> bool {
        self.next(at) == "("
    }

    /// The dotted name that ends with a word, as library models spell it.
    pub fn label(&self, word: &str, at: usize) -> String {
        let text = &self.source.text[..at + word.len()];
        let is_part = |it: char| it.is_alphanumeric() || "_.$->:".contains(it);
        let start = text.trim_end_matches(is_part).len();
        let label = text[start..].replace("->", ".").replace("::", ".");
        label
            .rsplit(['-', '>', ':'])
            .next()
            .unwrap_or_default()
            .to_owned()
    }

    /// The token whose member the name at an offset is.
    pub fn receiver(&self, at: usize) -> Option<&str> {
        let mut before = self.before(at);
        let is_tight = !self.source.text[..at].ends_with([' ', '$']);
        before
            .next()
            .filter(|it| is_tight && [".", "?.", "->", "?->", "::"].contains(it))?;
        before.next()
    }

    /// The names in some bytes of code, with their offsets. Of a string, those that are put into it.
    pub fn names(&self, bytes: Range<usize>) -> impl Iterator<Item = Token<'_>> {
        self.tokens(bytes).flat_map(|(text, start)| {
            let is_code =
                move |(word, at): &Token| *word == text || text[..*at].ends_with(['$', '{']);
            words(text)
                .filter(is_code)
                .map(move |(word, at)| (word, start + at))
        })
    }

    /// The innermost definitions that some bytes touch. A class stands only for what none of its members holds.
    pub fn items_at(self: &Rc<Self>, bytes: Range<usize>) -> Vec<Item> {
        // The name of a closure stands before it on its line, and belongs to it.
        let start = |it: &Definition| match it.form == Form::Function && !it.names.is_empty() {
            true => line_start(&self.source.text, it.bytes.start),
            false => it.bytes.start,
        };
        let all = self.definitions.iter().enumerate();
        let later = all.filter(|it| bytes.start < it.1.bytes.end);
        let touched = Vec::from_iter(
            later
                .map(|(at, it)| (at, start(it)..it.bytes.end))
                .filter(|it| it.1.start < bytes.end),
        );
        let innermost = |at: usize| {
            let holders = || {
                touched
                    .iter()
                    .filter(|it| it.1.contains(&at))
                    .map(|it| it.0)
            };
            let is_within = |it: &usize| {
                self.definitions[*it].form == Form::Function
                    && self.definitions[*it].bytes.contains(&at)
            };
            holders().rfind(is_within).or(holders().next_back())
        };
        // Punctuation between two methods does not make what holds them a part of the change.
        let own = self
            .tokens(bytes.clone())
            .filter(|it| it.0.contains(char::is_alphanumeric));
        let mut positions = Vec::from_iter(own.filter_map(|it| innermost(it.1)));
        // A change that only deletes, or that lies in a comment.
        positions.extend(innermost(bytes.start).filter(|_| positions.is_empty()));
        positions.sort_unstable();
        positions.dedup();
        let is_member = |it: &usize| self.definitions[*it].form != Form::Class;
        let has_members = positions.iter().any(is_member);
        positions
            .into_iter()
            .filter(|it| !has_members || is_member(it))
            .map(|position| Item {
                file: self.clone(),
                position,
            })
            .collect()
    }

    pub fn defining(self: &Rc<Self>, name: &str) -> Vec<Item> {
        let positions = (0..self.definitions.len())
            .filter(|it| self.definitions[*it].names.iter().any(|it| it == name));
        positions
            .map(|position| Item {
                file: self.clone(),
                position,
            })
            .collect()
    }
}
