//! Turns the driver's statuses into errors that name the call.

use std::{ffi::CStr, ptr};

use cust::sys;

use crate::error::Error;

/// Calls a driver function and turns its status into a `Result`. Needs an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::status::checked(stringify!($function), cust::sys::$function($($argument),*))
    };
}
pub(super) use call;

#[inline]
pub(super) fn checked(call: &'static str, status: sys::CUresult) -> Result<(), Error> {
    if status == sys::CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(call, status)) }
}

#[cold]
fn failure(call: &'static str, status: sys::CUresult) -> Error {
    let mut text = ptr::null();
    // SAFETY: the driver leaves `text` null or points it at a static C string.
    let words = unsafe {
        sys::cuGetErrorString(status, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
    };
    Error::Driver { call, cause: format!("{} ({status:?})", words.unwrap_or_default()) }
}

/// Names the call in an error from `cust`.
pub(super) fn in_call(call: &'static str) -> impl Fn(cust::error::CudaError) -> Error {
    move |cause| Error::Driver { call, cause: cause.to_string() }
}
