//! What a check is pointed at, and the project around it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::lang::frontend;
use crate::source::{Language, Snapshot, SourceFile, WorkTree, any_path, tree_path};

pub(crate) struct Target {
    pub(super) snapshot: Snapshot,
    /// The project's folder; `None` for text that has none.
    pub(super) root: Option<PathBuf>,
    /// The checked file or folder within the project; empty for all of it.
    pub(super) path: String,
    pub(super) is_folder: bool,
    /// For a file, its language. For a folder, the only language to check.
    language: Option<Language>,
    pub(super) origin: Origin,
}

/// All that a target is opened from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    project: Project,
    path: String,
    is_folder: bool,
    language: Option<Language>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Project {
    Folder(#[serde(with = "any_path")] PathBuf),
    Commit(#[serde(with = "any_path")] PathBuf, String),
    Text(String),
}

impl Target {
    pub(super) fn new(origin: Origin) -> Result<Self> {
        let (snapshot, root) = match &origin.project {
            Project::Folder(root) => (Snapshot::folder(root)?, Some(root.clone())),
            Project::Commit(repo, name) => (Snapshot::commit(repo, name)?, Some(canonical(repo)?)),
            Project::Text(text) => {
                let file = SourceFile::new(&origin.path, text.clone());
                (Snapshot::empty().with_file(file), None)
            }
        };
        Ok(Self {
            snapshot,
            root,
            path: origin.path.clone(),
            is_folder: origin.is_folder,
            language: origin.language,
            origin,
        })
    }

    /// A file or folder, in `root`, or else in its git work tree, or else in its own folder.
    pub fn open(path: &Path, root: Option<&Path>, language: Option<Language>) -> Result<Self> {
        let path = canonical(path)?;
        let is_folder = path.is_dir();
        let own_folder = path.parent().filter(|_| !is_folder).unwrap_or(&path);
        let root = match root {
            Some(root) => canonical(root)?,
            None => WorkTree::enclosing(&path).map_or_else(|| own_folder.to_owned(), |t| t.root),
        };
        let inner = path.strip_prefix(&root).ok();
        let inner =
            inner.with_context(|| format!("{} is outside {}", path.display(), root.display()))?;
        let target = Self::new(Origin {
            path: tree_path(&inner.to_string_lossy()).unwrap_or_default(),
            project: Project::Folder(root),
            is_folder,
            language,
        })?;
        let is_readable = is_folder || target.snapshot.contains(&target.path);
        ensure!(is_readable, "{} is not a regular file", path.display());
        Ok(target)
    }

    /// A commit of a repository, which may be bare.
    pub fn commit(repo: &Path, name: &str) -> Result<Self> {
        Self::new(Origin {
            project: Project::Commit(repo.to_owned(), name.to_owned()),
            path: String::new(),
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
            path,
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

    pub fn language_of(&self, file: &str) -> Option<Language> {
        let given = self.language.filter(|_| !self.is_folder);
        given.or_else(|| Language::from_path(file))
    }

    /// Whether a path of the project is the target or lies in it.
    pub(super) fn holds(&self, path: &str) -> bool {
        let rest = path.strip_prefix(&self.path);
        self.path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether a file that the target holds must be analysed before the target can be safe.
    pub(super) fn wants(&self, path: &str) -> bool {
        match self.language {
            _ if !self.is_folder => true,
            Some(only) => Language::from_path(path).is_some_and(|own| own.mixes_with(only)),
            None => Language::is_code(path),
        }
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

fn canonical(path: &Path) -> Result<PathBuf> {
    let canonical = path.canonicalize();
    canonical.with_context(|| format!("cannot open {}", path.display()))
}
