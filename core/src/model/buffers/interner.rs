//! Dense ids for names and lists. Ids follow first appearance, so hash order never shows.

use std::ops::Index;

use super::{NONE, Rows, footprint, refill};

#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub(crate) fn hash_words(words: &[u32]) -> u32 {
    let (pairs, rest) = words.as_chunks::<2>();
    let seed = (words.len() as u64) << 40 | 1 << 63;
    let hash =
        pairs.iter().fold(seed, |hash, &[low, high]| mix(hash, u64::from(high) << 32 | u64::from(low)));
    rest.iter().fold(hash, |hash, &word| mix(hash, word.into())) as u32
}

#[inline]
fn hash_bytes(bytes: &[u8]) -> u32 {
    let (words, rest) = bytes.as_chunks::<8>();
    let seed = (bytes.len() as u64) << 40 | 1 << 63;
    let hash = words.iter().fold(seed, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    let tail = match bytes.last_chunk::<8>() {
        Some(&word) => u64::from_le_bytes(word),
        None => rest.iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte)),
    };
    mix(hash, tail) as u32
}

/// An open-addressing index over values that the caller stores by id.
#[derive(Default)]
pub(crate) struct Table {
    /// A power of two long, or empty, and at most half full.
    slots: Vec<u32>,
    hashes: Vec<u32>,
}
footprint!(Table: slots, hashes);

impl Table {
    pub fn clear(&mut self) {
        // Expect as many values as last time, which spares a steady group every rehash.
        refill(&mut self.slots, Self::slots_for(self.hashes.len()), NONE);
        self.hashes.clear();
    }

    fn slots_for(values: usize) -> usize {
        (values * 2).next_power_of_two().max(16)
    }

    #[inline]
    pub fn find(&self, hash: u32, mut is_match: impl FnMut(u32) -> bool) -> Option<u32> {
        let mask = self.slots.len().wrapping_sub(1);
        let mut slot = hash as usize & mask;
        loop {
            let id = *self.slots.get(slot).filter(|&&id| id != NONE)?;
            if self.hashes[id as usize] == hash && is_match(id) {
                return Some(id);
            }
            slot = (slot + 1) & mask;
        }
    }

    /// Gives the next id to a value that `find` did not find.
    pub fn insert(&mut self, hash: u32) -> u32 {
        let id = self.hashes.len();
        self.hashes.push(hash);
        let mut unplaced = id;
        if self.hashes.len() * 2 > self.slots.len() {
            refill(&mut self.slots, Self::slots_for(self.hashes.len()), NONE);
            unplaced = 0;
        }
        let mask = self.slots.len() - 1;
        for (id, &hash) in self.hashes.iter().enumerate().skip(unplaced) {
            let mut slot = hash as usize & mask;
            while self.slots[slot] != NONE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = id as u32;
        }
        id as u32
    }
}

#[derive(Default)]
pub(crate) struct Names {
    table: Table,
    text: String,
    spans: Vec<(usize, usize)>,
}
footprint!(Names: table, text, spans);

impl Names {
    pub fn clear(&mut self) {
        self.table.clear();
        self.text.clear();
        self.spans.clear();
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether `id` exists and has this name.
    #[inline]
    pub fn is_named(&self, id: u32, name: &[u8]) -> bool {
        self.spans.get(id as usize).is_some_and(|&(start, end)| &self.text.as_bytes()[start..end] == name)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.table.find(hash_bytes(name), |id| self.is_named(id, name))
    }

    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        let hash = hash_bytes(name.as_bytes());
        self.table.find(hash, |id| self.is_named(id, name.as_bytes())).unwrap_or_else(|| {
            self.spans.push((self.text.len(), self.text.len() + name.len()));
            self.text.push_str(name);
            self.table.insert(hash)
        })
    }
}

impl Index<u32> for Names {
    type Output = str;

    #[inline]
    fn index(&self, id: u32) -> &str {
        let (start, end) = self.spans[id as usize];
        &self.text[start..end]
    }
}

#[derive(Default)]
pub(crate) struct Lists {
    table: Table,
    rows: Rows<u32>,
}
footprint!(Lists: table, rows);

impl Lists {
    pub fn clear(&mut self) {
        self.table.clear();
        self.rows.clear();
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn intern(&mut self, list: &[u32]) -> u32 {
        let hash = hash_words(list);
        // Most lists are a few racks long, where a call to memcmp costs more than the comparison.
        self.table.find(hash, |id| self.rows[id].iter().eq(list)).unwrap_or_else(|| {
            self.rows.extend(list.iter().copied());
            self.rows.finish_row();
            self.table.insert(hash)
        })
    }
}

impl Index<u32> for Lists {
    type Output = [u32];

    #[inline]
    fn index(&self, id: u32) -> &[u32] {
        &self.rows[id]
    }
}
