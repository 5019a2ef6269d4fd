//! The member through its public API: scripted exchanges, and seeded simulations against the coordinator.

#[path = "../support/allocator.rs"]
mod allocator;
mod books;
mod days;
mod reporting;
mod script;
mod scripted;
mod simulation;
#[path = "../support/skewed.rs"]
mod skewed;
mod working;
