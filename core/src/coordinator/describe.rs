//! What DescribeGroups shows, and the generation and the leader, which it leaves out.

use super::rebalance::Phase;
use super::{Group, State};

/// A group at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    pub state: State,
    pub generation: i32,
    pub protocol_type: Option<String>,
    /// The protocol of the latest generation.
    pub protocol_name: Option<String>,
    pub leader: Option<String>,
    pub members: Vec<MemberDescription>,
}

/// A member at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberDescription {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    /// Its bytes for the group's protocol. Empty unless the group is stable, as in Kafka.
    pub metadata: Vec<u8>,
    pub assignment: Vec<u8>,
    /// The group is in its join phase and waits for this member.
    pub awaited: bool,
}

impl Group {
    pub(super) fn describe(&self) -> Description {
        let protocol = self.protocol_name.as_deref();
        let protocol = protocol.filter(|_| self.phase == Phase::Stable);
        let members = self.members.oldest_first().into_iter().map(|slot| {
            let member = &self.members[slot];
            MemberDescription {
                member_id: member.id().into(),
                instance_id: member.instance_id().map(Into::into),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                metadata: member.offer().metadata(protocol).into(),
                assignment: member.assignment.clone(),
                awaited: self.phase.is_joining() && !member.has_joined(),
            }
        });
        Description {
            state: self.phase.state(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol_name: self.protocol_name.clone(),
            leader: self.leader.clone(),
            members: members.collect(),
        }
    }
}
