//! Taking over a workspace that has been opened anew, with the user's unsaved edits laid over it again.

use std::sync::Arc;

use super::act;
use crate::engine::Workspace;
use crate::project::Edits;
use crate::support::diagnostic::Error;
use crate::support::files;
use crate::tui::action::Action;
use crate::tui::app::State;
use crate::tui::panes::overlay::Overlay;
use crate::tui::panes::variants::{Variants, moved_loops};

/// A file has been saved outside.
pub fn reopened(state: &mut State, workspace: Option<Arc<Workspace>>, error: Option<Error>, has_edits: bool) {
    state.sweep.is_old |= has_edits;
    state.profile.stepped_loop = None;
    if has_edits {
        (state.notice, state.note) = (None, None);
    }
    // An old complaint would hide what the compiler has to say now. But one save can be reported twice, and the second
    // report must leave the answer to a key that was pressed in between.
    let has_other_project = workspace.as_ref().is_some_and(|new| new.project.text != state.saved.project.text);
    if has_other_project || error != state.project_error {
        state.notice.take_if(|notice| notice.is_error());
    }
    match workspace {
        Some(workspace) => {
            moved_loops::follow(state, &workspace);
            rebase_edits(state, &workspace);
            adopt(state, workspace);
        }
        None => {
            state.is_snapshot_stale = true;
            state.builds.outdate();
        }
    }
    state.project_error = error;
    let main = state.selected_source().to_owned();
    state.code.reread_source(&main);
}

/// The project file has been given the user's edits, so none are left to lay over it.
pub fn variants_saved(state: &mut State, workspace: Arc<Workspace>) {
    state.variants = Variants::new(&workspace, &Edits::default()).with_sides_of(&state.variants);
    state.table.history.mark_saved(&workspace);
    adopt(state, workspace);
    let mut message = format!("saved {}", files::short(&state.saved.project.file));
    if let Some(kernel) = &state.saved.project.kernel
        && state.workspace.kernel.as_ref() != Some(kernel)
    {
        message += &format!("; its `kernel` is still {kernel}, which {} edits", state.key(Action::EditProject));
    }
    state.say(message);
}

/// The project file has been written from its editor.
pub fn written(state: &mut State, workspace: Arc<Workspace>) {
    rebase_edits(state, &workspace);
    let editor = state.overlay.take_if(|overlay| matches!(overlay, Overlay::Project(_)));
    adopt(state, workspace);
    state.say(format!("saved {}", files::short(&state.saved.project.file)));
    if let Some(Overlay::Project(editor)) = editor
        && editor.is_draft
    {
        act(state, Action::Bench);
    }
}

/// The base has a say in every variant's front end, so changing it puts every result in doubt.
pub fn follow_base(state: &mut State) {
    if state.workspace.base != state.variants.base {
        state.workspace = state.workspace.with_base(state.variants.base.clone()).into();
        state.builds.outdate();
    }
}

fn rebase_edits(state: &mut State, new: &Workspace) {
    let old = &state.saved;
    state.sweep.is_old |= old.base != new.base || old.input != new.input || old.project.launch != new.project.launch;
    if old.project.text != new.project.text || old.base != new.base {
        state.variants = state.variants.rebased(old, new);
        state.table.history.rebase(old, new);
    }
}

/// The kernel that the user has asked for stays, unless the project now names another kernel or source.
fn adopt(state: &mut State, saved: Arc<Workspace>) {
    let is_same_code = saved.kernel == state.saved.kernel && saved.input.source == state.saved.input.source;
    let kernel = if is_same_code { state.workspace.kernel.clone() } else { saved.kernel.clone() };
    state.workspace = saved.with_base(state.variants.base.clone()).with_kernel(kernel).into();
    state.saved = saved;
    state.project_error = None;
    state.is_snapshot_stale = false;
    if is_same_code {
        let shown = state.all_build_keys();
        state.builds.outdate_and_keep_only(&shown);
        state.comparisons.forget_recent();
    } else {
        state.start_over();
    }
}
