//! A folder as the base of a snapshot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{Digest, key_of};

pub(super) struct Folder {
    /// Canonical, so that a resolved link can be compared with it.
    root: PathBuf,
    listing: OnceLock<Listing>,
}

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<String>,
    /// Folders that cannot be read, and links that are broken or leave the tree.
    pub unreadable: Vec<String>,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let canonical = root
            .canonicalize()
            .with_context(|| format!("cannot open {}", root.display()))?;
        ensure!(canonical.is_dir(), "{} is not a folder", root.display());
        Ok(Self {
            root: canonical,
            listing: OnceLock::new(),
        })
    }

    pub fn identity(&self) -> u64 {
        key_of(&self.root)
    }

    /// A file of more than `limit` bytes is not read.
    pub fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let fits = |real: &PathBuf| !real.metadata().is_ok_and(|it| it.len() > limit as u64);
        let read = |real: PathBuf| {
            fs::read(&real).with_context(|| format!("cannot read {}", real.display()))
        };
        self.resolve_file(path).filter(fits).map(read).transpose()
    }

    pub fn content_key(&self, path: &str) -> Option<u64> {
        let real = self.resolve_file(path)?;
        let metadata = real.metadata().ok()?;
        Some(key_of((real, metadata.len(), metadata.modified().ok())))
    }

    pub fn digest(&self, path: &str) -> Option<Digest> {
        Digest::of_path(&self.resolve_file(path)?).ok()
    }

    pub fn is_executable(&self, path: &str) -> bool {
        let metadata = self
            .resolve_file(path)
            .and_then(|real| real.metadata().ok());
        metadata.is_some_and(|it| it.permissions().mode() & 0o111 != 0)
    }

    pub fn listing(&self) -> &Listing {
        self.listing.get_or_init(|| self.walk())
    }

    /// Follows links, as long as they end inside the tree.
    fn resolve(&self, path: &str) -> Option<PathBuf> {
        let real = self.root.join(path).canonicalize().ok()?;
        real.starts_with(&self.root).then_some(real)
    }

    fn resolve_file(&self, path: &str) -> Option<PathBuf> {
        self.resolve(path).filter(|real| real.is_file())
    }

    fn relative(&self, path: &Path) -> String {
        let inner = path.strip_prefix(&self.root).unwrap_or(path);
        let parts: Vec<_> = inner.iter().map(|part| part.to_string_lossy()).collect();
        parts.join("/")
    }

    fn walk(&self) -> Listing {
        let mut listing = Listing::default();
        let entries = WalkDir::new(&self.root).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = self.relative(error.path().unwrap_or(&self.root));
                    listing.unreadable.push(path);
                    continue;
                }
            };
            let path = self.relative(entry.path());
            if entry.file_type().is_file() {
                listing.files.push(path);
            } else if !entry.file_type().is_dir() {
                match self.resolve(&path) {
                    Some(real) if real.is_file() => listing.files.push(path),
                    // Its files are listed under their real names.
                    Some(real) if real.is_dir() => {}
                    _ => listing.unreadable.push(path),
                }
            }
        }
        listing.unreadable.sort();
        listing
    }
}
