//! The names that a C++ class may have as members, read from its tokens.
//!
//! Classes of one name are merged, whatever their namespace or template arguments. So a name that
//! is missing here is missing for certain.

use std::rc::Rc;

use super::{Inspector, Names};
use crate::ir::Name;
use crate::lang::c::head;
use crate::lang::c::token::{Token, closing};

/// Bases and aliases are followed through this many classes.
const MAX_RELATIVES: usize = 64;

#[derive(Default)]
pub struct Class {
    members: Names,
    /// The members of the classes that it is nested in.
    enclosing: Names,
    /// Its definition or that of a base was not found.
    pub is_open: bool,
    /// It derives from a parameter of its template.
    pub is_generic: bool,
}

impl Class {
    pub fn has(&self, name: &str) -> bool {
        self.members.contains(name)
    }

    /// Whether its methods can use a name without a qualifier.
    pub fn sees(&self, name: &str) -> bool {
        self.has(name) || self.enclosing.contains(name)
    }
}

/// The definition of a class within an item's tokens.
struct Definition<'t> {
    name: Option<&'t Token>,
    bases: &'t [Token],
    /// The positions of its braces.
    open: usize,
    close: usize,
}

fn definitions(tokens: &[Token]) -> Vec<Definition<'_>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            "struct" | "class" | "union" | "enum" => start = at,
            ";" | "}" => start = at + 1,
            "{" => {
                let before = &tokens[start..at];
                if let Some((_, name)) = head::record(before, true) {
                    let colon = before.iter().position(|it| it.is(":"));
                    found.push(Definition {
                        name,
                        bases: colon.map_or(&[], |colon| &before[colon + 1..]),
                        open: at,
                        close: closing(tokens, at),
                    });
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    found
}

/// The words of a class's body outside parameters, methods and named nested classes.
fn add_members(body: &[Token], members: &mut Names) {
    let (mut at, mut start) = (0, 0);
    while let Some(token) = body.get(at) {
        match token.text.as_str() {
            "(" if !body.get(at + 1).is_some_and(|it| it.is("*") || it.is("&")) => {
                at = closing(body, at)
            }
            "{" => {
                let record = head::record(&body[start..at], true);
                if !record.is_some_and(|(keyword, name)| keyword.is("enum") || name.is_none()) {
                    at = closing(body, at);
                }
                start = at + 1;
            }
            ";" => start = at + 1,
            _ if token.is_word() => drop(members.insert(token.text.clone())),
            _ => {}
        }
        at += 1;
    }
}

/// The class that a type as it is written names: the last name outside its template arguments.
fn class_named(written: &[Token]) -> Option<&Name> {
    let (mut at, mut last) = (0, None);
    while let Some(token) = written.get(at) {
        match token.text.as_str() {
            "<" | "(" => at = closing(written, at),
            _ if token.is_name() => last = Some(&token.text),
            _ => {}
        }
        at += 1;
    }
    last
}

impl Inspector<'_> {
    pub(super) fn class(&self, name: &Name) -> Rc<Class> {
        let known = &self.project.interface.remembered.classes;
        if let Some(class) = known.borrow().get(name) {
            return class.clone();
        }
        let (mut class, enclosing) = self.lineage(name);
        for outer in enclosing {
            let (outer, _) = self.lineage(&outer);
            class.enclosing.extend(outer.members);
        }
        known
            .borrow_mut()
            .entry(name.clone())
            .or_insert(Rc::new(class))
            .clone()
    }

    /// A class with what it inherits, and the names of the classes around it.
    fn lineage(&self, name: &Name) -> (Class, Vec<Name>) {
        let (mut class, mut enclosing) = (Class::default(), Vec::new());
        let mut relatives = vec![name.clone()];
        let mut next = 0;
        while let Some(current) = relatives.get(next).cloned() {
            let mut is_found = false;
            for item in self
                .project
                .main
                .unit
                .declaring(&current)
                .filter(|it| it.get().head.is_none())
            {
                let tokens = &Vec::from_iter(item.outer_tokens().cloned());
                let all = definitions(tokens);
                let is_alias = tokens[0].is("typedef") || tokens[0].is("using");
                let mut bases = Vec::new();
                if is_alias && all.is_empty() {
                    let end =
                        tokens
                            .len()
                            .saturating_sub(if tokens[0].is("typedef") { 2 } else { 0 });
                    bases.extend(class_named(&tokens[..end]).filter(|it| **it != current));
                    is_found |= !bases.is_empty();
                }
                for (position, own) in all.iter().enumerate() {
                    if !(own.name.is_some_and(|it| it.text == current) || is_alias && position == 0)
                    {
                        continue;
                    }
                    is_found = true;
                    class.members.insert(current.clone());
                    add_members(
                        tokens.get(own.open + 1..own.close).unwrap_or_default(),
                        &mut class.members,
                    );
                    let parts = head::comma_separated(own.bases, true).into_iter();
                    bases.extend(parts.filter_map(|part| class_named(&own.bases[part])));
                    let around = all
                        .iter()
                        .filter(|it| next == 0 && it.open < own.open && own.open < it.close);
                    enclosing.extend(around.filter_map(|it| Some(it.name?.text.clone())));
                }
                for base in bases {
                    if item.get().template.contains(base) {
                        class.is_generic = true;
                    } else if !relatives.contains(base) {
                        relatives.push(base.clone());
                    }
                }
            }
            next += 1;
            class.is_open |= !is_found || next == MAX_RELATIVES;
            relatives.truncate(MAX_RELATIVES);
        }
        (class, enclosing)
    }
}
