//! Loads in userData: a partition list in which each topic's first number is a partition, and the others are
//! the readings of that one and those after it.

use super::primitives::{Partitions, put_prefixed, put_string};

/// A rate, and how far to trust it. A greater one is the better trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reading(u32);

impl Reading {
    const FRESH: u8 = 0x80;
    /// No partition grows faster, and sums of such stay finite.
    pub const MAX_RATE: f64 = 1e15;

    /// `count` is the number of windows behind it. It `is_fresh` if its sender measured the latest ones.
    pub fn new(rate: f64, count: u8, is_fresh: bool) -> Self {
        let trust = count.clamp(1, Self::FRESH - 1) | if is_fresh { Self::FRESH } else { 0 };
        Self(u32::from(trust) << 24 | (rate.min(Self::MAX_RATE) as f32).abs().to_bits() >> 7)
    }

    fn read(bits: i32) -> Option<Self> {
        Some(Self(bits as u32)).filter(|it| it.count() > 0 && it.rate() <= Self::MAX_RATE)
    }

    /// As one passes it on that has not measured it.
    pub fn hearsay(self) -> Self {
        Self::new(self.rate(), self.count(), false)
    }

    pub fn rate(self) -> f64 {
        f32::from_bits(self.0 << 8 >> 1).into()
    }

    pub fn trust(self) -> u8 {
        (self.0 >> 24) as u8
    }

    pub fn is_fresh(self) -> bool {
        self.trust() & Self::FRESH != 0
    }

    pub fn count(self) -> u8 {
        self.trust() & !Self::FRESH
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Loads<'a> {
    /// In an assignment: for how many windows load may start no rebalance.
    pub calm_windows: u8,
    pub(super) list: Partitions<'a>,
}

impl<'a> Loads<'a> {
    pub fn runs(self) -> impl Iterator<Item = (&'a [u8], impl Iterator<Item = (i32, Option<Reading>)>)> {
        self.list.iter().map(|(topic, mut numbers)| {
            let first = numbers.next().unwrap_or(0).max(0);
            (topic, (first..i32::MAX).zip(numbers.map(Reading::read)))
        })
    }
}

/// What a run of this many readings takes.
pub(crate) fn loads_len(topic: &str, readings: usize) -> usize {
    size_of::<i16>() + topic.len() + (2 + readings) * size_of::<i32>()
}

/// Each run is a topic, its first partition and the readings.
pub(super) fn put_loads<'a, R: Iterator<Item = Option<Reading>>>(
    out: &mut Vec<u8>,
    calm_windows: u8,
    runs: impl Iterator<Item = (&'a str, i32, R)>,
) {
    out.push(calm_windows);
    put_prefixed(out, |out| {
        runs.fold(0, |count, (topic, first, readings)| {
            put_string(out, topic);
            put_prefixed(out, |out| {
                out.extend(first.to_be_bytes());
                readings.fold(1, |count, reading| {
                    out.extend(reading.map_or(0, |it| it.0).to_be_bytes());
                    count + 1
                })
            });
            count + 1
        })
    });
}
