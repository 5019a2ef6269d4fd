//! A group in canonical form: what every strategy reads.
//!
//! Members, topics and partitions are renumbered in an order that depends on their names alone,
//! and every other id follows first appearance in that order. Nothing downstream can therefore
//! depend on the order of the input.

mod audiences;
mod claims;
mod hosts;
mod loads;
mod sites;

use std::cmp::Ordering;
use std::ops::Range;

pub(crate) use audiences::Audiences;
pub(crate) use claims::{Claim, Claims};
use hosts::Hosts;
pub(crate) use loads::Loads;
pub(crate) use sites::{Reach, Sites};

use crate::model::buffers::{NONE, footprint, refill};
use crate::model::group::{Group, Member, TopicId};
use crate::wire::java_order;
use crate::{Balance, Options};

/// A topic that has partitions and a subscriber.
#[derive(Clone, Copy)]
pub(crate) struct Topic {
    pub id: TopicId,
    /// The flat index of its partition 0.
    pub start: u32,
    pub size: u32,
}

impl Topic {
    #[inline]
    pub fn partitions(self) -> Range<usize> {
        self.start as usize..(self.start + self.size) as usize
    }
}

/// The canonical numbering of members, topics and partitions.
#[derive(Default)]
pub(crate) struct Order {
    /// Positions in the group: static members by instance id, then the rest by member id.
    /// That is the order in which Kafka's range and round robin deal.
    pub members: Vec<u32>,
    /// The inverse of `members`.
    pub member_at: Vec<u32>,
    /// By name.
    pub topics: Vec<Topic>,
    /// For each [`TopicId`], its place in `topics`, or `NONE`.
    pub topic_at: Vec<u32>,
    pub partitions: usize,
}
footprint!(Order: members, member_at, topics, topic_at);

impl Order {
    fn build(&mut self, group: &Group) {
        self.members.clear();
        self.members.extend(0..group.members.len() as u32);
        self.members.sort_unstable_by(|&a, &b| match (group.instance_id(a), group.instance_id(b)) {
            (Some(a), Some(b)) => java_order(a, b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => java_order(&group.member_ids[a], &group.member_ids[b]),
        });
        refill(&mut self.member_at, self.members.len(), NONE);
        for (member, &position) in self.members.iter().enumerate() {
            self.member_at[position as usize] = member as u32;
        }

        self.topics.clear();
        refill(&mut self.topic_at, group.topic_names.len(), NONE);
        for list in 0..group.subscriptions.len() as u32 {
            for id in group.subscriptions[list].iter().copied().map(TopicId) {
                if self.topic_at[id.index()] == NONE
                    && let Some(partitions @ [_, ..]) = group.partitions(id)
                {
                    self.topic_at[id.index()] = 0;
                    self.topics.push(Topic { id, start: 0, size: partitions.len() as u32 });
                }
            }
        }
        self.topics
            .sort_unstable_by(|a, b| java_order(&group.topic_names[a.id.0], &group.topic_names[b.id.0]));
        self.partitions = 0;
        for (place, topic) in self.topics.iter_mut().enumerate() {
            self.topic_at[topic.id.index()] = place as u32;
            topic.start = self.partitions as u32;
            self.partitions += topic.size as usize;
        }
    }

    /// The topic's place and the flat index of a claimed partition, if it is one to assign.
    #[inline]
    pub fn locate(&self, (id, partition): (TopicId, i32)) -> Option<(u32, usize)> {
        let place = self.topic_at[id.index()];
        let topic = self.topics.get(place as usize).filter(|topic| (partition as u32) < topic.size)?;
        Some((place, topic.start as usize + partition as usize))
    }

    /// Every partition by flat index, with its topic and number.
    #[inline]
    pub fn each_partition(&self) -> impl Iterator<Item = (usize, (TopicId, i32))> {
        self.topics.iter().flat_map(|topic| {
            topic.partitions().map(move |index| (index, (topic.id, (index - topic.start as usize) as i32)))
        })
    }
}

#[derive(Default)]
pub(crate) struct Problem {
    pub order: Order,
    pub weights: Vec<u32>,
    pub hosts: Hosts,
    pub audiences: Audiences,
    pub sites: Sites,
    pub claims: Claims,
    pub loads: Loads,
    /// Whether loads are asked for, and some are known.
    pub is_by_load: bool,
    /// Whether, besides, partitions have been given up for a plan that other loads made. `None` for a file
    /// that leaves some unowned and does not say why.
    pub is_round_two: Option<bool>,
}
footprint!(Problem: order, weights, hosts, audiences, sites, claims, loads);

impl Problem {
    pub fn build(&mut self, group: &Group, options: &Options) {
        self.order.build(group);
        self.weights.clear();
        self.weights
            .extend(self.order.members.iter().map(|&position| group.members[position as usize].weight));
        self.hosts.build(group, &self.order);
        self.audiences.build(group, &self.order);
        self.sites.build(group, &self.order, options.locality);
        self.claims.resolve(group, &self.order, &self.audiences);
        self.loads.build(group, &self.order, options);
        self.is_by_load = options.balance == Balance::Load && !self.loads.is_empty();
        self.is_round_two =
            if self.is_by_load { group.is_round_two.or_else(|| self.find_round(group)) } else { Some(false) };
    }

    fn find_round(&self, group: &Group) -> Option<bool> {
        let any = |test: fn(&Member) -> bool| group.members.iter().any(test);
        // A member that has just come makes it another round one, since it needs a share.
        if group.owned.total() == 0 || any(|it| it.cause.is_some_and(|it| it.is_entry()) && it.generation < 0)
        {
            return Some(false);
        }
        if any(|it| it.settings.is_some_and(|it| it.is_in_round_two())) || self.claims.is_any_given_up() {
            return Some(true);
        }
        (any(|it| it.settings.is_some()) || self.claims.owned.iter().all(|it| it.is_listed()))
            .then_some(false)
    }

    pub fn member_count(&self) -> usize {
        self.order.members.len()
    }

    /// Whether `member` would read the partition from another rack.
    #[inline]
    pub fn is_remote(&self, partition: usize, member: u32) -> bool {
        self.sites.is_remote(self.sites.of(partition), member, || self.claims.is_holder(partition, member))
    }
}
