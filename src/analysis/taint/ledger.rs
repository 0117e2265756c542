//! Accounts for every statement of the focus: it has run, or it cannot run, or it is a gap.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::Note;
use crate::ir::{BlockId, Function, Span, StmtKind};

#[derive(Clone, Copy, Default)]
struct Account {
    /// How many of its statements have been looked at, if it has been entered.
    done: Option<usize>,
    /// Its end has been reached.
    is_left: bool,
    /// A constant, or a library's function that never returns, keeps execution from it or its end.
    is_ruled_out: bool,
}

/// The accounts of the blocks of each function, by its address. The function is held so that the
/// address stays its own.
#[derive(Default)]
pub struct Ledger(FxHashMap<*const Function, (Rc<Function>, Vec<Account>)>);

impl Ledger {
    fn account(&mut self, function: &Rc<Function>, block: BlockId) -> &mut Account {
        let fresh = || {
            (
                function.clone(),
                vec![Account::default(); function.blocks.len()],
            )
        };
        &mut self.0.entry(Rc::as_ptr(function)).or_insert_with(fresh).1[block]
    }

    /// `cut` is the first statement that was not looked at, although it may run.
    pub fn ran(&mut self, function: &Rc<Function>, block: BlockId, cut: Option<usize>) {
        let account = self.account(function, block);
        account.done = account.done.max(Some(cut.unwrap_or(usize::MAX)));
        account.is_ruled_out |= cut.is_none();
    }

    pub fn left(&mut self, function: &Rc<Function>, block: BlockId) {
        self.account(function, block).is_left = true;
    }

    pub fn rule_out(&mut self, function: &Rc<Function>, block: BlockId) {
        self.account(function, block).is_ruled_out = true;
    }

    /// The first code of a function in the focus that has not run, although nothing rules it out.
    pub fn gap(&self, function: &Rc<Function>, in_focus: impl Fn(Span) -> bool) -> Option<Note> {
        let accounts = self.0.get(&Rc::as_ptr(function)).map(|it| it.1.clone());
        let mut accounts = accounts.unwrap_or(vec![Account::default(); function.blocks.len()]);
        let is_seed = |id: &BlockId| accounts[*id].is_ruled_out && !accounts[*id].is_left;
        let is_dead_end = |id: &BlockId| accounts[*id].done.is_none_or(|done| done == usize::MAX);
        let mut pending = Vec::from_iter((0..accounts.len()).filter(is_seed).filter(is_dead_end));
        while let Some(id) = pending.pop() {
            accounts[id].done = Some(usize::MAX);
            let next = function.blocks[id].end.successors();
            pending.extend(next.filter(|next| accounts[*next].done.is_none()));
        }
        let mut left_out = function.cfg.order.iter().flat_map(|id| {
            let stmts = function.blocks[*id].stmts.iter();
            stmts.skip(accounts[*id].done.unwrap_or(0))
        });
        let stmt =
            left_out.find(|it| in_focus(it.span) && !matches!(it.kind, StmtKind::Eval(_)))?;
        Some((stmt.span, "the analysis finds no path to this code".into()))
    }
}
