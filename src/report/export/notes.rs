//! What an export cannot carry, and whether the tool that it is for gives the same code.

use super::{Format, Subject};
use crate::asm::Kernel;
use crate::compile::{FrontEnd, Language, OVERRIDE};
use crate::engine::Compiled;
use crate::options::{Settings, TABLE};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::text;

/// The code of a note on something that bears on the machine code and is not in the export.
const MISSING: &str = "not-exported";

pub fn missing(message: impl Into<String>) -> Diagnostic {
    Diagnostic::warning(message).with_code(MISSING)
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
            Self::Ptxas | Self::Headers | Self::Ncu | Self::Sanitizer => None,
        }
    }
}

impl Subject<'_> {
    /// The variant's settings that only the other front end has.
    fn foreign(&self, front_end: FrontEnd) -> Settings {
        let settings = &self.compiled.settings;
        let raw = if front_end == FrontEnd::Nvcc { "raw.nvrtc" } else { "raw.nvcc" };
        let keys = TABLE.iter().filter(|spec| !front_end.consumer().honours(spec)).map(|spec| spec.key).chain([raw]);
        let changed = keys.filter(|key| settings.value(key) != settings.unset_value(key));
        changed.filter_map(|key| Some((key.to_owned(), settings.get(key)?.clone()))).collect()
    }

    pub(super) fn left_behind(&self, format: Format) -> Vec<Diagnostic> {
        let (settings, build, project) = (&self.compiled.settings, &self.compiled.build, &self.workspace.project);
        let mut notes = Vec::new();
        let mut say = |applies: bool, message: String| notes.extend(applies.then(|| missing(message)));
        match format {
            Format::Ncu | Format::Sanitizer => {
                say(project.launch.is_none(), "this needs a [launch] table; `warpdial init FILE` writes one".into());
                for (key, _) in project.base.iter().filter(|(key, _)| settings.value(key).is_none()) {
                    say(
                        true,
                        format!("the project file still sets {key}, which this variant has unset; save it first"),
                    );
                }
                return notes;
            }
            Format::Headers => return notes,
            _ => {}
        }
        let setup = &build.toolchain.setup;
        let env = setup.env.iter().map(|(name, value)| format!("{name}={value}"));
        say(!setup.env.is_empty(), format!("the tools ran with {}", text::shell_line(env)));
        setup.paths.iter().for_each(|(tool, path)| say(true, format!("the project's {tool} is {}", path.display())));
        let by_library = settings.text("assembler").as_deref() == Some("nvjitlink");
        say(by_library, "nvJitLink assembled this variant, and ptxas makes other code of the same PTX".into());
        let Some(front_end) = format.front_end() else { return notes };

        let (tool, foreign) = (front_end.tool(), self.foreign(front_end));
        say(!foreign.is_empty(), format!("{tool} has nothing like {foreign}"));
        say(
            !settings.is_on("link_libdevice"),
            format!("no option of {tool} leaves libdevice out; `build --emit ptx` gives that PTX"),
        );
        for changed in build.diagnostics.iter().filter(|d| matches!(d.code.as_deref(), Some(OVERRIDE | "pytorch"))) {
            say(true, format!("your build must do this itself: {}", changed.message));
        }
        for key in ["max_registers", "fast_compile"].into_iter().filter(|_| front_end == FrontEnd::Nvcc) {
            let both = settings.get(key).is_some() && settings.get(&format!("ptxas.{key}")).is_some();
            say(both, format!("nvcc cannot have {key} beside ptxas.{key}, so only the second is there"));
        }
        let others = self.request.input.link.len();
        say(others > 0 && front_end == FrontEnd::Nvrtc, "compile each source with these options, and link them".into());
        if let Some(kernel) = self.request.instantiate.as_ref().filter(|_| build.instance.is_some()) {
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

    pub(super) fn twin(&self, format: Format, cancel: &Cancel) -> Option<Twin> {
        let front_end = format.front_end().filter(|_| self.request.input.language == Language::Cuda)?;
        let assembler = if front_end == FrontEnd::Nvrtc { "nvrtc" } else { "ptxas" };
        let mut settings = self.compiled.settings.clone();
        self.foreign(front_end).iter().for_each(|(key, _)| drop(settings.remove(key)));
        settings.remove("link_libdevice");
        let mut workspace = self.workspace.clone();
        workspace.base = settings.with("front_end", front_end.tool().key().as_str()).with("assembler", assembler);
        Some(Twin { front_end, outcome: workspace.compile(&Settings::default(), cancel) })
    }

    /// Whether `twin` has the variant's code, which is also added to `notes`.
    pub(super) fn compare(&self, twin: &Twin, notes: &mut Vec<Diagnostic>) -> Option<bool> {
        let (tool, build) = (twin.front_end.tool(), &self.compiled.build);
        let name = format!("{tool} {}", build.toolchain.release);
        let other = match &twin.outcome {
            Ok(other) => other,
            Err(error) => {
                notes.push(
                    Diagnostic::warning(format!("{name} could not compile this variant: {error}"))
                        .with_code("other-code"),
                );
                return None;
            }
        };
        let kernels = self.compiled.kernels();
        let pairs = kernels.iter().map(|&kernel| (kernel, other.counterpart(kernel)));
        let differing: Vec<_> =
            pairs.filter(|(own, theirs)| theirs.is_none_or(|k| k.code_hash != own.code_hash)).collect();
        let Some(&(own, theirs)) = differing.first() else {
            // The twin had all that warpdial does for a source.
            let is_whole = !notes.iter().any(|note| note.code.as_deref() == Some(MISSING));
            let condition = if is_whole { "" } else { ", given the above" };
            notes.push(Diagnostic::note(format!("{name} gives the same code{condition}")).with_code("same-code"));
            return is_whole.then_some(true);
        };
        let figures = |k: &Kernel| format!("{} registers and {} instructions", k.registers, k.instructions);
        let message = format!(
            "{name} gives different code for {}: {} has {} there and {} here; front_end={} shows that code",
            text::count(differing.len(), "kernel"),
            text::clip(own.short_name(), 80),
            theirs.map_or("no code".into(), figures),
            figures(own),
            tool.key()
        );
        notes.push(Diagnostic::warning(message).with_code("other-code"));
        Some(false)
    }
}
