//! What must hold, judged from what drivers and the broker see.

use std::collections::BTreeMap;

use stickyrack_core::member::{Change, Command, Lane, Position, Request};

use stickyrack_core::wire::{self, ErrorCode};

use super::process::{Record, State};
use super::workers::Done;
use super::world::{Address, Partition, SESSION_MS, TOPICS, World, topic_number};

/// In a gentle run: a slow record, two slow listeners, and a few late replies.
const LONGEST_GENTLE_STOP_MS: u64 = 6_000 + 2_000 + 2 * SESSION_MS;

#[derive(Default)]
struct Log {
    /// Every record before this one has been finished by someone.
    finished: i64,
    /// It was given an offset of the topic's former self, by a member that had no hint of that.
    is_polluted: bool,
}

#[derive(Default)]
pub struct Judge {
    logs: BTreeMap<Partition, Log>,
    /// In its place, where there are workers.
    pub done: BTreeMap<Partition, Done>,
    /// The topic that was deleted and made again. Its readers are ahead until they notice.
    pub recreated: Option<usize>,
}

impl Judge {
    pub fn recreate(&mut self, topic: usize) {
        self.logs.retain(|&(of, _), _| of != topic);
        self.recreated = Some(topic);
    }
}

impl World {
    pub fn judge_command(&mut self, index: usize, command: &Command) {
        let process = &self.processes[index];
        let partition_of = |it: &Position| (topic_number(&it.topic), it.partition);
        let state = |it: &Position| process.holdings.get(&partition_of(it)).map(|holding| holding.state);
        let violation = match command {
            Command::Send { request: Request::Commit { .. }, .. } if process.commit_in_flight.is_some() => {
                "has two commits in flight"
            }
            Command::Start(partitions) if partitions.iter().any(|it| state(it) != Some(State::Prepared)) => {
                "reads a partition whose listener has not succeeded"
            }
            Command::Hold(partitions) if partitions.iter().any(|it| state(it).is_some()) => {
                "holds a partition twice"
            }
            Command::Tell { .. } if process.is_listening => "calls two listeners at once",
            Command::Tell { change: Change::Lost, .. } if !self.is_harsh => "loses partitions for no cause",
            Command::Tell { change: Change::Revoked, partitions, .. }
                if partitions
                    .iter()
                    .any(|it| process.in_hand.as_ref().is_some_and(|r| r.partition == partition_of(it))) =>
            {
                "gives up a partition with a record in hand"
            }
            Command::Committed { code: code @ 1.., .. }
                if !self.is_harsh && *code != ErrorCode::OffsetMetadataTooLarge.code() =>
            {
                "fails a commit for no cause"
            }
            Command::Send { request: Request::Join { .. }, .. }
                if process.lanes[Lane::Join as usize].is_stale(self.now) =>
            {
                "trusts an idle connection"
            }
            Command::Send { request: Request::Sync { assignments: Some(all), .. }, .. }
                if self.leaves_out_a_topic(index, all) =>
            {
                "takes an error for a missing topic"
            }
            Command::End(Some(failure)) => &failure.message,
            Command::End(None) if process.stopped_at.is_none() => "ends by itself",
            Command::End(None) if !process.holdings.is_empty() || process.open_commits > 0 => {
                "ends with loose ends"
            }
            Command::End(None)
                if !self.is_harsh && self.now > process.stopped_at.unwrap() + LONGEST_GENTLE_STOP_MS =>
            {
                "is slow to stop"
            }
            _ => "",
        };
        if !violation.is_empty() {
            self.fail(format!("{index} {violation}"));
        }
    }

    /// A lone leader that wants a topic gets some of it, since none is ever missing.
    fn leaves_out_a_topic(&self, index: usize, assignments: &[(String, Vec<u8>)]) -> bool {
        let [(_, bytes)] = assignments else { return false };
        let assigned = wire::read_assignment(bytes).unwrap().partitions;
        let joined_with = &self.processes[index].joined_with;
        !self.is_harsh && joined_with.iter().any(|topic| assigned.iter().all(|(name, _)| **topic != **name))
    }

    pub fn judge_delivery(&mut self, index: usize, partition: Partition) {
        let offset = self.processes[index].holdings[&partition].offset;
        let finished = self.judge.logs.entry(partition).or_default().finished;
        if offset > finished && self.judge.recreated != Some(partition.0) {
            self.fail(format!("{index} skips from {finished} to {offset} of {partition:?}"));
        }
        if offset < finished && !self.is_harsh {
            self.fail(format!("{index} repeats {offset} to {finished} of {partition:?}"));
        }
        for (other, process) in
            self.processes.iter().enumerate().filter(|&(other, it)| other != index && it.is_alive)
        {
            let is_sure = !self.is_harsh || self.now < process.member.deliver_until();
            let is_kept = process.holdings.get(&partition).is_some_and(|it| it.state != State::Lost);
            let has_in_hand = process.in_hand.as_ref().is_some_and(|record| record.partition == partition);
            if process.may_deliver(partition, self.now) || (has_in_hand && is_kept && is_sure) {
                self.fail(format!("{index} and {other} both read {partition:?}"));
            }
        }
    }

    pub fn judge_finish(&mut self, index: usize, record: &Record) {
        let log = self.judge.logs.entry(record.partition).or_default();
        if record.offset == log.finished && record.topic_id == self.broker.topics[record.partition.0].id {
            log.finished += 1;
        }
        let process = &self.processes[index];
        let is_stuck = self.now > record.began_at + u64::from(process.config.stall_ms) + SESSION_MS;
        if is_stuck
            && process.frozen_until < record.began_at
            && process.holdings.values().any(|it| it.state == State::Reading)
        {
            self.fail(format!("{index} keeps partitions for an application that is stuck"));
        }
        let generation = self.broker.coordinator.generation();
        if self.processes[index].is_transactional && !self.is_harsh && record.generation != generation {
            self.fail(format!(
                "{index}'s transaction spans generations {} and {generation}",
                record.generation
            ));
        }
    }

    pub fn judge_stop(&self, index: usize) {
        let process = &self.processes[index];
        if process.is_stopping
            && process.holdings.is_empty()
            && process.open_commits == 0
            && process.member.is_joining()
        {
            self.fail(format!("{index} waits for a join before it stops"));
        }
    }

    pub fn judge_commit(&mut self, address: Address, position: &Position) {
        let partition = (topic_number(&position.topic), position.partition);
        if self.order.is_some() {
            return self.judge_workers_commit(address.process, position);
        }
        let is_blameless = self.judge.recreated == Some(partition.0) && !address.had_hint;
        let log = self.judge.logs.entry(partition).or_default();
        if position.offset > log.finished && !log.is_polluted {
            log.is_polluted = true;
            if !is_blameless {
                self.fail(format!(
                    "{} commits {} of {partition:?}, which is unfinished",
                    address.process, position.offset
                ));
            }
        }
    }

    /// Why the group is not at rest, with a reader for every partition.
    pub fn unrest(&self) -> Option<String> {
        if !self.broker.is_at_rest() {
            return Some("the group is rebalancing".into());
        }
        let alive = || self.processes.iter().enumerate().filter(|(_, it)| it.is_alive);
        for (index, process) in alive() {
            let generation = process.member.identity().generation;
            let unrest = match () {
                _ if process.stopped_at.is_some() => "has not stopped",
                _ if process.topics.is_empty() && generation >= 0 => "has not left",
                _ if process.topics.is_empty() => continue,
                _ if generation != self.broker.coordinator.generation() => "is not in the group",
                _ if !process.is_settled => "has not settled",
                _ => continue,
            };
            return Some(format!("{index} {unrest}"));
        }
        for (topic, _) in
            TOPICS.iter().enumerate().filter(|(_, name)| alive().any(|(_, it)| it.topics.contains(name)))
        {
            let known = self.broker.topics[topic];
            for partition in (0..known.size).map(|number| (topic, number)) {
                let Some((index, reader)) = alive().find(|(_, it)| it.may_deliver(partition, self.now))
                else {
                    return Some(format!("nobody reads {partition:?}"));
                };
                if self.order.is_some() {
                    match self.workers_unrest(index, partition) {
                        None => continue,
                        unrest => return unrest,
                    }
                }
                let log = self.judge.logs.get(&partition);
                let (finished, is_polluted) = log.map_or((0, false), |it| (it.finished, it.is_polluted));
                if reader.holdings[&partition].offset > finished && !is_polluted {
                    return Some(format!("{index} has skipped records of {partition:?}"));
                }
            }
        }
        None
    }
}
