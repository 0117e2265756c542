//! A preprocessor that needs no build: it finds headers by their names, and it can be told to
//! take the arm of an `#if` that holds the region.

mod condition;
mod lines;
mod macros;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

pub use lines::Lines;

use super::token::{Token, TokenKind};
use crate::ir::{FileId, Name, Span};
use crate::lang::c::shift::Shift;
use macros::{Expander, Macros, Misuse};

/// How many tokens macros and includes may handle for one unit.
const FUEL: usize = 30_000_000;

const MAX_INCLUDE_DEPTH: usize = 64;

/// Finds the file that an `#include` names.
pub trait Headers {
    fn include(&self, from: FileId, name: &str, angled: bool) -> Option<(FileId, Rc<Lines>)>;
}

/// What later code inherits from the code before it.
#[derive(Clone, Default)]
pub struct State {
    macros: Option<Rc<Macros>>,
    once: Rc<FxHashSet<FileId>>,
}

impl State {
    pub fn defines(&self, name: &str) -> bool {
        self.macros
            .as_ref()
            .is_some_and(|it| it.get(name).is_some())
    }
}

#[derive(Default)]
pub struct Output {
    pub tokens: Vec<Token>,
    pub state: State,
    /// Runs of code in the main file that another configuration would compile.
    pub skipped: Vec<Span>,
    /// Runs of code in the main file that were taken.
    pub taken: Vec<Span>,
    /// The macros that the main file defines, with their directives.
    pub defined: Vec<(Name, Span)>,
    pub misused: Vec<Misuse>,
    /// Expansion was cut short.
    pub exhausted: bool,
    pub stretch: Option<Stretch>,
    fuel: usize,
}

/// The code around the first wanted offset that one state of the macros expands.
pub struct Stretch {
    macros: Rc<Macros>,
    /// The ends of statements and braces that no use of a macro reaches across: each as an offset,
    /// and with the number of tokens that have come out so far.
    pub rests: Vec<(u32, usize)>,
}

impl Output {
    /// What it is with `new` code between two rests, and what that code expands to. The code ends
    /// at the end of `place`. `None` if a use of a macro then reaches across that end.
    pub fn with(
        &self,
        new: &[Token],
        place: Range<u32>,
        bytes: Shift,
    ) -> Option<(Output, Vec<Token>)> {
        let (mut fuel, mut tokens) = (self.fuel, Vec::new());
        let mut expander = Expander::new(&self.stretch.as_ref()?.macros, &mut fuel);
        expander.rests = Some(Vec::new());
        expander.expand(new, &mut tokens);
        let (mut misused, rests) = (expander.misused, expander.rests?);
        let replaced = place.start..bytes.from as u32;
        let is_kept =
            |it: &&Misuse| it.span.file != FileId::MAIN || !replaced.contains(&it.span.start);
        misused.extend(self.misused.iter().filter(is_kept).map(|it| Misuse {
            span: bytes.span(it.span),
            ..it.clone()
        }));
        let moved = |runs: &[Span]| runs.iter().map(|it| bytes.span(*it)).collect();
        let defined = self.defined.iter();
        let output = Output {
            skipped: moved(&self.skipped),
            taken: moved(&self.taken),
            defined: defined
                .map(|(name, it)| (name.clone(), bytes.span(*it)))
                .collect(),
            misused,
            ..Output::default()
        };
        (fuel > 0 && rests.last()?.0 == place.end).then_some((output, tokens))
    }
}

/// Preprocesses `range` of a file's lines, after the code that gave `state`. An arm of the main
/// file that holds one of the `wanted` offsets is taken whatever its condition says.
pub fn run(
    file: &Lines,
    range: Range<usize>,
    state: &State,
    wanted: &[u32],
    headers: &dyn Headers,
) -> Output {
    let mut run = Run {
        headers,
        wanted,
        macros: Macros::on(state.macros.clone()),
        once: state.once.clone(),
        including: Vec::new(),
        fuel: FUEL,
        out: Output::default(),
    };
    run.lines(file, range);
    let state = State {
        macros: Some(Rc::new(run.macros)),
        once: run.once,
    };
    Output {
        state,
        exhausted: run.fuel == 0,
        fuel: run.fuel,
        ..run.out
    }
}

/// Adds a line of code to the last run, if that ends with the line before it.
fn add_line(runs: &mut Vec<Span>, file: &Lines, line: usize) {
    let (span, before) = (file.span_of(line), line.checked_sub(1));
    match runs.last_mut() {
        Some(run) if before.is_some_and(|it| file.span_of(it).end == run.end) => run.end = span.end,
        _ => runs.push(span),
    }
}

struct Run<'r> {
    headers: &'r dyn Headers,
    wanted: &'r [u32],
    macros: Macros,
    once: Rc<FxHashSet<FileId>>,
    including: Vec<FileId>,
    fuel: usize,
    out: Output,
}

impl Run<'_> {
    fn lines(&mut self, file: &Lines, range: Range<usize>) {
        if file.is_cut() {
            self.fuel = 0;
            return;
        }
        let mut line = range.start;
        // Code on both sides of an `#if` is expanded together: a macro's arguments may hold one.
        let mut pending: Vec<Token> = Vec::new();
        while line < range.end {
            let span = file.span_of(line);
            let in_main = span.file == FileId::MAIN;
            let mut next = line + 1;
            match file.directive(line) {
                _ if !file.lines[line].is_directive => {
                    pending.extend_from_slice(file.tokens_of(line));
                    if in_main {
                        add_line(&mut self.out.taken, file, line);
                    }
                }
                Some(("if" | "ifdef" | "ifndef", _)) => next = self.choose_arm(file, line) + 1,
                Some(("else" | "elif" | "elifdef" | "elifndef", _)) => {
                    // The arm before this one was taken.
                    let mut arm = line;
                    while let Some(end) = file.lines[arm].arm_end {
                        self.skip(file, arm, end);
                        arm = end;
                    }
                    next = arm + 1;
                }
                Some(("define", rest)) => {
                    self.flush(&mut pending);
                    self.macros.define(rest);
                    let name = rest.first().filter(|_| in_main);
                    self.out
                        .defined
                        .extend(name.map(|name| (name.text.clone(), span)));
                }
                Some(("undef", [name, ..])) => {
                    self.flush(&mut pending);
                    self.macros.undefine(&name.text);
                }
                Some(("include" | "import", rest)) => {
                    self.flush(&mut pending);
                    self.include(span.file, rest);
                }
                Some(("pragma", [word, ..])) if word.is("once") => {
                    Rc::make_mut(&mut self.once).insert(span.file);
                }
                _ => {}
            }
            line = next;
        }
        self.flush(&mut pending);
    }

    fn flush(&mut self, pending: &mut Vec<Token>) {
        let ends = pending.first().zip(pending.last());
        let is_wanted = ends
            .zip(self.wanted.first())
            .is_some_and(|((first, last), at)| {
                first.span.file == FileId::MAIN && (first.span.start..last.span.end).contains(at)
            });
        self.out.tokens.reserve(pending.len());
        let mut expander = Expander::new(&self.macros, &mut self.fuel);
        expander.rests = is_wanted.then(Vec::new);
        expander.expand(pending, &mut self.out.tokens);
        self.out.misused.append(&mut expander.misused);
        if let Some(rests) = expander.rests {
            let macros = Rc::new(std::mem::take(&mut self.macros));
            self.macros = Macros::on(Some(macros.clone()));
            self.out.stretch = Some(Stretch { macros, rests });
        }
        pending.clear();
    }

    /// The line that opens the arm to take, or the `#endif`.
    fn choose_arm(&mut self, file: &Lines, first: usize) -> usize {
        let arms = || {
            let opening = std::iter::successors(Some(first), |arm| file.lines[*arm].arm_end);
            opening.filter_map(|arm| Some((arm, file.lines[arm].arm_end?)))
        };
        let forced = arms().find(|(arm, end)| {
            let (from, to) = (file.span_of(*arm), file.span_of(*end));
            let inside = |offset: &u32| (from.end..to.start).contains(offset);
            from.file == FileId::MAIN && self.wanted.iter().any(inside)
        });
        let mut last = first;
        for (arm, end) in arms() {
            if forced.map_or_else(|| self.holds(file, arm), |(forced, _)| forced == arm) {
                return arm;
            }
            self.skip(file, arm, end);
            last = end;
        }
        last
    }

    fn holds(&mut self, file: &Lines, arm: usize) -> bool {
        match file.directive(arm) {
            Some(("ifdef" | "elifdef", [name, ..])) => self.macros.get(&name.text).is_some(),
            Some(("ifndef" | "elifndef", [name, ..])) => self.macros.get(&name.text).is_none(),
            Some(("if" | "elif", rest)) => condition::holds(rest, &self.macros, &mut self.fuel),
            other => matches!(other, Some(("else", _))),
        }
    }

    /// Notes the code of an arm that is not taken, unless no configuration would take it.
    fn skip(&mut self, file: &Lines, arm: usize, end: usize) {
        if file.span_of(arm).file != FileId::MAIN {
            return;
        }
        let mut line = arm;
        while line < end {
            if matches!(file.directive(line), Some(("if", [zero])) if zero.is("0")) {
                line = file.lines[line].arm_end.unwrap_or(line);
            } else if !file.lines[line].is_directive {
                add_line(&mut self.out.skipped, file, line);
            }
            line += 1;
        }
    }

    fn include(&mut self, from: FileId, written: &[Token]) {
        let mut expanded = Vec::new();
        let mut tokens = written;
        if written.first().is_some_and(Token::is_word) {
            Expander::new(&self.macros, &mut self.fuel).expand(written, &mut expanded);
            tokens = &expanded;
        }
        let (name, angled) = match tokens {
            [quoted, ..] if quoted.kind == TokenKind::Str => {
                (quoted.text.trim_matches('"').into(), false)
            }
            [open, rest @ ..] if open.is("<") => {
                let parts = rest.iter().take_while(|token| !token.is(">"));
                (
                    parts.map(|token| token.text.as_str()).collect::<String>(),
                    true,
                )
            }
            _ => return,
        };
        let Some((id, file)) = self.headers.include(from, &name, angled) else {
            return;
        };
        // Twice lets a header pass its own guard; more is a cycle.
        let cyclic = self.including.iter().filter(|open| **open == id).count() > 1;
        if cyclic
            || self.once.contains(&id)
            || self.including.len() >= MAX_INCLUDE_DEPTH
            || self.fuel == 0
        {
            return;
        }
        let before = self.out.tokens.len();
        self.including.push(id);
        self.lines(&file, 0..file.lines.len());
        self.including.pop();
        let nested = !self.including.is_empty();
        self.fuel = self.fuel.saturating_sub(if nested {
            1
        } else {
            self.out.tokens.len() - before
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::c::token::lex;

    struct NoHeaders;

    impl Headers for NoHeaders {
        fn include(&self, _: FileId, _: &str, _: bool) -> Option<(FileId, Rc<Lines>)> {
            None
        }
    }

    fn output(source: &str, wanted: &[u32]) -> Output {
        let file = Lines::new(lex(source, FileId::MAIN));
        run(
            &file,
            0..file.lines.len(),
            &State::default(),
            wanted,
            &NoHeaders,
        )
    }

    fn text(source: &str, wanted: &[u32]) -> String {
        let tokens = output(source, wanted).tokens;
        tokens
            .iter()
            .map(|token| token.text.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn arguments_are_expanded_pasted_and_quoted() {
        let source = "#define N 4\n#define F(a, b) a ## b + a #a\nF(N, 2)";
        assert_eq!(text(source, &[]), "N2 + 4 \"N\"");
    }

    #[test]
    fn a_macro_does_not_expand_inside_itself() {
        assert_eq!(
            text("#define f(x) f(x) + g\n#define g f(1)\nf(f(2))", &[]),
            "f ( f ( 2 ) + f ( 1 ) ) + f ( 1 )"
        );
    }

    #[test]
    fn an_empty_variadic_list_takes_its_comma_along() {
        assert_eq!(
            text(
                "#define L(f, ...) p(f, ##__VA_ARGS__)\nL(a) L(a, b, c)",
                &[]
            ),
            "p ( a ) p ( a , b , c )"
        );
    }

    #[test]
    fn conditions_choose_one_arm() {
        let source =
            "#define V 3\n#if V > 3\na\n#elif defined(V) && !defined W\nb\n#else\nc\n#endif\nd";
        assert_eq!(text(source, &[]), "b d");
        assert_eq!(output(source, &[]).skipped.len(), 2);
    }

    #[test]
    fn a_wanted_arm_is_taken_against_its_condition() {
        let source = "#ifdef A\n#if B\nx\n#else\ny\n#endif\n#else\nz\n#endif";
        assert_eq!(text(source, &[source.find('x').unwrap() as u32]), "x");
    }

    #[test]
    fn code_under_if_0_is_not_owed_an_analysis() {
        assert!(output("#if 0\nx\n#endif", &[]).skipped.is_empty());
    }

    #[test]
    fn an_exponential_macro_is_cut_short() {
        let mut source = String::from("#define A0 x x\n");
        for level in 1..40 {
            source += &format!("#define A{level} A{0} A{0}\n", level - 1);
        }
        assert!(output(&(source + "A39"), &[]).exhausted);
    }
}
