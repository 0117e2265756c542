//! The tables of how an oracle ranks the methods.

use crate::report::sheet::{Cell, Line, Sheet, inline};
use crate::stats::{Agreement, Ranking};

/// How many flipped pairs are shown beside the other tables.
const BRIEF_FLIPS: usize = 10;

/// A line with the correlations of the two baselines added.
pub(super) fn with_baselines(line: Line, prefix: &str, ranking: &Ranking) -> Line {
    line.prefixed(&format!("{prefix}always_safe_"), &ranking.always_safe)
        .prefixed(&format!("{prefix}gate_alone_"), &ranking.gate_alone)
        .prefixed(&format!("{prefix}lead_in_"), &ranking.lead_over_baselines)
}

fn correlation(agreement: &Agreement, truth: &str) -> Sheet {
    let oracle = &*agreement.oracle;
    let shown = agreement.rankings().flat_map(|it| {
        [
            (oracle, &it.figures),
            ("always safe", &it.always_safe),
            ("the gate alone", &it.gate_alone),
        ]
        .map(|(by, figures)| {
            Line::of("measure", it.measure)
                .text("ranked_by", by)
                .count("methods", it.methods)
                .figures(figures)
        })
    });
    let saved = agreement.rankings().map(|it| {
        let line = Line::of("measure", it.measure)
            .count("methods", it.methods)
            .figures(&it.figures);
        with_baselines(line.count("flipped_pairs", it.flipped_pairs), "", it)
    });
    let leads = agreement.rankings().map(|it| {
        let lead = inline(it.lead_over_baselines.get("kendall_tau_b"));
        format!(
            "By {}, its tau-b leads the better baseline by {lead}. Flipped pairs of methods: {}.",
            it.measure, it.flipped_pairs
        )
    });
    let gate = format!("The gate alone calls everything safe but what {oracle} calls invalid.");
    Sheet::new(
        "correlation",
        format!("How alike {oracle} and {truth} rank the methods"),
        shown,
    )
    .saving(saved)
    .noting([gate].into_iter().chain(leads))
}

pub(super) fn rankings(agreement: &Agreement, truth: &str) -> [Sheet; 3] {
    let (oracle, start) = (&agreement.oracle, |it: &Ranking| {
        Line::of("measure", it.measure)
    });
    let places = agreement.rankings().rev().flat_map(|ranking| {
        ranking.places.iter().map(move |it| {
            let line = start(ranking)
                .text("method", &it.method)
                .figures(&it.figures);
            line.with("rank_by_truth", Cell::Exact(it.rank_by_truth))
                .with("rank_by_oracle", Cell::Exact(it.rank_by_oracle))
        })
    });
    let flips = agreement.rankings().rev().flat_map(|ranking| {
        ranking.flips.iter().map(move |it| {
            let line = start(ranking)
                .text("ahead_by_truth", &it.ahead_by_truth)
                .text("ahead_by_oracle", &it.ahead_by_oracle);
            line.number("lead_by_truth", it.lead_by_truth)
                .number("lead_by_oracle", it.lead_by_oracle)
        })
    });
    let cut = agreement
        .rankings()
        .filter(|it| it.flips.len() < it.flipped_pairs);
    let cut = cut.map(|it| {
        format!(
            "By {}, only the widest {} of {} flips are kept.",
            it.measure,
            it.flips.len(),
            it.flipped_pairs
        )
    });
    [
        correlation(agreement, truth),
        Sheet::new(
            "ranks",
            format!("The methods by {truth} and by {oracle}"),
            places,
        )
        .showing(0),
        Sheet::new(
            "flips",
            format!("Pairs of methods that {oracle} and {truth} order oppositely"),
            flips,
        )
        .noting(cut)
        .showing(BRIEF_FLIPS),
    ]
}
