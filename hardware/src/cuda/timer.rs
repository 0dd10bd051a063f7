//! Measures `%globaltimer`, which stand-ins watch. It steps by 32 ns on some GPUs, and by 1 µs on others.

use std::ptr;

use cust_raw as sys;

use super::status::call;
use crate::error::Error;

/// Long enough for an idle GPU to raise its clock.
const WARM_UP_NS: u64 = 30_000_000;
const SPAN_NS: u64 = 5_000_000;

pub(super) struct Timer {
    pub(super) tick_ns: u64,
    /// The SMs' clock, by that timer.
    pub(super) clock_mhz: f64,
}

/// `kernel` is `time_timer` of the current GPU.
pub(super) fn measure(kernel: sys::CUfunction) -> Result<Timer, Error> {
    let (mut place, mut results) = (0, [0u64; 3]);
    // SAFETY: the arguments match the kernel's, and `place` has room for what it writes.
    unsafe {
        call!(cuMemAlloc_v2(&mut place, size_of_val(&results)))?;
        for mut span in [WARM_UP_NS, SPAN_NS] {
            let mut arguments = [(&raw mut place).cast(), (&raw mut span).cast()];
            let (stream, extra) = (ptr::null_mut(), ptr::null_mut());
            call!(cuLaunchKernel(
                kernel,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                extra
            ))?;
        }
        call!(cuMemcpyDtoH_v2(results.as_mut_ptr().cast(), place, size_of_val(&results)))?;
    }
    // `place` stays allocated. Small buffers then share its page, as they do in any real program.
    let [tick_ns, nanos, cycles] = results;
    Ok(Timer { tick_ns, clock_mhz: (cycles as f64 / nanos as f64 * 1e3).round() })
}
