//! What `run` did.

use serde_json::{Value, json};

use super::timing::duration;
use crate::asm::names;
use crate::engine::swap::Report;
use crate::support::text;

pub fn text(report: &Report, variant: &str) -> String {
    if report.replaced == 0 {
        return String::new();
    }
    let Report { replaced, left_alone, .. } = report;
    let (name, wall) = (names::abbreviated(&report.kernel, 60), duration(report.wall.as_secs_f64() * 1e6));
    let kernel = report.kernel_us.map_or(String::new(), |us| format!(", and the kernel {}", duration(us)));
    let all = replaced + left_alone;
    text::printable_lines(&format!(
        "replaced {replaced} of {all} launches with {variant} ({name}); the program took {wall}{kernel}"
    ))
}

pub fn json(report: &Report, variant: &str) -> Value {
    json!({
        "variant": variant,
        "replaced": report.replaced,
        "left_alone": report.left_alone,
        "kernel_us": report.kernel_us,
        "program_s": report.wall.as_secs_f64(),
        "exit_status": report.exit_status,
    })
}
