//! The real coordinator, with what surrounds it in a broker: connections, metadata and outages.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use stickyrack_core::Error;
use stickyrack_core::coordinator::{
    Coordinator, ErrorCode, Identity, JoinRequest, JoinResponse, Protocol, RebalanceRecord, Reply, State,
    SyncRequest,
};
use stickyrack_core::member::{Description, Joined, Metadata, Peer, Position, Request, Ticket};

use super::cluster::Cluster;
use super::scenario::Scenario;

/// Where a response goes: to one of a member's processes.
#[derive(Clone, Copy)]
pub struct Sender {
    pub member: usize,
    pub process: usize,
    pub ticket: Ticket,
}

pub struct Letter {
    pub sender: Sender,
    pub instance_id: Option<Rc<str>>,
    pub request: Request,
}

pub enum Response {
    Code(ErrorCode),
    Join(ErrorCode, Box<Joined>),
    Sync(ErrorCode, Vec<u8>),
    /// Nothing is stored, so each is the position that was asked for.
    Offsets(Vec<Position>),
    Metadata(Metadata),
    Group(Description),
    Disconnected,
}

pub struct Broker<'a> {
    pub coordinator: Coordinator,
    pub cluster: Cluster<'a>,
    scenario: &'a Scenario,
    pub down_until: Option<u64>,
    waiting: BTreeMap<u64, Sender>,
    next_token: u64,
    /// The member id and generation in each member's latest successful JoinGroup.
    admitted: BTreeMap<usize, (String, i32)>,
    pub responses: Vec<(Sender, Response)>,
    /// By generation. The coordinator itself keeps only the latest few.
    pub rebalances: BTreeMap<i32, RebalanceRecord>,
    pub failed_syncs: u64,
}

impl<'a> Broker<'a> {
    pub fn new(scenario: &'a Scenario) -> Result<Self, Error> {
        Ok(Self {
            coordinator: Coordinator::new(scenario.settings.broker)?,
            cluster: Cluster::new(scenario),
            scenario,
            down_until: None,
            waiting: BTreeMap::new(),
            next_token: 0,
            admitted: BTreeMap::new(),
            responses: Vec::new(),
            rebalances: BTreeMap::new(),
            failed_syncs: 0,
        })
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.down_until.or(self.coordinator.poll_timeout())
    }

    pub fn handle_deadline(&mut self, now: u64) -> Result<(), Error> {
        if self.down_until.take().is_some() {
            self.coordinator = Coordinator::restore(&self.coordinator.snapshot())?;
            self.coordinator.handle_failover(now);
        }
        self.coordinator.handle_timeout(now);
        self.collect();
        Ok(())
    }

    pub fn go_down(&mut self, until: u64) {
        self.down_until = self.down_until.max(Some(until));
        let senders = std::mem::take(&mut self.waiting).into_values();
        self.responses.extend(senders.map(|sender| (sender, Response::Disconnected)));
    }

    pub fn handle(&mut self, now: u64, letter: Letter) {
        let sender = letter.sender;
        let response =
            if self.down_until.is_some() { Some(Response::Disconnected) } else { self.answer(now, letter) };
        self.responses.extend(response.map(|response| (sender, response)));
        self.collect();
    }

    /// Answers a request that a sleeper would have made before now, while the group was still stable.
    pub fn handle_late(&mut self, then: u64, letter: Letter) {
        let Request::Heartbeat(identity) = &letter.request else { return self.handle(then, letter) };
        self.coordinator.vouch_for(&identity.member_id, Some(then));
        self.responses.push((letter.sender, Response::Code(ErrorCode::None)));
    }

    /// `None` if the coordinator answers in its own time.
    fn answer(&mut self, now: u64, Letter { sender, instance_id, request }: Letter) -> Option<Response> {
        let instance_id = instance_id.as_deref();
        Some(match request {
            Request::Join { member_id, session_ms, rebalance_ms, reason, protocol, subscription, .. } => {
                let join = JoinRequest {
                    member: Identity { member_id: &member_id, instance_id },
                    client_id: &self.scenario.names[sender.member],
                    session_timeout_ms: session_ms,
                    rebalance_timeout_ms: rebalance_ms,
                    protocols: &[Protocol { name: protocol, metadata: &subscription }],
                    reason: Some(reason),
                    ..JoinRequest::default()
                };
                let token = self.token_for(sender);
                self.coordinator.handle_join(now, token, &join);
                return None;
            }
            Request::Sync { identity, assignments, .. } => {
                let assignments = assignments.iter().flatten().map(|it| (&it.0[..], &it.1[..]));
                let sync = SyncRequest {
                    member: Identity { member_id: &identity.member_id, instance_id },
                    generation: identity.generation,
                    assignments: &assignments.collect::<Vec<_>>(),
                    ..SyncRequest::default()
                };
                let token = self.token_for(sender);
                self.coordinator.handle_sync(now, token, &sync);
                return None;
            }
            Request::Heartbeat(identity) => {
                let member = Identity { member_id: &identity.member_id, instance_id };
                Response::Code(self.coordinator.handle_heartbeat(now, member, identity.generation))
            }
            Request::Commit { identity, .. } => {
                let member = Identity { member_id: &identity.member_id, instance_id };
                Response::Code(self.coordinator.handle_commit(now, member, identity.generation, false))
            }
            Request::Leave { member_id, reason } => {
                let member = Identity { member_id: &member_id, instance_id };
                Response::Code(self.coordinator.handle_leave(now, &[member], Some(reason))[0])
            }
            Request::Offsets(positions) => Response::Offsets(positions),
            Request::Metadata(topics) => Response::Metadata(self.cluster.describe(&topics)),
            Request::Describe => Response::Group(self.describe()),
        })
    }

    fn describe(&self) -> Description {
        let group = self.coordinator.describe();
        let members = group.members.into_iter().map(|it| Peer {
            member_id: it.member_id,
            instance_id: it.instance_id,
            subscription: it.metadata,
            assignment: it.assignment,
        });
        Description { is_stable: group.state == State::Stable, members: members.collect() }
    }

    fn token_for(&mut self, sender: Sender) -> u64 {
        self.next_token += 1;
        self.waiting.insert(self.next_token, sender);
        self.next_token
    }

    fn collect(&mut self) {
        while let Some(reply) = self.coordinator.poll_reply() {
            let (Reply::Join { token, .. } | Reply::Sync { token, .. }) = reply;
            let sender = self.waiting.remove(&token);
            let sender = sender.expect("the coordinator answers each token once");
            let response = match reply {
                Reply::Join { response, .. } => {
                    if response.error == ErrorCode::None {
                        let admission = (response.member_id.clone(), response.generation);
                        self.admitted.insert(sender.member, admission);
                    }
                    Response::Join(response.error, Box::new(joined(response)))
                }
                Reply::Sync { response, .. } => {
                    self.failed_syncs += u64::from(response.error != ErrorCode::None);
                    Response::Sync(response.error, response.assignment)
                }
            };
            self.responses.push((sender, response));
        }
        for record in self.coordinator.rebalances().rev() {
            if self.rebalances.get(&record.generation) == Some(record) {
                break;
            }
            self.rebalances.insert(record.generation, record.clone());
        }
    }

    pub fn member_ids(&self) -> BTreeSet<String> {
        let members = self.coordinator.describe().members;
        members.into_iter().map(|it| it.member_id).collect()
    }

    /// The members that joined the current generation and have not been removed since.
    pub fn live_members(&self) -> BTreeSet<usize> {
        let (ids, current) = (self.member_ids(), self.coordinator.generation());
        let admitted = self.admitted.iter();
        admitted
            .filter(|(_, (id, generation))| *generation == current && ids.contains(id))
            .map(|(&member, _)| member)
            .collect()
    }

    pub fn is_at_rest(&self) -> bool {
        self.down_until.is_none() && matches!(self.coordinator.state(), State::Stable | State::Empty)
    }
}

fn joined(response: JoinResponse) -> Joined {
    let members = response.members.into_iter().map(|it| Peer {
        member_id: it.member_id,
        instance_id: it.instance_id,
        subscription: it.metadata,
        assignment: Vec::new(),
    });
    Joined {
        generation: response.generation,
        member_id: response.member_id,
        leader: response.leader,
        protocol: response.protocol_name.unwrap_or_default(),
        skip_assignment: response.skip_assignment,
        members: members.collect(),
    }
}
