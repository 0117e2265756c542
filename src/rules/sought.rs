//! Which weaknesses the rules look for, so that `safe` can say for what.

use std::collections::{BTreeMap, BTreeSet};

use super::Rules;
use crate::source::Language;

/// What a question comes to in one language. Both lists are sorted, without repeats.
pub(crate) struct Sought {
    /// The CWEs of the rules that apply.
    pub looked_for: Vec<u32>,
    /// The asked CWEs whose families have no rule.
    pub without_rule: Vec<u32>,
}

impl Rules {
    /// With no CWE asked, every rule of the language applies.
    pub fn sought(&self, language: Language, asked: &[u32]) -> Sought {
        let meets = |cwe: u32, others: &[u32]| others.iter().any(|it| self.related(*it, cwe));
        let known = BTreeSet::from_iter(self.for_language(language).map(|rule| rule.cwe));
        let mut looked_for = Vec::from_iter(known);
        looked_for.retain(|cwe| asked.is_empty() || meets(*cwe, asked));
        let lacking = asked.iter().filter(|cwe| !meets(**cwe, &looked_for));
        Sought {
            without_rule: Vec::from_iter(BTreeSet::from_iter(lacking.copied())),
            looked_for,
        }
    }
}

/// One line on the CWEs that were looked for, by the names of languages. Those with the same CWEs
/// share a list. `None` if there is no language.
pub(crate) fn describe_sought<'s>(
    all: impl IntoIterator<Item = (&'s str, impl IntoIterator<Item = &'s u32>)>,
) -> Option<String> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (name, cwes) in all {
        alike.entry(Vec::from_iter(cwes)).or_default().push(name);
    }
    let each = alike.iter().map(|(cwes, names)| {
        let numbers = Vec::from_iter(cwes.iter().map(|it| it.to_string())).join(", ");
        let start = if cwes.is_empty() { "nothing" } else { "CWE-" };
        format!("{start}{numbers} in {}", names.join(", "))
    });
    (!alike.is_empty()).then(|| format!("looked for {}", Vec::from_iter(each).join("; ")))
}
