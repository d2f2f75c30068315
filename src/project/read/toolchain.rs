//! Reads `[toolchain]`.

use super::node::Node;
use crate::support::diagnostic::Result;
use crate::toolchain::{Pin, Setup, Tool};

const TAKE_FLAGS: [Tool; 6] = [Tool::Nvrtc, Tool::Nvcc, Tool::Nvvm, Tool::Ptxas, Tool::Nvjitlink, Tool::Nvlink];

pub fn setup(table: Node) -> Result<Setup> {
    if !table.is_table() {
        return Err(table.invalid("must be a table; as a setting it goes under [base]"));
    }
    let mut setup = Setup::default();
    for part in table.children() {
        match part.key {
            "paths" => {
                for node in part.table()? {
                    setup.paths.insert(tool(node, &Tool::ALL)?, node.path_to(one_line(node)?));
                }
            }
            "flags" => {
                for node in part.table()? {
                    let flags = flags(node)?;
                    setup.flags.insert(tool(node, &TAKE_FLAGS)?, flags);
                }
            }
            "env" => {
                for node in part.table()? {
                    if node.key.is_empty() || node.key.contains(['=', '\0']) {
                        return Err(node.invalid("is no name for a variable"));
                    }
                    setup.env.insert(node.key.into(), one_line(node)?.into());
                }
            }
            "pin" if part.has_array_headers() => {
                setup.pins = part.items().into_iter().map(pin).collect::<Result<_>>()?
            }
            "pin" => return Err(part.invalid("must be written [[toolchain.pin]]")),
            _ if tool(part, &Tool::ALL).is_ok() => {
                return Err(part.invalid("is a tool; its path goes under [toolchain.paths]"));
            }
            _ => return Err(part.unknown(&["paths", "flags", "env", "pin"])),
        }
    }
    Ok(setup)
}

fn flags(node: Node) -> Result<Vec<String>> {
    match node.as_str() {
        Some(line) => shlex::split(line).ok_or_else(|| node.invalid("has an open quote")),
        None => Ok(node.strings()?.into_iter().map(str::to_owned).collect()),
    }
}

fn pin(table: Node) -> Result<Pin> {
    let mut pin = Pin::default();
    for node in table.children() {
        let fingerprint = pin.0.entry(tool(node, &Tool::ALL)?).or_default();
        for part in node.table()? {
            match part.key {
                "version" => fingerprint.version = Some(one_line(part)?.into()),
                "sha256" => fingerprint.sha256 = Some(one_line(part)?.into()),
                _ => return Err(part.unknown(&["version", "sha256"])),
            }
        }
    }
    Ok(pin)
}

/// The tool that the node's key names.
fn tool(node: Node, among: &[Tool]) -> Result<Tool> {
    if let Some(&tool) = among.iter().find(|tool| tool.key().eq_ignore_ascii_case(node.key)) {
        return Ok(tool);
    }
    let keys: Vec<_> = among.iter().map(|tool| tool.key()).collect();
    Err(node.unknown(&keys))
}

fn one_line(node: Node<'_>) -> Result<&str> {
    match node.as_str() {
        Some(text) if !text.contains(['\0', '\n']) => Ok(text),
        _ => Err(node.invalid("must be one line of text in quotes")),
    }
}
