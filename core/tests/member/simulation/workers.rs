//! A process with ordered workers, and what must hold of them. Its logs have gaps, and a few keys.

use std::collections::{BTreeMap, BTreeSet};

use stickyrack_core::member::Position;
use stickyrack_core::workers::{Order, Record, Settings, metadata};

use super::process::Input;
use super::world::{FAULTS_END, Partition, Step, TOPICS, World, topic_number};

const MAX_RECORDS: u32 = 12;
pub const LONGEST_BATCH: i64 = 6;

pub fn settings(order: Order, concurrency: u32) -> Settings {
    Settings { concurrency, order, retries: 1, max_records: MAX_RECORDS, max_bytes: 1 << 20 }
}

/// `None` where there is no record.
fn key_at(offset: i64) -> Option<u64> {
    Some((offset as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 61).filter(|&key| key < 6).map(|key| key % 4)
}

#[derive(Default)]
pub struct Crew {
    kept: BTreeMap<u32, (Partition, i64)>,
    running: BTreeSet<u32>,
    pub paused: BTreeSet<Partition>,
    pub is_turn_due: bool,
}

impl Crew {
    pub fn is_running(&self, partition: Partition) -> bool {
        self.running.iter().any(|id| self.kept[id].0 == partition)
    }
}

#[derive(Default)]
pub struct Done {
    /// Every record before this is finished, and so are those of `beyond`.
    prefix: i64,
    beyond: BTreeSet<i64>,
    /// What was committed when the faults ended.
    at_calm: i64,
}

impl Done {
    fn has(&self, offset: i64) -> bool {
        offset < self.prefix || key_at(offset).is_none() || self.beyond.contains(&offset)
    }
}

impl World {
    pub fn hand_to_workers(&mut self, index: usize, partition: Partition, offsets: std::ops::Range<i64>) {
        let records =
            offsets.filter_map(|offset| Some(Record { offset, key_hash: key_at(offset)?, bytes: 10 }));
        let (records, mut ids, process) = (Vec::from_iter(records), Vec::new(), &mut self.processes[index]);
        process.member.add_records(self.now, (TOPICS[partition.0], partition.1), &records, &mut ids).unwrap();
        for (id, record) in ids.into_iter().zip(records).filter_map(|(id, record)| Some((id?, record))) {
            assert_eq!(process.crew.kept.insert(id, (partition, record.offset)), None, "a number is in use");
        }
        self.take_turn(index, &[]);
        let crew = &self.processes[index].crew;
        let waiting = crew.kept.iter().filter(|(id, it)| it.0 == partition && !crew.running.contains(id));
        if waiting.count() as i64 >= i64::from(MAX_RECORDS) + LONGEST_BATCH {
            self.fail(format!("{index} keeps too many records of {partition:?}"));
        }
    }

    pub fn take_turn(&mut self, index: usize, finished: &[u32]) {
        let process = &mut self.processes[index];
        let (turn, crew) = (process.member.turn(self.now, finished).unwrap(), &mut process.crew);
        crew.is_turn_due = false;
        for id in finished.iter().chain(&turn.discard) {
            crew.kept.remove(id).unwrap();
        }
        for (topic, number, is_paused) in &turn.pause {
            let partition = (topic_number(topic), *number);
            assert!(if *is_paused { crew.paused.insert(partition) } else { crew.paused.remove(&partition) });
        }
        for id in turn.start.clone() {
            self.judge_start(index, id);
            let process = &mut self.processes[index];
            process.crew.running.insert(id);
            let slow = process.next_record_ms.take().filter(|_| self.now < FAULTS_END);
            let in_ms = slow.unwrap_or_else(|| self.random.u64(1..600));
            self.plan(in_ms, Step::Input(index, Input::FinishHandler(id)));
        }
        self.obey_all(index);
    }

    pub fn finish_handler(&mut self, index: usize, id: u32) {
        let (fails, gives_up) = (self.strikes(6), self.strikes(8));
        let process = &mut self.processes[index];
        process.crew.running.remove(&id);
        if fails && process.member.fail_record(self.now, id).unwrap() {
            return self.obey_all(index);
        }
        if fails && gives_up {
            process.stopped_at.get_or_insert(self.now);
            process.member.abandon_record(self.now, id).unwrap();
            return self.obey_all(index);
        }
        let (partition, offset) = process.crew.kept[&id];
        let done = self.judge.done.entry(partition).or_default();
        done.beyond.insert(offset);
        while done.has(done.prefix) {
            done.prefix += 1;
        }
        self.take_turn(index, &[id]);
    }

    fn judge_start(&mut self, index: usize, id: u32) {
        let process = &self.processes[index];
        let (partition, offset) = process.crew.kept[&id];
        let Settings { order, concurrency, .. } = process.workers.unwrap();
        let is_before = |other: i64| {
            order == Order::Partition || (order == Order::Key && key_at(other) == key_at(offset))
        };
        let done = self.judge.done.entry(partition).or_default();
        let (is_repeat, is_early) =
            (done.has(offset), (done.prefix..offset).any(|it| !done.has(it) && is_before(it)));
        let mut running = process.crew.running.iter().map(|id| process.crew.kept[id]);
        let mut others =
            self.processes.iter().enumerate().filter(|&(other, it)| other != index && it.is_alive);
        let violation = match () {
            _ if !process.may_deliver(partition, self.now) => "starts without the right to",
            _ if process.crew.running.len() as u32 >= concurrency => "has no worker for",
            _ if is_early || running.any(|(of, other)| of == partition && is_before(other)) => {
                "is out of order at"
            }
            _ if is_repeat && !self.is_harsh && self.broker.max_metadata_len == metadata::MAX_LEN => {
                "repeats"
            }
            _ if others.any(|(_, it)| {
                it.may_deliver(partition, self.now) || (!self.is_harsh && it.crew.is_running(partition))
            }) =>
            {
                "is not the only one to work on"
            }
            _ => return,
        };
        self.fail(format!("{index} {violation} {offset} of {partition:?}"));
    }

    pub fn judge_workers_commit(&mut self, index: usize, position: &Position) {
        let partition = (topic_number(&position.topic), position.partition);
        let done = self.judge.done.entry(partition).or_default();
        if self.now < FAULTS_END {
            done.at_calm = position.offset;
        }
        let beyond = position.metadata.as_ref().map(|text| metadata::read(position.offset, text).unwrap());
        let mut claimed = (done.prefix..position.offset).chain(beyond.into_iter().flatten().flatten());
        if let Some(offset) = claimed.find(|&it| !done.has(it)) {
            self.fail(format!("{index} commits {offset} of {partition:?}, which is unfinished"));
        }
    }

    /// Why the partition, which `index` reads, may be stalled.
    pub fn workers_unrest(&self, index: usize, partition: Partition) -> Option<String> {
        let process = &self.processes[index];
        let at_calm = self.judge.done.get(&partition).map_or(0, |it| it.at_calm);
        if self.broker.committed.get(&partition).is_none_or(|(offset, _)| *offset <= at_calm) {
            return Some(format!("the commit of {partition:?} has stalled"));
        }
        let is_stray = |(id, (of, _)): (&u32, &(Partition, i64))| {
            !process.holdings.contains_key(of) && !process.crew.running.contains(id)
        };
        process
            .crew
            .kept
            .iter()
            .any(is_stray)
            .then(|| format!("{index} keeps records of partitions that have gone"))
    }
}
