//! The assignors, through the public API alone.

mod bytes;
mod cases;
mod files;
mod groups;
mod ledger;
mod loads;
mod model;
mod nearness;
mod optimal;
mod oracle;
mod profiles;
mod promises;
#[path = "../support/random.rs"]
mod random;
mod range;
mod released;
mod reports;
mod run;
#[path = "../support/skewed.rs"]
mod skewed;
mod vectors;
