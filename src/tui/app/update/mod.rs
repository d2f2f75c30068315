//! How the state answers each message. Nothing here reads a file, or waits for a compiler or a GPU: it asks for such
//! things as operations.

mod keys;
mod mouse;
mod project;

use std::time::Duration;

use crossterm::event::{Event, KeyEventKind};
use ratatui::layout::Rect;

pub use keys::act;

use super::layout::Areas;
use super::message::{GpuEvent, Message, Operation};
use super::{State, Tab};
use crate::engine::{Compiled, HAS_ORIGINAL, TEMPLATE};
use crate::options::{Key, Settings};
use crate::project::Variant;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::toolchain::Toolchains;
use crate::tui::panes::overlay::{self, Installer, Overlay};
use crate::tui::panes::{log, options, profile, sweep, timing, variants};

pub fn update(state: &mut State, message: Message) -> Vec<Operation> {
    receive(state, message);
    settle(state);
    std::mem::take(&mut state.operations)
}

fn receive(state: &mut State, message: Message) {
    match message {
        Message::Input(event) => input(state, event),

        Message::Compiled { epoch, own, result, took } => compiled(state, epoch, &own, result, took),
        Message::Compared(id, comparison) => state.comparisons.insert(id, comparison),
        Message::Outlined(id, outline) => options::take_outline(state, id, outline),
        Message::MacrosChecked(check, warnings) => state.log.idle_macros = Some((check, warnings)),
        Message::LaunchPlanned(query, key) => state.timing.take_plan(query, key),

        Message::Reopened { workspace, error, has_edits } => project::reopened(state, workspace, error, has_edits),
        Message::VariantsSaved(Ok(workspace)) => project::variants_saved(state, workspace),
        Message::ProjectWritten(Ok(workspace)) => project::written(state, workspace),
        Message::ProjectWritten(Err(error)) => overlay::show_mistake_in_project(state, &error),

        Message::SourceRead(file, line) => state.code.take_source(file, line),
        Message::CommandRead(line, imported) => variants::take_command(state, &line, imported),
        Message::ThemeRead(name, theme) => keys::use_theme(state, name, theme),
        Message::FilesListed(files) => overlay::take_files(state, files),
        Message::KernelsListed(kernels) => overlay::take_kernels(state, &kernels),
        Message::CommitsListed(commits) => overlay::take_commits(state, commits),
        Message::Pinned(variant, pinning, revision) => variants::past::take_pin(state, variant, pinning, revision),
        Message::ToolchainsListed(releases) => state.options.toolchains = releases,
        Message::Installing(progress) => overlay::show_install_progress(state, progress),
        Message::Installed(result) => overlay::end_install(state, result),
        Message::Exported(Ok(export)) => overlay::show_export(state, export),
        Message::Drafted(Ok(draft)) => overlay::open_project(state, Some(draft)),
        Message::Recorded(Ok(path)) => overlay::end_recording(state, &path),
        Message::Gpu(event) => gpu_event(state, *event),
        Message::Said(message) => state.say(message),
        Message::VariantsSaved(Err(error))
        | Message::Exported(Err(error))
        | Message::Drafted(Err(error))
        | Message::Recorded(Err(error))
        | Message::Failed(error) => state.complain(&error),
        Message::Redraw => {}
    }
}

fn input(state: &mut State, event: Event) {
    match event {
        Event::Resize(width, height) => state.size = Rect::new(0, 0, width, height),
        Event::Key(key) if key.kind != KeyEventKind::Release => {
            state.notice = None;
            state.note = None;
            keys::press(state, key.into());
        }
        Event::Mouse(event) => {
            state.profile.stepped_loop = None;
            mouse::answer(state, event);
        }
        Event::Paste(text) => overlay::paste(state, &text),
        _ => {}
    }
}

fn compiled(state: &mut State, epoch: u64, own: &Settings, result: Result<Compiled>, took: Duration) {
    if epoch != state.builds.epoch || result.as_ref().is_err_and(Error::is_cancelled) {
        return;
    }
    let (settings, shown) = (own.over(&state.base_of_builds()), state.all_build_keys());
    state.options.effects.spent += took;
    check_preview(state, &settings, &result);
    if settings != shown[state.variants.b] {
        return state.builds.insert(settings, result, &shown);
    }
    if let Err(error) = &result {
        offer_way_out(state, error);
    }
    let before = state.builds.status(&settings).last_built.cloned();
    state.builds.insert(settings, result, &shown);
    if let Some(before) = before {
        variants::past::show_what_was_saved(state, &before.compiled);
    }
}

/// Warns if the whole file has given other code than its preview, which the user may have gone by.
fn check_preview(state: &mut State, settings: &Settings, result: &Result<Compiled>) {
    let status = state.builds.status(settings);
    if !status.is_preview {
        return;
    }
    let (Some(preview), Ok(whole)) = (status.current_or_preview(), result) else { return };
    if whole.confirms(&preview.compiled) {
        tracing::info!("the whole file gives the code of its preview");
    } else {
        tracing::info!("the whole file gives other code than its preview");
        state.note = None;
        state.notice = Some(Diagnostic::warning("the preview was wrong: the whole file gives other code, now shown"));
    }
}

/// The selected variant has failed with `error`.
fn offer_way_out(state: &mut State, error: &Error) {
    let has_original = error.diagnostics.iter().any(|note| note.has_code(HAS_ORIGINAL));
    if let Some(release) = error.first().and_then(|first| first.install) {
        let is_first = error.has_code(Toolchains::NONE_FOUND);
        state.overlay.get_or_insert(Overlay::Install(Installer { release, is_first, progress: None }));
    } else if error.has_code(TEMPLATE) && state.overlay.is_none() {
        options::offer_templates(state);
    } else if has_original && state.variants.b == 0 && state.status(0).last_built.is_none() {
        // The base stays side A, so that its error stays in view.
        let original = Variant::new("original", Settings::default().with(&Key::ORIGINAL, true));
        state.edit_variants(|variants| variants.b = variants.find_or_add(&original));
    } else if state.comparisons.shown.is_none() && state.tab == Tab::SUMMARY {
        state.tab = Tab::Log;
    }
}

fn gpu_event(state: &mut State, event: GpuEvent) {
    if let (GpuEvent::Progress(_) | GpuEvent::Sweep(_), Some(running)) = (&event, &mut state.gpu.running) {
        running.sending = None;
    }
    match event {
        GpuEvent::Link(event) => state.take_link_event(event),
        GpuEvent::Changed(warning) => state.notice = Some(warning),
        GpuEvent::Found(device) => state.gpu.device = Some(device),
        GpuEvent::Read(reading) => state.gpu.reading = reading,
        GpuEvent::Progress(progress) => {
            if let Some(running) = &mut state.gpu.running {
                running.progress = progress;
            }
        }
        GpuEvent::BenchmarkEnded(timings) => {
            state.gpu.running = None;
            timing::take_timings(state, timings);
        }
        GpuEvent::StallsSampled(id, profiles) => profile::take_stalls(state, id, profiles),
        GpuEvent::ProfileEnded(id, profiles) => {
            state.gpu.running = None;
            profile::take_profiles(state, id, profiles);
        }
        GpuEvent::Sweep(event) => state.sweep.take(event),
        GpuEvent::SweepEnded(sweep) => {
            state.gpu.running = None;
            sweep::take_ended(state, sweep);
        }
        GpuEvent::SavedSweep(sweep) => sweep::take_saved(state, sweep),
    }
}

/// Brings up to date all that follows from the rest of the state.
fn settle(state: &mut State) {
    project::follow_base(state);
    state.remember_kernel();
    state.show_comparison();
    profile::settle(state);
    if let Some(place) = state.code.file_to_read.take() {
        state.request(Operation::ReadSource(place));
    }
    let areas = Areas::of(state);
    options::settle(state, &areas);
    variants::settle(state, &areas);
    timing::settle(state);
    log::settle(state, &areas);
}
