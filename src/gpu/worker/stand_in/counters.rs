//! Counters that exist only in tests. Each launch leaves a fixed number of samples at its kernel's first instruction.

use std::sync::{Arc, Mutex};

use crate::analysis::profile::{Counted, Counts, Pc, Sampled};
use crate::gpu::Device;
use crate::gpu::protocol::Failure;
use crate::gpu::worker::driver::stand_in::Call;
use crate::gpu::worker::profiler::{Counters, Range};

pub const SAMPLES_PER_LAUNCH: u64 = 50;
/// On a device of this name, the user may not read the counters.
pub const FORBIDDING: &str = "Forbidding";
/// On a device of this name, the buffer overflows at the shortest period.
pub const OVERFLOWING: &str = "Overflowing";

struct StandInCounters {
    calls: Arc<Mutex<Vec<Call>>>,
    overflows: bool,
    period: Option<u32>,
}

pub fn open(device: &Device, calls: Arc<Mutex<Vec<Call>>>) -> Result<Box<dyn Counters>, Failure> {
    if device.name == FORBIDDING {
        return Err(crate::gpu::worker::cupti::refusal("cuptiProfilerInitialize", 35));
    }
    Ok(Box::new(StandInCounters { calls, overflows: device.name == OVERFLOWING, period: None }))
}

impl StandInCounters {
    /// The first instruction of each kernel that `launch` launches.
    fn watch(&self, launch: &dyn Fn() -> Result<(), Failure>) -> Result<Vec<Pc>, Failure> {
        assert!(self.period.is_some(), "sampling must be enabled");
        let before = self.calls.lock().unwrap().len();
        launch()?;
        let mut launched = Vec::new();
        for call in &self.calls.lock().unwrap()[before..] {
            if let Call::Launch(function) = call {
                launched.push(Pc { function: function.clone(), address: 0 });
            }
        }
        Ok(launched)
    }
}

impl Counters for StandInCounters {
    fn enable(&mut self) -> Result<(), Failure> {
        self.calls.lock().unwrap().push(Call::EnableCounters);
        Ok(())
    }

    fn set_period(&mut self, period: u32) -> Result<(), Failure> {
        assert_eq!(self.period.replace(period), None, "a period has been set already");
        self.calls.lock().unwrap().push(Call::SetPeriod(period));
        Ok(())
    }

    fn disable(&mut self) {
        self.period = None;
        self.calls.lock().unwrap().push(Call::DisableCounters);
    }

    fn sample(&mut self, launch: &dyn Fn() -> Result<(), Failure>, into: &mut Sampled) -> Result<Range, Failure> {
        for pc in self.watch(launch)? {
            *into.stalls.entry(pc).or_default().entry("wait".into()).or_default() += SAMPLES_PER_LAUNCH;
        }
        Ok(if self.overflows && self.period == Some(10) { Range::Overflowed } else { Range::Complete })
    }

    fn count(&mut self, launch: &dyn Fn() -> Result<(), Failure>) -> Result<Counted, Failure> {
        let mut counted = Counted::new();
        for pc in self.watch(launch)? {
            *counted.entry(pc).or_default() += Counts { executed: 1, ..Counts::default() };
        }
        Ok(counted)
    }
}
