//! The files of a project: where an `#include` leads, and which file defines a function.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::preprocess::{Headers, Lines};
use super::token::{Scanner, TokenKind, lex, word_class};
use crate::ir::FileId;
use crate::lang::index::{Definitions, Index, distance, key};
use crate::source::{Language, Snapshot, SourceFile};

/// The declarations that stand in for the system's headers.
pub const SYSTEM: FileId = FileId(1);

/// Callers are looked for in this much text, and in this many of the files that name a function.
const NEAR_BYTES: usize = 2 << 20;
const MAX_USERS: usize = 2;

const SOURCE_ENDINGS: [&str; 5] = [".c", ".cc", ".cpp", ".cxx", ".c++"];

const BUILD_SCRIPTS: [&str; 6] = [
    "configure.ac",
    "configure.in",
    "CMakeLists.txt",
    "meson.build",
    "Makefile",
    "Makefile.am",
];

pub struct Files {
    pub index: Index,
    /// Headers that a project has only to imitate a system that lacks them.
    system_headers: Vec<String>,
    sources: RefCell<Vec<Arc<SourceFile>>>,
    ids: RefCell<FxHashMap<String, FileId>>,
    headers: RefCell<FxHashMap<FileId, Rc<Lines>>>,
    by_name: OnceCell<FxHashMap<String, Vec<String>>>,
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn is_header(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| ending.starts_with('h'))
}

fn joined(folder: &str, relative: &str) -> Option<String> {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

impl Files {
    pub fn new(
        snapshot: &Snapshot,
        main: Arc<SourceFile>,
        system: Arc<SourceFile>,
        system_headers: Vec<String>,
        definitions: Arc<Definitions>,
    ) -> Files {
        let is_source = |path: &str| SOURCE_ENDINGS.iter().any(|it| path.ends_with(it));
        Files {
            index: Index::new(snapshot, (&main.path, Language::C), is_source, definitions),
            system_headers,
            ids: RefCell::new([(main.path.clone(), FileId::MAIN)].into_iter().collect()),
            sources: RefCell::new(vec![main, system]),
            headers: RefCell::default(),
            by_name: OnceCell::new(),
        }
    }

    /// Moves on to a snapshot that differs in the main file alone.
    pub fn replace_main(&self, main: Arc<SourceFile>) {
        self.sources.borrow_mut()[0] = main;
    }

    pub fn source(&self, id: FileId) -> Arc<SourceFile> {
        self.sources.borrow()[id.0 as usize].clone()
    }

    pub fn lines(&self, id: FileId) -> Lines {
        Lines::new(lex(&self.source(id).text, id))
    }

    fn open(&self, path: &str) -> Option<FileId> {
        if let Some(id) = self.ids.borrow().get(path) {
            return Some(*id);
        }
        let source = self.index.read(path)?;
        let mut sources = self.sources.borrow_mut();
        let id = FileId(sources.len() as u32);
        sources.push(source);
        self.ids.borrow_mut().insert(path.to_owned(), id);
        Some(id)
    }

    fn by_name(&self) -> &FxHashMap<String, Vec<String>> {
        self.by_name.get_or_init(|| {
            let mut by_name: FxHashMap<String, Vec<String>> = FxHashMap::default();
            for path in self.index.paths() {
                by_name
                    .entry(split(&path).1.to_owned())
                    .or_default()
                    .push(path);
            }
            by_name
        })
    }

    /// The file nearest to `from` whose path ends with `tail`.
    fn ending_with(&self, tail: &str, from: &str) -> Option<&String> {
        let paths = self.by_name().get(split(tail).1)?.iter();
        let ends = |path: &&String| {
            path.strip_suffix(tail)
                .is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        paths.filter(ends).min_by_key(|path| distance(path, from))
    }

    fn resolve(&self, from: &str, name: &str, angled: bool) -> Option<String> {
        let beside =
            joined(split(from).0, name).filter(|path| !angled && self.index.contains(path));
        if beside.is_some() || self.system_headers.iter().any(|header| header == name) {
            return beside;
        }
        let tail = name.trim_start_matches(['.', '/']);
        // A header that the build generates is read from its template.
        let spellings = [tail.to_owned(), format!("{tail}.in")];
        spellings
            .iter()
            .find_map(|tail| self.ending_with(tail, from))
            .cloned()
    }

    /// Whether the main file is all there is of the project.
    pub fn is_alone(&self) -> bool {
        self.by_name().len() <= 1
    }

    /// The scripts that configure the build, in the main file's folder and those above it.
    pub fn build_scripts(&self) -> Vec<Arc<SourceFile>> {
        let main = self.source(FileId::MAIN);
        let paths = BUILD_SCRIPTS
            .iter()
            .filter_map(|name| self.by_name().get(*name));
        let above = paths
            .flatten()
            .filter(|path| main.path.starts_with(split(path).0));
        above.filter_map(|path| self.index.read(path)).collect()
    }

    /// Whether the main file is a header, which may rely on what its includer has read.
    pub fn is_in_header(&self) -> bool {
        is_header(&self.source(FileId::MAIN).path)
    }

    /// If the main file is a header: the other headers in its folder.
    pub fn neighbouring_headers(&self) -> Vec<Arc<SourceFile>> {
        let main = self.source(FileId::MAIN);
        let is_neighbour = |path: &&String| {
            is_header(&main.path)
                && is_header(path)
                && **path != main.path
                && split(path).0 == split(&main.path).0
        };
        let paths = self.by_name().values().flatten().filter(is_neighbour);
        paths.filter_map(|path| self.index.read(path)).collect()
    }

    /// The nearest other source files that have a name, and whether there may be more.
    pub fn mentioning(&self, name: &str) -> (Vec<FileId>, bool) {
        let (near, is_short) = self.index.mentioning(&[name], MAX_USERS, NEAR_BYTES);
        // A file that has a function of that name calls its own.
        let users = near
            .iter()
            .filter(|(_, path)| !self.index.defines(path, name));
        let files = Vec::from_iter(users.filter_map(|(_, path)| self.open(path)));
        (files, is_short)
    }

    /// The source files that seem to define a function, which was declared in `header`.
    pub fn defining(&self, name: &str, header: Option<FileId>) -> impl Iterator<Item = FileId> {
        let header = header
            .map(|id| self.source(id).path.clone())
            .unwrap_or_default();
        let stem = split(&header).1.split('.').next().unwrap_or_default();
        let main = self.source(FileId::MAIN);
        let partners: Vec<&str> = SOURCE_ENDINGS
            .iter()
            .filter_map(|ending| self.ending_with(&format!("{stem}{ending}"), &header))
            .filter(|path| **path != main.path)
            .map(String::as_str)
            .collect();
        let partners = partners
            .into_iter()
            .filter(|path| self.index.defines(path, name));
        let nearby = self.index.defining(name).map(|(_, path)| path);
        partners.chain(nearby).filter_map(|path| self.open(path))
    }
}

impl Headers for Files {
    fn include(&self, from: FileId, name: &str, angled: bool) -> Option<(FileId, Rc<Lines>)> {
        let path = self.resolve(&self.source(from).path, name, angled)?;
        let id = self.open(&path).filter(|id| *id != FileId::MAIN)?;
        Some((
            id,
            self.headers
                .borrow_mut()
                .entry(id)
                .or_insert_with(|| Rc::new(self.lines(id)))
                .clone(),
        ))
    }
}

/// The keys of the names in `name(...) {`, found without preprocessing.
pub fn defined_names(source: &SourceFile) -> Vec<u64> {
    let (text, mut names, mut depth) = (&*source.text, Vec::new(), 0);
    let (mut previous, mut called, mut in_directive) = ("", "", false);
    for token in Scanner::new(text) {
        let word = &text[token.bytes];
        if token.starts_line {
            in_directive = word == "#";
        }
        match word {
            _ if in_directive => continue,
            "(" if depth == 0 && called.is_empty() => (called, depth) = (previous, 1),
            "(" => depth += 1,
            ")" => depth = (depth - 1).max(0),
            "{" | "}" | ";" => {
                if word == "{" && !called.is_empty() && word_class(called).is_none() {
                    names.push(key(called));
                }
                (called, depth) = ("", 0);
            }
            // What stood before was a macro that gives the return type.
            _ if depth == 0
                && token.kind == TokenKind::Word
                && !called.contains(char::is_lowercase) =>
            {
                called = ""
            }
            _ => {}
        }
        previous = if token.kind == TokenKind::Word {
            word
        } else {
            ""
        };
    }
    names
}
