//! What a kernel's PTX does with its parameters: which are pointers, and whether it reads or writes through them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::asm;
use crate::asm::listing::{Language, Line};
use crate::launch::Element;

/// A parameter's number, and a byte offset into it.
pub type Slot = (usize, usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub written: bool,
    pub atomic: bool,
    pub element: Option<Element>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// Only where a person chose it.
    pub name: Option<String>,
    pub element: Option<Element>,
    pub marked_pointer: bool,
}

#[derive(Default)]
pub struct Usage {
    pub parameters: Vec<Parameter>,
    /// The parts of parameters that are loaded.
    pub loads: BTreeMap<Slot, Element>,
    /// Those that addresses are made from.
    pub accesses: BTreeMap<Slot, Access>,
    pub has_dynamic_shared: bool,
    pub has_loop: bool,
    lines: Vec<Line>,
}

/// Untyped bits are taken for floats in memory, and for integers elsewhere.
fn element(word: &str, in_memory: bool) -> Option<Element> {
    let name = match word.split_at_checked(1)? {
        ("b", "16" | "32") if in_memory => format!("f{}", &word[1..]),
        ("b" | "u" | "s", bits @ ("16" | "32" | "64")) => format!("i{bits}"),
        ("b" | "s", "8") => "u8".into(),
        _ => word.into(),
    };
    Some(name.parse::<crate::launch::Type>().ok()?.element)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || "%_$".contains(c))).filter(|word| !word.is_empty())
}

impl Usage {
    pub fn of(text: &str, symbol: &str) -> Option<Self> {
        let listing = asm::listings(Language::Ptx, text, &[symbol]).pop()??;
        let has_loop = listing.lines.iter().enumerate().any(|(at, line)| line.targets().any(|target| target < at));
        let lines: Vec<_> = listing.lines.into_iter().filter(Line::is_instruction).collect();
        let is_head = |rest: &&str| words(rest).next() == Some(symbol);
        let head = text.split(".entry").skip(1).find(is_head)?.split(')').next()?;
        let declared: Vec<Vec<_>> = head
            .split(".param")
            .skip(1)
            .map(|part| words(part.split(['[', ',', '/']).next().unwrap_or(part)).collect())
            .collect();
        let names: Vec<_> = declared.iter().map(|words| words.last().copied().unwrap_or_default()).collect();
        let parameter = |(words, name): (&Vec<&str>, &&str)| Parameter {
            name: (!name.contains("param_")).then(|| name.to_string()),
            element: words.iter().find_map(|word| element(word, false)),
            marked_pointer: words.contains(&"ptr"),
        };
        let mut shared = text.lines().filter(|line| line.contains(".extern") && line.contains(".shared"));
        let mentioned = |name: &str| lines.iter().any(|line| words(&line.text).any(|word| word == name));
        let mut usage = Self {
            parameters: declared.iter().zip(&names).map(parameter).collect(),
            has_dynamic_shared: shared
                .any(|line| line.split('[').next().and_then(|l| words(l).last()).is_some_and(mentioned)),
            has_loop,
            ..Self::default()
        };
        usage.follow(&lines, &names);
        Some(Self { lines, ..usage })
    }

    /// Follows each loaded value through the arithmetic that keeps a pointer one. The order of the instructions is
    /// ignored, so going over them a few times is enough for loops.
    fn follow(&mut self, lines: &[Line], names: &[&str]) {
        let mut homes: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        let mut origins: HashMap<&str, BTreeSet<Slot>> = HashMap::new();
        for line in lines.iter().cycle().take(3 * lines.len()).filter(|line| line.operands.len() > 1) {
            let typed = |in_memory| line.modifiers().filter_map(|word| element(word, in_memory)).last();
            let from = |operands: std::ops::Range<usize>| -> BTreeSet<Slot> {
                let registers = operands.filter(|&i| i < line.operands.len()).flat_map(|i| words(line.operand(i)));
                registers.filter_map(|register| origins.get(register)).flatten().copied().collect()
            };
            let home = words(line.operand(1)).next().and_then(|word| homes.get(word).copied());
            let carried = match (line.opcode(), home, typed(false)) {
                ("ld", Some(parameter), Some(element)) => {
                    let offset = words(line.operand(1)).nth(1).and_then(|word| word.parse().ok()).unwrap_or(0);
                    for (register, at) in words(line.operand(0)).zip((offset..).step_by(element.size()).take(8)) {
                        self.loads.insert((parameter, at), element);
                        origins.entry(register).or_default().extend((element.size() == 8).then_some((parameter, at)));
                    }
                    continue;
                }
                ("mov", Some(parameter), _) => {
                    homes.insert(line.operand(0), parameter);
                    continue;
                }
                ("mov" | "cvta" | "add" | "selp" | "or" | "and", ..) => from(1..3),
                ("sub", ..) => from(1..2),
                ("mad", ..) => from(3..4),
                (opcode, ..) => {
                    for index in (0..line.operands.len()).filter(|&index| line.operand(index).starts_with('[')) {
                        for slot in from(index..index + 1) {
                            let access = self.accesses.entry(slot).or_default();
                            access.atomic |= matches!(opcode, "atom" | "red");
                            *(if index == 0 { &mut access.written } else { &mut access.read }) |= opcode != "prefetch";
                            access.element = access.element.or(typed(true));
                        }
                    }
                    continue;
                }
            };
            origins.entry(line.operand(0)).or_default().extend(carried);
        }
    }

    /// Whether any instruction has `text` in it, such as `%tid.y`.
    pub fn mentions(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.text.contains(text))
    }

    /// Whether the number of the block is multiplied by its size, to give each thread an element of its own.
    pub fn numbers_threads_across_blocks(&self) -> bool {
        let holders = |special: &str| -> Vec<&str> {
            let moves = self.lines.iter().filter(|line| line.operands.len() == 2 && line.operand(1) == special);
            moves.map(|line| line.operand(0)).collect()
        };
        let (block, size) = (holders("%ctaid.x"), holders("%ntid.x"));
        self.lines.iter().filter(|line| matches!(line.opcode(), "mad" | "mul") && line.operands.len() > 2).any(|line| {
            let factors = [line.operand(1), line.operand(2)];
            [&block, &size].iter().all(|holders| factors.iter().any(|factor| holders.contains(factor)))
        })
    }
}
