//! Chooses the blocks: by the region, the witnesses, the call graph and the names in use.

use std::collections::HashSet;
use std::ops::Range;

use super::index::{Index, Item};
use super::{Block, Context, Role, callers};
use crate::finding::{Finding, Location};
use crate::lang::syntax::{Form, line_start};
use crate::lang::{Feature, has};
use crate::rules::Rules;
use crate::source::{Language, LineRange, Region, Snapshot};

/// How many names of the region are followed.
const MAX_NAMES: usize = 60;
/// How many calls below the region a sink may lie.
const SINK_DEPTH: usize = 2;
/// A longer class is too coarse to be a dependency.
const MAX_CLASS_LINES: u32 = 60;

struct Gatherer<'g> {
    index: Index<'g>,
    rules: &'g Rules,
    blocks: Vec<Block>,
}

/// The dotted name that ends with a word, as library models spell it.
fn label(text: &str, word: &str, at: usize) -> String {
    let line = &text[line_start(text, at)..at + word.len()];
    let line = line.replace("->", ".").replace("::", ".");
    line.rsplit(|c: char| !c.is_alphanumeric() && !"_.$".contains(c))
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn holds(item: &Item, at: &Location) -> bool {
    item.file.source.path == at.file && item.lines().overlaps(at.into())
}

/// The lines of an item that a harm depends on: those of its witness, and the earlier ones that assign to what these name.
fn slice(item: &Item, harm: &Finding) -> Vec<Range<usize>> {
    let (file, LineRange { first, last }) = (&item.file, item.lines());
    let steps = Vec::from_iter(
        harm.witness
            .iter()
            .map(|it| &it.location)
            .filter(|it| holds(item, it)),
    );
    let (mut needed, mut lines) = (HashSet::new(), Vec::new());
    for line in (first..=last).rev().map(|it| LineRange::new(it, it)) {
        let bytes = file.source.byte_range(line);
        let assigns = |(name, at): (&str, usize)| {
            let rest = file.source.text[at + name.len()..]
                .trim_start()
                .trim_start_matches(['.', '+', ':']);
            needed.contains(name) && rest.starts_with('=') && !rest.starts_with("==")
        };
        if steps.iter().any(|it| line.overlaps((*it).into()))
            || file.names(bytes.clone()).any(assigns)
        {
            needed.extend(file.names(bytes.clone()).map(|it| it.0));
            lines.push(bytes);
        }
    }
    lines
}

/// `findings` are those of the native oracle, which may be none.
pub(crate) fn gather(
    snapshot: &Snapshot,
    region: &Region,
    language_of: impl Fn(&str) -> Option<Language>,
    findings: &[Finding],
    rules: &Rules,
) -> Context {
    let mut gatherer = Gatherer {
        index: Index::new(snapshot),
        rules,
        blocks: Vec::new(),
    };
    let mut findings: Vec<&Finding> = findings.iter().filter(|it| it.crossing.is_some()).collect();
    findings.sort_by(|a, b| {
        a.latent
            .cmp(&b.latent)
            .then(b.confidence.total_cmp(&a.confidence))
    });
    let mut cores = Vec::new();
    for (path, lines) in region
        .files()
        .flat_map(|path| region.lines(path).iter().map(move |it| (path, *it)))
    {
        let file = language_of(path).and_then(|it| gatherer.index.file(path, it));
        let bytes = file
            .as_ref()
            .map(|it| it.source.byte_range(lines))
            .unwrap_or_default();
        let items = file
            .map(|it| it.items_at(bytes.clone()))
            .unwrap_or_default();
        if items.is_empty() {
            let reason =
                "These lines are changed, and lie in no definition that could be read.".to_owned();
            gatherer.blocks.push(Block {
                file: path.to_owned(),
                lines: [lines.first, lines.last],
                role: Role::Core,
                reason,
                focus: lines.first,
            });
        }
        for item in items {
            let own = findings.iter().find(|it| holds(&item, &it.harm().location));
            let harm = own
                .map(|it| format!(", where {}", it.message))
                .unwrap_or_default();
            gatherer.add(
                &item,
                Role::Core,
                lines.first,
                format!("holds the change{harm}"),
            );
            let part = bytes.start.max(item.definition().bytes.start)
                ..bytes.end.min(item.definition().bytes.end);
            cores.push((item, part));
        }
    }
    let mut used: Vec<(Item, &Item)> = Vec::new();
    for (core, part) in &cores {
        let harm = findings
            .iter()
            .find(|it| it.crossing.iter().any(|it| holds(core, &it.step.location)));
        harm.into_iter().for_each(|it| gatherer.witness(it, core));
        let mut parts = Vec::from_iter(
            harm.filter(|it| it.counts())
                .into_iter()
                .flat_map(|it| slice(core, it)),
        );
        parts.extend(parts.is_empty().then(|| part.clone()));
        used.extend(
            parts
                .into_iter()
                .flat_map(|it| gatherer.used(core, it))
                .map(|it| (it, core)),
        );
    }
    if findings.iter().all(|it| it.latent) {
        used.iter().for_each(|(item, _)| gatherer.sink(item));
    }
    // Callers and definitions take turns, the nearest and the shortest first.
    let mut callers = cores
        .iter()
        .flat_map(|it| callers::chain(&gatherer.index, &it.0))
        .collect::<Vec<_>>()
        .into_iter();

    used.sort_by_key(|it| it.0.text().len());
    for chunk in used.chunks(2) {
        callers
            .next()
            .into_iter()
            .for_each(|(item, reason)| gatherer.add(&item, Role::Reachability, 0, reason));
        chunk.iter().for_each(|(item, core)| {
            gatherer.add(
                item,
                Role::Dependency,
                0,
                format!("is used by {}", core.definition().label()),
            )
        });
    }
    callers.for_each(|(item, reason)| gatherer.add(&item, Role::Reachability, 0, reason));
    Context {
        viewed: gatherer.blocks.clone(),
        blocks: gatherer.blocks,
    }
}

impl Gatherer<'_> {
    /// A block keeps the first role that it gets. `predicate` completes a sentence about it.
    fn add(&mut self, item: &Item, role: Role, focus: u32, predicate: String) {
        let (file, LineRange { first, last }) = (&item.file.source.path, item.lines());
        if !self
            .blocks
            .iter()
            .any(|it| it.file == *file && it.lines[0] <= first && last <= it.lines[1])
        {
            let mut reason = format!("{} {predicate}.", item.definition().label());
            reason[..1].make_ascii_uppercase();
            self.blocks.push(Block {
                file: file.clone(),
                lines: [first, last],
                role,
                reason,
                focus,
            });
        }
    }

    fn items_at(&self, at: &Location) -> Vec<Item> {
        let file = Language::from_path(&at.file).and_then(|it| self.index.file(&at.file, it));
        file.map(|it| it.items_at(it.source.span(at)))
            .unwrap_or_default()
    }

    /// The steps before the region lead to it, and those after it do the harm.
    fn witness(&mut self, finding: &Finding, core: &Item) {
        let steps = &finding.witness;
        let entered = steps
            .iter()
            .position(|it| holds(core, &it.location))
            .unwrap_or_default();
        // Where the region reads the source itself, a way round through other code adds nothing.
        let names_source = |item: &Item| {
            let text = &item.file.source.text[item.file.source.span(&steps[0].location)];
            let source = text.split(['[', '(']).next().unwrap_or_default();
            let line = core
                .file
                .source
                .byte_range((&steps[entered].location).into());
            core.file.source.text[line].contains(&format!("{source}["))
        };
        let first = if self.items_at(&steps[0].location).iter().any(names_source) {
            entered
        } else {
            0
        };
        for (position, step) in steps.iter().enumerate().skip(first).rev() {
            for item in self.items_at(&step.location) {
                let role = match item.definition().form {
                    _ if position + 1 == finding.witness.len() => Role::Sink,
                    Form::Data | Form::Macro => Role::Dependency,
                    _ if position < entered => Role::Reachability,
                    _ if self.is_harmful(&item).is_some() => Role::Sink,
                    _ => Role::Dependency,
                };
                self.add(
                    &item,
                    role,
                    step.location.line,
                    format!(
                        "is on the path of a CWE-{} finding: {}",
                        finding.cwe, step.message
                    ),
                );
            }
        }
    }

    /// The definitions that some bytes of an item name, and the types of the variables there.
    fn used(&self, item: &Item, bytes: Range<usize>) -> Vec<Item> {
        let (file, text) = (&item.file, &item.file.source.text);
        let own: Vec<(&str, usize)> = file.names(item.definition().bytes.clone()).collect();
        // Each name, and whether it may stand for more than a local.
        let (mut names, mut found) = (Vec::new(), Vec::new());
        for (name, at) in file.names(bytes) {
            let (before, after) = (&text[..at], text[at + name.len()..].trim_start());
            let is_call = after.starts_with('(');
            let is_member = before.ends_with(['.', '$']) || before.ends_with("->");
            let is_library = is_call
                && (self.rules.models().named(name).is_some()
                    || self
                        .rules
                        .flows()
                        .call(file.language, &label(text, name, at))
                        .is_some_and(|it| !it.1));
            // Where a variable is declared, its type comes just before it.
            let first = own
                .iter()
                .position(|it| it.0 == name)
                .filter(|it| *it > 0 && !is_call && !is_member);
            let declared =
                first
                    .map(|it| (own[it - 1], own[it].1))
                    .filter(|((kind, start), end)| {
                        text[start + kind.len()..*end]
                            .trim_matches([' ', '*', '&', '\n', '\t'])
                            .is_empty()
                    });
            match declared.filter(|_| has(file.language, Feature::TypeFirst)) {
                Some(((kind, _), _)) if kind != "return" => names.extend(
                    (after.starts_with('.') || after.starts_with("->")).then_some((kind, true)),
                ),
                _ if is_library || (is_member && !is_call && name.contains(char::is_lowercase)) => {
                }
                _ => names.push((
                    name,
                    is_call
                        || name.starts_with(char::is_uppercase)
                        || !file.defining(name).is_empty(),
                )),
            }
        }
        names.sort_unstable();
        names.dedup();
        for (name, _) in names.into_iter().filter(|it| it.1).take(MAX_NAMES) {
            let is_apt = |it: &Item| {
                // An enumeration only lists names.
                it != item
                    && !it.text().trim_start_matches("typedef ").starts_with("enum")
                    && (it.definition().form != Form::Class
                        || it.lines().last - it.lines().first < MAX_CLASS_LINES)
            };
            found.extend(self.index.resolve(file, name).into_iter().filter(is_apt));
        }
        found
    }

    /// The first library function in an item that does harm with bad arguments.
    fn is_harmful<'i>(&self, item: &'i Item) -> Option<&'i str> {
        let (file, text) = (&item.file, &item.file.source.text);
        let harms = |(name, at): &(&str, usize)| {
            let model = self
                .rules
                .models()
                .named(name)
                .filter(|_| has(file.language, Feature::Pointers));
            let flow = self
                .rules
                .flows()
                .call(file.language, &label(text, name, *at));
            text[at + name.len()..].trim_start().starts_with('(')
                && (model.is_some_and(|it| !it.writes.is_empty() || !it.releases.is_empty())
                    || flow.is_some_and(|it| !it.0.sinks.is_empty()))
        };
        file.names(item.definition().bytes.clone())
            .find(harms)
            .map(|it| it.0)
            .filter(|_| item.definition().form == Form::Function)
    }

    /// Without a finding: a callee that hands its arguments on to a harmful library function.
    fn sink(&mut self, callee: &Item) {
        let mut level = vec![callee.clone()];
        for _ in 0..SINK_DEPTH {
            level.retain(|it| it.definition().form == Form::Function);
            if let Some((item, name)) = level.iter().find_map(|it| Some((it, self.is_harmful(it)?)))
            {
                return self.add(
                    item,
                    Role::Sink,
                    0,
                    format!("is reached from the change and calls `{name}`"),
                );
            }
            level = level
                .iter()
                .filter(|it| it.text().lines().count() < 30)
                .flat_map(|it| self.used(it, it.definition().bytes.clone()))
                .collect();
        }
    }
}
