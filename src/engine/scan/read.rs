//! Getting the kernels of each unit: from a binary, from a fresh object, or by compiling.

use std::path::Path;
use std::sync::Arc;

use super::plan::{Unit, UnitKind};
use super::{Failure, Home, Origin, Row, Scan};
use crate::asm::cubin::{self, Module};
use crate::asm::kernel::DynamicShared;
use crate::asm::names::NO_KERNEL;
use crate::binary::Images;
use crate::compile::{self, Purpose, SourceLanguage};
use crate::engine::history::REVISION;
use crate::engine::reproduction::{leaves_code_alone, was_assembled_otherwise};
use crate::engine::{Compiled, Figures, Opening, TEMPLATE, Workspace, imports, triton};
use crate::options::{Key, Settings};
use crate::source::history::NOT_YET;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Result, Severity};
use crate::support::files;
use crate::support::process::Cancel;

/// Of all that a build says, these notes and these warnings on a line tell that a figure may not be the user's own.
const KEPT_CODES: [&str; 5] = [REVISION, "pytorch", "host-code", "nvrtc-differs", "triton"];

impl Unit {
    pub(super) fn scan(&self, cancel: &Cancel) -> Scan {
        let error = match self.workspace().and_then(|workspace| self.read(&workspace, cancel)) {
            Ok(part) => return part,
            Err(error) => error,
        };
        let mut part = Scan::default();
        if error.has_code(TEMPLATE) {
            let message = "its kernels are templates that it does not instantiate";
            part.diagnostics.push(Diagnostic::note(message).with_code(TEMPLATE).at(&self.file, None));
        } else if !error.has_code(NO_KERNEL) && !error.has_code(NOT_YET) {
            // These hold the way out, which is often the same for many files.
            let is_advice =
                |note: &&Diagnostic| !note.is_error() && note.line.is_none() && !note.has_code(imports::CODE);
            part.diagnostics.extend(error.diagnostics.iter().filter(is_advice).cloned());
            part.failures.push(Failure { address: Some(self.address()), ..Failure::new(self.file.clone(), error) });
        }
        part
    }

    fn read(&self, workspace: &Workspace, cancel: &Cancel) -> Result<Scan> {
        let project = &workspace.project;
        let mut typed = project.base.keys().chain(workspace.opening.settings.keys());
        // A launch gives the block only through a build of the variant that it is for.
        let is_as_built = typed.all(|key| leaves_code_alone(key) || *key == Key::MODULE) && project.launch.is_none();
        match &self.kind {
            UnitKind::Module { binary, index, arch, .. } => {
                if is_as_built
                    && let Some(images) = binary.fatbins[*index].images_for(*arch)
                    && let Some(module) = module_of(&images)?
                {
                    return Ok(self.part_of_module(workspace, &module, Origin::Binary));
                }
            }
            UnitKind::Source { .. } if is_as_built && !self.request.ignores_objects && self.own.source().is_none() => {
                if let Some(object) = workspace.fresh_object(self.request.revision.as_deref())
                    && let Some(module) = module_of_object(workspace, &object)
                {
                    let mut part = self.part_of_module(workspace, &module, Origin::Object(object));
                    if self.own.revision().is_some() {
                        let (spec, _) = workspace.spec(&self.own)?;
                        part.diagnostics.extend(workspace.remarks_on_past(&spec, &spec.snapshot.files()));
                    }
                    return Ok(part);
                }
            }
            UnitKind::Source { .. } => {}
        }
        Ok(self.part_of_build(workspace, &workspace.compile_for(Purpose::Scan, &self.own, cancel)?))
    }

    fn part_of_module(&self, workspace: &Workspace, module: &Module, origin: Origin) -> Scan {
        let mut part = Scan::default();
        let triton =
            triton::Metadata::beside(&workspace.snapshot, &self.file, &module.kernels).unwrap_or_else(|warning| {
                part.diagnostics.push(*warning);
                None
            });
        let home = self.home(workspace, module.arch, origin);
        for kernel in &module.kernels {
            let block = workspace.block_of(kernel, None, &Default::default(), triton.as_ref());
            part.rows.push(Row { home: home.clone(), figures: Figures::new(module.arch, kernel, block), change: None });
        }
        part
    }

    fn part_of_build(&self, workspace: &Workspace, compiled: &Compiled) -> Scan {
        let mut part = Scan::default();
        let home = self.home(workspace, compiled.build.arch, Origin::of(compiled));
        for kernel in &compiled.build.module.kernels {
            part.rows.push(Row { home: home.clone(), figures: workspace.figures(compiled, kernel), change: None });
        }
        for diagnostic in &compiled.build.diagnostics {
            let is_on_the_whole =
                diagnostic.severity == Severity::Warning && diagnostic.line.is_none() && diagnostic.kernel.is_none();
            if is_on_the_whole || diagnostic.code.as_deref().is_some_and(|code| KEPT_CODES.contains(&code)) {
                let is_of_this_file = diagnostic.has_code(compile::UNLINKED);
                part.diagnostics.push(if is_of_this_file {
                    diagnostic.clone().at(&self.file, None)
                } else {
                    diagnostic.clone()
                });
            }
        }
        if compiled.spec.input.language == SourceLanguage::Cuda
            && workspace.build.compiler.is_none()
            && workspace.project.text.is_none()
        {
            let message = "no compile_commands.json gave the flags of some sources, so their figures may not be those of your build";
            part.diagnostics.push(Diagnostic::note(message).with_code("default-flags"));
        }
        part
    }

    fn home(&self, workspace: &Workspace, arch: Arch, origin: Origin) -> Arc<Home> {
        let module = match &self.kind {
            UnitKind::Module { binary, index, .. } => binary.fatbins[*index].member.clone(),
            UnitKind::Source { .. } => String::new(),
        };
        let budget = workspace.project.budget;
        Home { file: self.file.clone(), module, arch, origin, budget, unit: Some(self.clone()) }.into()
    }
}

impl Home {
    /// Its code once more, with all that a diff needs.
    pub(super) fn reopen(&self, cancel: &Cancel) -> Option<Result<(Workspace, Compiled)>> {
        let unit = self.unit.as_ref()?;
        let open = || {
            let (workspace, own) = match &self.origin {
                Origin::Object(object) => {
                    let opening = Opening { ignore_project: true, ..Opening::default() };
                    let own = Settings::default().with(&Key::ARCH, self.arch.to_string().as_str());
                    (Workspace::open(unit.request.machine.clone(), object, opening)?, own)
                }
                _ => (unit.workspace()?, unit.own.clone()),
            };
            let compiled = workspace.compile_for(Purpose::Scan, &own, cancel)?;
            Ok((workspace, compiled))
        };
        Some(open())
    }
}

/// The kernels of a cubin in a binary. This needs no toolchain, and reads the PTX only where that can settle something.
fn module_of(images: &Images) -> Result<Option<Module>> {
    let Some(image) = images.cubin else { return Ok(None) };
    let mut module =
        image.unpack().and_then(|bytes| cubin::parse(&bytes)).map_err(|error| images.fatbin.blame(error))?;
    module.arch = images.arch_with(module.arch);
    if module.kernels.iter().any(|kernel| kernel.dynamic_shared == DynamicShared::Possible)
        && let Some(ptx) = images.ptx_of_cubin()?
    {
        compile::complete_from_ptx(&mut module.kernels, &ptx);
    }
    Ok(Some(module))
}

/// The source is compiled after all if its object is damaged, lacks the target, is yet to be linked, was assembled with
/// other flags than the command's, or does not tell the spills.
fn module_of_object(workspace: &Workspace, object: &Path) -> Option<Module> {
    let (binary, arch) = (workspace.snapshot.binary(object).ok()?, workspace.target().ok()?);
    let [fatbin] = &binary.fatbins[..] else { return None };
    let images = fatbin.images_for(arch)?;
    let module = module_of(&images).ok()??;
    let flags = cubin::Origin::read(&images.cubin?.unpack().ok()?).ok()?.ptxas_flags;
    let why_not = if module.arch != arch || !module.linked {
        "has no linked code for the target"
    } else if flags.is_some_and(|flags| was_assembled_otherwise(&flags, &workspace.base)) {
        "was made with other flags"
    } else if module.kernels.iter().any(|kernel| kernel.spill_bytes().is_none()) {
        "does not tell its spills"
    } else {
        return Some(module);
    };
    tracing::info!("{} is not used, as it {why_not}", files::short(object));
    None
}
