//! One configuration of the main file together with the code that it reaches.

use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::edit::MainFile;
use super::files::{Files, SYSTEM};
use super::preprocess::{self, Lines, Output};
use super::scope::{Memo, Scope};
use super::token::{MAX_TOKENS, Scanner, Token};
use super::unit::{ItemRef, Unit};
use super::validity::{Included, Inspected, Remembered};
use super::{lower, parse};
use crate::finding::Location;
use crate::ir::{Callee, Definition, FileId, Function, Name, Program, Span};

/// What versions of the main file share if they begin with the same includes.
pub struct Prelude {
    pub unit: Rc<Unit>,
    pub exhausted: bool,
    /// Other source files, each read on top of the prelude.
    pub others: RefCell<FxHashMap<FileId, Rc<Scope>>>,
    /// Where functions that the main file does not define were found.
    pub homes: RefCell<FxHashMap<Callee, Option<Definition>>>,
    /// The callers of functions in other files, and whether there may be more.
    pub users: RefCell<FxHashMap<Name, (Vec<Definition>, bool)>>,
    pub included: Included,
}

/// What versions of the main file share if they differ in the bodies of functions alone.
#[derive(Default)]
pub struct Interface {
    memo: Rc<Memo>,
    lowered: RefCell<Lowered>,
    pub remembered: Remembered,
}

type Lowered = FxHashMap<(u32, u32), Option<Rc<Function>>>;

/// How the main file names one of its functions.
#[derive(Default)]
struct Mentions {
    /// The ids of the items that call it.
    callers: Vec<u32>,
    /// It is also named without being called.
    is_passed: bool,
}

pub struct Project {
    pub(super) files: Rc<Files>,
    pub(super) prelude: Rc<Prelude>,
    pub(super) interface: Rc<Interface>,
    pub(super) main: Rc<Scope>,
    /// Functions of the main file, whose spans differ from version to version.
    lowered: RefCell<Lowered>,
    mentions: OnceCell<FxHashMap<Name, Mentions>>,
    pub(super) preprocessed: Rc<Output>,
    /// The main file as it is written.
    pub(super) written: Rc<Lines>,
    pub(super) inspected: RefCell<Inspected>,
    /// Equal for projects in which a function with a given digest means the same.
    pub generation: u64,
}

/// Code that was not understood, and why.
pub type Unread = (Span, String);

/// An item of the main file that has not been lowered yet: a function, or a declaration, whose
/// initialisers may run.
#[derive(Clone, Copy)]
pub struct Code<'p>(ItemRef<'p>);

impl Code<'_> {
    pub fn span(self) -> Span {
        self.0.span()
    }

    pub fn name(self) -> Name {
        self.0.name()
    }
}

impl Project {
    pub(super) fn new(
        files: Rc<Files>,
        prelude: Rc<Prelude>,
        interface: Rc<Interface>,
        file: MainFile,
        generation: u64,
    ) -> Project {
        let main = Rc::new(Scope {
            unit: file.unit,
            memo: interface.memo.clone(),
            id: FileId::MAIN.0,
        });
        Project {
            files,
            prelude,
            interface,
            main,
            lowered: RefCell::default(),
            mentions: OnceCell::new(),
            preprocessed: file.preprocessed,
            written: file.written,
            inspected: RefCell::default(),
            generation,
        }
    }

    pub fn location(&self, span: Span) -> Location {
        self.files
            .source(span.file)
            .location(span.start as usize..span.end as usize)
    }

    pub fn take_failure(&self) -> Option<anyhow::Error> {
        self.files.index.failure()
    }

    /// Runs of the main file's code that this configuration compiles.
    pub fn taken(&self) -> &[Span] {
        &self.preprocessed.taken
    }

    /// Runs of the main file's code that only another configuration compiles.
    pub fn skipped(&self) -> &[Span] {
        &self.preprocessed.skipped
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = ItemRef<'_>> {
        let items = self.main.unit.own_items();
        items.filter(|item| item.is_function() && item.span().file == FileId::MAIN)
    }

    /// Where the main file names a macro, a type, a field or a variable that the focus declares
    /// outside any function: each use, with the declaration.
    pub fn uses_of_declarations(&self, focus: &[Span]) -> Vec<(Span, Span)> {
        let in_focus = |span: Span| focus.iter().any(|part| part.overlaps(span));
        let macros = self
            .preprocessed
            .defined
            .iter()
            .filter(|(_, span)| in_focus(*span));
        let mut declared: FxHashMap<&str, Span> =
            macros.map(|(name, span)| (name.as_str(), *span)).collect();
        for item in self.declarations_in(focus) {
            let ends_name =
                |next: &Token| matches!(next.text.as_str(), ";" | "," | "[" | ":" | "=" | "}");
            let names = item
                .tokens()
                .windows(2)
                .filter(|pair| pair[0].is_name() && ends_name(&pair[1]) && in_focus(pair[0].span));
            declared.extend(names.map(|pair| (pair[0].text.as_str(), pair[0].span)));
        }
        let source = self.files.source(FileId::MAIN);
        let words = Scanner::new(if declared.is_empty() {
            ""
        } else {
            &source.text
        });
        let uses = words.filter_map(|word| {
            let span = Span {
                file: FileId::MAIN,
                start: word.bytes.start as u32,
                end: word.bytes.end as u32,
            };
            Some((span, *declared.get(&source.text[word.bytes])?))
        });
        uses.filter(|(span, _)| !in_focus(*span)).collect()
    }

    /// The items other than functions of which the focus holds more than methods.
    fn declarations_in<'p>(&'p self, focus: &[Span]) -> impl Iterator<Item = ItemRef<'p>> {
        let items = self.main.unit.own_items();
        items.filter(move |item| item.is_declaration_in(focus))
    }

    /// The items that overlap the focus, and what overlaps it and cannot be read.
    pub fn code_in<'p>(&'p self, focus: &[Span]) -> (Vec<Code<'p>>, Vec<Unread>) {
        let in_focus = |span: Span| focus.iter().any(|part| part.overlaps(span));
        let mut unread = self.unread_as_a_whole(focus);
        if !unread.is_empty() {
            return (Vec::new(), unread);
        }
        let malformed = self
            .declarations_in(focus)
            .filter(|item| !lower::is_declaration(*item) || self.is_call(*item));
        unread.extend(malformed.map(|item| {
            let cause =
                parse::refusal(item).unwrap_or("is neither a declaration nor a function".into());
            (item.span(), format!("this {cause}"))
        }));
        let unit = &self.main.unit;
        let items = || unit.own_items().filter(|item| in_focus(item.span()));
        let before_names = items()
            .filter_map(|item| Some(&item.tokens()[item.get().head.as_ref()?.leading.clone()]));
        for tokens in unit
            .loose_macros()
            .chain(before_names)
            .filter(|it| unit.shows_code(it))
        {
            let span = tokens[0].span.to(tokens[tokens.len() - 1].span);
            let reason = "this code is an argument of an unknown macro";
            unread.extend(in_focus(span).then(|| (span, reason.to_owned())));
        }
        (items().map(Code).collect(), unread)
    }

    /// Lowers code. `None` if nothing in it runs.
    pub fn read(&self, Code(item): Code) -> Result<Option<Rc<Function>>, Unread> {
        let function = match item.is_function() {
            true => Some(
                self.lower(self.definition(&self.main, item))
                    .ok_or_else(|| {
                        let cause = parse::refusal(item).unwrap_or("cannot be parsed".into());
                        (item.span(), format!("this function {cause}"))
                    })?,
            ),
            false => lower::initialisers(&self.main, item),
        };
        if self.main.memo.is_past_limits.get() {
            let reason = "the file's types or constants are defined through too many others";
            return Err((item.span(), reason.to_owned()));
        }
        Ok(function)
    }

    /// Whether an item outside all functions calls one of the system's, which looks like a declaration in the old style.
    fn is_call(&self, item: ItemRef) -> bool {
        let is_function = |it: ItemRef| it.get().head.is_some() && it.span().file == SYSTEM;
        matches!(item.tokens(), [name, open, first, ..]
            if open.is("(") && !first.is(")") && self.main.unit.declaring(&name.text).any(is_function))
    }

    /// Faults that leave it unclear what the focus means, wherever they stand.
    fn unread_as_a_whole(&self, focus: &[Span]) -> Vec<Unread> {
        let after_start = |span: &&Span| {
            focus
                .iter()
                .any(|part| span.file == part.file && span.start >= part.start)
        };
        let stray = self.main.unit.stray_braces().iter().find(after_start);
        let is_unclosed = |item: &ItemRef| {
            let count = |brace: &str| item.tokens().iter().filter(|token| token.is(brace)).count();
            count("{") > count("}")
        };
        let place = |span: &Span| self.location(*span).line;
        let reason = match (self.written.unmatched.first(), stray) {
            _ if self.preprocessed.exhausted || self.prelude.exhausted => {
                format!(
                    "with its macros and includes, the file passes the limit of {MAX_TOKENS} tokens"
                )
            }
            (Some(directive), _) => format!(
                "the conditional directive on line {} has no partner",
                place(directive)
            ),
            (_, Some(brace)) => format!("the brace on line {} closes nothing", place(brace)),
            _ if let Some(item) = self.functions().last().filter(|item| {
                is_unclosed(item) && focus.iter().any(|part| part.overlaps(item.span()))
            }) =>
            {
                format!(
                    "a brace in the function on line {} is never closed",
                    place(&item.span())
                )
            }
            _ => return Vec::new(),
        };
        focus.iter().map(|part| (*part, reason.clone())).collect()
    }

    /// The other functions of the main file that name this one, the shortest first, and whether
    /// nothing else can call it.
    pub fn callers_of(&self, function: &Function) -> (Vec<Definition>, bool) {
        let name = function.name.rsplit("::").next().unwrap_or_default();
        let mentions = self
            .mentions
            .get_or_init(|| self.index_mentions())
            .get(name);
        let callers = mentions
            .iter()
            .flat_map(|it| &it.callers)
            .filter_map(|id| self.main.unit.item(*id));
        let callers = callers.filter(|item| item.span() != function.span);
        let mut callers: Vec<Definition> = callers
            .map(|item| self.definition(&self.main, item))
            .collect();
        callers.sort_by_key(|caller| caller.weight);
        let is_static = self
            .main
            .unit
            .declaring(&function.name)
            .any(|item| item.is_marked("static"));
        let in_source = !self
            .files
            .source(FileId::MAIN)
            .path
            .rsplit('.')
            .next()
            .is_some_and(|it| it.starts_with('h'));
        (
            callers,
            is_static
                && in_source
                && !function.name.contains("::")
                && !mentions.is_some_and(|it| it.is_passed),
        )
    }

    /// The functions of other files that call this one, the shortest first, and whether there may be more.
    pub fn callers_elsewhere(&self, function: &Function) -> (Vec<Definition>, bool) {
        let name = function.name.rsplit("::").next().unwrap_or_default();
        let mut declarations = self.main.unit.declaring(&function.name);
        if declarations.any(|item| item.is_marked("static")) && !self.files.is_in_header() {
            return (Vec::new(), false);
        }
        if let Some(known) = self.prelude.users.borrow().get(name) {
            return known.clone();
        }
        let ((files, is_short), mut callers) = (self.files.mentioning(name), Vec::new());
        for file in files {
            let scope = self.scope(file);
            let calls = |item: &ItemRef| {
                let is_call = |pair: &[Token]| pair[0].is(name) && pair[1].is("(");
                item.is_function()
                    && item.span().file == file
                    && item.name() != function.name
                    && item.tokens().windows(2).any(is_call)
            };
            callers.extend(
                scope
                    .unit
                    .own_items()
                    .filter(calls)
                    .map(|it| self.definition(&scope, it)),
            );
        }
        callers.sort_by_key(|caller| caller.weight);
        let mut known = self.prelude.users.borrow_mut();
        known
            .entry(name.into())
            .or_insert((callers, is_short))
            .clone()
    }

    fn index_mentions(&self) -> FxHashMap<Name, Mentions> {
        let last_part = |item: ItemRef| item.get().head.as_ref().map(|head| head.name.clone());
        let names = self.functions().filter_map(last_part);
        let mut index: FxHashMap<_, _> = names.map(|name| (name, Mentions::default())).collect();
        for item in self.main.unit.own_items() {
            let is_caller = item.is_function() && item.span().file == FileId::MAIN;
            for pair in item.tokens().windows(2).filter(|pair| pair[0].is_word()) {
                match index.get_mut(&pair[0].text) {
                    Some(it) if !pair[1].is("(") => it.is_passed = true,
                    Some(it) if is_caller && it.callers.last() != Some(&item.id()) => {
                        it.callers.push(item.id())
                    }
                    _ => {}
                }
            }
        }
        index
    }

    /// Lowers a function of the main file, and keeps it for the analysis.
    pub(super) fn lower_typed(&self, item: ItemRef) -> Option<lower::Typed> {
        let typed = lower::typed(&self.main, item, true)?;
        let mut lowered = self.lowered.borrow_mut();
        lowered
            .entry((self.main.id, item.id()))
            .or_insert(Some(typed.function.clone()));
        Some(typed)
    }

    fn definition(&self, scope: &Scope, item: ItemRef) -> Definition {
        let scope = if item.is_in(&scope.unit) {
            scope
        } else {
            &self.main
        };
        Definition {
            digest: FxBuildHasher.hash_one((
                item.digest(),
                item.span().file == FileId::MAIN,
                self.files.source(FileId(scope.id)).path.as_str(),
            )),
            weight: item.tokens().len(),
            volatile: item.is_in(&self.main.unit),
            place: (scope.id, item.id()),
        }
    }

    fn scope(&self, id: FileId) -> Rc<Scope> {
        if id == FileId::MAIN {
            return self.main.clone();
        }
        let mut others = self.prelude.others.borrow_mut();
        let read = || {
            let (lines, below) = (self.files.lines(id), &self.prelude.unit);
            let out = preprocess::run(
                &lines,
                0..lines.lines.len(),
                &below.state,
                &[],
                &*self.files,
            );
            let cpp = !self.files.source(id).path.ends_with(".c");
            let unit = Rc::new(Unit::new(Some(below.clone()), out.tokens, out.state, cpp));
            Rc::new(Scope {
                unit,
                memo: Rc::default(),
                id: id.0,
            })
        };
        others.entry(id).or_insert_with(read).clone()
    }

    /// The definitions in a scope that a call may mean.
    fn defined<'s>(scope: &'s Scope, callee: &'s Callee) -> Vec<ItemRef<'s>> {
        let takes = |item: &ItemRef| {
            let arity = callee.arity.saturating_sub(scope.is_method(*item).into());
            item.get()
                .head
                .as_ref()
                .is_some_and(|head| !scope.unit.cpp || head.arity.contains(&arity))
        };
        scope
            .unit
            .declaring(&callee.name)
            .filter(|item| item.get().body.is_some())
            .filter(takes)
            .filter(|item| {
                callee
                    .overload
                    .is_none_or(|it| it == scope.overload_key(*item))
            })
            .collect()
    }

    /// The only definition, or the first of overloads that differ in `const` alone.
    fn choose(&self, scope: &Scope, items: &[ItemRef]) -> Option<Definition> {
        let params = |item: &ItemRef| -> Vec<Name> {
            let range = item
                .get()
                .head
                .as_ref()
                .map(|head| head.params.clone())
                .unwrap_or_default();
            item.tokens()[range]
                .iter()
                .map(|token| token.text.clone())
                .collect()
        };
        let (first, rest) = items.split_first()?;
        rest.iter()
            .all(|other| !scope.unit.cpp || params(other) == params(first))
            .then(|| self.definition(scope, *first))
    }

    fn find_elsewhere(&self, callee: &Callee) -> Option<Definition> {
        let declared = self
            .prelude
            .unit
            .declaring(&callee.name)
            .next()
            .map(|item| item.span().file);
        let is_method = callee.name.contains("::");
        if declared == Some(SYSTEM) || declared.is_none() && is_method {
            return None;
        }
        let name = callee.name.rsplit("::").next().unwrap_or_default();
        self.files
            .defining(name, declared)
            .take(4)
            .find_map(|file| {
                let scope = self.scope(file);
                let mut items = Self::defined(&scope, callee);
                items.retain(|item| is_method || !item.is_marked("static"));
                self.choose(&scope, &items)
            })
    }
}

impl Program for Project {
    fn find(&self, callee: &Callee) -> Option<Definition> {
        if callee.indirect {
            return None;
        }
        for (scope, is_own) in [
            (self.scope(FileId(callee.unit)), true),
            (self.main.clone(), false),
        ] {
            let mut items = Self::defined(&scope, callee);
            items.retain(|item| is_own || !item.is_marked("static"));
            if !items.is_empty() {
                return self.choose(&scope, &items);
            }
        }
        let key = Callee {
            unit: 0,
            ..callee.clone()
        };
        if let Some(known) = self.prelude.homes.borrow().get(&key) {
            return *known;
        }
        let found = self.find_elsewhere(callee);
        self.prelude.homes.borrow_mut().insert(key, found);
        found
    }

    fn lower(&self, definition: Definition) -> Option<Rc<Function>> {
        let cache = if definition.volatile {
            &self.lowered
        } else {
            &self.interface.lowered
        };
        let make = || {
            let scope = self.scope(FileId(definition.place.0));
            lower::function(&scope, scope.unit.item(definition.place.1)?)
        };
        cache
            .borrow_mut()
            .entry(definition.place)
            .or_insert_with(make)
            .clone()
    }

    fn quote(&self, span: Span) -> String {
        self.files
            .source(span.file)
            .quote(span.start as usize..span.end as usize)
    }

    /// Lowering has already resolved methods to their names.
    fn function(
        &self,
        from: FileId,
        label: &str,
        arity: usize,
        elsewhere: bool,
    ) -> Option<Rc<Function>> {
        let unit = if self.prelude.others.borrow().contains_key(&from) {
            from.0
        } else {
            FileId::MAIN.0
        };
        let callee = Callee {
            name: label.replace('.', "::").into(),
            arity,
            indirect: !elsewhere,
            overload: None,
            unit,
        };
        self.lower(self.find(&callee)?)
    }
}
