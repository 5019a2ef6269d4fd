//! Invents the requests: mostly what a consumer would send next, so that groups get somewhere, and
//! otherwise anything.

use fastrand::Rng;
use stickyrack_core::coordinator::{Description, State};

use crate::request::{Answer, Id, Join, Request, Sender, Sync, name_of};

const PROTOCOLS: [&str; 4] = ["cooperative-sticky", "range", "roundrobin", "sticky"];
/// Session and rebalance timeouts. Members whose sessions end together, in an order that Kafka
/// leaves to chance, have the same rebalance timeout, so the order decides nothing.
const TIMEOUTS: [(i32, i32); 3] = [(8_100, 4_300), (5_700, 10_900), (60_000, 6_900)];

#[derive(Clone)]
struct Client {
    /// The client id: the instance id of a static member, and otherwise unique.
    name: String,
    sender: Sender,
    version: i16,
    timeouts: (i32, i32),
    protocols: Vec<(&'static str, Vec<u8>)>,
    /// 0 until it has been in one.
    generation: i32,
    synced: bool,
    /// The members that it was told of as the leader.
    followers: Vec<Id>,
}

pub struct Clients {
    rng: Rng,
    /// Those that were fenced or evicted stay, and go on sending.
    all: Vec<Client>,
    wanted_size: usize,
}

impl Clients {
    pub fn new(mut rng: Rng) -> Self {
        Self { wanted_size: rng.usize(1..=4), rng, all: Vec::new() }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// The next request, and the client that sends it.
    pub fn next(&mut self, group: &Description) -> (usize, Request) {
        let member = |client: &Client| group.members.iter().find(|m| m.member_id == client.sender.id.model);
        let is_due = |client: &Client| match member(client) {
            Some(_) if group.state == State::CompletingRebalance => !client.synced,
            Some(member) => member.awaited,
            None => client.generation == 0 && !client.sender.id.model.is_empty() && !client.synced,
        };
        let due = Vec::from_iter((0..self.all.len()).filter(|&index| is_due(&self.all[index])));
        let members = Vec::from_iter((0..self.all.len()).filter(|&index| member(&self.all[index]).is_some()));
        if let Some(index) = self.rng.choice(due).filter(|_| self.chance(70)) {
            let syncs = group.state == State::CompletingRebalance && self.all[index].generation > 0;
            return (index, if syncs { self.sync(index) } else { self.join(index) });
        }
        let newcomers = if group.members.len() < self.wanted_size { 60 } else { 8 };
        if self.all.is_empty() || self.chance(newcomers) {
            return self.start_client();
        }
        let anyone = self.rng.usize(..self.all.len());
        let index = self.rng.choice(members).filter(|_| self.chance(80)).unwrap_or(anyone);
        // A heartbeat during a member's first join would start a session that can end in a tie.
        let can_heartbeat = self.all[index].generation > 0 || member(&self.all[index]).is_none();
        let request = match self.rng.u8(..100) {
            0..25 if can_heartbeat => Request::Heartbeat(self.sender(index), self.generation(index)),
            25..40 if can_heartbeat => Request::Commit(self.sender(index), self.generation(index)),
            0..42 => Request::Commit(Sender { id: Id::default(), instance_id: None }, -1),
            42..54 => self.sync(index),
            54..66 => self.join(index),
            66..76 => {
                self.all[index].protocols = self.protocols();
                self.join(index)
            }
            76..88 if self.all[index].sender.instance_id.is_some() => return self.restart(index),
            76..88 => self.join(index),
            88..99 => self.leave(index, anyone),
            _ => Request::Delete,
        };
        (index, request)
    }

    /// Takes in both sides' answers to a client's JoinGroup.
    pub fn joined(&mut self, index: usize, broker: &Answer, model: &Answer) {
        let pair = |broker: &str, model: &str| Id { broker: broker.into(), model: model.into() };
        let client = &mut self.all[index];
        if matches!(broker.errors[..], [0 | 79]) {
            client.sender.id = pair(&broker.member_id, &model.member_id);
            client.generation = broker.generation.max(0);
            client.synced = false;
            client.followers = Vec::from_iter(model.members.iter().filter_map(|ours| {
                let theirs = broker.members.iter().find(|theirs| name_of(&theirs.id) == name_of(&ours.id))?;
                Some(pair(&theirs.id, &ours.id))
            }));
        } else {
            // It has nothing more to send in the ordinary course.
            client.synced = true;
        }
    }

    fn protocols(&mut self) -> Vec<(&'static str, Vec<u8>)> {
        let mut names = PROTOCOLS;
        self.rng.shuffle(&mut names);
        let count = [1, 2, 3, 3, 4, 4, 4, 4][self.rng.usize(..8)];
        // A version 0 subscription to nothing, with one byte of userData.
        let subscription = |byte| vec![0, 0, 0, 0, 0, 0, 0, 0, 0, 1, byte];
        names[..count].iter().map(|&name| (name, subscription(self.rng.u8(..)))).collect()
    }

    fn start_client(&mut self) -> (usize, Request) {
        let is_static = self.chance(45);
        let instance = self.rng.usize(..4);
        let name = if is_static { format!("s{instance}") } else { format!("d{}", self.all.len()) };
        let client = Client {
            sender: Sender { id: Id::default(), instance_id: is_static.then(|| name.clone()) },
            name,
            version: if is_static { [7, 9, 9] } else { [3, 7, 9] }[self.rng.usize(..3)],
            timeouts: TIMEOUTS[instance % TIMEOUTS.len()],
            protocols: self.protocols(),
            generation: 0,
            synced: false,
            followers: Vec::new(),
        };
        self.all.push(client);
        (self.all.len() - 1, self.join(self.all.len() - 1))
    }

    fn restart(&mut self, index: usize) -> (usize, Request) {
        let mut client = Client { generation: 0, ..self.all[index].clone() };
        client.sender.id = Id::default();
        if self.chance(40) {
            client.protocols = self.protocols();
        }
        self.all.push(client);
        (self.all.len() - 1, self.join(self.all.len() - 1))
    }

    /// The client's ids, now and then with a wrong instance id.
    fn sender(&mut self, index: usize) -> Sender {
        let mut sender = self.all[index].sender.clone();
        if !sender.id.model.is_empty() && self.all[index].version >= 5 && self.chance(6) {
            sender.instance_id = self.rng.bool().then(|| format!("s{}", self.rng.u8(..4)));
        }
        sender
    }

    fn generation(&mut self, index: usize) -> i32 {
        self.all[index].generation + if self.chance(10) { self.rng.i32(-2..=1) } else { 0 }
    }

    fn join(&mut self, index: usize) -> Request {
        let sender = self.sender(index);
        if sender.id.model.is_empty() && sender.instance_id.is_none() {
            // Each such request may make a member, and names tell members apart.
            self.all[index].name = format!("d{}", self.rng.u32(..));
        }
        let client = &self.all[index];
        let mut join = Join {
            sender,
            version: client.version,
            client_id: client.name.clone(),
            session_ms: client.timeouts.0,
            rebalance_ms: client.timeouts.1,
            protocol_type: "consumer",
            protocols: client.protocols.clone(),
        };
        match self.rng.u8(..100) {
            0 => join.session_ms = 99,
            1 => join.session_ms = 1_800_001,
            2 => join.protocol_type = "connect",
            3 => join.protocols.clear(),
            _ => {}
        }
        Request::Join(join)
    }

    fn sync(&mut self, index: usize) -> Request {
        self.all[index].synced = true;
        let mut assignments = Vec::new();
        for id in self.all[index].followers.clone() {
            if self.chance(90) {
                assignments.push((id, vec![self.rng.u8(..)]));
            }
        }
        let protocol_name = self.chance(12).then(|| PROTOCOLS[self.rng.usize(..PROTOCOLS.len())]);
        Request::Sync(Sync {
            sender: self.sender(index),
            generation: self.generation(index),
            protocol_type: protocol_name.map(|_| if self.chance(80) { "consumer" } else { "connect" }),
            protocol_name,
            assignments,
        })
    }

    fn leave(&mut self, index: usize, other: usize) -> Request {
        let mut leavers = vec![self.sender(index)];
        if self.chance(30) {
            leavers[0].id = Id::default();
        }
        if self.chance(25) {
            leavers.push(self.sender(other));
        }
        Request::Leave(leavers)
    }
}
