//! Finds what would stop a file of a language without headers from building or loading.
//!
//! Syntax and markers are checked alike here. Lowering has noted what is wrong within the file's
//! scopes, and each front end says which of the names from outside them do not exist.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::binder::{Bindings, redeclaration};
use super::file::{File, refusal};
use super::{Project, Syntax};
use crate::ir::FileId;
use crate::lang::defect::{Certainty, Defect, Flaw, Inspection, Request, marker_at, overlaps};
use crate::lang::syntax::{descendants, is_function, pruned};
use crate::rules::Provided;
use crate::source::{LineRange, SourceFile};

/// One file under inspection.
pub struct Review<'r> {
    project: &'r Project,
    pub source: &'r SourceFile,
    pub root: Node<'r>,
    pub system: &'r Provided,
    pub syntax: &'r Syntax,
    pub request: &'r Request<'r>,
    bindings: &'r Bindings,
    defects: Vec<Defect>,
}

impl Project {
    /// The defects of the main file.
    pub fn inspect(&self, request: &Request) -> Inspection {
        let (source, frontend) = (&*self.main.source, self.main.frontend);
        let is_read = refusal(source).is_none() && !frontend.is_markup(source);
        let Some(syntax) = is_read.then(|| self.main.syntax()).flatten() else {
            return Inspection::default();
        };
        let root = syntax.tree.root_node();
        // Code that does not parse is not worth lowering.
        let unit = (!root.has_error()).then(|| self.main.unit(FileId::MAIN));
        let mut review = Review {
            project: self,
            source,
            root,
            system: request.names.of(self.language),
            syntax,
            request,
            bindings: &Bindings::default(),
            defects: Vec::new(),
        };
        review.markers();
        super::markdown::check(&mut review);
        frontend.check_text(&mut review);
        if let Some(unit) = unit.flatten() {
            review.bindings = &unit.bindings;
            for (flaw, bytes, message) in unit.bindings.defects(syntax.is_fragment) {
                let (subject, bytes) = (&syntax.text[bytes.clone()], review.in_source(bytes));
                review.add(Defect::new(flaw, subject, bytes, message).with(Certainty::Certain));
            }
            frontend.check_names(&mut review);
        } else {
            review.syntax_errors();
        }
        Inspection {
            is_blank: review.is_blank(),
            defects: review.defects,
            ..Inspection::default()
        }
    }
}

impl<'r> Review<'r> {
    /// Every file of the project.
    pub fn paths(&self) -> Vec<String> {
        self.project.rest.index.paths()
    }

    /// Any of them.
    pub fn file(&self, path: &str) -> Option<Rc<File>> {
        match path == self.source.path {
            true => Some(self.project.main.clone()),
            false => self.project.rest.file(path),
        }
    }

    pub fn text(&self, node: Node) -> &'r str {
        &self.syntax.text[node.byte_range()]
    }

    /// Where a node stands in the source.
    pub fn bytes(&self, node: Node) -> Range<usize> {
        self.in_source(node.byte_range())
    }

    fn in_source(&self, bytes: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            at.saturating_sub(self.syntax.shift)
                .min(self.source.text.len())
        };
        place(bytes.start)..place(bytes.end)
    }

    pub fn in_focus(&self, node: Node) -> bool {
        overlaps(self.request.focus, &self.bytes(node))
    }

    /// The line that holds an offset of the source.
    pub fn line_at(&self, at: usize) -> String {
        let line = self.source.location(at..at).line;
        self.source
            .quote(self.source.byte_range(LineRange::new(line, line)))
    }

    pub fn add(&mut self, defect: Defect) {
        self.defects.push(defect);
    }

    /// Reports a defect whose subject is the node's text.
    pub fn report(&mut self, certainty: Certainty, flaw: Flaw, node: Node, message: String) {
        self.add(Defect::new(flaw, self.text(node), self.bytes(node), message).with(certainty));
    }

    pub fn redeclared(&mut self, name: Node) {
        let message = redeclaration(self.text(name));
        self.report(Certainty::Certain, Flaw::Redeclared, name, message);
    }

    /// The uses of names that the file does not declare, outside the nodes that are `skipped`.
    pub fn free(&self, skipped: impl Fn(Node) -> bool) -> Vec<Node<'r>> {
        let nodes = pruned(self.root, |it| !skipped(it));
        nodes.filter(|it| self.bindings.is_free(*it)).collect()
    }

    /// The names that are declared inside any function.
    pub fn locals(&self) -> FxHashSet<&'r str> {
        self.bindings.locals()
    }

    /// Whether names are checked. A fragment takes its names from a file that we lack.
    pub fn checks_names(&self) -> bool {
        !self.syntax.is_fragment && !self.request.only_certain
    }

    /// Reports names that nothing declares. One that other functions use too may come from
    /// somewhere that we cannot see.
    pub fn undeclared(&mut self, names: &[Node]) {
        self.undeclared_as(Flaw::Undeclared, names);
    }

    pub fn undeclared_as(&mut self, flaw: Flaw, names: &[Node]) {
        if names.is_empty() {
            return;
        }
        let is_near = |it: &Node| is_function(*it) && self.in_focus(*it);
        let functions = descendants(self.root)
            .filter(is_near)
            .map(|it| self.bytes(it));
        let near: Vec<_> = functions
            .chain(self.request.focus.iter().cloned())
            .collect();
        let far = names
            .iter()
            .filter(|it| !overlaps(&near, &self.bytes(**it)));
        let far: FxHashSet<&str> = far.map(|it| self.text(*it)).collect();
        let unread = Vec::from_iter(self.bindings.unread.iter().cloned());
        for node in names
            .iter()
            .filter(|it| !overlaps(&unread, &it.byte_range()))
        {
            let name = self.text(*node);
            let certainty = if far.contains(name) {
                Certainty::Doubtful
            } else {
                Certainty::Likely
            };
            let message = match self.in_focus(*node) {
                true => format!("`{name}` is not declared"),
                false => format!("`{name}` is needed here, but nothing declares it"),
            };
            self.report(certainty, flaw, *node, message);
        }
    }

    fn is_blank(&self) -> bool {
        let comments = descendants(self.root).filter(|it| it.kind().ends_with("comment"));
        let comments: Vec<_> = comments
            .filter(|it| self.in_focus(*it))
            .map(|it| self.bytes(it))
            .collect();
        self.request.focus.iter().all(|part| {
            let mut letters = self.source.text[part.clone()].char_indices();
            letters.all(|(at, letter)| {
                let at = part.start + at;
                let next = comments.get(comments.partition_point(|it| it.end <= at));
                letter.is_whitespace() || next.is_some_and(|it| it.contains(&at))
            })
        })
    }

    fn markers(&mut self) {
        for (at, _) in self.source.text.match_indices("<MASK") {
            let inner = at + self.syntax.shift;
            let node = self.root.descendant_for_byte_range(inner, inner + 1);
            let is_quoted = node.is_some_and(|it| {
                ["comment", "string", "doc"]
                    .iter()
                    .any(|word| it.kind().contains(word))
            });
            self.defects
                .extend(marker_at(&self.source.text, at).filter(|_| !is_quoted));
        }
    }

    fn syntax_errors(&mut self) {
        let errors = descendants(self.root).filter(|it| it.is_error() || it.is_missing());
        let errors: Vec<Node> = errors.collect();
        for (position, error) in errors.iter().enumerate() {
            // An error within an error is the better hint.
            if errors
                .get(position + 1)
                .is_some_and(|next| next.start_byte() < error.end_byte())
            {
                continue;
            }
            let mut at = self.bytes(*error);
            let touched = self
                .request
                .focus
                .iter()
                .find(|part| at.contains(&part.start));
            at.start = touched.map_or(at.start, |part| part.start);
            let line = self.line_at(at.start.min(self.source.text.trim_end().len()));
            let missing = error
                .is_missing()
                .then(|| format!(": `{}` is missing", error.kind()));
            let message = format!("syntax error in `{line}`{}", missing.unwrap_or_default());
            self.add(Defect::new(Flaw::Syntax, &line, at, message));
        }
        if !self.syntax.is_fragment {
            self.unbalanced();
        }
    }

    /// A confused parser may take a string's brackets for code, so the plain text must agree.
    fn unbalanced(&mut self) {
        let tokens = descendants(self.root).filter(|it| !it.is_named() && !it.is_missing());
        let tokens: String = tokens.map(|it| self.text(it)).collect();
        for (open, close) in [('{', '}'), ('(', ')'), ('[', ']')] {
            let surplus = |text: &str| {
                text.matches(open).count() as isize - text.matches(close).count() as isize
            };
            let extra = surplus(&tokens);
            if extra != 0 && extra == surplus(&self.source.text) {
                let (bracket, fault) = if extra > 0 {
                    (open, "is never closed")
                } else {
                    (close, "closes nothing")
                };
                return self.cut_off(Certainty::Certain, &format!("a `{bracket}` {fault}"));
            }
        }
    }

    pub fn cut_off(&mut self, certainty: Certainty, cause: &str) {
        let end = self
            .request
            .focus
            .last()
            .map_or(0, |part| part.end.saturating_sub(1));
        let message = format!("the text is cut off or unbalanced: {cause}");
        self.add(Defect::new(Flaw::Unbalanced, cause, end..end, message).with(certainty));
    }
}
