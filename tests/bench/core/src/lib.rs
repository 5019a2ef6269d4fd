//! Groups generated from a seed, and a leader's step over them from bytes to bytes.

pub mod catalogue;
pub mod leader;
pub mod quality;
#[path = "../../../../core/tests/support/random.rs"]
mod random;
pub mod workload;
