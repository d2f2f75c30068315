//! Holds `src` to the layers that `src/lib.rs` lists, and keeps `unsafe` where it belongs. Test code is exempt.
//!
//! The sources are read as rustfmt lays them out, so an item ends at the indentation where it starts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The bindings to NVIDIA's libraries, the set-up of processes and of the terminal, and the mapping of files.
const MAY_BE_UNSAFE: [&str; 5] =
    ["gpu/worker", "compile/library", "support/process", "tui/terminal", "support/mapping"];

/// A file of the product, with its comments and its test code blanked out.
struct Module {
    /// Such as `engine/sweep`, for both `engine/sweep.rs` and `engine/sweep/mod.rs`.
    path: PathBuf,
    code: String,
}

fn read(path: &Path) -> Module {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path);
    let file = if src.with_extension("rs").exists() { src.with_extension("rs") } else { src.join("mod.rs") };
    Module { path: path.into(), code: product_code(&std::fs::read_to_string(file).unwrap()) }
}

fn product_code(text: &str) -> String {
    let mut code = String::new();
    let mut test_item_indent = None;
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if content == "#[cfg(test)]" && test_item_indent.is_none() {
            test_item_indent = Some(indent);
        }
        if content.starts_with("//") {
            continue;
        }
        if test_item_indent.is_none() {
            code += line;
            code += "\n";
        } else if test_item_indent == Some(indent) && content.ends_with([';', '}', ',']) {
            test_item_indent = None;
        }
    }
    code
}

fn declared_modules(code: &str) -> Vec<&str> {
    let declaration = Regex::new(r"(?m)^(?:pub\S* )?mod (\w+);").unwrap();
    declaration.captures_iter(code).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// Every module below `lib.rs` that is compiled into the product.
fn modules() -> Vec<Module> {
    let mut waiting: Vec<PathBuf> = layers().into_keys().map(PathBuf::from).collect();
    let mut modules = Vec::new();
    while let Some(path) = waiting.pop() {
        let module = read(&path);
        waiting.extend(declared_modules(&module.code).into_iter().map(|child| path.join(child)));
        modules.push(module);
    }
    modules
}

/// Each top-level module's layer, counted from the top. Modules with no blank line between them share a layer.
fn layers() -> HashMap<String, usize> {
    let mut layers = HashMap::new();
    for (layer, group) in read(Path::new("lib")).code.split("\n\n").enumerate() {
        layers.extend(declared_modules(group).into_iter().map(|name| (name.to_owned(), layer)));
    }
    layers
}

/// The items of the crate's root that `module` names, through `crate::` or through enough of `super::`.
fn named_from_root(module: &Module) -> Vec<&str> {
    let depth = module.path.components().count();
    let root = Regex::new(&format!(r"\bcrate::|\b(super::){{{depth},}}")).unwrap();
    let mut names = Vec::new();
    for found in root.find_iter(&module.code) {
        let rest = &module.code[found.end()..];
        match rest.strip_prefix('{') {
            Some(group) => names.extend(members(group).into_iter().map(first_name)),
            None => names.push(first_name(rest)),
        }
    }
    names
}

/// The members of a `use` group, given the text after its opening brace.
fn members(group: &str) -> Vec<&str> {
    let mut members = Vec::new();
    let (mut start, mut depth) = (0, 0);
    for (at, character) in group.char_indices() {
        match (character, depth) {
            ('{', _) => depth += 1,
            ('}', 1..) => depth -= 1,
            (',', 0) => {
                members.push(&group[start..at]);
                start = at + 1;
            }
            ('}', 0) => {
                members.push(&group[start..at]);
                break;
            }
            _ => {}
        }
    }
    members.retain(|member| !member.trim().is_empty());
    members
}

fn first_name(path: &str) -> &str {
    path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn a_module_names_only_the_layers_below_it() {
    let layers = layers();
    let mut faults = Vec::new();
    for module in modules() {
        let own = first_name(module.path.to_str().unwrap());
        for name in named_from_root(&module) {
            let is_below = layers.get(name).is_some_and(|layer| *layer > layers[own]);
            if name != own && !is_below {
                faults.push(format!("src/{} names `{name}`, which is not below `{own}`", module.path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn unsafe_code_is_only_in_the_bindings_and_in_process_set_up() {
    let keyword = Regex::new(r"\bunsafe(\(| \{| fn\b| impl\b| extern\b| trait\b)").unwrap();
    let mut paths: Vec<_> = modules().into_iter().filter(|m| keyword.is_match(&m.code)).map(|m| m.path).collect();
    assert!(!paths.is_empty(), "the bindings were not read");
    paths.retain(|path| !MAY_BE_UNSAFE.iter().any(|allowed| path.starts_with(allowed)));
    assert!(paths.is_empty(), "there is unsafe code in {paths:?}");
}

#[test]
fn every_way_to_name_a_layer_is_seen_and_test_code_is_not() {
    let text = "use crate::{\n    a::{self, B},\n    c,\n};\n// crate::comment\n#[cfg(test)]\nfn t() {\n    crate::test();\n}\n\
                use super::sibling;\nfn f() -> super::super::d::D {\n    crate::e::f()\n}\n";
    let module = Module { path: "engine/diff".into(), code: product_code(text) };
    assert_eq!(named_from_root(&module), ["a", "c", "d", "e"]);
    let layers = layers();
    assert!(layers["cli"] < layers["engine"] && layers["engine"] < layers["support"]);
}
