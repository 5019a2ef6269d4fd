//! The addon behind the npm package. It is private: node/src checks every argument first, and
//! turns the errors thrown here into `StickyrackError`.

pub mod assignor;
pub mod coordinator;
pub mod member;

use napi::bindgen_prelude::Uint8ArraySlice;
use napi_derive::napi;
use stickyrack_core::{Limit, Options, bridge, file, wire};

/// A failure is thrown with the core's name for its kind as `code`.
pub type Result<T> = napi::Result<T, &'static str>;

/// Every call into the core goes through here, so that a panic is an `internal` error.
fn guard<T>(work: impl FnOnce() -> stickyrack_core::Result<T>) -> Result<T> {
    bridge::guard(work).map_err(|error| napi::Error::new(error.kind().name(), error.to_string()))
}

fn parse_options(pairs: &[(String, String)]) -> stickyrack_core::Result<Options> {
    Options::parse(pairs.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}

#[napi(catch_unwind)]
pub fn version() -> &'static str {
    stickyrack_core::VERSION
}

#[napi(catch_unwind)]
pub fn assign_json(group_file: String, options: Vec<(String, String)>) -> Result<String> {
    guard(|| file::assign_json(&group_file, &parse_options(&options)?))
}

#[napi(catch_unwind)]
pub fn subscribed_topics(subscriptions: Vec<Uint8ArraySlice<'_>>) -> Result<Vec<String>> {
    guard(|| {
        let topics = wire::subscribed_topics(subscriptions.iter().map(|bytes| &**bytes));
        Ok(topics.into_iter().map(str::to_owned).collect())
    })
}

#[napi(catch_unwind)]
pub fn check_size(members: f64, partitions: f64, subscriptions: f64) -> Result<()> {
    guard(|| {
        Limit::MEMBERS.check(members as usize)?;
        Limit::PARTITIONS.check(partitions as usize)?;
        Limit::SUBSCRIPTIONS.check(subscriptions as usize)
    })
}

/// Lets the tests fail through the boundary on purpose.
#[napi(catch_unwind)]
pub fn force_panic() -> Result<()> {
    guard(|| bridge::force_panic())
}
