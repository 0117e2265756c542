//! A preprocessed stretch of a translation unit, layered on the code that came before it.
//!
//! The layers are the system declarations, then the includes at the top of the main file, then
//! the rest of the main file or another source file. Candidates share all but the last.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHasher};

use super::items::{self, Item, Items};
use super::parse::{self, Parsed};
use super::preprocess::State;
use super::shift::Shift;
use super::token::{Token, closing};
use crate::ir::{Name, Span};

pub struct Unit {
    parent: Option<Rc<Unit>>,
    layer: u32,
    tokens: Vec<Token>,
    items: Items,
    parsed: Vec<OnceCell<Option<Rc<Parsed>>>>,
    digests: Vec<OnceCell<u64>>,
    pub state: State,
    pub cpp: bool,
}

/// An item of a unit or of one of the layers below it.
#[derive(Clone, Copy)]
pub struct ItemRef<'u> {
    pub unit: &'u Unit,
    position: u32,
}

const LAYER_SHIFT: u32 = 28;

impl Unit {
    pub fn new(parent: Option<Rc<Unit>>, mut tokens: Vec<Token>, state: State, cpp: bool) -> Unit {
        tokens.shrink_to_fit();
        let items = items::split(&tokens, cpp);
        Self::of_items(parent, tokens, items, state, cpp)
    }

    /// This layer with other tokens from `start` up to where `positions` begin to move, and whether
    /// those lie within the body of one function both before and after.
    pub fn edited(
        &self,
        tokens: Vec<Token>,
        start: usize,
        positions: Shift,
        bytes: Shift,
    ) -> (Unit, bool) {
        let holds = |item: &ItemRef| {
            let (Some(body), all) = (item.get().body, &item.get().tokens) else {
                return false;
            };
            let open = all.start + body;
            item.is_function()
                && open < start
                && positions.from <= all.end
                && closing(&self.tokens, open) + 1 == all.end
                && closing(&tokens, open) + 1 == positions.at(all.end)
        };
        let (parent, state) = (self.parent.clone(), self.state.clone());
        let Some(changed) = self.own_items().find(holds) else {
            return (Unit::new(parent, tokens, state, self.cpp), false);
        };
        let unit = Self::of_items(
            parent,
            tokens,
            self.items.moved(positions, bytes),
            state,
            self.cpp,
        );
        for (item, digest) in self.own_items().zip(&unit.digests) {
            if item.is_function() && item.position != changed.position {
                digest.get_or_init(|| item.digest());
            }
        }
        (unit, true)
    }

    fn of_items(
        parent: Option<Rc<Unit>>,
        tokens: Vec<Token>,
        items: Items,
        state: State,
        cpp: bool,
    ) -> Unit {
        Unit {
            digests: vec![OnceCell::new(); items.list.len()],
            layer: parent.as_ref().map_or(0, |parent| parent.layer + 1),
            parsed: items.list.iter().map(|_| OnceCell::new()).collect(),
            parent,
            tokens,
            items,
            state,
            cpp,
        }
    }

    fn layers(&self) -> impl Iterator<Item = &Unit> {
        std::iter::successors(Some(self), |unit| unit.parent.as_deref())
    }

    pub fn is_type(&self, name: &str) -> bool {
        self.layers()
            .any(|unit| unit.items.names.types.contains(name))
    }

    /// The items that may declare `name`, those of the latest layer first.
    pub fn declaring<'u>(&'u self, name: &str) -> impl Iterator<Item = ItemRef<'u>> {
        self.layers().flat_map(move |unit| {
            let positions = unit.items.names.index.get(name).into_iter().flatten();
            positions.map(move |position| ItemRef {
                unit,
                position: *position,
            })
        })
    }

    /// The items of this layer alone.
    pub fn own_items(&self) -> impl Iterator<Item = ItemRef<'_>> {
        (0..self.items.list.len() as u32).map(|position| ItemRef {
            unit: self,
            position,
        })
    }

    pub fn item(&self, id: u32) -> Option<ItemRef<'_>> {
        let unit = self.layers().find(|unit| unit.layer == id >> LAYER_SHIFT)?;
        Some(ItemRef {
            unit,
            position: id & ((1 << LAYER_SHIFT) - 1),
        })
    }

    /// The tokens of this layer alone.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Whether tokens hold a statement, or call a function that is declared.
    pub fn shows_code(&self, tokens: &[Token]) -> bool {
        let is_function = |name: &Token| {
            !name.is_shouted() && self.declaring(&name.text).any(|it| it.get().head.is_some())
        };
        tokens
            .windows(2)
            .any(|pair| pair[0].is(";") || pair[1].is("(") && is_function(&pair[0]))
    }

    /// The uses of unknown macros that belong to no item.
    pub fn loose_macros(&self) -> impl Iterator<Item = &[Token]> {
        self.items
            .loose_macros
            .iter()
            .map(|range| &self.tokens[range.clone()])
    }

    pub fn stray_braces(&self) -> &[Span] {
        &self.items.strays
    }

    /// A digest of this layer without the bodies of its functions.
    pub fn interface_digest(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for item in self.own_items() {
            let mut count = 0;
            for token in item.outer_tokens() {
                token.text.hash(&mut hasher);
                count += 1;
            }
            count.hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl<'u> ItemRef<'u> {
    pub fn get(self) -> &'u Item {
        &self.unit.items.list[self.position as usize]
    }

    /// Names the item in [`Unit::item`].
    pub fn id(self) -> u32 {
        self.unit.layer << LAYER_SHIFT | self.position
    }

    pub fn is_in(self, unit: &Unit) -> bool {
        std::ptr::eq(self.unit, unit)
    }

    pub fn tokens(self) -> &'u [Token] {
        &self.unit.tokens[self.get().tokens.clone()]
    }

    /// Its tokens without its body. Of the bodies of its methods it has the braces.
    pub fn outer_tokens(self) -> impl Iterator<Item = &'u Token> {
        let own = &self.get().tokens;
        // Methods are listed just before their class.
        let earlier = &self.unit.items.list[..self.position as usize];
        let count = earlier
            .iter()
            .rev()
            .take_while(|it| it.tokens.start >= own.start)
            .count();
        let methods = earlier[earlier.len() - count..].iter();
        let bodies =
            methods.filter_map(|it| Some(it.tokens.start + it.body? + 1..it.tokens.end - 1));
        let end = self.get().body.map_or(own.end, |body| own.start + body);
        let mut next = own.start;
        bodies
            .chain(std::iter::once(end..end))
            .flat_map(move |body| {
                let from = std::mem::replace(&mut next, body.end.max(body.start));
                self.unit.tokens.get(from..body.start).unwrap_or_default()
            })
    }

    pub fn span(self) -> Span {
        let tokens = self.tokens();
        let ends = tokens.first().zip(tokens.last());
        ends.map_or_else(Span::default, |(first, last)| first.span.to(last.span))
    }

    /// Whether it defines a function.
    pub fn is_function(self) -> bool {
        self.get().head.is_some() && self.get().body.is_some()
    }

    /// Whether it is no function, and has a token of its own in the focus.
    pub fn is_declaration_in(self, focus: &[Span]) -> bool {
        let in_focus = |span: Span| focus.iter().any(|part| part.overlaps(span));
        if self.get().head.is_some() || !in_focus(self.span()) {
            return false;
        }
        let first = self.get().tokens.start;
        let mut ends: FxHashMap<usize, usize> = FxHashMap::default();
        for hole in &self.get().holes {
            let end = ends.entry(hole.start - first).or_default();
            *end = (hole.end - first).max(*end);
        }
        let mut hole_end = 0;
        self.tokens().iter().enumerate().any(|(at, token)| {
            hole_end = ends.get(&at).map_or(hole_end, |end| hole_end.max(*end));
            at >= hole_end && in_focus(token.span)
        })
    }

    /// The name of a function, with its class.
    pub fn name(self) -> Name {
        let head = self.get().head.as_ref().filter(|_| self.is_function());
        match (head, &self.get().owner) {
            (Some(head), Some(owner)) => items::qualified(owner, &head.name),
            (Some(head), None) => head.name.clone(),
            (None, _) => "<initialiser>".into(),
        }
    }

    /// Whether a word stands among the specifiers of a function.
    pub fn is_marked(self, word: &str) -> bool {
        let head = self.get().head.as_ref();
        head.is_some_and(|head| {
            self.tokens()[head.leading.clone()]
                .iter()
                .any(|t| t.is(word))
        })
    }

    pub fn digest(self) -> u64 {
        *self.unit.digests[self.position as usize].get_or_init(|| {
            let mut hasher = FxHasher::default();
            self.get().owner.hash(&mut hasher);
            self.tokens()
                .iter()
                .for_each(|it| it.text.hash(&mut hasher));
            hasher.finish()
        })
    }

    /// The item's declarations: for a function, its head alone. `None` if the parser gave up.
    pub fn parsed(self) -> Option<Rc<Parsed>> {
        self.unit.parsed[self.position as usize]
            .get_or_init(|| parse::interface(self).map(Rc::new))
            .clone()
    }
}
