//! Decides whether a name that no local scope declares is declared anywhere.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::provenance::{Provenance, is_variable};
use super::walk::Walk;
use super::{Inspector, Names, Role, bytes};
use crate::ir::{FileId, Name, Span};
use crate::lang::c::parse;
use crate::lang::c::token::{Token, WordClass, lex, word_class};
use crate::lang::c::unit::ItemRef;
use crate::lang::defect::{Certainty, Defect, Flaw, family};

/// What the rest of the file takes from headers that we lack.
pub struct Borrowed {
    names: Names,
    /// The prefixes that mark the names of those libraries.
    pub families: Names,
}

impl Inspector<'_> {
    /// The names that a function uses without declaring them.
    pub(super) fn outside_names(&self, item: ItemRef) -> Rc<Names> {
        let known = &self.project.interface.remembered.outside_names;
        let digest = item.digest();
        if let Some(names) = known.borrow().get(&digest) {
            return names.clone();
        }
        let names =
            match parse::function(item, &self.project.main.unit, &self.project.main.memo.trees) {
                Some(parsed) => Walk::new(self, item, &parsed, None).outside_names(),
                None => Names::default(),
            };
        known
            .borrow_mut()
            .entry(digest)
            .or_insert(Rc::new(names))
            .clone()
    }

    pub(super) fn borrowed(&self) -> &Borrowed {
        self.borrowed.get_or_init(|| {
            let others = Vec::from_iter(
                self.project
                    .functions()
                    .filter(|it| !self.in_focus(it.span())),
            );
            let digests = Vec::from_iter(others.iter().map(|it| it.digest()));
            let key = FxBuildHasher.hash_one((digests, self.surroundings().key));
            let mut known = self.project.interface.remembered.borrowed.borrow_mut();
            known
                .entry(key)
                .or_insert_with(|| Rc::new(self.borrowed_by(&others)))
                .clone()
        })
    }

    fn borrowed_by(&self, functions: &[ItemRef]) -> Borrowed {
        let unit = &self.project.main.unit;
        let mut used = Names::default();
        for &item in functions {
            let is_member = |name: &&Name| {
                let owner = item.get().owner.as_ref();
                owner.is_some_and(|owner| self.class(owner).sees(name))
            };
            used.extend(
                self.outside_names(item)
                    .iter()
                    .filter(|it| !is_member(it))
                    .cloned(),
            );
        }
        used.retain(|name| !self.system.declared.has(name));
        let mut balance: FxHashMap<Name, isize> = FxHashMap::default();
        used.retain(|name| {
            let is_declared =
                unit.declaring(name).next().is_some() || self.surroundings().names.contains(name);
            *balance.entry(family(name)).or_default() += if is_declared { -1 } else { 2 };
            !is_declared
        });
        balance.retain(|_, balance| *balance > 0);
        Borrowed {
            names: used,
            families: balance.into_keys().collect(),
        }
    }

    /// Whether a word stands anywhere in the translation unit, outside one function.
    pub(super) fn is_mentioned(&self, name: &str, except: ItemRef) -> bool {
        let prelude = &self.project.prelude;
        let words = prelude.included.words.get_or_init(|| {
            let words = prelude.unit.tokens().iter().filter(|it| it.is_word());
            words.map(|it| it.text.clone()).collect()
        });
        let is_other = |it: &Token| {
            it.is(name) && !(self.in_focus(it.span) && it.span.overlaps(except.span()))
        };
        words.contains(name)
            || self.project.main.unit.tokens().iter().any(is_other)
            || self.written.iter().any(is_other)
    }

    /// Whether an arm of `#if` that the function has in other configurations seems to declare a name
    /// or a label.
    pub(super) fn is_in_other_arm(&self, name: &str, item: ItemRef) -> bool {
        let declares = |words: &[Token]| {
            let (before, after) = (words[0].text.as_str(), words[2].text.as_str());
            let follows_type = matches!(before, "*" | "&" | "," | ">")
                || words[0].is_word() && word_class(before) != Some(WordClass::Control);
            words[1].is(name)
                && (after == ":"
                    || follows_type
                        && (matches!(after, "=" | ";" | "[") || after == "," && before != ","))
        };
        let arms = self.project.preprocessed.skipped.iter();
        let mut arms = arms
            .filter(|arm| arm.overlaps(item.span()))
            .map(|arm| self.written_in(*arm));
        arms.any(|arm| {
            arm.windows(3).any(declares)
                || matches!(arm, [label, colon, ..] if label.is(name) && colon.is(":"))
        })
    }

    /// Whether something before a function, or its class, declares a name.
    fn is_declared_for(&self, name: &str, item: ItemRef) -> bool {
        let is_earlier = |other: ItemRef| {
            let at = other.span();
            self.cpp || at.file != FileId::MAIN || at.start <= item.span().start
        };
        let owner = item.get().owner.as_ref();
        self.project.main.unit.declaring(name).any(is_earlier)
            || item.get().template.iter().any(|it| it == name)
            || owner.is_some_and(|owner| self.class(owner).sees(name))
    }

    /// The defect of using a name that none of the function's scopes declares.
    pub(super) fn unresolved(
        &self,
        name: &str,
        role: Role,
        at: Span,
        item: ItemRef,
    ) -> Option<Defect> {
        let undeclared = |message| Defect::new(Flaw::Undeclared, name, bytes(at), message);
        if self.only_certain || self.is_declared_for(name, item) {
            return None;
        }
        if self.is_fragment() {
            return Some(undeclared(String::new()).with(Certainty::Unlikely));
        }
        let is_possible = self.system.declared.has(name)
            || self.surroundings().names.contains(name)
            || self.is_in_other_arm(name, item)
            || self.is_written_before(name, item.span())
            || self.borrowed().names.contains(name);
        if is_possible {
            return None;
        }
        if let Some(later) = self.project.main.unit.declaring(name).next() {
            let is_shared = later.get().head.is_some() && !later.is_marked("static");
            let defect = undeclared(format!("`{name}` is used before it is declared"));
            return (!is_shared).then_some(defect);
        }
        // Old C calls an undeclared function, which then has to exist at link time.
        if role == Role::Callee
            && !self.cpp
            && self.project.files.defining(name, None).next().is_some()
        {
            return None;
        }
        let certainty = match (self.provenance(name, role, at, item), self.in_focus(at)) {
            (Provenance::Nowhere, true) => Certainty::Likely,
            (Provenance::Nowhere, false) if role == Role::Value && is_variable(name, role) => {
                Certainty::Likely
            }
            (_, false) => Certainty::Doubtful,
            (Provenance::Conceivable, true) => Certainty::Unprecedented,
            (Provenance::Plausible, true) => Certainty::Unlikely,
        };
        let defect = undeclared(match role {
            _ if !self.in_focus(at) => format!("`{name}` is needed here, but nothing declares it"),
            _ if certainty == Certainty::Unprecedented => format!(
                "`{name}` is not declared in the headers at hand, and the references use nothing like it"
            ),
            Role::Callee => format!("the function `{name}` is not declared"),
            Role::Type => format!("the type `{name}` is not declared"),
            Role::Value | Role::MacroArgument => format!("`{name}` is not declared"),
        });
        Some(defect.with(certainty))
    }

    /// Whether a struct has a body in no header, in any configuration.
    pub(super) fn is_never_defined(&self, tag: &str, item: ItemRef) -> bool {
        !self.cpp
            && self.project.main.body(tag).is_none()
            && !self.system.declared.has(tag)
            && !self.surroundings().names.contains(tag)
            && !self.lacks_headers()
            && !self.is_fragment()
            && !self.is_mentioned(tag, item)
            && !self.borrowed().families.contains(&family(tag))
    }

    /// A header may rely on what its includer has read before it, such as the headers beside it.
    pub(super) fn may_come_from_includer(&self, name: &str) -> bool {
        let words = self.project.prelude.included.neighbours.get_or_init(|| {
            let headers = self.project.files.neighbouring_headers();
            let tokens = headers.iter().flat_map(|it| lex(&it.text, FileId::MAIN));
            tokens.filter(Token::is_word).map(|it| it.text).collect()
        });
        words.contains(name)
    }
}
