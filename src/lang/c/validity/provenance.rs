//! Weighs whether a name that no header at hand declares may come from one that is absent.

use super::{Inspector, Role};
use crate::ir::Span;
use crate::lang::c::token::Token;
use crate::lang::c::unit::ItemRef;
use crate::lang::defect::family;

/// A longer name is more likely a global of an absent header than a local.
const LONGEST_LOCAL: usize = 16;
/// A shorter name is a local even if it has the prefix of a library.
const SHORTEST_GLOBAL: usize = 12;
/// Parts of the macros by which code asks for another system.
const OTHER_SYSTEMS: [&str; 7] = ["WIN", "_MSC_", "MINGW", "APPLE", "BSD", "__sun", "_AIX"];
/// With this many names in the project's headers, a prefix is the project's own.
const OWN_FAMILY: usize = 4;

pub enum Provenance {
    Nowhere,
    /// A header is absent, but nothing suggests that it has such a name.
    Conceivable,
    Plausible,
}

/// Whether a name is written and used like a variable's. Libraries export few of those.
pub fn is_variable(name: &str, role: Role) -> bool {
    matches!(role, Role::Value | Role::MacroArgument)
        && name.starts_with(char::is_lowercase)
        && !name.ends_with("_t")
}

impl Inspector<'_> {
    pub(super) fn provenance(&self, name: &str, role: Role, at: Span, item: ItemRef) -> Provenance {
        let owner = item.get().owner.as_ref();
        if self.cpp && owner.is_some_and(|owner| self.class(owner).is_open) {
            return Provenance::Plausible;
        }
        let around = self.surroundings();
        let is_foreign = self.borrowed().families.contains(&family(name));
        let (is_plausible, is_conceivable) = if is_variable(name, role) {
            let is_long = name.len() > LONGEST_LOCAL;
            let is_prefixed =
                name.find('_').is_some_and(|end| end <= 3) && name.len() > SHORTEST_GLOBAL;
            let is_exported =
                around.uses_library && name.contains('_') && name.contains(char::is_uppercase);
            (
                is_foreign && (is_prefixed || !self.in_focus(at) && name.contains('_')),
                is_long && (self.lacks_headers() || !self.in_focus(at)) || is_exported,
            )
        } else {
            let is_standard =
                self.cpp && name.starts_with(char::is_lowercase) && self.uses_standard_namespace();
            let is_library_type = role == Role::Type
                && around.missed > 0
                && (name.ends_with("_t") || self.is_mentioned(name, item));
            // Helpers such as a project's own `min` have no prefix to know them by.
            let is_helper = role == Role::Callee && self.lacks_headers();
            let is_library_name = match role {
                Role::Callee => around.uses_library && self.has_foreign_prefix(name),
                Role::Value | Role::MacroArgument => {
                    around.uses_library && !self.is_in_own_family(name)
                }
                Role::Type => false,
            };
            (
                is_foreign
                    || is_helper
                    || is_standard
                    || is_library_type
                    || self.is_for_other_system(at, item),
                is_library_name
                    || around.lacks_generated
                    || self.lacks_headers()
                    || self.project.files.is_in_header(),
            )
        };
        match (is_plausible, is_conceivable) {
            (true, _) => Provenance::Plausible,
            (false, true) => Provenance::Conceivable,
            (false, false) => Provenance::Nowhere,
        }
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
        starts
            .find(|at| *at > 0 && (*at > 1 || name[1..].starts_with('_')))
            .is_some_and(|end| {
                let mut kin = self
                    .surroundings()
                    .names
                    .iter()
                    .filter(|it| it.starts_with(&name[..end]));
                kin.nth(OWN_FAMILY - 1).is_none()
            })
    }

    /// Whether a place is guarded by an `#if` of its own function, or by one that asks for another
    /// system than ours. Such code may use names that only its configuration has.
    fn is_for_other_system(&self, at: Span, item: ItemRef) -> bool {
        let mut guards: Vec<&[Token]> = Vec::new();
        let before = self
            .directives()
            .take_while(|line| line[0].span.start < at.start);
        for line in before.filter(|line| line.len() > 1) {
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
