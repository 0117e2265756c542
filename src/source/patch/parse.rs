//! Reads the text of a diff.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::{FilePatch, Hunk, Mark, NO_FILE, Patch};
use crate::source::decode;

static HUNK_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^@@ *-(\d+)(?:,(\d+))? +\+(\d+)(?:,(\d+))?").expect("the pattern is valid")
});

pub(super) fn patch(text: &str) -> Result<Patch> {
    let lines: Vec<&str> = text.lines().collect();
    let mut rest = lines.as_slice();
    let mut files: Vec<FilePatch> = Vec::new();
    // With the names in git's header of the current file, unless it is deleted.
    let (mut binary, mut header) = (Vec::new(), None);
    while let [line, after @ ..] = rest {
        if let Some(names) = names(rest, "--- ", "+++ ") {
            // git follows a rename's names with the usual ones if the file changes too.
            files.pop_if(|file| file.hunks.is_empty() && is_same_rename(file, &names));
            files.push(FilePatch::named(names));
        } else if let Some((old, new)) = names(rest, "rename from ", "rename to ") {
            files.push(FilePatch::named((format!("a/{old}"), format!("b/{new}"))));
        } else if let Some(pair) = line.strip_prefix("diff --git ") {
            header = Some(pair);
        } else if line.starts_with("deleted file mode ") {
            header = None;
        } else if *line == "GIT binary patch" {
            binary.extend(header.and_then(|pair| new_name(pair, " ")));
        } else if let Some(pair) = line.strip_prefix("Binary files ") {
            binary.extend(
                pair.strip_suffix(" differ")
                    .and_then(|it| new_name(it, " and ")),
            );
        } else if line.starts_with("@@") {
            ensure!(
                !line.starts_with("@@@"),
                "a merge's diff has no one old side"
            );
            let (hunk, length) = hunk(line, after);
            let mut file = files.pop().unwrap_or_default();
            file.hunks.push(hunk);
            files.push(file);
            rest = &after[length..];
            continue;
        }
        rest = after;
    }
    // git writes a header alone for a binary file or a change of mode.
    let is_header = |line: &&str| line.starts_with("diff --git ");
    ensure!(
        files.iter().any(|file| !file.hunks.is_empty())
            || lines.iter().any(is_header)
            || !binary.is_empty()
            || text.trim().is_empty(),
        "the text holds no unified diff"
    );
    Ok(Patch { files, binary })
}

/// The second of two names, which may hold their separator, unless the file is deleted.
fn new_name(pair: &str, separator: &str) -> Option<String> {
    let starts = pair.match_indices(separator).map(|it| it.0);
    let splits = starts.map(|at| (&pair[..at], &pair[at + separator.len()..]));
    let (_, new) = splits.min_by_key(|(old, new)| {
        let is_marked = new.trim_start_matches('"').starts_with("b/");
        let is_whole = [*old, *new].contains(&NO_FILE) || is_marked;
        (!is_whole, old.len().abs_diff(new.len()))
    })?;
    (new != NO_FILE).then(|| name(new))
}

impl FilePatch {
    fn named(names: (String, String)) -> Self {
        Self {
            names: Some(names),
            hunks: Vec::new(),
        }
    }
}

fn is_same_rename(file: &FilePatch, (_, new): &(String, String)) -> bool {
    let renamed = file.names.as_ref().map(|(_, to)| super::without_side(to));
    renamed == Some(super::without_side(new))
}

/// The names on the next two lines, if these start as given.
fn names(lines: &[&str], old: &str, new: &str) -> Option<(String, String)> {
    let [first, second, ..] = lines else {
        return None;
    };
    Some((
        name(first.strip_prefix(old)?),
        name(second.strip_prefix(new)?),
    ))
}

/// A name without its time stamp and without git's quoting.
fn name(field: &str) -> String {
    unquoted(field.split('\t').next().unwrap_or(field).trim())
}

pub(in crate::source) fn unquoted(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|n| n.strip_suffix('"')) else {
        return name.to_owned();
    };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, after) = match rest {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                after @ ..,
            ] => ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after),
            [b'\\', letter, after @ ..]
                if let Some(at) = b"abtnvfr".iter().position(|it| it == letter) =>
            {
                (b"\x07\x08\t\n\x0b\x0c\r"[at], after)
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return decode(bytes),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// Reads a hunk, and says how many lines after its header belong to it.
fn hunk(header: &str, after: &[&str]) -> (Hunk, usize) {
    let numbers = HUNK_HEADER.captures(header).map(|found| {
        [1, 2, 3, 4].map(|group| found.get(group).and_then(|n| n.as_str().parse().ok()))
    });
    let [old_start, old_count, new_start, new_count] = numbers.unwrap_or_default();
    let length = numbers
        .and_then(|_| counted_length(after, old_count.unwrap_or(1), new_count.unwrap_or(1)))
        .unwrap_or_else(|| apparent_length(after));
    let lines = after[..length].iter().filter_map(|line| marked(line));
    let hunk = Hunk {
        starts: old_start.zip(new_start),
        lines: lines.map(|(mark, text)| (mark, text.to_owned())).collect(),
    };
    (hunk, length)
}

/// A line's role and text. Models often drop the space before a kept line.
fn marked(line: &str) -> Option<(Mark, &str)> {
    match line.split_at_checked(1) {
        Some(("+", text)) => Some((Mark::Added, text)),
        Some(("-", text)) => Some((Mark::Removed, text)),
        Some((" ", text)) => Some((Mark::Kept, text)),
        Some(("\\", _)) => None,
        _ => Some((Mark::Kept, line)),
    }
}

/// The length that the header's counts give, if they are right.
fn counted_length(lines: &[&str], mut old: usize, mut new: usize) -> Option<usize> {
    let mut length = 0;
    while old > 0 || new > 0 {
        let line = lines.get(length).filter(|_| !ends_hunk(&lines[length..]))?;
        if let Some((mark, _)) = marked(line) {
            old = old.checked_sub(usize::from(mark != Mark::Added))?;
            new = new.checked_sub(usize::from(mark != Mark::Removed))?;
        }
        length += 1;
    }
    let rest = &lines[length..];
    let is_mail_signature = rest.first() == Some(&"-- ");
    let goes_on = rest[..apparent_length(rest)]
        .iter()
        .any(|l| l.starts_with(['+', '-']));
    (is_mail_signature || !goes_on).then_some(length)
}

/// The length up to the next header or fence, less any blank lines and prose at the end.
fn apparent_length(lines: &[&str]) -> usize {
    let end = (0..lines.len()).find(|&at| ends_hunk(&lines[at..]));
    let body = &lines[..end.unwrap_or(lines.len())];
    let changes = body.iter().rposition(|line| line.starts_with(['+', '-']));
    let changes = changes.map_or(0, |last| last + 1);
    let context = body[changes..].iter().take_while(|l| l.starts_with(' '));
    changes + context.count()
}

fn ends_hunk(lines: &[&str]) -> bool {
    let starts = ["@@", "```", "diff -", "Index: "];
    let is_next_file = matches!(lines, [old, new, hunk, ..]
        if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"));
    is_next_file || starts.iter().any(|start| lines[0].starts_with(start))
}
