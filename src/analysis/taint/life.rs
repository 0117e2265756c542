//! How long the variables of a function are needed. What a state does not hold, no join of paths
//! has to compare.

use std::rc::Rc;

use crate::ir::{Expr, ExprKind, Function, StmtKind, Terminator};

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    /// The result of a call, which only the rest of the call's block uses.
    Fleeting,
    /// Until its function returns.
    Local,
    /// A closure or the caller may read it after that.
    Lasting,
}

/// Visits every expression that a function evaluates, with its block.
pub fn each_use(function: &Function, visit: &mut dyn FnMut(usize, &ExprKind)) {
    for (id, block) in function.blocks.iter().enumerate() {
        let mut walk = |expr: &Expr| expr.walk(&mut |it| visit(id, &it.kind));
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Assign(place, value) => [place, value].into_iter().for_each(&mut walk),
                StmtKind::Call(call) => call.args.iter().chain(&call.target).for_each(&mut walk),
                StmtKind::Declare(_) | StmtKind::Eval(_) => {}
            }
        }
        if let Terminator::Branch(value, ..) | Terminator::Return(Some(value), _) = &block.end {
            walk(value);
        }
    }
}

pub fn of(function: &Function) -> Rc<[Life]> {
    let mut lives = vec![Life::Local; function.vars.len()];
    let mut homes = vec![usize::MAX; lives.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        for stmt in &block.stmts {
            // Each call has a temporary of its own.
            if let StmtKind::Call(call) = &stmt.kind
                && !function.var(call.result).in_memory
            {
                let var = call.result.0 as usize;
                (lives[var], homes[var]) = (Life::Fleeting, id);
            }
        }
    }
    each_use(function, &mut |block, used| match used {
        ExprKind::Var(var) if homes[var.0 as usize] != block => lives[var.0 as usize] = Life::Local,
        _ => {}
    });
    let mut pending = Vec::from_iter(function.nested.iter().map(|it| (it, 1)));
    while let Some((closure, depth)) = pending.pop() {
        pending.extend(closure.nested.iter().map(|it| (it, depth + 1)));
        each_use(closure, &mut |_, used| match used {
            ExprKind::Outer(levels, var) if *levels == depth => {
                lives[var.0 as usize] = Life::Lasting
            }
            _ => {}
        });
    }
    for &position in &function.traits.by_reference {
        lives[position] = Life::Lasting;
    }
    lives.into()
}
