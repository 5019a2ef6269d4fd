//! Each partition's load: its rate, known or estimated, times its topic's cost.

use super::Order;

use crate::model::buffers::{footprint, refill};
use crate::model::group::Group;
use crate::wire::Reading;
use crate::{Balance, Options};

/// An estimate is never less than this share of the mean, and so never zero.
const LEAST_ESTIMATE: f64 = 0.01;

#[derive(Default)]
pub(crate) struct Loads {
    /// Empty if nothing is known to have any load.
    pub of: Vec<f64>,
    /// The rates that were given, and not estimated.
    pub rates: Vec<Option<f64>>,
    /// The best of what members sent. Empty if none did under `balance=count`.
    pub readings: Vec<Option<Reading>>,
}
footprint!(Loads: of, rates, readings);

impl Loads {
    pub fn is_empty(&self) -> bool {
        self.of.is_empty()
    }

    pub(super) fn build(&mut self, group: &Group, order: &Order, options: &Options) {
        let mut readings = std::mem::take(&mut self.readings);
        let is_wanted = options.balance == Balance::Load || !group.readings.is_empty();
        refill(&mut readings, if is_wanted { order.partitions } else { 0 }, None);
        for (sent, is_own) in [(&group.readings, false), (&group.own_readings, true)] {
            for (index, reading) in
                sent.iter().filter_map(|&(it, reading)| Some((order.locate(it)?.1, reading)))
            {
                // The leader may have called this rebalance for a change that others see only in a moment.
                let overrules = is_own && reading.is_fresh();
                readings[index] = Some(reading).max(readings[index].filter(|_| !overrules));
            }
        }
        let sent = readings.iter().enumerate().filter_map(|(index, it)| Some((index, (*it)?.rate())));
        let stated = group.rates.iter().filter_map(|&(it, rate)| Some((order.locate(it)?.1, rate)));
        self.fill(group, order, options, sent.chain(stated));
        self.readings = readings;
    }

    /// An unknown rate is taken for the mean of its topic's known ones, or else of all.
    pub fn fill(
        &mut self,
        group: &Group,
        order: &Order,
        options: &Options,
        known: impl Iterator<Item = (usize, f64)>,
    ) {
        let mut known = known.peekable();
        refill(&mut self.rates, known.peek().map_or(0, |_| order.partitions), None);
        known.for_each(|(index, rate)| self.rates[index] = Some(rate));
        self.of.clear();
        let Some(overall) = mean(&self.rates).filter(|&it| it > 0.0) else { return };
        for topic in &order.topics {
            let (rates, cost) =
                (&self.rates[topic.partitions()], options.cost(&group.topic_names[topic.id.0]));
            let estimate = mean(rates).unwrap_or(overall).max(overall * LEAST_ESTIMATE);
            self.of.extend(rates.iter().map(|rate| rate.unwrap_or(estimate) * cost));
        }
        if !self.of.iter().any(|load| load.is_normal()) {
            self.of.clear();
        }
    }
}

fn mean(rates: &[Option<f64>]) -> Option<f64> {
    let (count, sum) =
        rates.iter().flatten().fold((0.0, 0.0), |(count, sum), rate| (count + 1.0, sum + rate));
    (count > 0.0).then(|| sum / count)
}
