//! The kinds of chart, whatever they show.

use super::canvas::{Anchor, Canvas, FAINT, INK, ROW, Spot, colour, room};
use crate::report::sheet::inline;
use crate::stats::Figure;

const SIDE: f64 = 280.0;
/// Where a plot's square starts.
const CORNER: Spot = (52.0, 14.0);

/// A tile's text, and its shade from -1 to 1.
pub(super) type Tile = (String, f64);

/// `axes` names the rows, and then the columns.
pub(super) fn heat_map(
    axes: [&str; 2],
    rows: &[&str],
    columns: &[&str],
    tile: impl Fn(usize, usize) -> Tile,
) -> Canvas {
    let size = (66.0, 34.0);
    let header = room(columns.iter().copied());
    let is_upright = header > size.0 + 20.0;
    let (left, top) = (
        room(rows.iter().copied()) + 20.0,
        24.0 + if is_upright { header } else { 20.0 },
    );
    let (width, height) = (size.0 * columns.len() as f64, size.1 * rows.len() as f64);
    let mut canvas = Canvas::new(left + width + 8.0, top + height + 8.0);
    canvas.upright((10.0, top + height / 2.0), Anchor::Middle, axes[0]);
    canvas.text((left + width / 2.0, 12.0), Anchor::Middle, axes[1]);
    let middle = |row: usize, column: usize| {
        (
            left + size.0 * (column as f64 + 0.5),
            top + size.1 * (row as f64 + 0.5),
        )
    };
    for (column, name) in columns.iter().enumerate() {
        match is_upright {
            true => canvas.upright((middle(0, column).0, top - 6.0), Anchor::Start, name),
            false => canvas.text((middle(0, column).0, top - 11.0), Anchor::Middle, name),
        }
    }
    for (row, name) in rows.iter().enumerate() {
        canvas.text((left - 6.0, middle(row, 0).1), Anchor::End, name);
        for column in 0..columns.len() {
            let ((text, shade), (x, y)) = (tile(row, column), middle(row, column));
            canvas.tile(
                (x - size.0 / 2.0, y - size.1 / 2.0),
                size,
                colour(usize::from(shade < 0.0)),
                shade.abs(),
            );
            canvas.coloured(
                (x, y),
                Anchor::Middle,
                if shade.abs() > 0.7 { "white" } else { INK },
                &text,
            );
        }
    }
    canvas
}

/// A square with both axes from 0 to `most`.
pub(super) struct Plot {
    pub canvas: Canvas,
    most: f64,
}

impl Plot {
    pub fn new([x_axis, y_axis]: [&str; 2], most: f64, legend: &[&str]) -> Self {
        let width = (CORNER.0 + SIDE + 20.0).max(CORNER.0 + room(legend.iter().copied()));
        let foot = CORNER.1 + SIDE;
        let mut plot = Self {
            canvas: Canvas::new(width, foot + 48.0 + ROW * legend.len() as f64),
            most,
        };
        for step in (0..=5).map(|it| most * f64::from(it) / 5.0) {
            let ((x, y), label) = (
                plot.at(step, step),
                ((step * 100.0).round() / 100.0).to_string(),
            );
            plot.canvas.line([(x, CORNER.1), (x, foot)], FAINT, 1.0);
            plot.canvas
                .line([(CORNER.0, y), (CORNER.0 + SIDE, y)], FAINT, 1.0);
            plot.canvas.text((x, foot + 12.0), Anchor::Middle, &label);
            plot.canvas.text((CORNER.0 - 6.0, y), Anchor::End, &label);
        }
        plot.canvas
            .text((CORNER.0 + SIDE / 2.0, foot + 32.0), Anchor::Middle, x_axis);
        plot.canvas
            .upright((10.0, CORNER.1 + SIDE / 2.0), Anchor::Middle, y_axis);
        plot.canvas
            .legend((CORNER.0, foot + 54.0), legend.iter().copied());
        plot
    }

    pub fn at(&self, x: f64, y: f64) -> Spot {
        (
            CORNER.0 + SIDE * x / self.most,
            CORNER.1 + SIDE * (1.0 - y / self.most),
        )
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = (f64, f64)>, colour: &str, width: f64) {
        let spots: Vec<Spot> = points.into_iter().map(|(x, y)| self.at(x, y)).collect();
        self.canvas.line(spots, colour, width);
    }

    pub fn diagonal(&mut self) {
        self.line([(0.0, 0.0), (self.most, self.most)], INK, 0.5);
    }
}

/// Each name with its rank on the left and on the right. Ties stand in the order given.
pub(super) fn slopes(sides: [&str; 2], ranked: &[(&str, [f64; 2])]) -> Canvas {
    let labels = |side: usize| {
        ranked
            .iter()
            .map(|(name, ranks)| {
                if side == 0 {
                    format!("{name}  {}", ranks[0])
                } else {
                    format!("{}  {name}", ranks[1])
                }
            })
            .collect::<Vec<_>>()
    };
    let labels = [labels(0), labels(1)];
    let margin = room(labels.iter().flatten().map(String::as_str).chain(sides));
    let (ends, y) = ([margin, margin + 200.0], |row: usize| {
        36.0 + ROW * row as f64
    });
    let mut canvas = Canvas::new(ends[1] + margin, y(ranked.len()));
    let rows = [0, 1].map(|side| {
        let mut order: Vec<usize> = (0..ranked.len()).collect();
        order.sort_by(|a, b| ranked[*a].1[side].total_cmp(&ranked[*b].1[side]));
        let mut rows = vec![0; order.len()];
        order
            .into_iter()
            .enumerate()
            .for_each(|(row, it)| rows[it] = row);
        rows
    });
    let margins = [(ends[0] - 6.0, Anchor::End), (ends[1] + 6.0, Anchor::Start)];
    margins
        .iter()
        .zip(sides)
        .for_each(|((x, anchor), name)| canvas.coloured((*x, 12.0), *anchor, colour(0), name));
    for (position, (_, [left, right])) in ranked.iter().enumerate() {
        let colour = if left == right {
            "#9aa4b1"
        } else {
            colour(usize::from(right > left))
        };
        canvas.line(
            [0, 1].map(|side| (ends[side], y(rows[side][position]))),
            colour,
            1.3,
        );
        for (side, (x, anchor)) in margins.into_iter().enumerate() {
            canvas.text(
                (x, y(rows[side][position])),
                anchor,
                &labels[side][position],
            );
        }
    }
    canvas
}

/// For each group, a figure from -1 to 1 of each series, with its interval.
pub(super) fn forest(axis: &str, series: &[&str], groups: &[(String, Vec<Figure>)]) -> Canvas {
    let all = groups.iter().flat_map(|it| &it.1);
    let least = all
        .filter_map(|it| it.interval.map(|it| it[0]).or(it.value))
        .fold(0.0, f64::min);
    let first = (least * 4.0).floor() as i32;
    let (left, pitch) = (
        room(groups.iter().map(|it| &*it.0)),
        10.0 + 8.0 * series.len() as f64,
    );
    let (foot, x) = (8.0 + pitch * groups.len() as f64, |value: f64| {
        left + SIDE * (4.0 * value - f64::from(first)) / f64::from(4 - first)
    });
    let mut canvas = Canvas::new(
        left + room(series.iter().copied()).max(SIDE + 20.0),
        foot + 48.0 + ROW * series.len() as f64,
    );
    for step in (first..=4).map(|it| f64::from(it) / 4.0) {
        canvas.line(
            [(x(step), 4.0), (x(step), foot)],
            if step == 0.0 { INK } else { FAINT },
            0.7,
        );
        canvas.text((x(step), foot + 12.0), Anchor::Middle, &step.to_string());
    }
    canvas.text((left + SIDE / 2.0, foot + 32.0), Anchor::Middle, axis);
    canvas.legend((left, foot + 54.0), series.iter().copied());
    for (row, (name, figures)) in groups.iter().enumerate() {
        let top = 8.0 + pitch * row as f64;
        canvas.text((left - 8.0, top + pitch / 2.0), Anchor::End, name);
        if figures.iter().all(|it| it.value.is_none()) {
            canvas.text(
                (x(0.0) + 6.0, top + pitch / 2.0),
                Anchor::Start,
                "undefined",
            );
        }
        for (position, figure) in figures.iter().enumerate() {
            let y = top + 9.0 + 8.0 * position as f64;
            figure
                .interval
                .inspect(|it| canvas.line(it.map(|end| (x(end), y)), colour(position), 1.3));
            figure.value.inspect(|it| {
                canvas.dot(
                    (x(*it), y),
                    colour(position),
                    &format!("{name}, {}: {}", series[position], inline(*figure)),
                )
            });
        }
    }
    canvas
}
