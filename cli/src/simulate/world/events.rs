//! What the scenario's events do to the members and the cluster.

use stickyrack_core::Error;

use super::agenda::Step;
use super::outage::Retries;
use super::seat::Seat;
use super::{Process, World};
use crate::simulate::consumer::{Consumer, Context, Input};
use crate::simulate::scenario::Action;
use crate::simulate::settings::Client;

impl World<'_> {
    pub(super) fn apply(&mut self, index: usize) -> Result<(), Error> {
        let (event, now) = (&self.scenario.events[index], self.now);
        let until = now + event.for_ms;
        self.events_applied += 1;
        let concerned: Vec<_> = match event.action.member() {
            Some(member) => self.seats[member].process.into_iter().collect(),
            None if matches!(event.action, Action::Load(_)) => Vec::new(),
            None => (0..self.processes.len()).collect(),
        };
        self.rouse(concerned.iter().copied())?;
        for process in concerned {
            if let Some(running) = &mut self.processes[process] {
                let lasts = matches!(event.action, Action::Pause(_) | Action::SlowPoll(_));
                running.retries.disturb(if lasts { until } else { now });
            }
        }
        match event.action {
            Action::Restart(member) => self.replace(member, until),
            Action::Join(member, ref setup, ref claims) => {
                self.seats[member].prepare(setup.clone(), claims.clone());
                self.replace(member, until);
                if until == now {
                    self.start(member)?;
                }
            }
            Action::Retire(member) if self.variant.client == Client::Stickyrack => {
                self.seats[member].starts_at = None;
                self.on_seat(member, |consumer, _| consumer.retire());
            }
            Action::Leave(member) | Action::Retire(member) => drop(self.stop(member)),
            Action::Crash(member) => {
                if let Some(process) = self.stop(member) {
                    self.processes[process] = None;
                }
            }
            Action::Pause(member) | Action::SlowPoll(member) if self.seats[member].process.is_none() => {
                let event = self.scenario.describe(event);
                self.warnings.push(format!("\"{event}\" did nothing: the member was not running"));
            }
            Action::Pause(member) => self.on_seat(member, |consumer, _| consumer.freeze(until)),
            Action::SlowPoll(member) => self.on_seat(member, |it, _| it.application.keep_busy(now, until)),
            Action::Subscribe(member, ref topics) => {
                if let Some(setup) = &mut self.seats[member].setup {
                    setup.topics.clone_from(topics);
                }
                self.on_seat(member, |consumer, _| consumer.receive(Input::Subscribe(topics.clone())));
            }
            Action::Grow(topic, partitions) => {
                self.broker.cluster.grow(topic, partitions);
                self.grown_at = now;
            }
            Action::Failover => self.on_broker(|broker, _| broker.go_down(until)),
            Action::Load(ref change) => {
                let passing_event = (until > now).then_some(index);
                self.traffic.apply(change, passing_event, now);
                passing_event.into_iter().for_each(|it| self.plan(until, Step::LoadEnds(it)));
            }
        }
        self.update_topics();
        self.sample()
    }

    fn on_seat(&mut self, member: usize, work: impl FnOnce(&mut Consumer, &mut Context)) {
        if let Some(process) = self.seats[member].process {
            self.act(process, work);
        }
    }

    pub(super) fn start(&mut self, member: usize) -> Result<(), Error> {
        let (seat, process) = (&mut self.seats[member], self.processes.len());
        let setup = seat.setup.as_ref().expect("a member joins before it restarts");
        let options = self.scenario.options((self.variant.strategy, self.variant.balance), setup)?;
        let consumer = Consumer::start(
            (member, process),
            (self.variant.client, options),
            setup,
            seat.claims.take().as_ref(),
            self.scenario,
            self.now,
        )?;
        (seat.process, seat.starts_at) = (Some(process), None);
        let mut retries = Retries::default();
        retries.disturb(self.now);
        self.processes.push(Some(Box::new(Process { consumer, wakes_at: None, rouses_at: None, retries })));
        self.wake_at(process, self.now);
        Ok(())
    }

    /// Returns the process that is now stopping.
    fn stop(&mut self, member: usize) -> Option<usize> {
        self.on_seat(member, Consumer::stop);
        self.seats[member].starts_at = None;
        self.seats[member].process.take()
    }

    fn replace(&mut self, member: usize, starts_at: u64) {
        self.stop(member);
        self.seats[member].starts_at = Some(starts_at);
        self.plan(starts_at, Step::Start(member));
    }

    /// A process that was told to stop may be fenced by its own successor, which is no news.
    pub(super) fn bury(&mut self, process: usize, consumer: Consumer) {
        if self.seats[consumer.seat].process.take_if(|it| *it == process).is_none() {
            return;
        }
        if let Some(Some(failure)) = consumer.ending {
            let name = &self.scenario.names[consumer.seat];
            self.warnings.push(format!("{name} stopped with a fatal error: {}", failure.message));
        }
        self.update_topics();
    }

    pub(super) fn update_topics(&mut self) {
        let mut wanted = vec![false; self.scenario.topics.len()];
        for &topic in self.seats.iter().flat_map(Seat::wanted_topics) {
            wanted[topic] = true;
        }
        for (topic, wanted) in wanted.into_iter().enumerate() {
            self.ownership.set_topic(topic, self.broker.cluster.size(topic), wanted, self.now);
        }
    }
}
