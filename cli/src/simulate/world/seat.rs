//! A member through all of its processes.

use crate::simulate::scenario::{Claims, Setup};

#[derive(Default)]
pub struct Seat {
    /// The process that runs, and has not been told to stop. It may be retiring.
    pub process: Option<usize>,
    /// What it runs as, now or when it next starts.
    pub setup: Option<Setup>,
    /// What its next process remembers.
    pub claims: Option<Claims>,
    pub starts_at: Option<u64>,
    pub heartbeats: u64,
}

impl Seat {
    pub fn prepare(&mut self, setup: Setup, claims: Option<Claims>) {
        (self.setup, self.claims) = (Some(setup), claims);
    }

    /// A member that is only starting up wants its topics read already.
    pub fn wanted_topics(&self) -> &[usize] {
        match &self.setup {
            Some(setup) if self.process.is_some() || self.starts_at.is_some() => &setup.topics,
            _ => &[],
        }
    }
}
