//! A build of one module of a binary: its cubin as it is, or its PTX assembled again.

use super::assemble::{self, Emitted, Object, Unit};
use super::{BinaryModule, Build, Compilation, figures, shared_spills};
use crate::asm::listing::Language;
use crate::asm::{self, ptx};
use crate::binary::Extract;
use crate::options::{self, Consumer, Key};
use crate::source;
use crate::support::diagnostic::{Diagnostic, Result};

impl Compilation<'_> {
    pub(super) fn build_from(self, module: &BinaryModule) -> Result<Build> {
        let extract = &module.extract;
        match &extract.ptx {
            Some(ptx) if module.is_assembled => self.assembled(extract, ptx),
            _ => {
                if extract.ptx.is_none() {
                    options::check(&self.spec.settings, None, self.spec.toolchain.release, self.spec.arch)?;
                }
                self.original(extract)
            }
        }
    }

    fn original(self, extract: &Extract) -> Result<Build> {
        let emitted = Emitted { cubin: extract.cubin.clone().unwrap_or_default(), log: String::new() };
        let object = Object::new(emitted, None).map_err(|error| error.at(&extract.file, None))?;
        let mut build = self.finish(&[], vec![object], vec![])?;
        if extract.is_made_of_ptx
            && let Some(ptx) = &extract.ptx
        {
            figures::complete_from_ptx(&mut build.module.kernels, ptx);
        }
        build.ptx = extract.ptx.as_deref().map(Into::into);
        Ok(build)
    }

    fn assembled(self, extract: &Extract, ptx: &str) -> Result<Build> {
        let spec = self.spec;
        spec.toolchain.check_target(spec.arch)?;
        options::check(&spec.settings, Some(Consumer::Ptxas), spec.toolchain.release, spec.arch)?;
        let mut unit = Unit::new(spec.input.source.clone(), source::ascii(ptx));
        if extract.lacks_lines && spec.settings.is_on(&Key::LINE_INFO) {
            match self.with_lines(extract, &unit.ptx) {
                Ok(ptx) => unit.ptx = ptx,
                Err(error) if error.is_cancelled() => return Err(error),
                Err(error) => unit.diagnostics.push(Diagnostic::warning(format!("its source lines are lost: {error}"))),
            }
        }
        shared_spills::enable(spec, &mut unit);
        self.machine_code(assemble::choose(spec)?, &[unit], &[], vec![])
    }

    /// `ptx` with the source lines that the cubin's tables give its instructions.
    fn with_lines(self, extract: &Extract, ptx: &str) -> Result<String> {
        let original = self.original(extract)?;
        let kernels: Vec<_> = original.module.kernels.iter().collect();
        let sass = self.compiler.sass(&original, &kernels, self.cancel)?;
        let symbols: Vec<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        let listings: Vec<_> = asm::listings(Language::Sass, &sass, &symbols).into_iter().flatten().collect();
        Ok(source::ascii(&ptx::with_lines_of(ptx, &listings)))
    }
}
