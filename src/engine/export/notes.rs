//! What an export cannot carry, and whether the tool that it is for gives the same code.

use super::{Exporter, Format, is_pragma};
use crate::asm::{Kernel, names};
use crate::compile::{Extent, FrontEnd, OVERRIDE, Purpose, SourceLanguage};
use crate::engine::Compiled;
use crate::options::{AssemblerChoice, Key, RawTool, Settings};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::text;

/// The code of a note on something that bears on the machine code and is not in the export.
const MISSING: &str = "not-exported";

/// These are options of the front end, each with the one for ptxas that nvcc would overrule with it.
const ONE_FLAG_IN_NVCC: [[Key; 2]; 2] =
    [[Key::MAX_REGISTERS, Key::PTXAS_MAX_REGISTERS], [Key::FAST_COMPILE, Key::option("ptxas.fast_compile")]];

pub fn missing(message: impl Into<String>) -> Diagnostic {
    Diagnostic::warning(message).with_code(MISSING)
}

pub fn same_code(message: String) -> Diagnostic {
    Diagnostic::note(message).with_code("same-code")
}

pub fn other_code(message: String) -> Diagnostic {
    Diagnostic::warning(message).with_code("other-code")
}

/// The variant as the tool that an export is for compiles it.
pub struct Twin {
    front_end: FrontEnd,
    pub outcome: Result<Compiled>,
}

impl Format {
    fn front_end(self) -> Option<FrontEnd> {
        match self {
            Self::Nvcc | Self::Cmake => Some(FrontEnd::Nvcc),
            Self::Nvrtc | Self::CudaCore => Some(FrontEnd::Nvrtc),
            Self::Ptxas | Self::Headers | Self::Patch | Self::Ncu | Self::Sanitizer => None,
        }
    }
}

impl Exporter<'_> {
    /// The variant's settings that only the other front end has.
    fn foreign(&self, front_end: FrontEnd) -> Settings {
        let settings = &self.compiled.settings;
        let other_tool = if front_end == FrontEnd::Nvcc { RawTool::Nvrtc } else { RawTool::Nvcc };
        settings.filtered(|key, value| {
            let is_foreign = match key.spec() {
                Some(option) => !front_end.consumer().honours(option),
                None => key.raw_tool() == Some(other_tool),
            };
            is_foreign && settings.unset_value(key).as_ref() != Some(value)
        })
    }

    /// The pairs of [`ONE_FLAG_IN_NVCC`] of which an export for `front_end` has only the second.
    fn given_way(&self, front_end: FrontEnd) -> Vec<[Key; 2]> {
        let has_both = |pair: &[Key; 2]| pair.iter().all(|key| self.compiled.settings.get(key).is_some());
        ONE_FLAG_IN_NVCC.into_iter().filter(|pair| front_end == FrontEnd::Nvcc && has_both(pair)).collect()
    }

    /// What bears on the variant's code or launch, and is not in the export.
    pub(super) fn left_behind(&self, format: Format) -> Vec<Diagnostic> {
        let messages = match (format, format.front_end()) {
            (Format::Headers | Format::Patch, _) => vec![],
            (Format::Ncu | Format::Sanitizer, _) => self.not_in_launch_command(),
            (_, None) => self.not_in_flags(),
            (_, Some(front_end)) => [self.not_in_flags(), self.not_for(front_end)].concat(),
        };
        let mut notes: Vec<_> = messages.into_iter().map(missing).collect();
        if let Some(kernel) = self.spec.instantiate()
            && self.compiled.build.instance.is_some()
            && format.front_end().is_some()
        {
            let how = match format {
                Format::Nvrtc => "pass it to nvrtcAddNameExpression",
                Format::CudaCore => "pass it to Program.compile in name_expressions",
                _ => "unless the source uses it, instantiate it there",
            };
            notes
                .push(Diagnostic::note(format!("`{kernel}` was instantiated on request; {how}")).with_code("instance"));
        }
        notes
    }

    fn not_in_launch_command(&self) -> Vec<String> {
        let (settings, launch) = (&self.compiled.settings, self.compiled.launch.as_deref());
        let mut messages = vec![];
        if launch.is_none() {
            messages.push("this needs a [launch] table; `warpdial init FILE` writes one".into());
        } else if launch != self.workspace.project.launch.as_ref() && self.owner_of_launch().is_none() {
            messages.push("the project file lacks this variant's own launch keys; save it first".into());
        }
        for key in self.saved_settings().keys() {
            if settings.value(key).is_none() {
                messages
                    .push(format!("the project file still sets {key}, which this variant has unset; save it first"));
            }
        }
        if let Some(owner) = self.owner_of_launch() {
            for (key, _) in owner.settings.entries().filter(|(key, saved)| settings.get(key) != Some(saved)) {
                messages
                    .push(format!("the project file gives `{}` another {key}; save this variant first", owner.name));
            }
        }
        messages
    }

    fn not_in_flags(&self) -> Vec<String> {
        let setup = &self.spec.toolchain.setup;
        let mut messages = vec![];
        let pragmas = self.spec.settings.filtered(|key, _| is_pragma(key)).differing_from(&Settings::default());
        if !pragmas.is_empty() {
            let way_out = match self.spec.input.language {
                SourceLanguage::Cuda => "`--as patch` puts that into your source",
                _ => "`build --emit ptx` gives the PTX with its pragma",
            };
            messages.push(format!("no flag stands for {pragmas}; {way_out}"));
        }
        if !setup.env.is_empty() {
            let env = setup.env.iter().map(|(name, value)| format!("{name}={value}"));
            messages.push(format!("the tools ran with {}", text::shell_line(env)));
        }
        for (tool, path) in &setup.paths {
            messages.push(format!("the project's {tool} is {}", path.display()));
        }
        if self.compiled.settings.assembler() == AssemblerChoice::Nvjitlink {
            messages.push("nvJitLink assembled this variant, and ptxas makes other code of the same PTX".into());
        }
        messages
    }

    fn not_for(&self, front_end: FrontEnd) -> Vec<String> {
        let (settings, tool, foreign) = (&self.compiled.settings, front_end.tool(), self.foreign(front_end));
        let mut messages = vec![];
        if !foreign.is_empty() {
            messages.push(format!("{tool} has nothing like {foreign}"));
        }
        if !settings.is_on(&Key::LINK_LIBDEVICE) {
            messages.push(format!("no option of {tool} leaves libdevice out; `build --emit ptx` gives that PTX"));
        }
        for diagnostic in &self.compiled.build.diagnostics {
            let way_out = match diagnostic.code.as_deref() {
                Some(OVERRIDE) => "; `--as patch` puts that into your source",
                Some("pytorch" | "host-code") => "",
                _ => continue,
            };
            messages.push(format!("your build must do this itself: {}{way_out}", diagnostic.message));
        }
        for [own, for_ptxas] in self.given_way(front_end) {
            messages.push(format!("nvcc cannot combine {own} with {for_ptxas}, so only the second is exported"));
        }
        for flag in settings.raw_flags(RawTool::Ptxas) {
            for (name, own) in [("maxrregcount", Key::MAX_REGISTERS), ("fmad", Key::FMAD)] {
                let is_named = flag.trim_start_matches('-').split('=').next() == Some(name);
                if is_named && front_end == FrontEnd::Nvcc && settings.value(&own) != settings.unset_value(&own) {
                    messages.push(format!("nvcc cannot combine {own} with another `{flag}` for ptxas"));
                }
            }
        }
        if front_end == FrontEnd::Nvrtc && self.spec.virtual_arch != self.spec.arch {
            let virtual_arch = self.spec.virtual_arch.virtual_name();
            messages.push(format!("NVRTC takes one target, so it cannot make this code from PTX for {virtual_arch}"));
        }
        if front_end == FrontEnd::Nvrtc && !self.spec.input.link.is_empty() {
            messages.push("compile each source with these options, and link them".into());
        }
        messages
    }

    pub(super) fn twin(&self, format: Format, cancel: &Cancel) -> Option<Twin> {
        if self.spec.input.language != SourceLanguage::Cuda {
            return None;
        }
        let front_end = format.front_end()?;
        let assembler = if front_end == FrontEnd::Nvrtc { AssemblerChoice::Nvrtc } else { AssemblerChoice::Ptxas };
        let virtual_arch = if front_end == FrontEnd::Nvrtc { self.spec.arch } else { self.spec.virtual_arch };
        let foreign = self.foreign(front_end);
        let left_out = self.given_way(front_end);
        let settings = self
            .settings_as_flags()
            .filtered(|key, _| foreign.get(key).is_none() && *key != Key::LINK_LIBDEVICE)
            .filtered(|key, _| left_out.iter().all(|[own, _]| own != key))
            .with(&Key::FRONT_END, front_end.tool().key())
            .with(&Key::ASSEMBLER, assembler.name())
            .with(&Key::VIRTUAL_ARCH, virtual_arch.virtual_name().as_str());
        // In the user's build a macro is a plain `-D`, which overrides nothing.
        // That build also assembles the other kernels, and fails if one of them does.
        let workspace = self.workspace.with_plain_macros(&settings).with_extent(Extent::WholeFile);
        let outcome = workspace.compile_settings(settings, Purpose::Once, cancel);
        Some(Twin { front_end, outcome })
    }

    /// Whether `twin` has the variant's code, which is also added to `notes`.
    pub(super) fn compare(&self, twin: &Twin, notes: &mut Vec<Diagnostic>) -> Option<bool> {
        let (tool, build) = (twin.front_end.tool(), &self.compiled.build);
        let name = format!("{tool} {}", build.toolchain.release);
        let other = match &twin.outcome {
            Ok(other) => other,
            Err(error) => {
                notes.push(other_code(format!("{name} could not compile this variant: {error}")));
                return None;
            }
        };
        let is_whole = !notes.iter().any(|note| note.has_code(MISSING));
        let Some(difference) = self.difference_from(other) else {
            // The twin had warpdial's stand-ins, and the template that it instantiates. An nvcc command has neither.
            let is_whole = is_whole && (twin.front_end == FrontEnd::Nvrtc || build.instance.is_none());
            let condition = if is_whole { "" } else { ", once you also make the changes above" };
            notes.push(same_code(format!("{name} gives the same code{condition}")));
            return is_whole.then_some(true);
        };
        let way_out = if is_whole { format!("; front_end={} shows that code", tool.key()) } else { String::new() };
        notes.push(other_code(format!("{name} gives different code for {difference}{way_out}")));
        Some(false)
    }

    /// How many of the variant's kernels have other code in `other`, and how the first of them differs.
    pub(super) fn difference_from(&self, other: &Compiled) -> Option<String> {
        let kernels = self.compiled.kernels();
        let pairs = kernels.iter().map(|&kernel| (kernel, other.counterpart(kernel, &kernels)));
        let differing: Vec<_> =
            pairs.filter(|(own, theirs)| theirs.is_none_or(|k| k.code_hash != own.code_hash)).collect();
        let &(own, theirs) = differing.first()?;
        let figures = |k: &Kernel| format!("{} registers and {} instructions", k.registers, k.instructions);
        let difference = match (theirs.map_or("no code".into(), figures), figures(own)) {
            (there, here) if there == here => "different instructions, though the same number".into(),
            (there, here) => format!("{there} there and {here} here"),
        };
        let count = text::count(differing.len(), "kernel");
        Some(format!("{count}: {} has {difference}", names::abbreviated(own.short_name(), 80)))
    }
}
