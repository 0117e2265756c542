//! The charts of a comparison.

mod canvas;
mod kinds;

use super::sheet::{decimal, inline};
use crate::stats::{Agreement, Comparison, Curves, Point, Ranking};
use crate::suite::Verdict;
use canvas::{Canvas, colour};
use kinds::Plot;

/// A chart has at most this many rows; its table has all.
const MAX_ROWS: usize = 150;

pub(crate) struct Chart {
    /// That of the table with its numbers.
    pub table: &'static str,
    pub title: String,
    pub svg: String,
}

impl Chart {
    fn new(table: &'static str, title: String, canvas: Canvas) -> Self {
        Self {
            table,
            svg: canvas.finish(&title),
            title,
        }
    }
}

pub(crate) fn all(comparison: &Comparison) -> Vec<Chart> {
    let (truth, oracles) = (&comparison.question.truth, &comparison.oracles);
    let mut charts: Vec<Chart> = oracles.iter().map(|it| confusion(it, truth)).collect();
    charts.push(kappas(comparison));
    let rankings = || {
        oracles.iter().filter_map(|it| {
            Some((
                [&**truth, &*it.oracle],
                it.rankings().last().filter(|it| it.methods > 1)?,
            ))
        })
    };
    charts.extend(rankings().map(|(sides, ranking)| scatter(sides, ranking)));
    charts.extend(rankings().map(|(sides, ranking)| slopes(sides, ranking)));
    charts.extend(curves(oracles));
    charts.extend(
        comparison
            .question
            .by
            .iter()
            .map(|by| breakdown(comparison, by)),
    );
    charts
}

/// What a title says if its chart has only some of the rows.
fn cut(rows: usize, which: &str) -> String {
    if rows > MAX_ROWS {
        format!(" (the {which} {MAX_ROWS} of {rows})")
    } else {
        String::new()
    }
}

fn confusion(agreement: &Agreement, truth: &str) -> Chart {
    let names = Verdict::ALL.map(Verdict::name);
    let columns: Vec<&str> = names.into_iter().chain(["no row"]).collect();
    let canvas = kinds::heat_map(
        [truth, &agreement.oracle],
        &names,
        &columns,
        |row, column| {
            let real = &Verdict::ALL[row];
            let counts: Vec<u64> = agreement.cross_tabulation[real]
                .values()
                .copied()
                .chain([agreement.missing[real]])
                .collect();
            (
                counts[column].to_string(),
                counts[column] as f64 / counts.iter().sum::<u64>().max(1) as f64,
            )
        },
    );
    Chart::new(
        "confusion",
        format!(
            "{} against {truth}, shaded by share of the row",
            agreement.oracle
        ),
        canvas,
    )
}

fn kappas(comparison: &Comparison) -> Chart {
    let others = comparison.oracles.iter().map(|it| &*it.oracle);
    let names: Vec<&str> = [&*comparison.question.truth]
        .into_iter()
        .chain(others)
        .collect();
    let canvas = kinds::heat_map(["", ""], &names, &names, |row, column| {
        let wanted = (names[row.min(column)], names[row.max(column)]);
        let pair = comparison
            .pairs
            .iter()
            .find(|it| (&*it.first, &*it.second) == wanted);
        pair.map(|it| it.figures.get("kappa").value)
            .map_or((String::new(), 0.0), |it| {
                (decimal(it, 2), it.unwrap_or_default())
            })
    });
    Chart::new("pairs", "Kappa of each pair of oracles".to_owned(), canvas)
}

fn slopes(sides: [&str; 2], ranking: &Ranking) -> Chart {
    let places = ranking.places.iter().take(MAX_ROWS);
    let ranked: Vec<_> = places
        .map(|it| (&*it.method, [it.rank_by_truth, it.rank_by_oracle]))
        .collect();
    let title = format!(
        "Ranks by {} under {} and {}{}",
        ranking.measure,
        sides[0],
        sides[1],
        cut(ranking.methods, "first")
    );
    Chart::new("ranks", title, kinds::slopes(sides, &ranked))
}

fn scatter(sides: [&str; 2], ranking: &Ranking) -> Chart {
    let places = || {
        ranking.places.iter().take(MAX_ROWS).map(|it| {
            (
                &it.method,
                ["by_truth", "by_oracle"].map(|name| it.figures.get(name)),
            )
        })
    };
    let highest = places()
        .flat_map(|it| it.1)
        .filter_map(|it| it.interval.map(|it| it[1]).or(it.value))
        .fold(0.01, f64::max);
    let mut plot = Plot::new(sides, (highest * 10.0).ceil() / 10.0, &[]);
    plot.diagonal();
    let known =
        || places().filter_map(|(method, [x, y])| Some((method, x.value?, y.value?, [x, y])));
    for (_, x, y, [across, up]) in known() {
        across
            .interval
            .inspect(|it| plot.line(it.map(|end| (end, y)), colour(5), 0.7));
        up.interval
            .inspect(|it| plot.line(it.map(|end| (x, end)), colour(5), 0.7));
    }
    for (method, x, y, [across, up]) in known() {
        plot.canvas.dot(
            plot.at(x, y),
            colour(0),
            &format!("{method}: {} against {}", inline(up), inline(across)),
        );
    }
    let title = format!(
        "Each method's {}, with 95% intervals{}",
        ranking.measure,
        cut(ranking.methods, "first")
    );
    Chart::new("ranks", title, plot.canvas)
}

fn curves(oracles: &[Agreement]) -> Vec<Chart> {
    let (names, scored): (Vec<&str>, Vec<&Curves>) = oracles
        .iter()
        .filter_map(|it| Some((&*it.oracle, it.scores.as_ref()?)))
        .unzip();
    let chart = |table, title: &str, axes, points: fn(&Curves) -> &Vec<Point>| {
        let (mut plot, is_roc) = (Plot::new(axes, 1.0, &names), table == "roc");
        if is_roc {
            plot.diagonal();
        }
        for (position, curves) in scored.iter().enumerate() {
            let start = is_roc.then_some((0.0, 0.0));
            plot.line(
                start
                    .into_iter()
                    .chain(points(curves).iter().map(|it| (it.x, it.y))),
                colour(position),
                1.8,
            );
        }
        Chart::new(table, title.to_owned(), plot.canvas)
    };
    if scored.is_empty() {
        return Vec::new();
    }
    vec![
        chart("roc", "ROC curve", ["false-alarm rate", "recall"], |it| {
            &it.roc
        }),
        chart(
            "precision-recall",
            "Precision at each recall",
            ["recall", "precision"],
            |it| &it.precision_recall,
        ),
        chart(
            "coverage",
            "Error rate at each coverage",
            ["coverage", "error rate"],
            |it| &it.error_by_coverage,
        ),
        reliability(&names, &scored),
    ]
}

fn reliability(names: &[&str], scored: &[&Curves]) -> Chart {
    let mut plot = Plot::new(["mean score", "share that is vulnerable"], 1.0, names);
    plot.diagonal();
    for (position, (name, curves)) in names.iter().zip(scored).enumerate() {
        let bins = curves
            .reliability
            .bins
            .iter()
            .map(|it| (it, it.figures.get("vulnerable")));
        let bins = bins.map(|(bin, share)| (bin, share, share.value.unwrap_or_default()));
        plot.line(
            bins.clone().map(|it| (it.0.mean_score, it.2)),
            colour(position),
            1.4,
        );
        for (bin, share, y) in bins {
            share.interval.inspect(|it| {
                plot.line(it.map(|end| (bin.mean_score, end)), colour(position), 0.7)
            });
            let hint = format!("{name}: {} of {}", inline(share), bin.candidates);
            plot.canvas
                .dot(plot.at(bin.mean_score, y), colour(position), &hint);
        }
    }
    Chart::new(
        "reliability",
        "Reliability, with 95% intervals".to_owned(),
        plot.canvas,
    )
}

fn breakdown(comparison: &Comparison, by: &str) -> Chart {
    let own: Vec<_> = comparison
        .breakdown
        .iter()
        .filter(|it| it.by == by)
        .collect();
    let mut groups: Vec<_> = own
        .chunk_by(|a, b| a.group == b.group)
        .map(|all| {
            (
                all.iter()
                    .map(|it| it.figures.total())
                    .max()
                    .unwrap_or_default(),
                all,
            )
        })
        .collect();
    groups.sort_by_key(|it| std::cmp::Reverse(it.0));
    let rows = groups.iter().take(MAX_ROWS).map(|(size, all)| {
        (
            format!("{} ({size})", all[0].group),
            all.iter()
                .map(|it| it.figures.figures.get("kappa"))
                .collect(),
        )
    });
    let series: Vec<&str> = comparison.oracles.iter().map(|it| &*it.oracle).collect();
    let canvas = kinds::forest(
        &format!("kappa with {}", comparison.question.truth),
        &series,
        &rows.collect::<Vec<_>>(),
    );
    Chart::new(
        "breakdown",
        format!(
            "Kappa by {by}, with 95% intervals{}",
            cut(groups.len(), "largest")
        ),
        canvas,
    )
}
