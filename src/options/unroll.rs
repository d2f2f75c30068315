//! The values of `unroll.LINE`.

use super::Value;

/// The count that stands for a `#pragma unroll` without one.
pub const FULL: &str = "full";

/// The counts worth trying, in order.
pub fn steps() -> Vec<Value> {
    [1, 2, 4, 8, 16, 32].map(Value::Int).into_iter().chain([FULL.into()]).collect()
}

/// The error says what a count is.
pub(super) fn count(text: &str) -> Result<Value, String> {
    // The compiler takes an `int`.
    match text.parse::<i32>() {
        Ok(count) if count > 0 => Ok(Value::Int(count.into())),
        _ if text.eq_ignore_ascii_case(FULL) => Ok(FULL.into()),
        _ => Err(format!("it takes 1 for no unrolling, a larger whole number, or {FULL}")),
    }
}
