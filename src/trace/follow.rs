//! Follows one line back, from commit to commit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::text::{Line, Text, is_same, is_word, likeness, tokens};
use super::{Act, Seed, Stop};
use crate::lang::{Feature, has};
use crate::source::{Edition, Language, LineRange, Revision, Snapshot};

/// How alike two lines must be for one to be the other's earlier form: in the same place,
/// elsewhere in the file, and in another file. Elsewhere, their surroundings must be as alike.
pub(super) const IN_PLACE: f64 = 0.45;
const IN_FILE: f64 = 0.6;
const IN_PROJECT: f64 = 0.75;
/// A commit that adds so many source files brings in code that was written elsewhere.
const IMPORTED_FILES: usize = 100;
/// So many of a commit's other files are searched for a line, those with most of its words first.
const SEARCHED_FILES: usize = 20;

/// Reads a repository's past.
pub(crate) struct Past<'p> {
    pub repo: &'p Path,
    /// Only the latest two are kept, since each holds a process.
    snapshots: RefCell<Vec<(String, Snapshot)>>,
    texts: RefCell<HashMap<Edition, Rc<Text>>>,
    originals: RefCell<HashMap<Edition, Option<Edition>>>,
}

/// A line's earlier form, by its position in a file.
struct Earlier(Edition, usize, Act);

/// Among the lines that a commit has removed, the one that is most like a line, also in its surroundings.
fn moved_from(
    new: &Text,
    at: usize,
    old: &Text,
    removed: impl Iterator<Item = usize>,
    least: f64,
) -> Option<(f64, usize)> {
    let alike = removed.filter(|it| likeness(new.line(at), old.line(*it)) >= least);
    let scored = alike.map(|it| (likeness(new.around(at), old.around(it)), it));
    scored
        .filter(|it| it.0 >= least)
        .max_by(|a, b| a.0.total_cmp(&b.0))
}

/// What has become of a line in the run of changes that holds it.
fn changed_from(
    new: &Text,
    at: usize,
    old: &Text,
    [own, gone]: [Range<usize>; 2],
) -> Option<(usize, Act)> {
    let (after, before) = (&new.0[own.clone()], &old.0[gone.clone()]);
    let is_layout = is_same(after, before);
    if is_layout || tokens(after) == tokens(before) {
        let words = |lines| tokens(lines).into_iter().filter(|it| is_word(it)).count();
        let passed = words(&new.0[own.start..at]);
        let holds = |it: &usize| words(&old.0[gone.start..=*it]) > passed;
        let act = if is_layout {
            Act::Reformats
        } else {
            Act::Regroups
        };
        return Some((gone.clone().find(holds)?, act));
    }
    let scored = gone.map(|it| (likeness(new.line(at), old.line(it)), it));
    let best = scored
        .filter(|it| it.0 >= IN_PLACE)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((best.1, Act::Edits))
}

impl<'p> Past<'p> {
    pub fn new(repo: &'p Path) -> Self {
        Self {
            repo,
            snapshots: RefCell::default(),
            texts: RefCell::default(),
            originals: RefCell::default(),
        }
    }

    pub fn snapshot(&self, commit: &str) -> Result<Snapshot> {
        let mut known = self.snapshots.borrow_mut();
        if let Some((_, snapshot)) = known.iter().find(|it| it.0 == commit) {
            return Ok(snapshot.clone());
        }
        known.truncate(1);
        known.insert(0, (commit.to_owned(), Snapshot::commit(self.repo, commit)?));
        Ok(known[0].1.clone())
    }

    /// The first one, unless the history ends here, as that of a shallow clone does.
    pub fn parent(&self, commit: &str) -> Result<Option<String>> {
        let first = Revision::find(self.repo, commit)?
            .parents
            .into_iter()
            .next();
        Ok(first.filter(|it| Revision::find(self.repo, it).is_ok()))
    }

    /// An absent file is empty.
    pub(super) fn text(&self, edition: &Edition, language: Language) -> Result<Rc<Text>> {
        if let Some(known) = self.texts.borrow().get(edition) {
            return Ok(known.clone());
        }
        let file = self.snapshot(&edition.commit)?.read_listed(&edition.file)?;
        let text = Rc::new(file.map_or(Text(Vec::new()), |it| Text::of(&it, language)));
        self.texts
            .borrow_mut()
            .insert(edition.clone(), text.clone());
        Ok(text)
    }

    /// Where some lines of one edition stand in another.
    pub fn carry(
        &self,
        lines: LineRange,
        from: &Edition,
        to: &Edition,
        language: Language,
    ) -> Result<Option<LineRange>> {
        Ok(self
            .text(from, language)?
            .carry(lines, &*self.text(to, language)?))
    }

    fn in_file(
        &self,
        new: &Text,
        at: usize,
        previous: Edition,
        language: Language,
    ) -> Result<Option<Earlier>> {
        let old = self.text(&previous, language)?;
        let hunks = new.hunks(&old);
        let found = match hunks.iter().find(|it| it[0].contains(&at)) {
            Some(own) => changed_from(new, at, &old, own.clone()).or_else(|| {
                let removed = hunks.iter().flat_map(|it| it[1].clone());
                Some((moved_from(new, at, &old, removed, IN_FILE)?.1, Act::Moves))
            }),
            // Only a comment, punctuation or indentation has changed.
            None => {
                let last = hunks.iter().rfind(|it| it[0].end <= at);
                let was = last.map_or(at, |[own, gone]| at - own.end + gone.end);
                changed_from(new, at, &old, [at..at + 1, was..was + 1])
            }
        };
        Ok(found.map(|(position, act)| Earlier(previous, position, act)))
    }

    fn in_project(
        &self,
        new: &Text,
        at: usize,
        [parent, commit]: [&str; 2],
        language: Language,
    ) -> Result<Option<Earlier>> {
        let (before, words) = (self.snapshot(parent)?, tokens(new.around(at)));
        let mut files = Vec::new();
        for path in before.changed_paths(&self.snapshot(commit)?)? {
            if Language::from_path(&path).is_some_and(|it| it.mixes_with(language))
                && let Some(file) = before.read(&path)?
            {
                files.push((
                    words
                        .iter()
                        .filter(|it| is_word(it) && !file.text.contains(**it))
                        .count(),
                    path,
                ));
            }
        }
        files.sort();
        let mut found = Vec::new();
        for (_, path) in files
            .into_iter()
            .filter(|it| it.0 * 2 < words.len())
            .take(SEARCHED_FILES)
        {
            let edition = Edition::new(parent, &path);
            let (old, left) = (
                self.text(&edition, language)?,
                self.text(&Edition::new(commit, &path), language)?,
            );
            let removed = old.hunks(&left).into_iter().flat_map(|[gone, _]| gone);
            found.extend(
                moved_from(new, at, &old, removed, IN_PROJECT)
                    .map(|it| (it.0, Earlier(edition, it.1, Act::Moves))),
            );
        }
        Ok(found
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|it| it.1))
    }

    /// The line in the file that a new one is a copy of.
    fn in_original(
        &self,
        edition: &Edition,
        at: usize,
        parent: &str,
        language: Language,
    ) -> Result<Option<Earlier>> {
        let mut known = self.originals.borrow_mut();
        let original = known.entry(edition.clone());
        let Some(original) = original.or_insert_with(|| edition.original(self.repo, parent)) else {
            return Ok(None);
        };
        let found = self.in_file(
            &*self.text(edition, language)?,
            at,
            original.clone(),
            language,
        )?;
        Ok(found.map(|it| Earlier(it.0, it.1, Act::Moves)))
    }

    fn is_import(&self, parent: &str, commit: &str) -> Result<bool> {
        let (before, paths) = (self.snapshot(parent)?, self.snapshot(commit)?.paths()?);
        let added = paths
            .iter()
            .filter(|it| Language::is_code(it) && !before.contains(it));
        Ok(added.count() >= IMPORTED_FILES)
    }

    /// The commit that last changed a line, and the line's number before that.
    fn step(&self, edition: &Edition, line: u32, seed: &Seed) -> Result<(Stop, Option<u32>)> {
        let language = seed.language;
        let blame = edition.blame(self.repo, line, has(language, Feature::Indentation))?;
        let (new, commit) = (
            self.text(&blame.edition, language)?,
            blame.edition.commit.clone(),
        );
        let mut stop = Stop {
            edition: blame.edition,
            line: blame.line,
            act: Act::Imports,
            previous: blame.previous,
        };
        let Some(parent) = self.parent(&commit)? else {
            return Ok((stop, None));
        };
        // A line that was a comment then has come from nowhere.
        let at = new.position(stop.line);
        let mut earlier = None;
        if let Some((at, previous)) = at.zip(stop.previous.clone()) {
            earlier = self.in_file(&new, at, previous, language)?;
        }
        if let Some(at) = at.filter(|_| earlier.is_none()) {
            earlier = self.in_project(&new, at, [&parent, &commit], language)?;
        }
        if let Some(at) = at.filter(|_| earlier.is_none() && stop.previous.is_none()) {
            earlier = self.in_original(&stop.edition, at, &parent, language)?;
        }
        let Some((at, Earlier(previous, position, act))) = at.zip(earlier) else {
            if stop.previous.is_some() || !self.is_import(&parent, &commit)? {
                stop.act = Act::Adds;
            }
            return Ok((stop, None));
        };
        let old = self.text(&previous, language)?;
        let (own, count) = (old.line(position), seed.mended.len().max(1));
        let is_mended = match tokens(own) == tokens(new.line(at)) {
            true => seed
                .regrouped
                .as_ref()
                .is_some_and(|it| *it == own[0].frame() && *it != new.0[at].frame()),
            false => old
                .within(position, count - 1)
                .windows(count)
                .any(|it| Vec::from_iter(it.iter().map(Line::statement)) == seed.mended),
        };
        stop.act = match act {
            Act::Reformats => act,
            Act::Moves if own[0].statement() == new.0[at].statement() => act,
            _ if is_mended => Act::Undoes,
            Act::Regroups => act,
            _ => Act::Edits,
        };
        let number = Some(own[0].number).filter(|_| stop.act != Act::Undoes);
        stop.previous = Some(previous);
        Ok((stop, number))
    }

    /// The commits that have changed a line, the latest first. The last one brought it.
    pub fn follow(&self, seed: &Seed) -> Result<Vec<Stop>> {
        let (mut stops, mut next) = (Vec::new(), Some((seed.edition.clone(), seed.line)));
        while let Some((edition, line)) = next {
            let (stop, number) = self.step(&edition, line, seed)?;
            next = stop.previous.clone().zip(number);
            stops.push(stop);
        }
        Ok(stops)
    }
}
