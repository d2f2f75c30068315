//! Changes to a project's variants, and writing them into its file with all else kept.

use std::fmt;

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, TableLike};

use super::rewrite::{rewrite, table_in, with_comments_of};
use super::{LAUNCH, Project, VERSION, Variant};
use crate::options::{Key, Settings};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

/// A variant that is new or differs from the file's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edited {
    pub variant: Variant,
    /// Its name in the file.
    pub saved_as: Option<String>,
    /// Its settings there, before the edit.
    pub was: Settings,
}

/// Edits hold only differences, so that they still apply after someone else has changed the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    pub base_set: Settings,
    pub base_unset: Vec<Key>,
    pub variants: Vec<Edited>,
    pub removed: Vec<String>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn applied_to_base(&self, base: &Settings) -> Settings {
        self.base_set.over(base).filtered(|key, _| !self.base_unset.contains(key))
    }
}

/// `2 variants, 1 setting of the base, 1 deletion`.
impl fmt::Display for Edits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_base = self.base_set.keys().count() + self.base_unset.len();
        let counts = [
            (self.variants.len(), "variant", ""),
            (in_base, "setting", " of the base"),
            (self.removed.len(), "deletion", ""),
        ];
        let mut parts = Vec::new();
        for (count, noun, ending) in counts {
            if count > 0 {
                parts.push(text::count(count, noun) + ending);
            }
        }
        f.write_str(&parts.join(", "))
    }
}

impl Edited {
    /// This edit and `other`, which is of the same saved variant, as one. There is none if the two have given one key
    /// different values, or the variant different names.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        // The file may have changed between the two edits, and what neither has touched is left to it.
        let (own, theirs) = (&self.variant.settings, &other.variant.settings);
        let (mut settings, mut was) = (own.clone(), self.was.clone());
        for key in other.changed_keys() {
            if self.changed_keys().any(|changed| changed == key) && own.get(key) != theirs.get(key) {
                return None;
            }
            for (target, source) in [(&mut settings, theirs), (&mut was, &other.was)] {
                match source.get(key) {
                    Some(value) => target.set(key, value.clone()),
                    None => drop(target.remove(key)),
                }
            }
        }
        if self.renames() && other.renames() && self.variant.name != other.variant.name {
            return None;
        }
        let name = if other.renames() { &other.variant.name } else { &self.variant.name };
        let variant = Variant { name: name.clone(), settings, ..self.variant.clone() };
        Some(Self { variant, saved_as: self.saved_as.clone(), was })
    }

    fn changed_keys(&self) -> impl Iterator<Item = &Key> {
        let now = &self.variant.settings;
        now.keys().chain(self.was.keys()).filter(|key| now.get(key) != self.was.get(key))
    }

    fn renames(&self) -> bool {
        self.saved_as.as_ref() != Some(&self.variant.name)
    }
}

impl Project {
    /// The project file to make changes in, which is a new one if there is none.
    pub(super) fn document(&self) -> Result<DocumentMut> {
        match &self.text {
            Some(text) => self.editable(text),
            None => {
                let source = toml_edit::Value::from(files::name(&self.source));
                self.editable(&format!("version = {VERSION}\nsource = {source}\n"))
            }
        }
    }

    fn editable(&self, text: &str) -> Result<DocumentMut> {
        text.parse().map_err(|error: toml_edit::TomlError| Error::input(error.message()).at(&self.file, None))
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
            remove_and_rename(variants, edits);
            for edit in &edits.variants {
                self.write_variant(table_in(variants, &edit.variant.name), edit)?;
            }
            // A new `variants` needs no header of its own above those of the variants.
            if let Some(variants) = document.get_mut("variants").and_then(Item::as_table_mut)
                && variants.position().is_none()
            {
                variants.set_implicit(true);
            }
        }
        Ok(with_comments_of(self.text.as_deref().unwrap_or_default(), &document.to_string()))
    }

    fn write_variant(&self, table: &mut dyn TableLike, edit: &Edited) -> Result<()> {
        let saved = self.variants.iter().find(|saved| Some(&saved.name) == edit.saved_as.as_ref());
        let old = saved.map(|saved| self.as_written(&saved.settings)).unwrap_or_default();
        rewrite(table, &old, &self.as_written(&edit.variant.settings));
        // Launch keys are changed only in the file, so those that it has are the newest.
        let file_has_keys = saved.is_some_and(|saved| !saved.launch.is_empty());
        if !file_has_keys && !edit.variant.launch.is_empty() {
            let keys = self.editable(&edit.variant.launch.to_toml())?;
            let launch = table_in(table, LAUNCH);
            for (key, value) in keys.iter() {
                launch.insert(key, value.clone());
            }
        }
        Ok(())
    }

    /// `settings` as the project file has them, with the source relative to it.
    fn as_written(&self, settings: &Settings) -> Settings {
        let mut written = settings.clone();
        if let (Some(source), Some(folder)) = (settings.source(), self.file.parent()) {
            written.set(&Key::SOURCE, &*files::relative_to(folder, source).to_string_lossy());
        }
        written
    }

    /// Makes `text` the project file, unless the file is no longer what was read.
    pub fn replace(&self, text: &str) -> Result<()> {
        let refuse = |why: &str| Err(Error::input(format!("not saved: {} {why}", files::short(&self.file))));
        let now = if self.file.exists() { Some(files::read_text(&self.file)?) } else { None };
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

fn remove_and_rename(variants: &mut dyn TableLike, edits: &Edits) {
    for name in &edits.removed {
        variants.remove(name);
    }
    // All are taken out before any is put back, since two may have swapped names.
    let mut renamed = Vec::new();
    for Edited { variant, saved_as, .. } in &edits.variants {
        if let Some(old_name) = saved_as
            && *old_name != variant.name
            && let Some(table) = variants.remove(old_name)
        {
            renamed.push((&variant.name, table));
        }
    }
    for (name, table) in renamed {
        variants.insert(name, table);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn edit(name: &str, saved_as: Option<&str>, settings: &str) -> Edited {
        let variant = Variant::new(name, Settings::of(settings));
        Edited { variant, saved_as: saved_as.map(String::from), was: Settings::default() }
    }

    fn parse(text: &str) -> Project {
        Project::parse(Path::new("/k.warpdial.toml"), text.into()).unwrap_or_else(|error| panic!("{error}\n{text}"))
    }

    #[test]
    fn comments_and_spellings_survive() {
        let text = "# top\n[base]\nparam.n = 4 # size\n\n# why\n[variants.a]\nmax-registers = 64 # cap\nftz = 'on'\n\
                    define = { X = 1 }\n\n[variants.gone]\n\n[budget] # last\n";
        let edits = Edits {
            base_set: Settings::of("param.n=8"),
            variants: vec![edit("b", Some("a"), "max_registers=80 ftz -DX -DY=2"), edit("v 1", None, "-O2")],
            removed: vec!["gone".into()],
            ..Edits::default()
        };
        let expected = "# top\n[base]\nparam.n = 8 # size\n\n# why\n[variants.b]\nmax-registers = 80 # cap\nftz = 'on'\n\
                        define = { X = 1, Y = 2 }\n\n[variants.\"v 1\"]\nptxas.opt_level = 2\n\n[budget] # last\n";
        assert_eq!(parse(text).edited(&edits).unwrap(), expected);
    }

    #[test]
    fn comments_above_what_is_removed_stay() {
        let text = "# notes\n\n[variants.a]\nftz = true\n\n[variants.b]\n# slow on sm_80\nfmad = false\ndebug = true\n";
        let edits =
            Edits { variants: vec![edit("b", Some("b"), "debug")], removed: vec!["a".into()], ..Edits::default() };
        let saved = parse(text).edited(&edits).unwrap();
        let lines: Vec<_> = saved.lines().filter(|line| !line.is_empty()).collect();
        assert_eq!(lines, ["# notes", "[variants.b]", "# slow on sm_80", "debug = true"]);
    }

    #[test]
    fn every_shape_of_file_reads_back_as_edited() {
        let edits = Edits {
            variants: vec![edit("a", Some("a"), "-DN=2 -O1 unroll.7=4 unroll.12=full"), edit("new", None, "")],
            ..Edits::default()
        };
        for text in
            ["", "[variants]\na = { define.M = 1 }", "variants = { a = { ftz = true } }", "variants.a.ftz = true"]
        {
            let saved = parse(&parse(text).edited(&edits).unwrap());
            assert_eq!(
                saved.variants,
                edits.variants.iter().map(|edit| edit.variant.clone()).collect::<Vec<_>>(),
                "{text}"
            );
        }
    }

    /// A variant `a` with the same launch keys in each of TOML's spellings, and a variant `z` after it.
    const WITH_LAUNCH: [&str; 7] = [
        "[variants.a]\nftz = true\n[variants.a.launch]\nblock = 64 # two warps\nargs = [{ type = 'null' }]\n[variants.z]",
        "[variants.a.launch]\nblock = 64\n[[variants.a.launch.args]]\ntype = 'null'\n[variants.z]",
        "[variants.a]\nftz = true\n[variants.z]\n[budget]\n[[variants.a.launch.args]]\ntype = 'null'\n[variants.a.launch]\nblock = 64",
        "[variants.a]\nlaunch.block = 64\nftz = true\nlaunch.args = [{ type = 'null' }]\n[variants.z]",
        "[variants]\na = { ftz = true, launch = { block = 64, args = [{ type = 'null' }] } }\nz = {}",
        "variants = { a.launch.block = 64, a.launch.args = [{ type = 'null' }], z = {} }",
        "variants.a.launch.block = 64\nvariants.z = {}\n[[variants.a.launch.args]]\ntype = 'null'",
    ];

    #[test]
    fn launch_keys_follow_their_variant_through_each_edit() {
        for text in WITH_LAUNCH {
            let project = parse(text);
            let (a, z) = (project.variant("a").unwrap(), project.variant("z").unwrap());
            assert!(!a.launch.is_empty());
            let like_a =
                |name: &str, settings| Variant { name: name.into(), settings: Settings::of(settings), ..a.clone() };
            let cases = [
                (like_a("a", "-DN=2 debug"), Some("a"), vec![z.clone()]),
                (like_a("a", ""), Some("a"), vec![z.clone()]),
                (like_a("renamed", "ftz"), Some("a"), vec![z.clone()]),
                (like_a("copy", "-O1"), None, vec![a.clone(), z.clone()]),
                (like_a("copy", ""), None, vec![a.clone(), z.clone()]),
            ];
            for (variant, saved_as, mut expected) in cases {
                expected.push(variant.clone());
                let edit = Edited { variant, saved_as: saved_as.map(String::from), was: a.settings.clone() };
                let saved = project.edited(&Edits { variants: vec![edit], ..Edits::default() }).unwrap();
                let mut found = parse(&saved).variants;
                found.sort_by(|a, b| a.name.cmp(&b.name));
                expected.sort_by(|a, b| a.name.cmp(&b.name));
                assert_eq!(found, expected, "{saved}");
                assert_eq!(saved.contains("block = 64 # two warps"), text.contains('#'), "{saved}");
            }
            let without_a = project.edited(&Edits { removed: vec!["a".into()], ..Edits::default() }).unwrap();
            assert_eq!(parse(&without_a).variants, [z], "{without_a}");
        }
    }

    #[test]
    fn an_edit_that_knows_no_launch_keys_leaves_the_file_s() {
        let edits = Edits { variants: vec![edit("a", Some("a"), "ftz=off")], ..Edits::default() };
        let text = "[variants.a]\nftz = true\nlaunch = {block=64}\n";
        assert_eq!(parse(text).edited(&edits).unwrap(), text.replace("true", "false"));
    }

    #[test]
    fn a_copy_s_launch_keys_are_written_as_a_table() {
        let text = "[variants.a]\nlaunch = { args = [{ type = 'null' }], grid = 2 }\n";
        let variant = Variant { name: "b".into(), ..parse(text).variant("a").unwrap() };
        let edits = Edits { variants: vec![Edited { variant, ..edit("b", None, "") }], ..Edits::default() };
        let copy = "\n[variants.b]\n\n[variants.b.launch]\ngrid = 2\nargs = [\n  { type = \"null\" },\n]\n";
        assert_eq!(parse(text).edited(&edits).unwrap(), format!("{text}{copy}"));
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
