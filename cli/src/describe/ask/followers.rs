//! Whether a consumer that names its rack is served by a follower there.

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;

use super::{Brokers, Notes, Topics, refusal, traffic};

const SELECTOR: &str = "replica.selector.class";
const RACK_AWARE: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
const BROKER_RESOURCE: i8 = 4;
/// So many topics are tried, since each may be refused.
const PROBES: usize = 8;

pub(super) fn detect(brokers: &Brokers, topics: &Topics, notes: &mut Notes) -> Option<bool> {
    if brokers.ids().all(|id| brokers.rack(id).is_none()) {
        notes.add("no cross-zone share (no broker has a broker.rack)".into(), None);
        return Some(false);
    }
    let found =
        by_setting(brokers).or_else(|first| by_fetching(brokers, topics).map_err(|second| (first, second)));
    let note = |(first, second): &_| {
        let cause = format!("{first}; {second}");
        notes.add(
            format!("cannot tell whether followers serve reads, so leaders are taken to ({cause})"),
            None,
        );
    };
    found.inspect_err(note).ok()
}

fn by_setting(brokers: &Brokers) -> Result<bool, String> {
    let answers = brokers.each(brokers.ids().map(|id| (id, id)), |broker, ids| {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(BROKER_RESOURCE)
            .with_resource_name(ids[0].to_string().into())
            .with_configuration_keys(Some(vec![SELECTOR.into()]));
        broker.call(
            1..=4,
            |_| DescribeConfigsRequest::default().with_resources(vec![resource]),
            brokers.deadline(),
        )
    });
    let mut settings = Vec::new();
    for (_, answer) in answers {
        let result = answer?.results.pop().unwrap_or_default();
        if result.error_code != 0 {
            return Err(refusal(result.error_code, "DescribeConfigs"));
        }
        let setting = result.configs.iter().find(|it| &*it.name == SELECTOR && !it.is_sensitive);
        settings.push(match setting.map(|it| it.value.as_deref().unwrap_or_default()) {
            Some("") => false,
            Some(RACK_AWARE) => true,
            _ => return Err(format!("the brokers' {SELECTOR} is hidden, or not Kafka's")),
        });
    }
    settings.dedup();
    if let [setting] = settings[..] { Ok(setting) } else { Err(format!("the brokers differ in {SELECTOR}")) }
}

/// Asks leaders for the records after their last, in the name of a rack that only a follower is in.
fn by_fetching(brokers: &Brokers, topics: &Topics) -> Result<bool, String> {
    let probes = topics.0.iter().filter_map(|(topic, partitions)| {
        (0..).zip(partitions).find_map(|(number, it)| {
            let rack = it.in_sync_racks.iter().find(|&rack| Some(rack) != it.leader_rack.as_ref())?;
            Some((it.leader?, traffic::fetch(topic, number, it.end?, 1).with_rack_id(rack.clone().into())))
        })
    });
    let answers = brokers.each(probes.take(PROBES), |broker, requests| {
        let version = broker.version::<kafka_protocol::messages::FetchRequest>(11..=12)?;
        broker.pipeline(requests, version, brokers.deadline())
    });
    let mut verdict = Err("no partition to try it on".to_owned());
    for (_, answer) in answers {
        let replies = answer.unwrap_or_else(|cause| {
            verdict = verdict.clone().or(Err(cause));
            Vec::new()
        });
        for found in replies.iter().flat_map(|it| &it.responses).flat_map(|it| &it.partitions) {
            match found.error_code {
                0 if found.preferred_read_replica.0 >= 0 => return Ok(true),
                0 => verdict = Ok(false),
                code => verdict = verdict.or(Err(refusal(code, "Read"))),
            }
        }
    }
    verdict
}
