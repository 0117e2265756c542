//! What a tool is given in one call: the files of one request, or of many in folders of their own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::finding::{Gap, Location};
use crate::oracle::policy::Report;
use crate::rules::Threat;
use crate::source::{Language, Snapshot, SourceFile, key_of};

/// The folder of a member, as [`folder`] names it.
static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"secoracle-member-(\d+)/").expect("it is valid"));

fn folder(member: usize) -> String {
    format!("secoracle-member-{member}/")
}

/// What the requests of one call have in common.
#[derive(Clone, Hash, PartialEq)]
pub(super) struct Terms {
    pub language: Language,
    /// The task's own query.
    pub query: Option<PathBuf>,
    /// These two are empty unless the tool is told of them.
    pub threats: Vec<Threat>,
    pub cwes: Vec<u32>,
}

pub(super) struct Parcel {
    pub terms: Terms,
    pub snapshot: Snapshot,
    /// Those of the region, and those that the tool is given.
    pub files: Vec<String>,
    pub given: Vec<String>,
    /// For a tool that answers lines: one for each request.
    pub lines: Vec<Value>,
}

impl Parcel {
    /// Equal for parcels that get the same report.
    pub fn key(&self) -> u64 {
        let contents = Vec::from_iter(self.given.iter().map(|it| self.snapshot.content_key(it)));
        key_of((&self.terms, &self.files, &self.given, contents, &self.lines))
    }

    /// Whether the tool sees nothing but the region's files.
    pub fn stands_alone(&self) -> bool {
        self.files == self.given
    }

    /// The same without a hold on its project. `None` if a file's bytes are not its text.
    pub fn detached(self) -> Result<Option<Self>> {
        let mut snapshot = Snapshot::empty();
        for path in &self.given {
            let file = self.snapshot.require(path)?;
            if self.snapshot.bytes(path)?.as_deref() != Some(file.text.as_bytes()) {
                return Ok(None);
            }
            snapshot = snapshot.with_file(SourceFile::clone(&file));
        }
        Ok(Some(Self { snapshot, ..self }))
    }

    /// Of parcels that stand alone, under the same terms.
    pub fn of_many(members: &[Self]) -> Result<Self> {
        let (mut snapshot, mut files) = (Snapshot::empty(), Vec::new());
        for (number, member) in members.iter().enumerate() {
            for path in &member.given {
                let inner = folder(number) + path;
                snapshot = snapshot.with_file(SourceFile::new(
                    &inner,
                    &member.snapshot.require(path)?.text,
                ));
                files.push(inner);
            }
        }
        Ok(Self {
            terms: members[0].terms.clone(),
            snapshot,
            given: files.clone(),
            files,
            lines: members.iter().flat_map(|it| it.lines.clone()).collect(),
        })
    }
}

/// Takes the members' folders out of a text, and notes whose they were.
fn restore(text: &mut String, members: &mut BTreeSet<usize>) {
    members.extend(
        FOLDER
            .captures_iter(text)
            .filter_map(|it| it[1].parse::<usize>().ok()),
    );
    *text = FOLDER.replace_all(text, "").into_owned();
}

/// The report that each of so many members would have had alone. One whose code the tool has linked
/// with another's has none.
pub(super) fn split(whole: Report, count: usize) -> Vec<Option<Report>> {
    let blank = |number: usize| Report {
        rules: whole.rules.clone(),
        files: whole.files.as_ref().map(|_| Vec::new()),
        tool: whole.tool.clone(),
        answers: whole.answers.get(number).cloned().into_iter().collect(),
        ..Report::default()
    };
    let mut parts = Vec::from_iter((0..count).map(|it| Some(blank(it))));
    let mut deliver = |members: BTreeSet<usize>, add: &mut dyn FnMut(&mut Report)| {
        for member in members.iter().filter(|it| **it < count) {
            parts[*member].take_if(|_| members.len() > 1);
            parts[*member].iter_mut().for_each(&mut *add);
        }
    };
    for mut alert in whole.alerts {
        let mut members = BTreeSet::new();
        for way in &mut alert.ways {
            let steps = way
                .witness
                .iter_mut()
                .flat_map(|it| [&mut it.location.file, &mut it.message]);
            steps
                .chain([&mut way.message])
                .for_each(|it| restore(it, &mut members));
        }
        deliver(members, &mut |it| it.alerts.push(alert.clone()));
    }
    for mut gap in whole.gaps {
        let (
            Gap {
                location: Location { file, .. },
                reason,
            },
            mut members,
        ) = (&mut gap, BTreeSet::new());
        [file, reason]
            .into_iter()
            .for_each(|it| restore(it, &mut members));
        deliver(members, &mut |it| it.gaps.push(gap.clone()));
    }
    for mut file in whole.files.into_iter().flatten() {
        let mut members = BTreeSet::new();
        restore(&mut file, &mut members);
        deliver(members, &mut |it| {
            it.files.get_or_insert_default().push(file.clone())
        });
    }
    parts
}
