//! Reads what a GPU is.

use std::process::Command;

use cust::sys::{self, CUdevice_attribute::*};

use super::driver::{driver, in_call};
use crate::{Device, Error};

pub(super) fn read(device: cust::device::Device) -> Result<Device, Error> {
    let get = |attribute: sys::CUdevice_attribute| {
        let mut value = 0;
        // SAFETY: the device is valid, and `value` is a valid place for the result.
        unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, device.as_raw())) }?;
        Ok::<u32, Error>(value as u32)
    };
    let major = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let address = format!(
        "{:08x}:{:02x}:{:02x}.0",
        get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?
    );
    let managed = management_fields(&address).unwrap_or_default();
    let number = |index: usize| managed.get(index).and_then(|text| text.parse().ok());
    let api = cust::CudaApiVersion::get().map_err(in_call("cuDriverGetVersion"))?;
    Ok(Device {
        name: device.name().map_err(in_call("cuDeviceGetName"))?,
        compute_capability: format!("{major}.{minor}"),
        sms: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_threads_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_blocks_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        shared_memory_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?.into(),
        registers_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        async_engines: get(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?,
        memory: device.total_memory().map_err(in_call("cuDeviceTotalMem"))? as u64,
        driver_api: Some((api.major() * 1000 + api.minor() * 10) as u32),
        memory_clock_mhz: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).ok().map(|khz| khz / 1000),
        pcie_generation: number(0),
        pcie_lanes: number(1),
        driver: managed.get(2).cloned(),
        gpus: cust::device::Device::num_devices().ok(),
    })
}

/// The PCIe generation, the lanes and the driver's version, which CUDA itself does not report.
fn management_fields(address: &str) -> Option<Vec<String>> {
    let query = "--query-gpu=pcie.link.gen.max,pcie.link.width.current,driver_version";
    let arguments = [query, "--format=csv,noheader", "--id", address];
    let output = Command::new("nvidia-smi").args(arguments).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.split(',').map(|field| field.trim().into()).collect())
}
