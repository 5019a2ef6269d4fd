//! Traffic over time, and the record of the busiest member. The core scores each moment from the true
//! rates; the members know only what they measure.

use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, Error, Options, Strategy};

use super::World;
use super::agenda::Step;
use crate::simulate::outcome::LoadSample;
use crate::simulate::scenario::Scenario;

/// A handover's partitions reach their members within this time, and share a sample.
const SAMPLE_DELAY_MS: u64 = 100;

pub struct LoadRecord {
    pub samples: Vec<LoadSample>,
    scorer: Assignor,
    /// The ownership's count of takes when a sample was last planned.
    takes: u64,
    is_planned: bool,
}

impl LoadRecord {
    pub fn new(scenario: &Scenario) -> Self {
        let Options { locality, costs, .. } = scenario.settings.load_options.clone();
        // Only what is owned is scored, so the quickest strategy will do.
        let options = Options { strategy: Strategy::RoundRobin, locality, costs, ..Options::default() };
        Self { samples: Vec::new(), scorer: Assignor::stateless(options), takes: 0, is_planned: false }
    }
}

impl World<'_> {
    pub(super) fn begin_window(&mut self) -> Result<(), Error> {
        let next = self.now + u64::from(self.scenario.settings.load_options.load_window_ms);
        if next < self.origin + self.scenario.duration_ms {
            self.plan(next, Step::Window);
        }
        self.traffic.draw_noise(self.now);
        self.sample()
    }

    pub(super) fn sample_if_taken(&mut self) {
        if let Some(record) = &mut self.loads
            && std::mem::replace(&mut record.takes, self.ownership.takes) != self.ownership.takes
            && !std::mem::replace(&mut record.is_planned, true)
        {
            self.plan(self.now + SAMPLE_DELAY_MS, Step::Sample);
        }
    }

    pub(super) fn take_planned_sample(&mut self) -> Result<(), Error> {
        self.loads.iter_mut().for_each(|it| it.is_planned = false);
        self.sample()
    }

    pub(super) fn sample(&mut self) -> Result<(), Error> {
        let Some((group, seats)) = self.loads.is_some().then(|| self.group_file()) else { return Ok(()) };
        let record = self.loads.as_mut().expect("it is there");
        group.load(record.scorer.begin())?;
        let rebalance = record.scorer.assign(0)?;
        let weights = group.members.iter().map(|it| it.weight.map_or(1.0, f64::from));
        let levels = rebalance.member_loads().into_iter().zip(weights).map(|(load, weight)| load.0 / weight);
        let seat =
            levels.zip(seats).filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1);
        let at_ms = self.now - self.origin;
        record.samples.pop_if(|last| last.at_ms == at_ms);
        record.samples.push(LoadSample {
            at_ms,
            seat,
            member: seat.map(|it| self.scenario.names[it].clone()),
            score: rebalance.current_score().load.unwrap_or_default(),
        });
        Ok(())
    }

    /// The group as it stands, and the seat of each of its members.
    fn group_file(&self) -> (GroupFile, Vec<usize>) {
        let (scenario, mut group) = (self.scenario, GroupFile::default());
        let mut members: Vec<_> = (self.seats.iter().zip(&scenario.names))
            .map(|(seat, name)| {
                let setup = seat.setup.as_ref().filter(|_| seat.process.is_some())?;
                Some(MemberEntry {
                    id: name.clone(),
                    rack: setup.rack.clone(),
                    weight: Some(setup.weight),
                    topics: setup.topics.iter().map(|&it| scenario.topics[it].name.clone()).collect(),
                    ..MemberEntry::default()
                })
            })
            .collect();
        for (index, topic) in scenario.topics.iter().enumerate() {
            let size = self.broker.cluster.size(index);
            if size == 0 {
                continue;
            }
            let racks = |number| topic.replicas.get(number).cloned().unwrap_or_default();
            let entry = match topic.replicas.is_empty() {
                true => TopicEntry::Count(size),
                false => TopicEntry::Replicas((0..size).map(racks).collect()),
            };
            group.topics.0.insert(topic.name.clone(), entry);
            let rates = (0..size as i32).map(|number| Some(self.traffic.rate((index, number))));
            group.loads.0.insert(topic.name.clone(), rates.collect());
            for number in 0..size as i32 {
                if let Some(member) =
                    self.ownership.holder((index, number)).and_then(|it| members[it].as_mut())
                {
                    member.owned.0.entry(topic.name.clone()).or_default().push(number.into());
                }
            }
        }
        let seats = (0..members.len()).filter(|&it| members[it].is_some()).collect();
        group.members = members.into_iter().flatten().collect();
        (group, seats)
    }
}
