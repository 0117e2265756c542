//! Asks git where a line or a file has come from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::git::output;
use super::patch::unquoted;

/// A file as a commit has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edition {
    pub commit: String,
    pub file: String,
}

/// Where a line was last changed.
pub(crate) struct Blame {
    pub edition: Edition,
    pub line: u32,
    /// The file before that commit, under the name that it had. `None` if it is new.
    pub previous: Option<Edition>,
}

/// What git's names have before those of a snapshot, if `repo` is a folder inside a work tree.
fn prefix(repo: &Path) -> Result<String> {
    let line = output(repo, &["rev-parse", "--show-prefix"])?;
    Ok(line.trim_end_matches('\n').to_owned())
}

/// The old name of each new file that git pairs with an old one. A clone may lack the texts for that, and then has none.
fn paired(repo: &Path, arguments: &[&str]) -> BTreeMap<String, String> {
    let options = [
        "diff-tree",
        "-r",
        "-z",
        "--relative",
        "--name-status",
        "--diff-filter=CR",
    ];
    let text = output(repo, &[&options, arguments].concat()).unwrap_or_default();
    let fields = Vec::from_iter(text.split('\0').map(str::to_owned));
    let rows = fields.as_chunks().0.iter().cloned();
    rows.map(|[_, old, new]| (new, old)).collect()
}

/// The old name of each file that a commit renames.
pub(crate) fn renames(repo: &Path, parent: &str, commit: &str) -> BTreeMap<String, String> {
    paired(repo, &["-M", parent, commit])
}

impl Edition {
    pub fn new(commit: &str, file: &str) -> Self {
        Self {
            commit: commit.to_owned(),
            file: file.to_owned(),
        }
    }

    /// The file with the same ending of which this new one is all but a copy.
    pub fn original(&self, repo: &Path, parent: &str) -> Option<Self> {
        let kin = format!("*.{}", self.file.rsplit_once('.')?.1);
        let arguments = [
            "-C90%",
            "--find-copies-harder",
            parent,
            &self.commit,
            "--",
            &kin,
        ];
        Some(Self::new(parent, paired(repo, &arguments).get(&self.file)?))
    }

    pub fn blame(&self, repo: &Path, line: u32, heeds_spaces: bool) -> Result<Blame> {
        // The repository's configuration must neither start a converter nor hide a commit.
        let options = [
            "-c",
            "core.quotePath=false",
            "blame",
            "--porcelain",
            "--no-textconv",
            "--no-ignore-revs-file",
        ];
        let lines = format!("-L{line},{line}");
        let spaces: &[&str] = if heeds_spaces { &[] } else { &["-w"] };
        let place = [&lines, &self.commit, "--", &self.file];
        let text = output(repo, &[&options, spaces, &place].concat())?;
        let field = |name: &str| text.lines().find_map(|it| it.strip_prefix(name));
        let read = || {
            let mut words = text.split(' ');
            let own = (words.next()?, field("filename ")?);
            Some((own, words.next()?.parse().ok()?))
        };
        let (own, line) =
            read().with_context(|| format!("git has not blamed {}:{line}", self.file))?;
        let prefix = prefix(repo)?;
        let edition = |(commit, name): (&str, &str)| {
            let name = unquoted(name);
            let inside = name.strip_prefix(&prefix).map(|it| Self::new(commit, it));
            inside.with_context(|| {
                format!("it comes from {name}, outside this folder; trace the whole repository")
            })
        };
        let previous = field("previous ").and_then(|it| it.split_once(' '));
        Ok(Blame {
            edition: edition(own)?,
            line,
            previous: previous.map(edition).transpose()?,
        })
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
        let prefix = prefix(repo)?;
        Ok(fields
            .as_chunks()
            .0
            .iter()
            .map_while(|[commit, file]| Some(Self::new(commit, file.strip_prefix(&prefix)?)))
            .collect())
    }
}
