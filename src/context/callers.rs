//! The chain of callers that leads from an entry point to a block.

use super::index::{Index, Item};
use crate::lang::syntax::{Form, mentions};

/// How many callers are looked at.
const MAX_CALLERS: usize = 40;
/// A longer function, other than the direct caller, is a program's dispatcher: next to none of it bears on one flaw.
const DISPATCHER_LINES: u32 = 400;
/// The words in the names of decorators and calls that give a request its handler.
const ROUTES: [&str; 8] = [
    "route",
    "mapping",
    "get",
    "post",
    "put",
    "delete",
    "path",
    "handlefunc",
];
/// How the names of folders with sample programs start.
const SAMPLES: [&str; 4] = ["test", "examples", "samples", "demo"];

/// Whether a decorator or an annotation makes it the handler of a request.
fn is_routed(item: &Item) -> bool {
    let marks = item
        .text()
        .lines()
        .map(str::trim)
        .take_while(|it| it.starts_with('@'));
    let marks = marks.collect::<String>().to_lowercase();
    ROUTES.iter().any(|it| marks.contains(it))
}

/// Whether it lies in a folder of programs that only try the project out.
fn is_sample(item: &Item) -> bool {
    let mut folders = item.file.source.path.rsplit('/').skip(1);
    folders.any(|folder| SAMPLES.iter().any(|it| folder.starts_with(it)))
}

/// Whether it has a line like `router.get("/notes", handler)`.
fn registers(item: &Item, handler: &Item) -> bool {
    let is_route = |(callee, arguments): (&str, &str)| {
        let method = callee
            .rsplit(['.', '>', ':'])
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let is_handed =
            |name: &String| mentions(arguments, name) && !arguments.contains(&format!("{name}("));
        ROUTES.contains(&&*method)
            && arguments.starts_with(['"', '\''])
            && handler.definition().names.iter().any(is_handed)
    };
    item.text()
        .lines()
        .filter_map(|it| it.split_once('('))
        .any(is_route)
}

/// The shortest chain up to an entry point, each with what it does. Without one in reach, the direct callers.
pub(super) fn chain(index: &Index, core: &Item) -> Vec<(Item, String)> {
    // Each caller, with the position of what it calls.
    let (mut graph, mut next, mut entry) = (vec![(core.clone(), 0)], 0, None);
    while next < graph.len().min(MAX_CALLERS) && entry.is_none() {
        let (item, callee) = &graph[next];
        let is_main = item.definition().names.iter().any(|it| it == "main");
        let is_start =
            is_main || is_routed(item) || (next > 0 && registers(item, &graph[*callee].0));
        let mut users = if is_start {
            Vec::new()
        } else {
            index.users(item)
        };
        users.retain(|it| !is_sample(it) || is_sample(core));
        entry = Some(next)
            .filter(|_| users.is_empty() && (next == 0 || item.definition().form != Form::Macro));
        users.retain(|it| graph.iter().all(|known| known.0 != *it));
        graph.extend(users.into_iter().map(|it| (it, next)));
        next += 1;
    }
    let mut chain: Vec<usize> = match entry {
        Some(entry) => std::iter::successors(Some(entry), |it| Some(graph[*it].1))
            .take_while(|it| *it > 0)
            .collect(),
        None => (1..graph.len())
            .filter(|it| graph[*it].1 == 0)
            .take(3)
            .collect(),
    };
    chain.sort_unstable();
    let is_telling = |at: &usize| {
        let (item, callee) = &graph[*at];
        *callee == 0 || item.lines().last - item.lines().first < DISPATCHER_LINES
    };
    let described = |at: usize| {
        let (item, callee) = &graph[at];
        let verb = if item.definition().form == Form::Data {
            "refers to"
        } else {
            "calls"
        };
        let end = if entry == Some(at) {
            ", and is an entry point"
        } else {
            ""
        };
        (
            item.clone(),
            format!("{verb} {}{end}", graph[*callee].0.definition().label()),
        )
    };
    chain
        .into_iter()
        .take_while(is_telling)
        .map(described)
        .collect()
}
