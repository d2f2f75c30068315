//! Finds the settings that a kernel's launch bounds follow, by compiling it with each of them changed.

use super::sizes::Size;
use crate::asm::Kernel;
use crate::engine::{Compiled, Workspace};
use crate::options::Key;
use crate::support::expr::Names;
use crate::support::pool;
use crate::support::process::Cancel;

/// How the bounds change with one setting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dependence {
    Proportional,
    Inverse,
    Unrelated,
}

impl Workspace {
    /// The threads of `__launch_bounds__`, as a product of settings where they are one.
    pub(super) fn launch_bound(&self, compiled: &Compiled, kernel: &Kernel, settings: &Names) -> Option<Size> {
        let threads = u64::from(kernel.max_threads?);
        let mut candidates = Vec::new();
        for (name, value) in settings.clone() {
            let keys = [Key::param(&name), Key::define(&name)];
            let key = keys.into_iter().find(|key| compiled.settings.get(key).is_some());
            if let Some(key) = key
                && (1..=1024).contains(&value)
            {
                candidates.push((name, key, value));
            }
        }
        let found = pool::map(&candidates, |(_, key, value)| self.dependence(compiled, key, *value, threads));

        let (mut factors, mut divisors) = (Vec::new(), Vec::new());
        let (mut numerator, mut denominator) = (threads, 1_u64);
        for ((name, _, value), dependence) in candidates.iter().zip(found) {
            if dependence == Dependence::Proportional {
                factors.push(name.clone());
                denominator = denominator.saturating_mul(*value as u64);
            } else if dependence == Dependence::Inverse {
                divisors.push(name.clone());
                numerator = numerator.saturating_mul(*value as u64);
            }
        }
        // The rest is the constant that makes the product come out as the bounds.
        if numerator.is_multiple_of(denominator) {
            if numerator > denominator || factors.is_empty() {
                factors.push((numerator / denominator).to_string());
            }
        } else if denominator.is_multiple_of(numerator) {
            divisors.push((denominator / numerator).to_string());
        } else {
            return Some(Size::fixed(threads));
        }
        divisors.insert(0, factors.join(" * "));
        Some(Size { value: threads, formula: divisors.join(" / ") })
    }

    /// Twice or half the value may not compile, so both are tried.
    fn dependence(&self, compiled: &Compiled, key: &Key, value: i64, threads: u64) -> Dependence {
        let halved = if value % 2 == 0 { Some(value / 2) } else { None };
        for other in halved.into_iter().chain([2 * value]) {
            let own = compiled.settings.clone().with(key, other);
            let Ok(changed) = self.compile_one_of_many(&own, &Cancel::default()) else { continue };
            let Some(other_threads) = changed.kernel().ok().and_then(|kernel| kernel.max_threads) else { continue };
            let (other_threads, value, other) = (u64::from(other_threads), value as u64, other as u64);
            return if other_threads * value == threads * other {
                Dependence::Proportional
            } else if other_threads * other == threads * value {
                Dependence::Inverse
            } else {
                Dependence::Unrelated
            };
        }
        Dependence::Unrelated
    }
}
