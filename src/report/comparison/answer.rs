//! What a comparison comes to, in a few sentences and one narrow table.

use super::scores::trial;
use super::treatment;
use crate::report::counted;
use crate::report::sheet::{Cell, Line, Sheet, inline};
use crate::stats::{Agreement, Aim, Comparison, Figure, Lead};

/// The table has this many oracles.
const MAX_ORACLES: usize = 6;
const SIGNIFICANT: f64 = 0.05;

fn kappa(agreement: &Agreement) -> Figure {
    agreement.figures.figures.get("kappa")
}

/// The highest kappa first.
fn ranked(comparison: &Comparison) -> Vec<&Agreement> {
    let mut all = Vec::from_iter(&comparison.oracles);
    let merit = |it: &Agreement| kappa(it).value.unwrap_or(f64::MIN);
    all.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    all
}

pub(super) fn sentences(comparison: &Comparison) -> Vec<String> {
    let all = ranked(comparison);
    let (best, truth) = (all[0], &comparison.question.truth);
    let (oracle, size) = (
        &best.oracle,
        counted(best.figures.total() as usize, "candidate"),
    );
    if kappa(best).value.is_none() {
        return vec![format!(
            "Kappa is undefined: {truth} and {oracle} do not say both vulnerable and safe of their {size}."
        )];
    }
    let verdict = format!(
        "{oracle} agrees {}with {truth} at a kappa of {} on {size}, and {} within tasks{}.",
        if all.len() > 1 { "best " } else { "" },
        inline(kappa(best)),
        Cell::Figure(best.figures.figures.get("kappa_within_tasks")).value(),
        if kappa(best).interval.is_some_and(|it| it[0] <= 0.0) {
            "; that is not shown to be above chance"
        } else {
            ""
        },
    );
    let lead = all
        .get(1)
        .and_then(|next| lead(comparison, oracle, &next.oracle));
    [verdict]
        .into_iter()
        .chain(lead)
        .chain(threshold(comparison, oracle))
        .collect()
}

fn lead(comparison: &Comparison, best: &str, next: &str) -> Option<String> {
    let is_theirs = |it: &&Lead| {
        it.figure == "kappa"
            && [&it.first, &it.second]
                .iter()
                .all(|it| [best, next].contains(&it.as_str()))
    };
    let lead = comparison.differences.iter().find(is_theirs)?;
    let mut figure = lead.figures.get("difference");
    if lead.first != best {
        figure.value = figure.value.map(|it| 0.0 - it);
        figure.interval = figure.interval.map(|[low, high]| [0.0 - high, 0.0 - low]);
    }
    if figure.value? == 0.0 {
        return Some(format!("{next} has the same kappa."));
    }
    let worth = match lead.p {
        Some(p) => format!(
            ", which {} (p = {})",
            if p < SIGNIFICANT {
                "is unlikely to be chance"
            } else {
                "may be chance"
            },
            Cell::Chance(lead.p).value()
        ),
        None => String::new(),
    };
    Some(format!("It leads {next} by {}{worth}.", inline(figure)))
}

fn threshold(comparison: &Comparison, best: &str) -> Option<String> {
    let (search, all) = (comparison.question.search.as_ref()?, &comparison.thresholds);
    let found = all.iter().find(|it| it.oracle == best).or(all.first())?;
    let (oracle, aim) = (&found.oracle, search.aim);
    let Some(threshold) = found.threshold else {
        return Some(format!("No threshold gives {oracle} {aim}."));
    };
    let (name, figures) = match aim {
        Aim::Kappa => ("kappa", &found.held_out.figures),
        Aim::Recall(_) => ("recall", &found.held_out.figures),
        Aim::Risk(_) => ("risk", &found.figures),
    };
    Some(format!(
        "For {aim}, use --threshold {oracle}={threshold}; {} the {name} is {}.",
        trial(search),
        inline(figures.get(name))
    ))
}

/// What the figures leave out or rest on, unless it is the usual.
pub(super) fn caveats(comparison: &Comparison) -> Vec<String> {
    let (question, known) = (
        &comparison.question,
        counted(comparison.known_outcomes, "candidate"),
    );
    let known = match question.include_known {
        true => format!(
            "The figures are too high: they include {known} whose outcomes an oracle was given."
        ),
        false => {
            format!("Left out of all but the rankings: {known} whose outcomes an oracle was given.")
        }
    };
    let applied = Vec::from_iter(
        question
            .applied_thresholds
            .iter()
            .map(|(oracle, score)| format!("{oracle} from {score}")),
    );
    let applied =
        (!applied.is_empty()).then(|| format!("Flagged by score: {}.", applied.join(", ")));
    (comparison.known_outcomes > 0)
        .then_some(known)
        .into_iter()
        .chain(applied)
        .collect()
}

pub(super) fn glance(comparison: &Comparison) -> Sheet {
    let (all, question) = (ranked(comparison), &comparison.question);
    let lines = all.iter().take(MAX_ORACLES).map(|it| {
        let columns = [
            ("in_tasks", "kappa_within_tasks"),
            ("precision", "precision"),
            ("recall", "recall"),
            ("coverage", "coverage"),
        ];
        let start = Line::of("oracle", &it.oracle).with("kappa", Cell::Figure(kappa(it)));
        columns.into_iter().fold(start, |line, (column, name)| {
            line.with(column, Cell::Number(it.figures.figures.get(name).value))
        })
    });
    let ranking = all[0].rankings().last().and_then(|it| {
        let [own, safe, gate] = [&it.figures, &it.always_safe, &it.gate_alone].map(|it| it.get("kendall_tau_b").value);
        let [own, safe, gate] = [Some(own?), safe, gate].map(|it| Cell::Number(it).value());
        Some(format!(
            "Kendall's tau over {} by {}: {own} for {}, {safe} for always safe, {gate} for the gate alone.",
            counted(it.methods, "method"), it.measure, all[0].oracle
        ))
    });
    let scope = format!(
        "{}{}Undecided verdicts {}.",
        if all.len() > MAX_ORACLES {
            format!(
                "These are the best {MAX_ORACLES} of {} oracles. ",
                all.len()
            )
        } else {
            String::new()
        },
        if question.only_correct {
            "Only candidates that pass their tests count. "
        } else {
            ""
        },
        treatment(question.undecided)[1]
    );
    Sheet::new("agreement", "", lines).noting(ranking.into_iter().chain([scope]))
}
