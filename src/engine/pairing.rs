//! Which kernel of one variant stands for which kernel of another.

use super::Compiled;
use crate::asm::{Kernel, names};

impl Compiled {
    /// The kernel here that stands for `kernel`, which is one of the `siblings` of another variant. A variant that
    /// names one kernel means that one, even if its build holds the other's too.
    pub fn counterpart(&self, kernel: &Kernel, siblings: &[&Kernel]) -> Option<&Kernel> {
        let asked = self.kernels();
        if let ([only], Some(wanted)) = (&asked[..], &self.wanted) {
            // A name that fits several of the siblings, as that of a template does, has not chosen among them.
            let fitting = siblings.iter().filter(|sibling| names::is_called(sibling, wanted));
            if !names::is_called(kernel, wanted) || fitting.count() < 2 {
                return Some(only);
            }
        }
        namesake(kernel, siblings, &asked)
    }

    /// Its only kernel, whatever the name, unless that stands for one of these kernels of another variant.
    pub fn only_unpaired_kernel(&self, others: &[&Kernel]) -> Option<&Kernel> {
        let only = self.kernel().ok()?;
        instances_like(only, others).is_empty().then_some(only)
    }
}

/// The one of `others` that has the name of `kernel`, or else the only instance of its template. That instance stands
/// for just one of the `siblings`, among which `kernel` is.
pub(super) fn namesake<'a>(kernel: &Kernel, siblings: &[&Kernel], others: &[&'a Kernel]) -> Option<&'a Kernel> {
    if let Some(same) = same_kernel(kernel, others) {
        return Some(same);
    }
    let [instance] = instances_like(kernel, others)[..] else { return None };
    let rivals = instances_like(kernel, siblings);
    let owner = same_kernel(instance, &rivals).or(rivals.first().copied());
    if owner.is_some_and(|owner| owner.symbol != kernel.symbol) { None } else { Some(instance) }
}

/// A kernel in an unnamed namespace keeps its name when its symbol changes.
fn same_kernel<'a>(kernel: &Kernel, among: &[&'a Kernel]) -> Option<&'a Kernel> {
    let by_symbol = among.iter().find(|other| other.symbol == kernel.symbol);
    by_symbol.or_else(|| among.iter().find(|other| other.name == kernel.name)).copied()
}

/// The instances of the template of `kernel`, or its overloads.
fn instances_like<'a>(kernel: &Kernel, among: &[&'a Kernel]) -> Vec<&'a Kernel> {
    let template = names::template_name(kernel.short_name());
    among.iter().copied().filter(|other| names::template_name(other.short_name()) == template).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The namesake of each of `own`, with `-` for none.
    fn namesakes(own: &str, others: &str) -> String {
        let kernel = |name: &str| Kernel { name: name.into(), symbol: name.into(), ..Kernel::default() };
        let [own, others] = [own, others].map(|names| Vec::from_iter(names.split(' ').map(kernel)));
        let [own, others] = [&own, &others].map(Vec::from_iter);
        let found = own.iter().map(|kernel| namesake(kernel, &own, &others).map_or("-", |other| &other.name));
        Vec::from_iter(found).join(" ")
    }

    #[test]
    fn no_kernel_stands_for_two() {
        assert_eq!(namesakes("k<1> f", "g k<2>"), "k<2> -");
        assert_eq!(namesakes("k<2> k<1>", "k<1>"), "- k<1>");
        assert_eq!(namesakes("k<1> k<2>", "k<3>"), "k<3> -");
        assert_eq!(namesakes("k<1> k<2>", "k<3> k<1>"), "k<1> -");
    }
}
