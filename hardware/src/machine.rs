//! Keeps the GPUs that have been opened.

use std::sync::Arc;

use crate::{device::Device, driver::Driver, error::Error, streams::KeptStreams};

pub(crate) struct Machine {
    pub(crate) driver: Arc<dyn Driver>,
    /// The first GPU, and as many more as a schedule has needed.
    pub(crate) devices: Vec<Device>,
    pub(crate) streams: KeptStreams,
}

impl Machine {
    pub(crate) fn open(driver: Arc<dyn Driver>) -> Result<Self, Error> {
        if driver.gpu_count() == 0 {
            return Err(Error::NoGpu("the driver lists none".into()));
        }
        Ok(Self { devices: vec![driver.open(0)?], driver, streams: KeptStreams::default() })
    }

    /// Opens the first `needed` GPUs. Without peer access, copies between them go by the host.
    pub(crate) fn provide(&mut self, needed: u32) -> Result<(), Error> {
        let available = self.driver.gpu_count();
        if needed > available {
            let mistake =
                format!("the schedule needs {needed} GPUs, and this machine has {available}");
            return Err(lanecast_model::Error::new(mistake).into());
        }
        for gpu in self.devices.len() as u32..needed {
            let device = self.driver.open(gpu)?;
            for (from, to) in (0..gpu).flat_map(|other| [(gpu, other), (other, gpu)]) {
                self.driver.bind(from)?;
                self.driver.enable_peer_access(from, to)?;
            }
            self.devices.push(device);
        }
        Ok(())
    }
}
