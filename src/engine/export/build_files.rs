//! The exports that are a piece of a CMake or Python file.

use std::collections::HashSet;

use super::Exporter;
use crate::options::Key;
use crate::support::arch::Features;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::text;

/// NVRTC's options, and the fields of cuda.core's `ProgramOptions` that send them.
const FIELDS: [(&str, &str); 21] = [
    ("--gpu-architecture", "arch"),
    ("--use_fast_math", "use_fast_math"),
    ("--ftz", "ftz"),
    ("--prec-div", "prec_div"),
    ("--prec-sqrt", "prec_sqrt"),
    ("--fmad", "fma"),
    ("--maxrregcount", "max_register_count"),
    ("--extra-device-vectorization", "extra_device_vectorization"),
    ("--restrict", "restrict"),
    ("--Ofast-compile", "ofast_compile"),
    ("--split-compile", "split_compile"),
    ("--generate-line-info", "lineinfo"),
    ("--device-debug", "debug"),
    ("--dopt", "device_code_optimize"),
    ("--std", "std"),
    ("--device-as-default-execution-space", "device_as_default_execution_space"),
    ("--minimal", "minimal"),
    ("--builtin-move-forward", "builtin_move_forward"),
    ("--builtin-initializer-list", "builtin_initializer_list"),
    ("--relocatable-device-code", "relocatable_device_code"),
    ("--extensible-whole-program", "extensible_whole_program"),
];

/// The same for the options that may be given many times.
const LISTS: [(&str, &str); 5] = [
    ("--ptxas-options=", "ptxas_options"),
    ("-D", "define_macro"),
    ("-U", "undefine_macro"),
    ("-I", "include_path"),
    ("--pre-include=", "pre_include"),
];

pub fn cuda_core(nvrtc_options: &[String], notes: &mut Vec<Diagnostic>) -> String {
    // A JSON string is a Python string.
    let string = |text: &str| serde_json::Value::from(text).to_string();
    let mut fields = Vec::new();
    for option in nvrtc_options.iter().filter(|option| !LISTS.iter().any(|(lead, _)| option.starts_with(lead))) {
        // cuda.core needs CUDA 12, whose NVRTC has this for its default.
        if option == "--std=c++17" {
            continue;
        }
        let (flag, value) = option.split_once('=').unwrap_or((option, "true"));
        let value = match value {
            "true" | "on" => "True".into(),
            "false" => "False".into(),
            _ if value.parse::<u32>().is_ok() => value.into(),
            _ => string(value),
        };
        match FIELDS.iter().find(|(known, _)| *known == flag) {
            Some((_, field)) => fields.push(format!("{field}={value}")),
            None => notes.push(super::notes::missing(format!("ProgramOptions has no field for {option}"))),
        }
    }
    for (lead, field) in LISTS {
        let item = |text: &str| match text.split_once('=') {
            Some((name, value)) if lead == "-D" => format!("({}, {})", string(name), string(value)),
            _ => string(text),
        };
        let items: Vec<_> = nvrtc_options.iter().filter_map(|option| option.strip_prefix(lead)).map(item).collect();
        if !items.is_empty() {
            fields.push(format!("{field}=[{}]", items.join(", ")));
        }
    }
    let fields: String = fields.iter().map(|field| format!("    {field},\n")).collect();
    format!("ProgramOptions(\n{fields})")
}

impl Exporter<'_> {
    /// The source's name as a name in CMake and in C++.
    pub(super) fn identifier(&self) -> String {
        let stem = self.spec.input.source.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("kernel{name}") }
    }

    pub(super) fn cmake(&self) -> Result<String> {
        let (name, arch) = (format!("{}_kernels", self.identifier()), self.spec.arch);
        let (sources, mut flags) = (self.sources()?, self.nvcc_flags()?);
        for word in sources.iter().chain(&flags) {
            check_for_cmake(word, sources.contains(word))?;
        }
        let sources = sources.iter().map(|path| cmake_string(path)).collect::<Vec<_>>().join(" ");
        let mut properties = format!("CUDA_ARCHITECTURES {}-real", arch.to_string().trim_start_matches("sm_"));
        // That property cannot tell the two targets apart, and older releases of CMake know no family target.
        if self.spec.virtual_arch != arch || arch.features == Features::Family {
            properties = "CUDA_ARCHITECTURES OFF".into();
            flags.insert(0, self.nvcc_target());
        }
        if self.spec.settings.is_on(&Key::RELOCATABLE) {
            properties += " CUDA_SEPARABLE_COMPILATION ON";
        }
        // CMake drops a word that it has seen, such as a second `-Xcompiler`, except within one such group.
        if flags.iter().collect::<HashSet<_>>().len() < flags.len() {
            flags = vec![format!("SHELL:{}", text::shell_line(&flags))];
        }
        let flags: String = flags.iter().map(|flag| format!("\n  {}", cmake_string(flag))).collect();
        Ok(format!(
            "add_library({name} STATIC {sources})\n\
             set_source_files_properties({sources} PROPERTIES LANGUAGE CUDA)\n\
             set_target_properties({name} PROPERTIES {properties})\n\
             target_compile_options({name} PRIVATE{flags})"
        ))
    }
}

/// Refuses what no quoting keeps from CMake's lists, or from the make variables that it passes on.
fn check_for_cmake(word: &str, is_source: bool) -> Result<()> {
    let what = if word.contains("$(") {
        "a make variable"
    } else if word.matches('[').count() != word.matches(']').count() {
        "a bracket that joins the items of a list"
    } else if word.ends_with('\\') || word.contains(r"\;") || (is_source && word.contains(';')) {
        "a separator of a list"
    } else {
        return Ok(());
    };
    Err(Error::input(format!("CMake would find {what} in `{word}`; leave that out, or export --as nvcc")))
}

fn cmake_string(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace(';', r"\;");
    // Whatever its quotes, `$<` would start a generator expression.
    format!("\"{}\"", escaped.replace(r"\$<", "$<1:$><"))
}
