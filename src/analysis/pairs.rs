//! Which field of a record holds the length of which buffer, by their names and places.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::naming;
use crate::ir::{Field, FieldRef, Record, Type};
use crate::rules::{Lexicon, Meaning};

/// For each field, the fields that may limit it.
type Limits = Rc<[Vec<usize>]>;

/// Each record is kept with its answer, so that its address stays its own.
#[derive(Default)]
pub struct Pairs(RefCell<FxHashMap<*const Record, (Rc<Record>, Limits)>>);

impl Pairs {
    fn of_record(&self, lexicon: &Lexicon, record: &Rc<Record>) -> Limits {
        let all = || {
            (0..record.fields.len())
                .map(|buffer| limits(lexicon, record, buffer))
                .collect()
        };
        if record.fields.len() <= 2 {
            return all();
        }
        let mut known = self.0.borrow_mut();
        known
            .entry(Rc::as_ptr(record))
            .or_insert_with(|| (record.clone(), all()))
            .1
            .clone()
    }

    /// The fields that may hold the length or the end of a buffer.
    pub fn limits_of(&self, lexicon: &Lexicon, buffer: &FieldRef) -> Vec<FieldRef> {
        let limits = &self.of_record(lexicon, &buffer.record)[buffer.index];
        limits
            .iter()
            .map(|index| FieldRef {
                record: buffer.record.clone(),
                index: *index,
            })
            .collect()
    }

    /// Whether a length has a buffer beside it.
    pub fn is_taken(&self, lexicon: &Lexicon, length: &FieldRef) -> bool {
        self.of_record(lexicon, &length.record)
            .iter()
            .any(|limits| limits.contains(&length.index))
    }
}

fn is_buffer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(to) if !matches!(**to, Type::Function(_)))
}

fn limits(lexicon: &Lexicon, record: &Record, buffer: usize) -> Vec<usize> {
    let (fields, it) = (&record.fields, &record.fields[buffer]);
    if !is_buffer(&it.ty) {
        return Vec::new();
    }
    let fit = |index: usize| match &fields[index] {
        other if other.ty.is_pointer() => {
            2 * u8::from(
                index != buffer
                    && other.ty == it.ty
                    && naming::ends(lexicon, &it.name, &other.name),
            )
        }
        other if other.ty.int().is_some_and(|int| int.bits >= 8) => {
            naming::length_fit(lexicon, &it.name, &other.name)
        }
        _ => 0,
    };
    let fits: Vec<u8> = (0..fields.len()).map(fit).collect();
    let is_only = fields.iter().filter(|field| is_buffer(&field.ty)).count() == 1;
    // A cursor has moved on from where the length counts.
    let distance = match () {
        _ if lexicon.says(&it.name, Meaning::Cursor) => 0,
        _ if naming::is_plain_buffer(lexicon, &it.name) => 3,
        _ => 1,
    };
    // Any length beside the only buffer may be its capacity.
    if is_only && fits.iter().any(|fit| *fit > 0) {
        let is_length =
            |it: &Field| it.ty.int().is_some() && lexicon.says(&it.name, Meaning::Length);
        return (0..fields.len())
            .filter(|at| fits[*at] > 0 || is_length(&fields[*at]))
            .collect();
    }
    let best = if fits.contains(&2) { 2 } else { 1 };
    (0..fields.len())
        .filter(|index| fits[*index] == best && (best == 2 || index.abs_diff(buffer) <= distance))
        .collect()
}
