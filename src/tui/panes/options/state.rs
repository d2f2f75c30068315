//! The rows of the options pane, and what it knows of the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::effects::LiveEffects;
use super::values::why_inapplicable;
use crate::engine::effects::Effect;
use crate::engine::sweep::SweepAxis;
use crate::options::{Group, Key, OptionSpec, RawTool, Settings, TABLE, Value};
use crate::source::cxx::KernelTemplate;
use crate::tui::app::State;
use crate::tui::widgets::list::Cursor;

pub struct OptionsPane {
    /// The cursor is kept by key, since rows come and go.
    pub key: Key,
    pub(super) cursor: Cursor,
    /// The effect map serves these first.
    pub keys_in_view: Vec<Key>,
    pub(super) hides_inert: bool,
    /// These options are marked for tuning, each with its values.
    pub axes: BTreeMap<Key, SweepAxis>,
    pub effects: LiveEffects,
    pub(super) outline: Option<(OutlineId, SourceOutline)>,
    /// The source's templates are to be offered as soon as they are known.
    pub(super) offers_templates: bool,
    /// These releases are installed.
    pub toolchains: Vec<Value>,
}

impl Default for OptionsPane {
    fn default() -> Self {
        Self {
            key: TABLE[0].key(),
            cursor: Cursor::on(0),
            keys_in_view: vec![],
            hides_inert: false,
            axes: BTreeMap::new(),
            effects: LiveEffects::default(),
            outline: None,
            offers_templates: false,
            toolchains: vec![],
        }
    }
}

/// What a source defines that can be varied or instantiated.
#[derive(Default)]
pub struct SourceOutline {
    /// These are its integer macros and constants.
    pub defines: Settings,
    pub templates: Vec<KernelTemplate>,
}

/// One source at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct OutlineId {
    epoch: u64,
    source: PathBuf,
}

impl OptionsPane {
    pub fn has_outline(&self, id: &OutlineId) -> bool {
        self.outline.as_ref().is_some_and(|(known, _)| known == id)
    }
}

impl State {
    /// Machine code that came without its PTX cannot be compiled again, so no option applies to it.
    pub fn has_options(&self) -> bool {
        let Some(base) = self.status(0).last_built else { return true };
        let selected = self.status(self.variants.b).last_built.unwrap_or(base);
        [base, selected]
            .iter()
            .any(|built| built.compiled.build.front_end.is_some() || built.compiled.build.ptx.is_some())
    }

    pub fn outline_id(&self) -> OutlineId {
        OutlineId { epoch: self.builds.epoch, source: self.selected_source().into() }
    }

    /// Gives the outline of the selected variant's source. That of the last save stands in until the new one is there.
    pub fn outline(&self) -> Option<&SourceOutline> {
        let (id, outline) = self.options.outline.as_ref()?;
        if id.source == self.selected_source() { Some(outline) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Heading(&'static str),
    Setting(Key),
}

impl Row {
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Setting(key) => Some(key),
            Self::Heading(_) => None,
        }
    }
}

pub fn rows(state: &State) -> Vec<Row> {
    let settings = state.variants.settings(state.variants.b);
    let hides_inert = state.options.hides_inert || !state.has_options();
    let is_shown =
        |key: &Key| !hides_inert || *key == state.options.key || settings.get(key).is_some() || !is_inert(state, key);
    let named = named_keys(state);
    let macros = named.iter().filter(|key| key.define_name().is_some()).copied().cloned();
    let (build_macros, own_macros): (Vec<_>, Vec<_>) = macros.partition(|key| is_only_of_build(state, key));

    let mut sections: Vec<(&str, Vec<Key>)> = Vec::new();
    for group in TABLE.chunk_by(|a, b| a.group == b.group) {
        sections.push((group[0].group.title(), group.iter().map(OptionSpec::key).filter(is_shown).collect()));
        if group[0].group == Group::Math {
            sections.push(("Macros", own_macros.clone()));
            sections.push((
                "Parameters",
                named.iter().filter(|key| key.param_name().is_some()).copied().cloned().collect(),
            ));
            let lines: BTreeSet<_> = named.iter().filter_map(|key| key.unroll_line()).collect();
            sections.push(("Loops", lines.into_iter().map(Key::unroll).collect()));
        }
    }
    sections.push(("Kernel and file", vec![Key::KERNEL, Key::SOURCE]));
    sections.push(("Raw flags", RawTool::ALL.map(Key::raw).into()));
    sections.push(("Macros of your build", build_macros));

    let mut rows = Vec::new();
    for (title, keys) in sections {
        if !keys.is_empty() {
            rows.push(Row::Heading(title));
            rows.extend(keys.into_iter().map(Row::Setting));
        }
    }
    rows
}

/// Gives the keys of the rows, without the headings.
pub fn keys(state: &State) -> Vec<Key> {
    rows(state).iter().filter_map(Row::key).cloned().collect()
}

/// Gives every key that a variant sets or the source defines.
fn named_keys(state: &State) -> BTreeSet<&Key> {
    let mut keys: BTreeSet<_> = state.variants.base.keys().collect();
    for row in &state.variants.rows {
        keys.extend(row.variant.settings.keys());
    }
    if let Some(outline) = state.outline() {
        keys.extend(outline.defines.keys());
    }
    keys
}

/// A build passes many macros that are meant for its host code. One that the source has a default for is meant for tuning.
fn is_only_of_build(state: &State, key: &Key) -> bool {
    let is_in_source = state.outline().is_some_and(|outline| outline.defines.get(key).is_some());
    state.workspace.input.as_built.get(key).is_some() && !is_in_source
}

fn is_inert(state: &State, key: &Key) -> bool {
    match state.options.effects.summary(key) {
        Some((_, change)) => change.effect != Effect::Code,
        None => why_inapplicable(state, key).is_some(),
    }
}
