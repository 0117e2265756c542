//! Evaluates the condition of an `#if`.

use super::macros::{Expander, Macros};
use crate::ir::BinaryOp;
use crate::lang::c::literal;
use crate::lang::c::token::{Token, TokenKind, closing};

/// Conditions longer than this, once expanded, count as false. It bounds the recursion.
const MAX_TOKENS: usize = 4096;

/// As in a compiler, a name that is not a macro is 0.
pub fn holds(condition: &[Token], macros: &Macros, fuel: &mut usize) -> bool {
    let mut expanded = Vec::new();
    Expander::new(macros, fuel).expand(&resolve_defined(condition, macros), &mut expanded);
    let tokens = resolve_defined(&expanded, macros);
    tokens.len() <= MAX_TOKENS
        && Evaluator {
            tokens: &tokens,
            at: 0,
        }
        .choice()
            != 0
}

fn resolve_defined(tokens: &[Token], macros: &Macros) -> Vec<Token> {
    let mut out = Vec::with_capacity(tokens.len());
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        if token.is("defined") {
            let wrapped = usize::from(tokens.get(at + 1).is_some_and(|next| next.is("(")));
            let known = tokens
                .get(at + 1 + wrapped)
                .and_then(|name| macros.get(&name.text));
            out.push(token.with(TokenKind::Number, if known.is_some() { "1" } else { "0" }));
            at += 2 + 2 * wrapped;
        } else {
            out.push(token.clone());
            at += 1;
        }
    }
    out
}

struct Evaluator<'t> {
    tokens: &'t [Token],
    at: usize,
}

fn precedence(symbol: &str) -> Option<u8> {
    Some(match symbol {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | "<=" | ">" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

impl Evaluator<'_> {
    fn take(&mut self, text: &str) -> bool {
        let found = self.tokens.get(self.at).is_some_and(|token| token.is(text));
        self.at += usize::from(found);
        found
    }

    fn choice(&mut self) -> i128 {
        let condition = self.binary(1);
        if !self.take("?") {
            return condition;
        }
        let yes = self.choice();
        self.take(":");
        let no = self.choice();
        if condition != 0 { yes } else { no }
    }

    fn binary(&mut self, weakest: u8) -> i128 {
        let mut left = self.unary();
        while let Some(token) = self.tokens.get(self.at)
            && let Some(level) = precedence(&token.text).filter(|level| *level >= weakest)
        {
            self.at += 1;
            let right = self.binary(level + 1);
            left = match BinaryOp::from_symbol(&token.text) {
                Some(op) => op.apply(left, right).unwrap_or(0),
                None if token.is("&&") => (left != 0 && right != 0).into(),
                None => (left != 0 || right != 0).into(),
            };
        }
        left
    }

    fn unary(&mut self) -> i128 {
        let Some(token) = self.tokens.get(self.at) else {
            return 0;
        };
        self.at += 1;
        match (token.kind, token.text.as_str()) {
            (TokenKind::Number, text) => literal::integer(text).map_or(0, |(value, _)| value),
            (TokenKind::Char, text) => literal::character(text),
            (_, "!") => (self.unary() == 0).into(),
            (_, "-") => self.unary().wrapping_neg(),
            (_, "+") => self.unary(),
            (_, "~") => !self.unary(),
            (_, "(") => {
                let value = self.choice();
                self.take(")");
                value
            }
            (_, word) => {
                if self.tokens.get(self.at).is_some_and(|next| next.is("(")) {
                    self.at = closing(self.tokens, self.at) + 1;
                }
                (word == "true").into()
            }
        }
    }
}
