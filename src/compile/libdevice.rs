//! Keeping calls into libdevice in the PTX, and supplying those functions when the code is linked.
//!
//! NVRTC has no flag to leave libdevice out. But a front end takes from it only what the source does not define, so
//! the source gets a definition of each function that calls an undefined one, and that one is renamed in the PTX.

use std::collections::BTreeSet;

use super::Compilation;
use super::assemble::{Unit, call_graph};
use crate::asm::ptx;
use crate::options::{Group, Key, Settings};
use crate::support::diagnostic::Result;
use crate::toolchain::Tool;

const FUNCTIONS: &str = include_str!("../../assets/libdevice.txt");
const PREFIX: &str = "__nv_";
const UNDEFINED: &str = "__warpdial_nv_";
/// Refers to every forwarder, or they would be dropped before libdevice is consulted.
const KEEPER: &str = "__warpdial_libdevice";

const IR_HEAD: &str = "\
    target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-\
    v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"\n\
    target triple = \"nvptx64-nvidia-cuda\"\n\
    !nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}\n";

/// A function's name without its prefix, its result and its parameters.
type Signature = (&'static str, &'static str, &'static str);

fn signatures() -> impl Iterator<Item = Signature> {
    let rows = FUNCTIONS.lines().filter_map(|line| line.split_once("): "));
    let rows = rows.filter_map(|(kind, names)| Some((kind.split_once('(')?, names)));
    rows.flat_map(|((result, parameters), names)| names.split(' ').map(move |name| (name, result, parameters)))
}

/// What goes after CUDA source that is compiled with these settings.
pub fn forwarders(settings: &Settings) -> String {
    if settings.is_on(&Key::LINK_LIBDEVICE) {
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

/// The settings with which CUDA source keeps its [`forwarders`]. In a whole program they would count as private.
pub fn keeping_calls(settings: &Settings) -> Settings {
    if settings.is_on(&Key::LINK_LIBDEVICE) {
        return settings.clone();
    }
    settings.clone().with(&Key::RELOCATABLE, true)
}

/// Gives the calls that [`forwarders`] made the names of libdevice.
pub fn name_calls(text: &str) -> String {
    let mut text = text.to_owned();
    // Debug data refers to the keeper's labels.
    if let Some(keeper) = ptx::find(&text, KEEPER)
        && !ptx::has_debug_info(&text)
    {
        text.replace_range(keeper.span, "");
    }
    // Without optimisation the forwarders remain, and must make way.
    let known: BTreeSet<_> = signatures().map(|(name, ..)| name).collect();
    ptx::rename(&text, PREFIX, "__call_nv_", |name| known.contains(name)).replace(UNDEFINED, PREFIX)
}

/// NVVM IR that exports these functions of libdevice, under the names that [`name_calls`] turns into theirs.
fn exports(functions: &[Signature]) -> String {
    let in_ir = |kinds: &str| {
        kinds.replace("long long", "i64").replace("int", "i32").replace("short", "i16").replace("const char", "i8")
    };
    let define = |(name, result, types): &Signature| {
        let (result, types) = (in_ir(result), in_ir(types));
        let values: Vec<_> = types.split(", ").enumerate().map(|(n, kind)| format!("{kind} %a{n}")).collect();
        let values = values.join(", ");
        let (keep, give) = if result == "void" { ("", "") } else { ("%r = ", "%r") };
        format!(
            "declare {result} @{PREFIX}{name}({types})\n\
             define {result} @{UNDEFINED}{name}({values}) {{\n\
             {keep}call {result} @{PREFIX}{name}({values})\nret {result} {give}\n}}\n"
        )
    };
    functions.iter().map(define).fold(IR_HEAD.into(), |all: String, function| all + &function)
}

impl Compilation<'_> {
    /// The functions of libdevice that `units` call and lack, if there are any.
    pub(super) fn late_libdevice(self, units: &[Unit]) -> Result<Option<Unit>> {
        let externs = call_graph(units).externs(PREFIX);
        let externs: BTreeSet<_> = externs.iter().filter_map(|name| name.strip_prefix(PREFIX)).collect();
        let wanted: Vec<_> = signatures().filter(|(name, ..)| externs.contains(name)).collect();
        if wanted.is_empty() {
            return Ok(None);
        }
        let math = self.spec.settings.filtered(|key, _| key.spec().is_some_and(|option| option.group == Group::Math));
        let path = self.spec.toolchain.path(Tool::Libdevice)?;
        let unit = self.nvvm(path, exports(&wanted).as_bytes(), &math.with(&Key::LINE_INFO, false))?;
        Ok(Some(Unit { ptx: name_calls(&unit.ptx), ..unit }))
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
