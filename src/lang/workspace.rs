//! Opens versions of a file in any language, and keeps what they share.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::defect::{Inspection, Request};
use super::index::Definitions;
use super::script::Syntax;
use super::{c, frontend, script};
use crate::ir::Span;
use crate::rules::Rules;
use crate::source::{Language, Snapshot, SourceFile};

/// One state of a project, and the file in it that is asked about.
pub(crate) struct Version<'v> {
    pub snapshot: &'v Snapshot,
    pub main: Arc<SourceFile>,
    pub language: Language,
    pub focus: &'v [Span],
    pub rules: &'v Rules,
}

pub(crate) enum Opened {
    /// The first configuration of `#if` that holds the focus. It is lowered an item at a time.
    Compiled(Box<c::Project>),
    /// It is lowered a file at a time.
    Script(Rc<script::Project>),
}

/// One thread's. The gate, the scan and the observation of a version get the same project from it.
pub(crate) struct Workspace {
    pub compiled: c::Workspace,
    pub(super) scripts: script::Projects,
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Workspace {
    pub fn new(definitions: Arc<Definitions>) -> Self {
        Workspace {
            compiled: c::Workspace::new(definitions.clone()),
            scripts: script::Projects::new(definitions),
        }
    }

    pub fn open(&mut self, version: Version) -> Opened {
        frontend(version.language).open(self, version)
    }

    /// The defects of the main file.
    pub fn inspect(&mut self, version: Version, request: &Request) -> Result<Inspection> {
        match self.open(version) {
            Opened::Script(project) => {
                let found = project.inspect(request);
                project.failure().map_or(Ok(found), Err)
            }
            Opened::Compiled(project) => {
                let found = project.inspect(request);
                project.take_failure().map_or(Ok(()), Err)?;
                self.compiled.put_back(*project);
                Ok(found)
            }
        }
    }

    /// A file as its [grammar](super::grammar) alone reads it. `None` if it is past the parser's limits.
    pub fn syntax(&self, source: &SourceFile, language: Language) -> Option<Rc<Syntax>> {
        let parse = |text: &str| frontend(language).parse(text);
        let known = self.scripts.unmended(source, language);
        known.or_else(|| Syntax::new(("", ""), &source.text, false, parse).map(Rc::new))
    }
}
