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
use super::token::Token;
use crate::ir::{Name, Span};

pub struct Unit {
    parent: Option<Rc<Unit>>,
    layer: u32,
    tokens: Vec<Token>,
    items: Items,
    parsed: Vec<OnceCell<Option<Rc<Parsed>>>>,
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
        Unit {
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
            .any(|unit| unit.items.type_names.contains(name))
    }

    /// The items that may declare `name`, those of the latest layer first.
    pub fn declaring<'u>(&'u self, name: &str) -> impl Iterator<Item = ItemRef<'u>> {
        self.layers().flat_map(move |unit| {
            let positions = unit.items.index.get(name).into_iter().flatten();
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
            let tokens = item.tokens();
            let visible = item.get().body.unwrap_or(tokens.len());
            tokens[..visible]
                .iter()
                .for_each(|token| token.text.hash(&mut hasher));
            visible.hash(&mut hasher);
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
        let mut hasher = FxHasher::default();
        self.get().owner.hash(&mut hasher);
        self.tokens()
            .iter()
            .for_each(|token| token.text.hash(&mut hasher));
        hasher.finish()
    }

    /// The item's declarations: for a function, its head alone. `None` if the parser gave up.
    pub fn parsed(self) -> Option<Rc<Parsed>> {
        self.unit.parsed[self.position as usize]
            .get_or_init(|| parse::interface(self).map(Rc::new))
            .clone()
    }
}
