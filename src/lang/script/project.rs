//! The files of a project, each lowered when a name first leads to it.

use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use lru::LruCache;
use regex::Regex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::file::{File, MAX_BYTES, arity, refusal};
use super::{ScriptFrontend, Syntax, is_vendored};
use crate::finding::Location;
use crate::ir::{Class, FileId, Function, Module, Name, Program, Span};
use crate::lang::Feature::{
    CaseBlind, DefaultExports, FileModules, FolderPackages, NamedImplementations, SharedGlobals,
    SmallTypes,
};
use crate::lang::index::{self, Definitions, Index, distance, folder, module_name};
use crate::lang::parser::past_limits;
use crate::lang::{Feature, Opened, Version};
use crate::source::{Language, SourceFile};

/// Assignments to a global are looked for in this many.
const MAX_NEIGHBOURS: usize = 200;
/// Callers are looked for in this many of the files that name a function.
const MAX_USERS: usize = 8;
const MAX_ANCESTORS: usize = 8;
/// Finds `owner.name =`, `Owner::$name =`, and `name =` at the start of a line.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)(?:(\w+)(?:\.|::)|^[ \t]*)(\$?\w+) *=[ \w\x22'!$]").expect("it is valid")
});

/// The projects that were opened last.
pub struct Projects {
    definitions: Arc<Definitions>,
    rests: LruCache<u64, Rc<Rest>>,
    /// Enough for a candidate, its baseline and the references.
    versions: LruCache<u64, Rc<Project>>,
    latest: Option<Rc<Project>>,
}

/// What the versions of the main file share: all other files.
pub(super) struct Rest {
    pub index: Index,
    frontend: &'static dyn ScriptFrontend,
    files: RefCell<FxHashMap<String, Option<Rc<File>>>>,
    /// An id comes from a file's place in the index, so it does not depend on who asked first.
    ids: RefCell<FxHashMap<FileId, Rc<File>>>,
    /// The files that seem to define each name.
    definers: RefCell<FxHashMap<String, Vec<Listed>>>,
    /// By the words that they all have.
    users: RefCell<FxHashMap<Vec<String>, Users>>,
    /// The names that the nearest files assign to, each with its owner. That of a plain name in
    /// a package is its folder.
    assigned: OnceCell<FxHashSet<(Name, Name)>>,
}

/// A file's place in the index, and its path.
type Listed = (usize, Rc<str>);
/// Some files, and whether there may be more.
type Users = (Vec<FileId>, bool);
/// A class and its ancestors, each with the file that defines it.
type Lineage = Vec<(FileId, Rc<Class>)>;

/// One version of the main file, with the rest of its project.
pub struct Project {
    pub(super) main: Rc<File>,
    pub(super) rest: Rc<Rest>,
    pub(super) language: Language,
    lineages: RefCell<FxHashMap<(FileId, Name), Lineage>>,
}

impl Projects {
    pub fn new(definitions: Arc<Definitions>) -> Self {
        Projects {
            definitions,
            rests: LruCache::new(NonZero::new(3).unwrap()),
            versions: LruCache::new(NonZero::new(4).unwrap()),
            latest: None,
        }
    }

    pub(crate) fn open(
        &mut self,
        frontend: &'static dyn ScriptFrontend,
        version: Version,
    ) -> Opened {
        let (snapshot, main, language) = (version.snapshot, version.main, version.language);
        let key = FxBuildHasher.hash_one((snapshot.context_key(&main.path), &main.path, language));
        let is_own = |path: &str| !is_vendored(path);
        let make = || {
            Rc::new(Rest {
                index: Index::new(
                    snapshot,
                    (&main.path, language),
                    is_own,
                    self.definitions.clone(),
                ),
                frontend,
                files: RefCell::default(),
                ids: RefCell::default(),
                definers: RefCell::default(),
                users: RefCell::default(),
                assigned: OnceCell::new(),
            })
        };
        let rest = self.rests.get_or_insert(key, make).clone();
        let key = FxBuildHasher.hash_one((key, &main.text));
        let make = || {
            Rc::new(Project {
                main: Rc::new(File::new(main, frontend)),
                rest,
                language,
                lineages: RefCell::default(),
            })
        };
        let project = self.versions.get_or_insert(key, make).clone();
        self.latest = Some(project.clone());
        Opened::Script(project)
    }

    /// The tree of the version that was opened last, if that is this file and needed no mending.
    pub fn unmended(&self, source: &SourceFile, language: Language) -> Option<Rc<Syntax>> {
        let is_same =
            |it: &&Rc<Project>| it.language == language && it.main.source.text == source.text;
        let main = &self.latest.as_ref().filter(is_same)?.main;
        let syntax = main.syntax()?;
        let added = syntax.text.strip_prefix(&source.text)?;
        (added.trim().is_empty() && *syntax.tree.language() == main.frontend.grammar())
            .then(|| syntax.clone())
    }
}

impl Rest {
    pub fn file(&self, path: &str) -> Option<Rc<File>> {
        let read = || Some(Rc::new(File::new(self.index.read(path)?, self.frontend)));
        let mut files = self.files.borrow_mut();
        files.entry(path.to_owned()).or_insert_with(read).clone()
    }

    fn open(&self, place: usize, path: &str) -> Option<FileId> {
        let id = FileId(place as u32 + 1);
        self.ids.borrow_mut().insert(id, self.file(path)?);
        Some(id)
    }

    fn defining(&self, name: &str) -> Vec<Listed> {
        let find = |name: &String| {
            let found = self.index.defining(name);
            found.map(|(place, path)| (place, path.into())).collect()
        };
        let mut known = self.definers.borrow_mut();
        known
            .entry(name.to_lowercase())
            .or_insert_with_key(find)
            .clone()
    }

    fn assigned(&self) -> &FxHashSet<(Name, Name)> {
        self.assigned.get_or_init(|| {
            let (mut assigned, profile) = (FxHashSet::default(), self.frontend.profile());
            let nearest = self.index.sources().take(MAX_NEIGHBOURS);
            for source in nearest.filter(|it| it.text.len() <= MAX_BYTES) {
                let package = profile.has(FolderPackages).then(|| folder(&source.path));
                let is_likely = |line: &&str| {
                    let place = line.split_once('=').map(|(place, _)| place);
                    place.is_some_and(|it| package.is_some() || it.contains(['.', ':']))
                };
                let lines = source.text.lines().filter(is_likely);
                for found in lines.filter_map(|line| ASSIGNMENT.captures(line)) {
                    let owner = found.get(1).map(|it| it.as_str()).or(package);
                    assigned.extend(owner.map(|owner| (owner.into(), found[2].into())));
                }
            }
            assigned
        })
    }
}

impl Project {
    fn has(&self, feature: Feature) -> bool {
        self.main.frontend.profile().has(feature)
    }

    fn file(&self, id: FileId) -> Rc<File> {
        match id {
            FileId::MAIN => self.main.clone(),
            _ => self.rest.ids.borrow()[&id].clone(),
        }
    }

    fn source(&self, id: FileId) -> Arc<SourceFile> {
        self.file(id).source.clone()
    }

    /// The main file's code, or why it is not read.
    pub fn code(&self) -> Result<Rc<Module>, String> {
        self.module(FileId::MAIN).ok_or_else(|| {
            let cause = refusal(&self.main.source);
            let cause = cause.map_or_else(|| format!("it {}", past_limits()), str::to_owned);
            format!("the file is not read: {cause}")
        })
    }

    pub fn location(&self, span: Span) -> Location {
        self.source(span.file)
            .location(span.start as usize..span.end as usize)
    }

    pub fn failure(&self) -> Option<anyhow::Error> {
        self.rest.index.failure()
    }

    pub fn has_others(&self) -> bool {
        self.rest.index.sources().next().is_some()
    }

    /// The nearest other files that may call a function of the main one, and whether there may be more.
    pub fn users(&self, function: &Function) -> Users {
        let class = function.traits.owner.as_deref();
        let (name, module) = (
            function.called_name().as_str(),
            module_name(&self.main.source.path),
        );
        // A caller has to say where the name comes from.
        let home = match class {
            // The name of a nested class says nothing without that of the outer one.
            Some(_) if self.has(NamedImplementations) => Some(module.trim_end_matches("Impl")),
            None if self.has(FileModules) => Some(module),
            class => class,
        };
        let words = Vec::from_iter([name].into_iter().chain(home).filter(|it| !it.is_empty()));
        let find = || {
            let (near, is_short) = self
                .rest
                .index
                .mentioning(&words, MAX_USERS, index::MAX_BYTES);
            let files = Vec::from_iter(
                near.iter()
                    .filter_map(|(place, path)| self.rest.open(*place, path)),
            );
            let is_short = is_short || files.len() < near.len();
            (files, is_short)
        };
        let key = words.iter().map(|it| it.to_string()).collect();
        self.rest
            .users
            .borrow_mut()
            .entry(key)
            .or_insert_with(find)
            .clone()
    }

    /// The other files that may define the last part of a label, the likeliest first.
    fn definers(&self, from: FileId, label: &str) -> impl Iterator<Item = FileId> {
        let from = self.source(from);
        let (module, name) = label.rsplit_once('.').unwrap_or(("", label));
        let wanted = module.rsplit('.').next().unwrap_or_default();
        let is_in_module = |path: &str| {
            module_name(path) == wanted || folder(path).rsplit('/').next() == Some(wanted)
        };
        let is_visible = |path: &str| match module {
            "" => !self.has(FolderPackages) || folder(path) == folder(&from.path),
            _ => self.has(FileModules) || is_in_module(path),
        };
        let is_name = |key: &&str| {
            !key.is_empty()
                && key
                    .chars()
                    .all(|it| it.is_alphanumeric() || it == '_' || it == '-')
        };
        let keys = [
            self.has(FileModules).then_some(wanted),
            (!self.has(FileModules) || self.has(DefaultExports)).then_some(name),
        ];
        let keys: Vec<&str> = keys.into_iter().flatten().filter(is_name).collect();
        let known = keys.iter().flat_map(|key| self.rest.defining(key));
        let mut paths: Vec<_> = known.filter(|(_, path)| is_visible(path)).collect();
        paths.dedup();
        paths.sort_by_key(|(_, path)| distance(path, &from.path));
        let may_be_main =
            !keys.is_empty() && (module.is_empty() || is_in_module(&self.main.source.path));
        let nearest = paths.into_iter().take(4);
        nearest
            .filter_map(|(place, path)| self.rest.open(place, &path))
            .chain(may_be_main.then_some(FileId::MAIN))
    }

    fn classes(&self, from: FileId, label: &str) -> Lineage {
        let key = (from, Name::from(label));
        if let Some(known) = self.lineages.borrow().get(&key) {
            return known.clone();
        }
        let (mut found, mut pending) = (Vec::new(), vec![key.clone()]);
        while let Some((from, label)) = pending.pop().filter(|_| found.len() < MAX_ANCESTORS) {
            let name = label.rsplit('.').next().unwrap_or_default();
            let within =
                |file: FileId| Some((file, self.file(file).unit(file)?.classes.get(name)?.clone()));
            let is_class = name.starts_with(char::is_uppercase) || self.has(SmallTypes);
            let own = within(from)
                .filter(|(_, class)| found.iter().all(|(_, known)| !Rc::ptr_eq(known, class)));
            if let Some((file, class)) =
                own.or_else(|| is_class.then(|| self.definers(from, &label).find_map(within))?)
            {
                pending.extend(class.bases.iter().rev().map(|base| (file, base.clone())));
                found.push((file, class));
            }
        }
        self.lineages.borrow_mut().insert(key, found.clone());
        found
    }

    /// Of overloads, the one that takes this many arguments.
    fn declared(
        &self,
        file: FileId,
        owner: Option<&str>,
        name: &str,
        arity: usize,
    ) -> Option<Rc<Function>> {
        let code = self.file(file);
        let key = (name.to_ascii_lowercase().into(), owner.map(Name::from));
        let named = code.unit(file)?.functions.get(&key)?.iter();
        named
            .filter(|it| it.name == name || self.has(CaseBlind))
            .min_by_key(|it| self::arity(it).abs_diff(arity))
            .cloned()
    }
}

impl Program for Project {
    fn function(
        &self,
        from: FileId,
        label: &str,
        arity: usize,
        elsewhere: bool,
    ) -> Option<Rc<Function>> {
        let name = label.rsplit('.').next()?;
        let own = self.declared(from, None, label, arity);
        own.or_else(|| {
            elsewhere.then(|| {
                self.definers(from, label)
                    .find_map(|file| self.declared(file, None, name, arity))
            })?
        })
    }

    fn resource(&self, name: &str) -> Option<String> {
        let (index, name) = (&self.rest.index, name.trim_start_matches('/'));
        let is_named = |path: &String| std::path::Path::new(path).ends_with(name);
        let path = index
            .paths()
            .into_iter()
            .filter(is_named)
            .min_by_key(|it| crate::source::is_test(it))?;
        Some(index.read(&path)?.text.clone())
    }

    fn lineage(&self, from: FileId, label: &str) -> Vec<Rc<Class>> {
        self.classes(from, label)
            .into_iter()
            .map(|(_, class)| class)
            .collect()
    }

    fn method(&self, from: FileId, class: &str, name: &str, arity: usize) -> Option<Rc<Function>> {
        let implementation = std::iter::once_with(|| {
            format!("{}Impl", class.rsplit('.').next().unwrap_or_default())
        });
        let implementation = implementation
            .filter(|_| self.has(NamedImplementations))
            .flat_map(|name| self.classes(from, &name));
        self.classes(from, class)
            .into_iter()
            .chain(implementation)
            .find_map(|(file, class)| {
                let beside = || {
                    self.definers(file, name)
                        .find_map(|file| self.declared(file, Some(&class.name), name, arity))
                };
                self.declared(file, Some(&class.name), name, arity)
                    .or_else(|| self.has(FolderPackages).then(beside)?)
            })
    }

    fn definer(&self, from: FileId, label: &str) -> Option<Rc<Function>> {
        let (owner, name) = label.rsplit_once('.').unwrap_or(("", label));
        let is_constant =
            !name.contains(char::is_lowercase) && name.starts_with(char::is_alphabetic);
        let file = match self.classes(from, owner).first() {
            Some((file, _)) => *file,
            None if is_constant => self.definers(from, label).next().unwrap_or(from),
            None if owner.is_empty() && !self.has(SharedGlobals) => from,
            None => return None,
        };
        Some(self.module(file)?.top.clone())
    }

    fn module(&self, file: FileId) -> Option<Rc<Module>> {
        Some(self.file(file).unit(file)?.module.clone())
    }

    fn is_set_elsewhere(&self, home: FileId, label: &str) -> bool {
        let (path, mut parts) = (&self.source(home).path, label.rsplit('.'));
        let (name, class) = (parts.next().unwrap_or_default(), parts.next());
        let owners = match () {
            () if self.has(FolderPackages) => vec![
                folder(path),
                folder(path).rsplit('/').next().unwrap_or_default(),
            ],
            () if self.has(FileModules) => vec![class.unwrap_or(module_name(path))],
            () => Vec::from_iter(class),
        };
        owners
            .into_iter()
            .any(|owner| self.rest.assigned().contains(&(owner.into(), name.into())))
    }

    fn quote(&self, span: Span) -> String {
        self.source(span.file)
            .quote(span.start as usize..span.end as usize)
    }
}
