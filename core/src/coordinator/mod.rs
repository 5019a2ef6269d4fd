//! Kafka's classic group protocol for one group, as a state machine.
//!
//! Requests go in through `handle_*`, each with the time in milliseconds. JoinGroup and SyncGroup
//! may have to wait for other members, so they carry a token of the caller's choosing, and their
//! answers come out of [`Coordinator::poll_reply`]. Every token is answered exactly once.

mod config;
mod describe;
mod history;
mod join;
mod membership;
mod messages;
mod rebalance;
mod rigging;
mod roster;
mod sessions;
mod snapshot;
mod sync;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

pub use config::Config;
pub use describe::{Description, MemberDescription};
pub use history::{Cause, RebalanceRecord};
pub use messages::{
    ErrorCode, Identity, JoinRequest, JoinResponse, JoinedMember, Protocol, Reply, State, SyncRequest,
    SyncResponse,
};

use crate::Error;
use history::History;
use rebalance::Phase;
use roster::Roster;

/// The deadline of a timer that is not running.
const NEVER: u64 = u64::MAX;
/// The clock stops here, so that adding a timeout neither overflows nor reaches `NEVER`.
const END_OF_TIME: u64 = i64::MAX as u64;

/// One group's coordinator.
#[derive(Clone, Debug)]
pub struct Coordinator {
    group: Group,
}

/// All of the state. Its fields, in order, are the snapshot's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Group {
    config: Config,
    now: u64,
    /// No deadline is earlier than this. A heartbeat postpones a deadline and leaves this alone,
    /// so its cost is constant; the members are scanned about once a session.
    wake_at: u64,
    phase: Phase,
    /// When the join phase, or the wait for every member's SyncGroup, runs out.
    phase_deadline: u64,
    /// Someone joined during the current initial delay, which earns another.
    newcomer_seen: bool,
    generation: i32,
    protocol_type: Option<String>,
    protocol_name: Option<String>,
    leader: Option<String>,
    members: Roster,
    /// Ids handed out with MEMBER_ID_REQUIRED and not yet used, with their deadlines.
    promised_ids: BTreeMap<String, u64>,
    ids_issued: u64,
    arrivals: u64,
    history: History,
    replies: VecDeque<Reply>,
}

impl Coordinator {
    /// An empty group at generation 0.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.check()?;
        let group = Group {
            config,
            now: 0,
            wake_at: NEVER,
            phase: Phase::Empty,
            phase_deadline: NEVER,
            newcomer_seen: false,
            generation: 0,
            protocol_type: None,
            protocol_name: None,
            leader: None,
            members: Roster::default(),
            promised_ids: BTreeMap::new(),
            ids_issued: 0,
            arrivals: 0,
            history: History::default(),
            replies: VecDeque::new(),
        };
        Ok(Self { group })
    }

    /// JoinGroup. The answer comes from [`poll_reply`](Self::poll_reply) under `token`.
    pub fn handle_join(&mut self, now_ms: u64, token: u64, request: &JoinRequest) {
        self.at(now_ms).join(token, request);
    }

    /// SyncGroup. The answer comes from [`poll_reply`](Self::poll_reply) under `token`.
    pub fn handle_sync(&mut self, now_ms: u64, token: u64, request: &SyncRequest) {
        self.at(now_ms).sync(token, request);
    }

    /// Heartbeat. It allocates nothing, unless a deadline has passed and the group changes.
    pub fn handle_heartbeat(&mut self, now_ms: u64, member: Identity, generation: i32) -> ErrorCode {
        self.at(now_ms).heartbeat(member, generation)
    }

    /// LeaveGroup, with a code for each member. An empty member id removes by instance id.
    pub fn handle_leave(
        &mut self,
        now_ms: u64,
        members: &[Identity],
        reason: Option<&str>,
    ) -> Vec<ErrorCode> {
        self.at(now_ms).leave(members, reason)
    }

    /// Whether an OffsetCommit, or with `transactional` a TxnOffsetCommit, may be stored.
    pub fn handle_commit(
        &mut self,
        now_ms: u64,
        member: Identity,
        generation: i32,
        transactional: bool,
    ) -> ErrorCode {
        self.at(now_ms).commit(member, generation, transactional)
    }

    /// DeleteGroups: an empty group becomes dead.
    pub fn handle_delete(&mut self, now_ms: u64) -> ErrorCode {
        self.at(now_ms).delete()
    }

    /// Acts on every deadline up to `now_ms`, each at its own time. Every request does this first.
    pub fn handle_timeout(&mut self, now_ms: u64) {
        self.at(now_ms);
    }

    /// Takes over from a coordinator that went away, usually after [`restore`](Self::restore).
    ///
    /// The outage counts against nobody: every deadline starts again at `now_ms`, which may be on
    /// another clock. The old connections are gone, so their tokens are forgotten.
    pub fn handle_failover(&mut self, now_ms: u64) {
        self.group.take_over(now_ms.min(END_OF_TIME));
    }

    /// The next answer to a JoinGroup or SyncGroup. Drain this after every `handle_*`.
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.group.replies.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout): never late, and early if the
    /// deadline has since been postponed.
    pub fn poll_timeout(&self) -> Option<u64> {
        Some(self.group.wake_at).filter(|&time| time != NEVER)
    }

    /// The group's state.
    pub fn state(&self) -> State {
        self.group.phase.state()
    }

    /// The number of join phases that have ended.
    pub fn generation(&self) -> i32 {
        self.group.generation
    }

    /// The group and its members, oldest member first.
    pub fn describe(&self) -> Description {
        self.group.describe()
    }

    /// The latest 64 rebalances, oldest first.
    pub fn rebalances(&self) -> impl DoubleEndedIterator<Item = &RebalanceRecord> {
        self.group.history.iter()
    }

    /// The whole state, with waiting requests and deadlines, under a version and a checksum.
    pub fn snapshot(&self) -> Vec<u8> {
        snapshot::write(&self.group)
    }

    /// A coordinator that behaves exactly as the one that wrote `snapshot` would have.
    pub fn restore(snapshot: &[u8]) -> Result<Self, Error> {
        snapshot::read(snapshot).map(|group| Self { group })
    }

    fn at(&mut self, now_ms: u64) -> &mut Group {
        self.group.advance(now_ms.min(END_OF_TIME));
        &mut self.group
    }
}

impl Group {
    /// Moves the clock, which never runs backwards, through each deadline up to `target`.
    fn advance(&mut self, target: u64) {
        while self.wake_at <= target {
            let session_deadline = self.session_deadlines().min().unwrap_or(NEVER);
            self.wake_at = session_deadline.min(self.phase_deadline);
            if self.wake_at > target {
                break;
            }
            self.now = self.now.max(self.wake_at);
            if self.phase_deadline <= session_deadline {
                self.expire_phase(target.min(session_deadline));
            } else {
                self.expire_sessions();
            }
        }
        self.now = self.now.max(target);
    }

    fn session_deadlines(&self) -> impl Iterator<Item = u64> {
        let sessions = self.members.sessions().iter().map(|session| session.deadline);
        sessions.chain(self.promised_ids.values().copied())
    }

    /// Every deadline is made here, which keeps `wake_at` at or before all of them.
    fn deadline_in(&mut self, timeout_ms: u64) -> u64 {
        let deadline = self.now + timeout_ms;
        self.wake_at = self.wake_at.min(deadline);
        deadline
    }

    fn is_leader(&self, member_id: &str) -> bool {
        self.leader.as_deref() == Some(member_id)
    }
}
