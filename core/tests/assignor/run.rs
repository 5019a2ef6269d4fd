//! Running the core on a group file, and reading the result as plain lists.

use stickyrack_core::file::{ByTopic, GroupFile};
use stickyrack_core::{Assignor, Options, Rebalance, Score, TopicId};

pub type Share = Vec<(String, i32)>;

/// Each list has a share for each member, in the order of the file.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub target: Vec<Share>,
    pub assignment: Vec<Share>,
    pub revoke: Vec<Share>,
    pub score: Score,
    pub warnings: Vec<String>,
}

fn shares<I: Iterator<Item = (TopicId, i32)>>(rebalance: Rebalance, list: impl Fn(usize) -> I) -> Vec<Share> {
    let name = |(topic, number)| (rebalance.topic_name(topic).to_owned(), number);
    (0..rebalance.member_count()).map(|member| list(member).map(name).collect()).collect()
}

impl From<Rebalance<'_>> for Outcome {
    fn from(rebalance: Rebalance) -> Self {
        Self {
            target: shares(rebalance, |member| rebalance.target(member)),
            assignment: shares(rebalance, |member| rebalance.assignment(member)),
            revoke: shares(rebalance, |member| rebalance.revoke(member)),
            score: rebalance.score(),
            warnings: rebalance.warnings(),
        }
    }
}

pub fn assign_with(assignor: &mut Assignor, group: &GroupFile, now_ms: u64) -> Outcome {
    group.load(assignor.begin()).unwrap();
    assignor.assign(now_ms).unwrap().into()
}

pub fn assign(group: &GroupFile, options: Options) -> Outcome {
    assign_with(&mut Assignor::stateless(options), group, 0)
}

pub fn claims(share: &[(String, i32)]) -> ByTopic<Vec<i64>> {
    let mut claims = ByTopic::<Vec<i64>>::default();
    share
        .iter()
        .for_each(|(topic, number)| claims.0.entry(topic.clone()).or_default().push((*number).into()));
    claims
}

/// The group in its next generation, once each member consumes its share.
pub fn holding(group: &GroupFile, shares: &[Share]) -> GroupFile {
    let mut next = group.clone();
    for (member, share) in next.members.iter_mut().zip(shares) {
        (member.owned, member.previous, member.generation) = (claims(share), ByTopic::default(), Some(9));
    }
    next
}
