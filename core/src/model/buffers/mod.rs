//! Containers that are cleared and refilled for each rebalance, and keep their memory in between.

mod interner;
mod rows;

pub(crate) use interner::{Lists, Names};
pub(crate) use rows::Rows;

/// Stands for "no such index" wherever an `Option<u32>` would double a large array.
pub(crate) const NONE: u32 = u32::MAX;

/// Makes `buffer` hold `len` copies of `value`.
pub(crate) fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}

/// The heap memory that a reusable buffer holds on to.
pub(crate) trait Footprint {
    fn footprint(&self) -> usize;
}

impl<T> Footprint for Vec<T> {
    fn footprint(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

impl<T> Footprint for std::collections::BinaryHeap<T> {
    fn footprint(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

impl<T> Footprint for hashbrown::HashTable<T> {
    fn footprint(&self) -> usize {
        self.allocation_size()
    }
}

impl Footprint for String {
    fn footprint(&self) -> usize {
        self.capacity()
    }
}

/// Implements [`Footprint`] for a struct as the sum over the named fields.
macro_rules! footprint {
    ($type:ty: $($field:ident),+) => {
        impl $crate::model::buffers::Footprint for $type {
            fn footprint(&self) -> usize {
                0 $(+ $crate::model::buffers::Footprint::footprint(&self.$field))+
            }
        }
    };
}
pub(crate) use footprint;
