//! A consumer's counters, and the leader's log line.

use std::fmt::Write;

use crate::{Cause, Strategy};

pub(crate) const COUNTERS: usize = 12;
const MINUTE_MS: u64 = 60_000;
const MINUTES: usize = 60;

/// One line for the host's log. Names in it are quoted and escaped, so it stays one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub line: String,
    pub has_warnings: bool,
}

/// What one rebalance did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    pub members: usize,
    pub partitions: usize,
    /// Partitions whose owner, or else whose home, is not their target.
    pub moved: usize,
    pub withheld: usize,
    pub remote: usize,
    pub off_leader: usize,
}

impl Figures {
    pub(super) fn share(self, count: usize) -> f64 {
        count as f64 / self.partitions.max(1) as f64
    }
}

pub(crate) struct Stats {
    rebalances: u64,
    /// By the cause's number, and at 0 those whose cause is unknown.
    pub(super) by_cause: [u64; Cause::ALL.len() + 1],
    last_ms: Option<u64>,
    /// A ring of (minute, rebalances in it).
    recent: [(u64, u32); MINUTES],
    pub joining_since: Option<u64>,
    pub(super) joining_ms: u64,
    pub(super) last_joining_ms: u64,
    pub lost: u64,
    pub commit_failures: u64,
    pub(super) led: u64,
    pub(super) figures: Figures,
    pub(super) elapsed_ms: f64,
    pub(super) warnings: usize,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            rebalances: 0,
            by_cause: Default::default(),
            last_ms: None,
            recent: [(0, 0); MINUTES],
            joining_since: None,
            joining_ms: 0,
            last_joining_ms: 0,
            lost: 0,
            commit_failures: 0,
            led: 0,
            figures: Figures::default(),
            elapsed_ms: 0.0,
            warnings: 0,
        }
    }
}

impl Stats {
    pub fn count_rebalance(&mut self, cause: Option<Cause>, now_ms: u64) {
        self.by_cause[cause.map_or(0, |cause| cause as usize)] += 1;
        self.last_joining_ms = self.joining_since.take().map_or(0, |since| now_ms.saturating_sub(since));
        self.joining_ms = self.joining_ms.saturating_add(self.last_joining_ms);
        self.rebalances += 1;
        self.last_ms = Some(now_ms);
        let minute = now_ms / MINUTE_MS;
        let slot = &mut self.recent[(minute % MINUTES as u64) as usize];
        *slot = (minute, if slot.0 == minute { slot.1.saturating_add(1) } else { 1 });
    }

    pub fn report(
        &mut self,
        strategy: Strategy,
        figures: Figures,
        changes: &str,
        warnings: &[String],
        elapsed_ms: f64,
    ) -> Report {
        self.led += 1;
        (self.figures, self.elapsed_ms, self.warnings) = (figures, elapsed_ms, warnings.len());
        let Figures { members, partitions, moved, withheld, .. } = figures;
        let [remote, off_leader] =
            [figures.remote, figures.off_leader].map(|count| figures.share(count) * 100.0);
        let mut line = format!(
            "stickyrack {strategy}: members={members} partitions={partitions} moved={moved} \
             withheld={withheld} remote={remote:.1}% off_leader={off_leader:.1}% time={elapsed_ms:.2}ms{changes}"
        );
        for warning in warnings {
            let _ = write!(line, "; warning: {warning}");
        }
        Report { line, has_warnings: !warnings.is_empty() }
    }

    pub(super) fn seconds_since_rebalance(&self, now_ms: u64) -> f64 {
        self.last_ms.map_or(-1.0, |last| (now_ms.saturating_sub(last) / 1000) as f64)
    }

    pub fn read(&self, now_ms: u64) -> [(&'static str, f64); COUNTERS] {
        let is_recent = |minute: u64| (now_ms / MINUTE_MS).saturating_sub(minute) < MINUTES as u64;
        let last_hour =
            self.recent.iter().filter(|slot| is_recent(slot.0)).map(|slot| f64::from(slot.1)).sum();
        [
            ("rebalance-total", self.rebalances as f64),
            ("rebalance-rate-per-hour", last_hour),
            ("last-rebalance-seconds-ago", self.seconds_since_rebalance(now_ms)),
            ("led-total", self.led as f64),
            ("members", self.figures.members as f64),
            ("partitions", self.figures.partitions as f64),
            ("moved", self.figures.moved as f64),
            ("withheld", self.figures.withheld as f64),
            ("remote-share", self.figures.share(self.figures.remote)),
            ("off-leader-share", self.figures.share(self.figures.off_leader)),
            ("assign-time-ms", self.elapsed_ms),
            ("warnings", self.warnings as f64),
        ]
    }
}
