//! Runs the kernels of assets/check over a workload's buffers.

use std::collections::HashMap;
use std::rc::Rc;

use super::buffers::{GUARD_BYTES, Storage};
use super::driver::{self, Address, Function, Geometry, Gpu, Memory, Module};
use super::expected::Expected;
use super::loaded::Loaded;
use crate::gpu::Device;
use crate::gpu::protocol::{BufferReport, Failure, Mismatch};
use crate::launch::{Element, Role};

const PTX: &str = concat!(include_str!("../../../assets/check/check.ptx"), "\0");
const THREADS: u32 = 256;
const TALLY_WORDS: usize = 12;
/// The worst error of a kind is kept as its rank, above this many bits of its element's index.
const INDEX_BITS: u32 = 40;

/// The outputs that one workload gave, by their buffers' names.
pub struct Reference(HashMap<String, Rc<Expected>>);

impl Reference {
    /// Keeps what `loaded` has just left in its outputs. Where it has an `expect`, that stands for the output.
    pub fn of(gpu: &Gpu, loaded: &Loaded) -> driver::Result<Self> {
        let mut outputs = HashMap::new();
        for storage in loaded.buffers.iter().filter(|storage| storage.buffer.is_output()) {
            let buffer = &storage.buffer;
            let expected = match &storage.expected {
                Some(stated) => stated.clone(),
                None => {
                    let copy = Memory::allocate(gpu, buffer.bytes())?;
                    gpu.copy(copy.address(), storage.address(), buffer.bytes())?;
                    Expected::new(gpu, buffer, copy)?.into()
                }
            };
            outputs.insert(buffer.name.clone(), expected);
        }
        Ok(Self(outputs))
    }
}

/// This is check.cu's `Counters`. The kernels keep a least index as the greatest complement, which is undone here.
struct Counters {
    wrong: u64,
    unwritten: u64,
    nans: u64,
    untouched: u64,
    first_wrong: Option<u64>,
    worst_abs: Option<u64>,
    worst_rel: Option<u64>,
    worst_ulp: Option<u64>,
    digest: u64,
    strays_before: u64,
    strays_after: u64,
    first_stray_after: u64,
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
        }
    }
}

/// It is loose enough for fast math and a reordered sum, and for the narrow types a few steps of rounding.
fn default_tolerance(element: Element) -> f64 {
    match element {
        Element::F64 => 1e-9,
        Element::F32 => 1e-4,
        Element::F16 => 4e-3,
        Element::Bf16 => 2e-2,
        Element::E4m3 => 0.125,
        Element::E5m2 => 0.25,
        _ => 0.0,
    }
}

/// The number of the element's `Kind` in check.cu.
fn kind_of(element: Element) -> u64 {
    match element {
        Element::E4m3 => 3,
        _ if element.is_float() => 2,
        _ if element.is_signed_integer() => 1,
        _ => 0,
    }
}

pub struct Checker {
    gpu: Gpu,
    compare: Function,
    digest: Function,
    guards: Function,
    most_blocks: u32,
    counters: Memory,
    _module: Module,
}

impl Checker {
    pub fn new(gpu: &Gpu, device: &Device) -> driver::Result<Self> {
        let module = Module::load(gpu, PTX.as_bytes())?;
        Ok(Self {
            gpu: gpu.clone(),
            compare: module.function("compare")?,
            digest: module.function("digest")?,
            guards: module.function("guards")?,
            most_blocks: device.multiprocessors * 16,
            counters: Memory::allocate(gpu, 8 * TALLY_WORDS as u64)?,
            _module: module,
        })
    }

    /// Notes the checksums of the inputs that no kernel has seen yet.
    pub fn digest_new_inputs(&self, loaded: &Loaded) -> driver::Result<()> {
        for storage in &loaded.buffers {
            if storage.buffer.role == Role::In && storage.digest.get().is_none() {
                self.clear_tally()?;
                self.queue_digest(storage)?;
                let digest = self.read_tally()?.digest;
                storage.digest.get_or_init(|| digest);
            }
        }
        Ok(())
    }

    /// An output is held to its own `expect`, or else to the output of the same name in `reference`.
    pub fn inspect(&self, loaded: &Loaded, reference: Option<&Reference>) -> Result<Vec<BufferReport>, Failure> {
        let mut reports = Vec::new();
        for storage in &loaded.buffers {
            let buffer = &storage.buffer;
            let mut expected = storage.expected.as_deref();
            if let Some(Reference(outputs)) = reference
                && buffer.is_output()
                && expected.is_none()
            {
                expected = outputs.get(&buffer.name).map(Rc::as_ref);
            }
            if expected.is_some_and(|expected| !expected.fits(buffer)) {
                return Err(Failure::refused(format!(
                    "`{}` has another type or length than in the reference",
                    buffer.name
                )));
            }
            reports.push(self.report(storage, expected)?);
        }
        Ok(reports)
    }

    /// An output with nothing to go by is compared with itself, which counts its NaNs and its unwritten elements.
    fn report(&self, storage: &Storage, expected: Option<&Expected>) -> driver::Result<BufferReport> {
        let buffer = &storage.buffer;
        let want = expected.map_or(storage.address(), Expected::address);
        let rel = buffer.tolerance.rel.unwrap_or(default_tolerance(buffer.element));
        let abs = buffer.tolerance.abs.unwrap_or(rel * expected.map_or(0.0, |expected| expected.typical));

        self.clear_tally()?;
        self.queue(
            self.guards,
            GUARD_BYTES,
            &[storage.address(), buffer.bytes(), GUARD_BYTES, storage.guard_word.into()],
        )?;
        match buffer.role {
            Role::In => self.queue_digest(storage)?,
            Role::Out | Role::InOut => self.queue_compare(storage, want, abs, rel)?,
            Role::Scratch => {}
        }
        let counters = self.read_tally()?;

        Ok(BufferReport {
            stray_bytes_before: counters.strays_before,
            stray_bytes_after: counters.strays_after,
            first_stray_after: counters.first_stray_after,
            input_modified: storage.digest.get().is_some_and(|&before| before != counters.digest),
            wrong: counters.wrong,
            unwritten: counters.unwritten,
            nans: counters.nans,
            untouched: counters.untouched,
            first_wrong: self.mismatch_at(counters.first_wrong, storage, want)?,
            worst_abs: self.mismatch_at(counters.worst_abs, storage, want)?,
            worst_rel: self.mismatch_at(counters.worst_rel, storage, want)?,
            worst_ulp: self.mismatch_at(counters.worst_ulp, storage, want)?,
            abs,
            rel,
        })
    }

    fn mismatch_at(&self, index: Option<u64>, storage: &Storage, want: Address) -> driver::Result<Option<Mismatch>> {
        let Some(index) = index else { return Ok(None) };
        let element = storage.buffer.element;
        let got = self.read_element(storage.address(), element, index)?;
        Ok(Some(Mismatch { index, got, want: self.read_element(want, element, index)? }))
    }

    fn read_element(&self, start: Address, element: Element, index: u64) -> driver::Result<u64> {
        let bytes = self.gpu.download(start + index * element.size() as u64, element.size())?;
        Ok(element.unpack(&bytes).next().unwrap_or_default())
    }

    fn clear_tally(&self) -> driver::Result<()> {
        self.gpu.set_words(self.counters.address(), 0, 2 * TALLY_WORDS as u64)
    }

    fn read_tally(&self) -> driver::Result<Counters> {
        Ok(Counters::read(&self.gpu.download(self.counters.address(), 8 * TALLY_WORDS)?))
    }

    /// Each kernel takes the counters, and then `words`.
    fn queue(&self, kernel: Function, items: u64, words: &[u64]) -> driver::Result<()> {
        let blocks = items.div_ceil(THREADS.into()).clamp(1, self.most_blocks.into()) as u32;
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], ..Geometry::default() };
        let parameters: Vec<_> =
            [self.counters.address()].iter().chain(words).map(|word| word.to_le_bytes().into()).collect();
        self.gpu.launch(kernel, &geometry, &parameters)
    }

    /// The last word may reach into the guard zone, which is as constant as the input.
    fn queue_digest(&self, storage: &Storage) -> driver::Result<()> {
        let words = storage.buffer.bytes().div_ceil(8);
        self.queue(self.digest, words, &[storage.address(), words])
    }

    fn queue_compare(&self, storage: &Storage, want: Address, abs: f64, rel: f64) -> driver::Result<()> {
        let (buffer, element) = (&storage.buffer, storage.buffer.element);
        let was_poisoned = buffer.contents.is_none();
        let poison = u64::from_le_bytes([buffer.poison(); 8]) >> (64 - 8 * element.size());
        let words = [
            storage.address(),
            want,
            buffer.len,
            element.size() as u64,
            element.fraction_bits().unwrap_or(0).into(),
            kind_of(element),
            was_poisoned.into(),
            poison,
            abs.to_bits(),
            rel.to_bits(),
            buffer.tolerance.ulp.unwrap_or(0),
        ];
        self.queue(self.compare, buffer.len, &words)
    }
}
