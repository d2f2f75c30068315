//! Drafts a project file from a kernel's signature, with every guess marked as one.

mod bounds;
mod sizes;

use sizes::{Constants, Sizes};
use toml_edit::value;

use super::signature::arguments::{Argument, Buffer, Evidence, Shape};
use super::signature::usage::Usage;
use super::signature::{self, source_texts};
use super::{Compiled, Workspace};
use crate::asm::cubin::Module;
use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::asm::{Kernel, names};
use crate::compile::SourceLanguage;
use crate::launch::{Element, Role};
use crate::options::{Key, Settings};
use crate::project::Edits;
use crate::source::cxx::Signatures;
use crate::support::diagnostic::{Error, Result};

const VARIANTS: &str = "
# Each variant is checked and timed against the base.
# [variants.fast]
# fast_math = true
";

const TENSOR_MAP: &str =
    r#"type = "tensor_map", element = "f16", shape = [1024, 1024], box = [64, 64], role = "inout""#;

impl Workspace {
    /// The project file's text with a `[launch]` for the kernel of `compiled`: what the file has, less any launch,
    /// or all of a new one. It also records the settings, include folders and kernel that were asked for.
    pub fn draft(&self, compiled: &Compiled) -> Result<String> {
        let (kernel, project) = (compiled.kernel()?, &self.project);
        let texts = source_texts(compiled);
        let source = Signatures::new(texts.iter().map(|text| &text[..]));
        let usage = signature::usage(compiled, kernel);
        let arguments = Evidence { source: &source, usage: usage.as_ref(), is_strict: false }.arguments(kernel);
        for argument in &arguments {
            if let Shape::Texture(type_name) = &argument.shape {
                let name = kernel.short_name();
                return Err(Error::input(format!("`{name}` takes a {type_name}, which warpdial cannot pass")));
            }
        }
        // A macro of the build that loses to the file's own definition is no name for a size.
        let settings = self.without_build(&compiled.settings).names();
        let bound = self.launch_bound(compiled, kernel, &settings);
        let constants = Constants { source: &source, settings };
        let sizes = Sizes::guess(&arguments, kernel, bound, &constants, usage.as_ref());

        let (known, mut base_set) = (self.base.names(), Settings::default());
        for (name, size) in sizes.dimensions.iter().filter(|(name, _)| !known.contains_key(name)) {
            base_set.set(&Key::param(name), *size);
        }
        let mut document = self.recorded(Edits { base_set, ..Edits::default() })?;
        document.remove("launch");
        let mut key = toml_edit::Value::from(self.kernel_key(compiled, kernel));
        if key.as_str().is_some_and(|name| name.contains('<') && !name.contains('{')) {
            key.decor_mut()
                .set_suffix("  # these arguments are fixed; write {NAME} for one that should follow a setting");
        }
        document["kernel"] = value(key);
        let variants =
            if project.text.is_none() && self.input.language == SourceLanguage::Cuda { VARIANTS } else { "" };
        let triton = compiled.triton.as_ref().filter(|metadata| metadata.is_for(kernel));
        let dynamic_shared = self.opening.dynamic_shared.or(triton.map(|metadata| metadata.shared));
        let launch = Writer { sizes: &sizes, buffers: 0 }.launch(&arguments, kernel, dynamic_shared);
        let symbols = symbols(&compiled.build.module, usage.as_ref());
        Ok(format!("{document}{variants}\n{launch}{symbols}"))
    }

    /// The name by which the project file finds `kernel`.
    fn kernel_key(&self, compiled: &Compiled, kernel: &Kernel) -> String {
        // A template stays as it was asked for, since that is what instantiates it.
        if let Some(asked) = &self.kernel
            && asked.contains(['<', '{'])
        {
            return asked.clone();
        }
        compiled.lasting_name(kernel)
    }
}

/// The variables that the kernel uses, commented out: they may have initialisers that should stay.
fn symbols(module: &Module, usage: Option<&Usage>) -> String {
    let Some(usage) = usage else { return String::new() };
    let mut lines = String::new();
    for variable in module.variables.iter().filter(|variable| usage.mentions(&variable.symbol)) {
        let name = names::demangle(&variable.symbol);
        if !name.starts_with(['$', '_']) {
            lines += &format!("#   {{ name = \"{name}\", type = \"f32\", fill = {{ uniform = [0, 1] }} }},\n");
        }
    }
    if lines.is_empty() { lines } else { format!("# To set the variables that it uses:\n# symbols = [\n{lines}# ]\n") }
}

struct Writer<'a> {
    sizes: &'a Sizes,
    /// How many have been written so far.
    buffers: usize,
}

/// A number as it is, and an expression in quotes.
fn formula(text: &str) -> String {
    if text.parse::<u64>().is_ok() { text.into() } else { format!("\"{text}\"") }
}

impl Writer<'_> {
    fn launch(&mut self, arguments: &[Argument], kernel: &Kernel, dynamic_shared: Option<u32>) -> String {
        let grid: Vec<_> = self.sizes.grid.iter().map(|size| formula(size)).collect();
        let block: Vec<_> = self.sizes.block.iter().map(|size| formula(&size.formula)).collect();
        let block_note = if kernel.required_block.is_some() { "as the code requires" } else { "guess" };
        let mut text =
            "# Drafted from the kernel's signature. Check each guess, and the sizes in [base].\n[launch]\n".to_owned();
        text += &format!("grid = [{}]  # guess\nblock = [{}]  # {block_note}\n", grid.join(", "), block.join(", "));
        if let Some(bytes) = dynamic_shared {
            text += &format!("shared_bytes = {bytes}\n");
        } else if kernel.dynamic_shared != DynamicShared::Unused {
            text += "shared_bytes = 16384  # guess\n";
        }
        if let Some(why) = kernel.unknown_stack.filter(|why| *why != UnknownStack::Unlinked) {
            text += &format!("stack_bytes = 8192  # guess: the kernel {why}\n");
        }
        if self.sizes.cooperative {
            text += "cooperative = true  # guess\n";
        }
        text += "# To see GB/s and FLOP/s, give `bytes` and `flops` for one launch.\n";
        if arguments.is_empty() {
            return text;
        }
        format!("{text}args = [\n{}]\n", self.lines(arguments, "  "))
    }

    fn lines(&mut self, arguments: &[Argument], indent: &str) -> String {
        arguments.iter().map(|argument| self.line(argument, indent)).collect()
    }

    fn line(&mut self, argument: &Argument, indent: &str) -> String {
        let (keys, note) = match &argument.shape {
            Shape::Struct(fields) => {
                let fields = self.lines(fields, &format!("{indent}  "));
                (format!("type = \"struct\", fields = [\n{fields}{indent}]"), String::new())
            }
            Shape::Buffer(buffer) => self.buffer(buffer),
            Shape::Null(why) => ("type = \"null\"".into(), (*why).into()),
            Shape::Texture(_) => ("type = \"null\"".into(), "a texture cannot be passed".into()),
            Shape::TensorMap => (TENSOR_MAP.into(), "guess: element, shape, box, role".into()),
            Shape::Value { of, count, declared } => {
                let name = &argument.name;
                let is_size = self.sizes.dimensions.iter().any(|(dimension, _)| dimension == name);
                let mut value = if is_size { format!("\"{name}\"") } else { self.value(name, of.element) };
                if *count > 1 {
                    value = format!("[{}]", vec![value; count * of.lanes].join(", "));
                }
                (format!("type = \"{of}\", value = {value}"), guesses([("type", !declared), ("value", !is_size)]))
            }
        };
        let at = argument.at.map_or(String::new(), |at| format!("at = {at}, "));
        let note = if note.is_empty() { note } else { format!("  # {note}") };
        format!("{indent}{{ name = {}, {at}{keys} }},{note}\n", toml_edit::Value::from(&argument.name))
    }

    fn value(&self, name: &str, element: Element) -> String {
        let named = |parts: &[&str]| parts.iter().any(|part| name.to_lowercase().contains(part));
        match element {
            Element::Bool => "false".into(),
            _ if element.is_float() && named(&["eps"]) => "1e-5".into(),
            _ if element.is_float() => "1.0".into(),
            _ if sizes::is_stride(name) && element.size() >= 4 => formula(self.sizes.row()),
            _ if sizes::is_block_size(name) && element.size() >= 2 => formula(&self.sizes.block[0].formula),
            _ if named(&["offset", "start", "begin", "idx", "index", "pad"]) => "0".into(),
            _ => "1".into(),
        }
    }

    fn buffer(&mut self, buffer: &Buffer) -> (String, String) {
        let Buffer { of, each, declared, role, accumulates } = *buffer;
        let len = self.sizes.len(self.buffers);
        self.buffers += 1;
        let len = if each > 1 { format!("{each} * {len}") } else { len };
        // Zero is valid as an index and as a count. Positive floats are valid under a root or a logarithm.
        let fill = match role {
            Role::Out => "",
            _ if accumulates || !of.element.is_float() => ", fill = 0",
            _ => ", fill = { uniform = [0, 1] }",
        };
        let role_key = match role {
            Role::In => "",
            Role::Out => ", role = \"out\"",
            _ => ", role = \"inout\"",
        };
        let keys = format!("type = \"{of}\", len = {}{fill}{role_key}", formula(&len));
        (
            keys,
            guesses([("type", !declared), ("len", true), ("fill", role != Role::Out), ("role", role == Role::InOut)]),
        )
    }
}

/// `guess: len, fill`, or nothing.
fn guesses<const N: usize>(keys: [(&str, bool); N]) -> String {
    let guessed: Vec<_> = keys.into_iter().filter_map(|(key, guessed)| guessed.then_some(key)).collect();
    if guessed.is_empty() { String::new() } else { format!("guess: {}", guessed.join(", ")) }
}
