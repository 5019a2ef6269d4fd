//! Facts from the brokers. Each step asks all brokers at once, about all groups at once. A step that is
//! refused leaves its facts out, with a note.

mod brokers;
mod coordinators;
mod followers;
mod groups;
mod offsets;
mod topics;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use brokers::Brokers;
pub use groups::{Group, Member, Protocol, Trouble, groups};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
pub use topics::{Partition, Topics};

/// Partition numbers by topic, sorted.
pub type Share = BTreeMap<String, Vec<i32>>;

pub struct Survey {
    pub groups: Vec<Group>,
    /// Why a group that was asked for is not among them.
    pub failures: Vec<String>,
    pub topics: Topics,
    /// Whether consumers that name their rack are served by followers, if that can be told.
    pub follower_fetching: Option<bool>,
    pub notes: Vec<String>,
}

/// A coordinator that is moving or a group that is rebalancing is given this long to settle.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn survey(brokers: &Brokers, named: &[String], sample: Duration) -> Result<Survey, String> {
    let started = Instant::now();
    let (mut groups, troubles) = loop {
        let (groups, troubles) = groups::groups(brokers, named);
        let may_pass = troubles.iter().any(|it| matches!(it, Trouble::Passing(_)))
            || !named.is_empty() && groups.iter().any(Group::is_hidden_by_rebalance);
        if !may_pass || started.elapsed() > PATIENCE {
            break (groups, troubles);
        }
        sleep(Duration::from_millis(200));
    };
    let mut notes = Notes::default();
    // Commits come before the ends, so that no lag is negative.
    offsets::add_committed(brokers, &mut groups, &mut notes);
    let names: BTreeSet<_> = groups.iter().flat_map(Group::topics).collect();
    let mut topics = topics::describe(brokers, &names, &mut notes)?;
    offsets::add_ends(brokers, &mut topics, &mut notes);
    if !sample.is_zero() {
        let read = groups.iter().flat_map(|it| &it.members).flat_map(|it| &it.profile.topics);
        traffic::add_rates(brokers, &mut topics, &read.map(String::as_str).collect(), sample, &mut notes);
    }
    let follower_fetching = followers::detect(brokers, &topics, &mut notes);
    let failures = BTreeSet::from_iter(troubles.iter().map(Trouble::to_string)).into_iter().collect();
    Ok(Survey { groups, failures, topics, follower_fetching, notes: notes.sentences() })
}

/// What could not be learnt: each cause, with the names that it struck.
#[derive(Default)]
struct Notes(BTreeMap<String, BTreeSet<String>>);

impl Notes {
    fn add(&mut self, cause: String, name: Option<&str>) {
        self.0.entry(cause).or_default().extend(name.map(str::to_owned));
    }

    fn sentences(self) -> Vec<String> {
        let sentence = |(cause, names): (String, BTreeSet<String>)| match names.is_empty() {
            true => cause,
            false => format!("{cause}: {}", super::findings::some_of(&names)),
        };
        self.0.into_iter().map(sentence).collect()
    }
}

fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}

/// An error code in words. `right` is the operation that the request needs.
fn refusal(code: i16, right: &str) -> String {
    match ResponseError::try_from_code(code) {
        Some(ResponseError::TopicAuthorizationFailed) => format!("no {right} right on the topic"),
        Some(ResponseError::GroupAuthorizationFailed) => format!("no {right} right on the group"),
        Some(ResponseError::ClusterAuthorizationFailed) => format!("no {right} right on the cluster"),
        Some(error) => format!("the broker answered {error}"),
        None => "no error".into(),
    }
}
