//! Decoding a reply without trusting its counts.
//!
//! `kafka-protocol` reserves room for as many elements as an array announces, and a failed allocation ends
//! the process. So it reads through a buffer that lets no count exceed the bytes that are left.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::ByteBuf;

/// Any number up to this is harmless as a count, and may be a field's tag.
const SMALL: usize = 1 << 16;

struct Wary {
    bytes: Bytes,
    /// An i32 may be a count or a plain value. Lowering it to just over the bytes left fails a count
    /// cheaply, and leaves the layout as it is for a value.
    lowers: bool,
    has_lowered: bool,
    /// The value and the width of the varint that is being read. Varints are never plain values.
    varint: (u64, u32),
}

impl Wary {
    fn most(&self) -> usize {
        (self.bytes.len() + 1).max(SMALL)
    }
}

impl Buf for Wary {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let value = self.bytes.try_get_i32()?;
        let most = if self.lowers { self.most().try_into().unwrap_or(i32::MAX) } else { i32::MAX };
        self.has_lowered |= value > most;
        Ok(value.min(most))
    }

    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let byte = self.bytes.try_get_u8()?;
        let (value, width) = (self.varint.0 | u64::from(byte & 0x7f) << self.varint.1, self.varint.1 + 7);
        if value > self.most() as u64 || width > 35 {
            return Err(TryGetError { requested: value as usize, available: self.bytes.len() });
        }
        self.varint = if byte < 0x80 { (0, 0) } else { (value, width) };
        Ok(byte)
    }
}

impl ByteBuf for Wary {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }
}

/// Takes one message off the front of `bytes`.
pub(crate) fn decode<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, String> {
    let mut lowers = true;
    loop {
        let mut wary = Wary { bytes: bytes.clone(), lowers, has_lowered: false, varint: (0, 0) };
        let message = M::decode(&mut wary, version).map_err(|error| error.to_string())?;
        if !wary.has_lowered {
            *bytes = wary.bytes;
            return Ok(message);
        }
        // It decoded, so every lowered number was a plain value.
        lowers = false;
    }
}
