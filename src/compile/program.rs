//! One build from end to end: each source to PTX, all of that to machine code, and that linked if it needs it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::assemble::{self, Assembler, Emitted, Object, Unit};
use super::{Build, Compilation, Input, SourceLanguage, VariantSpec, audit, explain, figures, link, shared_spills};
use crate::options::{self, Consumer, Key};
use crate::source;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::{files, pool};

/// The code of the warning that a program could not be linked.
pub const UNLINKED: &str = "unlinked";

impl Compilation<'_> {
    pub(super) fn build(self) -> Result<Build> {
        let VariantSpec { input, settings, arch, toolchain, .. } = self.spec;
        if input.link.is_empty()
            && let Some(module) = &self.spec.module
        {
            return self.build_from(module);
        }
        if input.language == SourceLanguage::Binary {
            options::check(settings, None, toolchain.release, *arch)?;
        } else if !input.link.is_empty() && !settings.is_on(&Key::RELOCATABLE) {
            return Err(Error::input("several sources must be compiled separately and linked; set relocatable=true"));
        } else {
            toolchain.check_target(*arch)?;
        }
        let assembler = assemble::choose(self.spec)?;
        let sources = std::iter::once(&input.source).chain(&input.link);
        let (cubins, sources): (Vec<_>, Vec<_>) = sources.partition(|path| link::is_cubin(path));
        let mut units = pool::map(&sources, |path| self.unit(path)).into_iter().collect::<Result<Vec<_>>>()?;
        for unit in &mut units {
            shared_spills::enable(self.spec, unit);
        }
        let dependencies = dependencies(input, &units);

        let Some(libdevice) = self.late_libdevice(&units)? else {
            return self.machine_code(assembler, &units, &cubins, dependencies);
        };
        units.push(libdevice);
        let mut build = self.of(&linkable(self.spec)).machine_code(assembler, &units, &cubins, dependencies)?;
        // libdevice has no debug data, which is no news to anyone.
        build.diagnostics.retain(|d| !d.message.ends_with("section not found"));
        Ok(build)
    }

    /// The PTX of one of the sources.
    pub(super) fn unit(self, path: &Path) -> Result<Unit> {
        let is_main = *path == self.spec.input.source;
        let spec = if is_main { self.spec.clone() } else { self.spec.of_linked_source(path)? };
        match spec.input.language {
            SourceLanguage::Cuda => self.of(&spec).translate().map_err(|error| explain::guess_target(&spec, error)),
            SourceLanguage::NvvmIr => self.of(&spec).nvvm_ir(),
            SourceLanguage::Ptx | SourceLanguage::Binary => {
                // Beside CUDA source, PTX is a library, which the front end's options are not meant for.
                if is_main {
                    options::check(&spec.settings, Some(Consumer::Ptxas), spec.toolchain.release, spec.arch)?;
                }
                let ptx = files::decode(&spec.snapshot.main_text(path)?);
                let diagnostics = explain::on_stated_target(&spec, &ptx);
                Ok(Unit { diagnostics, ..Unit::new(path.into(), source::ascii(&ptx)) })
            }
        }
    }

    /// Assembles `units`, and links them with `cubins`. A failure comes with what the front ends had to say.
    pub(super) fn machine_code(
        self,
        assembler: &dyn Assembler,
        units: &[Unit],
        cubins: &[&PathBuf],
        dependencies: Vec<PathBuf>,
    ) -> Result<Build> {
        let paths = units.iter().map(|unit| &unit.source).chain(cubins.iter().copied());
        let sources: Vec<_> = paths.map(PathBuf::as_path).collect();
        match self.assemble_and_link(assembler, units, cubins, dependencies) {
            Ok(mut build) => {
                explain::name_sources(&mut build.diagnostics, &sources);
                Ok(build)
            }
            Err(mut error) => {
                explain::name_sources(&mut error.diagnostics, &sources);
                error.diagnostics.extend(units.iter().flat_map(|unit| unit.diagnostics.clone()));
                if error.cause == Cause::Failed
                    && let (Some(first), Some(main)) = (error.diagnostics.first_mut(), units.first())
                {
                    first.ptx = Some(main.ptx.as_str().into());
                }
                Err(error)
            }
        }
    }

    fn assemble_and_link(
        self,
        assembler: &dyn Assembler,
        units: &[Unit],
        cubins: &[&PathBuf],
        dependencies: Vec<PathBuf>,
    ) -> Result<Build> {
        if let ([unit], []) = (units, cubins)
            && let Some((part, object)) = self.assemble_part(assembler, unit)?
        {
            let build = self.finish(&[part.unit], vec![object], dependencies)?;
            return Ok(Build {
                ptx: Some(unit.ptx.as_str().into()),
                file_kernels: Some(part.all_kernels.into()),
                ..build
            });
        }
        let mut objects = vec![];
        if !units.is_empty() {
            objects = assembler.assemble(self, units)?;
        }
        for path in cubins {
            objects.push(self.cubin(path)?);
        }
        self.finish(units, objects, dependencies)
    }

    fn cubin(self, path: &Path) -> Result<Object> {
        let emitted = Emitted { cubin: self.spec.snapshot.file(path)?.bytes.to_vec(), log: String::new() };
        let object = Object::new(emitted, None).map_err(|e| e.at(path, None))?;
        let (wanted, own) = (self.spec.arch, object.module.arch);
        if own != wanted {
            return Err(Error::input(format!("arch = {wanted}: this cubin was compiled for {own}")).at(path, None));
        }
        Ok(object)
    }

    /// Adds the linked object to `objects`, unless they are one that needs no link. One file of a larger program can
    /// still be read, so for that a link that fails gives only a warning.
    fn link_if_needed(self, units: &[Unit], objects: &mut Vec<Object>) -> Result<Option<Diagnostic>> {
        // An extensible program says that it is linked, and still waits for what it calls.
        let is_extensible = self.spec.settings.is_on(&Key::EXTENSIBLE_WHOLE_PROGRAM);
        if !is_extensible && objects.len() <= 1 && objects.iter().all(|object| object.module.linked) {
            return Ok(None);
        }
        let is_one_file = self.spec.input.link.is_empty() && objects.len() == 1;
        match self.link(objects, link::calls_device_runtime(units)) {
            Ok(linked) => objects.push(linked),
            Err(error) if is_one_file && !error.is_cancelled() => return Ok(Some(cannot_launch(error))),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Makes one build of `objects`, and holds it against what was asked for.
    pub(super) fn finish(self, units: &[Unit], mut objects: Vec<Object>, dependencies: Vec<PathBuf>) -> Result<Build> {
        let spec = self.spec;
        let unlinked = self.link_if_needed(units, &mut objects)?;
        let said = units.iter().map(|unit| &unit.diagnostics).chain(objects.iter().map(|object| &object.diagnostics));
        // Linked sources share their settings and their headers, and so much of what is said about them.
        let mut seen = HashSet::new();
        let mut diagnostics: Vec<_> = said.flatten().filter(|&one| seen.insert(one)).cloned().collect();
        let commands = units.iter().map(|unit| &unit.command).chain(objects.iter().map(|object| &object.command));
        let commands = commands.flatten().cloned().collect();
        let Object { emitted, mut module, .. } = objects.pop().ok_or_else(|| Error::input("there is no source"))?;
        let logs: Vec<_> = objects.iter().map(|o| &o.emitted).chain([&emitted]).map(|e| e.log.as_str()).collect();
        figures::complete(&mut module.kernels, &assemble::call_graph(units), &logs);
        audit::attribute(&mut diagnostics, &module.kernels, units);
        let main = units.first().filter(|unit| unit.source == spec.input.source);
        let instance = main.and_then(|unit| unit.instance.clone());
        diagnostics.extend(unlinked.into_iter().chain(self.warnings(&module.kernels, instance.as_deref(), units)));
        self.cancel.check()?;
        Ok(Build {
            front_end: main.and_then(|unit| unit.front_end),
            front_end_time: main.map(|unit| unit.front_end_time).unwrap_or_default(),
            arch: spec.arch,
            toolchain: spec.toolchain.clone(),
            ptx: main.map(|unit| unit.ptx.as_str().into()),
            linked_ptx: units[usize::from(main.is_some())..].iter().map(|unit| unit.ptx.as_str().into()).collect(),
            cubin: emitted.cubin.into(),
            module,
            file_kernels: None,
            unlinked: if let [only] = &objects[..] { Some(only.module.clone()) } else { None },
            instance,
            diagnostics,
            commands,
            dependencies,
        })
    }
}

/// The variant as it must be assembled for libdevice to be linked to it.
pub fn linkable(spec: &VariantSpec) -> VariantSpec {
    if spec.settings.is_on(&Key::EXTENSIBLE_WHOLE_PROGRAM) {
        return spec.clone();
    }
    spec.with_settings(spec.settings.clone().with(&Key::RELOCATABLE, true))
}

fn dependencies(input: &Input, units: &[Unit]) -> Vec<PathBuf> {
    let sources = std::iter::once(&input.source).chain(&input.link);
    let headers = units.iter().flat_map(|unit| &unit.headers);
    let mut seen = HashSet::new();
    sources.chain(headers).filter(|path| seen.insert(*path)).cloned().collect()
}

fn cannot_launch(error: Error) -> Diagnostic {
    let errors = error.diagnostics.iter().filter(|d| d.is_error());
    let message = if errors.clone().all(|d| d.message.contains("Undefined reference")) {
        "this code is not linked, so it cannot be launched and its figures leave out what it calls; \
         name all its sources as `source = [..]` in the project file"
    } else {
        "linking this code failed, so it cannot be launched and its figures are those of the object alone"
    };
    let context = errors.take(5).map(|d| format!("  {}", d.message)).collect();
    Diagnostic { context, ..Diagnostic::warning(message).with_code(UNLINKED) }
}
