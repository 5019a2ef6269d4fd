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

    /// An item by its place among all rows' items.
    #[inline]
    pub fn item(&self, place: usize) -> T {
        self.items[place]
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
        let mut filler =
            self.refill_by_sizes(rows, |sizes| pairs().for_each(|(row, _)| sizes[row as usize] += 1));
        pairs().for_each(|(row, item)| filler.put(row, item));
    }

    /// Starts a refill: `count` gives each row its size, from 0, and the filler must then get exactly those items.
    #[inline]
    pub fn refill_by_sizes(&mut self, rows: usize, count: impl FnOnce(&mut [usize])) -> Filler<'_, T> {
        refill(&mut self.ends, rows, 0);
        count(&mut self.ends);
        let mut total = 0;
        for end in &mut self.ends {
            total += std::mem::replace(end, total);
        }
        self.items.resize(total, T::default());
        Filler { items: &mut self.items, ends: &mut self.ends }
    }

    #[inline]
    pub fn row_mut(&mut self, row: u32) -> &mut [T] {
        let start = self.start(row as usize);
        &mut self.items[start..self.ends[row as usize]]
    }
}

pub(crate) struct Filler<'a, T> {
    items: &'a mut [T],
    ends: &'a mut [usize],
}

impl<T> Filler<'_, T> {
    #[inline]
    pub fn put(&mut self, row: u32, item: T) {
        let end = &mut self.ends[row as usize];
        *end += 1;
        self.items[*end - 1] = item;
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
