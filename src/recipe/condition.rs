//! The `when` language: comparisons joined by `and`, `or` and `not`.

use crate::diagnostic::Diagnostic;
use anyhow::Result;
use serde::Deserialize;
use std::{cmp::Ordering, fmt, iter::Peekable, str::FromStr};

/// The subjects whose values come with the request, and the values that each can be compared with.
/// Standing alone, such a subject holds if it is set.
pub const VARIABLES: [(&str, &[&str]); 2] =
    [("export", &["rpm", "easybuild", "guix"]), ("only", &[])];

const MAX_TOKENS: usize = 256;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Condition {
    text: String,
    expression: Expression,
}

#[derive(Clone, Debug)]
enum Expression {
    Test(Test),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

/// `subject`, or `subject OPERATOR value`.
#[derive(Clone, Debug)]
pub struct Test {
    pub subject: String,
    pub comparison: Option<(Operator, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Operator {
    const SYMBOLS: [(&str, Self); 7] = [
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("<", Self::Less),
        (">", Self::Greater),
        ("=", Self::Equal),
    ];

    /// The operator at the start of `text`, and what follows it.
    pub(super) fn strip(text: &str) -> Option<(Self, &str)> {
        Self::SYMBOLS
            .iter()
            .find_map(|(symbol, op)| Some((*op, text.strip_prefix(symbol)?)))
    }

    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::Unequal => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::AtLeast => ordering.is_ge(),
        }
    }
}

impl Condition {
    /// Evaluates every test, with no short circuit, so that a mistake in any of them is reported.
    pub fn evaluate(&self, ask: &mut dyn FnMut(&Test) -> Result<bool>) -> Result<bool> {
        self.expression.evaluate(ask)
    }
}

impl Expression {
    fn evaluate(&self, ask: &mut dyn FnMut(&Test) -> Result<bool>) -> Result<bool> {
        match self {
            Self::Test(test) => ask(test),
            Self::Not(inner) => Ok(!inner.evaluate(ask)?),
            Self::All(operands) => {
                let mut holds = true;
                for operand in operands {
                    holds &= operand.evaluate(ask)?;
                }
                Ok(holds)
            }
            Self::Any(operands) => {
                let mut holds = false;
                for operand in operands {
                    holds |= operand.evaluate(ask)?;
                }
                Ok(holds)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Operator(Operator),
    Open,
    Close,
}

type Tokens<'a> = Peekable<std::vec::IntoIter<Token<'a>>>;

fn tokenize(text: &str) -> Result<Tokens<'_>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim();
    while let Some(first) = rest.chars().next() {
        let (token, after) = if let Some((operator, after)) = Operator::strip(rest) {
            (Token::Operator(operator), after)
        } else if first == '(' {
            (Token::Open, &rest[1..])
        } else if first == ')' {
            (Token::Close, &rest[1..])
        } else if first == '\'' || first == '"' {
            let (quoted, after) = rest[1..].split_once(first).ok_or("a quote is not closed")?;
            (Token::Quoted(quoted), after)
        } else {
            let in_word = |c: char| c.is_ascii_alphanumeric() || ".-_+~".contains(c);
            match rest.find(|c| !in_word(c)).unwrap_or(rest.len()) {
                0 => return Err(format!("unexpected `{first}`")),
                end => (Token::Word(&rest[..end]), &rest[end..]),
            }
        };
        tokens.push(token);
        if tokens.len() > MAX_TOKENS {
            return Err(format!(
                "it has more than the limit of {MAX_TOKENS} words and signs"
            ));
        }
        rest = after.trim_start();
    }
    Ok(tokens.into_iter().peekable())
}

fn separated(
    tokens: &mut Tokens,
    separator: &'static str,
    item: fn(&mut Tokens) -> Result<Expression, String>,
) -> Result<Vec<Expression>, String> {
    let mut items = vec![item(tokens)?];
    while tokens.next_if_eq(&Token::Word(separator)).is_some() {
        items.push(item(tokens)?);
    }
    Ok(items)
}

fn parse(text: &str) -> Result<Expression, String> {
    let mut tokens = tokenize(text)?;
    let expression = parse_or(&mut tokens)?;
    if tokens.next().is_some() {
        return Err("expected `and` or `or` between tests".into());
    }
    Ok(expression)
}

fn parse_or(tokens: &mut Tokens) -> Result<Expression, String> {
    separated(tokens, "or", parse_and).map(Expression::Any)
}

fn parse_and(tokens: &mut Tokens) -> Result<Expression, String> {
    separated(tokens, "and", parse_operand).map(Expression::All)
}

fn parse_operand(tokens: &mut Tokens) -> Result<Expression, String> {
    match tokens.next() {
        Some(Token::Word("not")) => Ok(Expression::Not(Box::new(parse_operand(tokens)?))),
        Some(Token::Open) => {
            let inner = parse_or(tokens)?;
            tokens
                .next_if_eq(&Token::Close)
                .ok_or("a parenthesis is not closed")?;
            Ok(inner)
        }
        Some(Token::Word(subject)) => {
            let mut comparison = None;
            if let Some(&Token::Operator(operator)) = tokens.peek() {
                let Some(Token::Word(value) | Token::Quoted(value)) = tokens.nth(1) else {
                    return Err(format!("`{subject}` is compared with nothing"));
                };
                comparison = Some((operator, value.to_owned()));
            }
            Ok(Expression::Test(Test {
                subject: subject.to_owned(),
                comparison,
            }))
        }
        _ => Err("a name is missing".into()),
    }
}

impl FromStr for Condition {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let expression = parse(text).map_err(|cause| {
            diagnostic!("bad condition: {cause}").hint("write one like `hip >= 6 and not tests`")
        })?;
        Ok(Self {
            text: text.to_owned(),
            expression,
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::document::string_type!(Condition);

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str) -> bool {
        let condition: Condition = text.parse().unwrap();
        condition
            .evaluate(&mut |test| Ok(test.subject == "yes"))
            .unwrap()
    }

    #[test]
    fn and_binds_tighter_than_or() {
        assert!(holds("yes or no and no"));
        assert!(!holds("(yes or no) and no"));
        assert!(holds("not no and yes>=2"));
    }

    #[test]
    fn malformed_conditions_are_refused() {
        for text in [
            "",
            "a >=",
            "a b",
            "(a",
            "a && b",
            "a == 'b",
            "é",
            &"(".repeat(100_000),
        ] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
