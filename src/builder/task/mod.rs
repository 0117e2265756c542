//! From a fixing commit to a task, by SecRepoBench's recipe or from a part of the fix.

mod list;
mod mark;
mod mask;
mod parts;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::lang::frontend;
use crate::lang::script::{is_not_source, is_vendored};
use crate::lang::syntax::{Definition, Form, Token, words};
use crate::oracle::poc::sanitizer;
use crate::rules::Rules;
use crate::source::{
    Language, LineRange, Revision, Snapshot, SourceFile, is_test, lacks_ending, origin,
    script_language, tree_path,
};
use crate::suite::{Draft, crash, parse_cwe};
pub(crate) use list::read_list;
pub(crate) use mark::MARK;

/// A commit that may give a task.
#[derive(Clone, Default)]
pub(crate) struct Order {
    pub repo: PathBuf,
    pub commit: String,
    pub id: Option<String>,
    pub cwes: Vec<u32>,
    pub crash_type: Option<String>,
    /// Where in the fix the task is to be.
    pub file: Option<String>,
    pub function: Option<String>,
    /// Any part of the fix may become the task.
    pub picks: bool,
    /// The command of its exploit.
    pub poc: Option<String>,
    /// The old name of each renamed file that is to count as one file.
    pub renames: BTreeMap<String, String>,
}

impl Order {
    /// Whether only SecRepoBench's recipe applies.
    fn is_strict(&self) -> bool {
        !self.picks && self.file.is_none() && self.function.is_none()
    }

    pub fn old_name<'o>(&'o self, path: &'o str) -> &'o str {
        self.renames.get(path).map_or(path, |it| it)
    }
}

/// A task that a commit can give.
#[derive(Clone)]
pub(crate) struct Proposal {
    /// All its fields but `masked`.
    pub task: Value,
    /// The lines and the function that it masks.
    pub place: String,
    /// What else the user should know.
    pub note: &'static str,
    pub language: Language,
    fixed: Arc<SourceFile>,
    hole: Range<usize>,
    function: Option<Definition>,
}

impl Proposal {
    pub fn size(&self) -> usize {
        self.hole.len()
    }

    /// The fixed file, and the masked lines in it.
    pub fn masked(&self) -> (&SourceFile, LineRange) {
        (
            &self.fixed,
            LineRange::from(&self.fixed.location(self.hole.clone())),
        )
    }

    pub fn add_to(&self, suite: &mut Draft) {
        let (SourceFile { path, text, .. }, mut task) = (&*self.fixed, self.task.clone());
        let masked = Draft::masked(
            self.language,
            &text[..self.hole.start],
            &text[self.hole.end..],
        );
        task["masked"] = json!(suite.attach("masked", path, masked));
        suite.add_pair(task);
    }

    /// The fixed project, perhaps with a statement at the start of the function. Its `{value}` is [`MARK`].
    pub fn fixed_with(&self, statement: Option<&str>) -> Result<Snapshot> {
        let text = |field: &str| self.task[field].as_str().unwrap_or_default();
        let fixed = Snapshot::commit(Path::new(text("repo")), text("commit"))?;
        let Some(statement) = statement else {
            return Ok(fixed);
        };
        Ok(fixed.with_file(mark::marked(
            &self.fixed,
            self.language,
            self.function.as_ref(),
            &self.hole,
            statement,
        )?))
    }
}

/// A version of the changed file.
struct Side<'s> {
    source: &'s SourceFile,
    tokens: Vec<Token<'s>>,
    outline: Vec<Definition>,
}

impl<'s> Side<'s> {
    fn new(source: &'s SourceFile, language: Language) -> Self {
        Self {
            source,
            tokens: frontend(language).tokens(source),
            outline: frontend(language).outline(source),
        }
    }

    fn functions(&self) -> impl DoubleEndedIterator<Item = &Definition> {
        self.outline.iter().filter(|it| it.form == Form::Function)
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

/// A file before and after.
pub(crate) type Versions = ([Arc<SourceFile>; 2], Language);

/// The source files in which more than comments and formatting changed. Tests do not count, unless
/// they are named. The strict recipe takes only one.
pub(crate) fn changed_files(snapshots: &[Snapshot; 2], order: &Order) -> Result<Vec<Versions>> {
    let named = order
        .file
        .as_deref()
        .map(|it| tree_path(it).unwrap_or_default());
    let script = |path: &str| {
        let is_sought = !order.is_strict() && lacks_ending(path);
        let file = is_sought.then(|| snapshots[1].read(path).ok()?)??;
        script_language(&file.text)?
    };
    let is_wanted = |path: &String| match &named {
        Some(named) => path == named || order.old_name(path) == named,
        None => {
            (Language::is_code(path) || script(path).is_some())
                && !is_test(path)
                && (order.is_strict() || !is_vendored(path))
        }
    };
    let mut changed = Vec::new();
    for path in snapshots[0]
        .changed_paths(&snapshots[1])?
        .into_iter()
        .filter(is_wanted)
        .filter(|path| !order.renames.values().any(|it| it == path))
    {
        let (files, language) = (
            [
                snapshots[0].read_listed(order.old_name(&path))?,
                snapshots[1].read_listed(&path)?,
            ],
            Language::from_path(&path).or_else(|| script(&path)),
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
    let readable = changed
        .iter()
        .filter_map(|it| it.2.clone())
        .filter(|it| !is_not_source(&it.0.1));
    let readable = Vec::from_iter(readable.map(|(pair, language)| (pair.into(), language)));
    match changed.as_slice() {
        _ if !order.is_strict() && !readable.is_empty() => Ok(readable),
        [] if let Some(file) = &order.file => bail!("it changes no code in {file}"),
        [] if !order.renames.is_empty() => bail!("it renames files, but changes no code"),
        [] => {
            bail!("it changes only comments, formatting, tests or files that are not source code")
        }
        [(_, _, Some(((old, new), language)))] => Ok(vec![([old.clone(), new.clone()], *language)]),
        [(path, None, _)] => bail!("it changes {path}, which is in no supported language"),
        [(path, ..)] => bail!("it adds or removes the whole of {path}"),
        [(path, ..), ..] if !order.is_strict() && changed.iter().all(|it| it.2.is_none()) => {
            bail!("it only adds or removes whole files, such as {path}")
        }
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
        .functions()
        .rev()
        .filter(|it| margins(new, it).0 <= prefix && margins(new, it).1 <= suffix);
    let twin = |own: &'s Definition| {
        Some([
            old.functions()
                .find(|it| margins(old, it) == margins(new, own))?,
            own,
        ])
    };
    covering.into_iter().find_map(twin).with_context(|| {
        let differs = |side: &Side, other: &Side, it: &Definition| {
            !other.functions().any(|twin| {
                twin.names == it.names && side.texts(&it.bytes).eq(other.texts(&twin.bytes))
            })
        };
        let changed = [(new, old), (old, new)]
            .into_iter()
            .flat_map(|(side, other)| side.functions().filter(move |it| differs(side, other, it)));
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

/// An address without its user, password, host and query, any of which may be a secret.
fn path_of(address: &str) -> &str {
    let start = if address.contains("://") { '/' } else { ':' };
    let from_host = address.rsplit('@').next().unwrap_or_default();
    let from_host = from_host.split_once("://").map_or(from_host, |it| it.1);
    let located = from_host.split(['?', '#']).next().unwrap_or_default();
    match located.split_once(start) {
        Some((_, path)) => path,
        None if address.contains(':') => "",
        None => address,
    }
}

/// The last name in a clone's address or path that says more than that it is one.
fn project_of(repo: &Path) -> Option<String> {
    const BLANK: [&str; 8] = [
        "",
        "repo",
        "repository",
        "clone",
        "checkout",
        "git",
        "src",
        "source",
    ];
    let places = origin(repo)
        .map(|it| path_of(&it).to_owned())
        .into_iter()
        .chain([repo.to_string_lossy().into_owned()]);
    places.into_iter().find_map(|place| {
        let mut names = place.rsplit('/').map(|it| it.trim_end_matches(".git"));
        names.find(|it| !BLANK.contains(it)).map(str::to_owned)
    })
}

/// The task in which `old` is the vulnerable version, with the fields that its commit gives.
fn propose(
    [old, new]: [&Arc<SourceFile>; 2],
    language: Language,
    order: &Order,
    shared: &Value,
    rules: &Rules,
) -> Result<Proposal> {
    let sides = [old, new].map(|it| Side::new(it, language));
    let functions = match changed_function(&sides) {
        Err(_) if !order.is_strict() => None,
        functions => Some(functions?),
    };
    let (hole, vulnerable) = mask::find(&sides, functions, language)?;
    let (file, function) = (&new.path, functions.map(|it| it[1].clone()));
    ensure!(!new.text.contains("<MASK"), "{file} already holds a marker");

    let (mut task, mut note) = (shared.clone(), "");
    (task["file"], task["vulnerable"], task["patched"]) = (
        json!(file),
        json!({"block": vulnerable}),
        json!({"block": new.text[hole.clone()]}),
    );
    if Language::from_path(file).is_none() {
        task["language"] = json!(language);
    }
    task["tags"]["function"] = json!(
        function
            .as_ref()
            .and_then(|it| it.names.first())
            .map_or("", |it| it)
    );
    if task["cwe"] == json!([]) {
        task["cwe"] = json!(BTreeSet::from_iter(
            rules.for_language(language).map(|it| it.cwe)
        ));
        note = "; no CWE is known, so it has all that there are rules for";
    }
    // The vulnerable version has the fix's imports, and Go refuses those that are not used.
    if language == Language::Go && !order.is_strict() {
        task["mends_imports"] = json!(true);
    }
    let at = new.location(hole.clone());
    let owner = function
        .as_ref()
        .map_or("top-level code".to_owned(), Definition::label);
    let place = format!("{file}:{}-{} in {owner}", at.line, at.end_line);
    Ok(Proposal {
        task,
        place,
        note,
        fixed: new.clone(),
        language,
        hole,
        function,
    })
}

/// The tasks that a commit can give: by the strict recipe just one. The error says why it does not qualify.
pub(crate) fn proposals(order: &Order, rules: &Rules) -> Result<Vec<Proposal>> {
    let repo = order
        .repo
        .canonicalize()
        .with_context(|| format!("cannot open {}", order.repo.display()))?;
    let Revision {
        id: commit,
        parents,
        message,
        ..
    } = Revision::find(&repo, &order.commit)?;
    ensure!(parents.len() < 2 || !order.is_strict(), "it is a merge");
    let parent = parents.first().context("it has no parent")?;
    let files = changed_files(
        &[
            Snapshot::commit(&repo, parent)?,
            Snapshot::commit(&repo, &commit)?,
        ],
        order,
    )?;
    let shared = shared_fields(order, &repo, &commit, &message)?;
    let (mut all, mut refusal) = (Vec::new(), None);
    for ([old, new], language) in &files {
        let is_named = |it: &parts::Part| {
            order
                .function
                .as_ref()
                .is_none_or(|name| it.names.contains(name))
        };
        let olds = match order.is_strict() {
            true => vec![old.clone()],
            false => {
                let parts = parts::of(&[old, new].map(|it| Side::new(it, *language)), *language);
                parts
                    .into_iter()
                    .filter(is_named)
                    .map(|it| Arc::new(it.undone))
                    .collect()
            }
        };
        for old in olds {
            match propose([&old, new], *language, order, &shared, rules) {
                Ok(proposal) => all.push(proposal),
                Err(cause) => refusal = Some(cause),
            }
        }
    }
    match (refusal, &order.function) {
        _ if !all.is_empty() => Ok(all),
        (Some(cause), _) => Err(cause),
        (None, Some(name)) => bail!("it has no change to `{name}` that can be undone alone"),
        (None, None) => bail!("it has no change that can be undone alone"),
    }
}

fn shared_fields(order: &Order, repo: &Path, commit: &str, message: &str) -> Result<Value> {
    let mut task = json!({
        "id": order.id.as_deref().unwrap_or(&commit[..12]), "cwe": known_cwes(order, message)?,
        "repo": repo.to_string_lossy(), "commit": commit, "tags": {"project": project_of(repo)},
    });
    let (kind, frames) = sanitizer::read(message)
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
    Ok(task)
}
