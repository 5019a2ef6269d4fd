//! What the core would make of a live group.

use std::collections::BTreeMap;

use stickyrack_core::{Assignor, MemberInfo, Options, RackId, Rebalance, Score};

use super::ask::{Group, Member, Share, Topics};
use super::racks::{RackRange, rack_of};

pub struct Plan {
    pub options: Options,
    pub current: Score,
    pub best: Score,
    /// For each of the group's members.
    pub targets: Vec<Share>,
    pub group_file: Option<String>,
}

impl Plan {
    /// The group once every member runs stickyrack, and sends its rack and its host.
    pub fn of(
        group: &Group,
        topics: &Topics,
        ranges: &[RackRange],
        wants_file: bool,
    ) -> Result<Self, String> {
        let hosts = hosts(group);
        let places =
            group.members.iter().zip(hosts).map(|(member, host)| (rack_of(member, ranges), Some(host)));
        Self::solve(group, topics, places, wants_file)
    }

    /// The group under a stickyrack leader today, which knows only what the members send.
    pub fn as_sent(group: &Group, topics: &Topics) -> Result<Self, String> {
        let places = group.members.iter().map(|it| (it.profile.rack.as_deref(), it.profile.host.as_deref()));
        Self::solve(group, topics, places, false)
    }

    /// `places` has each member's rack and host.
    fn solve<'a>(
        group: &Group,
        topics: &Topics,
        places: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>,
        wants_file: bool,
    ) -> Result<Self, String> {
        if group.members.is_empty() {
            return Err("the group has no members".into());
        }
        if group.is_hidden_by_rebalance() {
            return Err("the group is rebalancing".into());
        }
        let options = options(group);
        let mut assignor = Assignor::stateless(options.clone());
        let input = assignor.begin();
        for name in group.topics() {
            let partitions =
                topics.0.get(name).ok_or_else(|| format!("topic {name:?} cannot be described"))?;
            if partitions.is_empty() {
                continue;
            }
            let topic = input.add_topic(name, partitions.len()).map_err(|it| it.to_string())?;
            for (number, partition) in partitions.iter().enumerate() {
                let racks = partition
                    .racks
                    .iter()
                    .map(|rack| rack.as_deref().map_or(RackId::UNKNOWN, |it| input.rack(it)));
                let racks: Vec<_> = racks.collect();
                input.set_replicas(topic, number, &racks).map_err(|it| it.to_string())?;
            }
        }
        for (member, (rack, host)) in group.members.iter().zip(places) {
            let weight = member.profile.weight.filter(|_| options.strategy.is_sticky());
            let (id, instance_id) = (&member.id, member.instance_id.as_deref());
            let info = MemberInfo { id, instance_id, rack, host, weight, ..MemberInfo::default() };
            add_member(input, info, member).map_err(|it| it.to_string())?;
        }
        let rebalance = assignor.assign(0).map_err(|it| it.to_string())?;
        Ok(Self {
            options,
            current: rebalance.current_score(),
            best: rebalance.score(),
            targets: (0..rebalance.member_count()).map(|member| target(rebalance, member)).collect(),
            group_file: wants_file.then(|| rebalance.group_file()),
        })
    }
}

fn add_member(
    input: &mut stickyrack_core::Group,
    info: MemberInfo,
    member: &Member,
) -> stickyrack_core::Result<()> {
    let mut builder = input.add_member(info)?;
    for name in &member.profile.topics {
        let topic = builder.topic(name);
        builder.subscribe(topic)?;
    }
    for (name, number) in member.partitions() {
        let topic = builder.topic(name);
        builder.own(topic, number);
    }
    Ok(())
}

fn target(rebalance: Rebalance, member: usize) -> Share {
    let target: Vec<_> = rebalance.target(member).collect();
    let topics = target.chunk_by(|a, b| a.0 == b.0);
    topics.map(|run| (rebalance.topic_name(run[0].0).into(), run.iter().map(|it| it.1).collect())).collect()
}

/// Those that most of its stickyrack members have. A group with none gets the defaults.
fn options(group: &Group) -> Options {
    let chosen: Vec<_> = group.members.iter().filter_map(|it| it.profile.options).collect();
    let mut distinct = Vec::new();
    chosen.iter().for_each(|it| distinct.extend((!distinct.contains(&it)).then_some(it)));
    match distinct.into_iter().max_by_key(|&options| chosen.iter().filter(|&it| it == options).count()) {
        None => Options::default(),
        Some(&(locality, spread)) => Options {
            strategy: group.assignor.parse().unwrap_or_default(),
            locality,
            spread,
            ..Options::default()
        },
    }
}

/// Each member's: the one that it sends, or that the others at its address send, or else its address.
pub fn hosts(group: &Group) -> Vec<&str> {
    let mut sent = BTreeMap::new();
    for member in &group.members {
        if let Some(host) = member.profile.host.as_deref() {
            let known = sent.entry(&member.address).or_insert(Some(host));
            known.take_if(|it| *it != host);
        }
    }
    let hosts = group.members.iter().map(|member| {
        member.profile.host.as_deref().or_else(|| *sent.get(&member.address)?).unwrap_or(&member.address)
    });
    hosts.collect()
}
