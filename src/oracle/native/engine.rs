//! Runs the front ends and the analyses over a file.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::finding::{Gap, Scan};
use crate::lang::Language;
use crate::rules::Rules;
use crate::source::{LineRange, Snapshot};

/// What all threads of a run share.
pub(crate) struct Engine;

/// One thread's caches, for one task or one checked file.
pub(crate) struct Session<'e>(PhantomData<(&'e Engine, *const ())>);

impl Engine {
    pub fn new(_rules: Arc<Rules>) -> Self {
        Self
    }

    pub fn session(&self) -> Session<'_> {
        Session(PhantomData)
    }
}

impl Session<'_> {
    /// Analyses the functions of `file` that overlap `focus`, with their callees and callers.
    pub fn scan(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        _language: Language,
        _focus: &[LineRange],
    ) -> Result<Scan> {
        let source = snapshot.read(file)?;
        let source = source.with_context(|| format!("{file} does not exist"))?;
        let gap = Gap {
            location: source.location(0..source.text.len()),
            reason: "no front end for this language".to_owned(),
        };
        Ok(Scan {
            findings: Vec::new(),
            gaps: vec![gap],
        })
    }
}
