//! The host's side of the kernels in assets/check: their parameter lists and their counters.

use super::tolerance::Allowance;
use crate::gpu::Device;
use crate::gpu::worker::buffers::{GUARD_BYTES, Storage};
use crate::gpu::worker::driver::{Address, Function, Geometry, Gpu, Memory, Module, Result};
use crate::launch::Element;
use crate::launch::plan::Buffer;

const PTX: &str = concat!(include_str!("../../../../assets/check/check.ptx"), "\0");
const THREADS: u32 = 256;
const COUNTER_WORDS: usize = 14;
/// The worst error of a kind is kept as its rank, above this many bits of its element's index.
const INDEX_BITS: u32 = 40;
const NULL: Address = 0;

/// A binade is the values from one power of two up to the next. They are numbered as the exponent of an `f64` is.
pub const BINADES: usize = 2048;

/// This is check.cu's `Counters`. The kernels keep a least index as the greatest complement, which is undone here.
pub struct Counters {
    pub wrong: u64,
    pub unwritten: u64,
    pub nans: u64,
    pub untouched: u64,
    pub first_wrong: Option<u64>,
    pub worst_abs: Option<u64>,
    pub worst_rel: Option<u64>,
    pub worst_ulp: Option<u64>,
    pub digest: u64,
    pub strays_before: u64,
    pub strays_after: u64,
    pub first_stray_after: u64,
    pub unchanged: u64,
    pub excused: u64,
}

impl Counters {
    fn read(bytes: &[u8]) -> Self {
        let words: Vec<_> = Element::U64.unpack(bytes).collect();
        let index_of = |ranked: u64| if ranked == 0 { None } else { Some(ranked % (1 << INDEX_BITS)) };
        Self {
            wrong: words[0],
            unwritten: words[1],
            nans: words[2],
            untouched: words[3],
            first_wrong: if words[0] == 0 { None } else { Some(!words[4]) },
            worst_abs: index_of(words[5]),
            worst_rel: index_of(words[6]),
            worst_ulp: index_of(words[7]),
            digest: words[8],
            strays_before: words[9],
            strays_after: words[10],
            first_stray_after: !words[11],
            unchanged: words[12],
            excused: words[13],
        }
    }
}

/// One output beside the values that it should hold.
pub struct Comparand<'a> {
    pub storage: &'a Storage,
    pub got: Address,
    pub want: Address,
    pub allowance: Allowance<'a>,
    /// This has a flag for each element. One whose flag is set is not wrong for being beyond the allowance.
    pub excuses: Option<Address>,
}

/// An output for nudged inputs. An element is excused if its error is within `share` of how far it has moved.
#[derive(Clone, Copy)]
pub struct Moved {
    pub output: Address,
    pub share: f64,
}

/// The size, the fraction's bits and the `Kind` by which check.cu knows an element.
fn format_of(element: Element) -> [u64; 3] {
    let kind = match element {
        Element::E4m3 => 3,
        _ if element.is_float() => 2,
        _ if element.is_signed_integer() => 1,
        _ => 0,
    };
    [element.size() as u64, element.fraction_bits().unwrap_or(0).into(), kind]
}

pub struct Kernels {
    gpu: Gpu,
    compare: Function,
    histogram: Function,
    nudge: Function,
    digest: Function,
    guards: Function,
    most_blocks: u32,
    counters: Memory,
    _module: Module,
}

impl Kernels {
    pub fn load(gpu: &Gpu, device: &Device) -> Result<Self> {
        let module = Module::load(gpu, PTX.as_bytes())?;
        Ok(Self {
            gpu: gpu.clone(),
            compare: module.function("compare")?,
            histogram: module.function("histogram")?,
            nudge: module.function("nudge")?,
            digest: module.function("digest")?,
            guards: module.function("guards")?,
            most_blocks: device.multiprocessors * 16,
            counters: Memory::allocate(gpu, 8 * COUNTER_WORDS as u64)?,
            _module: module,
        })
    }

    /// What the kernels that `queue` queues have counted.
    pub fn count(&self, queue: impl FnOnce() -> Result<()>) -> Result<Counters> {
        self.gpu.set_words(self.counters.address(), 0, 2 * COUNTER_WORDS as u64)?;
        queue()?;
        Ok(Counters::read(&self.gpu.download(self.counters.address(), 8 * COUNTER_WORDS)?))
    }

    pub fn queue_guards(&self, storage: &Storage) -> Result<()> {
        let (start, bytes) = (storage.address(), storage.buffer.bytes());
        let words = [self.counters.address(), start, bytes, GUARD_BYTES, storage.guard_word.into()];
        self.queue(self.guards, GUARD_BYTES, &words)
    }

    /// The last word may reach into the guard zone, which is as constant as the input.
    pub fn queue_digest(&self, storage: &Storage) -> Result<()> {
        let skipped = storage.address() % 8;
        let words = (skipped + storage.buffer.bytes()).div_ceil(8);
        self.queue(self.digest, words, &[self.counters.address(), storage.address() - skipped, words, skipped])
    }

    pub fn queue_compare(&self, comparand: &Comparand, moved: Option<Moved>) -> Result<()> {
        let Comparand { storage, got, want, allowance, excuses } = comparand;
        let buffer = &storage.buffer;
        let [size, fraction, kind] = format_of(buffer.element);
        let was_poisoned = buffer.contents.is_none();
        let words = [
            self.counters.address(),
            *got,
            *want,
            buffer.len,
            size,
            fraction,
            kind,
            was_poisoned.into(),
            u64::from_le_bytes([buffer.poison(); 8]) >> (64 - 8 * size),
            storage.pristine.as_ref().map_or(NULL, Memory::address),
            allowance.abs.to_bits(),
            allowance.rel.to_bits(),
            allowance.ulp,
            allowance.scales.map_or(NULL, |scales| scales.on_gpu.address()),
            excuses.unwrap_or(NULL),
            moved.map_or(NULL, |moved| moved.output),
            moved.map_or(0.0, |moved| moved.share).to_bits(),
        ];
        self.queue(self.compare, buffer.len, &words)
    }

    /// How many of the values, which are as many and of such a type as `buffer` has, lie in each binade.
    pub fn histogram(&self, buffer: &Buffer, values: Address) -> Result<Vec<u64>> {
        let counts = Memory::allocate(&self.gpu, 8 * BINADES as u64)?;
        self.gpu.set_words(counts.address(), 0, 2 * BINADES as u64)?;
        let [size, fraction, kind] = format_of(buffer.element);
        self.queue(self.histogram, buffer.len, &[counts.address(), values, buffer.len, size, fraction, kind])?;
        Ok(Element::U64.unpack(&self.gpu.download(counts.address(), 8 * BINADES)?).collect())
    }

    /// Copies floats of 16 bits or more, each moved towards zero by up to a part in `2 ^ bits`.
    pub fn queue_nudge(&self, buffer: &Buffer, to: Address, from: Address, bits: u32, run: u64) -> Result<()> {
        let [size, fraction, _] = format_of(buffer.element);
        let steps = 1 << (fraction - u64::from(bits));
        self.queue(self.nudge, buffer.len, &[to, from, buffer.len, size, fraction, steps, buffer.seed, run])
    }

    fn queue(&self, kernel: Function, items: u64, words: &[u64]) -> Result<()> {
        let blocks = items.div_ceil(THREADS.into()).clamp(1, self.most_blocks.into()) as u32;
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], ..Geometry::default() };
        let parameters: Vec<_> = words.iter().map(|word| word.to_le_bytes().into()).collect();
        self.gpu.launch(kernel, &geometry, &parameters)
    }
}
