//! Finds the model of a call: a library's, a summary of the callee's body, or a guess.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::guess::guess;
use super::{Budget, summary};
use crate::ir::{Call, Callee, Definition, ExprKind, Program};
use crate::rules::{Model, Rules, Term};

/// How many levels of calls summaries look through.
pub const DEPTH: u8 = 4;
/// The most tokens of a function that is summarised, by the levels that are left.
const MAX_WEIGHT: [usize; DEPTH as usize + 1] = [0, 400, 1_000, 2_500, 10_000];

/// What it costs to parse and lower one token.
pub const TOKEN_STEPS: usize = 150;

#[derive(Clone)]
pub enum ModelRef<'m> {
    Library(&'m Model),
    Own(Rc<Model>),
}

impl Deref for ModelRef<'_> {
    type Target = Model;

    fn deref(&self) -> &Model {
        match self {
            ModelRef::Library(model) => model,
            ModelRef::Own(model) => model,
        }
    }
}

pub struct Known<'m> {
    pub model: ModelRef<'m>,
    pub definition: Option<Definition>,
    /// Neither a model nor a body was at hand.
    pub is_guess: bool,
}

impl Known<'_> {
    /// What a call changes. A summary cannot see what a variadic function does with its extra arguments.
    pub fn changes(&self, call: &Call) -> Vec<Term> {
        let declared = call
            .signature
            .as_ref()
            .filter(|_| self.definition.is_some())
            .map_or(usize::MAX, |it| it.params.len());
        let extra = (declared..call.args.len()).filter(|at| {
            let arg = call.args[*at].without_casts();
            let is_numbers = arg
                .ty
                .target()
                .is_some_and(|it| it.int().is_some() && !it.is_byte());
            is_numbers || matches!(arg.kind, ExprKind::AddressOf(_))
        });
        self.model
            .changes
            .iter()
            .cloned()
            .chain(extra.map(Term::Arg))
            .collect()
    }
}

/// What a summary was made from.
#[derive(Default)]
struct Sources {
    /// The functions of the main file, each with its digest at the time.
    rests_on: FxHashMap<Callee, u64>,
    /// The summaries of its own callees.
    below: FxHashMap<u64, Rc<Summary>>,
}

struct Summary {
    model: Rc<Model>,
    key: u64,
    /// What it cost, without the summaries below it.
    steps: u64,
    sources: Sources,
}

impl Summary {
    /// The recursion ends because each summary below another looks through fewer levels.
    fn charge(&self, budget: &Budget) {
        if budget.spend_once(self.key, self.steps) {
            self.sources.below.values().for_each(|it| it.charge(budget));
        }
    }
}

/// Summaries by their functions' digests and their depths. They outlast one version of the main file.
#[derive(Default)]
pub struct Summaries(RefCell<FxHashMap<u64, Rc<Summary>>>);

pub struct Callees<'c> {
    pub program: &'c dyn Program,
    pub rules: &'c Rules,
    summaries: &'c Summaries,
    found: RefCell<FxHashMap<Callee, Option<Definition>>>,
    /// The summaries that are known to hold for this version of the main file.
    current: RefCell<FxHashMap<u64, Rc<Summary>>>,
    /// For each summary that is being made, the innermost last.
    making: RefCell<Vec<Sources>>,
}

impl<'c> Callees<'c> {
    pub fn new(program: &'c dyn Program, rules: &'c Rules, summaries: &'c Summaries) -> Self {
        Callees {
            program,
            rules,
            summaries,
            found: RefCell::default(),
            current: RefCell::default(),
            making: RefCell::default(),
        }
    }

    fn find(&self, callee: &Callee) -> Option<Definition> {
        if let Some(known) = self.found.borrow().get(callee) {
            return *known;
        }
        let definition = self.program.find(callee);
        self.found.borrow_mut().insert(callee.clone(), definition);
        definition
    }

    /// A summary depends on its function and its depth alone, never on who asked first.
    pub fn resolve(&self, call: &Call, depth: u8, budget: &Budget) -> Known<'c> {
        let (callee, models) = (&call.callee, self.rules.models());
        if let Some(model) = models.named(&callee.name).filter(|_| !callee.indirect) {
            return Known {
                model: ModelRef::Library(model),
                definition: None,
                is_guess: false,
            };
        }
        let definition = (depth > 0).then(|| self.find(callee)).flatten();
        if let Some(found) = definition.filter(|found| found.volatile)
            && let Some(sources) = self.making.borrow_mut().last_mut()
        {
            sources.rests_on.insert(callee.clone(), found.digest);
        }
        let small = definition.filter(|found| found.weight <= MAX_WEIGHT[usize::from(depth)]);
        let (model, definition, is_guess) =
            if let Some(model) = small.and_then(|found| self.summary(found, depth - 1, budget)) {
                (ModelRef::Own(model), definition, false)
            } else if let Some(model) = self.rules.models().matching(&callee.name) {
                (ModelRef::Library(model), None, false)
            } else {
                let model = guess(self.rules.lexicon(), call);
                (ModelRef::Own(Rc::new(model)), definition, true)
            };
        Known {
            model,
            definition,
            is_guess,
        }
    }

    /// `None` if the budget ran out. Such a summary is not kept.
    fn summary(&self, definition: Definition, depth: u8, budget: &Budget) -> Option<Rc<Model>> {
        let key = FxBuildHasher.hash_one((definition.digest, depth));
        let summary = match self.stored(key) {
            Some(stored) => stored,
            None => {
                let function = self.program.lower(definition)?;
                self.making.borrow_mut().push(Sources::default());
                let (model, steps) = budget.share(key, || {
                    budget.spend(TOKEN_STEPS * definition.weight);
                    summary::summarise(&function, self, depth, budget)
                });
                let sources = self.making.borrow_mut().pop().unwrap_or_default();
                if budget.is_spent() {
                    return None;
                }
                let summary = Rc::new(Summary {
                    model: Rc::new(model),
                    key,
                    steps,
                    sources,
                });
                self.summaries.0.borrow_mut().insert(key, summary.clone());
                self.current.borrow_mut().insert(key, summary.clone());
                summary
            }
        };
        summary.charge(budget);
        if let Some(sources) = self.making.borrow_mut().last_mut()
            && sources.below.insert(key, summary.clone()).is_none()
        {
            sources.rests_on.extend(summary.sources.rests_on.clone());
        }
        Some(summary.model.clone())
    }

    fn stored(&self, key: u64) -> Option<Rc<Summary>> {
        if let Some(known) = self.current.borrow().get(&key) {
            return Some(known.clone());
        }
        let stored = self.summaries.0.borrow().get(&key)?.clone();
        let mut rests_on = stored.sources.rests_on.iter();
        rests_on
            .all(|(callee, digest)| self.find(callee).is_some_and(|it| it.digest == *digest))
            .then(|| {
                self.current
                    .borrow_mut()
                    .entry(key)
                    .or_insert(stored.clone())
                    .clone()
            })
    }
}
