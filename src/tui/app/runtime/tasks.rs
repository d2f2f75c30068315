//! The work behind each task. It is all the engine's; this file only carries it to the screen.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Outbox;
use crate::asm::listing::Language;
use crate::compile;
use crate::engine::Workspace;
use crate::engine::diff::Side;
use crate::options::{Assignment, Key, Settings};
use crate::source::cxx;
use crate::support::pool;
use crate::support::process::Cancel;
use crate::tui::app::comparisons::ComparisonId;
use crate::tui::app::message::Message;
use crate::tui::app::tasks::Task;
use crate::tui::app::{State, builds};
use crate::tui::panes::code::{CodeComparison, Listings};
use crate::tui::panes::options::SourceOutline;

/// SASS that is in the cache comes sooner than this, and then a comparison without it would only flicker.
const SASS_PATIENCE: Duration = Duration::from_millis(25);
/// If the headers define more macros and constants than this, they are a library, and would bury the options.
const MOST_FROM_HEADERS: usize = 12;

/// Takes from the state what `task` needs, and gives the work that is then to be done in the background.
pub fn prepare(task: Task, state: &State, outbox: Outbox, cancel: Cancel) -> Box<dyn FnOnce() + Send> {
    let workspace = state.workspace.clone();
    match task {
        Task::Compile { epoch, own } => {
            let workspace = workspace.with_extent(state.extent());
            let row = state.variants.rows.iter().position(|row| row.variant.settings == own);
            let earlier = row.and_then(|row| state.earlier_build(row));
            Box::new(move || {
                let started = Instant::now();
                let send = |result| {
                    outbox.send(Message::Compiled { epoch, own: own.clone(), result, took: started.elapsed() });
                };
                let result = match (row, earlier) {
                    (None, _) => workspace.compile_one_of_many(&own, &cancel),
                    (_, None) => workspace.compile(&own, &cancel),
                    (_, Some((earlier, symbol))) => workspace.compile_or_preview(&own, &earlier, &symbol, &cancel),
                };
                let is_preview = builds::is_preview(&result);
                send(result);
                if is_preview {
                    send(workspace.compile(&own, &cancel));
                }
            })
        }
        Task::Compare(id) => {
            let sides = state.wanted_sides();
            Box::new(move || compare(&workspace, &id, &sides, &outbox, &cancel))
        }
        Task::Outline(id) => {
            let own = state.variants.selected().settings.clone();
            Box::new(move || outbox.send(Message::Outlined(id, outline(&workspace, &own))))
        }
        Task::CheckMacros(check) => {
            let shown = state.current_as_shown(state.variants.b);
            Box::new(move || {
                let warnings = shown.map(|shown| workspace.idle_macros(&shown, &cancel)).unwrap_or_default();
                if !cancel.is_cancelled() {
                    outbox.send(Message::MacrosChecked(check, warnings));
                }
            })
        }
        Task::PlanLaunch(query) => Box::new(move || {
            let key = workspace.candidate("", &query.compiled).map(|candidate| candidate.key());
            outbox.send(Message::LaunchPlanned(query, key));
        }),
    }
}

/// Sends a comparison of the PTX alone if the SASS takes its time, and then the whole one.
fn compare(workspace: &Workspace, id: &ComparisonId, sides: &[Side], outbox: &Outbox, cancel: &Cancel) {
    let send = |sass, ptx| {
        if !cancel.is_cancelled() {
            outbox.send(Message::Compared(id.clone(), CodeComparison::new(workspace, sides.into(), sass, ptx).into()));
        }
    };
    let (sass_is_ready, wait_for_sass) = crossbeam_channel::bounded(1);
    let read_ptx = || {
        let ptx = Listings::read(workspace, sides, Language::Ptx, cancel).ok();
        if wait_for_sass.recv_timeout(SASS_PATIENCE).is_err() {
            send(None, ptx.clone());
        }
        ptx
    };
    let read_sass = || {
        let sass = Listings::read(workspace, sides, Language::Sass, cancel);
        let _ = sass_is_ready.send(());
        sass
    };
    let (ptx, sass) = pool::join(read_ptx, read_sass);
    send(Some(sass), ptx);
}

/// Finds what can be varied or instantiated in the source of the variant `own`.
pub fn outline(workspace: &Workspace, own: &Settings) -> SourceOutline {
    let mut outline = SourceOutline::default();
    let Ok(input) = workspace.input_of(&own.over(&workspace.base)) else { return outline };
    if input.language != compile::SourceLanguage::Cuda {
        return outline;
    }
    let (opened, files) = (input.named(), workspace.source_files(own).unwrap_or_default());
    let defines_in = |path: &Path| {
        let tunables = cxx::tunables(&workspace.snapshot.text(path).unwrap_or_default());
        tunables.into_iter().map(|found| Assignment { key: Key::define(&found.name), value: found.value.into() })
    };
    let headers = files.iter().filter(|path| *path != opened);
    let mut defines: Vec<_> = headers.flat_map(|path| defines_in(path)).take(MOST_FROM_HEADERS + 1).collect();
    if defines.len() > MOST_FROM_HEADERS {
        defines.clear();
    }
    defines.extend(defines_in(opened));
    outline.defines = defines.into_iter().collect();
    outline.templates = workspace.kernel_templates(own).into_iter().map(|(_, template)| template).collect();
    outline
}
