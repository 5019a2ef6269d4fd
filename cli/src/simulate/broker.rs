//! The real coordinator, with what surrounds it in a broker: connections and outages.

use std::collections::{BTreeMap, BTreeSet};

use stickyrack_core::Error;
use stickyrack_core::coordinator::{
    Coordinator, ErrorCode, Identity, JoinRequest, JoinResponse, Protocol, RebalanceRecord, Reply, State,
    SyncRequest,
};

use super::settings::Settings;

/// Where a response goes. A member ignores responses to an earlier `attempt`.
#[derive(Clone, Copy)]
pub struct Sender {
    pub member: usize,
    pub attempt: u64,
}

pub struct Request {
    pub sender: Sender,
    pub member_id: String,
    pub instance_id: Option<String>,
    pub generation: i32,
    pub body: Body,
}

pub enum Body {
    Join { client_id: String, subscription: Vec<u8>, reason: Option<&'static str> },
    Sync(Vec<(String, Vec<u8>)>),
    Heartbeat,
    Leave(&'static str),
}

pub enum Response {
    Join(JoinResponse),
    Sync(Result<Vec<u8>, ErrorCode>),
    Heartbeat(ErrorCode),
    /// A JoinGroup or SyncGroup will not be answered.
    Disconnected,
}

pub struct Broker<'a> {
    pub coordinator: Coordinator,
    settings: &'a Settings,
    protocol: &'static str,
    down_until: Option<u64>,
    waiting: BTreeMap<u64, Sender>,
    next_token: u64,
    /// The member id and generation in each member's latest successful JoinGroup.
    admitted: BTreeMap<usize, (String, i32)>,
    pub responses: Vec<(Sender, Response)>,
    /// By generation. The coordinator itself keeps only the latest few.
    pub rebalances: BTreeMap<i32, RebalanceRecord>,
}

impl<'a> Broker<'a> {
    pub fn new(settings: &'a Settings, protocol: &'static str) -> Result<Self, Error> {
        Ok(Self {
            coordinator: Coordinator::new(settings.broker)?,
            settings,
            protocol,
            down_until: None,
            waiting: BTreeMap::new(),
            next_token: 0,
            admitted: BTreeMap::new(),
            responses: Vec::new(),
            rebalances: BTreeMap::new(),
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

    pub fn handle(&mut self, now: u64, request: Request) {
        let (sender, generation) = (request.sender, request.generation);
        if self.down_until.is_some() {
            let response = match request.body {
                Body::Leave(_) => return,
                Body::Heartbeat => Response::Heartbeat(ErrorCode::CoordinatorNotAvailable),
                Body::Join { .. } | Body::Sync(_) => Response::Disconnected,
            };
            return self.responses.push((sender, response));
        }
        let member = Identity { member_id: &request.member_id, instance_id: request.instance_id.as_deref() };
        match &request.body {
            Body::Join { client_id, subscription, reason } => {
                let join = JoinRequest {
                    member,
                    client_id,
                    session_timeout_ms: self.settings.session_ms as i32,
                    rebalance_timeout_ms: self.settings.max_poll_ms as i32,
                    protocols: &[Protocol { name: self.protocol, metadata: subscription }],
                    reason: *reason,
                    ..JoinRequest::default()
                };
                let token = self.token_for(sender);
                self.coordinator.handle_join(now, token, &join);
            }
            Body::Sync(assignments) => {
                let assignments = assignments.iter().map(|it| (&it.0[..], &it.1[..]));
                let sync = SyncRequest {
                    member,
                    generation,
                    assignments: &assignments.collect::<Vec<_>>(),
                    ..SyncRequest::default()
                };
                let token = self.token_for(sender);
                self.coordinator.handle_sync(now, token, &sync);
            }
            Body::Heartbeat => {
                let code = self.coordinator.handle_heartbeat(now, member, generation);
                self.responses.push((sender, Response::Heartbeat(code)));
            }
            Body::Leave(reason) => {
                self.coordinator.handle_leave(now, &[member], Some(reason));
            }
        }
        self.collect();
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
                    Response::Join(response)
                }
                Reply::Sync { response, .. } => Response::Sync(match response.error {
                    ErrorCode::None => Ok(response.assignment),
                    error => Err(error),
                }),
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
