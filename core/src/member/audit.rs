//! What a member can learn from DescribeGroups. A static member that returns gets its old assignment
//! with no rebalance, whatever it subscribes to now and whatever happened while it was away.

use std::collections::{BTreeMap, BTreeSet};

use super::Description;
use crate::DEFAULT_WEIGHT;
use crate::wire::{self, Subscription, UserData};

/// What a subscription says that bears on the assignment and outlasts a restart.
#[derive(PartialEq)]
struct Wishes<'a> {
    topics: BTreeSet<&'a [u8]>,
    rack: Option<&'a str>,
    weight: u32,
}

fn wishes(bytes: &[u8]) -> Option<Wishes<'_>> {
    let Subscription { topics, user_data, rack, .. } = Subscription::read(bytes, &[])?;
    let mut scratch = Vec::new();
    let weight = user_data.and_then(UserData::read).and_then(|data| data.unfolded(&mut scratch).weight);
    let (topics, rack) = (topics.iter().collect(), rack.filter(|rack| !rack.is_empty()));
    Some(Wishes { topics, rack, weight: weight.unwrap_or(DEFAULT_WEIGHT) })
}

/// Whether a static member that is about to join with `subscription` would get an assignment that was
/// made for other topics, another rack or another weight. It should then rejoin once it has that.
pub fn has_changed(group: &Description, instance_id: &str, subscription: &[u8]) -> bool {
    let mut members = group.members.iter();
    let old = members.find(|peer| peer.instance_id.as_deref() == Some(instance_id));
    group.is_stable && old.is_some_and(|old| wishes(&old.subscription) != wishes(subscription))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Every partition has a reader.
    Whole,
    /// A rebalance is under way, or another member will start one when it has given partitions up.
    Pending,
    /// Some partition has no reader, and will get none unless this member rejoins.
    Orphaned,
}

/// How a group covers `topics`, each with its number of partitions, as `member_id` should see it after
/// its SyncGroup. A topic that no member subscribes to needs no reader.
pub fn coverage<'a>(
    group: &Description,
    member_id: &str,
    topics: impl IntoIterator<Item = (&'a str, usize)>,
) -> Coverage {
    if !group.is_stable {
        return Coverage::Pending;
    }
    let wanted = wire::subscribed_topics(group.members.iter().map(|peer| &peer.subscription[..]));
    let topics = topics.into_iter().filter(|(topic, _)| wanted.binary_search(topic).is_ok());
    let mut read: BTreeMap<_, _> = topics.map(|(topic, size)| (topic, vec![false; size])).collect();
    let mut is_pending = false;
    for peer in &group.members {
        let mut assigned = wire::read_assignment(&peer.assignment).unwrap_or_default().partitions;
        assigned.sort_unstable();
        for &(topic, partition) in &assigned {
            if let Some(is_read) = read.get_mut(topic).and_then(|it| it.get_mut(partition as usize)) {
                *is_read = true;
            }
        }
        let claims = Subscription::read(&peer.subscription, &[]).and_then(|it| it.owned.pairs());
        is_pending |= peer.member_id != member_id
            && claims.unwrap_or_default().iter().any(|claim| assigned.binary_search(claim).is_err());
    }
    match read.values().flatten().all(|&is_read| is_read) {
        true => Coverage::Whole,
        false if is_pending => Coverage::Pending,
        false => Coverage::Orphaned,
    }
}
