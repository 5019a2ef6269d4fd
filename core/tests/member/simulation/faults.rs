//! What happens to a group in one run.

use stickyrack_core::Options;
use stickyrack_core::member::{AutoCommit, Config, Event, Lane};

use super::process::{Input, Process};
use super::world::{FAULTS_END, SEATS, SESSION_MS, Step, TOPICS, World};

/// Each acts on whichever process has the seat then.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Start(usize),
    Stop(usize),
    Retire(usize),
    Resubscribe(usize),
    Rejoin(usize),
    SlowRecord(usize),
    Grow,
    // The harsh ones.
    Kill(usize),
    Freeze(usize),
    Stall(usize),
    Cut(usize),
    CutJoinLane(usize),
    MoveCoordinator,
    Recreate,
}

impl World {
    pub fn plan_faults(&mut self) {
        for seat in 0..self.random.usize(1..=SEATS) {
            let at = self.random.u64(..400);
            self.plan(at, Step::Fault(Fault::Start(seat)));
        }
        let mut at = 0;
        for _ in 0..self.random.u8(1..14) {
            // Faults often come close together, to land inside a rebalance.
            at = if self.random.bool() { at + self.random.u64(..60) } else { self.random.u64(..FAULTS_END) };
            let seat = self.random.usize(..SEATS);
            let fault = match self.random.u8(..if self.is_harsh { 19 } else { 10 }) {
                0..3 => Fault::Start(seat),
                3 | 4 => Fault::Stop(seat),
                5 => Fault::Retire(seat),
                6 => Fault::Resubscribe(seat),
                7 => Fault::Rejoin(seat),
                8 => Fault::SlowRecord(seat),
                9 => Fault::Grow,
                10 | 11 => Fault::Kill(seat),
                12 => Fault::Freeze(seat),
                13 => Fault::Stall(seat),
                14 => Fault::Cut(seat),
                15 | 16 => Fault::CutJoinLane(seat),
                17 => Fault::MoveCoordinator,
                _ => Fault::Recreate,
            };
            self.plan(at.min(FAULTS_END - 1), Step::Fault(fault));
        }
    }

    fn occupant(&self, seat: usize) -> Option<usize> {
        self.processes.iter().position(|it| it.seat == seat && it.is_alive)
    }

    pub fn inflict(&mut self, fault: Fault) {
        let until = self.now + self.random.u64(..3 * SESSION_MS);
        let topic = self.random.usize(..TOPICS.len());
        let seat = match fault {
            Fault::Start(seat) if self.occupant(seat).is_none() => return self.start(seat),
            Fault::Start(_) => return,
            Fault::Grow => return self.broker.topics[topic].size += 1,
            Fault::MoveCoordinator => {
                self.broker.move_coordinator(until);
                return self.send_answers();
            }
            Fault::Recreate if self.judge.recreated.is_none() && self.order.is_none() => {
                return self.recreate(topic);
            }
            Fault::Recreate => return,
            Fault::Stop(seat)
            | Fault::Retire(seat)
            | Fault::Resubscribe(seat)
            | Fault::Rejoin(seat)
            | Fault::SlowRecord(seat)
            | Fault::Kill(seat)
            | Fault::Freeze(seat)
            | Fault::Stall(seat)
            | Fault::Cut(seat)
            | Fault::CutJoinLane(seat) => seat,
        };
        let Some(index) = self.occupant(seat) else { return };
        let process = &mut self.processes[index];
        match fault {
            Fault::Stop(_) => self.feed(index, Input::Stop),
            Fault::Retire(_) => self.feed(index, Input::Retire),
            Fault::Rejoin(_) => self.feed(index, Input::Event(Event::Rejoin)),
            Fault::Resubscribe(_) => {
                let topics = if self.random.u8(..4) == 0 { &[] } else { self.some_topics(index) };
                self.feed(index, Input::Subscribe(topics));
            }
            // A handler may take longer than a reader, unless the group has to wait for it.
            Fault::SlowRecord(_)
                if process.workers.is_some()
                    && !process.config.offers_eager
                    && self.strategy.is_cooperative() =>
            {
                process.next_record_ms = Some(u64::from(process.config.stall_ms) + 500);
            }
            Fault::SlowRecord(_) => process.next_record_ms = Some(u64::from(process.config.stall_ms) / 2),
            Fault::Stall(_) => process.next_record_ms = Some(self.random.u64(3..7) * SESSION_MS),
            Fault::Kill(_) => self.bury(index),
            Fault::Freeze(_) => process.frozen_until = process.frozen_until.max(until),
            Fault::Cut(_) => process.lanes.iter_mut().for_each(|lane| lane.cut_until = until),
            _ => process.lanes[Lane::Join as usize].cut_until = until + SESSION_MS,
        }
    }

    fn some_topics(&mut self, process: usize) -> &'static [&'static str] {
        match self.random.u8(..4) {
            _ if self.processes[process].is_blind => &TOPICS[..1],
            0 => &TOPICS[..1],
            1 => &TOPICS[1..],
            _ => &TOPICS,
        }
    }

    fn start(&mut self, seat: usize) {
        // What a killed process sent is still on its way, and its JoinGroup would fence the new one.
        if self.processes.iter().any(|it| it.seat == seat && self.now < it.died_at + 20) {
            return self.plan(20, Step::Fault(Fault::Start(seat)));
        }
        let random = &mut self.random;
        let is_static = self.seed.wrapping_mul(0x2545_F491_4F6C_DD1D) >> (60 + seat) & 1 == 1;
        let config = Config {
            instance_id: is_static.then(|| format!("pod-{seat}")),
            session_ms: SESSION_MS as u32,
            rebalance_ms: 0,
            heartbeat_ms: Some(300),
            request_ms: 1_000,
            metadata_age_ms: 2_500,
            stall_ms: if self.is_harsh { 1_500 + random.u32(..2) * 1_000 } else { 6_000 },
            auto_commit: [
                AutoCommit::Off,
                AutoCommit::AtHandover,
                AutoCommit::Every(700),
                AutoCommit::Every(700),
            ][random.usize(..4)],
            offers_eager: random.u8(..12) == 0,
            ..Config::default()
        };
        let options = Options {
            strategy: self.strategy,
            balance: self.balance,
            load_window_ms: 300,
            ..Options::default()
        };
        let mut process = Process::new(seat, options, config.clone());
        process.workers = self.order.map(|order| super::workers::settings(order, random.u32(1..6)));
        process.join_version = if random.bool() { 5 } else { 9 };
        process.is_transactional = random.u8(..6) == 0 && self.order.is_none();
        process.is_blind = !self.broker.strips_marks && random.u8(..10) == 0;
        let index = self.processes.len();
        self.processes.push(process);
        self.feed(index, Input::Event(Event::Start(config)));
        if self.processes[index].is_transactional {
            self.feed(index, Input::Event(Event::Transactional));
        }
        if let Some(settings) = self.processes[index].workers {
            self.feed(index, Input::Event(Event::Work(settings)));
        }
        let topics = self.some_topics(index);
        self.feed(index, Input::Subscribe(topics));
    }

    /// The process has gone, and is mostly started again, as in a deploy.
    pub fn bury(&mut self, index: usize) {
        let process = &mut self.processes[index];
        (process.is_alive, process.died_at) = (false, self.now);
        let seat = process.seat;
        if self.now < FAULTS_END && self.random.u8(..3) > 0 {
            let pause =
                if self.random.bool() { self.random.u64(..200) } else { self.random.u64(..2 * SESSION_MS) };
            self.plan(pause.min(FAULTS_END - self.now), Step::Fault(Fault::Start(seat)));
        }
    }

    /// A fetch that is waiting fails, so most readers get a hint.
    fn recreate(&mut self, topic: usize) {
        self.broker.topics[topic].id += 2;
        self.broker.committed.retain(|&(of, _), _| of != topic);
        self.judge.recreate(topic);
        for index in 0..self.processes.len() {
            if self.random.u8(..3) > 0 {
                self.feed(index, Input::Event(Event::Doubt));
            }
        }
    }
}
