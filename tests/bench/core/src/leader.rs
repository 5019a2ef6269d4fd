//! The span that is timed: from metadata and subscription bytes to assignment bytes.

use stickyrack_core::{Assignor, Options, RackId, Rebalance};

use crate::random::Random;
use crate::workload::{Event, Shares, Workload, host_name, member_id, rack_name, topic_name};

/// What a leader has in hand when JoinGroup returns.
pub struct Round<'a> {
    workload: &'a Workload,
    topics: Vec<String>,
    racks: Vec<String>,
    members: Vec<(String, Option<String>, Vec<u8>)>,
}

impl<'a> Round<'a> {
    /// The first `owned.len()` members take part. They are static if `is_static`.
    pub fn new(workload: &'a Workload, options: Options, owned: &Shares, is_static: bool) -> Self {
        let topics: Vec<_> = (0..workload.topics.len()).map(topic_name).collect();
        let racks: Vec<_> = (0..workload.racks).map(rack_name).collect();
        let members = workload.members.iter().zip(owned).enumerate().map(|(number, (member, owned))| {
            let host = member.host.map(host_name).unwrap_or_default().parse().expect("names are short");
            let mut assignor =
                Assignor::stateless(Options { weight: member.weight, host, ..options.clone() });
            let owned = owned.iter().map(|&(topic, partition)| (topics[topic].as_str(), partition));
            if owned.len() > 0 {
                assignor.on_assignment(11, owned.clone(), None, 0);
            }
            let subscribed = member.topics.iter().map(|&topic| topics[topic].as_str());
            let rack = member.rack.map(|rack| racks[rack].as_str());
            let kept = owned.filter(|_| options.strategy.is_cooperative());
            let mut bytes = Vec::new();
            assignor.write_subscription(subscribed, rack, kept, &mut bytes).expect("names are short");
            (member_id(number), is_static.then(|| format!("pod-{number}")), bytes)
        });
        Self { workload, members: members.collect(), topics, racks }
    }
}

pub struct Leader {
    pub assignor: Assignor,
    options: Options,
    racks: Vec<RackId>,
    replicas: Vec<RackId>,
    assignments: Vec<u8>,
}

impl Leader {
    pub fn new(options: Options) -> Self {
        Self {
            assignor: Assignor::new(options.clone()),
            options,
            racks: Vec::new(),
            replicas: Vec::new(),
            assignments: Vec::new(),
        }
    }

    pub fn lead(&mut self, round: &Round) -> Rebalance<'_> {
        let group = self.assignor.begin();
        self.racks.clear();
        self.racks.extend(round.racks.iter().map(|name| group.rack(name)));
        for (name, topic) in round.topics.iter().zip(&round.workload.topics) {
            let id = group.add_topic(name, topic.size).expect("a valid topic");
            for (partition, racks) in topic.replicas().enumerate() {
                self.replicas.clear();
                self.replicas.extend(racks.iter().map(|&rack| self.racks[rack]));
                group.set_replicas(id, partition, &self.replicas).expect("a valid partition");
            }
        }
        for (id, instance_id, bytes) in &round.members {
            group.add_member_bytes(id, instance_id.as_deref(), bytes).expect("a valid member");
        }
        let rebalance = self.assignor.assign(0).expect("a valid group");
        self.assignments.clear();
        (0..rebalance.member_count())
            .for_each(|member| rebalance.write_assignment(member, &mut self.assignments));
        std::hint::black_box(&self.assignments);
        rebalance
    }

    /// Leads the round, and then measures traffic in which topics differ a hundredfold and one partition in
    /// twelve is hot. From then on it knows the loads, if its options ask for them.
    pub fn learn_loads(&mut self, round: &Round) {
        const WINDOW_MS: u64 = 60_000;
        self.lead(round);
        self.assignor.on_assignment(11, [], None, 0);
        for window in 0..4 {
            let asked = self.assignor.begin_to_measure(window * WINDOW_MS);
            let asked = Vec::from_iter(asked.map(|(topic, number)| (topic.clone(), number)));
            let (random, mut ends) = (&mut Random(1), Vec::new());
            for partitions in asked.chunk_by(|a, b| a.0 == b.0) {
                let usual = 1_000.0 * 100_f64.powf(random.below(101) as f64 / 100.0);
                for (topic, number) in partitions {
                    let heat = if random.below(12) == 0 { 2 + random.below(7) } else { 1 };
                    ends.push((&**topic, *number, (usual * (heat as u64 * window) as f64) as i64));
                }
            }
            self.assignor.on_ends(ends.into_iter(), false, window * WINDOW_MS);
        }
    }

    /// What the members get in one round when they own `owned`.
    pub fn play(&mut self, workload: &Workload, owned: &Shares) -> Shares {
        let rebalance = self.lead(&Round::new(workload, self.options.clone(), owned, false));
        let share =
            |member| rebalance.assignment(member).map(|(topic, number)| (topic.index(), number)).collect();
        (0..owned.len()).map(share).collect()
    }

    /// What the members own when the workload's event comes.
    pub fn start(&mut self, workload: &Workload) -> Shares {
        let mut owned = vec![Vec::new(); workload.members.len()];
        match &workload.event {
            Event::FromNothing => owned,
            Event::Owning(shares) => shares.clone(),
            Event::OneJoins => {
                owned.pop();
                let mut settled = self.play(workload, &owned);
                settled.push(Vec::new());
                settled
            }
        }
    }

    /// Plays rounds until nothing is withheld, and gives the result and their number.
    pub fn finish(&mut self, workload: &Workload, start: &Shares) -> (Shares, u32) {
        let (mut shares, mut rounds) = (self.play(workload, start), 1);
        while shares.iter().map(Vec::len).sum::<usize>() < workload.partition_count() {
            (shares, rounds) = (self.play(workload, &shares), rounds + 1);
        }
        (shares, rounds)
    }
}
