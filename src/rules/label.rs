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

/// By a part of a name: the whole name, how it is used, and the number of its table.
type ByPart = FxHashMap<String, Vec<(String, Use, usize)>>;

#[derive(Default)]
pub(super) struct Labels {
    by_last: ByPart,
    /// Those like `Type.*`, by the last part of the type.
    by_owner: ByPart,
}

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
            let known = match name.strip_suffix(".*").filter(|it| !it.starts_with('*')) {
                Some(owner) => self.by_owner.entry(last_part(owner).into()),
                None => self.by_last.entry(last_part(name).into()),
            };
            let known = known.or_default();
            known.push((name.clone(), used, table));
        }
    }

    /// The tables that have a name with this last part.
    pub fn ending_in(&self, last: &str) -> impl Iterator<Item = usize> {
        self.by_last.get(last).into_iter().flatten().map(|it| it.2)
    }

    /// Each table that names a label, after how well it does and the length of that name.
    pub fn fitting(&self, label: &str, used: Use) -> impl Iterator<Item = ((Fit, usize), usize)> {
        let named = [last_part(label), "*"].map(|last| self.by_last.get(last));
        let owned = label
            .rsplit_once('.')
            .and_then(|it| self.by_owner.get(last_part(it.0)));
        let named = named.into_iter().chain([owned]).flatten().flatten();
        named
            .filter(move |it| it.1 == used)
            .filter_map(move |(name, _, table)| {
                Some(((fit(name, label, used)?, name.len()), *table))
            })
    }
}
