//! A simulation that has been checked, with names made positions.

use std::collections::BTreeMap;

use stickyrack_core::file::GroupFile;
use stickyrack_core::member::Position;
use stickyrack_core::{Assignor, Balance, DEFAULT_WEIGHT, Error, Options, Strategy};

use super::ownership::Partition;
use super::settings::{Client, Settings};
use super::traffic::Change;
use crate::table::grouped;

/// Where the simulator has to send each one.
pub const MOST_HEARTBEATS: u64 = 100_000_000;
/// Every member takes part in every rebalance, at some tens of microseconds each.
const MOST_REJOINS: u64 = 1_000_000;

/// What one run of a scenario is played under.
#[derive(Clone, Copy)]
pub struct Variant {
    pub strategy: Strategy,
    pub balance: Balance,
    pub client: Client,
}

pub struct Scenario {
    /// Sorted by name.
    pub topics: Vec<Topic>,
    /// The first members, then those that join.
    pub names: Vec<String>,
    /// The first members.
    pub members: Vec<Setup>,
    /// The first members as the file has them, if any claims a partition.
    pub claimants: Option<GroupFile>,
    /// In order of time.
    pub events: Vec<Event>,
    pub strategies: Vec<Strategy>,
    pub balances: Vec<Balance>,
    /// Empty if the file names none.
    pub clients: Vec<Client>,
    pub has_loads: bool,
    /// It runs for this long at least, and past its last event.
    pub duration_ms: u64,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

pub struct Topic {
    pub name: String,
    /// 0 if it does not exist at first.
    pub initial_size: usize,
    /// The racks of the partitions that have replicas listed, counting those that it gains later.
    pub replicas: Vec<Vec<Option<String>>>,
    /// Its first rates, if the file has any.
    pub loads: Vec<f64>,
}

/// How a member is set up.
#[derive(Clone)]
pub struct Setup {
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub host: Option<String>,
    pub weight: u32,
    /// Sorted.
    pub topics: Vec<usize>,
}

/// What a member held before it joins.
#[derive(Clone)]
pub struct Claims {
    pub generation: i32,
    pub partitions: Vec<Partition>,
}

pub struct Event {
    pub at_ms: u64,
    pub for_ms: u64,
    pub action: Action,
}

/// The first number is a member's position, or for `Grow` a topic's.
pub enum Action {
    Restart(usize),
    Pause(usize),
    SlowPoll(usize),
    Leave(usize),
    Retire(usize),
    Crash(usize),
    /// Its process starts when the event ends.
    Join(usize, Setup, Option<Claims>),
    Subscribe(usize, Vec<usize>),
    Grow(usize, usize),
    Failover,
    Load(Change),
}

impl Action {
    /// `None` if it happens to the cluster.
    pub fn member(&self) -> Option<usize> {
        match *self {
            Self::Restart(member)
            | Self::Pause(member)
            | Self::SlowPoll(member)
            | Self::Leave(member)
            | Self::Retire(member)
            | Self::Crash(member)
            | Self::Join(member, ..)
            | Self::Subscribe(member, _) => Some(member),
            Self::Grow(..) | Self::Failover | Self::Load(_) => None,
        }
    }
}

impl Scenario {
    pub fn topic(&self, name: &str) -> Option<usize> {
        self.topics.binary_search_by(|topic| topic.name[..].cmp(name)).ok()
    }

    pub fn named(&self, (topic, number): Partition) -> (&str, i32) {
        (&self.topics[topic].name, number)
    }

    pub fn partition(&self, position: &Position) -> Partition {
        (self.topic(&position.topic).expect("members read only the scenario's topics"), position.partition)
    }

    pub fn last_event_end_ms(&self) -> u64 {
        self.events.iter().map(|event| event.at_ms + event.for_ms).max().unwrap_or(0)
    }

    pub fn options(&self, way: (Strategy, Balance), setup: &Setup) -> Result<Options, Error> {
        self.options_with(way, setup.weight, setup.host.as_deref().unwrap_or_default())
    }

    fn options_with(
        &self,
        (strategy, balance): (Strategy, Balance),
        weight: u32,
        host: &str,
    ) -> Result<Options, Error> {
        let weight = weight.to_string();
        let shared = self.settings.options(balance);
        Options::parse(shared.chain([("strategy", strategy.name()), ("weight", &weight), ("host", host)]))
    }

    /// For each of the first members, where the strategy would lead from the file's claims. A member
    /// starts with nothing in its hands, so it is given that as what it held last.
    pub fn first_claims(&self, strategy: Strategy) -> Result<Vec<Option<Claims>>, Error> {
        let Some(group) = &self.claimants else { return Ok(vec![None; self.members.len()]) };
        let mut assignor =
            Assignor::stateless(self.options_with((strategy, Balance::Count), DEFAULT_WEIGHT, "")?);
        group.load(assignor.begin())?;
        let rebalance = assignor.assign(0)?;
        let claims = (0..self.members.len()).map(|member| {
            let partitions = rebalance.target(member);
            let partitions =
                partitions.filter_map(|it| Some((self.topic(rebalance.topic_name(it.0))?, it.1)));
            Some(Claims { generation: 0, partitions: partitions.collect() })
        });
        Ok(claims.collect())
    }

    /// Refuses a strategy that cannot honour the options or some member's weight.
    pub fn check_strategy(&self, way: (Strategy, Balance)) -> Result<(), Error> {
        let joiners = self.events.iter().filter_map(|event| match &event.action {
            Action::Join(_, setup, _) => Some(setup),
            _ => None,
        });
        self.options_with(way, DEFAULT_WEIGHT, "")?;
        self.members.iter().chain(joiners).try_for_each(|setup| self.options(way, setup).map(drop))
    }

    /// Refuses a client whose heartbeat does not fit the session, or the simulator.
    pub fn check_client(&self, client: Client) -> Result<(), String> {
        let (session_ms, heartbeat_ms) = (self.settings.session_ms, self.settings.heartbeat_ms(client));
        if heartbeat_ms >= session_ms {
            return Err(format!(
                "config: heartbeat.interval.ms ({heartbeat_ms}) must be below session.timeout.ms ({session_ms})"
            ));
        }
        if self.settings.is_regular(client) {
            return Ok(());
        }
        let span_ms = self.duration_ms + self.settings.noticing_ms();
        within(self.names.len() as u64 * (span_ms / heartbeat_ms), MOST_HEARTBEATS, "heartbeats")
    }

    /// Refuses events that would make too many members rejoin too often. Events in one second share a rebalance.
    pub fn check_rejoins(&self) -> Result<(), String> {
        let mut is_static = Vec::from_iter(self.members.iter().map(|it| it.instance_id.is_some()));
        is_static.resize(self.names.len(), false);
        let (mut size, mut sizes) = (self.members.len() as u64, BTreeMap::new());
        for Event { at_ms, for_ms, action } in &self.events {
            let (start, end) = (at_ms / 1000, (at_ms + for_ms) / 1000);
            let is_brief = *for_ms < self.settings.session_ms;
            let seconds = match *action {
                Action::Failover | Action::Load(_) => continue,
                Action::Restart(member) if is_brief && is_static[member] => continue,
                Action::Pause(_) if is_brief => continue,
                Action::SlowPoll(_) if *for_ms < self.settings.max_poll_ms => continue,
                Action::Join(member, ref setup, _) => {
                    (size, is_static[member]) = (size + 1, setup.instance_id.is_some());
                    [end, end]
                }
                Action::Leave(_) | Action::Retire(_) | Action::Crash(_) => {
                    size = size.saturating_sub(1);
                    [start, start]
                }
                _ => [start, end],
            };
            sizes.extend(seconds.map(|second| (second, size)));
        }
        within(sizes.values().sum(), MOST_REJOINS, "rejoins").map_err(|fault| {
            let (times, members) = (grouped(sizes.len()), grouped(sizes.values().max().unwrap_or(&0)));
            format!(
                "{fault}: its events start a rebalance {times} times, among up to {members} members. \
                 Play fewer of them, or several at once"
            )
        })
    }

    pub fn describe(&self, event: &Event) -> String {
        let (member, verb) = match event.action {
            Action::Restart(member) => (member, "restarts"),
            Action::Pause(member) => (member, "pauses"),
            Action::SlowPoll(member) => (member, "polls slowly"),
            Action::Leave(member) => (member, "leaves"),
            Action::Retire(member) => (member, "retires"),
            Action::Crash(member) => (member, "crashes"),
            Action::Join(member, ..) if event.for_ms > 0 => (member, "starts up"),
            Action::Join(member, ..) => (member, "joins"),
            Action::Subscribe(member, _) => (member, "changes topics"),
            Action::Grow(topic, size) => return format!("{} grows to {size}", self.topics[topic].name),
            Action::Failover => return "the coordinator fails over".into(),
            Action::Load(Change::Set(topic, _)) => {
                return format!("{} has new loads", self.topics[topic].name);
            }
            Action::Load(Change::Scale { factor, topic, partition }) => {
                let topic = topic.map_or("all load", |it| &self.topics[it].name);
                let partition = partition.map(|it| format!(" {it}")).unwrap_or_default();
                return format!("{topic}{partition} times {factor}");
            }
        };
        format!("{} {verb}", self.names[member])
    }
}

pub fn within(count: u64, limit: u64, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("the simulation is over the limit of {} {what}", grouped(limit)));
    }
    Ok(())
}
