//! What an import could not take as it was.

use std::collections::BTreeMap;

use serde::Serialize;

const EXAMPLES: usize = 3;

/// Every case, by what happened to it.
#[derive(Default, Serialize)]
pub(crate) struct Notes(BTreeMap<String, Vec<String>>);

impl Notes {
    pub(super) fn add(&mut self, kind: impl Into<String>, case: impl ToString) {
        self.0
            .entry(kind.into())
            .or_default()
            .push(case.to_string());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each kind with its count and its first cases.
    pub fn summaries(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(kind, cases)| {
            let examples: String = cases
                .iter()
                .take(EXAMPLES)
                .map(|it| format!("\n    {it}"))
                .collect();
            format!(
                "{kind}: {}{}{examples}",
                cases.len(),
                if cases.len() > EXAMPLES {
                    ", such as"
                } else {
                    ""
                }
            )
        })
    }
}
