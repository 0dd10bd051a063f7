//! Reads a trace, or all the traces of a folder side by side.

use std::path::Path;

use rayon::prelude::*;

use crate::{
    Error,
    recording::Recording,
    source::{self, Progress, Watch, traces_in},
};

const NO_ACTIVITY: &str = "the trace has no GPU activity: 0 kernels, copies and memsets; record it with ProfilerActivity.CUDA or `nsys profile --trace=cuda`";

pub(crate) struct File {
    /// Without its folder. A file that was given by itself has none.
    pub(crate) name: Option<String>,
    pub(crate) recording: Recording,
}

impl File {
    /// Refused if it has nothing to model.
    pub(crate) fn alone(recording: Recording) -> Result<Self, Error> {
        refuse_other_vendor(&recording)?;
        if recording.activities.is_empty() {
            return Err(Error::NothingToModel(NO_ACTIVITY.into()));
        }
        Ok(Self { name: None, recording })
    }
}

/// With a warning for each file of a folder that is left out.
pub(crate) fn read(path: &Path, watch: Watch) -> Result<(Vec<File>, Vec<String>), Error> {
    if !path.is_dir() {
        let recording = source::read(path, &Progress::over(&[path.into()], watch))?;
        return Ok((vec![File::alone(recording)?], Vec::new()));
    }
    let paths = traces_in(path)?;
    let progress = Progress::over(&paths, watch);
    let read = |path: &Path| {
        let recording = source::read(path, &progress)?;
        refuse_other_vendor(&recording).map(|()| recording)
    };
    let recordings: Vec<_> = paths.par_iter().with_max_len(1).map(|path| read(path)).collect();

    let (mut files, mut left_out) = (Vec::new(), Vec::new());
    for (path, recording) in paths.iter().zip(recordings) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let named = |error| Error::InFile(name.clone(), Box::new(error));
        match recording {
            // A serving engine's front end writes such a trace beside its workers'.
            Ok(recording) if recording.activities.is_empty() => {
                left_out.push(named(Error::NothingToModel(NO_ACTIVITY.into())));
            }
            Ok(recording) => files.push(File { name: Some(name), recording }),
            Err(error @ (Error::Foreign(_) | Error::NeedsExport(_) | Error::OtherKind(_))) => {
                left_out.push(named(error));
            }
            Err(error) => return Err(named(error)),
        }
    }
    if files.is_empty() {
        let none = "the folder has no traces directly inside it";
        return Err(left_out.into_iter().next().unwrap_or_else(|| Error::NoJob(none.into())));
    }
    let warnings = left_out.iter().map(|reason| format!("Left out of the job is {reason}."));
    Ok((files, warnings.collect()))
}

fn refuse_other_vendor(recording: &Recording) -> Result<(), Error> {
    let (operations, calls) = (recording.activities.len(), recording.foreign_calls);
    if calls == 0 {
        return Ok(());
    }
    let gpu =
        recording.gpus.values().next().map_or("HIP, or another runtime", |gpu| &gpu.size.model);
    Err(Error::NothingToModel(format!(
        "the trace is from another vendor's GPU ({gpu}): its {operations} operations and {calls} calls are not CUDA's"
    )))
}
