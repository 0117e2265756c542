//! Rewrites what tree-sitter would misread: it knows no typedefs, no compiler extensions, and
//! nothing of the macros whose headers are absent.

use super::head;
use super::token::{
    CASE_RANGE, INFERRED, NO_RETURN, PACKED, Token, TokenKind, WordClass, closing, word_class,
};

pub struct Tidier<'t> {
    pub is_type: &'t dyn Fn(&str) -> bool,
    pub cpp: bool,
    pub in_body: bool,
}

fn text(tokens: &[Token], at: usize) -> &str {
    tokens.get(at).map_or("", |token| &token.text)
}

/// Appends tokens written as `code`, separated by spaces, at the place of `site`.
pub fn emit(out: &mut Vec<Token>, site: &Token, code: &str) {
    for part in code.split(' ') {
        let is_word = part.starts_with(|first: char| first.is_alphabetic() || first == '_');
        out.push(site.with(
            if is_word {
                TokenKind::Word
            } else {
                TokenKind::Punct
            },
            part,
        ));
    }
}

/// Whether tokens that the grammar may take for a parameter are an expression, as `name[1]` is.
pub fn is_expression(tokens: &[Token], is_type: &dyn Fn(&str) -> bool) -> bool {
    let mut at = usize::from(text(tokens, 0) == "::");
    while text(tokens, at + 1) == "::" {
        at += 2;
    }
    let Some(first) = tokens.get(at) else {
        return false;
    };
    match text(tokens, at + 1) {
        _ if !first.is_word() => !(first.is("...") || first.is("[") && text(tokens, 1) == "["),
        _ if !first.is_name() || first.is_shouted() || is_type(&first.text) => false,
        "(" => {
            !matches!(first.text.as_str(), "decltype" | INFERRED)
                && !matches!(text(tokens, closing(tokens, at + 1) + 1), "(" | "[")
        }
        next => matches!(next, "[" | "->" | "."),
    }
}

impl Tidier<'_> {
    pub fn tidy(&self, tokens: &[Token], out: &mut Vec<Token>) {
        let mut plain = Vec::with_capacity(tokens.len());
        let mut at = 0;
        while at < tokens.len() {
            at = self.extension(tokens, at, &mut plain).unwrap_or_else(|| {
                plain.push(tokens[at].clone());
                at + 1
            });
        }
        let tokens = &plain;
        let mut at = 0;
        while at < tokens.len() {
            let rewritten = self
                .statement_macro(tokens, at, out)
                .or_else(|| self.type_argument(tokens, at, out))
                .or_else(|| self.constructor_arguments(tokens, at, out))
                .or_else(|| self.parenthesised_name(tokens, at, out))
                .or_else(|| self.specifiers(tokens, at, out));
            at = rewritten.unwrap_or_else(|| {
                out.push(tokens[at].clone());
                at + 1
            });
        }
    }

    fn extension(&self, tokens: &[Token], at: usize, out: &mut Vec<Token>) -> Option<usize> {
        let token = &tokens[at];
        let called = text(tokens, at + 1) == "(";
        match token.text.as_str() {
            NO_RETURN | PACKED => Some(at + 1),
            "[" if text(tokens, at + 1) == "[" => Some(closing(tokens, at) + 1),
            "typeof" | "__typeof" | "__typeof__" | "decltype" if called => {
                emit(out, token, INFERRED);
                Some(closing(tokens, at + 1) + 1)
            }
            "asm" | "__asm" | "__asm__" => {
                let open = (at + 1..at + 4).find(|open| text(tokens, *open) == "(")?;
                let close = closing(tokens, open);
                if self.in_body {
                    // An unknown call that takes the block's variables, and so may set them.
                    emit(out, token, "__assembly ( 0");
                    for operand in tokens[open..close].iter().filter(|token| token.is_name()) {
                        emit(out, operand, &format!(", {}", operand.text));
                    }
                    let follows_constraint =
                        |it: &usize| tokens[it - 1].kind == TokenKind::Str && tokens[*it].is("(");
                    let mut operands = (open + 1..close).filter(follows_constraint);
                    let mut done = open;
                    while let Some(start) = operands.find(|it| *it > done) {
                        done = closing(tokens, start);
                        if done > start + 2 {
                            emit(out, &tokens[start], ",");
                            out.extend_from_slice(&tokens[start..=done]);
                        }
                    }
                    emit(out, &tokens[close], ")");
                }
                Some(close + 1)
            }
            // An unknown call that takes all the choices, since any of them may be the one.
            "_Generic" if called && self.in_body => {
                let close = closing(tokens, at + 1);
                let inner = tokens.get(at + 2..close)?;
                emit(out, token, "__generic ( 0");
                for choice in head::comma_separated(inner, false).into_iter().skip(1) {
                    let mut value = inner[choice].splitn(2, |it| it.is(":")).skip(1);
                    emit(out, token, ",");
                    out.extend_from_slice(value.next().unwrap_or_default());
                }
                emit(out, &tokens[close], ")");
                Some(close + 1)
            }
            // Macros use this to keep an `else` from their `if`. The grammar wants a block.
            "switch"
                if (1..9)
                    .map(|next| text(tokens, at + next))
                    .eq("( 0 ) case 0 : default :".split(' ')) =>
            {
                Some(at + 9)
            }
            "case" => {
                let colon = (at..tokens.len())
                    .take(40)
                    .find(|at| text(tokens, *at) == ":")?;
                let dots = (at..colon).find(|at| text(tokens, *at) == "...")?;
                emit(out, token, &format!("case {CASE_RANGE} ("));
                out.extend_from_slice(&tokens[at + 1..dots]);
                emit(out, token, ",");
                out.extend_from_slice(&tokens[dots + 1..colon]);
                emit(out, token, ")");
                Some(colon)
            }
            // The grammar takes only a plain member there.
            "offsetof" if called => {
                let close = closing(tokens, at + 1);
                (close - 2..close)
                    .all(|before| text(tokens, before) != ",")
                    .then(|| {
                        emit(out, token, &format!("sizeof ( {INFERRED} )"));
                        close + 1
                    })
            }
            "operator" if self.cpp && text(tokens, at + 1) == "[" && self.in_body => {
                emit(out, token, "__element");
                Some(at + 3)
            }
            "operator" if self.cpp && called && text(tokens, at + 2) == ")" && self.in_body => {
                emit(out, token, "__call");
                Some(at + 3)
            }
            // The grammar lacks `object.*member`, which reads much like an element.
            "." if self.cpp && text(tokens, at + 1) == "*" && tokens.get(at + 2)?.is_name() => {
                emit(out, token, &format!("[ {} ]", tokens[at + 2].text));
                Some(at + 3)
            }
            // The grammar takes `[] *p` for a lambda.
            "delete"
                if self.cpp
                    && text(tokens, at + 1) == "["
                    && matches!(text(tokens, at + 3), "*" | "(") =>
            {
                out.push(token.clone());
                Some(at + 3)
            }
            // The macro of an absent header brings its own brackets, as in `if unlikely(x)`.
            "if" | "while"
                if self.in_body
                    && tokens.get(at + 1)?.is_name()
                    && text(tokens, at + 2) == "("
                    && !tokens[at + 1].is("constexpr") =>
            {
                let close = closing(tokens, at + 2);
                out.push(token.clone());
                emit(out, token, "(");
                out.extend_from_slice(tokens.get(at + 1..=close)?);
                emit(out, &tokens[close], ")");
                Some(close + 1)
            }
            // The grammar has neither `new T *[count]` nor the type `T::*`.
            "new" if self.cpp => {
                let in_type = |it: &&Token| it.is_word() || it.is("::");
                let star = at + tokens[at..].iter().take_while(in_type).count();
                let open = star + tokens[star..].iter().take_while(|it| it.is("*")).count();
                (open > star && text(tokens, open) == "[").then(|| {
                    emit(out, token, "new uintptr_t");
                    open
                })
            }
            _ if token.is_name() && text(tokens, at + 1) == "::" && text(tokens, at + 2) == "*" => {
                while out.last().is_some_and(|it| it.is("::")) {
                    out.truncate(out.len().saturating_sub(2));
                }
                Some(at + 2)
            }
            // A label at the end of a block, or in front of a declaration.
            ":" if text(tokens, at + 1) == "}" && self.in_body => {
                emit(out, token, ": ;");
                Some(at + 1)
            }
            _ => None,
        }
    }

    /// An unknown macro that stands as a loop's head, or as a statement without a semicolon.
    fn statement_macro(&self, tokens: &[Token], at: usize, out: &mut Vec<Token>) -> Option<usize> {
        let token = &tokens[at];
        let starts = at > 0 && matches!(text(tokens, at - 1), ";" | "{" | "}" | "else" | ")");
        if !self.in_body || !starts || !token.is_name() || (self.is_type)(&token.text) {
            return None;
        }
        if self.cpp && matches!(token.text.as_str(), "try" | "catch") {
            return None;
        }
        let called = text(tokens, at + 1) == "(";
        let after = if called {
            closing(tokens, at + 1) + 1
        } else {
            at + 1
        };
        let next = tokens.get(after)?;
        let is_control = word_class(&next.text) == Some(WordClass::Control);
        // `LIST_OF(item) *name = ...` declares a variable.
        let is_declared = tokens.get(after + 1).is_some_and(Token::is_name)
            && matches!(text(tokens, after + 2), "=" | ";");
        if called && token.is_shouted() && next.is("*") && !next.starts_line && is_declared {
            emit(out, token, INFERRED);
            return Some(after);
        }
        let (before, behind) = match next.text.as_str() {
            "{" if called => ("while (", ")"),
            "{" if token.is_shouted() && text(tokens, at - 1) != ")" => ("if (", ")"),
            "}" if token.is_shouted() && text(tokens, after + 1) != ";" && next.starts_line => {
                ("", ";")
            }
            // Else it would read as the declaration of a function.
            _ if token.is_shouted()
                && !self.cpp
                && next.is_name()
                && text(tokens, after + 1) == "("
                && text(tokens, at - 1) != ")" =>
            {
                ("", ";")
            }
            _ if token.is_shouted()
                && next.starts_line
                && (is_control || called && next.is_word()) =>
            {
                ("", ";")
            }
            _ => return None,
        };
        if !before.is_empty() {
            emit(out, token, before);
        }
        self.tidy(&tokens[at..after], out);
        emit(out, token, behind);
        Some(after)
    }

    /// A type among the arguments of an unknown macro becomes a 0.
    fn type_argument(&self, tokens: &[Token], at: usize, out: &mut Vec<Token>) -> Option<usize> {
        let token = &tokens[at];
        let is_call = self.in_body && token.is_name() && text(tokens, at + 1) == "(";
        if !is_call || token.is("offsetof") || token.is("catch") || text(tokens, at + 2) == ")" {
            return None;
        }
        let close = closing(tokens, at + 1);
        let inner = tokens.get(at + 2..close)?;
        let is_type = |part: &[Token]| {
            let keyword =
                |t: &Token| matches!(word_class(&t.text), Some(WordClass::Type | WordClass::Tag));
            part.iter().all(|token| token.is_word() || token.is("*"))
                && (part.iter().any(keyword) || part.last().is_some_and(|last| last.is("*")))
        };
        let parts = head::comma_separated(inner, false);
        if !parts.iter().any(|part| is_type(&inner[part.clone()])) {
            return None;
        }
        out.extend_from_slice(&tokens[at..at + 2]);
        for part in parts {
            match &inner[part.clone()] {
                argument if is_type(argument) => out.push(argument[0].with(TokenKind::Number, "0")),
                argument => self.tidy(argument, out),
            }
            out.push(tokens[at + 2 + part.end].clone());
        }
        Some(close + 1)
    }

    /// `Type name(f(x));` reads like a function's declaration, unless an argument is in parentheses.
    fn constructor_arguments(
        &self,
        tokens: &[Token],
        at: usize,
        out: &mut Vec<Token>,
    ) -> Option<usize> {
        let [.., ty, name] = &out[..] else {
            return None;
        };
        let is_type = ty.is(">")
            || ty.is_word()
                && !matches!(
                    word_class(&ty.text),
                    Some(WordClass::Control | WordClass::Operator)
                );
        if !(self.cpp && self.in_body && is_type && name.is_name() && tokens[at].is("(")) {
            return None;
        }
        let close = closing(tokens, at);
        let inner = tokens
            .get(at + 1..close)
            .filter(|_| matches!(text(tokens, close + 1), ";" | ","))?;
        let parts = head::comma_separated(inner, true);
        let is_misread = |part: &[Token]| part[0].is_word() && is_expression(part, self.is_type);
        let part = parts
            .into_iter()
            .find(|part| !part.is_empty() && is_misread(&inner[part.clone()]))?;
        out.push(tokens[at].clone());
        self.tidy(&inner[..part.start], out);
        emit(out, &inner[part.start], "(");
        self.tidy(&inner[part.clone()], out);
        emit(out, &inner[part.end - 1], ")");
        Some(at + 1 + part.end)
    }

    /// `(name)` is a cast if the name is a type, and else just the name.
    fn parenthesised_name(
        &self,
        tokens: &[Token],
        at: usize,
        out: &mut Vec<Token>,
    ) -> Option<usize> {
        let [open, name, close, ..] = &tokens[at..] else {
            return None;
        };
        if !open.is("(") || !name.is_name() || !close.is(")") {
            return None;
        }
        let previous = out.last();
        let is_list = previous.is_some_and(|before| match before.text.as_str() {
            "return" | "case" | "else" | "do" | "sizeof" => false,
            "]" => true,
            ">" => self.cpp,
            _ => before.is_word(),
        });
        let next = tokens.get(at + 3);
        let is_type = (self.is_type)(&name.text) || name.text.ends_with("_t");
        let operand_follows = next.is_some_and(|next| {
            next.kind != TokenKind::Punct
                || matches!(next.text.as_str(), "(" | "-" | "+" | "*" | "&" | "~" | "!")
        });
        if is_list {
            return None;
        } else if is_type && operand_follows && !previous.is_some_and(|before| before.is("sizeof"))
        {
            emit(out, open, "( const");
            out.extend([name.clone(), close.clone()]);
        } else if !is_type
            && matches!(
                text(tokens, at + 3),
                "-" | "+" | "*" | "&" | "&&" | "++" | "--"
            )
            && !previous.is_some_and(|before| before.is(")"))
        {
            out.push(Token {
                span: open.span.to(close.span),
                ..name.clone()
            });
        } else if !is_type && matches!(text(tokens, at + 3), "-" | "+" | "*" | "&") {
            // After a cast or a callee the parentheses must stay. A second pair settles it.
            out.extend([
                open.clone(),
                open.clone(),
                name.clone(),
                close.clone(),
                close.clone(),
            ]);
        } else {
            return None;
        }
        Some(at + 3)
    }

    /// Drops unknown macros from a run of specifiers, as in `API_EXPORT int UNUSED count`.
    fn specifiers(&self, tokens: &[Token], at: usize, out: &mut Vec<Token>) -> Option<usize> {
        let class = |token: &Token| match token.text.as_str() {
            "class" if self.cpp => Some(WordClass::Tag),
            "new" | "delete" | "operator" | "using" | "namespace" | "template" | "public"
            | "private" | "protected" | "override" | "final" | "and" | "or" | "not"
                if self.cpp =>
            {
                Some(WordClass::Operator)
            }
            word => word_class(word),
        };
        let belongs = |token: &&Token| {
            token.is_word()
                && !matches!(class(token), Some(WordClass::Control | WordClass::Operator))
        };
        let run = &tokens[at..at + tokens[at..].iter().take_while(belongs).count()];
        if run.len() < 2 {
            return None;
        }
        let next = text(tokens, at + run.len());
        let mut names: Vec<usize> = (0..run.len())
            .filter(|at| class(&run[*at]).is_none())
            .collect();
        let has_keyword = run
            .iter()
            .any(|token| class(token) == Some(WordClass::Type));
        let after_type = out.last().is_some_and(|before| before.is("*"));
        let needs_type = !has_keyword && !after_type;
        let tagged = run.iter().any(|token| class(token) == Some(WordClass::Tag));
        let ends_type = matches!(next, "*" | "&" | "&&" | "::" | "<")
            && (needs_type || has_keyword && next != "::" && next != "<")
            || tagged && matches!(next, "{" | ":");
        let room = usize::from(needs_type) + usize::from(!ends_type);
        let mut dropped = Vec::new();
        while names.len() > room {
            let suspicion = |at: &usize| {
                let token = &run[*at];
                let is_type = needs_type && (self.is_type)(&token.text);
                let is_last = *at + 1 == run.len() && !ends_type;
                let is_odd = token.is_shouted() || token.text.starts_with("__");
                (
                    !is_type,
                    !(is_last && next == "("),
                    is_odd,
                    std::cmp::Reverse(*at),
                )
            };
            let worst = names.iter().copied().max_by_key(suspicion)?;
            // Two plain names side by side may be a syntax error, which must stay one.
            if self.in_body && run[worst..].iter().skip(1).any(|token| token.starts_line) {
                break;
            }
            names.retain(|at| *at != worst);
            dropped.push(worst);
        }
        let kept = run
            .iter()
            .enumerate()
            .filter(|(at, _)| !dropped.contains(at));
        out.extend(kept.map(|(_, token)| token.clone()));
        Some(at + run.len())
    }
}
