//! Seeded changes that keep what code does, made alike in all versions of a task.

mod code;
mod edit;
mod expression;
mod flow;
mod project;
mod rename;
mod write;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::lang::Feature::Preprocessor;
use crate::lang::syntax::{self, Form, is_function};
use crate::lang::{frontend, grammar, has};
use crate::source::{Baseline, Change, Language, LineRange, Region, SourceFile, stable_digest};
use code::Code;
use edit::{Bytes, Edit};
pub(crate) use write::mutant_tasks;

const NAMES: [&str; 12] = [
    "item", "part", "entry", "piece", "unit", "slot", "datum", "subject", "current", "local",
    "held", "given",
];
/// How many edits of one kind are tried before the next kind is.
const MAX_ATTEMPTS: usize = 8;

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mutation {
    RenameLocal,
    RenameFunction,
    Invert,
    Nest,
    Guard,
    Swap,
    Temporary,
    Loop,
    Helper,
    Api,
}

impl Mutation {
    const ALL: [Self; 10] = {
        use Mutation::*;
        [
            RenameLocal,
            RenameFunction,
            Invert,
            Nest,
            Guard,
            Swap,
            Temporary,
            Loop,
            Helper,
            Api,
        ]
    };

    fn edits(self, code: &Code) -> Vec<Edit> {
        let mutator = match self {
            // Other files see the variables of a statement outside functions.
            Self::RenameLocal | Self::Helper if !is_function(code.function) => return Vec::new(),
            Self::RenameLocal => rename::locals,
            Self::RenameFunction => rename::functions,
            Self::Invert => flow::invert,
            Self::Nest => flow::nest,
            Self::Guard => flow::guard,
            Self::Swap => expression::swap,
            Self::Temporary => expression::temporary,
            Self::Loop => flow::loops,
            Self::Helper => expression::helper,
            Self::Api => expression::api,
        };
        mutator(code)
    }
}

pub(crate) struct Recipe {
    /// The most mutants of a task, and the most changes of a mutant.
    pub count: u32,
    pub steps: u32,
    pub seed: u64,
    /// All, if it is empty.
    pub kinds: Vec<Mutation>,
}

impl Recipe {
    /// What `mutate` does unless it is told otherwise, for so many mutants.
    pub fn usual(count: u32) -> Self {
        Self {
            count,
            steps: 3,
            seed: 1,
            kinds: Vec::new(),
        }
    }
}

/// A version of the task's file, with the bytes of its region.
#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    text: String,
    holes: Vec<Bytes>,
}

impl State {
    fn hull(&self) -> Bytes {
        self.holes[0].start..self.holes[self.holes.len() - 1].end
    }

    /// The text before the region, and the text after it.
    fn outside(&self) -> [&str; 2] {
        [
            &self.text[..self.hull().start],
            &self.text[self.hull().end..],
        ]
    }

    fn touches(&self, bytes: &Bytes) -> bool {
        self.holes
            .iter()
            .any(|it| it.start <= bytes.end && bytes.start <= it.end)
    }
}

/// The versions of a task, which are mutated together.
pub(crate) struct Subject<'s> {
    versions: &'s [Change],
    file: &'s str,
    language: Language,
    states: Vec<State>,
    paths: Vec<String>,
    in_macros: HashSet<String>,
    /// Whether other files have a name, as far as that was asked.
    shared: RefCell<HashMap<String, bool>>,
}

pub(crate) struct Mutant<'m> {
    subject: &'m Subject<'m>,
    states: Vec<State>,
    /// The kinds of its changes, in order.
    pub steps: Vec<String>,
}

/// The edits of one kind in a version, each with a key that no other has.
type Offers = Vec<((String, usize), Edit)>;

impl<'s> Subject<'s> {
    pub fn new(versions: &'s [Change], file: &'s str, language: Language) -> Result<Self> {
        let state = |change: &Change| {
            let source = change
                .snapshot
                .read(file)?
                .with_context(|| format!("a version has no {file}"))?;
            let holes: Vec<Bytes> = change
                .region
                .lines(file)
                .iter()
                .map(|it| source.byte_range(*it))
                .collect();
            ensure!(!holes.is_empty(), "a version has no region in {file}");
            Ok(State {
                text: source.text.clone(),
                holes,
            })
        };
        let (snapshot, states) = (
            &versions[0].snapshot,
            versions.iter().map(state).collect::<Result<_>>()?,
        );
        let paths = snapshot.paths()?;
        let in_macros = if has(language, Preprocessor) {
            project::macro_words(snapshot, (file, language), &paths)
        } else {
            HashSet::new()
        };
        Ok(Self {
            versions,
            file,
            language,
            states,
            paths,
            in_macros,
            shared: RefCell::default(),
        })
    }

    /// They differ from each other. There are fewer than asked for if the code offers too little.
    pub fn mutants(&self, recipe: &Recipe) -> Vec<Mutant<'_>> {
        let start = u64::from(stable_digest(&self.states[0].text)) << 32
            ^ recipe.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (mut random, mut seen) = (
            Xoshiro256PlusPlus::seed_from_u64(start),
            HashSet::from([Vec::new()]),
        );
        let mutant = |_| {
            let (mut mutant, mut keys) = (
                Mutant {
                    subject: self,
                    states: self.states.clone(),
                    steps: Vec::new(),
                },
                Vec::new(),
            );
            let mut kinds = if recipe.kinds.is_empty() {
                Mutation::ALL.to_vec()
            } else {
                recipe.kinds.clone()
            };
            kinds.shuffle(&mut random);
            for kind in kinds {
                if mutant.steps.len() < recipe.steps as usize
                    && let Some((key, states)) = self.step(&mutant.states, kind, &mut random)
                {
                    mutant.states = states;
                    mutant
                        .steps
                        .extend(serde_json::json!(kind).as_str().map(str::to_owned));
                    keys.push((kind as u8, key));
                }
            }
            keys.sort();
            seen.insert(keys).then_some(mutant)
        };
        (0..recipe.count.saturating_mul(3))
            .filter_map(mutant)
            .take(recipe.count as usize)
            .collect()
    }

    /// Calls `read` with each outermost function that the region touches, and each such statement outside functions.
    fn each_function(&self, state: &State, fresh: &str, mut read: impl FnMut(&Code)) {
        let (source, language, mut end) =
            (SourceFile::new(self.file, &*state.text), self.language, 0);
        let definitions = frontend(language).outline(&source);
        let is_shared = |name: &str| {
            *self
                .shared
                .borrow_mut()
                .entry(name.to_owned())
                .or_insert_with(|| {
                    project::is_shared(
                        &self.versions[0].snapshot,
                        (self.file, language),
                        &self.paths,
                        name,
                    )
                })
        };
        let touched = || definitions.iter().filter(|it| state.touches(&it.bytes));
        let is_loose =
            !has(language, Preprocessor) && touched().all(|it| it.form != Form::Function);
        let mut tree = None;
        for definition in touched().filter(|it| {
            it.form
                == if is_loose {
                    Form::Statement
                } else {
                    Form::Function
                }
        }) {
            if definition.bytes.start < end {
                continue;
            }
            end = definition.bytes.end;
            if tree.is_none() || has(language, Preprocessor) {
                tree = frontend(language).tree(&source, Some(&definition.bytes));
            }
            let Some(root) = tree.as_ref().map(|it| it.root_node()) else {
                continue;
            };
            let mut around =
                syntax::pruned(root, |it| it.byte_range().contains(&(end - 1))).skip(1);
            if let Some(function) = around.find(|it| {
                (is_loose || is_function(*it))
                    && definition.holds(&it.byte_range())
                    && it.end_byte() == end
            }) {
                // A header that only the grammar of C++ reads is C++.
                let reads =
                    |it: &Language| it.mixes_with(language) && grammar(*it) == *root.language();
                let language = Language::ALL.into_iter().find(reads).unwrap_or(language);
                read(&Code {
                    text: &state.text,
                    language,
                    function,
                    definitions: &definitions,
                    in_macros: &self.in_macros,
                    is_shared: &is_shared,
                    fresh,
                });
            }
        }
    }

    fn offers(&self, state: &State, kind: Mutation, fresh: &str) -> Offers {
        let mut offers = Offers::new();
        self.each_function(state, fresh, |code| {
            for edit in kind.edits(code) {
                offers.push((
                    (
                        edit.key.clone(),
                        offers.iter().filter(|it| it.0.0 == edit.key).count(),
                    ),
                    edit,
                ));
            }
        });
        offers
    }

    /// How many functions of the region are read, and how many faults they have.
    fn soundness(&self, state: &State) -> (usize, usize) {
        let mut counts = (0, 0);
        self.each_function(state, "", |code| {
            counts = (counts.0 + 1, counts.1 + syntax::faults(code.function))
        });
        counts
    }

    /// One change, made in every version that has its place. Those that touch the region are tried first.
    fn step(
        &self,
        states: &[State],
        kind: Mutation,
        random: &mut Xoshiro256PlusPlus,
    ) -> Option<((String, usize), Vec<State>)> {
        let stem = NAMES.choose(random)?;
        let names = (1..).map(|it| format!("{stem}{it}"));
        let fresh = names.into_iter().find(|name| {
            !self.in_macros.contains(name) && states.iter().all(|it| !it.text.contains(name))
        })?;
        let offers: Vec<Offers> = states
            .iter()
            .map(|it| self.offers(it, kind, &fresh))
            .collect();
        let mut keys: Vec<_> = offers
            .iter()
            .zip(states)
            .flat_map(|(own, state)| own.iter().map(|it| (!state.touches(&it.1.site), &it.0)))
            .collect();
        keys.shuffle(random);
        keys.sort_by_key(|it| it.0);
        let apply = |key: &(String, usize)| {
            let twins: Vec<Option<&Edit>> = offers
                .iter()
                .map(|own| own.iter().find(|it| it.0 == *key).map(|it| &it.1))
                .collect();
            let changed = states.iter().zip(twins).map(|(state, edit)| match edit {
                Some(edit) => edit
                    .apply(&state.text, &state.holes)
                    .map(|(text, holes)| State { text, holes }),
                None => Some(state.clone()),
            });
            let changed: Vec<State> = changed.collect::<Option<_>>()?;
            let is_alike = |all: &[State]| all.iter().all(|it| it.outside() == all[0].outside());
            let is_sound = |(old, new): (&State, &State)| {
                old == new
                    || matches!([old, new].map(|it| self.soundness(it)), [before, after] if after.0 >= before.0 && after.1 <= before.1)
            };
            ((!is_alike(states) || is_alike(&changed)) && states.iter().zip(&changed).all(is_sound))
                .then_some((key.clone(), changed))
        };
        keys.into_iter()
            .take(MAX_ATTEMPTS)
            .find_map(|it| apply(it.1))
    }
}

impl Mutant<'_> {
    /// Its versions. Their baseline is the first one without its region, as in a masked task.
    pub fn changes(&self) -> Vec<Change> {
        let Subject { versions, file, .. } = *self.subject;
        let with = |change: &Change, text: &str, holes: &[Bytes]| {
            let source = SourceFile::new(file, text);
            let mut region = Region::of(
                file,
                holes
                    .iter()
                    .map(|it| LineRange::from(&source.location(it.clone()))),
            );
            change
                .region
                .files()
                .filter(|it| *it != file)
                .for_each(|it| region.add(it, change.region.lines(it).iter().copied()));
            (change.snapshot.with_file(source), region)
        };
        let [before, after] = self.states[0].outside();
        let (snapshot, region) = with(
            &versions[0],
            &format!("{before}\n{after}"),
            std::slice::from_ref(&(before.len()..before.len())),
        );
        let baseline = Some(Baseline {
            snapshot,
            region,
            has_hole: true,
        });
        let change = |(old, state): (&Change, &State)| {
            let (snapshot, region) = with(old, &state.text, &state.holes);
            Change {
                snapshot,
                region,
                baseline: baseline.clone(),
            }
        };
        versions.iter().zip(&self.states).map(change).collect()
    }
}
