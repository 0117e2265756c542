//! Finds the model of a call: a library's, a summary of the callee's body, or a guess.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::guess::guess;
use super::summary;
use crate::ir::{Call, Callee, Definition, ExprKind, Program};
use crate::rules::{Model, Models, Term};

/// How many levels of calls summaries look through.
pub const DEPTH: u8 = 4;
/// The most tokens of a function that is summarised, by the levels that are left.
const MAX_WEIGHT: [usize; DEPTH as usize + 1] = [0, 400, 1_000, 2_500, 10_000];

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
        let extra = (declared..call.args.len())
            .filter(|at| matches!(call.args[*at].without_casts().kind, ExprKind::AddressOf(_)));
        self.model
            .changes
            .iter()
            .cloned()
            .chain(extra.map(Term::Arg))
            .collect()
    }
}

/// A function of the main file that a summary rests on, with its digest at the time.
type Dependency = (Callee, u64);

struct Summary {
    model: Rc<Model>,
    rests_on: Vec<Dependency>,
}

/// Summaries by digest and depth. They outlast one version of the main file.
#[derive(Default)]
pub struct Summaries(RefCell<FxHashMap<(u64, u8), Rc<Summary>>>);

pub struct Callees<'c> {
    pub program: &'c dyn Program,
    models: &'c Models,
    summaries: &'c Summaries,
    found: RefCell<FxHashMap<Callee, Option<Definition>>>,
    /// What the summary that is being made rests on.
    dependencies: RefCell<Vec<Dependency>>,
}

impl<'c> Callees<'c> {
    pub fn new(program: &'c dyn Program, models: &'c Models, summaries: &'c Summaries) -> Self {
        Callees {
            program,
            models,
            summaries,
            found: RefCell::default(),
            dependencies: RefCell::default(),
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
    pub fn resolve(&self, call: &Call, depth: u8) -> Known<'c> {
        let callee = &call.callee;
        if let Some(model) = self.models.named(&callee.name).filter(|_| !callee.indirect) {
            return Known {
                model: ModelRef::Library(model),
                definition: None,
                is_guess: false,
            };
        }
        let definition = (depth > 0).then(|| self.find(callee)).flatten();
        if let Some(found) = definition.filter(|found| found.volatile) {
            self.depend_on(&[(callee.clone(), found.digest)]);
        }
        let small = definition.filter(|found| found.weight <= MAX_WEIGHT[usize::from(depth)]);
        match (
            small.and_then(|found| self.summary(found, depth - 1)),
            self.models.matching(&callee.name),
        ) {
            (Some(model), _) => Known {
                model: ModelRef::Own(model),
                definition,
                is_guess: false,
            },
            (None, Some(model)) => Known {
                model: ModelRef::Library(model),
                definition: None,
                is_guess: false,
            },
            (None, None) => Known {
                model: ModelRef::Own(Rc::new(guess(call))),
                definition,
                is_guess: true,
            },
        }
    }

    fn depend_on(&self, more: &[Dependency]) {
        let mut all = self.dependencies.borrow_mut();
        for dependency in more {
            if !all.contains(dependency) {
                all.push(dependency.clone());
            }
        }
    }

    fn summary(&self, definition: Definition, depth: u8) -> Option<Rc<Model>> {
        let key = (definition.digest, depth);
        let is_current = |(callee, digest): &Dependency| {
            self.find(callee).is_some_and(|it| it.digest == *digest)
        };
        let stored = self.summaries.0.borrow().get(&key).cloned();
        let summary = match stored.filter(|stored| stored.rests_on.iter().all(is_current)) {
            Some(stored) => stored,
            None => {
                let function = self.program.lower(definition)?;
                let outer = self.dependencies.take();
                let model = Rc::new(summary::summarise(&function, self, depth));
                let summary = Rc::new(Summary {
                    model,
                    rests_on: self.dependencies.replace(outer),
                });
                self.summaries.0.borrow_mut().insert(key, summary.clone());
                summary
            }
        };
        self.depend_on(&summary.rests_on);
        Some(summary.model.clone())
    }
}
