//! userData: what stock assignors put there, and our extension behind it (see docs/formats.md).

use super::primitives::{Partitions, Reader, put_blob, put_partitions};
use crate::model::options::is_weight;
use crate::{Options, Strategy};

/// Negative as a string's length and as a generation, so that a stock leader that reads on into
/// the extension stops there or finds no generation.
const MAGIC: [u8; 4] = *b"\xF5SRK";
const EXTENSION_VERSION: u8 = 1;

// A field's tag and meaning never change. Readers skip tags that they do not know.
const WEIGHT: u8 = 1;
const SETTINGS: u8 = 2;
const PREVIOUS: u8 = 3;
const MUST_REJOIN: u8 = 4;

/// The options that only the leader applies, as positions among their values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Settings {
    pub locality: u8,
    pub spread: u8,
}

impl From<&Options> for Settings {
    fn from(options: &Options) -> Self {
        Self { locality: options.locality as u8, spread: options.spread as u8 }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct UserData<'a> {
    pub generation: Option<i32>,
    pub weight: Option<u32>,
    pub settings: Option<Settings>,
    pub previous: Option<Partitions<'a>>,
    pub must_rejoin: bool,
}

impl<'a> UserData<'a> {
    /// Reads a subscription's userData, if it is exactly one of the known layouts.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        Self::default()
            .with_generation(Reader::new(bytes))
            .or_else(|| Self::read_sticky(bytes))
            // kafka-python puts a version before the `sticky` layout.
            .or_else(|| Self::read_sticky(bytes.get(2..)?))
    }

    /// Reads an assignment's userData, which is the extension alone.
    pub fn read_assigned(bytes: &'a [u8]) -> Option<Self> {
        Self::default().with_extension(Reader::new(bytes))
    }

    fn read_sticky(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes);
        let data = Self { previous: Some(reader.partitions()?), ..Self::default() };
        if reader.is_empty() { Some(data) } else { data.with_generation(reader) }
    }

    fn with_generation(mut self, mut reader: Reader<'a>) -> Option<Self> {
        self.generation = Some(reader.i32()?);
        if reader.is_empty() { Some(self) } else { self.with_extension(reader) }
    }

    fn with_extension(mut self, mut reader: Reader<'a>) -> Option<Self> {
        reader.array().filter(|&magic| magic == MAGIC)?;
        let [_version] = reader.array()?;
        let mut fields = Reader::new(reader.optional_blob()??);
        while let Some([tag]) = fields.array() {
            let mut field = Reader::new(fields.optional_blob()??);
            match tag {
                WEIGHT => self.weight = u32::try_from(field.i16()?).ok().filter(|&weight| is_weight(weight)),
                SETTINGS => {
                    let [locality, spread] = field.array()?;
                    self.settings = Some(Settings { locality, spread });
                }
                PREVIOUS => self.previous = Some(field.partitions()?),
                MUST_REJOIN => self.must_rejoin = true,
                _ => {}
            }
        }
        reader.is_empty().then_some(self)
    }
}

fn put_extension(out: &mut Vec<u8>, fields: impl FnOnce(&mut Vec<u8>)) {
    out.extend(MAGIC);
    out.push(EXTENSION_VERSION);
    put_blob(out, fields);
}

fn put_field(out: &mut Vec<u8>, tag: u8, content: impl FnOnce(&mut Vec<u8>)) {
    out.push(tag);
    put_blob(out, content);
}

/// `previous` must be sorted.
pub(crate) fn write_subscription_user_data(
    options: &Options,
    generation: i32,
    previous: &[(&str, i32)],
    out: &mut Vec<u8>,
) {
    let put_previous = |out: &mut Vec<u8>| put_partitions(out, previous, |topic| topic);
    // Java's `sticky` layout has its own place for them, where a stock leader looks.
    let previous_comes_first = options.strategy == Strategy::Sticky;
    if previous_comes_first {
        put_previous(out);
    }
    out.extend(generation.to_be_bytes());
    put_extension(out, |out| {
        let Settings { locality, spread } = options.into();
        put_field(out, WEIGHT, |out| out.extend((options.weight as i16).to_be_bytes()));
        put_field(out, SETTINGS, |out| out.extend([locality, spread]));
        if !previous_comes_first && !previous.is_empty() {
            put_field(out, PREVIOUS, put_previous);
        }
    });
}

/// Appends what a member needs for round two and returns true, or returns false if that is nothing.
pub(crate) fn write_assignment_user_data<'a, T: Copy + PartialEq>(
    withheld_from_home: &[(T, i32)],
    name: impl Fn(T) -> &'a str,
    must_rejoin: bool,
    out: &mut Vec<u8>,
) -> bool {
    if withheld_from_home.is_empty() && !must_rejoin {
        return false;
    }
    put_extension(out, |out| {
        if !withheld_from_home.is_empty() {
            put_field(out, PREVIOUS, |out| put_partitions(out, withheld_from_home, name));
        }
        if must_rejoin {
            put_field(out, MUST_REJOIN, |_| {});
        }
    });
    true
}
