//! Answers "is there a path to this node on which these facts hold?"
//!
//! It starts from what holds on every path, and splits at a join only when the join bears on the
//! question. A contradiction says which splits it needed, so that the others are not retried.

mod eliminate;
mod invariant;
mod relevant;
mod search;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::linear::{Atom, Sym};
use super::trace::{Choices, NodeId, Trace};
use search::Search;

/// One of these holds.
type Clause = Rc<[Atom]>;

/// How many eliminations one question may take.
const STEPS: usize = 160;

#[derive(Debug)]
pub enum Answer {
    Impossible,
    Possible(Path),
    /// The question ran out of steps.
    Undecided,
}

/// As much of a path as bears on a question.
#[derive(Debug, Default)]
pub struct Path {
    pub choices: Choices,
    /// The tests on it that bear on the question, the latest first.
    pub tests: Vec<NodeId>,
}

/// What has been proved of a trace's loops.
pub type Invariants = FxHashMap<Sym, Vec<Clause>>;

pub struct Prover<'t> {
    pub trace: &'t mut Trace,
    pub invariants: Invariants,
    /// The eliminations that are left for all questions, where they are not worth the whole budget.
    pub effort: usize,
    /// How many one question may take.
    pub steps: usize,
    /// How many times it could neither find a path nor rule one out.
    pub open_questions: usize,
    /// How many loops' values are having their invariants worked out.
    nesting: usize,
    /// Room for the facts of questions.
    spare: Vec<relevant::Relevant>,
}

impl<'t> Prover<'t> {
    pub fn new(trace: &'t mut Trace, effort: usize) -> Self {
        Prover {
            trace,
            invariants: FxHashMap::default(),
            effort,
            steps: STEPS,
            open_questions: 0,
            nesting: 0,
            spare: Vec::new(),
        }
    }

    pub fn search(&mut self, at: NodeId, facts: &[Atom], choices: &[(NodeId, usize)]) -> Answer {
        if facts
            .iter()
            .any(|fact| self.trace.decide(fact) == Some(false))
        {
            return Answer::Impossible;
        }
        Search::new(self, facts, choices, true).run(at)
    }

    pub fn possible(
        &mut self,
        at: NodeId,
        facts: &[Atom],
        choices: &[(NodeId, usize)],
    ) -> Option<Path> {
        match self.search(at, facts, choices) {
            Answer::Possible(path) => Some(path),
            Answer::Impossible => None,
            Answer::Undecided => {
                self.open_questions += 1;
                None
            }
        }
    }

    pub fn impossible(&mut self, at: NodeId, facts: &[Atom], choices: &[(NodeId, usize)]) -> bool {
        matches!(self.search(at, facts, choices), Answer::Impossible)
    }

    pub fn proves(&mut self, at: NodeId, goal: &Atom) -> bool {
        self.impossible(at, &[goal.negated()], &[])
    }
}

/// Whether facts contradict what holds on every path, without splits or invariants. This can be
/// asked while the trace is still being made.
pub fn plainly_impossible(trace: &mut Trace, at: NodeId, facts: &[Atom]) -> bool {
    let mut prover = Prover::new(trace, 1);
    matches!(
        Search::new(&mut prover, facts, &[], false).run(at),
        Answer::Impossible
    )
}
