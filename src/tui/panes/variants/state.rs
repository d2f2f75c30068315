//! The variants as the user is editing them, and how they differ from those of the project file.

use super::history::History;
use crate::engine::Workspace;
use crate::options::{Key, KeyKind, Settings, Value};
use crate::project::{BASE, Edited, Edits, Variant};
use crate::support::diagnostic::{Error, Result};
use crate::tui::widgets::list::Cursor;

pub struct VariantsPane {
    pub(super) cursor: Cursor,
    pub history: History,
    /// These are the edits as they were last put by, to outlive a quit or a crash.
    pub(super) kept: Edits,
}

impl VariantsPane {
    pub fn new(kept: Edits) -> Self {
        Self { cursor: Cursor::on(0), history: History::default(), kept }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub variant: Variant,
    /// This is its name in the project file.
    pub saved_as: Option<String>,
}

impl Row {
    pub fn is_saved_in(&self, saved: &Workspace) -> bool {
        let has_saved_name = self.saved_as.as_ref() == Some(&self.variant.name);
        self.variant.name == BASE || (has_saved_name && saved.project.variants.contains(&self.variant))
    }

    fn is_blank(&self) -> bool {
        self.saved_as.is_none() && self.variant.settings.is_empty() && self.variant.launch.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variants {
    pub base: Settings,
    /// The first is `base`, which has no settings of its own.
    pub rows: Vec<Row>,
    /// This row is the left side of the diff.
    pub a: usize,
    /// This row is selected: it is the right side, and the one that the options pane edits.
    pub b: usize,
}

impl Variants {
    /// Gives those of `saved`, after `edits`.
    pub fn new(saved: &Workspace, edits: &Edits) -> Self {
        let kept = saved.project.all_variants().filter(|variant| !edits.removed.contains(&variant.name));
        let rows = kept.map(|variant| Row { saved_as: Some(variant.name.clone()), variant }).collect();
        let mut variants = Self { base: edits.applied_to_base(&saved.base), rows, a: 0, b: 0 };

        let edited = one_for_each_saved_variant(&edits.variants);
        let places: Vec<_> = edited.iter().map(|edit| variants.row_saved_as(edit.saved_as.as_deref())).collect();
        // Edited rows give up their names first, since two may have swapped them.
        for &row in places.iter().flatten() {
            variants.rows[row].variant.name.clear();
        }
        // The file may have changed the variant too, lost it, or gained another of its name.
        for (place, Edited { variant, was, .. }) in places.into_iter().zip(&edited) {
            if let Some(row) = place {
                let name = variants.free_name(&variant.name);
                let in_file = &mut variants.rows[row].variant;
                in_file.name = name;
                in_file.settings = variant.settings.merged(was, &in_file.settings);
            } else if variants.rows.iter().all(|row| row.variant != *variant) {
                variants.add(variant.clone());
            }
        }
        Self { b: 0, ..variants }
    }

    fn row_saved_as(&self, name: Option<&str>) -> Option<usize> {
        (1..self.rows.len()).find(|&row| name.is_some() && self.rows[row].saved_as.as_deref() == name)
    }

    /// Gives how they differ from those of `saved`.
    pub fn edits(&self, saved: &Workspace) -> Edits {
        let mut edits = Edits {
            base_set: self.base.filtered(|key, value| saved.base.get(key) != Some(value)),
            base_unset: saved.base.keys().filter(|key| self.base.get(key).is_none()).cloned().collect(),
            ..Edits::default()
        };
        for Row { variant, saved_as } in self.rows.iter().filter(|row| !row.is_saved_in(saved)) {
            let in_file = saved.project.variants.iter().find(|in_file| Some(&in_file.name) == saved_as.as_ref());
            let was = in_file.map(|in_file| in_file.settings.clone()).unwrap_or_default();
            edits.variants.push(Edited { variant: variant.clone(), saved_as: saved_as.clone(), was });
        }
        for in_file in &saved.project.variants {
            if self.row_saved_as(Some(&in_file.name)).is_none() {
                edits.removed.push(in_file.name.clone());
            }
        }
        edits
    }

    /// Makes the same edits to `new` in place of `old`.
    pub fn rebased(&self, old: &Workspace, new: &Workspace) -> Self {
        Self::new(new, &self.edits(old)).with_sides_of(self)
    }

    /// Picks the sides that `old` had, as far as they are still there.
    pub fn with_sides_of(self, old: &Self) -> Self {
        let [a, b] = [old.a, old.b].map(|side| self.position(&old.rows[side].variant.name).unwrap_or(0));
        Self { a, b, ..self }
    }

    pub fn selected(&self) -> &Variant {
        &self.rows[self.b].variant
    }

    /// Says whether the selected variant names a kernel or a file of its own.
    pub fn selected_has_own_code(&self) -> bool {
        let own = &self.selected().settings;
        own.kernel().is_some() || own.source().is_some()
    }

    /// Gives a row's own settings over the base's.
    pub fn settings(&self, row: usize) -> Settings {
        self.rows[row].variant.settings.over(&self.base)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.variant.name == name)
    }

    /// Says how a variant differs from the base. Macros come late, since they tend to come in crowds.
    pub fn differences(&self, row: usize) -> String {
        let differing = self.settings(row).differing_from(&self.base);
        let rank = |key: &Key| match key.kind() {
            _ if key.chooses_code() => 0,
            KeyKind::Option(_) => 1,
            _ => 2,
        };
        let mut parts: Vec<_> =
            (0..3).map(|wanted| differing.filtered(|key, _| rank(key) == wanted).to_string()).collect();
        if !self.rows[row].variant.launch.is_empty() {
            parts.push("[launch]".into());
        }
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }

    /// Gives a variant's name, and how it differs from the base.
    pub fn label(&self, row: usize) -> String {
        let (name, differences) = (&self.rows[row].variant.name, self.differences(row));
        if differences.is_empty() { name.clone() } else { format!("{name}: {differences}") }
    }

    /// Gives `name`, or the first like it that is free. For no name, that is `v1` and so on.
    fn free_name(&self, name: &str) -> String {
        let mut numbered = (1..).map(|number| match name {
            "" => format!("v{number}"),
            _ if number == 1 => name.into(),
            _ => format!("{name}-{number}"),
        });
        numbered.find(|name| self.position(name).is_none()).unwrap_or_default()
    }

    /// Adds a variant under a free name, and selects it.
    pub fn add(&mut self, variant: Variant) {
        self.rows.push(Row { variant: Variant { name: self.free_name(&variant.name), ..variant }, saved_as: None });
        self.b = self.rows.len() - 1;
    }

    /// Gives the row for a variant, whose settings may include the base's. It is added if there is none.
    pub fn find_or_add(&mut self, variant: &Variant) -> usize {
        let own = variant.settings.differing_from(&self.base);
        for row in 0..self.rows.len() {
            if self.settings(row).differing_from(&self.base) == own && self.rows[row].variant.launch == variant.launch {
                return row;
            }
        }
        // A sweep names its rows after their settings, which the table shows anyway.
        let is_short = variant.name != BASE && !variant.name.contains('=');
        let name = if is_short { &variant.name } else { "" };
        self.add(Variant { launch: variant.launch.clone(), ..Variant::new(name, own) });
        self.b
    }

    /// Gives the selected variant's settings after `key` is set to `value`, or unset. What changes nothing is not kept.
    pub fn changed(&self, key: &Key, value: Option<Value>) -> Settings {
        let mut own = self.selected().settings.clone();
        own.remove(key);
        if let Some(value) = value
            && own.over(&self.base).value(key).as_ref() != Some(&value)
        {
            own.set(key, value);
        }
        own
    }

    /// Gives the selected variant these settings. The base stays what others are compared with, so it is forked.
    pub fn assign(&mut self, own: Settings) {
        if self.b == 0 && !own.is_empty() {
            match self.rows.iter().position(Row::is_blank) {
                Some(row) => self.b = row,
                None => self.add(Variant::new("", Settings::default())),
            }
        }
        self.rows[self.b].variant.settings = own;
    }

    pub fn rename(&mut self, name: &str) -> Result<()> {
        if name.is_empty() {
            return Err(Error::input("a variant needs a name"));
        }
        if self.position(name).is_some_and(|row| row != self.b) {
            return Err(Error::input(format!("there is a variant called `{name}` already")));
        }
        self.rows[self.b].variant.name = name.into();
        Ok(())
    }

    pub fn delete(&mut self) {
        self.rows.remove(self.b);
        if self.a == self.b {
            self.a = 0;
        } else if self.a > self.b {
            self.a -= 1;
        }
        self.b = self.b.min(self.rows.len() - 1);
    }

    /// Moves the selected variant's settings into the base.
    pub fn promote(&mut self) {
        self.base = self.settings(self.b);
        self.delete();
        self.b = 0;
    }
}

/// Several instances may have edited one saved variant. Their edits are joined, and one that contradicts those before it
/// becomes a new variant. The new variants come last, so that they take no saved one's name.
fn one_for_each_saved_variant(edits: &[Edited]) -> Vec<Edited> {
    let (mut of_saved, mut new) = (Vec::<Edited>::new(), Vec::new());
    for edit in edits {
        if edit.saved_as.is_none() {
            new.push(edit.clone());
            continue;
        }
        let Some(earlier) = of_saved.iter_mut().find(|earlier| earlier.saved_as == edit.saved_as) else {
            of_saved.push(edit.clone());
            continue;
        };
        match earlier.joined(edit) {
            Some(both) => *earlier = both,
            None => new.push(Edited { saved_as: None, ..edit.clone() }),
        }
    }
    of_saved.extend(new);
    of_saved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Machine, Opening};
    use crate::project::Project;

    fn workspace(text: &str) -> Workspace {
        let project = Project::parse("/none/k.warpdial.toml".as_ref(), text.into()).unwrap();
        Workspace::of(Machine::for_tests(), project, Opening::default()).unwrap()
    }

    #[test]
    fn edits_merge_with_the_file_s_own_key_by_key_and_never_take_a_name() {
        let old = workspace("[variants.a]\nftz = true\nrestrict = true\n[variants.gone]\n");
        let mut variants = Variants::new(&old, &Edits::default());
        for (row, name) in [(2, "kept"), (1, "b")] {
            variants.b = row;
            variants.rename(name).unwrap();
        }
        variants.assign(variants.changed(&Key::option("ftz"), None).with(&Key::MAX_REGISTERS, 64));
        let new = workspace("[variants.a]\nftz = true\nfmad = false\n[variants.b]\ndebug = true\n");
        let saved = workspace(&new.project.edited(&variants.rebased(&old, &new).edits(&new)).unwrap());
        let mut listed: Vec<_> = saved.project.variants.iter().map(|v| format!("{}: {}", v.name, v.settings)).collect();
        listed.sort();
        assert_eq!(listed, ["b-2: fmad=false max_registers=64", "b: debug", "kept: "]);
    }
}
