//! The unfinished records, each in a numbered slot. The host keeps the record itself under that number.

use std::ops::{Index, IndexMut};

use crate::model::buffers::NONE;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Free,
    /// For its key, for a worker or for a retry.
    Waiting,
    Running,
    /// It runs on, but its spell has ended, so its outcome counts for nothing. It still holds its key.
    Orphaned,
}

/// A slot's neighbours in one list, or `NONE`.
#[derive(Clone, Copy)]
pub(super) struct Links {
    pub before: u32,
    pub after: u32,
}

impl Links {
    pub const ALONE: Self = Self { before: NONE, after: NONE };
}

pub(super) struct Slot {
    pub state: State,
    pub partition: u32,
    pub offset: i64,
    /// Nothing from `offset` up to here is finished. Offsets may have gaps.
    pub end: i64,
    /// What it must wait its turn for, within its partition.
    pub key: Option<u64>,
    pub bytes: u64,
    pub since: u64,
    pub failures: u32,
    pub in_partition: Links,
    pub in_key: Links,
}

#[derive(Default)]
pub(super) struct Slots {
    all: Vec<Slot>,
    free: Vec<u32>,
}

impl Slots {
    pub fn insert(&mut self, slot: Slot) -> u32 {
        let Some(id) = self.free.pop() else {
            self.all.push(slot);
            return self.all.len() as u32 - 1;
        };
        self[id] = slot;
        id
    }

    pub fn free(&mut self, id: u32) {
        self[id].state = State::Free;
        self.free.push(id);
    }

    pub fn get(&self, id: u32) -> Option<&Slot> {
        self.all.get(id as usize)
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut Slot> {
        self.all.get_mut(id as usize)
    }

    pub fn check_running(&self, id: u32) -> Result<()> {
        match self.get(id).map(|slot| slot.state) {
            Some(State::Running | State::Orphaned) => Ok(()),
            _ => Err(Error::input(format!("record {id} is not running"))),
        }
    }
}

impl Index<u32> for Slots {
    type Output = Slot;

    fn index(&self, id: u32) -> &Slot {
        &self.all[id as usize]
    }
}

impl IndexMut<u32> for Slots {
    fn index_mut(&mut self, id: u32) -> &mut Slot {
        &mut self.all[id as usize]
    }
}
