//! Which waiting record is next. Partitions take turns, so that a backlog in one delays no other. Within one,
//! the first records of the keys start in the order that they became free to.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};

use super::slots::{Links, Slots};
use crate::model::buffers::NONE;

#[derive(Default)]
pub(super) struct Queue {
    /// For each partition and key, its last unfinished record.
    last_of_key: HashMap<(u32, u64), u32, BuildHasherDefault<DefaultHasher>>,
    /// For each partition.
    ready: Vec<VecDeque<u32>>,
    /// The partitions that have any.
    rota: VecDeque<u32>,
    retries: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Queue {
    pub fn push(&mut self, id: u32, slots: &mut Slots) {
        let slot = &slots[id];
        match slot.key.and_then(|key| self.last_of_key.insert((slot.partition, key), id)) {
            Some(before) => (slots[id].in_key.before, slots[before].in_key.after) = (before, id),
            None => self.make_ready(id, slot.partition),
        }
    }

    fn make_ready(&mut self, id: u32, partition: u32) {
        self.ready.resize_with(self.ready.len().max(partition as usize + 1), VecDeque::new);
        let ready = &mut self.ready[partition as usize];
        self.rota.extend(ready.is_empty().then_some(partition));
        ready.push_back(id);
    }

    /// Takes a record out of its key's line. If it was the first, the one behind it may start.
    pub fn release(&mut self, id: u32, slots: &mut Slots) {
        let slot = &slots[id];
        let (Links { before, after }, Some(key)) = (slot.in_key, slot.key) else { return };
        if after == NONE
            && let Entry::Occupied(mut last) = self.last_of_key.entry((slot.partition, key))
        {
            if before == NONE {
                last.remove()
            } else {
                last.insert(before)
            };
        }
        if let Some(slot) = slots.get_mut(before) {
            slot.in_key.after = after;
        }
        if let Some(slot) = slots.get_mut(after) {
            slot.in_key.before = before;
            if before == NONE {
                self.make_ready(after, slot.partition);
            }
        }
    }

    pub fn retry(&mut self, id: u32, time: u64) {
        self.retries.push(Reverse((time, id)));
    }

    pub fn retry_at(&self) -> Option<u64> {
        self.retries.peek().map(|Reverse((time, _))| *time)
    }

    pub fn has_next(&self, now: u64) -> bool {
        !self.rota.is_empty() || self.retry_at().is_some_and(|time| time <= now)
    }

    /// A retry goes first, since it holds the commit back.
    pub fn next(&mut self, now: u64) -> Option<u32> {
        match self.retry_at() {
            Some(time) if time <= now => self.retries.pop().map(|Reverse((_, id))| id),
            _ => {
                let partition = self.rota.pop_front()?;
                let ready = &mut self.ready[partition as usize];
                self.rota.extend((ready.len() > 1).then_some(partition));
                ready.pop_front()
            }
        }
    }

    /// Only records of `partition` may fail to stay.
    pub fn retain(&mut self, partition: usize, stays: impl Fn(u32) -> bool) {
        self.ready[partition].retain(|&id| stays(id));
        self.rota.retain(|&it| !self.ready[it as usize].is_empty());
        self.retries.retain(|&Reverse((_, id))| stays(id));
    }
}
