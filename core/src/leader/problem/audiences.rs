//! Who subscribes to what, with the repetition taken out.
//!
//! A *cohort* is the members with the same topics; an *audience* is the topics with the same
//! subscribers. Most groups have one of each, however large they are.

use super::Order;
use crate::model::buffers::{Lists, NONE, Rows, footprint, refill};
use crate::model::group::Group;

#[derive(Default)]
pub(crate) struct Audiences {
    pub cohort_of: Vec<u32>,
    /// Each cohort's topics, sorted.
    pub cohort_topics: Lists,
    pub cohort_audiences: Rows<u32>,
    pub audience_of: Vec<u32>,
    /// Each audience's topics, sorted.
    pub topics: Rows<u32>,
    /// Each audience's subscribers, sorted.
    pub members: Rows<u32>,
    cohort_of_list: Vec<u32>,
    scratch: Vec<u32>,
    /// For each audience so far: the last cohort that split it, and the part split off.
    splits: Vec<(u32, u32)>,
}
footprint!(Audiences: cohort_of, cohort_topics, cohort_audiences, audience_of, topics, members, cohort_of_list,
    scratch, splits);

impl Audiences {
    pub fn len(&self) -> usize {
        self.topics.len()
    }

    pub fn cohort_count(&self) -> usize {
        self.cohort_topics.len()
    }

    pub(super) fn build(&mut self, group: &Group, order: &Order) {
        self.find_cohorts(group, order);
        let count = self.find_audiences(order.topics.len());
        self.topics.group_by_row(count, || self.audience_of.iter().copied().zip(0..));

        self.cohort_audiences.clear();
        for cohort in 0..self.cohort_count() as u32 {
            // A cohort has all of an audience's topics or none, so the first stands for them.
            let audiences = self.cohort_topics[cohort].iter().filter_map(|&topic| {
                let audience = self.audience_of[topic as usize];
                (self.topics[audience][0] == topic).then_some(audience)
            });
            self.cohort_audiences.extend(audiences);
            self.cohort_audiences.finish_row();
        }
        self.members.group_by_row(count, || {
            self.cohort_of.iter().zip(0..).flat_map(|(&cohort, member)| {
                self.cohort_audiences[cohort].iter().map(move |&audience| (audience, member))
            })
        });
    }

    fn find_cohorts(&mut self, group: &Group, order: &Order) {
        self.cohort_of.clear();
        self.cohort_topics.clear();
        refill(&mut self.cohort_of_list, group.subscriptions.len(), NONE);
        for &position in &order.members {
            let list = group.members[position as usize].topics;
            let cohort = &mut self.cohort_of_list[list as usize];
            if *cohort == NONE {
                let topics = group.subscriptions[list].iter().map(|&id| order.topic_at[id as usize]);
                self.scratch.clear();
                self.scratch.extend(topics.filter(|&topic| topic != NONE));
                self.scratch.sort_unstable();
                self.scratch.dedup();
                *cohort = self.cohort_topics.intern(&self.scratch);
            }
            self.cohort_of.push(*cohort);
        }
    }

    /// Starts with all topics together, and lets each cohort split its own from the others.
    fn find_audiences(&mut self, topics: usize) -> usize {
        refill(&mut self.audience_of, topics, 0);
        refill(&mut self.splits, 1, (NONE, NONE));
        for cohort in 0..self.cohort_count() as u32 {
            for &topic in &self.cohort_topics[cohort] {
                let audience = &mut self.audience_of[topic as usize];
                if self.splits[*audience as usize].0 != cohort {
                    self.splits[*audience as usize] = (cohort, self.splits.len() as u32);
                    self.splits.push((NONE, NONE));
                }
                *audience = self.splits[*audience as usize].1;
            }
        }
        // Most parts are empty by now. Number the rest densely, marking each slot as it is used.
        let mut count = 0;
        for audience in &mut self.audience_of {
            let slot = &mut self.splits[*audience as usize];
            if slot.0 != NONE - 1 {
                *slot = (NONE - 1, count);
                count += 1;
            }
            *audience = slot.1;
        }
        count as usize
    }
}
