//! What sets two sides apart beside their code: kernels, files, flags and diagnostics.

use crate::asm::{Kernel, names};
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;

/// The `kernel` and the `source` of the side `own`, as far as the other side has another. A heading must name them even
/// if no variant sets them. A side that stands for several kernels has none.
pub fn distinguishing_keys(own: (&Compiled, Option<&Kernel>), other: (&Compiled, Option<&Kernel>)) -> Settings {
    let mut keys = Settings::default();
    if let (Some(kernel), Some(other_kernel)) = (own.1, other.1)
        && names::stable(kernel.short_name()) != names::stable(other_kernel.short_name())
    {
        keys.set(&Key::KERNEL, names::DistinctNames::among([other_kernel]).of(kernel).as_str());
    }
    let source = own.0.spec.input.named();
    if source != other.0.spec.input.named() {
        keys.set(&Key::SOURCE, &*source.to_string_lossy());
    }
    keys
}

/// What there is to say about B beside A, and then what holds for A alone.
pub fn diagnostics([a, b]: [&Compiled; 2]) -> Vec<Diagnostic> {
    let mut all = b.diagnostics_against(a);
    let mut only_of_a = a.diagnostics();
    only_of_a.retain(|own| !all.contains(own));
    all.extend(only_of_a.into_iter().map(|own| Diagnostic { message: format!("side A: {}", own.message), ..own }));
    all
}

/// The flags that `workspace` has and `other` lacks. Two files each come with their own project file and build, and
/// what those set is easily taken for a change in the source.
pub fn own_flags(workspace: &Workspace, other: &Workspace) -> String {
    let mut words = vec![workspace.base.differing_from(&other.base).to_string()];
    for folder in &workspace.input.include {
        if !other.input.include.contains(folder) {
            words.push(format!("-I{}", files::short(folder)));
        }
    }
    words.join(" ").trim().to_owned()
}

/// A warning if two files are compiled with different flags.
pub fn differing_flags([a, b]: [&Workspace; 2]) -> Option<Diagnostic> {
    let [of_a, of_b] = [own_flags(a, b), own_flags(b, a)];
    if of_a.is_empty() && of_b.is_empty() {
        return None;
    }
    let said = |flags: String| if flags.is_empty() { "none of its own".into() } else { flags };
    let message = format!(
        "the two files have different flags, from their project files or their builds: A has {}, and B has {}; \
         --no-project gives both the same",
        said(of_a),
        said(of_b)
    );
    Some(Diagnostic::warning(message).with_code("other-flags"))
}
