//! What a whole input came to.

use std::collections::{BTreeMap, BTreeSet};

use super::Screening;
use crate::rules::describe_sought;
use crate::source::Language;

#[derive(Default)]
pub(crate) struct Tally {
    pub admitted: usize,
    pub rejected: usize,
    /// Admitted, with something unread.
    partly_read: usize,
    /// By language.
    looked_for: BTreeMap<String, BTreeSet<u32>>,
    without_rule: BTreeSet<(String, u32)>,
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(", ")
}

fn title(language: &str) -> &str {
    language.parse().map_or(language, |it| Language::name(it))
}

impl Tally {
    /// `tell` hears once of each CWE that has no rule in a language.
    pub(super) fn add(&mut self, screening: &Screening, tell: fn(&str)) {
        self.admitted += usize::from(screening.admitted);
        self.rejected += usize::from(!screening.admitted);
        self.partly_read += usize::from(screening.admitted && !screening.unread.is_empty());
        for (language, cwes) in &screening.looked_for {
            self.looked_for
                .entry(language.clone())
                .or_default()
                .extend(cwes);
        }
        for (language, cwes) in &screening.without_rule {
            let is_new = |cwe: &&u32| self.without_rule.insert((language.clone(), **cwe));
            let new = listed(cwes.iter().filter(is_new));
            let outcome = match screening.looked_for.contains_key(language) {
                true => "it is not looked for there",
                false => "`native` can call no code in that language safe",
            };
            if !new.is_empty() {
                tell(&format!(
                    "warning: no rules for CWE-{new} in {}, so {outcome}",
                    title(language)
                ));
            }
        }
    }

    /// A line on what was looked for, if the native rules ran, and a line of counts.
    pub fn summary(&self) -> Vec<String> {
        let sought = describe_sought(self.looked_for.iter().map(|(it, cwes)| (title(it), cwes)));
        let mut counts = format!("{} admitted, {} rejected", self.admitted, self.rejected);
        if self.partly_read > 0 {
            counts += &format!("; {} admitted with unread parts", self.partly_read);
        }
        sought.into_iter().chain([counts]).collect()
    }
}
