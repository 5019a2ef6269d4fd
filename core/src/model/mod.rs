//! What the leader, the member and the coordinator share.

pub(crate) mod buffers;
pub(crate) mod cause;
pub(crate) mod error;
pub mod file;
pub(crate) mod group;
pub(crate) mod metrics;
pub(crate) mod options;
pub(crate) mod stats;
