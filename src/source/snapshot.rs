//! One state of a project: a base that is only read, under an overlay in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::folder::Folder;
use super::git::Commit;
use super::{SourceFile, decode, key_of, tree_path};

/// The files of a project. Clones share their base, and a path that would leave the tree names
/// no file.
#[derive(Clone)]
pub(crate) struct Snapshot {
    base: Arc<Base>,
    /// `None` hides a file of the base.
    overlay: Arc<BTreeMap<String, Option<Overlaid>>>,
}

enum Base {
    Nothing,
    Folder(Folder),
    Commit(Commit),
}

#[derive(Clone)]
struct Overlaid {
    file: Arc<SourceFile>,
    key: u64,
}

impl Snapshot {
    pub fn empty() -> Self {
        Self::over(Base::Nothing)
    }

    pub fn folder(root: &Path) -> Result<Self> {
        Ok(Self::over(Base::Folder(Folder::open(root)?)))
    }

    /// A commit of a git repository, which may be bare.
    pub fn commit(repo: &Path, name: &str) -> Result<Self> {
        Ok(Self::over(Base::Commit(Commit::open(repo, name)?)))
    }

    fn over(base: Base) -> Self {
        Self {
            base: Arc::new(base),
            overlay: Arc::default(),
        }
    }

    /// This snapshot with a file added or replaced.
    pub fn with_file(&self, file: SourceFile) -> Self {
        let key = key_of(&file.text);
        let path = file.path.clone();
        let file = Arc::new(file);
        self.with_entry(&path, Some(Overlaid { file, key }))
    }

    pub fn without_file(&self, path: &str) -> Self {
        self.with_entry(path, None)
    }

    fn with_entry(&self, path: &str, entry: Option<Overlaid>) -> Self {
        let mut changed = self.clone();
        if let Some(path) = tree_path(path) {
            Arc::make_mut(&mut changed.overlay).insert(path, entry);
        }
        changed
    }

    /// Reads a file. Files of the base are not cached.
    ///
    /// Gives `None` if there is no such file, and also if a commit lists it but the clone lacks its
    /// text: to an analysis that is like any other absent header.
    pub fn read(&self, path: &str) -> Result<Option<Arc<SourceFile>>> {
        let Some(path) = tree_path(path) else {
            return Ok(None);
        };
        if let Some(entry) = self.overlay.get(&path) {
            return Ok(entry.as_ref().map(|entry| entry.file.clone()));
        }
        Ok(self
            .base_bytes(&path)?
            .map(|bytes| Arc::new(SourceFile::new(path, decode(bytes)))))
    }

    fn base_bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match &*self.base {
            Base::Nothing => Ok(None),
            Base::Folder(folder) => folder.read(path),
            Base::Commit(commit) => commit.read(path),
        }
    }

    /// A listed file as it is stored, for another program. One of the overlay is UTF-8.
    pub fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.overlay.get(path) {
            Some(entry) => Ok(entry.as_ref().map(|it| it.file.text.clone().into_bytes())),
            None => self.base_bytes(path),
        }
    }

    pub fn is_executable(&self, path: &str) -> bool {
        match &*self.base {
            Base::Nothing => false,
            Base::Folder(folder) => folder.is_executable(path),
            Base::Commit(commit) => commit.is_executable(path),
        }
    }

    /// Like [`Self::read`], but a file that is listed without its text is an error.
    pub fn read_listed(&self, path: &str) -> Result<Option<Arc<SourceFile>>> {
        let file = self.read(path)?;
        ensure!(
            file.is_some() || !self.contains(path),
            "the clone lacks the text of {path}"
        );
        Ok(file)
    }

    /// Every file, sorted.
    pub fn paths(&self) -> Result<Vec<String>> {
        let mut paths = match &*self.base {
            Base::Nothing => Vec::new(),
            Base::Folder(folder) => folder.listing().files.clone(),
            Base::Commit(commit) => commit.paths()?,
        };
        paths.retain(|path| !self.overlay.contains_key(path));
        let overlaid = self.overlay.iter().filter(|(_, entry)| entry.is_some());
        paths.extend(overlaid.map(|(path, _)| path.clone()));
        paths.sort();
        Ok(paths)
    }

    /// The only paths at which two snapshots can differ, if they share their base.
    pub(super) fn overlaid_paths(&self, other: &Self) -> Option<BTreeSet<String>> {
        let paths = self.overlay.keys().chain(other.overlay.keys());
        Arc::ptr_eq(&self.base, &other.base).then(|| paths.cloned().collect())
    }

    /// What [`Self::paths`] had to pass over: closed folders, and links that leave the tree.
    pub fn unreadable(&self) -> &[String] {
        match &*self.base {
            Base::Folder(folder) => &folder.listing().unreadable,
            Base::Nothing | Base::Commit(_) => &[],
        }
    }

    pub fn contains(&self, path: &str) -> bool {
        self.content_key(path).is_some()
    }

    /// A key for a file's text that costs no read. Equal keys mean equal text; equal text may
    /// have different keys.
    pub fn content_key(&self, path: &str) -> Option<u64> {
        let path = tree_path(path)?;
        if let Some(entry) = self.overlay.get(&path) {
            return entry.as_ref().map(|entry| entry.key);
        }
        match &*self.base {
            Base::Nothing => None,
            Base::Folder(folder) => folder.content_key(&path),
            Base::Commit(commit) => commit.content_key(&path),
        }
    }

    /// A key that is equal for snapshots whose base and overlay are the same apart from `except`.
    pub fn context_key(&self, except: &str) -> u64 {
        let base = match &*self.base {
            Base::Nothing => None,
            Base::Folder(folder) => Some(folder.identity()),
            Base::Commit(commit) => Some(commit.identity()),
        };
        let except = tree_path(except);
        let overlay: Vec<_> = self
            .overlay
            .iter()
            .filter(|(path, _)| Some(*path) != except.as_ref())
            .map(|(path, entry)| (path, entry.as_ref().map(|entry| entry.key)))
            .collect();
        key_of((base, overlay))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn text(snapshot: &Snapshot, path: &str) -> Option<String> {
        snapshot.read(path).unwrap().map(|file| file.text.clone())
    }

    #[test]
    fn the_overlay_adds_replaces_and_hides() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("b.c"), "b").unwrap();
        fs::write(root.path().join("c.c"), "c").unwrap();
        let base = Snapshot::folder(root.path()).unwrap();
        let changed = base
            .with_file(SourceFile::new("a.c", "new"))
            .with_file(SourceFile::new("b.c", "changed"))
            .without_file("c.c");
        assert_eq!(changed.paths().unwrap(), ["a.c", "b.c"]);
        assert_eq!(text(&changed, "./b.c").as_deref(), Some("changed"));
        assert!(!changed.contains("c.c"));
        assert_eq!(text(&base, "b.c").as_deref(), Some("b"));
    }

    #[test]
    fn the_context_key_ignores_one_file_only() {
        let one = Snapshot::empty().with_file(SourceFile::new("a.c", "1"));
        let two = Snapshot::empty().with_file(SourceFile::new("a.c", "2"));
        assert_eq!(one.context_key("a.c"), two.context_key("a.c"));
        assert_ne!(one.context_key("b.c"), two.context_key("b.c"));
        assert_ne!(one.content_key("a.c"), two.content_key("a.c"));
    }

    #[cfg(unix)]
    #[test]
    fn links_are_followed_only_inside_the_tree() {
        use std::os::unix::fs::symlink;

        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("project");
        fs::create_dir(&root).unwrap();
        fs::write(outer.path().join("outside.c"), "outside").unwrap();
        fs::write(root.join("a.c"), "a").unwrap();
        symlink("a.c", root.join("in.c")).unwrap();
        symlink("../outside.c", root.join("out.c")).unwrap();
        symlink("..", root.join("up")).unwrap();

        let snapshot = Snapshot::folder(&root).unwrap();
        assert_eq!(snapshot.paths().unwrap(), ["a.c", "in.c"]);
        assert_eq!(snapshot.unreadable(), ["out.c", "up"]);
        assert_eq!(text(&snapshot, "in.c").as_deref(), Some("a"));
        for path in ["out.c", "up/outside.c", "../outside.c"] {
            assert_eq!(text(&snapshot, path), None, "{path}");
        }
    }

    #[test]
    fn a_commit_name_cannot_be_an_option() {
        let error = Snapshot::commit(Path::new("."), "--all").err().unwrap();
        assert_eq!(error.to_string(), "`--all` is not a commit name");
    }
}
