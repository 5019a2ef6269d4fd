//! Where the brokers and the coordinator are, and which topics there are.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use kafka_protocol::messages::MetadataRequest;
use stickyrack_cluster::{Address, Connection, Connector, Result, Shutter};

use crate::lock;
use crate::replies::Reply;
use crate::requests::metadata_request;

/// The member hangs up sooner, as a rule. This ends a dial that it has left behind.
const LONGEST_DIAL: Duration = Duration::from_secs(60);

pub(crate) struct Directory {
    known: Mutex<Known>,
    /// For the connections that belong to no lane.
    shutter: Shutter,
}

struct Known {
    connector: Connector,
    /// From the last metadata. They serve when the bootstrap servers are down.
    brokers: Vec<Address>,
    coordinator: Option<Address>,
    /// Each search begins with another broker, since one may greet and then never answer.
    searches: usize,
}

impl Directory {
    pub fn new(connector: Connector) -> Self {
        let known = Known { connector, brokers: Vec::new(), coordinator: None, searches: 0 };
        Self { known: Mutex::new(known), shutter: Shutter::default() }
    }

    pub fn set_connector(&self, connector: Connector) {
        lock(&self.known).connector = connector;
    }

    pub fn forget_coordinator(&self) {
        lock(&self.known).coordinator = None;
    }

    pub fn shut(&self) {
        self.shutter.shut();
    }

    pub fn note(&self, reply: &Reply) {
        if let Reply::Metadata(metadata) = reply
            && !metadata.brokers.is_empty()
        {
            lock(&self.known).brokers =
                metadata.brokers.iter().map(|it| Address::new(&it.host, it.port)).collect();
        }
    }

    pub fn dial_coordinator(&self, group: &str, shutter: &Shutter) -> Result<Connection> {
        let deadline = Instant::now() + LONGEST_DIAL;
        let (connector, coordinator) = {
            let known = lock(&self.known);
            (known.connector.clone(), known.coordinator.clone())
        };
        if let Some(address) = coordinator {
            return connector.connect(&address, shutter, deadline);
        }
        let broker = self.dial_any(shutter, deadline)?;
        let address = broker.find_coordinator(group, deadline)?;
        lock(&self.known).coordinator = Some(address.clone());
        if *broker.address() == address { Ok(broker) } else { connector.connect(&address, shutter, deadline) }
    }

    pub fn list_topics(&self, create: &[&str], deadline: Instant) -> Result<Vec<String>> {
        let broker = self.dial(None, deadline)?;
        if !create.is_empty() {
            let request = metadata_request(create.iter().copied()).with_allow_auto_topic_creation(true);
            broker.call(4..=12, |_| request, deadline)?;
        }
        let all = broker.call(4..=12, |_| MetadataRequest::default().with_topics(None), deadline)?;
        Ok(all.topics.into_iter().filter_map(|topic| Some(topic.name?.to_string())).collect())
    }

    /// A connection outside the lanes: to that broker, or to any.
    pub fn dial(&self, address: Option<&Address>, deadline: Instant) -> Result<Connection> {
        let Some(address) = address else { return self.dial_any(&self.shutter, deadline) };
        let connector = lock(&self.known).connector.clone();
        connector.connect(address, &self.shutter, deadline)
    }

    fn dial_any(&self, shutter: &Shutter, deadline: Instant) -> Result<Connection> {
        let mut known = lock(&self.known);
        let connector = known.connector.clone();
        let mut addresses = connector.bootstrap().to_vec();
        addresses.extend(known.brokers.iter().filter(|it| !connector.bootstrap().contains(it)).cloned());
        let first = known.searches % addresses.len();
        addresses.rotate_left(first);
        known.searches = known.searches.wrapping_add(1);
        drop(known);
        connector.connect_any(&addresses, shutter, deadline)
    }
}
