//! userData: what stock assignors put there, and our extension behind it (see docs/formats.md).

use super::folded;
use super::primitives::{Partitions, Reader, put_blob, put_partitions};
use crate::model::options::is_weight;
use crate::{Cause, Locality, Options, Spread, Strategy};

/// Negative as a string's length and as a generation, so that a stock leader that reads on into
/// the extension stops there or finds no generation.
const MAGIC: [u8; 4] = *b"\xF5SRK";
const EXTENSION_VERSION: u8 = 1;

// A field's tag and meaning never change. Readers skip tags that they do not know.
const WEIGHT: u8 = 1;
const SETTINGS: u8 = 2;
const PREVIOUS: u8 = 3;
const MUST_REJOIN: u8 = 4;
const HOST: u8 = 5;
const ROUND_TWO_FOLLOWS: u8 = 6;
const UNSEEN: u8 = 7;
const SIZES: u8 = 8;
const CAUSE: u8 = 9;

/// So many topics of the longest name fit into a folded extension.
const MOST_FOLDED_SIZES: usize = 50;

/// The options that only the leader applies.
///
/// `nearest` travels as `replica` and a flag. A release without it, whose default is `replica`,
/// neither reads nor writes the flag, so that two releases' defaults never count as differing.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    locality: u8,
    spread: u8,
    is_nearest: Option<bool>,
}

impl Settings {
    /// A value from a later release reads as the default, and so does an earlier release's default.
    pub fn options(self) -> (Locality, Spread) {
        let locality = match (self.locality, self.is_nearest) {
            (0, Some(false)) => Locality::Replica,
            (1, _) => Locality::Leader,
            (2, _) => Locality::Off,
            _ => Locality::default(),
        };
        (locality, Spread::ALL.get(usize::from(self.spread)).copied().unwrap_or_default())
    }

    pub fn agree_with(self, options: &Options) -> bool {
        let ours = Self::from(options);
        (self.locality, self.spread) == (ours.locality, ours.spread)
            && (self.is_nearest.is_none() || self.is_nearest == ours.is_nearest)
    }
}

impl From<&Options> for Settings {
    fn from(options: &Options) -> Self {
        let locality = match options.locality {
            Locality::Nearest | Locality::Replica => 0,
            Locality::Leader => 1,
            Locality::Off => 2,
        };
        let is_nearest = Some(options.locality == Locality::Nearest);
        Self { locality, spread: options.spread as u8, is_nearest }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct UserData<'a> {
    pub generation: Option<i32>,
    pub weight: Option<u32>,
    pub settings: Option<Settings>,
    pub previous: Option<Partitions<'a>>,
    pub host: Option<&'a str>,
    pub cause: Option<Cause>,
    /// Its cause in an earlier round of the same handover.
    pub first_cause: Option<Cause>,
    pub must_rejoin: bool,
    pub round_two_follows: bool,
    /// Topics that the leader may not describe, each with a partition number that means nothing.
    pub unseen: Option<Partitions<'a>>,
    /// The answer: those topics, each with its number of partitions.
    pub sizes: Option<Partitions<'a>>,
    /// An extension that [`Self::unfolded`] has yet to read.
    folded: Option<&'a [u8]>,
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

    /// With the fields of an extension that came inside the partition list.
    pub fn unfolded(self, scratch: &'a mut Vec<u8>) -> Self {
        let extension = self.folded.and_then(|digits| folded::decode(digits, scratch));
        extension.and_then(|reader| self.with_extension(reader)).unwrap_or(self)
    }

    /// Reads an assignment's userData, which is the extension alone.
    pub fn read_assigned(bytes: &'a [u8]) -> Option<Self> {
        Self::default().with_extension(Reader::new(bytes))
    }

    fn read_sticky(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes);
        let list = reader.partitions()?;
        let (folded, rest) = folded::split(list).unzip();
        let data = Self { previous: rest.or(Some(list)), folded, ..Self::default() };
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
                    let is_nearest = field.array().map(|[flag]| flag != 0);
                    self.settings = Some(Settings { locality, spread, is_nearest });
                }
                PREVIOUS => self.previous = Some(field.partitions()?),
                MUST_REJOIN => self.must_rejoin = true,
                HOST => self.host = str::from_utf8(field.rest()).ok(),
                ROUND_TWO_FOLLOWS => self.round_two_follows = true,
                UNSEEN => self.unseen = Some(field.partitions()?),
                SIZES => self.sizes = Some(field.partitions()?),
                CAUSE => {
                    let mut next = || field.array().and_then(|[code]| Cause::of_code(code));
                    (self.cause, self.first_cause) = (next(), next());
                }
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
    sizes: &[(&str, i32)],
    causes: Option<(Cause, Option<Cause>)>,
    out: &mut Vec<u8>,
) {
    let put_own_fields = |out: &mut Vec<u8>| {
        let Settings { locality, spread, is_nearest } = options.into();
        put_field(out, WEIGHT, |out| out.extend((options.weight as i16).to_be_bytes()));
        put_field(out, SETTINGS, |out| out.extend([locality, spread, u8::from(is_nearest == Some(true))]));
        if let Some(host) = options.host.name() {
            put_field(out, HOST, |out| out.extend(host.as_bytes()));
        }
        if let Some((cause, first)) = causes {
            put_field(out, CAUSE, |out| out.extend([cause].into_iter().chain(first).map(|it| it as u8)));
        }
        if !sizes.is_empty() {
            let most = if options.strategy == Strategy::Sticky { MOST_FOLDED_SIZES } else { usize::MAX };
            put_field(out, SIZES, |out| put_partitions(out, &sizes[..sizes.len().min(most)], |topic| topic));
        }
    };
    if options.strategy == Strategy::Sticky {
        // Java's `sticky` layout has its own place for `previous`, where a stock leader looks.
        folded::put_list(out, |out| put_extension(out, put_own_fields), previous);
        return out.extend(generation.to_be_bytes());
    }
    out.extend(generation.to_be_bytes());
    put_extension(out, |out| {
        put_own_fields(out);
        if !previous.is_empty() {
            put_field(out, PREVIOUS, |out| put_partitions(out, previous, |topic| topic));
        }
    });
}

/// Appends what a member needs when round two follows.
pub(crate) fn write_assignment_user_data<'a, T: Copy + PartialEq>(
    withheld_from_home: &[(T, i32)],
    name: impl Fn(T) -> &'a str,
    must_rejoin: bool,
    out: &mut Vec<u8>,
) {
    put_extension(out, |out| {
        if !withheld_from_home.is_empty() {
            put_field(out, PREVIOUS, |out| put_partitions(out, withheld_from_home, name));
        }
        if must_rejoin {
            put_field(out, MUST_REJOIN, |_| {});
        }
        put_field(out, ROUND_TWO_FOLLOWS, |_| {});
    });
}

/// Adds a request for the sizes of `topics` to an assignment that our leader wrote.
pub(crate) fn ask_for_sizes(assignment: &mut Vec<u8>, topics: &[&str]) {
    let old =
        super::read_assignment(assignment).ok().and_then(|it| it.user_data).unwrap_or_default().to_vec();
    assignment.truncate(assignment.len() - old.len() - size_of::<i32>());
    let old_fields = old.get(MAGIC.len() + 1 + size_of::<i32>()..).unwrap_or_default();
    let topics: Vec<_> = topics.iter().map(|&topic| (topic, 0)).collect();
    put_blob(assignment, |out| {
        put_extension(out, |out| {
            out.extend(old_fields);
            put_field(out, UNSEEN, |out| put_partitions(out, &topics, |topic| topic));
        });
    });
}
