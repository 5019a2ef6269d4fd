//! The leader's memory of what each static member held, for when the member itself has forgotten.
//!
//! It only ever supplies homes, so a wrong entry can cost stickiness but never safety.

use crate::leader::handover::Handover;
use crate::leader::problem::Problem;
use crate::model::buffers::{NONE, Names, Rows, footprint, refill};
use crate::model::group::{Group, TopicId};

// These bound what is kept of absent instances. The present ones are bounded by the group.
const MAX_ABSENT_INSTANCES: usize = 10_000;
const MAX_ABSENT_PARTITIONS: usize = 1_000_000;
const MAX_AGE_MS: u64 = 24 * 60 * 60 * 1000;

/// The entry for the partitions that a new leader found free: its predecessor's, whose instance id
/// it never saw. Kafka allows no empty instance id.
const VACANCY: &str = "";

#[derive(Clone, Copy)]
struct Entry {
    seen_ms: u64,
    was_present: bool,
}

/// Entries share their numbers with `instances`, and run from the last seen to the longest absent.
#[derive(Default)]
struct Book {
    instances: Names,
    entries: Vec<Entry>,
    topics: Names,
    partitions: Rows<(u32, i32)>,
}
footprint!(Book: instances, entries, topics, partitions);

impl Book {
    fn clear(&mut self) {
        self.instances.clear();
        self.entries.clear();
        self.topics.clear();
        self.partitions.clear();
    }

    fn has(&self, instance: &str) -> bool {
        self.instances.find(instance.as_bytes()).is_some()
    }

    /// `renamed` caches this book's id for each id in `names`.
    fn add(
        &mut self,
        instance: &str,
        entry: Entry,
        partitions: impl Iterator<Item = (u32, i32)>,
        names: &Names,
        renamed: &mut [u32],
    ) {
        self.instances.intern(instance);
        self.entries.push(entry);
        self.partitions.extend(partitions.map(|(topic, number)| {
            let id = &mut renamed[topic as usize];
            if *id == NONE {
                *id = self.topics.intern(&names[topic]);
            }
            (*id, number)
        }));
        self.partitions.finish_row();
    }

    fn live_entries(&self, now_ms: u64) -> impl Iterator<Item = (u32, Entry)> {
        // A present member was last seen now, however long ago the last rebalance was.
        let entries = (0..).zip(self.entries.iter().copied());
        entries
            .filter(move |(_, entry)| entry.was_present || now_ms.saturating_sub(entry.seen_ms) <= MAX_AGE_MS)
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    book: Book,
    next: Book,
    /// Assignments received since this consumer last led; `None` if it never has.
    generations_since: Option<u32>,
    renamed: Vec<u32>,
    /// For each instance of the group, its canonical member.
    member_of: Vec<u32>,
    strangers: Vec<u32>,
}
footprint!(Ledger: book, next, renamed, member_of, strangers);

impl Ledger {
    pub fn count_generation(&mut self) {
        self.generations_since = self.generations_since.map(|count| count.saturating_add(1));
    }

    /// The first assignment after leading is the leader's own; any more came from another leader.
    fn is_new_leader(&self) -> bool {
        self.generations_since.is_none_or(|count| count > 1)
    }

    pub fn supply_homes(&mut self, group: &Group, problem: &mut Problem, now_ms: u64) {
        if self.is_new_leader() {
            self.book.clear();
        }
        if self.book.entries.is_empty() || group.instance_ids.len() == 0 {
            return;
        }
        let Self { book, renamed, member_of, strangers, .. } = self;
        let Problem { order, audiences, claims, .. } = problem;
        renamed.clear();
        let topics =
            (0..book.topics.len() as u32).map(|id| group.topic_names.find(book.topics[id].as_bytes()));
        renamed.extend(topics.map(|id| id.unwrap_or(NONE)));
        let mut set_home = |(topic, number): (u32, i32), member: u32| {
            let id = renamed[topic as usize];
            let subscribed = &audiences.cohort_topics[audiences.cohort_of[member as usize]];
            if id != NONE
                && let Some((place, partition)) = order.locate((TopicId(id), number))
                && subscribed.binary_search(&place).is_ok()
            {
                claims.set_home(partition, member);
            }
        };
        let claims_nothing =
            |position: u32| group.owned[position].is_empty() && group.previous[position].is_empty();

        refill(member_of, group.instance_ids.len(), NONE);
        strangers.clear();
        for (member, &position) in (0..).zip(&order.members) {
            let Some(instance) = group.members[position as usize].instance else { break };
            member_of[instance as usize] = member;
            if claims_nothing(position) && !book.has(&group.instance_ids[instance]) {
                strangers.push(member);
            }
        }
        // Later homes overrule earlier ones: a guess yields to a record, and a member that took a
        // partition over yields to the one that it took it from.
        if let Some((id, _)) = book.live_entries(now_ms).find(|&(id, _)| &book.instances[id] == VACANCY) {
            let dealt = book.partitions[id].iter().zip(strangers.iter().cycle());
            dealt.for_each(|(&partition, &member)| set_home(partition, member));
        }
        for (id, entry) in book.live_entries(now_ms) {
            let Some(instance) = group.instance_ids.find(book.instances[id].as_bytes()) else { continue };
            let member = member_of[instance as usize];
            if !entry.was_present || claims_nothing(order.members[member as usize]) {
                book.partitions[id].iter().for_each(|&partition| set_home(partition, member));
            }
        }
    }

    pub fn record(&mut self, group: &Group, problem: &Problem, handover: &Handover, now_ms: u64) {
        let is_new_leader = self.is_new_leader();
        self.generations_since = Some(0);
        let Self { book, next, renamed, .. } = self;
        let Problem { order, claims, .. } = problem;
        next.clear();
        refill(renamed, group.topic_names.len(), NONE);
        for (member, &position) in (0..).zip(&order.members) {
            let Some(instance) = group.instance_id(position) else { break };
            let target = handover.granted(member).iter().chain(handover.withheld(member));
            let entry = Entry { seen_ms: now_ms, was_present: true };
            next.add(
                instance,
                entry,
                target.map(|&(id, number)| (id.0, number)),
                &group.topic_names,
                renamed,
            );
        }
        let (present_instances, present_partitions) = (next.entries.len(), next.partitions.total());

        let is_running = group.owned.total() + group.previous.total() > 0;
        if is_new_leader && is_running && !next.has(VACANCY) {
            let is_free = |index: usize| !claims.owned[index].is_listed() && claims.home(index) == NONE;
            let free = order.each_partition().filter(|&(index, _)| is_free(index));
            let free = free.map(|(_, (id, number))| (id.0, number)).take(MAX_ABSENT_PARTITIONS);
            next.add(
                VACANCY,
                Entry { seen_ms: now_ms, was_present: false },
                free,
                &group.topic_names,
                renamed,
            );
        }

        refill(renamed, book.topics.len(), NONE);
        for (id, entry) in book.live_entries(now_ms) {
            let (instance, partitions) = (&book.instances[id], &book.partitions[id]);
            let fits = next.entries.len() - present_instances < MAX_ABSENT_INSTANCES
                && next.partitions.total() - present_partitions + partitions.len() <= MAX_ABSENT_PARTITIONS;
            if fits && !next.has(instance) {
                let seen_ms = if entry.was_present { now_ms } else { entry.seen_ms };
                let entry = Entry { seen_ms, was_present: false };
                next.add(instance, entry, partitions.iter().copied(), &book.topics, renamed);
            }
        }
        std::mem::swap(book, next);
    }
}
