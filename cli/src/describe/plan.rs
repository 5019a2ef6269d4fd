//! What the core would make of a live group.

use std::collections::BTreeMap;

use stickyrack_core::file::{ByTopic, GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, Balance, Options, Rebalance, Score, Spread};

use super::ask::{Group, Share, Topics};
use super::racks::{RackRange, rack_of};

/// What the user says, because the brokers cannot.
#[derive(Clone, Copy, Default)]
pub struct Premises<'a> {
    pub ranges: &'a [RackRange],
    /// Sorted.
    pub costs: &'a [(String, f64)],
}

impl Premises<'_> {
    pub fn cost(self, topic: &str) -> f64 {
        self.costs.binary_search_by(|it| (*it.0).cmp(topic)).map_or(1.0, |index| self.costs[index].1)
    }
}

pub struct Plan {
    pub options: Options,
    pub current: Score,
    pub best: Score,
    /// For each of the group's members.
    pub targets: Vec<Share>,
}

/// Each member's rack and host.
type Places<'a> = Vec<(Option<&'a str>, Option<&'a str>)>;

impl Plan {
    /// The group once every member runs stickyrack, and sends its rack and its host.
    pub fn of(group: &Group, topics: &Topics, premises: Premises) -> Result<Self, String> {
        Self::solve(group, topics, places(group, premises), options(group, premises))
    }

    /// The same under `balance=load`, with the defaults in place of options that cannot honour it.
    pub fn by_load(group: &Group, topics: &Topics, premises: Premises) -> Result<Self, String> {
        Self::solve(group, topics, places(group, premises), by_load(options(group, premises)))
    }

    /// The group under a stickyrack leader today, which knows only what the members send.
    pub fn as_sent(group: &Group, topics: &Topics) -> Result<Self, String> {
        let places = group.members.iter().map(|it| (it.profile.rack.as_deref(), it.profile.host.as_deref()));
        Self::solve(group, topics, places.collect(), options(group, Premises::default()))
    }

    /// What [`Self::of`] and [`Self::by_load`] assign.
    pub fn group_file(group: &Group, topics: &Topics, premises: Premises) -> Result<String, String> {
        let options = options(group, premises);
        let file = input(group, topics, places(group, premises), &options)?;
        // Only under this balance does the core write that the group is not in round two.
        assign(&file, by_load(options), |rebalance| rebalance.group_file())
    }

    fn solve(group: &Group, topics: &Topics, places: Places, options: Options) -> Result<Self, String> {
        assign(&input(group, topics, places, &options)?, options.clone(), |rebalance| Self {
            options,
            current: rebalance.current_score(),
            best: rebalance.score(),
            targets: (0..rebalance.member_count()).map(|member| target(rebalance, member)).collect(),
        })
    }
}

fn assign<R>(file: &GroupFile, options: Options, read: impl FnOnce(Rebalance) -> R) -> Result<R, String> {
    let mut assignor = Assignor::stateless(options);
    file.load(assignor.begin()).map_err(|it| it.to_string())?;
    assignor.assign(0).map(read).map_err(|it| it.to_string())
}

fn input(group: &Group, topics: &Topics, places: Places, options: &Options) -> Result<GroupFile, String> {
    if group.members.is_empty() {
        return Err("the group has no members".into());
    }
    if group.is_hidden_by_rebalance() {
        return Err("the group is rebalancing".into());
    }
    let mut file = GroupFile { round_two: Some(false), ..GroupFile::default() };
    for name in group.topics() {
        let partitions = topics.0.get(name).ok_or_else(|| format!("topic {name:?} cannot be described"))?;
        if !partitions.is_empty() {
            let racks = partitions.iter().map(|it| it.racks.clone());
            file.topics.0.insert(name.into(), TopicEntry::Replicas(racks.collect()));
            file.loads.0.insert(name.into(), partitions.iter().map(|it| it.records_per_second).collect());
        }
    }
    let members = group.members.iter().zip(places).map(|(member, (rack, host))| {
        let owned = member.assigned.iter();
        let owned = owned.map(|(topic, all)| (topic.clone(), all.iter().map(|&it| it.into()).collect()));
        MemberEntry {
            id: member.id.clone(),
            instance_id: member.instance_id.clone(),
            rack: rack.map(Into::into),
            host: host.map(Into::into),
            weight: member.profile.weight.filter(|_| options.strategy.is_sticky()),
            topics: member.profile.topics.clone(),
            owned: ByTopic(owned.collect()),
            ..MemberEntry::default()
        }
    });
    file.members = members.collect();
    Ok(file)
}

fn places<'a>(group: &'a Group, premises: Premises<'a>) -> Places<'a> {
    let members = group.members.iter().zip(hosts(group));
    members.map(|(member, host)| (rack_of(member, premises.ranges), Some(host))).collect()
}

fn by_load(options: Options) -> Options {
    let strategy = Some(options.strategy).filter(|it| it.is_sticky()).unwrap_or_default();
    Options { strategy, spread: Spread::default(), balance: Balance::Load, ..options }
}

fn target(rebalance: Rebalance, member: usize) -> Share {
    let target: Vec<_> = rebalance.target(member).collect();
    let topics = target.chunk_by(|a, b| a.0 == b.0);
    topics.map(|run| (rebalance.topic_name(run[0].0).into(), run.iter().map(|it| it.1).collect())).collect()
}

/// Those that most of its stickyrack members have. A group with none gets the defaults.
fn options(group: &Group, premises: Premises) -> Options {
    let chosen = group.members.iter().filter_map(|it| Some((it.profile.options?, it.profile.balance)));
    let chosen: Vec<_> = chosen.collect();
    let defaults = Options { costs: premises.costs.to_vec(), ..Options::default() };
    let mut distinct = Vec::new();
    chosen.iter().for_each(|it| distinct.extend((!distinct.contains(&it)).then_some(it)));
    match distinct.into_iter().max_by_key(|&options| chosen.iter().filter(|&it| it == options).count()) {
        None => defaults,
        Some(&((locality, spread), balance)) => Options {
            strategy: group.assignor.parse().unwrap_or_default(),
            locality,
            spread,
            balance,
            ..defaults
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
