//! Reads the arguments and symbols of a launch.

use super::formula::{amount, formula, formulas, whole};
use super::node::Node;
use crate::launch::{Argument, Buffer, Fill, Formula, Kind, Recorded, Role, TensorMap, Tolerance, Type};
use crate::support::diagnostic::Result;

const ALIAS_KEYS: [&str; 2] = ["same_as", "offset"];
const BUFFER_KEYS: [&str; 6] = ["len", "fill", "role", "seed", "expect", "tolerance"];
const MAP_KEYS: [&str; 7] = ["type", "shape", "strides", "box", "swizzle", "l2_promotion", "outside"];
const FILLS: [&str; 7] = ["constant", "uniform", "normal", "integers", "sequence", "permutation", "file"];
const FILE_ENDINGS: [&str; 4] = [".npy", ".safetensors", ".bin", ".raw"];
const ROLES: [(&str, Role); 4] =
    [("in", Role::In), ("out", Role::Out), ("inout", Role::InOut), ("scratch", Role::Scratch)];

pub fn arguments(list: Node) -> Result<Vec<Argument>> {
    members(list, None)
}

pub fn symbols(list: Node) -> Result<Vec<Argument>> {
    for symbol in list.items() {
        symbol.need("name", "a symbol")?;
    }
    members(list, None)
}

/// The arguments of a kernel, or the fields of the struct called `parent`.
fn members(list: Node, parent: Option<&str>) -> Result<Vec<Argument>> {
    let mut members: Vec<Argument> = Vec::new();
    for node in list.items() {
        if !node.is_table() {
            return Err(node.expected("tables such as { name = \"n\", type = \"i32\", value = 1024 }"));
        }
        let mut name = match node.read("name", Node::string)? {
            Some(name) => name.to_owned(),
            None => format!("arg{}", members.len()),
        };
        // A field's name starts with its struct's, so that each name stands for one thing.
        if let Some(parent) = parent {
            name = format!("{parent}.{name}");
        }
        if members.iter().any(|earlier| earlier.name == name) {
            return Err(node.error(format!("`{name}` is listed twice; give each its own name")));
        }
        let kind = Member { node, name: &name, is_field: parent.is_some() }.kind()?;
        let reinterpret = node.read("reinterpret", Node::flag)?.unwrap_or(false);
        members.push(Argument { name, line: node.line, at: node.read("at", formula)?, kind, reinterpret });
    }
    Ok(members)
}

/// The table of one argument or field.
#[derive(Clone, Copy)]
struct Member<'a> {
    node: Node<'a>,
    name: &'a str,
    is_field: bool,
}

impl Member<'_> {
    fn kind(self) -> Result<Kind> {
        match self.node.get("type").and_then(Node::as_str) {
            _ if self.node.get("recorded").is_some() => self.recorded(),
            Some("null") => {
                self.only("the null pointer", &[&["type"]])?;
                Ok(Kind::Null)
            }
            Some("struct") => self.structure(),
            Some("tensor_map" | "CUtensorMap") => self.tensor_map(),
            _ if self.is_alias() => {
                self.only("the pointer", &[&ALIAS_KEYS, &["reinterpret"]])?;
                alias(self.node)
            }
            _ => self.scalar_or_buffer(),
        }
    }

    fn is_alias(self) -> bool {
        self.node.get("same_as").is_some()
    }

    /// Refuses any key but those in `groups` and those that every member has.
    fn only(self, noun: &str, groups: &[&[&str]]) -> Result<()> {
        let mut known = if self.is_field { vec!["name", "at"] } else { vec!["name"] };
        known.extend(groups.concat());
        self.node.only(&known, &format!("{noun} `{}`", self.name))
    }

    fn recorded(self) -> Result<Kind> {
        let Self { node, name, is_field } = self;
        if is_field || node.read("recorded", Node::flag)? != Some(true) {
            return Err(node.error(format!("`{name}` can only be `recorded = true`, and only as a whole argument")));
        }
        if node.get("value").is_some() {
            return Err(node.error(format!("`{name}` has both `value` and `recorded`; remove one")));
        }
        self.only("the recorded argument", &[&["recorded", "type", "role", "tolerance"]])?;
        Ok(Kind::Recorded(Recorded {
            element: node.read("type", element_type)?.map(|of| of.element),
            is_scratch: node.read("role", |role| role.one_of(&[("scratch", true)]))?.unwrap_or(false),
            tolerance: node.read("tolerance", tolerance)?.unwrap_or_default(),
        }))
    }

    fn structure(self) -> Result<Kind> {
        self.only("the struct", &[&["type", "fields", "align"]])?;
        let fields = self.node.need("fields", &format!("the struct `{}`", self.name))?;
        Ok(Kind::Struct { fields: members(fields, Some(self.name))?, align: self.node.read("align", formula)? })
    }

    fn tensor_map(self) -> Result<Kind> {
        let (node, owner) = (self.node, format!("the tensor map `{}`", self.name));
        let data = if self.is_alias() {
            self.only("the tensor map", &[&MAP_KEYS, &ALIAS_KEYS])?;
            alias(node)?
        } else {
            self.only("the tensor map", &[&MAP_KEYS, &["element"], &BUFFER_KEYS])?;
            buffer(node, node.need("element", &owner)?)?
        };
        Ok(Kind::TensorMap(TensorMap {
            data: Box::new(data),
            shape: formulas(node.need("shape", &owner)?)?,
            strides: node.read("strides", formulas)?.unwrap_or_default(),
            tile: formulas(node.need("box", &owner)?)?,
            swizzle: node.read("swizzle", formula)?,
            l2_promotion: node.read("l2_promotion", formula)?,
            nan_outside: node.read("outside", |node| node.one_of(&[("zero", false), ("nan", true)]))?.unwrap_or(false),
        }))
    }

    fn scalar_or_buffer(self) -> Result<Kind> {
        let Self { node, name, .. } = self;
        self.only("the argument", &[&["type", "value", "same_as", "reinterpret"], &BUFFER_KEYS])?;
        let of = node.need("type", &format!("`{name}`"))?;
        let buffer_key = BUFFER_KEYS.iter().find(|key| node.get(key).is_some());
        match (node.get("value"), buffer_key) {
            (Some(value), None) => Ok(Kind::Value(element_type(of)?, formulas(value)?)),
            (None, Some(_)) => buffer(node, of),
            (Some(_), Some(key)) => Err(node.error(format!(
                "`{name}` has both `value`, which is for a scalar, and `{key}`, which is for a buffer; a buffer's \
                 contents go in `fill`"
            ))),
            (None, None) => {
                element_type(of)?;
                Err(node.error(format!("`{name}` needs a `value` if it is a scalar, or a `len` if a buffer")))
            }
        }
    }
}

fn element_type(node: Node) -> Result<Type> {
    node.string()?.parse().map_err(|why: String| node.error(why))
}

fn alias(node: Node) -> Result<Kind> {
    let target = node.need("same_as", "a pointer")?.string()?.into();
    Ok(Kind::Alias { target, offset: node.read("offset", formula)? })
}

fn buffer(node: Node, of: Node) -> Result<Kind> {
    let role = node.read("role", |role| role.one_of(&ROLES))?.unwrap_or(Role::In);
    if matches!(role, Role::In | Role::Scratch)
        && let Some(check) = node.get("expect").or(node.get("tolerance"))
    {
        return Err(check.invalid("is for outputs; add role = \"out\" or \"inout\""));
    }
    Ok(Kind::Buffer(Buffer {
        of: element_type(of)?,
        len: node.read("len", formula)?,
        role,
        fill: node.read("fill", fill)?,
        seed: node.read("seed", whole)?,
        expect: node.read("expect", fill)?,
        tolerance: node.read("tolerance", tolerance)?.unwrap_or_default(),
    }))
}

fn fill(node: Node) -> Result<Fill> {
    if node.is_table() {
        return fill_table(node);
    }
    let zero_and_one = [0, 1].map(|number: i64| Formula { expr: number.into(), line: node.line });
    Ok(match node.as_str() {
        Some("uniform") => Fill::Uniform(zero_and_one),
        Some("normal") => Fill::Normal(zero_and_one),
        Some("sequence") => Fill::Sequence(zero_and_one),
        Some("permutation") => Fill::Permutation,
        Some(name) if FILE_ENDINGS.iter().any(|ending| name.ends_with(ending)) => file(node, None)?,
        _ => Fill::Values(formulas(node)?),
    })
}

fn fill_table(table: Node) -> Result<Fill> {
    table.only(&[&FILLS[..], &["tensor"]].concat(), &format!("`{}`", table.key))?;
    let given = table.children();
    if let (2, Some(name), Some(tensor)) = (given.len(), table.get("file"), table.get("tensor")) {
        return file(name, Some(tensor));
    }
    let [only] = given[..] else {
        return Err(table.expected(&format!("exactly one of {}", FILLS.join(", "))));
    };
    Ok(match only.key {
        "constant" => Fill::Values(formulas(only)?),
        "uniform" => Fill::Uniform(pair(only, "[low, high]")?),
        "normal" => Fill::Normal(pair(only, "[mean, standard deviation]")?),
        "integers" => Fill::Integers(pair(only, "[low, high], of which high is left out")?),
        "sequence" => Fill::Sequence(pair(only, "[start, step]")?),
        "permutation" if only.flag() == Ok(true) => Fill::Permutation,
        "permutation" => return Err(only.expected("true")),
        _ => file(table.need("file", "`tensor`")?, None)?,
    })
}

fn file(name: Node, tensor: Option<Node>) -> Result<Fill> {
    let path = name.path_to(name.string()?);
    Ok(Fill::File { path, tensor: tensor.map(Node::string).transpose()?.map(str::to_owned) })
}

fn pair(node: Node, meaning: &str) -> Result<[Formula; 2]> {
    formulas(node)?.try_into().map_err(|_| node.expected(meaning))
}

fn tolerance(node: Node) -> Result<Tolerance> {
    if !node.is_table() {
        return Ok(Tolerance { rel: Some(amount(node)?), ..Tolerance::default() });
    }
    node.only(&["abs", "rel", "ulp"], "`tolerance`")?;
    Ok(Tolerance {
        abs: Some(node.read("abs", amount)?.unwrap_or(0.0)),
        rel: Some(node.read("rel", amount)?.unwrap_or(0.0)),
        ulp: node.read("ulp", whole)?,
    })
}
