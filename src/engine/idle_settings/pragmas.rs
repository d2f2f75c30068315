//! When `unroll.LINE` and `shared_spills` may leave the code as it was, and why they did.

use std::sync::Arc;

use crate::compile::shared_spills::{self, SHARED_SPILLS};
use crate::engine::Compiled;
use crate::options::{Key, Value};
use crate::source::cxx::{self, SourceLoop, WrittenCount};
use crate::support::diagnostic::Diagnostic;

/// The keys of the pragmas that are expected to change the code of `compiled`.
pub(super) fn worth_checking(compiled: &Compiled) -> Vec<Key> {
    let mut keys = vec![];
    for (line, count) in compiled.settings.unroll_counts() {
        let asked = count.as_int().map_or(WrittenCount::Full, WrittenCount::Times);
        // Nobody expects the count that is written there to change the code.
        if loop_at(compiled, line).is_some_and(|found| found.written_count() != Some(asked)) {
            keys.push(Key::unroll(line));
        }
    }
    if compiled.settings.is_on(&Key::SHARED_SPILLS) && !is_refused_for_all(compiled) {
        keys.push(Key::SHARED_SPILLS);
    }
    keys
}

/// Whether the build has said of each kernel that it is compiled without `shared_spills`.
fn is_refused_for_all(compiled: &Compiled) -> bool {
    let Some(ptx) = &compiled.build.ptx else { return false };
    let is_said = compiled.build.diagnostics.iter().any(|said| said.says(SHARED_SPILLS, Key::SHARED_SPILLS.as_str()));
    is_said && !compiled.kernels().iter().any(|kernel| shared_spills::is_enabled(ptx, &kernel.symbol))
}

/// Whether `option` can take the effect of the setting `key` away.
pub(super) fn depends_on(key: &Key, option: &Key) -> bool {
    // Any option may decide whether a kernel spills.
    *key == Key::SHARED_SPILLS || (key.unroll_line().is_some() && [Key::DEBUG, Key::FAST_COMPILE].contains(option))
}

/// Why `key` has changed nothing, if it is a pragma. What the text cannot settle is given as possibilities.
pub(super) fn cause(key: &Key, compiled: &Compiled) -> Option<String> {
    let (settings, kernels) = (&compiled.settings, compiled.kernels());
    if *key == Key::SHARED_SPILLS {
        let cause = if kernels.iter().all(|kernel| kernel.spill_bytes() == Some(0)) {
            "there are no spills to move"
        } else if settings.get(&Key::PTXAS_OPT_LEVEL) == Some(&Value::Int(0)) {
            "ptxas ignores it at ptxas.opt_level=0"
        } else {
            "the source has that pragma itself, or ptxas found no room in shared memory"
        };
        return Some(cause.into());
    }
    let line = key.unroll_line()?;
    let text = source_text(compiled)?;
    if let Some(function) = cxx::declarations(&text).iter().find(|declaration| declaration.spans_line(line)) {
        if function.is_plain_host_function() && !settings.is_on(&const { Key::option("default_device") }) {
            return Some("that loop is in host code".into());
        }
        if let Some(name) = function.kernel().and_then(|name| name.word())
            && !kernels.iter().any(|kernel| cxx::mentions(kernel.name.as_bytes(), name))
        {
            return Some(format!("that loop is in {name}"));
        }
    }
    if settings.is_on(&Key::DEBUG) && !settings.is_on(&Key::DEBUG_OPTIMIZE) {
        return Some("a debug build unrolls nothing".into());
    }
    let mut causes = vec!["the compiler does the same by itself"];
    if settings.get(key)?.as_int().is_none() {
        causes.push("the number of iterations is not a constant");
    }
    let is_conditional = loop_at(compiled, line)?.is_conditional;
    causes.push(if is_conditional { "an #if leaves that loop out" } else { "that loop is not reached" });
    Some(causes.join(", or "))
}

/// The warning that no kernel is long enough to hold as many copies of a loop as `key` asks for.
pub(super) fn unreached_count(key: &Key, compiled: &Compiled) -> Option<Diagnostic> {
    key.unroll_line()?;
    let count = compiled.settings.get(key)?.as_int()?;
    let longest = compiled.kernels().iter().map(|kernel| kernel.instructions).max()?;
    (count > longest.into()).then(|| {
        Diagnostic::warning(format!(
            "{key} = {count}: the code has only {longest} instructions, so the loop has fewer iterations, or the \
             compiler found that count too large"
        ))
    })
}

fn loop_at(compiled: &Compiled, line: u32) -> Option<SourceLoop> {
    cxx::loops(&source_text(compiled)?).into_iter().find(|found| found.line == line)
}

fn source_text(compiled: &Compiled) -> Option<Arc<[u8]>> {
    compiled.spec.snapshot.file(compiled.spec.input.named()).ok()?.text().ok()
}
