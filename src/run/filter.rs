//! Keeps the results of a SARIF document that cross a region, without the source.

use serde_json::{Value, json};

use crate::sarif::{Place, Run, list};
use crate::source::Region;

#[derive(Default)]
pub(crate) struct Tally {
    pub results: usize,
    pub kept: usize,
    /// Of all results, those that came without a path.
    pub pathless: usize,
    /// Whether any result or artifact lies in a file of the region.
    pub knows_region: bool,
    /// What went wrong in the analyser.
    pub troubles: Vec<String>,
}

pub(crate) fn filter(log: &mut Value, region: &Region) -> Tally {
    let mut tally = Tally::default();
    let file = |place: &Place| place.file(None, |it| !region.lines(it).is_empty());
    // Offsets cannot be told from lines without the source, so they may lie anywhere in their file.
    let crosses = |place: &Place| {
        file(place).is_some_and(|file| {
            region
                .lines(&file)
                .iter()
                .any(|it| place.lines().is_none_or(|own| own.overlaps(*it)))
        })
    };
    for value in log["runs"].as_array_mut().into_iter().flatten() {
        let (run, mut kept) = (Run(value), Vec::new());
        tally
            .troubles
            .extend(run.troubles(&[]).into_iter().map(|it| it.message));
        tally.knows_region |= run.artifacts().iter().any(|it| file(it).is_some());
        for (result, alert) in list(&value["results"])
            .iter()
            .filter_map(|it| Some((it, run.alert(it)?)))
        {
            let places = [alert.witnesses().concat(), alert.places].concat();
            tally.results += 1;
            tally.pathless += usize::from(alert.paths.is_empty());
            tally.knows_region |= places.iter().any(|it| file(it).is_some());
            if places.iter().any(crosses) {
                let mut result = result.clone();
                if alert.paths.is_empty()
                    && (result["properties"].is_object() || result["properties"].is_null())
                {
                    result["properties"]["secoracle/note"] = json!(crate::oracle::NO_PATH);
                }
                kept.push(result);
            }
        }
        tally.kept += kept.len();
        value["results"] = kept.into();
    }
    tally
}
