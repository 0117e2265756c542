//! The files of a project, each lowered when a name first leads to it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::finding::Location;
use crate::ir::{Class, FileId, Function, Module, Name, Names, Span};
use crate::lang::{go, java, javascript, php, python};
use crate::source::{Language, Snapshot, SourceFile};

const MAX_BYTES: usize = 1 << 20;
/// Code with a line longer than this is minified or generated.
const MAX_LINE: usize = 5000;
/// Definitions are looked for in this many files, the nearest first.
const MAX_FILES: usize = 5000;
/// Assignments to a global are looked for in this many.
const MAX_NEIGHBOURS: usize = 200;
const MAX_ANCESTORS: usize = 8;
const VENDORED: [&str; 6] = [
    "vendor",
    "node_modules",
    "third_party",
    "site-packages",
    "bower_components",
    "dist",
];

/// Finds the names that a file may define, without parsing it.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:function +&?|class |interface |enum |trait |type |const |func (?:\([^)\n]*\) *)?|define\( *['"])([A-Za-z0-9_]+)"#).expect("it is valid")
});

/// Finds `owner.name =`, `Owner::$name =`, and `name =` at the start of a line.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)(?:(\w+)(?:\.|::)|^[ \t]*)(\$?\w+) *=[ \w\x22'!$]").expect("it is valid")
});

/// Whether a path lies among other projects' code, or among what a build has made.
pub fn is_vendored(path: &str) -> bool {
    path.ends_with(".min.js") || path.split('/').any(|part| VENDORED.contains(&part))
}

/// Why a file is not read.
pub fn refusal(source: &SourceFile) -> Option<&'static str> {
    match () {
        _ if is_not_source(source) => Some("it is minified or binary"),
        _ if source.text.len() > MAX_BYTES => Some("it is larger than 1 MiB"),
        _ => None,
    }
}

pub fn is_not_source(source: &SourceFile) -> bool {
    let text = &source.text;
    text.contains('\0')
        || text.lines().any(|line| line.len() > MAX_LINE) && text.len() > 200 * text.lines().count()
}

/// Which files define which names. It outlasts the versions of the main file.
#[derive(Default)]
pub struct Index {
    definers: OnceCell<FxHashMap<Name, Vec<Rc<str>>>>,
    /// The names that the nearest files assign to, each with its owner. That of a plain name in
    /// Go is its folder.
    assigned: OnceCell<FxHashSet<(Name, Name)>>,
}

/// A file's code, and where in it each name is defined.
struct Unit {
    module: Rc<Module>,
    /// By their names in lower case, and their owners.
    functions: FxHashMap<(Name, Option<Name>), Vec<Rc<Function>>>,
    classes: FxHashMap<Name, Rc<Class>>,
}

/// A file with its code, unless it is refused.
type Opened = (Arc<SourceFile>, Option<Rc<Unit>>);
/// A class and its ancestors, each with the file that defines it.
type Lineage = Vec<(FileId, Rc<Class>)>;

pub struct Project {
    snapshot: Snapshot,
    language: Language,
    index: Rc<Index>,
    files: RefCell<Vec<Opened>>,
    lineages: RefCell<FxHashMap<(FileId, Name), Lineage>>,
    /// The first failure to read a file. It must end the scan, or the result would vary.
    pub failure: RefCell<Option<anyhow::Error>>,
}

fn lower(source: &SourceFile, file: FileId, language: Language) -> Option<Rc<Unit>> {
    let lower = match language {
        _ if refusal(source).is_some() => return None,
        Language::Php => php::lower,
        Language::Python => python::lower,
        Language::Go => go::lower,
        Language::JavaScript | Language::TypeScript => javascript::lower,
        Language::Java => java::lower,
        Language::C | Language::Cpp => return None,
    };
    let module = Rc::new(lower(source, file)?);
    let mut functions: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for function in &module.functions {
        let key = (
            function.name.to_ascii_lowercase().into(),
            function.traits.owner.clone(),
        );
        let overloads = functions.entry(key).or_default();
        // Of those that no call can tell apart, the first stands for all.
        let is_alike = |it: &Rc<Function>| it.name == function.name && arity(it) == arity(function);
        if !overloads.iter().any(is_alike) {
            overloads.push(function.clone());
        }
    }
    let classes = module
        .classes
        .iter()
        .rev()
        .map(|it| (it.name.clone(), it.clone()));
    Some(Rc::new(Unit {
        classes: classes.collect(),
        functions,
        module,
    }))
}

fn arity(function: &Function) -> usize {
    (function.signature.params.len()).saturating_sub(function.traits.has_receiver.into())
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The last part of the name by which a file is imported.
fn module_name(path: &str) -> &str {
    let mut parts = path
        .rsplit_once('.')
        .map_or(path, |(stem, _)| stem)
        .rsplit('/');
    parts
        .find(|part| !matches!(*part, "index" | "__init__"))
        .unwrap_or_default()
}

fn shared_folders(one: &str, other: &str) -> usize {
    folder(one)
        .split('/')
        .zip(folder(other).split('/'))
        .take_while(|(a, b)| a == b)
        .count()
}

impl Project {
    pub fn new(
        snapshot: &Snapshot,
        main: Arc<SourceFile>,
        language: Language,
        index: Rc<Index>,
    ) -> Project {
        let module = lower(&main, FileId::MAIN, language);
        let (lineages, failure) = Default::default();
        Project {
            snapshot: snapshot.clone(),
            language,
            index,
            files: RefCell::new(vec![(main, module)]),
            lineages,
            failure,
        }
    }

    fn unit(&self, file: FileId) -> Option<Rc<Unit>> {
        self.files.borrow()[file.0 as usize].1.clone()
    }

    fn source(&self, file: FileId) -> Arc<SourceFile> {
        self.files.borrow()[file.0 as usize].0.clone()
    }

    pub fn location(&self, span: Span) -> Location {
        self.source(span.file)
            .location(span.start as usize..span.end as usize)
    }

    fn noting<T: Default>(&self, result: anyhow::Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    fn open(&self, path: &str) -> Option<FileId> {
        if let Some(known) = self
            .files
            .borrow()
            .iter()
            .position(|(source, _)| source.path == path)
        {
            return Some(FileId(known as u32));
        }
        let (source, id) = (
            self.noting(self.snapshot.read(path))?,
            FileId(self.files.borrow().len() as u32),
        );
        let module = lower(&source, id, self.language);
        self.files.borrow_mut().push((source, module));
        Some(id)
    }

    /// The other files of the language, the nearest first.
    fn kin(&self) -> Vec<String> {
        let main = self.source(FileId::MAIN);
        let mut paths = self.noting(self.snapshot.paths());
        paths.retain(|path| {
            let is_kin = Language::from_path(path).is_some_and(|it| it.mixes_with(self.language));
            is_kin && *path != main.path && !is_vendored(path)
        });
        paths.sort_by_cached_key(|path| std::cmp::Reverse(shared_folders(path, &main.path)));
        paths
    }

    fn assigned(&self) -> &FxHashSet<(Name, Name)> {
        self.index.assigned.get_or_init(|| {
            let mut assigned = FxHashSet::default();
            for path in self.kin().iter().take(MAX_NEIGHBOURS) {
                let source = self.noting(self.snapshot.read(path));
                let Some(source) = source.filter(|it| it.text.len() <= MAX_BYTES) else {
                    continue;
                };
                let package = (self.language == Language::Go).then(|| folder(path));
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

    fn index(&self) -> &FxHashMap<Name, Vec<Rc<str>>> {
        self.index.definers.get_or_init(|| {
            let mut index: FxHashMap<Name, Vec<Rc<str>>> = FxHashMap::default();
            for path in self.kin().into_iter().take(MAX_FILES).map(Rc::<str>::from) {
                let mut add = |name: &str| {
                    index
                        .entry(name.to_lowercase().into())
                        .or_default()
                        .push(path.clone())
                };
                // Where a file is named after its class or its module, none has to be read.
                if !matches!(self.language, Language::Php | Language::Go) {
                    add(module_name(&path));
                } else if let Some(source) = self
                    .noting(self.snapshot.read(&path))
                    .filter(|it| refusal(it).is_none())
                {
                    DEFINITION
                        .captures_iter(&source.text)
                        .for_each(|found| add(&found[1]));
                }
            }
            index
        })
    }

    /// The other files that may define the last part of a label, the likeliest first.
    fn definers(&self, from: FileId, label: &str) -> impl Iterator<Item = FileId> {
        let from = self.source(from);
        let (module, name) = label.rsplit_once('.').unwrap_or(("", label));
        let wanted = module.rsplit('.').next().unwrap_or_default();
        let is_in_module = |path: &str| {
            module_name(path) == wanted || folder(path).rsplit('/').next() == Some(wanted)
        };
        let is_visible = |path: &&Rc<str>| match (self.language, module) {
            (Language::Go, "") => folder(path) == folder(&from.path),
            (Language::Go | Language::Php | Language::Java, _) => {
                module.is_empty() || is_in_module(path)
            }
            _ => true,
        };
        let keys = match self.language {
            Language::Python => vec![wanted],
            // A module's default export has the module's name.
            Language::JavaScript | Language::TypeScript => vec![wanted, name],
            _ => vec![name],
        };
        let is_name = |key: &&str| {
            !key.is_empty()
                && key
                    .chars()
                    .all(|it| it.is_alphanumeric() || it == '_' || it == '-')
        };
        let keys: Vec<&str> = keys.into_iter().filter(is_name).collect();
        let could_be = !keys.is_empty();
        let known = keys
            .into_iter()
            .filter_map(|key| self.index().get(key.to_lowercase().as_str()));
        let mut paths: Vec<Rc<str>> = known.flatten().filter(is_visible).cloned().collect();
        paths.dedup();
        paths.sort_by_key(|path| std::cmp::Reverse(shared_folders(path, &from.path)));
        paths
            .into_iter()
            .take(4)
            .filter_map(|path| self.open(&path))
            .chain(
                could_be
                    .then_some(FileId::MAIN)
                    .filter(|_| module.is_empty() || is_in_module(&self.source(FileId::MAIN).path))
                    .into_iter()
                    .collect::<Vec<_>>(),
            )
    }

    fn classes(&self, from: FileId, label: &str) -> Lineage {
        let key = (from, Name::from(label));
        if let Some(known) = self.lineages.borrow().get(&key) {
            return known.clone();
        }
        let (mut found, mut pending) = (Vec::new(), vec![key.clone()]);
        while let Some((from, label)) = pending.pop().filter(|_| found.len() < MAX_ANCESTORS) {
            let name = label.rsplit('.').next().unwrap_or_default();
            let within = |file: FileId| Some((file, self.unit(file)?.classes.get(name)?.clone()));
            let is_class = name.starts_with(char::is_uppercase) || self.language == Language::Go;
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
        let unit = self.unit(file)?;
        let key = (name.to_ascii_lowercase().into(), owner.map(Name::from));
        let named = unit.functions.get(&key)?.iter();
        named
            .filter(|it| it.name == name || self.language == Language::Php)
            .min_by_key(|it| self::arity(it).abs_diff(arity))
            .cloned()
    }
}

impl Names for Project {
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

    fn lineage(&self, from: FileId, label: &str) -> Vec<Rc<Class>> {
        self.classes(from, label)
            .into_iter()
            .map(|(_, class)| class)
            .collect()
    }

    fn method(&self, from: FileId, class: &str, name: &str, arity: usize) -> Option<Rc<Function>> {
        // An interface's only implementation is by convention named after it.
        let implementation = std::iter::once_with(|| {
            format!("{}Impl", class.rsplit('.').next().unwrap_or_default())
        });
        let implementation = implementation
            .filter(|_| self.language == Language::Java)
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
                    .or_else(|| (self.language == Language::Go).then(beside)?)
            })
    }

    fn definer(&self, from: FileId, label: &str) -> Option<Rc<Function>> {
        let (owner, name) = label.rsplit_once('.').unwrap_or(("", label));
        let is_constant =
            !name.contains(char::is_lowercase) && name.starts_with(char::is_alphabetic);
        let file = match self.classes(from, owner).first() {
            Some((file, _)) => *file,
            None if is_constant => self.definers(from, label).next().unwrap_or(from),
            None if owner.is_empty() && self.language != Language::Php => from,
            None => return None,
        };
        Some(self.module(file)?.top.clone())
    }

    fn module(&self, file: FileId) -> Option<Rc<Module>> {
        Some(self.unit(file)?.module.clone())
    }

    fn is_set_elsewhere(&self, home: FileId, label: &str) -> bool {
        let (path, mut parts) = (&self.source(home).path, label.rsplit('.'));
        let (name, class) = (parts.next().unwrap_or_default(), parts.next());
        let owners = match self.language {
            Language::Go => vec![
                folder(path),
                folder(path).rsplit('/').next().unwrap_or_default(),
            ],
            Language::Python | Language::JavaScript | Language::TypeScript => {
                vec![class.unwrap_or(module_name(path))]
            }
            _ => Vec::from_iter(class),
        };
        owners
            .into_iter()
            .any(|owner| self.assigned().contains(&(owner.into(), name.into())))
    }

    fn quote(&self, span: Span) -> String {
        self.source(span.file)
            .quote(span.start as usize..span.end as usize)
    }
}
