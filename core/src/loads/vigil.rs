//! The leader's decision, once a window, whether load calls for a rebalance.

use super::Meter;
use super::series::LASTING;
use crate::leader::problem::Loads;
use crate::leader::strategy::load::{Search, busiest, unevenness};
use crate::{DEFAULT_WEIGHT, Rebalance};

/// It acts beyond this many times the yardstick, and only where that gains this factor.
const WIDE_BAND: f64 = 1.25;
const LEAST_GAIN: f64 = 1.1;
/// A group whose busiest member has less load than this is left alone.
const TRICKLE: f64 = 1.0;
const WINDOWS_BETWEEN_ACTS: u64 = 5;
/// An assignment is often made from few samples. Left near the wide band, noise would take it across at some
/// random time. So when the means have become sure it is held to the narrow band, once.
const WINDOWS_BEFORE_REVIEW: u64 = 20;

#[derive(Default)]
pub(crate) struct Vigil {
    /// Whether the latest result is the group's present assignment.
    pub knows_group: bool,
    calm_until: u64,
    review_at: Option<u64>,
    /// The rounds that a review brings about need none.
    reviewed_until: u64,
    /// Windows measured since the last assignment.
    windows: usize,
    /// The last window found something to gain.
    has_warned: bool,
    loads: Loads,
    samples: Loads,
    search: Search,
    trial: Vec<u32>,
}

impl Vigil {
    /// `calm_windows` is what the leader said.
    pub fn note_assignment(&mut self, has_led: bool, calm_windows: u8, now: u64, window_ms: u64) {
        (self.knows_group, self.windows) = (has_led, 0);
        self.review_at = (now >= self.reviewed_until).then_some(now + WINDOWS_BEFORE_REVIEW * window_ms);
        if !has_led {
            self.calm_until = now + u64::from(calm_windows).min(WINDOWS_BETWEEN_ACTS) * window_ms;
        }
    }

    /// For a successor.
    pub fn calm_windows(&self, now: u64, window_ms: u64) -> u8 {
        self.calm_until.saturating_sub(now).div_ceil(window_ms) as u8
    }

    /// `last` is the latest result, if there is one.
    pub fn must_act(&mut self, last: Option<Rebalance>, meter: &Meter, now: u64, window_ms: u64) -> bool {
        self.windows += 1;
        let is_review = self.review_at.is_some_and(|time| time.max(self.calm_until) <= now);
        let would_gain = match last.filter(|_| self.knows_group) {
            Some(last) => last.handover.withheld_count == 0 && self.would_gain(last, meter, is_review),
            // A static leader that has returned learns who has what only from a rebalance.
            None => self.windows >= LASTING,
        };
        // A change that began within a window shows in some partitions a window later than in others.
        let is_sure = std::mem::replace(&mut self.has_warned, would_gain) || is_review;
        let acts = would_gain && is_sure && now >= self.calm_until;
        if acts {
            (self.calm_until, self.has_warned) = (now + WINDOWS_BETWEEN_ACTS * window_ms, false);
        }
        if is_review {
            (self.review_at, self.reviewed_until) = (None, self.calm_until);
        }
        acts
    }

    fn would_gain(&mut self, last: Rebalance, meter: &Meter, is_review: bool) -> bool {
        let Rebalance { options, group, problem, handover, .. } = last;
        let Self { loads, samples, search, trial, .. } = self;
        let gauges = || {
            problem.order.topics.iter().flat_map(|topic| {
                let gauges = meter.gauges_of(&group.topic_names[topic.id.0]);
                gauges
                    .filter_map(|(number, gauge)| Some((problem.order.locate((topic.id, number))?.1, gauge)))
            })
        };
        // The next windows will tell more than an estimate.
        let young = gauges().filter(|(_, gauge)| gauge.is_young()).count();
        if young > 0 && self.windows <= LASTING {
            return false;
        }
        let known = || gauges().filter(|(_, gauge)| gauge.series.is_known());
        loads.fill(group, &problem.order, options, known().map(|(index, gauge)| (index, gauge.series.mean)));
        let current = &handover.target;
        if loads.is_empty() || busiest(problem, &loads.of, current) * f64::from(DEFAULT_WEIGHT) < TRICKLE {
            return false;
        }
        let before = search.judge(problem, &loads.of, current);
        if !is_review && before <= WIDE_BAND {
            return false;
        }
        let after = search.try_from(problem, &loads.of, current, trial);
        if is_review {
            return trial != current;
        }
        // Topics that change together may be noticed a window apart, and the means are askew in between.
        let gains_in = |window: usize| {
            let rates = known().map(|(index, gauge)| match gauge.series.has_recent() {
                true => (index, gauge.series.recent[window]),
                false => (index, gauge.series.mean),
            });
            samples.fill(group, &problem.order, options, rates);
            let of = |target: &[u32]| unevenness(problem, &samples.of, target);
            of(trial) < of(current)
        };
        after * LEAST_GAIN <= before && (0..LASTING).all(gains_in)
    }
}
