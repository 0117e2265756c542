//! The other files of a project, the nearest first, and which of them define a name.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::frontend;
use crate::source::{Language, Snapshot, SourceFile};

/// A definition is looked for in this much text, the nearest files first.
pub(super) const MAX_BYTES: usize = 16 << 20;
/// How many files' definitions a run remembers.
const REMEMBERED_FILES: usize = 50_000;

#[derive(Clone, Default)]
struct Defined {
    keys: Arc<[u64]>,
    /// How much text was read for them.
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Listing {
    Definitions,
    Words,
}

/// What each file defines or names, by its content. All threads of a run share it.
#[derive(Default)]
pub(crate) struct Definitions(Mutex<FxHashMap<(u64, Language, Listing), Defined>>);

/// It outlasts the versions of the main file.
pub(crate) struct Index {
    snapshot: Snapshot,
    main: String,
    language: Language,
    is_listed: fn(&str) -> bool,
    definitions: Arc<Definitions>,
    nearest: OnceCell<Vec<(String, OnceCell<Defined>)>>,
    failure: OnceCell<String>,
}

pub(crate) fn key(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The last part of the name by which a file is imported.
pub(super) fn module_name(path: &str) -> &str {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut parts = stem.rsplit('/');
    parts
        .find(|part| !matches!(*part, "index" | "__init__"))
        .unwrap_or_default()
}

/// The keys of all the words of a file, in order.
fn words_of(source: &SourceFile) -> Vec<u64> {
    let words = source
        .text
        .split(|it: char| !it.is_alphanumeric() && it != '_');
    let mut keys = Vec::from_iter(FxHashSet::from_iter(words.map(key)));
    keys.sort_unstable();
    keys
}

/// Orders paths by how near they lie to `from`.
pub(crate) fn distance(path: &str, from: &str) -> (Reverse<usize>, usize) {
    let pairs = folder(path).split('/').zip(folder(from).split('/'));
    let shared = pairs.take_while(|(a, b)| a == b).count();
    (Reverse(shared), path.matches('/').count())
}

impl Index {
    /// Of the other files that mix with the language, it has those that are `is_listed`.
    pub fn new(
        snapshot: &Snapshot,
        (main, language): (&str, Language),
        is_listed: fn(&str) -> bool,
        definitions: Arc<Definitions>,
    ) -> Self {
        Index {
            snapshot: snapshot.clone(),
            main: main.to_owned(),
            language,
            is_listed,
            definitions,
            nearest: OnceCell::new(),
            failure: OnceCell::new(),
        }
    }

    /// The first failure to read the project. It must end a scan, or the result would vary.
    pub fn failure(&self) -> Option<anyhow::Error> {
        self.failure.get().map(|cause| anyhow!("{cause}"))
    }

    fn noting<T: Default>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.get_or_init(|| format!("{error:#}"));
            T::default()
        })
    }

    /// Any file but the main one.
    pub fn read(&self, path: &str) -> Option<Arc<SourceFile>> {
        self.noting(self.snapshot.read(path))
    }

    pub fn contains(&self, path: &str) -> bool {
        self.snapshot.contains(path)
    }

    /// Every file of the project.
    pub fn paths(&self) -> Vec<String> {
        self.noting(self.snapshot.paths())
    }

    fn nearest(&self) -> &[(String, OnceCell<Defined>)] {
        self.nearest.get_or_init(|| {
            let mut paths = self.paths();
            paths.retain(|path| {
                let language = Language::from_path(path);
                let is_kin = language.is_some_and(|it| it.mixes_with(self.language));
                is_kin && *path != self.main && (self.is_listed)(path)
            });
            paths.sort_by_cached_key(|path| distance(path, &self.main));
            paths.into_iter().map(|it| (it, OnceCell::new())).collect()
        })
    }

    /// The texts of all listed files. Each is read when it is reached.
    pub fn sources(&self) -> impl Iterator<Item = Arc<SourceFile>> {
        self.nearest()
            .iter()
            .filter_map(|(path, _)| self.read(path))
    }

    /// The files that seem to define a name, each with its place in the list. The search goes
    /// only as far as they are asked for.
    pub fn defining(&self, name: &str) -> impl Iterator<Item = (usize, &str)> + use<'_> {
        let (wanted, mut bytes) = (key(name), 0);
        let answers = self.nearest().iter().map_while(move |(path, known)| {
            let defined = (bytes < MAX_BYTES).then(|| known.get_or_init(|| self.defined(path)))?;
            bytes += defined.bytes;
            Some(defined.keys.contains(&wanted).then_some(&**path))
        });
        answers
            .enumerate()
            .filter_map(|(at, path)| Some((at, path?)))
    }

    /// The nearest files that have all of some words, each with its place in the list, and whether
    /// there may be more than `most_files` or beyond the nearest `most_bytes`.
    pub fn mentioning(
        &self,
        words: &[&str],
        most_files: usize,
        most_bytes: usize,
    ) -> (Vec<(usize, &str)>, bool) {
        // A module's name may be several words.
        let parts = words.iter().flat_map(|it| it.split(['-', '.', '$']));
        let keys = Vec::from_iter(parts.filter(|it| !it.is_empty()).map(key));
        let (mut found, mut bytes) = (Vec::new(), 0);
        for (at, (path, _)) in self.nearest().iter().enumerate() {
            if bytes >= most_bytes {
                return (found, true);
            }
            let own = self.remembered(path, Listing::Words, words_of);
            bytes += own.bytes;
            if keys.iter().all(|it| own.keys.binary_search(it).is_ok()) {
                if found.len() == most_files {
                    return (found, true);
                }
                found.push((at, &**path));
            }
        }
        (found, false)
    }

    /// Whether a file seems to define a name, however far away it is.
    pub fn defines(&self, path: &str, name: &str) -> bool {
        self.defined(path).keys.contains(&key(name))
    }

    fn defined(&self, path: &str) -> Defined {
        let Some(find) = frontend(self.language).definitions() else {
            let keys = [key(&module_name(path).to_lowercase())].into();
            return Defined { keys, bytes: 0 };
        };
        self.remembered(path, Listing::Definitions, find)
    }

    fn remembered(
        &self,
        path: &str,
        listing: Listing,
        find: fn(&SourceFile) -> Vec<u64>,
    ) -> Defined {
        let content = self
            .snapshot
            .content_key(path)
            .zip(Language::from_path(path));
        let content = content.map(|(key, language)| (key, language, listing));
        let known = || (self.definitions.0.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(names) = content.and_then(|it| known().get(&it).cloned()) {
            return names;
        }
        let Some((source, content)) = self.read(path).zip(content) else {
            return Defined::default();
        };
        let (keys, bytes) = (find(&source).into(), source.text.len());
        let (names, mut known) = (Defined { keys, bytes }, known());
        if known.len() >= REMEMBERED_FILES {
            known.clear();
        }
        known.insert(content, names.clone());
        names
    }
}
