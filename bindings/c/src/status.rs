//! The one place where errors and panics become status codes.

use stickyrack_core::{Error, ErrorKind, bridge};

use crate::stickyrack_buffer;

/// How a call ended. The numbers never change.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum stickyrack_status {
    STICKYRACK_OK = 0,
    /// An unknown option or value, or one that the strategy cannot honour.
    STICKYRACK_INVALID_OPTION = 1,
    /// A null pointer, text that is not UTF-8, or input that makes no sense.
    STICKYRACK_INVALID_INPUT = 2,
    /// The input is larger than a documented limit.
    STICKYRACK_LIMIT_EXCEEDED = 3,
    /// The handle was freed, or never made.
    STICKYRACK_CLOSED = 4,
    /// A bug in stickyrack. Free the handle: it answers nothing else from now on.
    STICKYRACK_INTERNAL = 5,
}

impl From<ErrorKind> for stickyrack_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::InvalidOption => Self::STICKYRACK_INVALID_OPTION,
            ErrorKind::InvalidInput => Self::STICKYRACK_INVALID_INPUT,
            ErrorKind::LimitExceeded => Self::STICKYRACK_LIMIT_EXCEEDED,
            ErrorKind::Closed => Self::STICKYRACK_CLOSED,
            ErrorKind::Internal => Self::STICKYRACK_INTERNAL,
        }
    }
}

/// Runs the body of an exported function. A failure's message goes to `error`, unless that is null.
pub(crate) unsafe fn call(
    error: *mut stickyrack_buffer,
    body: impl FnOnce() -> Result<(), Error>,
) -> stickyrack_status {
    let Err(failure) = bridge::guard(body) else {
        return stickyrack_status::STICKYRACK_OK;
    };
    // SAFETY: the caller passes null or a buffer of its own.
    if let Some(error) = unsafe { error.as_mut() } {
        error.set(failure.to_string().as_bytes());
    }
    failure.kind().into()
}
