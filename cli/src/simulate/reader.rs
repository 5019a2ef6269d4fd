//! Checks a simulation file and makes it a scenario. Every error names its place.

use std::collections::{BTreeMap, BTreeSet};

use stickyrack_core::file::{self, ByTopic, GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, DEFAULT_WEIGHT, Options, Strategy};

use super::file::{EventEntry, Kind, NameOr, SimulationFile};
use super::ownership::Partition;
use super::scenario::{Action, Claims, Event, Profile, Scenario, Topic};
use super::settings::Settings;
use crate::table::grouped;

/// The simulator follows each partition and sends each heartbeat, so it takes less than `assign`.
const MOST_MEMBERS: u64 = 10_000;
const MOST_PARTITIONS: u64 = 1_000_000;
const MOST_HEARTBEATS: u64 = 100_000_000;

pub fn read(text: &str) -> Result<Scenario, String> {
    let file: SimulationFile = file::from_json(text).map_err(|error| error.to_string())?;
    let group = GroupFile { topics: file.topics, members: file.members };
    check_group(&group)?;
    let scenario = Scenario {
        topics: topics(&group, &file.events),
        names: Vec::new(),
        members: Vec::new(),
        events: Vec::new(),
        strategies: strategies(file.strategy)?,
        settings: Settings::new(file.config, file.model)?,
        warnings: Vec::new(),
    };
    let mut reader = Reader {
        sizes: scenario.topics.iter().map(|topic| topic.initial_size).collect(),
        scenario,
        positions: BTreeMap::new(),
        present: BTreeSet::new(),
    };
    for member in group.members {
        let (_, profile) = reader.join(member)?;
        reader.scenario.members.push(profile);
    }
    let mut events: Vec<_> = file.events.into_iter().enumerate().collect();
    events.sort_by_key(|(_, event)| event.at_ms);
    for (index, event) in events {
        let event = reader.event(event).map_err(|fault| format!("events[{index}]: {fault}"))?;
        reader.scenario.events.push(event);
    }
    reader.finish()
}

fn check_group(group: &GroupFile) -> Result<(), String> {
    group.load(Assignor::stateless(Options::default()).begin()).map_err(|error| error.to_string())
}

fn strategies(entry: Option<NameOr<Vec<String>>>) -> Result<Vec<Strategy>, String> {
    let names = match entry {
        None => return Ok(vec![Strategy::default()]),
        Some(NameOr::Name(name)) => vec![name],
        Some(NameOr::Whole(names)) if names.is_empty() => return Err("strategy: the list is empty".into()),
        Some(NameOr::Whole(names)) => names,
    };
    names.iter().map(|name| name.parse().map_err(|error| format!("strategy: {error}"))).collect()
}

/// The listed topics, and those that exist only in a subscription until they grow.
fn topics(group: &GroupFile, events: &[EventEntry]) -> Vec<Topic> {
    let joiners = events.iter().filter_map(|event| match &event.member {
        Some(NameOr::Whole(member)) => Some(member),
        _ => None,
    });
    let mut names: BTreeSet<_> = group.topics.keys().collect();
    names.extend(group.members.iter().chain(joiners).flat_map(|member| &member.topics));
    names.extend(events.iter().flat_map(|event| event.topics.iter().flatten()));
    let topics = names.into_iter().map(|name| {
        let (initial_size, replicas) =
            group.topics.get(name).cloned().map(size_and_racks).unwrap_or_default();
        Topic { name: name.clone(), initial_size, replicas }
    });
    topics.collect()
}

fn size_and_racks(entry: TopicEntry) -> (usize, Vec<Vec<Option<String>>>) {
    match entry {
        TopicEntry::Count(size) => (size, Vec::new()),
        TopicEntry::Replicas(replicas) => (replicas.len(), replicas),
    }
}

fn needed<T>(value: &mut Option<T>, key: &str) -> Result<T, String> {
    value.take().ok_or_else(|| format!("this event needs `{key}`"))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The scenario so far, and the state of the group at the time of its last event.
struct Reader {
    scenario: Scenario,
    sizes: Vec<usize>,
    positions: BTreeMap<String, usize>,
    /// The members that have neither left nor crashed.
    present: BTreeSet<usize>,
}

impl Reader {
    fn join(&mut self, member: MemberEntry) -> Result<(usize, Profile), String> {
        let names = &mut self.scenario.names;
        let position = *self.positions.entry(member.id.clone()).or_insert_with(|| {
            names.push(member.id.clone());
            names.len() - 1
        });
        if !self.present.insert(position) {
            return Err(format!("member {:?} is in the group already", member.id));
        }
        let profile = Profile {
            topics: self.subscription(&member.topics),
            claims: Claims {
                generation: member.generation.unwrap_or(-1),
                owned: self.claims(&member.owned),
                previous: self.claims(&member.previous),
            },
            instance_id: member.instance_id,
            rack: member.rack,
            weight: member.weight.unwrap_or(DEFAULT_WEIGHT),
        };
        Ok((position, profile))
    }

    fn subscription(&self, names: &[String]) -> Vec<usize> {
        sorted(names.iter().filter_map(|name| self.scenario.topic(name)))
    }

    fn claims(&self, claims: &ByTopic<Vec<i64>>) -> Vec<Partition> {
        let known = claims.iter().filter_map(|(name, numbers)| Some((self.scenario.topic(name)?, numbers)));
        sorted(known.flat_map(|(topic, numbers)| {
            let existing =
                numbers.iter().filter(move |&number| (0..self.sizes[topic] as i64).contains(number));
            existing.map(move |&number| (topic, number as i32))
        }))
    }

    fn member(&self, entry: &mut EventEntry) -> Result<usize, String> {
        let NameOr::Name(id) = needed(&mut entry.member, "member")? else {
            return Err("`member` must be a member's id".into());
        };
        let position = self.positions.get(&id).copied();
        position.ok_or_else(|| format!("there is no member {id:?} at {} ms", entry.at_ms))
    }

    fn event(&mut self, mut entry: EventEntry) -> Result<Event, String> {
        let action = match entry.event {
            Kind::Restart => Action::Restart(self.member(&mut entry)?),
            Kind::Pause => Action::Pause(self.member(&mut entry)?),
            Kind::SlowPoll => Action::SlowPoll(self.member(&mut entry)?),
            Kind::Leave => Action::Leave(self.member(&mut entry)?),
            Kind::Crash => Action::Crash(self.member(&mut entry)?),
            Kind::Failover => Action::Failover,
            Kind::Subscribe => {
                let topics = self.subscription(&needed(&mut entry.topics, "topics")?);
                Action::Subscribe(self.member(&mut entry)?, topics)
            }
            Kind::Grow => self.grow(&mut entry)?,
            Kind::Join => {
                let NameOr::Whole(member) = needed(&mut entry.member, "member")? else {
                    return Err("`member` must be a whole member, with `id` and `topics`".into());
                };
                let (position, profile) = self.join(member)?;
                self.scenario.options(Strategy::default(), profile.weight).map_err(|it| it.to_string())?;
                Action::Join(position, profile)
            }
        };
        match action {
            Action::Leave(member) | Action::Crash(member) => self.present.remove(&member),
            Action::Restart(member) => self.present.insert(member),
            _ => false,
        };
        let lasts = matches!(entry.event, Kind::Restart | Kind::Pause | Kind::SlowPoll | Kind::Failover);
        let for_ms = if lasts { needed(&mut entry.for_ms, "for_ms")? } else { 0 };
        match entry.leftover() {
            Some(key) => Err(format!("this event takes no `{key}`")),
            None => Ok(Event { at_ms: entry.at_ms.into(), for_ms: for_ms.into(), action }),
        }
    }

    fn grow(&mut self, entry: &mut EventEntry) -> Result<Action, String> {
        let name = needed(&mut entry.topic, "topic")?;
        let topic = self.scenario.topic(&name).ok_or_else(|| format!("there is no topic {name:?}"))?;
        let (size, racks) = size_and_racks(needed(&mut entry.partitions, "partitions")?);
        let old_size = std::mem::replace(&mut self.sizes[topic], size);
        if size <= old_size {
            return Err(format!("`partitions` is the new total, and {name:?} has {old_size} already"));
        }
        within(size as u64, MOST_PARTITIONS, "partitions")?;
        if !racks.is_empty() {
            let replicas = &mut self.scenario.topics[topic].replicas;
            replicas.resize(old_size, Vec::new());
            replicas.extend(racks.into_iter().skip(old_size));
        }
        Ok(Action::Grow(topic, size))
    }

    fn finish(self) -> Result<Scenario, String> {
        let Self { mut scenario, sizes, .. } = self;
        let (members, settings) = (scenario.names.len() as u64, &scenario.settings);
        within(members, MOST_MEMBERS, "members")?;
        within(sizes.iter().sum::<usize>() as u64, MOST_PARTITIONS, "partitions")?;
        let span_ms = scenario.last_event_end_ms() + settings.session_ms + settings.metadata_age_ms;
        within(members * (span_ms / settings.heartbeat_ms), MOST_HEARTBEATS, "heartbeats")?;
        for (topic, _) in scenario.topics.iter().zip(sizes).filter(|&(_, size)| size == 0) {
            scenario.warnings.push(format!("topic {:?} never has a partition", topic.name));
        }
        Ok(scenario)
    }
}

fn within(count: u64, limit: u64, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("the simulation is over the limit of {} {what}", grouped(limit)));
    }
    Ok(())
}
