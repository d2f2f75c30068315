//! Real compiler output for unit tests, made from the examples and the test cases.

use std::path::Path;
use std::sync::Arc;

use crate::asm::listing::{Language, Listing};
use crate::asm::{self, Kernel};
use crate::engine::{Compiled, Machine, Opening, Workspace};
use crate::options::Assignment;
use crate::support::arch::Arch;
use crate::support::process::Cancel;
use crate::toolchain::install;

/// The release that knows every target.
pub const NEWEST: &str = "13.5";

/// `settings` are separated by spaces. The target is sm_90 and the release 13.0 unless they say otherwise.
pub fn compile(file: &str, settings: &str) -> (Workspace, Compiled) {
    if settings.contains(NEWEST) {
        install::ensure(NEWEST, &|_| {}, &Cancel::default()).unwrap();
    }
    let places =
        ["assets/examples", "tests/cases"].map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(file));
    let machine = Machine::for_tests();
    let settings = ["arch=sm_90"].into_iter().chain(settings.split_whitespace());
    let opening =
        Opening { settings: settings.map(|word| Assignment::parse(word).unwrap()).collect(), ..Opening::default() };
    let workspace = Workspace::open(machine, places.iter().find(|path| path.exists()).unwrap(), opening).unwrap();
    let compiled = workspace.compile(&Default::default(), &Cancel::default()).unwrap();
    (workspace, compiled)
}

/// One kernel, and the whole texts that hold its code.
pub struct Side {
    pub kernel: Kernel,
    pub arch: Arch,
    sass: Arc<str>,
    ptx: Arc<str>,
}

/// Each kernel of the file.
pub fn sides(file: &str, settings: &str) -> Vec<Side> {
    let (workspace, compiled) = compile(file, settings);
    let build = &compiled.build;
    let sass =
        workspace.machine.compiler.sass(build, &Vec::from_iter(&build.module.kernels), &Cancel::default()).unwrap();
    let side = |kernel: &Kernel| {
        let ptx = build.ptx_of(kernel).unwrap().clone();
        Side { kernel: kernel.clone(), arch: build.arch, sass: sass.clone(), ptx }
    };
    compiled.kernels().into_iter().map(side).collect()
}

pub fn side(file: &str, settings: &str) -> Side {
    sides(file, settings).remove(0)
}

pub fn text(side: &Side, language: Language) -> &str {
    if language == Language::Sass { &side.sass } else { &side.ptx }
}

pub fn listing(side: &Side, language: Language) -> Listing {
    asm::listings(language, text(side, language), &[&side.kernel.symbol]).remove(0).unwrap()
}

/// `text` with a few stretches cut out, doubled or replaced by bits of syntax.
pub fn damaged(text: &str, random: &mut fastrand::Rng) -> String {
    const BITS: [&str; 24] = [
        "{",
        "}",
        ";",
        ":",
        ",",
        "[",
        "]",
        "(",
        ")",
        "\"",
        "/*",
        "*/",
        "\n",
        " ",
        "@",
        ".",
        "é",
        "\x1b",
        "R255",
        "P0",
        ".reuse",
        "99999999999",
        "%r1",
        "<",
    ];
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..60) {
        let start = random.usize(..=chars.len());
        let longest = [1, 4, 60][random.usize(..3)];
        let end = chars.len().min(start + random.usize(..=longest));
        let new: Vec<_> = match random.u8(..4) {
            0 => Vec::new(),
            1 => chars[start..end].repeat(2),
            _ => BITS[random.usize(..BITS.len())].chars().collect(),
        };
        chars.splice(start..end, new);
    }
    chars.into_iter().collect()
}
