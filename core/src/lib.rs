//! Every decision that stickyrack makes. No I/O, clock, threads or global state.

#![forbid(unsafe_code)]
#![allow(dead_code)]

pub mod bridge;
pub mod coordinator;
mod error;
mod options;

pub use error::{Error, ErrorKind, Result};
pub use options::{DEFAULT_WEIGHT, Locality, MAX_WEIGHT, Options, Spread, Strategy};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
