//! Who holds each partition over time, and the counts that follow from it.
//! It only watches: no member and no coordinator reads it.

use std::collections::BTreeSet;

use serde::Serialize;

/// A topic's position in the scenario, and a partition number.
pub type Partition = (usize, i32);

/// What is happening to a partition. The numbers are members' positions in the scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It does not exist yet, or nobody subscribes to its topic.
    Unwanted,
    Unowned,
    /// Held by a member that is not polling, or that is unsure of its session.
    Stalled(usize),
    Read(usize),
}

impl State {
    fn is_paused(self) -> bool {
        matches!(self, Self::Unowned | Self::Stalled(_))
    }
}

/// A partition's states, each with the time at which it began.
pub type History = Vec<(u64, State)>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub moved: u64,
    pub lost: u64,
    pub double_owned: u64,
    pub paused_partition_ms: u64,
    pub longest_pause_ms: u64,
    pub median_move_ms: u64,
}

#[derive(Default)]
struct Slot {
    /// Oldest first. There are several while a member has not yet learnt that it was removed.
    holders: Vec<usize>,
    last_taker: Option<usize>,
    paused_since: Option<u64>,
    history: History,
}

#[derive(Default)]
struct Topic {
    slots: Vec<Slot>,
    wanted: bool,
}

pub struct Ownership {
    topics: Vec<Topic>,
    stalled: Vec<bool>,
    keeps_history: bool,
    paused: usize,
    /// For each move, how long the partition had been paused.
    silences: Vec<u64>,
    pub counts: Counts,
    pub last_change: u64,
    /// How often a member has started on a partition.
    pub takes: u64,
}

impl Ownership {
    pub fn new(topics: usize, members: usize, keeps_history: bool) -> Self {
        Self {
            topics: (0..topics).map(|_| Topic::default()).collect(),
            stalled: vec![false; members],
            keeps_history,
            paused: 0,
            silences: Vec::new(),
            counts: Counts::default(),
            last_change: 0,
            takes: 0,
        }
    }

    fn slot(&mut self, (topic, partition): Partition) -> &mut Slot {
        &mut self.topics[topic].slots[partition as usize]
    }

    fn partitions_of(&self, topic: usize) -> impl Iterator<Item = Partition> + use<> {
        (0..self.topics[topic].slots.len() as i32).map(move |partition| (topic, partition))
    }

    pub fn partitions(&self) -> Vec<Partition> {
        (0..self.topics.len()).flat_map(|topic| self.partitions_of(topic)).collect()
    }

    pub fn holder(&self, (topic, partition): Partition) -> Option<usize> {
        self.topics[topic].slots[partition as usize].holders.last().copied()
    }

    pub fn state(&self, (topic, partition): Partition) -> State {
        let topic = &self.topics[topic];
        let holders = &topic.slots[partition as usize].holders;
        let reader = holders.iter().rfind(|&&member| !self.stalled[member]);
        match (topic.wanted, reader, holders.last()) {
            (false, ..) => State::Unwanted,
            (_, Some(&member), _) => State::Read(member),
            (_, None, Some(&member)) => State::Stalled(member),
            (_, None, None) => State::Unowned,
        }
    }

    /// Must follow every change that can alter a partition's state.
    fn update(&mut self, partition: Partition, now: u64) {
        let (state, keeps_history) = (self.state(partition), self.keeps_history);
        self.last_change = now;
        let slot = self.slot(partition);
        if keeps_history {
            slot.history.pop_if(|last| last.0 == now);
            if slot.history.last().is_none_or(|last| last.1 != state) {
                slot.history.push((now, state));
            }
        }
        if !state.is_paused() {
            self.end_pause(partition, now);
        } else if slot.paused_since.is_none() {
            slot.paused_since = Some(now);
            self.paused += 1;
        }
    }

    pub fn is_any_paused(&self) -> bool {
        self.paused > 0
    }

    fn end_pause(&mut self, partition: Partition, now: u64) {
        if let Some(since) = self.slot(partition).paused_since.take() {
            self.paused -= 1;
            self.counts.paused_partition_ms += now - since;
            self.counts.longest_pause_ms = self.counts.longest_pause_ms.max(now - since);
        }
    }

    pub fn set_topic(&mut self, topic: usize, partitions: usize, wanted: bool, now: u64) {
        let entry = &mut self.topics[topic];
        if (entry.slots.len(), entry.wanted) != (partitions, wanted) {
            entry.slots.resize_with(partitions, Slot::default);
            entry.wanted = wanted;
            for partition in self.partitions_of(topic) {
                self.update(partition, now);
            }
        }
    }

    pub fn set_stalled(&mut self, member: usize, stalled: bool, held: &BTreeSet<Partition>, now: u64) {
        if std::mem::replace(&mut self.stalled[member], stalled) != stalled {
            for &partition in held {
                self.update(partition, now);
            }
        }
    }

    /// `is_live` says whether a member belongs to the coordinator's current generation.
    pub fn take(&mut self, member: usize, partition: Partition, now: u64, is_live: impl Fn(usize) -> bool) {
        let slot = self.slot(partition);
        let shared = slot.holders.iter().any(|&other| is_live(other)) && is_live(member);
        let moved = slot.last_taker.replace(member).is_some_and(|last| last != member);
        slot.holders.push(member);
        let silence = slot.paused_since.map_or(0, |since| now - since);
        self.silences.extend(moved.then_some(silence));
        self.takes += 1;
        self.counts.double_owned += u64::from(shared);
        self.counts.moved += u64::from(moved);
        self.update(partition, now);
    }

    pub fn release(&mut self, member: usize, partition: Partition, now: u64) {
        self.slot(partition).holders.retain(|&it| it != member);
        self.update(partition, now);
    }

    /// Forgets everything before `now`.
    pub fn restart_counts(&mut self, now: u64) {
        for partition in self.partitions() {
            self.slot(partition).history.clear();
            self.end_pause(partition, now);
            self.update(partition, now);
        }
        self.counts = Counts::default();
        self.silences.clear();
    }

    /// Ends the pauses that still last, and gives up each partition's history.
    pub fn finish(&mut self, now: u64) -> Vec<(Partition, History)> {
        self.silences.sort_unstable();
        self.counts.median_move_ms = self.silences.get(self.silences.len() / 2).copied().unwrap_or(0);
        let mut histories = Vec::new();
        for partition in self.partitions() {
            self.end_pause(partition, now);
            if self.keeps_history {
                histories.push((partition, std::mem::take(&mut self.slot(partition).history)));
            }
        }
        histories
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_partition() -> Ownership {
        let mut ownership = Ownership::new(1, 3, false);
        ownership.set_topic(0, 1, true, 0);
        ownership.take(0, (0, 0), 0, |_| true);
        ownership
    }

    #[test]
    fn two_live_holders_are_double_ownership_and_a_removed_one_is_not() {
        let mut ownership = one_partition();
        ownership.take(1, (0, 0), 5, |member| member != 0);
        assert_eq!(ownership.counts.double_owned, 0);
        ownership.take(2, (0, 0), 6, |member| member != 0);
        assert_eq!(ownership.counts.double_owned, 1);
    }

    #[test]
    fn a_stall_that_runs_into_a_handover_is_one_pause() {
        let mut ownership = one_partition();
        ownership.set_stalled(0, true, &[(0, 0)].into(), 10);
        ownership.release(0, (0, 0), 30);
        ownership.take(1, (0, 0), 45, |_| true);
        let counts = ownership.counts;
        assert_eq!((counts.paused_partition_ms, counts.longest_pause_ms), (35, 35));
        assert_eq!(counts.moved, 1);
    }
}
