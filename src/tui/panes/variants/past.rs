//! Comparing the source with what it was: at its previous save, at a commit, or when it was pinned.
//!
//! A commit and a pin are variants with a `revision`. The previous save is only a build that was kept.

use std::path::PathBuf;

use super::update::keep_unsaved;
use crate::compile::SourceLanguage;
use crate::engine::Compiled;
use crate::engine::effects::{Change, Effect};
use crate::options::{Key, Settings, Value};
use crate::project::Variant;
use crate::support::diagnostic::Result;
use crate::support::{files, text};
use crate::tui::action::{self, Row};
use crate::tui::app::{Operation, PreviousSave, State};
use crate::tui::panes::{options, overlay};

const HEAD: &str = "HEAD";
const MOST_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    PreviousSave,
    Head,
    Commit,
    Pin,
    Restore,
}

pub const BINDINGS: &[Row<Action>] = &[
    (Action::PreviousSave, "previous_save", "v", "Compare the source now with its previous save"),
    (Action::Head, "compare_with_head", "H", "Compare it with git's HEAD; for a binary, with its own code"),
    (Action::Commit, "compare_with_commit", "O", "Compare it with an older commit, from its log"),
    (Action::Pin, "pin", "p", "Pin: keep a copy of the source as it is now, as a variant"),
    (Action::Restore, "restore_pin", "R", "Write the selected pin back to the files, after pinning what they hold"),
];

/// Why the sources of a variant are being pinned.
pub enum Pinning {
    /// These are the files that its compiler has read.
    ToCompare(Vec<PathBuf>),
    /// The variant is a pin, which is to be written over them.
    BeforeRestoring,
}

pub fn act(state: &mut State, action: Action) {
    let selected = state.variants.selected().clone();
    match action {
        Action::PreviousSave => toggle_previous_save(state),
        Action::Head if state.selected_language() == SourceLanguage::Binary => {
            toggle_side_a(state, "original", &Key::ORIGINAL, true.into())
        }
        Action::Head => toggle_side_a(state, HEAD, &Key::REVISION, HEAD.into()),
        Action::Commit => overlay::open_commits(state),
        Action::Pin => {
            let read = match state.status(state.variants.b).current() {
                Some(built) if selected.settings.revision().is_none() => built.compiled.build.dependencies.clone(),
                _ => vec![],
            };
            state.request(Operation::Pin(state.workspace.clone(), selected, Pinning::ToCompare(read)));
        }
        Action::Restore => state.request(Operation::Pin(state.workspace.clone(), selected, Pinning::BeforeRestoring)),
    }
}

fn toggle_previous_save(state: &mut State) {
    let is_on = !state.is_against_previous_save();
    let has_previous = state.builds.previous(&state.build_key(state.variants.b)).is_some();
    state.comparisons.previous_save = if is_on { PreviousSave::Asked } else { PreviousSave::Hidden };
    state.say(match (is_on, has_previous) {
        (true, true) => "A is now the previous save",
        (true, false) => "A will be the previous save, once a save has changed the code",
        (false, _) => "A is a variant again",
    });
}

/// The selected variant has been compiled again. After a save, this says and shows what that did to its kernel.
pub fn show_what_was_saved(state: &mut State, before: &Compiled) {
    let row = state.variants.b;
    let Some(built) = state.status(row).current_or_preview() else { return };
    let now = &built.compiled;
    if !now.is_edit_of(before) || now.settings.revision().is_some() {
        return;
    }
    let Some(kernel) = state.kernel_of(built) else { return };
    // A preview is never side A, so what follows one is held against the last whole build, as in the diff.
    let before = if before.is_preview() {
        let Some(whole) = state.builds.previous(&state.build_key(row)) else { return };
        &whole.compiled
    } else {
        before
    };
    let Some(earlier) = before.counterpart(kernel, &now.kernel_names()) else { return };
    let change = Change::of(before, std::slice::from_ref(earlier), now);
    let has_other_code = change.effect == Effect::Code;
    if state.comparisons.previous_save != PreviousSave::Asked {
        let unasked = PreviousSave::Unasked(state.build_key(row));
        state.comparisons.previous_save = if has_other_code { unasked } else { PreviousSave::Hidden };
    }
    let key = state.key(action::Action::Past(Action::PreviousSave));
    state.note = Some(match (has_other_code, state.is_against_previous_save()) {
        (false, _) => "this save leaves the kernel's code as it was".into(),
        (true, true) => format!("this save: {}; {key} hides the diff", options::describe(&change)),
        (true, false) => format!("this save: {}; {key} shows the diff", options::describe(&change)),
    });
}

/// A second press goes back to the base.
fn toggle_side_a(state: &mut State, name: &str, key: &Key, value: Value) {
    let is_side_a = state.variants.a != 0 && state.variants.settings(state.variants.a).get(key) == Some(&value);
    if is_side_a && !state.is_against_previous_save() {
        state.variants.a = 0;
        return state.say("A is the base again");
    }
    let selected = state.variants.selected().clone();
    compare_with(state, &selected, name, Settings::default().with(key, value));
}

pub fn compare_with_revision(state: &mut State, revision: &str) {
    let selected = state.variants.selected().clone();
    compare_with(state, &selected, revision, Settings::default().with(&Key::REVISION, revision));
}

/// Side B becomes `variant` of the present, and side A the same with the settings of the `past`.
fn compare_with(state: &mut State, variant: &Variant, name: &str, past: Settings) {
    let is_original = past.is_on(&Key::ORIGINAL);
    let present = variant.settings.filtered(|key, _| past.get(key).is_none());
    // No option has a say in a binary's own code.
    let earlier = past.over(&present.filtered(|key, _| !is_original || !key.is_for_tools()));
    state.edit_variants(|variants| {
        let b = variants.find_or_add(&Variant { settings: present, ..variant.clone() });
        variants.a = variants.find_or_add(&Variant { name: name.into(), settings: earlier, ..variant.clone() });
        variants.b = b;
    });
    state.comparisons.previous_save = PreviousSave::Hidden;
    state.say(format!("A is {}", state.variants.label(state.variants.a)));
}

/// The sources of `variant` have been pinned as `revision`.
pub fn take_pin(state: &mut State, variant: Variant, pinning: Pinning, revision: String) {
    let pinned = Settings::default().with(&Key::REVISION, revision.as_str());
    match pinning {
        Pinning::ToCompare(_) => {
            compare_with(state, &variant, "pin", pinned);
            let name = &state.variants.rows[state.variants.a].variant.name;
            let key = state.key(action::Action::Past(Action::Restore));
            state.say(format!("pinned as {name}, which is A from now on; {key} on it brings this text back"));
        }
        Pinning::BeforeRestoring => {
            let backup =
                Variant { name: "replaced".into(), settings: pinned.over(&variant.settings), ..variant.clone() };
            let row = state.edit_variants(|variants| variants.find_or_add(&backup));
            let backup = state.variants.rows[row].variant.name.clone();
            state.variants.b = 0;
            state.variants.a = row;
            // The variant that names the present text is on disk before that text is written over.
            keep_unsaved(state);
            state.request(Operation::Restore { workspace: state.workspace.clone(), pin: variant, revision, backup });
        }
    }
}

/// Words the answer to [`Operation::Restore`].
pub fn report_of_restore(pin: &str, backup: &str, written: Result<Vec<PathBuf>>) -> Result<String> {
    let written = written?;
    if written.is_empty() {
        return Ok(format!("the files are as {pin} has them already"));
    }
    let names = text::some_of(written.iter().map(|path| files::short(path)), MOST_NAMED);
    Ok(format!("restored {names} from {pin}; the text of before is the pin {backup}"))
}
