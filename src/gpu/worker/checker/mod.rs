//! Inspects what a launch has left in a workload's buffers, with the kernels of assets/check.

pub mod kernels;
mod probe;
pub mod tolerance;

use std::collections::HashMap;
use std::rc::Rc;

use kernels::{Comparand, Kernels};
use tolerance::{Allowance, Scales};

use super::buffers::Storage;
use super::driver::{self, Address, Gpu, Memory};
use super::expected::Expected;
use super::loaded::Loaded;
use crate::gpu::Device;
use crate::gpu::protocol::{BufferReport, Failure, Mismatch};
use crate::launch::plan::Buffer;
use crate::launch::{Element, Role};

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
                    Expected::new(buffer, copy).into()
                }
            };
            outputs.insert(buffer.name.clone(), expected);
        }
        Ok(Self(outputs))
    }
}

pub struct Checker {
    gpu: Gpu,
    kernels: Kernels,
}

impl Checker {
    pub fn new(gpu: &Gpu, device: &Device) -> driver::Result<Self> {
        Ok(Self { gpu: gpu.clone(), kernels: Kernels::load(gpu, device)? })
    }

    /// Notes the checksums of the inputs that no kernel has seen yet.
    pub fn digest_new_inputs(&self, loaded: &Loaded) -> driver::Result<()> {
        for storage in &loaded.buffers {
            if storage.buffer.role == Role::In && storage.digest.get().is_none() {
                let digest = self.kernels.count(|| self.kernels.queue_digest(storage))?.digest;
                storage.digest.get_or_init(|| digest);
            }
        }
        Ok(())
    }

    /// An output is held to its own `expect`, or else to the output of the same name in `reference`.
    pub fn inspect(&self, loaded: &Loaded, reference: Option<&Reference>) -> Result<Vec<BufferReport>, Failure> {
        loaded.buffers.iter().map(|storage| self.report(storage, reference, None)).collect()
    }

    fn report(
        &self,
        storage: &Storage,
        reference: Option<&Reference>,
        excuses: Option<Address>,
    ) -> Result<BufferReport, Failure> {
        let buffer = &storage.buffer;
        let comparand = self.comparand(storage, reference, excuses)?;
        let counters = self.kernels.count(|| {
            if buffer.address().is_none() {
                self.kernels.queue_guards(storage)?;
            }
            match buffer.role {
                Role::In => self.kernels.queue_digest(storage),
                Role::Out | Role::InOut => self.kernels.queue_compare(&comparand, None),
                Role::Scratch => Ok(()),
            }
        })?;

        let Comparand { want, allowance, .. } = comparand;
        let first_wrong = self.mismatch_at(counters.first_wrong, storage, want)?;
        Ok(BufferReport {
            stray_bytes_before: counters.strays_before,
            stray_bytes_after: counters.strays_after,
            first_stray_after: counters.first_stray_after,
            input_modified: storage.digest.get().is_some_and(|&before| before != counters.digest),
            wrong: counters.wrong,
            excused: counters.excused,
            unwritten: counters.unwritten,
            nans: counters.nans,
            untouched: counters.untouched,
            unchanged: counters.unchanged,
            first_wrong,
            worst_abs: self.mismatch_at(counters.worst_abs, storage, want)?,
            worst_rel: self.mismatch_at(counters.worst_rel, storage, want)?,
            worst_ulp: self.mismatch_at(counters.worst_ulp, storage, want)?,
            abs: first_wrong.map_or(0.0, |first| allowance.abs_at(buffer.element.decode(first.want))),
            rel: allowance.rel,
        })
    }

    /// An output with nothing to go by is compared with itself, which counts its NaNs and its unwritten elements.
    fn comparand<'a>(
        &self,
        storage: &'a Storage,
        reference: Option<&'a Reference>,
        excuses: Option<Address>,
    ) -> Result<Comparand<'a>, Failure> {
        let buffer = &storage.buffer;
        let mut expected = storage.expected.as_deref();
        if let Some(Reference(outputs)) = reference
            && buffer.is_output()
            && expected.is_none()
        {
            expected = outputs.get(&buffer.name).map(Rc::as_ref);
        }
        let (mut want, mut scales) = (storage.address(), None);
        if let Some(expected) = expected {
            if !expected.fits(buffer) {
                let message = format!("`{}` has another type or length than in the reference", buffer.name);
                return Err(Failure::refused(message));
            }
            want = expected.address();
            if buffer.allows_for_cancellation() {
                scales = Some(self.scales_of(expected, buffer)?);
            }
        }
        Ok(Comparand { storage, got: storage.address(), want, allowance: Allowance::of(buffer, scales), excuses })
    }

    fn scales_of<'a>(&self, expected: &'a Expected, buffer: &Buffer) -> driver::Result<&'a Scales> {
        if let Some(scales) = expected.scales.get() {
            return Ok(scales);
        }
        let scales = Scales::new(&self.gpu, &self.kernels.histogram(buffer, expected.address())?)?;
        Ok(expected.scales.get_or_init(|| scales))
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
}
