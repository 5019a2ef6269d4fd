//! The leader's step, between JoinGroup and SyncGroup.

use std::collections::BTreeMap;

use super::machine::Phase;
use super::watch::Sight;
use super::{Command, Member, Metadata, Peer, unseen};
use crate::wire::ErrorCode;
use crate::{Options, RackId, Result};

impl Member {
    /// Each member's assignment, for a driver that leads under a stock protocol and has no assignor for it.
    pub fn assign_once(
        options: Options,
        members: &[Peer],
        metadata: &Metadata,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        Self::new(options).assign(members, metadata)
    }

    /// A group that wants no topic has no metadata to wait for.
    pub(super) fn lead_without_topics(&mut self) {
        if self.life.watch.is_empty() {
            self.lead(&Metadata::default());
        }
    }

    pub(super) fn lead(&mut self, metadata: &Metadata) {
        let Phase::Leading(joined) = std::mem::replace(&mut self.life.phase, Phase::Resting) else { return };
        if joined.protocol != self.assignor.strategy().name() {
            return self.begin_to_sync(None);
        }
        match self.assign(&joined.members, metadata) {
            Ok(assignments) => {
                self.emit(Command::Led);
                self.begin_to_sync(Some(assignments));
            }
            Err(error) => {
                self.abandon_join();
                self.fail(
                    ErrorCode::UnknownServerError.code(),
                    format!("could not assign the group: {error}"),
                );
            }
        }
    }

    fn assign(&mut self, members: &[Peer], metadata: &Metadata) -> Result<Vec<(String, Vec<u8>)>> {
        let unseen = self.size_unseen_topics(members, metadata);
        let group = self.assignor.begin();
        for (topic, &size) in unseen.iter().filter(|&(_, &size)| size > 0) {
            group.add_topic(topic, size)?;
        }
        let racks: BTreeMap<_, _> = metadata.racks.iter().map(|(id, rack)| (*id, group.rack(rack))).collect();
        let mut layout = Vec::new();
        for topic in &metadata.topics {
            let Sight::Present(topic) = Sight::of(topic) else { continue };
            let id = group.add_topic(&topic.name, topic.partitions().count())?;
            for (partition, replicas) in topic.partitions().enumerate().filter(|_| !racks.is_empty()) {
                layout.clear();
                layout.extend(
                    replicas.iter().map(|broker| racks.get(broker).copied().unwrap_or(RackId::UNKNOWN)),
                );
                group.set_replicas(id, partition, &layout)?;
            }
        }
        for peer in members {
            group.add_member_bytes(&peer.member_id, peer.instance_id.as_deref(), &peer.subscription)?;
        }
        let rebalance = self.assignor.assign(self.now)?;
        let assignments = members.iter().enumerate().map(|(index, peer)| {
            let mut bytes = Vec::new();
            rebalance.write_assignment(index, &mut bytes);
            unseen::ask(peer, &unseen, &mut bytes);
            (peer.member_id.clone(), bytes)
        });
        Ok(assignments.collect())
    }
}
