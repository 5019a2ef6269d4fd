//! One consumer: the real member, a driver that does as it is told, and an application with one thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use stickyrack_core::Options;
use stickyrack_core::member::{
    AutoCommit, Body, Change, Command, Config, Event, Lane, Member, Position, Request, Ticket,
};
use stickyrack_core::workers::Settings;

use super::broker::Answer;
use super::workers::{Crew, LONGEST_BATCH};
use super::world::{Address, Partition, Step, TOPICS, World, topic_number};

#[derive(Debug)]
pub enum Input {
    Event(Event<'static>),
    Subscribe(&'static [&'static str]),
    Stop,
    Retire,
    Answer(Address, Answer),
    Wake(u64),
    FinishRecord,
    FinishHandler(u32),
    Measure(Vec<Partition>),
    FinishListener { ticket: Ticket, change: Change, partitions: Vec<Partition> },
}

#[derive(Clone, Copy, Default)]
pub struct Connection {
    pub number: u32,
    pub cut_until: u64,
    pub last_arrival: u64,
    /// When it last carried anything, if it is open.
    used_at: Option<u64>,
}

impl Connection {
    /// A firewall may have dropped it.
    pub fn is_stale(&self, now: u64) -> bool {
        self.used_at.is_some_and(|time| now > time + 3_500)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Held,
    /// Its listener has ended well.
    Prepared,
    Reading,
    Halted,
    Lost,
}

pub struct Holding {
    pub state: State,
    pub offset: i64,
    /// Counts the process's `Hold`s.
    pub spell: u32,
}

pub struct Record {
    pub partition: Partition,
    pub offset: i64,
    /// For workers it is a batch, over so many offsets.
    pub len: i64,
    pub spell: u32,
    pub topic_id: u128,
    pub began_at: u64,
    pub generation: i32,
}

pub struct Process {
    pub seat: usize,
    pub config: Config,
    pub member: Member,
    pub join_version: i16,
    pub is_transactional: bool,
    /// It may not describe the second topic.
    pub is_blind: bool,
    pub is_alive: bool,
    pub died_at: u64,
    pub frozen_until: u64,
    pub lanes: [Connection; 2],
    pub topics: &'static [&'static str],
    pub holdings: BTreeMap<Partition, Holding>,
    pub in_hand: Option<Record>,
    pub workers: Option<Settings>,
    pub crew: Crew,
    pub next_record_ms: Option<u64>,
    /// When it was told to stop or to retire.
    pub stopped_at: Option<u64>,
    pub is_stopping: bool,
    pub joined_with: Vec<Arc<str>>,
    /// A fetch has failed because a topic was made again, and the member has been told.
    has_hint: bool,
    pub commit_in_flight: Option<Ticket>,
    pub open_commits: u32,
    pub is_listening: bool,
    pub is_settled: bool,
    drains: Vec<(Ticket, Vec<Partition>)>,
    tokens: u32,
    spells: u32,
    wake_at: Option<u64>,
}

impl Process {
    pub fn new(seat: usize, options: Options, config: Config) -> Self {
        Self {
            seat,
            config,
            member: Member::new(options),
            join_version: 9,
            is_transactional: false,
            is_blind: false,
            is_alive: true,
            died_at: 0,
            frozen_until: 0,
            lanes: Default::default(),
            topics: &[],
            holdings: BTreeMap::new(),
            in_hand: None,
            workers: None,
            crew: Crew::default(),
            next_record_ms: None,
            stopped_at: None,
            is_stopping: false,
            joined_with: Vec::new(),
            has_hint: false,
            commit_in_flight: None,
            open_commits: 0,
            is_listening: false,
            is_settled: false,
            drains: Vec::new(),
            tokens: 0,
            spells: 0,
            wake_at: None,
        }
    }

    pub fn is_cut(&self, lane: Lane, now: u64) -> bool {
        now < self.lanes[lane as usize].cut_until
    }

    pub fn may_deliver(&self, partition: Partition, now: u64) -> bool {
        let is_reading = self.holdings.get(&partition).is_some_and(|it| it.state == State::Reading);
        is_reading && now < self.member.deliver_until()
    }

    fn finished(&self) -> Vec<Position<&'static str>> {
        let started = self.holdings.iter().filter(|(_, it)| it.state != State::Held);
        started.map(|(&(topic, number), it)| Position::new(TOPICS[topic], number, it.offset)).collect()
    }
}

fn partition_of(position: &Position) -> Partition {
    (topic_number(&position.topic), position.partition)
}

impl World {
    pub fn feed(&mut self, index: usize, input: Input) {
        let (now, process) = (self.now, &mut self.processes[index]);
        if !process.is_alive {
            return;
        }
        if now < process.frozen_until {
            let in_ms = process.frozen_until - now;
            return self.plan(in_ms, Step::Input(index, input));
        }
        match input {
            Input::Event(event) => {
                process.has_hint |= matches!(event, Event::Doubt);
                self.tell(index, event);
            }
            Input::Subscribe(topics) => {
                process.is_settled &= topics == process.topics;
                process.topics = topics;
                self.tell(index, Event::Subscribe(topics));
            }
            Input::Stop | Input::Retire => {
                process.stopped_at.get_or_insert(now);
                process.is_stopping |= matches!(input, Input::Stop);
                self.tell(index, if matches!(input, Input::Stop) { Event::Stop } else { Event::Retire });
            }
            Input::Answer(address, answer) => self.take_answer(address, answer),
            Input::Wake(time) => {
                if process.wake_at.take_if(|planned| *planned == time).is_some() {
                    self.report_progress(index);
                    self.tell(index, Event::Timeout);
                }
            }
            Input::FinishRecord => self.finish_record(index),
            Input::FinishHandler(id) => self.finish_handler(index, id),
            Input::Measure(partitions) => {
                let ends =
                    partitions.iter().map(|&it| Position::new(TOPICS[it.0], it.1, self.end_offset(it)));
                self.tell(index, Event::Ends(&Vec::from_iter(ends)));
            }
            Input::FinishListener { ticket, change, partitions } => {
                self.finish_listener(index, ticket, change, &partitions);
            }
        }
        self.work(index);
        self.judge_stop(index);
    }

    fn tell(&mut self, index: usize, event: Event) {
        self.processes[index].member.handle(self.now, event).unwrap();
        self.obey_all(index);
    }

    pub fn obey_all(&mut self, index: usize) {
        while let Some(command) = self.processes[index].member.poll_command() {
            self.trace(|| format!("    {index}: {command:?}"));
            self.judge_command(index, &command);
            self.obey(index, command);
        }
    }

    fn report_progress(&mut self, index: usize) {
        let process = &self.processes[index];
        let silent_ms = process.in_hand.as_ref().map_or(0, |record| self.now - record.began_at);
        self.tell(index, Event::Progress { silent_ms, finished: &process.finished() });
    }

    fn take_answer(&mut self, address: Address, answer: Answer) {
        let Address { process: index, ticket, lane, connection, .. } = address;
        // A driver need not pass on what comes from a connection that it has closed, but it may.
        if self.processes[index].lanes[lane as usize].number != connection && self.random.bool() {
            return;
        }
        if let Some(time) = &mut self.processes[index].lanes[lane as usize].used_at {
            *time = self.now;
        }
        self.processes[index].commit_in_flight.take_if(|open| *open == ticket);
        let results: Vec<_>;
        let (code, body) = match answer {
            Answer::Broken => {
                return self.tell(index, Event::Failed { ticket, cause: "the connection broke" });
            }
            Answer::Code(error) => (error.code(), Body::None),
            Answer::Join(error, joined) => (error.code(), Body::Join(joined)),
            Answer::Sync(ref assignment) => (0, Body::Sync(assignment)),
            Answer::Metadata(metadata) => (0, Body::Metadata(metadata)),
            Answer::Group(group) => (0, Body::Group(group)),
            Answer::Offsets(ref given) => {
                let given = given.iter();
                results = given
                    .map(|(it, code)| {
                        (
                            Position {
                                metadata: it.metadata.as_deref(),
                                ..Position::new(&*it.topic, it.partition, it.offset)
                            },
                            *code,
                        )
                    })
                    .collect();
                (0, Body::Offsets(&results))
            }
        };
        self.tell(index, Event::Reply { ticket, code, body });
    }

    fn obey(&mut self, index: usize, command: Command) {
        let process = &mut self.processes[index];
        let mut set_state = |partitions: &[Position], state| {
            partitions
                .iter()
                .for_each(|it| process.holdings.get_mut(&partition_of(it)).unwrap().state = state);
        };
        match command {
            Command::Start(partitions) => set_state(&partitions, State::Reading),
            Command::Halt { partitions, is_lost } => {
                set_state(&partitions, if is_lost { State::Lost } else { State::Halted });
            }
            Command::Send { ticket, request } => {
                let lane = request.lane();
                let connection = process.lanes[lane as usize].number;
                process.lanes[lane as usize].used_at = Some(self.now);
                if let Request::Join { topics, .. } = &request {
                    process.joined_with.clone_from(topics);
                }
                if matches!(request, Request::Commit { .. }) {
                    process.commit_in_flight = Some(ticket);
                }
                let had_hint = process.has_hint;
                self.transmit(Address { process: index, lane, connection, ticket, had_hint }, request);
            }
            Command::HangUp { lane, .. } => {
                process.lanes[lane as usize].number += 1;
                process.lanes[lane as usize].used_at = None;
                process.commit_in_flight.take_if(|_| lane == Lane::Prompt);
            }
            Command::Hold(partitions) => {
                for position in partitions {
                    let partition = partition_of(&position);
                    process.spells += 1;
                    let holding =
                        Holding { state: State::Held, offset: position.offset.max(0), spell: process.spells };
                    process.holdings.insert(partition, holding);
                }
            }
            Command::Tell { ticket, change, partitions } => {
                process.is_listening = true;
                let partitions = partitions.iter().map(partition_of).collect();
                let in_ms = if self.strikes(8) { self.random.u64(..1_000) } else { self.random.u64(..3) };
                self.plan(in_ms, Step::Input(index, Input::FinishListener { ticket, change, partitions }));
            }
            Command::Drain { ticket, partitions } => {
                process.drains.push((ticket, partitions.iter().map(partition_of).collect()));
            }
            Command::Forget(partitions) => {
                for position in &partitions {
                    process.holdings.remove(&partition_of(position)).unwrap();
                    process.crew.paused.remove(&partition_of(position));
                }
            }
            Command::Turn => process.crew.is_turn_due = true,
            Command::Measure(partitions) => {
                let in_ms = if self.strikes(10) { self.random.u64(..500) } else { self.random.u64(1..8) };
                self.plan(
                    in_ms,
                    Step::Input(index, Input::Measure(partitions.iter().map(partition_of).collect())),
                );
            }
            Command::Committed { .. } => process.open_commits -= 1,
            Command::Settled => process.is_settled = true,
            Command::End(_) => self.bury(index),
            _ => {}
        }
    }

    /// Answers the drains that can be, begins a record if it may, and sets the timer.
    fn work(&mut self, index: usize) {
        loop {
            let process = &mut self.processes[index];
            if process.crew.is_turn_due && process.is_alive {
                self.take_turn(index, &[]);
                continue;
            }
            let in_hand = process.in_hand.as_ref().map(|record| record.partition);
            let is_free = |(_, partitions): &(_, Vec<_>)| in_hand.is_none_or(|it| !partitions.contains(&it));
            let Some(free) = process.drains.iter().position(is_free).filter(|_| process.is_alive) else {
                break;
            };
            let (ticket, _) = process.drains.remove(free);
            self.report_progress(index);
            self.tell(index, Event::Drained { ticket });
        }
        let (now, process) = (self.now, &mut self.processes[index]);
        if let Some(time) = process.member.deadline()
            && process.wake_at.is_none_or(|planned| time < planned)
        {
            process.wake_at = Some(time);
            self.plan(time - now, Step::Input(index, Input::Wake(time)));
        }
        let process = &self.processes[index];
        if process.in_hand.is_none() {
            let ready: Vec<_> = process
                .holdings
                .keys()
                .copied()
                .filter(|&it| process.may_deliver(it, now) && !process.crew.paused.contains(&it))
                .collect();
            if let Some(partition) = self.random.choice(ready) {
                self.begin_record(index, partition);
            }
        }
    }

    fn begin_record(&mut self, index: usize, partition: Partition) {
        let process = &mut self.processes[index];
        let Holding { offset, spell, .. } = process.holdings[&partition];
        let topic_id = self.broker.topics[partition.0].id;
        let generation = process.member.identity().generation;
        let len = process.workers.map_or(1, |_| self.random.i64(1..=LONGEST_BATCH));
        process.in_hand =
            Some(Record { partition, offset, len, spell, topic_id, began_at: self.now, generation });
        if process.workers.is_some() {
            let in_ms = self.random.u64(1..30);
            self.plan(in_ms, Step::Input(index, Input::FinishRecord));
            return self.hand_to_workers(index, partition, offset..offset + len);
        }
        self.judge_delivery(index, partition);
        let process = &mut self.processes[index];
        let is_early = self.now < super::world::FAULTS_END;
        let in_ms =
            process.next_record_ms.take().filter(|_| is_early).unwrap_or_else(|| self.random.u64(1..400));
        self.plan(in_ms, Step::Input(index, Input::FinishRecord));
    }

    fn finish_record(&mut self, index: usize) {
        let process = &mut self.processes[index];
        let record = process.in_hand.take().unwrap();
        if let Some(holding) =
            process.holdings.get_mut(&record.partition).filter(|it| it.spell == record.spell)
        {
            holding.offset += record.len;
        }
        self.judge_finish(index, &record);
        if !matches!(self.processes[index].config.auto_commit, AutoCommit::Every(_))
            && self.random.u8(..3) == 0
        {
            self.commit_by_hand(index);
        }
    }

    /// The application does not wait for the answer.
    fn commit_by_hand(&mut self, index: usize) {
        let names_offsets = self.random.bool();
        if !names_offsets {
            self.report_progress(index);
        }
        let process = &mut self.processes[index];
        (process.tokens, process.open_commits) = (process.tokens + 1, process.open_commits + 1);
        let (token, offsets) = (process.tokens, &process.finished());
        let event = if names_offsets {
            Event::Commit { token, offsets }
        } else {
            Event::CommitFinished { token: Some(token) }
        };
        self.tell(index, event);
    }

    fn finish_listener(&mut self, index: usize, ticket: Ticket, change: Change, partitions: &[Partition]) {
        if change != Change::Assigned && self.processes[index].config.auto_commit == AutoCommit::Off {
            self.commit_by_hand(index);
        }
        let succeeded = !self.strikes(10);
        let process = &mut self.processes[index];
        process.is_listening = false;
        for partition in partitions.iter().filter(|_| succeeded && change == Change::Assigned) {
            if let Some(holding) = process.holdings.get_mut(partition) {
                holding.state = State::Prepared;
            }
        }
        self.tell(index, Event::Told { ticket, succeeded });
    }
}
