//! Some partitions, by where their reader gets them from.

use std::iter::Sum;

use serde::Serialize;

use super::ask::Partition;

const SECONDS_A_DAY: f64 = 86_400.0;

/// Those that are neither local nor cross-zone have a reader or a broker whose rack is not known.
#[derive(Clone, Copy, Serialize)]
pub struct Reads {
    pub partitions: usize,
    pub local: usize,
    pub cross_zone: usize,
    pub bytes_per_day: Option<f64>,
    pub cross_zone_bytes_per_day: Option<f64>,
    /// Records a second, times their costs.
    pub load: Option<f64>,
    pub cross_zone_load: Option<f64>,
}

impl Reads {
    /// `may_use_followers` is for a reader that names its rack to a cluster that heeds it.
    pub fn of(partition: Option<&Partition>, cost: f64, rack: Option<&str>, may_use_followers: bool) -> Self {
        let is_local = partition.zip(rack).and_then(|(it, rack)| {
            let has_follower = may_use_followers && it.in_sync_racks.iter().any(|it| it == rack);
            Some(it.leader_rack.as_deref()? == rack || has_follower)
        });
        let bytes = partition.and_then(|it| it.bytes_per_second).map(|it| (it * SECONDS_A_DAY).round());
        let load = partition.and_then(|it| it.records_per_second).map(|it| it * cost);
        let crossing =
            |all: Option<f64>| is_local.zip(all).map(|(is_local, all)| if is_local { 0.0 } else { all });
        Self {
            partitions: 1,
            local: usize::from(is_local == Some(true)),
            cross_zone: usize::from(is_local == Some(false)),
            bytes_per_day: bytes,
            cross_zone_bytes_per_day: crossing(bytes),
            load,
            cross_zone_load: crossing(load),
        }
    }

    /// Among the partitions for which that is known.
    pub fn cross_zone_share(self) -> Option<f64> {
        let known = self.local + self.cross_zone;
        (known > 0).then(|| self.cross_zone as f64 / known as f64)
    }

    pub fn cross_zone_load_share(self) -> Option<f64> {
        Some(self.cross_zone_load? / self.load.filter(|&it| it > 0.0)?)
    }
}

impl Sum for Reads {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let add = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        let [bytes_per_day, cross_zone_bytes_per_day, load, cross_zone_load] = [Some(0.0); 4];
        let none = Self {
            partitions: 0,
            local: 0,
            cross_zone: 0,
            bytes_per_day,
            cross_zone_bytes_per_day,
            load,
            cross_zone_load,
        };
        all.fold(none, |a, b| Self {
            partitions: a.partitions + b.partitions,
            local: a.local + b.local,
            cross_zone: a.cross_zone + b.cross_zone,
            bytes_per_day: add(a.bytes_per_day, b.bytes_per_day),
            cross_zone_bytes_per_day: add(a.cross_zone_bytes_per_day, b.cross_zone_bytes_per_day),
            load: add(a.load, b.load),
            cross_zone_load: add(a.cross_zone_load, b.cross_zone_load),
        })
    }
}
