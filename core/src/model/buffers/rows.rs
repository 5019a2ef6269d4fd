//! Many short lists in one flat array.

use std::ops::Index;

use super::{Footprint, refill};

pub(crate) struct Rows<T> {
    items: Vec<T>,
    /// Where each finished row ends. Items after the last end form the open row.
    ends: Vec<usize>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T> Footprint for Rows<T> {
    fn footprint(&self) -> usize {
        self.items.footprint() + self.ends.footprint()
    }
}

impl<T: Copy + Default> Rows<T> {
    pub fn clear(&mut self) {
        self.items.clear();
        self.ends.clear();
    }

    /// The number of finished rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The number of items in all rows.
    pub fn total(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
    }

    /// Finishes the open row and returns its number.
    pub fn finish_row(&mut self) -> u32 {
        self.ends.push(self.items.len());
        self.ends.len() as u32 - 1
    }

    /// Refills from a list of `(row, item)` pairs, keeping their order within each row.
    ///
    /// `pairs` is called twice, to count and then to place, and must list the same pairs.
    #[inline]
    pub fn group_by_row<I: Iterator<Item = (u32, T)>>(&mut self, rows: usize, pairs: impl Fn() -> I) {
        refill(&mut self.ends, rows, 0);
        let ends = &mut self.ends[..];
        pairs().for_each(|(row, _)| ends[row as usize] += 1);
        let mut total = 0;
        for end in ends.iter_mut() {
            total += std::mem::replace(end, total);
        }
        self.items.resize(total, T::default());
        let items = &mut self.items[..];
        pairs().for_each(|(row, item)| {
            let end = &mut ends[row as usize];
            items[*end] = item;
            *end += 1;
        });
    }

    #[inline]
    pub fn row_mut(&mut self, row: u32) -> &mut [T] {
        let start = self.start(row as usize);
        &mut self.items[start..self.ends[row as usize]]
    }
}

impl<T> Rows<T> {
    #[inline]
    fn start(&self, row: usize) -> usize {
        if row == 0 { 0 } else { self.ends[row - 1] }
    }
}

impl<T> Index<u32> for Rows<T> {
    type Output = [T];

    #[inline]
    fn index(&self, row: u32) -> &[T] {
        &self.items[self.start(row as usize)..self.ends[row as usize]]
    }
}
