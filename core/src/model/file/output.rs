//! A rebalance as JSON: its result, and its input as a group file.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ByTopic, GroupFile, MemberEntry, TopicEntry};
use crate::model::buffers::NONE;
use crate::{DEFAULT_WEIGHT, RackId, Rebalance, Score, TopicId};

type Shares<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Vec<i32>>>;

#[derive(Serialize)]
struct Outcome<'a> {
    target: Shares<'a>,
    assignment: Shares<'a>,
    revoke: Shares<'a>,
    score: Score,
    current: Score,
    warnings: Vec<String>,
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings")
}

fn by_topic(
    rebalance: Rebalance<'_>,
    partitions: impl Iterator<Item = (TopicId, i32)>,
) -> BTreeMap<&str, Vec<i32>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    partitions
        .for_each(|(topic, number)| topics.entry(rebalance.topic_name(topic)).or_default().push(number));
    topics
}

fn shares<I: Iterator<Item = (TopicId, i32)>>(
    rebalance: Rebalance<'_>,
    list: impl Fn(usize) -> I,
) -> Shares<'_> {
    let members = 0..rebalance.member_count();
    members.map(|member| (rebalance.member_id(member), by_topic(rebalance, list(member)))).collect()
}

pub(super) fn write_result(rebalance: Rebalance) -> String {
    to_json(&Outcome {
        target: shares(rebalance, |member| rebalance.target(member)),
        assignment: shares(rebalance, |member| rebalance.assignment(member)),
        revoke: shares(rebalance, |member| rebalance.revoke(member)),
        score: rebalance.score(),
        current: rebalance.current_score(),
        warnings: rebalance.warnings(),
    })
}

pub(crate) fn write_group(rebalance: Rebalance) -> String {
    let Rebalance { options, group, problem, .. } = rebalance;
    let rack = |rack: RackId| group.rack_name(rack).map(str::to_owned);
    let claims = |partitions: &[(TopicId, i32)]| {
        let topics = by_topic(rebalance, partitions.iter().copied()).into_iter();
        ByTopic(
            topics
                .map(|(name, numbers)| (name.into(), numbers.into_iter().map(i64::from).collect()))
                .collect(),
        )
    };

    let topics = (0..group.topic_names.len() as u32).filter_map(|id| {
        let partitions = group.partitions(TopicId(id))?;
        let replicas = partitions.iter().map(|&layout| &group.layouts[layout]);
        let entry = if replicas.clone().all(<[u32]>::is_empty) {
            TopicEntry::Count(partitions.len())
        } else {
            TopicEntry::Replicas(
                replicas.map(|racks| racks.iter().map(|&id| rack(RackId(id))).collect()).collect(),
            )
        };
        Some((group.topic_names[id].to_owned(), entry))
    });

    let mut homes = vec![Vec::new(); problem.member_count()];
    for (index, partition) in
        problem.order.each_partition().filter(|&(index, _)| problem.claims.home(index) != NONE)
    {
        homes[problem.claims.home(index) as usize].push(partition);
    }
    let members = problem.order.members.iter().zip(&homes).map(|(&position, homes)| {
        let member = &group.members[position as usize];
        MemberEntry {
            id: group.member_ids[position].to_owned(),
            instance_id: group.instance_id(position).map(str::to_owned),
            rack: rack(member.rack),
            host: group.host_name(position).map(str::to_owned),
            weight: Some(member.weight)
                .filter(|&weight| weight != DEFAULT_WEIGHT && options.strategy.is_sticky()),
            topics: group.subscriptions[member.topics]
                .iter()
                .map(|&id| group.topic_names[id].to_owned())
                .collect(),
            generation: Some(member.generation).filter(|&generation| generation >= 0),
            owned: claims(&group.owned[position]),
            previous: claims(homes),
        }
    });
    let loads = problem.order.topics.iter().filter_map(|topic| {
        let rates = problem.loads.rates.get(topic.partitions())?.to_vec();
        Some((group.topic_names[topic.id.0].to_owned(), rates))
    });
    to_json(&GroupFile {
        topics: ByTopic(topics.collect()),
        members: members.collect(),
        loads: ByTopic(loads.collect()),
        round_two: problem.is_round_two.filter(|_| problem.is_by_load),
    })
}
