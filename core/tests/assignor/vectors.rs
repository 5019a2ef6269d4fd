//! The Rust runner of tests/vectors, which can also rewrite their results.

use stickyrack_core::file::{GroupFile, TopicEntry, assign_json};
use stickyrack_core::{Assignor, Options};

use crate::model::Model;
use crate::oracle::plain_flow;
use crate::run::{assign, hex, subscription};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/vectors");

pub fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

pub fn parse_options(settings: &str) -> Options {
    Options::parse(settings.split(',').map(|pair| pair.split_once('=').unwrap())).unwrap()
}

fn wire_case(group: &GroupFile, options: Options) -> String {
    let mut leader = Assignor::new(options.clone());
    let input = leader.begin();
    let mut text = String::new();
    for (name, topic) in group.topics.iter() {
        topic.load(name, input).unwrap();
        let racks = |racks: &Vec<Option<String>>| {
            racks.iter().map(|it| it.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(",")
        };
        let partitions = match topic {
            TopicEntry::Count(count) => vec!["-".into(); *count],
            TopicEntry::Replicas(partitions) => partitions.iter().map(racks).collect(),
        };
        text += &format!("topic\t{name}\t{}\n", partitions.join("\t"));
    }
    let subscriptions: Vec<_> =
        group.members.iter().map(|member| subscription(member, options.clone())).collect();
    for (member, bytes) in group.members.iter().zip(&subscriptions) {
        input.add_member_bytes(&member.id, member.instance_id.as_deref(), bytes).unwrap();
    }
    let rebalance = leader.assign(0).unwrap();
    for (index, member) in group.members.iter().enumerate() {
        let mut assignment = Vec::new();
        rebalance.write_assignment(index, &mut assignment);
        let instance = member.instance_id.as_deref().unwrap_or("-");
        text += &format!(
            "member\t{}\t{instance}\t{}\t{}\n",
            member.id,
            hex(&subscriptions[index]),
            hex(&assignment)
        );
    }
    text
}

#[test]
fn the_shared_vectors_hold_and_are_optimal() {
    let (mut plain, mut wire) = (String::new(), String::new());
    for line in read("assign.tsv").lines() {
        let [name, settings, text, _] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("four fields")
        };
        let options = parse_options(settings);
        let group = GroupFile::parse(text).unwrap();
        plain += &format!("{name}\t{settings}\t{text}\t{}\n", assign_json(text, &options).unwrap());
        wire += &format!("case\t{name}\t{settings}\n{}end\n", wire_case(&group, options.clone()));
        if options.strategy.is_sticky() {
            let model = Model::new(&group, &options);
            assert_eq!(
                model.cost(&model.members_in(&assign(&group, options).target)),
                plain_flow(&model),
                "{name}"
            );
        }
    }
    for (name, computed) in [("assign.tsv", plain), ("wire.tsv", wire)] {
        if std::env::var_os("UPDATE_VECTORS").is_some() {
            std::fs::write(format!("{FOLDER}/{name}"), &computed).unwrap();
        }
        let stored = read(name);
        stored.lines().zip(computed.lines()).for_each(|(stored, computed)| assert_eq!(stored, computed));
        assert_eq!(stored.len(), computed.len());
    }
}
