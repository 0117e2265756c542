//! The parts of a fix that can each be undone alone.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::Side;
use crate::lang::frontend;
use crate::lang::syntax::{Definition, Form, faults};
use crate::source::{Alignment, Language, SourceFile};

/// A run of changed lines.
struct Hunk<'s> {
    /// In the old file and in the new.
    bytes: [Range<usize>; 2],
    /// The innermost functions or top-level statements that it changes, on each side.
    owners: [Vec<&'s Definition>; 2],
}

/// The fixed file with one part of the fix undone.
pub(super) struct Part {
    pub undone: SourceFile,
    /// Of the functions that it changes.
    pub names: Vec<String>,
}

/// Where each line starts, and where the text ends.
/// Those that hold its tokens, or without any its place.
fn owners<'s>(side: &'s Side, bytes: &Range<usize>) -> Vec<&'s Definition> {
    let around = |at: usize, is_seam: bool| {
        let holds = |it: &&Definition| {
            it.form != Form::Class && it.bytes.contains(&at) && !(is_seam && it.bytes.start == at)
        };
        side.outline.iter().rfind(holds)
    };
    let starts = side.tokens[side.within(bytes)].iter().map(|it| it.1);
    let mut all = Vec::from_iter(starts.filter_map(|it| around(it, false)));
    all.extend(all.is_empty().then(|| around(bytes.start, true)).flatten());
    all.dedup_by_key(|it| it.bytes.start);
    all
}

fn hunks<'s>(sides: &'s [Side; 2]) -> Vec<Hunk<'s>> {
    let [old, new] = sides.each_ref().map(|it| &it.source.text);
    let hunk = |lines: [Range<usize>; 2]| {
        let bytes = [0, 1].map(|it| sides[it].source.bytes_of(lines[it].clone()));
        let owners = [0, 1].map(|it| owners(&sides[it], &bytes[it]));
        Hunk { bytes, owners }
    };
    Alignment::new(old, new).hunks().map(hunk).collect()
}

impl Hunk<'_> {
    fn shares_owner(&self, other: &Self) -> bool {
        let is_shared = |side: usize, own: &Definition| {
            let is_near = |it: &&Definition| own.holds(&it.bytes) && it.holds(&own.bytes);
            other.owners[side].iter().any(is_near)
        };
        (0..2).any(|side| self.owners[side].iter().any(|it| is_shared(side, it)))
    }

    /// The names that one side of it gives to the rest of the file and the other side lacks, as
    /// those of an import or a helper.
    fn gives<'t>(
        &self,
        sides: &[Side<'t>; 2],
        side: usize,
        others: &HashSet<&str>,
    ) -> Vec<&'t str> {
        let is_given = |word: &&str| {
            let defines = |it: &&Definition| {
                it.form != Form::Function || it.names.iter().any(|name| name == word)
            };
            word.starts_with(|it: char| it.is_alphabetic() || it == '_')
                && !others.contains(word)
                && self.owners[side].iter().any(defines)
        };
        sides[side]
            .texts(&self.bytes[side])
            .filter(is_given)
            .collect()
    }
}

/// One for each changed function or top-level statement, with the imports and helpers that the old
/// code there needs. Those that would break the rest of the file are left out.
pub(super) fn of(sides: &[Side; 2], language: Language) -> Vec<Part> {
    let hunks = hunks(sides);
    let words = sides.each_ref().map(|it| HashSet::from_iter(it.all()));
    let gives = |side: usize| {
        Vec::from_iter(
            hunks
                .iter()
                .map(|it| it.gives(sides, side, &words[1 - side])),
        )
    };
    let [removed, added] = [gives(0), gives(1)];
    let uses = |at: usize, side: usize, names: &[&str]| {
        sides[side]
            .texts(&hunks[at].bytes[side])
            .any(|it| names.contains(&it))
    };
    let group_of = |first: usize| {
        let (mut group, mut pending) = (BTreeSet::from([first]), vec![first]);
        while let Some(own) = pending.pop() {
            let belongs = |other: &usize| {
                hunks[own].shares_owner(&hunks[*other]) || uses(own, 0, &removed[*other])
            };
            pending.extend(
                (0..hunks.len())
                    .filter(belongs)
                    .filter(|it| group.insert(*it)),
            );
        }
        group
    };
    let damage = |file: &SourceFile| {
        frontend(language)
            .tree(file, None)
            .map_or(usize::MAX, |it| faults(it.root_node()))
    };
    let most_damage = damage(sides[0].source).max(damage(sides[1].source));
    let part = |group: BTreeSet<usize>| {
        let mut rest = (0..hunks.len()).filter(|it| !group.contains(it));
        let is_needed = rest.any(|other| group.iter().any(|own| uses(other, 1, &added[*own])));
        let (mut text, mut names) = (sides[1].source.text.clone(), Vec::new());
        for Hunk {
            bytes: [old, new],
            owners,
        } in group.iter().rev().map(|it| &hunks[*it])
        {
            text.replace_range(new.clone(), &sides[0].source.text[old.clone()]);
            names.extend(owners.iter().flatten().flat_map(|it| it.names.clone()));
        }
        let undone = SourceFile::new(&sides[1].source.path, text);
        (!is_needed && damage(&undone) <= most_damage).then_some(Part { undone, names })
    };
    // Only what a change to no token belongs to makes it matter.
    let matters = |at: &usize| {
        !sides[0]
            .texts(&hunks[*at].bytes[0])
            .eq(sides[1].texts(&hunks[*at].bytes[1]))
    };
    let groups = BTreeSet::from_iter((0..hunks.len()).filter(matters).map(group_of));
    groups.into_iter().filter_map(part).collect()
}
