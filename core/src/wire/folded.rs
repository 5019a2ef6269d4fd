//! The extension inside a partition list, as the name of a first topic that has no partitions.
//!
//! A sarama leader assigns nothing if any bytes follow a `sticky` member's generation, and Python
//! leaders need names to be UTF-8. No real topic has a colon in its name.

use super::primitives::{Partitions, Reader, put_partitions};

const PREFIX: &[u8] = b"stickyrack:";
const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appends `partitions` behind a topic named for what `extension` appends, which must be under 16 KB.
pub(super) fn put_list(out: &mut Vec<u8>, extension: impl FnOnce(&mut Vec<u8>), partitions: &[(&str, i32)]) {
    let count_at = out.len();
    out.extend([0; 6]);
    out.extend(PREFIX);
    let start = out.len();
    extension(out);
    let len = out.len() - start;
    out.resize(start + len * 2, 0);
    for index in (0..len).rev() {
        let byte = usize::from(out[start + index]);
        out[start + index * 2..][..2].copy_from_slice(&[DIGITS[byte >> 4], DIGITS[byte & 15]]);
    }
    out[count_at + 4..][..2].copy_from_slice(&((PREFIX.len() + len * 2) as i16).to_be_bytes());

    // The place of the real topics' count becomes that of the first topic's partitions.
    let rest_at = out.len();
    put_partitions(out, partitions, |topic| topic);
    out[rest_at..][..4].fill(0);
    let topics = 1 + partitions.chunk_by(|a, b| a.0 == b.0).count();
    out[count_at..][..4].copy_from_slice(&(topics as i32).to_be_bytes());
}

/// The extension's hex digits and the real topics, if the list has an extension.
pub(super) fn split(list: Partitions<'_>) -> Option<(&[u8], Partitions<'_>)> {
    let (name, rest) = list.split_empty_first()?;
    Some((name.strip_prefix(PREFIX)?, rest))
}

pub(super) fn decode<'a>(digits: &[u8], scratch: &'a mut Vec<u8>) -> Option<Reader<'a>> {
    let value = |digit: u8| char::from(digit).to_digit(16);
    scratch.clear();
    for &[high, low] in digits.as_chunks().0 {
        scratch.push((value(high)? * 16 + value(low)?) as u8);
    }
    Some(Reader::new(scratch))
}
