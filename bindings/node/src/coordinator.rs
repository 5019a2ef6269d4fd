//! The group coordinator. Times and tokens are safe integers, which node/src has checked.

use napi::Env;
use napi::bindgen_prelude::{BufferSlice, Either, Uint8ArraySlice};
use napi_derive::napi;
use stickyrack_core::coordinator::{
    Config, Coordinator, Identity, JoinRequest, Protocol, Reply, SyncRequest,
};
use stickyrack_core::{Error, ErrorKind};

use crate::assignor::to_buffer;
use crate::{Result, guard};

#[napi(object, object_to_js = false)]
pub struct Sender {
    pub member_id: String,
    pub instance_id: Option<String>,
}

impl Sender {
    fn identity(&self) -> Identity<'_> {
        Identity { member_id: &self.member_id, instance_id: self.instance_id.as_deref() }
    }
}

#[napi(object, object_to_js = false)]
pub struct JoinFields {
    pub version: Option<i16>,
    pub client_id: Option<String>,
    pub client_host: Option<String>,
    pub session_timeout_ms: Option<i32>,
    pub rebalance_timeout_ms: Option<i32>,
    pub protocol_type: Option<String>,
    pub reason: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct SyncFields {
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct JoinReply<'env> {
    #[napi(js_name = "type")]
    pub kind: &'static str,
    pub token: f64,
    pub error: i16,
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    pub leader: String,
    pub skip_assignment: bool,
    pub member_id: String,
    pub members: Vec<JoinedMember<'env>>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct JoinedMember<'env> {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub metadata: BufferSlice<'env>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct SyncReply<'env> {
    #[napi(js_name = "type")]
    pub kind: &'static str,
    pub token: f64,
    pub error: i16,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    pub assignment: BufferSlice<'env>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct Description<'env> {
    pub state: &'static str,
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    pub leader: Option<String>,
    pub members: Vec<MemberDescription<'env>>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct MemberDescription<'env> {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub metadata: BufferSlice<'env>,
    pub assignment: BufferSlice<'env>,
    pub awaited: bool,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct RebalanceRecord {
    pub generation: i32,
    pub cause: &'static str,
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub reason: Option<String>,
    pub started_ms: f64,
    pub ended_ms: Option<f64>,
    pub absent: Vec<String>,
}

type AnyReply<'env> = Either<JoinReply<'env>, SyncReply<'env>>;

fn convert_reply(env: &Env, reply: Reply) -> stickyrack_core::Result<AnyReply<'_>> {
    Ok(match reply {
        Reply::Join { token, response } => {
            let members = response.members.into_iter().map(|member| {
                let metadata = to_buffer(env, &member.metadata)?;
                Ok(JoinedMember { member_id: member.member_id, instance_id: member.instance_id, metadata })
            });
            Either::A(JoinReply {
                kind: "join",
                token: token as f64,
                error: response.error.code(),
                generation: response.generation,
                protocol_type: response.protocol_type,
                protocol_name: response.protocol_name,
                leader: response.leader,
                skip_assignment: response.skip_assignment,
                member_id: response.member_id,
                members: members.collect::<stickyrack_core::Result<_>>()?,
            })
        }
        Reply::Sync { token, response } => Either::B(SyncReply {
            kind: "sync",
            token: token as f64,
            error: response.error.code(),
            protocol_type: response.protocol_type,
            protocol_name: response.protocol_name,
            assignment: to_buffer(env, &response.assignment)?,
        }),
    })
}

/// None once it is closed.
#[napi]
pub struct RawCoordinator {
    group: Option<Coordinator>,
}

impl RawCoordinator {
    fn open(&mut self) -> stickyrack_core::Result<&mut Coordinator> {
        self.group.as_mut().ok_or_else(|| Error::new(ErrorKind::Closed, "the coordinator is closed"))
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Coordinator) -> T) -> Result<T> {
        guard(|| self.open().map(work))
    }
}

#[napi]
impl RawCoordinator {
    #[napi(constructor, catch_unwind)]
    pub fn new(settings: Vec<(String, String)>) -> Result<Self> {
        let settings = settings.iter().map(|(key, value)| (&**key, &**value));
        guard(|| Ok(Self { group: Some(Coordinator::new(Config::parse(settings)?)?) }))
    }

    /// Replaces the whole state.
    #[napi(catch_unwind)]
    pub fn restore(&mut self, snapshot: &[u8]) -> Result<()> {
        self.group = Some(guard(|| Coordinator::restore(snapshot))?);
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn close(&mut self) {
        self.group = None;
    }

    #[napi(catch_unwind)]
    pub fn join(
        &mut self,
        now_ms: f64,
        token: f64,
        sender: Sender,
        fields: JoinFields,
        protocols: Vec<(String, Uint8ArraySlice<'_>)>,
    ) -> Result<()> {
        let usual = JoinRequest::default();
        let request = JoinRequest {
            version: fields.version.unwrap_or(usual.version),
            member: sender.identity(),
            client_id: fields.client_id.as_deref().unwrap_or(usual.client_id),
            client_host: fields.client_host.as_deref().unwrap_or(usual.client_host),
            session_timeout_ms: fields.session_timeout_ms.unwrap_or(usual.session_timeout_ms),
            rebalance_timeout_ms: fields.rebalance_timeout_ms.unwrap_or(usual.rebalance_timeout_ms),
            protocol_type: fields.protocol_type.as_deref().unwrap_or(usual.protocol_type),
            protocols: &Vec::from_iter(protocols.iter().map(|(name, metadata)| Protocol { name, metadata })),
            reason: fields.reason.as_deref(),
        };
        self.with(|group| group.handle_join(now_ms as u64, token as u64, &request))
    }

    #[napi(catch_unwind)]
    pub fn sync(
        &mut self,
        now_ms: f64,
        token: f64,
        sender: Sender,
        fields: SyncFields,
        assignments: Vec<(String, Uint8ArraySlice<'_>)>,
    ) -> Result<()> {
        let request = SyncRequest {
            member: sender.identity(),
            generation: fields.generation,
            protocol_type: fields.protocol_type.as_deref(),
            protocol_name: fields.protocol_name.as_deref(),
            assignments: &Vec::from_iter(assignments.iter().map(|(id, bytes)| (&**id, &**bytes))),
        };
        self.with(|group| group.handle_sync(now_ms as u64, token as u64, &request))
    }

    #[napi(catch_unwind)]
    pub fn heartbeat(&mut self, now_ms: f64, sender: Sender, generation: i32) -> Result<i16> {
        self.with(|group| group.handle_heartbeat(now_ms as u64, sender.identity(), generation).code())
    }

    #[napi(catch_unwind)]
    pub fn commit(
        &mut self,
        now_ms: f64,
        sender: Sender,
        generation: i32,
        transactional: bool,
    ) -> Result<i16> {
        self.with(|group| {
            group.handle_commit(now_ms as u64, sender.identity(), generation, transactional).code()
        })
    }

    #[napi(catch_unwind)]
    pub fn leave(&mut self, now_ms: f64, members: Vec<Sender>, reason: Option<String>) -> Result<Vec<i16>> {
        let members = Vec::from_iter(members.iter().map(Sender::identity));
        let codes = self.with(|group| group.handle_leave(now_ms as u64, &members, reason.as_deref()))?;
        Ok(codes.into_iter().map(|error| error.code()).collect())
    }

    #[napi(catch_unwind)]
    pub fn delete(&mut self, now_ms: f64) -> Result<i16> {
        self.with(|group| group.handle_delete(now_ms as u64).code())
    }

    #[napi(catch_unwind)]
    pub fn timeout(&mut self, now_ms: f64) -> Result<()> {
        self.with(|group| group.handle_timeout(now_ms as u64))
    }

    #[napi(catch_unwind)]
    pub fn failover(&mut self, now_ms: f64) -> Result<()> {
        self.with(|group| group.handle_failover(now_ms as u64))
    }

    #[napi(catch_unwind)]
    pub fn poll_timeout(&mut self) -> Result<Option<f64>> {
        self.with(|group| group.poll_timeout().map(|time| time as f64))
    }

    #[napi(catch_unwind)]
    pub fn poll_replies<'env>(&mut self, env: &'env Env) -> Result<Vec<AnyReply<'env>>> {
        guard(|| {
            let group = self.open()?;
            std::iter::from_fn(|| group.poll_reply()).map(|reply| convert_reply(env, reply)).collect()
        })
    }

    #[napi(catch_unwind)]
    pub fn describe<'env>(&mut self, env: &'env Env) -> Result<Description<'env>> {
        guard(|| {
            let group = self.open()?.describe();
            let members = group.members.into_iter().map(|member| {
                Ok(MemberDescription {
                    member_id: member.member_id,
                    instance_id: member.instance_id,
                    client_id: member.client_id,
                    client_host: member.client_host,
                    metadata: to_buffer(env, &member.metadata)?,
                    assignment: to_buffer(env, &member.assignment)?,
                    awaited: member.awaited,
                })
            });
            Ok(Description {
                state: group.state.name(),
                generation: group.generation,
                protocol_type: group.protocol_type,
                protocol_name: group.protocol_name,
                leader: group.leader,
                members: members.collect::<stickyrack_core::Result<_>>()?,
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn rebalances(&mut self) -> Result<Vec<RebalanceRecord>> {
        self.with(|group| {
            Vec::from_iter(group.rebalances().cloned().map(|record| RebalanceRecord {
                generation: record.generation,
                cause: record.cause.name(),
                member_id: record.member_id,
                instance_id: record.instance_id,
                client_id: record.client_id,
                reason: record.reason,
                started_ms: record.started_ms as f64,
                ended_ms: record.ended_ms.map(|time| time as f64),
                absent: record.absent,
            }))
        })
    }

    #[napi(catch_unwind)]
    pub fn snapshot<'env>(&mut self, env: &'env Env) -> Result<BufferSlice<'env>> {
        guard(|| to_buffer(env, &self.open()?.snapshot()))
    }
}
