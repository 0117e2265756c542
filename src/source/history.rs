//! Asks git where a line or a file has come from.

use std::path::Path;

use anyhow::{Context, Result};

use super::git::output;

/// A file as a commit has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edition {
    pub commit: String,
    pub file: String,
}

/// Where a line was last changed in more than its spaces.
pub(crate) struct Blame {
    pub edition: Edition,
    pub line: u32,
    /// The file before that commit, under the name that it had. `None` if it is new.
    pub previous: Option<Edition>,
}

impl Edition {
    pub fn new(commit: &str, file: &str) -> Self {
        Self {
            commit: commit.to_owned(),
            file: file.to_owned(),
        }
    }

    pub fn blame(&self, repo: &Path, line: u32) -> Result<Blame> {
        // The repository's configuration must neither start a converter nor hide a commit.
        let options = [
            "-c",
            "core.quotePath=false",
            "blame",
            "--porcelain",
            "-w",
            "--no-textconv",
            "--no-ignore-revs-file",
        ];
        let lines = format!("-L{line},{line}");
        let text = output(
            repo,
            &[&options[..], &[&lines, &self.commit, "--", &self.file]].concat(),
        )?;
        let field = |name: &str| text.lines().find_map(|it| it.strip_prefix(name));
        let read = || {
            let mut words = text.split(' ');
            let previous = field("previous ").and_then(|it| it.split_once(' '));
            Some(Blame {
                edition: Self::new(words.next()?, field("filename ")?),
                line: words.next()?.parse().ok()?,
                previous: previous.map(|(commit, file)| Self::new(commit, file)),
            })
        };
        read().with_context(|| format!("git has not blamed {}:{line}", self.file))
    }

    /// The editions that led to it, the latest first, through renames, and without those that `known` has.
    pub fn history(&self, repo: &Path, known: Option<&str>) -> Result<Vec<Self>> {
        let options = [
            "--literal-pathspecs",
            "log",
            "--follow",
            "--topo-order",
            "--no-merges",
            "--no-show-signature",
            "--name-only",
            "--format=%H",
            "-z",
        ];
        let range = known.map_or(self.commit.clone(), |it| format!("{it}..{}", self.commit));
        let text = output(repo, &[&options[..], &[&range, "--", &self.file]].concat())?;
        let fields = Vec::from_iter(text.split('\0').map(|it| it.trim_start_matches('\n')));
        Ok(fields
            .as_chunks()
            .0
            .iter()
            .map(|[commit, file]| Self::new(commit, file))
            .collect())
    }
}
