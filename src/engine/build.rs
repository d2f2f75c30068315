//! Compiling a variant, and finding in its build the kernels that were asked for.

use std::sync::Arc;

use super::{ArchOrigin, Workspace, triton};
use crate::asm::{Kernel, names};
use crate::compile::{Build, Extent, Preview, Purpose, SPILL, VariantSpec, is_of_preview, new_spills};
use crate::launch::Launch;
use crate::options::Settings;
use crate::project::Variant;
use crate::support::diagnostic::{Cause, Diagnostic, Result};
use crate::support::process::Cancel;

/// The code of the note that a binary whose PTX could not be assembled has a cubin to show instead.
pub const HAS_ORIGINAL: &str = "original";

/// A variant that has compiled.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What it was made of. Its snapshot has the text of the sources.
    pub spec: Arc<VariantSpec>,
    /// The variant's own, over the base's.
    pub settings: Settings,
    pub build: Arc<Build>,
    pub arch_origin: ArchOrigin,
    /// The name or symbol of the kernel that was asked for. At least one kernel matches it.
    pub wanted: Option<String>,
    pub launch: Option<Arc<Launch>>,
    pub triton: Option<triton::Metadata>,
    /// Whether the base gives the code of the binary, or of the build's object, where that was found out.
    pub reproduces: Option<bool>,
}

impl Workspace {
    /// Compiles the variant whose own settings are `own`, to be launched as the base is.
    pub fn compile(&self, own: &Settings, cancel: &Cancel) -> Result<Compiled> {
        let purpose = if self.opening.keep_headers { Purpose::Editing } else { Purpose::Once };
        let compiled = self.compile_for(purpose, own, cancel)?;
        let mut compiled = self.held_to_real_code(own, compiled, cancel)?;
        Arc::make_mut(&mut compiled.build).diagnostics.extend(self.remarks_on_binary(&compiled.spec));
        Ok(compiled)
    }

    /// [`Self::compile`], or sooner a preview of the kernel `symbol`, if an `earlier` build of it shows that to pay.
    pub fn compile_or_preview(
        &self,
        own: &Settings,
        earlier: &Compiled,
        symbol: &str,
        cancel: &Cancel,
    ) -> Result<Compiled> {
        let preview = match &earlier.spec.extent {
            Extent::Preview(preview) if earlier.is_preview() && preview.symbol == symbol => Some(preview.clone()),
            _ => Preview::plan(&earlier.spec, &earlier.build, symbol)?.map(Arc::new),
        };
        match preview {
            Some(preview) => self.with_extent(Extent::Preview(preview)).compile(own, cancel),
            None => self.compile(own, cancel),
        }
    }

    /// [`Self::compile`] for one of very many variants, which must not push out the headers kept for those on screen.
    pub fn compile_one_of_many(&self, own: &Settings, cancel: &Cancel) -> Result<Compiled> {
        self.compile_for(Purpose::Once, own, cancel)
    }

    pub(super) fn compile_for(&self, purpose: Purpose, own: &Settings, cancel: &Cancel) -> Result<Compiled> {
        self.overridden_by(own).compile_settings(own.over(&self.base), purpose, cancel)
    }

    /// [`Self::compile`] for a variant that may have launch keys of its own. It also says which macros change nothing.
    pub fn compile_variant(&self, variant: &Variant, cancel: &Cancel) -> Result<Compiled> {
        let mut compiled = self.launched_as(variant, self.compile(&variant.settings, cancel)?)?;
        let idle_macros = self.idle_macros(&compiled, cancel);
        Arc::make_mut(&mut compiled.build).diagnostics.extend(idle_macros);
        cancel.check()?;
        Ok(compiled)
    }

    /// `compiled` with the launch of `variant`, whose settings it has. This reads no file.
    pub fn launched_as(&self, variant: &Variant, compiled: Compiled) -> Result<Compiled> {
        if variant.launch.is_empty() {
            return Ok(compiled);
        }
        Ok(Compiled { launch: self.project.launch_for(variant)?.map(Arc::new), ..compiled })
    }

    /// `settings` include what the variant takes from the base.
    pub(super) fn compile_settings(&self, settings: Settings, purpose: Purpose, cancel: &Cancel) -> Result<Compiled> {
        let (spec, arch_origin) = self.spec_of(settings)?;
        let mut build = match self.machine.compiler.build(&spec, purpose, cancel) {
            Ok(build) => build,
            Err(error) => {
                let mut error = self.suggest_parent_if_undeclared(&spec, error);
                if spec.module.as_ref().is_some_and(|module| module.is_assembled && module.extract.cubin.is_some())
                    && error.cause == Cause::Failed
                {
                    error.diagnostics.push(
                        Diagnostic::note("the setting `original` gives the binary's own code").with_code(HAS_ORIGINAL),
                    );
                }
                error.diagnostics.extend(self.remarks());
                error.diagnostics.extend(self.build.departures(&spec, &[]));
                error.diagnostics.extend(self.remarks_on_past(&spec, &spec.snapshot.files()));
                return Err(error);
            }
        };
        let departures = self.build.departures(&spec, &build.dependencies);
        build
            .diagnostics
            .splice(..0, self.remarks().into_iter().chain(departures).chain(spec.toolchain.remark.clone()));
        build.diagnostics.extend(self.doubts_about_headers(&spec, &build));
        build.diagnostics.extend(self.remarks_on_past(&spec, &build.dependencies));
        self.narrow_to_fragment(&spec, &mut build)?;
        let triton = triton::Metadata::of(&spec, &build.module.kernels).unwrap_or_else(|warning| {
            build.diagnostics.push(*warning);
            None
        });
        let launch = self.base_launch()?;
        let mut compiled = Compiled {
            wanted: build.instance.clone().or_else(|| spec.kernel.clone()),
            settings: spec.settings.clone(),
            spec: spec.into(),
            build: build.into(),
            arch_origin,
            launch: launch.map(Arc::new),
            triton,
            reproduces: None,
        };
        if compiled.kernels().is_empty()
            && let Err(not_found) = compiled.kernel()
        {
            if let Some(error) = self.ask_for_arguments(&compiled) {
                return Err(error);
            }
            let not_found = not_found.at(&compiled.spec.input.source, None);
            let has_no_kernel = compiled.wanted.is_none();
            return Err(if has_no_kernel { self.suggest_parent(&compiled.spec, not_found) } else { not_found });
        }
        let unused = self.unused_settings(&compiled);
        Arc::make_mut(&mut compiled.build).diagnostics.extend(unused);
        Ok(compiled)
    }
}

impl Compiled {
    /// The kernels that were asked for, which without a name is all of them. A workspace's extent may narrow that.
    pub fn kernels(&self) -> Vec<&Kernel> {
        names::asked_for(&self.build.module.kernels, self.wanted.as_deref())
    }

    /// The one kernel that was asked for, or an error that lists those that could be meant.
    pub fn kernel(&self) -> Result<&Kernel> {
        let named = names::select(self.build.kernel_names(), self.wanted.as_deref())?;
        names::select(&self.build.module.kernels, Some(&named.symbol))
    }

    /// All kernels that were asked for. Those that were not assembled have only their names.
    pub fn kernel_names(&self) -> Vec<&Kernel> {
        let named = names::asked_for(self.build.kernel_names(), self.wanted.as_deref());
        if self.build.file_kernels.is_none() {
            return named;
        }
        let assembled = |named: &Kernel| self.build.module.kernels.iter().find(|kernel| kernel.symbol == named.symbol);
        named.into_iter().map(|named| assembled(named).unwrap_or(named)).collect()
    }

    /// The name under which to save `kernel`. Without its arguments, a template's name goes on meaning the file's own
    /// instance when a macro changes those.
    pub fn lasting_name(&self, kernel: &Kernel) -> String {
        let all = self.build.kernel_names();
        let template = names::template_name(kernel.short_name());
        for name in [template.to_owned(), names::unqualified(template)] {
            let is_plain = !name.contains(['(', '{']) && self.build.instance.is_none();
            if is_plain && names::matching(all, &name).len() == 1 {
                return name;
            }
        }
        names::unique_name(all, kernel).into()
    }

    pub fn is_preview(&self) -> bool {
        is_of_preview(&self.build.diagnostics)
    }

    /// Whether it has the kernels of `preview`. An edit of another kernel may have added data, which the preview lacks.
    pub fn confirms(&self, preview: &Self) -> bool {
        let size = |kernel: &Kernel| (kernel.registers, kernel.instructions, kernel.shared_bytes, kernel.stack_bytes);
        let is_same = |own: &Kernel, shown: &Kernel| {
            let has_other_data = own.data_hash != shown.data_hash && own.symbol == shown.symbol;
            let has_same_size = size(own) == size(shown);
            own.code_hash == shown.code_hash
                || (has_other_data && has_same_size && self.own_code(own) == preview.own_code(shown))
        };
        preview.kernels().iter().all(|shown| self.kernels().iter().any(|own| is_same(own, shown)))
    }

    /// Whether its files were saved with other content after `earlier` was made of them.
    pub fn is_edit_of(&self, earlier: &Self) -> bool {
        if let (Some(own), Some(other)) = (&self.spec.module, &earlier.spec.module) {
            return (&own.extract.cubin, &own.extract.ptx) != (&other.extract.cubin, &other.extract.ptx);
        }
        let [own, other] = [self, earlier].map(|side| side.spec.snapshot.hashes(&side.build.dependencies));
        own != other
    }

    /// The build's diagnostics, without those on kernels that were not asked for, and the launch's.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        [self.build.diagnostics_on(&self.kernels()), self.launch_size_warnings()].concat()
    }

    /// [`Self::diagnostics`], and a warning for each kernel that spills here and not in `base`.
    pub fn diagnostics_against(&self, base: &Self) -> Vec<Diagnostic> {
        let mut all = self.diagnostics();
        let kernels = self.kernels();
        for kernel in &kernels {
            if kernel.spill_bytes() > Some(0)
                && let Some(before) = base.counterpart(kernel, &kernels)
                && let Some(warning) = new_spills(before, kernel)
            {
                all.retain(|d| !d.has_code(SPILL) || d.kernel != warning.kernel);
                all.push(warning);
            }
        }
        all
    }
}
