//! What a PTX instruction does with its operands, and what else it touches.

use super::statements;
use crate::asm::listing::{Access, Language, Line, Meaning, Memory, Name, Plain, Register, Role, SideEffect, Transfer};
use crate::asm::opcodes::{self, Class};

/// The flag that `add.cc` sets and `addc` reads, which no operand names.
pub const CARRY: Register = Register(0);

/// Fills in an instruction whose names have been looked up, with every register taken as read.
pub fn interpret(line: &mut Line) {
    line.class = class(line);
    line.effect = effect(line);
    let role = role_of_first_operand(line);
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
    if let Some(role) = role_of_carry(line) {
        add_unwritten_name(line, Meaning::Register(Access { first: CARRY, width: 1, role }));
    }
    line.transfer = match line.opcode() {
        "bra" | "brx" => Transfer::Jump,
        "ret" | "exit" => Transfer::Exit,
        _ => Transfer::Next,
    };
    if matches!(line.opcode(), "add" | "mul" | "fma" | "mad" | "and" | "or" | "xor") && line.operands.len() >= 3 {
        line.commutes = 1..3;
    }
    if line.opcode() == "mov" && line.accesses().filter(|(span, _)| line.operands.contains(span)).count() == 2 {
        line.plain = Some(Plain::Copy);
    }
}

fn role_of_first_operand(line: &Line) -> Role {
    if line.operand(0).starts_with('[') {
        return Role::Read;
    }
    match line.opcode() {
        "wgmma" => Role::Update,
        "call" if line.operand(0).starts_with('(') => Role::Write,
        "bar" | "barrier" if line.has("red") => Role::Write,
        "tcgen05" if !line.has("ld") => Role::Read,
        "bar" | "barrier" | "bra" | "brx" | "call" | "nanosleep" | "stackrestore" => Role::Read,
        _ => Role::Write,
    }
}

fn role_of_carry(line: &Line) -> Option<Role> {
    let reads = matches!(line.opcode(), "addc" | "subc" | "madc");
    match (reads, line.has("cc")) {
        (true, true) => Some(Role::Update),
        (true, false) => Some(Role::Read),
        (false, true) => Some(Role::Write),
        (false, false) => None,
    }
}

/// Adds a register or a target that the line's text does not name.
fn add_unwritten_name(line: &mut Line, meaning: Meaning) {
    line.names.push(Name { span: line.text.len()..line.text.len(), mask: "".into(), meaning });
}

/// The first name of an operand and the offset from it: `p` and 8 of `[p+8]`, and `p` and 0 of `p`.
pub fn address(operand: &str) -> Option<(&str, usize)> {
    let mut tokens = statements::tokens(operand);
    let base = tokens.find(|token| statements::is_name(token))?;
    Some((base, tokens.find_map(|token| token.parse().ok()).unwrap_or(0)))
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

fn effect(line: &Line) -> SideEffect {
    let memory = match line.class {
        _ if line.text.contains("%clock") || line.text.contains("%globaltimer") => return SideEffect::Fence,
        class if class.computes() || line.opcode() == "mma" || line.has("nc") || line.has("const") => {
            return SideEffect::None;
        }
        Class::Global | Class::Shared if line.opcode() == "cp" => return SideEffect::Fence,
        Class::Global if line.has("global") => Memory::Global,
        Class::Shared => Memory::Shared,
        // The arguments of a call are written as parameters.
        Class::Local | Class::Constant => Memory::Local,
        Class::Global | Class::Texture | Class::Warp => Memory::Any,
        _ => return SideEffect::Fence,
    };
    match line.opcode() {
        _ if ["volatile", "relaxed", "acquire", "release", "acq_rel"].iter().any(|order| line.has(order)) => {
            SideEffect::Writes(Memory::Any)
        }
        "ld" | "ldu" | "ldmatrix" => SideEffect::Reads(memory),
        _ => SideEffect::Writes(memory),
    }
}

/// `brx` names the label of a `.branchtargets` list. Gives it the labels in that list as targets too.
pub fn link_jump_tables(lines: &mut [Line]) {
    for index in 0..lines.len() {
        if lines[index].opcode() != "brx" {
            continue;
        }
        let Some(label) = lines[index].targets().next() else { continue };
        let Some(table) = lines.get(label + 1) else { continue };
        for target in table.targets().collect::<Vec<_>>() {
            add_unwritten_name(&mut lines[index], Meaning::Target(target));
        }
    }
}
