//! Unified diffs, as tools write them and as models do.
//!
//! Counts and line numbers are taken as hints. The lines that a hunk keeps or removes must all be
//! found, apart from white space.

mod apply;
mod parse;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};

use super::{LineRange, Region, Snapshot, SourceFile, tree_path};
pub(super) use parse::unquoted;

/// The name that a diff gives to the missing side of a created or deleted file.
const NO_FILE: &str = "/dev/null";

#[derive(Debug)]
pub(crate) struct Patch {
    files: Vec<FilePatch>,
    /// The new names, as written, of the files whose changes it does not show as text.
    pub binary: Vec<String>,
}

#[derive(Debug, Default)]
struct FilePatch {
    /// The old and the new name as written, or `None` for hunks without a header.
    names: Option<(String, String)>,
    hunks: Vec<Hunk>,
}

#[derive(Debug)]
struct Hunk {
    /// The old and the new line number in its header, if it has them.
    starts: Option<(usize, usize)>,
    lines: Vec<(Mark, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mark {
    Kept,
    Removed,
    Added,
}

impl Patch {
    /// Blank text is a patch that changes nothing; other text without a diff is refused.
    pub fn parse(text: &str) -> Result<Self> {
        parse::patch(text)
    }

    /// The lines that it adds and those beside a deletion, by the numbers in its hunks' headers.
    /// Of a binary file any line may be new. Each name is given with and without a leading `b/`.
    pub fn new_lines(&self) -> Result<Region> {
        let mut region = Region::default();
        for name in self.binary.iter().flat_map(|it| [it, without_side(it)]) {
            region.add(name, [LineRange::new(1, u32::MAX)]);
        }
        for file in &self.files {
            let (_, name) = file
                .names
                .as_ref()
                .context("a hunk of the diff names no file")?;
            for hunk in file.hunks.iter().filter(|_| name != NO_FILE) {
                let (_, start) = hunk
                    .starts
                    .with_context(|| format!("a hunk of {name} has no line numbers"))?;
                let has_lines = hunk.lines.iter().any(|(mark, _)| *mark != Mark::Removed);
                // A hunk without new lines is numbered by the line before it.
                let mut next = u32::try_from(start + usize::from(!has_lines))?.max(1);
                let mut lines = Vec::new();
                for run in hunk
                    .lines
                    .chunk_by(|a, b| (a.0 == Mark::Kept) == (b.0 == Mark::Kept))
                {
                    let count = run
                        .iter()
                        .filter(|(mark, _)| *mark != Mark::Removed)
                        .count() as u32;
                    lines.extend((run[0].0 != Mark::Kept).then(|| match count {
                        0 => LineRange::new((next - 1).max(1), next),
                        _ => LineRange::new(next, next.saturating_add(count - 1)),
                    }));
                    next = next.saturating_add(count);
                }
                for name in [Some(&**name), name.strip_prefix("b/")]
                    .into_iter()
                    .flatten()
                {
                    region.add(name, lines.iter().copied());
                }
            }
        }
        Ok(region)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The paths of the submodules that it adds or moves to another commit.
    pub fn submodules(&self) -> Vec<String> {
        let points =
            |it: &(Mark, String)| it.0 == Mark::Added && it.1.starts_with("Subproject commit ");
        let moves = |it: &&FilePatch| matches!(&it.hunks[..], [only] if only.lines.last().is_some_and(points));
        let names = self
            .files
            .iter()
            .filter(moves)
            .filter_map(|it| it.names.as_ref());
        names.map(|it| without_side(&it.1).to_owned()).collect()
    }

    /// Drops the files whose name `wanted` refuses, and returns those names.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut dropped = Vec::new();
        self.files.retain(|file| match &file.names {
            Some((old, new)) if !wanted(old) && !wanted(new) => {
                dropped.push(without_side(if new == NO_FILE { old } else { new }).to_owned());
                false
            }
            _ => true,
        });
        dropped
    }

    /// The path that a name in a header stands for, as [`Self::apply`] would find it.
    pub fn path_of(name: &str, snapshot: &Snapshot, near: &str) -> String {
        find(name, snapshot, near).unwrap_or_else(|| without_side(name).to_owned())
    }

    /// The patch that undoes this one.
    pub fn reversed(mut self) -> Self {
        self.files.reverse();
        for file in &mut self.files {
            file.names = file.names.take().map(|(old, new)| (new, old));
            for hunk in &mut file.hunks {
                hunk.starts = hunk.starts.map(|(old, new)| (new, old));
                for (mark, _) in &mut hunk.lines {
                    *mark = match mark {
                        Mark::Kept => Mark::Kept,
                        Mark::Removed => Mark::Added,
                        Mark::Added => Mark::Removed,
                    };
                }
            }
        }
        self
    }

    /// Applies the patch as an overlay. The inner error says why it does not fit; the outer one
    /// is a failure to read.
    ///
    /// `near` is the file or folder that the patch is about. Hunks without a header apply to it,
    /// and a name that is not found from the root is looked for there.
    pub fn apply(&self, snapshot: &Snapshot, near: &str) -> Result<Result<Snapshot>> {
        let mut patched = snapshot.clone();
        for file in &self.files {
            let (from, to) = match file.paths(&patched, near) {
                Ok(paths) => paths,
                Err(misfit) => return Ok(Err(misfit)),
            };
            let mut old = None;
            if let Some(from) = &from {
                old = patched.read_listed(from)?;
                patched = patched.without_file(from);
            }
            let Some(to) = to else { continue };
            match apply::hunks(old.as_ref().map_or("", |old| &old.text), &file.hunks) {
                Ok(text) => patched = patched.with_file(SourceFile::new(to, text)),
                Err(misfit) => return Ok(Err(misfit.context(to))),
            }
        }
        Ok(Ok(patched))
    }
}

impl FilePatch {
    /// The path that is read and the path that is written; `None` if the file is created or
    /// deleted.
    fn paths(&self, snapshot: &Snapshot, near: &str) -> Result<(Option<String>, Option<String>)> {
        let Some((old, new)) = &self.names else {
            ensure!(snapshot.contains(near), "the patch names no file");
            return Ok((Some(near.to_owned()), Some(near.to_owned())));
        };
        let new_path = || {
            tree_path(without_side(new)).with_context(|| format!("{new} is outside the project"))
        };
        if old == NO_FILE {
            return Ok((None, Some(new_path()?)));
        }
        let only_adds = self.hunks.iter().all(|h| h.old_lines().next().is_none());
        match (find(old, snapshot, near), find(new, snapshot, near)) {
            (from, _) if new == NO_FILE && from.is_some() => Ok((from, None)),
            // As in `diff a.c.orig a.c`, the names may differ without a rename.
            (_, Some(to)) => Ok((Some(to.clone()), Some(to))),
            (Some(from), None) if is_backup(new, old) => Ok((Some(from.clone()), Some(from))),
            (Some(from), None) => Ok((Some(from), Some(new_path()?))),
            (None, None) if only_adds => Ok((None, Some(new_path()?))),
            (None, None) => bail!("{} is not in the project", without_side(old)),
        }
    }
}

impl Hunk {
    fn old_lines(&self) -> impl Iterator<Item = &str> {
        let old = self.lines.iter().filter(|(mark, _)| *mark != Mark::Added);
        old.map(|(_, text)| text.as_str())
    }
}

/// Whether `name` is `of` with a further ending, such as `.orig` or `.new`.
fn is_backup(name: &str, of: &str) -> bool {
    let ending = without_side(name).strip_prefix(without_side(of));
    ending.is_some_and(|ending| ending.starts_with(['.', '~']))
}

fn without_side(name: &str) -> &str {
    let stripped = name.strip_prefix("a/").or_else(|| name.strip_prefix("b/"));
    stripped.unwrap_or(name)
}

/// The existing file that a name in a header stands for.
fn find(name: &str, snapshot: &Snapshot, near: &str) -> Option<String> {
    tree_path(name)?;
    let plain = without_side(name);
    let mut guesses = vec![
        plain.to_owned(),
        name.to_owned(),
        format!("{near}/{plain}"),
        format!("{near}/../{plain}"),
    ];
    // `diff -r old new` starts each name with a folder of any name.
    guesses.extend(name.split_once('/').map(|(_, rest)| rest.to_owned()));
    let mut paths = guesses.iter().filter_map(|guess| tree_path(guess));
    paths.find(|path| snapshot.contains(path))
}
