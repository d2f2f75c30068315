//! A variant's own launch keys, and the launch that they make of the project's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Project, Variant, read};
use crate::launch::Launch;
use crate::support::diagnostic::Result;

/// The keys of a `[variants.NAME.launch]`, each with its value as TOML in one fixed spelling.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaunchKeys(pub(super) BTreeMap<String, String>);

impl LaunchKeys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The body of a table that holds them, in the order in which a launch is usually written.
    pub(super) fn to_toml(&self) -> String {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(key, _)| read::LAUNCH_KEYS.iter().position(|known| known == key));
        entries.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
    }
}

impl Project {
    /// `[launch]` with the variant's own keys in place of its. It reads no file.
    pub fn launch_for(&self, variant: &Variant) -> Result<Option<Launch>> {
        if variant.launch.is_empty() {
            return Ok(self.launch.clone());
        }
        // A renamed or copied variant's keys stand in the file under another name, and errors should point there.
        let alike: Vec<_> = self.variants.iter().filter(|saved| saved.launch == variant.launch).collect();
        let saved = alike.iter().find(|saved| saved.name == variant.name).or(alike.first());
        match saved.and_then(|saved| self.variant_launches.get(&saved.name)) {
            Some(launch) => Ok(Some(launch.clone())),
            None => read::unsaved_launch(self, variant).map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::support::expr::Names;

    const TEXT: &str = "[variants.wide.launch]\nblock = 'w'\n\n[launch]\ngrid = 4\nblock = 32\nseed = 7\n\
                        args = [{ type = 'i32', value = 1 }]\n[variants.plain]\n[variants.twin]\nlaunch.block = 'w'";

    fn parse(text: &str) -> Result<Project> {
        Project::parse(Path::new("/p/k.warpdial.toml"), text.into())
    }

    fn launch(project: &Project, name: &str) -> Option<Launch> {
        project.launch_for(&project.variant(name).unwrap()).unwrap()
    }

    /// The line of the complaint that `w` has no value.
    fn line_of_block(project: &Project, variant: &Variant) -> Option<u32> {
        let launch = project.launch_for(variant).unwrap().unwrap();
        assert_eq!(launch.threads(&Names::from([("w".into(), 64)])), Ok(Some(64)));
        launch.threads(&Names::new()).unwrap_err().first().unwrap().line
    }

    #[test]
    fn a_variant_replaces_single_keys() {
        let project = parse(TEXT).unwrap();
        let (base, wide) = (launch(&project, "base").unwrap(), launch(&project, "wide").unwrap());
        assert_ne!(wide.block, base.block);
        assert_eq!(Launch { block: base.block.clone(), line: base.line, ..wide }, base);
        assert_eq!(launch(&project, "plain"), Some(base));
    }

    #[test]
    fn a_variant_s_launch_may_stand_alone() {
        let project = parse("[variants.a.launch]\ngrid = 1\nblock = 64").unwrap();
        assert_eq!(launch(&project, "base"), None);
        assert_eq!(launch(&project, "a").unwrap().threads(&Names::new()), Ok(Some(64)));
    }

    #[test]
    fn an_error_points_at_where_the_key_is_written() {
        let project = parse(TEXT).unwrap();
        let wide = project.variant("wide").unwrap();
        assert_eq!(line_of_block(&project, &wide), Some(2));
        assert_eq!(line_of_block(&project, &project.variant("twin").unwrap()), Some(11));
        assert_eq!(line_of_block(&project, &Variant { name: "copy".into(), ..wide.clone() }), Some(2));
        // Keys that the file has lost are put at its [launch].
        assert_eq!(line_of_block(&parse("\n\n[launch]\ngrid = 1").unwrap(), &wide), Some(3));
        let error = parse("[variants.'a b'.launch]\n\ngird = 1").unwrap_err().to_string();
        assert_eq!(error, "/p/k.warpdial.toml:3: [variants.\"a b\".launch] has no key `gird`; did you mean `grid`?");
    }

    #[test]
    fn each_spelling_of_the_same_keys_is_equal() {
        let keys = |text| parse(text).unwrap().variants[0].launch.clone();
        let inline =
            keys("variants.a.launch = { grid = [0x10], args = [{ type = 'f32', len = 8, fill.normal = [0, 1e0] }] }");
        let spread = keys(
            "[[variants.a.launch.args]]\ntype = \"f32\" # why\nlen = 8\n[variants.a.launch.args.fill]\nnormal = [0, 1.0]\n\
             [variants.a.launch]\ngrid = [ 16, ]",
        );
        assert_eq!(inline, spread);
        let expected = "grid = [16]\nargs = [\n  { type = \"f32\", len = 8, fill = { normal = [0, 1.0] } },\n]\n";
        assert_eq!(inline.to_toml(), expected);
    }
}
