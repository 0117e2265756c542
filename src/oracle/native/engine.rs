//! Runs the front ends and the analyses over a file.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use crate::analysis::taint::{self, Setting};
use crate::analysis::{Analyser, Budget, Callers, Fault, Knowledge, Note, Outcome};
use crate::finding::{Finding, Gap, Location, Scan, Step};
use crate::ir::{FileId, Function, Program, Span};
use crate::lang::c::{DefinitionIndex, Project, Workspace};
use crate::lang::script;
use crate::recent::Recent;
use crate::rules::{Rules, Threat};
use crate::source::{Language, LineRange, Snapshot, SourceFile};

/// How many configurations of `#if` are tried, to reach all the code in the focus.
const MAX_CONFIGURATIONS: usize = 8;
/// At most this many callers are consulted, each of at most this many tokens.
const MAX_CALLERS: usize = 4;
const MAX_CALLER_WEIGHT: usize = 6_000;

/// Which analyses a scan needs.
pub(crate) struct Wanted<'w> {
    pub memory: bool,
    pub taint: bool,
    pub threats: &'w [Threat],
}

/// What all threads of a run share.
pub(crate) struct Engine {
    rules: Arc<Rules>,
    index: Arc<DefinitionIndex>,
}

/// One thread's caches, for one task or one checked file.
pub(crate) struct Session<'e> {
    pub(super) rules: &'e Rules,
    pub(super) scripts: Recent<script::Index>,
    pub(super) workspace: Workspace,
    /// By the generation of the project that it holds for.
    pub(super) known: Recent<Knowledge>,
}

impl Engine {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules,
            index: Arc::default(),
        }
    }

    pub fn session(&self) -> Session<'_> {
        Session {
            rules: &self.rules,
            workspace: Workspace::new(self.index.clone()),
            known: Recent::new(3),
            scripts: Recent::new(2),
        }
    }
}

pub(crate) fn span_of(source: &SourceFile, lines: LineRange) -> Span {
    let bytes = source.byte_range(lines);
    Span {
        file: FileId::MAIN,
        start: bytes.start as u32,
        end: bytes.end as u32,
    }
}

fn overlapping(spans: &[Span], with: &[Span]) -> Vec<Span> {
    spans
        .iter()
        .copied()
        .filter(|span| with.iter().any(|other| other.overlaps(*span)))
        .collect()
}

impl Session<'_> {
    /// Analyses the functions of `file` that overlap `focus`, with their callees and callers.
    pub fn scan(
        &mut self,
        snapshot: &Snapshot,
        file: &str,
        language: Language,
        focus: &[LineRange],
        wanted: &Wanted,
    ) -> Result<Scan> {
        let source = snapshot.require(file)?;
        let mut scan = Scan::default();
        // The code that is still owed an analysis. After the first round, it is skipped arms of `#if`.
        let mut owed: Vec<Span> = focus.iter().map(|lines| span_of(&source, *lines)).collect();
        if !matches!(language, Language::C | Language::Cpp) {
            return self.scan_script(snapshot, source, language, &owed, wanted);
        }
        let mut seen: Vec<Span> = Vec::new();
        for round in 0..MAX_CONFIGURATIONS {
            let starts: Vec<u32> = owed.iter().map(|span| span.start).collect();
            let project = self.workspace.open(
                snapshot,
                source.clone(),
                language,
                self.rules.headers(),
                &starts,
            );
            let reached = if round == 0 {
                owed.clone()
            } else {
                overlapping(&owed, project.taken())
            };
            self.configuration(&project, &reached, (language, wanted), &mut seen, &mut scan);
            project.take_failure().map_or(Ok(()), Err)?;
            owed = overlapping(project.skipped(), &owed);
            self.workspace.put_back(project);
            if owed.is_empty() {
                break;
            }
        }
        let reason = format!(
            "this arm of an #if is in none of the first {MAX_CONFIGURATIONS} configurations"
        );
        scan.gaps.extend(owed.iter().map(|span| Gap {
            location: source.location(span.start as usize..span.end as usize),
            reason: reason.clone(),
        }));
        Ok(scan)
    }

    /// `seen` holds the functions that earlier configurations had.
    fn configuration(
        &mut self,
        project: &Project,
        focus: &[Span],
        (language, wanted): (Language, &Wanted),
        seen: &mut Vec<Span>,
        scan: &mut Scan,
    ) {
        let known = self
            .known
            .get_or_make(project.generation, Knowledge::default);
        let uses = project.uses_of_declarations(focus);
        let focus = &[
            focus,
            &uses.iter().map(|(used, _)| *used).collect::<Vec<_>>(),
        ]
        .concat();
        let analyser = Analyser::new(project, self.rules.models(), &known, focus);
        let (mut pending, mut unread) = project.functions_in(focus);
        let (earlier, budget) = (seen.clone(), Budget::for_scan());
        pending.reverse();
        while let Some(function) = pending.pop() {
            let is_variant = earlier.iter().any(|span| span.overlaps(function.span));
            let mut outcome = Outcome::default();
            if wanted.memory {
                outcome = analyser.analyse(&function, || callers(project, &function));
            }
            if wanted.taint {
                let setting = Setting {
                    project,
                    flows: self.rules.flows(),
                    language,
                    threats: wanted.threats,
                    focus,
                    is_fragment: false,
                };
                // A C function's parameters are as often its program's own strings as anyone's.
                for entry in [function.clone()]
                    .into_iter()
                    .chain(callers(project, &function).functions)
                {
                    let (faults, is_exhausted) = budget
                        .with_part(|part| taint::analyse(&setting, None, &entry, false, part));
                    outcome.faults.extend(faults);
                    outcome
                        .unchecked
                        .extend(is_exhausted.then_some(function.span));
                }
            }
            for mut fault in outcome.faults {
                let in_witness =
                    |used: &Span| fault.witness.iter().any(|(step, _)| step.overlaps(*used));
                let declarations = uses.iter().filter(|(used, _)| in_witness(used));
                let notes: Vec<Note> = declarations
                    .map(|(used, declared)| {
                        (
                            *declared,
                            format!("`{}` is declared here", project.quote(*used)),
                        )
                    })
                    .collect();
                fault.influences.extend(notes);
                if is_variant {
                    fault.latent = true;
                    fault.confidence /= 2.0;
                    fault.message += ", in a configuration that is not the default";
                }
                self.add(&|span| project.location(span), fault, scan);
            }
            scan.unsettled
                .extend(outcome.unsettled.iter().map(|span| project.location(*span)));
            unread.extend(
                outcome
                    .unreached
                    .filter(|_| !is_variant)
                    .map(|span| (span, "the analysis finds no path to this code".into())),
            );
            let opaque = function
                .opaque
                .iter()
                .filter(|span| !is_variant || focus.iter().any(|part| part.overlaps(**span)));
            unread.extend(opaque.map(|span| {
                (
                    *span,
                    format!("`{}` cannot be parsed", project.quote(*span)),
                )
            }));
            unread.extend(
                outcome
                    .unchecked
                    .first()
                    .map(|span| (*span, "the analysis ran out of its budget here".into())),
            );
            pending.extend(
                function
                    .nested
                    .iter()
                    .filter(|it| focus.iter().any(|part| part.overlaps(it.span)))
                    .cloned(),
            );
            seen.push(function.span);
        }
        scan.gaps
            .extend(unread.into_iter().map(|(span, reason)| Gap {
                location: project.location(span),
                reason,
            }));
    }

    /// Of the findings of one rule at one place, the strongest is kept.
    pub(super) fn add(&self, locate: &dyn Fn(Span) -> Location, fault: Fault, scan: &mut Scan) {
        let Some(rule) = self.rules.rule(fault.rule) else {
            return;
        };
        let steps = |notes: Vec<Note>| {
            notes
                .into_iter()
                .map(|(span, message)| Step {
                    location: locate(span),
                    message,
                })
                .collect()
        };
        let finding = Finding {
            rule: rule.id.clone(),
            cwe: rule.cwe,
            message: fault.message,
            function: Some(fault.function.into()),
            confidence: (fault.confidence * 100.0).round() / 100.0,
            latent: fault.latent,
            witness: steps(fault.witness),
            influences: steps(fault.influences),
            crossing: None,
        };
        let harm = |finding: &Finding| finding.witness.last().map(|step| step.location.clone());
        match scan
            .findings
            .iter_mut()
            .find(|known| known.rule == finding.rule && harm(known) == harm(&finding))
        {
            Some(known)
                if (!finding.latent, finding.confidence) > (!known.latent, known.confidence) =>
            {
                *known = finding
            }
            Some(_) => {}
            None => scan.findings.push(finding),
        }
    }
}

fn callers(project: &Project, function: &Function) -> Callers {
    let (all, is_private) = project.callers_of(function);
    let small = all
        .iter()
        .take(MAX_CALLERS)
        .filter(|caller| caller.weight <= MAX_CALLER_WEIGHT);
    let functions: Vec<Rc<Function>> = small.filter_map(|caller| project.lower(*caller)).collect();
    Callers {
        are_all: is_private && functions.len() == all.len(),
        functions,
    }
}
