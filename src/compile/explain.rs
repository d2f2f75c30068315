//! Moves an assembler's messages to the user's lines, and says what would work where it only says what did not.

use std::collections::HashSet;
use std::path::Path;

use super::assemble::{Object, PTX_FILE, Unit};
use super::{Compilation, VariantSpec};
use crate::support::arch::{Arch, Features};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{self, scratch};
use crate::support::release::Release;
use crate::toolchain::{Tool, install};

/// What the assemblers call their input.
const INPUT_NAMES: [&str; 2] = [PTX_FILE, "application ptx input"];

const WRONG_TARGET: [&str; 2] = ["not supported on .target", "requires .target"];

impl Compilation<'_> {
    /// The outcome of assembling `unit`, with its messages made of use.
    pub(super) fn explained(self, unit: &Unit, outcome: Result<Object>) -> Result<Object> {
        let placed = |diagnostics: Vec<Diagnostic>| -> Vec<_> {
            // An unrolled loop repeats one line's message.
            let mut seen = HashSet::new();
            let placed = diagnostics.into_iter().map(|diagnostic| place(diagnostic, unit));
            placed.filter(|d| seen.insert((d.message.clone(), d.file.clone(), d.line))).collect()
        };
        match outcome {
            Ok(object) => Ok(Object { diagnostics: placed(object.diagnostics), ..object }),
            Err(error) => {
                let advice = (error.cause == Cause::Failed).then(|| self.advice(unit, &error)).flatten();
                Err(Error { diagnostics: placed(error.diagnostics).into_iter().chain(advice).collect(), ..error })
            }
        }
    }

    fn advice(self, unit: &Unit, error: &Error) -> Option<Diagnostic> {
        let says = |signs: &[&str]| error.diagnostics.iter().any(|d| signs.iter().any(|sign| d.message.contains(sign)));
        let arch = self.spec.arch;
        if says(&["Unsupported .version"]) {
            mismatch(self.spec, unit)
        } else if says(&WRONG_TARGET) {
            let target = self.target_for(unit)?;
            let edit = if unit.front_end.is_none() { " and change this file's .target" } else { "" };
            let message = format!("this code needs {target}, and the target is {arch}; set arch={target}{edit}");
            Some(Diagnostic::warning(message).with_code("target"))
        } else if says(&["cannot be compiled for architecture", "higher than default SM version"]) {
            let own = directive(&unit.ptx, ".target")?;
            let message = format!("this PTX was made for {own}, and the target is {arch}; set arch={own}");
            Some(Diagnostic::warning(message).with_code("target"))
        } else {
            let message =
                "a function of another source needs relocatable=true, and `source = [..]` in the project file";
            says(&["Unresolved extern function"]).then(|| Diagnostic::note(message))
        }
    }

    /// The first target after the present one for which ptxas takes this PTX. For a virtual target it only parses.
    fn target_for(self, unit: &Unit) -> Option<Arch> {
        let (toolchain, work) = (&self.spec.toolchain, scratch::folder().ok()?);
        let own = format!(".target {}", directive(&unit.ptx, ".target")?);
        let takes = |target: &Arch| -> Result<bool> {
            scratch::write(&work.path().join(PTX_FILE), unit.ptx.replacen(&own, &format!(".target {target}"), 1))?;
            let mut command = toolchain.command(Tool::Ptxas)?;
            command.args(["--compile-only", "--gpu-name", &target.virtual_name(), PTX_FILE]).current_dir(&work);
            Ok(process::run(&mut command, self.compiler.limits, self.cancel).is_ok_and(|output| output.success))
        };
        let later = toolchain.targets.iter().filter(|t| **t > self.spec.arch && t.features != Features::Family);
        later.copied().find(|target| takes(target).unwrap_or(false))
    }
}

/// For NVRTC's own assembler, which leaves no PTX to try other targets on when it fails.
pub fn guess_target(spec: &VariantSpec, error: Error) -> Error {
    let (arch, exact) = (spec.arch, spec.arch.exact());
    let lacks = error.diagnostics.iter().any(|d| WRONG_TARGET.iter().any(|sign| d.message.contains(sign)));
    if !lacks || arch == exact || !spec.toolchain.targets.contains(&exact) {
        return error;
    }
    let message = format!("this code needs instructions that {arch} lacks; try arch={exact}");
    error.with(Diagnostic::warning(message).with_code("target"))
}

/// The first word after `name`, on the first line that starts with it.
fn directive<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    let rest = ptx.lines().find_map(|line| line.trim_start().strip_prefix(name))?;
    rest.split([' ', '\t', ',']).find(|word| !word.is_empty())
}

/// For PTX that is newer than its assembler.
fn mismatch(spec: &VariantSpec, unit: &Unit) -> Option<Diagnostic> {
    let version: Release = directive(&unit.ptx, ".version")?.parse().ok()?;
    // PTX 8.0 came with CUDA 12.0 and 9.0 with 13.0, and 8.8 with 12.9 since there was no 12.7.
    let needed = Release::new(version.major + 4, version.minor + u32::from(version.major == 8 && version.minor > 6));
    let maker = match unit.front_end.map(|front_end| front_end.tool()) {
        Some(tool) => format!("{tool} ({}) makes", spec.toolchain.path(tool).ok()?.display()),
        None => "this file is".into(),
    };
    let installable = install::releases().into_iter().find(|name| name.parse().is_ok_and(|r: Release| r >= needed));
    let way_out =
        installable.map(|name| format!("; `warpdial toolchain install {name}` and toolchain={name} give one"));
    let message = format!(
        "{maker} PTX {version}, which needs an assembler of CUDA {needed} or later, and this one is of CUDA {}{}",
        spec.toolchain.release,
        way_out.unwrap_or_default()
    );
    Some(Diagnostic::note(message).with_code("toolchain"))
}

/// A line of generated PTX is of no use by its number, so it is quoted, under the source line that it came from.
fn place(diagnostic: Diagnostic, unit: &Unit) -> Diagnostic {
    let in_input = diagnostic.file.as_deref().is_some_and(|file| INPUT_NAMES.contains(&file));
    let Some(line) = diagnostic.line.filter(|_| in_input) else { return diagnostic };
    if unit.front_end.is_none() {
        return diagnostic.at(&unit.source, Some(line));
    }
    let before: Vec<_> = unit.ptx.lines().take(line as usize).map(str::trim).collect();
    let context = before.last().map(|text| format!("  PTX line {line}: {text}")).into_iter().collect();
    let unplaced = Diagnostic { file: None, line: None, context, ..diagnostic };
    let origin = || {
        let mut words = before
            .iter()
            .rev()
            .map(|text| text.split_whitespace())
            .find_map(|mut words| (words.next()? == ".loc").then_some(words))?;
        let (index, line) = (words.next()?, words.next()?.parse().ok()?);
        let mut files = unit.ptx.lines().filter_map(|text| text.trim().strip_prefix(".file")?.split_once('"'));
        Some((files.find(|(number, _)| number.trim() == index)?.1.split('"').next()?, line))
    };
    match origin() {
        Some((file, line)) => unplaced.at(Path::new(file), Some(line)),
        None => unplaced,
    }
}
