//! Checked arithmetic over named integers: launch sizes, argument values and a sweep's conditions.

mod parse;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::support::diagnostic::{Error, Result};
use crate::support::text;

pub type Names = BTreeMap<String, i64>;

/// Parsed once, evaluated often. Its errors are [`Error::input`] with no place.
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

/// Why a value could not be had. Cheap to make, since a sweep may meet millions.
enum Fault<'a> {
    Unknown(&'a str),
    Overflow,
    ZeroDivisor,
    Domain(&'static str),
    Fraction(f64),
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self> {
        match parse::parse(text) {
            Ok(root) => Ok(Self { text: text.trim().into(), root }),
            Err(why) => Err(Error::input(format!("cannot read `{}`: {why}", text::clip(text, 80)))),
        }
    }

    /// In 64-bit integers, dividing as C does. Overflow and division by zero are errors.
    pub fn eval(&self, names: &Names) -> Result<i64> {
        self.root.integer(names).map_err(|fault| self.explain(fault, names))
    }

    /// Whether the value is not zero.
    pub fn holds(&self, names: &Names) -> Result<bool> {
        Ok(self.eval(names)? != 0)
    }

    /// In floating point, for a float argument: `1 / sqrt(d)` is not 0 there.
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
        let unknown = self.names().into_iter().find(|name| !names.contains_key(*name));
        unknown.map_or(Ok(()), |name| Err(self.explain(Fault::Unknown(name), names)))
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

impl Node {
    fn integer(&self, names: &Names) -> Result<i64, Fault<'_>> {
        match self {
            Self::Integer(value) => Ok(*value),
            // 1e6 is a handy way to write a size.
            Self::Real(value) if value.fract() != 0.0 => Err(Fault::Fraction(*value)),
            Self::Real(value) => i64::try_from(*value as i128).map_err(|_| Fault::Overflow),
            Self::Name(name) => names.get(name).copied().ok_or(Fault::Unknown(name)),
            Self::Unary(operator, operand) => operator.integer(operand.integer(names)?),
            Self::Binary(operator, operands) => match (operator, operands[0].integer(names)?) {
                (Binary::And, 0) => Ok(0),
                (Binary::Or, left) if left != 0 => Ok(1),
                (_, left) => operator.integer(left, operands[1].integer(names)?),
            },
            Self::Choice(parts) => parts[if parts[0].integer(names)? != 0 { 1 } else { 2 }].integer(names),
        }
    }

    /// Operators that only make sense on integers keep their integer meaning.
    fn real(&self, names: &Names) -> Result<f64, Fault<'_>> {
        let whole = || self.integer(names).map(|value| value as f64);
        match self {
            Self::Real(value) => Ok(*value),
            Self::Unary(Unary::Negate, operand) => Ok(-operand.real(names)?),
            Self::Unary(Unary::Abs, operand) => Ok(operand.real(names)?.abs()),
            Self::Unary(operator @ (Unary::Sqrt | Unary::Log2), operand) => match operand.real(names)? {
                ..0.0 => Err(Fault::Domain("the root or logarithm of a negative number")),
                value => Ok(if *operator == Unary::Sqrt { value.sqrt() } else { value.log2() }),
            },
            Self::Binary(operator, operands) => {
                let apply: fn(f64, f64) -> f64 = match operator {
                    Binary::Add => |a, b| a + b,
                    Binary::Subtract => |a, b| a - b,
                    Binary::Multiply => |a, b| a * b,
                    Binary::Divide => |a, b| a / b,
                    Binary::Power => f64::powf,
                    Binary::Min => f64::min,
                    Binary::Max => f64::max,
                    _ => return whole(),
                };
                match (operands[0].real(names)?, operands[1].real(names)?) {
                    (_, 0.0) if *operator == Binary::Divide => Err(Fault::ZeroDivisor),
                    (left, right) => Ok(apply(left, right)),
                }
            }
            Self::Choice(parts) => parts[if parts[0].integer(names)? != 0 { 1 } else { 2 }].real(names),
            _ => whole(),
        }
    }
}

impl Unary {
    fn integer(self, x: i64) -> Result<i64, Fault<'static>> {
        let value = match self {
            Self::Negate => x.checked_neg(),
            Self::Not => Some((x == 0).into()),
            Self::Complement => Some(!x),
            Self::Abs => x.checked_abs(),
            Self::Sqrt => return x.checked_isqrt().ok_or(Fault::Domain("the root of a negative number")),
            Self::Log2 => return x.checked_ilog2().map(i64::from).ok_or(Fault::Domain("the logarithm of 0 or less")),
            Self::NextPow2 => (x.max(1) as u64).next_power_of_two().try_into().ok(),
            Self::IsPow2 => Some((x > 0 && x.count_ones() == 1).into()),
        };
        value.ok_or(Fault::Overflow)
    }
}

impl Binary {
    fn integer(self, a: i64, b: i64) -> Result<i64, Fault<'static>> {
        let ceil_div = || a.checked_div(b).map(|q| q + i64::from(a % b != 0 && (a < 0) == (b < 0)));
        let value = match self {
            Self::Divide | Self::Remainder | Self::CeilDiv | Self::RoundUp if b == 0 => return Err(Fault::ZeroDivisor),
            Self::Power if b < 0 => return Err(Fault::Domain("a negative power")),
            Self::ShiftLeft | Self::ShiftRight if !(0..64).contains(&b) => {
                return Err(Fault::Domain("a shift outside 0 to 63"));
            }
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            Self::Power => b.try_into().ok().and_then(|b| a.checked_pow(b)),
            Self::ShiftLeft => (i128::from(a) << b).try_into().ok(),
            Self::ShiftRight => Some(a >> b),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::Less => Some((a < b).into()),
            Self::AtMost => Some((a <= b).into()),
            Self::Greater => Some((a > b).into()),
            Self::AtLeast => Some((a >= b).into()),
            Self::Equal => Some((a == b).into()),
            Self::Unequal => Some((a != b).into()),
            Self::And => Some((a != 0 && b != 0).into()),
            Self::Or => Some((a != 0 || b != 0).into()),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::CeilDiv => ceil_div(),
            Self::RoundUp => ceil_div().and_then(|q| q.checked_mul(b)),
            Self::Gcd => {
                let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                a.try_into().ok()
            }
        };
        value.ok_or(Fault::Overflow)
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
