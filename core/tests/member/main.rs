//! The member through its public API: scripted exchanges, and seeded simulations against the coordinator.

#[path = "../support/allocator.rs"]
mod allocator;
mod reporting;
mod script;
mod scripted;
mod simulation;
