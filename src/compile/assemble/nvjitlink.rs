//! The nvJitLink library, which assembles each source as relocatable code and links them in one call.

use super::{Assembler, Object, Unit};
use crate::compile::library::nvjitlink::Kind;
use crate::compile::{Compilation, VariantSpec, link};
use crate::options::{Consumer, Key};
use crate::support::diagnostic::Result;

pub struct Library;

impl Assembler for Library {
    fn refusal(&self, spec: &VariantSpec) -> Option<(Key, &'static str)> {
        if spec.settings.is_on(&Key::EXTENSIBLE_WHOLE_PROGRAM) {
            Some((Key::EXTENSIBLE_WHOLE_PROGRAM, "nvJitLink assembles relocatable code only"))
        } else if spec.settings.is_on(&Key::PTXAS_PRESERVE_RELOCATIONS) {
            Some((Key::PTXAS_PRESERVE_RELOCATIONS, "nvJitLink cannot keep relocations in what it links"))
        } else if spec.input.link.iter().any(|path| link::is_cubin(path)) {
            Some((Key::ASSEMBLER, "nvJitLink is given PTX only, and a source is a cubin"))
        } else {
            None
        }
    }

    fn assemble(&self, compilation: Compilation, units: &[Unit]) -> Result<Vec<Object>> {
        let own = |flag: String| match flag.as_str() {
            "--compile-only" => None,
            "--device-debug" => Some("-g".into()),
            "--generate-line-info" => Some("-lineinfo".into()),
            _ => Some(format!("-Xptxas={flag}")),
        };
        let flags = std::iter::once("--verbose".into()).chain(compilation.spec.flags(Consumer::Ptxas)).filter_map(own);
        let inputs = units.iter().map(|unit| (Kind::Ptx, unit.ptx.as_bytes()));
        let object = compilation.nvjitlink(flags.collect(), inputs.collect(), link::calls_device_runtime(units));
        // With several sources its messages do not say whose line they mean.
        Ok(vec![if let [unit] = units { compilation.explained(unit, object)? } else { object? }])
    }
}
