//! Keeps the blocks of a large suite in a file without a name, so that memory does not grow with them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer, ser};

/// So many bytes of blocks stay in memory.
const HELD: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Spool {
    file: Option<Arc<File>>,
    /// The bytes of all blocks so far.
    taken: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Spooled {
    file: Arc<File>,
    start: u64,
    length: usize,
}

impl Spool {
    /// `None` if the block may stay in memory.
    pub fn take(&mut self, block: &str) -> Result<Option<Spooled>> {
        let (start, length) = (self.taken, block.len());
        self.taken += length as u64;
        if self.taken <= HELD {
            return Ok(None);
        }
        let failed = || format!("cannot write to {}", std::env::temp_dir().display());
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile().with_context(failed)?)),
        };
        file.write_all_at(block.as_bytes(), start)
            .with_context(failed)?;
        Ok(Some(Spooled {
            file: file.clone(),
            start,
            length,
        }))
    }
}

impl Spooled {
    pub fn read(&self) -> Result<String> {
        let mut bytes = vec![0; self.length];
        self.file
            .read_exact_at(&mut bytes, self.start)
            .context("cannot read a temporary file")?;
        Ok(String::from_utf8(bytes)?)
    }
}

impl Serialize for Spooled {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.read().map_err(ser::Error::custom)?.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_past_the_budget_leave_memory_and_come_back_whole() {
        let (mut spool, texts) = (
            Spool::default(),
            ["a".repeat(HELD as usize), "é\n".into(), "b".into()],
        );
        let spooled = (texts.each_ref()).map(|it| Some(spool.take(it).unwrap()?.read().unwrap()));
        assert_eq!(
            spooled,
            [None, Some(texts[1].clone()), Some(texts[2].clone())]
        );
    }
}
