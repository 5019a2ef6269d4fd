//! The distinct lists of replicas' racks.

use std::ops::Index;

use super::RackId;
use crate::model::buffers::{Lists, NONE, footprint, refill};

/// A list is read as a number in this base, with a digit for each replica: 1 for an unknown rack.
const BASE: usize = 8;
/// Up to three replicas in six racks, as nearly every cluster has, need no hashing.
const SHORT_LISTS: usize = BASE.pow(3);

#[derive(Default)]
pub(crate) struct Layouts {
    lists: Lists,
    /// The id of each short list by its number, or `NONE`.
    short: Vec<u32>,
    scratch: Vec<u32>,
}
footprint!(Layouts: lists, short, scratch);

impl Layouts {
    pub const NO_REPLICAS: u32 = 0;

    pub fn clear(&mut self) {
        self.lists.clear();
        self.lists.intern(&[]);
        refill(&mut self.short, SHORT_LISTS, NONE);
    }

    pub fn len(&self) -> usize {
        self.lists.len()
    }

    #[inline]
    pub fn intern(&mut self, racks: impl Iterator<Item = RackId> + Clone) -> u32 {
        let number = racks.clone().fold(0, |number, rack| match rack.0.wrapping_add(2) as usize {
            digit @ ..BASE => SHORT_LISTS.min(number * BASE + digit),
            _ => SHORT_LISTS,
        });
        if let Some(&id) = self.short.get(number).filter(|&&id| id != NONE) {
            return id;
        }
        self.scratch.clear();
        self.scratch.extend(racks.map(|rack| rack.0));
        let id = self.lists.intern(&self.scratch);
        if let Some(slot) = self.short.get_mut(number) {
            *slot = id;
        }
        id
    }
}

impl Index<u32> for Layouts {
    type Output = [u32];

    #[inline]
    fn index(&self, id: u32) -> &[u32] {
        &self.lists[id]
    }
}
