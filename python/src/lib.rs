//! `lanecast._native` runs the commands inside a Python process.

#[allow(unsafe_code, reason = "tensors are given by their addresses")]
mod crew;
mod errors;
mod planner;
mod worker;

use pyo3::pymodule;

#[pymodule]
mod _native {
    use std::{
        ffi::OsString,
        sync::{Arc, Mutex, PoisonError},
    };

    use lanecast_catalogue::name_for_model;
    use lanecast_library::{Request, embedding, model::Bytes};
    use pyo3::{exceptions::PyRuntimeError, prelude::*};

    #[pymodule_export]
    use crate::{crew::Crew, planner::Planner};
    use crate::{
        errors::{InputError, OutputError},
        worker::interruptibly,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A result's page, which is drawn when it is first rendered.
    #[pyclass(frozen)]
    struct Page(Arc<Mutex<lanecast_library::Page>>);

    #[pymethods]
    impl Page {
        fn render(&self, py: Python<'_>) -> PyResult<String> {
            let page = Arc::clone(&self.0);

            let render = move || page.lock().unwrap_or_else(PoisonError::into_inner).to_html();
            interruptibly(py, render)?.map_err(|error| PyRuntimeError::new_err(error.to_string()))
        }
    }

    /// Answers a request with its views as JSON, and its page. One that needs a GPU gets no answer.
    #[pyfunction]
    fn reply(py: Python<'_>, request: String) -> PyResult<Option<(String, Option<Page>)>> {
        interruptibly(py, move || {
            let request = Request::from_json(&request);
            if request.as_ref().is_ok_and(Request::needs_gpu) {
                return None;
            }
            let (views, page) = embedding::views(request);
            Some((views.to_string(), page.map(|page| Page(Arc::new(Mutex::new(page))))))
        })
    }

    #[pyfunction]
    fn save_layers(json: &str, file: std::path::PathBuf) -> PyResult<()> {
        let saved = embedding::save_layers(json, &file.into());
        saved.map_err(|error| OutputError::new_err(error.to_string()))
    }

    #[pyfunction]
    fn schemas() -> String {
        embedding::schemas().to_string()
    }

    #[pyfunction]
    fn completions(shell: &str) -> PyResult<String> {
        lanecast::completions(shell).map_err(InputError::new_err)
    }

    /// Runs a command as the whole process, and gives its exit status.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>, how_to_get_gpu: &str) -> u8 {
        py.detach(|| lanecast::run(arguments, Some(how_to_get_gpu)))
    }

    /// The built-in profile that is named after a GPU's model.
    #[pyfunction]
    fn built_in_for(model: &str) -> Option<String> {
        name_for_model(model)
    }

    /// Reads a size as the options do.
    #[pyfunction]
    fn size_in_bytes(text: &str) -> PyResult<u64> {
        text.parse().map(Bytes::get).map_err(|error| InputError::new_err(error.to_string()))
    }

    /// The file of this machine's default profile, if one is saved.
    #[pyfunction]
    fn default_profile() -> Option<std::path::PathBuf> {
        lanecast_library::default_profile()
    }
}
