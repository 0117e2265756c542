//! Draws SVG that stands alone. Whatever it is given stays text.

use std::fmt::Display;

use crate::report::one_line;

pub(super) const INK: &str = "#1c2430";
pub(super) const FAINT: &str = "#d9dee5";
/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000",
];
/// About how wide a letter is.
const LETTER: f64 = 6.9;
const LONGEST_LABEL: usize = 56;
pub(super) const ROW: f64 = 18.0;

pub(super) type Spot = (f64, f64);

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) struct Canvas {
    size: Spot,
    body: String,
}

pub(super) fn colour(position: usize) -> &'static str {
    COLOURS[position % COLOURS.len()]
}

fn escape(text: &str) -> impl Display {
    let Ok(escaped) = askama::filters::escape(
        one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"),
        askama::filters::Html,
    );
    escaped
}

/// The room that the longest of some labels needs.
pub(super) fn room<'t>(labels: impl IntoIterator<Item = &'t str>) -> f64 {
    let longest = labels
        .into_iter()
        .map(|it| it.chars().count())
        .max()
        .unwrap_or_default();
    longest.min(LONGEST_LABEL) as f64 * LETTER + 14.0
}

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self {
            size: (width, height),
            body: String::new(),
        }
    }

    fn write(&mut self, (x, y): Spot, anchor: Anchor, attributes: &str, text: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        let shown = match text.char_indices().nth(LONGEST_LABEL) {
            Some((cut, _)) => format!("{}…<title>{}</title>", escape(&text[..cut]), escape(text)),
            None => escape(text).to_string(),
        };
        self.body += &format!(
            r#"<text x="{x:.1}" y="{y:.1}" dy="4" text-anchor="{anchor}" {attributes}>{shown}</text>"#
        );
    }

    pub fn text(&mut self, at: Spot, anchor: Anchor, text: &str) {
        self.coloured(at, anchor, INK, text);
    }

    pub fn coloured(&mut self, at: Spot, anchor: Anchor, colour: &str, text: &str) {
        self.write(at, anchor, &format!(r#"fill="{colour}""#), text);
    }

    /// Text that reads upwards.
    pub fn upright(&mut self, at: Spot, anchor: Anchor, text: &str) {
        self.write(
            at,
            anchor,
            &format!(
                r#"fill="{INK}" transform="rotate(-90 {:.1} {:.1})""#,
                at.0, at.1
            ),
            text,
        );
    }

    pub fn line(&mut self, spots: impl IntoIterator<Item = Spot>, colour: &str, width: f64) {
        let points: Vec<_> = spots
            .into_iter()
            .map(|(x, y)| format!("{x:.1},{y:.1}"))
            .collect();
        self.body += &format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#,
            points.join(" ")
        );
    }

    pub fn dot(&mut self, (x, y): Spot, colour: &str, hint: &str) {
        self.body += &format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"><title>{}</title></circle>"#,
            escape(hint)
        );
    }

    /// `depth` is from 0, for white, to 1.
    pub fn tile(&mut self, (x, y): Spot, (width, height): Spot, colour: &str, depth: f64) {
        self.body += &format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width}" height="{height}" fill="{colour}" fill-opacity="{depth:.3}" stroke="{FAINT}"/>"#
        );
    }

    /// One name a row, downwards, each in the colour of its position.
    pub fn legend<'n>(&mut self, (x, y): Spot, names: impl IntoIterator<Item = &'n str>) {
        for (position, name) in names.into_iter().enumerate() {
            let y = y + position as f64 * ROW;
            self.dot((x + 4.0, y), colour(position), name);
            self.text((x + 14.0, y), Anchor::Start, name);
        }
    }

    pub fn finish(self, title: &str) -> String {
        let Self {
            size: (width, height),
            body,
        } = self;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\">\
             <title>{}</title><rect width=\"100%\" height=\"100%\" fill=\"white\"/>{body}</svg>\n",
            escape(title)
        )
    }
}
