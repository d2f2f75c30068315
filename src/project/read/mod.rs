//! The one reader of the project file. Every error points at its line.

mod arguments;
mod formula;
mod launch;
mod node;
mod settings;
mod toolchain;

use std::path::{Path, PathBuf};

use node::{Node, TomlFile};

use super::{Budget, LAUNCH, Project, SUFFIX, VERSION};
use crate::options::Key;
use crate::support::diagnostic::Result;
use crate::support::files;
pub(super) use launch::{LAUNCH_KEYS, unsaved_launch};

const TOP_LEVEL: [&str; 12] = [
    "version",
    "source",
    "through",
    "kernel",
    "include",
    "via",
    "base",
    "variants",
    LAUNCH,
    "tune",
    "budget",
    "toolchain",
];
const BUDGET_KEYS: [&str; 5] = ["registers", "spill_bytes", "stack_bytes", "shared_bytes", "time_us"];

impl Project {
    /// The project that `text` would be as the content of `file`.
    pub fn parse(file: &Path, text: String) -> Result<Self> {
        let project = project(TomlFile::parse(file, &text)?.root())?;
        Ok(Self { text: Some(text), ..project })
    }
}

fn project(root: Node) -> Result<Project> {
    // A newer file may have keys that are unknown here, so its version is judged first.
    root.read("version", check_version)?;
    let mut project = Project { file: root.file().into(), source: default_source(root), ..Project::default() };
    for node in root.children() {
        match node.key {
            "version" | LAUNCH => {}
            "source" => {
                project.link = paths(node)?;
                if project.link.is_empty() {
                    return Err(node.invalid("names no file"));
                }
                project.source = project.link.remove(0);
            }
            "through" => {
                let name = node.as_str().ok_or_else(|| node.invalid("must be a path in quotes"))?;
                project.through = Some(node.path_to(name));
            }
            "kernel" => {
                let name = node.as_str().ok_or_else(|| node.invalid("must be a name in quotes"))?;
                project.kernel = Some(name.trim().into());
            }
            "include" => project.include = paths(node)?,
            "via" => {
                let command = node.as_str().ok_or_else(|| node.invalid("must be a command in quotes"))?;
                project.via = Some(command.trim().into());
            }
            "base" => project.base = settings::base(node)?,
            "variants" => project.variants = node.table()?.into_iter().map(settings::variant).collect::<Result<_>>()?,
            "tune" => project.tune = settings::tune(node)?,
            "budget" => project.budget = budget(node)?,
            "toolchain" => project.toolchain = toolchain::setup(node)?,
            key if is_setting(key) => return Err(node.invalid("is a setting; move it under [base]")),
            _ => return Err(node.unknown(&TOP_LEVEL)),
        }
    }
    launch::read_all(root, &mut project)?;
    Ok(project)
}

fn check_version(node: Node) -> Result<()> {
    match node.as_integer() {
        Some(1..=VERSION) => Ok(()),
        Some(newer @ 1..) => Err(node.invalid(&format!("is {newer}, which needs a newer warpdial"))),
        _ if node.as_str().is_some() => Err(node.invalid(&format!("must be {VERSION}, without quotes"))),
        _ => Err(node.invalid(&format!("must be {VERSION}"))),
    }
}

/// `k.cu` for `k.warpdial.toml` or `k.toml`, and `k.ptx` for `k.ptx.warpdial.toml`. A dot may also be part of the name,
/// as in `gemm.v2.cu`.
fn default_source(root: Node) -> PathBuf {
    let name = files::name(root.file());
    let stem = name.trim_end_matches(SUFFIX).trim_end_matches(".toml");
    let (as_named, with_cu) = (root.path_to(stem), root.path_to(&format!("{stem}.cu")));
    let has_extension = Path::new(stem).extension().is_some();
    if has_extension && (as_named.exists() || !with_cu.exists()) { as_named } else { with_cu }
}

fn paths(node: Node) -> Result<Vec<PathBuf>> {
    Ok(node.strings()?.into_iter().map(|name| node.path_to(name)).collect())
}

/// Whether `key` is that of a setting, or the first part of one.
fn is_setting(key: &str) -> bool {
    Key::parse(key).is_ok() || ["define", "param", "ptxas"].contains(&key)
}

fn budget(table: Node) -> Result<Budget> {
    let mut budget = Budget::default();
    for node in table.table()? {
        match node.key {
            "registers" => budget.registers = Some(count(node)?),
            "spill_bytes" => budget.spill_bytes = Some(count(node)?),
            "stack_bytes" => budget.stack_bytes = Some(count(node)?),
            "shared_bytes" => budget.shared_bytes = Some(count(node)?),
            "time_us" => budget.time_us = Some(time(node)?),
            _ => return Err(node.unknown(&BUDGET_KEYS)),
        }
    }
    Ok(budget)
}

fn count(node: Node) -> Result<u32> {
    let number = node.as_integer().and_then(|number| u32::try_from(number).ok());
    number.ok_or_else(|| node.invalid("must be a whole number, 0 or more"))
}

fn time(node: Node) -> Result<f64> {
    let whole = node.as_integer().map(|number| number as f64);
    match whole.or(node.value().and_then(toml_edit::Value::as_float)) {
        Some(time) if time > 0.0 => Ok(time),
        _ => Err(node.invalid("must be a number above 0")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::options::Value;

    const SGEMM: &str = include_str!("../../../assets/examples/sgemm.warpdial.toml");

    fn parse(text: &str) -> Result<Project> {
        Project::parse(Path::new("/p/k.warpdial.toml"), text.into())
    }

    #[test]
    fn nested_dotted_and_quoted_keys_are_one_kind_of_key() {
        let project =
            parse("[base]\ndefine = { A = 1 }\n'define.B' = 0.50\nptxas.opt_level = 2\ntoolchain = 13.0").unwrap();
        assert_eq!(project.base.to_string(), "A=1 B=0.50 ptxas.opt_level=2 toolchain=13.0");
        assert_eq!(project.source, Path::new("/p/k.cu"));
        let sgemm = parse(SGEMM).unwrap();
        assert_eq!(sgemm.tune.vary.iter().map(|axis| axis.values.len()).product::<usize>(), 360);
        assert_eq!(sgemm.variant("wide-capped").unwrap().settings.get(&Key::MAX_REGISTERS), Some(&Value::Int(80)));
    }

    #[test]
    fn a_source_is_relative_to_the_file_wherever_it_is_set() {
        let project =
            parse("base.source = 'b.cu'\nvariants.a.source = '../a.cu'\ntune.vary.source = ['v/1.cu', '/2.cu']")
                .unwrap();
        assert_eq!(project.base.source(), Some(Path::new("/p/b.cu")));
        assert_eq!(project.variants[0].settings.source(), Some(Path::new("/p/../a.cu")));
        assert_eq!(project.tune.vary[0].values, ["/p/v/1.cu".into(), "/2.cu".into()]);
        // Like the top-level `source`, it names what is compiled and no program to run.
        assert!(project.consent().wishes.is_empty());
    }

    #[test]
    fn an_error_points_at_its_line() {
        for (text, expected) in [
            ("\nsorce = 'a.cu'", "2: `sorce` is not a key here; did you mean `source`?"),
            ("fast_math = true", "1: `fast_math` is a setting; move it under [base]"),
            ("[base]\n\nmax_registers = 999", "3: max_registers = 999: ptxas takes 24 to 255"),
            ("[base]\nftz = true\nFTZ = false", "3: `FTZ` sets ftz a second time"),
            ("[variants.base]\nftz = true", "1: `base` is the variant with no settings"),
            ("[tune.vary]\ndefine.A = []", "2: `define.A` must be a list"),
            ("[variants.a]\nsource = ['a.cu', 'b.cu']", "2: `source` must be one path in quotes"),
            ("[tune.vary]\nkernel = ['a',\n'']", "2: kernel = : it takes the name of a kernel"),
            ("[variants.a]\nlaunch = 4", "2: [variants.a.launch] is a table of grid, block"),
            ("[variants.a]\nkernel = 3", "2: `kernel` must be a name in quotes"),
            ("[variants.a]\nkernel = {}", "2: `kernel` must be a value"),
            (
                "[variants.a]\nsource = 'b.warpdial.toml'",
                "2: source = /p/b.warpdial.toml: it takes a source file, not a",
            ),
            ("[variants.a]\nblock = 64", "2: `block` is a key of the launch; move it under [variants.a.launch]"),
            ("[variants.a]\ninclude = ['x']", "2: `include` applies to every variant"),
            ("[variants.a.lanch]\nblock = 64", "1: `lanch` is not a key here; did you mean `launch`?"),
            ("[base.launch]\nblock = 64", "1: the base's launch is the table [launch]"),
            ("[tune.vary]\nlaunch.block = [32]", "2: there is no option `launch.block`; launch keys are set in"),
            ("version = '1'", "1: `version` must be 1, without quotes"),
            ("\nversion =\u{a0}1", "2: this is not valid TOML: this line has a no-break space"),
            ("future = 1\nversion = 2", "2: `version` is 2, which needs a newer warpdial"),
            ("[base]\nftz = True", "2: this is not valid TOML"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("/p/k.warpdial.toml:{expected}")), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_mangled_file_is_read_or_refused_with_its_place(at in 0..SGEMM.len(), cut in 0..12usize, put in "[\\[\\]{}=.,\"a-c0-9\n]{0,3}") {
            let text = format!("{}{put}{}", &SGEMM[..at], &SGEMM[(at + cut).min(SGEMM.len())..]);
            if let Err(error) = parse(&text) {
                prop_assert!(error.first().unwrap().file.is_some(), "{error}");
            }
        }
    }
}
