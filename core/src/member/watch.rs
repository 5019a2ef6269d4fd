//! The topic watch: it notices when topics appear, grow, vanish or are made again, and for a leader
//! with a rack when replicas move.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::calls::Kind;
use super::holdings::{Fate, Stage};
use super::machine::Phase;
use super::{Level, Member, Metadata, Peer, Position, Request, TopicMetadata};
use crate::wire::{self, ErrorCode};
use crate::{Cause, Nearness};

const LEAST_GAP_MS: u64 = 200;
const SECOND_LOOK_MS: u64 = 1_000;
const MISSING_TOPIC_GAP_MS: u64 = 5_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Doubt {
    #[default]
    None,
    Raised,
    /// A look has been sent since it was raised.
    Asked,
}

/// What an assignment rests on.
#[derive(PartialEq, Eq)]
struct Shape {
    size: usize,
    /// Broker ids, which unlike racks and leaders stay the same while a broker is down.
    replicas: Vec<i32>,
}

#[derive(Default)]
pub(super) struct Watch {
    /// Its own, and as leader everyone's. Sorted.
    topics: Vec<Arc<str>>,
    leads: bool,
    /// False for a static leader that has returned to an assignment of its old self.
    has_assigned: bool,
    /// Each topic as it was first seen in this generation.
    shapes: BTreeMap<Arc<str>, Shape>,
    /// The latest id of each of its own topics, and whether it has had another.
    ids: BTreeMap<Arc<str>, (u128, bool)>,
    /// For each partition of its own topics, at the last look.
    nearness: BTreeMap<Arc<str>, Vec<Nearness>>,
    doubt: Doubt,
    looks_again: bool,
    pub looked_at: u64,
    pub look_at: u64,
}

impl Watch {
    /// Commits wait for the next look.
    pub fn doubt(&mut self) {
        if !self.topics.is_empty() && self.doubt == Doubt::None {
            self.doubt = Doubt::Raised;
            self.look_at = self.look_at.min(self.looked_at + LEAST_GAP_MS);
        }
    }

    /// Another broker knows something, which the coordinator may hear of only after the next look.
    pub fn suspect(&mut self) {
        // Only the first of a series outdates a look in flight, or they could bar commits for good.
        if !std::mem::replace(&mut self.looks_again, true) && self.doubt == Doubt::Asked {
            self.doubt = Doubt::Raised;
        }
        self.doubt();
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt != Doubt::None
    }

    /// Whether every topic has been described in this generation.
    pub fn has_seen_all(&self) -> bool {
        self.shapes.len() == self.topics.len()
    }

    pub fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }

    pub fn identify(&self, topic: &str) -> (u128, bool) {
        self.ids.get(topic).copied().unwrap_or_default()
    }

    pub fn size(&self, topic: &str) -> Option<usize> {
        self.shapes.get(topic).map(|shape| shape.size)
    }

    pub fn nearness(&self, of: &Position) -> Nearness {
        self.nearness.get(&of.topic).and_then(|it| it.get(of.partition as usize)).copied().unwrap_or_default()
    }

    pub fn sizes(&self) -> impl Iterator<Item = (&str, usize)> {
        self.shapes.iter().map(|(topic, shape)| (&**topic, shape.size))
    }
}

/// What a reply says of one topic. An error is never taken for a topic that does not exist.
pub(super) enum Sight<'a> {
    Present(&'a TopicMetadata),
    Missing,
    Forbidden,
    Unknown,
}

impl<'a> Sight<'a> {
    pub fn of(topic: &'a TopicMetadata) -> Self {
        match ErrorCode::of(topic.code) {
            ErrorCode::None => Self::Present(topic),
            ErrorCode::UnknownTopicOrPartition | ErrorCode::InvalidTopic => Self::Missing,
            ErrorCode::TopicAuthorizationFailed => Self::Forbidden,
            _ => Self::Unknown,
        }
    }
}

impl TopicMetadata {
    /// Each partition's replicas. A count that runs past the end ends the list.
    pub(super) fn partitions(&self) -> impl Iterator<Item = &[i32]> {
        let mut rest = &self.replicas[..];
        std::iter::from_fn(move || {
            let count = usize::try_from(*rest.split_off_first()?).ok()?;
            rest.split_off(..count)
        })
    }
}

impl Member {
    /// Starts afresh, with a look at once. Only the leader knows the other members.
    pub(super) fn watch_topics_of(&mut self, members: &[Peer]) {
        let (watch, own) = (&mut self.life.watch, &self.life.topics);
        let theirs = wire::subscribed_topics(members.iter().map(|peer| &peer.subscription[..]));
        let held = self.life.holdings.all.iter().map(|it| it.at.topic.clone());
        watch.topics = theirs.into_iter().map(Arc::from).chain(own.iter().cloned()).chain(held).collect();
        watch.topics.sort_unstable();
        watch.topics.dedup();
        (watch.leads, watch.has_assigned) = (!members.is_empty(), false);
        watch.shapes.clear();
        watch.ids.retain(|topic, _| watch.topics.binary_search(topic).is_ok());
        watch.nearness.retain(|topic, _| own.binary_search(topic).is_ok());
        (watch.doubt, watch.look_at) = (Doubt::None, 0);
        watch.doubt();
        self.life.calls.drop(Kind::Metadata);
        self.life.calls.end_backoff(Kind::Metadata);
    }

    pub(super) fn look_if_due(&mut self) {
        if self.life.session.is_member()
            && !self.life.watch.is_empty()
            && self.is_due(self.life.watch.look_at)
            && self.may_send(Kind::Metadata)
        {
            let watch = &mut self.life.watch;
            watch.looked_at = self.now;
            if watch.is_in_doubt() {
                watch.doubt = Doubt::Asked;
            }
            self.send(Kind::Metadata, Request::Metadata(self.life.watch.topics.clone()));
        }
    }

    pub(super) fn looked(&mut self, metadata: &Metadata) {
        let seen: BTreeMap<_, _> = metadata.topics.iter().map(|topic| (&topic.name[..], topic)).collect();
        let racks = metadata.racks.iter().map(|(broker, rack)| (*broker, &rack[..])).collect();
        let (mut has_changed, mut is_any_missing, mut unknown) = (false, false, None);
        let mut is_any_held_unknown = false;
        let minds_replicas = self.life.watch.leads && self.life.config.rack.is_some();
        for topic in self.life.watch.topics.clone() {
            let shape = match seen.get(&*topic).map_or(Sight::Unknown, |it| Sight::of(it)) {
                Sight::Present(seen) => {
                    self.note_topic_id(&topic, seen.id);
                    self.note_nearness(&topic, seen, &racks);
                    let replicas = if minds_replicas { seen.replicas.clone() } else { Vec::new() };
                    Shape { size: seen.partitions().count(), replicas }
                }
                Sight::Forbidden if self.subscribes_to(&topic) => {
                    let code = ErrorCode::TopicAuthorizationFailed.code();
                    let message = format!("{}: this client may not read {topic:?}", ErrorCode::label(code));
                    self.fail(code, message);
                    continue;
                }
                Sight::Forbidden => {
                    // Only a round gets the topic's readers to watch it in the leader's place.
                    has_changed |= self.life.watch.leads && !self.life.watch.has_assigned;
                    Shape { size: 0, replicas: Vec::new() }
                }
                Sight::Missing => {
                    is_any_missing = true;
                    Shape { size: 0, replicas: Vec::new() }
                }
                Sight::Unknown => {
                    is_any_held_unknown |= self.life.holdings.all.iter().any(|it| it.at.topic == topic);
                    unknown = Some(topic);
                    continue;
                }
            };
            has_changed |= self.life.watch.shapes.get(&topic).is_some_and(|known| *known != shape);
            self.life.watch.shapes.insert(topic, shape);
        }
        self.vouch_for_unseen_topics();
        let (watch, config) = (&mut self.life.watch, &self.life.config);
        let may_ask = watch.leads || !config.is_java();
        if watch.doubt == Doubt::Asked && !is_any_held_unknown {
            watch.doubt = Doubt::None;
        }
        if let Some(topic) = unknown {
            self.back_off(Kind::Metadata, format_args!("the broker cannot describe {topic:?} yet"));
        } else {
            let longest = match () {
                _ if watch.is_in_doubt() => 0,
                _ if std::mem::take(&mut watch.looks_again) => SECOND_LOOK_MS,
                _ if is_any_missing && !config.is_java() => MISSING_TOPIC_GAP_MS,
                _ => u64::MAX,
            };
            let gap = longest.min(config.metadata_age_ms.into());
            watch.look_at = self.now + gap.max(LEAST_GAP_MS);
            self.life.calls.succeed(Kind::Metadata);
            if matches!(self.life.phase, Phase::Leading(_)) {
                self.life.watch.has_assigned = true;
                return self.lead(metadata);
            }
        }
        // The leader of a round that has not begun yet will see the change for itself.
        if has_changed && may_ask && matches!(self.life.phase, Phase::Resting | Phase::Syncing(_)) {
            self.wish_to_join(Cause::Topic);
        }
    }

    fn note_nearness(&mut self, topic: &Arc<str>, seen: &TopicMetadata, racks: &BTreeMap<i32, &str>) {
        if self.subscribes_to(topic) {
            let rack = self.life.config.rack.as_deref();
            let of = |brokers: &[i32]| Nearness::of(rack, brokers.iter().map(|it| racks.get(it).copied()));
            self.life.watch.nearness.insert(topic.clone(), seen.partitions().map(of).collect());
        }
    }

    /// A position belongs to one topic id.
    fn note_topic_id(&mut self, topic: &Arc<str>, id: u128) {
        if id == 0 {
            return;
        }
        let known = self.life.watch.ids.entry(topic.clone()).or_insert((id, false));
        let is_new = known.0 != id;
        *known = (id, known.1 || is_new);
        if is_new {
            // One may be waiting for a partition that has been given up since.
            self.fail_commits(|it| it == topic, ErrorCode::IllegalGeneration.code());
        }
        let mut outdated = Vec::new();
        let all = &mut self.life.holdings.all;
        let first = all.partition_point(|it| it.at.topic < *topic);
        for holding in all[first..].iter_mut().take_while(|it| it.at.topic == *topic) {
            let old_id = std::mem::replace(&mut holding.topic_id, id);
            match holding.stage {
                _ if old_id == 0 || old_id == id => {}
                Stage::Unasked | Stage::Asked => holding.stage = Stage::Unasked,
                _ => outdated.push((holding.at.partition, holding.is_assigned && holding.fate != Fate::Lost)),
            }
        }
        if outdated.is_empty() {
            return;
        }
        self.log(
            Level::Warning,
            format_args!("{topic:?} has been deleted and made again: reading it from its start"),
        );
        let assigned: Vec<_> = self.life.holdings.all.iter().map(|it| it.is_assigned).collect();
        self.lose_holdings(|it| it == topic);
        for (holding, is_assigned) in self.life.holdings.all.iter_mut().zip(assigned) {
            holding.is_assigned = is_assigned;
        }
        for (partition, starts_anew) in outdated {
            if let Some(holding) = self.life.holdings.find((topic, partition)) {
                holding.starts_anew = starts_anew;
            }
        }
    }
}
