//! The variants as the user is editing them, with undo.

use crate::engine::Workspace;
use crate::options::{Settings, Value};
use crate::project::{BASE, Edited, Edits, Variant};

const UNDO_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub variant: Variant,
    /// Its name in the project file.
    pub saved_as: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variants {
    pub base: Settings,
    /// The first is `base`, which has no settings of its own.
    pub rows: Vec<Row>,
    /// The left side of the diff.
    pub a: usize,
    /// The right side, and the one that the options pane edits.
    pub b: usize,
}

impl Variants {
    /// Those of `saved`, after `edits`.
    pub fn new(saved: &Workspace, edits: &Edits) -> Self {
        let row = |variant: Variant| Row { saved_as: Some(variant.name.clone()), variant };
        let rows = saved.project.all_variants().filter(|variant| !edits.removed.contains(&variant.name)).map(row);
        let mut variants = Self { base: edits.applied_to_base(&saved.base), rows: rows.collect(), a: 0, b: 0 };
        let place =
            |edit: &Edited| variants.rows.iter().rposition(|row| row.saved_as == edit.saved_as).filter(|&at| at > 0);
        let placed: Vec<_> = edits.variants.iter().map(|edit| (place(edit), edit)).collect();
        // Edited rows give up their names first, since two may have swapped them.
        placed.iter().filter_map(|(place, _)| *place).for_each(|at| variants.rows[at].variant.name.clear());
        // The file may have changed the variant too, lost it, or gained another of its name.
        for (place, Edited { variant, was, .. }) in placed {
            match place {
                Some(at) => {
                    let settings = variant.settings.merged(was, &variants.rows[at].variant.settings);
                    variants.rows[at].variant = Variant::new(variants.free_name(&variant.name), settings);
                }
                None if variants.rows.iter().any(|row| row.variant == *variant) => {}
                None => variants.add(&variant.name, variant.settings.clone()),
            }
        }
        Self { b: 0, ..variants }
    }

    /// How they differ from those of `saved`.
    pub fn edits(&self, saved: &Workspace) -> Edits {
        let is_kept = |name: &String| self.rows.iter().any(|row| row.saved_as.as_ref() == Some(name));
        let differs = |(key, value): &(&str, &Value)| saved.base.get(key) != Some(value);
        let edited = |Row { variant, saved_as }: &Row| {
            let was = saved_as.as_ref().and_then(|name| saved.project.variant(name).ok()).map(|was| was.settings);
            Edited { variant: variant.clone(), saved_as: saved_as.clone(), was: was.unwrap_or_default() }
        };
        Edits {
            base_set: self.base.iter().filter(differs).map(|(key, value)| (key.into(), value.clone())).collect(),
            base_unset: saved.base.keys().filter(|key| self.base.get(key).is_none()).cloned().collect(),
            variants: self.rows[1..].iter().filter(|row| !is_saved(row, saved)).map(edited).collect(),
            removed: saved
                .project
                .variants
                .iter()
                .map(|variant| variant.name.clone())
                .filter(|name| !is_kept(name))
                .collect(),
        }
    }

    pub fn selected(&self) -> &Variant {
        &self.rows[self.b].variant
    }

    /// A row's own settings over the base's.
    pub fn settings(&self, row: usize) -> Settings {
        self.rows[row].variant.settings.over(&self.base)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.variant.name == name)
    }

    /// `name`, or the first like it that is free. For no name, `v1` and so on.
    fn free_name(&self, name: &str) -> String {
        let mut numbered = (1..).map(|n| match name {
            "" => format!("v{n}"),
            _ if n == 1 => name.into(),
            _ => format!("{name}-{n}"),
        });
        numbered.find(|name| self.position(name).is_none()).unwrap_or_default()
    }

    /// Adds a variant and selects it.
    pub fn add(&mut self, name: &str, settings: Settings) {
        self.rows.push(Row { variant: Variant::new(self.free_name(name), settings), saved_as: None });
        self.b = self.rows.len() - 1;
    }

    /// The selected variant's settings after `key` is set to `value`, or unset. What changes nothing is not kept.
    pub fn changed(&self, key: &str, value: Option<Value>) -> Settings {
        let mut own = self.selected().settings.clone();
        own.remove(key);
        match value.filter(|value| own.over(&self.base).value(key).as_ref() != Some(value)) {
            Some(value) => own.with(key, value),
            None => own,
        }
    }

    /// Gives the selected variant these settings. The base stays what others are compared with, so it is forked.
    pub fn assign(&mut self, own: Settings) {
        if self.b == 0 && !own.is_empty() {
            let blank = self.rows.iter().position(|row| row.saved_as.is_none() && row.variant.settings.is_empty());
            match blank {
                Some(row) => self.b = row,
                None => self.add("", Settings::default()),
            }
        }
        self.rows[self.b].variant.settings = own;
    }

    pub fn rename(&mut self, name: &str) -> Result<(), String> {
        match self.position(name) {
            _ if name.is_empty() => return Err("a variant needs a name".into()),
            Some(row) if row != self.b => return Err(format!("there is a variant called `{name}` already")),
            _ => self.rows[self.b].variant.name = name.into(),
        }
        Ok(())
    }

    pub fn delete(&mut self) {
        self.rows.remove(self.b);
        self.a = if self.a == self.b { 0 } else { self.a - usize::from(self.a > self.b) };
        self.b = self.b.min(self.rows.len() - 1);
    }

    /// Moves the selected variant's settings into the base.
    pub fn promote(&mut self) {
        self.base = self.settings(self.b);
        self.delete();
        self.b = 0;
    }

    /// The same edits, made to `new` in place of `old`.
    pub fn rebased(&self, old: &Workspace, new: &Workspace) -> Self {
        Self::new(new, &self.edits(old)).with_sides_of(self)
    }

    /// Picks the sides that `old` had, as far as they are still there.
    pub fn with_sides_of(self, old: &Self) -> Self {
        let [a, b] = [old.a, old.b].map(|side| self.position(&old.rows[side].variant.name).unwrap_or(0));
        Self { a, b, ..self }
    }
}

pub fn is_saved(row: &Row, saved: &Workspace) -> bool {
    row.variant.name == BASE
        || (row.saved_as.as_ref() == Some(&row.variant.name) && saved.project.variants.contains(&row.variant))
}

#[derive(Default)]
pub struct History {
    past: Vec<Variants>,
    future: Vec<Variants>,
    /// Counts undos and redos, which are not themselves steps to record.
    pub travels: u64,
}

impl History {
    /// Notes the step from `before` to `now`, unless only the sides moved.
    pub fn record(&mut self, before: Variants, now: &Variants) {
        if (&before.base, &before.rows) != (&now.base, &now.rows) {
            self.past.drain(..self.past.len().saturating_sub(UNDO_DEPTH - 1));
            self.past.push(before);
            self.future.clear();
        }
    }

    /// Whether there was a step to take.
    pub fn travel(&mut self, back: bool, now: &mut Variants) -> bool {
        self.travels += 1;
        let (from, to) = if back { (&mut self.past, &mut self.future) } else { (&mut self.future, &mut self.past) };
        from.pop().map(|then| to.push(std::mem::replace(now, then))).is_some()
    }

    /// Carries each step over to a project file that has changed, so that undoing never takes that change back.
    pub fn rebase(&mut self, old: &Workspace, new: &Workspace) {
        for variants in self.past.iter_mut().chain(&mut self.future) {
            *variants = variants.rebased(old, new);
        }
    }

    /// After the variants have been saved, a row is in the file only under the name that it has there now.
    pub fn mark_saved(&mut self, saved: &Workspace) {
        for row in self.past.iter_mut().chain(&mut self.future).flat_map(|variants| &mut variants.rows) {
            row.saved_as = saved.project.variant(&row.variant.name).ok().map(|variant| variant.name);
        }
    }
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
        variants.assign(variants.changed("ftz", None).with("max_registers", 64));
        let new = workspace("[variants.a]\nftz = true\nfmad = false\n[variants.b]\ndebug = true\n");
        let saved = workspace(&new.project.edited(&variants.rebased(&old, &new).edits(&new)).unwrap());
        let mut listed: Vec<_> = saved.project.variants.iter().map(|v| format!("{}: {}", v.name, v.settings)).collect();
        listed.sort();
        assert_eq!(listed, ["b-2: fmad=false max_registers=64", "b: debug", "kept: "]);
    }
}
