//! `--rack RANGE=RACK`.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use super::ask::Member;

#[derive(Clone)]
pub struct RackRange {
    range: IpNet,
    rack: String,
}

impl FromStr for RackRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (range, rack) = text.split_once('=').filter(|(_, rack)| !rack.is_empty())?;
            let range = range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from)).ok()?;
            Some(Self { range, rack: rack.into() })
        };
        read().ok_or("expected an address range and a rack, such as 10.0.0.0/20=az-a")
    }
}

/// The rack that the member sends, or else that of the narrowest range with its address.
pub fn rack_of<'a>(member: &'a Member, ranges: &'a [RackRange]) -> Option<&'a str> {
    member.profile.rack.as_deref().or_else(|| {
        let address = member.address.parse::<IpAddr>().ok()?.to_canonical();
        let matching = ranges.iter().filter(|it| it.range.contains(&address));
        matching.max_by_key(|it| it.range.prefix_len()).map(|it| &*it.rack)
    })
}
