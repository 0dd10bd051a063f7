//! One opened GPU: its context, and the kernels loaded into it.

use std::{ffi::c_void, ptr};

use cust::{context::Context, module::Module, sys};
use lanecast_model::Bytes;

use super::{
    driver::{Stream, driver, in_call},
    properties,
};
use crate::{Device, Error};

pub(super) struct OpenGpu {
    // Fields drop in order, and modules must go before their context.
    stand_ins: Module,
    real: Module,
    context: Context,
    device: cust::device::Device,
    pub(super) properties: Device,
}

/// A kernel with its grid, ready to launch.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) function: sys::CUfunction,
    pub(super) blocks: u32,
    pub(super) threads: u32,
    pub(super) shared_memory: u32,
}

impl Launch {
    /// # Safety
    /// `arguments` must match the kernel's parameters, and the memory that they name must stay
    /// allocated until `stream` is drained.
    pub(super) unsafe fn on(
        self,
        stream: &Stream,
        arguments: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let Self { function, blocks, threads, shared_memory } = self;
        let (stream, arguments, extra) = (stream.raw(), arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            driver!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_memory,
                stream,
                arguments,
                extra
            ))
        }
    }
}

impl OpenGpu {
    pub(super) fn open(ordinal: u32) -> Result<Self, Error> {
        let device = cust::device::Device::get_device(ordinal).map_err(in_call("cuDeviceGet"))?;
        let context = Context::new(device).map_err(in_call("cuDevicePrimaryCtxRetain"))?;
        let load = |ptx| Module::from_ptx(ptx, &[]).map_err(in_call("cuModuleLoadDataEx"));
        Ok(Self {
            stand_ins: load(lanecast_kernels::STAND_IN_PTX)?,
            real: load(lanecast_kernels::REAL_PTX)?,
            properties: properties::read(device)?,
            context,
            device,
        })
    }

    pub(super) fn context(&self) -> sys::CUcontext {
        self.context.as_raw()
    }

    /// Makes this the GPU that the calling thread's driver calls go to.
    pub(super) fn bind(&self) -> Result<(), Error> {
        // SAFETY: the context is live.
        unsafe { driver!(cuCtxSetCurrent(self.context())) }
    }

    pub(super) fn free_memory(&self) -> Result<Bytes, Error> {
        self.bind()?;
        let (free, _) = cust::memory::mem_get_info().map_err(in_call("cuMemGetInfo"))?;
        Ok(Bytes::new(free as u64))
    }

    /// Opens peer access both ways where the machine has it. Otherwise peer copies go by the host.
    pub(super) fn connect(&self, other: &Self) -> Result<(), Error> {
        for (from, to) in [(self, other), (other, self)] {
            from.bind()?;
            let mut possible = 0;
            // SAFETY: both devices and contexts are live, and `possible` is a valid place.
            unsafe {
                let (source, target) = (from.device.as_raw(), to.device.as_raw());
                driver!(cuDeviceCanAccessPeer(&mut possible, source, target))?;
                if possible != 0 {
                    driver!(cuCtxEnablePeerAccess(to.context(), 0))?;
                }
            }
        }
        Ok(())
    }

    /// The stand-in with the shortest argument list that holds `arguments`.
    pub(super) fn stand_in(&self, arguments: u32) -> Result<sys::CUfunction, Error> {
        let [.., longest] = lanecast_kernels::STAND_INS;
        let fitting =
            lanecast_kernels::STAND_INS.into_iter().find(|&(_, words)| words >= arguments);
        let function = function(&self.stand_ins, fitting.unwrap_or(longest).0)?;
        let gpu = self.properties.gpu();
        let most = (gpu.shared_memory_per_sm - gpu.shared_memory_reserved).get() as i32;
        // Before Volta a block cannot ask for more than 48 KiB, and the driver refuses this. A
        // launch that needs more then fails with the driver's own error.
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        unsafe { sys::cuFuncSetAttribute(function, limit, most) };
        Ok(function)
    }

    pub(super) fn real_kernel(&self, name: &str) -> Result<sys::CUfunction, Error> {
        function(&self.real, name)
    }
}

fn function(module: &Module, name: &str) -> Result<sys::CUfunction, Error> {
    Ok(module.get_function(name).map_err(in_call("cuModuleGetFunction"))?.to_raw())
}

/// Waits for all work on the calling thread's GPU.
pub(super) fn synchronize() -> Result<(), Error> {
    // SAFETY: the call has no preconditions.
    unsafe { driver!(cuCtxSynchronize()) }
}
