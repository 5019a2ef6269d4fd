//! Dense ids for names and lists. Ids follow first appearance, so hash order never shows.
//!
//! The values lie in flat buffers and the tables hold only ids, so that adding one does not allocate.

use std::hash::{BuildHasher, Hasher};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHasher};

use super::{Rows, footprint};

#[inline]
fn hash_name(name: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(name);
    hasher.finish()
}

/// Names are so short that a call to memcmp costs more than this, and mostly differ at the end.
#[inline]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match (a.last_chunk::<8>(), b.last_chunk::<8>()) {
            (Some(a_end), Some(b_end)) => {
                a_end == b_end && a.as_chunks::<8>().0.iter().zip(b.as_chunks().0).all(|(a, b)| a == b)
            }
            _ => a.iter().eq(b),
        }
}

#[derive(Default)]
pub(crate) struct Names {
    table: HashTable<u32>,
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

    /// The name, without the checks that slicing text takes.
    #[inline]
    pub fn bytes(&self, id: u32) -> &[u8] {
        let (start, end) = self.spans[id as usize];
        &self.text.as_bytes()[start..end]
    }

    /// Whether `id` exists and has this name.
    #[inline]
    pub fn is_named(&self, id: u32, name: &[u8]) -> bool {
        (id as usize) < self.len() && is_same(self.bytes(id), name)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.table.find(hash_name(name), |&id| self.is_named(id, name)).copied()
    }

    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name.as_bytes()).unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> u32 {
        let Self { table, text, spans } = self;
        let id = spans.len() as u32;
        spans.push((text.len(), text.len() + name.len()));
        text.push_str(name);
        table.insert_unique(hash_name(name.as_bytes()), id, |&id| {
            let (start, end) = spans[id as usize];
            hash_name(&text.as_bytes()[start..end])
        });
        id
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
    table: HashTable<u32>,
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
        let Self { table, rows } = self;
        let hash = FxBuildHasher.hash_one(list);
        table.find(hash, |&id| rows[id] == *list).copied().unwrap_or_else(|| {
            rows.extend(list.iter().copied());
            let id = rows.finish_row();
            table.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(&rows[id]));
            id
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

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn names_that_differ_in_any_one_byte_get_different_ids() {
        let mut names = Names::default();
        for len in 0..40 {
            let plain = "a".repeat(len);
            let id = names.intern(&plain);
            for place in 0..len {
                let other = format!("{}b{}", &plain[..place], &plain[place + 1..]);
                assert!(!names.is_named(id, other.as_bytes()), "{other}");
                assert_eq!(names.intern(&other), id + 1 + place as u32);
            }
        }
        assert!((0..names.len() as u32).all(|id| names.find(names[id].as_bytes()) == Some(id)));
    }
}
