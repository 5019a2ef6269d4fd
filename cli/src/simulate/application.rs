//! When a consumer's application is inside poll, which is where it has no record in hand and its
//! listeners run.

use std::ops::Range;

pub struct Application {
    batch_ms: u64,
    /// While it has partitions to read it polls at this time, and then once a batch.
    pub batches_from: u64,
    /// It is away from poll for this span.
    pub busy: Range<u64>,
    /// A poll that takes part in a rebalance lasts until the requests that it made are answered.
    pub is_waiting: bool,
}

impl Application {
    pub fn new(batch_ms: u64, now: u64) -> Self {
        Self { batch_ms, batches_from: now, busy: 0..0, is_waiting: false }
    }

    pub fn keep_busy(&mut self, now: u64, until: u64) {
        if !self.busy.contains(&now) {
            self.busy.start = now;
        }
        self.busy.end = self.busy.end.max(until);
    }

    /// It drops what it was doing, and stays in the consumer from now on.
    pub fn close(&mut self) {
        (self.batch_ms, self.busy) = (0, 0..0);
    }

    pub fn silent_ms(&self, now: u64) -> u64 {
        if self.busy.contains(&now) { now - self.busy.start } else { 0 }
    }

    /// With nothing to read it waits inside poll.
    pub fn next_poll(&self, now: u64, has_partitions: bool) -> u64 {
        if now <= self.busy.end || !has_partitions || self.is_waiting || self.batch_ms == 0 {
            return now.max(self.busy.end);
        }
        let first = self.batches_from.max(self.busy.end);
        first + now.saturating_sub(first).next_multiple_of(self.batch_ms)
    }
}
