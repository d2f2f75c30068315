//! Asks CUDA's driver which GPUs this process may use.

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::nvml;
use crate::gpu::Device;
use crate::gpu::protocol::Inventory;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;

/// This is the first with every call that timing makes.
const OLDEST_DRIVER_CUDA: i32 = 12_000;

pub fn inventory() -> Result<Inventory> {
    // SAFETY: loading NVIDIA's driver library runs only its own initialisers.
    match unsafe { libloading::Library::new("libcuda.so.1") } {
        Ok(library) => std::mem::forget(library),
        Err(_) => return Ok(Inventory::NoDriver),
    }
    let none_visible = Inventory::NoneVisible { filter: std::env::var("CUDA_VISIBLE_DEVICES").ok() };
    let (started, driver) = pool::join(result::init, nvml::driver_version);
    if started == Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) {
        return Ok(none_visible);
    }
    started.map_err(unusable)?;

    let mut version = 0;
    // SAFETY: the call only writes `version`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(unusable)?;
    let cuda = format!("{}.{}", version / 1000, version % 1000 / 10);
    if version < OLDEST_DRIVER_CUDA {
        return Err(Error::missing(format!("no usable GPU: the driver is for CUDA {cuda}; install 525 or later")));
    }

    let mut devices = Vec::new();
    for index in 0..result::device::get_count().map_err(unusable)? {
        devices.push(describe(index, driver.clone(), cuda.clone()).map_err(unusable)?);
    }
    Ok(if devices.is_empty() { none_visible } else { Inventory::Devices(devices) })
}

fn describe(index: i32, driver: Option<String>, cuda: String) -> Result<Device, DriverError> {
    let device = result::device::get(index)?;
    // SAFETY: `device` came from the driver.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) }.map(|value| value as u32);
    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let hex: String = result::device::get_uuid(device)?.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(Device {
        index: index as usize,
        name: result::device::get_name(device)?,
        arch: Arch::sm(major * 10 + minor),
        uuid: format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]),
        // SAFETY: `device` came from the driver.
        memory_bytes: unsafe { result::device::total_mem(device) }? as u64,
        l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        driver,
        cuda,
    })
}

fn unusable(error: DriverError) -> Error {
    let said = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
    Error::missing(format!("no GPU: NVIDIA's driver does not start ({said}); see whether `nvidia-smi` works"))
}
