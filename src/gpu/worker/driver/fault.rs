//! An error of CUDA's driver, and what it means for the kernel that drew it.

use std::fmt;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::gpu::protocol::{Failure, FailureKind};

#[derive(Clone, Debug)]
pub struct Fault {
    pub code: CUresult,
    /// An example is `an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)`.
    pub description: String,
}

impl From<DriverError> for Fault {
    fn from(error: DriverError) -> Self {
        let description = match (error.error_string(), error.error_name()) {
            (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
            _ => format!("CUDA error {}", error.0 as u32),
        };
        Self { code: error.0, description }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        const FIND: &str = "`compute-sanitizer warpdial launch` finds where";
        match fault.code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::refused("the GPU ran out of memory"),
            CUresult::CUDA_ERROR_INVALID_VALUE
            | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            | CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
            | CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE
            | CUresult::CUDA_ERROR_NOT_SUPPORTED => Self::refused(format!("the driver refused it: {fault}")),
            CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU | CUresult::CUDA_ERROR_INVALID_IMAGE => Self::refused(format!(
                "the driver cannot load this cubin: {fault}; if its CUDA is newer than the driver's, `warpdial doctor` \
                 names the release to use"
            )),
            CUresult::CUDA_ERROR_LAUNCH_FAILED => Self::fault(format!("it trapped or faulted: {fault}; {FIND}")),
            CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
            | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
            | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUresult::CUDA_ERROR_ASSERT => Self::fault(format!("{fault}; {FIND}")),
            CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => {
                Self::new(FailureKind::Timeout, format!("the display's watchdog ended it: {fault}"))
            }
            _ => Self::fault(fault.description),
        }
    }
}
