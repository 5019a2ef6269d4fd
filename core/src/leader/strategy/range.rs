//! Kafka's range, and its best rack-aware form.
//!
//! Topics with the same subscribers and size are co-partitioned: partition n of them all is one
//! *bundle*, which goes to one member.

use super::Tools;
use crate::leader::flow::{Costs, UNBOUNDED};
use crate::leader::problem::{Problem, Reach};
use crate::model::buffers::{NONE, footprint, refill};

/// Whom a bundle goes to where several members are as local.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preference {
    /// The member that plain range picks, so the result is a function of the metadata.
    Plain,
    // While a broker is down the metadata is incomplete, and partitions stay where they are.
    Owner,
    Home,
}

/// Sums by key that can be read and emptied in the time that it took to fill them.
#[derive(Default)]
struct Tally {
    sums: Vec<i64>,
    keys: Vec<u32>,
}
footprint!(Tally: sums, keys);

impl Tally {
    fn reset(&mut self, keys: usize) {
        refill(&mut self.sums, keys, 0);
        self.keys.clear();
    }

    #[inline]
    fn add(&mut self, key: u32, amount: i64) {
        if let Some(sum) = self.sums.get_mut(key as usize) {
            if *sum == 0 {
                self.keys.push(key);
            }
            *sum += amount;
        }
    }

    fn get(&self, key: u32) -> i64 {
        self.sums[key as usize]
    }

    fn clear(&mut self) {
        self.keys.drain(..).for_each(|key| self.sums[key as usize] = 0);
    }
}

#[derive(Default)]
pub(super) struct Range {
    /// One audience's topics as (size, flat index of partition 0).
    topics: Vec<(u32, u32)>,
    choice: Choice,
}
footprint!(Range: topics, choice);

#[derive(Default)]
struct Choice {
    /// Each bundle's member.
    members: Vec<u32>,
    /// What the current bundle saves on each team, and on each member besides.
    team_savings: Tally,
    member_savings: Tally,
    /// How many of its partitions prefer each member, where that is the network's second cost.
    preferences: Tally,
    node_of_member: Vec<u32>,
    /// For each node, the dealer's stop.
    stops: Vec<u32>,
}
footprint!(Choice: members, team_savings, member_savings, preferences, node_of_member, stops);

impl Range {
    pub fn solve(&mut self, problem: &Problem, tools: &mut Tools, target: &mut [u32]) {
        let Self { topics, choice } = self;
        tools.teams.reset(&problem.sites);
        choice.team_savings.reset(problem.sites.rack_count);
        choice.member_savings.reset(problem.member_count());
        choice.preferences.reset(problem.member_count());
        choice.node_of_member.resize(problem.member_count(), NONE);
        for audience in 0..problem.audiences.len() as u32 {
            let subscribers = &problem.audiences.members[audience];
            topics.clear();
            let places = problem.audiences.topics[audience].iter();
            topics.extend(
                places.map(|&place| problem.order.topics[place as usize]).map(|it| (it.size, it.start)),
            );
            topics.sort_unstable();
            for set in topics.chunk_by(|a, b| a.0 == b.0) {
                choice.deal_plainly(set[0].0 as usize, subscribers);
                if let Some(preference) = choice.room_to_improve(problem, set) {
                    choice.improve(problem, set, subscribers, preference, tools);
                }
                for &(size, start) in set {
                    target[start as usize..][..size as usize].copy_from_slice(&choice.members);
                }
            }
        }
    }
}

impl Choice {
    fn deal_plainly(&mut self, bundles: usize, subscribers: &[u32]) {
        let (share, extra) = (bundles / subscribers.len(), bundles % subscribers.len());
        self.members.clear();
        for (place, &member) in subscribers.iter().enumerate().take(bundles) {
            self.members.extend(std::iter::repeat_n(member, share + usize::from(place < extra)));
        }
    }

    fn room_to_improve(&self, problem: &Problem, set: &[(u32, u32)]) -> Option<Preference> {
        let Problem { sites, claims, .. } = problem;
        if !sites.is_on || !sites.some_member_has_a_rack {
            return None;
        }
        let partitions = || set.iter().flat_map(|&(_, start)| (start as usize..).zip(&self.members));
        if partitions().any(|(index, _)| sites.reach(sites.of(index)) == Reach::Holders) {
            if partitions().any(|(index, _)| claims.owner(index) != NONE) {
                return Some(Preference::Owner);
            } else if partitions().any(|(index, _)| claims.home(index) != NONE) {
                return Some(Preference::Home);
            }
        }
        let is_far = |(index, &member): (usize, &u32)| {
            problem.is_remote(index, member)
                || sites.is_off_leader(sites.of(index), sites.rack_of[member as usize], false)
        };
        partitions().any(is_far).then_some(Preference::Plain)
    }

    /// Finds the fewest remote and then off-leader partitions, with each member's count at most one
    /// from any other's.
    fn improve(
        &mut self,
        problem: &Problem,
        set: &[(u32, u32)],
        subscribers: &[u32],
        preference: Preference,
        Tools { network, dealer, teams }: &mut Tools,
    ) {
        let bundles = self.members.len();
        let (share, extra) = ((bundles / subscribers.len()) as i32, (bundles % subscribers.len()) as i32);
        teams.form(subscribers, |member| problem.sites.rack_of[member as usize], |_| 0);

        // Nodes: the subscribers, the teams, anyone, the bundles, the sink. Arcs are in tail order.
        network.reset(Costs::Flat);
        for &member in subscribers {
            self.node_of_member[member as usize] = network.add_node(-share, 0);
        }
        let first_team = network.node_count() as u32;
        for team in 0..teams.len() as u32 {
            let node = network.add_node(0, 0);
            for &member in &teams.members[team] {
                network.add_arc(node, self.node_of_member[member as usize], UNBOUNDED, 0, 0);
            }
        }
        let anyone = network.add_node(0, 0);
        (first_team..anyone).for_each(|team| network.add_arc(anyone, team, UNBOUNDED, 0, 0));
        for bundle in 0..bundles {
            self.tally(problem, set, bundle, preference, |rack| teams.in_rack(rack));
            let team_of = |member: u32| teams.in_rack(problem.sites.rack_of[member as usize]);
            let only_preferred = self.preferences.keys.iter().filter(|&&it| self.member_savings.get(it) == 0);
            let to_members = only_preferred.chain(&self.member_savings.keys).map(|&member| {
                let saving = self.member_savings.get(member) + self.team_savings.get(team_of(member));
                (self.node_of_member[member as usize], saving, self.preferences.get(member))
            });
            let to_teams = self
                .team_savings
                .keys
                .iter()
                .map(|&team| (first_team + team, self.team_savings.get(team), 0));
            let ways = to_members.chain(to_teams).chain([(anyone, 0, 0)]);
            let node = network.add_node(1, -ways.clone().map(|way| way.1).max().unwrap_or(0));
            for (head, saving, preferred) in ways {
                network.add_arc(node, head, 1, -saving, network.excess(node));
                network.add_tie_cost(-preferred);
            }
            self.team_savings.clear();
            self.member_savings.clear();
            self.preferences.clear();
        }
        let dealt = network.next_arc();
        if extra > 0 {
            let sink = network.add_node(-extra, 0);
            (0..first_team).for_each(|member| network.add_arc(member, sink, 1, 0, network.excess(member)));
        }
        network.solve();
        network.break_ties();

        dealer.reset(problem.member_count());
        self.stops.clear();
        self.stops.extend(subscribers);
        for arcs in network.arcs(0..dealt).chunk_by(|a, b| a.tail == b.tail) {
            let stop = dealer.junction(arcs.iter().map(|arc| (self.stops[arc.head as usize], arc.flow)));
            self.stops.push(stop);
        }
        for (member, &stop) in self.members.iter_mut().zip(&self.stops[anyone as usize + 1..]) {
            *member = dealer.deal(stop);
        }
    }

    fn tally(
        &mut self,
        problem: &Problem,
        set: &[(u32, u32)],
        bundle: usize,
        preference: Preference,
        team_in: impl Fn(u32) -> u32,
    ) {
        let Problem { sites, claims, .. } = problem;
        // One local partition outweighs the whole of the next rank: the leaders, or else the preferences.
        let local = (set.len() * self.members.len() + 1) as i64;
        let Self { members, team_savings, member_savings, preferences, .. } = self;
        let mut prefer = |member_savings: &mut Tally, member: u32| {
            if sites.ranks_leaders { preferences.add(member, 1) } else { member_savings.add(member, 1) }
        };
        if preference == Preference::Plain {
            prefer(member_savings, members[bundle]);
        }
        for index in set.iter().map(|&(_, start)| start as usize + bundle) {
            let site = sites.of(index);
            let is_at_leader =
                |rack, is_holder| sites.has_lead(site) && !sites.is_off_leader(site, rack, is_holder);
            for &rack in sites.racks(site) {
                team_savings.add(team_in(rack), local + i64::from(is_at_leader(rack, false)));
            }
            if preference == Preference::Plain {
                continue;
            }
            let (owner, home) = (claims.owner(index), claims.home(index));
            prefer(member_savings, if preference == Preference::Owner { owner } else { home });
            for holder in [owner, if home == owner { NONE } else { home }] {
                let Some(&rack) = sites.rack_of.get(holder as usize) else { continue };
                if sites.reach(site) == Reach::Holders && sites.is_remote(site, holder, || false) {
                    member_savings.add(holder, local);
                }
                if is_at_leader(rack, true) && !is_at_leader(rack, false) {
                    member_savings.add(holder, 1);
                }
            }
        }
    }
}
