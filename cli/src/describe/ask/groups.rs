//! Groups and their members, under either protocol.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_describe_response as modern;
use kafka_protocol::messages::describe_groups_response as classic;
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, DescribeGroupsRequest, GroupId};
use serde::Serialize;
use stickyrack_cluster::Connection;
use stickyrack_core::wire::{Profile, read_assignment};

use super::brokers::BrokerId;
use super::{Brokers, Share, coordinators, refusal};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Classic,
    /// KIP-848.
    Consumer,
}

#[derive(Clone)]
pub struct Group {
    pub id: String,
    pub coordinator: BrokerId,
    pub protocol: Protocol,
    pub state: String,
    pub assignor: String,
    /// Under KIP-848, it rises by one for each join, each leave and each change of topics.
    pub epoch: Option<i32>,
    /// Sorted by name.
    pub members: Vec<Member>,
    /// By topic and partition. `None` until it has been asked for and told.
    pub committed: Option<BTreeMap<String, BTreeMap<i32, i64>>>,
}

#[derive(Clone, Default)]
pub struct Member {
    /// The shortest of its names that no other member has.
    pub name: String,
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    /// Where the coordinator sees it connect from.
    pub address: String,
    /// Under KIP-848, the last of the group's epochs that it has caught up with.
    pub epoch: Option<i32>,
    pub profile: Profile,
    pub assigned: Share,
}

impl Member {
    pub fn partitions(&self) -> impl Iterator<Item = (&str, i32)> {
        self.assigned
            .iter()
            .flat_map(|(topic, numbers)| numbers.iter().map(move |&number| (&**topic, number)))
    }

    /// What it is called, whichever process it runs in.
    pub fn title(&self) -> &str {
        self.instance_id.as_deref().unwrap_or(&self.client_id)
    }
}

impl Group {
    /// A classic coordinator shows subscriptions and assignments only between rebalances.
    pub fn is_hidden_by_rebalance(&self) -> bool {
        self.protocol == Protocol::Classic && self.state != "Stable" && !self.members.is_empty()
    }

    /// Those that it reads. If no member says, those that it has commits for.
    pub fn topics(&self) -> BTreeSet<&str> {
        if self.members.is_empty() || self.is_hidden_by_rebalance() {
            return self.committed.iter().flatten().map(|(topic, _)| &**topic).collect();
        }
        let topics = self.members.iter().flat_map(|it| it.profile.topics.iter().chain(it.assigned.keys()));
        topics.map(String::as_str).collect()
    }
}

/// Why groups could not be described.
pub enum Trouble {
    Missing(String),
    /// A coordinator is moving or loading.
    Passing(String),
    Refused(String),
    Lasting(String),
}

impl Trouble {
    pub(super) fn of(what: impl Display, code: i16) -> Self {
        let message = format!("{what}: {}", refusal(code, "Describe"));
        let is_retriable = ResponseError::try_from_code(code).is_some_and(|it| it.is_retriable());
        if is_retriable { Self::Passing(message) } else { Self::Refused(message) }
    }
}

impl Display for Trouble {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Missing(group) => write!(out, "there is no consumer group {group:?}"),
            Self::Passing(message) | Self::Refused(message) | Self::Lasting(message) => {
                out.write_str(message)
            }
        }
    }
}

/// A group that only commits has no type.
pub(super) fn is_of_consumers(protocol_type: &str) -> bool {
    matches!(protocol_type, "consumer" | "")
}

/// The named groups, or else all that may be described, sorted by id.
pub fn groups(brokers: &Brokers, named: &[String]) -> (Vec<Group>, Vec<Trouble>) {
    let (mut groups, mut troubles) = (Vec::new(), Vec::new());
    let coordinators = match named {
        [] => coordinators::of_all(brokers, &mut troubles),
        _ => coordinators::of_named(brokers, named, &mut troubles),
    };
    let items = coordinators.iter().map(|(id, &broker)| (broker, (&**id, broker)));
    for (_, answer) in brokers.each(items, |broker, batch| describe(brokers, broker, batch)) {
        for group in answer.unwrap_or_else(|cause| vec![Err(Trouble::Lasting(cause))]) {
            match group {
                Ok(group) => groups.push(group),
                // It was deleted after it was listed.
                Err(Trouble::Missing(_)) if named.is_empty() => {}
                Err(trouble) => troubles.push(trouble),
            }
        }
    }
    groups.sort_by(|a, b| a.id.cmp(&b.id));
    (groups, troubles)
}

fn describe(
    brokers: &Brokers,
    broker: &Connection,
    batch: &[(&str, BrokerId)],
) -> stickyrack_cluster::Result<Vec<Result<Group, Trouble>>> {
    let coordinator = batch[0].1;
    let ids = batch.iter().map(|it| GroupId(it.0.to_owned().into())).collect();
    let reply =
        broker.call(0..=5, |_| DescribeGroupsRequest::default().with_groups(ids), brokers.deadline())?;
    // Up to version 5, a group of the newer protocol looks like one that does not exist.
    let is_unknown = |it: &classic::DescribedGroup| it.error_code == 0 && &*it.group_state == "Dead";
    let (unknown, known): (Vec<_>, Vec<_>) = reply.groups.into_iter().partition(is_unknown);
    let mut groups: Vec<_> = known.iter().map(|it| from_classic(it, coordinator)).collect();
    let ids: Vec<_> = unknown.into_iter().map(|it| it.group_id).collect();
    if ids.is_empty() || broker.version::<ConsumerGroupDescribeRequest>(0..=1).is_err() {
        groups.extend(ids.iter().map(|id| Err(Trouble::Missing(id.to_string()))));
    } else {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(ids);
        let reply = broker.call(0..=1, |_| request, brokers.deadline())?;
        groups.extend(reply.groups.iter().map(|it| from_modern(it, coordinator)));
    }
    Ok(groups)
}

fn from_classic(group: &classic::DescribedGroup, coordinator: BrokerId) -> Result<Group, Trouble> {
    let id = group.group_id.to_string();
    if group.error_code != 0 {
        return Err(Trouble::of(format_args!("group {id:?}"), group.error_code));
    }
    if !is_of_consumers(&group.protocol_type) {
        return Err(Trouble::Refused(format!(
            "{id:?} is a group of type {:?}, not of consumers",
            &*group.protocol_type
        )));
    }
    let members = group.members.iter().map(|member| Member {
        id: member.member_id.to_string(),
        instance_id: member.group_instance_id.as_deref().map(str::to_owned),
        client_id: member.client_id.to_string(),
        address: address(&member.client_host),
        profile: Profile::read(&member.member_metadata).unwrap_or_default(),
        assigned: share(read_assignment(&member.member_assignment).unwrap_or_default().partitions),
        ..Member::default()
    });
    let (state, assignor) = (group.group_state.to_string(), group.protocol_data.to_string());
    let members = named(members.collect());
    Ok(Group {
        id,
        coordinator,
        protocol: Protocol::Classic,
        epoch: None,
        state,
        assignor,
        members,
        committed: None,
    })
}

fn from_modern(group: &modern::DescribedGroup, coordinator: BrokerId) -> Result<Group, Trouble> {
    let id = group.group_id.to_string();
    match ResponseError::try_from_code(group.error_code) {
        None => {}
        Some(ResponseError::GroupIdNotFound | ResponseError::UnsupportedVersion) => {
            return Err(Trouble::Missing(id));
        }
        Some(_) => return Err(Trouble::of(format_args!("group {id:?}"), group.error_code)),
    }
    // The broker does not say what a pattern matches, but it assigns all of that to someone.
    let all_assigned = group.members.iter().flat_map(|member| {
        let topics = member.target_assignment.topic_partitions.iter();
        topics
            .filter(|it| !member.subscribed_topic_names.contains(&it.topic_name))
            .map(move |it| (member, it))
    });
    let mut matches = BTreeMap::<_, BTreeSet<_>>::new();
    for (member, topic) in all_assigned {
        if let Some(pattern) = member.subscribed_topic_regex.as_deref().filter(|it| !it.is_empty()) {
            matches.entry(pattern).or_default().insert(&topic.topic_name);
        }
    }
    let members = group.members.iter().map(|member| {
        let matched = member.subscribed_topic_regex.as_deref().and_then(|pattern| matches.get(pattern));
        let topics = member.subscribed_topic_names.iter().chain(matched.into_iter().flatten().copied());
        let rack = member.rack_id.as_deref().filter(|it| !it.is_empty()).map(str::to_owned);
        let assigned = member.assignment.topic_partitions.iter();
        Member {
            id: member.member_id.to_string(),
            epoch: Some(member.member_epoch),
            instance_id: member.instance_id.as_deref().map(str::to_owned),
            client_id: member.client_id.to_string(),
            address: address(&member.client_host),
            profile: Profile {
                topics: topics.map(|it| it.to_string()).collect(),
                rack,
                ..Profile::default()
            },
            assigned: share(
                assigned.flat_map(|it| it.partitions.iter().map(|&number| (it.topic_name.as_str(), number))),
            ),
            ..Member::default()
        }
    });
    let (state, assignor) = (group.group_state.to_string(), group.assignor_name.to_string());
    let members = named(members.collect());
    Ok(Group {
        id,
        coordinator,
        protocol: Protocol::Consumer,
        epoch: Some(group.group_epoch),
        state,
        assignor,
        members,
        committed: None,
    })
}

/// Java writes an address as `name/10.0.0.1`, mostly with no name.
fn address(client_host: &str) -> String {
    client_host.rsplit('/').next().unwrap_or_default().into()
}

fn share<'a>(partitions: impl IntoIterator<Item = (&'a str, i32)>) -> Share {
    let sorted = Vec::from_iter(BTreeSet::from_iter(partitions));
    sorted
        .chunk_by(|a, b| a.0 == b.0)
        .map(|run| (run[0].0.into(), run.iter().map(|it| it.1).collect()))
        .collect()
}

/// Replicas of one service often share a client id, and are told apart by address, or else by member id.
fn named(mut members: Vec<Member>) -> Vec<Member> {
    let namings: [fn(&Member) -> String; 3] =
        [|it| it.title().into(), |it| format!("{}@{}", it.title(), it.address), |it| it.id.clone()];
    for naming in namings {
        let mut counts = BTreeMap::<_, usize>::new();
        members.iter().for_each(|it| *counts.entry(it.name.clone()).or_default() += 1);
        let unclear = members.iter_mut().filter(|it| it.name.is_empty() || counts[&it.name] > 1);
        unclear.for_each(|member| member.name = naming(member));
    }
    members.sort_by(|a, b| a.name.cmp(&b.name));
    members
}
