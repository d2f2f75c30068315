//! Holding warpdial's code to the real thing: the cubin in a binary, or the object that the user's build has left.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Compiled, Workspace, module, pairing};
use crate::asm::cubin::{self, Module};
use crate::asm::{Kernel, names};
use crate::binary::Extract;
use crate::compile::{BinaryModule, FrontEnd, Purpose, SourceLanguage, VariantSpec};
use crate::options::{Key, Settings};
use crate::project::import;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;
use crate::support::process::Cancel;

const REPRODUCED: &str = "reproduced";
pub(super) const NOT_REPRODUCED: &str = "not-reproduced";
/// Beyond this, ptxas takes seconds, which whoever only reads a binary should not wait for.
const MOST_PTX_CHECKED_UNASKED: usize = 512 << 10;
const MOST_NAMED: usize = 3;

/// Whether the code is the same, where that is known, and the words for it.
type Finding = (Option<bool>, Diagnostic);

impl Workspace {
    /// `compiled`, saying whether the base gives the code that the user's build has made. `own` are its own settings.
    pub(super) fn held_to_real_code(&self, own: &Settings, compiled: Compiled, cancel: &Cancel) -> Result<Compiled> {
        let is_as_built = own.keys().chain(self.opening.settings.keys()).all(leaves_code_alone);
        let finding = match &compiled.spec.module {
            Some(module) if module.is_assembled => self.against_original(&compiled, &module.extract, cancel),
            None if is_as_built && compiled.settings.revision().is_none() => {
                against_recording(&compiled).or_else(|| self.against_object(&compiled))
            }
            _ => None,
        };
        cancel.check()?;
        Ok(compiled.with_finding(finding))
    }

    /// For a binary's own code, says whether options can be tried on it, and whether its PTX gives that code again.
    pub fn checked_against_its_ptx(&self, compiled: Compiled, cancel: &Cancel) -> Compiled {
        let Some(BinaryModule { extract, is_assembled: false }) = &compiled.spec.module else { return compiled };
        let finding = match &extract.ptx {
            Some(ptx) if ptx.len() > MOST_PTX_CHECKED_UNASKED => {
                let message = "this is the binary's own code; options can be tried on its PTX, and -s assembler=ptxas \
                               says whether that reproduces it";
                Some((None, Diagnostic::note(message)))
            }
            Some(_) => self.against_original(&compiled, extract, cancel),
            None => None,
        };
        compiled.with_finding(finding)
    }

    fn against_original(&self, compiled: &Compiled, extract: &Arc<Extract>, cancel: &Cancel) -> Option<Finding> {
        let Some(cubin) = &extract.cubin else {
            let message = format!(
                "{} has no cubin for {}, so its PTX was assembled; a driver's own assembler may make other code",
                extract.place, extract.arch
            );
            return Some((None, Diagnostic::note(message).with_code(NOT_REPRODUCED)));
        };
        let toolchain = self.machine.toolchain(self.base.toolchain(), Some(extract.arch)).ok()?;
        let subject =
            format!("assembled again by ptxas {} with its own flags, the PTX of {}", toolchain.release, extract.place);
        let module = Some(BinaryModule { extract: extract.clone(), is_assembled: true });
        let spec = VariantSpec {
            settings: module::own_settings(extract),
            toolchain,
            module,
            ..VariantSpec::clone(&compiled.spec)
        };
        let (differences, causes) = match self.machine.compiler.build(&spec, Purpose::Once, cancel) {
            Ok(again) => {
                (differences(again.object_module(), &cubin::parse(cubin).ok()?, compiled), causes(extract, &spec))
            }
            Err(error) => (vec![format!("it fails: {}", error.message())], vec![]),
        };
        if differences.is_empty() {
            return Some((
                Some(true),
                Diagnostic::note(format!("{subject} reproduces the original code")).with_code(REPRODUCED),
            ));
        }
        let shown = if compiled.spec.is_original() {
            "this is the original, so a diff with any variant includes those differences"
        } else {
            "this code was reassembled from the PTX, and the setting `original` gives the binary's own code"
        };
        let message = format!("{subject} does not reproduce the original code; {shown}");
        Some((Some(false), not_reproduced(message, differences, causes)))
    }

    fn against_object(&self, compiled: &Compiled) -> Option<Finding> {
        let (object, build) = (self.object_of_build()?, &compiled.build);
        let (extract, theirs) = match self.read_object(&object, compiled) {
            Ok(read) => read?,
            Err(error) => {
                return Some((None, Diagnostic::note(format!("the build's object was not compared: {error}"))));
            }
        };
        let differences = differences(build.object_module(), &theirs, compiled);
        let name = files::short(&object);
        if differences.is_empty() {
            return Some((
                Some(true),
                Diagnostic::note(format!("the base is the same code as the build's {name}")).with_code(REPRODUCED),
            ));
        }
        if let Some(newer) = build.dependencies.iter().find(|path| files::is_newer(path, &object)) {
            let message = format!("the build's {name} has other code, and is older than {}", files::short(newer));
            return Some((None, Diagnostic::note(message).with_code(NOT_REPRODUCED)));
        }
        let mut causes = causes(&extract, &compiled.spec);
        if build.front_end == Some(FrontEnd::Nvrtc) {
            causes.push("NVRTC compiled the base, and nvcc the object; set front_end=nvcc".into());
        }
        if self.build.compiler.is_none() {
            causes.push("the build's flags are not known; --nvcc-line or a compile_commands.json gives them".into());
        }
        let message =
            format!("the base is not the code of the build's {name}; `warpdial diff` of the two files shows it");
        Some((Some(false), not_reproduced(message, differences, causes)))
    }

    /// The file that the build's command writes, or if no command names one the object beside the source.
    pub(super) fn object_of_build(&self) -> Option<PathBuf> {
        let input = &self.input;
        if input.language != SourceLanguage::Cuda || !input.link.is_empty() {
            return None;
        }
        if let Some(output) = &self.build.output {
            return output.is_file().then(|| output.clone());
        }
        let beside = [input.source.with_extension("o"), format!("{}.o", input.source.display()).into()];
        beside.into_iter().find(|path| path.is_file())
    }

    /// There is nothing to compare unless it has one cubin with kernels for the target of `compiled`.
    fn read_object(&self, object: &Path, compiled: &Compiled) -> Result<Option<(Extract, Module)>> {
        // What a command writes may be PTX, or the object of a file for the host that has the same name.
        let Ok(binary) = self.snapshot.binary(object) else { return Ok(None) };
        let mut found = vec![];
        for images in binary.fatbins.iter().filter_map(|fatbin| fatbin.images_for(compiled.build.arch)) {
            let extract = images.extract()?;
            if extract.arch == compiled.build.arch
                && let Some(cubin) = &extract.cubin
            {
                let module = cubin::parse(cubin)?;
                if !module.kernels.is_empty() {
                    found.push((extract, module));
                }
            }
        }
        Ok(if found.len() == 1 { found.pop() } else { None })
    }
}

/// Each kernel comes with its cubin. Nothing tells under which path a program's source was compiled.
pub(super) fn is_code_of_program(ours: (&[u8], &Kernel), theirs: (&[u8], &Kernel)) -> bool {
    let data = || cubin::Data::read(ours.0).zip(cubin::Data::read(theirs.0));
    ours.1.code_hash == theirs.1.code_hash
        || data().is_some_and(|(own, other)| own.is_same_but_for_strings(ours.1, &other, theirs.1))
}

fn against_recording(compiled: &Compiled) -> Option<Finding> {
    let (stored, ours) = (compiled.launch.as_ref()?.recording.as_ref()?, compiled.kernel().ok()?);
    let same =
        || Some((Some(true), Diagnostic::note("the base is the code that the program ran").with_code(REPRODUCED)));
    if ours.code_hash == stored.recording.code_hash {
        return same();
    }
    let cubin = stored.cubin().ok()?;
    let module = cubin::parse(&cubin).ok()?;
    let theirs = module.kernels.iter().find(|kernel| kernel.symbol == stored.recording.symbol)?;
    if is_code_of_program((&compiled.build.cubin, ours), (&cubin, theirs)) {
        return same();
    }
    let message = format!(
        "the base is not the code that the program ran, because of a later edit or different flags; the program's \
         code is in {}",
        files::short(&stored.cubin_path())
    );
    Some((Some(false), not_reproduced(message, vec![format!("it has {}", difference(ours, theirs))], vec![])))
}

impl Compiled {
    fn with_finding(mut self, finding: Option<Finding>) -> Self {
        if let Some((reproduces, diagnostic)) = finding {
            self.reproduces = reproduces;
            Arc::make_mut(&mut self.build).diagnostics.push(diagnostic);
        }
        self
    }
}

pub(super) fn leaves_code_alone(key: &Key) -> bool {
    [Key::ARCH, Key::KERNEL].contains(key) || key.param_name().is_some()
}

/// What tells apart each of the kernels that `compiled` asks for.
fn differences(ours: &Module, theirs: &Module, compiled: &Compiled) -> Vec<String> {
    let [ours, theirs] = [ours, theirs].map(|module| names::asked_for(&module.kernels, compiled.wanted.as_deref()));
    let partners = pairing::partners(&ours, &theirs);
    let name = |kernel: &Kernel| names::abbreviated(kernel.short_name(), 60);
    let mut found = vec![];
    for (own, partner) in ours.iter().zip(&partners) {
        match partner.map(|index| theirs[index]) {
            Some(other) if other.code_hash == own.code_hash => {}
            Some(other) => found.push(format!("{} has {}", name(own), difference(own, other))),
            // The user may have asked for an instance that the build has no use for.
            None if compiled.build.instance.is_some() => {
                found.push(format!("the build does not instantiate {}", name(own)))
            }
            None => found.push(format!("{} is only here", name(own))),
        }
    }
    let unpaired = (0..theirs.len()).filter(|&index| !partners.contains(&Some(index)));
    if compiled.spec.input.fragment.is_none() {
        found.extend(unpaired.map(|index| format!("{} is only there", name(theirs[index]))));
    }
    found
}

fn difference(ours: &Kernel, theirs: &Kernel) -> String {
    let figures = [
        ("registers", Some(ours.registers), Some(theirs.registers)),
        ("bytes of spills", ours.spill_bytes(), theirs.spill_bytes()),
        ("bytes of shared memory", Some(ours.shared_bytes), Some(theirs.shared_bytes)),
        ("instructions", Some(ours.instructions), Some(theirs.instructions)),
    ];
    let mut parts = vec![];
    for (what, here, there) in figures {
        if let (Some(here), Some(there)) = (here, there)
            && here != there
        {
            parts.push(format!("{here} {what} here and {there} there"));
        }
    }
    if parts.is_empty() {
        parts.push(
            if ours.data_hash == theirs.data_hash { "as many instructions, but others" } else { "other data" }.into(),
        );
    }
    parts.join(", ")
}

/// What the cubin's own record shows to have been different.
fn causes(extract: &Extract, ours: &VariantSpec) -> Vec<String> {
    let mut causes = vec![];
    if let Some(release) = extract.origin.release.filter(|release| *release != ours.toolchain.release) {
        causes.push(format!(
            "CUDA {release} made that code, and this is {}; toolchain= picks another",
            ours.toolchain.release
        ));
    }
    let (recorded, dropped) = import::ptxas_settings(&extract.ptxas_flags);
    let untaken = not_among(&recorded, &ours.settings);
    if !untaken.is_empty() {
        causes.push(format!("that code was assembled with {untaken}"));
    }
    if !dropped.is_empty() {
        causes.push(format!("its flags {} are not followed", dropped.join(" ")));
    }
    if ours.module.is_some() && !extract.is_made_of_ptx {
        causes.push("its PTX is for an older target than its cubin, and may have different code".into());
    }
    causes
}

/// Those of the `recorded` options that `settings` do not have.
fn not_among(recorded: &Settings, settings: &Settings) -> Settings {
    recorded.filtered(|key, value| {
        let same_for_ptxas = if *key == Key::MAX_REGISTERS { &Key::PTXAS_MAX_REGISTERS } else { key };
        [key, same_for_ptxas].iter().all(|key| key.spec().is_some() && settings.value(key).as_ref() != Some(value))
    })
}

/// Whether the flags that a cubin has recorded show that `settings` did not make it.
pub(super) fn was_assembled_otherwise(flags: &str, settings: &Settings) -> bool {
    let (recorded, _) = import::ptxas_settings(flags);
    let is_debug = flags.split_whitespace().any(|flag| flag == "-g");
    let lacks_cap = settings.get(&Key::MAX_REGISTERS).is_some() && recorded.get(&Key::MAX_REGISTERS).is_none();
    !not_among(&recorded, settings).is_empty() || is_debug != settings.is_on(&Key::DEBUG) || lacks_cap
}

fn not_reproduced(message: String, differences: Vec<String>, causes: Vec<String>) -> Diagnostic {
    let more = differences.len().saturating_sub(MOST_NAMED);
    let mut lines: Vec<_> = differences.into_iter().take(MOST_NAMED).collect();
    if more > 0 {
        lines.push(format!("and {more} more differ"));
    }
    let context = lines.into_iter().chain(causes).map(|line| format!("  {line}")).collect();
    Diagnostic { context, ..Diagnostic::warning(message).with_code(NOT_REPRODUCED) }
}
