//! One running consumer: the core's member, and a driver for it whose records and listeners take
//! no time.

use std::cell::LazyCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use stickyrack_core::member::{Body, Command, Event, Failure, Idle, Lane, Member, Position, Request, Ticket};
use stickyrack_core::{Error, Options};

use super::application::Application;
use super::broker::{Broker, Letter, Response, Sender};
use super::clock::Clock;
use super::ownership::{Ownership, Partition};
use super::scenario::{Claims, Scenario, Setup};
use super::settings::Client;
use super::traffic::Traffic;

/// What surrounds a consumer at one moment.
pub struct Context<'a, 'b> {
    pub now: u64,
    pub scenario: &'a Scenario,
    pub broker: &'b Broker<'a>,
    pub traffic: &'b Traffic<'a>,
    pub ownership: &'b mut Ownership,
    pub letters: &'b mut Vec<Letter>,
}

/// What a paused process finds when it goes on.
pub enum Input {
    Response(Ticket, Response),
    Subscribe(Vec<usize>),
    Retire,
    Stop,
}

/// What has to wait until the application polls.
enum Chore {
    Release(Vec<Position>),
    Drain(Ticket, Vec<Position>),
    Tell(Ticket),
}

/// A request that has been sent and not answered.
struct Call {
    ticket: Ticket,
    lane: Lane,
    is_heartbeat: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    Reading,
    Retiring,
    Stopping,
}

pub struct Consumer {
    /// Its member's position in the scenario.
    pub seat: usize,
    process: usize,
    client: Client,
    pub instance_id: Option<Rc<str>>,
    pub member: Member,
    pub course: Course,
    pub held: BTreeSet<Partition>,
    /// Set when the member has ended.
    pub ending: Option<Option<Failure>>,
    pub application: Application,
    inbox: VecDeque<Input>,
    chores: VecDeque<Chore>,
    unsent: Vec<(Ticket, Request)>,
    calls: Vec<Call>,
    reconnects_at: u64,
    frozen_until: u64,
    clock: Clock,
    /// A time at which it should send a heartbeat: see [`Self::drift`].
    beat_mark: u64,
}

impl Consumer {
    pub fn start(
        (seat, process): (usize, usize),
        (client, options): (Client, Options),
        setup: &Setup,
        claims: Option<&Claims>,
        scenario: &Scenario,
        now: u64,
    ) -> Result<Self, Error> {
        let mut member = Member::new(options);
        let config = scenario.settings.member(client, setup.instance_id.clone(), setup.rack.clone());
        member.handle(now, Event::Start(config))?;
        if client == Client::Java {
            member.handle(now, Event::Transactional)?;
        }
        if let Some(Claims { generation, partitions }) = claims {
            member.remember(*generation, partitions.iter().map(|&partition| scenario.named(partition)));
        }
        Ok(Self {
            seat,
            process,
            client,
            instance_id: setup.instance_id.as_deref().map(Rc::from),
            member,
            course: Course::Reading,
            held: BTreeSet::new(),
            ending: None,
            application: Application::new(scenario.settings.batch_ms, now),
            inbox: [Input::Subscribe(setup.topics.clone())].into(),
            chores: VecDeque::new(),
            unsent: Vec::new(),
            calls: Vec::new(),
            reconnects_at: 0,
            frozen_until: 0,
            clock: Clock::default(),
            beat_mark: 0,
        })
    }

    pub fn receive(&mut self, input: Input) {
        self.inbox.push_back(input);
    }

    /// Brings its heartbeats into step with `beat_mark`, by putting its clock forward between them.
    pub fn drift(&mut self, beat_mark: u64) {
        self.beat_mark = beat_mark;
    }

    /// Starts the period of its metadata afresh.
    pub fn refresh(&mut self, context: &mut Context) -> Result<(), Error> {
        self.beat_mark = 0;
        self.handle(Event::Doubt, context)
    }

    pub fn freeze(&mut self, until: u64) {
        self.frozen_until = self.frozen_until.max(until);
    }

    pub fn retire(&mut self) {
        self.course = self.course.max(Course::Retiring);
        self.receive(Input::Retire);
    }

    /// It stops reading now, whatever it was doing. Its last commit and its leave follow.
    pub fn stop(&mut self, context: &mut Context) {
        for partition in std::mem::take(&mut self.held) {
            context.ownership.release(self.seat, partition, context.now);
        }
        (self.course, self.frozen_until) = (Course::Stopping, 0);
        self.application.close();
        self.receive(Input::Stop);
    }

    /// Whether nothing is under way in it.
    pub fn is_at_rest(&self) -> bool {
        self.course == Course::Reading
            && !self.member.is_joining()
            && self.chores.is_empty()
            && self.unsent.iter().all(|(_, request)| request.lane() == Lane::Prompt)
    }

    pub fn is_heartbeat(&self, ticket: Ticket) -> bool {
        self.calls.iter().any(|call| call.ticket == ticket && call.is_heartbeat)
    }

    pub fn has_work(&self) -> bool {
        !(self.calls.is_empty() && self.unsent.is_empty() && self.chores.is_empty() && self.inbox.is_empty())
    }

    /// Its timers in the world's time, if they are all that it waits for.
    pub fn idle(&mut self, now: u64) -> Option<Idle> {
        let is_disturbed = now <= self.frozen_until.max(self.application.busy.end);
        if self.course != Course::Reading || self.has_work() || is_disturbed {
            return None;
        }
        let Idle { beat_at, looked_at, look_at, until } = self.member.idle()?;
        let [beat_at, looked_at, look_at, until] =
            [beat_at, looked_at, look_at, until].map(|time| self.clock.to_world(time));
        Some(Idle { beat_at, looked_at, look_at, until })
    }

    /// For so long, no time passes for it.
    pub fn hold_clock(&mut self, ms: u64) {
        self.clock.put_back(ms);
        self.reconnects_at += ms;
    }

    /// Does all that is due, and returns when to call again if nothing arrives.
    pub fn wake(&mut self, context: &mut Context) -> Result<Option<u64>, Error> {
        let now = context.now;
        if now < self.frozen_until {
            context.ownership.set_stalled(self.seat, true, &self.held, now);
            return Ok(Some(self.frozen_until));
        }
        let busy = self.application.busy.clone();
        let overdue_at = busy.start + context.scenario.settings.max_poll_ms;
        if busy.end > 0 {
            self.report(&[], context)?;
        }
        while let Some(input) = self.inbox.pop_front() {
            self.take(input, context)?;
        }
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.handle(Event::Timeout, context)?;
        }
        let polls = self.application.next_poll(now, !self.held.is_empty()) == now;
        let takes_part = polls && (self.application.is_waiting || !self.chores.is_empty());
        while polls && let Some(chore) = self.chores.pop_front() {
            self.perform(chore, context)?;
        }
        self.send(polls, context);
        if takes_part {
            let mut calls = self.calls.iter();
            self.application.is_waiting = calls.any(|call| call.lane == Lane::Prompt && !call.is_heartbeat);
            self.application.batches_from = now;
        }

        // Kafka's own consumer reads on when its session may have lapsed.
        let lapses_at = (self.client == Client::Stickyrack && !self.held.is_empty())
            .then(|| self.clock.to_world(self.member.deliver_until()));
        if self.course != Course::Stopping {
            let is_stalled = now < busy.end || lapses_at.is_some_and(|time| time <= now);
            context.ownership.set_stalled(self.seat, is_stalled, &self.held, now);
        }
        let has_work = !self.chores.is_empty() || !self.unsent.is_empty();
        let times = [
            self.deadline(),
            has_work.then(|| self.application.next_poll(now, !self.held.is_empty())),
            has_work.then_some(self.reconnects_at),
            (overdue_at < busy.end).then_some(overdue_at),
            Some(busy.end),
            lapses_at,
        ];
        Ok(times.into_iter().flatten().filter(|&time| time > now).min())
    }

    pub fn deadline(&self) -> Option<u64> {
        self.member.deadline().map(|deadline| self.clock.to_world(deadline))
    }

    fn take(&mut self, input: Input, context: &mut Context) -> Result<(), Error> {
        match input {
            Input::Response(ticket, response) => self.take_response(ticket, response, context),
            Input::Subscribe(topics) => {
                let scenario = context.scenario;
                let names = topics.iter().map(|&topic| &scenario.topics[topic].name[..]);
                self.handle(Event::Subscribe(&names.collect::<Vec<_>>()), context)
            }
            Input::Retire => self.handle(Event::Retire, context),
            Input::Stop => self.handle(Event::Stop, context),
        }
    }

    fn take_response(
        &mut self,
        ticket: Ticket,
        response: Response,
        context: &mut Context,
    ) -> Result<(), Error> {
        let Some(call) = self.calls.extract_if(.., |call| call.ticket == ticket).next() else {
            return Ok(());
        };
        let (now, settings) = (context.now, &context.scenario.settings);
        let mut reply = |code, body: Body| self.handle(Event::Reply { ticket, code, body }, context);
        match response {
            Response::Code(error) => reply(error.code(), Body::None),
            Response::Join(error, joined) => reply(error.code(), Body::Join(*joined)),
            Response::Sync(error, assignment) => reply(error.code(), Body::Sync(&assignment)),
            Response::Offsets(asked) => {
                let results = asked.iter().map(|it| (Position::new(&*it.topic, it.partition, 0), 0));
                reply(0, Body::Offsets(&results.collect::<Vec<_>>()))
            }
            Response::Metadata(metadata) => reply(0, Body::Metadata(metadata)),
            Response::Group(group) => reply(0, Body::Group(group)),
            Response::Disconnected => {
                self.reconnects_at = now + settings.retry_ms;
                self.handle(Event::Failed { ticket, cause: "the coordinator is away" }, context)
            }
        }?;
        if let Some(deadline) = self.deadline().filter(|_| call.is_heartbeat && now < self.beat_mark) {
            let wanted = now + (self.beat_mark - now) % settings.heartbeat_ms(self.client);
            self.clock.put_forward(deadline.saturating_sub(wanted));
        }
        Ok(())
    }

    fn perform(&mut self, chore: Chore, context: &mut Context) -> Result<(), Error> {
        match chore {
            Chore::Release(partitions) => self.release(&partitions, context),
            Chore::Drain(ticket, partitions) => {
                // Records keep coming, so there is always something to commit.
                let offset = context.now as i64;
                let finished = partitions.iter().map(|it| Position::new(&*it.topic, it.partition, offset));
                self.report(&finished.collect::<Vec<_>>(), context)?;
                self.handle(Event::Drained { ticket }, context)?;
            }
            Chore::Tell(ticket) => self.handle(Event::Told { ticket, succeeded: true }, context)?,
        }
        Ok(())
    }

    fn report(&mut self, finished: &[Position<&str>], context: &mut Context) -> Result<(), Error> {
        let silent_ms = self.application.silent_ms(context.now);
        self.handle(Event::Progress { silent_ms, finished }, context)
    }

    /// Kafka's own consumer sends JoinGroup and SyncGroup only from inside poll.
    fn send(&mut self, polls: bool, context: &mut Context) {
        if context.now < self.reconnects_at {
            return;
        }
        let may_join = polls || self.client == Client::Stickyrack;
        for (ticket, request) in self.unsent.extract_if(.., |it| may_join || it.1.lane() == Lane::Prompt) {
            let is_heartbeat = matches!(request, Request::Heartbeat(_));
            self.calls.push(Call { ticket, lane: request.lane(), is_heartbeat });
            let sender = Sender { member: self.seat, process: self.process, ticket };
            context.letters.push(Letter { sender, instance_id: self.instance_id.clone(), request });
        }
    }

    fn handle(&mut self, event: Event, context: &mut Context) -> Result<(), Error> {
        self.member.handle(self.clock.read(context.now), event)?;
        let mut measured = None;
        while let Some(command) = self.member.poll_command() {
            match command {
                Command::Send { ticket, request } => self.unsent.push((ticket, request)),
                Command::HangUp { lane, .. } => {
                    self.unsent.retain(|(_, request)| request.lane() != lane);
                    self.calls.retain(|call| call.lane != lane);
                }
                Command::Start(partitions) => self.start_reading(&partitions, context),
                Command::Halt { partitions, is_lost: true } => {
                    context.ownership.counts.lost += partitions.len() as u64;
                    self.release(&partitions, context);
                }
                Command::Halt { partitions, .. } => self.chores.push_back(Chore::Release(partitions)),
                Command::Drain { ticket, partitions } => {
                    self.chores.push_back(Chore::Drain(ticket, partitions))
                }
                Command::Tell { ticket, .. } => self.chores.push_back(Chore::Tell(ticket)),
                Command::Measure(partitions) => measured = Some(partitions),
                Command::End(failure) => self.ending = Some(failure),
                _ => {}
            }
        }
        measured.map_or(Ok(()), |partitions| self.measure(&partitions, context))
    }

    /// The partitions' leaders answer at once, also while the coordinator is away.
    fn measure(&mut self, partitions: &[Position], context: &mut Context) -> Result<(), Error> {
        let ends = partitions.iter().map(|it| {
            let end = context.traffic.end_offset(context.scenario.partition(it), context.now);
            Position::new(&*it.topic, it.partition, end)
        });
        self.handle(Event::Ends(&Vec::from_iter(ends)), context)
    }

    fn start_reading(&mut self, partitions: &[Position], context: &mut Context) {
        let live: LazyCell<BTreeSet<usize>, _> = LazyCell::new(|| context.broker.live_members());
        for partition in partitions.iter().map(|position| context.scenario.partition(position)) {
            self.held.insert(partition);
            context.ownership.take(self.seat, partition, context.now, |it| live.contains(&it));
        }
    }

    fn release(&mut self, partitions: &[Position], context: &mut Context) {
        for partition in partitions.iter().map(|position| context.scenario.partition(position)) {
            if self.held.remove(&partition) {
                context.ownership.release(self.seat, partition, context.now);
            }
        }
    }
}
