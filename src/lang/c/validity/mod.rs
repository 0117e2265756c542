//! Finds what a C or C++ compiler would refuse.
//!
//! A function's syntax tree is walked with its scopes. The types of its expressions come from
//! lowering it, and the analysis then uses that lowered function.

mod calls;
mod classes;
mod declarations;
mod members;
mod names;
mod operands;
mod provenance;
mod statements;
mod surroundings;
mod text;
mod walk;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::project::Project;
use super::token::Token;
use super::unit::ItemRef;
use super::{lower, parse};
use crate::ir::{FileId, Name, Span};
use crate::lang::defect::{Certainty, Defect, Flaw, Inspection, Request, overlaps};
use crate::rules::Provided;
use crate::source::{Language, SourceFile};
use classes::Class;
use surroundings::Surroundings;
use walk::Walk;

type Names = FxHashSet<Name>;

/// What versions of the main file share if they differ in the bodies of functions alone.
#[derive(Default)]
pub struct Remembered {
    /// The names that a function takes from outside, by its digest.
    outside_names: RefCell<FxHashMap<u64, Rc<Names>>>,
    /// By the functions outside the focus, and the names that the main file includes.
    borrowed: RefCell<FxHashMap<u64, Rc<names::Borrowed>>>,
    classes: RefCell<FxHashMap<Name, Rc<Class>>>,
}

/// What versions of the main file share if they begin with the same includes.
#[derive(Default)]
pub struct Included {
    /// By the names that the main file includes.
    surroundings: RefCell<FxHashMap<u64, Rc<Surroundings>>>,
    words: OnceCell<Names>,
    /// The words of the headers beside the main file, if that is a header.
    neighbours: OnceCell<Names>,
}

/// The defects of one version, as far as they have been looked for. Each oracle's gate asks for them.
#[derive(Default)]
pub struct Inspected {
    /// The focus, and whether only certain ones were wanted.
    asked: (Vec<Range<usize>>, bool),
    text: OnceCell<Vec<Defect>>,
    items: OnceCell<Vec<Defect>>,
    includes: OnceCell<Vec<Defect>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    /// A whole argument of what may be a macro from an absent header.
    MacroArgument,
    Callee,
    Type,
}

/// One version of the main file.
struct Inspector<'p> {
    project: &'p Project,
    source: &'p SourceFile,
    focus: &'p [Range<usize>],
    system: &'p Provided,
    cpp: bool,
    only_certain: bool,
    /// The main file as it is written.
    written: &'p [Token],
    /// The words of that which may be declared names, each with where it first stands.
    outer_words: OnceCell<FxHashMap<Name, u32>>,
    surroundings: OnceCell<Rc<Surroundings>>,
    borrowed: OnceCell<Rc<names::Borrowed>>,
}

fn bytes(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

impl Project {
    /// The defects of the code around the focus.
    pub fn inspect(&self, request: &Request) -> Inspection {
        if self.written.is_cut() {
            return Inspection::default();
        }
        let source = self.files.source(FileId::MAIN);
        let cpp = self.main.unit.cpp;
        let inspector = Inspector {
            project: self,
            source: &source,
            focus: request.focus,
            only_certain: request.only_certain,
            system: request
                .names
                .of(if cpp { Language::Cpp } else { Language::C }),
            cpp,
            written: &self.written.tokens,
            outer_words: OnceCell::new(),
            surroundings: OnceCell::new(),
            borrowed: OnceCell::new(),
        };
        let (asked, mut inspected) = (
            (request.focus.to_vec(), request.only_certain),
            self.inspected.borrow_mut(),
        );
        if inspected.asked != asked {
            *inspected = Inspected {
                asked,
                ..Inspected::default()
            };
        }
        let mut found = Inspection {
            is_blank: !request.focus.iter().any(|part| {
                let written = inspector.written;
                let next =
                    written.get(written.partition_point(|it| it.span.end as usize <= part.start));
                next.is_some_and(|it| inspector.in_focus(it.span))
            }),
            defects: inspected
                .text
                .get_or_init(|| inspector.text_defects())
                .clone(),
            provides: inspector.provided(),
        };
        let settles = |it: &Defect| it.flaw <= Flaw::Unbalanced && (request.settles)(it);
        if self.preprocessed.exhausted
            || self.prelude.exhausted
            || found.defects.iter().any(settles)
        {
            return found;
        }
        found
            .defects
            .extend_from_slice(inspected.items.get_or_init(|| {
                let items = self
                    .main
                    .unit
                    .own_items()
                    .filter(|it| inspector.in_focus(it.span()));
                items.flat_map(|it| inspector.item(it)).collect()
            }));
        found.defects.extend(inspector.lost(request.expected));
        found.defects.extend_from_slice(
            inspected
                .includes
                .get_or_init(|| inspector.missing_includes()),
        );
        found
    }
}

impl Inspector<'_> {
    fn in_focus(&self, span: Span) -> bool {
        span.file == FileId::MAIN && overlaps(self.focus, &bytes(span))
    }

    /// The line on which a span starts, without the space around it.
    fn line_at(&self, span: Span) -> String {
        let line = self.source.location(bytes(span)).line;
        let line = crate::source::LineRange::new(line, line);
        self.source.quote(self.source.byte_range(line))
    }

    fn syntax_error(&self, span: Span, cause: &str) -> Defect {
        let line = self.line_at(span);
        let message = format!("syntax error in `{line}`{cause}");
        let certainty = match self.is_fragment() {
            true => Certainty::Doubtful,
            false => Certainty::Likely,
        };
        Defect::new(Flaw::Syntax, &line, bytes(span), message).with(certainty)
    }

    fn item(&self, item: ItemRef) -> Vec<Defect> {
        let (Some(head), Some(_)) = (&item.get().head, item.get().body) else {
            return Vec::from_iter(
                self.declaration(item)
                    .filter(|_| parse::refusal(item).is_none()),
            );
        };
        let Some(typed) = self.project.lower_typed(item) else {
            if parse::refusal(item).is_some() {
                return Vec::new();
            }
            let cause = ": this is not the head of a function";
            return vec![
                self.syntax_error(item.span(), cause)
                    .with(Certainty::Doubtful),
            ];
        };
        let mut defects = Walk::new(self, item, &typed.parsed, Some(&typed)).defects();
        let is_twin = |other: &ItemRef| {
            other.id() != item.id()
                && other.get().body.is_some()
                && other.get().owner == item.get().owner
                && other.span().file == FileId::MAIN
        };
        let mut namesakes = self.project.main.unit.declaring(&head.name);
        // A name in capitals may be a macro that makes the real one.
        if !self.cpp
            && head.name.contains(char::is_lowercase)
            && namesakes.any(|other| is_twin(&other))
        {
            let message = format!("the function `{}` is defined twice", head.name);
            let at = bytes(item.span());
            defects.push(Defect::new(Flaw::Redeclared, &head.name, at, message));
        }
        defects
    }

    /// The defect of an item outside all functions.
    fn declaration(&self, item: ItemRef) -> Option<Defect> {
        item.is_declaration_in(&self.spans()).then_some(())?;
        let first = item.tokens().iter().find(|it| self.in_focus(it.span))?;
        let unit = &self.project.main.unit;
        let is_macro = |it: &[Token]| {
            it[0].is_shouted() && it[1].is("(") && unit.declaring(&it[0].text).next().is_none()
        };
        if item.tokens()[1..].windows(2).any(is_macro) && self.lacks_any_header() {
            return None;
        }
        let cause = ": this is neither a declaration nor a function";
        let defect =
            (!lower::is_declaration(item)).then(|| self.syntax_error(first.span, cause))?;
        // Templates and macros in a long type are beyond the grammar more often than statements are.
        let is_type = ["typedef", "struct", "class", "union", "enum"]
            .iter()
            .any(|it| item.tokens()[0].is(it));
        Some(if is_type {
            defect.with(Certainty::Doubtful)
        } else {
            defect
        })
    }

    fn spans(&self) -> Vec<Span> {
        let span = |part: &Range<usize>| Span {
            file: FileId::MAIN,
            start: part.start as u32,
            end: part.end as u32,
        };
        self.focus.iter().map(span).collect()
    }

    /// The macros, functions, types and variables that the focus declares.
    fn provided(&self) -> BTreeSet<Name> {
        let unit = &self.project.main.unit;
        let macros = self.project.preprocessed.defined.iter();
        let macros = macros.filter(|(_, span)| self.in_focus(*span));
        let mut names: BTreeSet<Name> = macros.map(|(name, _)| name.clone()).collect();
        for item in unit.own_items().filter(|item| self.in_focus(item.span())) {
            let head = &item.tokens()[..item.get().body.unwrap_or(item.tokens().len())];
            let declares = |token: &&Token| {
                self.in_focus(token.span)
                    && unit.declaring(&token.text).any(|it| it.id() == item.id())
            };
            names.extend(head.iter().filter(declares).map(|it| it.text.clone()));
        }
        names
    }

    /// The uses, outside the focus, of expected names that nothing declares any longer.
    fn lost(&self, expected: &BTreeSet<Name>) -> Vec<Defect> {
        let unit = &self.project.main.unit;
        let is_lost = |name: &&Name| {
            unit.declaring(name).next().is_none()
                && !unit.state.defines(name)
                && !self.system.declared.has(name)
                && !self.surroundings().names.contains(*name)
        };
        let first_use = |name: &Name| {
            let mut others = self
                .project
                .functions()
                .filter(|it| !self.in_focus(it.span()));
            let user = others.find(|it| self.outside_names(*it).contains(name))?;
            let token = user.tokens().iter().find(|token| token.text == *name)?;
            let message = format!("`{name}` is needed here, but nothing declares it any longer");
            Some(Defect::new(
                Flaw::Undeclared,
                name,
                bytes(token.span),
                message,
            ))
        };
        expected
            .iter()
            .filter(is_lost)
            .filter_map(first_use)
            .collect()
    }
}
