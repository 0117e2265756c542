//! The ways to say where a check should look.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use super::{Selection, Target};
use crate::lang::script::{is_not_source, is_vendored};
use crate::source::{Change, Language, LineRange, Patch, Region, Snapshot, WorkTree};

/// `FILE:FIRST-LAST` or `FILE:LINE`, as a user writes it.
#[derive(Clone, Debug)]
pub(crate) struct RegionSpec {
    pub file: String,
    pub lines: LineRange,
}

impl FromStr for RegionSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (file, lines) = text.rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            Some((
                file,
                LineRange::new(first.parse().ok()?, last.parse().ok()?),
            ))
        };
        let (file, lines) = parse().context("expected FILE:FIRST-LAST")?;
        let file = file.to_owned();
        Ok(Self {
            file,
            lines: lines.checked()?,
        })
    }
}

pub(crate) enum Regions {
    /// All of the target.
    Everything,
    Lines(Vec<RegionSpec>),
    /// What a unified diff changed. The target is the state after it.
    Diff(String),
    /// What differs from a commit.
    Base(String),
    /// What a commit changed, by the name of its parent if it has one.
    Parent(Option<String>),
}

impl Regions {
    /// Whether the region comes from a change, and so may rightly be empty.
    pub(super) fn is_change(&self) -> bool {
        matches!(self, Self::Diff(_) | Self::Base(_) | Self::Parent(_))
    }

    pub(super) fn select(&self, target: &Target) -> Result<Selection> {
        match self {
            Self::Everything => everything(target),
            Self::Lines(specs) => lines(target, specs),
            Self::Diff(text) => diff(target, text),
            Self::Base(name) => base(target, name),
            Self::Parent(name) => {
                let before = name
                    .as_ref()
                    .zip(target.root.as_ref())
                    .map(|(name, root)| Snapshot::commit(root, name));
                Selection::since(
                    &before.transpose()?.unwrap_or_else(Snapshot::empty),
                    target,
                    |_| true,
                )
            }
        }
    }
}

impl Selection {
    fn new(target: &Target, region: Region) -> Self {
        Self {
            change: Change {
                snapshot: target.snapshot.clone(),
                region,
                baseline: None,
            },
            skipped: Vec::new(),
            unreadable: Vec::new(),
        }
    }

    /// The lines that differ from `before` in the files that `visible` accepts.
    fn since(before: &Snapshot, target: &Target, visible: impl Fn(&str) -> bool) -> Result<Self> {
        let after = &target.snapshot;
        let changed = before.changed_lines(after, |path| target.holds(path) && visible(path))?;
        let mut selection = Self::new(target, Region::default());
        let mut region = Region::default();
        for file in changed.files() {
            if target.wants(file) {
                region.add(file, changed.lines(file).iter().copied());
            } else {
                selection.skipped.push(file.to_owned());
            }
        }
        selection.change = Change::new(before, after.clone(), region)?;
        Ok(selection)
    }

    /// Notes what the folder's listing could not follow, unless it is plainly not source code.
    fn note_unreadable(&mut self, target: &Target, visible: impl Fn(&str) -> bool) {
        let paths = target.snapshot.unreadable().iter();
        for path in paths.filter(|path| target.holds(path) && visible(path)) {
            let may_be_folder = !path.rsplit('/').next().unwrap_or(path).contains('.');
            if may_be_folder || target.wants(path) {
                let cause = "it cannot be read, or is a link that leaves the project";
                self.unreadable.push((path.clone(), cause.to_owned()));
            } else {
                self.skipped.push(path.clone());
            }
        }
    }
}

fn everything(target: &Target) -> Result<Selection> {
    let mut selection = Selection::new(target, Region::default());
    let mut paths = vec![target.path.clone()];
    if target.is_folder {
        paths = target.snapshot.paths()?;
        selection.note_unreadable(target, |_| true);
    }
    for path in paths.into_iter().filter(|path| target.holds(path)) {
        if !target.wants(&path) {
            selection.skipped.push(path);
            continue;
        }
        let is_script = target.is_folder
            && !matches!(
                target.language_of(&path),
                Some(Language::C | Language::Cpp) | None
            );
        if is_script && is_vendored(path.strip_prefix(&target.path).unwrap_or(&path)) {
            selection.skipped.push(path);
            continue;
        }
        let source = target.snapshot.read_listed(&path);
        match source.and_then(|source| source.context("it cannot be opened by its name")) {
            Ok(source) if is_script && is_not_source(&source) => selection.skipped.push(path),
            Ok(source) => selection.change.region.add(&path, [source.all_lines()]),
            Err(cause) => selection.unreadable.push((path, format!("{cause:#}"))),
        }
    }
    Ok(selection)
}

fn lines(target: &Target, specs: &[RegionSpec]) -> Result<Selection> {
    let mut region = Region::default();
    for spec in specs {
        ensure!(
            target.root.is_some() || spec.file == specs[0].file,
            "standard input is one file, so its regions must have one name"
        );
        let path = target.find(&spec.file)?;
        let source = target.snapshot.require(&path)?;
        region.add(&path, [source.clamp(spec.lines)?]);
    }
    Ok(Selection::new(target, region))
}

fn diff(target: &Target, text: &str) -> Result<Selection> {
    let mut patch = Patch::parse(text)?;
    // Binary files, links and submodules cannot be patched as text, and need not be.
    let skipped = patch.retain(|name| {
        let is_target = name.rsplit('/').next() == target.path.rsplit('/').next();
        Language::from_path(name).is_some()
            || if target.is_folder {
                target.wants(name)
            } else {
                is_target
            }
    });
    let before = patch.reversed().apply(&target.snapshot, &target.path)?;
    let before = before.context("the diff does not lead to the checked files; is it applied?")?;
    let mut selection = Selection::since(&before, target, |_| true)?;
    selection.skipped.extend(skipped);
    Ok(selection)
}

fn base(target: &Target, name: &str) -> Result<Selection> {
    let root = target
        .root
        .clone()
        .context("--base needs a file or a folder")?;
    let before = Snapshot::commit(&root, name)?;
    let known: HashSet<String> = WorkTree { root }.files()?.into_iter().collect();
    let visible = |path: &str| !target.is_folder || known.contains(path);
    let mut selection = Selection::since(&before, target, visible)?;
    if target.is_folder {
        selection.note_unreadable(target, visible);
    }
    Ok(selection)
}
