//! Reads `[launch]`, and each variant's own launch keys over it.

use std::sync::Arc;

use toml_edit::{Key, Value};

use super::arguments::{arguments, symbols};
use super::formula::{amount, formula, formulas, whole};
use super::node::{Node, TomlFile};
use crate::launch::plan::DEFAULT_TIMEOUT_S;
use crate::launch::recording::StoredRecording;
use crate::launch::{Formula, Launch};
use crate::project::{LAUNCH, LaunchKeys, Project, Variant};
use crate::support::diagnostic::Result;

const RECORDING: &str = "recording";
const LONGEST_TIMEOUT_S: f64 = 86_400.0;

pub const LAUNCH_KEYS: [&str; 13] = [
    "grid",
    "block",
    "shared_bytes",
    "stack_bytes",
    "cluster",
    "cooperative",
    "flops",
    "bytes",
    "timeout_s",
    "seed",
    "args",
    "symbols",
    RECORDING,
];

/// Gives the project its launch, and its variants theirs.
pub fn read_all(root: Node, project: &mut Project) -> Result<()> {
    project.launch = root.read(LAUNCH, |table| launch(table, "[launch]", None))?;
    let tables = root.get("variants").map(Node::children).unwrap_or_default();
    for (variant, table) in project.variants.iter_mut().zip(tables) {
        let Some(own) = table.get(LAUNCH) else { continue };
        if let Some(key) = own.get(RECORDING) {
            return Err(key.invalid("applies to every variant; move it under [launch]"));
        }
        project
            .variant_launches
            .insert(variant.name.clone(), launch(own, &header(&variant.name), project.launch.as_ref())?);
        variant.launch = LaunchKeys(own.children().into_iter().map(|node| (node.key.into(), spelled(node))).collect());
    }
    Ok(())
}

/// The launch of a variant whose keys are nowhere in the project file. Errors in them point at `[launch]`.
pub fn unsaved_launch(project: &Project, variant: &Variant) -> Result<Launch> {
    let (base, text) = (project.launch.as_ref(), variant.launch.to_toml());
    let keys = TomlFile::parse(&project.file, &text)?.all_on_line(base.map_or(1, |base| base.line));
    launch(keys.root(), &header(&variant.name), base)
}

/// The header of the table that has the launch keys of the variant called `name`.
pub fn header(name: &str) -> String {
    format!("[variants.{}.{LAUNCH}]", Key::new(name))
}

/// `base`, or the defaults, with each key that `table` has replaced.
fn launch(table: Node, header: &str, base: Option<&Launch>) -> Result<Launch> {
    table.only(&LAUNCH_KEYS, header)?;
    let base = base.cloned().unwrap_or_else(|| defaults(table));
    Ok(Launch {
        path: base.path,
        line: table.line,
        recording: table.read(RECORDING, recording)?.or(base.recording),
        grid: table.read("grid", dimensions)?.unwrap_or(base.grid),
        block: table.read("block", dimensions)?.unwrap_or(base.block),
        cluster: table.read("cluster", dimensions)?.unwrap_or(base.cluster),
        shared_bytes: table.read("shared_bytes", formula)?.or(base.shared_bytes),
        stack_bytes: table.read("stack_bytes", formula)?.or(base.stack_bytes),
        cooperative: table.read("cooperative", Node::flag)?.unwrap_or(base.cooperative),
        flops: table.read("flops", formula)?.or(base.flops),
        bytes: table.read("bytes", formula)?.or(base.bytes),
        timeout_s: table.read("timeout_s", timeout)?.unwrap_or(base.timeout_s),
        seed: table.read("seed", whole)?.unwrap_or(base.seed),
        args: table.read("args", arguments)?.unwrap_or(base.args),
        args_line: table.get("args").map_or(base.args_line, |args| args.line),
        symbols: table.read("symbols", symbols)?.unwrap_or(base.symbols),
    })
}

fn defaults(table: Node) -> Launch {
    Launch {
        path: table.file().into(),
        line: table.line,
        recording: None,
        grid: vec![],
        block: vec![],
        cluster: vec![],
        shared_bytes: None,
        stack_bytes: None,
        cooperative: false,
        flops: None,
        bytes: None,
        timeout_s: DEFAULT_TIMEOUT_S,
        seed: 0,
        args: vec![],
        args_line: table.line,
        symbols: vec![],
    }
}

fn recording(node: Node) -> Result<Arc<StoredRecording>> {
    let stored = StoredRecording::read(&node.path_to(node.string()?));
    stored.map(Arc::new).map_err(|error| error.at(node.file(), Some(node.line)))
}

fn dimensions(node: Node) -> Result<Vec<Formula>> {
    let sizes = formulas(node)?;
    if sizes.len() > 3 {
        return Err(node.expected("one to three sizes: x, y and z"));
    }
    Ok(sizes)
}

fn timeout(node: Node) -> Result<f64> {
    let seconds = amount(node)?;
    if seconds == 0.0 || seconds > LONGEST_TIMEOUT_S {
        return Err(node.expected("seconds, above 0 and up to a day"));
    }
    Ok(seconds)
}

/// A key's value as TOML, the same however the file spells it. Each table of a list gets a line.
fn spelled(node: Node) -> String {
    if !node.is_array() || !node.items().into_iter().any(Node::is_table) {
        return inline(node).to_string();
    }
    let lines: String = node.items().into_iter().map(|item| format!("  {},\n", inline(item))).collect();
    format!("[\n{lines}]")
}

/// The value without its comments, spaces and spelling.
fn inline(node: Node) -> Value {
    match node.value() {
        Some(Value::String(text)) => text.value().into(),
        Some(Value::Integer(number)) => (*number.value()).into(),
        Some(Value::Float(number)) => (*number.value()).into(),
        Some(Value::Boolean(flag)) => (*flag.value()).into(),
        Some(Value::Datetime(time)) => (*time.value()).into(),
        _ if node.is_array() => node.items().into_iter().map(inline).collect(),
        _ => node.children().into_iter().map(|child| (child.key, inline(child))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::launch::{Fill, Kind};
    use crate::support::expr::Names;

    const SGEMM: &str = include_str!("../../../assets/examples/sgemm.warpdial.toml");

    fn parse(text: &str) -> Result<Option<Launch>> {
        Ok(Project::parse(Path::new("/p/k.warpdial.toml"), text.into())?.launch)
    }

    #[test]
    fn the_block_follows_the_tile() {
        let launch = parse(SGEMM).unwrap().unwrap();
        let names = ["BM", "BN", "TM", "TN"].map(String::from).into_iter().zip([128, 64, 8, 4]).collect();
        assert_eq!((launch.threads(&names), launch.dynamic_shared_bytes(&names)), (Ok(Some(256)), Ok(0)));
        assert_eq!(launch.threads(&Names::new()).unwrap_err().first().unwrap().line, Some(18));
        assert_eq!(parse("source = 'k.cu'"), Ok(None));
    }

    #[test]
    fn each_way_to_write_toml_reads_alike() {
        let inline = "[launch]\r\ngrid = 4\r\nargs = [{ type = 'f32', len = 1_024, fill = { file = 'x.npy' } }]";
        let spread = "\u{feff}launch.grid = [4]\n[[launch.args]]\ntype = 'float'\nlen = 0x400\nfill = 'x.npy'";
        for text in [inline, spread] {
            let Kind::Buffer(buffer) = &parse(text).unwrap().unwrap().args[0].kind else { panic!("{text}") };
            assert_eq!(buffer.len.as_ref().unwrap().expr, 1024.into());
            assert_eq!(buffer.fill, Some(Fill::File { path: "/p/x.npy".into(), tensor: None }));
        }
    }

    #[test]
    fn a_mistake_is_named_at_its_line() {
        let cases = [
            ("gird = [1]", "did you mean `grid`"),
            ("grid = [1, 2, 3, 4]", "one to three"),
            ("block = ['n +']", "cannot read `n +`"),
            ("timeout_s = 0", "above 0"),
            ("args = [{ type = 'flaot', value = 1 }]", "did you mean `float`"),
            ("args = [{ type = 'f32' }]", "needs a `value`"),
            ("args = [{ type = 'f32', value = 1, len = 2 }]", "both `value`"),
            ("args = [{ type = 'f32', length = 2 }]", "no key `length`"),
            ("args = [{ type = 'f32', len = 2, role = 'output' }]", "\"inout\""),
            ("args = [{ type = 'f32', len = 2, fill = { unifrom = [0, 1] } }]", "did you mean `uniform`"),
            ("args = [{ type = 'f32', len = 2, fill = { normal = 1 } }]", "[mean"),
            ("args = [{ type = 'f32', len = 2, tolerance = 0 }]", "for outputs"),
            ("args = [{ type = 'texture' }]", "textures"),
            ("args = [{ name = 'a', type = 'null' }, { name = 'a', type = 'null' }]", "twice"),
            ("symbols = [{ type = 'f32', value = 1 }]", "needs `name`"),
        ];
        for (line, part) in cases {
            let error = parse(&format!("\n[launch]\n{line}")).unwrap_err();
            assert!(error.message().contains(part), "{line}: {error}");
            assert_eq!(error.first().unwrap().line, Some(3), "{line}");
        }
    }

    #[test]
    fn no_damage_to_a_file_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        let words: Vec<_> = SGEMM[SGEMM.find("[launch]").unwrap()..].split_inclusive([' ', '\n']).collect();
        let read = (0..3000).filter(|_| {
            let mut words = words.clone();
            let [a, b] = [(); 2].map(|()| random.usize(..words.len()));
            words[a] = words[b];
            parse(&words.concat()).is_ok()
        });
        assert!((100..2900).contains(&read.count()));
    }
}
