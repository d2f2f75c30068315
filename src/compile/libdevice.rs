//! Keeping calls into libdevice in the PTX, and supplying those functions when the code is linked.
//!
//! NVRTC has no flag to leave libdevice out. But a front end takes from it only what the source does not define, so
//! the source gets a definition of each function that calls an undefined one, and that one is renamed in the PTX.

use std::collections::BTreeSet;

use super::assemble::Unit;
use super::outline::{self, Program};
use super::{Job, Request};
use crate::diagnostic::Result;
use crate::files;
use crate::options::{Group, Settings, TABLE};
use crate::toolchain::Tool;

const FUNCTIONS: &str = include_str!("../../assets/libdevice.txt");
const PREFIX: &str = "__nv_";
const UNDEFINED: &str = "__warpdial_nv_";
/// Refers to every forwarder, or they would be dropped before libdevice is consulted.
const KEEPER: &str = "__warpdial_libdevice";

/// Each function's name without its prefix, its result and its parameters.
fn signatures() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let rows = FUNCTIONS.lines().filter_map(|line| line.split_once("): "));
    let rows = rows.filter_map(|(kind, names)| Some((kind.split_once('(')?, names)));
    rows.flat_map(|((result, parameters), names)| names.split(' ').map(move |name| (name, result, parameters)))
}

/// What goes after CUDA source that is compiled with these settings.
pub fn forwarders(settings: &Settings) -> String {
    if settings.is_on("link_libdevice") {
        return String::new();
    }
    let (mut text, mut kept) = (String::from("\n#line 1 \"libdevice\"\nextern \"C\" {\n"), String::new());
    for (name, result, types) in signatures() {
        let (parameters, arguments): (Vec<_>, Vec<_>) =
            types.split(", ").enumerate().map(|(n, kind)| (format!("{kind} __{n}"), format!("__{n}"))).unzip();
        let (parameters, arguments) = (parameters.join(", "), arguments.join(", "));
        text += &format!(
            "__device__ {result} {UNDEFINED}{name}({types}); \
             __device__ __forceinline__ {result} {PREFIX}{name}({parameters}) {{ return {UNDEFINED}{name}({arguments}); }}\n"
        );
        kept += &format!("(void*)&{PREFIX}{name}, ");
    }
    text + &format!(
        "__device__ inline __attribute__((used)) void {KEEPER}() {{ void* __all[] __attribute__((unused)) = {{{kept}}}; }}\n}}\n"
    )
}

/// The request for CUDA source to be compiled with its [`forwarders`]. In a whole program they would count as private.
pub fn keeping_calls(request: &Request) -> Request {
    let mut request = request.clone();
    if !request.settings.is_on("link_libdevice") && request.input.language == super::Language::Cuda {
        request.settings.set("relocatable", true);
    }
    request
}

/// Gives the calls that [`forwarders`] made the names of libdevice.
pub fn name_calls(ptx: &str) -> String {
    let has_debug_data = ptx.contains(".debug_info");
    let mut ptx = without(ptx, |function| function.name == KEEPER && !has_debug_data);
    // Without optimisation the forwarders remain, and must make way.
    let known: BTreeSet<_> = signatures().map(|(name, ..)| name).collect();
    let mut parts = ptx.split(PREFIX);
    let first = parts.next().unwrap_or_default().to_owned();
    ptx = parts.fold(first, |text, part| {
        let name = part.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let is_forwarder = known.contains(name) && !text.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        text + if is_forwarder { "__call_nv_" } else { PREFIX } + part
    });
    ptx.replace(UNDEFINED, PREFIX)
}

fn without(ptx: &str, is_dropped: impl Fn(&outline::Function) -> bool) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for function in outline::functions(ptx).into_iter().filter(is_dropped) {
        kept += &ptx[from..function.span.start];
        from = function.span.end;
    }
    kept + &ptx[from..]
}

impl Job<'_> {
    /// The functions of libdevice that `units` call and lack, if there are any.
    pub(super) fn late_libdevice(self, units: &[Unit]) -> Result<Option<Unit>> {
        let callers = units.iter().any(|unit| unit.ptx.contains(".extern .func") && unit.ptx.contains(PREFIX));
        let mut wanted = Program::new(units.iter().filter(|_| callers).map(|unit| unit.ptx.as_str())).externs();
        wanted.retain(|name| name.strip_prefix(PREFIX).is_some_and(|name| signatures().any(|known| known.0 == name)));
        if wanted.is_empty() {
            return Ok(None);
        }
        let path = self.request.toolchain.path(Tool::Libdevice)?;
        let is_math = |key: &str| TABLE.iter().any(|spec| spec.key == key && spec.group == Group::Math);
        let math = self.request.settings.iter().filter(|(key, _)| is_math(key));
        let math: Settings = math.map(|(key, value)| (key.to_owned(), value.clone())).collect();
        let whole = self.nvvm(path, &files::read(path)?, &math.with("line_info", false), false)?;
        // Assembling all of it would take seconds for every variant.
        let library = Program::new([whole.ptx.as_str()]);
        let needed: BTreeSet<_> = wanted.into_iter().flat_map(|name| library.reachable(name)).collect();
        Ok(Some(Unit { ptx: without(&whole.ptx, |function| !needed.contains(function.name)), ..whole }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_listed_once() {
        let names: BTreeSet<_> = signatures().map(|(name, ..)| name).collect();
        assert_eq!((names.len(), signatures().count()), (349, 349));
        assert!(signatures().any(|row| row == ("sincosf", "void", "float, float*, float*")));
    }
}
