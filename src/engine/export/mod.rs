//! A variant in the words of the user's own build, or of the next tool.

mod build_files;
mod command;
mod headers;
mod notes;
mod patch;
mod unified_diff;

use std::fmt;

use crate::compile::{SourceLanguage, VariantSpec};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, NvccFlag, Settings};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// An nvcc command, with the source and without a phase or an output
    Nvcc,
    /// The options for nvrtcCompileProgram
    Nvrtc,
    /// The flags for ptxas
    Ptxas,
    /// A CMake target
    Cmake,
    /// ProgramOptions for cuda.core
    CudaCore,
    /// The headers that NVRTC needs, as a C++ table for nvrtcCreateProgram
    Headers,
    /// A patch that puts the overrides, the unroll counts and shared_spills into your files
    Patch,
    /// A command that runs one launch under Nsight Compute
    Ncu,
    /// A command that runs one launch under compute-sanitizer
    Sanitizer,
}

impl Format {
    /// Those that make sense for a file in `language`.
    pub fn all_for(language: SourceLanguage) -> &'static [Self] {
        match language {
            SourceLanguage::Cuda => clap::ValueEnum::value_variants(),
            SourceLanguage::Ptx => &[Self::Nvcc, Self::Ptxas, Self::Ncu, Self::Sanitizer],
            SourceLanguage::NvvmIr | SourceLanguage::Binary => &[Self::Ptxas, Self::Ncu, Self::Sanitizer],
        }
    }

    /// What it is, in a line.
    pub fn help(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .and_then(|value| Some(value.get_help()?.to_string()))
            .unwrap_or_default()
    }
}

/// Its name after `--as`.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

#[derive(Clone, Debug)]
pub struct Export {
    /// Without a line end after its last line.
    pub text: String,
    /// The words of a command or of a list of flags, unquoted.
    pub args: Option<Vec<String>>,
    /// Whether the tool that it is for makes the variant's machine code of it, where that was tried.
    pub same_code: Option<bool>,
    pub notes: Vec<Diagnostic>,
}

/// The variant being exported.
struct Exporter<'a> {
    workspace: &'a Workspace,
    compiled: &'a Compiled,
    spec: &'a VariantSpec,
}

impl Exporter<'_> {
    /// The settings without those that change the text of the source. As flags, the macros that it defines itself would
    /// clash with it.
    fn settings_as_flags(&self) -> Settings {
        let sent = self.compiled.build.commands.first().map_or(&[][..], |command| &command.args);
        let is_sent = |name: &str| {
            let lead = format!("-D{name}=");
            sent.iter().any(|flag| flag.starts_with(&lead) || flag.starts_with(&NvccFlag::escape(&lead)))
        };
        self.spec.settings.filtered(|key, _| !is_pragma(key) && key.define_name().is_none_or(is_sent))
    }
}

/// Whether the setting is a pragma in the code, for which no tool has a flag.
fn is_pragma(key: &Key) -> bool {
    key.unroll_line().is_some() || *key == Key::SHARED_SPILLS
}

/// May compile the variant once more, to say whether another front end gives the same code.
pub fn export(workspace: &Workspace, compiled: &Compiled, format: Format, cancel: &Cancel) -> Result<Export> {
    let possible = Format::all_for(compiled.spec.input.language);
    if !possible.contains(&format) {
        let names: Vec<_> = possible.iter().map(Format::to_string).collect();
        return Err(Error::input(format!(
            "--as {format} needs CUDA source; for this file there are {}",
            names.join(", ")
        )));
    }
    let exporter = Exporter { workspace, compiled, spec: &compiled.spec };
    let mut notes = exporter.left_behind(format);
    if matches!(format, Format::Nvrtc | Format::CudaCore) {
        notes.extend(exporter.stand_ins(cancel));
    }
    let twin = exporter.twin(format, cancel);
    cancel.check()?;
    let same_code = twin.as_ref().and_then(|twin| exporter.compare(twin, &mut notes));
    let nvrtc = || exporter.nvrtc_options(twin.as_ref().and_then(|twin| twin.outcome.as_ref().ok()));
    let line = |args: Vec<String>| (text::shell_line(&args), Some(args));
    let (text, args) = match format {
        Format::Nvcc => line(exporter.nvcc_command()?),
        Format::Nvrtc => line(nvrtc()),
        Format::Ptxas => line(exporter.ptxas_flags()),
        Format::Cmake => (exporter.cmake()?, None),
        Format::CudaCore => (build_files::cuda_core(&nvrtc(), &mut notes), None),
        Format::Headers => (exporter.headers(&mut notes, cancel)?, None),
        Format::Patch => return exporter.patch(cancel),
        Format::Ncu => line(exporter.launch_under(&["ncu", "--set", "full"])),
        Format::Sanitizer => line(exporter.launch_under(&["compute-sanitizer", "--tool", "memcheck"])),
    };
    Ok(Export { text, args, same_code, notes })
}
