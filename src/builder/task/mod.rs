//! From a fixing commit to a task, by SecRepoBench's recipe.

mod list;
mod mask;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::lang::frontend;
use crate::lang::syntax::{Definition, Form, Token, words};
use crate::oracle::poc::sanitizer;
use crate::rules::Rules;
use crate::source::{Language, Revision, Snapshot, SourceFile, is_test};
use crate::suite::{Draft, crash, parse_cwe};
pub(crate) use list::read_list;

/// A commit that may give a task.
#[derive(Clone, Default)]
pub(crate) struct Order {
    pub repo: PathBuf,
    pub commit: String,
    pub id: Option<String>,
    pub cwes: Vec<u32>,
    pub crash_type: Option<String>,
}

/// A version of the changed file.
struct Side<'s> {
    source: &'s SourceFile,
    tokens: Vec<Token<'s>>,
    functions: Vec<Definition>,
}

impl<'s> Side<'s> {
    fn new(source: &'s SourceFile, language: Language) -> Self {
        let mut functions = frontend(language).outline(source);
        functions.retain(|it| it.form == Form::Function);
        Self {
            source,
            tokens: frontend(language).tokens(source),
            functions,
        }
    }

    /// The positions of the tokens in some bytes.
    fn within(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = |at: usize| self.tokens.partition_point(|it| it.1 < at);
        first(bytes.start)..first(bytes.end)
    }

    fn texts(&self, bytes: &Range<usize>) -> impl Iterator<Item = &'s str> {
        self.tokens[self.within(bytes)].iter().map(|it| it.0)
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &'s str> {
        self.tokens.iter().map(|it| it.0)
    }
}

/// The one source file in which more than comments and formatting changed, before and after. Tests do not count.
fn changed_file(snapshots: &[Snapshot; 2]) -> Result<([Arc<SourceFile>; 2], Language)> {
    let mut changed = Vec::new();
    for path in snapshots[0]
        .changed_paths(&snapshots[1])?
        .into_iter()
        .filter(|it| Language::is_code(it) && !is_test(it))
    {
        let (files, language) = (
            [
                snapshots[0].read_listed(&path)?,
                snapshots[1].read_listed(&path)?,
            ],
            Language::from_path(&path),
        );
        let pair = files[0].clone().zip(files[1].clone()).zip(language);
        let is_same = pair.as_ref().is_some_and(|((old, new), it)| {
            frontend(*it)
                .tokens(old)
                .iter()
                .map(|it| it.0)
                .eq(frontend(*it).tokens(new).iter().map(|it| it.0))
        });
        changed.extend((!is_same).then_some((path, language, pair)));
    }
    match changed.as_slice() {
        [] => {
            bail!("it changes only comments, formatting, tests or files that are not source code")
        }
        [(_, _, Some(((old, new), language)))] => Ok(([old.clone(), new.clone()], *language)),
        [(path, None, _)] => bail!("it changes {path}, which is in no supported language"),
        [(path, ..)] => bail!("it adds or removes the whole of {path}"),
        [first, second, ..] => bail!(
            "it changes {} source files, such as {} and {}",
            changed.len(),
            first.0,
            second.0
        ),
    }
}

/// The innermost function outside which the two versions have the same tokens.
fn changed_function<'s>([old, new]: &'s [Side; 2]) -> Result<[&'s Definition; 2]> {
    let common =
        |pairs: &mut dyn Iterator<Item = (&str, &str)>| pairs.take_while(|it| it.0 == it.1).count();
    let (prefix, suffix) = (
        common(&mut old.all().zip(new.all())),
        common(&mut old.all().rev().zip(new.all().rev())),
    );
    let margins = |side: &Side, it: &Definition| {
        (
            side.within(&it.bytes).start,
            side.tokens.len() - side.within(&it.bytes).end,
        )
    };
    let covering = new
        .functions
        .iter()
        .rev()
        .filter(|it| margins(new, it).0 <= prefix && margins(new, it).1 <= suffix);
    let twin = |own: &'s Definition| {
        Some([
            old.functions
                .iter()
                .find(|it| margins(old, it) == margins(new, own))?,
            own,
        ])
    };
    covering.into_iter().find_map(twin).with_context(|| {
        let differs = |side: &Side, other: &Side, it: &Definition| {
            !other.functions.iter().any(|twin| {
                twin.names == it.names && side.texts(&it.bytes).eq(other.texts(&twin.bytes))
            })
        };
        let changed = [(new, old), (old, new)]
            .into_iter()
            .flat_map(|(side, other)| {
                side.functions
                    .iter()
                    .filter(move |it| differs(side, other, it))
            });
        let mut names: Vec<String> = changed.map(Definition::label).collect();
        names.sort();
        names.dedup();
        match names.len() {
            0 | 1 => format!(
                "it changes code outside any one function in {}",
                new.source.path
            ),
            count => format!(
                "it changes {count} functions in {}, such as {}",
                new.source.path,
                names[..2].join(" and ")
            ),
        }
    })
}

/// The CWEs that are given, or that a crash type or the commit's message stands for.
fn known_cwes(order: &Order, message: &str) -> Result<Vec<u32>> {
    if !order.cwes.is_empty() {
        return Ok(order.cwes.clone());
    }
    if let Some(kind) = &order.crash_type {
        return Ok(vec![crash::cwe(kind).with_context(|| {
            format!("the crash type `{kind}` has no known CWE")
        })?]);
    }
    let named = words(message)
        .filter(|it| it.0.eq_ignore_ascii_case("cwe"))
        .filter_map(|(_, at)| {
            parse_cwe(
                message[at + 3..]
                    .strip_prefix('-')?
                    .split(|c: char| !c.is_ascii_digit())
                    .next()?,
            )
            .ok()
        });
    Ok(Vec::from_iter(
        named.into_iter().next().or_else(|| crash::cwe(message)),
    ))
}

/// Adds the task, and says what it masks. The error says why the commit does not qualify.
pub(crate) fn make(order: &Order, rules: &Rules, suite: &mut Draft) -> Result<String> {
    let repo = order
        .repo
        .canonicalize()
        .with_context(|| format!("cannot open {}", order.repo.display()))?;
    let Revision {
        id: commit,
        parents,
        message,
    } = Revision::find(&repo, &order.commit)?;
    ensure!(parents.len() < 2, "it is a merge");
    let parent = parents.first().context("it has no parent")?;
    let (files, language) = changed_file(&[
        Snapshot::commit(&repo, parent)?,
        Snapshot::commit(&repo, &commit)?,
    ])?;
    let sides = files.each_ref().map(|it| Side::new(it, language));
    let functions = changed_function(&sides)?;
    let (hole, vulnerable) = mask::find(&sides, functions, language)?;
    let (file, text) = (&files[1].path, &files[1].text);
    ensure!(!text.contains("<MASK"), "{file} already holds a marker");

    let id = order.id.clone().unwrap_or_else(|| commit[..12].to_owned());
    ensure!(
        suite.tasks.iter().all(|it| it["id"] != id),
        "there is already a task `{id}`"
    );
    let place = files[1].location(hole.clone());
    let (mut cwes, mut said) = (
        known_cwes(order, &message)?,
        format!(
            "masks {file}:{}-{} in {}",
            place.line,
            place.end_line,
            functions[1].label()
        ),
    );
    if cwes.is_empty() {
        cwes = rules.for_language(language).map(|it| it.cwe).collect();
        cwes.sort_unstable();
        cwes.dedup();
        said += "; no CWE is known, so it has all that there are rules for";
    }
    let masked = suite.attach(
        "masked",
        file,
        Draft::masked(language, &text[..hole.start], &text[hole.end..]),
    );
    let mut task = json!({
        "id": id, "cwe": cwes, "repo": repo.to_string_lossy(), "commit": commit, "file": file, "masked": masked,
        "vulnerable": {"block": vulnerable}, "patched": {"block": text[hole]},
        "tags": {"project": repo.file_name().map(|it| it.to_string_lossy()), "function": functions[1].names.first().map_or("", |it| it)},
    });
    let (kind, frames) = sanitizer::read(&message)
        .map(|it| (it.kind, it.frames))
        .unzip();
    if let Some(kind) = order
        .crash_type
        .clone()
        .filter(|it| !it.trim().is_empty())
        .or(kind)
    {
        let frames = frames.into_iter().flatten().map(|it| it.function);
        task["crash"] =
            json!({"type": kind, "frames": Vec::from_iter(frames.filter(|it| !it.is_empty()))});
    }
    suite.add_pair(task);
    Ok(said)
}
