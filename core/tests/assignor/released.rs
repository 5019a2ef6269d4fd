//! What release 0.1.0 assigned, from tests/vectors/wire-0.1.0.tsv, which is never rewritten.

use stickyrack_core::file::{GroupFile, TopicEntry};
use stickyrack_core::{Assignor, Locality, Options, wire};

use crate::run::{Outcome, Share, assign, unhex};
use crate::vectors::{parse_options, read};

/// That release's default locality was `replica`.
fn released_options(settings: &str) -> Options {
    let options = parse_options(settings);
    if options.locality == Locality::Nearest {
        Options { locality: Locality::Replica, ..options }
    } else {
        options
    }
}

fn topic(partitions: &[&str]) -> TopicEntry {
    let racks = |list: &&str| {
        list.split(',').filter(|&it| it != "-").map(|it| (it != "?").then(|| it.to_owned())).collect()
    };
    TopicEntry::Replicas(partitions.iter().filter(|list| !list.is_empty()).map(racks).collect())
}

/// Leads the released members' bytes. Gives the outcome, and the shares that they got then.
fn lead(records: &[Vec<&str>], options: Options) -> (Outcome, Vec<Share>) {
    let (mut leader, mut shares) = (Assignor::new(options), Vec::new());
    let group = leader.begin();
    for record in records {
        match record[..] {
            ["topic", name, ref partitions @ ..] => topic(partitions).load(name, group).unwrap(),
            ["member", id, instance, subscription, assignment] => {
                group
                    .add_member_bytes(id, Some(instance).filter(|&it| it != "-"), &unhex(subscription))
                    .unwrap();
                let bytes = unhex(assignment);
                let partitions = wire::read_assignment(&bytes).unwrap().partitions;
                shares
                    .push(partitions.into_iter().map(|(topic, number)| (topic.to_owned(), number)).collect());
            }
            _ => {}
        }
    }
    (leader.assign(0).unwrap().into(), shares)
}

#[test]
fn under_locality_replica_every_stored_group_gets_what_it_got() {
    let (released, files) = (read("wire-0.1.0.tsv"), read("assign.tsv"));
    let cases: Vec<_> = released.split_terminator("end\n").collect();
    assert_eq!(cases.len(), 27);
    for (case, line) in cases.iter().zip(files.lines()) {
        let records: Vec<Vec<_>> = case.lines().map(|line| line.split('\t').collect()).collect();
        let (name, settings) = (records[0][1], records[0][2]);
        let (outcome, shares) = lead(&records, released_options(settings));
        assert_eq!(outcome.assignment, shares, "{name}");
        let file = GroupFile::parse(line.split('\t').nth(2).unwrap()).unwrap();
        assert_eq!(assign(&file, released_options(settings)).assignment, shares, "{name}");

        let warnings = lead(&records, parse_options(settings)).0.warnings;
        assert!(warnings.iter().all(|warning| !warning.contains("options differ")), "{name}");
    }
}
