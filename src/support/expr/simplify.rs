//! Writes an integer expression as a person would: constants worked out, and `ceil_div` by its name.

use std::fmt;

use super::parse::{FUNCTIONS, Function, INFIX, PREFIX, PREFIXES};
use super::{Binary, Expr, Names, Node};

/// Readers do not know the precedence of shifts and of all that binds less.
const SUM: u8 = 9;

impl Expr {
    /// It has the same value in integers, wherever the sizes that it divides are positive.
    pub fn simplified(&self) -> Self {
        self.root.simplified().into_expr()
    }

    /// The same expression without needless parentheses.
    pub fn tidied(&self) -> Self {
        self.root.clone().into_expr()
    }

    /// The quotient, with `divisor` taken out of a factor where one has it.
    pub fn divided_by(&self, divisor: i64) -> Self {
        let quotient = self.root.exact_quotient(divisor);
        quotient.unwrap_or(binary(Binary::Divide, self.root.clone(), Node::Integer(divisor))).simplified().into_expr()
    }
}

fn binary(operator: Binary, left: Node, right: Node) -> Node {
    Node::Binary(operator, Box::new([left, right]))
}

impl Node {
    fn into_expr(self) -> Expr {
        Expr { text: self.to_string(), root: self }
    }

    fn simplified(&self) -> Self {
        if let Ok(value) = self.integer(&Names::new()) {
            return Self::Integer(value);
        }
        match self {
            Self::Unary(operator, operand) => Self::Unary(*operator, operand.simplified().into()),
            Self::Choice(parts) => Self::Choice(parts.each_ref().map(Self::simplified).into()),
            Self::Binary(operator, operands) => match (*operator, operands[0].simplified(), operands[1].simplified()) {
                (Binary::Multiply | Binary::Divide, only, Self::Integer(1)) => only,
                (Binary::Multiply, Self::Integer(1), only) => only,
                (Binary::Divide, dividend, divisor) => match dividend.before_rounding_up(&divisor) {
                    Some(size) => binary(Binary::CeilDiv, size, divisor),
                    None => binary(Binary::Divide, dividend, divisor),
                },
                (operator, left, right) => binary(operator, left, right),
            },
            _ => self.clone(),
        }
    }

    /// The `n` of `n + divisor - 1`, in whatever order that is written.
    fn before_rounding_up(&self, divisor: &Self) -> Option<Self> {
        let (mut terms, mut constant) = (Vec::new(), 0);
        self.add_terms(&mut terms, &mut constant);
        if let Self::Integer(divisor) = divisor {
            constant -= i128::from(*divisor);
        } else {
            terms.remove(terms.iter().rposition(|term| term == divisor)?);
        }
        if constant != -1 {
            return None;
        }
        terms.into_iter().reduce(|sum, term| binary(Binary::Add, sum, term))
    }

    fn add_terms(&self, terms: &mut Vec<Self>, constant: &mut i128) {
        match self {
            Self::Integer(value) => *constant += i128::from(*value),
            Self::Binary(Binary::Add, operands) => operands.iter().for_each(|term| term.add_terms(terms, constant)),
            Self::Binary(Binary::Subtract, operands) => match operands[1] {
                Self::Integer(value) => {
                    operands[0].add_terms(terms, constant);
                    *constant -= i128::from(value);
                }
                _ => terms.push(self.clone()),
            },
            _ => terms.push(self.clone()),
        }
    }

    fn exact_quotient(&self, divisor: i64) -> Option<Self> {
        match self {
            Self::Integer(value) if value.checked_rem(divisor) == Some(0) => Some(Self::Integer(value / divisor)),
            Self::Binary(Binary::Multiply, factors) => {
                let [left, right] = (**factors).clone();
                if left != Self::Integer(divisor)
                    && let Some(right) = right.exact_quotient(divisor)
                {
                    return Some(binary(Binary::Multiply, left, right));
                }
                Some(binary(Binary::Multiply, left.exact_quotient(divisor)?, right))
            }
            _ => None,
        }
    }

    /// The spelling and the precedence of its operator, if that stands between the operands.
    fn infix(&self) -> Option<(&'static str, u8)> {
        let Self::Binary(operator, _) = self else { return None };
        let mut spellings = INFIX.iter().filter(|(sign, ..)| !matches!(*sign, "//" | "**"));
        spellings.find(|(.., known)| known == operator).map(|&(sign, level, _)| (sign, level))
    }

    /// Its text as an operand, in parentheses if it binds less than `level`.
    fn operand(&self, level: u8) -> String {
        let binds_less = self.infix().is_some_and(|(_, own)| own < level || (level < SUM && own <= SUM));
        if binds_less || matches!(self, Self::Choice(_)) { format!("({self})") } else { self.to_string() }
    }

    fn function_name(&self) -> &'static str {
        let is_own = |function: &Function| match (function, self) {
            (Function::One(known), Self::Unary(operator, _)) => known == operator,
            (Function::Two(known) | Function::Many(known), Self::Binary(operator, _)) => known == operator,
            _ => false,
        };
        FUNCTIONS.iter().find(|(_, function)| is_own(function)).map_or("", |(name, _)| name)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Name(name) => f.write_str(name),
            Self::Unary(operator, operand) => match PREFIXES.iter().find(|(.., known)| known == operator) {
                Some((sign, ..)) => write!(f, "{sign}{}", operand.operand(PREFIX)),
                None => write!(f, "{}({operand})", self.function_name()),
            },
            Self::Binary(_, operands) => match self.infix() {
                Some((sign, level)) => {
                    write!(f, "{} {sign} {}", operands[0].operand(level), operands[1].operand(level + 1))
                }
                None => write!(f, "{}({}, {})", self.function_name(), operands[0], operands[1]),
            },
            Self::Choice(parts) => {
                write!(f, "{} ? {} : {}", parts[0].operand(0), parts[1].operand(0), parts[2].operand(0))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_simpler_text_has_the_same_value() {
        let names = Names::from([("n".into(), 1000), ("b".into(), 64)]);
        for (text, simpler) in [
            ("((n) + (256) - 1) / (256)", "ceil_div(n, 256)"),
            ("(b - 1 + n * n) / b", "ceil_div(n * n, b)"),
            ("(n + 256) / 256", "(n + 256) / 256"),
            ("(n - b - 1) / b", "(n - b - 1) / b"),
            ("n / (b * 2) - (n - b)", "n / (b * 2) - (n - b)"),
            ("(1 << 4) * n * 1", "16 * n"),
            ("(n + 31) & ~31", "(n + 31) & -32"),
            ("n < b ? -(n + 1) : min(n, b >> 1)", "(n < b) ? -(n + 1) : min(n, b >> 1)"),
        ] {
            let expr = Expr::parse(text).unwrap();
            assert_eq!(expr.simplified().to_string(), simpler);
            assert_eq!(Expr::parse(simpler).unwrap().eval(&names), expr.eval(&names), "{text}");
        }
    }

    #[test]
    fn a_divisor_is_taken_out_of_a_factor() {
        for (bytes, elements) in [("4 * n * 8", "4 * n * 2"), ("4 * (n * 8)", "n * 8"), ("n + 4", "(n + 4) / 4")] {
            assert_eq!(Expr::parse(bytes).unwrap().divided_by(4).to_string(), elements);
        }
    }
}
