//! The bindings to the driver's virtual memory, by which memory is put at a chosen address.

use std::ops::Range;

use cudarc::driver::sys;

use super::{Address, Result};

fn size(range: &Range<Address>) -> usize {
    (range.end - range.start) as usize
}

/// The address is a mere hint. The driver passes it over while it has room among addresses that it has taken already,
/// so what it gives instead is held until that room is used up.
pub fn reserve(range: Range<Address>) -> Result<bool> {
    const MOST_TRIES: usize = 64;
    let mut others = Vec::new();
    let is_reserved = loop {
        let mut given = 0;
        // SAFETY: the call writes only `given`, and takes no address that this process uses.
        let status = unsafe { sys::cuMemAddressReserve(&mut given, size(&range), 0, range.start, 0) }.result();
        if status.is_err() || given == range.start {
            break status.map(|()| true);
        }
        others.push(given..given + size(&range) as u64);
        if others.len() == MOST_TRIES {
            break Ok(false);
        }
    };
    others.into_iter().for_each(release);
    Ok(is_reserved?)
}

pub fn release(range: Range<Address>) {
    // SAFETY: the host has no use for reserved addresses, and the driver refuses any others.
    let _ = unsafe { sys::cuMemAddressFree(range.start, size(&range)) };
}

pub fn map(device: sys::CUdevice, range: Range<Address>) -> Result<()> {
    // SAFETY: these are plain C structs, in which zero is a valid value of each field.
    let (mut properties, mut access): (sys::CUmemAllocationProp, sys::CUmemAccessDesc) = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device };
    access.location = properties.location;
    access.flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let mut memory = 0;
    // SAFETY: the calls touch device memory only. The mapping keeps the memory once its handle is released.
    unsafe {
        sys::cuMemCreate(&mut memory, size(&range), &properties, 0).result()?;
        let mapped = sys::cuMemMap(range.start, size(&range), 0, memory, 0);
        sys::cuMemRelease(memory).result()?;
        mapped.result()?;
        Ok(sys::cuMemSetAccess(range.start, size(&range), &access, 1).result()?)
    }
}

pub fn unmap(range: Range<Address>) {
    // SAFETY: it is device memory. A failure means that the context is lost, which the next call reports.
    let _ = unsafe { sys::cuMemUnmap(range.start, size(&range)) };
}
