//! Buffers on the GPU. Variants with equal buffers share them: inputs are made once, and no variant gains from
//! where its memory happens to lie.

use std::cell::OnceCell;
use std::num::NonZero;
use std::rc::Rc;

use super::Step;
use crate::bench::Status;
use crate::bench::protocol::Mishap;
use crate::bench::stats;
use crate::gpu::driver::{Address, Gpu, Memory};
use crate::launch::Element;
use crate::launch::plan::{Buffer, Contents};

/// On each side of a buffer.
pub const GUARD_BYTES: u64 = 64 << 10;
/// Contents are made and uploaded this much at a time, by threads that take at least the smaller amount each.
const STAGING_BYTES: u64 = 16 << 20;
const SHARE_BYTES: usize = 256 << 10;

pub struct Storage {
    pub buffer: Buffer,
    memory: Memory,
    guard_bytes: u64,
    pub guard_word: u32,
    /// What a buffer that the kernel changes is restored from.
    pub pristine: Option<Memory>,
    pub expected: Option<Expected>,
    /// Of an input, before any launch.
    pub digest: OnceCell<u64>,
}

/// What an output should hold.
pub struct Expected {
    pub memory: Memory,
    /// The median size of its values, which the default tolerance scales with. Unlike a mean, it is not moved by a
    /// few huge ones.
    pub typical: f64,
}

impl Storage {
    pub fn address(&self) -> Address {
        self.memory.address() + self.guard_bytes
    }
}

impl Expected {
    pub fn new(gpu: Gpu, buffer: &Buffer, memory: Memory) -> Step<Self> {
        const RUNS: u64 = 32;
        const RUN: u64 = 256;
        let (element, size) = (buffer.element, buffer.element.size());
        let mut sizes = Vec::new();
        for start in (0..buffer.len).step_by((buffer.len / RUNS).max(RUN) as usize).filter(|_| element.is_float()) {
            let run =
                gpu.download(memory.address() + start * size as u64, RUN.min(buffer.len - start) as usize * size)?;
            sizes.extend(run.chunks(size).map(|bytes| magnitude(element, bytes)).filter(|size| size.is_normal()));
        }
        Ok(Self { memory, typical: stats::median(&sizes).unwrap_or(0.0) })
    }
}

/// Little-endian bytes as a number.
pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn magnitude(element: Element, bytes: &[u8]) -> f64 {
    element.decode(bits(bytes)).abs()
}

pub struct Pool {
    gpu: Gpu,
    /// Without checks there are no guard zones, which would hide a stray access from a sanitizer, and no copies.
    checked: bool,
    held: Vec<Rc<Storage>>,
    made: u32,
    staging: Vec<u8>,
}

impl Pool {
    pub fn guarded(gpu: Gpu) -> Self {
        Self { gpu, checked: true, held: vec![], made: 0, staging: vec![] }
    }

    pub fn bare(gpu: Gpu) -> Self {
        Self { checked: false, ..Self::guarded(gpu) }
    }

    pub fn drop_unused(&mut self) {
        self.held.retain(|storage| Rc::strong_count(storage) > 1);
    }

    pub fn provide(&mut self, buffers: &[Buffer]) -> Step<Vec<Rc<Storage>>> {
        let find = |buffer: &Buffer| self.held.iter().find(|storage| storage.buffer == *buffer).cloned();
        let found: Vec<_> = buffers.iter().map(find).collect();
        let missing: Vec<_> = buffers.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(b, _)| b).collect();
        if !missing.is_empty() {
            self.drop_unused();
            self.check_room(&missing)?;
        }
        buffers.iter().zip(found).map(|(buffer, found)| found.map_or_else(|| self.make(buffer), Ok)).collect()
    }

    fn check_room(&self, buffers: &[&Buffer]) -> Step<()> {
        let copies = |buffer: &Buffer| u64::from(buffer.is_restored()) + u64::from(buffer.is_output());
        let own: u64 = buffers.iter().map(|buffer| buffer.bytes()).sum();
        let extra: u64 = buffers.iter().map(|buffer| buffer.bytes() * copies(buffer) * u64::from(self.checked)).sum();
        let free = self.gpu.free_bytes()?;
        if own + extra <= free {
            return Ok(());
        }
        let [needed, extra, free] = [own + extra, extra, free].map(|bytes| format!("{:.2} GB", bytes as f64 / 1e9));
        let message =
            format!("its buffers need {needed} ({extra} of that to restore and check), and the GPU has {free} free");
        Err(Mishap::new(Status::Unlaunchable, message))
    }

    fn make(&mut self, buffer: &Buffer) -> Step<Rc<Storage>> {
        let (gpu, bytes) = (self.gpu, buffer.bytes());
        let guard_bytes = if self.checked { GUARD_BYTES } else { 0 };
        self.made += 1;
        // NaN as any float, so reading past an input shows too. It differs between buffers, so that a copy that
        // runs past both ends is seen.
        let guard_word = 0xffe5_ff85 ^ ((self.made % 64) << 1);
        let whole = if self.checked { bytes.next_multiple_of(4) + 2 * guard_bytes } else { bytes };
        let mut storage = Storage {
            buffer: buffer.clone(),
            memory: gpu.allocate(whole)?,
            guard_bytes,
            guard_word,
            pristine: None,
            expected: None,
            digest: OnceCell::new(),
        };
        if self.checked {
            gpu.set_words(storage.memory.address(), guard_word, whole / 4)?;
        }
        if let Some(contents) = &buffer.contents {
            if self.checked && buffer.is_restored() {
                storage.pristine = Some(gpu.allocate(bytes)?);
            }
            self.fill(storage.pristine.as_ref().map_or(storage.address(), Memory::address), buffer, contents)?;
        }
        if let Some(contents) = buffer.expect.as_ref().filter(|_| self.checked) {
            let memory = gpu.allocate(bytes)?;
            self.fill(memory.address(), buffer, contents)?;
            storage.expected = Some(Expected::new(gpu, buffer, memory)?);
        }
        let storage = Rc::new(storage);
        self.held.push(storage.clone());
        Ok(storage)
    }

    fn fill(&mut self, to: Address, buffer: &Buffer, contents: &Contents) -> Step<()> {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        for start in (0..buffer.bytes()).step_by(STAGING_BYTES as usize) {
            let length = STAGING_BYTES.min(buffer.bytes() - start) as usize;
            if self.staging.len() < length {
                self.staging = vec![0; length];
            }
            let share = length.div_ceil(threads).next_multiple_of(SHARE_BYTES);
            let parts = self.staging[..length].chunks_mut(share).zip((start..).step_by(share));
            std::thread::scope(|scope| {
                let writers: Vec<_> =
                    parts.map(|(part, at)| scope.spawn(move || contents.write(buffer, at, part))).collect();
                writers
                    .into_iter()
                    .try_for_each(|writer| writer.join().unwrap_or_else(|e| std::panic::resume_unwind(e)))
            })
            .map_err(|error| Mishap::new(Status::Failed, error.to_string()))?;
            self.gpu.upload(to + start, &self.staging[..length])?;
        }
        Ok(())
    }
}
