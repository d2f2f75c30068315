//! The value of an expression's tree, in integers or in floating point.

use super::{Binary, Names, Node, Unary};

/// Why there is no value. It is cheap to make, since a sweep may meet millions.
pub enum Fault<'a> {
    Unknown(&'a str),
    Overflow,
    ZeroDivisor,
    Domain(&'static str),
    Fraction(f64),
}

impl Node {
    pub fn integer(&self, names: &Names) -> Result<i64, Fault<'_>> {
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
    pub fn real(&self, names: &Names) -> Result<f64, Fault<'_>> {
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
