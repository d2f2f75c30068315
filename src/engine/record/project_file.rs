//! Writes the `[launch]` of a recording, with all that a user may want to replace in plain numbers.

use toml_edit::Value;

use crate::launch::plan::DEFAULT_STACK_BYTES;
use crate::launch::recording::{Part, Place, RecordedArgument, Recording};
use crate::launch::{Element, Type};
use crate::support::text;

const VARIANTS: &str = "
# Each variant is checked against the recorded output, and timed against the base.
# [variants.capped]
# max_registers = 64
";

/// `file` is the recording's path from the project file. `numbers` has the type of each argument that is a number.
pub fn launch(recording: &Recording, file: &str, numbers: &[Option<Type>], timeout_s: Option<f64>) -> String {
    let mut text = format!(
        "\n# Any number here can be an expression in quotes, over the variant's `define.NAME` and `param.NAME`.\n\
         [launch]\nrecording = {}\ngrid = {}\nblock = {}\nshared_bytes = {}\n",
        Value::from(file),
        sizes(recording.grid),
        sizes(recording.block),
        recording.shared_bytes
    );
    if let Some(cluster) = recording.cluster {
        text += &format!("cluster = {}\n", sizes(cluster));
    }
    if recording.cooperative {
        text += "cooperative = true\n";
    }
    if recording.stack_bytes > DEFAULT_STACK_BYTES {
        text += &format!("stack_bytes = {}\n", recording.stack_bytes);
    }
    if let Some(seconds) = timeout_s {
        text += &format!("timeout_s = {}\n", seconds.ceil());
    }
    text += "args = [\n";
    for (argument, number) in recording.arguments.iter().zip(numbers) {
        text += &match number.and_then(|of| Some((of, literal(argument, of)?))) {
            Some((of, value)) => {
                format!("  {{ name = {}, type = \"{of}\", value = {value} }},\n", Value::from(&argument.name))
            }
            None => recorded_line(recording, &argument.name, raw(argument)),
        };
    }
    text += "]\n";
    let variables = recording.regions.iter().filter(|region| matches!(region.place, Place::Variable(_)));
    let lines: String =
        variables.map(|region| recorded_line(recording, &region.parts[0].name, String::new())).collect();
    if !lines.is_empty() {
        text += &format!("symbols = [\n{lines}]\n");
    }
    text + VARIANTS
}

fn sizes(sizes: [u32; 3]) -> String {
    let used = sizes.iter().rposition(|&size| size != 1).unwrap_or(0);
    format!("{:?}", &sizes[..=used])
}

/// The argument as TOML, if that gives its very bytes again.
fn literal(argument: &RecordedArgument, of: Type) -> Option<String> {
    if argument.bytes.len() != of.size() || !argument.pointers.is_empty() {
        return None;
    }
    let (element, mut lanes) = (of.element, Vec::new());
    let (least, most) = element.range();
    for bits in element.unpack(&argument.bytes) {
        let value = element.decode(bits);
        lanes.push(match element {
            Element::I64 | Element::U64 => (bits as i64).to_string(),
            _ if !(least..=most).contains(&value) || (value == 0.0 && bits != 0) => return None,
            Element::F32 if format!("{:?}", value as f32).parse().map(|read| element.encode(read)) == Ok(bits) => {
                format!("{:?}", value as f32)
            }
            _ if element.is_float() => format!("{value:?}"),
            _ => value.to_string(),
        });
    }
    Some(if of.lanes == 1 { lanes.concat() } else { format!("[{}]", lanes.join(", ")) })
}

/// What an argument of unknown type holds, for whoever wants to replace it.
fn raw(argument: &RecordedArgument) -> String {
    match argument.bytes.len() {
        size @ 1..=8 if argument.pointers.is_empty() => {
            format!("{}: {:#x}", text::count(size, "byte"), Element::U64.unpack(&argument.bytes).sum::<u64>())
        }
        _ => String::new(),
    }
}

fn recorded_line(recording: &Recording, name: &str, otherwise: String) -> String {
    let parts = recording.regions.iter().flat_map(|region| &region.parts);
    let outputs = parts.filter(|part| part.owner.as_deref() == Some(name) && part.changed.is_some());
    let describe = |part: &Part| match part.element {
        Some(element) => format!("{} {element}", part.bytes / element.size() as u64),
        None => format!("{} bytes of unknown type", part.bytes),
    };
    let outputs = text::some_of(outputs.map(describe), 3);
    let note = if outputs.is_empty() { otherwise } else { format!("output: {outputs}") };
    let note = if note.is_empty() { note } else { format!("  # {note}") };
    format!("  {{ name = {}, recorded = true }},{note}\n", Value::from(name))
}
