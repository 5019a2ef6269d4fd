//! What the member tells its driver, which carries commands out in the order that they come.

use std::sync::Arc;

use super::{Position, Ticket};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Send this once, to the coordinator, on the request's [`Lane`]; connect first if need be. Answer
    /// with `Reply` or `Failed`. The member keeps the deadline and retries.
    Send {
        ticket: Ticket,
        request: Request,
    },
    /// Close this connection, or give up making it. Its requests need no answer. With `find_again`, the
    /// next connection starts by asking where the coordinator is, of a broker that is known to answer.
    HangUp {
        lane: Lane,
        find_again: bool,
    },

    /// These partitions are assigned, at these committed offsets; with -1 the reset policy applies.
    /// The application may seek and pause them. Deliver nothing yet.
    Hold(Vec<Position>),
    /// Call the listener, and answer with `Told`. There is one call at a time, and none for no partitions.
    /// Under `Revoked` each offset is where the finished records end: a commit that the listener makes
    /// without naming offsets must go no further.
    Tell {
        ticket: Ticket,
        change: Change,
        partitions: Vec<Position>,
    },
    /// Begin to deliver. An offset differs from `Hold`'s only if the listener committed; a seek overrules it.
    Start(Vec<Position>),
    /// Deliver no further record of these, as of now, from a buffer or an iterator either. When they are
    /// lost, others may be reading already, so cut a batch short if the client can.
    Halt {
        partitions: Vec<Position>,
        is_lost: bool,
    },
    /// Wait until no record of these is in hand, then send `Progress` and `Drained`. Several may be open.
    /// Do not wait for a handler that is itself waiting for the member to end.
    Drain {
        ticket: Ticket,
        partitions: Vec<Position>,
    },
    /// They are no longer assigned. Drop their positions, seeks and buffers, and report no more progress.
    Forget(Vec<Position>),

    /// The workers' books have something to say: call [`Member::turn`](super::Member::turn) soon.
    Turn,
    /// Look up the end offsets of these partitions, sorted by topic, which need not be assigned or subscribed to.
    /// Answer with one `Ends`, leaving out what fails, or not at all. Only under `balance=load`, once a window.
    Measure(Vec<Position>),

    /// The commit that carried `token` has ended: with 0, or with the broker's error code.
    Committed {
        token: u32,
        code: i16,
    },
    /// A join begins. For the client's own events.
    Rebalancing {
        reason: &'static str,
    },
    /// This member has assigned the group: log [`Member::report`](super::Member::report), and write the
    /// group file if the user wants one.
    Led,
    /// A round has ended, and its new partitions have been started. `partitions` are all that it reads.
    Joined {
        identity: Identity,
        leader: String,
        protocol: String,
        partitions: Vec<Position>,
    },
    /// The member has its share, and no further round is due for it. A call that waits for the first
    /// assignment returns now. Seeks of partitions that it does not hold are void.
    Settled,
    Log {
        level: Level,
        line: String,
    },
    /// It holds nothing and has left the group, as `Subscribe` with no topics asked.
    Left,
    /// The last command. It holds nothing, and its connections have been hung up.
    End(Option<Failure>),
}

/// A broker answers one connection's requests in order, and holds JoinGroup and SyncGroup until the
/// others are ready. So each lane is a connection of its own, which no fetch shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// JoinGroup and SyncGroup. The client's own request timeout must not apply.
    Join,
    /// Everything else. Several requests may be in flight.
    Prompt,
}

/// Who a request is from. The driver adds the group id, and the instance id where the version has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub member_id: Arc<str>,
    /// -1 outside the group.
    pub generation: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Offer `protocol` first, then any stock protocols, for `topics`. Use the newest version up to 9.
    Join {
        member_id: Arc<str>,
        session_ms: i32,
        rebalance_ms: i32,
        reason: &'static str,
        protocol: &'static str,
        subscription: Vec<u8>,
        topics: Vec<Arc<str>>,
    },
    /// `assignments` is `None` if this member leads under a stock protocol: the driver then runs that
    /// assignor, on the members of the last JoinGroup and the last metadata.
    Sync {
        identity: Identity,
        protocol: String,
        assignments: Option<Vec<(String, Vec<u8>)>>,
    },
    Heartbeat(Identity),
    Leave {
        member_id: Arc<str>,
        reason: &'static str,
    },
    /// Sorted by topic. Drop `offsets` before the next event, and the member uses its memory again.
    Commit {
        identity: Identity,
        offsets: Arc<Vec<Position>>,
    },
    /// OffsetFetch, sorted by topic. Ask for stable offsets, which takes version 7.
    Offsets(Vec<Position>),
    /// Never for no topics. Create none. Topic ids take version 10.
    Metadata(Vec<Arc<str>>),
    /// DescribeGroups for this group. Instance ids take version 4.
    Describe,
}

impl Request {
    pub fn lane(&self) -> Lane {
        if matches!(self, Self::Join { .. } | Self::Sync { .. }) { Lane::Join } else { Lane::Prompt }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Assigned,
    /// Commits for them still succeed.
    Revoked,
    /// Commits for them fail.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
}

/// Why a member ended by itself. The driver raises the client's own error for `code`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub code: i16,
    pub message: String,
}
