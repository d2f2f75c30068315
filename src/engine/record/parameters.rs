//! What is known of a recorded kernel's parameters: their names, their types, and how it uses the pointers among them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::asm::Kernel;
use crate::engine::signature::arguments::{self, Argument, Evidence, Shape};
use crate::engine::signature::usage::{Slot, Usage};
use crate::engine::{Compiled, signature};
use crate::launch::{Declared, Element, Role, Signature, Type};
use crate::source::cxx::Signatures;

pub struct Parameters {
    pub names: Vec<String>,
    signature: Signature,
    /// These are the fields of structs, as `p.rows`.
    fields: BTreeMap<Slot, String>,
    /// These are the pointers that are declared to lead to constants.
    inputs: Vec<Slot>,
    usage: Option<Usage>,
}

/// What the code does through a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    OnlyReads,
    OnlyWrites,
    ReadsAndWrites,
    Unknown,
}

impl Parameters {
    pub fn of(compiled: &Compiled, kernel: &Kernel, triton_ir: Option<&str>) -> Self {
        let (_, texts) = signature::source_files(compiled);
        let source = Signatures::new(texts.iter().map(|text| &text[..]));
        let all = Evidence { source: &source, usage: None, is_strict: false }.arguments(kernel);
        let mut parameters = Self {
            names: all.iter().map(|argument| argument.name.clone()).collect(),
            signature: signature::of(compiled, kernel),
            fields: BTreeMap::new(),
            inputs: vec![],
            usage: signature::usage(compiled, kernel),
        };
        for (index, argument) in all.iter().enumerate() {
            parameters.add(argument, &argument.name, (index, 0));
        }
        for (index, (name, declared)) in triton_parameters(triton_ir.unwrap_or_default()).into_iter().enumerate() {
            if index < parameters.names.len() && !parameters.names.contains(&name) {
                parameters.fields.insert((index, 0), name.clone());
                parameters.names[index] = name;
                parameters.signature.extend(declared.map(|declared| ((index, 0), declared)));
            }
        }
        parameters
    }

    fn add(&mut self, argument: &Argument, name: &str, slot @ (index, at): Slot) {
        match &argument.shape {
            Shape::Struct(fields) if argument.is_declared => {
                for (field, offset) in fields.iter().zip(arguments::offsets(fields)) {
                    self.add(field, &format!("{name}.{}", field.name), (index, at + offset));
                }
                return;
            }
            Shape::Buffer(buffer) if argument.is_declared && buffer.role == Role::In => self.inputs.push(slot),
            _ => {}
        }
        self.fields.insert(slot, name.into());
    }

    /// `out`, `p.rows`, or `arg0@16` for a field that has no name.
    pub fn name_of(&self, slot @ (index, at): Slot) -> String {
        self.fields.get(&slot).cloned().unwrap_or_else(|| format!("{}@{at}", self.names[index]))
    }

    /// The type of an argument that is one number.
    pub fn number(&self, index: usize) -> Option<Type> {
        match self.signature.get(&(index, 0))? {
            Declared::Number(of) => Some(*of),
            _ => None,
        }
    }

    pub fn pointee(&self, slot: Slot) -> Option<Element> {
        match self.signature.get(&slot)? {
            Declared::Pointer(Some(of)) | Declared::UsedFor(of) => Some(of.element),
            _ => None,
        }
    }

    /// The type of all that the kernel writes, if its PTX shows that to be one kind of float.
    pub fn only_output(&self) -> Option<Element> {
        self.usage.as_ref()?.only_float_written()
    }

    pub fn use_of(&self, slot: Slot) -> Use {
        match self.usage.as_ref().and_then(|usage| usage.accesses.get(&slot)) {
            Some(access) if !access.written && !access.atomic => Use::OnlyReads,
            Some(access) if !access.read && !access.atomic => Use::OnlyWrites,
            Some(_) => Use::ReadsAndWrites,
            None if self.inputs.contains(&slot) => Use::OnlyReads,
            None => Use::Unknown,
        }
    }
}

/// The leading parameters of the kernel in Triton's IR. A tensor descriptor becomes several, so the list ends at one.
fn triton_parameters(ir: &str) -> Vec<(String, Option<Declared>)> {
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%([[:word:]]+): (!tt\.ptr<)?([[:word:]]*)").expect("it is valid"));
    let heading = ir.lines().find(|line| line.trim_start().starts_with("tt.func public")).unwrap_or_default();
    let mut parameters = Vec::new();
    for found in PARAMETER.captures_iter(heading).take_while(|found| !found[3].is_empty()) {
        let of: Option<Type> = match &found[3] {
            "i1" => "bool",
            "f8E4M3FN" => "e4m3",
            "f8E5M2" => "e5m2",
            other => other,
        }
        .parse()
        .ok();
        let declared = if found.get(2).is_some() { Some(Declared::Pointer(of)) } else { of.map(Declared::Number) };
        parameters.push((found[1].to_owned(), declared));
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triton_s_ir_gives_names_and_types_up_to_a_descriptor() {
        let ir = "module {\n  tt.func public @k(%a: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc(\"a\"(#loc)), \
                  %n: i32 loc(\"n\"(#loc)), %d: !tt.tensordesc<tensor<8xf16>>, %m: i32) {\n";
        let of = |name: &str| name.parse().unwrap();
        let expected =
            [("a".into(), Some(Declared::Pointer(Some(of("bf16"))))), ("n".into(), Some(Declared::Number(of("i32"))))];
        assert_eq!(triton_parameters(ir), expected);
    }
}
