//! A simulation that has been checked, with names made positions.

use stickyrack_core::{DEFAULT_WEIGHT, Error, Options, Strategy};

use super::ownership::Partition;
use super::settings::Settings;

pub struct Scenario {
    /// Sorted by name.
    pub topics: Vec<Topic>,
    /// The first members, then those that join.
    pub names: Vec<String>,
    /// The first members.
    pub members: Vec<Profile>,
    /// In order of time.
    pub events: Vec<Event>,
    pub strategies: Vec<Strategy>,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

pub struct Topic {
    pub name: String,
    /// 0 if it does not exist at first.
    pub initial_size: usize,
    /// The racks of the partitions that have replicas listed, counting those that it gains later.
    pub replicas: Vec<Vec<Option<String>>>,
}

/// How a member is set up.
#[derive(Clone)]
pub struct Profile {
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub weight: u32,
    /// Sorted.
    pub topics: Vec<usize>,
    pub claims: Claims,
}

/// Both lists are sorted.
#[derive(Clone)]
pub struct Claims {
    pub generation: i32,
    pub owned: Vec<Partition>,
    pub previous: Vec<Partition>,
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
    Crash(usize),
    Join(usize, Profile),
    Subscribe(usize, Vec<usize>),
    Grow(usize, usize),
    Failover,
}

impl Profile {
    pub fn subscribes_to(&self, topic: usize) -> bool {
        self.topics.binary_search(&topic).is_ok()
    }
}

impl Scenario {
    pub fn topic(&self, name: &str) -> Option<usize> {
        self.topics.binary_search_by(|topic| topic.name[..].cmp(name)).ok()
    }

    pub fn named(&self, (topic, number): Partition) -> (&str, i32) {
        (&self.topics[topic].name, number)
    }

    pub fn last_event_end_ms(&self) -> u64 {
        self.events.iter().map(|event| event.at_ms + event.for_ms).max().unwrap_or(0)
    }

    pub fn options(&self, strategy: Strategy, weight: u32) -> Result<Options, Error> {
        let weight = weight.to_string();
        let shared = self.settings.options.iter().map(|(key, value)| (*key, &value[..]));
        Options::parse(shared.chain([("strategy", strategy.name()), ("weight", &weight)]))
    }

    /// Refuses a strategy that cannot honour the options or some member's weight.
    pub fn check_strategy(&self, strategy: Strategy) -> Result<(), Error> {
        let joiners = self.events.iter().filter_map(|event| match &event.action {
            Action::Join(_, profile) => Some(profile),
            _ => None,
        });
        let weights = self.members.iter().chain(joiners).map(|profile| profile.weight);
        weights.chain([DEFAULT_WEIGHT]).try_for_each(|weight| self.options(strategy, weight).map(drop))
    }

    pub fn describe(&self, event: &Event) -> String {
        let (member, verb) = match event.action {
            Action::Restart(member) => (member, "restarts"),
            Action::Pause(member) => (member, "pauses"),
            Action::SlowPoll(member) => (member, "polls slowly"),
            Action::Leave(member) => (member, "leaves"),
            Action::Crash(member) => (member, "crashes"),
            Action::Join(member, _) => (member, "joins"),
            Action::Subscribe(member, _) => (member, "changes topics"),
            Action::Grow(topic, size) => return format!("{} grows to {size}", self.topics[topic].name),
            Action::Failover => return "the coordinator fails over".into(),
        };
        format!("{} {verb}", self.names[member])
    }
}
