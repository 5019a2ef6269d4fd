//! What differs between two looks at one group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use stickyrack_core::Cause;

use crate::describe::ask::{Group, Member, Share};
use crate::describe::findings::some_of;
use crate::table::{grouped, partition_list};

#[derive(Clone, Serialize)]
pub struct Who {
    pub name: String,
    id: String,
    instance_id: Option<String>,
    client_id: String,
    address: String,
    /// How often a member of this instance or client id, and this address, has left while it was watched.
    times_left: usize,
}

#[derive(Serialize)]
pub struct Moved {
    topic: String,
    partition: i32,
    from: Option<String>,
    to: String,
}

#[derive(Serialize)]
struct Suspect {
    #[serde(flatten)]
    who: Who,
    /// With the times that it is known to have left.
    times_suspected: usize,
}

#[derive(Serialize)]
struct Reason {
    #[serde(flatten)]
    who: Who,
    cause: &'static str,
    reason: &'static str,
}

#[derive(Serialize)]
pub struct Change {
    pub time_ms: u64,
    pub group: String,
    pub state: String,
    pub joined: Vec<Who>,
    pub left: Vec<Who>,
    /// One of these left and returned between two looks.
    suspects: Vec<Suspect>,
    /// Why stickyrack members joined. A coordinator shows that only when the rebalance has ended.
    causes: Vec<Reason>,
    moved: Vec<Moved>,
    /// Partitions that lost their member and have no other yet.
    released: Share,
    #[serde(skip)]
    has_new_state: bool,
}

struct Owner {
    /// The instance id or else the member id, so that nothing moves when a static member restarts.
    key: String,
    name: String,
    is_holding: bool,
}

#[derive(Default)]
pub struct Tracker {
    state: String,
    epoch: Option<i32>,
    members: BTreeMap<String, Member>,
    /// Each partition's last member. A handover has a round in which it has none.
    owners: BTreeMap<(String, i32), Owner>,
    /// By member id, at the last look that showed subscriptions.
    causes: BTreeMap<String, Cause>,
    departures: BTreeMap<(String, String), usize>,
    suspicions: BTreeMap<(String, String), usize>,
}

impl Tracker {
    /// `group` is `None` once it has been deleted.
    pub fn update(&mut self, id: &str, group: Option<&Group>, time_ms: u64) -> Option<Change> {
        let state = group.map_or("Dead", |it| &it.state).to_owned();
        let members = group.iter().flat_map(|it| &it.members).map(|it| (it.id.clone(), it.clone())).collect();
        let before = std::mem::replace(&mut self.members, members);
        let mut gone: Vec<_> = before.values().filter(|it| !self.members.contains_key(&it.id)).collect();
        let mut come: Vec<_> = self.members.values().filter(|it| !before.contains_key(&it.id)).collect();
        let epoch = group.and_then(|it| it.epoch);
        let rise =
            epoch.zip(std::mem::replace(&mut self.epoch, epoch)).map_or(0, |(new, old)| new.abs_diff(old));
        let returns = (rise as usize).saturating_sub(gone.len() + come.len()) / 2;
        let mut suspects =
            if returns > 0 { may_have_returned(&before, &self.members, epoch) } else { Vec::new() };
        if suspects.len() <= returns {
            gone.extend(&suspects);
            come.append(&mut suspects);
        }
        suspects.iter().for_each(|it| *self.suspicions.entry(identity(it)).or_default() += 1);
        let mut suspects: Vec<_> = suspects.into_iter().map(|it| self.suspect(it)).collect();
        suspects.sort_by_key(|it| Reverse(it.times_suspected));
        gone.iter().for_each(|it| *self.departures.entry(identity(it)).or_default() += 1);
        let mut change = Change {
            time_ms,
            group: id.into(),
            has_new_state: std::mem::replace(&mut self.state, state.clone()) != state,
            state,
            joined: come.into_iter().map(|it| self.who(it)).collect(),
            left: gone.into_iter().map(|it| self.who(it)).collect(),
            suspects,
            causes: Vec::new(),
            moved: Vec::new(),
            released: Share::new(),
        };
        let mut has_regained = false;
        if !group.is_some_and(Group::is_hidden_by_rebalance) {
            self.follow_causes(&mut change);
            has_regained = self.follow_partitions(&mut change);
        }
        let Change { joined, left, suspects, causes, moved, released, .. } = &change;
        let entries =
            joined.len() + left.len() + suspects.len() + causes.len() + moved.len() + released.len();
        (entries > 0 || change.has_new_state || has_regained).then_some(change)
    }

    fn follow_causes(&mut self, change: &mut Change) {
        let causes = || self.members.values().filter_map(|it| Some((it, it.profile.cause?)));
        let new = causes().filter(|(member, cause)| self.causes.get(&member.id) != Some(cause));
        let reason = |(it, cause): (_, Cause)| Reason {
            who: self.who(it),
            cause: cause.label(),
            reason: cause.reason(),
        };
        change.causes = new.map(reason).collect();
        self.causes = causes().map(|(member, cause)| (member.id.clone(), cause)).collect();
    }

    /// Returns whether a partition went back to the member that had released it.
    fn follow_partitions(&mut self, change: &mut Change) -> bool {
        let (mut before, mut has_regained) = (std::mem::take(&mut self.owners), false);
        for member in self.members.values() {
            let key = member.instance_id.as_ref().unwrap_or(&member.id);
            for (topic, partition) in member.partitions() {
                let place = (topic.to_owned(), partition);
                if self.owners.contains_key(&place) {
                    continue;
                }
                match before.remove(&place) {
                    Some(owner) if owner.key == *key => has_regained |= !owner.is_holding,
                    owner => {
                        let (from, to) = (owner.map(|it| it.name), member.name.clone());
                        change.moved.push(Moved { topic: topic.into(), partition, from, to });
                    }
                }
                self.owners
                    .insert(place, Owner { key: key.clone(), name: member.name.clone(), is_holding: true });
            }
        }
        for (place, owner) in before {
            if owner.is_holding {
                change.released.entry(place.0.clone()).or_default().push(place.1);
            }
            self.owners.insert(place, Owner { is_holding: false, ..owner });
        }
        has_regained
    }

    fn suspect(&self, member: &Member) -> Suspect {
        let who = self.who(member);
        Suspect { times_suspected: who.times_left + self.suspicions[&identity(member)], who }
    }

    fn who(&self, member: &Member) -> Who {
        let Member { name, id, instance_id, client_id, address, .. } = member.clone();
        let times_left = self.departures.get(&identity(member)).copied().unwrap_or(0);
        Who { name, id, instance_id, client_id, address, times_left }
    }
}

/// A KIP-848 member keeps its id, so a quick return shows only as two epochs that nothing else explains.
/// It has then lost all its partitions, or else has the new epoch, as has any member that has beaten since.
fn may_have_returned<'a>(
    before: &BTreeMap<String, Member>,
    now: &'a BTreeMap<String, Member>,
    epoch: Option<i32>,
) -> Vec<&'a Member> {
    let stayed = || now.values().filter(|it| before.contains_key(&it.id));
    let emptied: Vec<_> = stayed().filter(|it| has_lost_all(&before[&it.id], it)).collect();
    if emptied.is_empty() { stayed().filter(|it| it.epoch == epoch).collect() } else { emptied }
}

/// A member that lets partitions go for want of their topics has not lost them.
fn has_lost_all(old: &Member, new: &Member) -> bool {
    let is_kept =
        |(topic, number)| new.assigned.get(topic).is_some_and(|it| it.binary_search(&number).is_ok());
    !old.assigned.is_empty() && old.profile.topics == new.profile.topics && !old.partitions().any(is_kept)
}

/// What outlasts a member id.
fn identity(member: &Member) -> (String, String) {
    (member.title().into(), member.address.clone())
}

impl Who {
    fn label(&self) -> String {
        let place = format!("@{}", self.address);
        format!("{}{place}", self.name.strip_suffix(&place).unwrap_or(&self.name))
    }
}

impl Change {
    pub fn lines(&self) -> Vec<String> {
        let left = self.left.iter().map(|it| match it.times_left {
            ..2 => format!("{} left", it.label()),
            times => format!("{} left, {} times so far", it.label(), grouped(times)),
        });
        let joined = self
            .joined
            .iter()
            .map(|it| format!("{} joined{}", it.label(), if it.times_left > 0 { " again" } else { "" }));
        let causes = self.causes.iter().map(|it| format!("{} asked because {}", it.who.label(), it.reason));
        let suspects =
            self.suspects.iter().map(|it| format!("{} (suspicion {})", it.who.label(), it.times_suspected));
        let suspects = (suspects.len() > 0)
            .then(|| format!("one of these left and joined again: {}", some_of(suspects)));
        let mut pairs = BTreeMap::<_, Share>::new();
        for Moved { topic, partition, from, to } in &self.moved {
            pairs
                .entry((from.as_deref(), to))
                .or_default()
                .entry(topic.clone())
                .or_default()
                .push(*partition);
        }

        let moved = pairs.into_iter().map(|((from, to), partitions)| {
            format!("moved from {} to {to}: {}", from.unwrap_or("nobody"), partition_list(partitions))
        });
        let released = (!self.released.is_empty())
            .then(|| format!("held by nobody: {}", partition_list(&self.released)));
        let state = self.has_new_state.then(|| format!("now {}", self.state));
        left.chain(joined)
            .chain(suspects)
            .chain(causes)
            .chain(released)
            .chain(moved)
            .chain(state)
            .map(|it| format!("{}: {it}", self.group))
            .collect()
    }
}
