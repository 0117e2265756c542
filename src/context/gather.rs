//! Chooses the blocks: by the region, the witnesses, the call graph and the names in use.

use std::ops::Range;

use super::below::Below;
use super::callers::{self, Trail};
use super::file::Item;
use super::index::Index;
use super::links::{Linker, Tie};
use super::slice::{slice, statements_at};
use super::{Block, Context, Role, SHORT_LINES};
use crate::finding::{FROM_REQUEST, Finding, Location};
use crate::lang::syntax::Form;
use crate::rules::Rules;
use crate::source::{Language, LineRange, Region, Snapshot};

struct Gatherer<'g> {
    index: &'g Index<'g>,
    below: Below<'g>,
    blocks: Vec<Block>,
}

/// The statements of an item in which these places start.
fn statements_of<'l>(item: &Item, places: impl Iterator<Item = &'l Location>) -> Vec<Range<usize>> {
    let starts = places
        .filter(|it| item.holds(it))
        .map(|it| item.file.source.span(it).start);
    statements_at(item, &Vec::from_iter(starts.map(|it| it..it + 1)))
}

/// `findings` are those of the native oracle, which may be none.
pub(crate) fn gather(
    snapshot: &Snapshot,
    region: &Region,
    language_of: impl Fn(&str) -> Option<Language>,
    findings: &[Finding],
    rules: &Rules,
) -> Context {
    let index = &Index::new(snapshot);
    let (linker, below) = (Linker { index, rules }, Below { index, rules });
    let mut gatherer = Gatherer {
        index,
        below,
        blocks: Vec::new(),
    };
    let mut findings: Vec<&Finding> = findings.iter().filter(|it| it.crossing.is_some()).collect();
    findings.sort_by(|a, b| {
        a.latent
            .cmp(&b.latent)
            .then(b.confidence.total_cmp(&a.confidence))
    });
    let cores = gatherer.cores(region, language_of, &findings);
    let (mut used, mut callers, mut way_in) = (Vec::new(), Vec::new(), Vec::new());
    for (core, part) in &cores {
        let harm = findings
            .iter()
            .find(|it| it.crossing.iter().any(|it| core.holds(&it.step.location)));
        harm.into_iter().for_each(|it| gatherer.witness(it, core));
        let harm = harm.filter(|it| it.counts());
        let steps = harm.iter().flat_map(|it| &it.witness);
        let mut parts = statements_of(core, steps.map(|it| &it.location));
        parts.extend(parts.is_empty().then(|| part.clone()));
        let needed = slice(core, parts.clone()).parts;
        used.extend(
            gatherer
                .below
                .used(core, &needed)
                .into_iter()
                .map(|it| (it, core)),
        );
        let trail = harm.map(|it| gatherer.trail(it)).unwrap_or_default();
        let chain = callers::chain(&linker, linker.link(core, Tie::Calls, parts), &trail);
        let deed = |(item, deed): &(Item, String)| format!("{} {deed}.", item.definition().label());
        if chain.is_whole && way_in.is_empty() {
            way_in.extend(chain.items.iter().map(deed));
        }
        callers.extend(chain.items);
    }
    if findings.iter().all(|it| it.latent) {
        let sinks = used.iter().filter_map(|it| gatherer.below.sink(&it.0));
        for (item, name) in Vec::from_iter(sinks.filter(|it| it.0.length() <= SHORT_LINES)) {
            let predicate =
                format!("is reached from the change, and hands its arguments to `{name}`");
            gatherer.add(&item, Role::Sink, 0, predicate);
        }
    }
    used.retain(|it| it.0.length() <= SHORT_LINES);
    used.sort_by_key(|it| it.0.text().len());
    // Callers and definitions take turns, the nearest and the shortest first.
    let mut callers = callers.into_iter();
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
        way_in,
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

    /// Adds the items that hold the change, and gives each with its changed bytes.
    fn cores(
        &mut self,
        region: &Region,
        language_of: impl Fn(&str) -> Option<Language>,
        findings: &[&Finding],
    ) -> Vec<(Item, Range<usize>)> {
        let mut cores = Vec::new();
        for (path, lines) in region
            .files()
            .flat_map(|path| region.lines(path).iter().map(move |it| (path, *it)))
        {
            let file = language_of(path).and_then(|it| self.index.file(path, it));
            let bytes = file
                .as_ref()
                .map(|it| it.source.byte_range(lines))
                .unwrap_or_default();
            let items = file
                .map(|it| it.items_at(bytes.clone()))
                .unwrap_or_default();
            if items.is_empty() {
                let reason =
                    "These lines are changed, and lie in no definition that could be read."
                        .to_owned();
                self.blocks.push(Block {
                    file: path.to_owned(),
                    lines: [lines.first, lines.last],
                    role: Role::Core,
                    reason,
                    focus: lines.first,
                });
            }
            for item in items {
                let own = findings.iter().find(|it| item.holds(&it.harm().location));
                let harm = own
                    .map(|it| format!(", where {}", it.message))
                    .unwrap_or_default();
                self.add(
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
        cores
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
            .position(|it| core.holds(&it.location))
            .unwrap_or_default();
        // Where the region reads the source itself, a way round through other code adds nothing.
        let source = self.items_at(&steps[0].location).pop().and_then(|item| {
            let span = item.file.source.span(&steps[0].location);
            let name = item.file.names(span).next()?.0;
            let line = core
                .file
                .source
                .byte_range((&steps[entered].location).into());
            Some(core.file.source.text[line].contains(&format!("{name}[")))
        });
        let first = if source == Some(true) { entered } else { 0 };
        for (position, step) in steps.iter().enumerate().skip(first).rev() {
            for item in self.items_at(&step.location) {
                let role = match item.definition().form {
                    _ if position + 1 == finding.witness.len() => Role::Sink,
                    Form::Data | Form::Macro => Role::Dependency,
                    _ if position < entered => Role::Reachability,
                    _ if self.below.harm_in(&item).is_some() => Role::Sink,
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

    fn trail(&self, finding: &Finding) -> Trail {
        let (steps, source) = (finding.witness.iter(), &finding.witness[0]);
        // The entries of an archive count as a request, but it is a caller that chooses the archive.
        let is_derived = |item: &Item| {
            let made = slice(item, vec![item.file.source.span(&source.location)]);
            made.parts.len() > 1 && !made.parameters.is_empty()
        };
        Trail {
            passes: steps.flat_map(|it| self.items_at(&it.location)).collect(),
            starts_at_request: source.message.ends_with(FROM_REQUEST)
                && !self.items_at(&source.location).iter().any(is_derived),
        }
    }
}
