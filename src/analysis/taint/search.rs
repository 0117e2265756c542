//! Decides whether untrusted data harms a sink, by what stands around it there.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Tracker;
use super::call::Site;
use super::safe::{Safe, Trust};
use super::value::{Id, Shape, VISITING, parts};
use crate::rules::{Defence, Kind, SinkKind, Threat, Whole};
use crate::source::compiled;

static DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?i)<html\b|<!doctype html|content-type: *text/html"));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?i)^(location: *)?((\w+:|\x01)?//[^/]+/|/[^/\\]|\x01.*/|[\w.-]+/)|[?#]")
});

/// Whether nothing after this start of an address can change its host.
pub fn fixes_host(prefix: &str) -> bool {
    HOST.is_match(prefix)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Modelled,
    /// It names the program, and no shell reads it.
    Program,
    /// It is an address in a page, which is harmless once its start is fixed.
    Address,
    /// The callee is not known, and the sink is inferred from the text and the callee's name.
    Guessed,
}

/// The search for untrusted data in one value.
struct Search<'s> {
    tracker: &'s Tracker<'s>,
    kind: SinkKind,
    traits: &'s Kind,
    /// The kind that a value must be safe for, and its defences whose settings are in force.
    defended: (SinkKind, &'s [&'s Defence]),
    certainty: Certainty,
    seen: FxHashSet<(Id, Standing)>,
    trust: Trust,
    known: &'s mut FxHashMap<Id, Safe>,
    /// Only trails that the focus has a part in are wanted.
    is_near: bool,
    /// The values from the sink to the current one, and in an address the text before that.
    trail: Vec<Id>,
    prefix: String,
    /// Sources with the values from them to the sink. Unless `is_near`, the strongest alone.
    found: Vec<(Threat, Vec<Id>)>,
}

/// Where a value stands in what reaches the sink.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Standing {
    follows_text: bool,
    /// And it cannot replace that text.
    is_held: bool,
    /// The quote that is open there.
    quote: Option<u8>,
    /// It is only a part of it.
    is_built: bool,
    is_decoded: bool,
    /// What the values around it are safe for.
    inherited: Safe,
    /// So many values of the trail meet the focus.
    meetings: usize,
}

/// So many trails to one sink are tried for one that crosses the focus.
const NEAR_TRAILS: usize = 16;

impl Search<'_> {
    fn is_harmless(&self, id: Id, safe: Safe, at: Standing) -> bool {
        let (kind, defences) = self.defended;
        // The parts of a text that has quotes of its own stand elsewhere than its start.
        let text = || self.tracker.values.skeleton(id);
        let stands = |it: &Defence| {
            it.holds_in(at.quote)
                && (at.is_held || !it.after_text)
                && !(it.has_quote() && text().contains(['\'', '"', '`', '<']))
        };
        let holds = |it: &&Defence| (safe | at.inherited).covers(it.needs) && stands(it);
        // An address without a scheme is no script, wherever it leads.
        let is_relative = self.certainty == Certainty::Address && safe.has(SinkKind::NO_SCHEME);
        is_relative
            || safe == Safe::ALL
            || !at.is_decoded && (safe.has(kind) || defences.iter().any(holds))
    }

    fn visit(&mut self, id: Id, mut at: Standing) {
        let (values, facts) = (&self.tracker.values, &self.tracker.state.facts);
        let Some(_level) = values.budget.descend().filter(|_| values[id].tainted) else {
            return;
        };
        let is_address = self.traits.address || self.certainty == Certainty::Address;
        let start = self.prefix.len();
        (values.budget).spend(3 * VISITING + start / 2);
        let safe = values.safety_with(id, facts, self.known);
        if self.is_harmless(id, safe.granting(self.trust), at)
            || is_address && fixes_host(&self.prefix)
        {
            return;
        }
        // A source that the focus reads meets it on every trail, so those with more meetings differ.
        let meetings = at.meetings.min(3);
        if !self.seen.insert((id, Standing { meetings, ..at })) {
            return;
        }
        self.trail.push(id);
        at.inherited = at.inherited | safe.granting(self.trust);
        at.meetings += usize::from(self.is_near && self.tracker.meets_focus(id));
        let is_wanted = !self.is_near || at.meetings > 0;
        match &values[id].shape {
            Shape::Source(threat) if is_wanted && self.counts(id, *threat, at) => {
                (self.found).retain(|(best, _)| self.is_near || best <= threat);
                if self.found.len() < if self.is_near { NEAR_TRAILS } else { 1 } {
                    let trail = self.trail.iter().rev().copied().collect();
                    self.found.push((*threat, trail));
                }
            }
            // A rooted path that is made canonical has lost every `..`.
            Shape::Canonical(inner)
                if self.kind == SinkKind::PATH
                    && at.follows_text
                    && values.skeleton(*inner).starts_with('/') => {}
            Shape::Concat(parts) => {
                at.is_built |= parts.len() > 1;
                // What follows the last untrusted part is no prefix of any.
                let last = parts.iter().rposition(|it| values[*it].tainted);
                // Text that only looks like a page may begin with a message's headers.
                let is_guessed_page =
                    self.kind == SinkKind::HTML && self.certainty == Certainty::Guessed;
                let opens = |it: &Id| DOCUMENT.is_match(values.skeleton(*it));
                let first = is_guessed_page
                    .then(|| parts.iter().position(opens))
                    .flatten()
                    .unwrap_or(0);
                for (place, part) in parts[..last.unwrap_or(0)].iter().enumerate() {
                    if place >= first {
                        self.visit(*part, at);
                    }
                    if self.traits.has_quotes() {
                        at.quote = values.quote_after(*part, at.quote, self.kind == SinkKind::HTML);
                    }
                    let text = values.skeleton(*part);
                    at.follows_text |= !text.is_empty();
                    at.is_held |= !text.is_empty() && !values[id].restarts;
                    if is_address && values.budget.spend(text.len() / 8) {
                        self.prefix.push_str(text);
                    }
                }
                if last.unwrap_or(0) >= first {
                    self.visit(parts[last.unwrap_or(0)], at);
                }
                self.prefix.truncate(start);
            }
            Shape::Merge(options) => {
                for (option, safe) in options {
                    let safe = safe.granting(self.trust);
                    if !self.is_harmless(*option, safe, at) {
                        let inherited = at.inherited | safe;
                        self.visit(*option, Standing { inherited, ..at });
                    }
                }
            }
            other => {
                at.is_decoded |= matches!(other, Shape::Decoded(_)) && !is_address;
                parts(other).into_iter().for_each(|it| self.visit(it, at));
            }
        }
        self.trail.pop();
    }

    /// A function that is handed a whole path, query or address does with it what it was asked to,
    /// unless that weakness is the question. And an application's own rows are trusted to name its
    /// own files and tables.
    fn counts(&self, source: Id, threat: Threat, at: Standing) -> bool {
        let tracker = self.tracker;
        match threat {
            Threat::Input => tracker.minded.has(self.kind),
            _ if !self.traits.threats.is_empty() && !self.traits.threats.contains(&threat) => false,
            Threat::Parameters | Threat::Stored | Threat::Unseen
                if self.certainty == Certainty::Program =>
            {
                false
            }
            Threat::Unseen => self.traits.has_quotes() && at.is_built,
            Threat::Parameters => {
                self.traits.whole == Whole::Always
                    || at.follows_text
                    || tracker.wholes.has(self.kind) && !tracker.met.handed_down.contains(&source)
            }
            Threat::Stored => self.traits.stored || at.quote.is_some(),
            Threat::Remote | Threat::Local => true,
        }
    }
}

impl Tracker<'_> {
    /// Notes the sources that reach a sink, protected or not.
    fn note_rivals(&mut self, value: Id, kind: SinkKind) {
        let rivals = self.rivals.entry(kind).or_default();
        for id in self.values.walk(value, parts) {
            match self.values[id].shape {
                _ if self.met.handed_down.contains(&id) => {}
                Shape::Source(Threat::Input) => {}
                Shape::Source(Threat::Parameters) => _ = rivals.insert(Some(self.values[id].span)),
                Shape::Source(_) | Shape::Concat(_) => _ = rivals.insert(None),
                _ => {}
            }
        }
    }

    pub(super) fn check(&mut self, value: Id, kind: SinkKind, certainty: Certainty, site: &Site) {
        if self.is_loading
            || kind == SinkKind::HTML && self.state.is_plain_response
            || !self.holds_taint(value)
        {
            return;
        }

        let (value, traits) = (self.data(value), &self.kinds[kind]);
        if traits.whole == Whole::Alone && self.asked.has(kind) {
            self.note_rivals(value, kind);
        }
        let defended = match certainty {
            Certainty::Address => SinkKind::REDIRECT,
            _ => kind,
        };
        let defences = self.kinds[defended].defences.iter();
        let defences = Vec::from_iter(defences.filter(|it| it.setup & !site.setup == 0));
        if defences.iter().any(|it| it.needs == Safe::NONE) {
            return;
        }
        let mut known = FxHashMap::default();
        let mut search = |tracker: &Self, trust, is_near| {
            let mut search = Search {
                tracker,
                kind,
                traits,
                defended: (defended, &defences),
                certainty,
                trust,
                is_near,
                trail: Vec::new(),
                prefix: String::new(),
                seen: FxHashSet::default(),
                known: &mut known,
                found: Vec::new(),
            };
            search.visit(value, Standing::default());
            search.found.retain(|_| !tracker.values.budget.is_spent());
            search.found
        };
        // The strongest trail may pass the focus by, while another leads through it.
        let mut is_harmed = false;
        for is_near in [false, true] {
            for (threat, trail) in search(self, Trust::Hoped, is_near) {
                self.report(threat, &trail, kind, certainty, site);
                is_harmed = true;
            }
            if !is_harmed {
                break;
            } else if self.crosses_at(kind, site.span) {
                return;
            }
        }
        // What is found once a name is no longer believed rests on that name.
        let levels = [(Trust::Hoped, Trust::Named), (Trust::Named, Trust::Shown)];
        let has_vouchers = self.has_vouchers;
        for (trust, less) in levels.into_iter().filter(|_| has_vouchers) {
            for is_near in [false, true] {
                for (_, trail) in search(self, less, is_near) {
                    let is_vouched = trail.iter().any(|id| self.vouchers.get(id).is_some());
                    if (is_vouched || !is_harmed)
                        && self.rest_on_name(trust, &trail, kind, site.span).is_some()
                    {
                        return;
                    }
                }
            }
        }
    }
}
