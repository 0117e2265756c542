//! What a check is pointed at, and the project around it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::lang::frontend;
use crate::source::{
    Container, Language, Snapshot, SourceFile, Unread, WorkTree, any_path, lacks_ending,
    script_language, tree_path,
};

pub(crate) struct Target {
    pub(super) snapshot: Snapshot,
    /// The project's folder; `None` for text that has none.
    pub root: Option<PathBuf>,
    /// The checked file or folder within the project; empty for all of it, and for several paths.
    pub(super) path: String,
    /// Its files are chosen by their kinds, as those of a folder are.
    pub(super) is_folder: bool,
    /// For a file, its language. For a folder, the only language to check.
    language: Option<Language>,
    pub(super) origin: Origin,
}

/// All that a target is opened from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    project: Project,
    paths: Vec<String>,
    is_folder: bool,
    language: Option<Language>,
    /// The least that a file in another language must weigh to rule out `safe`, if any does.
    minded: Option<Unread>,
}

/// What a file is to a check.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Code(Language),
    Holder(Container),
    Other(Unread),
    NoCode,
}

#[derive(Clone, Serialize, Deserialize)]
enum Project {
    Folder(#[serde(with = "any_path")] PathBuf),
    Staged(#[serde(with = "any_path")] PathBuf),
    Commit(#[serde(with = "any_path")] PathBuf, String),
    Text(String),
}

impl Target {
    pub(super) fn new(origin: Origin) -> Result<Self> {
        let path = match &origin.paths[..] {
            [only] => only.clone(),
            _ => String::new(),
        };
        let (snapshot, root) = match &origin.project {
            Project::Folder(root) => (Snapshot::folder(root)?, Some(root.clone())),
            Project::Staged(root) => (Snapshot::staged(root)?, Some(root.clone())),
            Project::Commit(repo, name) => (Snapshot::commit(repo, name)?, Some(canonical(repo)?)),
            Project::Text(text) => {
                let file = SourceFile::new(&path, text.clone());
                (Snapshot::empty().with_file(file), None)
            }
        };
        Ok(Self {
            snapshot,
            root,
            path,
            is_folder: origin.is_folder,
            language: origin.language,
            origin,
        })
    }

    /// Files and folders, in `root`, or else in their git work tree, or else in the folder that
    /// holds them all. If `is_staged`, their text is that of git's index.
    pub fn open(
        given: &[PathBuf],
        root: Option<&Path>,
        language: Option<Language>,
        is_staged: bool,
    ) -> Result<Self> {
        let resolve = if is_staged { staged_path } else { canonical };
        let paths = given
            .iter()
            .map(|it| resolve(it))
            .collect::<Result<Vec<_>>>()?;
        let holds_all = |it: &&Path| it.is_dir() && paths.iter().all(|path| path.starts_with(it));
        let shared = paths.first().and_then(|it| it.ancestors().find(holds_all));
        let shared = shared.context("there is no path to check")?;
        let root = match root {
            Some(root) => canonical(root)?,
            None => WorkTree::enclosing(shared).map_or_else(|| shared.to_owned(), |t| t.root),
        };
        let within = |path: &PathBuf| {
            let inner = path.strip_prefix(&root).ok();
            let outside = || format!("{} is outside {}", path.display(), root.display());
            Ok(tree_path(&inner.with_context(outside)?.to_string_lossy()).unwrap_or_default())
        };
        let target = Self::new(Origin {
            paths: paths.iter().map(within).collect::<Result<_>>()?,
            // A hook is given whatever is staged, be that one document.
            is_folder: paths.len() > 1 || paths[0].is_dir() || is_staged && language.is_none(),
            project: if is_staged {
                Project::Staged
            } else {
                Project::Folder
            }(root),
            language,
            minded: Some(Unread::Program),
        })?;
        let lack = if is_staged {
            "in the index"
        } else {
            "a regular file"
        };
        for (path, inner) in paths.iter().zip(&target.origin.paths) {
            let is_link = || is_staged && target.snapshot.unreadable().contains(inner);
            let is_there = path.is_dir() || target.snapshot.contains(inner) || is_link();
            ensure!(is_there, "{} is not {lack}", path.display());
        }
        Ok(target)
    }

    /// Chooses the least that a file in another language must weigh to rule out `safe`.
    pub fn minding(mut self, least: Option<Unread>) -> Self {
        self.origin.minded = least;
        self
    }

    pub(super) fn minds(&self, weight: Unread) -> bool {
        self.origin.minded.is_some_and(|least| weight >= least)
    }

    pub(super) fn is_staged(&self) -> bool {
        matches!(self.origin.project, Project::Staged(_))
    }

    /// A commit of a repository, which may be bare.
    pub fn commit(repo: &Path, name: &str) -> Result<Self> {
        Self::new(Origin {
            project: Project::Commit(repo.to_owned(), name.to_owned()),
            paths: vec![String::new()],
            minded: Some(Unread::Program),
            is_folder: true,
            language: None,
        })
    }

    /// Text that stands alone, such as standard input. Its name or `language` gives its language.
    pub fn text(text: String, name: Option<&str>, language: Option<Language>) -> Result<Self> {
        let name = name.filter(|name| *name != "-").and_then(tree_path);
        let language = language.or_else(|| Language::from_path(name.as_ref()?));
        let language = language.context("standard input needs --language")?;
        let path = name.unwrap_or_else(|| format!("stdin.{}", language.endings()[0]));
        Self::new(Origin {
            project: Project::Text(frontend(language).as_file(&text)),
            paths: vec![path],
            minded: Some(Unread::Program),
            is_folder: false,
            language: Some(language),
        })
    }

    /// Whether a file on disk lies in the project.
    pub fn is_around(&self, path: &Path) -> bool {
        let folder = std::path::absolute(path)
            .ok()
            .and_then(|it| canonical(it.parent()?).ok());
        self.root
            .as_ref()
            .zip(folder)
            .is_some_and(|(root, folder)| folder.starts_with(root))
    }

    pub(super) fn kind(&self, path: &str) -> Kind {
        self.kind_in(&self.snapshot, path)
    }

    /// Whether a file's earlier text can be read, and was the same kind of code. If not, it was
    /// never judged, and all of the file is new.
    pub(super) fn continues(&self, before: &Snapshot, path: &str) -> bool {
        before.read_listed(path).is_ok() && self.kind_in(before, path) == self.kind(path)
    }

    fn kind_in(&self, snapshot: &Snapshot, path: &str) -> Kind {
        let given = self.language.filter(|_| !self.is_folder);
        let fits = |it: &Container| given.is_none_or(|given| given.mixes_with(it.language()));
        if let Some(container) = Container::of(path).filter(|it| self.root.is_some() && fits(it)) {
            return Kind::Holder(container);
        }
        if let Some(language) = given.or_else(|| Language::from_path(path)) {
            return Kind::Code(language);
        }
        let script = match lacks_ending(path).then(|| snapshot.read(path)) {
            Some(Ok(source)) => source.and_then(|it| script_language(&it.text)),
            // What cannot be opened may be a script.
            Some(Err(_)) => Some(None),
            None => None,
        };
        match script {
            Some(language) => language.map_or(Kind::Other(Unread::Program), Kind::Code),
            None => Unread::of(path).map_or(Kind::NoCode, Kind::Other),
        }
    }

    /// The language of a file that is code as a whole.
    pub fn language_of(&self, file: &str) -> Option<Language> {
        match self.kind(file) {
            Kind::Code(language) => Some(language),
            _ => None,
        }
    }

    /// The language in which a file is analysed.
    pub(super) fn read_as(&self, file: &str) -> Option<Language> {
        match self.kind(file) {
            Kind::Code(language) => Some(language),
            Kind::Holder(container) => Some(container.language()),
            Kind::Other(_) | Kind::NoCode => None,
        }
    }

    /// What follows the nearest of the target's paths in a path of the project, if one holds it.
    pub(super) fn rest_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let rests = self
            .origin
            .paths
            .iter()
            .filter_map(|own| rest_after(own, path));
        rests.min_by_key(|it| it.len())
    }

    /// Whether a path counts although git may ignore it: it is among the `known` files, or it was
    /// named, by itself or by a folder of which git knows nothing.
    pub(super) fn shows<'t>(&'t self, known: &'t BTreeSet<String>) -> impl Fn(&str) -> bool + 't {
        let is_unknown = |own: &&String| {
            let mut near = known
                .range((*own).clone()..)
                .take_while(|it| it.starts_with(*own));
            !own.is_empty() && !near.any(|it| rest_after(own, it).is_some())
        };
        let named = Vec::from_iter(self.origin.paths.iter().filter(is_unknown));
        move |path| known.contains(path) || named.iter().any(|own| rest_after(own, path).is_some())
    }

    /// Whether a path of the project is part of the target.
    pub(super) fn holds(&self, path: &str) -> bool {
        self.rest_of(path).is_some()
    }

    /// Whether a file that the target holds must be analysed before the target can be safe.
    pub(super) fn wants(&self, path: &str) -> bool {
        match (self.language.filter(|_| self.is_folder), self.kind(path)) {
            (Some(only), _) => self.read_as(path).is_some_and(|own| own.mixes_with(only)),
            (_, Kind::Code(_) | Kind::Holder(_)) => true,
            (_, Kind::Other(weight)) if self.is_folder => self.minds(weight),
            (_, Kind::Other(_)) => self.origin.minded.is_some(),
            (_, Kind::NoCode) => !self.is_folder,
        }
    }

    /// Whether a file is in a language that is not read, unless only one language is asked about.
    pub(super) fn is_foreign(&self, path: &str) -> bool {
        self.language.is_none() && matches!(self.kind(path), Kind::Other(_))
    }

    /// The target's file that a user's name stands for: a path from the target, from the
    /// project's root or from the working directory.
    pub(super) fn find(&self, name: &str) -> Result<String> {
        let Some(root) = &self.root else {
            return Ok(self.path.clone());
        };
        let beside = if self.is_folder { "." } else { ".." };
        let on_disk = canonical(Path::new(name)).ok();
        let on_disk =
            on_disk.and_then(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()));
        let in_target = tree_path(name).map(|name| format!("./{}/{beside}/{name}", self.path));
        [in_target, Some(name.to_owned()), on_disk]
            .into_iter()
            .filter_map(|guess| tree_path(&guess?))
            .find(|path| self.holds(path) && self.snapshot.contains(path))
            .with_context(|| format!("{name} is not among the checked files"))
    }
}

/// What follows a file or a folder in a path that it holds.
fn rest_after<'p>(own: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(own)?;
    (own.is_empty() || rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// A file of the index may be gone from the disk, or be a link there.
fn staged_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = path.ancestors().find(|it| it.is_dir()).unwrap_or(&path);
    Ok(canonical(folder)?.join(path.strip_prefix(folder)?))
}

fn canonical(path: &Path) -> Result<PathBuf> {
    let canonical = path.canonicalize();
    canonical.with_context(|| format!("cannot open {}", path.display()))
}
