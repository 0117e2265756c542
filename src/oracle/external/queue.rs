//! The requests that an analyser has been told to expect, and its reports on them.

use std::collections::{HashMap, HashSet};

use super::parcel::Parcel;
use crate::oracle::policy::Report;

/// The most code in one call, and in the queue.
const CALL_BYTES: usize = 8 << 20;
const QUEUE_BYTES: usize = 256 << 20;

/// The names by which a tool may link one request's code with another's.
#[derive(Default)]
pub(super) struct Names {
    pub defined: HashSet<u64>,
    pub used: HashSet<u64>,
}

struct Waiting {
    key: u64,
    parcel: Parcel,
    names: Names,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Queue {
    waiting: Vec<Waiting>,
    reports: HashMap<u64, Report>,
    /// Scans have been asked for, so the next request that is announced starts a new round.
    has_served: bool,
}

impl Queue {
    pub fn add(&mut self, key: u64, parcel: Parcel, names: Names) {
        if self.has_served {
            *self = Self::default();
        }
        let texts = parcel
            .given
            .iter()
            .filter_map(|it| parcel.snapshot.read(it).ok()?);
        let bytes = texts.map(|it| it.text.len()).sum();
        let held: usize = self.waiting.iter().map(|it| it.bytes).sum();
        if held < QUEUE_BYTES && self.waiting.iter().all(|it| it.key != key) {
            self.waiting.push(Waiting {
                key,
                parcel,
                names,
                bytes,
            });
        }
    }

    pub fn report(&mut self, key: u64) -> Option<Report> {
        self.has_served = true;
        self.reports.get(&key).cloned()
    }

    /// A request, and those after it that can share its call. They wait no more.
    pub fn take(&mut self, key: u64, most: usize) -> (Vec<u64>, Vec<Parcel>) {
        let Some(first) = self.waiting.iter().position(|it| it.key == key) else {
            return Default::default();
        };
        let terms = self.waiting[first].parcel.terms.clone();
        let (mut count, mut bytes, mut names) = (0, 0, Names::default());
        let fits = |it: &mut Waiting| {
            let fits = it.parcel.terms == terms
                && count < most
                && bytes < CALL_BYTES
                && it.names.defined.is_disjoint(&names.used)
                && it.names.used.is_disjoint(&names.defined);
            if fits {
                (count, bytes) = (count + 1, bytes + it.bytes);
                names.defined.extend(&it.names.defined);
                names.used.extend(&it.names.used);
            }
            fits
        };
        self.waiting
            .extract_if(first.., fits)
            .map(|it| (it.key, it.parcel))
            .unzip()
    }

    pub fn keep(&mut self, reports: impl Iterator<Item = (u64, Report)>) {
        self.reports.extend(reports);
    }
}
