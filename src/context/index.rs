//! Finds a project's definitions, and their uses, by name.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::lang::script::{is_not_source, is_vendored};
use crate::lang::syntax::{Definition, Form, mentions, words};
use crate::lang::{Feature, frontend, has, index};
use crate::source::{Language, LineRange, Snapshot, SourceFile, is_test};

/// For one name, at most this many files are parsed: the nearest.
const MAX_FILES: usize = 24;
/// How the lines start that only pass a name on.
const IMPORTS: [&str; 7] = [
    "import ",
    "from ",
    "use ",
    "using ",
    "export {",
    "module.exports",
    "__all__",
];

pub(super) struct File {
    pub source: Arc<SourceFile>,
    pub language: Language,
    definitions: Vec<Definition>,
    /// Where its tokens are, so that comments are passed over.
    tokens: Vec<Range<usize>>,
}

/// A definition, with its file.
#[derive(Clone)]
pub(super) struct Item {
    pub file: Rc<File>,
    position: usize,
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.file, &other.file) && self.position == other.position
    }
}

impl Item {
    pub fn definition(&self) -> &Definition {
        &self.file.definitions[self.position]
    }

    pub fn text(&self) -> &str {
        &self.file.source.text[self.definition().bytes.clone()]
    }

    pub fn lines(&self) -> LineRange {
        LineRange::from(&self.file.source.location(self.definition().bytes.clone()))
    }

    /// The name of its class or its receiver's type, or else of its file.
    fn owner(&self) -> &str {
        let receiver = self
            .text()
            .strip_prefix("func (")
            .and_then(|it| it.split([')', '[']).next());
        if let Some((name, _)) = receiver.and_then(|it| words(it).last()) {
            return name;
        }
        let class = self.file.definitions[..self.position]
            .iter()
            .rfind(|it| it.form == Form::Class && it.holds(&self.definition().bytes));
        let stem = || {
            self.file
                .source
                .path
                .rsplit('/')
                .next()
                .and_then(|it| it.split('.').next())
                .unwrap_or_default()
        };
        class
            .and_then(|it| it.names.first())
            .map_or_else(stem, String::as_str)
    }

    /// Whether only its own file can use it.
    fn is_private(&self) -> bool {
        let (head, path) = (
            self.text().split(['(', '=']).next().unwrap_or_default(),
            &self.file.source.path,
        );
        let is_unit = has(self.file.language, Feature::Preprocessor)
            && path
                .rsplit('.')
                .next()
                .is_some_and(|it| it.starts_with('c'));
        mentions(head, "private")
            || (is_unit && (mentions(head, "static") || self.definition().form == Form::Macro))
    }
}

impl File {
    /// The names in some bytes of code, with their offsets. Those in comments and strings are left out.
    pub fn names(&self, bytes: Range<usize>) -> impl Iterator<Item = (&str, usize)> {
        let tokens = self.tokens[self.tokens.partition_point(|it| it.end <= bytes.start)..]
            .iter()
            .take_while(move |it| it.start < bytes.end);
        let texts = tokens.map(|it| (&self.source.text[it.clone()], it.start));
        texts.filter(|(text, _)| words(text).next().is_some_and(|it| it.0 == *text))
    }

    /// The innermost definitions that some bytes touch. A class stands only for what none of its members holds.
    pub fn items_at(self: &Rc<Self>, bytes: Range<usize>) -> Vec<Item> {
        let touched: Vec<(usize, &Definition)> = self
            .definitions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.bytes.start < bytes.end && bytes.start < it.bytes.end)
            .collect();
        let own = self
            .tokens
            .iter()
            .filter(|it| it.start < bytes.end && bytes.start < it.end);
        let innermost =
            |token: &Range<usize>| touched.iter().rfind(|it| it.1.holds(token)).map(|it| it.0);
        let mut positions: Vec<usize> = own.filter_map(innermost).collect();
        // A change that only deletes, or that lies in a comment.
        positions
            .extend(innermost(&(bytes.start..bytes.start + 1)).filter(|_| positions.is_empty()));
        positions.sort_unstable();
        positions.dedup();
        let is_member = |it: &usize| self.definitions[*it].form != Form::Class;
        let has_members = positions.iter().any(is_member);
        positions
            .into_iter()
            .filter(|it| !has_members || is_member(it))
            .map(|position| Item {
                file: self.clone(),
                position,
            })
            .collect()
    }

    pub fn defining(self: &Rc<Self>, name: &str) -> Vec<Item> {
        let positions = (0..self.definitions.len())
            .filter(|it| self.definitions[*it].names.iter().any(|it| it == name));
        positions
            .map(|position| Item {
                file: self.clone(),
                position,
            })
            .collect()
    }
}

pub(super) struct Index<'i> {
    snapshot: &'i Snapshot,
    /// For each family of languages, the project's own source files without tests.
    sources: RefCell<BTreeMap<Language, Vec<Arc<SourceFile>>>>,
    files: RefCell<BTreeMap<String, Rc<File>>>,
}

/// Whether a line could define a name, as far as that shows without parsing.
fn may_define(line: &str, name: &str, language: Language) -> bool {
    let Some((before, after)) = line.split_once(name).filter(|_| mentions(line, name)) else {
        return false;
    };
    let last = before
        .trim_end_matches([' ', '*', '&', '(', '\'', '"'])
        .rsplit(|c: char| c.is_whitespace())
        .next()
        .unwrap_or_default();
    let is_typed = has(language, Feature::TypeFirst);
    let after = after.trim();
    [
        "def",
        "function",
        "func",
        "class",
        "type",
        "const",
        "var",
        "let",
        "define",
        "#define",
        "interface",
        "enum",
        "struct",
        "}",
    ]
    .contains(&last)
        || before.starts_with("func (")
        || (before.trim().is_empty()
            && (before.is_empty()
                || after.starts_with(['=', ':', ','])
                || after.is_empty()
                || after.ends_with('{')))
        || (is_typed && !line.starts_with(char::is_whitespace))
        || (is_typed
            && before.ends_with([' ', '*', '&'])
            && !before.contains(['=', '('])
            && !last.is_empty()
            && last != "return")
        || before.ends_with("exports.")
        || before.ends_with("prototype.")
}

impl<'i> Index<'i> {
    pub fn new(snapshot: &'i Snapshot) -> Self {
        Self {
            snapshot,
            sources: RefCell::default(),
            files: RefCell::default(),
        }
    }

    /// `None` if it cannot be read.
    pub fn file(&self, path: &str, language: Language) -> Option<Rc<File>> {
        if let Some(known) = self.files.borrow().get(path) {
            return Some(known.clone());
        }
        let source = self.snapshot.read(path).ok()??;
        let written = frontend(language)
            .tokens(&source)
            .into_iter()
            .filter(|(text, at)| source.text[*at..].starts_with(text));
        let tokens = written.map(|(text, at)| at..at + text.len()).collect();
        let file = Rc::new(File {
            definitions: frontend(language).outline(&source),
            tokens,
            source,
            language,
        });
        self.files
            .borrow_mut()
            .insert(path.to_owned(), file.clone());
        Some(file)
    }

    /// The other files that `is_wanted`, the nearest to `from` first.
    fn search(&self, from: &File, is_wanted: impl Fn(&str) -> bool) -> Vec<Rc<File>> {
        let (path, mut sources) = (&*from.source.path, self.sources.borrow_mut());
        let sources = sources.entry(from.language.family()).or_insert_with(|| {
            let is_own = |path: &str| !is_test(path) && !is_vendored(path);
            let main = (path, from.language);
            let index = index::Index::new(self.snapshot, main, is_own, Arc::default());
            let all = index
                .sources()
                .chain(is_own(path).then(|| from.source.clone()));
            all.filter(|it| !is_not_source(it)).collect()
        });
        let found = sources
            .iter()
            .filter(|it| it.path != path && is_wanted(&it.text));
        let mut found = Vec::from_iter(found.map(|it| &*it.path));
        found.sort_by_key(|it| index::distance(it, path));
        let nearest = found.into_iter().take(MAX_FILES);
        nearest
            .filter_map(|it| self.file(it, Language::from_path(it)?))
            .collect()
    }

    fn defined_elsewhere(&self, from: &File, name: &str) -> Vec<Item> {
        let files = self.search(from, |text| {
            text.contains(name) && text.lines().any(|it| may_define(it, name, from.language))
        });
        files
            .iter()
            .flat_map(|it| it.defining(name))
            .filter(|it| !it.is_private())
            .collect()
    }

    /// What a name in `from` most likely stands for. Nothing if several things are as likely.
    pub fn resolve(&self, from: &Rc<File>, name: &str) -> Vec<Item> {
        let own = from.defining(name);
        let mut found = if own.is_empty() {
            self.defined_elsewhere(from, name)
        } else {
            own
        };
        let is_one_file = |all: &[Item]| all.iter().all(|it| Rc::ptr_eq(&it.file, &all[0].file));
        if !is_one_file(&found) {
            found.retain(|it| mentions(&from.source.text, it.owner()));
        }
        // A constructor has the name of its class.
        if found.iter().any(|it| it.definition().form != Form::Class) {
            found.retain(|it| it.definition().form != Form::Class);
        }
        if is_one_file(&found) && found.len() <= 3 {
            found
        } else {
            Vec::new()
        }
    }

    /// The items that call or name one, those in its own file first.
    pub fn users(&self, item: &Item) -> Vec<Item> {
        let Some(name) = item.definition().names.first() else {
            return Vec::new();
        };
        let mut files = vec![item.file.clone()];
        if !item.is_private() {
            let is_only_owner = item
                .file
                .defining(name)
                .iter()
                .all(|it| it.owner() == item.owner());
            let is_unique = is_only_owner && self.defined_elsewhere(&item.file, name).is_empty();
            files.extend(self.search(&item.file, |text| {
                mentions(text, name) && (is_unique || mentions(text, item.owner()))
            }));
        }
        let mut users: Vec<Item> = Vec::new();
        for file in files {
            let uses = file
                .names(0..file.source.text.len())
                .filter(|it| it.0 == name && !file.source.text[..it.1].ends_with('$'));
            for user in uses.flat_map(|(_, at)| file.items_at(at..at + 1)) {
                let Definition { form, names, .. } = user.definition();
                let is_mention = (*form == Form::Data
                    && (names.is_empty() || user.text().contains("require(")))
                    || IMPORTS.iter().any(|it| user.text().starts_with(it));
                let is_twin = names.contains(name)
                    && (*form != Form::Function || user.text().matches(name.as_str()).count() < 2);
                if !is_mention && !is_twin && user != *item && !users.contains(&user) {
                    users.push(user);
                }
            }
        }
        users
    }
}
