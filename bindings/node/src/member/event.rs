//! Events, from JavaScript.

use napi::bindgen_prelude::{BigInt, Buffer, Either, Int32Array};
use napi_derive::napi;
use stickyrack_core::member::{
    AutoCommit, Body, Config, Description, Event, Joined, Metadata, Peer, Position, Profile, SettingNames,
    TopicMetadata,
};
use stickyrack_core::workers::Settings;
use stickyrack_core::{Error, ErrorKind, Result};

use super::values::{Nullable, RawPosition, millis, present, whole};

#[napi(object, object_to_js = false)]
pub struct RawSettings {
    pub instance_id: Nullable<String>,
    pub rack: Nullable<String>,
    pub session_ms: f64,
    pub rebalance_ms: f64,
    pub heartbeat_ms: Nullable<f64>,
    pub request_ms: f64,
    pub metadata_age_ms: f64,
    pub stall_ms: f64,
    pub stalls_only_in_handover: bool,
    pub auto_commit: Either<f64, String>,
}

impl RawSettings {
    fn read(&self, offers_eager: bool) -> Result<Config> {
        let auto_commit = match &self.auto_commit {
            Either::A(interval) => AutoCommit::Every(millis(*interval, "commit interval")?),
            Either::B(name) if name == "off" => AutoCommit::Off,
            Either::B(name) if name == "at-handover" => AutoCommit::AtHandover,
            Either::B(name) => {
                return Err(Error::new(ErrorKind::InvalidOption, format!("unknown auto-commit {name:?}")));
            }
        };
        let heartbeat = present(&self.heartbeat_ms).map(|&interval| millis(interval, "heartbeat interval"));
        // Under kafkajs a stuck handler has the longer of the two.
        let stall = if self.stall_ms > self.rebalance_ms { "sessionTimeout" } else { "rebalanceTimeout" };
        Ok(Config {
            instance_id: present(&self.instance_id).cloned(),
            rack: present(&self.rack).cloned(),
            session_ms: millis(self.session_ms, "session timeout")?,
            rebalance_ms: millis(self.rebalance_ms, "rebalance timeout")?,
            heartbeat_ms: heartbeat.transpose()?,
            request_ms: millis(self.request_ms, "request timeout")?,
            metadata_age_ms: millis(self.metadata_age_ms, "greatest age of metadata")?,
            stall_ms: millis(self.stall_ms, "limit on a stalled application")?,
            stalls_only_in_handover: self.stalls_only_in_handover,
            auto_commit,
            offers_eager,
            profile: Profile::Stickyrack,
            names: SettingNames { session: "sessionTimeout", stall },
        })
    }
}

#[napi(object, object_to_js = false)]
pub struct RawPeer {
    pub member_id: String,
    pub instance_id: Option<Nullable<String>>,
    pub subscription: Buffer,
    pub assignment: Option<Buffer>,
}

impl RawPeer {
    fn read(&self) -> Peer {
        Peer {
            member_id: self.member_id.clone(),
            instance_id: self.instance_id.as_ref().and_then(present).cloned(),
            subscription: self.subscription.to_vec(),
            assignment: self.assignment.as_deref().unwrap_or_default().to_vec(),
        }
    }
}

#[napi(object, object_to_js = false)]
pub struct RawBroker {
    pub node_id: f64,
    pub rack: Option<Nullable<String>>,
}

#[napi(object, object_to_js = false)]
pub struct RawTopic {
    pub name: String,
    pub code: f64,
    pub id: BigInt,
    pub replicas: Int32Array,
}

impl RawTopic {
    fn read(&self) -> Result<TopicMetadata> {
        let (false, id, true) = self.id.get_u128() else {
            return Err(Error::new(ErrorKind::InvalidInput, "a topic id must fit in 128 bits"));
        };
        let replicas = self.replicas.to_vec();
        Ok(TopicMetadata { name: self.name.clone(), code: whole(self.code, "error code")?, id, replicas })
    }
}

fn read_metadata(brokers: &[RawBroker], topics: &[RawTopic]) -> Result<Metadata> {
    let mut racks = Vec::new();
    for broker in brokers {
        if let Some(rack) = broker.rack.as_ref().and_then(present) {
            racks.push((whole(broker.node_id, "broker id")?, rack.clone()));
        }
    }
    Ok(Metadata { racks, topics: topics.iter().map(RawTopic::read).collect::<Result<_>>()? })
}

#[napi(discriminant = "kind", object_to_js = false)]
pub enum RawBody {
    None,
    Join {
        generation: f64,
        member_id: String,
        leader: String,
        protocol: String,
        skip_assignment: bool,
        members: Vec<RawPeer>,
    },
    Sync {
        assignment: Buffer,
    },
    Offsets {
        partitions: Vec<RawPosition>,
    },
    Metadata {
        brokers: Vec<RawBroker>,
        topics: Vec<RawTopic>,
    },
    Group {
        is_stable: bool,
        members: Vec<RawPeer>,
    },
}

impl RawBody {
    fn lend(&self, handle: impl FnOnce(Body) -> Result<()>) -> Result<()> {
        match self {
            Self::None => handle(Body::None),
            Self::Join { generation, member_id, leader, protocol, skip_assignment, members } => {
                handle(Body::Join(Joined {
                    generation: whole(*generation, "generation")?,
                    member_id: member_id.clone(),
                    leader: leader.clone(),
                    protocol: protocol.clone(),
                    skip_assignment: *skip_assignment,
                    members: members.iter().map(RawPeer::read).collect(),
                }))
            }
            Self::Sync { assignment } => handle(Body::Sync(assignment)),
            Self::Offsets { partitions } => {
                let rows = partitions
                    .iter()
                    .map(|row| Ok((row.read()?, whole(row.code.unwrap_or(f64::NAN), "error code")?)));
                handle(Body::Offsets(&rows.collect::<Result<Vec<_>>>()?))
            }
            Self::Metadata { brokers, topics } => handle(Body::Metadata(read_metadata(brokers, topics)?)),
            Self::Group { is_stable, members } => handle(Body::Group(Description {
                is_stable: *is_stable,
                members: members.iter().map(RawPeer::read).collect(),
            })),
        }
    }
}

#[napi(discriminant = "kind", object_to_js = false)]
pub enum RawEvent {
    Start { settings: RawSettings, offers_eager: bool },
    Subscribe { topics: Vec<String> },
    Rejoin,
    Retire,
    Stop,
    Timeout,
    Progress { silent_ms: f64, finished: Vec<RawPosition> },
    CommitFinished { token: Option<f64> },
    Commit { token: f64, offsets: Vec<RawPosition> },
    Transactional,
    Doubt,
    Work { settings: Vec<(String, String)> },
    Ends { ends: Vec<RawPosition> },
    Reply { ticket: f64, code: f64, body: RawBody },
    Failed { ticket: f64, cause: String },
    Drained { ticket: f64 },
    Told { ticket: f64, succeeded: bool },
}

fn read_positions(positions: &[RawPosition]) -> Result<Vec<Position<&str>>> {
    positions.iter().map(RawPosition::read).collect()
}

impl RawEvent {
    /// The core's events borrow their lists, which therefore live only for this call.
    pub fn lend(&self, handle: impl FnOnce(Event) -> Result<()>) -> Result<()> {
        let id = |number: &f64| whole::<u32>(*number, "ticket");
        match self {
            Self::Start { settings, offers_eager } => handle(Event::Start(settings.read(*offers_eager)?)),
            Self::Subscribe { topics } => {
                handle(Event::Subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>()))
            }
            Self::Rejoin => handle(Event::Rejoin),
            Self::Retire => handle(Event::Retire),
            Self::Stop => handle(Event::Stop),
            Self::Timeout => handle(Event::Timeout),
            Self::Progress { silent_ms, finished } => handle(Event::Progress {
                silent_ms: millis(*silent_ms, "silence")?.into(),
                finished: &read_positions(finished)?,
            }),
            Self::CommitFinished { token } => {
                handle(Event::CommitFinished { token: token.as_ref().map(id).transpose()? })
            }
            Self::Commit { token, offsets } => {
                handle(Event::Commit { token: id(token)?, offsets: &read_positions(offsets)? })
            }
            Self::Transactional => handle(Event::Transactional),
            Self::Work { settings } => {
                handle(Event::Work(Settings::parse(settings.iter().map(|(key, value)| (&**key, &**value)))?))
            }
            Self::Ends { ends } => handle(Event::Ends(&read_positions(ends)?)),
            Self::Doubt => handle(Event::Doubt),
            Self::Reply { ticket, code, body } => {
                let (ticket, code) = (id(ticket)?, whole(*code, "error code")?);
                body.lend(|body| handle(Event::Reply { ticket, code, body }))
            }
            Self::Failed { ticket, cause } => handle(Event::Failed { ticket: id(ticket)?, cause }),
            Self::Drained { ticket } => handle(Event::Drained { ticket: id(ticket)? }),
            Self::Told { ticket, succeeded } => {
                handle(Event::Told { ticket: id(ticket)?, succeeded: *succeeded })
            }
        }
    }
}
