//! Changes to a project's variants, and writing them into its file with all else kept.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Project, VERSION, Variant};
use crate::options::{self, Settings, Value};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// A variant that is new or differs from the file's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edited {
    pub variant: Variant,
    /// Its name in the file.
    pub saved_as: Option<String>,
    /// Its settings there, before the edit.
    pub was: Settings,
}

/// Only differences, so that they still apply after someone else has changed the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    pub base_set: Settings,
    pub base_unset: Vec<String>,
    pub variants: Vec<Edited>,
    pub removed: Vec<String>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn applied_to_base(&self, base: &Settings) -> Settings {
        let mut base = self.base_set.over(base);
        self.base_unset.iter().for_each(|key| drop(base.remove(key)));
        base
    }
}

impl Project {
    /// The project file to make changes in, which is a new one if there is none.
    pub(super) fn document(&self) -> Result<DocumentMut> {
        let blank = || format!("version = {VERSION}\nsource = {}\n", toml_edit::Value::from(files::name(&self.source)));
        let parsed = self.text.clone().unwrap_or_else(blank).parse::<DocumentMut>();
        parsed.map_err(|e| Error::input(e.message()).at(&self.file, None))
    }

    /// The text of the project file after `edits`.
    pub fn edited(&self, edits: &Edits) -> Result<String> {
        let mut document = self.document()?;
        let base = edits.applied_to_base(&self.base);
        if base != self.base {
            rewrite(table_in(document.as_table_mut(), "base"), &self.as_written(&self.base), &self.as_written(&base));
        }
        if !edits.variants.is_empty() || !edits.removed.is_empty() {
            let variants = table_in(document.as_table_mut(), "variants");
            edits.removed.iter().for_each(|name| drop(variants.remove(name)));
            // All are taken out before any is put back, since two may have swapped names.
            let renamed = |edit: &&Edited| edit.saved_as.as_ref().is_some_and(|old| *old != edit.variant.name);
            let take = |edit: &Edited| Some((edit.variant.name.clone(), variants.remove(edit.saved_as.as_ref()?)?));
            let moved: Vec<_> = edits.variants.iter().filter(renamed).filter_map(take).collect();
            moved.into_iter().for_each(|(name, item)| drop(variants.insert(&name, item)));
            for Edited { variant, saved_as, .. } in &edits.variants {
                let old = saved_as.as_ref().and_then(|name| self.variant(name).ok()).map(|old| old.settings);
                rewrite(
                    table_in(variants, &variant.name),
                    &self.as_written(&old.unwrap_or_default()),
                    &self.as_written(&variant.settings),
                );
            }
            if let Some(variants) = document.get_mut("variants").and_then(Item::as_table_mut) {
                variants.set_implicit(variants.position().is_none() || variants.is_implicit());
            }
        }
        Ok(with_comments_of(self.text.as_deref().unwrap_or_default(), &document.to_string()))
    }

    /// `settings` as the project file has them, with the source relative to it.
    fn as_written(&self, settings: &Settings) -> Settings {
        let mut written = settings.clone();
        if let (Some(source), Some(folder)) = (settings.source(), self.file.parent()) {
            written.set(options::SOURCE, &*relative_to(folder, source).to_string_lossy());
        }
        written
    }

    /// Makes `text` the project file, unless the file is no longer what was read.
    pub fn replace(&self, text: &str) -> Result<()> {
        let refuse = |why: &str| Err(Error::input(format!("not saved: {} {why}", files::short(&self.file))));
        let now = self.file.exists().then(|| files::read_text(&self.file)).transpose()?;
        match (&self.text, &now) {
            (None, Some(_)) => return refuse("exists, and was not opened; open it, then save"),
            (Some(read), Some(now)) if read != now => {
                return refuse("was changed meanwhile; look at it, then save again");
            }
            (_, Some(now)) if now.contains(char::REPLACEMENT_CHARACTER) => {
                return refuse("has characters that are not UTF-8, and would lose them; save it as UTF-8 first");
            }
            _ => {}
        }
        let ending = if now.is_some_and(|now| now.contains("\r\n")) { "\r\n" } else { "\n" };
        files::write_atomically(&self.file, text.lines().flat_map(|line| [line, ending]).collect::<String>().as_bytes())
    }
}

/// The way from `folder` to `file`, which are both absolute.
fn relative_to(folder: &Path, file: &Path) -> PathBuf {
    if let Ok(inside) = file.strip_prefix(folder) {
        return inside.into();
    }
    // `..` leaves the real folder, not a link to it.
    let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.into());
    let from = real(folder);
    let to = real(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let mut way: PathBuf = from.iter().skip(shared).map(|_| "..").collect();
    way.extend(to.iter().skip(shared));
    way
}

/// `new`, with the comment lines of `old` that it lacks: toml_edit removes an item with all that stands above it.
fn with_comments_of(old: &str, new: &str) -> String {
    let [old, new]: [Vec<_>; 2] = [old, new].map(|text| text.lines().collect());
    let is_lost = |line: &str| line.trim_start().starts_with('#') && !new.contains(&line);
    let mut lines = Vec::new();
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        let ends_lost = |at: usize| old[at].is_empty() && at > 0 && is_lost(old[at - 1]);
        let gone = step.old_range().filter(|_| step.tag() != similar::DiffTag::Equal);
        lines.extend(gone.filter(|&at| is_lost(old[at]) || ends_lost(at)).map(|at| old[at]));
        lines.extend(&new[step.new_range()]);
    }
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// The table called `key`, made if it is not there.
fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    if !parent.get(key).is_some_and(Item::is_table_like) {
        parent.insert(key, Item::Table(Table::new()));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).expect("it was a table, or has just become one")
}

/// Turns a table that holds `old` into one that holds `new`, touching only what differs.
fn rewrite(table: &mut dyn TableLike, old: &Settings, new: &Settings) {
    let mut missing = new.clone();
    revise(table, "", old, &mut missing);
    for (key, value) in missing.iter() {
        let Some((family, name)) = key.split_once('.') else {
            table.insert(key, Item::Value(written(value)));
            continue;
        };
        if !table.contains_key(family) {
            let mut dotted = InlineTable::new();
            dotted.set_dotted(true);
            table.insert(family, Item::Value(dotted.into()));
        }
        let family = table_in(table, family);
        family.insert(name, Item::Value(written(value)));
    }
    tidy(table);
}

/// Updates or removes each setting that the table has, however it is spelled, and takes it out of `wanted`.
fn revise(table: &mut dyn TableLike, prefix: &str, old: &Settings, wanted: &mut Settings) {
    let mut dropped = Vec::new();
    for (name, item) in table.iter_mut() {
        let path = format!("{prefix}{}", name.get());
        if let Some(inner) = item.as_table_like_mut() {
            revise(inner, &format!("{path}."), old, wanted);
            dropped.extend(inner.is_empty().then(|| name.get().to_owned()));
            continue;
        }
        let key = options::canonical_key(&path).unwrap_or(path);
        match (wanted.remove(&key), item.as_value_mut()) {
            (Some(value), Some(slot)) if old.get(&key) != Some(&value) => {
                let decor = slot.decor().clone();
                *slot = written(&value);
                *slot.decor_mut() = decor;
            }
            (Some(_), _) => {}
            (None, _) => dropped.push(name.get().to_owned()),
        }
    }
    dropped.iter().for_each(|name| drop(table.remove(name)));
}

/// Evens out the spaces in inline tables, whose last value carries the one before the brace.
fn tidy(table: &mut dyn TableLike) {
    let inline = table.iter_mut().filter_map(|(_, item)| item.as_inline_table_mut());
    inline.filter(|inner| !inner.is_dotted() && !inner.to_string().contains('#')).for_each(InlineTable::fmt);
}

fn written(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(on) => (*on).into(),
        Value::Int(number) => (*number).into(),
        Value::Text(text) => text.into(),
        Value::List(items) => items.iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(name: &str, saved_as: Option<&str>, settings: &str) -> Edited {
        let settings = settings.split_whitespace().map(|typed| options::assignment(typed).unwrap()).collect();
        Edited {
            variant: Variant { name: name.into(), settings },
            saved_as: saved_as.map(String::from),
            was: Settings::default(),
        }
    }

    #[test]
    fn comments_and_spellings_survive() {
        let text = "# top\n[base]\nparam.n = 4 # size\n\n# why\n[variants.a]\nmax-registers = 64 # cap\nftz = 'on'\n\
                    define = { X = 1 }\n\n[variants.gone]\n\n[budget] # last\n";
        let edits = Edits {
            base_set: Settings::default().with("param.n", 8),
            variants: vec![edit("b", Some("a"), "max_registers=80 ftz -DX -DY=2"), edit("v 1", None, "-O2")],
            removed: vec!["gone".into()],
            ..Edits::default()
        };
        let expected = "# top\n[base]\nparam.n = 8 # size\n\n# why\n[variants.b]\nmax-registers = 80 # cap\nftz = 'on'\n\
                        define = { X = 1, Y = 2 }\n\n[variants.\"v 1\"]\nptxas.opt_level = 2\n\n[budget] # last\n";
        assert_eq!(
            Project::parse(Path::new("/k.warpdial.toml"), text.into()).unwrap().edited(&edits).unwrap(),
            expected
        );
    }

    #[test]
    fn comments_above_what_is_removed_stay() {
        let text = "# notes\n\n[variants.a]\nftz = true\n\n[variants.b]\n# slow on sm_80\nfmad = false\ndebug = true\n";
        let edits =
            Edits { variants: vec![edit("b", Some("b"), "debug")], removed: vec!["a".into()], ..Edits::default() };
        let saved = Project::parse(Path::new("/k.warpdial.toml"), text.into()).unwrap().edited(&edits).unwrap();
        let lines: Vec<_> = saved.lines().filter(|line| !line.is_empty()).collect();
        assert_eq!(lines, ["# notes", "[variants.b]", "# slow on sm_80", "debug = true"]);
    }

    #[test]
    fn every_shape_of_file_reads_back_as_edited() {
        let edits =
            Edits { variants: vec![edit("a", Some("a"), "-DN=2 -O1"), edit("new", None, "")], ..Edits::default() };
        for text in
            ["", "[variants]\na = { define.M = 1 }", "variants = { a = { ftz = true } }", "variants.a.ftz = true"]
        {
            let parse = |text: String| Project::parse(Path::new("/k.warpdial.toml"), text).unwrap();
            let saved = parse(parse(text.into()).edited(&edits).unwrap());
            assert_eq!(
                saved.variants,
                edits.variants.iter().map(|edit| edit.variant.clone()).collect::<Vec<_>>(),
                "{text}"
            );
        }
    }

    #[test]
    fn a_source_is_read_and_written_relative_to_the_file() {
        let text = "[variants.a]\nsource = './a.cu'\n";
        let project = Project::parse(Path::new("/p/q/k.warpdial.toml"), text.into()).unwrap();
        assert_eq!(project.variants[0].settings.source(), Some(Path::new("/p/q/a.cu")));
        let variants = vec![edit("a", Some("a"), "source=/p/q/a.cu ftz"), edit("b", None, "source=/p/old/k.cu")];
        let saved = project.edited(&Edits { variants, ..Edits::default() }).unwrap();
        assert_eq!(saved, format!("{text}ftz = true\n\n[variants.b]\nsource = \"../old/k.cu\"\n"));
    }

    #[test]
    fn a_change_made_outside_is_never_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("k.warpdial.toml");
        std::fs::write(&file, "# mine\r\n").unwrap();
        let project = Project::open(&file, true).unwrap();
        project.replace("# mine\n[base]\n").unwrap();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "# mine\r\n[base]\r\n");
        assert!(project.replace("# stale\n").unwrap_err().message().contains("changed meanwhile"));
    }
}
