//! What variables and objects hold on one path, and how paths are joined.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::value::{Entries, Facts, Id, Safe, Shape, Values, common, learn};
use crate::ir::{Name, Span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A frame, and a variable of its function.
    Var(u32, u32),
    Global(Name),
}

/// Its parts are shared until they are changed.
#[derive(Clone, Default)]
pub struct State {
    pub slots: Rc<FxHashMap<Slot, Id>>,
    pub objects: Rc<FxHashMap<Id, Rc<Entries>>>,
    pub facts: Rc<Facts>,
    /// The response has been given a type that browsers do not render.
    pub is_plain_response: bool,
}

/// The value that is one of these, each known by the facts of its own path.
pub fn merge(values: &mut Values, mut options: Vec<(Id, &Facts)>, span: Span) -> Id {
    let first = options[0].0;
    if options.iter().all(|(id, _)| *id == first) {
        return first;
    }
    let side = |truth: bool| {
        // An error is never mistaken for its absence.
        let fixed = |id: Id| {
            values
                .truth(id)
                .or(values[id].label.contains("rror").then_some(true))
        };
        let possible = options
            .iter()
            .filter(|(id, _)| fixed(*id) != Some(!truth))
            .map(|(id, facts)| {
                let mut facts = Facts::clone(facts);
                values[*id]
                    .when
                    .as_ref()
                    .inspect(|when| learn(&mut facts, &when[usize::from(truth)]));
                facts
            });
        possible
            .reduce(|all, next| common(&all, &next))
            .unwrap_or_default()
    };
    let is_flag = options
        .iter()
        .any(|(id, _)| values.as_int(*id).is_some() || values[*id].when.is_some());
    let when = is_flag
        .then(|| [side(false), side(true)])
        .filter(|when| when.iter().any(|facts| !facts.is_empty()));
    options.dedup_by(|a, b| a.0 == b.0 && a.1 == b.1);
    let known = |(id, facts): &(Id, &Facts)| {
        (
            *id,
            if facts.is_empty() {
                Safe::NONE
            } else {
                values.safety(*id, facts, &mut Facts::default())
            },
        )
    };
    let merged: Vec<(Id, Safe)> = options.iter().map(known).collect();
    let label = options
        .iter()
        .map(|(id, _)| values[*id].label.clone())
        .find(|label| !label.is_empty());
    let id = values.labelled(Shape::Merge(merged), label.unwrap_or_default(), span);
    values[id].when = when.map(Rc::new);
    id
}

impl State {
    /// `None` if no path is given.
    pub fn join(values: &mut Values, mut states: Vec<State>, span: Span) -> Option<State> {
        let mut joined = states.pop()?;
        if states.is_empty() {
            return Some(joined);
        }
        states.push(joined.clone());
        if states
            .iter()
            .any(|state| !Rc::ptr_eq(&state.slots, &joined.slots))
        {
            let slots = Rc::make_mut(&mut joined.slots);
            let mut differing: Vec<&Slot> = Vec::new();
            for (slot, id) in states.iter().flat_map(|state| state.slots.iter()) {
                if *slots.entry(slot.clone()).or_insert(*id) != *id && !differing.contains(&slot) {
                    differing.push(slot);
                }
            }
            for slot in differing {
                let options = states
                    .iter()
                    .filter_map(|state| Some((*state.slots.get(slot)?, &*state.facts)));
                slots.insert(slot.clone(), merge(values, options.collect(), span));
            }
        }
        if states
            .iter()
            .any(|state| !Rc::ptr_eq(&state.objects, &joined.objects))
        {
            let objects = Rc::make_mut(&mut joined.objects);
            let mut differing: Vec<Id> = Vec::new();
            for (object, entries) in states.iter().flat_map(|state| state.objects.iter()) {
                if !Rc::ptr_eq(
                    objects.entry(*object).or_insert_with(|| entries.clone()),
                    entries,
                ) && !differing.contains(object)
                {
                    differing.push(*object);
                }
            }
            for object in differing {
                objects.insert(object, Rc::new(join_entries(values, &states, object, span)));
            }
        }
        for state in &states {
            if !Rc::ptr_eq(&state.facts, &joined.facts) {
                joined.facts = Rc::new(common(&joined.facts, &state.facts));
            }
            joined.is_plain_response &= state.is_plain_response;
        }
        Some(joined)
    }
}

fn join_entries(values: &mut Values, states: &[State], object: Id, span: Span) -> Entries {
    let versions: Vec<(&Entries, &Facts)> = states
        .iter()
        .filter_map(|state| Some((&**state.objects.get(&object)?, &*state.facts)))
        .collect();
    let mut joined = Entries::default();
    // What one path alone has put in keeps what that path knew of it.
    let settled = |values: &mut Values, id: Id, facts: &Facts| match values.safety(
        id,
        facts,
        &mut Facts::default(),
    ) {
        safe if safe == values.safety(id, &Facts::default(), &mut Facts::default()) => id,
        safe => values.add(Shape::Cleaned(id, safe), span),
    };
    for (entries, facts) in &versions {
        for (key, id) in &entries.keyed {
            if joined.get(key).is_none() {
                let options: Vec<(Id, &Facts)> = versions
                    .iter()
                    .filter_map(|(entries, facts)| Some((entries.get(key)?, *facts)))
                    .collect();
                let value = if options.len() == 1 {
                    settled(values, *id, facts)
                } else {
                    merge(values, options, span)
                };
                joined.keyed.push((key.clone(), value));
            }
        }
        joined.keys.extend(
            entries
                .keys
                .iter()
                .filter(|key| !joined.keys.contains(key))
                .collect::<Vec<_>>(),
        );
        for id in &entries.rest {
            let id = settled(values, *id, facts);
            joined
                .rest
                .extend((!joined.rest.contains(&id)).then_some(id));
        }
    }
    joined
}
