//! Moves an assembler's messages to the user's lines, and says what would work where it only says what did not.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::Path;

use super::assemble::{Object, PTX_FILE, Unit};
use super::{Compilation, VariantSpec, link, run_program, shared_spills};
use crate::asm::ptx::{self, SourceMap};
use crate::options::Key;
use crate::support::arch::{Arch, Features};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::scratch;
use crate::support::release::Release;
use crate::toolchain::{Tool, install};

/// What the assemblers call their input.
const INPUT_NAMES: [&str; 2] = [PTX_FILE, "application ptx input"];

/// nvJitLink puts the name of its input right after this.
const NOT_PTX: &str = "bad input: does not match type NVJITLINK_INPUT_PTX";

const WRONG_TARGET: [&str; 2] = ["not supported on .target", "requires .target"];

impl Compilation<'_> {
    /// The outcome of assembling `unit`, with its messages at the user's lines, and with advice if it failed.
    pub(super) fn explained(self, unit: &Unit, outcome: Result<Object>) -> Result<Object> {
        match outcome {
            Ok(object) => Ok(Object { diagnostics: placed(object.diagnostics, unit), ..object }),
            Err(mut error) => {
                let advice = if error.cause == Cause::Failed { self.advice(unit, &error) } else { None };
                error.diagnostics = placed(error.diagnostics, unit);
                error.diagnostics.extend(advice);
                Err(error)
            }
        }
    }

    fn advice(self, unit: &Unit, error: &Error) -> Option<Diagnostic> {
        let arch = self.spec.arch;
        if error.has_code("crash") && self.spec.toolchain.release == Release::new(12, 0) && unit.ptx.contains(".loc\t")
        {
            let message =
                "ptxas 12.0 crashes on the line information of some files; set line_info=off, or use a later CUDA";
            return Some(Diagnostic::note(message).with_code("toolchain"));
        }
        if says(error, &["Unsupported .version"]) {
            return newer_than_assembler(self.spec, unit);
        }
        if says(error, &WRONG_TARGET) {
            let target = self.target_for(unit)?;
            let edit = if unit.is_users_ptx() { " and change this file's .target" } else { "" };
            let message = format!("this code needs {target}, and the target is {arch}; set arch={target}{edit}");
            return Some(Diagnostic::warning(message).with_code("target"));
        }
        if says(error, &["cannot be compiled for architecture", "higher than default SM version"]) {
            let own = ptx::target(&unit.ptx)?;
            let message = format!("this PTX was made for {own}, and the target is {arch}; set arch={own}");
            return Some(Diagnostic::warning(message).with_code("target"));
        }
        if says(error, &["Unresolved extern function", "Undefined reference"]) {
            let message =
                "a function of another source needs relocatable=true, and `source = [..]` in the project file";
            return Some(Diagnostic::note(message));
        }
        shared_spills::advice(error)
    }

    /// The first target after the present one for which ptxas takes this PTX.
    fn target_for(self, unit: &Unit) -> Option<Arch> {
        let targets = self.spec.toolchain.targets.iter().copied();
        for target in targets.filter(|target| *target > self.spec.arch && target.features != Features::Family) {
            if self.ptxas_accepts(&ptx::with_target(&unit.ptx, target)?, target).unwrap_or(false) {
                return Some(target);
            }
        }
        None
    }

    /// It asks for the virtual target, for which ptxas only parses.
    fn ptxas_accepts(self, ptx: &str, target: Arch) -> Result<bool> {
        let work = scratch::folder()?;
        scratch::write(&work.path().join(PTX_FILE), ptx)?;
        let mut command = self.spec.toolchain.command(Tool::Ptxas)?;
        command.args(["--compile-only", "--gpu-name", &target.virtual_name(), PTX_FILE]).current_dir(&work);
        Ok(run_program(Tool::Ptxas, &mut command, self.compiler.limits, self.cancel)?.success)
    }
}

/// Whether one of the assembler's messages holds one of `signs`.
pub fn says(error: &Error, signs: &[&str]) -> bool {
    error.diagnostics.iter().any(|d| signs.iter().any(|sign| d.message.contains(sign)))
}

/// Suggests a target after an error of NVRTC's own assembler, which leaves no PTX to try other targets on.
pub fn guess_target(spec: &VariantSpec, error: Error) -> Error {
    let (arch, exact) = (spec.arch, spec.arch.exact());
    if !says(&error, &WRONG_TARGET) || arch == exact || !spec.toolchain.targets.contains(&exact) {
        return error;
    }
    let message = format!("this code needs instructions that {arch} lacks; try arch={exact}");
    error.with(Diagnostic::warning(message).with_code("target"))
}

/// What the `.target` of a PTX file does that its reader would not expect.
pub fn on_stated_target(spec: &VariantSpec, text: &str) -> Vec<Diagnostic> {
    let Some((line, words)) = ptx::target_directive(text) else { return vec![] };
    let mut remarks = vec![];
    if let Some(stated) = words.first()
        && spec.settings.arch().is_none()
        && stated.parse::<Arch>().ok() != Some(spec.arch)
        && !spec.toolchain.targets.iter().any(|target| target.to_string() == *stated)
    {
        let message = format!(
            "this PTX is for {stated}, which ptxas {} no longer assembles for, so it is assembled for {}, as a driver \
             would do; --arch picks another target",
            spec.toolchain.release, spec.arch
        );
        remarks.push(Diagnostic::note(message).with_code("old-target"));
    }
    if words.contains(&"debug") && !spec.settings.is_on(&Key::DEBUG) {
        let message = "`debug` in `.target` turns optimisation off, and ptxas then refuses any ptxas.opt_level but 0; \
                       remove that word to see optimised code";
        remarks.push(Diagnostic::warning(message).with_code("debug-target"));
    }
    remarks.into_iter().map(|remark| remark.at(&spec.input.source, Some(line))).collect()
}

/// PTX 8.0 came with CUDA 12.0, and 9.0 with 13.0. CUDA 12.6 brought no new PTX, and no toolkit 12.7 was released.
fn first_release_for(ptx_version: Release) -> Release {
    match (ptx_version.major, ptx_version.minor) {
        (8, 6 | 7) => Release::new(12, 8),
        (8, 8) => Release::new(12, 9),
        (major, minor) => Release::new(major + 4, minor),
    }
}

fn newer_than_assembler(spec: &VariantSpec, unit: &Unit) -> Option<Diagnostic> {
    let version = ptx::version(&unit.ptx)?;
    let needed = first_release_for(version);
    let maker = match unit.front_end.map(|front_end| front_end.tool()) {
        Some(tool) => format!("{tool} ({}) makes", spec.toolchain.path(tool).ok()?.display()),
        None => "this file is".into(),
    };
    let mut message = format!(
        "{maker} PTX {version}, which needs an assembler of CUDA {needed} or later, and this one is of CUDA {}",
        spec.toolchain.release
    );
    if let Some(name) = install::releases().into_iter().find(|name| name.parse().is_ok_and(|r: Release| r >= needed)) {
        message += &format!("; `warpdial toolchain install {name}` and toolchain={name} give one");
    }
    Some(Diagnostic::note(message).with_code("toolchain"))
}

/// Puts the names of `sources` in place of those that the assembler and the linker were given for them.
pub fn name_sources(diagnostics: &mut [Diagnostic], sources: &[&Path]) {
    let quoted = |name: &str| format!("'{name}'");
    let mut names = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let (given, own) = (link::object_name(index), files::short(source));
        names.push((quoted(&given), quoted(&own)));
        names.push((format!("{NOT_PTX}{given}"), format!("nvJitLink does not recognise {own} as PTX")));
    }
    let only_source = if let [only] = sources { quoted(&files::short(only)) } else { "of PTX".into() };
    names.extend(INPUT_NAMES.map(|name| (quoted(name), only_source.clone())));
    for diagnostic in diagnostics {
        for text in diagnostic.context.iter_mut().chain([&mut diagnostic.message]) {
            for (given, own) in &names {
                *text = text.replace(given, own);
            }
        }
    }
}

/// For messages on PTX that a library has kept to itself, or in which it does not tell its sources apart.
pub fn without_unknown_ptx(diagnostics: &mut [Diagnostic]) {
    for diagnostic in diagnostics {
        if diagnostic.file.take_if(|file| INPUT_NAMES.contains(&file.as_str())).is_some()
            && let Some(line) = diagnostic.line.take()
        {
            diagnostic.context.push(format!("  PTX line {line}; assembler=ptxas gives the line of the source"));
        }
    }
}

/// Moves the messages about lines of the assembler's input to the user's lines.
fn placed(diagnostics: Vec<Diagnostic>, unit: &Unit) -> Vec<Diagnostic> {
    let source_map = LazyCell::new(|| SourceMap::new(&unit.ptx));
    let mut seen = HashSet::new();
    let mut placed = Vec::new();
    for mut diagnostic in diagnostics {
        if let (Some(file), Some(line)) = (&diagnostic.file, diagnostic.line)
            && INPUT_NAMES.contains(&file.as_str())
        {
            diagnostic = if unit.is_users_ptx() {
                diagnostic.at(&unit.source, Some(line))
            } else {
                under_source_line(diagnostic, line, unit, &source_map)
            };
        }
        // An unrolled loop repeats one line's message.
        if seen.insert((diagnostic.message.clone(), diagnostic.file.clone(), diagnostic.line)) {
            placed.push(diagnostic);
        }
    }
    placed
}

/// A line of generated PTX is of no use by its number, so it is quoted, under the source line that it came from.
fn under_source_line(diagnostic: Diagnostic, ptx_line: u32, unit: &Unit, source_map: &SourceMap) -> Diagnostic {
    let mut quoted = Diagnostic { file: None, line: None, context: vec![], ..diagnostic };
    if let Some(text) = unit.ptx.lines().take(ptx_line as usize).last() {
        quoted.context.push(format!("  PTX line {ptx_line}: {}", text.trim()));
    }
    match source_map.place(ptx_line) {
        Some(place) => quoted.at(Path::new(&*place.file), Some(place.line)),
        None => quoted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ptx_version_names_the_first_toolkit_that_assembles_it() {
        let needed = ["8.5", "8.6", "8.7", "8.8", "9.1"].map(|ptx| first_release_for(ptx.parse().unwrap()).to_string());
        assert_eq!(needed, ["12.5", "12.8", "12.8", "12.9", "13.1"]);
    }
}
