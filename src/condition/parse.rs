//! The grammar of conditions, loosest first: `or`, `and`, `not`, comparisons.

use std::cmp::Ordering::{Equal, Greater, Less};

use serde_json::Value;

use super::{Expression, Operand, Operator};
use crate::error::excerpt;

const DEEPEST: usize = 64;

/// Longer symbols come before those that they start with.
const OPERATORS: [(&str, Operator); 10] = [
    ("===", Operator::Equal),
    ("!==", Operator::NotEqual),
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    (">=", Operator::Order(Greater, Equal)),
    ("<=", Operator::Order(Less, Equal)),
    (">", Operator::Order(Greater, Greater)),
    ("<", Operator::Order(Less, Less)),
    ("in", Operator::In),
    ("contains", Operator::Contains),
];
const KEYWORDS: [&str; 5] = ["and", "or", "not", "in", "contains"];

type Parsed<T> = Result<T, String>;

pub fn expression(text: &str) -> Parsed<Expression> {
    let mut parser = Parser { rest: text.trim(), depth: 0 };
    let expression = parser.any()?;
    if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("and, or or a comparison")) }
}

struct Parser<'a> {
    /// Never starts with white space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self) -> Parsed<Expression> {
        self.series(["or", "||"], Self::all).map(Expression::Any)
    }

    fn all(&mut self) -> Parsed<Expression> {
        self.series(["and", "&&"], Self::term).map(Expression::All)
    }

    fn series(
        &mut self,
        joins: [&str; 2],
        part: fn(&mut Self) -> Parsed<Expression>,
    ) -> Parsed<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while joins.iter().any(|join| self.take(join)) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn term(&mut self) -> Parsed<Expression> {
        self.depth += 1;
        let term = if self.depth > DEEPEST {
            return Err(format!("it nests deeper than the limit of {DEEPEST}"));
        } else if self.take("not") || self.take("!") {
            Expression::Not(Box::new(self.term()?))
        } else if self.take("(") {
            let inner = self.any()?;
            if self.take(")") { inner } else { return Err(self.expected("a closing parenthesis")) }
        } else {
            self.comparison()?
        };
        self.depth -= 1;
        Ok(term)
    }

    fn comparison(&mut self) -> Parsed<Expression> {
        let left = self.operand(|word| Operand::Variable(word.into()))?;
        let negated = self.take("not");
        let Some((_, operator)) = OPERATORS.into_iter().find(|(symbol, _)| self.take(symbol)) else {
            return if negated { Err(self.expected("in or contains")) } else { Ok(Expression::IsTrue(left)) };
        };
        let compare =
            Expression::Compare(left, operator, self.operand(|word| Operand::Literal(word.into()))?);
        Ok(if negated { Expression::Not(Box::new(compare)) } else { compare })
    }

    fn operand(&mut self, bare_word: fn(&str) -> Operand) -> Parsed<Operand> {
        for (open, close) in [("{{", "}}"), ("'{{", "}}'"), ("\"{{", "}}\"")] {
            if let Some(name) = self.enclosed(open, close)? {
                return Ok(Operand::Variable(name.trim().into()));
            }
        }
        for quote in ["'", "\""] {
            if let Some(text) = self.enclosed(quote, quote)? {
                return Ok(Operand::Literal(text.into()));
            }
        }
        let word = self.word();
        if word.is_empty() || KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword)) {
            return Err(self.expected("a value"));
        }
        self.skip(word.len());
        let literal = serde_json::from_str::<Value>(&word.to_ascii_lowercase()).ok();
        let number = || word.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
        Ok(literal.or_else(number).map_or_else(|| bare_word(word), Operand::Literal))
    }

    fn enclosed(&mut self, open: &str, close: &str) -> Parsed<Option<&'a str>> {
        let Some(rest) = self.rest.strip_prefix(open) else { return Ok(None) };
        let (inner, _) = rest.split_once(close).ok_or_else(|| format!("{open} is never closed"))?;
        if inner.contains("{{") {
            return Err("a {{slot}} must stand alone, not within other text".into());
        }
        self.skip(open.len() + inner.len() + close.len());
        Ok(Some(inner))
    }

    fn word(&self) -> &'a str {
        let end = self.rest.find(|c: char| c.is_whitespace() || "()<>=!&|'\"{}[],".contains(c));
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    /// Passes over a symbol, or a whole word in any case.
    fn take(&mut self, token: &str) -> bool {
        let is_word = token.starts_with(char::is_alphabetic);
        let found =
            if is_word { self.word().eq_ignore_ascii_case(token) } else { self.rest.starts_with(token) };
        if found {
            self.skip(token.len());
        }
        found
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before \"{}\"", excerpt(rest)),
        }
    }
}
