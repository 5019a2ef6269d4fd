//! Random scenarios under every strategy and client. `STICKYRACK_SIMULATIONS` sets how many.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stickyrack_core::coordinator::Coordinator;
use stickyrack_core::{Balance, Strategy};

use super::outcome::Outcome;
use super::reader;
use super::scenario::Variant;
use super::settings::Client;
use super::world::World;

const TOPICS: [&str; 3] = ["a", "b", "c"];
const RACKS: [&str; 3] = ["x", "y", "z"];
/// Events begin before this time, and last for less than it.
const SPAN_MS: u64 = 30_000;
/// Restoring at every step takes most of the time. This shares no factor with the number of strategies.
const RESTORED_EVERY: u64 = 11;

/// Writes a random simulation file, and keeps its own account of how the group must end.
struct Author {
    random: fastrand::Rng,
    strategy: Strategy,
    client: Client,
    /// Coarse times make events coincide; fine ones land between a request and its response.
    tick_ms: u64,
    static_percent: u8,
    sizes: BTreeMap<&'static str, usize>,
    subscriptions: BTreeMap<String, Vec<&'static str>>,
    stopped: BTreeSet<String>,
    /// Whether topics or subscriptions change.
    changes_topics: bool,
}

impl Author {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            strategy: Strategy::ALL[seed as usize % Strategy::ALL.len()],
            client: [Client::Stickyrack, Client::Stickyrack, Client::Java][random.usize(..3)],
            tick_ms: [1, 500, 3000][random.usize(..3)],
            static_percent: [0, 50, 100][random.usize(..3)],
            sizes: TOPICS.map(|topic| (topic, random.usize(1..9))).into(),
            subscriptions: BTreeMap::new(),
            stopped: BTreeSet::new(),
            changes_topics: false,
            random,
        }
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.random.usize(..values.len())]
    }

    fn time(&mut self) -> u64 {
        self.random.u64(..SPAN_MS / self.tick_ms) * self.tick_ms + self.random.u64(..12)
    }

    fn subscribe(&mut self, id: &str) -> Value {
        let mut topics = TOPICS.to_vec();
        topics.retain(|_| self.random.u8(..4) > 0);
        self.subscriptions.insert(id.into(), topics.clone());
        json!(topics)
    }

    fn member(&mut self, static_percent: u8) -> Value {
        let id = format!("m{}", self.subscriptions.len());
        let mut member = json!({"id": id, "rack": self.pick(&RACKS), "topics": self.subscribe(&id)});
        if self.random.u8(..100) < static_percent {
            member["instance_id"] = json!(format!("pod-{id}"));
        }
        if self.random.bool() {
            member["host"] = json!(self.pick(&["h1", "h2", "h3"]));
        }
        if self.strategy.is_sticky() {
            member["weight"] = json!(self.pick(&[100, 100, 30, 250]));
        }
        member
    }

    fn event(&mut self, at_ms: u64) -> Value {
        let member = format!("m{}", self.random.usize(..self.subscriptions.len()));
        let kind = self.pick(&[
            "restart",
            "restart",
            "restart",
            "pause",
            "slow_poll",
            "leave",
            "retire",
            "crash",
            "join",
            "grow",
            "subscribe",
            "failover",
        ]);
        let mut event = match kind {
            "restart" | "pause" | "slow_poll" => json!({"member": member, "for_ms": self.time()}),
            "leave" | "retire" | "crash" => json!({"member": member}),
            "join" => json!({"member": self.member(self.static_percent)}),
            "subscribe" => json!({"topics": self.subscribe(&member), "member": member}),
            "failover" => json!({"for_ms": self.time()}),
            _ => {
                let topic = self.pick(&TOPICS);
                self.sizes.insert(topic, self.sizes[topic] + self.random.usize(1..4));
                json!({"topic": topic, "partitions": self.sizes[topic]})
            }
        };
        match kind {
            "leave" | "retire" | "crash" => self.stopped.insert(member),
            "restart" => self.stopped.remove(&member),
            _ => false,
        };
        self.changes_topics |= matches!(kind, "grow" | "subscribe");
        (event["event"], event["at_ms"]) = (json!(kind), json!(at_ms));
        event
    }

    fn file(&mut self) -> Value {
        let mut topics = json!({});
        for (topic, size) in self.sizes.clone() {
            topics[topic] = (0..size).map(|_| json!([self.pick(&RACKS), self.pick(&RACKS)])).collect();
        }
        let members: Vec<_> = (0..self.random.u8(1..7)).map(|_| self.member(self.static_percent)).collect();
        let mut times: Vec<_> = (0..self.random.u8(1..9)).map(|_| self.time()).collect();
        times.sort_unstable();
        let events: Vec<_> = times.into_iter().map(|at_ms| self.event(at_ms)).collect();
        json!({
            "topics": topics,
            "members": members,
            "events": events,
            "config": {
                "session.timeout.ms": self.pick(&[6000, 10_000, 20_000]),
                "heartbeat.interval.ms": self.pick(&[Some(2000), Some(3000), None]),
                // Long enough for a heartbeat, a batch and a round trip. With less, members that
                // miss a rebalance start the next one, and the group rightly never settles.
                "max.poll.interval.ms": self.pick(&[7000, 15_000, 300_000]),
                "metadata.max.age.ms": self.pick(&[2000, 10_000]),
                "retry.backoff.ms": self.pick(&[100, 1000]),
                "group.initial.rebalance.delay.ms": self.pick(&[0, 3000]),
            },
            "model": {
                "latency_ms": self.pick(&[1, 2, 250]),
                "jitter_ms": self.pick(&[0, 3, 40]),
                "batch_ms": self.pick(&[0, 0, 700, 2500]),
            },
        })
    }

    /// Kafka starts no rebalance for a static member that returns with other topics, or as a leader
    /// that missed a topic's growth, and its own consumer does nothing about that.
    fn may_stall(&self) -> bool {
        self.client == Client::Java && self.static_percent > 0 && self.changes_topics
    }

    /// Every partition that a running member subscribes to is held by exactly one such member.
    fn is_fully_assigned(&self, outcome: &Outcome) -> bool {
        let running = || self.subscriptions.iter().filter(|it| !self.stopped.contains(it.0));
        outcome.after.keys().eq(running().map(|it| it.0))
            && self.sizes.iter().all(|(&topic, &size)| {
                let mut held: Vec<i32> = Vec::new();
                let mut wanted = 0;
                for (id, topics) in running() {
                    held.extend(outcome.after[id].get(topic).into_iter().flatten());
                    if topics.contains(&topic) {
                        wanted = size as i32;
                    } else if outcome.after[id].contains_key(topic) {
                        return false;
                    }
                }
                held.sort_unstable();
                held.into_iter().eq(0..wanted)
            })
    }
}

#[test]
fn groups_end_stable_and_fully_assigned_whether_or_not_the_coordinator_is_restored_at_every_step() {
    let count: u64 = std::env::var("STICKYRACK_SIMULATIONS").map_or(2000, |it| it.parse().unwrap());
    let (mut rebalances, mut lost, mut restores) = (0, 0, 0_u64);
    for seed in 0..count {
        let mut author = Author::new(seed);
        let (file, strategy, client) = (author.file().to_string(), author.strategy, author.client);
        let scenario = reader::read(&file).unwrap();
        let world =
            || World::new(&scenario, Variant { strategy, balance: Balance::Count, client }, true).unwrap();
        let outcome = world().run(|_| {}).unwrap();
        let case = || format!("seed {seed}, {strategy}, {client:?}: {file}\n{}", json!(outcome));
        assert!(outcome.stable, "not stable: {}", case());
        assert_eq!(outcome.counts.double_owned, 0, "{}", case());
        let is_read = outcome.unowned_at_end == 0 && author.is_fully_assigned(&outcome);
        assert!(is_read || author.may_stall(), "unread: {}", case());

        if seed % RESTORED_EVERY == 0 {
            let restored = world().run(|coordinator| {
                *coordinator = Coordinator::restore(&coordinator.snapshot()).unwrap();
                restores += 1;
            });
            assert!(restored.unwrap() == outcome, "a restore changed the result: {}", case());
        }
        rebalances += outcome.rebalances as u64;
        lost += outcome.counts.lost;
    }
    println!("{count} simulations: {rebalances} rebalances, {lost} partitions lost, {restores} restores");
    assert!(rebalances > count && lost > 0, "the scenarios have become too gentle");
}

#[test]
fn skipping_idle_time_changes_no_figure() {
    let count: u64 = std::env::var("STICKYRACK_SIMULATIONS").map_or(2000, |it| it.parse().unwrap());
    let (mut skipped_steps, mut all_steps, mut renamed) = (0_u64, 0_u64, 0);
    for seed in 0..count / 4 {
        let mut author = Author::new(seed);
        let mut file = author.file();
        file["model"]["jitter_ms"] = json!(0);
        // Most are stretched to minutes, and a few to hours, which is when retries are skipped.
        let stretch = if seed % 25 == 0 { 200 } else { author.pick(&[1, 3, 10]) };
        for event in file["events"].as_array_mut().unwrap() {
            for key in ["at_ms", "for_ms"] {
                if let Some(time) = event.get_mut(key) {
                    *time = json!(time.as_u64().unwrap() * stretch);
                }
            }
        }
        let measures = author.client == Client::Stickyrack && author.strategy.is_sticky() && stretch <= 10;
        if measures {
            for (topic, racks) in file["topics"].as_object().unwrap().clone() {
                let loads = racks.as_array().unwrap().iter().map(|_| author.pick(&[1, 10, 100]));
                file["loads"][topic] = json!(Vec::from_iter(loads));
            }
            file["config"]["stickyrack.load.window.ms"] = json!(5000);
            file["model"]["load_noise"] = json!(0.2);
        }
        let scenario = reader::read(&file.to_string()).unwrap();
        let balance = if measures { Balance::Load } else { Balance::Count };
        let variant = Variant { strategy: author.strategy, balance, client: author.client };
        let world = || World::new(&scenario, variant, true).unwrap();
        let mut skipped = world().run(|_| skipped_steps += 1).unwrap();
        let played = world().without_skipping().run(|_| all_steps += 1).unwrap();
        let is_read = played.stable && played.counts.double_owned == 0 && author.is_fully_assigned(&played);
        assert!(is_read || author.may_stall(), "seed {seed}: {file}\n{}", json!(played));
        // Of the members that start a rebalance in one millisecond, any may be the one on record.
        for (ours, theirs) in skipped.generations.iter_mut().zip(&played.generations) {
            renamed += u64::from(ours.member != theirs.member);
            ours.member.clone_from(&theirs.member);
        }
        assert!(skipped == played, "seed {seed}: {file}\n{}\n{}", json!(skipped), json!(played));
    }
    assert!(renamed * 100 <= count, "{renamed} rebalances name another member");
    assert!(skipped_steps * 2 < all_steps, "{skipped_steps} of {all_steps} requests were still played");
}
