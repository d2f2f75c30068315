//! Finds the elements of an output that are ill-conditioned, by launching again with slightly different inputs.
//!
//! Where sums of unlike sizes share an output, no histogram tells which of them cancelled. The kernel itself does: such
//! a sum moves by far more than its own size suggests when its terms move a little.

use super::kernels::Moved;
use super::{Checker, Reference};
use crate::gpu::protocol::{BufferReport, Failure, PROBE_LAUNCHES};
use crate::gpu::worker::buffers::Storage;
use crate::gpu::worker::driver::{self, Address, Gpu, Memory};
use crate::gpu::worker::loaded::Loaded;
use crate::gpu::worker::timer::Timer;
use crate::launch::plan::Buffer;

/// An input moves by up to a part in two to this power. Floats of 16 bits need the coarser nudge to move at all.
const FINE_NUDGE_BITS: u32 = 8;
const COARSE_NUDGE_BITS: u32 = 4;
/// An error is never excused by a movement that is not several times as large, or a race could excuse itself.
const LARGEST_SHARE: f64 = 1.0 / 3.0;
/// Among fewer elements, most may be left after the first launches by chance.
const FEWEST_TO_GIVE_UP_ON: u64 = 8;

/// A copy of a buffer's memory.
struct Saved<'a> {
    buffer: &'a Buffer,
    original: Address,
    copy: Memory,
}

impl<'a> Saved<'a> {
    fn new(gpu: &Gpu, buffer: &'a Buffer, original: Address) -> driver::Result<Self> {
        let copy = Memory::allocate(gpu, buffer.bytes())?;
        gpu.copy(copy.address(), original, buffer.bytes())?;
        Ok(Self { buffer, original, copy })
    }

    fn put_back(&self, gpu: &Gpu) -> driver::Result<()> {
        gpu.copy(self.original, self.copy.address(), self.buffer.bytes())
    }
}

/// An output as the checked launch left it.
struct Output<'a> {
    storage: &'a Storage,
    checked: Saved<'a>,
    /// An output that has wrong elements has a flag for each element.
    excuses: Option<Memory>,
}

impl Checker {
    /// Inspects `loaded`, which has just been checked, once more, and excuses the errors that the conditioning of their
    /// elements explains. All buffers are left as they were found.
    pub fn probe(
        &self,
        loaded: &Loaded,
        reference: Option<&Reference>,
        timer: &Timer,
    ) -> Result<Vec<BufferReport>, Failure> {
        let gpu = &self.gpu;
        let reports = self.inspect(loaded, reference)?;
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (storage, report) in loaded.buffers.iter().zip(&reports) {
            let buffer = &storage.buffer;
            if buffer.can_be_nudged() {
                inputs.push(Saved::new(
                    gpu,
                    buffer,
                    storage.pristine.as_ref().map_or(storage.address(), Memory::address),
                )?);
            }
            if buffer.is_output() {
                let excuses = if report.wrong > 0 { Some(cleared_flags(gpu, buffer.len)?) } else { None };
                outputs.push(Output { storage, checked: Saved::new(gpu, buffer, storage.address())?, excuses });
            }
        }

        let wrong = reports.iter().map(|report| report.wrong).sum();
        let excused = self.excuse(loaded, reference, timer, &inputs, &outputs, wrong);
        for saved in inputs.iter().chain(outputs.iter().map(|output| &output.checked)) {
            saved.put_back(gpu)?;
        }
        excused?;

        let mut reports = Vec::new();
        for storage in &loaded.buffers {
            let output = outputs.iter().find(|output| output.storage.buffer.name == storage.buffer.name);
            let excuses = output.and_then(|output| output.excuses.as_ref());
            reports.push(self.report(storage, reference, excuses.map(Memory::address))?);
        }
        Ok(reports)
    }

    /// Launches with nudged inputs until no element is left wrong, or too many are for that to be likely.
    fn excuse(
        &self,
        loaded: &Loaded,
        reference: Option<&Reference>,
        timer: &Timer,
        inputs: &[Saved],
        outputs: &[Output],
        wrong: u64,
    ) -> Result<(), Failure> {
        let mut elements = loaded.buffers.iter().map(|storage| storage.buffer.element);
        let has_narrow_floats = elements.any(|element| element.is_float() && element.size() <= 2);
        let bits = if has_narrow_floats { COARSE_NUDGE_BITS } else { FINE_NUDGE_BITS };
        for run in 0..PROBE_LAUNCHES.into() {
            for input in inputs {
                self.kernels.queue_nudge(input.buffer, input.original, input.copy.address(), bits, run)?;
            }
            timer.launch_to_check(loaded)?;
            let mut left = 0;
            for output in outputs {
                left += self.excuse_in(output, reference, bits)?;
            }
            let is_hopeless = run == 1 && left > FEWEST_TO_GIVE_UP_ON.max(wrong / 2);
            if left == 0 || is_hopeless {
                break;
            }
        }
        Ok(())
    }

    /// Sets the flags that the latest launch gives cause for, and returns how many elements are still wrong.
    fn excuse_in(&self, output: &Output, reference: Option<&Reference>, bits: u32) -> Result<u64, Failure> {
        let Some(excuses) = &output.excuses else { return Ok(0) };
        let mut comparand = self.comparand(output.storage, reference, Some(excuses.address()))?;
        comparand.got = output.checked.copy.address();
        // This scales the movement down to that for inputs that are off by `rel`. The mean nudge is half the largest.
        let share = (comparand.allowance.rel * f64::from(2 << bits)).min(LARGEST_SHARE);
        let moved = Moved { output: output.storage.address(), share };
        Ok(self.kernels.count(|| self.kernels.queue_compare(&comparand, Some(moved)))?.wrong)
    }
}

fn cleared_flags(gpu: &Gpu, count: u64) -> driver::Result<Memory> {
    let flags = Memory::allocate(gpu, count)?;
    gpu.set_bytes(flags.address(), 0, count)?;
    Ok(flags)
}
