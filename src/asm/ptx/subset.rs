//! A PTX file without most of its kernels, which ptxas assembles to the same code and data for those that are left.
//!
//! `ptxas --entry` does not do that. It parses the whole file, and orders the table of addresses in constant bank 4
//! differently, so that a kernel with an `assert` or a `printf` gets other offsets.

use std::collections::HashSet;

use super::calls::CallGraph;
use super::outline::{self, Item};
use super::statements::{self, tokens};

/// The kernels of a file.
pub struct Entries<'a> {
    ptx: &'a str,
    /// They are in the order of the file.
    kernels: Vec<Item<'a>>,
    /// These are the functions that it leaves to the driver, such as `vprintf`.
    externs: Vec<&'a str>,
}

impl<'a> Entries<'a> {
    pub fn of(ptx: &'a str) -> Self {
        let (mut kernels, mut externs) = (Vec::new(), Vec::new());
        for item in outline::items(ptx) {
            if item.is_kernel() {
                kernels.push(item);
            } else if item.is_function() && statements::keyword(item.head) == ".extern" {
                externs.extend(item.name());
            }
        }
        Self { ptx, kernels, externs }
    }

    pub fn symbols(&self) -> impl Iterator<Item = &'a str> {
        self.kernels.iter().filter_map(Item::name)
    }

    /// The size of the kernels that are not among `kept`.
    pub fn bytes_outside(&self, kept: &HashSet<&str>) -> usize {
        self.outside(kept).map(|kernel| kernel.span.len()).sum()
    }

    fn outside(&self, kept: &HashSet<&str>) -> impl Iterator<Item = &Item<'a>> {
        self.kernels.iter().filter(|kernel| kernel.name().is_some_and(|name| !kept.contains(name)))
    }

    /// `wanted`, and the kernels that decide the layout of the module's data.
    ///
    /// ptxas starts with the file's last kernel. It gives an external function a place in bank 4 when it first meets
    /// a call of it, and places all variables once it is done with that kernel.
    pub fn needed_for(&self, wanted: &[&'a str]) -> HashSet<&'a str> {
        let mut needed: HashSet<_> = wanted.iter().copied().collect();
        if self.externs.is_empty() {
            return needed;
        }
        let calls = CallGraph::new([self.ptx]);
        for name in &self.externs {
            needed.extend(self.last_user_of(name, &calls));
        }
        needed.extend(self.symbols().last());
        needed
    }

    /// The last kernel that names `name`, itself or in a function that it calls.
    pub fn last_user_of(&self, name: &str, calls: &CallGraph) -> Option<&'a str> {
        self.kernels.iter().rev().filter_map(Item::name).find(|kernel| calls.names(kernel, name))
    }

    /// The file with only the kernels `kept`, and with every line where it was. There is none if the others may have a
    /// say in their code or data.
    pub fn only(&self, kept: &HashSet<&str>) -> Option<String> {
        // A call through a pointer may lead to any function whose address some kernel takes.
        if [".callprototype", ".calltargets"].iter().any(|sign| statements::mentions(self.ptx, sign)) {
            return None;
        }
        let (mut text, mut done, mut removed) = (String::new(), 0, HashSet::new());
        for kernel in self.outside(kept) {
            if declares_data(kernel.body?) {
                return None;
            }
            let line_breaks = memchr::memchr_iter(b'\n', self.ptx[kernel.span.clone()].as_bytes()).count();
            text += &self.ptx[done..kernel.span.start];
            text += &"\n".repeat(line_breaks);
            done = kernel.span.end;
            removed.extend(kernel.name());
        }
        text += &self.ptx[done..];
        // A kernel may launch another, and a variable may point at one.
        let is_still_named = tokens(&text).any(|token| removed.contains(token));
        if is_still_named || outline::has_debug_info(&text) { None } else { Some(text) }
    }
}

/// Whether two files have the same target, and the same text for the kernels `symbols` and for what those call.
pub fn has_same_functions([one, other]: [&str; 2], symbols: &[&str]) -> bool {
    one == other
        || (outline::target(one) == outline::target(other) && own_lines(one, symbols) == own_lines(other, symbols))
}

/// A `.loc` goes without its operands, since the labels of inlined functions are numbered through the whole file.
fn own_lines<'a>(ptx: &'a str, symbols: &[&'a str]) -> Vec<&'a str> {
    let calls = CallGraph::new([ptx]);
    let functions = calls.reachable(symbols);
    let mut lines = Vec::new();
    for item in outline::items(ptx).filter(|item| item.name().is_some_and(|name| functions.contains(name))) {
        for line in ptx[item.span].lines() {
            lines.push(if statements::keyword(line) == ".loc" { ".loc" } else { line });
        }
    }
    lines
}

/// Whether a function's body declares a variable that becomes data of the module.
fn declares_data(body: &str) -> bool {
    let starts_statement = |at: usize| body[..at].ends_with(|c: char| c.is_whitespace() || "{};".contains(c));
    [".global", ".const"].iter().any(|space| memchr::memmem::find_iter(body.as_bytes(), space).any(starts_statement))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = ".extern .func print();\n.func log() { call print, (); }\n\
        .entry a() { ld.global.u32 %r1, [%rd1]; }\n.entry b()\n{\n call log, ();\n}\n\
        .entry c() { call print, (); }\n.entry d() { call log, (); }\n.entry e() { ret; }\n";

    #[test]
    fn the_last_kernel_and_the_last_caller_of_an_external_function_stay() {
        let entries = Entries::of(PTX);
        let kept = entries.needed_for(&["a"]);
        assert_eq!(kept, ["a", "d", "e"].into());
        let text = entries.only(&kept).unwrap();
        assert_eq!(outline::kernel_symbols(&text), ["a", "d", "e"]);
        assert_eq!(text.lines().count(), PTX.lines().count());
    }

    #[test]
    fn kernels_that_the_rest_depends_on_are_not_removed() {
        for dependence in [
            ".global .u64 pointer = b;",
            ".entry f() { .const .u32 table[4]; }",
            ".entry f() { p: .callprototype _ (); }",
            ".section .debug_info { .b8 1 }",
        ] {
            let ptx = format!("{dependence}\n{PTX}");
            assert_eq!(Entries::of(&ptx).only(&["a"].into()), None, "{dependence}");
        }
    }
}
