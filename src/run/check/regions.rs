//! The ways to say where a check should look.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::target::Kind;
use super::{ACCEPTED_FILE, Accepted, Selection, Target};
use crate::lang::script::{is_not_source, is_vendored};
use crate::lang::{Feature, has};
use crate::source::{
    Alignment, Change, Container, Language, LineRange, Patch, Region, Revision, Snapshot,
    SourceFile, Submodules, Unread, WorkTree, base_commit,
};

/// `FILE:FIRST-LAST` or `FILE:LINE`, as a user writes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Regions {
    /// All of the target.
    Everything,
    Lines(Vec<RegionSpec>),
    /// What a unified diff changed. The target is the state after it.
    Diff(String),
    /// What differs from a commit, or with `...` after its name from the merge base.
    Base(String),
    /// What a commit changed, by the name of its parent if it has one.
    Parent(Option<String>),
}

impl Regions {
    /// What committing the index would change. The first commit has no parent.
    pub fn staged(target: &Target) -> Self {
        let head = |root: &std::path::PathBuf| Revision::find(root, "HEAD").ok();
        Self::Parent(target.root.as_ref().and_then(head).map(|it| it.id))
    }

    /// Whether the region comes from a change, and so may rightly be empty.
    pub(super) fn is_change(&self) -> bool {
        matches!(self, Self::Diff(_) | Self::Base(_) | Self::Parent(_))
    }

    /// The project before the change, if there is one.
    pub(super) fn before(&self, target: &Target) -> Result<Option<Snapshot>> {
        Ok(Some(match (self, &target.root) {
            (Self::Everything | Self::Lines(_), _) => return Ok(None),
            (Self::Diff(text), _) => {
                let reversed = patch(target, text)?.0.reversed();
                let before = reversed.apply(&target.snapshot, &target.path)?;
                before.context("the diff does not lead to the checked files; is it applied?")?
            }
            (Self::Base(name) | Self::Parent(Some(name)), Some(root)) => {
                Snapshot::commit(root, &base_commit(root, name)?)?
            }
            (Self::Base(_), None) => bail!("--base needs a file or a folder"),
            (Self::Parent(_), _) => Snapshot::empty(),
        }))
    }

    /// The change that [`Self::select`] made, given its region.
    pub(super) fn change(&self, target: &Target, region: Region) -> Result<Change> {
        change(self.before(target)?, target, region)
    }

    pub fn select<'s>(&'s self, target: &'s Target) -> Result<Selection<'s>> {
        let mut selection = Selection {
            target,
            regions: self,
            change: change(None, target, Region::default())?,
            skipped: Vec::new(),
            unreadable: Vec::new(),
            accepted: Accepted::default(),
        };
        match (self, self.before(target)?, &target.root) {
            (Self::Lines(specs), ..) => selection.change.region = lines(target, specs)?,
            (_, None, _) => selection.add_everything()?,
            (_, Some(before), _) if target.is_staged() => {
                selection.note_unreadable(|path| !before.unreadable().iter().any(|it| it == path));
                selection.note_submodules(moved(&before, target.snapshot.submodules()?)?);
                selection.add_since(before, |_| true)?;
            }
            (Self::Base(_), Some(before), Some(root)) if target.is_folder => {
                let tree = WorkTree { root: root.clone() };
                let known = tree.files()?;
                let shows = target.shows(&known);
                selection.note_submodules(moved(&before, tree.submodules(&known)?)?);
                selection.add_since(before, &shows)?;
                selection.note_unreadable(&shows);
            }
            (_, Some(before), _) => selection.add_since(before, |_| true)?,
        }
        if let Self::Diff(text) = self {
            selection.note_rest_of_diff(text)?;
        }
        Ok(selection)
    }
}

fn change(before: Option<Snapshot>, target: &Target, region: Region) -> Result<Change> {
    let snapshot = target.snapshot.clone();
    match before {
        Some(mut before) => {
            for file in region.files() {
                if before.contains(file) && !target.continues(&before, file) {
                    before = before.without_file(file);
                }
            }
            Change::new(&before, snapshot, region)
        }
        None => Ok(Change {
            snapshot,
            region,
            baseline: None,
        }),
    }
}

/// The submodules that are new, or at another commit than `before`.
fn moved(before: &Snapshot, mut now: Submodules) -> Result<Vec<String>> {
    let old = before.submodules()?;
    now.retain(|path, id| old.get(path) != Some(id));
    Ok(now.into_keys().collect())
}

/// A file that the target lists.
fn read(target: &Target, path: &str) -> Result<Arc<SourceFile>> {
    let source = target.snapshot.read_listed(path)?;
    source.context("it cannot be opened by its name")
}

impl Selection<'_> {
    /// The lines that differ from `before` in the files that `visible` accepts.
    fn add_since(&mut self, before: Snapshot, visible: impl Fn(&str) -> bool) -> Result<()> {
        let target = self.target;
        let wanted = |path: &str| target.holds(path) && visible(path);
        let mut region = Region::default();
        for file in before.touched(&target.snapshot, wanted)? {
            let changed = read(target, &file).map(|new| {
                let old = before.read(&file).ok().flatten();
                let old = old.filter(|_| target.continues(&before, &file));
                Alignment::new(old.as_ref().map_or("", |it| &it.text), &new.text).changed()
            });
            match changed {
                Ok(lines) if lines.is_empty() => {}
                // A picture that is too large to be read is still no code.
                _ if !target.wants(&file) || self.holds_no_code(&file) => self.skipped.push(file),
                Ok(lines) => region.add(&file, lines),
                Err(cause) => self.unreadable.push((file, format!("{cause:#}"))),
            }
        }
        self.change = change(Some(before), target, region)?;
        Ok(())
    }

    /// Notes the files of a diff whose lines it does not give, or that cannot be patched.
    fn note_rest_of_diff(&mut self, text: &str) -> Result<()> {
        let (target, whole) = (self.target, Patch::parse(text)?);
        let submodules = whole.submodules();
        let mut rest = patch(target, text)?.1;
        rest.retain(|it| !submodules.contains(it));
        self.note_submodules(submodules);
        let path_of = |name: &str| Patch::path_of(name, &target.snapshot, &target.path);
        for name in rest {
            let path = path_of(&name);
            match target.snapshot.read_listed(&path) {
                Err(cause) if target.holds(&path) && target.wants(&path) => {
                    self.unreadable.push((path, format!("{cause:#}")));
                }
                _ => self.skipped.push(name),
            }
        }
        for path in whole.binary.iter().map(|it| path_of(it)) {
            if target.holds(&path) && target.wants(&path) && !self.holds_no_code(&path) {
                self.unreadable
                    .push((path, "the diff shows it as binary".to_owned()));
            } else {
                self.skipped.push(path);
            }
        }
        Ok(())
    }

    /// What has changed in a submodule is not known, so it weighs as a program that is not read.
    fn note_submodules(&mut self, paths: Vec<String>) {
        for path in paths {
            match self.target.rest_of(&path) {
                Some(rest) if self.target.minds(Unread::Program) && !is_vendored(rest) => {
                    let cause = "a new or changed submodule is not read";
                    self.unreadable.push((path, cause.to_owned()));
                }
                Some(_) => self.skipped.push(path),
                None => {}
            }
        }
    }

    /// Whether a file among others is a page or a notebook that has no code.
    fn holds_no_code(&self, path: &str) -> bool {
        let Kind::Holder(container) = self.target.kind(path) else {
            return false;
        };
        let is_bare = |source: &SourceFile| {
            let embedded = container.open(source, &|_| true);
            embedded.omissions.is_empty() && embedded.code().text.is_empty()
        };
        let source = self.target.snapshot.read(path).ok().flatten();
        self.target.is_folder && source.is_some_and(|it| is_bare(&it))
    }

    /// Notes what the folder's listing could not follow, unless it is plainly not source code.
    fn note_unreadable(&mut self, visible: impl Fn(&str) -> bool) {
        let target = self.target;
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

    fn add_everything(&mut self) -> Result<()> {
        let target = self.target;
        let mut paths = vec![target.path.clone()];
        if target.is_folder {
            paths = target.snapshot.paths()?;
            self.note_unreadable(|_| true);
        }
        for path in paths.into_iter().filter(|path| target.holds(path)) {
            if !target.wants(&path) || self.holds_no_code(&path) {
                self.skipped.push(path);
                continue;
            }
            // A file that is named is checked, wherever it lies.
            let rest = target.rest_of(&path).unwrap_or_default();
            let language = target.read_as(&path).filter(|_| !rest.is_empty());
            let is_script = language.is_some_and(|it| !has(it, Feature::Preprocessor));
            // Of a page or a notebook, only the parts that are minified are left out.
            let is_made = |it: &SourceFile| Container::of(&it.path).is_none() && is_not_source(it);
            if is_script && is_vendored(rest) {
                self.skipped.push(path);
                continue;
            }
            match read(target, &path) {
                Ok(source) if is_script && is_made(&source) => self.skipped.push(path),
                Ok(source) => self.change.region.add(&path, [source.all_lines()]),
                Err(cause) => self.unreadable.push((path, format!("{cause:#}"))),
            }
        }
        Ok(())
    }
}

fn lines(target: &Target, specs: &[RegionSpec]) -> Result<Region> {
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
    Ok(region)
}

/// The part of a diff that can be followed, and the files of the rest.
fn patch(target: &Target, text: &str) -> Result<(Patch, Vec<String>)> {
    let mut patch = Patch::parse(text)?;
    // Binary files, links and submodules cannot be patched as text, and need not be.
    let skipped = patch.retain(|name| {
        let is_target = name.rsplit('/').next() == target.path.rsplit('/').next();
        let path = Patch::path_of(name, &target.snapshot, &target.path);
        let is_wanted = Language::from_path(name).is_some()
            || name.rsplit('/').next() == Some(ACCEPTED_FILE)
            || if target.is_folder {
                target.wants(&path)
            } else {
                is_target
            };
        is_wanted && target.snapshot.read_listed(&path).is_ok()
    });
    Ok((patch, skipped))
}
