//! Names the values of a trace by where they come from, so that a name holds for every version of
//! the function. Variables that only the region knows have no part in a name.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::formula::{Sum, term};
use super::term::{BLOCK, LOCAL, key};
use crate::analysis::linear::{Linear, Sign, Sym};
use crate::analysis::trace::{Origin, Reading, Slot, Storage, StoreMade, SymbolKind, Trace};
use crate::ir::{Expr, ExprKind, FieldRef, Function, Name, Span, StmtKind, Terminator};
use crate::source::{SourceFile, stable_digest};

/// A longer name is cut, and ends with a digest.
const MAX_LENGTH: usize = 120;
const MAX_ALTERNATIVES: usize = 4;

/// Which of a function's variables the code around the region knows.
pub struct Variables {
    shared: FxHashSet<u32>,
    /// Those that it mentions after the region has begun.
    live: FxHashSet<u32>,
}

impl Variables {
    pub fn of(function: &Function, focus: &[Span]) -> Variables {
        let is_outside = |span: Span| !span.touches(focus);
        let start = focus.iter().map(|part| part.start).min().unwrap_or(0);
        let named = |id: &u32| !function.vars[*id as usize].name.is_empty();
        let (mut shared, mut live) = (FxHashSet::default(), FxHashSet::default());
        let mut note = |expr: &Expr| {
            if let ExprKind::Var(id) = expr.kind
                && named(&id.0)
                && is_outside(expr.span)
            {
                shared.insert(id.0);
                live.extend((expr.span.start >= start).then_some(id.0));
            }
        };
        for block in &function.blocks {
            for stmt in &block.stmts {
                match &stmt.kind {
                    StmtKind::Declare(_) => {}
                    StmtKind::Assign(place, value) => {
                        [place, value].iter().for_each(|it| it.walk(&mut note))
                    }
                    StmtKind::Call(call) => call
                        .args
                        .iter()
                        .chain(&call.target)
                        .for_each(|it| it.walk(&mut note)),
                    StmtKind::Eval(value) => value.walk(&mut note),
                }
            }
            if let Terminator::Branch(value, ..) | Terminator::Return(Some(value), _) = &block.end {
                value.walk(&mut note);
            }
        }
        let all = (0..function.vars.len() as u32).filter(named);
        shared.extend(all.filter(|id| is_outside(function.vars[*id as usize].span)));
        Variables { shared, live }
    }

    pub fn is_live(&self, slot: &Slot) -> bool {
        !matches!(slot, Slot::Var(_, id) if !self.live.contains(id))
    }
}

pub struct Names {
    function: Rc<Function>,
    source: std::sync::Arc<SourceFile>,
    pub variables: Variables,
    /// The shared variable that first got a symbol, and whether it names the symbol best.
    holders: FxHashMap<Sym, (Name, bool)>,
    known: FxHashMap<Sym, Name>,
}

/// The result of any call of a function.
fn any_call(callee: &str) -> String {
    format!("{}(…)", callee_name(callee))
}

fn shortened(text: &str) -> Name {
    match text.char_indices().nth(MAX_LENGTH) {
        Some(_) => {
            let start: String = text.chars().take(MAX_LENGTH / 2).collect();
            term(&format!("{start}… {:08x}", stable_digest(&key(text))))
        }
        None => term(text),
    }
}

fn literal(text: &str) -> Name {
    let start: String = text.chars().take(40).collect();
    format!("{start:?}").into()
}

impl Names {
    pub fn new(trace: &Trace, source: std::sync::Arc<SourceFile>, focus: &[Span]) -> Names {
        let function = trace.frames[0].function.clone();
        let variables = Variables::of(&function, focus);
        let mut holders = FxHashMap::default();
        for store in &trace.log.stores {
            if let (Slot::Var(_, id), Some(symbol)) = (&store.place.slot, store.value.as_symbol())
                && variables.shared.contains(id)
            {
                let is_outside = !store.span.touches(focus);
                let is_best = is_outside || variables.live.contains(id);
                holders
                    .entry(symbol)
                    .or_insert((term(&store.place.name), is_best));
            }
        }
        Names {
            function,
            source,
            variables,
            holders,
            known: FxHashMap::default(),
        }
    }

    pub fn quote(&self, span: Span) -> String {
        self.source.quote(span.start as usize..span.end as usize)
    }

    /// The name of a variable of the function, if other versions have it too.
    pub fn variable(&self, id: u32) -> Option<Name> {
        match self.function.vars.get(id as usize)? {
            var if self.variables.shared.contains(&id) => Some(term(&var.name)),
            _ if (id as usize) < self.function.signature.params.len() => {
                Some(format!("$parameter{}", id + 1).into())
            }
            _ => None,
        }
    }

    pub fn sum(&mut self, trace: &Trace, value: &Linear) -> Sum {
        let mut sum = Sum::number(value.constant);
        let Some(_level) = trace.budget.descend() else {
            return sum;
        };
        trace
            .budget
            .spend(value.terms.len() * (20 + value.terms.len()));
        for (symbol, times) in &value.terms {
            let part = match exact_value(trace, *symbol) {
                Some(exact) => self.sum(trace, exact),
                None => Sum::of(self.of(trace, *symbol)),
            };
            sum = sum.plus(&part, *times);
        }
        sum
    }

    pub fn of(&mut self, trace: &Trace, symbol: Sym) -> Name {
        if let Some(known) = self.known.get(&symbol) {
            return known.clone();
        }
        self.known.insert(symbol, LOCAL.into());
        trace.keep(MAX_LENGTH);
        trace.budget.spend(50 + trace.log.stores.len() / 16);
        let is_anonymous = match &trace[symbol].kind {
            SymbolKind::Object(object) => matches!(object.storage, Storage::Heap),
            SymbolKind::Merge(..) | SymbolKind::Loop(..) => self.place_of(trace, symbol).is_none(),
            SymbolKind::Result(_) | SymbolKind::Undefined | SymbolKind::Other => true,
            SymbolKind::Param(_)
            | SymbolKind::Cell
            | SymbolKind::Computed { .. }
            | SymbolKind::StrLen(_) => false,
        };
        let holder = self.holders.get(&symbol).filter(|_| is_anonymous).cloned();
        let name = match holder {
            Some((variable, true)) => Some(variable),
            other => self
                .by_origin(trace, symbol)
                .or(other.map(|(variable, _)| variable)),
        };
        let name = name.unwrap_or(LOCAL.into());
        self.known.insert(symbol, name.clone());
        name
    }

    /// Every name by which another version may know a symbol.
    pub fn aliases(&mut self, trace: &Trace, symbol: Sym) -> Vec<Name> {
        let mut all = vec![self.of(trace, symbol)];
        if let Some((variable, _)) = self.holders.get(&symbol).cloned() {
            all.push(variable);
            all.extend(self.by_origin(trace, symbol));
        }
        if let Some(Origin::Call(callee, _)) = trace.log.origins.get(&symbol) {
            all.push(term(&any_call(callee)));
        }
        all.sort();
        all.dedup();
        all
    }

    fn place_of(&mut self, trace: &Trace, symbol: Sym) -> Option<Name> {
        self.place(trace, trace[symbol].reading.as_ref()?)
    }

    fn list(&mut self, trace: &Trace, values: &[Linear]) -> String {
        let parts: Vec<String> = values
            .iter()
            .map(|it| self.sum(trace, it).to_string())
            .collect();
        parts.join(", ")
    }

    fn by_origin(&mut self, trace: &Trace, symbol: Sym) -> Option<Name> {
        let it = &trace[symbol];
        let text = match (trace.log.origins.get(&symbol), &it.kind) {
            (_, SymbolKind::Cell | SymbolKind::StrLen(_)) => return self.place_of(trace, symbol),
            (_, SymbolKind::Object(object)) if matches!(object.storage, Storage::Heap) => {
                let is_kept = |store: &&StoreMade| store.value == symbol.into();
                let place = trace
                    .log
                    .stores
                    .iter()
                    .filter(is_kept)
                    .find_map(|it| self.place(trace, &it.place));
                return Some(place.unwrap_or(BLOCK.into()));
            }
            (Some(Origin::Call(callee, args)), _) => {
                let text = format!("{}({})", callee_name(callee), self.list(trace, args));
                if text.len() > MAX_LENGTH {
                    any_call(callee)
                } else {
                    text
                }
            }
            (Some(Origin::Element(owner, key)), _) => {
                format!(
                    "{}[{}]",
                    self.sum(trace, owner).as_term(),
                    self.sum(trace, key)
                )
            }
            (Some(Origin::Collection(parts)), _) => format!("[{}]", self.list(trace, parts)),
            (Some(Origin::Text(text)), _) => text.to_string(),
            (Some(Origin::Layout(name)), _) => match name.strip_prefix(['.', ':']) {
                Some(field) => format!("offsetof({field})"),
                None => format!("sizeof({name})"),
            },
            (_, SymbolKind::Param(position)) => return self.variable(*position as u32),
            (_, SymbolKind::Object(object)) => match &object.storage {
                Storage::Literal(text) => return Some(literal(text)),
                Storage::Global => format!("&{}", it.name),
                Storage::Stack(0) => {
                    let id = self
                        .function
                        .vars
                        .iter()
                        .position(|var| var.span == it.span && var.name == it.name)?;
                    let is_array = self.function.vars[id].ty.is_pointer()
                        && self.function.vars[id].ty.is_aggregate();
                    format!(
                        "{}{}",
                        if is_array { "" } else { "&" },
                        self.variable(id as u32)?
                    )
                }
                Storage::Member(start, Some(field)) => {
                    let mut owner = start + -i128::from(field.field().offset.unwrap_or(0));
                    let offset = Origin::Layout(format!(".{}", field.field().name).into());
                    owner
                        .terms
                        .retain(|(part, _)| trace.log.origins.get(part) != Some(&offset));
                    self.field(trace, field, &owner, 0)
                }
                Storage::Member(start, None) => self.sum(trace, start).as_term().into(),
                Storage::Stack(_) | Storage::Heap => return None,
            },
            (
                _,
                SymbolKind::Computed {
                    op: Some(op),
                    operands,
                    ..
                },
            ) => {
                let mut parts: Vec<Name> = operands
                    .iter()
                    .map(|it| self.sum(trace, it).as_term())
                    .collect();
                if *op == crate::ir::BinaryOp::Mul {
                    parts.sort();
                }
                format!("({})", parts.join(&format!(" {} ", op.symbol())))
            }
            (_, SymbolKind::Merge(..)) => match self.place_of(trace, symbol) {
                Some(place) => return Some(place),
                None => {
                    let mut parts = BTreeSet::new();
                    self.alternatives(trace, symbol, &mut parts, 0)?;
                    let choice = match takes_greater(trace, symbol).filter(|_| parts.len() == 2) {
                        Some(true) => "greater",
                        Some(false) => "lesser",
                        None => "either",
                    };
                    let parts = Vec::from_iter(parts);
                    Some(format!("{choice}({})", parts.join(", ")))
                        .filter(|it| !it.contains(LOCAL))?
                }
            },
            (_, SymbolKind::Other)
                if it.reading.is_none()
                    && it.span.file == self.function.span.file
                    && it.name.is_empty() =>
            {
                Some(self.quote(it.span)).filter(|it| !it.is_empty())?
            }
            _ => return self.place_of(trace, symbol),
        };
        Some(shortened(&text))
    }

    /// The values that a merging symbol without a place can have. `None` if they are too many.
    fn alternatives(
        &mut self,
        trace: &Trace,
        symbol: Sym,
        all: &mut BTreeSet<String>,
        depth: usize,
    ) -> Option<()> {
        let SymbolKind::Merge(_, values) = &trace[symbol].kind else {
            return None;
        };
        for value in values.iter() {
            match value.sum.as_symbol().filter(|it| {
                self.of(trace, *it).contains("either(")
                    && matches!(trace[*it].kind, SymbolKind::Merge(..))
            }) {
                Some(inner)
                    if depth < MAX_ALTERNATIVES && !trace.log.origins.contains_key(&inner) =>
                {
                    self.alternatives(trace, inner, all, depth + 1)?
                }
                _ => _ = all.insert(self.sum(trace, &value.sum).to_string()),
            }
        }
        (all.len() <= MAX_ALTERNATIVES).then_some(())
    }

    /// The name of a variable or of a place in memory.
    pub fn place(&mut self, trace: &Trace, reading: &Reading) -> Option<Name> {
        let text = match (&reading.slot, &reading.field) {
            (Slot::Var(0, id), _) => return self.variable(*id),
            (Slot::Var(..) | Slot::Released(_), _) => return None,
            (Slot::StrLen(address), _) => format!("strlen({})", self.sum(trace, address)),
            (Slot::Cell { .. }, Some((field, owner))) => self.field(trace, field, owner, 0),
            (Slot::Cell { address, size, .. }, None) => self.element(trace, address, *size),
        };
        Some(shortened(&text))
    }

    fn field(&mut self, trace: &Trace, field: &FieldRef, owner: &Linear, depth: usize) -> String {
        let name = &field.field().name;
        let within = |record: &Name| trace.log.nested.get(&(owner.clone(), record.clone()));
        let outer = within(&field.record.name)
            .or(within(&Name::default()))
            .filter(|(outer, _)| outer != field);
        if let Some((outer, start)) = outer.filter(|_| depth < 6) {
            return format!("{}.{name}", self.field(trace, outer, start, depth + 1));
        }
        if owner.terms.len() > 1 && trace.base(owner).is_some() {
            return format!(
                "{}.{name}",
                self.element(trace, owner, field.record.size.unwrap_or(1))
            );
        }
        let owner = self.sum(trace, owner).as_term();
        match owner.strip_prefix('&') {
            Some(object) => format!("{object}.{name}"),
            None => format!("{owner}->{name}"),
        }
    }

    fn element(&mut self, trace: &Trace, address: &Linear, size: u64) -> String {
        let Some(base) = trace.base(address) else {
            return format!("{}[0]", self.sum(trace, address).as_term());
        };
        let (array, offset) = (
            self.sum(trace, &base.into()).as_term(),
            address - &base.into(),
        );
        let index = offset
            .divided_exactly(size.clamp(1, 1 << 30) as i64)
            .unwrap_or(offset);
        let is_place = matches!(trace.log.origins.get(&base), Some(Origin::Element(..)));
        match array.strip_prefix('&') {
            Some(variable) if index == 0.into() => variable.to_owned(),
            None if is_place => array.into(),
            whole => format!("{}[{}]", whole.unwrap_or(&array), self.sum(trace, &index)),
        }
    }
}

/// For a merge that takes the greater or the lesser of two values, which of those it does.
pub fn takes_greater(trace: &Trace, symbol: Sym) -> Option<bool> {
    let SymbolKind::Merge(join, values) = &trace[symbol].kind else {
        return None;
    };
    let ([taken, other], join) = (&values[..], &trace.nodes[*join]) else {
        return None;
    };
    let lead = (&taken.sum - &other.sum).variable_part();
    let tests = trace
        .facts_above(join.join()?.branches[0])
        .take_while(|id| *id > join.up);
    let test = tests.filter_map(|id| trace.nodes[id].atom()).last()?;
    match test.sum.variable_part() {
        _ if test.sign != Sign::NotNegative => None,
        tested if tested == lead => Some(true),
        tested => (tested == -&lead).then_some(false),
    }
}

/// A callee's name without the parameters that tell overloads apart.
pub fn callee_name(callee: &str) -> Name {
    term(
        callee
            .split('(')
            .next()
            .filter(|it| !it.is_empty())
            .unwrap_or("call"),
    )
}

/// What a symbol is unless it wraps.
pub fn exact_value(trace: &Trace, symbol: Sym) -> Option<&Linear> {
    let SymbolKind::Merge(join, _) = trace[symbol].kind else {
        return None;
    };
    let wrap = trace.nodes[join].join()?.wrap.as_ref()?;
    trace[symbol]
        .reading
        .as_ref()
        .is_some_and(|it| matches!(it.slot, Slot::Var(_, u32::MAX)))
        .then_some(&wrap.sum)
}
