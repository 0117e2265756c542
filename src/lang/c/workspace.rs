//! Opens a file as a [`Project`], reusing what earlier versions of the file had in common with it.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::dialect;
use super::edit::MainFile;
use super::files::{Files, SYSTEM};
use super::preprocess::{self, Lines, State};
use super::project::{Interface, Prelude, Project};
use super::unit::Unit;
use crate::ir::{FileId, Span};
use crate::lang::index::Definitions;
use crate::rules::Header;
use crate::source::{Language, Snapshot, SourceFile};

pub struct Workspace {
    index: Arc<Definitions>,
    files: LruCache<u64, Rc<Files>>,
    prelude: LruCache<u64, Rc<Prelude>>,
    interface: LruCache<u64, Rc<Interface>>,
    /// The latest version that was read whole, for each choice of wanted offsets.
    bases: LruCache<u64, Base>,
    /// How often the files have been made. It tells remade ones from their forerunners.
    projects: usize,
    /// Identifies what was opened last.
    latest: u64,
    /// That project, if it was put back.
    spare: Option<Project>,
}

/// A version from which others can be made.
struct Base {
    file: MainFile,
    files: Rc<Files>,
    prelude: Rc<Prelude>,
    /// The keys of the prelude and of the interface.
    keys: [u64; 2],
}

impl Workspace {
    pub fn new(index: Arc<Definitions>) -> Workspace {
        Workspace {
            index,
            files: LruCache::new(NonZero::new(1).unwrap()),
            prelude: LruCache::new(NonZero::new(2).unwrap()),
            interface: LruCache::new(NonZero::new(8).unwrap()),
            bases: LruCache::new(NonZero::new(3).unwrap()),
            projects: 0,
            latest: 0,
            spare: None,
        }
    }

    /// Keeps the project that was opened last, in case the next caller opens the same.
    pub fn put_back(&mut self, project: Project) {
        self.spare = Some(project);
    }

    /// Preprocesses `main`, taking the arms of `#if` that hold the `wanted` offsets.
    pub fn open(
        &mut self,
        snapshot: &Snapshot,
        main: Arc<SourceFile>,
        language: Language,
        headers: &[Header],
        wanted: &[u32],
    ) -> Project {
        let kin = (
            snapshot.context_key(&main.path),
            &main.path,
            language,
            wanted,
        );
        let kin = FxBuildHasher.hash_one(kin);
        let request = FxBuildHasher.hash_one((kin, &main.text));
        if let Some(project) = self.spare.take().filter(|_| request == self.latest) {
            return project;
        }
        self.latest = request;
        let edited = self.bases.get(&kin).and_then(|base| {
            let (file, is_within_body) = base.file.edited(main.clone(), wanted)?;
            let dialect = dialect::of_tokens(&main.path, &file.written.tokens, language);
            let [prelude, interface] = base.keys;
            let key = match is_within_body {
                true => interface,
                false => FxBuildHasher.hash_one((prelude, file.unit.interface_digest())),
            };
            ((dialect == Language::Cpp) == file.unit.cpp)
                .then(|| (base.files.clone(), base.prelude.clone(), file, key))
        });
        let (files, prelude, file, key) = edited.unwrap_or_else(|| {
            let base = self.read(snapshot, main.clone(), language, headers, wanted);
            let parts = (
                base.files.clone(),
                base.prelude.clone(),
                base.file.clone(),
                base.keys[1],
            );
            if base.file.preprocessed.stretch.is_some() && !base.file.leaves_open() {
                self.bases.put(kin, base);
            }
            parts
        });
        files.replace_main(main);
        let interface = self.interface.get_or_insert(key, Rc::default).clone();
        Project::new(files, prelude, interface, file, key)
    }

    fn read(
        &mut self,
        snapshot: &Snapshot,
        main: Arc<SourceFile>,
        language: Language,
        headers: &[Header],
        wanted: &[u32],
    ) -> Base {
        let lines = Lines::new(super::token::lex(&main.text, FileId::MAIN));
        let language = dialect::of_tokens(&main.path, &lines.tokens, language);
        let cpp = language == Language::Cpp;

        let mut key = FxBuildHasher.hash_one((snapshot.context_key(&main.path), &main.path, cpp));
        let make = || {
            self.projects += 1;
            let headers = || {
                headers
                    .iter()
                    .filter(|header| header.languages.contains(&language))
            };
            let text: Vec<&str> = headers().map(|header| header.text.as_str()).collect();
            let system = Arc::new(SourceFile::new("<system>", text.join("\n")));
            let replaced = headers()
                .flat_map(|header| header.replaces.iter().cloned())
                .collect();
            Files::new(snapshot, main.clone(), system, replaced, self.index.clone()).into()
        };
        let files = self.files.get_or_insert(key, make).clone();
        files.replace_main(main.clone());
        key = FxBuildHasher.hash_one((key, self.projects));

        let resume = prelude_length(&lines, wanted);
        let prefix = resume
            .checked_sub(1)
            .map_or(0, |last| lines.span_of(last).end as usize);
        key = FxBuildHasher.hash_one((key, &main.text[..prefix]));
        let make = || {
            let system = files.lines(SYSTEM);
            let out = preprocess::run(
                &system,
                0..system.lines.len(),
                &State::default(),
                &[],
                &*files,
            );
            let system = Rc::new(Unit::new(None, out.tokens, out.state, cpp));
            let out = preprocess::run(&lines, 0..resume, &system.state, wanted, &*files);
            let unit = Rc::new(Unit::new(Some(system), out.tokens, out.state, cpp));
            Rc::new(Prelude {
                unit,
                exhausted: out.exhausted,
                others: RefCell::default(),
                homes: RefCell::default(),
                users: Default::default(),
                included: Default::default(),
            })
        };
        let prelude = self.prelude.get_or_insert(key, make).clone();

        let mut out = preprocess::run(
            &lines,
            resume..lines.lines.len(),
            &prelude.unit.state,
            wanted,
            &*files,
        );
        let tokens = std::mem::take(&mut out.tokens);
        let unit = Rc::new(Unit::new(
            Some(prelude.unit.clone()),
            tokens,
            out.state.clone(),
            cpp,
        ));
        Base {
            keys: [key, FxBuildHasher.hash_one((key, unit.interface_digest()))],
            file: MainFile {
                source: main,
                written: Rc::new(lines),
                preprocessed: Rc::new(out),
                unit,
            },
            files,
            prelude,
        }
    }
}

/// How many lines form the prelude: up to the last `#include` that lies before every wanted offset,
/// outside all braces, and only in arms that hold a wanted offset and so are sure to be taken.
fn prelude_length(file: &Lines, wanted: &[u32]) -> usize {
    let first = wanted.iter().copied().min().unwrap_or(0);
    let holds_first = |end: usize| -> bool {
        let Span { start, .. } = file.span_of(end);
        start > first
    };
    let (mut length, mut depth, mut line, mut has_include) = (0, 0, 0, false);
    // The line that ends the outermost open arm whose fate depends on its condition.
    let mut undecided_until = 0;
    while line < file.lines.len() && file.span_of(line).end < first {
        match (file.directive(line), file.lines[line].arm_end) {
            (_, Some(end)) if !holds_first(end) => undecided_until = undecided_until.max(end),
            (Some(("include", _)), _) => has_include = true,
            (None, _) => {
                let count = |text: &str| {
                    file.tokens_of(line)
                        .iter()
                        .filter(|token| token.is(text))
                        .count() as isize
                };
                depth += count("{") - count("}");
            }
            _ => {}
        }
        if has_include && depth == 0 && line >= undecided_until && file.lines[line].is_directive {
            (length, has_include) = (line + 1, false);
        }
        line += 1;
    }
    length
}
