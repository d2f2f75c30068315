//! Which module of a binary a variant means, and whether its PTX is assembled again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Workspace, triton};
use crate::asm::{Kernel, names};
use crate::binary::{Binary, Extract, ImageKind, Images};
use crate::compile::{BinaryModule, Input, SourceLanguage, VariantSpec};
use crate::options::{Key, Settings};
use crate::project::import;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result, Severity};
use crate::support::sync::lock;
use crate::support::{pool, text};

/// The code of the error that a variant could mean several modules.
const SEVERAL_MODULES: &str = "several-modules";
const MOST_NAMED: usize = 6;

/// What picks a module.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Query {
    binary: PathBuf,
    module: Option<String>,
    kernel: Option<String>,
    arch: Option<Arch>,
}

/// Finding a kernel means unpacking every module, so the answers are kept for the other variants.
#[derive(Default)]
pub struct Extracts(Mutex<HashMap<Query, Result<Arc<Extract>>>>);

impl Workspace {
    /// The module that a variant with these settings means, if its source is a binary.
    pub(super) fn extract_for(&self, input: &Input, settings: &Settings) -> Result<Option<Arc<Extract>>> {
        if input.language != SourceLanguage::Binary {
            if let Some(key) = [Key::MODULE, Key::ORIGINAL].iter().find(|key| settings.get(key).is_some()) {
                return Err(
                    Error::input(format!("`{key}` is for binaries, and this is a source")).at(&input.source, None)
                );
            }
            return Ok(None);
        }
        let kernel = self.kernel_name(settings)?;
        let query = Query {
            binary: input.source.clone(),
            module: settings.module().map(Into::into),
            // Among cubins that are to be linked, the kernel may lie in any.
            kernel: if input.link.is_empty() { kernel } else { None },
            arch: settings.arch(),
        };
        let mut extracts = lock(&self.extracts.0);
        extracts.entry(query).or_insert_with_key(|query| self.extract(query).map(Arc::new)).clone().map(Some)
    }

    fn extract(&self, query: &Query) -> Result<Extract> {
        let binary = self.snapshot.binary(&query.binary)?;
        let fatbins = fatbins_named(&binary, query.module.as_deref())?;
        let arch = self.target_in(&binary, query.arch)?;
        let candidates: Vec<_> =
            fatbins.into_iter().filter_map(|index| binary.fatbins[index].images_for(arch)).collect();
        let chosen = match (&candidates[..], &query.kernel) {
            ([], _) => return Err(no_code_for(&binary, arch)),
            ([only], _) => only,
            (_, Some(kernel)) => with_kernel(&binary, &candidates, kernel)?,
            (_, None) => with_any_kernel(&binary, &candidates)?,
        };
        let mut extract = chosen.extract()?;
        if extract.ptxas_flags.is_empty() {
            extract.ptxas_flags = triton::Metadata::ptxas_flags_beside(&self.snapshot, &extract.file);
        }
        Ok(extract)
    }

    /// The GPU whose code is read from `binary`.
    pub(super) fn target_in(&self, binary: &Binary, named: Option<Arch>) -> Result<Arch> {
        named.map_or_else(|| binary.default_target(|| self.gpu_arch()), Ok)
    }

    /// Whether the kernels that the variant `own` asks for lie in several modules of a binary, or may lie in a damaged one.
    pub fn has_several_modules(&self, own: &Settings) -> bool {
        let settings = own.over(&self.base);
        let Ok(input) = self.input_of(&settings) else { return false };
        match self.extract_for(&input, &settings) {
            Ok(Some(_)) if settings.module().is_none() && self.kernel_name(&settings) == Ok(None) => {
                self.snapshot.binary(&input.source).is_ok_and(|binary| !binary.faults.is_empty())
            }
            Ok(_) => false,
            Err(error) => error.has_code(SEVERAL_MODULES),
        }
    }

    /// Says what else the binary of `spec` holds than the module that is shown.
    pub(super) fn remarks_on_binary(&self, spec: &VariantSpec) -> Vec<Diagnostic> {
        if spec.module.is_none() {
            return vec![];
        }
        let Ok(binary) = self.snapshot.binary(&spec.input.source) else { return vec![] };
        let faults = binary.faults.iter().filter_map(Error::first);
        let mut remarks: Vec<_> =
            faults.map(|fault| Diagnostic { severity: Severity::Warning, ..fault.clone() }).collect();
        let left_out = binary.fatbins.iter().filter(|fatbin| fatbin.images_for(spec.arch).is_none()).count();
        remarks.extend(other_targets(&binary, &BTreeSet::from([spec.arch]), left_out));
        remarks
    }

    /// The module of a variant, and its settings over the flags that the module was assembled with.
    ///
    /// A variant that changes no option is the binary's own code. But where options are to be tried, the base is
    /// assembled again too, so that a variant differs from it in its option alone.
    pub(super) fn module_of(&self, extract: Arc<Extract>, settings: &Settings) -> Result<(BinaryModule, Settings)> {
        let typed = settings.filtered(|key, value| self.input.as_built.get(key) != Some(value));
        let option = typed.keys().find(|key| key.is_for_tools());
        let is_original = typed.is_on(&Key::ORIGINAL);
        if is_original && extract.cubin.is_none() {
            return Err(Error::input(format!("original: {} has only PTX for {}", extract.place, extract.arch)));
        }
        if let Some(key) = option.filter(|key| is_original && **key != Key::TOOLCHAIN) {
            return Err(Error::input(format!("{key} cannot change the original code; unset it, or `original`")));
        }
        let is_wanted = option.is_some() || extract.cubin.is_none() || self.opening.tries_options;
        let is_assembled = is_wanted && !is_original && extract.ptx.is_some();
        let settings = typed.over(&own_settings(&extract));
        Ok((BinaryModule { extract, is_assembled }, settings))
    }
}

/// The settings that stand for the flags with which a module was assembled, where it can be assembled again.
pub(super) fn own_settings(extract: &Extract) -> Settings {
    if extract.ptx.is_some() { import::ptxas_settings(&extract.ptxas_flags).0 } else { Settings::default() }
}

/// The indices of the fatbins with this whole name or number, or else of those whose names hold it.
pub(super) fn fatbins_named(binary: &Binary, wanted: Option<&str>) -> Result<Vec<usize>> {
    let Some(wanted) = wanted else { return Ok(Vec::from_iter(0..binary.fatbins.len())) };
    let names: Vec<_> = binary.fatbins.iter().map(|fatbin| binary.name_of(fatbin)).collect();
    if let Some(index) = names.iter().position(|name| name.trim_start_matches('#') == wanted.trim_start_matches('#')) {
        return Ok(vec![index]);
    }
    // The user may have copied the whole of what `scan` shows.
    let fits = |&index: &usize| names[index].contains(wanted) || binary.fatbins[index].place() == wanted;
    let found: Vec<_> = (0..names.len()).filter(fits).collect();
    if found.is_empty() {
        let message = format!("no module is named `{wanted}`; `warpdial scan` lists each kernel with its module");
        return Err(Error::input(message).at(&binary.path, None));
    }
    Ok(found)
}

/// Says what else the binary holds than the code for the `listed` targets.
pub(super) fn other_targets(binary: &Binary, listed: &BTreeSet<Arch>, left_out: usize) -> Option<Diagnostic> {
    if left_out == 0 && binary.targets(ImageKind::Cubin).is_subset(listed) {
        return None;
    }
    let listed = Vec::from_iter(listed.iter().map(Arch::to_string)).join(", ");
    let mut message =
        format!("this is its code for {listed}, out of {}; --arch picks another, or all", binary.target_names());
    if left_out > 0 {
        message += &format!(". Left out for lack of such code: {}", text::count(left_out, "module"));
    }
    Some(Diagnostic::note(message).with_code("targets").at(&binary.path, None))
}

pub(super) fn no_code_for(binary: &Binary, arch: Arch) -> Error {
    let message = format!("arch = {arch}: this was compiled for {}; --arch picks one of those", binary.target_names());
    Error::input(message).at(&binary.path, None)
}

fn with_kernel<'a>(binary: &Binary, candidates: &'a [Images], wanted: &str) -> Result<&'a Images<'a>> {
    let (mut kernels, mut owners, mut faults) = (vec![], vec![], binary.faults.clone());
    for (index, names) in pool::map(candidates, Images::kernel_names).into_iter().enumerate() {
        match names {
            Ok(names) => kernels.extend(names),
            Err(error) => faults.push(error),
        }
        owners.resize(kernels.len(), index);
    }
    let found = names::matching_indices(&kernels, wanted);
    let mut modules: Vec<_> = found.iter().map(|&kernel| owners[kernel]).collect();
    modules.dedup();
    match modules[..] {
        [only] => Ok(&candidates[only]),
        [] => {
            let mut error = names::unknown(&kernels, wanted).at(&binary.path, None);
            error.diagnostics.extend(faults.into_iter().flat_map(|fault| fault.diagnostics));
            Err(error)
        }
        _ => {
            let name = |&kernel: &usize| {
                format!("{} in {}", short_name(&kernels[kernel]), binary.name_of(candidates[owners[kernel]].fatbin))
            };
            let message = format!(
                "`{wanted}` is in {} modules; pick one with -s module=PART_OF_ITS_NAME, or name the kernel in full: {}",
                modules.len(),
                text::some_of(found.iter().map(name), MOST_NAMED)
            );
            Err(several_modules(&binary.path, message))
        }
    }
}

/// A program that is linked for the device has modules without any kernel.
fn with_any_kernel<'a>(binary: &Binary, candidates: &'a [Images]) -> Result<&'a Images<'a>> {
    let mut with_kernels = candidates.iter().filter(|images| images.kernel_names() != Ok(vec![]));
    match (with_kernels.next(), with_kernels.next()) {
        (only, None) => Ok(only.unwrap_or(&candidates[0])),
        _ => {
            let message = "its kernels lie in several modules; pick one with -k, from those that `warpdial scan` lists";
            Err(several_modules(&binary.path, message.into()))
        }
    }
}

fn several_modules(binary: &Path, message: String) -> Error {
    Error::new(Cause::Input, Diagnostic::error(message).with_code(SEVERAL_MODULES).at(binary, None))
}

fn short_name(kernel: &Kernel) -> String {
    format!("`{}`", names::abbreviated(kernel.short_name(), 80))
}
