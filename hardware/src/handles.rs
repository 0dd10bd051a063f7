//! Driver objects that are released when they are dropped.

use std::sync::Arc;

use crate::{
    driver::{Awaited, Driver, EventHandle, GraphHandle, Resource, StreamHandle},
    error::Error,
};

pub(crate) struct Owned<Handle> {
    pub(crate) handle: Handle,
    /// None once it has been given back in another way.
    resource: Option<Resource>,
    driver: Arc<dyn Driver>,
}

impl<Handle> Owned<Handle> {
    pub(crate) fn new(driver: &Arc<dyn Driver>, handle: Handle, resource: Resource) -> Self {
        Self { handle, resource: Some(resource), driver: driver.clone() }
    }

    /// Lets it go without releasing it, as a command has done that.
    pub(crate) fn disown(mut self) {
        self.resource = None;
    }
}

impl<Handle> Drop for Owned<Handle> {
    fn drop(&mut self) {
        if let Some(resource) = self.resource {
            self.driver.release(resource);
        }
    }
}

pub(crate) fn stream(
    driver: &Arc<dyn Driver>,
    non_blocking: bool,
    priority: i32,
) -> Result<Owned<StreamHandle>, Error> {
    let handle = driver.create_stream(non_blocking, priority)?;
    Ok(Owned::new(driver, handle, Resource::Stream(handle)))
}

pub(crate) fn event(
    driver: &Arc<dyn Driver>,
    with_timing: bool,
) -> Result<Owned<EventHandle>, Error> {
    let handle = driver.create_event(with_timing)?;
    Ok(Owned::new(driver, handle, Resource::Event(handle)))
}

/// Captures what `issue` sends to `stream`.
pub(crate) fn graph(
    driver: &Arc<dyn Driver>,
    stream: StreamHandle,
    issue: impl FnOnce() -> Result<(), Error>,
) -> Result<Owned<GraphHandle>, Error> {
    driver.begin_capture(stream)?;
    let issued = issue();
    // The capture ends even after a failure, which leaves its streams usable.
    let graph = driver
        .end_capture(stream)
        .map(|handle| Owned::new(driver, handle, Resource::Graph(handle)));
    issued.and(graph)
}

/// Waits for the first `gpus` GPUs, even after a failure. One that has failed runs nothing more.
pub(crate) fn drain(driver: &dyn Driver, gpus: u32) {
    for gpu in 0..gpus {
        let _ = driver.bind(gpu).and_then(|()| driver.wait_for(Awaited::Gpu));
    }
}
