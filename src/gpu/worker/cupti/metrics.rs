//! SASS metrics: CUPTI patches a counter into each instruction of a kernel, for one launch.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use super::{Api, Result, string};
use crate::analysis::profile::{Counted, Counts, Pc};

type Field = fn(&mut Counts) -> &mut u64;

const METRICS: [(&CStr, Field); 8] = [
    (c"smsp__sass_inst_executed", |counts| &mut counts.executed),
    (c"smsp__sass_thread_inst_executed", |counts| &mut counts.thread_executed),
    (c"smsp__sass_branch_targets_threads_divergent", |counts| &mut counts.diverged),
    (c"smsp__sass_sectors_mem_global", |counts| &mut counts.sectors),
    (c"smsp__sass_sectors_mem_global_ideal", |counts| &mut counts.ideal_sectors),
    (c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", |counts| &mut counts.wavefronts),
    (c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", |counts| &mut counts.ideal_wavefronts),
    (c"smsp__sass_sectors_mem_local", |counts| &mut counts.local_sectors),
];
/// A count for each SM comes no sooner, and its sum is not exact.
const WHOLE_GPU: u8 = 0;

/// `CUpti_SassMetrics_Config`
#[repr(C)]
struct Config {
    metric: u64,
    granularity: u8,
}

/// `CUpti_SassMetrics_InstanceValue`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Value {
    metric: u64,
    value: u64,
}

/// `CUpti_SassMetrics_Data`, which is one metric of one instruction.
#[repr(C)]
struct Record {
    size: usize,
    private: *mut c_void,
    cubin_crc: u32,
    function_index: u32,
    function: *const c_char,
    address: u32,
    values: *mut Value,
}

pub struct Metrics {
    api: Api,
    /// These are the ids of `METRICS`, in their order.
    ids: Vec<u64>,
}

impl Metrics {
    pub fn configure(api: Api, device: usize) -> Result<Self> {
        #[repr(C)]
        struct Chip(usize, *const c_char);
        #[repr(C)]
        struct Lookup {
            chip: *const c_char,
            name: *const c_char,
            id: u64,
            texts: [*const c_char; 2],
        }
        #[repr(C)]
        struct Configure(usize, *mut Config, u32);

        // SAFETY: the call sets the second field to a string that CUPTI keeps.
        let Chip(_, chip) = unsafe { api.call("cuptiDeviceGetChipName", Chip(device, null_mut()), 0) }?;
        let mut ids = Vec::new();
        for (name, _) in METRICS {
            let lookup = Lookup { chip, name: name.as_ptr(), id: 0, texts: [null_mut(); 2] };
            // SAFETY: both names end in a NUL.
            ids.push(unsafe { api.call("cuptiSassMetricsGetProperties", lookup, 0) }?.id);
        }
        let mut configs: Vec<_> = ids.iter().map(|&metric| Config { metric, granularity: WHOLE_GPU }).collect();
        let fields = Configure(configs.len(), configs.as_mut_ptr(), device as u32);
        // SAFETY: the list outlives the call, and four bytes of padding follow the device.
        unsafe { api.call("cuptiSassMetricsSetConfig", fields, 4) }?;
        Ok(Self { api, ids })
    }

    pub fn count(&self, launch: &dyn Fn() -> Result<()>) -> Result<Counted> {
        #[repr(C)]
        struct Enable {
            context: *mut c_void,
            patches_lazily: u8,
        }
        #[repr(C)]
        struct Disable(*mut c_void, usize);

        let api = self.api;
        // SAFETY: seven bytes of padding follow the flag.
        unsafe { api.call("cuptiSassMetricsEnable", Enable { context: api.context, patches_lazily: 1 }, 7) }?;
        let counted = launch().and_then(|()| self.fetch());
        // SAFETY: the call writes only the number of records that were not fetched.
        let disabled = unsafe { api.call("cuptiSassMetricsDisable", Disable(api.context, 0), 0) };
        let counted = counted?;
        disabled?;
        Ok(counted)
    }

    fn fetch(&self) -> Result<Counted> {
        #[repr(C)]
        struct Sizes(*mut c_void, usize, usize);
        #[repr(C)]
        struct Flush(Sizes, *mut Record);

        let api = self.api;
        // SAFETY: the call writes only the numbers of records and of values in each.
        let sizes = unsafe { api.call("cuptiSassMetricsGetDataProperties", Sizes(api.context, 0, 0), 0) }?;
        let mut values = vec![vec![Value::default(); sizes.2]; sizes.1];
        let mut records = Vec::new();
        for own in &mut values {
            records.push(Record {
                size: size_of::<Record>(),
                private: null_mut(),
                cubin_crc: 0,
                function_index: 0,
                function: null_mut(),
                address: 0,
                values: own.as_mut_ptr(),
            });
        }
        let mut counted = Counted::new();
        if records.is_empty() {
            return Ok(counted);
        }
        // SAFETY: there are as many records as CUPTI has, each with room for all its values. CUPTI's header leaves
        // the last pointer out of this structure's size.
        unsafe { api.call("cuptiSassMetricsFlushData", Flush(sizes, records.as_mut_ptr()), 8) }?;
        for (record, values) in records.iter().zip(&values) {
            // SAFETY: CUPTI keeps the name until collection is disabled.
            let function = unsafe { string(record.function) };
            let counts = counted.entry(Pc { function, address: record.address }).or_default();
            for value in values {
                if let Some(index) = self.ids.iter().position(|&id| id == value.metric) {
                    *METRICS[index].1(counts) += value.value;
                }
            }
        }
        Ok(counted)
    }
}
