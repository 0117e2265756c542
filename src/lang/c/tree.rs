//! A syntax tree in one array. It is quicker to walk than tree-sitter's own, and after a change
//! only the statements around that change are parsed again.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use tree_sitter::{Language, Parser};

use crate::lang::parser::{MAX_DEPTH, parse_with};

/// Makes statements a function, which is the least that the grammar reads them in.
const FRAME: [&str; 2] = ["void f ( ) { ", " }"];

struct Grammar {
    language: Language,
    /// Both by their numbers.
    kinds: Vec<&'static str>,
    fields: Vec<&'static str>,
}

/// C, and then C++.
static GRAMMARS: LazyLock<[Grammar; 2]> = LazyLock::new(|| {
    [tree_sitter_c::LANGUAGE, tree_sitter_cpp::LANGUAGE].map(|it| {
        let language = Language::from(it);
        let lasting = |name: Option<&str>| &*String::from(name.unwrap_or_default()).leak();
        let kinds = (0..language.node_kind_count() as u16).map(|id| language.node_kind_for_id(id));
        let fields = (0..=language.field_count() as u16).map(|id| language.field_name_for_id(id));
        Grammar {
            kinds: kinds.map(lasting).collect(),
            fields: fields.map(lasting).collect(),
            language,
        }
    })
});

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    start: u32,
    end: u32,
    /// How many entries it takes with its descendants, which follow it.
    size: u32,
    /// How far before it its parent stands.
    up: u32,
    kind: u16,
    field: u16,
    is_named: bool,
    is_missing: bool,
    has_error: bool,
}

pub struct Tree {
    pub text: String,
    grammar: &'static Grammar,
    entries: Vec<Entry>,
    /// At least the depth of its deepest node.
    height: usize,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree,
    id: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// How many items two sequences begin with that are equal.
fn shared<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

/// The bytes of `old` in whose place `new` has others.
pub fn changed(old: &str, new: &str) -> Range<usize> {
    const BLOCK: usize = 64;
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let mut start = BLOCK * shared(old.chunks_exact(BLOCK), new.chunks_exact(BLOCK));
    start += shared(old[start..].iter(), new[start..].iter());
    let (rest, other) = (&old[start..], &new[start..]);
    let blocks = BLOCK * shared(rest.rchunks_exact(BLOCK), other.rchunks_exact(BLOCK));
    let bytes = shared(
        rest.iter().rev().skip(blocks),
        other.iter().rev().skip(blocks),
    );
    start..old.len() - blocks - bytes
}

impl Tree {
    /// `None` if the text is past the parser's limits. No tree depends on the `earlier` one.
    pub fn parse(text: String, cpp: bool, earlier: Option<&Tree>) -> Option<Tree> {
        match earlier.and_then(|it| it.amended(&text)) {
            Some(tree) => Some(Tree { text, ..tree }),
            None => Self::whole(text, &GRAMMARS[usize::from(cpp)]),
        }
    }

    fn whole(text: String, grammar: &'static Grammar) -> Option<Tree> {
        let parsed = PARSER.with_borrow_mut(|parser| {
            parser.set_language(&grammar.language).ok()?;
            parse_with(parser, &text)
        })?;
        let (mut cursor, is_sound) = (parsed.walk(), !parsed.root_node().has_error());
        let mut entries = Vec::with_capacity(parsed.root_node().descendant_count());
        let (mut open, mut height) = (Vec::new(), 0);
        loop {
            let node = cursor.node();
            entries.push(Entry {
                start: node.start_byte() as u32,
                end: node.end_byte() as u32,
                size: 1,
                up: open.last().map_or(0, |parent| entries.len() - parent) as u32,
                kind: node.kind_id(),
                field: cursor.field_id().map_or(0, u16::from),
                is_named: node.is_named(),
                is_missing: !is_sound && node.is_missing(),
                has_error: !is_sound && node.has_error(),
            });
            if cursor.goto_first_child() {
                open.push(entries.len() - 1);
                height = height.max(open.len());
                continue;
            }
            while !cursor.goto_next_sibling() {
                let Some(done) = open.pop().filter(|_| cursor.goto_parent()) else {
                    return Some(Tree {
                        text,
                        grammar,
                        entries,
                        height,
                    });
                };
                entries[done].size = (entries.len() - done) as u32;
            }
        }
    }

    /// The tree of a text that differs from this one within a block, without that text. A parser
    /// recovers from an error by what lies far from it, so neither may have one.
    fn amended(&self, text: &str) -> Option<Tree> {
        let change = changed(&self.text, text);
        let holds =
            |it: &Node| it.start_byte() + 1 < change.start && change.end + 1 < it.end_byte();
        let root = Some(self.root_node()).filter(|it| !it.has_error())?;
        let around = std::iter::successors(Some(root), |it| it.children().find(holds));
        let block = around
            .filter(|it| it.kind() == "compound_statement")
            .last()?;
        // The statements on both sides are parsed too, since an `else` or a `case` may join them.
        let before = block
            .children()
            .take_while(|it| it.end_byte() < change.start);
        let first = before.last()?;
        let last = block.children().find(|it| it.start_byte() > change.end)?;
        let (from, start) = match first.is_named() {
            true => (first.id, first.start_byte()),
            false => (first.id + 1, first.end_byte()),
        };
        let (to, end) = match last.is_named() {
            true => (last.after(), last.end_byte()),
            false => (last.id, last.start_byte()),
        };
        let growth = text.len() as i32 - self.text.len() as i32;
        let statements = text.get(start..end.wrapping_add_signed(growth as isize))?;
        let part = Self::whole([FRAME[0], statements, FRAME[1]].concat(), self.grammar)?;
        let body = part
            .root_node()
            .named_child(0)?
            .child_by_field_name("body")?;
        let depth = std::iter::successors(Some(block), |it| it.parent()).count();
        let shape = |it: Node| (it.entry().kind, it.byte_range().len());
        if part.root_node().has_error()
            || body.end_byte() != part.text.len()
            || depth + part.height > MAX_DEPTH
            || last.is_named() && body.named_children().last().map(shape) != Some(shape(last))
        {
            return None;
        }

        let mut entries = Vec::with_capacity(self.entries.len() + part.entries.len());
        entries.extend_from_slice(&self.entries[..from]);
        let moved = |entry: Entry, by: i32| Entry {
            start: entry.start.wrapping_add_signed(by),
            end: entry.end.wrapping_add_signed(by),
            ..entry
        };
        for id in body.id + 2..body.after() - 1 {
            let mut entry = moved(part.entries[id], start as i32 - FRAME[0].len() as i32);
            if id - entry.up as usize == body.id {
                entry.up = (entries.len() - block.id) as u32;
            }
            entries.push(entry);
        }
        let more = entries.len() as i32 - to as i32;
        for id in to..self.entries.len() {
            let mut entry = moved(self.entries[id], growth);
            if id - (entry.up as usize) < from {
                entry.up = entry.up.wrapping_add_signed(more);
            }
            entries.push(entry);
        }
        for ancestor in std::iter::successors(Some(block), |it| it.parent()) {
            let entry = &mut entries[ancestor.id];
            entry.end = entry.end.wrapping_add_signed(growth);
            entry.size = entry.size.wrapping_add_signed(more);
        }
        Some(Tree {
            text: String::new(),
            grammar: self.grammar,
            entries,
            height: self.height.max(depth + part.height),
        })
    }

    pub fn root_node(&self) -> Node<'_> {
        self.node(0)
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { tree: self, id }
    }
}

/// Its methods are named as tree-sitter's are.
impl<'t> Node<'t> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.id]
    }

    /// The id after those of its descendants.
    fn after(self) -> usize {
        self.id + self.descendant_count()
    }

    pub fn id(self) -> usize {
        self.id
    }

    pub fn kind(self) -> &'static str {
        let known = self.tree.grammar.kinds.get(usize::from(self.entry().kind));
        known.unwrap_or(&"ERROR")
    }

    fn is_named(self) -> bool {
        self.entry().is_named
    }

    pub fn is_error(self) -> bool {
        self.entry().kind == u16::MAX
    }

    pub fn is_missing(self) -> bool {
        self.entry().is_missing
    }

    pub fn has_error(self) -> bool {
        self.entry().has_error
    }

    pub fn start_byte(self) -> usize {
        self.entry().start as usize
    }

    pub fn end_byte(self) -> usize {
        self.entry().end as usize
    }

    pub fn byte_range(self) -> Range<usize> {
        self.start_byte()..self.end_byte()
    }

    /// It counts itself.
    pub fn descendant_count(self) -> usize {
        self.entry().size as usize
    }

    pub fn parent(self) -> Option<Self> {
        (self.id > 0).then(|| self.tree.node(self.id - self.entry().up as usize))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let (mut next, after) = (self.id + 1, self.after());
        std::iter::from_fn(move || {
            let child = (next < after).then(|| self.tree.node(next))?;
            next = child.after();
            Some(child)
        })
    }

    pub fn named_children(self) -> impl Iterator<Item = Self> {
        self.children().filter(|it| it.is_named())
    }

    pub fn named_child(self, position: usize) -> Option<Self> {
        self.named_children().nth(position)
    }

    pub fn named_child_count(self) -> usize {
        self.named_children().count()
    }

    pub fn children_by_field_name(self, name: &str) -> impl Iterator<Item = Self> {
        let fields = &self.tree.grammar.fields;
        self.children()
            .filter(move |it| fields[usize::from(it.entry().field)] == name)
    }

    pub fn child_by_field_name(self, name: &str) -> Option<Self> {
        self.children_by_field_name(name).next()
    }

    pub fn next_named_sibling(self) -> Option<Self> {
        let end = self.parent()?.after();
        let later = std::iter::successors(Some(self), |it| {
            (it.after() < end).then(|| self.tree.node(it.after()))
        });
        later.skip(1).find(|it| it.is_named())
    }

    pub fn prev_named_sibling(self) -> Option<Self> {
        let (parent, mut before) = (self.parent()?, self);
        while before.id > parent.id + 1 {
            let above =
                std::iter::successors(Some(self.tree.node(before.id - 1)), |it| it.parent());
            before = above.take_while(|it| *it != parent).last()?;
            if before.is_named() {
                return Some(before);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: [&str; 16] = [
        "a = b ;",
        "int a = 1 ;",
        "a * b ;",
        "f ( a , 2 ) ;",
        "if ( a )",
        "if ( a ) b ++ ;",
        "else",
        "else { a -- ; }",
        "case 1 :",
        "default :",
        "out :",
        "{ a ( ) ; }",
        "} {",
        "do",
        "while ( a ) ;",
        "} void g ( ) {",
    ];

    #[test]
    fn only_the_statements_around_a_change_are_parsed_again() {
        let text = |middle| format!("int f ( ) {{ a ( ) ; {{ b ( ) ; {middle} c ( ) ; }} }} ");
        let earlier = Tree::parse(text("x = 1 ;"), false, None).unwrap();
        assert!(earlier.amended(&text("if ( y ) return 2 ;")).is_some());
        assert!(earlier.amended(&text("if ( y")).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, ..crate::source::seeded() })]

        #[test]
        fn no_tree_depends_on_the_earlier_one(
            parts in prop::array::uniform4(prop::collection::vec(prop::sample::select(&PIECES[..]), 0..3)),
            cpp: bool,
        ) {
            let [before, old, new, after] = parts.map(|it| it.join(" "));
            let text = |middle| format!("int f ( ) {{ switch ( a ) {{ {before} {middle} {after} ; }} a ; }} ");
            let earlier = Tree::parse(text(old), cpp, None);
            let [fresh, amended] = [None, earlier.as_ref()].map(|it| Tree::parse(text(new.clone()), cpp, it));
            prop_assert_eq!(fresh.unwrap().entries, amended.unwrap().entries);
        }
    }
}
