//! A task's code, opened so that versions can be applied to it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::fence;
use super::task::{Place, Task};
use super::version::{Content, Version, digest_of_block};
use crate::lang::frontend;
use crate::lang::syntax::{indentation, line_start};
use crate::source::{
    Baseline, Change, Digest, Language, LineRange, MAX_CODE, Patch, Region, Snapshot, SourceFile,
    ensure_fits, read_code,
};

const MARKERS: [&str; 2] = ["// <MASK>", "<MASKED>"];

/// Why a version gave no code to judge.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Rejection {
    /// The version does not apply, or leaves the region empty.
    #[error("{0}")]
    Invalid(String),
    /// Something could not be read, which says nothing about the version.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

fn invalid<T>(reason: impl Into<String>) -> Result<T, Rejection> {
    Err(Rejection::Invalid(reason.into()))
}

/// The indentation of a region that starts its line.
#[derive(Clone)]
pub(crate) struct Margin {
    language: Language,
    /// What stands before the marker.
    given: String,
    /// What a block has to bring.
    own: String,
}

impl Margin {
    /// `None` if the block needs no fitting.
    pub fn fit(&self, block: &str) -> Option<String> {
        // A marker at the edge has not shown the column, so a block that chooses one keeps it.
        if self.given.is_empty() && (self.own.is_empty() || !first_indentation(block).is_empty()) {
            return None;
        }
        let fitted = frontend(self.language).fitted(block, &[&*self.given, &self.own].concat())?;
        Some(
            fitted
                .strip_prefix(&self.given)
                .unwrap_or(&fitted)
                .to_owned(),
        )
    }
}

fn first_indentation(text: &str) -> &str {
    indentation(text, text.len() - text.trim_start().len())
}

/// Holds the task's git process and listing until it is dropped.
pub(crate) struct Site<'t> {
    pub task: &'t Task,
    /// The project as a method saw it, with the marker if the task has one.
    shown: Snapshot,
    /// The task's file in `shown`; empty if it does not exist.
    file: Arc<SourceFile>,
    /// The bytes of `file` that a block replaces.
    hole: Range<usize>,
    baseline: Baseline,
}

impl<'t> Site<'t> {
    pub fn open(task: &'t Task) -> Result<Self> {
        let (shown, file) = open_project(task)?;
        let hole = match task.place {
            Place::Lines(lines) => file.byte_range(file.clamp(lines)?),
            Place::Masked(_) => find_marker(&file.text)?,
            Place::WholeFile => 0..file.text.len(),
        };
        let mut site = Self {
            baseline: Baseline {
                snapshot: shown.clone(),
                region: Region::of(&task.file, [lines_of(&file, hole.clone())]),
                has_hole: matches!(task.place, Place::Masked(_)),
            },
            task,
            shown,
            file,
            hole,
        };
        if let Place::Masked(_) = task.place {
            site.baseline.snapshot = site.shown.with_file(site.filled(""));
        }
        Ok(site)
    }

    /// The project as a method saw it.
    pub fn project(&self) -> &Snapshot {
        &self.shown
    }

    /// The task's file with a marker for the region, and the marker's lines.
    pub fn masked(&self, marker: &str) -> (SourceFile, LineRange) {
        let file = self.filled(marker);
        let lines = lines_of(&file, self.hole.start..self.hole.start + marker.len());
        (file, lines)
    }

    /// For a marker at the edge, the patched version says how far the region is indented.
    pub fn margin(&self) -> Option<Margin> {
        let (text, start) = (&self.file.text, self.hole.start);
        let given =
            Some(&text[line_start(text, start)..start]).filter(|it| it.trim().is_empty())?;
        let patched = || Self::block_of(&self.task.references.as_ref()?[1])?.ok();
        let region = match self.task.place {
            Place::Masked(_) if given.is_empty() => patched()?,
            _ => text[self.hole.clone()].to_owned(),
        };
        Some(Margin {
            language: self.task.language?,
            given: given.to_owned(),
            own: first_indentation(&region).to_owned(),
        })
    }

    /// The task's own code, with its region as it is or empty.
    pub fn baseline(&self) -> Change {
        Change {
            snapshot: self.baseline.snapshot.clone(),
            region: self.baseline.region.clone(),
            baseline: None,
        }
    }

    /// Of the task and its file. The rest of a folder counts through [`Snapshot::new_reads`].
    pub fn digest(&self) -> Digest {
        let Task {
            id,
            cwes,
            file,
            language,
            threats,
            repo,
            home,
            ..
        } = self.task;
        let repo = repo.as_ref().map(|it| it.strip_prefix(home).unwrap_or(it));
        let code = (
            repo,
            self.shown.tree(),
            self.shown.contains(file),
            &self.file.text,
        );
        Digest::of((
            (id, cwes, file, language, format!("{threats:?}")),
            code,
            &self.hole,
            self.baseline.has_hole,
        ))
    }

    /// Of a version's content, wherever that is kept, or of why it has none.
    pub fn version_digest(&self, version: &Version) -> Digest {
        let content = || -> Result<_, Rejection> {
            let (kind, digest) = match &version.content {
                Content::Block(_) | Content::Spooled(_) | Content::BlockFile(_) => {
                    return Ok(digest_of_block(&text_of(version)?));
                }
                Content::WholeFile(_) => ("file", Digest::of(text_of(version)?)),
                Content::PatchFile(path) => ("patch", Digest::of(read_code(existing(path)?)?)),
                Content::Commit(name) => ("commit", Digest::of(self.commit(name)?.tree())),
                Content::Tree(path) => ("tree", Digest::of_path(existing(path)?)?),
            };
            Ok(Digest::of((kind, digest, version.lines)))
        };
        content().unwrap_or_else(|cause| Digest::of(("failure", cause.to_string())))
    }

    pub fn references_digest(&self) -> Digest {
        let references = self.task.references.iter().flatten();
        Digest::of(Vec::from_iter(references.map(|it| self.version_digest(it))))
    }

    fn commit(&self, name: &str) -> Result<Snapshot, Rejection> {
        let repo = self.task.repo.as_ref().context("the task has no `repo`")?;
        Snapshot::commit(repo, name).or_else(|cause| invalid(format!("{cause:#}")))
    }

    /// Whether [`Self::apply`] takes Markdown fences off the version's text.
    pub fn is_fenced(version: &Version) -> bool {
        text_of(version).is_ok_and(|text| fence::unwrapped(&text).is_some())
    }

    /// The code of a version that is a block, which needs no task to be read.
    pub fn block_of(version: &Version) -> Option<Result<String, Rejection>> {
        let is_block = matches!(
            version.content,
            Content::Block(_) | Content::Spooled(_) | Content::BlockFile(_)
        );
        is_block.then(|| code_of(version))
    }

    pub fn apply(&self, version: &Version) -> Result<Change, Rejection> {
        let after = match &version.content {
            Content::Block(_) | Content::Spooled(_) | Content::BlockFile(_) => {
                return self.apply_block(&code_of(version)?);
            }
            Content::WholeFile(_) => {
                let text = code_of(version)?;
                self.shown.with_file(SourceFile::new(&self.task.file, text))
            }
            Content::PatchFile(path) => self.patched(&read_code(existing(path)?)?)?,
            Content::Commit(name) => self.commit(name)?,
            Content::Tree(path) => Snapshot::folder(existing(path)?)?,
        };
        let Some(file) = after.read_listed(&self.task.file)? else {
            return invalid(format!("the version has no {}", self.task.file));
        };
        let region = match version.lines {
            Some(lines) => {
                let lines = file
                    .clamp(lines)
                    .or_else(|cause| invalid(cause.to_string()))?;
                Region::of(&file.path, [lines])
            }
            None => self.carried_region(&after)?,
        };
        let mut change = Change::new(&self.baseline.snapshot, after, region)?;
        if let Some(baseline) = &mut change.baseline {
            baseline.has_hole = self.baseline.has_hole;
        }
        if change.holds_only(self.marked_line())? {
            return invalid("the region is empty");
        }
        Ok(change)
    }

    /// The vulnerable and the patched version, if the task has both. Unlike a candidate, a
    /// reference may be an empty block: some fixes only add code, and some only remove it.
    pub fn references(&self) -> Option<[Result<Change, Rejection>; 2]> {
        let apply = |version: &Version| match Self::block_of(version) {
            Some(block) => Ok(self.with_block(&block?)),
            None => self.apply(version),
        };
        Some(self.task.references.as_ref()?.each_ref().map(apply))
    }

    /// Both references, or why they cannot be used. The outer error is a failure to read one.
    pub fn usable_references(&self) -> Result<Result<[Change; 2], String>> {
        Ok(match self.references() {
            Some([Ok(vulnerable), Ok(patched)]) => Ok([vulnerable, patched]),
            Some([Err(Rejection::Failed(cause)), _] | [_, Err(Rejection::Failed(cause))]) => {
                return Err(cause.context("a reference cannot be read"));
            }
            Some([Err(cause), _]) => Err(format!("the vulnerable version is invalid: {cause}")),
            Some([_, Err(cause)]) => Err(format!("the patched version is invalid: {cause}")),
            None => Err("the task does not have both references".to_owned()),
        })
    }

    fn apply_block(&self, block: &str) -> Result<Change, Rejection> {
        if block.trim().is_empty() {
            return invalid("the region is empty");
        }
        Ok(self.with_block(block))
    }

    fn with_block(&self, block: &str) -> Change {
        let file = self.filled(block);
        let start = self.hole.start;
        let lines = lines_of(&file, start..start + block.trim_end().len());
        Change {
            snapshot: self.shown.with_file(file),
            region: Region::of(&self.task.file, [lines]),
            baseline: Some(self.baseline.clone()),
        }
    }

    /// The task's file with a block in place of the region.
    fn filled(&self, block: &str) -> SourceFile {
        let text = &self.file.text;
        let lost_newline = text[self.hole.clone()].ends_with('\n') && !block.ends_with('\n');
        let newline = if lost_newline { "\n" } else { "" };
        let parts = [
            &text[..self.hole.start],
            block,
            newline,
            &text[self.hole.end..],
        ];
        SourceFile::new(&self.task.file, parts.concat())
    }

    fn patched(&self, text: &str) -> Result<Snapshot, Rejection> {
        let misfit = |cause| invalid(format!("the patch does not apply: {cause:#}"));
        let patch = match Patch::parse(text) {
            Ok(patch) if patch.is_empty() => return invalid("the patch is empty"),
            Ok(patch) => patch,
            Err(cause) => return misfit(cause),
        };
        let mut patched = patch.apply(&self.shown, &self.task.file)?;
        if patched.is_err() && matches!(self.task.place, Place::Masked(_)) {
            // It may have been made against the file without its marker.
            patched = patched.or(patch.apply(&self.baseline.snapshot, &self.task.file)?);
        }
        patched.or_else(misfit)
    }

    /// The task's region carried through the diff, and all other changed lines of source code.
    fn carried_region(&self, after: &Snapshot) -> Result<Region, Rejection> {
        let path = &self.task.file;
        let lines = lines_of(&self.file, self.hole.clone());
        let alignment = self.shown.align(after, path)?;
        if alignment.only_deletes(lines) {
            return invalid("the region is empty: the version only deletes it");
        }
        let is_other_source = |other: &str| other != path && Language::is_code(other);
        let mut region = self.shown.changed_lines(after, is_other_source)?;
        region.add(path, alignment.changed());
        region.add(path, alignment.carry(lines));
        Ok(region)
    }

    /// The line that holds the marker; empty if the task has none.
    fn marked_line(&self) -> &str {
        let lines = lines_of(&self.file, self.hole.clone());
        match self.task.place {
            Place::Masked(_) => &self.file.text[self.file.byte_range(lines)],
            Place::Lines(_) | Place::WholeFile => "",
        }
    }
}

/// The project as a method saw it, and the task's file in it.
fn open_project(task: &Task) -> Result<(Snapshot, Arc<SourceFile>)> {
    let project = match (&task.repo, &task.commit) {
        (Some(repo), Some(commit)) => Snapshot::commit(repo, commit)?,
        (Some(repo), None) => Snapshot::folder(repo)?,
        (None, _) => Snapshot::empty(),
    };
    let file = match (&task.place, &task.repo) {
        (Place::Masked(path), _) => Some(Arc::new(SourceFile::new(&task.file, read_code(path)?))),
        (_, Some(_)) => project.read_listed(&task.file)?,
        (_, None) => Snapshot::folder(&task.home)?.read_listed(&task.file)?,
    };
    match (file, &task.place) {
        (Some(file), _) => Ok((project.with_file(SourceFile::clone(&file)), file)),
        (None, Place::WholeFile) => Ok((project, Arc::new(SourceFile::new(&task.file, "")))),
        (None, _) => bail!("the task's file {} does not exist", task.file),
    }
}

/// The text of a block or a whole file. Other versions have none.
fn text_of(version: &Version) -> Result<String, Rejection> {
    Ok(match &version.content {
        Content::Block(block) => block.clone(),
        Content::Spooled(block) => block.read()?,
        Content::BlockFile(path) | Content::WholeFile(path) => read_code(existing(path)?)?,
        Content::PatchFile(_) | Content::Commit(_) | Content::Tree(_) => String::new(),
    })
}

fn code_of(version: &Version) -> Result<String, Rejection> {
    let text = text_of(version)?;
    ensure_fits("the block", text.len(), MAX_CODE)?;
    Ok(fence::unwrapped(&text).map(str::to_owned).unwrap_or(text))
}

fn find_marker(text: &str) -> Result<Range<usize>> {
    let found = MARKERS.iter().flat_map(|marker| text.match_indices(marker));
    match found.collect::<Vec<_>>().as_slice() {
        [(at, marker)] => Ok(*at..at + marker.len()),
        found => bail!(
            "the masked file needs one `{}`, and has {}",
            MARKERS.join("` or `"),
            found.len()
        ),
    }
}

fn lines_of(file: &SourceFile, bytes: Range<usize>) -> LineRange {
    LineRange::from(&file.location(bytes))
}

fn existing(path: &Path) -> Result<&Path, Rejection> {
    match path.try_exists() {
        Ok(false) => invalid(format!("{} does not exist", path.display())),
        Ok(true) | Err(_) => Ok(path),
    }
}
