//! Narrows an obligation to what only the vulnerable version does, and notes how it does it.

use crate::analysis::obligation::assess::is_about;
use crate::analysis::obligation::behaviour::Behaviour;
use crate::analysis::obligation::formula::Condition;
use crate::analysis::obligation::{Flaw, Obligation, Standing, assess};

/// A flaw keeps this many of the tests on its way.
const MAX_TESTS: usize = 6;

/// A hazard that is at fault.
struct Fault {
    event: usize,
    operands: String,
    tests: Vec<Condition>,
}

fn faults(version: &mut Behaviour, obligation: &Obligation) -> Vec<Fault> {
    let mut hazards = version.hazards(obligation);
    hazards.retain(|event| version.is_at_fault(*event, obligation));
    let describe = |event: usize| {
        let mut tests = version.tests_above(version.events[event].at);
        tests.retain(|(test, _)| version.trace.nodes[*test].frame == 0);
        let tests = tests
            .iter()
            .map(|(_, atom)| Condition::from(version.comparison(atom)));
        let tests = tests.filter(|it| it.terms().next().is_some()).collect();
        Fault {
            event,
            operands: version.events[event].detail.clone(),
            tests,
        }
    };
    hazards.into_iter().map(describe).collect()
}

/// Whether the vulnerable version has a fault that the patched one lacks.
pub fn isolate(
    obligation: &mut Obligation,
    vulnerable: &mut Behaviour,
    patched: &mut Behaviour,
) -> bool {
    let (all, mut harmless) = (faults(vulnerable, obligation), faults(patched, obligation));
    let count = |faults: &[Fault], like: &Fault, with_tests: bool| {
        faults
            .iter()
            .filter(|it| it.operands == like.operands && (!with_tests || it.tests == like.tests))
            .count()
    };
    let own: Vec<&Fault> = all
        .iter()
        .filter(|it| count(&all, it, false) > count(&harmless, it, false))
        .collect();
    let rarity = |it: &&&Fault| {
        (
            count(&harmless, it, false) > 0,
            count(&all, it, true) <= count(&harmless, it, true),
        )
    };
    let Some(first) = own.iter().min_by_key(rarity) else {
        return false;
    };
    let mut tests = first.tests.clone();
    tests.retain(|it| vulnerable.holds(first.event, it));
    tests.truncate(MAX_TESTS);

    // Where the patched version has the same operands, the way there must tell the two apart.
    if count(&harmless, first, false) > 0 {
        for test in &tests {
            let before = count(&harmless, first, false);
            let is_left: Vec<bool> = harmless
                .iter()
                .map(|it| patched.holds(it.event, test))
                .collect();
            if harmless
                .iter()
                .zip(&is_left)
                .filter(|(it, is_left)| **is_left && it.operands == first.operands)
                .count()
                < before
            {
                let mut is_left = is_left.into_iter();
                harmless.retain(|_| is_left.next() == Some(true));
                obligation.when.push(test.clone());
            }
        }
    }
    for fault in harmless {
        if fault.operands == first.operands {
            obligation.tolerates += 1;
        } else if !obligation.except.contains(&fault.operands) {
            obligation.except.push(fault.operands);
        }
    }
    let mut operands: Vec<String> = own
        .iter()
        .map(|it| it.operands.clone())
        .filter(|it| !obligation.except.contains(it))
        .collect();
    operands.sort();
    operands.dedup();
    for (_, atom) in vulnerable.tests_above(vulnerable.events[first.event].at) {
        let test = Condition::from(vulnerable.comparison(&atom));
        tests.extend((is_about(&test, obligation) && !tests.contains(&test)).then_some(test));
    }
    obligation.vulnerable = Flaw {
        operands,
        tests,
        misses_by: vulnerable.miss(first.event, obligation),
    };
    matches!(assess(obligation, std::slice::from_mut(vulnerable)), Standing::Broken(breach) if breach.doubt.is_none())
}
