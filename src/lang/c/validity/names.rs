//! Decides whether a name that no local scope declares is declared anywhere.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::surroundings::outer_words;
use super::walk::Walk;
use super::{Inspector, Names, bytes};
use crate::ir::{FileId, Name, Span};
use crate::lang::c::parse;
use crate::lang::c::token::{Token, WordClass, lex, word_class};
use crate::lang::c::unit::ItemRef;
use crate::lang::defect::{Certainty, Defect, Flaw};

/// A longer name is more likely a global of an absent header than a local.
const LONGEST_LOCAL: usize = 16;
/// Parts of the macros by which code asks for another system.
const OTHER_SYSTEMS: [&str; 7] = ["WIN", "_MSC_", "MINGW", "APPLE", "BSD", "__sun", "_AIX"];
/// With this many names in the project's headers, a prefix is the project's own.
const OWN_FAMILY: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Value,
    /// A whole argument of what may be a macro from an absent header.
    MacroArgument,
    Callee,
    Type,
}

/// What the rest of the file takes from headers that we lack.
pub struct Borrowed {
    names: Names,
    /// The prefixes that mark the names of those libraries.
    families: Names,
}

/// The prefix that a library's names share, as `png` in `png_read` and `xml` in `xmlFree`.
fn family(name: &str) -> Name {
    let letters = name.trim_start_matches('_').chars();
    let prefix = letters.take_while(|it| *it != '_').take(3);
    prefix.map(|it| it.to_ascii_lowercase()).collect()
}

impl Inspector<'_> {
    /// The names that a function uses without declaring them.
    pub(super) fn outside_names(&self, item: ItemRef) -> Rc<Names> {
        let known = &self.project.interface.remembered.outside_names;
        let digest = item.digest();
        if let Some(names) = known.borrow().get(&digest) {
            return names.clone();
        }
        let names = match parse::function(item, &self.project.main.unit) {
            Some(parsed) => Walk::new(self, item, &parsed, None).outside_names(),
            None => Names::default(),
        };
        known
            .borrow_mut()
            .entry(digest)
            .or_insert(Rc::new(names))
            .clone()
    }

    fn borrowed(&self) -> &Borrowed {
        self.borrowed.get_or_init(|| {
            let unit = &self.project.main.unit;
            let mut used = Names::default();
            for item in self
                .project
                .functions()
                .filter(|it| !self.in_focus(it.span()))
            {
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
                let is_declared = unit.declaring(name).next().is_some()
                    || self.surroundings().names.contains(name);
                *balance.entry(family(name)).or_default() += if is_declared { -1 } else { 2 };
                !is_declared
            });
            balance.retain(|_, balance| *balance > 0);
            Borrowed {
                names: used,
                families: balance.into_keys().collect(),
            }
        })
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
        if self.only_certain || self.is_declared_for(name, item) || self.is_fragment() {
            return None;
        }
        let before = Span {
            start: 0,
            end: item.span().start,
            ..at
        };
        let is_possible = self.system.declared.has(name)
            || self.surroundings().names.contains(name)
            || self.is_in_other_arm(name, item)
            || outer_words(self.written_in(before)).contains(name)
            || self.borrowed().names.contains(name);
        if is_possible {
            return None;
        }
        if let Some(later) = self.project.main.unit.declaring(name).next() {
            let is_shared = later.get().head.is_some() && !later.is_marked("static");
            let defect = undeclared(format!("`{name}` is used before it is declared"));
            return (!is_shared).then_some(defect);
        }
        let is_variable = matches!(role, Role::Value | Role::MacroArgument)
            && name.starts_with(char::is_lowercase)
            && !name.ends_with("_t");
        let is_foreign = self.borrowed().families.contains(&family(name));
        let is_inherited = || {
            item.get()
                .owner
                .as_ref()
                .is_some_and(|owner| self.class(owner).is_open)
        };
        let may_be_declared = match role {
            _ if self.cpp && is_inherited() => true,
            _ if self.cpp
                && !is_variable
                && name.starts_with(char::is_lowercase)
                && self.uses_standard_namespace() =>
            {
                true
            }
            _ if is_variable
                && name.len() > LONGEST_LOCAL
                && (self.lacks_headers() || !self.in_focus(at)) =>
            {
                true
            }
            _ if is_variable => {
                is_foreign && name.find('_').is_some_and(|at| at <= 3) && name.len() > 12
            }
            Role::Value | Role::MacroArgument
                if self.surroundings().missed > 0 && !self.is_in_own_family(name) =>
            {
                true
            }
            Role::Type
                if self.surroundings().missed > 0
                    && (name.ends_with("_t") || self.is_mentioned(name, item)) =>
            {
                true
            }
            Role::Callee if self.surroundings().uses_library && self.has_foreign_prefix(name) => {
                true
            }
            _ => is_foreign || self.lacks_headers() || self.is_for_other_system(at, item),
        };
        // Old C calls an undeclared function, which then has to exist at link time.
        let links = || {
            role == Role::Callee
                && !self.cpp
                && self.project.files.defining(name, None).next().is_some()
        };
        if may_be_declared || links() {
            return None;
        }
        let defect = undeclared(match role {
            Role::Callee => format!("the function `{name}` is not declared"),
            Role::Type => format!("the type `{name}` is not declared"),
            _ if !self.in_focus(at) => format!("`{name}` is needed here, but nothing declares it"),
            _ => format!("`{name}` is not declared"),
        });
        let is_plain = self.in_focus(at) || is_variable && role == Role::Value;
        Some(defect.with(if is_plain {
            Certainty::Likely
        } else {
            Certainty::Doubtful
        }))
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

    /// Whether a constant is named like those of the project: by their prefix, or in mixed case.
    fn is_in_own_family(&self, name: &str) -> bool {
        let prefix = name.split_inclusive('_').next().unwrap_or_default();
        let mut kin = self
            .surroundings()
            .names
            .iter()
            .filter(|it| it.starts_with(prefix));
        name.contains(char::is_lowercase) || kin.nth(OWN_FAMILY - 1).is_some()
    }

    /// Whether a name starts with a prefix, as in `lib_open` or `libOpen`, that the project lacks.
    fn has_foreign_prefix(&self, name: &str) -> bool {
        let mut starts = name
            .match_indices(|it: char| it == '_' || it.is_uppercase())
            .map(|(at, _)| at);
        starts.find(|at| *at > 1).is_some_and(|end| {
            let mut kin = self
                .surroundings()
                .names
                .iter()
                .filter(|it| it.starts_with(&name[..end]));
            kin.nth(OWN_FAMILY - 1).is_none()
        })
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

    /// Whether a place is guarded by an `#if` of its own function, or by one that asks for another
    /// system than ours. Such code may use names that only its configuration has.
    fn is_for_other_system(&self, at: Span, item: ItemRef) -> bool {
        let mut guards: Vec<&[Token]> = Vec::new();
        let before = self
            .lines()
            .take_while(|line| line[0].span.start < at.start);
        for line in before.filter(|line| line.len() > 1 && line[0].is("#")) {
            let word = &line[1].text;
            guards.pop_if(|_| word.starts_with("el") || word == "endif");
            guards.extend((word.starts_with("el") || word.starts_with("if")).then_some(line));
        }
        let is_foreign = |word: &Token| OTHER_SYSTEMS.iter().any(|it| word.text.contains(it));
        guards
            .iter()
            .any(|line| line[0].span.overlaps(item.span()) || line.iter().any(is_foreign))
    }

    fn uses_standard_namespace(&self) -> bool {
        let opens = |it: &[Token]| it[0].is("using") && (it[1].is("std") || it[2].is("std"));
        self.written.windows(3).any(opens)
    }
}
