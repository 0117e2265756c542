//! Cuts preprocessed tokens into functions and declarations, each of which is parsed on its own.
//! So a syntax error costs one item, and code that nothing refers to is never parsed.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::head::{self, Head};
use super::shift::Shift;
use super::token::{Token, closing};
use crate::ir::{Name, Span};

#[derive(Clone, Debug)]
pub struct Item {
    pub tokens: Range<usize>,
    /// Its ranges count from the item's first token.
    pub head: Option<Head>,
    /// For a function's definition, where its body opens, counted from the item's first token.
    pub body: Option<usize>,
    /// The class of a method.
    pub owner: Option<Name>,
    /// The parameters of the templates that it is or lies in, outermost first.
    pub template: Vec<Name>,
    /// Parts of a class that are left out when it is parsed. Its methods are items of their own.
    pub holes: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Items {
    pub list: Vec<Item>,
    pub names: Rc<Names>,
    /// Closing braces that close nothing.
    pub strays: Vec<Span>,
    /// Unknown macros with arguments that are taken to declare nothing.
    pub loose_macros: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Names {
    /// The items that may declare a name. A method is under `Owner::name`.
    pub index: FxHashMap<Name, Vec<u32>>,
    pub types: FxHashSet<Name>,
}

impl Items {
    /// The same items, after a change within the body of one.
    pub fn moved(&self, positions: Shift, bytes: Shift) -> Items {
        let all = |ranges: &[Range<usize>]| ranges.iter().map(|it| positions.range(it)).collect();
        let item = |it: &Item| Item {
            tokens: positions.range(&it.tokens),
            holes: all(&it.holes),
            ..it.clone()
        };
        Items {
            list: self.list.iter().map(item).collect(),
            names: self.names.clone(),
            strays: self.strays.iter().map(|it| bytes.span(*it)).collect(),
            loose_macros: all(&self.loose_macros),
        }
    }
}

pub fn qualified(owner: &str, name: &str) -> Name {
    smol_str::format_smolstr!("{owner}::{name}")
}

/// Scopes nested deeper than this are not looked into.
const MAX_NESTING: usize = 64;

pub fn split(tokens: &[Token], cpp: bool) -> Items {
    let mut splitter = Splitter {
        tokens,
        cpp,
        items: Items::default(),
        names: Names::default(),
        nesting: 0,
    };
    splitter.scope(0..tokens.len(), None, &[]);
    Items {
        names: Rc::new(splitter.names),
        ..splitter.items
    }
}

/// What a class's members give to the item that the class is part of.
#[derive(Default)]
struct Contents {
    names: Vec<Name>,
    holes: Vec<Range<usize>>,
}

struct Splitter<'t> {
    tokens: &'t [Token],
    cpp: bool,
    items: Items,
    names: Names,
    nesting: usize,
}

impl Splitter<'_> {
    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    /// Splits the file, or the body of the class `owner`.
    fn scope(&mut self, range: Range<usize>, owner: Option<&Name>, outer: &[Name]) -> Contents {
        let mut contents = Contents::default();
        let mut open_namespaces = 0;
        let mut at = range.start;
        while at < range.end {
            let start = at;
            if let Some(after) = self.namespace(at) {
                (at, open_namespaces) = (after, open_namespaces + 1);
            } else if self.text(at) == "}" {
                match open_namespaces {
                    0 => self.items.strays.push(self.tokens[at].span),
                    _ => open_namespaces -= 1,
                }
                at += 1;
            } else if let Some(after) = self.noise(at, owner) {
                at = after;
                if self.text(start + 1) == "(" {
                    self.items
                        .loose_macros
                        .push(start..at.min(self.tokens.len()));
                }
                contents.holes.push(start..at);
            } else {
                let mut template = outer.to_vec();
                while self.cpp && self.text(at) == "template" && self.text(at + 1) == "<" {
                    at = self.template_parameters(at + 1, &mut template);
                }
                contents.holes.extend((at > start).then_some(start..at));
                at = self.item(at.min(range.end)..range.end, owner, template, &mut contents);
                at = at.max(start + 1);
            }
        }
        contents
    }

    /// The token after `namespace name {` or `extern "C" {`.
    fn namespace(&self, at: usize) -> Option<usize> {
        let at = at + usize::from(self.text(at) == "inline");
        let opens = match self.text(at) {
            "namespace" => self.cpp,
            "extern" => self.text(at + 1).starts_with('"') && self.text(at + 2) == "{",
            _ => false,
        };
        let end = (at..self.tokens.len())
            .take_while(|_| opens)
            .find(|at| matches!(self.text(*at), "{" | ";"))?;
        (self.text(end) == "{").then_some(end + 1)
    }

    /// The token after something that declares nothing: a label, or an unknown macro on its own line.
    fn noise(&self, at: usize, owner: Option<&Name>) -> Option<usize> {
        let token = &self.tokens[at];
        match token.text.as_str() {
            ";" => return Some(at + 1),
            // An explicit instantiation.
            "template" if self.cpp && self.text(at + 1) != "<" => {
                return (at..self.tokens.len()).find(|end| self.text(*end) == ";");
            }
            "public" | "private" | "protected" if self.text(at + 1) == ":" => return Some(at + 2),
            "extern" if self.text(at + 1).starts_with('"') => return Some(at + 2),
            _ if !token.is_shouted() || owner == Some(&token.text) => return None,
            _ => {}
        }
        let called = self.text(at + 1) == "(" && self.text(at + 2) != "*";
        let after = if called {
            closing(self.tokens, at + 1) + 1
        } else {
            at + 1
        };
        let Some(next) = self.tokens.get(after) else {
            return Some(after);
        };
        let starts_item = matches!(
            next.text.as_str(),
            "}" | "typedef"
                | "namespace"
                | "template"
                | "public"
                | "private"
                | "protected"
                | "using"
        );
        // `TYPE(x)` on a line of its own, before `name(...)`, is a return type.
        let before_name = next.is_name() && !next.is_shouted() && self.text(after + 1) == "(";
        (starts_item || called && next.is_word() && next.starts_line && !before_name)
            .then_some(after)
    }

    fn template_parameters(&self, open: usize, names: &mut Vec<Name>) -> usize {
        let close = closing(self.tokens, open);
        let list = &self.tokens[(open + 1).min(close)..close];
        for part in head::comma_separated(list, true) {
            let declared = list[part].iter().take_while(|token| !token.is("=")).last();
            names.extend(declared.map(|token| token.text.clone()));
        }
        close + 1
    }

    /// Takes one item from the start of `range`, and gives the token after it.
    fn item(
        &mut self,
        range: Range<usize>,
        owner: Option<&Name>,
        template: Vec<Name>,
        contents: &mut Contents,
    ) -> usize {
        let tokens = &self.tokens[..range.end];
        let start = range.start;
        let mut own = Contents::default();
        let (mut at, mut body, mut assigned, mut has_record) = (start, None, false, false);
        while at < tokens.len() && body.is_none() {
            match tokens[at].text.as_str() {
                ";" => match self.old_style_body(start, at) {
                    Some(open) => at = open - 1,
                    None => break,
                },
                "}" => {
                    at -= 1;
                    break;
                }
                "(" | "[" => at = closing(tokens, at),
                "operator" if self.cpp && self.text(at + 1) == "=" => at += 1,
                "=" => assigned = true,
                "{" => {
                    let (before, close) = (&tokens[start..at], closing(tokens, at));
                    let fresh = !assigned && !has_record;
                    if let Some((keyword, name)) = head::record(before, self.cpp).filter(|_| fresh)
                    {
                        has_record = true;
                        self.record(keyword, name, at + 1..close, &template, &mut own);
                    } else if fresh && self.opens_body(before) {
                        body = Some(at - start);
                    }
                    at = close;
                    // The handlers of `void f() try { }` are a part of the function.
                    while body.is_some() && self.text(at + 1) == "catch" && at + 2 < tokens.len() {
                        at = closing(tokens, (closing(tokens, at + 2) + 1).min(tokens.len() - 1));
                    }
                }
                _ => {}
            }
            at += usize::from(body.is_none());
        }
        let end = (at + 1).min(tokens.len());
        let all = &tokens[start..end];
        let head =
            head::function(&all[..body.unwrap_or(all.len())], self.cpp).filter(|_| !has_record);
        if let Some(head) = &head {
            let befriended = all[0].is("friend");
            let owner = head
                .qualifier
                .clone()
                .or(owner.filter(|_| !befriended).cloned());
            let key = owner.as_ref().map(|owner| qualified(owner, &head.name));
            // A qualifier may be a namespace, so such a function is also under its plain name.
            let plain = (key.is_none() || head.qualifier.is_some()).then(|| head.name.clone());
            let item = Item {
                tokens: start..end,
                head: Some(head.clone()),
                body,
                owner,
                template,
                holes: own.holes,
            };
            self.add(item, key.into_iter().chain(plain));
            contents.holes.push(start..end);
            return end;
        }
        let names = head::declarators(all, self.cpp);
        if all
            .iter()
            .take(3)
            .any(|token| token.is("typedef") || self.cpp && token.is("using"))
        {
            self.names.types.extend(names.iter().cloned());
        }
        if owner.is_some() {
            contents.names.append(&mut own.names);
            contents.holes.append(&mut own.holes);
        } else {
            let item = Item {
                tokens: start..end,
                head: None,
                body,
                owner: None,
                template,
                holes: own.holes,
            };
            self.add(item, names.into_iter().chain(own.names));
        }
        end
    }

    /// Whether a `{` after these tokens opens a function's body, not a brace initialiser.
    fn opens_body(&self, before: &[Token]) -> bool {
        let Some(open) = before.iter().position(|token| token.is("(")) else {
            return !self.cpp || before.is_empty();
        };
        let initialises = before[closing(before, open)..]
            .iter()
            .any(|token| token.is(":"));
        !(initialises
            && before
                .last()
                .is_some_and(|last| last.is_name() || last.is(">")))
    }

    /// For `f(a, b) int a; char *b; {`, with `semicolon` at the first `;`: where the body opens.
    fn old_style_body(&self, start: usize, semicolon: usize) -> Option<usize> {
        let open = (start..semicolon)
            .find(|at| self.text(*at) == "(")
            .filter(|_| !self.cpp)?;
        let close = closing(self.tokens, open);
        let names_only = self
            .tokens
            .get(open + 1..close)?
            .iter()
            .all(|t| t.is_name() || t.is(","));
        if !names_only || close + 2 >= semicolon || !self.tokens[close + 1].is_word() {
            return None;
        }
        let body = (semicolon..self.tokens.len())
            .take(200)
            .find(|at| self.text(*at) == "{")?;
        (self.text(body - 1) == ";").then_some(body)
    }

    fn record(
        &mut self,
        keyword: &Token,
        name: Option<&Token>,
        body: Range<usize>,
        template: &[Name],
        contents: &mut Contents,
    ) {
        if let Some(name) = name {
            contents.names.push(name.text.clone());
            self.names.types.extend(self.cpp.then(|| name.text.clone()));
        }
        let Some(members) = self.tokens.get(body.clone()) else {
            return;
        };
        if keyword.is("enum") {
            let parts = head::comma_separated(members, false);
            contents.names.extend(
                parts
                    .into_iter()
                    .map(|part| members[part.start].text.clone()),
            );
        } else if self.nesting < MAX_NESTING {
            self.nesting += 1;
            let owner = name.map(|name| name.text.clone()).unwrap_or_default();
            let mut inner = self.scope(body, Some(&owner), template);
            self.nesting -= 1;
            contents.names.append(&mut inner.names);
            contents.holes.append(&mut inner.holes);
        }
    }

    fn add(&mut self, item: Item, names: impl Iterator<Item = Name>) {
        let position = self.items.list.len() as u32;
        for name in names {
            let entries = self.names.index.entry(name).or_default();
            if entries.last() != Some(&position) {
                entries.push(position);
            }
        }
        self.items.list.push(item);
    }
}
