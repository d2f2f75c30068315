//! Asks CUDA's driver which GPUs this process may use.

use std::collections::BTreeSet;
use std::ffi::c_int;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};
use libloading::Library;

use super::nvml;
use crate::gpu::Device;
use crate::gpu::protocol::Inventory;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::release::Release;

/// This is the first with every call that timing makes.
const OLDEST_DRIVER_CUDA: Release = Release::new(12, 0);

/// Only a driver has this name. `libcuda.so`, which cudarc tries first, is often a toolkit's stub.
fn library() -> Option<&'static Library> {
    // SAFETY: loading NVIDIA's driver library runs only its own initialisers.
    let library = unsafe { Library::new("libcuda.so.1") }.ok()?;
    Some(Box::leak(library.into()))
}

/// The newest CUDA that the driver supports. It tells that without being started, which can take seconds.
pub fn driver_release() -> Option<Release> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut version = 0;
    // SAFETY: the type is that of cuda.h, and the call only writes `version`.
    let status = unsafe { library()?.get::<GetVersion>("cuDriverGetVersion").ok()?(&mut version) };
    let version = u32::try_from(version).ok().filter(|&version| status == 0 && version > 0)?;
    Some(Release::new(version / 1000, version % 1000 / 10))
}

pub fn inventory() -> Result<Inventory> {
    if library().is_none() {
        return Ok(Inventory::NoDriver);
    }
    let none_visible = Inventory::NoneVisible { filter: std::env::var("CUDA_VISIBLE_DEVICES").ok() };
    let (started, driver) = pool::join(result::init, nvml::driver_version);
    if started == Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) {
        return Ok(none_visible);
    }
    started.map_err(unusable)?;

    let cuda = driver_release().ok_or_else(|| unusable(DriverError(CUresult::CUDA_ERROR_UNKNOWN)))?;
    if cuda < OLDEST_DRIVER_CUDA {
        return Err(Error::missing(format!("no usable GPU: the driver is for CUDA {cuda}; install 525 or later")));
    }

    let mut devices = Vec::new();
    for index in 0..result::device::get_count().map_err(unusable)? {
        devices.push(describe(index, driver.clone(), cuda.to_string()).map_err(unusable)?);
    }
    Ok(if devices.is_empty() { none_visible } else { Inventory::Devices(devices) })
}

fn describe(index: i32, driver: Option<String>, cuda: String) -> Result<Device, DriverError> {
    let device = result::device::get(index)?;
    // SAFETY: `device` came from the driver.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) }.map(|value| value as u32);
    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(Device {
        index: index as usize,
        name: result::device::get_name(device)?,
        arch: Arch::sm(major * 10 + minor),
        uuid: uuid(device)?,
        // SAFETY: `device` came from the driver.
        memory_bytes: unsafe { result::device::total_mem(device) }? as u64,
        l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        driver,
        cuda,
    })
}

/// Under MIG the first version of the call gives every slice its board's UUID, and the second gives it its own.
fn uuid(device: sys::CUdevice) -> Result<String, DriverError> {
    let of_board = result::device::get_uuid(device)?;
    let mut own = of_board;
    // SAFETY: `device` came from the driver, and the call only writes `own`.
    unsafe { sys::cuDeviceGetUuid_v2(&mut own, device) }.result()?;
    let kind = if own.bytes == of_board.bytes { "GPU" } else { "MIG" };
    let hex: String = own.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{kind}-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]))
}

fn unusable(error: DriverError) -> Error {
    let cure = match error.0 {
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            return Error::missing(format!(
                "no GPU: a toolkit's stub was loaded in place of NVIDIA's driver, from {}; take the stub off \
                 LD_LIBRARY_PATH and out of the loader's folders",
                loaded_drivers().join(" or ")
            ));
        }
        CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            "its library and its kernel module differ, so reboot if it was updated, and take any `compat` folder off \
             LD_LIBRARY_PATH"
        }
        CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
            "this GPU cannot use the cuda-compat package, so remove that, or take its folder off LD_LIBRARY_PATH"
        }
        _ => "see whether `nvidia-smi` works",
    };
    let said =
        error.error_string().map_or(format!("CUDA error {}", error.0 as u32), |text| text.to_string_lossy().into());
    Error::missing(format!("no GPU: NVIDIA's driver does not start ({said}); {cure}"))
}

/// The files that this process has loaded under the driver's names.
fn loaded_drivers() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let drivers: BTreeSet<_> = files.filter(|file| file.contains("/libcuda.so")).map(str::to_owned).collect();
    drivers.into_iter().collect()
}
