//! Kafka's round robin: one cursor circles the members, and skips those that do not subscribe.

use crate::leader::problem::Problem;

pub(super) fn deal(problem: &Problem, target: &mut [u32]) {
    let mut cursor = 0;
    for (topic, &audience) in problem.order.topics.iter().zip(&problem.audiences.audience_of) {
        let subscribers = &problem.audiences.members[audience];
        let (passed, ahead) = subscribers.split_at(subscribers.partition_point(|&member| member < cursor));
        for (slot, &member) in target[topic.partitions()].iter_mut().zip(ahead.iter().chain(passed).cycle()) {
            *slot = member;
            cursor = member + 1;
        }
    }
}
