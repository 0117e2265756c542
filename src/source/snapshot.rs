//! One state of a project: a base that is only read, under an overlay in memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};

use super::folder::Folder;
use super::git::{Commit, Submodules};
use super::text::too_large;
use super::{Digest, MAX_CODE, SourceFile, decode, key_of, tree_path};

/// The files of a project. Clones share their base, and a path that would leave the tree names
/// no file.
#[derive(Clone)]
pub(crate) struct Snapshot {
    base: Arc<Base>,
    /// `None` hides a file of the base.
    overlay: Arc<BTreeMap<String, Option<Overlaid>>>,
    /// Empty unless the base is watched.
    reads: Arc<Mutex<Option<Reads>>>,
}

/// What was taken from a base that could be different next time.
#[derive(Default)]
struct Reads {
    seen: HashSet<String>,
    new: Vec<(String, Digest)>,
}

/// Stands for the list of files where a path is expected.
const LISTING: &str = "";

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

    /// What git's index holds under a canonical folder.
    pub fn staged(folder: &Path) -> Result<Self> {
        Ok(Self::over(Base::Commit(Commit::staged(folder)?)))
    }

    fn over(base: Base) -> Self {
        Self {
            base: Arc::new(base),
            overlay: Arc::default(),
            reads: Arc::default(),
        }
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.base, &other.base) && Arc::ptr_eq(&self.overlay, &other.overlay)
    }

    /// The id of the base's tree, if it is a commit.
    pub fn tree(&self) -> Option<&str> {
        match &*self.base {
            Base::Commit(commit) => Some(commit.tree()),
            Base::Nothing | Base::Folder(_) => None,
        }
    }

    /// Gives the paths of the base that any clone has looked at since the last call, each with its
    /// [state](Self::state). The first call starts the watch. Of a commit only missing text can change.
    pub fn new_reads(&self) -> Vec<(String, Digest)> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut reads.get_or_insert_default().new)
    }

    fn note(&self, path: &str) {
        if let Some(reads) = &mut *self.reads.lock().unwrap_or_else(PoisonError::into_inner)
            && reads.seen.insert(path.to_owned())
        {
            reads.new.push((path.to_owned(), self.state(path)));
        }
    }

    /// A digest of what the base has at a path.
    pub fn state(&self, path: &str) -> Digest {
        match &*self.base {
            Base::Nothing => Digest::of(()),
            Base::Folder(folder) if path == LISTING => Digest::of(&folder.listing().files),
            Base::Folder(folder) => Digest::of((folder.digest(path), folder.is_executable(path))),
            Base::Commit(commit) => Digest::of(commit.read(path, MAX_CODE).ok()),
        }
    }

    /// The base, if it is a folder, once the path has been noted.
    fn folder_at(&self, path: &str) -> Option<&Folder> {
        let Base::Folder(folder) = &*self.base else {
            return None;
        };
        self.note(path);
        Some(folder)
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
    /// Gives `None` if there is no such file, and also if it is too large or the clone lacks its
    /// text: to an analysis that is like any other absent header.
    pub fn read(&self, path: &str) -> Result<Option<Arc<SourceFile>>> {
        let Some(path) = tree_path(path) else {
            return Ok(None);
        };
        if let Some(entry) = self.overlay.get(&path) {
            return Ok(entry.as_ref().map(|entry| entry.file.clone()));
        }
        Ok(self
            .base_bytes(&path, MAX_CODE)?
            .map(|bytes| Arc::new(SourceFile::new(path, decode(bytes)))))
    }

    fn base_bytes(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let Base::Commit(commit) = &*self.base else {
            return self
                .folder_at(path)
                .map_or(Ok(None), |it| it.read(path, limit));
        };
        let bytes = commit.read(path, limit)?;
        if bytes.is_none() {
            self.note(path);
        }
        Ok(bytes)
    }

    /// A listed file as it is stored, for another program. One of the overlay is UTF-8.
    pub fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.overlay.get(path) {
            Some(entry) => Ok(entry.as_ref().map(|it| it.file.text.clone().into_bytes())),
            None => self.base_bytes(path, usize::MAX),
        }
    }

    pub fn is_executable(&self, path: &str) -> bool {
        match &*self.base {
            Base::Commit(commit) => commit.is_executable(path),
            _ => self
                .folder_at(path)
                .is_some_and(|it| it.is_executable(path)),
        }
    }

    /// Like [`Self::read`], but a file that is listed without its text is an error.
    pub fn read_listed(&self, path: &str) -> Result<Option<Arc<SourceFile>>> {
        let file = self.read(path)?;
        match &*self.base {
            _ if file.is_some() || !self.contains(path) => Ok(file),
            Base::Commit(commit) if commit.lacks(path) => {
                bail!("the clone lacks the text of {path}")
            }
            _ => bail!(too_large(path, MAX_CODE)),
        }
    }

    /// Like [`Self::read_listed`], for a file that must exist.
    pub fn require(&self, path: &str) -> Result<Arc<SourceFile>> {
        self.read_listed(path)?
            .with_context(|| format!("{path} does not exist"))
    }

    /// Every file, sorted.
    pub fn paths(&self) -> Result<Vec<String>> {
        let mut paths = match &*self.base {
            Base::Commit(commit) => commit.paths()?,
            _ => self
                .folder_at(LISTING)
                .map(|it| it.listing().files.clone())
                .unwrap_or_default(),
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
            Base::Commit(commit) => commit.unreadable(),
            Base::Nothing => &[],
        }
    }

    /// Only a commit or the index has any.
    pub fn submodules(&self) -> Result<Submodules> {
        match &*self.base {
            Base::Commit(commit) => commit.submodules(),
            Base::Nothing | Base::Folder(_) => Ok(Submodules::new()),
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
            Base::Commit(commit) => commit.content_key(&path),
            _ => self.folder_at(&path)?.content_key(&path),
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
