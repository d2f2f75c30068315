//! Runs the kernels of assets/check over a job's buffers.

use std::collections::HashMap;

use super::Step;
use super::loaded::Loaded;
use super::storage::{Expected, GUARD_BYTES, Storage, bits};
use crate::bench::protocol::{Finding, Spot};
use crate::gpu::Device;
use crate::gpu::driver::{Address, Function, Geometry, Gpu, Memory, Module};
use crate::launch::{Element, Role};

const PTX: &str = concat!(include_str!("../../../assets/check/check.ptx"), "\0");
const THREADS: u32 = 256;
const TALLY_WORDS: usize = 12;
const INDEX_BITS: u32 = 40;

/// The outputs that a problem should give, by buffer name.
pub struct Reference(HashMap<String, Expected>);

impl Reference {
    /// What `job` has just left in its outputs.
    pub fn of(gpu: Gpu, job: &Loaded) -> Step<Self> {
        let outputs = job.buffers.iter().filter(|storage| storage.buffer.is_output() && storage.expected.is_none());
        let keep = |storage: &std::rc::Rc<Storage>| {
            let (buffer, memory) = (&storage.buffer, gpu.allocate(storage.buffer.bytes())?);
            gpu.copy(memory.address(), storage.address(), buffer.bytes())?;
            Ok((buffer.name.clone(), Expected::new(gpu, buffer, memory)?))
        };
        outputs.map(keep).collect::<Step<_>>().map(Self)
    }
}

/// Loose enough for fast math and a reordered sum, and for the narrow types a few steps of rounding.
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

pub struct Checker {
    gpu: Gpu,
    compare: Function,
    digest: Function,
    guards: Function,
    most_blocks: u32,
    tally: Memory,
    _module: Module,
}

impl Checker {
    pub fn new(gpu: Gpu, device: &Device) -> Step<Self> {
        let module = gpu.load(PTX.as_bytes())?;
        Ok(Self {
            gpu,
            compare: module.function("compare")?,
            digest: module.function("digest")?,
            guards: module.function("guards")?,
            most_blocks: device.multiprocessors * 16,
            tally: gpu.allocate(8 * TALLY_WORDS as u64)?,
            _module: module,
        })
    }

    /// Notes the checksums of the inputs that no kernel has seen yet.
    pub fn learn(&self, job: &Loaded) -> Step<()> {
        for storage in job.buffers.iter().filter(|storage| storage.digest.get().is_none()) {
            if storage.buffer.role == Role::In {
                let [.., digest, _, _, _] = self.tally(|| self.queue_digest(storage))?;
                storage.digest.get_or_init(|| digest);
            }
        }
        Ok(())
    }

    pub fn inspect(&self, job: &Loaded, reference: Option<&Reference>) -> Step<Vec<Finding>> {
        let expected = |name: &String| reference.and_then(|reference| reference.0.get(name));
        let finding =
            |storage: &Storage| self.finding(storage, storage.expected.as_ref().or(expected(&storage.buffer.name)));
        job.buffers.iter().map(|storage| finding(storage)).collect()
    }

    /// An output with nothing to go by is compared with itself, which counts its NaNs and its unwritten elements.
    fn finding(&self, storage: &Storage, expected: Option<&Expected>) -> Step<Finding> {
        let (buffer, got) = (&storage.buffer, storage.address());
        let want = expected.map_or(got, |expected| expected.memory.address());
        let rel = buffer.tolerance.rel.unwrap_or(default_tolerance(buffer.element));
        let abs = buffer.tolerance.abs.unwrap_or(rel * expected.map_or(0.0, |expected| expected.typical));
        let [
            wrong,
            unwritten,
            nans,
            untouched,
            least_wrong,
            worst_abs,
            worst_rel,
            worst_ulp,
            digest,
            before,
            after,
            least,
        ] = self.tally(|| {
            self.queue(self.guards, GUARD_BYTES, &[got, buffer.bytes(), GUARD_BYTES, storage.guard_word.into()])?;
            match buffer.role {
                Role::In => self.queue_digest(storage),
                Role::Out | Role::InOut => self.queue_compare(storage, want, abs, rel),
                Role::Scratch => Ok(()),
            }
        })?;
        let spot = |found: u64, index: u64| -> Step<Option<Spot>> {
            let (index, size) = (index % (1 << INDEX_BITS), buffer.element.size());
            let read = |start: Address| self.gpu.download(start + index * size as u64, size).map(|bytes| bits(&bytes));
            Ok(if found == 0 { None } else { Some(Spot { index, got: read(got)?, want: read(want)? }) })
        };
        Ok(Finding {
            stray_bytes_before: before,
            stray_bytes_after: after,
            first_stray_after: !least,
            modified: storage.digest.get().is_some_and(|&was| was != digest),
            wrong,
            unwritten,
            nans,
            untouched,
            first_wrong: spot(wrong, !least_wrong)?,
            worst_abs: spot(worst_abs, worst_abs)?,
            worst_rel: spot(worst_rel, worst_rel)?,
            worst_ulp: spot(worst_ulp, worst_ulp)?,
            abs,
            rel,
        })
    }

    /// The fields of check.cu's `Tally`, after the kernels that `queue` launches.
    fn tally(&self, queue: impl FnOnce() -> Step<()>) -> Step<[u64; TALLY_WORDS]> {
        self.gpu.set_words(self.tally.address(), 0, 2 * TALLY_WORDS as u64)?;
        queue()?;
        let bytes = self.gpu.download(self.tally.address(), 8 * TALLY_WORDS)?;
        Ok(std::array::from_fn(|word| bits(&bytes[8 * word..][..8])))
    }

    fn queue(&self, kernel: Function, items: u64, words: &[u64]) -> Step<()> {
        let blocks = items.div_ceil(THREADS.into()).clamp(1, self.most_blocks.into()) as u32;
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], ..Geometry::default() };
        let parameters: Vec<_> = [self.tally.address()].iter().chain(words).map(|word| word.to_le_bytes()).collect();
        Ok(self.gpu.launch(kernel, &geometry, &parameters)?)
    }

    /// The last word may reach into the guard zone, which is as constant as the input.
    fn queue_digest(&self, storage: &Storage) -> Step<()> {
        let words = storage.buffer.bytes().div_ceil(8);
        self.queue(self.digest, words, &[storage.address(), words])
    }

    fn queue_compare(&self, storage: &Storage, want: Address, abs: f64, rel: f64) -> Step<()> {
        let (buffer, element) = (&storage.buffer, storage.buffer.element);
        let kind = match element {
            Element::E4m3 => 3,
            _ if element.is_float() => 2,
            _ => element.is_signed_integer().into(),
        };
        let words = [
            storage.address(),
            want,
            buffer.len,
            element.size() as u64,
            element.fraction_bits().unwrap_or(0).into(),
            kind,
            buffer.contents.is_none().into(),
            bits(&[buffer.poison(); 8][..element.size()]),
            abs.to_bits(),
            rel.to_bits(),
            buffer.tolerance.ulp.unwrap_or(0),
        ];
        self.queue(self.compare, buffer.len, &words)
    }
}
