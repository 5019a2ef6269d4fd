//! Where a broker listens.

use std::fmt::{self, Display};
use std::net::Ipv6Addr;

use crate::{Error, Result};

/// librdkafka's, for an address that names none.
const DEFAULT_PORT: u16 = 9092;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// From the fields of a reply.
    pub fn new(host: &str, port: i32) -> Self {
        Self { host: host.into(), port: port.try_into().unwrap_or(0) }
    }

    /// Reads `[SCHEME://]HOST[:PORT]`. A scheme may not promise security that `protocol` lacks.
    pub(crate) fn parse(text: &str, protocol: &str) -> Result<Self> {
        if text.contains('@') {
            return Err(Error::settings("an address cannot hold a login: use the sasl settings"));
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let scheme = scheme.to_ascii_uppercase();
        if ["SSL", "SASL"].iter().any(|layer| scheme.contains(layer) && !protocol.contains(layer)) {
            return Err(Error::settings(format!("{text:?} does not match security.protocol={protocol}")));
        }
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if !rest.ends_with(']') => (host, port.parse().ok()),
            _ => (rest, Some(DEFAULT_PORT)),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_host = !host.is_empty() && (!host.contains(':') || host.parse::<Ipv6Addr>().is_ok());
        match port {
            Some(port @ 1..) if is_host => Ok(Self { host: host.into(), port }),
            _ => Err(Error::settings(format!("{text:?} is not HOST:PORT"))),
        }
    }
}

impl Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}
