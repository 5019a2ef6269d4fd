//! Requests and answers in a form that both sides share.

use std::fmt;

/// One member's id on each side. They differ in their random ends, and begin with its name.
#[derive(Clone, Default, PartialEq)]
pub struct Id {
    pub broker: String,
    pub model: String,
}

impl fmt::Debug for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}", self.broker.get(..12).unwrap_or(&self.broker))
    }
}

/// The client id or instance id that a member id begins with.
pub fn name_of(member_id: &str) -> &str {
    member_id.split('-').next().unwrap_or_default()
}

#[derive(Clone, Debug)]
pub struct Sender {
    pub id: Id,
    pub instance_id: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub sender: Sender,
    pub version: i16,
    pub client_id: String,
    pub session_ms: i32,
    pub rebalance_ms: i32,
    pub protocol_type: &'static str,
    pub protocols: Vec<(&'static str, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub struct Sync {
    pub sender: Sender,
    pub generation: i32,
    pub protocol_type: Option<&'static str>,
    pub protocol_name: Option<&'static str>,
    pub assignments: Vec<(Id, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub enum Request {
    Join(Join),
    Sync(Sync),
    Heartbeat(Sender, i32),
    Commit(Sender, i32),
    Leave(Vec<Sender>),
    Delete,
}

impl Request {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Join(_) => "join",
            Self::Sync(_) => "sync",
            Self::Heartbeat(..) => "heartbeat",
            Self::Commit(..) => "commit",
            Self::Leave(_) => "leave",
            Self::Delete => "delete",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub metadata: Vec<u8>,
    pub assignment: Vec<u8>,
}

/// Any response, or a description of the group. What a kind does not have stays at its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub errors: Vec<i16>,
    pub state: String,
    pub generation: i32,
    pub protocol_type: String,
    pub protocol_name: String,
    pub member_id: String,
    pub leader: String,
    pub skip_assignment: bool,
    pub members: Vec<Member>,
    pub assignment: Vec<u8>,
}

impl Answer {
    pub fn errors(errors: impl IntoIterator<Item = i16>) -> Self {
        Self { errors: errors.into_iter().collect(), ..Self::default() }
    }

    /// Without the random ends of ids, and the order of members.
    pub fn comparable(&self) -> Self {
        let mut answer = self.clone();
        // A restarted static member has its old id's name, so whether it leads is spelt out.
        let own = if self.leader == self.member_id { " (its own id)" } else { "" };
        answer.leader = format!("{}{own}", name_of(&self.leader));
        answer.member_id = name_of(&self.member_id).into();
        for member in &mut answer.members {
            member.id = name_of(&member.id).into();
        }
        answer.members.sort();
        answer
    }
}
