//! `stickyrack._native`, the private bridge behind the Python package. It converts, and decides
//! nothing. Its types are in `python/stickyrack/_native.pyi`.

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    Ok(())
}
