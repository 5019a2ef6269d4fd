//! The consumer protocol's bytes: ours, other clients', other releases', and broken ones.

use stickyrack_core::file::{GroupFile, MemberEntry};
use stickyrack_core::{Assignor, Options, wire};

use crate::run::{Outcome, claims, hex, spelt, unhex};

const TOPIC_T: &str = "00000001 0001 74";
const T_0_AND_2: &str = "00000001 0001 74 00000002 00000000 00000002";
const T_0: &str = "00000001 0001 74 00000001 00000000";
const NO_PARTITIONS: &str = "00000000";

fn blob(content: &str) -> String {
    format!("{:08x} {content}", unhex(content).len())
}

/// Leads members `m0`, `m1` and so on over a topic `t` of four partitions.
fn lead(subscriptions: &[&str]) -> Assignor {
    let mut leader = Assignor::stateless(Options::default());
    let group = leader.begin();
    group.add_topic("t", 4).unwrap();
    for (index, text) in subscriptions.iter().enumerate() {
        group.add_member_bytes(&format!("m{index}"), None, &unhex(text)).unwrap();
    }
    leader.assign(0).unwrap();
    leader
}

/// What a leader understands of one subscription.
fn read(subscription: &str) -> MemberEntry {
    GroupFile::parse(&lead(&[subscription]).last().unwrap().group_file()).unwrap().members.remove(0)
}

fn plain_member() -> MemberEntry {
    MemberEntry { id: "m0".into(), topics: vec!["t".into()], ..MemberEntry::default() }
}

fn zero_and_two() -> stickyrack_core::file::ByTopic<Vec<i64>> {
    claims(&[("t".into(), 0), ("t".into(), 2)])
}

fn write(member: &Assignor, owned: &[i32]) -> String {
    let mut bytes = Vec::new();
    member
        .write_subscription(["t"], Some("a"), owned.iter().map(|&number| ("t", number)), &mut bytes)
        .unwrap();
    hex(&bytes)
}

#[test]
fn reads_every_version_of_a_subscription() {
    let owning = MemberEntry { owned: zero_and_two(), ..plain_member() };
    let complete = MemberEntry { generation: Some(5), rack: Some("a".into()), ..owning.clone() };
    let java = "00030000000100017400000004000000050000000100017400000002000000000000000200000005000161";
    assert_eq!(read(java), complete);
    assert_eq!(read(&format!("0009 {} cafe", &java[4..])), complete);
    assert_eq!(
        read(&format!("0002 {TOPIC_T} ffffffff {T_0_AND_2} 00000005")),
        MemberEntry { rack: None, ..complete }
    );
    assert_eq!(read(&format!("0001 {TOPIC_T} 00000000 {T_0_AND_2}")), owning);
    assert_eq!(read(&format!("0000 {TOPIC_T} ffffffff")), plain_member());
    assert_eq!(read(&format!("0003 {TOPIC_T} 00000000")), plain_member());
}

#[test]
fn reads_the_sticky_layouts_of_user_data() {
    let with = |user_data: &str| read(&format!("0000 {TOPIC_T} {}", blob(user_data)));
    let remembering = MemberEntry { previous: zero_and_two(), ..plain_member() };
    assert_eq!(with(T_0_AND_2), remembering);
    let remembering = MemberEntry { generation: Some(5), ..remembering };
    assert_eq!(with(&format!("{T_0_AND_2} 00000005")), remembering);
    assert_eq!(with(&format!("0001 {T_0_AND_2} 00000005")), remembering);
}

/// KAFKA-7026
#[test]
fn a_generation_in_user_data_counts_unless_the_header_has_one() {
    let owner = |generation: &str| format!("0001 {TOPIC_T} {} {T_0}", blob(generation));
    let outcome = Outcome::from(lead(&[&owner("00000003"), &owner("00000009")]).last().unwrap());
    assert_eq!(spelt(&outcome.revoke), ["t-0", ""]);
    assert_eq!(read(&format!("0002 {TOPIC_T} {} {T_0} 00000002", blob("00000009"))).generation, Some(2));
    assert_eq!(read(&format!("0002 {TOPIC_T} {} {T_0} ffffffff", blob("00000009"))).generation, Some(9));
}

/// kafka-python#2153
#[test]
fn truncated_or_foreign_user_data_is_absent() {
    for user_data in
        ["00", "000005", "7b2261223a317d", "00000001 0001 74 7fffffff", "00000005 f553524b 01 00000009 01"]
    {
        assert_eq!(read(&format!("0000 {TOPIC_T} {}", blob(user_data))), plain_member(), "{user_data}");
    }
}

#[test]
fn an_unreadable_member_gets_nothing_and_the_rest_go_on() {
    let good = format!("0000 {TOPIC_T} ffffffff");
    for bad in [
        "",
        "0003",
        "0003 7fffffff",
        "ffff 00000000 ffffffff",
        &format!("0001 {TOPIC_T} ffffffff 00000001 0001"),
    ] {
        let outcome = Outcome::from(lead(&[&good, bad, &good]).last().unwrap());
        assert_eq!(outcome.assignment.iter().map(Vec::len).collect::<Vec<_>>(), [2, 0, 2]);
        assert_eq!(outcome.warnings, [r#"members whose subscription cannot be read get nothing: "m1""#]);
    }
}

/// These bytes are released: later releases must read them, and keep writing what they mean.
const RELEASED_EXTENSION: &str = "f553524b 01 0000000e 01 00000002 00c8 02 00000002 0000";

/// Weight 200, `nearest`, `tiebreak` and host `h`.
const EXTENSION: &str = "f553524b 01 00000015 01 00000002 00c8 02 00000003 000001 05 00000001 68";

fn heavy_member(strategy: &str) -> Assignor {
    let options = Options::parse([("strategy", strategy), ("weight", "200"), ("host", "h")]);
    let mut member = Assignor::new(options.unwrap());
    member.on_assignment(5, [("t", 0), ("t", 2)], None, 0);
    member
}

#[test]
fn writes_a_complete_v3_subscription_with_the_extension_behind_the_generation() {
    let user_data = blob(&format!("00000005 {EXTENSION}"));
    let expected = format!("0003 {TOPIC_T} {user_data} {T_0_AND_2} 00000005 0001 61");
    // KAFKA-12898: the order of the owned partitions does not show.
    assert_eq!(write(&heavy_member("cooperative-sticky"), &[2, 0, 2]), hex(&unhex(&expected)));
    let member = read(&expected);
    assert_eq!((member.weight, member.generation, member.host), (Some(200), Some(5), Some("h".into())));
}

/// sarama refuses any other length.
#[test]
fn the_eager_sticky_strategy_writes_java_layout_and_nothing_behind_it() {
    let name = format!("stickyrack:{}", EXTENSION.replace(' ', ""));
    let first = format!("{:04x} {} {NO_PARTITIONS}", name.len(), hex(name.as_bytes()));
    let user_data = blob(&format!("00000002 {first} {} 00000005", &T_0_AND_2[8..]));
    let expected = format!("0003 {TOPIC_T} {user_data} {NO_PARTITIONS} 00000005 0001 61");
    assert_eq!(write(&heavy_member("sticky"), &[]), hex(&unhex(&expected)));
    let member = read(&expected);
    assert_eq!((member.weight, member.host, member.previous), (Some(200), Some("h".into()), zero_and_two()));
}

#[test]
fn a_broken_extension_in_the_partition_list_costs_no_claims() {
    for name in ["stickyrack:", "stickyrack:f55", "stickyrack:zz"] {
        let first = format!("{:04x} {} {NO_PARTITIONS}", name.len(), hex(name.as_bytes()));
        let user_data = blob(&format!("00000002 {first} {} 00000005", &T_0_AND_2[8..]));
        assert_eq!(read(&format!("0000 {TOPIC_T} {user_data}")).previous, zero_and_two());
    }
}

#[test]
fn members_of_the_first_release_are_read_and_their_default_is_no_cause_for_a_warning() {
    for (head, previous) in [("", Default::default()), (T_0_AND_2, zero_and_two())] {
        let subscription =
            format!("0000 {TOPIC_T} {}", blob(&format!("{head} 00000005 {RELEASED_EXTENSION}")));
        let member = read(&subscription);
        assert_eq!((member.weight, member.generation, member.previous), (Some(200), Some(5), previous));
        assert_eq!(lead(&[&subscription]).last().unwrap().warnings(), [""; 0]);
    }
}

#[test]
fn fields_of_a_later_release_are_skipped() {
    let fields = blob(&format!("63 {} 01 {} 03 {}", blob("abcdef"), blob("00c8 ffff"), blob(T_0_AND_2)));
    let member = read(&format!("0000 {TOPIC_T} {}", blob(&format!("00000005 f553524b 07 {fields}"))));
    assert_eq!((member.weight, member.previous), (Some(200), zero_and_two()));
}

#[test]
fn a_member_that_gave_everything_up_sends_it_as_previous() {
    let mut member = Assignor::new(Options::default());
    member.on_assignment(5, [("t", 0), ("t", 2)], None, 0);
    assert_eq!(read(&write(&member, &[])).previous, zero_and_two());
    for (is_eager, count) in [(true, 1), (false, 0)] {
        let mut user_data = Vec::new();
        member.write_user_data(is_eager, &mut user_data);
        assert_eq!(read(&format!("0000 {TOPIC_T} {}", blob(&hex(&user_data)))).previous.len(), count);
    }
}

#[test]
fn a_settled_assignment_is_what_java_writes() {
    let other = format!("0001 {TOPIC_T} ffffffff 00000001 0001 74 00000002 00000001 00000003");
    let mut bytes = Vec::new();
    lead(&[&format!("0001 {TOPIC_T} ffffffff {T_0_AND_2}"), &other])
        .last()
        .unwrap()
        .write_assignment(0, &mut bytes);
    assert_eq!(hex(&bytes), "000300000001000174000000020000000000000002ffffffff");
    assert_eq!(wire::read_assignment(&bytes).unwrap().partitions, [("t", 0), ("t", 2)]);
    assert!((1..bytes.len()).all(|len| wire::read_assignment(&bytes[..len]).is_err()));
}

#[test]
fn all_hear_of_round_two_and_only_those_who_hold_it_up_must_rejoin() {
    let all =
        format!("0001 {TOPIC_T} ffffffff 00000001 0001 74 00000004 00000000 00000001 00000002 00000003");
    let new = format!("0000 {TOPIC_T} ffffffff");
    let tied = format!("0001 {TOPIC_T} ffffffff {T_0}");
    for (members, expected) in
        [([&all, &new], [true, false]), ([&tied, &tied], [true, true]), ([&tied, &new], [false; 2])]
    {
        let leader = lead(&members.map(String::as_str));
        let must_rejoin = [0, 1].map(|index| {
            let (mut member, mut bytes) = (Assignor::new(Options::default()), Vec::new());
            leader.last().unwrap().write_assignment(index, &mut bytes);
            member.on_assignment_bytes(1, &bytes, 0).unwrap();
            assert_eq!(member.round_two_follows(), expected.contains(&true));
            member.must_rejoin()
        });
        assert_eq!(must_rejoin, expected);
    }
}

/// kafkajs#1679
#[test]
fn the_leader_learns_of_topics_that_only_others_read() {
    let subscriptions =
        [format!("0000 {TOPIC_T} ffffffff"), "ff".into(), "0000 00000002 0001 75 0001 74 ffffffff".into()];
    let subscriptions = subscriptions.map(|text| unhex(&text));
    assert_eq!(wire::subscribed_topics(subscriptions.iter().map(Vec::as_slice)), ["t", "u"]);
}

#[test]
fn a_name_too_long_for_the_protocol_is_refused() {
    let error = Assignor::new(Options::default()).write_subscription(
        [&"t".repeat(40_000)[..]],
        None,
        [],
        &mut Vec::new(),
    );
    assert_eq!(error.unwrap_err().to_string(), "a topic name of 40000 bytes is longer than Kafka's 32767");
}
