//! The books of ordered workers: what may start, what is finished and what to commit.
//!
//! The host reads records, [adds](Books::add) them, and takes a [turn](Books::turn) whenever some have come or
//! finished. Only numbers cross. The core's member keeps the books of its own partitions; Java's consumer,
//! which is no driver, holds, halts and commits through them itself. docs/workers.md states the promises.

pub mod metadata;
mod partition;
mod queue;
mod settings;
mod slots;

use std::ops::Range;
use std::sync::Arc;

use partition::{Partition, Stage};
use queue::Queue;
pub use settings::{Order, Settings};
use slots::{Links, Slot, Slots, State};

use crate::{Error, Result};

/// What a host spends on a record beside its key and value.
const RECORD_OVERHEAD: u64 = 256;
const FIRST_RETRY_MS: u64 = 100;
const LAST_RETRY_MS: u64 = 10_000;

/// For how long revoked partitions wait for one whose handler is slow, so as to share its round two.
pub const COMPANY_WAIT_MS: u64 = 1_000;
/// For how long a handover waits for a record that is running, at the least. After that it counts as stuck.
pub const HANDOVER_WAIT_MS: u64 = 300_000;

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub offset: i64,
    /// Equal for equal keys, and for records with none. A collision costs only concurrency.
    pub key_hash: u64,
    /// Of its key and value.
    pub bytes: u32,
}

/// What the host does next.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Run the handler on each, and report every one: as finished, or as failed.
    pub start: Vec<u32>,
    /// Let go of these, which will never start. Their numbers may be given out again from now on.
    pub discard: Vec<u32>,
    /// Stop reading the partition if true, and go on if false. A new spell starts unpaused.
    pub pause: Vec<(Arc<str>, i32, bool)>,
}

/// For the metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub queued: u64,
    pub running: u64,
    pub oldest_ms: u64,
    pub failures: u64,
}

pub struct Books {
    settings: Settings,
    partitions: Vec<Partition>,
    /// Numbers in `partitions`, sorted by topic and partition. An entry outlives its spell.
    sorted: Vec<u32>,
    held: u64,
    slots: Slots,
    queue: Queue,
    running: u32,
    failures: u64,
    is_stopped: bool,
    discarded: Vec<u32>,
    pauses: Vec<(Arc<str>, i32, bool)>,
    turn: Turn,
    max_metadata_len: usize,
    finished: Vec<Range<i64>>,
    text: String,
}

impl Books {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            partitions: Vec::new(),
            sorted: Vec::new(),
            held: 0,
            slots: Slots::default(),
            queue: Queue::default(),
            running: 0,
            failures: 0,
            is_stopped: false,
            discarded: Vec::new(),
            pauses: Vec::new(),
            turn: Turn::default(),
            max_metadata_len: metadata::MAX_LEN,
            finished: Vec::new(),
            text: String::new(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    fn search(&self, topic: &str, number: i32) -> std::result::Result<usize, usize> {
        let key = |&index: &u32| &self.partitions[index as usize];
        self.sorted.binary_search_by(|it| (&*key(it).topic, key(it).number).cmp(&(topic, number)))
    }

    fn find(&self, topic: &str, number: i32) -> Option<usize> {
        let index = self.sorted[self.search(topic, number).ok()?] as usize;
        (self.partitions[index].stage != Stage::Forgotten).then_some(index)
    }

    fn find_open(&self, topic: &str, number: i32) -> Option<usize> {
        self.find(topic, number).filter(|&index| self.partitions[index].stage == Stage::Open)
    }

    /// A spell begins, with what the group has committed: -1 and no text for nothing.
    pub fn hold(&mut self, topic: &str, number: i32, committed: i64, metadata: &str) {
        self.forget(topic, number);
        let place = self.search(topic, number).unwrap_or_else(|place| {
            self.sorted.insert(place, self.partitions.len() as u32);
            self.partitions.push(Partition::new(topic.into(), number));
            place
        });
        let partition = &mut self.partitions[self.sorted[place] as usize];
        (partition.stage, partition.next, partition.has_progressed) = (Stage::Open, committed.max(-1), false);
        partition.inherited = metadata::read(committed, metadata).unwrap_or_default().into();
        self.held += 1;
    }

    /// Takes the next records of a partition, and appends a number for each to `ids`: `None` where it is
    /// finished already, or the partition is on its way out. One that goes back, as after a seek, replaces all
    /// from its offset on.
    pub fn add(
        &mut self,
        now_ms: u64,
        (topic, number): (&str, i32),
        records: &[Record],
        ids: &mut Vec<Option<u32>>,
    ) -> Result<()> {
        if let Some(Record { offset, .. }) = records.iter().find(|it| !(0..i64::MAX).contains(&it.offset)) {
            return Err(Error::input(format!("{offset} is not a record's offset")));
        }
        let Some(index) = self.find_open(topic, number) else {
            ids.extend(records.iter().map(|_| None));
            return Ok(());
        };
        ids.extend(records.iter().map(|record| self.take_in(now_ms, index, record)));
        self.mind_bounds(index);
        Ok(())
    }

    fn take_in(
        &mut self,
        now: u64,
        index: usize,
        &Record { offset, key_hash, bytes }: &Record,
    ) -> Option<u32> {
        if offset < self.partitions[index].next {
            self.cut(index, offset);
        }
        let partition = &mut self.partitions[index];
        partition.pass_gap(offset, &mut self.slots);
        partition.next = offset + 1;
        if partition.was_finished_earlier(offset) {
            return None;
        }
        let id = self.slots.insert(Slot {
            state: State::Waiting,
            partition: index as u32,
            offset,
            end: offset + 1,
            key: match self.settings.order {
                Order::Key => Some(key_hash),
                Order::Partition => Some(0),
                Order::None => None,
            },
            bytes: u64::from(bytes) + RECORD_OVERHEAD,
            since: now,
            failures: 0,
            in_partition: Links::ALONE,
            in_key: Links::ALONE,
        });
        partition.append(id, &mut self.slots);
        self.queue.push(id, &mut self.slots);
        Some(id)
    }

    /// Every record before `position` has been added. Transaction markers and aborted records lie between.
    pub fn read_to(&mut self, topic: &str, number: i32, position: i64) {
        if let Some(index) = self.find_open(topic, number).filter(|&it| self.partitions[it].next < position) {
            self.partitions[index].pass_gap(position, &mut self.slots);
        }
    }

    /// The application has sought `offset`. Nothing from there on counts as finished, even before it is read again.
    pub fn seek(&mut self, topic: &str, number: i32, offset: i64) {
        let goes_back = |&index: &usize| (0..self.partitions[index].next).contains(&offset);
        if let Some(index) = self.find(topic, number).filter(goes_back) {
            self.cut(index, offset);
            self.mind_bounds(index);
        }
    }

    /// Takes the records whose handlers have returned. Nothing starts unless the member `may_deliver`.
    pub fn turn(&mut self, now_ms: u64, finished: &[u32], may_deliver: bool) -> Result<&Turn> {
        for &id in finished {
            self.slots.check_running(id)?;
            let index = self.slots[id].partition as usize;
            if self.end_run(id) {
                self.partitions[index].remove(id, &mut self.slots);
                self.mind_bounds(index);
            }
            self.queue.release(id, &mut self.slots);
            self.slots.free(id);
        }
        self.turn.start.clear();
        while may_deliver
            && self.has_idle_worker()
            && let Some(id) = self.queue.next(now_ms)
        {
            let slot = &mut self.slots[id];
            let partition = &mut self.partitions[slot.partition as usize];
            if partition.stage == Stage::Open {
                slot.state = State::Running;
                (partition.running, self.running) = (partition.running + 1, self.running + 1);
                self.turn.start.push(id);
            }
        }
        self.discarded.iter().for_each(|&id| self.slots.free(id));
        self.turn.discard.clear();
        self.turn.discard.append(&mut self.discarded);
        self.turn.pause.clear();
        self.turn.pause.append(&mut self.pauses);
        Ok(&self.turn)
    }

    /// The latest turn.
    pub(crate) fn last_turn(&self) -> &Turn {
        &self.turn
    }

    /// Whether a turn with nothing finished would have something to say.
    pub fn is_turn_due(&self, now_ms: u64, may_deliver: bool) -> bool {
        (may_deliver && self.has_idle_worker() && self.queue.has_next(now_ms))
            || !self.discarded.is_empty()
            || !self.pauses.is_empty()
    }

    /// When a failed record is to be tried again.
    pub fn retry_at(&self) -> Option<u64> {
        self.queue.retry_at()
    }

    fn has_idle_worker(&self) -> bool {
        self.running < self.settings.concurrency && !self.is_stopped
    }

    /// Returns whether the outcome counts.
    fn end_run(&mut self, id: u32) -> bool {
        let slot = &mut self.slots[id];
        let counts = std::mem::replace(&mut slot.state, State::Waiting) == State::Running;
        self.partitions[slot.partition as usize].running -= u32::from(counts);
        self.running -= 1;
        counts
    }

    /// A handler has thrown. Returns true if the books see to the record: they try it again later, or its
    /// next owner does. If not it still runs, until it is reported as finished or [abandoned](Self::abandon).
    pub fn fail(&mut self, now_ms: u64, id: u32) -> Result<bool> {
        self.slots.check_running(id)?;
        self.failures += 1;
        let slot = &mut self.slots[id];
        let failures = slot.failures;
        if slot.state == State::Running && failures >= self.settings.retries {
            return Ok(false);
        }
        slot.failures += 1;
        if self.end_run(id) {
            self.queue.retry(id, now_ms + (FIRST_RETRY_MS << failures.min(16)).min(LAST_RETRY_MS));
        } else {
            self.discard(id);
        }
        Ok(true)
    }

    /// A running record stays unfinished for good, and so nothing starts any more.
    pub fn abandon(&mut self, id: u32) -> Result<()> {
        self.slots.check_running(id)?;
        self.is_stopped = true;
        if !self.end_run(id) {
            self.discard(id);
        }
        Ok(())
    }

    fn discard(&mut self, id: u32) {
        self.queue.release(id, &mut self.slots);
        self.slots[id].state = State::Free;
        self.discarded.push(id);
    }

    /// Starts nothing more of the partition, for the rest of its spell.
    pub fn halt(&mut self, topic: &str, number: i32) {
        if let Some(index) = self.find(topic, number) {
            self.partitions[index].stage = Stage::Halted;
        }
    }

    /// Whether a handler is running on a record of this spell.
    pub fn is_busy(&self, topic: &str, number: i32) -> bool {
        self.find(topic, number).is_some_and(|index| self.partitions[index].running > 0)
    }

    /// The spell has ended. What is running holds its key until it returns, should the partition come back.
    pub fn forget(&mut self, topic: &str, number: i32) {
        if let Some(index) = self.find(topic, number) {
            self.cut(index, -1);
            (self.partitions[index].stage, self.partitions[index].is_paused) = (Stage::Forgotten, false);
            self.pauses.retain(|(it, of, _)| (&**it, *of) != (topic, number));
            self.held -= 1;
        }
    }

    /// Makes it as if nothing from `offset` on had come in.
    fn cut(&mut self, index: usize, offset: i64) {
        let mut has_discarded = false;
        loop {
            let partition = &mut self.partitions[index];
            let id = partition.last;
            let Some(slot) = self.slots.get_mut(id) else { break };
            if slot.offset < offset {
                slot.end = slot.end.min(offset);
                break;
            }
            partition.remove(id, &mut self.slots);
            if self.slots[id].state == State::Running {
                self.slots[id].state = State::Orphaned;
                partition.running -= 1;
            } else {
                self.discard(id);
                has_discarded = true;
            }
        }
        if has_discarded {
            self.queue.retain(index, |id| self.slots[id].state != State::Free);
        }
        let partition = &mut self.partitions[index];
        (partition.next, partition.has_progressed) = (offset, true);
        partition.inherited.clear();
    }

    /// Each partition has a share of its own, so that a stuck one cannot starve the others. It resumes
    /// at three quarters, while there is still work for the time that a fetch takes.
    fn mind_bounds(&mut self, index: usize) {
        let partition = &mut self.partitions[index];
        let quarters = if partition.is_paused { 3 } else { 4 };
        let is_full = u64::from(partition.records) * 4 >= u64::from(self.settings.max_records) * quarters
            || partition.bytes * 4 > self.settings.max_bytes / self.held * quarters;
        if std::mem::replace(&mut partition.is_paused, is_full) != is_full {
            self.pauses.push((partition.topic.clone(), partition.number, is_full));
        }
    }

    /// The offset and the metadata to commit, if they may have changed since the last call.
    pub fn commit(&mut self, topic: &str, number: i32) -> Option<(i64, &str)> {
        let index = self.find(topic, number)?;
        let partition = &mut self.partitions[index];
        if !std::mem::take(&mut partition.has_progressed) {
            return None;
        }
        let offset = partition.finished(&self.slots, &mut self.finished);
        metadata::write(offset, &self.finished, self.max_metadata_len, &mut self.text);
        Some((offset, &self.text))
    }

    /// The broker has refused metadata of this length, so every partition has something new to commit.
    pub fn shorten_metadata(&mut self, refused_len: usize) {
        self.max_metadata_len = self.max_metadata_len.min(refused_len / 2);
        self.partitions.iter_mut().for_each(|it| it.has_progressed = it.next >= 0);
    }

    pub fn backlog(&self, now_ms: u64) -> Backlog {
        let firsts = self.partitions.iter().filter_map(|it| self.slots.get(it.first));
        Backlog {
            queued: self.partitions.iter().map(|it| u64::from(it.records - it.running)).sum(),
            running: self.running.into(),
            oldest_ms: firsts.map(|it| now_ms.saturating_sub(it.since)).max().unwrap_or(0),
            failures: self.failures,
        }
    }
}
