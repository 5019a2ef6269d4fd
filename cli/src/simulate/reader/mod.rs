//! Checks a simulation file and makes it a scenario. Every error names its place.

mod loads;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Display;
use std::str::FromStr;

use stickyrack_core::file::{self, GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, DEFAULT_WEIGHT, Options};

use super::deploy::{Deploy, Rollout};
use super::file::{EventEntry, Kind, NameOr, SimulationFile};
use super::scenario::{Action, Claims, Event, Scenario, Setup, Topic, within};
use super::settings::Settings;

/// The simulator follows each partition and runs each member, so it takes less than `assign`.
const MOST_MEMBERS: u64 = 10_000;
const MOST_PARTITIONS: u64 = 1_000_000;

pub fn read(text: &str) -> Result<Scenario, String> {
    let mut file: SimulationFile = file::from_json(text).map_err(|error| error.to_string())?;
    let group =
        GroupFile { topics: file.topics, members: file.members, loads: file.loads, ..GroupFile::default() };
    check_group(&group)?;
    let has_claims = group.members.iter().any(|it| !it.owned.is_empty() || !it.previous.is_empty());
    let scenario = Scenario {
        topics: topics(&group, &file.events)?,
        names: Vec::new(),
        members: Vec::new(),
        claimants: has_claims.then(|| group.clone()),
        events: Vec::new(),
        strategies: named(file.strategy, "strategy")?,
        balances: named(file.balance.or(file.config.balance.take().map(NameOr::Name)), "balance")?,
        clients: file.client.map(|it| named(Some(it), "client")).transpose()?.unwrap_or_default(),
        has_loads: !group.loads.is_empty(),
        duration_ms: 0,
        settings: Settings::new(file.config, file.model)?,
        warnings: Vec::new(),
    };
    let mut reader = Reader {
        sizes: scenario.topics.iter().map(|topic| topic.initial_size).collect(),
        scenario,
        positions: BTreeMap::new(),
        present: BTreeMap::new(),
        absent: BTreeMap::new(),
        rollout: VecDeque::new(),
        version: 1,
    };
    for member in group.members {
        let setup = reader.setup(&member);
        reader.admit(member.id, &setup)?;
        reader.scenario.members.push(setup);
    }
    let mut events: Vec<_> = file.events.into_iter().enumerate().collect();
    events.sort_by_key(|(_, event)| event.at_ms);
    for (index, event) in events {
        reader.roll_out(event.at_ms.into())?;
        reader.event(event).map_err(|fault| format!("events[{index}]: {fault}"))?;
    }
    reader.roll_out(u64::MAX)?;
    reader.set_duration(file.duration_ms)?;
    reader.finish()
}

fn check_group(group: &GroupFile) -> Result<(), String> {
    group.load(Assignor::stateless(Options::default()).begin()).map_err(|error| error.to_string())
}

fn named<T>(entry: Option<NameOr<Vec<String>>>, key: &str) -> Result<Vec<T>, String>
where
    T: Default + FromStr<Err: Display>,
{
    let names = match entry {
        None => return Ok(vec![T::default()]),
        Some(NameOr::Name(name)) => vec![name],
        Some(NameOr::Whole(names)) if names.is_empty() => return Err(format!("{key}: the list is empty")),
        Some(NameOr::Whole(names)) => names,
    };
    names.iter().map(|name| name.parse().map_err(|error| format!("{key}: {error}"))).collect()
}

/// The listed topics, and those that exist only in a subscription until they grow.
fn topics(group: &GroupFile, events: &[EventEntry]) -> Result<Vec<Topic>, String> {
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
        let loads = loads::rates(group.loads.get(name).map_or(&[], |it| it));
        let loads = loads.map_err(|fault| format!("loads: {name:?}: {fault}"))?;
        Ok(Topic { name: name.clone(), initial_size, replicas, loads })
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
    /// The members that have not left, retired or crashed.
    present: BTreeMap<usize, Setup>,
    /// How each member that is not present was last set up.
    absent: BTreeMap<usize, Setup>,
    /// What a deploy has yet to do, in order, with the time of each step.
    rollout: VecDeque<(u64, Rollout)>,
    /// Of the latest deploy. Its members' names end in this.
    version: usize,
}

impl Reader {
    fn setup(&self, member: &MemberEntry) -> Setup {
        Setup {
            topics: self.subscription(&member.topics),
            instance_id: member.instance_id.clone(),
            rack: member.rack.clone(),
            host: member.host.clone(),
            weight: member.weight.unwrap_or(DEFAULT_WEIGHT),
        }
    }

    fn admit(&mut self, name: String, setup: &Setup) -> Result<usize, String> {
        let names = &mut self.scenario.names;
        let position = *self.positions.entry(name.clone()).or_insert_with(|| {
            names.push(name.clone());
            names.len() - 1
        });
        within(names.len() as u64, MOST_MEMBERS, "members")?;
        self.absent.remove(&position);
        match self.present.insert(position, setup.clone()) {
            Some(_) => Err(format!("member {name:?} is in the group already")),
            None => Ok(position),
        }
    }

    fn subscription(&self, names: &[String]) -> Vec<usize> {
        sorted(names.iter().filter_map(|name| self.scenario.topic(name)))
    }

    fn claims(&self, member: &MemberEntry) -> Option<Claims> {
        let claims = member.owned.iter().chain(member.previous.iter());
        let known = claims.filter_map(|(name, numbers)| Some((self.scenario.topic(name)?, numbers)));
        let partitions = sorted(known.flat_map(|(topic, numbers)| {
            let existing =
                numbers.iter().filter(move |&number| (0..self.sizes[topic] as i64).contains(number));
            existing.map(move |&number| (topic, number as i32))
        }));
        (!partitions.is_empty()).then(|| Claims { generation: member.generation.unwrap_or(-1), partitions })
    }

    fn member(&self, entry: &mut EventEntry) -> Result<usize, String> {
        let NameOr::Name(id) = needed(&mut entry.member, "member")? else {
            return Err("`member` must be a member's id".into());
        };
        let position = self.positions.get(&id).copied();
        position.ok_or_else(|| format!("there is no member {id:?} at {} ms", entry.at_ms))
    }

    fn event(&mut self, mut entry: EventEntry) -> Result<(), String> {
        let action = match entry.event {
            Kind::Restart => Action::Restart(self.member(&mut entry)?),
            Kind::Pause => Action::Pause(self.member(&mut entry)?),
            Kind::SlowPoll => Action::SlowPoll(self.member(&mut entry)?),
            Kind::Leave => Action::Leave(self.member(&mut entry)?),
            Kind::Retire => Action::Retire(self.member(&mut entry)?),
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
                let (setup, claims) = (self.setup(&member), self.claims(&member));
                self.scenario.options(Default::default(), &setup).map_err(|it| it.to_string())?;
                Action::Join(self.admit(member.id, &setup)?, setup, claims)
            }
            Kind::Load => {
                let (change, for_ms) = self.load_change(&mut entry)?;
                self.push(Event {
                    at_ms: entry.at_ms.into(),
                    for_ms: for_ms.into(),
                    action: Action::Load(change),
                });
                return refuse_leftover(&entry);
            }
            Kind::Deploy => return self.deploy(&mut entry).and_then(|()| refuse_leftover(&entry)),
        };
        let lasts = matches!(entry.event, Kind::Restart | Kind::Pause | Kind::SlowPoll | Kind::Failover);
        let for_ms = if lasts { needed(&mut entry.for_ms, "for_ms")? } else { 0 };
        self.push(Event { at_ms: entry.at_ms.into(), for_ms: for_ms.into(), action });
        refuse_leftover(&entry)
    }

    fn push(&mut self, event: Event) {
        match event.action {
            Action::Leave(member) | Action::Retire(member) | Action::Crash(member) => {
                self.absent.extend(self.present.remove_entry(&member));
            }
            Action::Restart(member) => self.present.extend(self.absent.remove_entry(&member)),
            Action::Subscribe(member, ref topics) => {
                if let Some(setup) = self.present.get_mut(&member).or(self.absent.get_mut(&member)) {
                    setup.topics.clone_from(topics);
                }
            }
            _ => {}
        }
        self.scenario.events.push(event);
    }

    fn deploy(&mut self, entry: &mut EventEntry) -> Result<(), String> {
        if let Some((end_ms, _)) = self.rollout.back() {
            return Err(format!("the deploy before this one runs until {end_ms} ms"));
        }
        let deploy = Deploy {
            at_ms: entry.at_ms.into(),
            surge: entry.surge.take(),
            unavailable: entry.unavailable.take(),
            startup_ms: needed(&mut entry.startup_ms, "startup_ms")?.into(),
            ready_ms: entry.ready_ms.take().unwrap_or(0).into(),
            retires: entry.retire.take().unwrap_or(false),
        };
        self.version += 1;
        self.rollout = deploy.plan(&self.present, &self.scenario.names, self.version)?;
        Ok(())
    }

    /// Takes the deploy's steps up to a time, so that later events can name its members.
    fn roll_out(&mut self, until_ms: u64) -> Result<(), String> {
        while let Some((at_ms, step)) = self.rollout.pop_front_if(|step| step.0 <= until_ms) {
            let (for_ms, action) = match step {
                Rollout::Terminate(action) => (0, action),
                Rollout::Create { name, setup, startup_ms } => {
                    let member = self.admit(name, &setup).map_err(|fault| format!("deploy: {fault}"))?;
                    (startup_ms, Action::Join(member, setup, None))
                }
            };
            self.push(Event { at_ms, for_ms, action });
        }
        Ok(())
    }

    fn topic(&self, name: &str) -> Result<usize, String> {
        self.scenario.topic(name).ok_or_else(|| format!("there is no topic {name:?}"))
    }

    fn grow(&mut self, entry: &mut EventEntry) -> Result<Action, String> {
        let name = needed(&mut entry.topic, "topic")?;
        let topic = self.topic(&name)?;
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
        within(sizes.iter().sum::<usize>() as u64, MOST_PARTITIONS, "partitions")?;
        for (topic, _) in scenario.topics.iter().zip(sizes).filter(|&(_, size)| size == 0) {
            scenario.warnings.push(format!("topic {:?} never has a partition", topic.name));
        }
        scenario.check_rejoins()?;
        Ok(scenario)
    }
}

fn refuse_leftover(entry: &EventEntry) -> Result<(), String> {
    entry.leftover().map_or(Ok(()), |key| Err(format!("this event takes no `{key}`")))
}
