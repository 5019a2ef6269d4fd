//! One step: a message is carried, or a process is woken.

use stickyrack_core::coordinator::ErrorCode;
use stickyrack_core::member::Request;
use stickyrack_core::{Error, ErrorKind};

use super::World;
use super::agenda::{Step, Turn};
use crate::simulate::broker::{Letter, Response, Sender};
use crate::simulate::consumer::{Consumer, Input};
use crate::simulate::scenario::{MOST_HEARTBEATS, within};

impl World<'_> {
    pub(super) fn take(&mut self, turn: Turn, step: Step) -> Result<(), Error> {
        let now = turn.time;
        (self.now, self.turn) = (now, turn);
        match step {
            Step::Event(index) => self.apply(index),
            Step::Start(member) if self.seats[member].starts_at == Some(now) => self.start(member),
            Step::Start(_) | Step::Look => Ok(()),
            Step::Wake(process) => {
                let planned = self.processes[process].as_mut().map(|it| &mut it.wakes_at);
                match planned.and_then(|planned| planned.take_if(|it| *it == now)) {
                    Some(_) => self.wake(process),
                    None => Ok(()),
                }
            }
            Step::Window => self.begin_window(),
            Step::LoadEnds(event) => {
                self.traffic.end(event, now);
                self.sample()
            }
            Step::Sample => self.take_planned_sample(),
            Step::Rouse(process) => self.rouse([process]),
            Step::Request(letter) => self.deliver(letter),
            Step::Response(sender, response) => self.answer(sender, response),
        }
    }

    fn deliver(&mut self, letter: Letter) -> Result<(), Error> {
        let Letter { sender, request, instance_id } = &letter;
        match request {
            Request::Heartbeat(_) if self.now <= self.busy_until => self.seats[sender.member].heartbeats += 1,
            Request::Heartbeat(_) => *self.idle_heartbeats.entry(sender.member).or_default() += 1,
            Request::Metadata(_) | Request::Describe => {}
            _ => self.note_activity(),
        }
        // A rebalance that waits for days is not idle time, and no file shows it beforehand.
        self.heartbeats_played += u64::from(matches!(request, Request::Heartbeat(_)));
        within(self.heartbeats_played, MOST_HEARTBEATS, "heartbeats")
            .map_err(|fault| Error::new(ErrorKind::InvalidInput, fault))?;
        if matches!(request, Request::Join { .. }) && instance_id.is_some() {
            // It fences its twin, and the group stays stable.
            let has_that_id = |&process: &usize| {
                self.processes[process].as_ref().is_some_and(|it| it.consumer.instance_id == *instance_id)
            };
            self.rouse(Vec::from_iter(self.sleepers.keys().copied().filter(has_that_id)))?;
        }
        self.note_retry(sender.process, Some(request));
        match self.is_late {
            true => self.on_broker(|broker, then| broker.handle_late(then, letter)),
            false => self.on_broker(|broker, now| broker.handle(now, letter)),
        }
        Ok(())
    }

    fn answer(&mut self, Sender { process, ticket, .. }: Sender, response: Response) -> Result<(), Error> {
        // The answer to a request that it gave up on.
        let is_held = self.processes[process].as_ref().is_some_and(|it| self.now < it.retries.held_until);
        if is_held || self.sleepers.contains_key(&process) {
            return Ok(());
        }
        let is_accepted = matches!(response, Response::Code(ErrorCode::None));
        let has_failed = matches!(response, Response::Disconnected);
        let mut was_heartbeat = false;
        self.on_process(process, |consumer, _| {
            was_heartbeat = consumer.is_heartbeat(ticket);
            consumer.receive(Input::Response(ticket, response));
        });
        self.wake(process)?;
        if was_heartbeat && is_accepted {
            self.let_sleep(process);
        } else if has_failed {
            self.skip_retries(process);
        }
        Ok(())
    }

    pub(super) fn plan(&mut self, time: u64, step: Step) {
        let [first, second, _] = self.turn.causes;
        let turn = Turn { time, causes: [self.now, first, second], number: self.agenda.new_number() };
        self.agenda.insert(turn, step);
    }

    pub(super) fn post(&mut self, step: Step) {
        let settings = &self.scenario.settings;
        let arrival = self.now + settings.latency_ms + self.jitter.u64(..=settings.jitter_ms);
        self.plan(arrival, step);
    }

    pub(super) fn wake_at(&mut self, process: usize, time: u64) {
        if let Some(running) = &mut self.processes[process]
            && running.wakes_at.is_none_or(|planned| time < planned)
        {
            running.wakes_at = Some(time);
            self.plan(time, Step::Wake(process));
        }
    }

    fn wake(&mut self, process: usize) -> Result<(), Error> {
        self.note_retry(process, None);
        if let Some(Some(time)) = self.on_process(process, Consumer::wake).transpose()? {
            self.wake_at(process, time);
        }
        self.sample_if_taken();
        if let Some(ended) = self.processes[process].take_if(|it| it.consumer.ending.is_some()) {
            self.bury(process, ended.consumer);
        }
        Ok(())
    }
}
