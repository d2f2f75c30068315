//! Guesses at the problem's size and at the grid, from the arguments' names and the registers that the code reads.
//! Where in doubt buffers are too long and the grid too small: that earns a warning, where the reverse would fault.

use super::call::SourceLaunch;
use crate::analysis::occupancy::MAX_THREADS_PER_BLOCK;
use crate::asm::Kernel;
use crate::engine::signature::arguments::{Argument, Shape};
use crate::engine::signature::usage::Usage;
use crate::source::cxx::Signatures;
use crate::support::expr::{Expr, Names};

/// Parts of a name that mark a dimension.
const DIMENSIONS: [&str; 20] = [
    "size", "len", "count", "num", "elem", "row", "col", "width", "height", "depth", "dim", "batch", "total",
    "channel", "head", "seq", "hidden", "feature", "vocab", "token",
];
const BLOCK_CONSTANTS: [&str; 7] =
    ["BLOCK_SIZE", "BLOCKSIZE", "BLOCK_DIM", "THREADS", "NUM_THREADS", "THREADS_PER_BLOCK", "kThreads"];
const TILE_CONSTANTS: [&str; 7] =
    ["TILE", "TILE_SIZE", "TILE_DIM", "TILE_WIDTH", "BLOCK_SIZE", "BLOCKSIZE", "BLOCK_DIM"];

/// A number, and the formula that keeps it right when the settings change.
#[derive(Clone)]
pub struct Size {
    pub value: u64,
    pub formula: String,
}

impl Size {
    pub fn fixed(value: u64) -> Self {
        Self { value, formula: value.to_string() }
    }
}

/// The integers that the source and the settings name.
pub struct Constants<'a> {
    pub source: &'a Signatures<'a>,
    pub settings: Names,
}

impl Constants<'_> {
    /// The first of `names` that is defined, if it is from 1 to `most`.
    fn first(&self, names: &[&str], most: u64) -> Option<Size> {
        let size = |name: &&str| match self.settings.get(*name) {
            Some(&value) => Some(Size { value: value.try_into().ok()?, formula: name.to_string() }),
            None => self.source.constant(name).map(Size::fixed),
        };
        names.iter().find_map(size).filter(|size| (1..=most).contains(&size.value))
    }
}

pub struct Sizes {
    /// Each becomes a `param`.
    pub dimensions: Vec<(String, i64)>,
    pub grid: Vec<String>,
    pub block: Vec<Size>,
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

/// How a kernel's code divides its work among threads and blocks.
struct Indexing {
    /// It reads the index of its block, or nothing is known.
    uses_blocks: bool,
    has_2d_grid: bool,
    has_2d_block: bool,
    /// Each thread of the grid works out an index of its own, or nothing is known.
    has_global_index: bool,
    /// It has a loop that does not stride over the grid, and so may well go over all elements for each.
    has_serial_loop: bool,
    cooperative: bool,
}

impl Indexing {
    fn of(usage: Option<&Usage>) -> Self {
        let reads = |register: &str| usage.is_some_and(|usage| usage.mentions(register));
        // Cooperative groups read every dimension, whatever the kernel's shape.
        let cooperative = reads("%envreg");
        Self {
            uses_blocks: usage.is_none() || reads("%ctaid"),
            has_2d_grid: reads("%ctaid.y") && !cooperative,
            has_2d_block: reads("%tid.y") && !cooperative,
            has_global_index: usage.is_none_or(Usage::numbers_threads_across_blocks),
            has_serial_loop: usage.is_some_and(|usage| usage.has_loop) && !reads("%nctaid"),
            cooperative,
        }
    }
}

fn block(kernel: &Kernel, bound: Option<Size>, constants: &Constants, indexing: &Indexing) -> Vec<Size> {
    let most_threads = u64::from(MAX_THREADS_PER_BLOCK);
    let bound = bound.map(|bound| if bound.value > most_threads { Size::fixed(most_threads) } else { bound });
    match kernel.required_block {
        Some([x, 1, 1]) => vec![Size::fixed(x.into())],
        Some(required) => required.map(|size| Size::fixed(size.into())).into(),
        None if indexing.has_2d_block => {
            let most = bound.map_or(32, |bound| bound.value.isqrt());
            let edge = constants.first(&TILE_CONSTANTS, most).unwrap_or(Size::fixed(most.min(16)));
            vec![edge.clone(), edge]
        }
        None => vec![bound.or(constants.first(&BLOCK_CONSTANTS, most_threads)).unwrap_or(Size::fixed(256))],
    }
}

fn grid(factors: &[String], block: &[Size], constants: &Constants, indexing: &Indexing) -> Vec<String> {
    if indexing.cooperative {
        return vec!["16".into()];
    }
    if !indexing.uses_blocks {
        return vec!["1".into()];
    }
    let (rows, columns) = (&factors[0], &factors[factors.len() - 1]);
    let ceil_div = |size: &str, step: &Size| format!("ceil_div({size}, {})", step.formula);
    if indexing.has_2d_grid {
        let tile = |names: &[&str]| constants.first(names, 1024).unwrap_or(Size::fixed(128));
        return match block {
            [x, y, ..] => vec![ceil_div(columns, x), ceil_div(rows, y)],
            [x] if indexing.has_global_index => vec![ceil_div(columns, x), rows.clone()],
            _ => vec![ceil_div(columns, &tile(&["BN", "BLOCK_N"])), ceil_div(rows, &tile(&["BM", "BLOCK_M"]))],
        };
    }
    if indexing.has_global_index || factors.len() == 1 {
        let threads = match block {
            [only] => only.clone(),
            _ => Size::fixed(block.iter().map(|size| size.value).product()),
        };
        return vec![ceil_div(&factors.join(" * "), &threads)];
    }
    // Each row gets a block.
    vec![factors[..factors.len() - 1].join(" * ")]
}

impl Sizes {
    /// What `launch` gives is taken as it is, and the guesses are made to fit it.
    pub fn guess(
        arguments: &[Argument],
        kernel: &Kernel,
        bound: Option<Size>,
        constants: &Constants,
        usage: Option<&Usage>,
        launch: Option<&SourceLaunch>,
    ) -> Self {
        let mut all = Vec::new();
        integers(arguments, &mut all);
        let mut names: Vec<_> = all.iter().filter(|name| is_dimension(name)).map(|name| name.to_string()).collect();
        if names.is_empty() {
            names.push(all.iter().rfind(|name| name.starts_with("arg")).unwrap_or(&"n").to_string());
        }
        let mut indexing = Indexing::of(usage);
        // Cooperative groups read the second dimension of a block that has none, and that of the grid too.
        if indexing.has_2d_block && launch.is_some_and(SourceLaunch::is_block_flat) {
            (indexing.has_2d_block, indexing.has_2d_grid) = (false, false);
        }
        let is_square = |only: &str| {
            indexing.has_2d_grid || indexing.has_2d_block || (!indexing.has_global_index && is_row(only, &all))
        };
        let mut matrices = matrices(&names);
        let mut factors = match (&matrices, &names[..]) {
            (Some([m, n, _]), _) => vec![m.clone(), n.clone()],
            (_, [only]) if is_square(only) => vec![only.clone(); 2],
            _ => names.clone(),
        };
        let each = match factors.len() {
            1 if indexing.has_serial_loop => 1 << 16,
            1 => 1 << 20,
            count => 1 << (22 / count).min(10),
        };
        let mut dimensions: Vec<_> = names.into_iter().map(|name| (name, each)).collect();

        let mut block = block(kernel, bound, constants, &indexing);
        if let Some(launch) = launch {
            dimensions = dimensions_of(launch, &dimensions, &all);
            for name in factors.iter_mut().chain(matrices.iter_mut().flatten()) {
                *name = launch.factor(name);
            }
            if let (Some(sizes), None) = (&launch.block, kernel.required_block) {
                let value = |size: &Expr| size.eval(&launch.names).unwrap_or(1) as u64;
                block = sizes.iter().map(|size| Size { value: value(size), formula: size.to_string() }).collect();
            }
        }
        let mut grid = grid(&factors, &block, constants, &indexing);
        if let Some([x, ..]) = kernel.cluster {
            grid[0] = format!("round_up({}, {x})", grid[0]);
        }
        if let Some(sizes) = launch.and_then(|launch| launch.grid.as_ref()) {
            grid = sizes.iter().map(Expr::to_string).collect();
        }
        Self { dimensions, grid, block, cooperative: indexing.cooperative, factors, matrices }
    }

    /// The length of the buffer that is `number`th among the arguments.
    pub fn len(&self, number: usize) -> String {
        match (&self.matrices, number) {
            (Some([m, _, k]), 0) => format!("{m} * {k}"),
            (Some([_, n, k]), 1) => format!("{k} * {n}"),
            _ => self.factors.join(" * "),
        }
    }

    pub fn threads(&self) -> u64 {
        self.block.iter().map(|size| size.value).product()
    }

    /// The length of a row, which a stride is taken to be.
    pub fn row(&self) -> &str {
        self.factors.last().map_or("1", String::as_str)
    }
}

/// The `guessed` dimensions with the values that `launch` gives them, and then its other `param`s.
fn dimensions_of(launch: &SourceLaunch, guessed: &[(String, i64)], integers: &[&str]) -> Vec<(String, i64)> {
    let value_of = |expr: &Expr| expr.eval(&launch.names).ok();
    let mut dimensions = Vec::new();
    for (name, guess) in guessed {
        let mut value = launch.names.get(name).copied().unwrap_or(*guess);
        if let (Some(grid), Some(block), [_]) = (&launch.grid, &launch.block, guessed)
            && !integers.contains(&name.as_str())
        {
            // The kernel is told no size, so each of its threads is likely to take an element.
            let threads = grid.iter().chain(block).filter_map(value_of).fold(1, i64::saturating_mul);
            value = value.max(threads);
        }
        dimensions.push((name.clone(), value));
    }
    for name in launch.parameters.keys().filter(|name| guessed.iter().all(|(known, _)| known != *name)) {
        dimensions.extend(launch.names.get(name).map(|value| (name.clone(), *value)));
    }
    dimensions
}

/// Whether the only dimension is that of a row, with a block for each of an unnamed number of rows.
fn is_row(name: &str, integers: &[&str]) -> bool {
    let lower = name.to_lowercase();
    ["col", "width", "dim", "hidden", "arg"].iter().any(|part| lower.contains(part))
        || integers.iter().any(|name| is_stride(name))
}

fn matrices(names: &[String]) -> Option<[String; 3]> {
    let [m, n, k] = ["m", "n", "k"].map(|letter| names.iter().find(|name| name.eq_ignore_ascii_case(letter)));
    if names.len() == 3 { Some([m?, n?, k?].map(String::clone)) } else { None }
}
