//! Lets the advisor's planner sample and run a job that Python owns.
//!
//! It stays on the caller's thread, whose current stream and autocast the job depends on.

use std::ops::Range;

use lanecast_library::{
    advisor::live::{self, Budget, Conditions, Cut, Measurement, Shape},
    embedding,
    model::{self, Bytes, Format, Time},
};
use pyo3::prelude::*;

use crate::errors::InputError;

/// Rows, buffers and order.
type PythonCut = (u64, u32, &'static str);

#[pyclass]
pub(crate) struct Planner(live::Planner);

#[pymethods]
impl Planner {
    /// `wishes` is a request to tune, of which the search counts.
    #[new]
    fn new(py: Python<'_>, job: Py<PyAny>, shape: [u64; 5], wishes: &str) -> Result<Self, Failure> {
        let [_, row, gpu_memory, free_memory, staging_room] = shape.map(Bytes::new);
        let shape = Shape { rows: shape[0], row, gpu_memory, free_memory, staging_room };
        let wishes = embedding::search_of(wishes)?;
        Ok(Self(py.detach(|| live::Planner::new(&mut Job(job), shape, wishes))?))
    }

    /// The plan, its measured time in microseconds, and the number of plans that were timed.
    fn choose(
        &mut self,
        py: Python<'_>,
        job: Py<PyAny>,
        conditions: PythonConditions,
        budget: [f64; 3],
    ) -> Result<(PythonCut, Option<f64>, usize), Failure> {
        let [start, length, start_up] = budget.map(seconds);
        let (conditions, budget) = (conditions.read()?, Budget { start, length, start_up });
        let choice = py.detach(|| self.0.choose(&mut Job(job), &conditions, budget))?;
        Ok((for_python(choice.cut), choice.measured.map(Time::micros), choice.timed_plans))
    }

    /// The plan that is predicted to be best, and its time in microseconds.
    fn best(
        &self,
        py: Python<'_>,
        conditions: PythonConditions,
    ) -> Result<(PythonCut, f64), Failure> {
        let conditions = conditions.read()?;
        let (cut, time) = py.detach(|| self.0.plans(&conditions))?[0];
        Ok((for_python(cut), time.micros()))
    }

    /// The job as it was sampled, as the JSON of a pipeline.
    fn pipeline(&self, data: &str) -> Result<String, Failure> {
        Ok(Format::Json.write(&self.0.pipeline(&Format::Json.parse(data)?))?)
    }

    fn most_rows(&self) -> u64 {
        self.0.most_rows()
    }
}

/// A request to tune, of which the machine counts, and the JSON of the data's description.
#[derive(FromPyObject)]
struct PythonConditions(String, String);

impl PythonConditions {
    fn read(self) -> Result<Conditions, Failure> {
        let Self(machine, data) = self;
        Ok(Conditions {
            profile: embedding::profile_of(&machine)?,
            data: Format::Json.parse(&data)?,
        })
    }
}

/// An object with the methods of the same names.
struct Job(Py<PyAny>);

impl live::Job for Job {
    type Error = Failure;

    fn now(&self) -> Result<Time, Failure> {
        Python::attach(|py| Ok(seconds(self.0.call_method0(py, "now")?.extract(py)?)))
    }

    fn sample(&mut self, rows: Range<u64>) -> Result<Option<Measurement>, Failure> {
        let sample: Option<(f64, f64, bool, f64, u64, u64)> = Python::attach(|py| {
            self.0.call_method1(py, "sample", (rows.start, rows.end))?.extract(py)
        })?;
        Ok(sample.map(|(kernels, host, waits, setup, peak, output)| Measurement {
            kernels: kernel_time(kernels),
            host: seconds(host),
            waits,
            setup: seconds(setup),
            peak: Bytes::new(peak),
            output_row: Bytes::new(output.div_ceil(rows.end - rows.start)),
        }))
    }

    fn glance(&mut self, rows: Range<u64>) -> Result<Option<(Time, Bytes)>, Failure> {
        let glance: Option<(f64, u64)> = Python::attach(|py| {
            self.0.call_method1(py, "glance", (rows.start, rows.end))?.extract(py)
        })?;
        Ok(glance.map(|(kernels, output)| (kernel_time(kernels), Bytes::new(output))))
    }

    fn run(&mut self, cut: Cut) -> Result<bool, Failure> {
        Python::attach(|py| Ok(self.0.call_method1(py, "run", for_python(cut))?.extract(py)?))
    }
}

fn seconds(seconds: f64) -> Time {
    Time::from_micros(seconds * 1e6)
}

/// A clock can be too coarse for a chunk, but no kernel takes no time.
fn kernel_time(measured: f64) -> Time {
    seconds(measured).max(Time::from_nanos(1))
}

fn for_python(cut: Cut) -> PythonCut {
    (cut.rows, cut.buffers, cut.order.into())
}

/// What the job raised, or an `InputError`.
struct Failure(PyErr);

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<model::Error> for Failure {
    fn from(error: model::Error) -> Self {
        Self(InputError::new_err(error.to_string()))
    }
}

impl From<lanecast_library::Error> for Failure {
    fn from(error: lanecast_library::Error) -> Self {
        Self(InputError::new_err(error.to_string()))
    }
}

impl From<Failure> for PyErr {
    fn from(Failure(error): Failure) -> Self {
        error
    }
}
