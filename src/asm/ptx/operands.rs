//! What a PTX instruction does with its operands, and what else it touches.

use crate::asm::listing::{Access, Effect, Language, Line, Meaning, Memory, Name, Plain, Register, Role, Transfer};
use crate::asm::opcodes::{self, Class};

/// The flag that `add.cc` sets and `addc` reads, which no operand names.
pub const CARRY: Register = Register(0);

/// Fills in an instruction whose names have been looked up, with every register taken as read.
pub fn interpret(line: &mut Line) {
    line.class = class(line);
    line.effect = effect(line);
    let role = match line.opcode() {
        _ if line.operand(0).starts_with('[') => Role::Read,
        "wgmma" => Role::Update,
        "call" if line.operand(0).starts_with('(') => Role::Write,
        "bar" | "barrier" if line.has("red") => Role::Write,
        "tcgen05" if !line.has("ld") => Role::Read,
        "bar" | "barrier" | "bra" | "brx" | "call" | "nanosleep" | "stackrestore" => Role::Read,
        _ => Role::Write,
    };
    let first = line.operands.first().cloned().unwrap_or_default();
    for name in line.names.iter_mut().filter(|name| first.contains(&name.span.start)) {
        if let Meaning::Register(access) = &mut name.meaning {
            access.role = role;
        }
    }
    // An element of a vector register, or a register that is a function's parameter, is not followed.
    let partial = line.accesses().any(|(span, _)| line.text[span.end..].starts_with('.'));
    let untracked =
        role == Role::Write && line.opcode() != "call" && line.class.computes() && line.writes().count() == 0;
    line.opaque = line.class == Class::Unknown || partial || untracked;
    let carry = match (matches!(line.opcode(), "addc" | "subc" | "madc"), line.has("cc")) {
        (true, true) => Some(Role::Update),
        (true, false) => Some(Role::Read),
        (false, sets) => sets.then_some(Role::Write),
    };
    if let Some(role) = carry {
        let meaning = Meaning::Register(Access { first: CARRY, width: 1, role });
        line.names.push(Name { span: line.text.len()..line.text.len(), mask: "".into(), meaning });
    }
    line.transfer = match line.opcode() {
        "bra" | "brx" => Transfer::Jump,
        "ret" | "exit" => Transfer::Exit,
        _ => Transfer::Next,
    };
    let commutes = matches!(line.opcode(), "add" | "mul" | "fma" | "mad" | "and" | "or" | "xor");
    line.commutes = if commutes && line.operands.len() >= 3 { 1..3 } else { 0..0 };
    let whole_registers = line.accesses().filter(|(span, _)| line.operands.contains(span)).count();
    line.plain = (line.opcode() == "mov" && whole_registers == 2).then_some(Plain::Copy);
}

fn class(line: &Line) -> Class {
    let class = opcodes::class(Language::Ptx, line.opcode());
    let refined = line.modifiers().find_map(|modifier| match (class, modifier.split("::").next()?) {
        (Class::Integer, "f32" | "f32x2") => Some(Class::Fp32),
        (Class::Integer, "f64") => Some(Class::Fp64),
        (Class::Integer, "f16" | "f16x2" | "bf16" | "bf16x2") => Some(Class::Fp16),
        (Class::Global, "shared") if line.opcode() != "cp" => Some(Class::Shared),
        (Class::Global, "local") => Some(Class::Local),
        (Class::Global, "const" | "param") => Some(Class::Constant),
        _ => None,
    });
    refined.unwrap_or(class)
}

fn effect(line: &Line) -> Effect {
    let memory = match line.class {
        _ if line.text.contains("%clock") || line.text.contains("%globaltimer") => return Effect::Fence,
        class if class.computes() || line.opcode() == "mma" || line.has("nc") || line.has("const") => {
            return Effect::None;
        }
        Class::Global | Class::Shared if line.opcode() == "cp" => return Effect::Fence,
        Class::Global if line.has("global") => Memory::Global,
        Class::Shared => Memory::Shared,
        // The arguments of a call are written as parameters.
        Class::Local | Class::Constant => Memory::Local,
        Class::Global | Class::Texture | Class::Warp => Memory::Any,
        _ => return Effect::Fence,
    };
    match line.opcode() {
        _ if ["volatile", "relaxed", "acquire", "release", "acq_rel"].iter().any(|order| line.has(order)) => {
            Effect::Writes(Memory::Any)
        }
        "ld" | "ldu" | "ldmatrix" => Effect::Reads(memory),
        _ => Effect::Writes(memory),
    }
}

/// `brx` names the label of a `.branchtargets` list. Gives it the labels in that list as targets too.
pub fn link_jump_tables(lines: &mut [Line]) {
    for index in 0..lines.len() {
        let line = &lines[index];
        let table = line.targets().next().filter(|_| line.opcode() == "brx").and_then(|label| lines.get(label + 1));
        let end = line.text.len()..line.text.len();
        let name = |target| Name { span: end.clone(), mask: "".into(), meaning: Meaning::Target(target) };
        let targets: Vec<_> = table.into_iter().flat_map(Line::targets).map(name).collect();
        lines[index].names.extend(targets);
    }
}
