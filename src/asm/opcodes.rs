//! Each opcode's class and description, from the tables in `assets/opcodes`.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use super::listing::Language;

/// Which part of the GPU an instruction works on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Fp32,
    Fp64,
    Fp16,
    Integer,
    Special,
    Convert,
    Tensor,
    Move,
    Global,
    Shared,
    Local,
    Constant,
    Texture,
    Warp,
    Sync,
    Control,
    #[default]
    Unknown,
}

impl Class {
    /// They are in the order of the enum's variants.
    pub const NAMED: [(Self, &str); 17] = [
        (Self::Fp32, "fp32"),
        (Self::Fp64, "fp64"),
        (Self::Fp16, "fp16"),
        (Self::Integer, "integer"),
        (Self::Special, "special"),
        (Self::Convert, "convert"),
        (Self::Tensor, "tensor"),
        (Self::Move, "move"),
        (Self::Global, "global"),
        (Self::Shared, "shared"),
        (Self::Local, "local"),
        (Self::Constant, "constant"),
        (Self::Texture, "texture"),
        (Self::Warp, "warp"),
        (Self::Sync, "sync"),
        (Self::Control, "control"),
        (Self::Unknown, "unknown"),
    ];

    /// Whether the result depends on the operands alone.
    pub fn computes(self) -> bool {
        use Class::*;
        matches!(self, Fp32 | Fp64 | Fp16 | Integer | Special | Convert | Move)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMED[*self as usize].1)
    }
}

type Table = HashMap<&'static str, (Class, &'static str)>;

static SASS: LazyLock<Table> = LazyLock::new(|| table(include_str!("../../assets/opcodes/sass.txt")));
static PTX: LazyLock<Table> = LazyLock::new(|| table(include_str!("../../assets/opcodes/ptx.txt")));

fn table(text: &'static str) -> Table {
    let mut class = Class::Unknown;
    let mut table = Table::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some((name, help)) = line.split_once(' ') {
            table.insert(name, (class, help.trim_start()));
        } else if let Some((named, _)) = Class::NAMED.iter().find(|(_, name)| *name == line.trim_matches(['[', ']'])) {
            class = *named;
        }
    }
    table
}

/// `IADD3` for `UIADD3`, which does the same on uniform registers. Any other SASS opcode is itself.
pub fn per_thread_form(opcode: &str) -> &str {
    opcode.strip_prefix('U').filter(|plain| SASS.contains_key(plain)).unwrap_or(opcode)
}

fn entry(language: Language, opcode: &str) -> Option<&'static (Class, &'static str)> {
    match language {
        Language::Sass => SASS.get(per_thread_form(opcode)),
        Language::Ptx => PTX.get(opcode),
    }
}

pub fn class(language: Language, opcode: &str) -> Class {
    entry(language, opcode).map_or(Class::Unknown, |(class, _)| *class)
}

/// One line on what the opcode does.
pub fn help(language: Language, opcode: &str) -> Option<String> {
    let uniform = language == Language::Sass && per_thread_form(opcode) != opcode;
    entry(language, opcode).map(|(_, help)| format!("{help}{}", if uniform { " (once for the warp)" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_have_a_class_and_a_description() {
        assert!(Class::NAMED.iter().enumerate().all(|(index, (class, _))| *class as usize == index));
        assert_eq!(class(Language::Sass, "UIADD3"), Class::Integer);
        assert_eq!(class(Language::Sass, "UTMALDG"), Class::Global);
        assert_eq!(class(Language::Ptx, "shfl"), Class::Warp);
        assert_eq!(help(Language::Sass, "UMOV").unwrap(), "Copy a register or a constant (once for the warp)");
        assert_eq!((class(Language::Sass, "FROB"), help(Language::Sass, "FROB")), (Class::Unknown, None));
    }
}
