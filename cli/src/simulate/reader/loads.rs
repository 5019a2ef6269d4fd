//! The file's `loads`, and the events that change them.

use super::{Reader, needed};
use crate::simulate::file::EventEntry;
use crate::simulate::scenario::within;
use crate::simulate::traffic::{Change, MOST_RATE};

/// A simulation with loads goes on for so many windows after its last event, unless it says how long.
const WINDOWS_TO_ANSWER: u64 = 10;
/// Every partition and member has work to do in every window.
const MOST_MEASUREMENTS: u64 = 20_000_000;
const MOST_FACTOR: f64 = 1e6;

/// A rate that is unknown, as in a saved group, is the mean of the others.
pub fn rates(given: &[Option<f64>]) -> Result<Vec<f64>, String> {
    let known = || given.iter().flatten();
    if let Some(rate) = known().find(|it| !(0.0..=MOST_RATE).contains(*it)) {
        return Err(format!("the load {rate:?} is not a number from 0 to {MOST_RATE:e}"));
    }
    let mean = known().sum::<f64>() / known().count().max(1) as f64;
    Ok(given.iter().map(|rate| rate.unwrap_or(mean).abs()).collect())
}

impl Reader {
    /// With the time for which it lasts, or 0 if it stays.
    pub(super) fn load_change(&mut self, entry: &mut EventEntry) -> Result<(Change, u32), String> {
        self.scenario.has_loads = true;
        if let Some(loads) = entry.loads.take() {
            let name = needed(&mut entry.topic, "topic")?;
            let topic = self.topic(&name)?;
            if loads.len() != self.sizes[topic] {
                return Err(format!(
                    "{name:?} has {} partitions and {} loads",
                    self.sizes[topic],
                    loads.len()
                ));
            }
            return Ok((Change::Set(topic, rates(&loads)?), 0));
        }
        let factor = entry.factor.take().ok_or("this event needs `loads` or `factor`")?;
        if !(0.0..=MOST_FACTOR).contains(&factor) {
            return Err(format!("`factor` is {factor:?}, and not a number from 0 to {MOST_FACTOR:e}"));
        }
        let topic = entry.topic.take().map(|name| self.topic(&name)).transpose()?;
        let partition = entry.partition.take();
        if let Some(number) = partition {
            let size = self.sizes[topic.ok_or("`partition` needs `topic`")?];
            if number >= size {
                return Err(format!("there is no partition {number}: the topic has {size}"));
            }
        }
        if entry.for_ms == Some(0) {
            return Err("`for_ms` is 0: leave it out for a change that stays".into());
        }
        Ok((Change::Scale { factor, topic, partition }, entry.for_ms.take().unwrap_or(0)))
    }

    pub(super) fn set_duration(&mut self, duration_ms: Option<u32>) -> Result<(), String> {
        let scenario = &mut self.scenario;
        let (window_ms, end_ms) =
            (u64::from(scenario.settings.load_options.load_window_ms), scenario.last_event_end_ms());
        let tail_ms = if scenario.has_loads { WINDOWS_TO_ANSWER * window_ms } else { 0 };
        scenario.duration_ms = duration_ms.map_or(end_ms + tail_ms, |it| end_ms.max(it.into()));
        let size = (self.sizes.iter().sum::<usize>() + scenario.names.len()) as u64;
        let windows = if scenario.has_loads { scenario.duration_ms / window_ms } else { 0 };
        within(
            windows * size,
            MOST_MEASUREMENTS,
            "measurements: its windows times its partitions and members",
        )
    }
}
