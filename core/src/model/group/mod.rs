//! A group as its leader learns of it: topics and members in any order, with names made integers.

mod flat;
mod layouts;
mod member;

use layouts::Layouts;
pub(crate) use member::Member;
pub use member::{MemberBuilder, MemberInfo};

use crate::model::buffers::{Lists, NONE, Names, Rows, footprint};
use crate::wire::Reading;
use crate::{Error, ErrorKind, Result};

/// A size that stickyrack refuses to go past.
#[derive(Clone, Copy)]
pub struct Limit(usize, &'static str);

impl Limit {
    pub const MEMBERS: Self = Self(100_000, "100,000 members");
    pub const PARTITIONS: Self = Self(10_000_000, "10,000,000 partitions");
    pub const SUBSCRIPTIONS: Self = Self(50_000_000, "50,000,000 subscriptions");

    #[inline]
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.0 { Ok(()) } else { Err(self.exceeded()) }
    }

    #[cold]
    fn exceeded(self) -> Error {
        Error::new(ErrorKind::LimitExceeded, format!("the group is over the limit of {}", self.1))
    }
}

/// A topic's number in one [`Group`]: topics count from 0 in the order that they are first named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicId(pub(crate) u32);

impl TopicId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A rack's number in one [`Group`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RackId(pub(crate) u32);

impl RackId {
    /// The rack of a broker that is down or has none.
    pub const UNKNOWN: Self = Self(NONE);
}

/// Where a topic's partitions are in [`Group::layout_of`].
#[derive(Clone, Copy)]
struct Extent {
    start: u32,
    len: u32,
}

/// The input of one rebalance. [`Assignor::begin`](crate::Assignor::begin) gives an empty one.
#[derive(Default)]
pub struct Group {
    pub(crate) topic_names: Names,
    /// For each topic that was given metadata. Those only named may be missing at the end.
    extents: Vec<Option<Extent>>,
    pub(crate) rack_names: Names,
    pub(crate) layouts: Layouts,
    layout_of: Vec<u32>,

    pub(crate) members: Vec<Member>,
    pub(crate) member_ids: Names,
    pub(crate) instance_ids: Names,
    pub(crate) host_names: Names,
    /// The distinct lists of topics, as sent: in any order, perhaps with repeats.
    pub(crate) subscriptions: Lists,
    subscription_count: usize,
    pub(crate) owned: Rows<(TopicId, i32)>,
    pub(crate) previous: Rows<(TopicId, i32)>,
    /// How fast partitions grow: as members say, as the leader has measured, and as a file states.
    pub(crate) readings: Vec<((TopicId, i32), Reading)>,
    pub(crate) own_readings: Vec<((TopicId, i32), Reading)>,
    pub(crate) rates: Vec<((TopicId, i32), f64)>,
    /// Overrules what the members' claims suggest.
    pub(crate) is_round_two: Option<bool>,

    /// The topics of the member that is being added.
    open_topics: Vec<u32>,
    /// The encoded topics of the last member, if it came as bytes: most members send the same.
    last_topic_bytes: Vec<u8>,
    flat_racks: Vec<RackId>,
    /// The extension of the member that is being added, where it has to be decoded.
    extension: Vec<u8>,
}
footprint!(Group: topic_names, extents, rack_names, layouts, layout_of, members, member_ids, instance_ids,
    host_names, subscriptions, owned, previous, readings, own_readings, rates, open_topics, last_topic_bytes, flat_racks, extension);

impl Group {
    pub(crate) fn clear(&mut self) {
        self.topic_names.clear();
        self.extents.clear();
        self.rack_names.clear();
        self.layouts.clear();
        self.layout_of.clear();
        self.members.clear();
        self.member_ids.clear();
        self.instance_ids.clear();
        self.host_names.clear();
        self.subscriptions.clear();
        self.subscription_count = 0;
        self.owned.clear();
        self.previous.clear();
        self.readings.clear();
        self.own_readings.clear();
        self.rates.clear();
        self.is_round_two = None;
        self.last_topic_bytes.clear();
    }

    /// Names a topic, which need not have metadata.
    #[inline]
    pub fn topic(&mut self, name: &str) -> TopicId {
        TopicId(self.topic_names.intern(name))
    }

    /// Names a rack. The empty name is no rack.
    #[inline]
    pub fn rack(&mut self, name: &str) -> RackId {
        if name.is_empty() { RackId::UNKNOWN } else { RackId(self.rack_names.intern(name)) }
    }

    /// Gives a topic its partitions, which have no replicas until [`Self::set_replicas`].
    pub fn add_topic(&mut self, name: &str, partitions: usize) -> Result<TopicId> {
        let start = self.layout_of.len();
        Limit::PARTITIONS.check(start.saturating_add(partitions))?;
        crate::wire::check_name("topic", name)?;
        let topic = self.topic(name);
        self.extents.resize(self.topic_names.len(), None);
        if self.extents[topic.index()].is_some() {
            return Err(Error::input(format!("topic {name:?} is listed twice")));
        }
        self.extents[topic.index()] = Some(Extent { start: start as u32, len: partitions as u32 });
        self.layout_of.resize(start + partitions, Layouts::NO_REPLICAS);
        Ok(topic)
    }

    /// Sets the racks of a partition's replicas, the preferred leader's first.
    #[inline]
    pub fn set_replicas(&mut self, topic: TopicId, partition: usize, racks: &[RackId]) -> Result<()> {
        let Some(extent) = self.extent(topic).filter(|extent| partition < extent.len as usize) else {
            let name = &self.topic_names[topic.0];
            return Err(Error::input(format!("topic {name:?} has no partition {partition}")));
        };
        self.layout_of[extent.start as usize + partition] = self.layouts.intern(racks.iter().copied());
        Ok(())
    }

    #[inline]
    fn extent(&self, topic: TopicId) -> Option<Extent> {
        self.extents.get(topic.index()).copied().flatten()
    }

    /// For each partition of a topic, its id in `layouts`; `None` without metadata.
    #[inline]
    pub(crate) fn partitions(&self, topic: TopicId) -> Option<&[u32]> {
        self.extent(topic).map(|Extent { start, len }| &self.layout_of[start as usize..][..len as usize])
    }

    /// Whether the partition exists. Claims on any other are ignored.
    pub(crate) fn has_partition(&self, (topic, partition): (TopicId, i32)) -> bool {
        self.extent(topic).is_some_and(|extent| (partition as u32) < extent.len)
    }

    pub(crate) fn instance_id(&self, member: u32) -> Option<&str> {
        self.members[member as usize].instance.map(|instance| &self.instance_ids[instance])
    }

    pub(crate) fn host_name(&self, member: u32) -> Option<&str> {
        self.members[member as usize].host.map(|host| &self.host_names[host])
    }

    pub(crate) fn rack_name(&self, rack: RackId) -> Option<&str> {
        (rack != RackId::UNKNOWN).then(|| &self.rack_names[rack.0])
    }
}
