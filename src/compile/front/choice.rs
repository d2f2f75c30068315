//! Which front end a variant gets.

use std::cell::LazyCell;

use super::{BAD_INSTANCE, Translation, advice};
use crate::compile::{Compiler, FrontEnd, Request, assemble};
use crate::options::{Consumer, Spec, TABLE};
use crate::source;
use crate::source::cxx;
use crate::source::tree::BLOW_UP;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::toolchain::Tool;

impl Compiler {
    pub(in crate::compile) fn translate(
        &self,
        request: &Request,
        leader: Option<&Request>,
        cancel: &Cancel,
    ) -> Result<Translation> {
        let outcome = match request.settings.text("front_end").as_deref() {
            Some("nvcc") => self.nvcc(request, cancel),
            Some("nvrtc") => self.nvrtc(request, cancel).map_err(suggest_nvcc),
            _ => self.automatic(request, leader.filter(|leader| leader.settings != request.settings), cancel),
        };
        let mut translation = outcome.map_err(|error| advice::added(error, request))?;
        let (other, key) =
            if translation.front_end == FrontEnd::Nvcc { ("nvrtc", "raw.nvrtc") } else { ("nvcc", "raw.nvcc") };
        if !request.settings.list(key).is_empty() {
            let message = format!(
                "{key} was not used, since {} compiled this; front_end={other} uses it",
                translation.front_end.tool()
            );
            translation.diagnostics.push(Diagnostic::note(message).with_code("front-end"));
        }
        translation.diagnostics.extend(advice::on_options(&translation.diagnostics, request));
        Ok(translation)
    }

    /// NVRTC where that works for the leader, and nvcc otherwise.
    fn automatic(&self, request: &Request, leader: Option<&Request>, cancel: &Cancel) -> Result<Translation> {
        let own = LazyCell::new(|| self.nvrtc(request, cancel));
        let refusal = match leader {
            Some(leader) => match leader.settings.text("front_end").as_deref() {
                Some("nvcc") => Some("the variant that it is compared with uses nvcc".into()),
                Some("nvrtc") => None,
                _ => why_not_nvrtc(leader, || self.nvrtc(leader, cancel).err()),
            },
            None => why_not_nvrtc(request, || own.as_ref().err().cloned()),
        };
        cancel.check()?;
        let Some(why) = refusal else { return Result::clone(&own).map_err(suggest_nvcc) };
        match self.nvcc(request, cancel) {
            Ok(mut translation) => {
                translation
                    .diagnostics
                    .insert(0, Diagnostic::note(format!("compiled by nvcc, because {why}")).with_code("front-end"));
                Ok(translation)
            }
            Err(nvcc) if nvcc.cause == Cause::Missing => match &*own {
                Err(nvrtc) if nvrtc.cause == Cause::Failed => Err(nvrtc
                    .clone()
                    .with(Diagnostic::note(format!("nvcc, which takes more files, could not be tried: {nvcc}")))),
                _ => Err(nvcc),
            },
            Err(nvcc) => Err(nvcc),
        }
    }
}

/// Why `auto` takes nvcc for `request`, if it does. `try_nvrtc` gives NVRTC's error.
fn why_not_nvrtc(request: &Request, try_nvrtc: impl FnOnce() -> Option<Error>) -> Option<String> {
    let Request { input, settings, toolchain, .. } = request;
    let is_set = |spec: &&Spec| settings.value(spec.key) != settings.unset_value(spec.key);
    let needs_nvrtc =
        !settings.list("raw.nvrtc").is_empty() || TABLE.iter().filter(is_set).any(|spec| !Consumer::Nvcc.honours(spec));
    if needs_nvrtc || assemble::is_built_in(settings) {
        return None;
    } else if !settings.list("raw.nvcc").is_empty() {
        return Some("raw.nvcc is set".into());
    } else if let Some(line) = source::read(&input.source).ok().and_then(|text| cxx::host_code(&text)) {
        // NVRTC could spend seconds on the headers before it came to the same end.
        return Some(format!("NVRTC takes no host code ({}:{line})", files::short(&input.source)));
    }
    let error = try_nvrtc()?;
    match (error.cause, error.first()?.code.as_deref()) {
        (_, Some("timeout" | "crash" | BLOW_UP | BAD_INSTANCE)) => None,
        (Cause::Failed, _) => Some(format!("NVRTC refused this file ({error})")),
        (Cause::Missing, _) if toolchain.has(Tool::Nvcc) => Some(format!("NVRTC is not usable ({error})")),
        _ => None,
    }
}

fn suggest_nvcc(error: Error) -> Error {
    let is_host_matter = |d: &Diagnostic| d.message.contains("host") || advice::missing_header(d).is_some();
    match error.cause == Cause::Failed && error.diagnostics.iter().any(is_host_matter) {
        true => error.with(Diagnostic::note(
            "NVRTC takes device code only, without the host's headers; front_end=nvcc takes both",
        )),
        false => error,
    }
}
