//! Which groups there are, and which broker has each.

use std::collections::BTreeMap;

use kafka_protocol::messages::{FindCoordinatorRequest, ListGroupsRequest};
use kafka_protocol::protocol::StrBytes;

use super::Brokers;
use super::brokers::BrokerId;
use super::groups::{Trouble, is_of_consumers};

pub type Coordinators = BTreeMap<String, BrokerId>;

pub fn of_all(brokers: &Brokers, troubles: &mut Vec<Trouble>) -> Coordinators {
    let mut found = Coordinators::new();
    let answers = brokers.each(brokers.ids().map(|id| (id, id)), |broker, _| {
        broker.call(0..=4, |_| ListGroupsRequest::default(), brokers.deadline())
    });
    for (ids, answer) in answers {
        match answer {
            Ok(reply) if reply.error_code == 0 => {
                let groups = reply.groups.iter().filter(|it| is_of_consumers(&it.protocol_type));
                found.extend(groups.map(|it| (it.group_id.to_string(), ids[0])));
            }
            Ok(reply) => {
                troubles.push(Trouble::of(format_args!("broker {}'s groups", ids[0]), reply.error_code))
            }
            Err(cause) => troubles.push(Trouble::Lasting(cause)),
        }
    }
    found
}

pub fn of_named(brokers: &Brokers, groups: &[String], troubles: &mut Vec<Trouble>) -> Coordinators {
    let mut found = Coordinators::new();
    match find(brokers, groups) {
        Ok(answers) => answers.into_iter().for_each(|(group, code, broker)| match code {
            0 => drop(found.insert(group, broker)),
            _ => troubles.push(Trouble::of(format_args!("group {group:?}"), code)),
        }),
        Err(cause) => troubles.push(Trouble::Lasting(cause.to_string())),
    }
    found
}

/// Each group, with an error code and its coordinator.
fn find(brokers: &Brokers, groups: &[String]) -> stickyrack_cluster::Result<Vec<(String, i16, BrokerId)>> {
    let broker = brokers.any()?;
    let (keys, request) = (groups.iter().cloned().map(StrBytes::from), FindCoordinatorRequest::default);
    let version = broker.version::<FindCoordinatorRequest>(0..=4)?;
    if version == 4 {
        let reply =
            broker.call(4..=4, |_| request().with_coordinator_keys(keys.collect()), brokers.deadline())?;
        return Ok(reply
            .coordinators
            .iter()
            .map(|it| (it.key.to_string(), it.error_code, it.node_id.0))
            .collect());
    }
    let requests: Vec<_> = keys.map(|key| request().with_key(key)).collect();
    let replies = broker.pipeline(&requests, version, brokers.deadline())?;
    Ok(groups.iter().zip(replies).map(|(group, it)| (group.clone(), it.error_code, it.node_id.0)).collect())
}
