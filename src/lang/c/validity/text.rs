//! Defects that show in the tokens: brackets, quotes, directives, markers and macro arguments.

use super::{Inspector, bytes};
use crate::ir::{FileId, Span};
use crate::lang::c::token::{Token, TokenKind};
use crate::lang::defect::{Certainty, Defect, Flaw, marker_at};

const DIRECTIVES: [&str; 22] = [
    "if",
    "ifdef",
    "ifndef",
    "elif",
    "elifdef",
    "elifndef",
    "else",
    "endif",
    "define",
    "undef",
    "include",
    "include_next",
    "import",
    "embed",
    "pragma",
    "error",
    "warning",
    "line",
    "ident",
    "sccs",
    "assert",
    "unassert",
];

/// The first bracket without a partner, and what is wrong with it.
fn unpartnered<'t>(tokens: impl Iterator<Item = &'t Token>) -> Option<(&'t Token, &'static str)> {
    let mut open: Vec<&Token> = Vec::new();
    for token in tokens.filter(|token| token.kind == TokenKind::Punct) {
        let opener = match token.text.as_str() {
            "(" | "[" | "{" => {
                open.push(token);
                continue;
            }
            ")" => "(",
            "]" => "[",
            "}" => "{",
            _ => continue,
        };
        match open.pop() {
            Some(last) if last.is(opener) => {}
            Some(last) if !last.is("{") => return Some((last, "is never closed")),
            _ => return Some((token, "closes nothing")),
        }
    }
    open.pop().map(|last| (last, "is never closed"))
}

impl Inspector<'_> {
    pub(super) fn text_defects(&self) -> Vec<Defect> {
        let mut defects: Vec<Defect> = self.unbalanced().into_iter().collect();
        defects.extend(self.project.written.unmatched.first().map(|span| {
            let message = format!("`{}` has no partner", self.line_at(*span));
            Defect::new(Flaw::Unbalanced, "#", bytes(*span), message).with(Certainty::Certain)
        }));
        for line in self.directives() {
            defects.extend(self.directive(line));
        }
        let tokens = self.project.main.unit.tokens();
        let near = self
            .spans()
            .into_iter()
            .reduce(Span::to)
            .unwrap_or_default();
        for (at, token) in tokens.iter().enumerate() {
            if near.overlaps(token.span)
                && token.kind == TokenKind::Punct
                && self.in_focus(token.span)
            {
                defects.extend(self.stray(token, tokens.get(at + 1)));
            }
        }
        let misused = self.project.preprocessed.misused.iter();
        for misuse in misused.filter(|it| self.in_focus(it.span)) {
            let (name, given) = (&misuse.name, misuse.given);
            let message = format!(
                "the macro `{name}` takes {}, not {given}",
                super::calls::arguments(misuse.takes)
            );
            defects.push(Defect::new(
                Flaw::Arguments,
                name,
                bytes(misuse.span),
                message,
            ));
        }
        defects
    }

    pub(super) fn directives(&self) -> impl Iterator<Item = &[Token]> {
        self.project.written.directives()
    }

    /// Whether a directive stands within a span, so that other configurations may differ there.
    pub(super) fn has_directive(&self, span: Span) -> bool {
        self.written_in(span).iter().any(|it| it.is("#"))
    }

    pub(super) fn written_in(&self, span: Span) -> &[Token] {
        let before = |end: u32| self.written.partition_point(|it| it.span.start < end);
        &self.written[before(span.start)..before(span.end.max(span.start))]
    }

    fn unbalanced(&self) -> Option<Defect> {
        let own = self.project.main.unit.tokens();
        unpartnered(own.iter())?;
        let all = self.project.prelude.unit.tokens().iter().chain(own);
        let (token, fault) = unpartnered(all.filter(|it| it.span.file == FileId::MAIN))?;
        // Braces pair up wrongly long before one is left over, so the region is the better hint.
        let (at, message) = match self.focus.last().filter(|_| !self.in_focus(token.span)) {
            Some(part) => {
                let last = part.end.saturating_sub(1);
                (
                    last..last,
                    format!("after this region, a `{}` {fault}", token.text),
                )
            }
            None => (bytes(token.span), format!("a `{}` {fault}", token.text)),
        };
        let message = format!("the text is cut off or unbalanced: {message}");
        let defect = Defect::new(Flaw::Unbalanced, &token.text, at, message);
        Some(match self.is_unbalanced_in_any_configuration() {
            true => defect.with(Certainty::Certain),
            false => defect,
        })
    }

    /// Whether the code is unbalanced as it is written, while each arm of an `#if` and each macro
    /// is balanced in itself.
    fn is_unbalanced_in_any_configuration(&self) -> bool {
        let mut arms: Vec<Vec<&Token>> = vec![Vec::new()];
        for line in self.written.chunk_by(|_, next| !next.starts_line) {
            let word = line.get(1).map_or("", |word| word.text.as_str());
            if !line[0].is("#") {
                arms.last_mut().into_iter().for_each(|arm| arm.extend(line));
                continue;
            }
            let ends_arm = word.starts_with("el") || word == "endif";
            let ended = arms.pop_if(|_| ends_arm).unwrap_or_default();
            if unpartnered(ended.into_iter()).is_some() || unpartnered(line.iter()).is_some() {
                return false;
            }
            arms.extend((word.starts_with("el") || word.starts_with("if")).then(Vec::new));
        }
        unpartnered(arms.into_iter().flatten()).is_some()
    }

    fn directive(&self, line: &[Token]) -> Option<Defect> {
        let word = line.get(1).filter(|word| self.in_focus(word.span))?;
        let is_known = DIRECTIVES.contains(&word.text.as_str()) || word.kind == TokenKind::Number;
        let is_skipped = |arm: &Span| arm.start <= word.span.start && word.span.start < arm.end;
        if is_known || self.project.preprocessed.skipped.iter().any(is_skipped) {
            return None;
        }
        let message = format!("`#{}` is not a directive", word.text);
        Some(Defect::new(
            Flaw::Misplaced,
            &word.text,
            bytes(word.span),
            message,
        ))
    }

    /// A character that no C program has outside its strings and comments.
    fn stray(&self, token: &Token, next: Option<&Token>) -> Option<Defect> {
        let is_before =
            |text: &str| next.is_some_and(|it| it.is(text) && it.span.start == token.span.end);
        let (flaw, message) = match token.text.as_str() {
            "<" => return marker_at(&self.source.text, token.span.start as usize),
            "/" if is_before("*") => (
                Flaw::Unbalanced,
                "the text is cut off: a comment is never closed".into(),
            ),
            text if text.ends_with(['"', '\'']) => (
                Flaw::Unbalanced,
                "the text is cut off or is no code: a quote is never closed".into(),
            ),
            text @ ("`" | "@" | "\\" | "#" | "##") => {
                (Flaw::Misplaced, format!("a stray `{text}` is in the code"))
            }
            _ => return None,
        };
        Some(Defect::new(flaw, &token.text, bytes(token.span), message))
    }
}
