//! The figures that every form of output shows. As JSON, this is the output. `None` is "not known".

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stickyrack_core::{Balance, Score};

use super::ask::{Group, Protocol, Share, Survey};
use super::findings::{self, Finding};
use super::plan::{self, Plan, Premises};
use super::racks::rack_of;
use super::reads::Reads;

#[derive(Serialize)]
pub struct Report<'a> {
    /// Worst first.
    pub groups: Vec<GroupReport<'a>>,
    pub follower_fetching: Option<bool>,
    pub notes: &'a [String],
}

#[derive(Serialize)]
pub struct GroupReport<'a> {
    pub id: &'a str,
    pub protocol: Protocol,
    pub state: &'a str,
    pub assignor: &'a str,
    pub members: Vec<MemberReport<'a>>,
    pub hosts: Vec<HostReport<'a>>,
    pub unowned: Option<usize>,
    pub lag: Option<i64>,
    pub reads: Option<Reads>,
    pub best_reads: Option<Reads>,
    pub current: Option<Score>,
    pub best: Option<Score>,
    pub best_options: Option<BTreeMap<&'static str, &'static str>>,
    pub moves: Vec<Move<'a>>,
    /// The group under `balance=load`, if any traffic was seen.
    pub by_load: Option<ByLoad<'a>>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct ByLoad<'a> {
    pub score: Score,
    pub reads: Reads,
    pub moves: Vec<Move<'a>>,
}

#[derive(Serialize)]
pub struct MemberReport<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub instance_id: Option<&'a str>,
    pub client_id: &'a str,
    pub address: &'a str,
    pub host: &'a str,
    pub rack: Option<&'a str>,
    pub sends_rack: bool,
    pub stickyrack: bool,
    pub topics: &'a [String],
    pub assigned: &'a Share,
    pub target: Option<Share>,
    pub lag: Option<i64>,
    pub load: Option<f64>,
    pub reads: Option<Reads>,
    pub best_reads: Option<Reads>,
    pub by_load_reads: Option<Reads>,
}

#[derive(Serialize)]
pub struct HostReport<'a> {
    pub host: &'a str,
    pub racks: BTreeSet<&'a str>,
    pub members: usize,
    pub lag: Option<i64>,
    pub reads: Option<Reads>,
    pub best_reads: Option<Reads>,
    pub by_load_reads: Option<Reads>,
}

#[derive(Serialize)]
pub struct Move<'a> {
    pub topic: String,
    pub partition: i32,
    pub from: Option<&'a str>,
    pub to: &'a str,
}

fn each(share: &Share) -> impl Iterator<Item = (&str, i32)> {
    share.iter().flat_map(|(topic, numbers)| numbers.iter().map(move |&number| (&**topic, number)))
}

impl<'a> Report<'a> {
    pub fn of(survey: &'a Survey, premises: Premises<'a>) -> Self {
        let mut groups: Vec<_> =
            survey.groups.iter().map(|it| GroupReport::of(it, survey, premises)).collect();
        groups.sort_by_cached_key(|it| {
            let saved_reads =
                it.reads.zip(it.best_reads).map(|(now, best)| now.cross_zone.saturating_sub(best.cross_zone));
            let saved_bytes = it.saved_bytes_per_day().unwrap_or(0.0) as u64;
            let harm = (it.unowned.unwrap_or(0), saved_bytes, saved_reads.unwrap_or(0), it.moves.len());
            Reverse((harm, it.findings.len(), it.lag))
        });
        Self { groups, follower_fetching: survey.follower_fetching, notes: &survey.notes }
    }
}

impl<'a> GroupReport<'a> {
    fn of(group: &'a Group, survey: &'a Survey, premises: Premises<'a>) -> Self {
        let plan = Plan::of(group, &survey.topics, premises).ok();
        let current = plan.as_ref().map(|it| it.current);
        let has_loads = current.is_some_and(|it| it.load.is_some());
        // Without loads the core would count partitions, and undo what the group's leader knows.
        let plan = plan.filter(|it| has_loads || it.options.balance == Balance::Count);
        let by_load = has_loads.then(|| Plan::by_load(group, &survey.topics, premises).ok()).flatten();
        let members = members(group, survey, premises, [plan.as_ref(), by_load.as_ref()]);
        let owners: BTreeMap<_, _> = group
            .members
            .iter()
            .flat_map(|member| member.partitions().map(|it| (it, &*member.name)))
            .collect();
        let partitions = |topics: BTreeSet<&'a str>| {
            let sizes =
                topics.into_iter().map(|topic| Some((topic, survey.topics.0.get(topic)?.len() as i32)));
            let sizes = sizes.collect::<Option<Vec<_>>>()?;
            Some(sizes.into_iter().flat_map(|(topic, size)| (0..size).map(move |number| (topic, number))))
        };
        let subscribed = group.members.iter().flat_map(|it| &it.profile.topics).map(String::as_str).collect();
        let unowned = partitions(subscribed).filter(|_| !group.is_hidden_by_rebalance());
        let unowned: Option<Vec<_>> = unowned.map(|all| all.filter(|it| !owners.contains_key(it)).collect());
        let moves =
            |plan: &Plan| {
                let targets = plan.targets.iter().zip(&members);
                let targets = targets.flat_map(|(target, it)| each(target).map(|place| (place, it.name)));
                let moves = targets.filter(|(place, to)| owners.get(place) != Some(to)).map(|(place, to)| {
                    Move { topic: place.0.into(), partition: place.1, from: owners.get(&place).copied(), to }
                });
                Vec::from_iter(moves)
            };
        let mut report = Self {
            id: &group.id,
            protocol: group.protocol,
            state: &group.state,
            assignor: &group.assignor,
            hosts: hosts(&members),
            unowned: unowned.as_ref().map(Vec::len),
            lag: partitions(group.topics()).and_then(|all| lag(group, survey, all)),
            reads: members.iter().map(|it| it.reads).sum(),
            best_reads: plan.as_ref().and(members.iter().map(|it| it.best_reads).sum()),
            current,
            best: plan.as_ref().map(|it| it.best),
            best_options: plan.as_ref().map(|Plan { options, .. }| {
                let (strategy, locality, spread) =
                    (options.strategy.name(), options.locality.name(), options.spread.name());
                let balance =
                    (options.balance == Balance::Load).then_some(("balance", options.balance.name()));
                [("strategy", strategy), ("locality", locality), ("spread", spread)]
                    .into_iter()
                    .chain(balance)
                    .collect()
            }),
            moves: plan.as_ref().map(moves).unwrap_or_default(),
            by_load: by_load.as_ref().map(|plan| ByLoad {
                score: plan.best,
                reads: members.iter().filter_map(|it| it.by_load_reads).sum(),
                moves: moves(plan),
            }),
            findings: Vec::new(),
            members,
        };
        report.findings = findings::of(group, survey, &report, &unowned.unwrap_or_default());
        report
    }

    /// `None` too if the group has that balance already, since that is then its best.
    pub fn gain_by_load(&self) -> Option<&ByLoad<'a>> {
        self.by_load.as_ref().filter(|_| !self.best_options.iter().any(|it| it.contains_key("balance")))
    }

    pub fn saved_bytes_per_day(&self) -> Option<f64> {
        Some(self.reads?.cross_zone_bytes_per_day? - self.best_reads?.cross_zone_bytes_per_day?)
    }
}

/// As in Kafka's own tool, a partition with no commit has no lag.
fn lag<'a>(group: &Group, survey: &Survey, partitions: impl Iterator<Item = (&'a str, i32)>) -> Option<i64> {
    let committed = group.committed.as_ref()?;
    let mut total = 0_i64;
    for (topic, number) in partitions {
        let partition = survey.topics.get(topic, number)?;
        if let Some(offset) = committed.get(topic).and_then(|it| it.get(&number)) {
            total = total.saturating_add((partition.end? - offset).max(0));
        }
    }
    Some(total)
}

fn members<'a>(
    group: &'a Group,
    survey: &Survey,
    premises: Premises<'a>,
    [plan, by_load]: [Option<&Plan>; 2],
) -> Vec<MemberReport<'a>> {
    let (is_shown, has_followers) = (!group.is_hidden_by_rebalance(), survey.follower_fetching == Some(true));
    let members = group.members.iter().zip(plan::hosts(group)).enumerate().map(|(index, (member, host))| {
        let (rack, sends_rack) = (rack_of(member, premises.ranges), member.profile.rack.is_some());
        let reads = |share: &Share, sends_rack: bool| -> Reads {
            each(share)
                .map(|it| {
                    Reads::of(
                        survey.topics.get(it.0, it.1),
                        premises.cost(it.0),
                        rack,
                        has_followers && sends_rack,
                    )
                })
                .sum()
        };
        let target = plan.map(|it| it.targets[index].clone());
        let now = is_shown.then(|| reads(&member.assigned, sends_rack));
        MemberReport {
            name: &member.name,
            id: &member.id,
            instance_id: member.instance_id.as_deref(),
            client_id: &member.client_id,
            address: &member.address,
            host,
            rack,
            sends_rack,
            stickyrack: member.profile.options.is_some(),
            topics: &member.profile.topics,
            assigned: &member.assigned,
            lag: lag(group, survey, member.partitions()).filter(|_| is_shown),
            load: now.and_then(|it| it.load),
            reads: now,
            by_load_reads: by_load.map(|it| reads(&it.targets[index], true)),
            best_reads: target.as_ref().map(|it| reads(it, true)),
            target,
        }
    });
    members.collect()
}

fn hosts<'a>(members: &[MemberReport<'a>]) -> Vec<HostReport<'a>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    members.iter().for_each(|it| hosts.entry(it.host).or_default().push(it));
    let hosts = hosts.into_iter().map(|(host, members)| HostReport {
        host,
        racks: members.iter().filter_map(|it| it.rack).collect(),
        members: members.len(),
        lag: members.iter().map(|it| it.lag).sum(),
        reads: members.iter().map(|it| it.reads).sum(),
        best_reads: members.iter().map(|it| it.best_reads).sum(),
        by_load_reads: members.iter().map(|it| it.by_load_reads).sum(),
    });
    hosts.collect()
}
