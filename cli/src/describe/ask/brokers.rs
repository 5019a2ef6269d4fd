//! The cluster's brokers, with one connection to each that is asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use stickyrack_cluster::{Address, Connection, Connector, Shutter};

pub type BrokerId = i32;

struct Broker {
    address: Address,
    rack: Option<String>,
    /// A failure to connect is kept too, so that a dead broker costs one timeout and not one for each step.
    link: Mutex<Option<Result<Arc<Connection>, String>>>,
}

pub struct Brokers {
    connector: Connector,
    timeout: Duration,
    /// For what any broker can answer.
    first: Mutex<Arc<Connection>>,
    all: BTreeMap<BrokerId, Broker>,
}

impl Brokers {
    pub fn connect(connector: Connector, timeout: Duration) -> stickyrack_cluster::Result<Self> {
        let first =
            connector.connect_any(connector.bootstrap(), &Shutter::default(), Instant::now() + timeout)?;
        let mut brokers = Self { connector, timeout, first: Mutex::new(first.into()), all: BTreeMap::new() };
        brokers.refresh()?;
        Ok(brokers)
    }

    /// Learns which brokers there are now, and gives those that failed another chance.
    pub fn refresh(&mut self) -> stickyrack_cluster::Result<()> {
        let reply = self.metadata(MetadataRequest::default().with_topics(Some(Vec::new())))?;
        let mut old = std::mem::take(&mut self.all);
        for broker in reply.brokers {
            let address = Address::new(&broker.host, broker.port);
            let kept = old.remove(&broker.node_id.0).and_then(|it| it.link.into_inner().ok()??.ok());
            let link = Mutex::new(kept.filter(|it| *it.address() == address).map(Ok));
            let rack = broker.rack.map(|it| it.to_string()).filter(|it| !it.is_empty());
            self.all.insert(broker.node_id.0, Broker { address, rack, link });
        }
        Ok(())
    }

    /// From version 4 on, a request can forbid the broker to create the topics that it names.
    pub(super) fn metadata(&self, request: MetadataRequest) -> stickyrack_cluster::Result<MetadataResponse> {
        self.any()?.call(4..=12, |_| request.with_allow_auto_topic_creation(false), self.deadline())
    }

    pub(super) fn any(&self) -> stickyrack_cluster::Result<Arc<Connection>> {
        let mut first = self.first.lock().expect("a panic ends the command");
        if !first.is_usable() {
            let known = self.all.values().map(|it| &it.address);
            let addresses: Vec<_> = self.connector.bootstrap().iter().chain(known).cloned().collect();
            *first = self.connector.connect_any(&addresses, &Shutter::default(), self.deadline())?.into();
        }
        Ok(first.clone())
    }

    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = BrokerId> {
        self.all.keys().copied()
    }

    pub(super) fn rack(&self, id: BrokerId) -> Option<&str> {
        self.all.get(&id)?.rack.as_deref()
    }

    fn link(&self, id: BrokerId) -> Result<Arc<Connection>, String> {
        let broker = self.all.get(&id).ok_or_else(|| format!("broker {id} is down"))?;
        let mut link = broker.link.lock().expect("a panic ends the command");
        link.take_if(|it| it.as_ref().is_ok_and(|it| !it.is_usable()));
        let connect = || match self.connector.connect(&broker.address, &Shutter::default(), self.deadline()) {
            Ok(connection) => Ok(Arc::new(connection)),
            Err(error) => {
                Err(format!("broker {id} cannot be reached at the address that it advertises, {error}"))
            }
        };
        link.get_or_insert_with(connect).clone()
    }

    /// Sorts `items` by broker, and has `ask` put each broker's to it, all at once.
    pub(super) fn each<Item: Send + Sync, Answer: Send>(
        &self,
        items: impl IntoIterator<Item = (BrokerId, Item)>,
        ask: impl Fn(&Connection, &[Item]) -> stickyrack_cluster::Result<Answer> + Sync,
    ) -> Vec<(Vec<Item>, Result<Answer, String>)> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        items.into_iter().for_each(|(broker, item)| batches.entry(broker).or_default().push(item));
        let ask = |id, batch: Vec<Item>| {
            let answer = self.link(id).and_then(|link| ask(&link, &batch).map_err(|it| it.to_string()));
            (batch, answer)
        };
        thread::scope(|scope| {
            let threads =
                Vec::from_iter(batches.into_iter().map(|(id, batch)| scope.spawn(move || ask(id, batch))));
            threads.into_iter().map(|it| it.join().expect("a panic ends the command")).collect()
        })
    }
}
