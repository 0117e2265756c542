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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{FileId, Program};

    #[test]
    fn a_version_is_lowered_once_and_the_other_files_once_for_all_versions() {
        let (rules, mut workspace) = (Rules::default(), Workspace::default());
        let snapshot =
            Snapshot::empty().with_file(SourceFile::new("b.php", "<?php function b() {}"));
        let [first, other, again] = ["<?php b();", "<?php b(1);", "<?php b();"].map(|text| {
            let snapshot = snapshot.with_file(SourceFile::new("a.php", text));
            let Opened::Script(project) = workspace.open(Version {
                snapshot: &snapshot,
                main: snapshot.require("a.php").unwrap(),
                language: Language::Php,
                focus: &[],
                rules: &rules,
            }) else {
                panic!("PHP is lowered a file at a time");
            };
            let callee = project.function(FileId::MAIN, "b", 0, true);
            (project.code().unwrap(), callee.unwrap())
        });
        assert!(Rc::ptr_eq(&first.0, &again.0) && !Rc::ptr_eq(&first.0, &other.0));
        assert!(Rc::ptr_eq(&first.1, &other.1));
    }
}
