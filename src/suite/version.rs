//! One state of a task's code, as a suite describes it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::record::{self, Record};
use super::spool::{Spool, Spooled};
use super::task;
use crate::source::{Digest, LineRange, any_path};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(super) content: Content,
    /// The version's own region in the task's file, in place of the one that its diff gives.
    pub(super) lines: Option<LineRange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Content {
    Block(String),
    /// A block that is kept out of memory. A worker gets it as any other block.
    #[serde(rename(serialize = "Block"), skip_deserializing)]
    Spooled(Spooled),
    BlockFile(#[serde(with = "any_path")] PathBuf),
    WholeFile(#[serde(with = "any_path")] PathBuf),
    PatchFile(#[serde(with = "any_path")] PathBuf),
    Commit(String),
    Tree(#[serde(with = "any_path")] PathBuf),
}

impl Version {
    pub fn block(code: String) -> Self {
        Self {
            content: Content::Block(code),
            lines: None,
        }
    }

    pub(super) fn spool(&mut self, spool: &mut Spool) -> Result<()> {
        if let Content::Block(block) = &self.content
            && let Some(spooled) = spool.take(block)?
        {
            self.content = Content::Spooled(spooled);
        }
        Ok(())
    }

    /// Its digest, if it is a block, which needs no task to be read.
    pub fn block_digest(&self) -> Option<Digest> {
        match &self.content {
            Content::Block(block) => Some(digest_of_block(block)),
            Content::Spooled(block) => Some(digest_of_block(&block.read().ok()?)),
            _ => None,
        }
    }

    pub(super) fn read(record: &mut Record, has_repo: bool) -> Result<Self> {
        let block = record.take("block", record::text)?;
        let commit = record.take("commit", |name| task::commit(name, has_repo))?;
        let kinds = [
            ("block", block.map(Content::Block)),
            (
                "block_file",
                record.path("block_file")?.map(Content::BlockFile),
            ),
            (
                "whole_file",
                record.path("whole_file")?.map(Content::WholeFile),
            ),
            (
                "patch_file",
                record.path("patch_file")?.map(Content::PatchFile),
            ),
            ("commit", commit.map(Content::Commit)),
            ("tree", record.path("tree")?.map(Content::Tree)),
        ];
        let fields = kinds.each_ref().map(|(field, _)| *field).join("`, `");
        let mut given = kinds
            .into_iter()
            .filter_map(|(f, content)| Some((f, content?)));
        let Some((field, content)) = given.next() else {
            bail!("a version needs one of the fields `{fields}`");
        };
        if let Some((second, _)) = given.next() {
            bail!("field `{second}`: the version already has `{field}`");
        }
        let lines = record.take("lines", record::lines)?;
        ensure!(
            lines.is_none() || !matches!(content, Content::Block(_) | Content::BlockFile(_)),
            "field `lines`: the region of a `{field}` is the block itself"
        );
        Ok(Self { content, lines })
    }
}

pub(super) fn digest_of_block(block: &str) -> Digest {
    Digest::of(("block", block))
}
