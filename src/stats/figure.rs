//! A number with its uncertainty.

use serde::ser::{Serialize, SerializeMap, Serializer};

/// The normal distribution has 95% of its mass within this many standard deviations.
pub(super) const Z: f64 = 1.959_963_984_540_054;

/// Of 95%.
pub(crate) type Interval = [f64; 2];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Figure {
    pub value: Option<f64>,
    pub interval: Option<Interval>,
    /// If it is a plain share: of how many.
    pub whole: Option<f64>,
}

/// Figures by name. In JSON the values stand alone, beside the objects `intervals` and `wilson`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Figures(pub Vec<(String, Figure)>);

pub(super) fn defined(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

pub(super) fn wilson(share: f64, whole: f64) -> Interval {
    let pull = Z * Z / whole;
    let reach = Z * (share * (1.0 - share) / whole + pull / whole / 4.0).sqrt();
    [-reach, reach].map(|it| ((share + pull / 2.0 + it) / (1.0 + pull)).clamp(0.0, 1.0))
}

impl Figure {
    /// Wilson's interval, which takes the candidates to be independent.
    pub fn wilson(&self) -> Option<Interval> {
        Some(wilson(self.value?, self.whole?))
    }
}

impl Figures {
    pub(super) fn new(
        names: impl IntoIterator<Item = impl Into<String>>,
        figures: impl IntoIterator<Item = Figure>,
    ) -> Self {
        Self(names.into_iter().map(Into::into).zip(figures).collect())
    }

    /// Undefined if there is none of that name.
    pub fn get(&self, name: &str) -> Figure {
        self.0
            .iter()
            .find(|it| it.0 == name)
            .map(|it| it.1)
            .unwrap_or_default()
    }

    /// Those of these names.
    pub fn only(&self, names: &[&str]) -> Self {
        Self::new(names.iter().copied(), names.iter().map(|it| self.get(it)))
    }

    /// Marks a figure as a share of so many.
    pub(super) fn share_of(&mut self, name: &str, whole: f64) {
        self.0
            .iter_mut()
            .filter(|it| it.0 == name)
            .for_each(|it| it.1.whole = Some(whole));
    }
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let (mut intervals, mut wilson) = (serde_json::Map::new(), serde_json::Map::new());
        for (name, figure) in &self.0 {
            map.serialize_entry(name, &figure.value)?;
            intervals.insert(name.clone(), serde_json::json!(figure.interval));
            wilson.extend(
                figure
                    .whole
                    .map(|_| (name.clone(), serde_json::json!(figure.wilson()))),
            );
        }
        map.serialize_entry("intervals", &intervals)?;
        if !wilson.is_empty() {
            map.serialize_entry("wilson", &wilson)?;
        }
        map.end()
    }
}
