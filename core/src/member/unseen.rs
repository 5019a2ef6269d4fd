//! A topic that the leader may not describe, and that another member reads. The leader asks that member
//! for its size, in the assignment's userData, and assigns it without racks.

use std::collections::BTreeMap;

use super::watch::Sight;
use super::{Level, Member, Metadata, Peer};
use crate::wire::{self, Subscription, UserData};
use crate::{Cause, Limit};

/// Each such topic with its size, or 0 if no member has told.
pub(super) type Unseen<'a> = BTreeMap<&'a str, usize>;

pub(super) fn ask(peer: &Peer, unseen: &Unseen, assignment: &mut Vec<u8>) {
    if unseen.is_empty() {
        return;
    }
    let mut topics = wire::subscribed_topics([&peer.subscription[..]]);
    topics.retain(|topic| unseen.contains_key(topic));
    if !topics.is_empty() {
        wire::ask_for_sizes(assignment, &topics);
    }
}

impl Member {
    pub(super) fn size_unseen_topics<'a>(&mut self, members: &[Peer], metadata: &'a Metadata) -> Unseen<'a> {
        let forbidden = metadata.topics.iter().filter(|topic| matches!(Sight::of(topic), Sight::Forbidden));
        let mut unseen: Unseen = forbidden.map(|topic| (&topic.name[..], 0)).collect();
        if unseen.is_empty() {
            return unseen;
        }
        let mut scratch = Vec::new();
        for peer in members {
            let user_data = Subscription::read(&peer.subscription, &[]).and_then(|it| it.user_data);
            let sizes = user_data.and_then(UserData::read).and_then(|it| it.unfolded(&mut scratch).sizes);
            for (topic, size) in sizes.and_then(wire::Partitions::pairs).unwrap_or_default() {
                let size = usize::try_from(size).ok().filter(|&size| Limit::PARTITIONS.check(size).is_ok());
                if let Some(known) = unseen.get_mut(topic) {
                    *known = size.unwrap_or(0).max(*known);
                }
            }
        }
        for (topic, _) in unseen.iter().filter(|&(_, &size)| size == 0) {
            let line = format!(
                "this member leads the group and may not describe {topic:?}, which another member reads. It is \
                 unread until that member tells its size, or this one is granted Describe on it"
            );
            self.log(Level::Warning, line);
        }
        unseen
    }

    /// Rejoins if the leader lacks a size that this member knows, or has one that is out of date.
    pub(super) fn vouch_for_unseen_topics(&mut self) {
        let mut sizes = std::mem::take(&mut self.assignor.memory.sizes);
        sizes.retain(|(topic, _)| self.subscribes_to(topic));
        for (topic, _) in std::mem::take(&mut self.assignor.memory.unseen) {
            if self.subscribes_to(&topic) && !sizes.iter().any(|(known, _)| *known == topic) {
                self.log(
                    Level::Info,
                    format_args!("the leader may not describe {topic:?}: telling it the size"),
                );
                sizes.push((topic, 0));
            }
        }
        for (topic, told) in &mut sizes {
            if let Some(size) =
                self.life.watch.size(topic).map(|size| size as i32).filter(|size| size != told)
            {
                *told = size;
                self.wish_to_join(Cause::Unread);
            }
        }
        self.assignor.memory.sizes = sizes;
    }
}
