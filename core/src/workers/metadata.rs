//! What is finished beyond a committed offset, as the commit's metadata. docs/formats.md has the layout.

use std::ops::Range;

/// The digit is the version. Any other text is another program's.
const PREFIX: &str = "srk1:";
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const MORE: u64 = 32;

/// The broker's default `offset.metadata.max.bytes`.
pub const MAX_LEN: usize = 4096;

fn put(mut number: u64, out: &mut String) {
    while number >= MORE {
        out.push(DIGITS[(number % MORE + MORE) as usize].into());
        number /= MORE;
    }
    out.push(DIGITS[number as usize].into());
}

fn take(text: &mut &[u8]) -> Option<u64> {
    let mut number = 0_u64;
    for shift in (0..u64::BITS).step_by(MORE.ilog2() as usize) {
        let letter = text.split_off_first()?;
        let digit = DIGITS.iter().position(|it| it == letter)? as u64;
        number |= (digit % MORE).checked_mul(1 << shift)?;
        if digit < MORE {
            return Some(number);
        }
    }
    None
}

/// Replaces `out`, which stays empty if nothing is finished or the text would be longer than `max_len`.
/// The ranges are in order, and neither touch each other nor `committed`.
pub fn write(committed: i64, finished: &[Range<i64>], max_len: usize, out: &mut String) {
    out.clear();
    if finished.is_empty() {
        return;
    }
    out.push_str(PREFIX);
    put(committed as u64, out);
    let mut at = committed;
    for range in finished {
        let (unfinished, len) = ((range.start - at) as u64, (range.end - range.start) as u64);
        put(len * 2 + u64::from(unfinished > 1), out);
        if unfinished > 1 {
            put(unfinished, out);
        }
        if out.len() > max_len {
            return out.clear();
        }
        at = range.end;
    }
}

/// `None` for foreign or damaged text, and for ours where a tool has moved the offset and kept the text.
pub fn read(committed: i64, text: &str) -> Option<Vec<Range<i64>>> {
    let mut text = text.strip_prefix(PREFIX)?.as_bytes();
    take(&mut text).filter(|&base| i64::try_from(base) == Ok(committed))?;
    let (mut finished, mut at) = (Vec::new(), committed);
    while !text.is_empty() {
        let first = take(&mut text).filter(|&it| it > 1)?;
        let unfinished = if first % 2 == 1 { take(&mut text).filter(|&it| it > 1)? } else { 1 };
        let start = at.checked_add_unsigned(unfinished)?;
        at = start.checked_add_unsigned(first / 2)?;
        finished.push(start..at);
    }
    Some(finished)
}
