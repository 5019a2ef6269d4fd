//! The strategies and their options, under the names that users type.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

pub const DEFAULT_WEIGHT: u32 = 100;
pub const MAX_WEIGHT: u32 = 10_000;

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

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::ALL.into_iter().find(|value| value.name() == text).ok_or_else(|| {
                    let known = Self::ALL.map(Self::name).join(", ");
                    Error::option(format!("unknown {} {text:?}: expected one of {known}", $key))
                })
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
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

    /// Whether the strategy honours weights, hosts and spread.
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

/// The machine that a member runs on, held inline so that [`Options`] can be copied. The empty
/// name is no host.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub strategy: Strategy,
    pub locality: Locality,
    pub spread: Spread,
    /// This member's own share, relative to the others'.
    pub weight: u32,
    /// This member's machine. Like its rack it is a fact, which no strategy refuses.
    pub host: Host,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            locality: Locality::default(),
            spread: Spread::default(),
            weight: DEFAULT_WEIGHT,
            host: Host::NONE,
        }
    }
}

impl Options {
    /// Reads `strategy`, `locality`, `spread`, `weight` and `host`, refusing anything else and
    /// anything that the strategy cannot honour.
    pub fn parse<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut options = Self::default();
        let mut wants_racks = false;
        for (key, value) in settings {
            match key {
                "strategy" => options.strategy = value.parse()?,
                "spread" => options.spread = value.parse()?,
                "host" => options.host = value.parse()?,
                "locality" => {
                    options.locality = value.parse()?;
                    wants_racks = options.locality != Locality::Off;
                }
                "weight" => {
                    let weight = value.parse().ok().filter(|&weight| is_weight(weight));
                    options.weight = weight.ok_or_else(|| Error::option(bad_weight(value)))?;
                }
                _ => {
                    let known = "strategy, locality, spread, weight, host";
                    return Err(Error::option(format!("unknown option {key:?}: expected one of {known}")));
                }
            }
        }
        let Self { strategy, locality, spread, weight, .. } = options;
        if wants_racks && !strategy.is_rack_aware() {
            return Err(strategy.refuse(format_args!("locality={locality}")));
        }
        if spread != Spread::default() && !strategy.is_sticky() {
            return Err(strategy.refuse(format_args!("spread={spread}")));
        }
        if weight != DEFAULT_WEIGHT && !strategy.is_sticky() {
            return Err(strategy.refuse(format_args!("weight={weight}")));
        }
        Ok(options)
    }
}

pub(crate) fn is_weight(weight: u32) -> bool {
    (1..=MAX_WEIGHT).contains(&weight)
}

pub(crate) fn bad_weight(weight: impl fmt::Debug) -> String {
    format!("weight {weight:?} is not a whole number from 1 to {MAX_WEIGHT}")
}
