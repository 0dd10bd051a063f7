//! The CUDA driver. It is called directly where `cust` wraps too narrowly or not at all.
//!
//! Every `unsafe` block here rests on the promises that callers of a [`Driver`] make.

mod properties;
mod status;

use std::{ffi::c_void, ptr, slice, sync::OnceLock};

use cust::{context::Context, module::Module, sys};
use lanecast_kernels::ptx;
use lanecast_model::Bytes;

use self::status::{call, checked, in_call};
use crate::{
    device::Device,
    driver::{
        Address, Arguments, Awaited, Command, CopyKind, Driver, EventHandle, FunctionHandle,
        GraphHandle, Launch, Resource, Space, StreamHandle,
    },
    error::Error,
};

/// The second argument of the stand-ins with long argument lists; each reads a part of it.
static PADDING: [u64; 512] = [0; 512];

pub(crate) struct Cuda {
    gpus: Vec<OnceLock<OpenGpu>>,
}

struct OpenGpu {
    // Fields drop in order, and modules must go before their context.
    stand_ins: Module,
    real: Module,
    context: Context,
    device: cust::device::Device,
}

// SAFETY: the driver's calls on contexts and modules are thread-safe.
unsafe impl Send for OpenGpu {}
// SAFETY: as above.
unsafe impl Sync for OpenGpu {}

impl Cuda {
    pub(crate) fn start() -> Result<Self, Error> {
        let count = cust::init(cust::CudaFlags::empty())
            .and_then(|()| cust::device::Device::num_devices())
            .map_err(|cause| Error::NoGpu(format!("the driver says {cause}")))?;
        Ok(Self { gpus: (0..count).map(|_| OnceLock::new()).collect() })
    }

    fn gpu(&self, gpu: u32) -> &OpenGpu {
        self.gpus[gpu as usize].get().expect("a GPU is opened before it is used")
    }

    fn context(&self, gpu: u32) -> sys::CUcontext {
        self.gpu(gpu).context.as_raw()
    }

    fn copy(
        &self,
        kind: CopyKind,
        from: Address,
        to: Address,
        bytes: usize,
        on: sys::CUstream,
    ) -> Result<(), Error> {
        // SAFETY: both regions are allocated, and no Rust reference points into them meanwhile.
        unsafe {
            match kind {
                CopyKind::ToDevice => call!(cuMemcpyHtoDAsync_v2(to, from as *const _, bytes, on)),
                CopyKind::ToHost => call!(cuMemcpyDtoHAsync_v2(to as *mut _, from, bytes, on)),
                CopyKind::WithinDevice => call!(cuMemcpyDtoDAsync_v2(to, from, bytes, on)),
                CopyKind::Peer { from_gpu, to_gpu } => {
                    let [source, target] = [from_gpu, to_gpu].map(|gpu| self.context(gpu));
                    call!(cuMemcpyPeerAsync(to, target, from, source, bytes, on))
                }
            }
        }
    }
}

impl Driver for Cuda {
    fn gpu_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    fn open(&self, gpu: u32) -> Result<Device, Error> {
        let device = cust::device::Device::get_device(gpu).map_err(in_call("cuDeviceGet"))?;
        let context = Context::new(device).map_err(in_call("cuDevicePrimaryCtxRetain"))?;
        let load = |ptx| Module::from_ptx(ptx, &[]).map_err(in_call("cuModuleLoadDataEx"));
        let opened =
            OpenGpu { stand_ins: load(ptx::STAND_IN)?, real: load(ptx::REAL)?, context, device };
        self.gpus[gpu as usize].get_or_init(|| opened);
        properties::read(device)
    }

    fn bind(&self, gpu: u32) -> Result<(), Error> {
        // SAFETY: the context lives as long as `self`.
        unsafe { call!(cuCtxSetCurrent(self.context(gpu))) }
    }

    fn enable_peer_access(&self, gpu: u32, peer: u32) -> Result<(), Error> {
        let [source, target] = [gpu, peer].map(|gpu| self.gpu(gpu).device.as_raw());
        let mut possible = 0;
        // SAFETY: both devices and contexts are live, and `possible` is a valid place.
        unsafe {
            call!(cuDeviceCanAccessPeer(&mut possible, source, target))?;
            if possible == 0 { Ok(()) } else { call!(cuCtxEnablePeerAccess(self.context(peer), 0)) }
        }
    }

    fn free_memory(&self) -> Result<Bytes, Error> {
        let (free, _) = cust::memory::mem_get_info().map_err(in_call("cuMemGetInfo"))?;
        Ok(Bytes::new(free as u64))
    }

    fn function(
        &self,
        gpu: u32,
        name: &str,
        shared_memory: Bytes,
    ) -> Result<FunctionHandle, Error> {
        let OpenGpu { stand_ins, real, .. } = self.gpu(gpu);
        let is_stand_in = ptx::STAND_INS.iter().any(|&(known, _)| known == name);
        let module = if is_stand_in { stand_ins } else { real };
        let function = module.get_function(name).map_err(in_call("cuModuleGetFunction"))?.to_raw();
        // Before Volta a block cannot ask for more than 48 KiB, and the driver refuses this. A
        // launch that needs more then fails with the driver's own error.
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        unsafe { sys::cuFuncSetAttribute(function, limit, shared_memory.get() as i32) };
        Ok(FunctionHandle(function as usize))
    }

    fn allocate(&self, space: Space, bytes: u64) -> Result<Address, Error> {
        let (mut device, mut host, length) = (0, ptr::null_mut(), bytes as usize);
        let everywhere = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: `device` and `host` are valid places for the results.
        let (call, kind, status) = unsafe {
            match space {
                Space::Device => ("cuMemAlloc", "device", sys::cuMemAlloc_v2(&mut device, length)),
                Space::Pinned => (
                    "cuMemHostAlloc",
                    "pinned host",
                    sys::cuMemHostAlloc(&mut host, length, everywhere),
                ),
            }
        };
        if status == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Err(Error::OutOfMemory { kind, needed: Bytes::new(bytes) });
        }
        checked(call, status)?;
        Ok(if space == Space::Device { device } else { host as Address })
    }

    fn visit_pinned(&self, start: Address, words: usize, visit: &mut dyn FnMut(&mut [u32])) {
        // SAFETY: the words lie in pinned memory, which the driver maps, and nothing else uses them.
        visit(unsafe { slice::from_raw_parts_mut(start as *mut u32, words) });
    }

    fn create_stream(&self, non_blocking: bool, priority: i32) -> Result<StreamHandle, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is a valid place for the handle.
        unsafe { call!(cuStreamCreateWithPriority(&mut raw, non_blocking.into(), priority)) }?;
        Ok(StreamHandle(raw as usize))
    }

    fn create_event(&self, with_timing: bool) -> Result<EventHandle, Error> {
        use sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
        let flags = if with_timing { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING };
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is a valid place for the handle.
        unsafe { call!(cuEventCreate(&mut raw, flags as u32)) }?;
        Ok(EventHandle(raw as usize))
    }

    fn release(&self, resource: Resource) {
        // SAFETY: the handle is live, and the driver defers the release of one still in use.
        unsafe {
            match resource {
                Resource::Stream(stream) => sys::cuStreamDestroy_v2(stream.0 as _),
                Resource::Event(event) => sys::cuEventDestroy_v2(event.0 as _),
                Resource::Graph(graph) => sys::cuGraphExecDestroy(graph.0 as _),
                Resource::Memory(Space::Device, start) => sys::cuMemFree_v2(start),
                Resource::Memory(Space::Pinned, start) => sys::cuMemFreeHost(start as _),
            };
        }
    }

    fn enqueue(&self, stream: StreamHandle, command: Command) -> Result<(), Error> {
        let on = stream.0 as sys::CUstream;
        // SAFETY: the handles are live, and the regions are allocated.
        unsafe {
            match command {
                Command::Copy { kind, from, to, bytes } => {
                    self.copy(kind, from, to, bytes as usize, on)
                }
                Command::Fill { start, value, bytes } => {
                    call!(cuMemsetD8Async(start, value, bytes as usize, on))
                }
                Command::Launch(kernel, arguments) => launch(kernel, arguments, on),
                Command::Record(event) => call!(cuEventRecord(event.0 as _, on)),
                Command::Wait(event) => call!(cuStreamWaitEvent(on, event.0 as _, 0)),
                Command::Graph(graph) => call!(cuGraphLaunch(graph.0 as _, on)),
            }
        }
    }

    fn wait_for(&self, awaited: Awaited) -> Result<(), Error> {
        // SAFETY: the handle is live.
        unsafe {
            match awaited {
                Awaited::Stream(stream) => call!(cuStreamSynchronize(stream.0 as _)),
                Awaited::Event(event) => call!(cuEventSynchronize(event.0 as _)),
                Awaited::Gpu => call!(cuCtxSynchronize()),
            }
        }
    }

    fn micros_between(&self, start: EventHandle, end: EventHandle) -> Result<f64, Error> {
        let mut millis = 0.0;
        // SAFETY: both handles are live, and `millis` is a valid place for the result.
        unsafe { call!(cuEventElapsedTime(&mut millis, start.0 as _, end.0 as _)) }?;
        Ok(f64::from(millis) * 1e3)
    }

    fn begin_capture(&self, stream: StreamHandle) -> Result<(), Error> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the handle is live.
        unsafe { call!(cuStreamBeginCapture_v2(stream.0 as _, mode)) }
    }

    fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle, Error> {
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        let (node, log) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the graph is used only if it was made, and the executable does not refer to it.
        unsafe {
            call!(cuStreamEndCapture(stream.0 as _, &mut graph))?;
            let made = call!(cuGraphInstantiate_v2(&mut executable, graph, node, log, 0));
            sys::cuGraphDestroy(graph);
            made.map(|()| GraphHandle(executable as usize))
        }
    }
}

fn launch(kernel: Launch, mut arguments: Arguments, on: sys::CUstream) -> Result<(), Error> {
    let padding = PADDING.as_ptr().cast_mut().cast::<c_void>();
    let mut pointers: [*mut c_void; 3] = match &mut arguments {
        Arguments::StandIn(fields) => [fields.as_mut_ptr().cast(), padding, ptr::null_mut()],
        Arguments::Real(words) => words.each_mut().map(|word| ptr::from_mut(word).cast()),
    };
    let Launch { function, blocks, threads, shared_memory } = kernel;
    let function = function.0 as _;
    let pointers = pointers.as_mut_ptr();
    let extra = ptr::null_mut();
    // SAFETY: the pointers match the kernel's parameters, and the driver only reads them.
    unsafe {
        call!(cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared_memory,
            on,
            pointers,
            extra
        ))
    }
}
