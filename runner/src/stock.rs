//! The protocols that a migrating member keeps on offer. The client's own assignors are out of reach, so
//! the core's strategies of the same names stand in when the member leads under one.

use stickyrack_core::member::{Body, Member, Metadata, Peer};
use stickyrack_core::{Options, Result, Strategy};

pub(crate) struct Stock {
    strategies: Vec<Strategy>,
    members: Vec<Peer>,
    metadata: Metadata,
}

impl Stock {
    pub fn new(protocols: &[String], own: Strategy) -> Result<Self> {
        let mut strategies = Vec::new();
        for protocol in protocols {
            let strategy = options(protocol)?.strategy;
            if strategy != own && !strategies.contains(&strategy) {
                strategies.push(strategy);
            }
        }
        Ok(Self { strategies, members: Vec::new(), metadata: Metadata::default() })
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.strategies.iter().map(|it| it.name()).collect()
    }

    pub fn has_eager(&self) -> bool {
        self.strategies.iter().any(|it| !it.is_cooperative())
    }

    pub fn note(&mut self, body: &Body) {
        match body {
            _ if self.strategies.is_empty() => {}
            Body::Join(joined) => self.members.clone_from(&joined.members),
            Body::Metadata(metadata) => self.metadata.clone_from(metadata),
            _ => {}
        }
    }

    pub fn assign(&self, protocol: &str) -> Result<Vec<(String, Vec<u8>)>> {
        Member::assign_once(options(protocol)?, &self.members, &self.metadata)
    }
}

fn options(protocol: &str) -> Result<Options> {
    Options::parse([("strategy", protocol)])
}
