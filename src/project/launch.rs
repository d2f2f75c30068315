//! Reads `[launch]`, refusing what it does not know.

use std::path::Path;

use toml::de::DeTable;

use super::node::{Node, Source};
use crate::launch::{Argument, Buffer, Fill, Formula, Kind, Launch, Role, TensorMap, Tolerance};
use crate::support::diagnostic::{Error, Result};

const DEFAULT_TIMEOUT_S: f64 = 10.0;
const LONGEST_TIMEOUT_S: f64 = 86_400.0;

const KEYS: [&str; 11] = [
    "grid",
    "block",
    "shared_bytes",
    "cluster",
    "cooperative",
    "flops",
    "bytes",
    "timeout_s",
    "seed",
    "args",
    "symbols",
];
const BUFFER_KEYS: [&str; 6] = ["len", "fill", "role", "seed", "expect", "tolerance"];
const MAP_KEYS: [&str; 7] = ["type", "shape", "strides", "box", "swizzle", "l2_promotion", "outside"];
const FILL_KEYS: [&str; 8] = ["constant", "uniform", "normal", "integers", "sequence", "permutation", "file", "tensor"];
const ROLES: [(&str, Role); 4] =
    [("in", Role::In), ("out", Role::Out), ("inout", Role::InOut), ("scratch", Role::Scratch)];

/// Reads the `[launch]` table of a project file, and nothing else in it.
pub fn parse(project_text: &str, project_path: &Path) -> Result<Option<Launch>> {
    launch(project_text, project_path).map_err(|error| error.at(project_path, None))
}

fn launch(text: &str, path: &Path) -> Result<Option<Launch>> {
    let source = Source::new(text, path);
    let document = DeTable::parse(text)
        .map_err(|error| Error::input(error.message()).at(path, error.span().map(|span| source.line(span.start))))?;
    let Some(value) = document.get_ref().get("launch") else { return Ok(None) };
    let table = Node { source: &source, key: "launch", value };
    table.only(&KEYS, "[launch]")?;
    let timeout = |node: Node| match node.amount()? {
        seconds if seconds > 0.0 && seconds <= LONGEST_TIMEOUT_S => Ok(seconds),
        _ => Err(node.expected("seconds, above 0 and up to a day")),
    };
    let symbols = |list: Node| {
        list.each(|node| node.need("name", "a symbol"))?;
        arguments(list, "")
    };
    Ok(Some(Launch {
        path: path.into(),
        line: table.line(),
        grid: table.read("grid", dimensions)?.unwrap_or_default(),
        block: table.read("block", dimensions)?.unwrap_or_default(),
        cluster: table.read("cluster", dimensions)?.unwrap_or_default(),
        shared_bytes: table.read("shared_bytes", Node::formula)?,
        cooperative: table.read("cooperative", Node::flag)?.unwrap_or(false),
        flops: table.read("flops", Node::formula)?,
        bytes: table.read("bytes", Node::formula)?,
        timeout_s: table.read("timeout_s", timeout)?.unwrap_or(DEFAULT_TIMEOUT_S),
        seed: table.read("seed", Node::whole)?.unwrap_or(0),
        args: table.read("args", |list| arguments(list, ""))?.unwrap_or_default(),
        args_line: table.get("args").unwrap_or(table).line(),
        symbols: table.read("symbols", symbols)?.unwrap_or_default(),
    }))
}

fn dimensions(node: Node) -> Result<Vec<Formula>> {
    let sizes = node.formulas()?;
    if sizes.len() <= 3 { Ok(sizes) } else { Err(node.expected("one to three sizes: x, y and z")) }
}

/// A field's name starts with its struct's, so that each name stands for one thing.
fn arguments(list: Node, prefix: &str) -> Result<Vec<Argument>> {
    let mut names = Vec::new();
    list.each(|node| {
        if !node.is_table() {
            return Err(node.expected("tables such as { name = \"n\", type = \"i32\", value = 1024 }"));
        }
        let name = node.read("name", Node::string)?.unwrap_or_else(|| format!("arg{}", names.len()));
        let name = format!("{prefix}{name}");
        if names.contains(&name) {
            return Err(node.error(format!("`{name}` is listed twice; give each its own name")));
        }
        names.push(name.clone());
        let kind = kind(node, &name, if prefix.is_empty() { &["name"] } else { &["name", "at"] })?;
        Ok(Argument { name, line: node.line(), at: node.read("at", Node::formula)?, kind })
    })
}

fn kind(node: Node, name: &str, common: &[&str]) -> Result<Kind> {
    let only =
        |keys: &[&[&str]], noun: &str| node.only(&[common, &keys.concat()].concat(), &format!("{noun} `{name}`"));
    let aliased = node.get("same_as").is_some();
    match node.get("type").and_then(Node::as_str) {
        Some("null") => only(&[&["type"]], "the null pointer").map(|()| Kind::Null),
        Some("struct") => {
            only(&[&["type", "fields", "align"]], "the struct")?;
            let fields = arguments(node.need("fields", &format!("the struct `{name}`"))?, &format!("{name}."))?;
            Ok(Kind::Struct { fields, align: node.read("align", Node::formula)? })
        }
        Some("tensor_map" | "CUtensorMap") if aliased => {
            only(&[&MAP_KEYS, &["same_as", "offset"]], "the tensor map")?;
            tensor_map(node, name, alias(node)?)
        }
        Some("tensor_map" | "CUtensorMap") => {
            only(&[&MAP_KEYS, &["element"], &BUFFER_KEYS], "the tensor map")?;
            tensor_map(node, name, buffer(node, node.need("element", &format!("the tensor map `{name}`"))?)?)
        }
        _ if aliased => only(&[&["same_as", "offset"]], "the pointer").and_then(|()| alias(node)),
        _ => {
            only(&[&["type", "value", "same_as"], &BUFFER_KEYS], "the argument")?;
            let of = node.need("type", &format!("`{name}`"))?;
            match (node.get("value"), BUFFER_KEYS.iter().find(|key| node.get(key).is_some())) {
                (Some(value), None) => Ok(Kind::Value(element_type(of)?, value.formulas()?)),
                (None, Some(_)) => buffer(node, of),
                (Some(_), Some(key)) => Err(node.error(format!(
                    "`{name}` has both `value`, which is for a scalar, and `{key}`, which is for a buffer; a \
                     buffer's contents go in `fill`"
                ))),
                (None, None) => element_type(of).and(Err(
                    node.error(format!("`{name}` needs a `value` if it is a scalar, or a `len` if a buffer"))
                )),
            }
        }
    }
}

fn element_type(node: Node) -> Result<crate::launch::Type> {
    node.string()?.parse().map_err(|why: String| node.error(why))
}

fn alias(node: Node) -> Result<Kind> {
    Ok(Kind::Alias {
        target: node.need("same_as", "a pointer")?.string()?,
        offset: node.read("offset", Node::formula)?,
    })
}

fn buffer(node: Node, of: Node) -> Result<Kind> {
    let role = node.read("role", |role| role.one_of(&ROLES))?.unwrap_or(Role::In);
    if let (Role::In | Role::Scratch, Some(check)) = (role, node.get("expect").or(node.get("tolerance"))) {
        return Err(check.error(format!("`{}` is for outputs; add role = \"out\" or \"inout\"", check.key)));
    }
    Ok(Kind::Buffer(Buffer {
        of: element_type(of)?,
        len: node.read("len", Node::formula)?,
        role,
        fill: node.read("fill", fill)?,
        seed: node.read("seed", Node::whole)?,
        expect: node.read("expect", fill)?,
        tolerance: node.read("tolerance", tolerance)?.unwrap_or_default(),
    }))
}

fn tensor_map(node: Node, name: &str, data: Kind) -> Result<Kind> {
    let owner = format!("the tensor map `{name}`");
    let outside = |node: Node| node.one_of(&[("zero", false), ("nan", true)]);
    Ok(Kind::TensorMap(TensorMap {
        data: Box::new(data),
        shape: node.need("shape", &owner)?.formulas()?,
        strides: node.read("strides", Node::formulas)?.unwrap_or_default(),
        tile: node.need("box", &owner)?.formulas()?,
        swizzle: node.read("swizzle", Node::formula)?,
        l2_promotion: node.read("l2_promotion", Node::formula)?,
        nan_outside: node.read("outside", outside)?.unwrap_or(false),
    }))
}

fn fill(node: Node) -> Result<Fill> {
    let both = |a: i64, b: i64| [a, b].map(|value| Formula { expr: value.into(), line: node.line() });
    let file = |name: &str, tensor| Fill::File { path: node.source.path.with_file_name("").join(name), tensor };
    match node.as_str() {
        Some("uniform") => return Ok(Fill::Uniform(both(0, 1))),
        Some("normal") => return Ok(Fill::Normal(both(0, 1))),
        Some("sequence") => return Ok(Fill::Sequence(both(0, 1))),
        Some("permutation") => return Ok(Fill::Permutation),
        Some(name) if [".npy", ".safetensors", ".bin", ".raw"].iter().any(|ending| name.ends_with(ending)) => {
            return Ok(file(name, None));
        }
        _ if !node.is_table() => return node.formulas().map(Fill::Values),
        _ => node.only(&FILL_KEYS, &format!("`{}`", node.key))?,
    }
    let pair = |node: Node, meaning| node.formulas()?.try_into().map_err(|_| node.expected(meaning));
    let given: Vec<_> = FILL_KEYS.iter().filter_map(|key| node.get(key)).collect();
    match given[..] {
        [name, tensor] if (name.key, tensor.key) == ("file", "tensor") => {
            Ok(file(&name.string()?, Some(tensor.string()?)))
        }
        [only] => match only.key {
            "constant" => only.formulas().map(Fill::Values),
            "uniform" => pair(only, "[low, high]").map(Fill::Uniform),
            "normal" => pair(only, "[mean, standard deviation]").map(Fill::Normal),
            "integers" => pair(only, "[low, high], of which high is left out").map(Fill::Integers),
            "sequence" => pair(only, "[start, step]").map(Fill::Sequence),
            "permutation" if only.flag() == Ok(true) => Ok(Fill::Permutation),
            "permutation" => Err(only.expected("true")),
            _ => Ok(file(&node.need("file", "`tensor`")?.string()?, None)),
        },
        _ => Err(node.expected(&format!("exactly one of {}", FILL_KEYS[..7].join(", ")))),
    }
}

fn tolerance(node: Node) -> Result<Tolerance> {
    if !node.is_table() {
        return Ok(Tolerance { rel: Some(node.amount()?), ..Tolerance::default() });
    }
    node.only(&["abs", "rel", "ulp"], "`tolerance`")?;
    Ok(Tolerance {
        abs: Some(node.read("abs", Node::amount)?.unwrap_or(0.0)),
        rel: Some(node.read("rel", Node::amount)?.unwrap_or(0.0)),
        ulp: node.read("ulp", Node::whole)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::expr::Names;

    const SGEMM: &str = include_str!("../../assets/examples/sgemm.warpdial.toml");

    fn parse(text: &str) -> Result<Option<Launch>> {
        super::parse(text, Path::new("/p/k.warpdial.toml"))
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
