//! The real coordinator, with the offsets, topics and passing errors of a broker around it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use stickyrack_core::coordinator::{
    Config, Coordinator, ErrorCode, Identity, JoinRequest, Protocol, Reply, State, SyncRequest,
};
use stickyrack_core::member::{Description, Joined, Metadata, Peer, Position, Request, TopicMetadata};
use stickyrack_core::wire;
use stickyrack_core::workers::metadata;

use super::world::{Address, FAULTS_END, Partition, World, topic_number};

const LEADER_NOT_AVAILABLE: i16 = 5;

#[derive(Debug)]
pub enum Answer {
    /// The connection failed.
    Broken,
    Code(ErrorCode),
    Join(ErrorCode, Joined),
    Sync(Vec<u8>),
    Offsets(Vec<(Position, i16)>),
    Metadata(Metadata),
    Group(Description),
}

#[derive(Clone, Copy)]
pub struct Topic {
    pub id: u128,
    pub size: i32,
}

pub struct Broker {
    pub coordinator: Coordinator,
    pub topics: [Topic; 2],
    pub committed: BTreeMap<Partition, (i64, Option<Arc<str>>)>,
    pub max_metadata_len: usize,
    pub answers: Vec<(Address, Answer)>,
    waiting: BTreeMap<u64, Address>,
    tokens: u64,
    down_until: Option<u64>,
    /// Assignments lose their userData, as under a stock leader.
    pub strips_marks: bool,
}

impl Broker {
    pub fn new(random: &mut Rng) -> Self {
        let initial_rebalance_delay_ms = random.u32(..2) * 100;
        let config = Config { min_session_timeout_ms: 1, initial_rebalance_delay_ms, ..Config::default() };
        Self {
            coordinator: Coordinator::new(config).unwrap(),
            topics: [1, 2].map(|id| Topic { id, size: random.i32(1..5) }),
            committed: BTreeMap::new(),
            max_metadata_len: if random.u8(..8) == 0 { 9 } else { metadata::MAX_LEN },
            answers: Vec::new(),
            waiting: BTreeMap::new(),
            tokens: 0,
            down_until: None,
            strips_marks: random.u8(..4) == 0,
        }
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.down_until.or(self.coordinator.poll_timeout())
    }

    pub fn pass_time(&mut self, now: u64) {
        if self.down_until.take().is_some() {
            self.coordinator.handle_failover(now);
        }
        self.coordinator.handle_timeout(now);
        self.collect();
    }

    pub fn move_coordinator(&mut self, until: u64) {
        self.down_until = self.down_until.max(Some(until));
        let waiting = std::mem::take(&mut self.waiting).into_values();
        self.answers.extend(waiting.map(|address| (address, Answer::Code(ErrorCode::NotCoordinator))));
    }

    pub fn is_at_rest(&self) -> bool {
        self.down_until.is_none() && matches!(self.coordinator.state(), State::Stable | State::Empty)
    }

    fn token_for(&mut self, address: Address) -> u64 {
        self.tokens += 1;
        self.waiting.insert(self.tokens, address);
        self.tokens
    }

    fn collect(&mut self) {
        while let Some(reply) = self.coordinator.poll_reply() {
            let (Reply::Join { token, .. } | Reply::Sync { token, .. }) = reply;
            let answer = match reply {
                Reply::Sync { response, .. } if response.error == ErrorCode::None => {
                    Answer::Sync(response.assignment)
                }
                Reply::Sync { response, .. } => Answer::Code(response.error),
                Reply::Join { response, .. } => {
                    let peers = response.members.into_iter().map(|it| Peer {
                        member_id: it.member_id,
                        instance_id: it.instance_id,
                        subscription: it.metadata,
                        assignment: Vec::new(),
                    });
                    let joined = Joined {
                        generation: response.generation,
                        member_id: response.member_id,
                        leader: response.leader,
                        protocol: response.protocol_name.unwrap_or_default(),
                        skip_assignment: response.skip_assignment,
                        members: peers.collect(),
                    };
                    Answer::Join(response.error, joined)
                }
            };
            self.answers.push((self.waiting.remove(&token).unwrap(), answer));
        }
    }

    fn describe(&self) -> Description {
        let is_stable = self.coordinator.state() == State::Stable;
        let peers = self.coordinator.describe().members.into_iter().map(|it| Peer {
            member_id: it.member_id,
            instance_id: it.instance_id,
            subscription: if is_stable { it.metadata } else { Vec::new() },
            assignment: if is_stable { it.assignment } else { Vec::new() },
        });
        Description { is_stable, members: peers.collect() }
    }
}

fn without_user_data(assignment: &[u8]) -> Vec<u8> {
    let user_data = wire::read_assignment(assignment).unwrap().user_data.unwrap_or_default();
    [&assignment[..assignment.len() - user_data.len() - 4], &(-1_i32).to_be_bytes()].concat()
}

impl World {
    pub fn serve(&mut self, address: Address, request: Request) {
        let is_loading = self.strikes(40) && !matches!(request, Request::Leave { .. });
        if self.broker.down_until.is_some() || is_loading {
            let code =
                if is_loading { ErrorCode::CoordinatorLoadInProgress } else { ErrorCode::NotCoordinator };
            return self.broker.answers.push((address, Answer::Code(code)));
        }
        let (now, process) = (self.now, &self.processes[address.process]);
        let (instance_id, version) = (process.config.instance_id.clone(), process.join_version);
        let instance_id = instance_id.as_deref();
        let broker = &mut self.broker;
        let answer = match &request {
            Request::Join { member_id, session_ms, rebalance_ms, protocol, subscription, .. } => {
                let join = JoinRequest {
                    version,
                    member: Identity { member_id, instance_id },
                    session_timeout_ms: *session_ms,
                    rebalance_timeout_ms: *rebalance_ms,
                    protocols: &[Protocol { name: protocol, metadata: subscription }],
                    ..JoinRequest::default()
                };
                let token = broker.token_for(address);
                broker.coordinator.handle_join(now, token, &join);
                None
            }
            Request::Sync { identity, assignments, .. } => {
                let mut assignments = assignments.clone().unwrap();
                for (_, bytes) in assignments.iter_mut().filter(|_| broker.strips_marks) {
                    *bytes = without_user_data(bytes);
                }
                let sync = SyncRequest {
                    member: Identity { member_id: &identity.member_id, instance_id },
                    generation: identity.generation,
                    assignments: &assignments
                        .iter()
                        .map(|(id, bytes)| (&id[..], &bytes[..]))
                        .collect::<Vec<_>>(),
                    ..SyncRequest::default()
                };
                let token = broker.token_for(address);
                broker.coordinator.handle_sync(now, token, &sync);
                None
            }
            Request::Heartbeat(identity) => {
                let member = Identity { member_id: &identity.member_id, instance_id };
                Some(Answer::Code(broker.coordinator.handle_heartbeat(now, member, identity.generation)))
            }
            Request::Leave { member_id, .. } => Some(Answer::Code(
                broker.coordinator.handle_leave(now, &[Identity { member_id, instance_id }], None)[0],
            )),
            Request::Commit { identity, offsets } => {
                let member = Identity { member_id: &identity.member_id, instance_id };
                let code = broker.coordinator.handle_commit(now, member, identity.generation, false);
                let results = offsets.iter().map(|it| {
                    (it.clone(), if code == ErrorCode::None { self.store(address, it) } else { code }.code())
                });
                Some(Answer::Offsets(results.collect()))
            }
            Request::Offsets(partitions) => Some(self.fetch_offsets(partitions)),
            Request::Metadata(topics) => {
                let topics = topics.iter().map(|name| self.describe_topic(address, name)).collect();
                Some(Answer::Metadata(Metadata { racks: Vec::new(), topics }))
            }
            Request::Describe => Some(Answer::Group(broker.describe())),
        };
        self.broker.answers.extend(answer.map(|answer| (address, answer)));
        self.broker.collect();
    }

    fn store(&mut self, address: Address, position: &Position) -> ErrorCode {
        self.judge_commit(address, position);
        if position.metadata.as_ref().is_some_and(|it| it.len() > self.broker.max_metadata_len) {
            return ErrorCode::OffsetMetadataTooLarge;
        }
        let partition = (topic_number(&position.topic), position.partition);
        self.broker.committed.insert(partition, (position.offset, position.metadata.clone()));
        ErrorCode::None
    }

    /// One partition after another is hot, until the faults end.
    pub fn end_offset(&self, (topic, number): Partition) -> i64 {
        const SPAN_MS: u64 = FAULTS_END / 4;
        let is_hot = |span: u64| (self.seed + span.min(3) + topic as u64) % 3 == number as u64;
        let spans = (0..=self.now / SPAN_MS).map(|span| (span, (self.now - span * SPAN_MS).min(SPAN_MS)));
        spans.map(|(span, ms)| if is_hot(span) { 10 * ms } else { ms }).sum::<u64>() as i64
    }

    fn fetch_offsets(&mut self, partitions: &[Position]) -> Answer {
        let mut results = Vec::new();
        for position in partitions {
            let committed = self.broker.committed.get(&(topic_number(&position.topic), position.partition));
            let (offset, metadata) = committed.cloned().unwrap_or((-1, None));
            let found = Position { offset, metadata, ..position.clone() };
            if self.strikes(15) {
                results.push((Position { offset: -1, ..found }, ErrorCode::UnstableOffsetCommit.code()));
            } else if !self.strikes(15) {
                results.push((found, 0));
            }
        }
        Answer::Offsets(results)
    }

    fn describe_topic(&mut self, address: Address, name: &str) -> TopicMetadata {
        let number = topic_number(name);
        let code = match () {
            _ if number == 1 && self.processes[address.process].is_blind => {
                ErrorCode::TopicAuthorizationFailed.code()
            }
            _ if self.strikes(20) => LEADER_NOT_AVAILABLE,
            _ => 0,
        };
        let Topic { id, size } =
            if code == 0 { self.broker.topics[number] } else { Topic { id: 0, size: 0 } };
        TopicMetadata { name: name.into(), code, id, replicas: [1, 0].repeat(size as usize) }
    }
}
