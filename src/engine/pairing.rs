//! Which kernel of one variant stands for which kernel of another.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;

use regex::Regex;
use similar::Algorithm;

use super::Compiled;
use crate::asm::{Kernel, names};

impl Compiled {
    /// The kernel here that stands for `kernel`, which is one of the `siblings` of another variant. A variant that
    /// names one kernel means that one, even if its build holds the other's too.
    pub fn counterpart(&self, kernel: &Kernel, siblings: &[&Kernel]) -> Option<&Kernel> {
        let named = self.name_of_counterpart(kernel, siblings)?;
        self.build.module.kernels.iter().find(|own| own.symbol == named.symbol)
    }

    fn name_of_counterpart(&self, kernel: &Kernel, siblings: &[&Kernel]) -> Option<&Kernel> {
        let asked = self.kernel_names();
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
        let own_template = template(only);
        others.iter().all(|other| template(other) != own_template).then_some(only)
    }
}

/// The one of `others` that stands for `kernel`, which is among the `siblings` unless an edit has removed it.
fn namesake<'a>(kernel: &Kernel, siblings: &[&Kernel], others: &[&'a Kernel]) -> Option<&'a Kernel> {
    // Only a lambda's kernel can lose its symbol to another.
    if !kernel.has_lambda()
        && let Some(same) = others.iter().find(|other| other.symbol == kernel.symbol)
    {
        return Some(same);
    }
    match siblings.iter().position(|sibling| sibling.symbol == kernel.symbol) {
        Some(index) => namesakes(siblings, others)[index],
        None => namesakes(&[siblings, &[kernel]].concat(), others)[siblings.len()],
    }
}

/// For each of `own`, the one of `others` that has its name, or else the only instance of its template. No kernel stands
/// for two.
pub(super) fn namesakes<'a>(own: &[&Kernel], others: &[&'a Kernel]) -> Vec<Option<&'a Kernel>> {
    partners(own, others).into_iter().map(|partner| partner.map(|index| others[index])).collect()
}

/// The same as [`namesakes`], by their indices.
pub(super) fn partners(own: &[&Kernel], others: &[&Kernel]) -> Vec<Option<usize>> {
    let mut pairs = Pairs::new(own, others);
    let all = pairs.all();
    pairs.join_by(&all, |kernel| if kernel.has_lambda() { None } else { Some(kernel.symbol.clone()) });
    for group in pairs.unpaired_by(&all, |kernel| Some(without_lambda_numbers(kernel))) {
        pairs.join_lambdas(group);
    }
    for key_of in [without_targets_in_types, without_parameters] {
        for group in pairs.unpaired_by(&all, |kernel| Some(key_of(kernel))) {
            if group[0].len() == 1 && group[1].len() == 1 {
                pairs.join_in_order(&group[0], &group[1]);
            }
        }
    }
    let templates = LazyCell::new(|| Vec::from_iter(others.iter().map(|other| template(other))));
    for group in pairs.unpaired_by(&all, |kernel| Some(template(kernel))) {
        if let [instance] = group[1][..]
            && templates.iter().filter(|name| **name == templates[instance]).count() == 1
        {
            pairs.join_in_order(&group[0], &group[1]);
        }
    }
    pairs.into_partners()
}

/// The indices of some items on each side.
pub(super) type Group = [Vec<usize>; 2];

/// Two lists of kernels, or of a scan's rows, whose items are being paired.
pub(super) struct Pairs<'a, T> {
    pub items: [&'a [T]; 2],
    partners: [Vec<Option<usize>>; 2],
}

impl<'a, T> Pairs<'a, T> {
    pub fn new(own: &'a [T], others: &'a [T]) -> Self {
        Self { items: [own, others], partners: [vec![None; own.len()], vec![None; others.len()]] }
    }

    pub fn all(&self) -> Group {
        self.items.map(|side| Vec::from_iter(0..side.len()))
    }

    /// The items of `among` that are left, in groups with the same key that both sides have.
    pub fn unpaired_by<K: Eq + Hash>(&self, among: &Group, key_of: impl Fn(&T) -> Option<K>) -> Vec<Group> {
        let mut groups = HashMap::<K, Group>::new();
        for (side, indices) in among.iter().enumerate() {
            for &index in indices {
                if self.partners[side][index].is_none()
                    && let Some(key) = key_of(&self.items[side][index])
                {
                    groups.entry(key).or_default()[side].push(index);
                }
            }
        }
        groups.into_values().filter(|[own, others]| !own.is_empty() && !others.is_empty()).collect()
    }

    pub fn join_by<K: Eq + Hash>(&mut self, among: &Group, key_of: impl Fn(&T) -> Option<K>) {
        for [own, others] in self.unpaired_by(among, key_of) {
            self.join_in_order(&own, &others);
        }
    }

    fn join_in_order(&mut self, own: &[usize], others: &[usize]) {
        for (&own, &other) in own.iter().zip(others) {
            self.join(own, other);
        }
    }

    pub fn join(&mut self, own: usize, other: usize) {
        self.partners[0][own] = Some(other);
        self.partners[1][other] = Some(own);
    }

    /// For each item of the first list, the index of its partner in the second.
    pub fn into_partners(self) -> Vec<Option<usize>> {
        let [of_own, _] = self.partners;
        of_own
    }
}

impl Pairs<'_, &Kernel> {
    /// Lambdas are numbered in the order of the source, so one that is added or removed renumbers those after it. Equal
    /// code shows where that is. With as many on each side it is not asked, since two may have exchanged their bodies.
    fn join_lambdas(&mut self, mut group: Group) {
        for (indices, kernels) in group.iter_mut().zip(self.items) {
            indices.sort_by_key(|&index| (kernels[index].name.len(), &kernels[index].name));
        }
        let [own, others] = &group;
        if own.len() == others.len() {
            return self.join_in_order(own, others);
        }
        let code = [0, 1].map(|side| Vec::from_iter(group[side].iter().map(|&at| self.items[side][at].code_hash)));
        for step in similar::capture_diff_slices(Algorithm::Myers, &code[0], &code[1]) {
            self.join_in_order(&own[step.old_range()], &others[step.new_range()]);
        }
    }
}

/// nvcc writes `{lambda(int)#2}` and `{unnamed type#2}`, and clang `$_1`.
fn without_lambda_numbers(kernel: &Kernel) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:#|\$_)[0-9]+").expect("it is valid"));
    let name = names::stable(&kernel.name);
    if kernel.has_lambda() { NUMBER.replace_all(&name, "#").into() } else { name }
}

/// Libraries name the newest target that they are tuned for in a type, such as `Policy900`, `policy_500_t` or `Sm80`.
fn without_targets_in_types(kernel: &Kernel) -> String {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([Pp]olicy|::[Ss][Mm])_?[0-9]{2,4}(?:_t)?").expect("it is valid"));
    TARGET.replace_all(&without_lambda_numbers(kernel), "$1").into()
}

fn without_parameters(kernel: &Kernel) -> String {
    names::stable(kernel.short_name())
}

/// What the instances of a template, or the overloads of a function, have in common.
fn template(kernel: &Kernel) -> String {
    names::stable(names::template_name(kernel.short_name()))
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
        assert_eq!(namesakes("k<1>(int) k<2>(int)", "k<2>(int,bool) k<1>(int,bool)"), "k<1>(int,bool) k<2>(int,bool)");
        assert_eq!(namesakes("k<Policy900,A> k<Policy900,B>", "k<Policy1000,B>"), "- k<Policy1000,B>");
    }
}
