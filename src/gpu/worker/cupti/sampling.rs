//! PC sampling: at fixed intervals, each SM notes where one of its warps is and what it is waiting for.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use super::{Api, Result, refusal, string};
use crate::analysis::profile::{Pc, Sampled};
use crate::gpu::protocol::Failure;
use crate::gpu::worker::profiler::Range;

/// This holds some millions of samples. CUPTI's default of 512 MiB is slow to set up.
const HARDWARE_BUFFER_BYTES: u64 = 32 << 20;
/// So many instructions are fetched with one call.
const BATCH: usize = 1024;
const NAME_BYTES: usize = 128;
const REASON_PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";
/// A reason with this ending counts those samples of the plain reason in which no warp was issued.
const IDLE_SUFFIX: &str = "_not_issued";

/// `CUpti_PCSamplingConfigurationAttributeType`
#[derive(Clone, Copy)]
#[repr(u32)]
enum AttributeType {
    Period = 1,
    HardwareBufferBytes = 4,
    StartAndStop = 6,
    DataBuffer = 8,
}

/// `CUpti_PCSamplingConfigurationInfo`, whose union is a number or a pointer here.
#[repr(C)]
struct Attribute {
    kind: AttributeType,
    status: u32,
    value: [u64; 3],
}

/// `CUpti_PCSamplingStallReason`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ReasonRecord {
    index: u32,
    samples: u32,
}

/// `CUpti_PCSamplingPCData`
#[repr(C)]
struct PcRecord {
    size: usize,
    cubin_crc: u64,
    address: u64,
    function_index: u32,
    padding: u32,
    function: *const c_char,
    reason_count: usize,
    reasons: *mut ReasonRecord,
    correlation: u32,
}

/// `CUpti_PCSamplingData`
#[repr(C)]
struct Data {
    size: usize,
    capacity: usize,
    all_samples: u64,
    dropped: u64,
    count: usize,
    remaining: usize,
    range: u64,
    records: *mut PcRecord,
    samples_of_other_kernels: u64,
    has_overflowed: u8,
}

/// A [`Data`] with the memory that it points at, none of which moves.
struct Buffer {
    data: Box<Data>,
    records: Vec<PcRecord>,
    reasons: Vec<Vec<ReasonRecord>>,
}

impl Buffer {
    fn new(reason_count: usize) -> Self {
        let mut reasons = vec![vec![ReasonRecord::default(); reason_count]; BATCH];
        let mut records = Vec::new();
        for own in &mut reasons {
            records.push(PcRecord {
                size: size_of::<PcRecord>(),
                cubin_crc: 0,
                address: 0,
                function_index: 0,
                padding: 0,
                function: null_mut(),
                reason_count: 0,
                reasons: own.as_mut_ptr(),
                correlation: 0,
            });
        }
        let data = Data {
            size: size_of::<Data>(),
            capacity: BATCH,
            all_samples: 0,
            dropped: 0,
            count: 0,
            remaining: 0,
            range: 0,
            records: records.as_mut_ptr(),
            samples_of_other_kernels: 0,
            has_overflowed: 0,
        };
        Self { data: data.into(), records, reasons }
    }

    fn pointer(&mut self) -> *mut Data {
        &raw mut *self.data
    }
}

/// It holds the GPU's counters, which no other process can then use, until it is dropped.
pub struct Sampler {
    api: Api,
    names: HashMap<u32, String>,
    /// CUPTI keeps its records here until they are fetched, and writes to it until sampling is disabled.
    own_buffer: Buffer,
    fetched: Buffer,
}

impl Sampler {
    pub fn enable(api: Api) -> Result<Self> {
        // SAFETY: its one further field is the context.
        unsafe { api.call("cuptiPCSamplingEnable", api.context, 0) }?;
        // From here on, a failure disables sampling again.
        let mut sampler = Self { api, names: HashMap::new(), own_buffer: Buffer::new(0), fetched: Buffer::new(0) };
        sampler.names = reason_names(api)?;
        sampler.own_buffer = Buffer::new(sampler.names.len());
        sampler.fetched = Buffer::new(sampler.names.len());
        Ok(sampler)
    }

    /// Each SM is to take a sample every `2^period` cycles.
    pub fn set_period(&mut self, period: u32) -> Result<()> {
        #[repr(C)]
        struct Configure(*mut c_void, usize, *mut Attribute);
        let values = [
            (AttributeType::Period, period.into()),
            (AttributeType::HardwareBufferBytes, HARDWARE_BUFFER_BYTES),
            (AttributeType::StartAndStop, 1),
            (AttributeType::DataBuffer, self.own_buffer.pointer() as u64),
        ];
        let mut attributes = values.map(|(kind, value)| Attribute { kind, status: 0, value: [value, 0, 0] });
        let fields = Configure(self.api.context, attributes.len(), attributes.as_mut_ptr());
        // SAFETY: the attributes outlive the call, and the buffer lives until sampling is disabled.
        unsafe { self.api.call("cuptiPCSamplingSetConfigurationAttribute", fields, 0) }?;
        // Whatever the hardware's buffer held before is thrown away with this empty range.
        self.sample(&|| Ok(()), &mut Sampled::default())?;
        Ok(())
    }

    pub fn sample(&mut self, launch: &dyn Fn() -> Result<()>, into: &mut Sampled) -> Result<Range> {
        // SAFETY: its one further field is the context.
        unsafe { self.api.call("cuptiPCSamplingStart", self.api.context, 0) }?;
        launch()?;
        // SAFETY: its one further field is the context.
        unsafe { self.api.call("cuptiPCSamplingStop", self.api.context, 0) }?;
        loop {
            #[repr(C)]
            struct Fetch(*mut c_void, *mut Data);
            const FETCH: &str = "cuptiPCSamplingGetData";
            // SAFETY: the buffer has room for as many records as it says, each with every reason.
            let (code, _) = unsafe { self.api.try_call(FETCH, Fetch(self.api.context, self.fetched.pointer()), 0) }?;
            if self.fetched.data.has_overflowed != 0 {
                return Ok(Range::Overflowed);
            }
            if code != 0 {
                return Err(refusal(FETCH, code));
            }
            self.add_fetched(into);
            if self.fetched.data.count == 0 && self.fetched.data.remaining == 0 {
                return Ok(Range::Complete);
            }
        }
    }

    fn add_fetched(&self, into: &mut Sampled) {
        let Buffer { data, records, reasons } = &self.fetched;
        into.dropped += data.dropped;
        for (record, reasons) in records.iter().zip(reasons).take(data.count) {
            // SAFETY: CUPTI gives a string that it never frees. Records share it, so it is not freed here either.
            let function = unsafe { string(record.function) };
            let stalls = into.stalls.entry(Pc { function, address: record.address as u32 }).or_default();
            for reason in reasons.iter().take(record.reason_count) {
                match self.names.get(&reason.index).and_then(|name| name.strip_prefix(REASON_PREFIX)) {
                    Some(name) if name.ends_with(IDLE_SUFFIX) => into.idle += u64::from(reason.samples),
                    Some(name) => *stalls.entry(name.into()).or_default() += u64::from(reason.samples),
                    // These two are totals.
                    None => {}
                }
            }
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: its one further field is the context. A failure means that the context is lost.
        let _: std::result::Result<_, Failure> =
            unsafe { self.api.call("cuptiPCSamplingDisable", self.api.context, 0) };
    }
}

fn reason_names(api: Api) -> Result<HashMap<u32, String>> {
    #[repr(C)]
    struct Count(*mut c_void, *mut usize);
    #[repr(C)]
    struct List(*mut c_void, usize, *mut u32, *mut *mut c_char);

    let mut count = 0;
    // SAFETY: the call writes only `count`.
    unsafe { api.call("cuptiPCSamplingGetNumStallReasons", Count(api.context, &raw mut count), 0) }?;
    let mut indices = vec![0; count];
    let mut names = vec![[0; NAME_BYTES + 1]; count];
    let mut pointers: Vec<*mut c_char> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
    let fields = List(api.context, count, indices.as_mut_ptr(), pointers.as_mut_ptr());
    // SAFETY: both lists have `count` entries, and each name has room for the longest and a NUL after it.
    unsafe {
        api.call("cuptiPCSamplingGetStallReasons", fields, 0)?;
        Ok(indices.into_iter().zip(pointers.into_iter().map(|name| string(name))).collect())
    }
}
