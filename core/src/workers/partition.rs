//! One partition's unfinished records, in offset order. Whatever lies between them is finished.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::slots::{Links, Slot, Slots};
use crate::model::buffers::NONE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    /// Nothing more comes in or starts.
    Halted,
    Forgotten,
}

pub(super) struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
    pub stage: Stage,
    /// Every record before this has come in. -1 while the place to start is unknown.
    pub next: i64,
    /// What earlier owners finished, as far as it is not behind `next`.
    pub inherited: VecDeque<Range<i64>>,
    pub first: u32,
    pub last: u32,
    pub records: u32,
    pub bytes: u64,
    pub running: u32,
    pub is_paused: bool,
    /// Since [`Books::commit`](super::Books::commit) last saw it.
    pub has_progressed: bool,
}

impl Partition {
    pub fn new(topic: Arc<str>, number: i32) -> Self {
        Self {
            topic,
            number,
            stage: Stage::Forgotten,
            next: -1,
            inherited: VecDeque::new(),
            first: NONE,
            last: NONE,
            records: 0,
            bytes: 0,
            running: 0,
            is_paused: false,
            has_progressed: false,
        }
    }

    /// There is no record from `next` up to `offset`.
    pub fn pass_gap(&mut self, offset: i64, slots: &mut Slots) {
        match slots.get_mut(self.last) {
            Some(last) if last.end == self.next => last.end = offset,
            _ => self.has_progressed |= offset != self.next,
        }
        self.next = offset;
        while self.inherited.pop_front_if(|range| range.end <= offset).is_some() {}
    }

    pub fn was_finished_earlier(&self, offset: i64) -> bool {
        self.inherited.front().is_some_and(|range| range.contains(&offset))
    }

    pub fn append(&mut self, id: u32, slots: &mut Slots) {
        slots[id].in_partition = Links { before: self.last, after: NONE };
        *slots.get_mut(self.last).map_or(&mut self.first, |it| &mut it.in_partition.after) = id;
        self.last = id;
        self.records += 1;
        self.bytes += slots[id].bytes;
    }

    pub fn remove(&mut self, id: u32, slots: &mut Slots) {
        let Slot { in_partition: Links { before, after }, bytes, .. } = slots[id];
        *slots.get_mut(before).map_or(&mut self.first, |it| &mut it.in_partition.after) = after;
        *slots.get_mut(after).map_or(&mut self.last, |it| &mut it.in_partition.before) = before;
        self.records -= 1;
        self.bytes -= bytes;
        self.has_progressed = true;
    }

    /// Returns where the finished prefix ends, and fills `beyond` with what else is finished.
    pub fn finished(&self, slots: &Slots, beyond: &mut Vec<Range<i64>>) -> i64 {
        let unfinished = std::iter::successors(slots.get(self.first), |it| slots.get(it.in_partition.after));
        let own =
            unfinished.map(|it| it.end..slots.get(it.in_partition.after).map_or(self.next, |it| it.offset));
        let inherited = self.inherited.iter().map(|it| it.start.max(self.next)..it.end);
        let mut prefix = slots.get(self.first).map_or(self.next, |it| it.offset);
        beyond.clear();
        for range in own.chain(inherited).filter(|it| !it.is_empty()) {
            match beyond.last_mut().map_or(&mut prefix, |it| &mut it.end) {
                end if *end == range.start => *end = range.end,
                _ => beyond.push(range),
            }
        }
        prefix
    }
}
