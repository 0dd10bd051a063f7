//! These exceptions are defined in Python, and raised here.

pyo3::import_exception!(lanecast._errors, InputError);
pyo3::import_exception!(lanecast._errors, OutputError);
