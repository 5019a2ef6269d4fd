//! Running the core on a group file, and reading the result as plain lists.

use stickyrack_core::file::{ByTopic, GroupFile, MemberEntry};
use stickyrack_core::{Assignor, Options, Rebalance, Score, TopicId};

pub type Share = Vec<(String, i32)>;

/// Each list has a share for each member, in the order of the file.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub target: Vec<Share>,
    pub assignment: Vec<Share>,
    pub revoke: Vec<Share>,
    pub score: Score,
    pub current: Score,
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
            current: rebalance.current_score(),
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

pub fn group(json: serde_json::Value) -> GroupFile {
    GroupFile::parse(&json.to_string()).unwrap()
}

/// Each share as text, such as `t-0 t-1`.
pub fn spelt(shares: &[Share]) -> Vec<String> {
    let spell =
        |share: &Share| share.iter().map(|(topic, number)| format!("{topic}-{number}")).collect::<Vec<_>>();
    shares.iter().map(|share| spell(share).join(" ")).collect()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn unhex(text: &str) -> Vec<u8> {
    let digits: Vec<_> = text.chars().filter_map(|digit| digit.to_digit(16)).collect();
    digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()
}

pub fn own_options(member: &MemberEntry, options: Options) -> Options {
    let host = member.host.as_deref().unwrap_or_default().parse().unwrap();
    Options { weight: member.weight.unwrap_or(100), host, ..options }
}

/// The subscription that a stickyrack member in this state sends.
pub fn subscription(member: &MemberEntry, options: Options) -> Vec<u8> {
    fn pairs(claims: &ByTopic<Vec<i64>>) -> impl Iterator<Item = (&str, i32)> {
        claims
            .iter()
            .flat_map(|(topic, list)| list.iter().map(move |&number| (topic.as_str(), number as i32)))
    }
    let mut own = Assignor::new(own_options(member, options));
    own.on_assignment(
        member.generation.unwrap_or(-1),
        pairs(&member.owned).chain(pairs(&member.previous)),
        None,
        0,
    );
    let mut bytes = Vec::new();
    let topics = member.topics.iter().map(String::as_str);
    own.write_subscription(topics, member.rack.as_deref(), pairs(&member.owned), &mut bytes).unwrap();
    bytes
}
