//! Makes the calls for copies in rows and in pieces.

use std::{ffi::c_void, ptr, sync::OnceLock};

use cust_raw as sys;

use super::status::{call, checked};
use crate::{
    device::BATCHES_SINCE,
    driver::{Address, CopyKind, Copying, PIECE_SPACING},
    error::Error,
};

/// `CUmemcpyAttributes`, which is newer than the bindings.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    source_access_order: u32,
    location_hints: [u32; 4],
    flags: u32,
}

const ACCESS_IN_STREAM_ORDER: u32 = 1;

/// `cuMemcpyBatchAsync` as of CUDA 12.8.
type CopyBatch = unsafe extern "C" fn(
    targets: *const Address,
    sources: *const Address,
    sizes: *const usize,
    count: usize,
    attributes: *const Attributes,
    first_with_attributes: *const usize,
    attribute_count: usize,
    failed: *mut usize,
    stream: sys::CUstream,
) -> i32;

/// # Safety
/// Both regions must stay allocated until the copy has ended.
pub(super) unsafe fn strided(
    copy: Copying,
    rows: u64,
    pitch: u64,
    on: sys::CUstream,
) -> Result<(), Error> {
    use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST};
    let row = copy.bytes / rows;
    let [(source, source_pitch), (target, target_pitch)] = match copy.kind {
        CopyKind::ToDevice => [(HOST, pitch), (DEVICE, row)],
        CopyKind::ToHost | CopyKind::WithinDevice | CopyKind::Peer { .. } => {
            [(DEVICE, row), (HOST, pitch)]
        }
    };
    let description = sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: source,
        srcHost: copy.from as *const _,
        srcDevice: copy.from,
        srcArray: ptr::null_mut(),
        srcPitch: source_pitch as usize,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: target,
        dstHost: copy.to as *mut _,
        dstDevice: copy.to,
        dstArray: ptr::null_mut(),
        dstPitch: target_pitch as usize,
        WidthInBytes: row as usize,
        Height: rows as usize,
    };
    // SAFETY: the caller's promise.
    unsafe { call!(cuMemcpy2DAsync_v2(&description, on)) }
}

/// # Safety
/// Both regions must stay allocated until the copy has ended.
pub(super) unsafe fn batched(copy: Copying, pieces: u64, on: sys::CUstream) -> Result<(), Error> {
    let piece = copy.bytes / pieces;
    let starts = |first: Address| {
        Vec::from_iter((0..pieces).map(|index| first + index * piece * PIECE_SPACING))
    };
    let (targets, sources) = (starts(copy.to), starts(copy.from));
    let sizes = vec![piece as usize; pieces as usize];
    let attributes =
        Attributes { source_access_order: ACCESS_IN_STREAM_ORDER, ..Attributes::default() };
    let copy_batch = find_copy_batch()?;
    // SAFETY: the caller's promise, and the three lists have one entry for each piece.
    let status = unsafe {
        copy_batch(
            targets.as_ptr(),
            sources.as_ptr(),
            sizes.as_ptr(),
            sizes.len(),
            &attributes,
            &0,
            1,
            &mut 0,
            on,
        )
    };
    checked("cuMemcpyBatchAsync", status)
}

/// It is looked up and not linked, so that the program still starts under an older driver.
fn find_copy_batch() -> Result<CopyBatch, Error> {
    static FOUND: OnceLock<CopyBatch> = OnceLock::new();
    if let Some(&found) = FOUND.get() {
        return Ok(found);
    }
    let mut address: *mut c_void = ptr::null_mut();
    // SAFETY: the name is a C string, and a symbol of that version has this signature.
    let found = unsafe {
        call!(cuGetProcAddress(
            c"cuMemcpyBatchAsync".as_ptr(),
            &mut address,
            BATCHES_SINCE as i32,
            0
        ))?;
        std::mem::transmute::<*mut c_void, Option<CopyBatch>>(address)
    };
    let lacking =
        || Error::Driver { call: "cuGetProcAddress", cause: "it has no cuMemcpyBatchAsync".into() };
    found.map(|found| *FOUND.get_or_init(|| found)).ok_or_else(lacking)
}
