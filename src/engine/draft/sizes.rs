//! Guesses at the problem's size and at the grid, from the arguments' names and the registers that the code reads.
//! Where in doubt buffers are too long and the grid too small: that earns a warning, where the reverse would fault.

use super::arguments::{Argument, Shape};
use super::source::Source;
use super::usage::Usage;
use crate::asm::Kernel;

/// Parts of a name that mark a dimension.
const DIMENSIONS: [&str; 20] = [
    "size", "len", "count", "num", "elem", "row", "col", "width", "height", "depth", "dim", "batch", "total",
    "channel", "head", "seq", "hidden", "feature", "vocab", "token",
];
const BLOCK_CONSTANTS: [&str; 7] =
    ["BLOCK_SIZE", "BLOCKSIZE", "BLOCK_DIM", "THREADS", "NUM_THREADS", "THREADS_PER_BLOCK", "kThreads"];
const TILE_CONSTANTS: [&str; 7] =
    ["TILE", "TILE_SIZE", "TILE_DIM", "TILE_WIDTH", "BLOCK_SIZE", "BLOCKSIZE", "BLOCK_DIM"];

pub struct Sizes {
    /// Each becomes a `param`.
    pub dimensions: Vec<(String, i64)>,
    pub grid: Vec<String>,
    pub block: Vec<u64>,
    pub cooperative: bool,
    /// The dimensions whose product is a buffer's length.
    factors: Vec<String>,
    /// M, N and K of a matrix product.
    matrices: Option<[String; 3]>,
}

pub fn is_stride(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("stride") || name.contains("pitch") || (name.starts_with("ld") && name.len() <= 4)
}

pub fn is_block_size(name: &str) -> bool {
    let name = name.to_lowercase().replace('_', "");
    name.contains("blocksize") || name.contains("blockdim") || name.contains("threads")
}

fn is_dimension(name: &str) -> bool {
    let lower = name.to_lowercase();
    let letter = matches!(name, "n" | "m" | "k" | "d" | "h" | "w") || (name.len() <= 2 && name != lower);
    let counted = lower.starts_with("n_") || matches!(lower.as_str(), "nx" | "ny" | "nz" | "nnz");
    let other = ["iter", "step", "offset", "idx", "index"].iter().any(|part| lower.contains(part));
    (letter || counted || DIMENSIONS.iter().any(|part| lower.contains(part)))
        && !other
        && !is_stride(name)
        && !is_block_size(name)
}

/// The names of the integers that could be sizes, those in structs too.
fn integers<'a>(arguments: &'a [Argument], found: &mut Vec<&'a str>) {
    for Argument { name, shape, .. } in arguments {
        let usable = !found.contains(&name.as_str()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match shape {
            Shape::Value { of, count: 1, .. }
                if usable && of.lanes == 1 && of.size() >= 4 && !of.element.is_float() =>
            {
                found.push(name);
            }
            Shape::Struct(fields) => integers(fields, found),
            _ => {}
        }
    }
}

impl Sizes {
    pub fn guess(arguments: &[Argument], kernel: &Kernel, source: &Source, usage: Option<&Usage>) -> Self {
        let mut all = Vec::new();
        integers(arguments, &mut all);
        let mut names: Vec<_> = all.iter().filter(|name| is_dimension(name)).map(|name| name.to_string()).collect();
        if names.is_empty() {
            names.push(all.iter().rfind(|name| name.starts_with("arg")).unwrap_or(&"n").to_string());
        }
        let uses = |register: &str| usage.is_some_and(|usage| usage.mentions(register));
        // Cooperative groups read every dimension, whatever the kernel's shape.
        let cooperative = uses("%envreg");
        let (planar, flat_block) = (uses("%ctaid.y") && !cooperative, !uses("%tid.y") || cooperative);
        let threaded = usage.is_none_or(Usage::numbers_threads_across_blocks);
        let matrices = matrices(&names);
        let factors = match (&matrices, &names[..]) {
            (Some(letters), _) => letters[..2].to_vec(),
            (_, [only]) if planar || !flat_block || (!threaded && is_row(only, &all)) => vec![only.clone(); 2],
            _ => names.clone(),
        };
        let each = match factors.len() {
            // A loop that does not stride over the grid may well go over all elements for each.
            1 if usage.is_some_and(|usage| usage.has_loop) && !uses("%nctaid") => 1 << 16,
            1 => 1 << 20,
            count => 1 << (22 / count).min(10),
        };
        let dimensions = names.into_iter().map(|name| (name, each)).collect();

        let constant = |names: &[&str], most| {
            names.iter().find_map(|name| source.constant(name)).filter(|n| (1..=most).contains(n))
        };
        let stated = kernel.max_threads.map(|threads| u64::from(threads).min(1024));
        let edge = constant(&TILE_CONSTANTS, 32).unwrap_or(16).min(stated.map_or(32, u64::isqrt));
        let block = match kernel.required_block {
            Some([x, 1, 1]) => vec![x.into()],
            Some(required) => required.map(u64::from).into(),
            None if flat_block => vec![stated.or(constant(&BLOCK_CONSTANTS, 1024)).unwrap_or(256)],
            None => vec![edge, edge],
        };
        let (first, last) = (&factors[0], &factors[factors.len() - 1]);
        let over = |size: &str, step: u64| format!("ceil_div({size}, {step})");
        let tile = |names: &[&str]| constant(names, 1024).unwrap_or(128);
        let mut grid = match (&block[..], planar) {
            _ if cooperative => vec!["16".into()],
            _ if usage.is_some() && !uses("%ctaid") => vec!["1".into()],
            (&[x, y, ..], true) => vec![over(last, x), over(first, y)],
            (_, true) if !threaded => vec![over(last, tile(&["BN", "BLOCK_N"])), over(first, tile(&["BM", "BLOCK_M"]))],
            (&[x], true) => vec![over(last, x), first.clone()],
            (block, _) if threaded => vec![over(&factors.join(" * "), block.iter().product())],
            _ if factors.len() > 1 => vec![factors[..factors.len() - 1].join(" * ")],
            (block, _) => vec![over(first, block.iter().product())],
        };
        if let Some([x, ..]) = kernel.cluster {
            grid[0] = format!("round_up({}, {x})", grid[0]);
        }
        Self { dimensions, grid, block, cooperative, factors, matrices }
    }

    /// Of the buffer that is `number`th among the arguments.
    pub fn len(&self, number: usize) -> String {
        match (&self.matrices, number) {
            (Some([m, _, k]), 0) => format!("{m} * {k}"),
            (Some([_, n, k]), 1) => format!("{k} * {n}"),
            _ => self.factors.join(" * "),
        }
    }

    /// The length of a row, which a stride is taken to be.
    pub fn row(&self) -> &str {
        self.factors.last().map_or("1", String::as_str)
    }
}

/// Whether the only dimension is that of a row, with a block for each of an unnamed number of rows.
fn is_row(name: &str, integers: &[&str]) -> bool {
    let lower = name.to_lowercase();
    ["col", "width", "dim", "hidden", "arg"].iter().any(|part| lower.contains(part))
        || integers.iter().any(|name| is_stride(name))
}

fn matrices(names: &[String]) -> Option<[String; 3]> {
    let [m, n, k] = ["m", "n", "k"].map(|letter| names.iter().find(|name| name.eq_ignore_ascii_case(letter)));
    (names.len() == 3).then_some([m?, n?, k?].map(String::clone))
}
