//! Kafka's big-endian integers, strings, blobs and arrays.

use std::cmp::Ordering;

use crate::{Error, Result};

/// Java's order of strings, by UTF-16 code unit, which Kafka's own assignors sort by.
#[inline]
pub(crate) fn java_order(a: &str, b: &str) -> Ordering {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    // UTF-8 order differs only in that U+E000 to U+FFFF, led by 0xEE and 0xEF, precede the rest.
    let rank = |byte: u8| if matches!(byte, 0xEE | 0xEF) { byte + 0x10 } else { byte };
    match a.iter().zip(b).find(|(x, y)| x != y) {
        Some((&x, &y)) => rank(x).cmp(&rank(y)),
        None => a.len().cmp(&b.len()),
    }
}

/// Refuses a name that no protocol string can hold.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() <= i16::MAX as usize {
        return Ok(());
    }
    Err(Error::input(format!("a {what} name of {} bytes is longer than Kafka's {}", name.len(), i16::MAX)))
}

/// Reads from the front of a slice. Every method gives `None` where the bytes do not fit.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn is_empty(self) -> bool {
        self.rest.is_empty()
    }

    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*array)
    }

    #[inline]
    pub fn i16(&mut self) -> Option<i16> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    fn count(&mut self) -> Option<usize> {
        usize::try_from(self.i32()?).ok()
    }

    #[inline]
    fn string(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.i16()?).ok()?;
        self.take(len)
    }

    pub fn optional_string(&mut self) -> Option<Option<&'a [u8]>> {
        let len = self.i16()?;
        usize::try_from(len).map_or(Some(None), |len| self.take(len).map(Some))
    }

    pub fn optional_blob(&mut self) -> Option<Option<&'a [u8]>> {
        let len = self.i32()?;
        usize::try_from(len).map_or(Some(None), |len| self.take(len).map(Some))
    }

    #[inline]
    fn topic_partitions(&mut self) -> Option<(&'a [u8], &'a [u8])> {
        let name = self.string()?;
        let count = self.count()?;
        Some((name, self.take(count.checked_mul(4)?)?))
    }

    /// Steps over an array, checking each element, and returns its bytes from the count on.
    #[inline]
    fn checked_array<T>(&mut self, element: impl Fn(&mut Self) -> Option<T>) -> Option<&'a [u8]> {
        let start = self.rest;
        // Each element takes some bytes, so a false count ends the loop with the input.
        for _ in 0..self.count()? {
            element(self)?;
        }
        Some(&start[..start.len() - self.rest.len()])
    }

    /// An array of strings. `checked` is one that was read before, and need not be checked again.
    pub fn strings(&mut self, checked: &[u8]) -> Option<Strings<'a>> {
        if !checked.is_empty() && self.rest.starts_with(checked) {
            return self.take(checked.len()).map(Strings);
        }
        self.checked_array(Self::string).map(Strings)
    }

    pub fn partitions(&mut self) -> Option<Partitions<'a>> {
        self.checked_array(Self::topic_partitions).map(Partitions)
    }
}

/// A reader over the elements of a checked array.
fn elements(array: &[u8]) -> Reader<'_> {
    Reader::new(array.get(4..).unwrap_or_default())
}

/// A checked array of strings.
#[derive(Clone, Copy)]
pub(crate) struct Strings<'a>(&'a [u8]);

impl<'a> Strings<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = elements(self.0);
        std::iter::from_fn(move || reader.string())
    }
}

/// A checked array of topics, each with an array of partition numbers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Partitions<'a>(&'a [u8]);

impl<'a> Partitions<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], impl Iterator<Item = i32>)> {
        let mut reader = elements(self.0);
        std::iter::from_fn(move || reader.topic_partitions())
            .map(|(name, numbers)| (name, numbers.as_chunks().0.iter().copied().map(i32::from_be_bytes)))
    }

    /// The first topic's name and the other topics, if the first has no partitions.
    pub(super) fn split_empty_first(self) -> Option<(&'a [u8], Self)> {
        let mut reader = elements(self.0);
        let name = reader.string()?;
        // Its count of zero stands in for the array's, which nothing reads again.
        reader.rest.starts_with(&[0; 4]).then_some((name, Self(reader.rest)))
    }

    /// Every (topic, partition), unless a name is not UTF-8.
    pub fn pairs(self) -> Option<Vec<(&'a str, i32)>> {
        let mut pairs = Vec::new();
        for (name, partitions) in self.iter() {
            let name = str::from_utf8(name).ok()?;
            pairs.extend(partitions.map(|partition| (name, partition)));
        }
        Some(pairs)
    }
}

/// `text` must have passed [`check_name`].
#[inline]
pub(super) fn put_string(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(&(text.len() as i16).to_be_bytes());
    out.extend_from_slice(text.as_bytes());
}

/// Appends an i32 that is known only once `body` has appended what follows it.
#[inline]
pub(super) fn put_prefixed(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>) -> i32) {
    let at = out.len();
    out.extend_from_slice(&[0; 4]);
    let prefix = body(out);
    out[at..at + 4].copy_from_slice(&prefix.to_be_bytes());
}

/// Appends what `content` appends behind its length, or null if it returns false.
pub(super) fn put_optional_blob(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>) -> bool) {
    put_prefixed(out, |out| {
        let start = out.len();
        if content(out) { (out.len() - start) as i32 } else { -1 }
    });
}

pub(super) fn put_blob(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    put_optional_blob(out, |out| {
        content(out);
        true
    });
}

/// Appends partitions, which must be grouped by topic, as an array of topics.
#[inline]
pub(super) fn put_partitions<T: Copy + PartialEq, N: AsRef<[u8]>>(
    out: &mut Vec<u8>,
    partitions: &[(T, i32)],
    name: impl Fn(T) -> N,
) {
    put_prefixed(out, |out| {
        let (mut topics, mut last, mut count_at, mut count) = (0, None, 0, 0_i32);
        for &(topic, partition) in partitions {
            if last.replace(topic) != Some(topic) {
                let name = name(topic);
                out.extend_from_slice(&(name.as_ref().len() as i16).to_be_bytes());
                out.extend_from_slice(name.as_ref());
                (topics, count_at, count) = (topics + 1, out.len(), 1);
                out.extend_from_slice([count.to_be_bytes(), partition.to_be_bytes()].as_flattened());
            } else {
                count += 1;
                out[count_at..count_at + 4].copy_from_slice(&count.to_be_bytes());
                out.extend_from_slice(&partition.to_be_bytes());
            }
        }
        topics
    });
}
