//! Finds the model of a call: a library's, a summary of the callee's body, or a guess.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{naming, summary};
use crate::ir::{BinaryOp, Call, Callee, Definition, ExprKind, Program, Type};
use crate::rules::{Allocation, Contents, Model, Models, Relation, Term};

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

/// The model of a function whose body is not at hand. It may change what its arguments point at,
/// unless that is `const`, and does nothing else that its name and signature do not suggest.
fn guess(call: &Call) -> Model {
    let name = &call.callee.name;
    let signature = call.signature.as_deref();
    let param = |position: usize| signature.and_then(|it| it.params.get(position));
    let positions = |test: &dyn Fn(&Type) -> bool| -> Vec<usize> {
        (0..call.args.len())
            .filter(|at| test(param(*at).map_or(&call.args[*at].ty, |it| &it.ty)))
            .collect()
    };
    let (pointers, numbers) = (
        positions(&Type::is_pointer),
        positions(&|ty| ty.int().is_some()),
    );
    let opaque = positions(&|ty| ty.target() == Some(&Type::Void));
    let returns = signature.map_or(&Type::Unknown, |it| &it.returns);
    let returns_memory = returns.target() == Some(&Type::Void);
    let takes_a_size =
        numbers.len() == call.args.len() && param(0).is_some_and(|it| it.ty == Type::SIZE);
    let mut model = Model::default();
    if (returns_memory || signature.is_none())
        && (naming::allocates(name) || naming::reallocates(name) && returns_memory)
        || returns_memory && call.callee.indirect && takes_a_size
    {
        let bytes = match numbers[..] {
            [size] => Some(Term::Arg(size)),
            [count, size] if name.to_lowercase().contains("calloc") || name.contains("array") => {
                Some(Term::binary(
                    BinaryOp::Mul,
                    Term::Arg(count),
                    Term::Arg(size),
                ))
            }
            _ => None,
        };
        let replaces = pointers
            .last()
            .filter(|_| naming::reallocates(name))
            .map(|old| Term::Arg(*old));
        let contents = if naming::zeroes(name) {
            Contents::Zero
        } else {
            Contents::Unknown
        };
        model.allocates = Some(Allocation {
            bytes,
            contents,
            replaces,
            on_stack: false,
        });
        model.may_return_null = signature.is_some();
        return model;
    }
    let block = match (&pointers[..], opaque.last()) {
        (_, Some(last))
            if naming::frees(name)
                || call.callee.indirect
                    && call.args.len() == 1
                    && name.contains("memory")
                    && naming::tears_down(name) =>
        {
            Some(*last)
        }
        ([only], None)
            if naming::words(name).last().is_some_and(|it| it == "free")
                && !call.callee.name.contains("::") =>
        {
            Some(*only).filter(|only| !matches!(call.args[*only].kind, ExprKind::AddressOf(_)))
        }
        _ => None,
    };
    if let Some(block) = block {
        model.releases.push(Term::Arg(block));
        return model;
    }
    let changeable = |at: &usize| match param(*at) {
        Some(param) => {
            !param.read_only
                && !(call.callee.indirect
                    && opaque.contains(at)
                    && call.args[*at]
                        .without_casts()
                        .ty
                        .target()
                        .is_some_and(Type::is_aggregate)
                    && !matches!(call.args[*at].without_casts().kind, ExprKind::AddressOf(_)))
        }
        None => true,
    };
    let may_point = |at: &usize| {
        pointers.contains(at)
            || call.args[*at].ty.is_pointer()
            || call.args[*at].ty == Type::Unknown
    };
    model.changes = (0..call.args.len())
        .filter(may_point)
        .filter(changeable)
        .map(Term::Arg)
        .collect();
    if returns.int().is_some() || signature.is_none() {
        let width = call
            .args
            .len()
            .checked_sub(1)
            .filter(|last| *last > 0 && numbers == [*last]);
        as_reader(&mut model, name, width);
    }
    model
}

/// Makes the result input if the function is named like one that reads a number from a stream.
/// `width` is the position of its only number, which is then taken for a count of bits.
pub fn as_reader(model: &mut Model, name: &str, width: Option<usize>) {
    let Some(reader) = naming::reader(name) else {
        return;
    };
    model.input = true;
    let limit = match (reader.bits, width) {
        (Some(bits), _) => Term::Number(1 << bits),
        (None, Some(width)) => Term::binary(BinaryOp::Shl, Term::Number(1), Term::Arg(width)),
        (None, None) => Term::Number(1 << 32),
    };
    let least = if reader.signed {
        Term::binary(BinaryOp::Sub, Term::Number(0), limit.clone())
    } else {
        Term::Number(0)
    };
    let bounds = [(BinaryOp::Ge, least), (BinaryOp::Lt, limit)];
    model.ensures.extend(bounds.map(|(op, right)| Relation {
        left: Term::Result,
        op,
        right,
    }));
}
