//! The code elsewhere in a project that may help to write a region.

use std::collections::HashMap;

use anyhow::Result;
use smol_str::SmolStr;

use crate::context::gather;
use crate::lang::frontend;
use crate::lang::script::{is_not_source, is_vendored};
use crate::lang::syntax::Form;
use crate::rules::{Rules, words};
use crate::source::{Language, LineRange, Region, Snapshot, SourceFile, is_test};

/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// Only the files that rank highest are parsed for their functions.
const FILES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Retrieval {
    None,
    /// The functions that are most like the masked one.
    Bm25,
    /// What `context` gives for it.
    Context,
}

pub(super) struct Excerpt {
    pub file: String,
    pub lines: LineRange,
    pub text: String,
}

/// How often a text has each word of a query, and how many words it has.
struct Counts(Vec<u32>, usize);

struct Query(HashMap<SmolStr, usize>);

fn terms(text: &str) -> impl Iterator<Item = SmolStr> {
    text.split(|it: char| !it.is_alphanumeric()).flat_map(words)
}

impl Query {
    fn new(text: &str) -> Self {
        let mut places = HashMap::new();
        for term in terms(text) {
            let next = places.len();
            places.entry(term).or_insert(next);
        }
        Self(places)
    }

    fn count(&self, text: &str) -> Counts {
        let mut counts = Counts(vec![0; self.0.len()], 0);
        for term in terms(text) {
            self.0
                .get(&term)
                .into_iter()
                .for_each(|it| counts.0[*it] += 1);
            counts.1 += 1;
        }
        counts
    }

    /// Those that share a word with it, the best first.
    fn rank<T>(&self, documents: Vec<(T, Counts)>) -> Vec<T> {
        let total = documents.len() as f64;
        let mean_length = documents.iter().map(|it| it.1.1 as f64).sum::<f64>() / total;
        let rarity = |term: usize| {
            let having = documents.iter().filter(|it| it.1.0[term] > 0).count() as f64;
            ((total - having + 0.5) / (having + 0.5)).ln_1p()
        };
        let rarities = Vec::from_iter((0..self.0.len()).map(rarity));
        let scored = |(document, Counts(counts, length)): (T, Counts)| {
            let damping =
                SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length as f64 / mean_length);
            let gain = |(count, rarity): (&u32, &f64)| {
                rarity * f64::from(*count) / (f64::from(*count) + damping)
            };
            (
                counts.iter().zip(&rarities).map(gain).sum::<f64>(),
                document,
            )
        };
        let mut all = Vec::from_iter(documents.into_iter().map(scored).filter(|it| it.0 > 0.0));
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.into_iter().map(|it| it.1).collect()
    }
}

pub(super) fn excerpt(file: &SourceFile, lines: LineRange) -> Excerpt {
    Excerpt {
        file: file.path.clone(),
        lines,
        text: file.text[file.byte_range(lines)].to_owned(),
    }
}

fn by_bm25(
    project: &Snapshot,
    query: &Query,
    language: Language,
    may_show: impl Fn(&str) -> bool,
) -> Result<Vec<Excerpt>> {
    let (mut files, mut functions) = (Vec::new(), Vec::new());
    for path in project
        .paths()?
        .into_iter()
        .filter(|it| !is_vendored(it) && may_show(it))
    {
        if let Some(own) = Language::from_path(&path).filter(|it| it.mixes_with(language))
            && let Some(file) = project.read(&path)?.filter(|it| !is_not_source(it))
        {
            files.push(((path, own), query.count(&file.text)));
        }
    }
    for (path, language) in query.rank(files).into_iter().take(FILES) {
        let file = project.require(&path)?;
        for function in frontend(language)
            .outline(&file)
            .into_iter()
            .filter(|it| it.form == Form::Function)
        {
            let found = excerpt(&file, LineRange::from(&file.location(function.bytes)));
            let counts = query.count(&found.text);
            functions.push((found, counts));
        }
    }
    Ok(query.rank(functions))
}

impl Retrieval {
    /// The most useful first. `around` is the function with the marker, in a file of the project.
    pub(super) fn find(
        self,
        project: &Snapshot,
        around: &Excerpt,
        language: Language,
        rules: &Rules,
    ) -> Result<Vec<Excerpt>> {
        // The project may be at its fixing commit, whose tests spell the flaw out.
        let may_show = |path: &str| path == around.file || !is_test(path);
        match self {
            Self::None => Ok(Vec::new()),
            Self::Bm25 => by_bm25(project, &Query::new(&around.text), language, may_show),
            Self::Context => {
                let language_of = |it: &str| {
                    if it == around.file {
                        Some(language)
                    } else {
                        Language::from_path(it)
                    }
                };
                let context = gather(
                    project,
                    &Region::of(&around.file, [around.lines]),
                    language_of,
                    &[],
                    rules,
                );
                let blocks = context
                    .blocks
                    .iter()
                    .filter(|it| may_show(&it.file))
                    .map(|it| (&it.file, LineRange::new(it.lines[0], it.lines[1])));
                blocks
                    .map(|(file, lines)| Ok(excerpt(&*project.require(file)?, lines)))
                    .collect()
            }
        }
    }
}
