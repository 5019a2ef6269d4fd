//! Virtual time: the agenda that carries messages, wakes members and applies the scenario's events.

mod agenda;
mod events;
mod loads;
mod outage;
mod seat;
mod sleep;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use stickyrack_core::Error;
use stickyrack_core::coordinator::Coordinator;

use self::agenda::{Agenda, Step, Turn};
use self::loads::LoadRecord;
use self::outage::Retries;
use self::seat::Seat;
use self::sleep::Sleeper;
use super::broker::{Broker, Letter};
use super::consumer::{Consumer, Context, Course};
use super::outcome::{Assignments, Outcome};
use super::ownership::Ownership;
use super::scenario::{Scenario, Variant};
use super::traffic::Traffic;
use super::verdict::{self, Ending};

/// A group that rebalances this often after the last event is taken never to settle.
const MOST_GENERATIONS_TO_SETTLE: i32 = 200;

struct Process {
    consumer: Consumer,
    wakes_at: Option<u64>,
    /// The time of its latest [`Step::Rouse`].
    rouses_at: Option<u64>,
    retries: Retries,
}

pub struct World<'a> {
    scenario: &'a Scenario,
    variant: Variant,
    now: u64,
    /// The latest moment at which the group changed, or an event ends.
    busy_until: u64,
    /// The scenario's times count from here.
    origin: u64,
    heartbeats_played: u64,
    events_applied: usize,
    /// When a topic last grew.
    grown_at: u64,
    agenda: Agenda,
    /// Of the step that is being taken.
    turn: Turn,
    /// Whether idle time is skipped.
    skips: bool,
    /// By process.
    sleepers: BTreeMap<usize, Sleeper>,
    /// The step that is being taken is one that a sleeper missed.
    is_late: bool,
    jitter: fastrand::Rng,
    seats: Vec<Seat>,
    /// All that were ever started. One that is stopping may outlast the start of its successor.
    processes: Vec<Option<Box<Process>>>,
    /// Each member's heartbeats since `busy_until`, which count only if more happens.
    idle_heartbeats: BTreeMap<usize, u64>,
    letters: Vec<Letter>,
    broker: Broker<'a>,
    traffic: Traffic<'a>,
    /// Once the group has settled, if the scenario has loads.
    loads: Option<LoadRecord>,
    ownership: Ownership,
    warnings: Vec<String>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, variant: Variant, timeline: bool) -> Result<Self, Error> {
        Ok(Self {
            scenario,
            variant,
            now: 0,
            busy_until: 0,
            origin: 0,
            heartbeats_played: 0,
            events_applied: 0,
            grown_at: 0,
            agenda: Agenda::default(),
            turn: Turn::default(),
            skips: scenario.settings.is_regular(variant.client),
            sleepers: BTreeMap::new(),
            is_late: false,
            jitter: fastrand::Rng::with_seed(0),
            seats: scenario.names.iter().map(|_| Seat::default()).collect(),
            processes: Vec::new(),
            idle_heartbeats: BTreeMap::new(),
            letters: Vec::new(),
            broker: Broker::new(scenario)?,
            traffic: Traffic::new(scenario),
            loads: None,
            ownership: Ownership::new(scenario.topics.len(), scenario.names.len(), timeline),
            warnings: scenario.warnings.clone(),
        })
    }

    /// Plays every heartbeat and every retry, which must give the same figures.
    #[cfg(test)]
    pub fn without_skipping(self) -> Self {
        Self { skips: false, ..self }
    }

    /// Settles the group, plays the events, and lets it settle again.
    /// `after_step` may replace the coordinator with one that should behave the same.
    pub fn run(mut self, mut after_step: impl FnMut(&mut Coordinator)) -> Result<Outcome, Error> {
        let (scenario, skips) = (self.scenario, std::mem::take(&mut self.skips));
        for (member, claims) in scenario.first_claims(self.variant.strategy)?.into_iter().enumerate() {
            self.seats[member].prepare(scenario.members[member].clone(), claims);
            self.start(member)?;
        }
        self.update_topics();
        self.settle(&mut after_step)?;
        self.spread_timers(&mut after_step)?;

        let origin = self.now;
        (self.origin, self.skips) = (origin, skips);
        self.note_activity();
        self.seats.iter_mut().for_each(|seat| seat.heartbeats = 0);
        self.ownership.restart_counts(origin);
        self.broker.failed_syncs = 0;
        let settled_generation = self.broker.coordinator.generation();
        let before = self.assignments();
        for (index, event) in scenario.events.iter().enumerate() {
            self.plan(origin + event.at_ms, Step::Event(index));
        }
        if scenario.has_loads {
            self.loads = Some(LoadRecord::new(scenario));
            self.plan(origin, Step::Window);
        }
        self.busy_until += scenario.duration_ms;
        let stable = self.settle(&mut after_step)?;
        self.rouse_all()?;

        let heartbeats = self.seats.iter().map(|seat| seat.heartbeats);
        Ok(verdict::outcome(Ending {
            scenario,
            variant: self.variant,
            span: origin..if stable { self.busy_until } else { self.now },
            settled_generation,
            stable,
            before,
            after: self.assignments(),
            heartbeats: scenario.names.iter().cloned().zip(heartbeats).collect(),
            load_samples: self.loads.map(|it| it.samples),
            broker: self.broker,
            ownership: self.ownership,
            warnings: self.warnings,
        }))
    }

    /// Members that have run for long are each at another point of their heartbeat and their batch.
    fn spread_timers(&mut self, after_step: &mut impl FnMut(&mut Coordinator)) -> Result<(), Error> {
        let settings = &self.scenario.settings;
        let interval = settings.heartbeat_ms(self.variant.client);
        let origin = self.now + 2 * interval + settings.quiet_ms();
        let count = self.processes.len() as u64;
        let share = |period: u64, process: usize| (period * (process as u64 + 1)).div_ceil(count);
        for process in 0..self.processes.len() {
            self.on_process(process, |consumer, _| consumer.drift(origin + share(interval, process)));
        }
        self.run_until(origin, after_step)?;
        for process in 0..self.processes.len() {
            let refreshed = self.act(process, |consumer, context| {
                consumer.application.batches_from = origin + share(settings.batch_ms, process);
                consumer.refresh(context)
            });
            refreshed.transpose()?;
        }
        Ok(())
    }

    /// Runs until the group is at rest, or seems never to come to rest.
    fn settle(&mut self, after_step: &mut impl FnMut(&mut Coordinator)) -> Result<bool, Error> {
        let settings = &self.scenario.settings;
        self.run_until(self.busy_until + 1, after_step)?;
        let (since, first) = (self.now, self.broker.coordinator.generation());
        while !self.is_at_rest() {
            if self.broker.coordinator.generation() - first > MOST_GENERATIONS_TO_SETTLE
                || self.now - since > settings.longest_settling_ms()
            {
                return Ok(false);
            }
            self.run_until(self.now + settings.quiet_ms(), after_step)?;
        }
        Ok(true)
    }

    fn run_until(&mut self, end: u64, after_step: &mut impl FnMut(&mut Coordinator)) -> Result<(), Error> {
        self.plan(end, Step::Look);
        loop {
            let time = self.agenda.next_time().expect("a look is planned");
            if let Some(deadline) = self.broker.next_deadline().filter(|&it| it <= time) {
                self.now = self.now.max(deadline);
                self.turn = self.turn.max(Turn { time: self.now, ..Turn::default() });
                self.on_broker(|broker, now| broker.handle_deadline(now))?;
            } else {
                let (turn, step) = self.agenda.pop().expect("a look is planned");
                let (is_end, is_request) = (matches!(step, Step::Look), matches!(step, Step::Request(_)));
                self.take(turn, step)?;
                if is_end {
                    return Ok(());
                } else if !is_request {
                    continue;
                }
            }
            if !self.sleepers.is_empty() && !self.broker.is_at_rest() {
                self.rouse_all()?;
            }
            after_step(&mut self.broker.coordinator);
        }
    }

    /// A partition that nobody reads gets as long as members may take to notice it.
    fn is_at_rest(&self) -> bool {
        let settings = &self.scenario.settings;
        let patience = if self.ownership.is_any_paused() { settings.noticing_ms() } else { 0 };
        let consumers = || self.processes.iter().flatten().map(|process| &process.consumer);
        let identities = || consumers().map(|it| it.member.identity()).filter(|it| !it.member_id.is_empty());
        self.now >= self.busy_until + settings.quiet_ms() + patience
            && self.broker.is_at_rest()
            && consumers().all(Consumer::is_at_rest)
            && identities().all(|it| it.generation == self.broker.coordinator.generation())
            && identities().map(|it| it.member_id.to_string()).collect::<BTreeSet<_>>()
                == self.broker.member_ids()
    }

    fn assignments(&self) -> Assignments {
        let consumers = self.processes.iter().flatten().map(|process| &process.consumer);
        let running = consumers.filter(|it| it.course != Course::Stopping).map(|consumer| {
            let mut topics: BTreeMap<String, Vec<i32>> = BTreeMap::new();
            for run in Vec::from_iter(&consumer.held).chunk_by(|a, b| a.0 == b.0) {
                let numbers = run.iter().map(|partition| partition.1).collect();
                topics.insert(self.scenario.topics[run[0].0].name.clone(), numbers);
            }
            (self.scenario.names[consumer.seat].clone(), topics)
        });
        running.collect()
    }

    fn note_activity(&mut self) {
        self.busy_until = self.busy_until.max(self.now);
        for (member, count) in std::mem::take(&mut self.idle_heartbeats) {
            self.seats[member].heartbeats += count;
        }
    }

    fn on_broker<R>(&mut self, work: impl FnOnce(&mut Broker, u64) -> R) -> R {
        let generation = self.broker.coordinator.generation();
        let result = work(&mut self.broker, self.now);
        if self.broker.coordinator.generation() != generation {
            self.note_activity();
        }
        let mut responses = std::mem::take(&mut self.broker.responses);
        for (sender, response) in responses.drain(..) {
            self.post(Step::Response(sender, response));
        }
        self.broker.responses = responses;
        result
    }

    /// Lets a process act if it is running, and has it woken to look around.
    fn act<R>(&mut self, process: usize, work: impl FnOnce(&mut Consumer, &mut Context) -> R) -> Option<R> {
        self.wake_at(process, self.now);
        self.on_process(process, work)
    }

    fn on_process<R>(
        &mut self,
        process: usize,
        work: impl FnOnce(&mut Consumer, &mut Context) -> R,
    ) -> Option<R> {
        let consumer = &mut self.processes[process].as_mut()?.consumer;
        let mut letters = std::mem::take(&mut self.letters);
        let mut context = Context {
            now: self.now,
            scenario: self.scenario,
            broker: &self.broker,
            traffic: &self.traffic,
            ownership: &mut self.ownership,
            letters: &mut letters,
        };
        let result = work(consumer, &mut context);
        for letter in letters.drain(..) {
            self.post(Step::Request(letter));
        }
        self.letters = letters;
        Some(result)
    }
}
