//! Tells whether another turn of a loop, or another level of a recursion, can show anything new.

use rustc_hash::FxHashMap;

use super::Tracker;
use super::object::is_position;
use super::safe::{Facts, Safe};
use super::state::{Slot, State};
use super::value::Id;

/// As much of a value as decides what follows from it. It can only grow a few times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grade {
    threats: u8,
    pub safe: Safe,
    /// The value itself, while it is one constant.
    constant: Option<Id>,
    has_label: bool,
}

impl Grade {
    /// That of a variable which has not been set.
    const UNSET: Grade = Grade {
        threats: 0,
        safe: Safe::ALL,
        constant: None,
        has_label: false,
    };

    /// Tells whether it has grown.
    fn absorb(&mut self, other: Grade) -> bool {
        let both = Grade {
            threats: self.threats | other.threats,
            safe: self.safe & other.safe,
            constant: self.constant.filter(|it| other.constant == Some(*it)),
            has_label: self.has_label || other.has_label,
        };
        std::mem::replace(self, both) != both
    }
}

/// The grades of a value and of its entries, by their keys. `None` is the key of all the elements
/// that a list has gained.
pub struct Reach(Grade, FxHashMap<Option<Id>, Grade>);

/// Where a value is kept from one turn to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Keeper {
    Slot(Slot),
    Object(Id),
}

/// What the turns of a loop have brought to its head so far.
pub struct Turns {
    /// Later frames and objects are made anew in each turn.
    frames: u32,
    objects: Id,
    reaches: FxHashMap<Keeper, Reach>,
}

impl Tracker<'_> {
    pub(super) fn grade(&self, value: Option<Id>, facts: &Facts) -> Grade {
        let Some(value) = value else {
            return Grade::UNSET;
        };
        let (mut threats, mut safe, mut known) = (0, Safe::ALL, FxHashMap::default());
        for data in self.untrusted_within(vec![value]) {
            threats |= self.values[data].threats;
            safe = safe & self.values.safety_with(data, facts, &mut known);
        }
        Grade {
            threats,
            safe,
            constant: self.values.is_constant(value).then_some(value),
            has_label: !self.values[value].label.is_empty(),
        }
    }

    fn reach(&self, value: Option<Id>, facts: &Facts) -> Reach {
        let mut reach = Reach(self.grade(value, facts), FxHashMap::default());
        for object in value.into_iter().flat_map(|value| self.objects(value)) {
            for (key, part) in self.entries(object).map_or(Vec::new(), |it| it.pairs()) {
                let grade = self.grade(Some(part), facts);
                reach.1.entry(Some(key)).or_insert(grade).absorb(grade);
            }
        }
        reach
    }

    /// Tells whether it has grown. A list that only gets longer has not.
    fn absorb(&self, all: &mut Reach, more: Reach) -> bool {
        let mut has_grown = all.0.absorb(more.0);
        for (key, grade) in more.1 {
            let text = key.and_then(|key| self.values.as_text(key));
            let (key, known) = match text.is_some_and(is_position) && !all.1.contains_key(&key) {
                true => (
                    None,
                    Grade {
                        constant: None,
                        ..grade
                    },
                ),
                false => (key, Grade::UNSET),
            };
            has_grown |= all.1.entry(key).or_insert(known).absorb(grade);
        }
        has_grown
    }

    /// Whether arguments hold what those of a function's open calls did not.
    pub(super) fn brings_more(
        &mut self,
        args: &[Option<Id>],
        open: &[(Vec<Option<Id>>, Facts)],
    ) -> bool {
        let facts = self.state.facts.clone();
        args.iter().enumerate().any(|(at, arg)| {
            let mut all = Reach(Grade::UNSET, FxHashMap::default());
            for (turn, (earlier, known)) in open.iter().enumerate() {
                let reach = self.reach(earlier.get(at).copied().flatten(), known);
                match turn {
                    0 => all = reach,
                    _ => drop(self.absorb(&mut all, reach)),
                }
            }
            // A member has another label at every level.
            all.0.has_label = true;
            let reach = self.reach(*arg, &facts);
            self.absorb(&mut all, reach)
        })
    }

    pub(super) fn first_turn(&self) -> Turns {
        Turns {
            frames: self.owners.len() as u32,
            objects: self.values.next(),
            reaches: FxHashMap::default(),
        }
    }

    /// Whether the state at a loop's head holds what no earlier turn started with.
    pub(super) fn has_grown(&mut self, turns: &mut Turns, before: &State, now: &State) -> bool {
        let is_new = |slot: Slot| matches!(slot, Slot::Var(frame, _) if frame > turns.frames);
        let is_carried = |slot: &Slot| !is_new(*slot) && self.is_named(*slot);
        let slots = now.slots.changes(&before.slots).into_iter().map(|it| it.0);
        let objects = now
            .objects
            .changes(&before.objects)
            .into_iter()
            .map(|it| it.0);
        let objects = objects.filter(|object| *object < turns.objects);
        let changed = slots.filter(is_carried).map(Keeper::Slot);
        let mut has_grown = false;
        for keeper in Vec::from_iter(changed.chain(objects.map(Keeper::Object))) {
            let known = turns.reaches.remove(&keeper);
            let mut all = known.unwrap_or_else(|| self.reach_in(before, keeper));
            let reach = self.reach_in(now, keeper);
            has_grown |= self.absorb(&mut all, reach);
            turns.reaches.insert(keeper, all);
        }
        has_grown
    }

    fn reach_in(&mut self, state: &State, keeper: Keeper) -> Reach {
        self.state = state.clone();
        let value = match keeper {
            Keeper::Slot(slot) => self.held(slot),
            Keeper::Object(object) => Some(object),
        };
        self.reach(value, &state.facts)
    }
}
