//! How fast each watched partition's end offset grows.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::series::Series;
use crate::Options;
use crate::wire::{Loads, Reading};

#[derive(Clone, Copy, Default)]
pub(super) struct Gauge {
    pub series: Series,
    /// The last end offset, and when it came.
    end: Option<(i64, u64)>,
    is_held: bool,
    is_carried: bool,
    is_watched: bool,
}

impl Gauge {
    fn reading(&self) -> Option<Reading> {
        let Series { mean, count, .. } = self.series;
        self.series.is_known().then(|| Reading::new(mean, count, self.series.has_recent()))
    }

    /// It is being measured, and will soon be known.
    pub fn is_young(&self) -> bool {
        self.end.is_some() && !self.series.is_known()
    }
}

#[derive(Default)]
struct Topic {
    gauges: BTreeMap<i32, Gauge>,
    /// A change that the noise hides in each partition shows in their sum.
    total: Series,
    /// How many partitions the sum is over, and this window's count and sum so far.
    summed: usize,
    window: (usize, f64),
}

#[derive(Default)]
pub(crate) struct Meter {
    topics: BTreeMap<Arc<str>, Topic>,
    measure_at: u64,
}

impl Meter {
    fn gauges(&self) -> impl Iterator<Item = (&Arc<str>, i32, &Gauge)> {
        self.topics
            .iter()
            .flat_map(|(name, it)| it.gauges.iter().map(move |(&number, it)| (name, number, it)))
    }

    fn gauges_mut(&mut self) -> impl Iterator<Item = &mut Gauge> {
        self.topics.values_mut().flat_map(|topic| topic.gauges.values_mut())
    }

    pub(super) fn gauges_of(&self, topic: &str) -> impl Iterator<Item = (i32, &Gauge)> {
        self.topics.get(topic).into_iter().flat_map(|it| &it.gauges).map(|(&number, gauge)| (number, gauge))
    }

    fn watch(&mut self, topic: &str, number: i32, reading: Option<Reading>) -> &mut Gauge {
        if !self.topics.contains_key(topic) {
            self.topics.insert(topic.into(), Topic::default());
        }
        let gauge = self.topics.get_mut(topic).expect("it is there now").gauges.entry(number).or_default();
        if let Some(reading) = reading.filter(|&it| Some(it.trust()) > gauge.reading().map(Reading::trust)) {
            gauge.series.adopt(reading.rate(), reading.count());
        }
        gauge.is_watched = true;
        gauge
    }

    /// After an assignment it watches what it holds, what it carries and, as leader, all that it `led`.
    pub fn reassign<'a>(
        &mut self,
        held: impl Iterator<Item = (&'a str, i32)>,
        carried: Option<Loads>,
        led: impl Iterator<Item = (&'a str, i32, Option<Reading>)>,
    ) {
        self.gauges_mut().for_each(|it| (it.is_held, it.is_carried, it.is_watched) = (false, false, false));
        for (topic, number) in held {
            self.watch(topic, number, None).is_held = true;
        }
        for (topic, readings) in carried.iter().flat_map(|it| it.runs()) {
            let Ok(topic) = str::from_utf8(topic) else { continue };
            readings.for_each(|(number, reading)| self.watch(topic, number, reading).is_carried = true);
        }
        for (topic, number, reading) in led {
            self.watch(topic, number, reading);
        }
        self.topics.retain(|_, topic| {
            topic.gauges.retain(|_, gauge| gauge.is_watched);
            !topic.gauges.is_empty()
        });
    }

    pub fn carry_nothing(&mut self) {
        self.gauges_mut().for_each(|it| it.is_carried = false);
    }

    /// In order.
    pub fn carried(&self) -> impl Iterator<Item = (&str, i32, Reading)> {
        let carried = self.gauges().filter(|(_, _, gauge)| gauge.is_carried);
        carried.filter_map(|(topic, number, gauge)| Some((&**topic, number, gauge.reading()?)))
    }

    pub fn known(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = (i32, Reading)>)> {
        self.topics.iter().map(|(name, topic)| {
            (&**name, topic.gauges.iter().filter_map(|(&number, gauge)| Some((number, gauge.reading()?))))
        })
    }

    pub fn held_load(&self, options: &Options) -> f64 {
        let held = self.gauges().filter(|(_, _, gauge)| gauge.is_held);
        held.fold(0.0, |sum, (topic, _, gauge)| sum + gauge.series.mean * options.cost(topic))
    }

    pub fn measure_at(&self) -> Option<u64> {
        (!self.topics.is_empty()).then_some(self.measure_at)
    }

    pub fn begin_to_measure(&mut self, now: u64, window_ms: u64) -> impl Iterator<Item = (&Arc<str>, i32)> {
        self.measure_at = now + window_ms;
        self.gauges().map(|(topic, number, _)| (topic, number))
    }

    /// Returns whether any partition has a new sample.
    pub fn note<'a>(
        &mut self,
        ends: impl Iterator<Item = (&'a str, i32, i64)>,
        now: u64,
        window_ms: u64,
    ) -> bool {
        for (topic, number, end) in ends.filter(|&(_, _, end)| end >= 0) {
            let Some(Topic { gauges, window: (count, sum), .. }) = self.topics.get_mut(topic) else {
                continue;
            };
            let Some(gauge) = gauges.get_mut(&number) else { continue };
            match gauge.end {
                // A late answer came just before this one.
                Some((_, time)) if now <= time + window_ms / 2 => continue,
                // An end that has gone back is that of a truncated log, or of a new topic.
                Some((last, time)) if end >= last => {
                    let rate = (end - last) as f64 * 1000.0 / (now - time) as f64;
                    gauge.series.push(rate);
                    (*count, *sum) = (*count + 1, *sum + rate);
                }
                _ => {}
            }
            gauge.end = Some((end, now));
        }
        self.topics.values_mut().fold(false, |has_any, topic| topic.end_window() | has_any)
    }
}

impl Topic {
    fn end_window(&mut self) -> bool {
        let (count, sum) = std::mem::take(&mut self.window);
        if count == 0 {
            return false;
        }
        if std::mem::replace(&mut self.summed, count) != count {
            self.total = Series::default();
        }
        if self.total.push(sum) {
            let measured = self.gauges.values_mut().filter(|it| it.series.has_recent());
            measured.for_each(|it| it.series.start_afresh());
        }
        true
    }
}
