//! Keeps streams from one case to the next, as a real program keeps its own.
//!
//! Making new ones for each case changes what a launch costs, and each idle one slows a
//! synchronisation. So a case reuses what it can, and the rest are destroyed.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use crate::{
    driver::{Driver, StreamHandle},
    error::Error,
    handles::{self, Owned},
};

/// What a stream is made with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Settings {
    pub(crate) gpu: u32,
    pub(crate) non_blocking: bool,
    pub(crate) priority: i32,
}

pub(crate) type SharedStream = Arc<Owned<StreamHandle>>;

#[derive(Default)]
pub(crate) struct KeptStreams(Mutex<BTreeMap<Settings, VecDeque<SharedStream>>>);

impl KeptStreams {
    /// One stream for each of `wanted`.
    pub(crate) fn provide(
        &self,
        driver: &Arc<dyn Driver>,
        wanted: impl Iterator<Item = Settings>,
    ) -> Result<Vec<SharedStream>, Error> {
        let mut kept = self.0.lock().expect("measuring does not panic");
        let mut spare = std::mem::take(&mut *kept);
        let provide = |settings: Settings| {
            let stream = match spare.get_mut(&settings).and_then(VecDeque::pop_front) {
                Some(stream) => stream,
                None => {
                    driver.bind(settings.gpu)?;
                    Arc::new(handles::stream(driver, settings.non_blocking, settings.priority)?)
                }
            };
            kept.entry(settings).or_default().push_back(stream.clone());
            Ok(stream)
        };
        wanted.map(provide).collect()
    }
}
