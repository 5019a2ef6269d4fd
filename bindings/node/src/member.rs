//! One consumer's `Member`. node/src/group/raw.ts has the types of its events and commands.

mod command;
mod event;
mod values;
pub mod workers;

use napi_derive::napi;
use stickyrack_core::Sample;
use stickyrack_core::member::Member;

use crate::assignor::{Counter, Report};
use crate::{Result, guard, parse_options};
use command::RawCommand;
use event::RawEvent;
use values::RawIdentity;

#[napi(object, object_from_js = false)]
pub struct RawSample {
    pub name: String,
    pub help: String,
    pub cause: Option<String>,
    pub value: f64,
}

impl From<Sample> for RawSample {
    fn from(Sample { name, help, cause, value }: Sample) -> Self {
        Self { name: name.into(), help: help.into(), cause: cause.map(String::from), value }
    }
}

#[napi]
pub struct RawGroupMember {
    member: Member,
}

#[napi]
impl RawGroupMember {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: Vec<(String, String)>) -> Result<Self> {
        guard(|| Ok(Self { member: Member::new(parse_options(&options)?) }))
    }

    #[napi(catch_unwind)]
    pub fn handle(&mut self, now_ms: f64, event: RawEvent) -> Result<()> {
        guard(|| event.lend(|event| self.member.handle(now_ms as u64, event)))
    }

    #[napi(catch_unwind)]
    pub fn poll_command(&mut self) -> Result<Option<RawCommand>> {
        guard(|| Ok(self.member.poll_command().map(RawCommand::from)))
    }

    #[napi(catch_unwind)]
    pub fn deadline(&self) -> Result<f64> {
        guard(|| Ok(self.member.deadline().map_or(f64::INFINITY, |deadline| deadline as f64)))
    }

    #[napi(catch_unwind)]
    pub fn deliver_until(&self) -> Result<f64> {
        guard(|| Ok(self.member.deliver_until() as f64))
    }

    #[napi(catch_unwind)]
    pub fn identity(&self) -> Result<RawIdentity> {
        guard(|| Ok(self.member.identity().into()))
    }

    #[napi(catch_unwind)]
    pub fn is_joining(&self) -> Result<bool> {
        guard(|| Ok(self.member.is_joining()))
    }

    #[napi(catch_unwind)]
    pub fn report(&mut self, elapsed_ms: f64) -> Result<Option<Report>> {
        guard(|| Ok(self.member.report(elapsed_ms).map(Report::from)))
    }

    #[napi(catch_unwind)]
    pub fn group_file(&self) -> Result<Option<String>> {
        guard(|| Ok(self.member.assignor().last().map(|rebalance| rebalance.group_file())))
    }

    #[napi(catch_unwind)]
    pub fn stats(&self, now_ms: f64) -> Result<Vec<Counter>> {
        guard(|| Ok(Counter::all(self.member.assignor(), now_ms)))
    }

    #[napi(catch_unwind)]
    pub fn metrics(&self, now_ms: f64) -> Result<Vec<RawSample>> {
        guard(|| Ok(self.member.metrics(now_ms as u64).into_iter().map(RawSample::from).collect()))
    }
}
