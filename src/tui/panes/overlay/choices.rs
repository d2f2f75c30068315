//! What the pickers list, and what choosing an item does: the palette, kernels, files, values and exports.

use std::path::PathBuf;
use std::sync::Arc;

use super::Overlay;
use super::picker::{Item, Picker, Topic};
use super::prompts::{Question, answer, ask};
use crate::asm::{Kernel, names};
use crate::engine::export::Format;
use crate::options::{Key, KeyKind, OptionSpec, TABLE, Value};
use crate::source::history::git::LogEntry;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::tui::action::{Action, Scope};
use crate::tui::app::{self, KernelOwner, Operation, Pane, State, Tab};
use crate::tui::panes::options;

#[derive(Clone, Debug)]
pub enum Choice {
    Do(Action),
    GoTo(Key),
    Set(Key, Option<Value>),
    /// A kernel is an index into all those of its file, since the name that asks for it alone depends on them.
    Kernel(KernelOwner, Arc<[Kernel]>, usize),
    /// This asks for a template's arguments, starting from this text.
    Template(KernelOwner, String),
    Variant(usize),
    Revision(String),
    Export(Format),
    Theme(String),
}

fn open(state: &mut State, title: impl Into<String>, topic: Topic, items: Vec<Item>, row: usize) {
    state.overlay = Some(Overlay::Picker(Picker::new(title, topic, items, row)));
}

pub fn open_palette(state: &mut State) {
    let mut items = Vec::new();
    for binding in &state.config.keymap.bindings {
        let only_moves = binding.keys.iter().any(|key| key.is_motion()) || binding.scope == Scope::Log;
        if !only_moves && binding.action != Action::Palette && binding.scope != Scope::Scan {
            let key = binding.keys.first().map(ToString::to_string).unwrap_or_default();
            let (label, detail) = (binding.name.replace('_', " "), format!("{key:7}{}", binding.help));
            items.push(Item { label, detail, choice: Choice::Do(binding.action) });
        }
    }
    // The options that are hidden can be found too. The kernel and the file have actions of their own.
    let mut own_keys = options::keys(state);
    own_keys.retain(|key| matches!(key.kind(), KeyKind::Define | KeyKind::Param | KeyKind::Unroll | KeyKind::Raw));
    for key in TABLE.iter().map(OptionSpec::key).chain(own_keys) {
        let label = key.define_name().unwrap_or(key.as_str()).into();
        items.push(Item { label, detail: format!("option {}", key.help()), choice: Choice::GoTo(key) });
    }
    for item in kernel_items(known_kernels(state), state.kernel_owner()) {
        items.push(Item { detail: format!("kernel {}", item.detail), ..item });
    }
    items.extend(template_items(state, state.kernel_owner()));
    for row in 0..state.variants.rows.len() {
        let label = state.variants.rows[row].variant.name.clone();
        items.push(Item {
            label,
            detail: format!("variant {}", state.variants.label(row)),
            choice: Choice::Variant(row),
        });
    }
    for name in &state.config.theme_names {
        items.push(Item { label: format!("theme {name}"), detail: String::new(), choice: Choice::Theme(name.clone()) });
    }
    open(state, "Find an action, option or kernel, or type KEY=VALUE", Topic::Other, items, 0);
}

/// Gives the kernels of the selected variant's file, if that has compiled. In a large file they may have no figures.
fn known_kernels(state: &State) -> &[Kernel] {
    state.nearest_built().map_or(&[], |built| built.compiled.build.kernel_names())
}

/// The user's own kernels come before those of libraries.
fn kernel_items(kernels: &[Kernel], owner: KernelOwner) -> Vec<Item> {
    let labels = names::DistinctNames::among(kernels);
    let all: Arc<[Kernel]> = kernels.into();
    let mut ordered = Vec::from_iter(kernels.iter().enumerate());
    ordered.sort_by_cached_key(|(_, kernel)| app::is_of_library(kernel));
    let mut items = Vec::new();
    for (index, kernel) in ordered {
        let spills = match kernel.spill_bytes() {
            Some(0) => "no spills".into(),
            Some(bytes) => format!("{bytes} B spilled"),
            None => "spills unknown".into(),
        };
        let figures = format!("{:>3} regs {:>5} instr  {spills}", kernel.registers, kernel.instructions);
        items.push(Item {
            label: labels.of(kernel),
            detail: if kernel.is_assembled() { figures } else { "…".into() },
            choice: Choice::Kernel(owner, all.clone(), index),
        });
    }
    items
}

fn template_items(state: &State, owner: KernelOwner) -> Vec<Item> {
    let mut items = Vec::new();
    let settings = state.variants.settings(state.variants.b);
    if let Some(asked) = settings.kernel().or(state.workspace.kernel.as_deref()).or(state.saved.kernel.as_deref())
        && asked.contains('<')
    {
        let detail = "template: change its arguments".into();
        items.push(Item { label: asked.into(), detail, choice: Choice::Template(owner, asked.into()) });
    }
    for template in state.outline().map_or(&[][..], |outline| &outline.templates) {
        let choice = Choice::Template(owner, format!("{}<", template.name));
        items.push(Item { label: template.to_string(), detail: "template: give its arguments".into(), choice });
    }
    items
}

/// The file's kernels are looked up if the variant's build lacks some, or if there is none for want of its kernel.
pub fn open_kernels(state: &mut State, owner: KernelOwner) {
    let shown = state.nearest_built().and_then(|built| state.kernel_of(built));
    let mut items = kernel_items(known_kernels(state), owner);
    let row = shown.and_then(|shown| items.iter().position(|item| item.is_of(shown))).unwrap_or(0);
    if items.is_empty() || !known_kernels(state).iter().all(Kernel::is_assembled) {
        let mut base = state.variants.base.clone();
        let mut own = state.variants.selected().settings.clone();
        base.remove(&Key::KERNEL);
        own.remove(&Key::KERNEL);
        state.request(Operation::ListKernels(state.workspace.with_base(base).with_kernel(None).into(), own));
    }
    items.extend(template_items(state, owner));
    let title =
        if owner == KernelOwner::Variant { format!("Kernel of {}", edited_variant(state)) } else { "Kernel".into() };
    open(state, title, Topic::Kernels(owner), items, row);
}

pub fn take_kernels(state: &mut State, kernels: &[Kernel]) {
    if let Some(Overlay::Picker(picker)) = &mut state.overlay
        && let Topic::Kernels(owner) = picker.topic
    {
        picker.set_kernels(kernel_items(kernels, owner));
    }
}

/// Asks for the arguments of the source's one template, or else which template is meant.
pub fn open_templates(state: &mut State) {
    let owner = state.kernel_owner();
    match state.outline().map(|outline| &outline.templates[..]) {
        Some([only]) => ask(state, Question::Kernel(owner), &format!("{}<", only.name)),
        _ => open_kernels(state, owner),
    }
}

pub fn open_files(state: &mut State) {
    open(
        state,
        format!("Source file of {}: choose one, or type its path", edited_variant(state)),
        Topic::Files,
        vec![],
        0,
    );
    state.request(Operation::ListFiles(state.workspace.project.source.clone()));
}

pub fn take_files(state: &mut State, paths: Vec<PathBuf>) {
    let item = |path: PathBuf| Item {
        label: files::short(&path),
        detail: if path == state.workspace.project.source { "the file that was opened" } else { "" }.into(),
        choice: Choice::Set(Key::SOURCE, Some(Value::Text(path.to_string_lossy().into()))),
    };
    let items = paths.into_iter().map(item).collect();
    if let Some(Overlay::Picker(picker)) = &mut state.overlay
        && picker.topic == Topic::Files
    {
        picker.prepend(items);
    }
}

pub fn open_commits(state: &mut State) {
    open(state, "Compare with a commit: choose one, or type a revision", Topic::Commits, vec![], 0);
    state.request(Operation::ListCommits(state.workspace.clone(), state.variants.selected().settings.clone()));
}

pub fn take_commits(state: &mut State, commits: Result<Vec<LogEntry>>) {
    let Some(Overlay::Picker(picker)) = &mut state.overlay else { return };
    if picker.topic != Topic::Commits {
        return;
    }
    let item = |LogEntry { hash, date, subject }| Item {
        label: format!("{hash} {date}"),
        detail: subject,
        choice: Choice::Revision(hash),
    };
    match commits {
        Ok(commits) => picker.prepend(commits.into_iter().map(item).collect()),
        Err(error) => {
            state.overlay = None;
            state.complain(&error);
        }
    }
}

fn edited_variant(state: &State) -> &str {
    if state.variants.b == 0 { "a new variant" } else { &state.variants.selected().name }
}

pub fn open_values(state: &mut State, key: &Key) {
    let (values, current) = (options::values_for(state, key), options::value_of(state, key));
    let row = values.iter().position(|value| Some(value) == current.as_ref()).unwrap_or(0);
    let mut items = Vec::new();
    for value in values {
        let toggle = state.options.effects.toggles_of(key).find(|toggle| toggle.assignment.value == value);
        let detail = toggle.and_then(|toggle| toggle.change.as_ref()).map(options::describe).unwrap_or_default();
        items.push(Item { label: value.to_string(), detail, choice: Choice::Set(key.clone(), Some(value)) });
    }
    items.push(Item {
        label: "unset".into(),
        detail: "as the base has it".into(),
        choice: Choice::Set(key.clone(), None),
    });
    open(state, key.as_str(), Topic::Other, items, row);
}

pub fn open_exports(state: &mut State) {
    // A table of headers is more than a terminal's clipboard takes.
    let formats = Format::all_for(state.selected_language()).iter().filter(|format| **format != Format::Headers);
    let items = formats.map(|&format| Item {
        label: format.to_string(),
        detail: format.help(),
        choice: Choice::Export(format),
    });
    open(state, format!("Copy {} as", state.variants.selected().name), Topic::Other, items.collect(), 0);
}

/// Gives the question that the typed text answers when it matches no item.
pub(super) fn question_for_typed(state: &State, picker: &Picker) -> Question {
    let typed = picker.typed();
    match picker.topic {
        Topic::Files => Question::Value(Key::SOURCE),
        Topic::Commits => Question::Revision,
        _ if typed.contains('=') => Question::Setting,
        Topic::Kernels(owner) => Question::Kernel(owner),
        Topic::Other if typed.contains('<') => Question::Kernel(state.kernel_owner()),
        Topic::Other => Question::Setting,
    }
}

pub(super) fn choose(state: &mut State, picker: &Picker) -> Result<()> {
    let Some(item) = picker.chosen() else {
        if picker.typed().is_empty() {
            return Ok(());
        }
        return answer(state, &question_for_typed(state, picker), picker.typed());
    };
    match item.choice.clone() {
        Choice::Do(action) => do_in_its_pane(state, action),
        Choice::GoTo(key) => {
            state.options.key = key;
            state.focus = Pane::Options;
        }
        Choice::Set(key, value) => state.set(&key, value)?,
        Choice::Kernel(KernelOwner::Workspace, all, index) => state.pick_kernel(all[index].clone()),
        Choice::Kernel(owner, all, index) => {
            answer(state, &Question::Kernel(owner), names::unique_name(&all, &all[index]))?
        }
        Choice::Template(owner, start) => ask(state, Question::Kernel(owner), &start),
        Choice::Variant(row) => state.variants.b = row.min(state.variants.rows.len() - 1),
        Choice::Revision(revision) => answer(state, &Question::Revision, &revision)?,
        Choice::Export(format) => {
            state.say(format!("exporting as {format}…"));
            state.request(Operation::Export(
                state.workspace_for(state.variants.b),
                state.variants.selected().clone(),
                format,
            ));
        }
        Choice::Theme(name) => state.request(Operation::ReadTheme(name)),
    }
    Ok(())
}

fn do_in_its_pane(state: &mut State, action: Action) {
    match action {
        Action::Code(_) => state.focus = Pane::Tabs,
        Action::Sweep(_) => {
            state.focus = Pane::Tabs;
            state.tab = Tab::Tune;
        }
        _ => {}
    }
    app::act(state, action);
}
