//! The clock, the agenda and the network.

use std::collections::BTreeMap;

use fastrand::Rng;

use stickyrack_core::member::{Lane, Request, Ticket};
use stickyrack_core::workers::Order;
use stickyrack_core::{Balance, Strategy};

use super::broker::{Answer, Broker};
use super::faults::Fault;
use super::judge::Judge;
use super::process::{Input, Process};

pub const TOPICS: [&str; 2] = ["a", "b"];
pub const SEATS: usize = 4;
pub const SESSION_MS: u64 = 1_500;
pub const FAULTS_END: u64 = 7_000;
/// Enough for a stall, a session, the longest wait for a commit and a few rounds, one after another.
const RECOVERY_MS: u64 = 20_000;

/// A topic's number in [`TOPICS`], and a partition's in the topic.
pub type Partition = (usize, i32);

pub fn topic_number(name: &str) -> usize {
    TOPICS.iter().position(|&topic| topic == name).unwrap()
}

/// One request on one connection of one process.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub process: usize,
    pub lane: Lane,
    pub connection: u32,
    pub ticket: Ticket,
    /// Whether the sender had been told to doubt its topics.
    pub had_hint: bool,
}

#[derive(Debug)]
pub enum Step {
    Fault(Fault),
    Arrive(Address, Request),
    Input(usize, Input),
    Look,
}

pub struct World {
    pub seed: u64,
    is_traced: bool,
    pub random: Rng,
    pub now: u64,
    pub is_harsh: bool,
    pub strategy: Strategy,
    /// The order of every process's workers, if they have any.
    pub order: Option<Order>,
    pub balance: Balance,
    agenda: BTreeMap<(u64, u32), Step>,
    planned: u32,
    pub broker: Broker,
    /// Every process that there has been.
    pub processes: Vec<Process>,
    pub judge: Judge,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut random = Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let strategy = match random.u8(..8) {
            0 => Strategy::Sticky,
            1 => Strategy::CooperativeRange,
            _ => Strategy::CooperativeSticky,
        };
        Self {
            seed,
            is_traced,
            now: 0,
            is_harsh: random.u8(..3) > 0,
            strategy,
            order: seed
                .is_multiple_of(4)
                .then(|| [Order::Key, Order::Key, Order::Partition, Order::None][random.usize(..4)]),
            balance: if seed.is_multiple_of(3) && strategy.is_sticky() {
                Balance::Load
            } else {
                Balance::Count
            },
            agenda: BTreeMap::new(),
            planned: 0,
            broker: Broker::new(&mut random),
            random,
            processes: Vec::new(),
            judge: Judge::default(),
        }
    }

    pub fn run(mut self) {
        self.plan_faults();
        self.plan(FAULTS_END, Step::Look);
        loop {
            let next = self.agenda.first_entry().expect("a look is always planned");
            let time = next.key().0;
            if let Some(deadline) = self.broker.next_deadline().filter(|&deadline| deadline <= time) {
                self.now = self.now.max(deadline);
                self.broker.pass_time(self.now);
                self.send_answers();
                continue;
            }
            self.now = time;
            let step = next.remove();
            self.trace(|| format!("{step:?}"));
            match step {
                Step::Fault(fault) => self.inflict(fault),
                Step::Arrive(address, request) => {
                    self.serve(address, request);
                    self.send_answers();
                }
                Step::Input(process, input) => self.feed(process, input),
                Step::Look => match self.unrest() {
                    None => return,
                    Some(unrest) if time > FAULTS_END + RECOVERY_MS => self.fail(unrest),
                    Some(_) => self.plan(200, Step::Look),
                },
            }
        }
    }

    pub fn plan(&mut self, in_ms: u64, step: Step) {
        self.planned += 1;
        self.agenda.insert((self.now + in_ms, self.planned), step);
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:>6} {}", self.now, line());
        }
    }

    pub fn fail(&self, violation: String) -> ! {
        panic!("seed {} (harsh: {}) at {} ms: {violation}", self.seed, self.is_harsh, self.now)
    }

    /// True about once in `times`, until the faults end.
    pub fn strikes(&mut self, times: u32) -> bool {
        self.now < FAULTS_END && self.random.u32(..times) == 0
    }

    pub fn strikes_hard(&mut self, times: u32) -> bool {
        self.is_harsh && self.strikes(times)
    }

    /// Requests keep their order on a connection.
    pub fn transmit(&mut self, address: Address, request: Request) {
        let latency = self.random.u64(1..8);
        let process = &mut self.processes[address.process];
        if process.is_cut(address.lane, self.now) {
            if self.random.bool() {
                self.plan(latency, Step::Input(address.process, Input::Answer(address, Answer::Broken)));
            }
            return;
        }
        let arrival = &mut process.lanes[address.lane as usize].last_arrival;
        *arrival = (self.now + latency).max(*arrival);
        let in_ms = *arrival - self.now;
        self.plan(in_ms, Step::Arrive(address, request));
    }

    /// Replies do not: a driver may well see them in another order.
    pub fn send_answers(&mut self) {
        while let Some((address, answer)) = self.broker.answers.pop() {
            if self.processes[address.process].is_cut(address.lane, self.now) || self.strikes_hard(60) {
                continue;
            }
            let latency = match () {
                _ if self.strikes_hard(60) => self.random.u64(..2 * SESSION_MS),
                _ if self.strikes(12) => self.random.u64(..150),
                _ => self.random.u64(1..8),
            };
            let answer = if self.strikes_hard(80) { Answer::Broken } else { answer };
            self.plan(latency, Step::Input(address.process, Input::Answer(address, answer)));
        }
    }
}
