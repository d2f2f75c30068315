//! Checked arithmetic over named integers: launch sizes, argument values and a sweep's conditions.

mod evaluate;
mod parse;
mod simplify;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::support::diagnostic::{Error, Result};
use crate::support::text;
use evaluate::Fault;

pub type Names = BTreeMap<String, i64>;

/// An expression is parsed once and evaluated often. Its errors are [`Error::input`] with no place.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    text: String,
    root: Node,
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    Integer(i64),
    Real(f64),
    Name(String),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unary {
    Negate,
    Not,
    Complement,
    Abs,
    Sqrt,
    Log2,
    NextPow2,
    IsPow2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    Xor,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
    Min,
    Max,
    CeilDiv,
    RoundUp,
    Gcd,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self> {
        match parse::parse(text) {
            Ok(root) => Ok(Self { text: text.trim().into(), root }),
            Err(why) => Err(Error::input(format!("cannot read `{}`: {why}", text::clip(text, 80)))),
        }
    }

    /// It computes in 64-bit integers, and divides as C does. Overflow and division by zero are errors.
    pub fn eval(&self, names: &Names) -> Result<i64> {
        self.root.integer(names).map_err(|fault| self.explain(fault, names))
    }

    /// Whether the value is not zero.
    pub fn holds(&self, names: &Names) -> Result<bool> {
        Ok(self.eval(names)? != 0)
    }

    /// It computes in floating point, so that `1 / sqrt(d)` is not 0 for a float argument.
    pub fn eval_real(&self, names: &Names) -> Result<f64> {
        self.root.real(names).map_err(|fault| self.explain(fault, names))
    }

    /// Each name that it uses, once.
    pub fn names(&self) -> Vec<&str> {
        let (mut found, mut open) = (Vec::new(), vec![&self.root]);
        while let Some(node) = open.pop() {
            match node {
                Node::Name(name) if !found.contains(&name.as_str()) => found.push(name.as_str()),
                Node::Unary(_, operand) => open.push(operand),
                Node::Binary(_, operands) => open.extend(operands.iter().rev()),
                Node::Choice(operands) => open.extend(operands.iter().rev()),
                _ => {}
            }
        }
        found
    }

    /// Refuses an unknown name even where evaluation would pass it by, as in `0 && typo`.
    pub fn check_names(&self, names: &Names) -> Result<()> {
        match self.names().into_iter().find(|name| !names.contains_key(*name)) {
            Some(unknown) => Err(self.explain(Fault::Unknown(unknown), names)),
            None => Ok(()),
        }
    }

    fn explain(&self, fault: Fault, names: &Names) -> Error {
        let values = self.names().into_iter().filter_map(|name| Some(format!("{name} = {}", names.get(name)?)));
        let values = values.collect::<Vec<_>>().join(", ");
        let given = if values.is_empty() { values } else { format!(" with {values}") };
        let expr = text::clip(&self.text, 80);
        Error::input(match fault {
            Fault::Unknown(name) => {
                let hint = text::did_you_mean(name, names.keys().map(String::as_str));
                let define = format!("; give it a whole number as `param.{name}` or `define.{name}`");
                let within = if name == self.text { String::new() } else { format!(" in `{expr}`") };
                format!("`{name}`{within} has no value{}", if hint.is_empty() { define } else { hint })
            }
            Fault::Overflow => format!("`{expr}` overflows 64 bits{given}"),
            Fault::ZeroDivisor => format!("`{expr}` divides by zero{given}"),
            Fault::Domain(what) => format!("`{expr}` has {what}{given}"),
            Fault::Fraction(value) => format!("`{expr}` must be in whole numbers, and {value} is not one"),
        })
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self { text: value.to_string(), root: Node::Integer(value) }
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self { text: format!("{value:?}"), root: Node::Real(value) }
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names() -> Names {
        Names::from([("n".into(), 1000), ("BM".into(), 64), ("zero".into(), 0)])
    }

    fn eval(text: &str) -> Result<i64> {
        Expr::parse(text)?.eval(&names())
    }

    #[test]
    fn values_are_those_of_c() {
        let cases = [
            ("1 + 2 * 3 - 4", 3),
            ("100 / 10 / 5", 2),
            ("-7 / 2", -3),
            ("1 << 2 + 1", 8),
            ("2 ** 3 ** 2", 512),
            ("-2 ** 2", -4),
            ("ceil_div(n, 256)", 4),
            ("ceil_div(-7, 2)", -3),
            ("round_up(n, BM)", 1024),
            ("min(n, BM, 70) + max(1, 2)", 66),
            ("n % BM == 0 || BM > 32 && !zero", 1),
            ("not n < 5 and true", 1),
            ("zero != 0 && n / zero > 1", 0),
            ("zero ? 1 : BM > 1 ? 2 : 3", 2),
            ("0x10 + 1_000 + 1e3 + 4u", 2020),
            ("define.BM + param.n", 1064),
            ("next_pow2(n) + log2(BM) + sqrt(n) + gcd(n, BM) + is_pow2(BM)", 1070),
        ];
        for (text, value) in cases {
            assert_eq!(eval(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = "(".repeat(200) + "1" + &")".repeat(200);
        let cases = [
            ("n / zero", "divides by zero with n = 1000, zero = 0"),
            ("n ** 7", "overflows"),
            ("1 << 63", "overflows"),
            ("bm * 2", "did you mean `BM`"),
            ("width", "`param.width`"),
            ("ceildiv(n, 2)", "did you mean `ceil_div`"),
            ("ceil_div(n)", "takes 2"),
            ("n * 0.5", "whole numbers"),
            ("2 ^ 10", "**"),
            ("1 < n < 5", "&&"),
            ("n = 4", "=="),
            ("(n", "`)`"),
            ("", "a number or a name"),
            (&deep, "nested"),
        ];
        for (text, part) in cases {
            let error = eval(text).unwrap_err();
            assert!(error.message().contains(part), "{text}: {error}");
        }
        assert!(Expr::parse("0 && typo").unwrap().check_names(&names()).is_err());
    }

    #[test]
    fn a_float_argument_divides_exactly() {
        assert_eq!(Expr::parse("1 / sqrt(BM) + ceil_div(n, 256)").unwrap().eval_real(&names()), Ok(4.125));
    }

    #[test]
    fn no_text_panics() {
        let words = "n zero 1 0 63 9223372036854775807 1.5 - + * / % ** << >> ( ) , ? : ! ~ < == && min( sqrt( \
                     ceil_div( round_up( next_pow2( gcd( é 0x";
        let (words, mut random) = (words.split(' ').collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
        let mut valid = 0;
        for _ in 0..50_000 {
            let text: Vec<_> = (0..random.usize(1..8)).map(|_| words[random.usize(..words.len())]).collect();
            if let Ok(expr) = Expr::parse(&text.join(" ")) {
                valid += usize::from(expr.eval(&names()).is_ok() | expr.eval_real(&names()).is_ok());
                assert_eq!(Expr::parse(&expr.to_string()), Ok(expr));
            }
        }
        assert!(valid > 1000);
    }
}
