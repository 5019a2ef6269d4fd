//! What a driver tells the member.

use std::sync::Arc;

use super::Config;
use crate::workers::Settings;

/// Ties an answer to the command that asked for it. A late or second answer is ignored.
pub type Ticket = u32;

/// A partition, with the offset of the next record to read where that matters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position<Text = Arc<str>> {
    pub topic: Text,
    pub partition: i32,
    /// -1 for none.
    pub offset: i64,
    /// -1 for none.
    pub leader_epoch: i32,
    /// Only in commits, and in OffsetFetch's reply.
    pub metadata: Option<Text>,
}

impl<Text> Position<Text> {
    pub fn new(topic: Text, partition: i32, offset: i64) -> Self {
        Self { topic, partition, offset, leader_epoch: -1, metadata: None }
    }
}

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// Comes first, and may come again after [`Command::End`](super::Command::End).
    Start(Config),
    /// The topics to read from now on. With none, the member hands everything over, leaves the
    /// group, and waits for another subscription.
    Subscribe(&'a [&'a str]),
    /// The application asks for a rebalance.
    Rejoin,
    /// Rejoin as one that wants nothing, read on until the partitions are revoked, then leave and end.
    Retire,
    /// Hand everything over and end. A static member keeps its place for a session.
    Stop,
    /// [`Member::deadline`](super::Member::deadline) has come. Early is harmless.
    Timeout,
    /// How far the application has got. Send it just before `Timeout`, `Drained` and `CommitFinished`.
    Progress {
        /// For how long the application has given no sign of life: 0 while it waits for records.
        silent_ms: u64,
        /// Where a successor should start: after the last finished record, or where a seek or a reset
        /// put the partition. Those that have not changed may be left out.
        finished: &'a [Position<&'a str>],
    },
    /// Commit what is finished now. With a token, [`Command::Committed`](super::Command::Committed) answers.
    CommitFinished { token: Option<u32> },
    /// The application's own commit. [`Command::Committed`](super::Command::Committed) answers.
    Commit { token: u32, offsets: &'a [Position<&'a str>] },
    /// The application puts the generation into transactions. From now on the member joins only with
    /// no record in hand, and delivers nothing during a join. One that is under way has to end before
    /// the generation can be trusted: see [`Member::is_joining`](super::Member::is_joining).
    Transactional,
    /// Topics may have changed: a fetch met an unknown topic or an offset out of range, or the client's
    /// own metadata changed. The member looks for itself, at a limited rate.
    Doubt,
    /// Ordered workers take over until the end of this life. Give them every record that is delivered, with
    /// [`Member::add_records`](super::Member::add_records), before it counts as finished. The member then commits
    /// what the workers have finished and nothing else, whatever the settings or an event name.
    Work(Settings),
    /// Answers [`Command::Measure`](super::Command::Measure) with each end offset that was found.
    Ends(&'a [Position<&'a str>]),
    /// The broker answered. `code` is the top-level error, or the one with which it refused to name the
    /// coordinator or to authenticate. Pass every code on as it is.
    Reply { ticket: Ticket, code: i16, body: Body<'a> },
    /// A request got no answer, for whatever cause.
    Failed { ticket: Ticket, cause: &'a str },
    /// No record of these partitions is in hand any more, or none can be waited for.
    Drained { ticket: Ticket },
    /// The listener has ended. The driver brings its exception to the application.
    Told { ticket: Ticket, succeeded: bool },
}

/// A reply's content. Fields mean what they mean in Kafka's protocol guide.
#[derive(Clone, Debug)]
pub enum Body<'a> {
    /// For Heartbeat and LeaveGroup, and for any error but JoinGroup's.
    None,
    Join(Joined),
    /// This member's assignment.
    Sync(&'a [u8]),
    /// For OffsetFetch, each partition's offset, metadata and error code. For OffsetCommit, the codes; those that
    /// are 0 may be left out.
    Offsets(&'a [(Position<&'a str>, i16)]),
    Metadata(Metadata),
    /// For DescribeGroups, whose one group's error is the reply's `code`.
    Group(Description),
}

#[derive(Clone, Debug, Default)]
pub struct Joined {
    pub generation: i32,
    pub member_id: String,
    pub leader: String,
    pub protocol: String,
    pub skip_assignment: bool,
    pub members: Vec<Peer>,
}

/// A member of the group, as JoinGroup or DescribeGroups shows it.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub subscription: Vec<u8>,
    /// Empty in JoinGroup.
    pub assignment: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Whether its state is `Stable`.
    pub is_stable: bool,
    pub members: Vec<Peer>,
}

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// The id and rack of each broker that has one.
    pub racks: Vec<(i32, String)>,
    pub topics: Vec<TopicMetadata>,
}

#[derive(Clone, Debug, Default)]
pub struct TopicMetadata {
    pub name: String,
    pub code: i16,
    /// 0 if the broker gives none. Without it a recreated topic is noticed only if it is seen missing.
    pub id: u128,
    /// For each partition in order: how many replicas it has, then their broker ids, preferred leader first.
    pub replicas: Vec<i32>,
}
