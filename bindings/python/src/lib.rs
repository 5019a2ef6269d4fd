//! `stickyrack._native`, the private bridge behind the Python package. It converts, and decides
//! nothing. Its types are in `python/stickyrack/_native.pyi`.

#![forbid(unsafe_code)]

mod assignor;
mod coordinator;
mod errors;
mod input;
mod member;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use stickyrack_core::{Limit, file, wire};

use crate::errors::guarded;

#[pyfunction]
fn assign_json(group_file: &str, options: &Bound<'_, PyDict>) -> PyResult<String> {
    let py = options.py();
    let options = input::options(options)?;
    guarded(py, || file::assign_json(group_file, &options))
}

#[pyfunction]
fn check_limits(py: Python<'_>, members: usize, partitions: usize, subscriptions: usize) -> PyResult<()> {
    guarded(py, || {
        Limit::MEMBERS.check(members)?;
        Limit::PARTITIONS.check(partitions)?;
        Limit::SUBSCRIPTIONS.check(subscriptions)
    })
}

#[pyfunction]
fn subscribed_topics(subscriptions: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let py = subscriptions.py();
    let subscriptions: Vec<PyBackedBytes> = input::items(subscriptions, "subscriptions")?;
    guarded(py, || {
        let topics = wire::subscribed_topics(subscriptions.iter().map(|bytes| &**bytes));
        Ok(topics.into_iter().map(str::to_owned).collect())
    })
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", stickyrack_core::VERSION)?;
    module.add_function(wrap_pyfunction!(assign_json, module)?)?;
    module.add_function(wrap_pyfunction!(check_limits, module)?)?;
    module.add_function(wrap_pyfunction!(subscribed_topics, module)?)?;
    module.add_class::<assignor::Assignor>()?;
    module.add_class::<coordinator::Coordinator>()?;
    module.add_class::<member::Member>()?;
    module.add_class::<member::Runner>()?;
    Ok(())
}
