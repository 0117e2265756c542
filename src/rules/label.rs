//! Finds what the rule files say of a label.

use rustc_hash::FxHashMap;

/// How a name in a rule file is used.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Call,
    Value,
    Mark,
    Supplied,
    Carrier,
}

/// How well a name fits a label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// `*.name`
    Member,
    /// `Type.*`
    Owner,
    Exact,
}

/// By the last part of a name: the whole name, how it is used, and the number of its table.
#[derive(Default)]
pub(super) struct Labels(FxHashMap<String, Vec<(String, Use, usize)>>);

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn fit(name: &str, label: &str, used: Use) -> Option<Fit> {
    let ends = |label: &str, name: &str, may_be_last: bool| {
        let rest = label.strip_suffix(name);
        rest.is_some_and(|it| it.is_empty() || may_be_last && it.ends_with('.'))
    };
    match (name.strip_prefix('*'), name.strip_suffix(".*")) {
        (Some(member), _) => label.ends_with(member).then_some(Fit::Member),
        (_, Some(owner)) => ends(label.rsplit_once('.')?.0, owner, true).then_some(Fit::Owner),
        _ => {
            let is_type = !matches!(used, Use::Call | Use::Value);
            ends(label, name, is_type || name.contains('.')).then_some(Fit::Exact)
        }
    }
}

impl Labels {
    pub fn add(&mut self, names: &[String], used: Use, table: usize) {
        for name in names {
            let known = self.0.entry(last_part(name).into()).or_default();
            known.push((name.clone(), used, table));
        }
    }

    /// The tables that have a name with this last part.
    pub fn ending_in(&self, last: &str) -> impl Iterator<Item = usize> {
        self.0.get(last).into_iter().flatten().map(|it| it.2)
    }

    /// Each table that names a label, after how well it does and the length of that name.
    pub fn fitting(&self, label: &str, used: Use) -> impl Iterator<Item = ((Fit, usize), usize)> {
        let named = [last_part(label), "*"].map(|last| self.0.get(last));
        let named = named.into_iter().flatten().flatten();
        named
            .filter(move |it| it.1 == used)
            .filter_map(move |(name, _, table)| {
                Some(((fit(name, label, used)?, name.len()), *table))
            })
    }
}
