//! What a kernel's parameters are. A draft takes the best guess, and a launch is held only to what is certain.

pub mod arguments;
pub mod usage;

use std::path::PathBuf;
use std::sync::Arc;

use arguments::{Argument, Evidence, Shape};
use usage::Usage;

use super::Compiled;
use crate::asm::Kernel;
use crate::compile::SourceLanguage;
use crate::launch::{Declared, Element, Signature};
use crate::source::cxx::Signatures;

/// The types that the mangled name or the source states beyond doubt, and elsewhere those that the PTX shows.
pub fn of(compiled: &Compiled, kernel: &Kernel) -> Signature {
    let mut signature = declared_in(&Signatures::default(), kernel);
    let is_settled = |signature: &Signature| {
        let has_all = (0..kernel.parameters.len()).all(|index| signature.contains_key(&(index, 0)));
        has_all && signature.values().all(|&own| own != Declared::Pointer(None) && !may_be_address(own))
    };
    // A sweep comes here for each variant, so nothing more is read than is needed.
    if is_settled(&signature) {
        return signature;
    }
    let (_, texts) = source_files(compiled);
    signature = declared_in(&Signatures::new(texts.iter().map(|text| &text[..])), kernel);
    if !is_settled(&signature)
        && let Some(usage) = usage(compiled, kernel)
    {
        complete_from_ptx(&mut signature, &usage);
    }
    signature
}

/// The paths and the texts of the source and the user's own headers, where the kernel or its structs may be declared.
pub fn source_files(compiled: &Compiled) -> (Vec<PathBuf>, Vec<Arc<[u8]>>) {
    if compiled.spec.input.language != SourceLanguage::Cuda {
        return (vec![], vec![]);
    }
    let text = |path: &PathBuf| compiled.spec.snapshot.file(path)?.text();
    compiled.build.dependencies.iter().filter_map(|path| Some((path.clone(), text(path).ok()?))).unzip()
}

pub fn usage(compiled: &Compiled, kernel: &Kernel) -> Option<Usage> {
    Usage::of(compiled.build.ptx_of(kernel)?, &kernel.symbol)
}

fn may_be_address(declared: Declared) -> bool {
    matches!(declared, Declared::Number(of) if of.lanes == 1 && matches!(of.element, Element::U64 | Element::I64))
}

fn declared_in(source: &Signatures, kernel: &Kernel) -> Signature {
    let mut signature = Signature::new();
    let evidence = Evidence { source, usage: None, is_strict: true };
    for (index, argument) in evidence.arguments(kernel).iter().enumerate() {
        add(&mut signature, argument, index, 0);
    }
    signature
}

fn add(signature: &mut Signature, argument: &Argument, parameter: usize, at: usize) {
    if !argument.is_declared {
        return;
    }
    let declared = match &argument.shape {
        Shape::Value { of, .. } => Declared::Number(*of),
        Shape::Buffer(buffer) if buffer.declared => Declared::Pointer(Some(buffer.of)),
        Shape::Buffer(_) | Shape::Null(_) => Declared::Pointer(None),
        Shape::TensorMap | Shape::Texture(_) => return,
        Shape::Struct(fields) => {
            for (field, offset) in fields.iter().zip(arguments::offsets(fields)) {
                add(signature, field, parameter, at + offset);
            }
            return;
        }
    };
    signature.insert((parameter, at), declared);
}

fn complete_from_ptx(signature: &mut Signature, usage: &Usage) {
    for (slot, declared) in usage.types() {
        let own = signature.entry(slot).or_insert(declared);
        if may_be_address(*own) && usage.accesses.contains_key(&slot) {
            *own = Declared::IntegerOrPointer;
        } else if *own == Declared::Pointer(None) && matches!(declared, Declared::UsedFor(_)) {
            *own = declared;
        }
    }
}
