//! What the headers may declare in any configuration, and which of them are absent.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Inspector, Names, bytes};
use crate::ir::{FileId, Span};
use crate::lang::c::preprocess::Headers;
use crate::lang::c::token::{Token, TokenKind};
use crate::lang::defect::{Defect, Flaw};

#[derive(Default)]
pub struct Surroundings {
    /// A digest of the main file's own includes.
    pub key: u64,
    /// The words of the headers that may be declared names, whichever arms of `#if` are taken,
    /// and the macros that the build may define.
    pub names: Names,
    /// The included names that no file of the project has.
    pub absent: FxHashSet<String>,
    /// How many of the headers in the project were found.
    pub found: usize,
    /// How many of the main file's own includes are neither found nor the system's.
    pub missed: usize,
    /// A header is absent that is more than a configuration, and so may declare functions.
    pub uses_library: bool,
    /// Such a header is in quotes, as the project's own are. The build may generate it.
    pub lacks_generated: bool,
    /// A `#pragma` makes an unused variable an error.
    pub forbids_unused: bool,
}

#[derive(Hash)]
struct Include {
    name: String,
    angled: bool,
    /// How many `#if` are open around it.
    depth: usize,
}

fn includes<'t>(directives: impl IntoIterator<Item = &'t [Token]>) -> Vec<Include> {
    let (mut found, mut depth) = (Vec::new(), 0_usize);
    for line in directives {
        match line {
            [_, word, name, rest @ ..] if word.is("include") => {
                let angled = name.is("<");
                let parts = rest.iter().take_while(|it| angled && !it.is(">"));
                let parts: String = parts.map(|it| it.text.as_str()).collect();
                let name = name.text.trim_matches(['"', '<']).to_owned() + &parts;
                found.push(Include {
                    name,
                    angled,
                    depth,
                });
            }
            [_, word, ..] if word.text.starts_with("if") => depth += 1,
            [_, word, ..] if word.is("endif") => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    found
}

impl Surroundings {
    fn note_absent(&mut self, include: &Include, is_direct: bool) {
        let is_configuration = include.name.to_lowercase().contains("config");
        // A header's own guard is one `#if`.
        let is_needed = !is_configuration && (is_direct || include.depth <= 1);
        self.missed += usize::from(is_direct);
        self.uses_library |= is_needed;
        self.lacks_generated |= is_needed && is_direct && !include.angled && include.depth == 0;
    }
}

/// The names of macros, and the words outside all functions, records and lists of parameters.
fn outer_words(tokens: &[Token]) -> Vec<&Token> {
    let mut words = Vec::new();
    // For each open bracket, whether it hides what it holds.
    let (mut open, mut hidden, mut is_open_scope) = (Vec::new(), 0, false);
    for line in tokens.chunk_by(|_, next| !next.starts_line) {
        if line[0].is("#") {
            let defines = line.get(1).is_some_and(|word| word.is("define"));
            words.extend(line.get(2).filter(|_| defines));
            continue;
        }
        for (at, token) in line.iter().enumerate() {
            match token.text.as_str() {
                "enum" | "namespace" | "\"C\"" => is_open_scope = true,
                ";" => is_open_scope = false,
                "(" | "{" => {
                    let groups = line.get(at + 1).is_some_and(|next| next.is("*"));
                    let hides = if token.is("{") {
                        !is_open_scope
                    } else {
                        !groups
                    };
                    open.push(hides);
                    (hidden, is_open_scope) = (hidden + usize::from(hides), false);
                }
                ")" | "}" => hidden -= usize::from(open.pop().unwrap_or(false)),
                _ if token.kind == TokenKind::Word
                    && (hidden == 0 || open.last() == Some(&false) && token.is_shouted()) =>
                {
                    words.push(token);
                }
                _ => {}
            }
        }
    }
    words
}

impl Inspector<'_> {
    pub(super) fn surroundings(&self) -> &Surroundings {
        self.surroundings.get_or_init(|| {
            let direct = includes(self.directives());
            let key = FxBuildHasher.hash_one(&direct);
            let mut known = self.project.prelude.included.surroundings.borrow_mut();
            let survey = || {
                Rc::new(Surroundings {
                    key,
                    ..self.survey(direct)
                })
            };
            known.entry(key).or_insert_with(survey).clone()
        })
    }

    fn survey(&self, direct: Vec<Include>) -> Surroundings {
        let mut all = Surroundings::default();
        for script in self.project.files.build_scripts() {
            let words = script
                .text
                .split(|it: char| !it.is_alphanumeric() && it != '_');
            let macros = words.map(|it| it.strip_prefix('D').into_iter().chain([it]));
            all.names.extend(
                macros
                    .flatten()
                    .filter(|it| it.len() > 4 && !it.contains(char::is_lowercase))
                    .map(Into::into),
            );
        }
        let mut seen = FxHashSet::default();
        let mut pending = vec![(FileId::MAIN, direct)];
        while let Some((from, included)) = pending.pop() {
            for include in included {
                match self
                    .project
                    .files
                    .include(from, &include.name, include.angled)
                {
                    Some((id, file)) if seen.insert(id) => {
                        all.names
                            .extend(outer_words(&file.tokens).iter().map(|it| it.text.clone()));
                        all.forbids_unused |= file
                            .tokens
                            .windows(2)
                            .any(|it| it[0].is("error") && it[1].is("\"-Wunused-variable\""));
                        pending.push((id, includes(file.directives())));
                    }
                    Some(_) => {}
                    None => {
                        if !self.system.headers.has(&include.name) {
                            all.note_absent(&include, from == FileId::MAIN);
                        }
                        all.absent.insert(include.name);
                    }
                }
            }
        }
        Surroundings {
            found: seen.len(),
            ..all
        }
    }

    /// Whether the main file may declare a name before a place, whichever arms of `#if` are taken.
    pub(super) fn is_written_before(&self, name: &str, place: Span) -> bool {
        let first = self.outer_words.get_or_init(|| {
            let words = outer_words(self.written).into_iter().rev();
            words.map(|it| (it.text.clone(), it.span.start)).collect()
        });
        first.get(name).is_some_and(|start| *start < place.start)
    }

    /// Whether the code is a bare piece of some file: it includes nothing, and has no project.
    pub(super) fn is_fragment(&self) -> bool {
        let around = self.surroundings();
        around.found == 0 && around.absent.is_empty() && self.project.files.is_alone()
    }

    /// Whether some header is absent that is not the system's.
    pub(super) fn lacks_any_header(&self) -> bool {
        let mut absent = self.surroundings().absent.iter();
        absent.any(|name| !self.system.headers.has(name))
    }

    /// Whether the file lacks the headers of its project, so that any name may be declared there.
    pub(super) fn lacks_headers(&self) -> bool {
        let around = self.surroundings();
        // The rest of the file tells nothing about a header that the focus brings in.
        let is_new = |line: &[Token]| {
            self.in_focus(line[0].span)
                && includes([line]).iter().any(|Include { name, .. }| {
                    around.absent.contains(name) && !self.system.headers.has(name)
                })
        };
        around.missed > around.found
            || around.found == 0 && around.absent.is_empty()
            || self.directives().any(is_new)
    }

    /// The names of the system that the focus uses without the header that they need.
    pub(super) fn missing_includes(&self) -> Vec<Defect> {
        let is_compiled = |at: Span| {
            self.project
                .preprocessed
                .taken
                .iter()
                .any(|it| it.overlaps(at))
        };
        let mut defects = Vec::new();
        let focus = self.spans();
        for (names, headers) in &self.system.on_request {
            if !focus
                .iter()
                .flat_map(|part| self.written_in(*part))
                .any(|it| names.has(&it.text))
            {
                continue;
            }
            let uses = self
                .written
                .iter()
                .filter(|it| it.is_word() && names.has(&it.text));
            let (inside, outside): (Vec<_>, Vec<_>) = uses
                .filter(|it| is_compiled(it.span))
                .partition(|it| self.in_focus(it.span));
            let Some((token, header)) = inside
                .first()
                .zip(headers.first())
                .filter(|_| outside.is_empty())
            else {
                continue;
            };
            let (around, name) = (self.surroundings(), &token.text);
            let may_be_included = headers.iter().any(|it| around.absent.contains(it))
                || around.names.contains(name)
                || self.is_written_before(name, token.span)
                || self.lacks_headers()
                || self.project.files.is_in_header()
                || around.uses_library
                || self.is_fragment();
            if !may_be_included {
                let message = format!("`{name}` is not declared: nothing includes <{header}>");
                defects.push(Defect::new(
                    Flaw::Undeclared,
                    header,
                    bytes(token.span),
                    message,
                ));
            }
        }
        defects
    }
}
