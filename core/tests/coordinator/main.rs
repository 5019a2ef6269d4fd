//! The coordinator through its public API. tests/differential compares it with a real broker.

#[path = "../support/allocator.rs"]
mod allocator;
mod driver;
mod faults;
mod protocol;
mod snapshots;
mod timeouts;
