//! Ends the command with an error, and not with an abort, when the system refuses it memory.
#![allow(unsafe_code, reason = "only an allocator learns of that in time")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    io::{self, Write},
    process,
};

use crate::CANNOT_ANSWER;

const MESSAGE: &str = "error: this needs more memory than the process may have; \
    write repeated operations as loops, or take a part of the trace with --step or --time-range\n";

/// The system's allocator, except that it never fails and returns.
pub struct ExitingAllocator;

// SAFETY: each method passes its arguments on to `System`, and returns only what that has given.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller has the same duties to both.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`, and `memory` came from `System`.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { give_up() } else { memory }
}

/// Any other thread that fails too is blocked by the abandoned drafts.
#[cold]
fn give_up() -> ! {
    lanecast_library::abandon_drafts();
    // There is nowhere else to report to.
    let _ = io::stderr().write_all(MESSAGE.as_bytes());
    process::exit(CANNOT_ANSWER.into())
}
