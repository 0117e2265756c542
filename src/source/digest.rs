//! Digests that are strong enough to stand for their content in a cache.

use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Snapshot;

/// Names the code, rules and queries that this program was built from.
pub(crate) const BUILD: &str = env!("SECORACLE_BUILD");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(pub [u8; 32]);

struct Feed(blake3::Hasher);

impl Hasher for Feed {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        super::key_of(self.0.finalize().as_bytes())
    }
}

impl Digest {
    /// It is the same in every run of one build.
    pub fn of(value: impl Hash) -> Self {
        let mut feed = Feed(blake3::Hasher::new());
        value.hash(&mut feed);
        Self(feed.0.finalize().into())
    }

    /// A file's BLAKE3 sum, or a digest of the files in a folder.
    pub fn of_path(path: &Path) -> Result<Self> {
        if path.is_dir() {
            let tree = Snapshot::folder(path)?;
            let states = tree.paths()?.into_iter().map(|it| (tree.state(&it), it));
            return Ok(Self::of(Vec::from_iter(states)));
        }
        let sum = |file| Ok(blake3::Hasher::new().update_reader(file)?.finalize());
        let sum = File::open(path).and_then(sum);
        Ok(Self(
            sum.with_context(|| format!("cannot read {}", path.display()))?
                .into(),
        ))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&blake3::Hash::from(self.0).to_hex())
    }
}
