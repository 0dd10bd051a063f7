//! Owned driver handles, for the parts of the driver that `cust` wraps too narrowly or not at all:
//! the default stream, waits on borrowed events, and graph capture.

use std::{ffi::CStr, ptr};

use cust::sys;

use crate::Error;

/// Calls a driver function and turns its status into a `Result`. Needs an `unsafe` block.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::checked(stringify!($function), cust::sys::$function($($argument),*))
    };
}
pub(super) use driver;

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

/// A stream of the current context. It is drained before it is destroyed.
pub(super) struct Stream(sys::CUstream);

impl Stream {
    pub(super) fn legacy_default() -> Self {
        Self(ptr::null_mut())
    }

    /// The driver clamps `priority` to the range that the GPU has.
    pub(super) fn new(non_blocking: bool, priority: i32) -> Result<Self, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is a valid place for the handle.
        unsafe { driver!(cuStreamCreateWithPriority(&mut raw, non_blocking.into(), priority)) }?;
        Ok(Self(raw))
    }

    pub(super) fn raw(&self) -> sys::CUstream {
        self.0
    }

    pub(super) fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the handle is live.
        unsafe { driver!(cuStreamSynchronize(self.0)) }
    }

    pub(super) fn record(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both handles are live.
        unsafe { driver!(cuEventRecord(event.0, self.0)) }
    }

    pub(super) fn wait(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both handles are live.
        unsafe { driver!(cuStreamWaitEvent(self.0, event.0, 0)) }
    }

    pub(super) fn launch(&self, graph: &Graph) -> Result<(), Error> {
        // SAFETY: both handles are live, and a plan keeps its graphs' memory allocated.
        unsafe { driver!(cuGraphLaunch(graph.0, self.0)) }
    }

    /// Captures what `issue` sends to this stream, and instantiates it.
    pub(super) fn capture(
        &self,
        issue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Graph, Error> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the handle is live.
        unsafe { driver!(cuStreamBeginCapture_v2(self.0, mode)) }?;
        let issued = issue();
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: capture ends even after a failure, which leaves the stream usable. The graph is
        // used only if it was made, and the executable does not refer to it afterwards.
        unsafe {
            let ended = driver!(cuStreamEndCapture(self.0, &mut graph));
            let (node, log) = (ptr::null_mut(), ptr::null_mut());
            let made = issued.and(ended).and_then(|()| {
                driver!(cuGraphInstantiate_v2(&mut executable, graph, node, log, 0))
            });
            if !graph.is_null() {
                sys::cuGraphDestroy(graph);
            }
            made.map(|()| Graph(executable))
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the default stream is not ours to destroy.
        unsafe {
            sys::cuStreamSynchronize(self.0);
            if !self.0.is_null() {
                sys::cuStreamDestroy_v2(self.0);
            }
        }
    }
}

/// An event of the current context.
pub(super) struct Event(sys::CUevent);

impl Event {
    pub(super) fn without_timing() -> Result<Self, Error> {
        Self::new(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    pub(super) fn with_timing() -> Result<Self, Error> {
        Self::new(sys::CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn new(flags: sys::CUevent_flags) -> Result<Self, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is a valid place for the handle.
        unsafe { driver!(cuEventCreate(&mut raw, flags as u32)) }?;
        Ok(Self(raw))
    }

    pub(super) fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the handle is live.
        unsafe { driver!(cuEventSynchronize(self.0)) }
    }

    /// Negative if this event completed first.
    pub(super) fn micros_since(&self, earlier: &Self) -> Result<f64, Error> {
        let mut millis = 0.0;
        // SAFETY: both handles are live, and `millis` is a valid place for the result.
        unsafe { driver!(cuEventElapsedTime(&mut millis, earlier.0, self.0)) }?;
        Ok(f64::from(millis) * 1e3)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is live. The driver defers the release of an event still in use.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

/// An instantiated graph.
pub(super) struct Graph(sys::CUgraphExec);

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is live. The driver defers the release of a graph in flight.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}
