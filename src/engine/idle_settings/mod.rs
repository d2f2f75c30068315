//! The macros, parameters and pragmas that do nothing: those that nothing names, and those that leave the code as it was.

mod pragmas;

use super::{Compiled, Workspace};
use crate::asm::names;
use crate::asm::{Kernel, ptx};
use crate::compile::{OVERRIDE, Purpose, SourceLanguage};
use crate::options::{Key, MacroHead, Settings, Value};
use crate::source::cxx;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::hash::ContentHash;
use crate::support::pool;
use crate::support::process::Cancel;

/// The code of the note that nothing names a macro or a parameter.
pub const UNUSED: &str = "unused";
/// The code of the warning that a setting leaves the code as it is without it.
const NO_EFFECT: &str = "no-effect";
/// The starts of the macros that the toolchain's own headers read.
const LIBRARY_MACROS: [&str; 9] = ["_", "NDEBUG", "CUDA", "CUB_", "CCCL_", "THRUST_", "LIBCUDACXX_", "NV", "CURAND"];

impl Workspace {
    /// A note for each macro and parameter of `compiled` that nothing names. This compiles nothing.
    pub(super) fn unused_settings(&self, compiled: &Compiled) -> Vec<Diagnostic> {
        let (spec, mut notes) = (&compiled.spec, vec![]);
        for (name, _) in spec.settings.params() {
            if !self.is_named_beside_source(name, compiled) {
                let mut message =
                    format!("param.{name} has no effect: neither the launch nor the kernel's name uses it");
                if is_named_in_files(name, compiled) {
                    message += &format!("; define.{name} reaches the source");
                }
                notes.push(Diagnostic::note(message).with_code(UNUSED).on_setting(Key::param(name).as_str()));
            }
        }
        for key in own_macros(compiled) {
            let name = MacroHead::read(key.short()).name;
            let is_in_value =
                |(other, value): (&Key, &Value)| *other != key && cxx::mentions(value.to_string().as_bytes(), name);
            let is_used = LIBRARY_MACROS.iter().any(|start| name.starts_with(start))
                || is_named_in_files(name, compiled)
                || spec.settings.entries().any(is_in_value)
                || self.is_named_beside_source(name, compiled);
            if !is_used {
                let message = format!("{key} is not used: neither your files nor the launch name {name}");
                notes.push(Diagnostic::note(message).with_code(UNUSED).on_setting(key.as_str()));
            }
        }
        notes
    }

    /// Whether a launch, a kernel's template arguments or a sweep's condition names it. The project's other variants
    /// count too, as they share the base.
    fn is_named_beside_source(&self, name: &str, compiled: &Compiled) -> bool {
        let of_variants = self.project.variants.iter().filter_map(|variant| variant.settings.kernel());
        let mut kernels = of_variants.chain(compiled.settings.kernel()).chain(self.kernel.as_deref());
        kernels.any(|pattern| pattern.contains(&format!("{{{name}}}"))) || self.project.has_formula_with(name)
    }

    /// A warning for each macro or pragma without which the kernels of `compiled` have the same code. It may compile the
    /// variant once for each pragma, and each macro that overrides a definition or that the project's base lacks.
    pub fn idle_macros(&self, compiled: &Compiled, cancel: &Cancel) -> Vec<Diagnostic> {
        let mut keys = own_macros(compiled);
        keys.retain(|key| self.is_worth_checking(key, compiled));
        keys.extend(pragmas::worth_checking(compiled));
        let are_idle = pool::map(&keys, |key| self.is_idle(key, compiled, cancel).unwrap_or(false));
        let subject = match compiled.kernels()[..] {
            [kernel] => format!("{} is unaffected: its", names::abbreviated(kernel.short_name(), 80)),
            _ => "the kernels are unaffected: their".into(),
        };
        let mut warnings = vec![];
        for (key, is_idle) in keys.iter().zip(are_idle) {
            if is_idle && let Some(value) = compiled.settings.get(key) {
                let cause = pragmas::cause(key, compiled).map(|cause| format!(", as {cause}")).unwrap_or_default();
                let message = format!("{key} = {value}: {subject} code is the same without it{cause}");
                warnings.push(Diagnostic::warning(message).with_code(NO_EFFECT));
            } else {
                warnings.extend(pragmas::unreached_count(key, compiled).map(|warning| warning.with_code(NO_EFFECT)));
            }
        }
        warnings
    }

    fn is_worth_checking(&self, key: &Key, compiled: &Compiled) -> bool {
        let is_said = |code: &str| compiled.build.diagnostics.iter().any(|said| said.says(code, key.as_str()));
        let name = MacroHead::read(key.short()).name;
        if is_said(UNUSED) || self.is_named_beside_source(name, compiled) {
            return false;
        }
        let Some(value) = compiled.settings.get(key) else { return false };
        is_said(OVERRIDE) || (self.project.base.get(key) != Some(value) && !restates_definition(name, value, compiled))
    }

    fn is_idle(&self, key: &Key, compiled: &Compiled, cancel: &Cancel) -> Result<bool> {
        let compare = || {
            let mut without = compiled.settings.clone();
            without.remove(key);
            match self.compile_settings(without, Purpose::Once, cancel) {
                Ok(without) => Ok(has_same_code(compiled, &without)),
                // A macro that the file cannot do without has its effect.
                Err(_) => cancel.check().map(|()| false),
            }
        };
        // A macro that has changed the code of these files is taken to do so under any options, so that a toggle costs
        // no further compile. That it changes nothing is only ever said of the very variant.
        let spec = &compiled.spec;
        let files = compiled.build.dependencies.iter().map(|path| spec.snapshot.file(path).ok().map(|file| file.hash));
        let deciding: Settings =
            spec.settings.filtered(|other, _| other.spec().is_none() || pragmas::depends_on(key, other));
        let question = (key, deciding, files.collect::<Vec<Option<ContentHash>>>(), &compiled.wanted, spec.arch);
        self.machine.cache.get_or_make(CacheKey::new("idle", &question), cancel, |is_idle: &bool| !is_idle, compare)
    }
}

fn is_named_in_files(name: &str, compiled: &Compiled) -> bool {
    let files = compiled.build.dependencies.iter().filter_map(|path| compiled.spec.snapshot.file(path).ok());
    files.filter_map(|file| file.text().ok()).any(|text| cxx::may_use(&text, name))
}

/// Whether the files themselves give the name this value. Nobody expects that to change the code.
fn restates_definition(name: &str, value: &Value, compiled: &Compiled) -> bool {
    for path in &compiled.build.dependencies {
        let Ok(text) = compiled.spec.snapshot.file(path).and_then(|file| file.text()) else { continue };
        if !cxx::mentions(&text, name) {
            continue;
        }
        for definition in cxx::definitions(&text).into_iter().filter(|definition| definition.name == name) {
            let written = text[definition.value].trim_ascii();
            if written == value.to_string().as_bytes()
                || cxx::integer(written).is_some_and(|n| Some(n) == value.as_int())
            {
                return true;
            }
        }
    }
    false
}

/// The keys of the macros that are not those of the user's own build.
fn own_macros(compiled: &Compiled) -> Vec<Key> {
    let spec = &compiled.spec;
    if spec.input.language != SourceLanguage::Cuda {
        return vec![];
    }
    let is_own = |key: &Key, value: &Value| key.define_name().is_some() && spec.input.as_built.get(key) != Some(value);
    spec.settings.filtered(is_own).keys().cloned().collect()
}

fn has_same_code(compiled: &Compiled, without: &Compiled) -> bool {
    let (kernels, others) = (compiled.kernels(), &without.build.module.kernels);
    let is_kept = |kernel: &&Kernel| {
        let Some(other) = others.iter().find(|other| other.symbol == kernel.symbol) else { return false };
        let is_same = other.code_hash == kernel.code_hash || without.own_code(other) == compiled.own_code(kernel);
        is_same && other.max_threads == kernel.max_threads
    };
    kernels.iter().all(is_kept) && (compiled.wanted.is_some() || without.kernels().len() == kernels.len())
}

impl Compiled {
    /// Stands for the code of `kernel` among variants that differ only in their macros. A code hash covers all the
    /// file's variables, and NVRTC makes one of each constant, whether or not the kernel uses it.
    pub(super) fn own_code(&self, kernel: &Kernel) -> ContentHash {
        if let Some(text) = &self.build.ptx
            && self.spec.input.link.is_empty()
            && text.contains("\n.global ")
            && let Some(listing) = ptx::parse(text, &[&kernel.symbol]).pop().flatten()
        {
            return ContentHash::of(&listing.lines.iter().map(|line| &line.text).collect::<Vec<_>>());
        }
        kernel.code_hash
    }
}
