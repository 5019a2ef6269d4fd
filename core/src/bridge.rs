//! What every binding needs at its boundary.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Error, ErrorKind, Result};

/// Runs `work`, turning a panic into [`ErrorKind::Internal`].
///
/// An [`Assignor`](crate::Assignor) stays usable afterwards: each rebalance refills its buffers.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::new(ErrorKind::Internal, format!("internal error in stickyrack: {cause}")))
    })
}

/// Panics, so that each binding's tests can show that no panic crosses its boundary.
pub fn force_panic() -> ! {
    panic!("forced panic")
}
