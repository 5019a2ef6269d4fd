//! The stored form: a magic number, a version, the state in postcard's encoding, and a CRC-32 of
//! all that. The version and the checksum are big-endian.

use postcard::de_flavors::{Flavor, Slice};
use serde::Deserialize;

use super::{END_OF_TIME, Group};
use crate::{Error, ErrorKind};

const MAGIC: &[u8; 4] = b"SRCO";
/// Any change to the fields of `Group`, or of a type in it, needs a new version and a reader for
/// the old one.
const VERSION: u16 = 1;

pub(super) fn write(group: &Group) -> Vec<u8> {
    let header = [&MAGIC[..], &VERSION.to_be_bytes()].concat();
    let mut bytes = postcard::to_extend(group, header).expect("every list has a known length");
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

pub(super) fn read(bytes: &[u8]) -> Result<Group, Error> {
    let refuse = |why: &str| Error::new(ErrorKind::InvalidInput, format!("the snapshot {why}"));
    let rest = bytes.strip_prefix(MAGIC);
    let rest = rest.ok_or_else(|| refuse("does not start like a coordinator's snapshot"))?;
    let cut_short = || refuse("is damaged: it is cut short");
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (body, checksum) = rest.split_last_chunk::<4>().ok_or_else(cut_short)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]).to_be_bytes() != *checksum {
        return Err(refuse("is damaged: its checksum does not match"));
    }
    let version = u16::from_be_bytes(*version);
    if version != VERSION {
        let why = format!("has format version {version}, and this release reads version {VERSION}");
        return Err(refuse(&why));
    }
    let mut reader = postcard::Deserializer::from_flavor(Unreserved(Slice::new(body)));
    match (Group::deserialize(&mut reader), reader.finalize()) {
        (Ok(group), Ok([])) if is_possible(&group) => Ok(group),
        _ => Err(refuse("is damaged: it does not describe a group")),
    }
}

/// The invariants that the state machine relies on to end, beyond those that the roster checks.
fn is_possible(group: &Group) -> bool {
    let is_used = |id: &String| group.members.find(id).is_some();
    group.now <= END_OF_TIME && group.config.check().is_ok() && !group.promised_ids.keys().any(is_used)
}

/// Input that claims to have nothing left, so that no list reserves room on the word of its
/// length field. Lists grow as their items are read.
struct Unreserved<'de>(Slice<'de>);

impl<'de> Flavor<'de> for Unreserved<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        self.0.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(0)
    }

    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.0.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.0.finalize()
    }
}
