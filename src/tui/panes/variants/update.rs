//! Changing the variants and their settings. Every change goes through [`State::edit_variants`], so it can be undone.

use ratatui::layout::Position;

use super::{Action, Variants};
use crate::engine::effects;
use crate::options::{Group, Key, Settings, Value};
use crate::project::Variant;
use crate::project::import::{Compiler, Imported};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::toolchain::Tool;
use crate::tui::action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{KernelOwner, Operation, Pane, PreviousSave, State};
use crate::tui::panes::overlay::{self, Question};
use crate::tui::widgets::list::{Move, Viewport};

pub fn act(state: &mut State, action: Action) {
    let selected = state.variants.selected().clone();
    let is_base = state.variants.b == 0;
    match action {
        Action::Rename | Action::Delete | Action::Promote if is_base => {
            state.say("the base is what the others are compared with; select another variant");
        }
        Action::Set => overlay::ask(state, Question::Setting, ""),
        Action::SetKernel => overlay::open_kernels(state, KernelOwner::Variant),
        Action::SetSource => overlay::open_files(state),
        Action::Clone if !is_base => state.edit_variants(|variants| variants.add(selected)),
        Action::New | Action::Clone => {
            state.edit_variants(|variants| variants.add(Variant::new("", Settings::default())))
        }
        Action::Rename => overlay::ask(state, Question::Name, &selected.name),
        Action::Delete => {
            state.edit_variants(Variants::delete);
            state.say(format!("deleted {}; {} brings it back", selected.name, state.key(action::Action::Undo)));
        }
        Action::Promote if !selected.launch.is_empty() => {
            let (name, key) = (selected.name, state.key(action::Action::EditProject));
            let message =
                format!("{name} has launch keys of its own, which would be lost; {key} moves them to [launch]");
            state.complain(&Error::input(message));
        }
        Action::Promote => {
            state.edit_variants(Variants::promote);
            state.say(format!("the base, and so every variant, now has {}", selected.settings));
        }
        Action::PickA => {
            state.variants.a = state.variants.b;
            state.comparisons.previous_save = PreviousSave::Hidden;
            state.say(format!("{} is A; the variant that you select next is B", selected.name));
        }
        Action::PickB => state.focus = Pane::Tabs,
        Action::Swap => std::mem::swap(&mut state.variants.a, &mut state.variants.b),
    }
}

impl State {
    /// Changes the variants in one step that can be undone.
    pub fn edit_variants<R>(&mut self, edit: impl FnOnce(&mut Variants) -> R) -> R {
        let before = self.variants.clone();
        let result = edit(&mut self.variants);
        self.table.history.record(before, &self.variants);
        result
    }

    /// Sets or unsets a key of the selected variant. What the table of options refuses is refused before any compile.
    pub fn set(&mut self, key: &Key, value: Option<Value>) -> Result<()> {
        if self.is_base_broken() {
            self.set_in_base(key, value);
            return Ok(());
        }
        let own = self.variants.changed(key, value.filter(|value| !self.is_so_in_source(key, value)));
        // These decide the tools, so the build at hand says nothing about what will be accepted.
        let picks_tools = *key == Key::SOURCE || key.spec().is_some_and(|spec| spec.group == Group::Tools);
        if own.get(key).is_some()
            && !picks_tools
            && let Some(like) = self.status(self.variants.b).current()
            && let Some(refusal) = effects::refusal(&like.compiled, &own.over(&self.variants.base))
        {
            return Err(refusal.into());
        }
        self.edit_variants(|variants| variants.assign(own));
        // Settings that are new have no previous save, and what was asked for is the effect of this change.
        if self.builds.previous(&self.build_key(self.variants.b)).is_none() {
            self.comparisons.previous_save = PreviousSave::Hidden;
        }
        Ok(())
    }

    pub fn set_in_base(&mut self, key: &Key, value: Option<Value>) {
        self.edit_variants(|variants| match value {
            Some(value) => variants.base.set(key, value),
            None => drop(variants.base.remove(key)),
        });
    }

    /// Says whether the source has this value without any setting.
    fn is_so_in_source(&self, key: &Key, value: &Value) -> bool {
        if self.variants.base.get(key).is_some() {
            return false;
        }
        if *key == Key::SOURCE {
            return value.as_text() == self.workspace.project.source.to_str();
        }
        self.outline().is_some_and(|outline| outline.defines.get(key) == Some(value))
    }

    /// A base that has never compiled is nothing to compare with, so changes go to it and not to a new variant.
    fn is_base_broken(&self) -> bool {
        let base = self.status(0);
        self.variants.b == 0 && base.last_built.is_none() && base.error.is_some()
    }
}

/// Gives the selected variant the settings of an nvcc line, and all variants its include folders.
pub fn take_command(state: &mut State, line: &str, imported: Result<Imported>) {
    let imported = match imported {
        Ok(imported) => imported,
        Err(error) => {
            overlay::ask(state, Question::Setting, line);
            return state.complain(&error);
        }
    };
    let is_base_broken = state.is_base_broken();
    let gpu_arch = if let Some(Ok(device)) = &state.gpu.device { Some(device.arch) } else { None };
    let mut settings = imported.settings.clone();
    let chosen = imported.targets.choose(|| gpu_arch);
    if let Some(Ok(target)) = chosen {
        settings.set(&Key::ARCH, target.arch.to_string().as_str());
        let earlier = state.variants.settings(state.variants.b).virtual_arch();
        if target.virtual_arch != target.arch || earlier.is_some() {
            settings.set(&Key::VIRTUAL_ARCH, target.virtual_arch.virtual_name().as_str());
        }
    }
    // The base gets the build's front end, so that its variants still compare like with like.
    let lacks_nvcc = state.nearest_built().is_some_and(|built| !built.compiled.build.toolchain.has(Tool::Nvcc));
    let is_open = state.variants.base.get(&Key::FRONT_END).is_none();
    if matches!(imported.compiler, Compiler::Nvcc(Some(_))) && is_open && !lacks_nvcc {
        state.edit_variants(|variants| variants.base.set(&Key::FRONT_END, Tool::Nvcc.key()));
        state.say("nvcc now compiles the base and its variants, as it does in your build");
    }
    let warnings: Vec<_> =
        imported.warnings().into_iter().chain(chosen.and_then(Result::err)).map(|warning| warning.message).collect();
    if is_base_broken {
        state.edit_variants(|variants| variants.base = settings.over(&variants.base));
    } else {
        let own = settings.over(&state.variants.selected().settings).differing_from(&state.variants.base);
        state.edit_variants(|variants| variants.assign(own));
    }
    if !imported.include.is_empty() {
        state.request(Operation::AddIncludeFolders(imported.include));
        state.say("its include folders hold until you quit; `include` in the project file keeps them");
    }
    if !warnings.is_empty() {
        state.notice = Some(Diagnostic::warning(warnings.join("; ")));
    }
}

pub fn undo(state: &mut State) {
    if !state.table.history.undo(&mut state.variants) {
        state.say("nothing to undo");
    }
}

pub fn redo(state: &mut State) {
    if !state.table.history.redo(&mut state.variants) {
        state.say("nothing to redo");
    }
}

pub fn save(state: &mut State) {
    if let Some(error) = &state.project_error {
        return state.complain(&Error::input(format!("not saved, until this is mended: {error}")));
    }
    let edits = state.variants.edits(&state.saved);
    if edits.is_empty() && state.saved.project.text.is_some() {
        return state.complain(&Error::input("there is nothing to save"));
    }
    state.request(Operation::SaveVariants(state.workspace_to_save(), edits));
}

pub fn step(state: &mut State, step: Move, areas: &Areas) {
    let Viewport { rows, height, .. } = viewport(state, areas);
    state.variants.b = step.apply(state.variants.b, rows, height);
}

pub fn click(state: &mut State, point: Position, areas: &Areas) {
    if let Some(row) = state.table.cursor.row_at(point, areas.variant_rows(), viewport(state, areas))
        && row < state.variants.rows.len()
    {
        state.variants.b = row;
    }
}

/// Keeps the selected variant in view, and has the unsaved edits put by when they have changed.
pub fn settle(state: &mut State, areas: &Areas) {
    let viewport = viewport(state, areas);
    state.table.cursor.go_to(state.variants.b, viewport);
    keep_unsaved(state);
}

pub(super) fn keep_unsaved(state: &mut State) {
    let now = state.variants.edits(&state.saved);
    if now != state.table.kept {
        let before = std::mem::replace(&mut state.table.kept, now.clone());
        state.request(Operation::KeepUnsaved { before, now });
    }
}

pub(super) fn viewport(state: &State, areas: &Areas) -> Viewport {
    Viewport::new(state.variants.rows.len(), areas.variant_rows().height)
}
