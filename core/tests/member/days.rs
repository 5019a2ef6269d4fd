//! Days of changing traffic under `balance=load`. The members exchange real bytes, and a rebalance takes no time.
//!
//! `DAYS=N` runs each test on so many groups.

use std::collections::BTreeMap;

use fastrand::Rng;
use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, Cause, Options, wire};

use crate::skewed::{Partition, busiest, load_of, partitions, skewed_group, summary, yardstick};

const WINDOW_MS: u64 = 60_000;
/// Members measure at different times, and changes fall inside their windows.
const TICKS: u64 = 4;
const DAY: u64 = 24 * 60;
const SETTLING: u64 = 60;

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("DAYS").map_or(count, |it| it.parse().unwrap())
}

struct Seat {
    assignor: Assignor,
    owned: Vec<Partition>,
}

struct Fleet {
    /// Its loads are the true rates, without noise. The first member leads.
    group: GroupFile,
    options: Options,
    seats: Vec<Seat>,
    ends: BTreeMap<String, Vec<f64>>,
    /// The standard deviation of a window's traffic, as a share of its rate, and this window's factors.
    noise: f64,
    factors: Vec<f64>,
    random: Rng,
    now: u64,
    generation: i32,
    /// When load started a rebalance, in windows.
    acts: Vec<f64>,
    moves: usize,
    record_len: usize,
}

impl Fleet {
    fn new(group: GroupFile, seed: u64, noise: f64, options: &[(&str, &str)]) -> Self {
        let options = Options::parse(options.iter().copied()).unwrap();
        let mut fleet = Self {
            seats: group
                .members
                .iter()
                .map(|_| Seat { assignor: Assignor::new(options.clone()), owned: Vec::new() })
                .collect(),
            ends: group.loads.iter().map(|(topic, loads)| (topic.clone(), vec![0.0; loads.len()])).collect(),
            group,
            options,
            noise,
            factors: Vec::new(),
            random: Rng::with_seed(seed),
            now: 0,
            generation: 0,
            acts: Vec::new(),
            moves: 0,
            record_len: 0,
        };
        fleet.rebalance(Cause::Started);
        fleet
    }

    fn settled(seed: u64, noise: f64) -> Self {
        let mut fleet = Self::new(skewed_group(seed), seed, noise, &[("balance", "load")]);
        fleet.pass(SETTLING);
        (fleet.acts, fleet.moves) = (Vec::new(), 0);
        fleet
    }

    /// Returns how many partitions it revokes.
    fn round(&mut self, cause: Cause) -> usize {
        self.generation += 1;
        let subscriptions =
            Vec::from_iter(self.seats.iter_mut().zip(&self.group.members).map(|(seat, member)| {
                let is_new = seat.assignor.measure_at().is_none() && seat.owned.is_empty();
                seat.assignor.on_join(
                    if is_new && cause != Cause::RoundTwo { Cause::Started } else { cause },
                    self.now,
                );
                let (topics, mut bytes) = (member.topics.iter().map(String::as_str), Vec::new());
                let owned = seat.owned.iter().map(|(topic, number)| (&topic[..], *number));
                seat.assignor.write_subscription(topics, member.rack.as_deref(), owned, &mut bytes).unwrap();
                bytes
            }));
        let group = self.seats[0].assignor.begin();
        self.group.topics.iter().for_each(|(name, topic)| topic.load(name, group).unwrap());
        for (member, bytes) in self.group.members.iter().zip(&subscriptions) {
            group.add_member_bytes(&member.id, None, bytes).unwrap();
        }
        let rebalance = self.seats[0].assignor.assign(self.now).unwrap();
        let mut assignments = vec![Vec::new(); subscriptions.len()];
        assignments
            .iter_mut()
            .enumerate()
            .for_each(|(member, bytes)| rebalance.write_assignment(member, bytes));
        self.record_len = self.record_len.max(subscriptions.iter().chain(&assignments).map(Vec::len).sum());
        let mut revoked = 0;
        for (seat, bytes) in self.seats.iter_mut().zip(&assignments) {
            seat.assignor.on_assignment_bytes(self.generation, bytes, self.now).unwrap();
            let owned = wire::read_assignment(bytes).unwrap().partitions.into_iter();
            let owned = Vec::from_iter(owned.map(|(topic, number)| (topic.to_owned(), number)));
            revoked += seat.owned.iter().filter(|it| owned.binary_search(it).is_err()).count();
            seat.owned = owned;
        }
        revoked
    }

    fn rebalance(&mut self, cause: Cause) {
        let revoked = self.round(cause);
        self.moves += revoked;
        assert!(revoked == 0 || self.round(Cause::RoundTwo) == 0, "round two revokes");
    }

    fn tick(&mut self) {
        if self.now.is_multiple_of(WINDOW_MS) {
            let mut normal = || (0..3).map(|_| 2.0 * self.random.f64() - 1.0).sum::<f64>();
            self.factors = self.ends.values().flatten().map(|_| 1.0 + self.noise * normal()).collect();
        }
        self.now += WINDOW_MS / TICKS;
        let rates = self.group.loads.values().flatten().zip(&self.factors);
        for (end, (rate, factor)) in self.ends.values_mut().flatten().zip(rates) {
            *end += rate.unwrap() * factor * (WINDOW_MS / TICKS / 1_000) as f64;
        }
        let mut acts = false;
        for (index, Seat { assignor, .. }) in self.seats.iter_mut().enumerate() {
            let is_its_tick = (self.now / (WINDOW_MS / TICKS) + index as u64).is_multiple_of(TICKS);
            if assignor.measure_at().is_some_and(|time| time <= self.now) && (index == 0 || is_its_tick) {
                let asked = Vec::from_iter(
                    assignor.begin_to_measure(self.now).map(|(it, number)| (it.clone(), number)),
                );
                let ends = asked
                    .iter()
                    .map(|(it, number)| (&**it, *number, self.ends[&**it][*number as usize] as i64));
                acts |= assignor.on_ends(ends, index == 0, self.now);
            }
        }
        if acts {
            self.acts.push(self.now as f64 / WINDOW_MS as f64);
            self.rebalance(Cause::Load);
        }
    }

    fn pass(&mut self, windows: u64) {
        (0..windows * TICKS).for_each(|_| self.tick());
    }

    fn shares(&self) -> Vec<Vec<Partition>> {
        self.seats.iter().map(|it| it.owned.clone()).collect()
    }

    /// The busiest member, as a multiple of the yardstick, by the true rates.
    fn ratio(&self) -> f64 {
        busiest(&self.group, &self.shares()) / yardstick(&self.group)
    }

    /// Multiplies the traffic of the member with the most partitions, from some time within a window.
    fn heat(&mut self, factor: f64) {
        (0..self.random.u64(..TICKS)).for_each(|_| self.tick());
        for (topic, number) in self.shares().into_iter().max_by_key(Vec::len).unwrap() {
            let rate = &mut self.group.loads.0.get_mut(&topic).unwrap()[number as usize];
            *rate = rate.map(|it| it * factor);
        }
    }

    fn join(&mut self, member: MemberEntry) {
        self.group.members.push(member);
        self.seats.push(Seat { assignor: Assignor::new(self.options.clone()), owned: Vec::new() });
        self.rebalance(Cause::Followed);
    }

    fn leave(&mut self, count: usize) {
        self.group.members.drain(..count);
        self.seats.drain(..count);
        self.rebalance(Cause::Followed);
    }
}

#[test]
fn steady_traffic_with_noise_moves_nothing_for_a_day() {
    let restless = seeds(3).filter(|&seed| {
        let mut fleet = Fleet::settled(seed, 0.2);
        fleet.pass(DAY);
        !fleet.acts.is_empty() || fleet.ratio() > 1.2
    });
    assert_eq!(Vec::from_iter(restless), [0; 0]);
}

#[test]
fn an_idle_topic_or_a_trickle_moves_nothing() {
    for seed in seeds(6) {
        let mut group = skewed_group(seed);
        let most = partitions(&group).iter().map(|it| load_of(&group, it)).fold(0.0, f64::max);
        let scale = if seed % 2 == 0 { 0.0 } else { 0.1 / most };
        group.loads.0.values_mut().flatten().flatten().for_each(|it| *it *= scale);
        let mut fleet = Fleet::new(group, seed, 0.3, &[("balance", "load")]);
        fleet.pass(DAY / 6);
        assert_eq!(fleet.acts, [0.0; 0], "seed {seed}");
    }
}

#[test]
fn a_spike_of_one_window_moves_nothing() {
    let restless = seeds(20).filter(|&seed| {
        let mut fleet = Fleet::settled(seed, 0.2);
        let usual = fleet.group.loads.clone();
        fleet.heat(10.0);
        fleet.pass(1);
        fleet.group.loads = usual;
        fleet.pass(10);
        fleet.moves > 0
    });
    assert_eq!(Vec::from_iter(restless), [0; 0]);
}

#[test]
fn a_lasting_shift_is_answered_within_five_windows() {
    for noise in [0.0, 0.2] {
        let (mut soon, mut later) = (Vec::new(), Vec::new());
        for seed in seeds(20) {
            let mut fleet = Fleet::settled(seed, noise);
            fleet.heat(4.0);
            let before = fleet.ratio();
            fleet.pass(5);
            assert!(before <= 1.5 || (fleet.acts.len() == 1 && fleet.ratio() < before), "seed {seed}");
            soon.push(fleet.ratio());
            fleet.pass(25);
            later.push(fleet.ratio());
        }
        let (soon, later) = (summary(soon), summary(later));
        println!("noise {noise}, median and worst: after five windows {soon:.3?}, after thirty {later:.3?}");
        // A few noisy windows cannot tell the loads to within the band.
        assert!(soon.0 <= 1.1 + noise / 4.0 && later.1 <= 1.1 + noise);
    }
}

#[test]
fn load_starts_at_most_one_rebalance_in_five_windows_whoever_leads() {
    for seed in seeds(6) {
        let mut fleet = Fleet::settled(seed, 0.0);
        for step in 0..15 {
            fleet.heat(3.0);
            fleet.pass(2);
            if step % 2 == 0 {
                fleet.seats.rotate_left(1);
                fleet.group.members.rotate_left(1);
                fleet.rebalance(Cause::Followed);
            }
        }
        assert!(fleet.acts.windows(2).all(|it| it[1] - it[0] >= 5.0), "seed {seed}: {:?}", fleet.acts);
    }
}

#[test]
fn a_quick_rolling_deploy_loses_neither_the_loads_nor_the_balance() {
    for seed in seeds(12) {
        let mut fleet = Fleet::settled(seed, 0.0);
        let step = 1 + seed as usize % 3;
        // The leader goes first, and every new one has only just come. Nobody has time to measure.
        for old in fleet.group.members.clone().chunks(step) {
            old.iter().for_each(|it| fleet.join(MemberEntry { id: format!("new-{}", it.id), ..it.clone() }));
            assert!(fleet.ratio() <= 1.11, "seed {seed}: {}", fleet.ratio());
            fleet.leave(old.len());
            assert!(fleet.ratio() <= 1.11, "seed {seed}: {}", fleet.ratio());
        }
        let known = GroupFile::parse(&fleet.seats[0].assignor.last().unwrap().group_file()).unwrap();
        for partition in partitions(&fleet.group) {
            assert!((load_of(&known, &partition) / load_of(&fleet.group, &partition) - 1.0).abs() < 0.01);
        }
    }
}

#[test]
fn a_new_leader_has_what_the_others_measured_since_the_last_rebalance() {
    for seed in seeds(6) {
        let mut fleet = Fleet::settled(seed, 0.0);
        fleet.group.loads.0.values_mut().flatten().flatten().for_each(|it| *it *= 2.0);
        fleet.pass(6);
        fleet.leave(1);
        let known = GroupFile::parse(&fleet.seats[0].assignor.last().unwrap().group_file()).unwrap();
        for partition in partitions(&fleet.group) {
            assert!((load_of(&known, &partition) / load_of(&fleet.group, &partition) - 1.0).abs() < 0.01);
        }
    }
}

#[test]
fn loads_never_push_the_groups_record_over_a_megabyte_and_a_large_group_balances_without_them() {
    for (size, has_room) in [(1_000, true), (4_000, true), (24_000, false)] {
        let mut group = GroupFile::default();
        for topic in ["a", "b", "c", "d", "e"] {
            group.topics.0.insert(topic.into(), TopicEntry::Count(size));
            let load = |number| Some(if number % 20 == 0 { 10.0 } else { 1.0 });
            group.loads.0.insert(topic.into(), (0..size).map(load).collect());
        }
        let topics = Vec::from_iter(group.topics.keys().cloned());
        group.members.extend((0..20).map(|id| MemberEntry {
            id: format!("m{id:02}"),
            topics: topics.clone(),
            ..MemberEntry::default()
        }));
        let [by_count, by_load] = ["count", "load"].map(|balance| {
            let mut fleet = Fleet::new(group.clone(), 0, 0.0, &[("balance", balance)]);
            fleet.pass(5);
            fleet.rebalance(Cause::Followed);
            fleet
        });
        assert!(
            by_count.record_len < 1_000_000 && by_load.record_len < 1_000_000,
            "{size}: {}",
            by_load.record_len
        );
        assert!(by_load.ratio() <= 1.1, "{size}: {} from {}", by_load.ratio(), by_count.ratio());
        assert_eq!(by_load.record_len > by_count.record_len, has_room, "{size}");
    }
}
