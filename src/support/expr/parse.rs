//! The grammar of expressions: C's operators and precedence, with the Python spellings that tuning scripts use.

use super::{Binary, Node, Unary};
use crate::support::text;

/// These two bound the depth of the tree, and so the stack that evaluating it takes.
const MAX_NESTING: usize = 48;
const MAX_OPERANDS: usize = 400;

const EQUALITY: u8 = 6;
const ORDER: u8 = 7;
pub const PREFIX: u8 = 11;

/// Spelling, precedence and meaning. A spelling comes before any that it starts with.
pub const INFIX: [(&str, u8, Binary); 21] = [
    ("||", 1, Binary::Or),
    ("or", 1, Binary::Or),
    ("&&", 2, Binary::And),
    ("and", 2, Binary::And),
    ("|", 4, Binary::BitOr),
    ("&", 5, Binary::BitAnd),
    ("==", EQUALITY, Binary::Equal),
    ("!=", EQUALITY, Binary::Unequal),
    ("<<", 8, Binary::ShiftLeft),
    (">>", 8, Binary::ShiftRight),
    ("<=", ORDER, Binary::AtMost),
    (">=", ORDER, Binary::AtLeast),
    ("<", ORDER, Binary::Less),
    (">", ORDER, Binary::Greater),
    ("+", 9, Binary::Add),
    ("-", 9, Binary::Subtract),
    ("**", 12, Binary::Power),
    ("*", 10, Binary::Multiply),
    ("//", 10, Binary::Divide),
    ("/", 10, Binary::Divide),
    ("%", 10, Binary::Remainder),
];

/// Each has the precedence of its operand: `not` takes in a whole comparison, as in Python.
pub const PREFIXES: [(&str, u8, Unary); 4] =
    [("-", PREFIX, Unary::Negate), ("!", PREFIX, Unary::Not), ("~", PREFIX, Unary::Complement), ("not", 3, Unary::Not)];

#[derive(Clone, Copy)]
pub enum Function {
    One(Unary),
    Two(Binary),
    Many(Binary),
}

pub const FUNCTIONS: [(&str, Function); 13] = [
    ("ceil_div", Function::Two(Binary::CeilDiv)),
    ("cdiv", Function::Two(Binary::CeilDiv)),
    ("round_up", Function::Two(Binary::RoundUp)),
    ("pow", Function::Two(Binary::Power)),
    ("xor", Function::Two(Binary::Xor)),
    ("min", Function::Many(Binary::Min)),
    ("max", Function::Many(Binary::Max)),
    ("gcd", Function::Many(Binary::Gcd)),
    ("abs", Function::One(Unary::Abs)),
    ("sqrt", Function::One(Unary::Sqrt)),
    ("log2", Function::One(Unary::Log2)),
    ("next_pow2", Function::One(Unary::NextPow2)),
    ("is_pow2", Function::One(Unary::IsPow2)),
];

pub fn parse(text: &str) -> Result<Node, String> {
    let mut parser = Parser { rest: text.trim(), nesting: 0, operands: 0 };
    let root = parser.choice()?;
    if parser.rest.is_empty() { Ok(root) } else { Err(parser.unexpected("an operator")) }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
    operands: usize,
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}

impl<'a> Parser<'a> {
    fn sees(&self, token: &str) -> bool {
        self.rest.strip_prefix(token).is_some_and(|after| !(token.ends_with(in_word) && after.starts_with(in_word)))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.chars().next() {
            None => format!("expected {wanted} at its end"),
            Some('^') => "`^` could mean two things; write `a ** b` for a power, or `xor(a, b)`".into(),
            Some('=') => "write `==` to compare".into(),
            Some(_) => format!("expected {wanted} at `{}`", text::clip(self.rest, 16)),
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Node, String>) -> Result<Node, String> {
        if self.nesting == MAX_NESTING {
            return Err("it is nested too deeply".into());
        }
        self.nesting += 1;
        let node = parse(self);
        self.nesting -= 1;
        node
    }

    fn choice(&mut self) -> Result<Node, String> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.nested(Self::choice)?;
        self.expect(":")?;
        Ok(Node::Choice(Box::new([condition, yes, self.nested(Self::choice)?])))
    }

    /// Takes in operators of precedence `lowest` and higher.
    fn binary(&mut self, lowest: u8) -> Result<Node, String> {
        let mut left = self.operand()?;
        let mut previous = 0;
        while let Some(&(token, level, operator)) = INFIX.iter().find(|(token, ..)| self.sees(token)) {
            if level < lowest {
                break;
            }
            if level == previous && matches!(level, EQUALITY | ORDER) {
                return Err("comparisons do not chain; join them with `&&`".into());
            }
            self.take(token.len());
            let right = self.nested(|parser| parser.binary(level + u8::from(operator != Binary::Power)))?;
            left = Node::Binary(operator, Box::new([left, right]));
            previous = level;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, String> {
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return Err(format!("it has more than {MAX_OPERANDS} terms"));
        }
        if let Some(&(_, level, operator)) = PREFIXES.iter().find(|(token, ..)| self.eat(token)) {
            return Ok(Node::Unary(operator, Box::new(self.nested(|parser| parser.binary(level))?)));
        }
        if self.eat("(") {
            let inner = self.nested(Self::choice)?;
            self.expect(")")?;
            return Ok(inner);
        }
        match self.word() {
            "" => Err(self.unexpected("a number or a name")),
            "true" | "True" => Ok(Node::Integer(1)),
            "false" | "False" => Ok(Node::Integer(0)),
            word if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => number(word),
            word if self.eat("(") => self.call(word),
            word => Ok(Node::Name(word.strip_prefix("param.").or(word.strip_prefix("define.")).unwrap_or(word).into())),
        }
    }

    fn word(&mut self) -> &'a str {
        let end_from = |start: usize| self.rest[start..].find(|c| !in_word(c)).map_or(self.rest.len(), |n| start + n);
        let (word, after) = self.rest.split_at(end_from(0));
        let mantissa = word.strip_suffix(['e', 'E']).is_some_and(|digits| digits.parse::<f64>().is_ok());
        self.take(if mantissa && after.starts_with(['-', '+']) { end_from(word.len() + 1) } else { word.len() })
    }

    fn call(&mut self, name: &str) -> Result<Node, String> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let known = FUNCTIONS.map(|(name, _)| name);
            let hint = text::did_you_mean(name, known);
            let way_out = if hint.is_empty() { format!("; there are {}", known.join(", ")) } else { hint };
            return Err(format!("there is no function `{name}`{way_out}"));
        };
        let first = self.nested(Self::choice)?;
        let mut others = Vec::new();
        while self.eat(",") {
            others.push(self.nested(Self::choice)?);
        }
        self.expect(")")?;
        match (function, others.len()) {
            (Function::One(operator), 0) => Ok(Node::Unary(operator, Box::new(first))),
            (Function::Two(operator), 1) | (Function::Many(operator), 1..) => {
                Ok(others.into_iter().fold(first, |left, right| Node::Binary(operator, Box::new([left, right]))))
            }
            (Function::One(_), _) => Err(format!("`{name}` takes 1 argument")),
            (Function::Two(_), _) => Err(format!("`{name}` takes 2 arguments")),
            (Function::Many(_), _) => Err(format!("`{name}` takes 2 or more arguments")),
        }
    }
}

/// C's suffixes are allowed, since sizes get pasted from source.
fn number(word: &str) -> Result<Node, String> {
    let lower = word.to_ascii_lowercase().replace('_', "");
    let digits = lower.trim_end_matches(['u', 'l']);
    let node = match digits.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok().map(Node::Integer),
        None if digits.bytes().all(|b| b.is_ascii_digit()) => digits.parse().ok().map(Node::Integer),
        None => digits.trim_end_matches('f').parse().ok().map(Node::Real),
    };
    node.ok_or_else(|| format!("`{word}` is not a number that fits in 64 bits"))
}
