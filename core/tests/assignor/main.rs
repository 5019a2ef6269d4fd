//! The assignors, through the public API alone.

mod groups;
mod model;
mod optimal;
mod oracle;
mod promises;
#[path = "../support/random.rs"]
mod random;
mod run;
