//! Holds a stored query against its task's references.

use std::sync::Arc;

use anyhow::Result;

use super::apply::apply;
use super::view::View;
use super::{Query, Weights};
use crate::analysis::obligation::{Standing, assess, unknown_name};
use crate::engine::Session;
use crate::source::Change;
use crate::suite::Verdict;

/// Gives the query with its warnings, and with a refusal if no verdict of it could be trusted.
pub(super) fn hold(
    session: &mut Session,
    query: &Query,
    [vulnerable, patched]: &[Change; 2],
    weights: &Weights,
) -> Result<Query> {
    let mut before = View::of(session, vulnerable, &query.sinks)?;
    let mut after = View::of(session, patched, &query.sinks)?;
    let (mut held, mut idle) = (query.clone(), Vec::new());
    let marks = before.unexcused(vulnerable, &query.tolerated)?;
    for (number, target) in (1..).zip(&query.targets) {
        if marks.iter().all(|(mark, _)| mark.rule != target.rule) {
            idle.push(format!(
                "target {number}: `rule`: the vulnerable version has no finding of `{}`",
                target.rule
            ));
        }
    }
    for (number, obligation) in (1..).zip(&query.obligations).filter(|(_, it)| !it.advisory) {
        let mut both = Vec::from_iter(before.functions.iter_mut().chain(&mut after.functions));
        let unknown = unknown_name(obligation, &mut both);
        let fault = unknown.map(|(key, name)| {
            format!("obligation {number}: `{key}`: neither reference has `{name}`")
        });
        match (
            assess(obligation, &mut before.functions),
            assess(obligation, &mut after.functions),
        ) {
            (_, Standing::Broken(_)) if fault.is_some() => held.refusal = held.refusal.or(fault),
            (_, Standing::Broken(breach)) => held.warnings.push(format!(
                "obligation {number}: the patched version breaks it: it {}",
                breach.message
            )),
            (Standing::Broken(_), _) => held.warnings.extend(fault),
            (Standing::Avoided, _) => idle.push(fault.unwrap_or(format!(
                "obligation {number}: `at`: it matches nothing in the vulnerable version"
            ))),
            (Standing::Met, _) => idle.push(format!(
                "obligation {number}: the vulnerable version meets it"
            )),
        }
    }
    let verdict = apply(
        &Arc::new(query.clone()),
        before,
        vulnerable,
        session.rules,
        weights,
    )?
    .verdict;
    if verdict == Verdict::Safe && !query.is_empty() && held.refusal.is_none() {
        let cause = idle.first().map_or(String::new(), |it| format!(": {it}"));
        held.refusal = Some(format!("it calls the vulnerable version safe{cause}"));
    }
    held.warnings
        .extend(idle.into_iter().filter(|_| held.refusal.is_none()));
    Ok(held)
}
