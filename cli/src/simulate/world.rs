//! Virtual time: the agenda that carries messages, wakes members and applies the scenario's events.

use std::collections::{BTreeMap, BTreeSet};

use stickyrack_core::coordinator::Coordinator;
use stickyrack_core::{Error, Strategy};

use super::broker::{Body, Broker, Request, Response, Sender};
use super::consumer::{Consumer, Context};
use super::metadata::Cluster;
use super::outcome::Outcome;
use super::ownership::Ownership;
use super::scenario::{Action, Profile, Scenario};
use super::verdict::{self, Ending};

/// A group that rebalances this often after the last event is taken never to settle.
const MOST_GENERATIONS_TO_SETTLE: i32 = 200;

enum Step {
    Event(usize),
    /// The start of a restarted member, unless a later event has overruled it.
    Start(usize),
    Wake(usize),
    Request(Request),
    Response(Sender, Response),
    Look,
}

/// A member through all of its processes.
#[derive(Default)]
pub struct Seat {
    pub consumer: Option<Consumer>,
    /// What it runs as, now or when it next starts.
    profile: Option<Profile>,
    starts_at: Option<u64>,
    wakes_at: Option<u64>,
    next_attempt: u64,
}

impl Seat {
    /// A member that is only restarting still wants its topics read.
    fn wanted_topics(&self) -> &[usize] {
        match &self.profile {
            Some(profile) if self.consumer.is_some() || self.starts_at.is_some() => &profile.topics,
            _ => &[],
        }
    }
}

pub struct World<'a> {
    scenario: &'a Scenario,
    strategy: Strategy,
    now: u64,
    /// When the group first settled. The scenario's times count from here.
    origin: u64,
    /// The latest moment at which anything but a heartbeat happened, or an event ends.
    busy_until: u64,
    /// By time, and in order of arrival within one millisecond.
    agenda: BTreeMap<(u64, u64), Step>,
    steps_planned: u64,
    seats: Vec<Seat>,
    broker: Broker<'a>,
    cluster: Cluster<'a>,
    ownership: Ownership,
    warnings: Vec<String>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, strategy: Strategy, timeline: bool) -> Result<Self, Error> {
        Ok(Self {
            scenario,
            strategy,
            now: 0,
            origin: 0,
            busy_until: 0,
            agenda: BTreeMap::new(),
            steps_planned: 0,
            seats: scenario.names.iter().map(|_| Seat::default()).collect(),
            broker: Broker::new(&scenario.settings, strategy.name())?,
            cluster: Cluster::new(scenario),
            ownership: Ownership::new(scenario.topics.len(), scenario.names.len(), timeline),
            warnings: scenario.warnings.clone(),
        })
    }

    /// Settles the group, plays the events, and lets it settle again.
    /// `after_step` may replace the coordinator with one that should behave the same.
    pub fn run(mut self, mut after_step: impl FnMut(&mut Coordinator)) -> Result<Outcome, Error> {
        let scenario = self.scenario;
        for (member, profile) in scenario.members.iter().enumerate() {
            self.seats[member].profile = Some(profile.clone());
            self.start(member)?;
        }
        self.update_topics();
        for member in 0..scenario.members.len() {
            self.act(member, Consumer::inherit);
        }
        self.settle(0, &mut after_step)?;

        (self.origin, self.busy_until) = (self.now, self.now);
        self.ownership.restart_counts(self.now);
        let settled_generation = self.broker.coordinator.generation();
        let before = verdict::assignments(scenario, &self.seats);
        let count = scenario.members.len() as u64;
        for member in 0..scenario.members.len() {
            let share = |period: u64| (period * (member as u64 + 1)).div_ceil(count);
            self.act(member, |consumer, context| consumer.drift(share, context));
        }
        for (index, event) in scenario.events.iter().enumerate() {
            self.plan(self.origin + event.at_ms, Step::Event(index));
        }
        self.busy_until += scenario.last_event_end_ms();
        let stable = self.settle(self.busy_until, &mut after_step)?;

        Ok(verdict::outcome(Ending {
            scenario,
            strategy: self.strategy,
            span: self.origin..if stable { self.busy_until } else { self.now },
            settled_generation,
            stable,
            before,
            seats: self.seats,
            broker: self.broker,
            ownership: self.ownership,
            warnings: self.warnings,
        }))
    }

    /// Runs past `not_before` until the group is at rest, or seems never to come to rest.
    fn settle(
        &mut self,
        not_before: u64,
        after_step: &mut impl FnMut(&mut Coordinator),
    ) -> Result<bool, Error> {
        let settings = &self.scenario.settings;
        let mut first_look = None;
        self.plan(not_before + 1, Step::Look);
        loop {
            let next = self.agenda.first_entry().expect("a look is always planned");
            let time = next.key().0;
            if let Some(deadline) = self.broker.next_deadline().filter(|&it| it <= time) {
                self.now = self.now.max(deadline);
                self.on_broker(|broker, now| broker.handle_deadline(now))?;
            } else {
                self.now = time;
                match next.remove() {
                    Step::Look if self.is_at_rest() => return Ok(true),
                    Step::Look => {
                        let generation = self.broker.coordinator.generation();
                        let (since, first) = *first_look.get_or_insert((time, generation));
                        if generation - first > MOST_GENERATIONS_TO_SETTLE
                            || time - since > settings.longest_settling_ms()
                        {
                            return Ok(false);
                        }
                        self.plan(time + settings.heartbeat_ms, Step::Look);
                    }
                    step => self.take(step)?,
                }
            }
            after_step(&mut self.broker.coordinator);
        }
    }

    fn is_at_rest(&self) -> bool {
        let consumers = || self.seats.iter().flat_map(|seat| &seat.consumer);
        let generation = self.broker.coordinator.generation();
        self.broker.is_at_rest()
            && consumers().all(|it| it.generation == generation)
            && consumers().all(|it| it.is_at_rest(self.now, &self.cluster))
            && consumers().map(|it| it.member_id.clone()).collect::<BTreeSet<_>>() == self.broker.member_ids()
    }

    fn plan(&mut self, time: u64, step: Step) {
        self.steps_planned += 1;
        self.agenda.insert((time, self.steps_planned), step);
    }

    fn note_activity(&mut self) {
        self.busy_until = self.busy_until.max(self.now);
    }

    fn take(&mut self, step: Step) -> Result<(), Error> {
        let now = self.now;
        match step {
            Step::Event(index) => self.apply(index)?,
            Step::Start(member) if self.seats[member].starts_at == Some(now) => self.start(member)?,
            Step::Wake(member) if self.seats[member].wakes_at == Some(now) => {
                self.seats[member].wakes_at = None;
                self.wake(member)?;
            }
            Step::Request(request) => {
                if !matches!(request.body, Body::Heartbeat) {
                    self.note_activity();
                }
                self.on_broker(|broker, now| broker.handle(now, request));
            }
            Step::Response(sender, response) => {
                if let Some(consumer) = &mut self.seats[sender.member].consumer {
                    consumer.receive(sender.attempt, response);
                    self.wake(sender.member)?;
                }
            }
            Step::Start(_) | Step::Wake(_) | Step::Look => {}
        }
        Ok(())
    }

    fn on_broker<R>(&mut self, work: impl FnOnce(&mut Broker, u64) -> R) -> R {
        let generation = self.broker.coordinator.generation();
        let result = work(&mut self.broker, self.now);
        if self.broker.coordinator.generation() != generation {
            self.note_activity();
        }
        let arrival = self.now + self.scenario.settings.latency_ms;
        for (sender, response) in std::mem::take(&mut self.broker.responses) {
            self.plan(arrival, Step::Response(sender, response));
        }
        result
    }

    /// Lets a running member act, sends its requests, and has it woken to look around.
    fn act(&mut self, member: usize, work: impl FnOnce(&mut Consumer, &mut Context)) {
        if self.on_member(member, work).is_some() {
            self.wake_at(member, self.now);
        }
    }

    fn on_member<R>(
        &mut self,
        member: usize,
        work: impl FnOnce(&mut Consumer, &mut Context) -> R,
    ) -> Option<R> {
        let mut requests = Vec::new();
        let mut context = Context {
            now: self.now,
            scenario: self.scenario,
            cluster: &self.cluster,
            broker: &self.broker,
            ownership: &mut self.ownership,
            requests: &mut requests,
            warnings: &mut self.warnings,
        };
        let result = work(self.seats[member].consumer.as_mut()?, &mut context);
        for request in requests {
            self.plan(self.now + self.scenario.settings.latency_ms, Step::Request(request));
        }
        Some(result)
    }

    fn wake_at(&mut self, member: usize, time: u64) {
        if self.seats[member].wakes_at.is_none_or(|planned| time < planned) {
            self.seats[member].wakes_at = Some(time);
            self.plan(time, Step::Wake(member));
        }
    }

    fn wake(&mut self, member: usize) -> Result<(), Error> {
        if let Some(Some(time)) = self.on_member(member, Consumer::wake).transpose()? {
            self.wake_at(member, time);
        }
        if let Some(why) = self.seats[member].consumer.as_ref().and_then(Consumer::failure) {
            let name = &self.scenario.names[member];
            self.warnings.push(format!("{name} stopped with a fatal error: {why}"));
            self.stop(member, false);
            self.update_topics();
        }
        Ok(())
    }

    fn start(&mut self, member: usize) -> Result<(), Error> {
        let seat = &mut self.seats[member];
        let profile = seat.profile.clone().expect("a member joins before it restarts");
        let sender = Sender { member, attempt: seat.next_attempt };
        let options = self.scenario.options(self.strategy, profile.weight)?;
        seat.consumer = Some(Consumer::start(sender, profile, options, self.now));
        seat.starts_at = None;
        self.wake_at(member, self.now);
        Ok(())
    }

    fn stop(&mut self, member: usize, cleanly: bool) {
        let next = self.on_member(member, |consumer, context| consumer.stop(cleanly, context));
        let seat = &mut self.seats[member];
        seat.next_attempt = next.unwrap_or(seat.next_attempt);
        (seat.consumer, seat.starts_at) = (None, None);
    }

    fn apply(&mut self, index: usize) -> Result<(), Error> {
        let (event, now) = (&self.scenario.events[index], self.now);
        let until = now + event.for_ms;
        match event.action {
            Action::Restart(member) => {
                self.stop(member, true);
                self.seats[member].starts_at = Some(until);
                self.plan(until, Step::Start(member));
            }
            Action::Leave(member) => self.stop(member, true),
            Action::Crash(member) => self.stop(member, false),
            Action::Pause(member) | Action::SlowPoll(member) if self.seats[member].consumer.is_none() => {
                let event = self.scenario.describe(event);
                self.warnings.push(format!("\"{event}\" did nothing: the member was not running"));
            }
            Action::Pause(member) => self.act(member, |consumer, _| consumer.freeze(until)),
            Action::SlowPoll(member) => self.act(member, |it, _| it.keep_busy(now, until)),
            Action::Join(member, ref profile) => {
                self.seats[member].profile = Some(profile.clone());
                self.start(member)?;
                self.act(member, Consumer::remember);
            }
            Action::Subscribe(member, ref topics) => {
                if let Some(profile) = &mut self.seats[member].profile {
                    profile.topics.clone_from(topics);
                }
                self.act(member, |consumer, _| consumer.subscribe(topics, now));
            }
            Action::Grow(topic, partitions) => {
                self.cluster.grow(topic, partitions, now);
                for member in 0..self.seats.len() {
                    self.wake_at(member, now);
                }
            }
            Action::Failover => self.on_broker(|broker, _| broker.go_down(until)),
        }
        self.update_topics();
        Ok(())
    }

    fn update_topics(&mut self) {
        let mut wanted = vec![false; self.scenario.topics.len()];
        for &topic in self.seats.iter().flat_map(Seat::wanted_topics) {
            wanted[topic] = true;
        }
        for (topic, wanted) in wanted.into_iter().enumerate() {
            self.ownership.set_topic(topic, self.cluster.size(topic), wanted, self.now);
        }
    }
}
