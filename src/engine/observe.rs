//! Observes what the functions in a region do, for the calibrated oracle.

use std::rc::Rc;

use anyhow::Result;

use super::{Session, span_of, unread};
use crate::analysis::obligation::{Behaviour, Observer};
use crate::analysis::{Analyser, Budget, Knowledge};
use crate::finding::Gap;
use crate::ir::{FileId, Function, Program, Span};
use crate::lang::{Feature, Opened, Version, has};
use crate::rules::Op;
use crate::source::{Change, Language, LineRange, Snapshot};

#[derive(Default)]
pub(crate) struct Observed {
    pub functions: Vec<Behaviour>,
    /// What could not be read.
    pub gaps: Vec<Gap>,
}

fn has_code_in(function: &Function, focus: &[Span]) -> bool {
    let mut code = function
        .blocks
        .iter()
        .flat_map(|it| it.stmts.iter().map(|stmt| stmt.span).chain(it.end.span()));
    let is_own = |span: Span| !function.nested.iter().any(|it| it.span.overlaps(span));
    code.any(|span| is_own(span) && span.touches(focus))
}

impl Session<'_> {
    /// What the functions do that a region touches.
    pub fn observe(&mut self, change: &Change) -> Result<Observed> {
        let mut all = Observed::default();
        for file in change.region.files() {
            let language = self.question.language_of(file);
            if let Some(language) = language.filter(|it| !self.question.is_foreign(*it)) {
                let lines = change.region.lines(file);
                let part = self.observe_part(&change.snapshot, file, language, lines)?;
                all.functions.extend(part.functions);
                all.gaps.extend(part.gaps);
            }
        }
        Ok(all)
    }

    /// For C and C++, it sees the first configuration of `#if` that holds the region.
    fn observe_part(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        language: Language,
        lines: &[LineRange],
    ) -> Result<Observed> {
        let source = snapshot.require(file)?;
        let mut focus: Vec<Span> = lines.iter().map(|lines| span_of(&source, *lines)).collect();
        let flows = self.rules.flows();
        let observer = Observer {
            is_dynamic: !has(language, Feature::Pointers),
            is_library: &|label| {
                flows
                    .call(language, label)
                    .is_some_and(|(_, is_wildcard)| !is_wildcard)
            },
            stops: &|label| {
                flows
                    .call(language, label)
                    .is_some_and(|(flow, _)| flow.op == Some(Op::Exit))
            },
        };
        let observe = |program: &dyn Program,
                       known: &Knowledge,
                       functions: Vec<Rc<Function>>,
                       focus: &[Span],
                       mut unread: Vec<(Span, String)>| {
            let analyser = Analyser::new(program, self.rules, known, focus);
            let in_focus = |span: &Span| focus.iter().any(|part| part.overlaps(*span));
            let (mut observed, budget) = (Observed::default(), Budget::for_scan());
            for function in functions
                .iter()
                .flat_map(Function::with_nested)
                .filter(|it| in_focus(&it.span))
            {
                unread
                    .extend(function.unread(|it| source.quote(it.start as usize..it.end as usize)));
                let behaviour = budget
                    .with_part(|part| analyser.observe(&function, source.clone(), &observer, part));
                unread.extend(
                    behaviour
                        .unreached()
                        .map(|span| (span, "the analysis finds no path to this code".into())),
                );
                observed.functions.push(behaviour);
            }
            let gap = |(span, reason): (Span, String)| Gap {
                location: source.location(span.start as usize..span.end as usize),
                reason,
            };
            observed.gaps = unread
                .into_iter()
                .filter(|(span, _)| in_focus(span))
                .map(gap)
                .collect();
            observed
        };
        let version = Version {
            snapshot,
            main: source.clone(),
            language,
            focus: &focus,
            rules: self.rules,
        };
        let project = match self.workspace.open(version) {
            Opened::Compiled(project) => *project,
            Opened::Script(project) => {
                let Some(module) = project.module(FileId::MAIN) else {
                    return Ok(Observed {
                        functions: Vec::new(),
                        gaps: vec![unread(file, lines, "the file is not read")],
                    });
                };
                let top = Some(&module.top).filter(|top| {
                    has_code_in(top, &focus) || top.nested.iter().any(|it| has_code_in(it, &focus))
                });
                let functions = module.functions.iter().chain(top).cloned().collect();
                let known = Knowledge::default();
                let observed = observe(&*project, &known, functions, &focus, Vec::new());
                return project.failure().map_or(Ok(observed), Err);
            }
        };
        let known = self
            .known
            .get_or_insert(project.generation, Rc::default)
            .clone();
        focus.extend(
            project
                .uses_of_declarations(&focus)
                .into_iter()
                .map(|(used, _)| used),
        );
        let (code, mut unread) = project.code_in(&focus);
        let read = |code| {
            project.read(code).unwrap_or_else(|why| {
                unread.push(why);
                None
            })
        };
        let functions = code.into_iter().filter_map(read).collect();
        let observed = observe(&project, &known, functions, &focus, unread);
        project.take_failure().map_or(Ok(observed), Err)
    }
}
