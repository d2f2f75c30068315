//! One build from end to end: each source to PTX, all of that to machine code, and that linked if it needs it.

use std::path::Path;
use std::sync::Arc;

use super::assemble::{self, Emitted, Object, Unit};
use super::{Build, Input, Job, Language, Request, audit, explain, libdevice, link};
use crate::options::{self, Consumer};
use crate::source;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result, Severity};
use crate::support::{files, pool};

impl Job<'_> {
    pub(super) fn build(self, leader: Option<&Request>) -> Result<Build> {
        let Request { input, settings, arch, toolchain, .. } = self.request;
        if input.language == Language::Cubin {
            options::check(settings, None, toolchain.release, *arch)?;
        } else if !input.link.is_empty() && !settings.is_on("relocatable") {
            return Err(Error::input("several sources must be compiled apart and linked; set relocatable=true"));
        } else {
            toolchain.check_target(*arch)?;
        }
        let assembler = assemble::choose(self.request)?;
        let sources = std::iter::once(&input.source).chain(&input.link);
        let (cubins, sources): (Vec<_>, Vec<_>) = sources.partition(|path| link::is_cubin(path));
        let units = pool::map(&sources, |path| self.unit(path, leader));
        let mut units = units.into_iter().collect::<Result<Vec<_>>>()?;
        let own_sources = units.len();
        units.extend(self.late_libdevice(&units)?);

        let mut request = self.request.clone();
        if units.len() > own_sources && !settings.is_on("extensible_whole_program") {
            request.settings.set("relocatable", true);
        }
        let job = Job { request: &request, ..self };
        let made = || -> Result<Build> {
            let mut objects = if units.is_empty() { vec![] } else { assembler.assemble(job, &units)? };
            objects.extend(cubins.iter().map(|path| job.cubin(path)).collect::<Result<Vec<_>>>()?);
            job.finish(&units, objects)
        };
        let mut build =
            made().map_err(|error| units.iter().flat_map(|unit| unit.diagnostics.clone()).fold(error, Error::with))?;
        // libdevice has no debug data, which is no news to anyone.
        build.diagnostics.retain(|d| units.len() == own_sources || !d.message.ends_with("section not found"));
        Ok(build)
    }

    /// The PTX of one of the sources.
    fn unit(self, path: &Path, leader: Option<&Request>) -> Result<Unit> {
        let language = Language::of(path)?;
        let alone = |request: &Request| {
            let mut request = request.clone();
            if *path != request.input.source {
                request.input = Arc::new(Input { source: path.into(), language, ..Input::clone(&request.input) });
                request.instantiate = None;
            }
            libdevice::keeping_calls(&request)
        };
        let request = &alone(self.request);
        match language {
            Language::Cuda => {
                let made = self.compiler.translate(request, leader.map(alone).as_ref(), self.cancel);
                let made = made.map_err(|error| explain::guess_target(request, error))?;
                let ptx =
                    if request.settings.is_on("link_libdevice") { made.ptx } else { libdevice::name_calls(&made.ptx) };
                Ok(Unit {
                    front_end: Some(made.front_end),
                    emitted: made.emitted,
                    instance: made.instance,
                    diagnostics: made.diagnostics,
                    command: Some(made.command),
                    ..Unit::new(path.into(), ptx)
                })
            }
            Language::NvvmIr => Job { request, ..self }.nvvm_ir(),
            Language::Ptx | Language::Cubin => {
                // Beside CUDA source, PTX is a library, which the front end's options are not meant for.
                if *path == self.request.input.source {
                    options::check(&request.settings, Some(Consumer::Ptxas), request.toolchain.release, request.arch)?;
                }
                Ok(Unit::new(path.into(), source::read_ptx(path)?))
            }
        }
    }

    fn cubin(self, path: &Path) -> Result<Object> {
        let emitted = Emitted { cubin: files::read(path)?, log: String::new() };
        let object = Object::new(emitted, None).map_err(|e| e.at(path, None))?;
        let (wanted, own) = (self.request.arch, object.module.arch);
        match own == wanted {
            true => Ok(object),
            false => Err(Error::input(format!("arch = {wanted}: this cubin was compiled for {own}")).at(path, None)),
        }
    }

    /// Links `objects` unless they are one that needs no link, and holds the result against what was asked for.
    fn finish(self, units: &[Unit], mut objects: Vec<Object>) -> Result<Build> {
        let request = self.request;
        let mut unlinked = None;
        // An extensible program says that it is linked, and still waits for what it calls.
        let is_extensible = request.settings.is_on("extensible_whole_program");
        if is_extensible || objects.len() > 1 || objects.iter().any(|object| !object.module.linked) {
            match self.link(&objects, link::calls_device_runtime(units)) {
                Ok(linked) => objects.push(linked),
                // One file of a larger program can still be read.
                Err(error)
                    if request.input.link.is_empty() && objects.len() == 1 && error.cause != Cause::Cancelled =>
                {
                    unlinked = Some(cannot_launch(error))
                }
                Err(error) => return Err(error),
            }
        }
        let said = units.iter().map(|unit| &unit.diagnostics).chain(objects.iter().map(|object| &object.diagnostics));
        let mut diagnostics: Vec<_> = said.flatten().cloned().collect();
        let commands = units.iter().map(|unit| &unit.command).chain(objects.iter().map(|object| &object.command));
        let commands = commands.flatten().cloned().collect();
        let Object { emitted, mut module, .. } = objects.pop().ok_or_else(|| Error::input("there is no source"))?;
        if !objects.is_empty() || !module.linked || request.settings.text("assembler").as_deref() == Some("nvjitlink") {
            let logs: Vec<_> = objects.iter().map(|o| &o.emitted).chain([&emitted]).map(|e| e.log.as_str()).collect();
            link::count_spills(&mut module.kernels, units, &logs);
        }
        audit::attribute(&mut diagnostics, &module.kernels, units, &emitted.cubin);
        diagnostics.extend(unlinked.into_iter().chain(audit::warnings(request, &module.kernels, units)));
        let main = units.first().filter(|unit| unit.source == request.input.source);
        Ok(Build {
            front_end: main.and_then(|unit| unit.front_end),
            arch: request.arch,
            toolchain: request.toolchain.clone(),
            ptx: main.map(|unit| unit.ptx.as_str().into()),
            linked_ptx: units[usize::from(main.is_some())..].iter().map(|unit| unit.ptx.as_str().into()).collect(),
            cubin: emitted.cubin.into(),
            module,
            instance: main.and_then(|unit| unit.instance.clone()),
            diagnostics,
            commands,
        })
    }
}

fn cannot_launch(error: Error) -> Diagnostic {
    let errors = error.diagnostics.iter().filter(|d| d.severity == Severity::Error);
    let message = "this code is not linked, so it cannot be launched and its figures leave out what it calls; \
                   name all its sources as `source = [..]` in the project file";
    let context = errors.take(5).map(|d| format!("  {}", d.message)).collect();
    Diagnostic { context, ..Diagnostic::warning(message).with_code("unlinked") }
}
