//! The one place where the core's errors and panics become Python exceptions.

use pyo3::prelude::*;
use stickyrack_core::{Error, Result, bridge};

/// The subclass of `StickyrackError` for this error.
pub fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let arguments = (error.kind().name(), error.to_string());
    py.import("stickyrack._errors")
        .and_then(|errors| errors.call_method1("from_code", arguments))
        .map_or_else(|failure| failure, PyErr::from_value)
}

/// Runs `work` without the GIL. PyO3 would make a panic a `BaseException`, which
/// `except Exception` misses; here it becomes an `InternalError`.
pub fn guarded<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| bridge::guard(work)).map_err(|error| raise(py, &error))
}
