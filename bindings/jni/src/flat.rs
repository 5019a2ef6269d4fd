//! The native side of Java's `FlatBuffer`.

use jni::Env;
use jni::objects::{JByteArray, JIntArray};
use jni::sys::jlong;
use stickyrack_core::{Error, ErrorKind};

use crate::boundary::{Failure, Result, internal};

/// Java's ints begin with the number of ints and of bytes in use.
const HEADER: usize = 2;

/// Reusable arrays. A text or a blob is its length among the ints, -1 for null, and its bytes.
#[derive(Default)]
pub struct Flat {
    pub ints: Vec<i32>,
    pub bytes: Vec<u8>,
}

impl Flat {
    /// Copies rather than pins, so that the garbage collector never waits for the solver.
    pub fn copy_from(&mut self, env: &Env, ints: &JIntArray, bytes: &JByteArray) -> Result<()> {
        let mut header = [0; HEADER];
        ints.get_region(env, 0, &mut header)?;
        self.ints.resize(length(header[0])?, 0);
        self.bytes.resize(length(header[1])?, 0);
        ints.get_region(env, HEADER as i32, &mut self.ints)?;
        Ok(bytes.get_region(env, 0, self.signed_bytes())?)
    }

    pub fn copy_to(&mut self, env: &Env, ints: &JIntArray, bytes: &JByteArray) -> Result<()> {
        ints.set_region(env, HEADER as i32, &self.ints)?;
        Ok(bytes.set_region(env, 0, self.signed_bytes())?)
    }

    fn signed_bytes(&mut self) -> &mut [i8] {
        // SAFETY: u8 and i8 have one layout, and every bit pattern is valid for both.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), self.bytes.len()) }
    }

    /// What Java must make room for: the ints in the high half, the bytes in the low half.
    pub fn sizes(&self) -> Result<jlong> {
        match (self.ints.len().try_into(), self.bytes.len().try_into()) {
            (Ok::<i32, _>(ints), Ok::<i32, _>(bytes)) => Ok(jlong::from(ints) << 32 | jlong::from(bytes)),
            _ => Err(Error::new(
                ErrorKind::LimitExceeded,
                "the result exceeds the limit on the length of a Java array",
            )
            .into()),
        }
    }

    pub fn capacity_in_bytes(&self) -> usize {
        self.ints.capacity() * size_of::<i32>() + self.bytes.capacity()
    }

    pub fn clear(&mut self) {
        self.ints.clear();
        self.bytes.clear();
    }

    /// A count that does not fit makes `sizes` fail.
    pub fn put_count(&mut self, count: usize) {
        self.ints.push(count as i32);
    }

    /// The high half comes first.
    pub fn put_long(&mut self, value: i64) {
        self.ints.extend([(value >> 32) as i32, value as i32]);
    }

    pub fn put_double(&mut self, value: f64) {
        self.put_long(value.to_bits() as i64);
    }

    pub fn put_text(&mut self, text: &str) {
        self.put_blob(|bytes| bytes.extend_from_slice(text.as_bytes()));
    }

    /// Appends the blob that `write` appends.
    pub fn put_blob(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.put_count(self.bytes.len() - start);
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { ints: &self.ints, bytes: &self.bytes }
    }
}

pub struct Reader<'a> {
    ints: &'a [i32],
    bytes: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn int(&mut self) -> Result<i32> {
        self.ints.split_off_first().copied().ok_or_else(malformed)
    }

    pub fn long(&mut self) -> Result<i64> {
        Ok(i64::from(self.int()?) << 32 | i64::from(self.int()? as u32))
    }

    pub fn nullable_blob(&mut self) -> Result<Option<&'a [u8]>> {
        match self.int()? {
            -1 => Ok(None),
            count => Ok(Some(self.bytes.split_off(..length(count)?).ok_or_else(malformed)?)),
        }
    }

    pub fn blob(&mut self) -> Result<&'a [u8]> {
        self.nullable_blob()?.ok_or_else(malformed)
    }

    pub fn nullable_text(&mut self) -> Result<Option<&'a str>> {
        self.nullable_blob()?.map(text).transpose()
    }

    pub fn text(&mut self) -> Result<&'a str> {
        text(self.blob()?)
    }

    /// Reads a count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.int()?).map(|_| item(self)).collect()
    }

    /// Reads `count {text topic, partition}`.
    pub fn partitions(&mut self) -> Result<Vec<(&'a str, i32)>> {
        self.list(|reader| Ok((reader.text()?, reader.int()?)))
    }
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| malformed())
}

fn length(count: i32) -> Result<usize> {
    usize::try_from(count).map_err(|_| malformed())
}

fn malformed() -> Failure {
    internal("the arrays from Java are malformed; was a collection changed during the call?")
}
