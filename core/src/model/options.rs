//! The strategies and their options, under the names that users type.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Error, Result};

pub const DEFAULT_WEIGHT: u32 = 100;
pub const MAX_WEIGHT: u32 = 10_000;
const DEFAULT_LOAD_WINDOW_MS: u32 = 60_000;
const LOAD_WINDOW_MS: RangeInclusive<u64> = 100..=86_400_000;
const COST: RangeInclusive<f64> = 0.0..=1e9;

/// Declares an option's values with their names. The first is the default.
macro_rules! named_values {
    ($(#[$doc:meta])* $type:ident, $key:literal, $first:ident = $first_name:literal, $($value:ident = $name:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $type {
            #[default]
            $first,
            $($value,)*
        }

        impl $type {
            pub const ALL: [Self; [$first_name, $($name,)*].len()] = [Self::$first, $(Self::$value,)*];

            pub fn name(self) -> &'static str {
                [$first_name, $($name,)*][self as usize]
            }
        }

        impl std::str::FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::ALL.into_iter().find(|value| value.name() == text).ok_or_else(|| {
                    let known = Self::ALL.map(Self::name).join(", ");
                    Error::option(format!("unknown {} {text:?}: expected one of {known}", $key))
                })
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

pub(crate) use named_values;

named_values! {
    /// What the members get even shares of.
    Balance, "balance",
    Count = "count",
    Load = "load",
}

named_values! {
    /// How partitions are shared out. A strategy's name is also its protocol name on the wire.
    Strategy, "strategy",
    CooperativeSticky = "cooperative-sticky",
    Sticky = "sticky",
    Range = "range",
    RoundRobin = "roundrobin",
    CooperativeRange = "cooperative-range",
    CooperativeRoundRobin = "cooperative-roundrobin",
}

named_values! {
    /// Which racks count as a partition's own.
    Locality, "locality",
    Nearest = "nearest",
    Replica = "replica",
    Leader = "leader",
    Off = "off",
}

// The positions of these values travel in userData: add new ones at the end.
named_values! {
    /// Whether spreading each topic over the members comes last, or right after balance and hosts.
    Spread, "spread",
    Tiebreak = "tiebreak",
    Strict = "strict",
}

impl Strategy {
    /// Whether members keep consuming through a rebalance, so that moves need a handover.
    pub fn is_cooperative(self) -> bool {
        matches!(self, Self::CooperativeSticky | Self::CooperativeRange | Self::CooperativeRoundRobin)
    }

    /// Whether the strategy honours weights, hosts, spread and loads.
    pub fn is_sticky(self) -> bool {
        matches!(self, Self::CooperativeSticky | Self::Sticky)
    }

    /// Whether the strategy honours locality.
    pub fn is_rack_aware(self) -> bool {
        !matches!(self, Self::RoundRobin | Self::CooperativeRoundRobin)
    }

    pub(crate) fn refuse(self, setting: impl fmt::Display) -> Error {
        Error::option(format!("the {self} strategy cannot honour {setting}"))
    }
}

/// The machine that a member runs on, which must fit one length byte. The empty name is no host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Host {
    len: u8,
    bytes: [u8; u8::MAX as usize],
}

impl Host {
    pub const NONE: Self = Self { len: 0, bytes: [0; u8::MAX as usize] };

    pub fn name(&self) -> Option<&str> {
        str::from_utf8(&self.bytes[..self.len.into()]).ok().filter(|name| !name.is_empty())
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let too_long = |_| Error::option(format!("a host of {} bytes is longer than 255", name.len()));
        let mut host = Self { len: name.len().try_into().map_err(too_long)?, ..Self::NONE };
        host.bytes[..name.len()].copy_from_slice(name.as_bytes());
        Ok(host)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// One consumer's settings. Build them with [`Options::parse`] wherever they come from a user.
///
/// Where a strategy ignores racks, `locality` only says how its remote partitions are counted.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub strategy: Strategy,
    pub locality: Locality,
    pub spread: Spread,
    /// This member's own share, relative to the others'.
    pub weight: u32,
    /// This member's machine. Like its rack it is a fact, which no strategy refuses.
    pub host: Host,
    pub balance: Balance,
    /// What a record of each topic costs, where that is not 1. Sorted.
    pub costs: Vec<(String, f64)>,
    pub load_window_ms: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            locality: Locality::default(),
            spread: Spread::default(),
            weight: DEFAULT_WEIGHT,
            host: Host::NONE,
            balance: Balance::default(),
            costs: Vec::new(),
            load_window_ms: DEFAULT_LOAD_WINDOW_MS,
        }
    }
}

impl Options {
    /// Reads each field under its name, refusing anything else and anything that the strategy cannot
    /// honour. `costs` is a list such as `orders:2.5,audit:0.1`.
    pub fn parse<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut options = Self::default();
        let mut wants_racks = false;
        for (key, value) in settings {
            match key {
                "strategy" => options.strategy = value.parse()?,
                "spread" => options.spread = value.parse()?,
                "host" => options.host = value.parse()?,
                "balance" => options.balance = value.parse()?,
                "costs" => options.costs = parse_costs(value)?,
                "load_window_ms" => options.load_window_ms = whole_number(key, value, LOAD_WINDOW_MS)? as u32,
                "locality" => {
                    options.locality = value.parse()?;
                    wants_racks = options.locality != Locality::Off;
                }
                "weight" => {
                    let weight = value.parse().ok().filter(|&weight| is_weight(weight));
                    options.weight = weight.ok_or_else(|| Error::option(bad_weight(value)))?;
                }
                _ => {
                    let known = "strategy, locality, spread, weight, host, balance, costs, load_window_ms";
                    return Err(Error::option(format!("unknown option {key:?}: expected one of {known}")));
                }
            }
        }
        let Self { strategy, locality, spread, weight, balance, .. } = options;
        if wants_racks && !strategy.is_rack_aware() {
            return Err(strategy.refuse(format_args!("locality={locality}")));
        }
        if spread != Spread::default() && !strategy.is_sticky() {
            return Err(strategy.refuse(format_args!("spread={spread}")));
        }
        if weight != DEFAULT_WEIGHT && !strategy.is_sticky() {
            return Err(strategy.refuse(format_args!("weight={weight}")));
        }
        match balance {
            Balance::Load if !strategy.is_sticky() => Err(strategy.refuse("balance=load")),
            Balance::Load if spread != Spread::default() => Err(Error::option(format!(
                "balance=load cannot honour spread={spread}, which counts partitions"
            ))),
            Balance::Count if !options.costs.is_empty() => Err(Error::option("costs need balance=load")),
            Balance::Count if options.load_window_ms != DEFAULT_LOAD_WINDOW_MS => {
                Err(Error::option("a load window needs balance=load"))
            }
            _ => Ok(options),
        }
    }

    pub(crate) fn cost(&self, topic: &str) -> f64 {
        self.costs.binary_search_by(|(it, _)| (**it).cmp(topic)).map_or(1.0, |index| self.costs[index].1)
    }
}

/// Kafka allows neither separator in a topic's name.
fn parse_costs(text: &str) -> Result<Vec<(String, f64)>> {
    let mut costs = std::collections::BTreeMap::new();
    for entry in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
        let Some((topic, cost)) = entry.split_once([':', '=']).map(|(a, b)| (a.trim(), b.trim())) else {
            return Err(Error::option(format!("costs has {entry:?}: expected TOPIC:NUMBER")));
        };
        let Some(number) = cost.parse().ok().filter(|it| COST.contains(it)) else {
            let most = COST.end();
            return Err(Error::option(format!(
                "the cost {cost:?} of {topic:?} is not a number from 0 to {most}"
            )));
        };
        if costs.insert(topic.to_owned(), f64::abs(number)).is_some() {
            return Err(Error::option(format!("costs has {topic:?} twice")));
        }
    }
    Ok(Vec::from_iter(costs))
}

pub(crate) fn whole_number(key: &str, text: &str, range: RangeInclusive<u64>) -> Result<u64> {
    text.parse().ok().filter(|it| range.contains(it)).ok_or_else(|| {
        Error::option(format!(
            "{key} {text:?} is not a whole number from {} to {}",
            range.start(),
            range.end()
        ))
    })
}

pub(crate) fn is_weight(weight: u32) -> bool {
    (1..=MAX_WEIGHT).contains(&weight)
}

pub(crate) fn bad_weight(weight: impl fmt::Debug) -> String {
    format!("weight {weight:?} is not a whole number from 1 to {MAX_WEIGHT}")
}
