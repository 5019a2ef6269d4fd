//! userData: what stock assignors put there, and our extension behind it (see docs/formats.md).

use super::folded;
use super::loads::{Loads, Reading, put_loads};
use super::primitives::{Partitions, Reader, put_blob, put_partitions};
use crate::model::options::is_weight;
use crate::{Balance, Cause, Locality, Options, Spread, Strategy};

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
const LOADS: u8 = 10;

// The flags of `SETTINGS`. They share a byte, so that `balance=load` by itself makes no group's record longer.
const NEAREST: u8 = 1;
const BY_LOAD: u8 = 2;
const IN_ROUND_TWO: u8 = 4;

/// So many topics of the longest name fit into a folded extension.
const MOST_FOLDED_SIZES: usize = 50;
/// And beside them, so many bytes of loads.
const MOST_FOLDED_LOADS: usize = 2_000;

/// The options that only the leader applies.
///
/// `nearest` travels as `replica` and a flag. A release without it, whose default is `replica`,
/// neither reads nor writes the flag, so that two releases' defaults never count as differing.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    locality: u8,
    spread: u8,
    flags: Option<u8>,
}

impl Settings {
    fn has(self, flag: u8) -> bool {
        self.flags.is_some_and(|flags| flags & flag != 0)
    }

    pub fn is_by_load(self) -> bool {
        self.has(BY_LOAD)
    }

    /// Whether its last assignment said that round two follows. Only a member that balances by load tells.
    pub fn is_in_round_two(self) -> bool {
        self.has(IN_ROUND_TWO)
    }

    /// A value from a later release reads as the default, and so does an earlier release's default.
    pub fn options(self) -> (Locality, Spread) {
        let locality = match self.locality {
            0 if self.flags.is_some() && !self.has(NEAREST) => Locality::Replica,
            1 => Locality::Leader,
            2 => Locality::Off,
            _ => Locality::default(),
        };
        (locality, Spread::ALL.get(usize::from(self.spread)).copied().unwrap_or_default())
    }

    pub fn agree_with(self, options: &Options) -> bool {
        let ours = Self::from(options);
        (self.locality, self.spread, self.is_by_load()) == (ours.locality, ours.spread, ours.is_by_load())
            && (self.flags.is_none() || self.has(NEAREST) == ours.has(NEAREST))
    }
}

impl From<&Options> for Settings {
    fn from(options: &Options) -> Self {
        let locality = match options.locality {
            Locality::Nearest | Locality::Replica => 0,
            Locality::Leader => 1,
            Locality::Off => 2,
        };
        let nearest = NEAREST * u8::from(options.locality == Locality::Nearest);
        let by_load = BY_LOAD * u8::from(options.balance == Balance::Load);
        Self { locality, spread: options.spread as u8, flags: Some(nearest | by_load) }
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
    pub loads: Option<Loads<'a>>,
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
                    self.settings =
                        Some(Settings { locality, spread, flags: field.array().map(|[flags]| flags) });
                }
                PREVIOUS => self.previous = Some(field.partitions()?),
                MUST_REJOIN => self.must_rejoin = true,
                HOST => self.host = str::from_utf8(field.rest()).ok(),
                ROUND_TWO_FOLLOWS => self.round_two_follows = true,
                UNSEEN => self.unseen = Some(field.partitions()?),
                SIZES => self.sizes = Some(field.partitions()?),
                LOADS => {
                    let [calm_windows] = field.array()?;
                    self.loads = Some(Loads { calm_windows, list: field.partitions()? });
                }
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

/// What a member says beside its options. The lists are sorted.
pub(crate) struct Sent<'a> {
    pub generation: i32,
    pub previous: &'a [(&'a str, i32)],
    pub sizes: &'a [(&'a str, i32)],
    pub causes: Option<(Cause, Option<Cause>)>,
    pub is_in_round_two: bool,
    pub loads: &'a [(&'a str, i32, Reading)],
}

pub(crate) fn write_subscription_user_data(options: &Options, sent: &Sent, out: &mut Vec<u8>) {
    let &Sent { generation, previous, sizes, causes, is_in_round_two, loads } = sent;
    let put_own_fields = |out: &mut Vec<u8>| {
        let settings @ Settings { locality, spread, flags } = options.into();
        let flags = flags.unwrap_or(0) | (IN_ROUND_TWO * u8::from(is_in_round_two && settings.is_by_load()));
        put_field(out, WEIGHT, |out| out.extend((options.weight as i16).to_be_bytes()));
        put_field(out, SETTINGS, |out| out.extend([locality, spread, flags]));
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
        if !loads.is_empty() {
            let (start, runs) = (out.len(), loads.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1));
            let runs = runs.map(|run| (run[0].0, run[0].1, run.iter().map(|it| Some(it.2))));
            put_field(out, LOADS, |out| put_loads(out, 0, runs));
            if options.strategy == Strategy::Sticky && out.len() - start > MOST_FOLDED_LOADS {
                out.truncate(start);
            }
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

/// What a member needs when round two follows.
pub(crate) struct Handing<'a, T> {
    pub withheld_from_home: &'a [(T, i32)],
    pub must_rejoin: bool,
}

/// `loads` are the calm windows and the runs, as [`Loads`] has them.
pub(crate) fn write_assignment_user_data<'a, T: Copy + PartialEq, R: Iterator<Item = Option<Reading>>>(
    handing: Option<Handing<T>>,
    name: impl Fn(T) -> &'a str,
    loads: Option<(u8, impl Iterator<Item = (&'a str, i32, R)>)>,
    out: &mut Vec<u8>,
) {
    put_extension(out, |out| {
        if let Some(Handing { withheld_from_home, must_rejoin }) = handing {
            if !withheld_from_home.is_empty() {
                put_field(out, PREVIOUS, |out| put_partitions(out, withheld_from_home, name));
            }
            if must_rejoin {
                put_field(out, MUST_REJOIN, |_| {});
            }
            put_field(out, ROUND_TWO_FOLLOWS, |_| {});
        }
        if let Some((calm_windows, runs)) = loads {
            put_field(out, LOADS, |out| put_loads(out, calm_windows, runs));
        }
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
