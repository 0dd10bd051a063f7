//! Turns the driver's statuses into errors that name the call and the cause.

use std::{
    ffi::{CStr, c_char},
    ptr,
};

use crate::error::Error;

/// Calls a driver function and turns its status into a `Result`. Needs an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::status::checked(stringify!($function), cust_raw::$function($($argument),*) as i32)
    };
}
pub(super) use call;

type Describe = unsafe extern "C" fn(i32, *mut *const c_char) -> i32;

// These take a plain number, since drivers have statuses that are newer than the bindings.
unsafe extern "C" {
    fn cuGetErrorName(status: i32, name: *mut *const c_char) -> i32;
    fn cuGetErrorString(status: i32, words: *mut *const c_char) -> i32;
}

#[inline]
pub(super) fn checked(call: &'static str, status: i32) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Error::Driver { call, cause: cause(status) }) }
}

/// The driver's own words for a status, and its name.
#[cold]
pub(super) fn cause(status: i32) -> String {
    let ask = |describe: Describe| {
        let mut text = ptr::null();
        // SAFETY: the driver leaves `text` null or points it at a static C string.
        unsafe {
            describe(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match (ask(cuGetErrorString), ask(cuGetErrorName)) {
        (Some(words), Some(name)) => format!("{words} ({name})"),
        _ => format!("status {status}"),
    }
}
