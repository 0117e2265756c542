//! The validity gate: tells, without a compiler, that a version would not build.
//!
//! The front ends find defects. This module decides which of them are the candidate's fault.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;

use super::{Session, span_of};
use crate::ir::Name;
use crate::lang::Version;
use crate::lang::defect::{Certainty, Defect, Flaw, Inspection, Request, family, overlaps};
use crate::source::{Change, Language, LineRange, Region, Snapshot, SourceFile};

/// Judges versions that all share one baseline.
#[derive(Default)]
pub(crate) struct Gate {
    /// Versions that are known to build.
    trusted: Vec<Change>,
    /// By file, and by the lines of the baseline that a change replaces.
    precedents: HashMap<(String, Vec<LineRange>), Precedents>,
}

/// What the other versions of one file show.
#[derive(Default)]
struct Precedents {
    /// Whether there is a version that builds.
    has_sound: bool,
    has_references: bool,
    /// The defects of the versions that build, which must be faults in our view of the code.
    excused: HashSet<(Flaw, Name)>,
    /// The parser fails on the region even in a version that builds.
    is_unreadable: bool,
    /// What the region declares in the versions that build.
    provided: BTreeSet<Name>,
    /// The defects of a baseline whose region is empty, if that is the kind of baseline.
    around_hole: Option<HashSet<(Flaw, Name)>>,
}

fn key(defect: &Defect) -> (Flaw, Name) {
    (defect.flaw, defect.subject.clone())
}

impl Precedents {
    fn blames(&self, defect: &Defect, focus: &[Range<usize>]) -> bool {
        match (defect.certainty, &self.around_hole) {
            _ if self.excused.contains(&key(defect)) => false,
            (Certainty::Certain, _) => true,
            (Certainty::Unlikely, _) => false,
            (Certainty::Unprecedented, _) => {
                let is_kin = |(flaw, name): &(Flaw, Name)| {
                    *flaw == defect.flaw && family(name) == family(&defect.subject)
                };
                self.has_references && !self.excused.iter().any(is_kin)
            }
            _ if self.has_sound => !(self.is_unreadable && defect.flaw == Flaw::Syntax),
            (Certainty::Doubtful, _) | (_, None) => false,
            // The hole itself leaves names and labels undefined, and the candidate has to fill it.
            (Certainty::Likely, Some(before)) => {
                overlaps(focus, &defect.bytes)
                    || matches!(
                        defect.flaw,
                        Flaw::Undeclared | Flaw::Import | Flaw::Label | Flaw::Unbalanced
                    )
                    || !before.contains(&key(defect))
            }
        }
    }
}

/// What the gate makes of one file.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) enum Passage {
    Passed,
    /// Its part of the region holds only comments and white space.
    Blank,
    Refused {
        at: LineRange,
        cause: String,
    },
}

impl Passage {
    /// The reason for an `invalid`, if the file was refused.
    pub fn refusal(&self, file: &str) -> Option<String> {
        match self {
            Self::Refused { at, cause } => Some(format!("{file}:{}: {cause}", at.first)),
            Self::Passed | Self::Blank => None,
        }
    }
}

impl Gate {
    pub const BLANK: &str = "the region is empty: it holds only comments";

    /// The defects of these versions, which build, are not held against a candidate.
    pub fn trusting(references: impl IntoIterator<Item = Change>) -> Self {
        Self {
            trusted: Vec::from_iter(references),
            precedents: HashMap::new(),
        }
    }

    /// Why the change would not build, if it would not.
    pub fn refusal(&mut self, session: &mut Session, change: &Change) -> Result<Option<String>> {
        let (question, mut is_blank) = (session.question, true);
        for file in change.region.files() {
            let is_asked = |it: &Language| question.language.is_some() && !question.is_foreign(*it);
            let passage = match question.language_of(file).filter(is_asked) {
                Some(_) => self.pass(session, change, file)?,
                None => Passage::Passed,
            };
            if let Some(reason) = passage.refusal(file) {
                return Ok(Some(reason));
            }
            is_blank &= matches!(passage, Passage::Blank);
        }
        Ok(is_blank.then(|| Self::BLANK.to_owned()))
    }

    /// Examines the part of the region that lies in one file.
    pub fn pass(&mut self, session: &mut Session, change: &Change, file: &str) -> Result<Passage> {
        let language = session.question.language_of(file);
        let (Some(language), Some(source)) = (language, change.snapshot.read(file)?) else {
            return Ok(Passage::Passed);
        };
        let mut inspector = Inspector {
            session,
            file,
            language,
            only_certain: change.baseline.is_none() && self.trusted.is_empty(),
        };
        let replaced = change.baseline.as_ref().map(|it| it.region.lines(file));
        let precedents = match self
            .precedents
            .entry((file.to_owned(), replaced.unwrap_or_default().to_vec()))
        {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(inspector.precedents(&self.trusted, change)?),
        };
        let focus = bytes(&source, change.region.lines(file));
        let found = inspector.inspect(&change.snapshot, &change.region, Some(precedents))?;
        let mends_imports = inspector.session.question.mends_imports;
        let blamed =
            (found.defects.iter()).filter(|it| !(mends_imports && it.flaw == Flaw::Import));
        let blamed = blamed.filter(|defect| precedents.blames(defect, &focus));
        let rank = |defect: &&Defect| {
            let stage = defect.flaw.min(Flaw::Misplaced);
            (
                stage,
                defect.flaw == Flaw::Import,
                !overlaps(&focus, &defect.bytes),
                defect.bytes.start,
            )
        };
        Ok(match blamed.min_by_key(rank) {
            _ if found.is_blank => Passage::Blank,
            Some(defect) => {
                let line = source.location(defect.bytes.clone()).line;
                Passage::Refused {
                    at: LineRange::new(line, line),
                    cause: match defect.flaw {
                        Flaw::Import => format!(
                            "{}; if the harness mends imports, give the task `mends_imports`",
                            defect.message
                        ),
                        _ => defect.message.clone(),
                    },
                }
            }
            None => Passage::Passed,
        })
    }
}

fn bytes(source: &SourceFile, lines: &[LineRange]) -> Vec<Range<usize>> {
    lines.iter().map(|it| source.byte_range(*it)).collect()
}

/// Inspects versions of one file.
struct Inspector<'i, 'e> {
    session: &'i mut Session<'e>,
    file: &'i str,
    language: Language,
    only_certain: bool,
}

impl Inspector<'_, '_> {
    /// Without precedents, it gives all defects.
    fn inspect(
        &mut self,
        snapshot: &Snapshot,
        region: &Region,
        precedents: Option<&Precedents>,
    ) -> Result<Inspection> {
        let Some(source) = snapshot.read(self.file)? else {
            return Ok(Inspection::default());
        };
        let focus = bytes(&source, region.lines(self.file));
        let request = Request {
            focus: &focus,
            expected: precedents.map_or(const { &BTreeSet::new() }, |it| &it.provided),
            settles: &|defect| precedents.is_some_and(|it| it.blames(defect, &focus)),
            names: self.session.rules.names(),
            only_certain: self.only_certain,
        };
        let lines = region.lines(self.file).iter();
        let version = Version {
            snapshot,
            focus: &Vec::from_iter(lines.map(|it| span_of(&source, *it))),
            main: source,
            language: self.language,
            rules: self.session.rules,
        };
        self.session.workspace.inspect(version, &request)
    }

    fn precedents(&mut self, trusted: &[Change], change: &Change) -> Result<Precedents> {
        let mut precedents = Precedents {
            has_references: !trusted.is_empty(),
            ..Precedents::default()
        };
        let mut sound: Vec<_> = trusted
            .iter()
            .map(|it| (&it.snapshot, it.region.clone()))
            .collect();
        if let Some(baseline) = &change.baseline {
            // A change may reach further than the references' own regions do.
            for (snapshot, region) in &mut sound {
                let alignment = baseline.snapshot.align(snapshot, self.file)?;
                let replaced = baseline.region.lines(self.file).iter();
                region.add(
                    self.file,
                    replaced.flat_map(|lines| alignment.carry(*lines)),
                );
            }
            let before = baseline.snapshot.read(self.file)?;
            if baseline.has_hole || before.is_none_or(|it| it.text.trim().is_empty()) {
                let found = self.inspect(&baseline.snapshot, &baseline.region, None)?;
                precedents.around_hole = Some(found.defects.iter().map(key).collect());
            } else {
                sound.push((&baseline.snapshot, baseline.region.clone()));
            }
        }
        for (snapshot, region) in sound {
            let Some(source) = snapshot.read(self.file)? else {
                continue;
            };
            let focus = bytes(&source, region.lines(self.file));
            let found = self.inspect(snapshot, &region, None)?;
            let is_unread = |it: &Defect| it.flaw == Flaw::Syntax && overlaps(&focus, &it.bytes);
            precedents.has_sound = true;
            precedents.is_unreadable |= found.defects.iter().any(is_unread);
            precedents.excused.extend(found.defects.iter().map(key));
            precedents.provided.extend(found.provides);
        }
        Ok(precedents)
    }
}
