//! The nvJitLink library, which assembles each source as relocatable code and links them in one call.

use super::{Assembler, Object, Unit};
use crate::compile::library::nvjitlink::Kind;
use crate::compile::{Job, Request, link};
use crate::options::Consumer;
use crate::support::diagnostic::Result;

pub struct Library;

impl Assembler for Library {
    fn refusal(&self, request: &Request) -> Option<(&'static str, &'static str)> {
        let unable = [
            ("extensible_whole_program", "nvJitLink assembles relocatable code only"),
            ("ptxas.preserve_relocations", "nvJitLink cannot keep relocations in what it links"),
        ];
        let has_cubin = request.input.link.iter().any(|path| link::is_cubin(path));
        let beside_cubin = has_cubin.then_some(("assembler", "nvJitLink is given PTX only, and a source is a cubin"));
        unable.into_iter().find(|(key, _)| request.settings.is_on(key)).or(beside_cubin)
    }

    fn assemble(&self, job: Job, units: &[Unit]) -> Result<Vec<Object>> {
        let own = |flag: String| match flag.as_str() {
            "--compile-only" => None,
            "--device-debug" => Some("-g".into()),
            "--generate-line-info" => Some("-lineinfo".into()),
            _ => Some(format!("-Xptxas={flag}")),
        };
        let flags = std::iter::once("--verbose".into()).chain(job.request.flags(Consumer::Ptxas)).filter_map(own);
        let inputs = units.iter().map(|unit| (Kind::Ptx, unit.ptx.as_bytes()));
        let object = job.nvjitlink(flags.collect(), inputs.collect(), link::calls_device_runtime(units));
        // With several sources its messages do not say whose line they mean.
        Ok(vec![if let [unit] = units { job.explained(unit, object)? } else { object? }])
    }
}
