//! What `record` found.

use serde_json::{Value, json};

use super::recordings;
use crate::asm::names;
use crate::engine::record::{Report, Request};
use crate::record::{NOT_CHOSEN, RankedKernel};
use crate::support::diagnostic::Diagnostic;
use crate::support::{files, text};

pub fn text(report: &Report, request: &Request) -> String {
    let kernels = &report.index.kernels;
    if kernels.is_empty() {
        return String::new();
    }
    let mut table = recordings::table(&report.index);
    let Some((folder, bytes)) = &report.stored else {
        // The other columns are about recordings.
        table.columns.truncate(4);
        return table.text();
    };
    let (recorded, folder) = (recordings::recorded_count(&report.index), files::short(folder));
    let closing = format!(
        "recorded {recorded} of {} into {folder}: {} MB of a budget of {}; `{}` opens them\n\
         the recordings hold the program's data, so only you can read that folder; take care where you copy it",
        text::count(kernels.len(), "kernel"),
        bytes.div_ceil(1 << 20),
        request.budget_bytes >> 20,
        text::shell_line(["warpdial", &folder])
    );
    table.text() + &text::printable_lines(&closing)
}

/// The report's own, and for each reason why kernels were not recorded, one that names them.
pub fn diagnostics(report: &Report) -> Vec<Diagnostic> {
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    for kernel in report.index.kernels.iter().filter(|kernel| kernel.project.is_none()) {
        let Some(reason) = kernel.reason.as_deref().filter(|reason| *reason != NOT_CHOSEN) else { continue };
        let name = format!("`{}`", names::abbreviated(names::without_signature(&kernel.name), 50));
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(name),
            None => groups.push((reason, vec![name])),
        }
    }
    let warning = |(reason, names)| {
        Diagnostic::warning(format!("{}: {reason}", text::some_of(names, 6))).with_code("not-recorded")
    };
    report.diagnostics.iter().cloned().chain(groups.into_iter().map(warning)).collect()
}

pub fn json(report: &Report, request: &Request) -> Value {
    let folder = report.stored.as_ref().map(|(folder, _)| folder);
    let with_path = |kernel: &RankedKernel| {
        let project = folder.zip(kernel.project.as_ref()).map(|(folder, name)| folder.join(name));
        RankedKernel { project, ..kernel.clone() }
    };
    json!({
        "kernels": Vec::from_iter(report.index.kernels.iter().map(with_path)),
        "folder": folder,
        "bytes": report.stored.as_ref().map(|(_, bytes)| bytes),
        "budget_bytes": (!request.is_list).then_some(request.budget_bytes),
        "program_s": report.wall.as_secs_f64(),
        "exit_status": report.exit_status,
    })
}
